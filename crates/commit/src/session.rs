//! One run's hold on a table: all that callers can do with its log.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use keepone_base::{Error, Result, Source, lock};
use keepone_store::Location;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commit::Purpose;
use crate::conflicts::{ReadSet, Watch};
use crate::entry::Remembered;
use crate::folders::Tree;
use crate::history::Commit;
use crate::mirror::MirrorSite;
use crate::names::random_token;
use crate::open_table::{Access, OpenOptions, OpenTable};
use crate::outcome::uncommitted;
use crate::staging::{Retired, Staged, StagedFile, Stager};
use crate::state_files;
use crate::transaction::{Committed, Transaction};
use crate::undo::Undone;
use crate::vacuum::Vacuumed;
use crate::workspace::Workspace;

/// One run's hold on a table. Dropped without a commit, it leaves no file behind.
pub struct Session {
    /// As of the last commit before this session.
    remembered: Remembered,
    cache: Location,
    /// The folder of state files.
    state_files: Location,
    role: Role,
}

enum Role {
    /// The process that opened the table, and alone can commit.
    Owner(Box<Mutex<OpenTable>>),
    /// Another process, which stages files for the owner's commit.
    Guest {
        /// `None` if the owner only reads.
        stager: Option<Stager>,
        next_commit: u64,
    },
}

/// What another process needs to [`Session::join`] a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionHandle {
    /// The URL of the workspace. A reader has none.
    folder: Option<String>,
    cache: String,
    state_files: String,
    next_commit: u64,
    remembered: Remembered,
    /// Whether it is worth calling [`Stager::retire`].
    pub keeps_retired: bool,
}

impl Session {
    /// On a disk, waits for other runs on the table. A writer then finishes an unpublished commit
    /// and clears what is revoked; a reader gets a conflict instead.
    pub fn open(table: &Location, access: Access, options: &OpenOptions) -> Result<Self> {
        let open = OpenTable::open(table, access, options)?;
        Ok(Self {
            remembered: open.remembered(),
            cache: open.state_dir.cache(),
            state_files: open.state_dir.state_files(),
            role: Role::Owner(Box::new(Mutex::new(open))),
        })
    }

    /// The interrupted commit that [`Session::open`] finished.
    pub fn recovered(&self) -> Option<u64> {
        self.owner().ok()?.recovered
    }

    /// Commits count from 1. Without a lock, this run's may get a later number.
    pub fn next_commit(&self) -> u64 {
        match &self.role {
            Role::Owner(open) => lock(open).head_number() + 1,
            Role::Guest { next_commit, .. } => *next_commit,
        }
    }

    /// What the last commit before this session remembered.
    pub fn properties(&self) -> &BTreeMap<String, Value> {
        &self.remembered.properties
    }

    /// [`Transaction::depends_on_state`], as it was when this session began.
    pub fn depends_on_state(&self) -> bool {
        self.remembered.depends_on_state
    }

    /// [`Transaction::retain`], as it was when this session began.
    pub fn retain(&self) -> u32 {
        self.remembered.retain
    }

    /// [`Transaction::retain_for`], as it was when this session began.
    pub fn retain_for(&self) -> Duration {
        self.remembered.retain_for
    }

    /// The names of the state files that there were when this session began, sorted.
    pub fn state_file_names(&self) -> Vec<String> {
        self.remembered.state_files.keys().cloned().collect()
    }

    /// The current bytes of a state file, if there is one of this name.
    pub fn state_file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let open = self.owner()?;
        let Some(head) = &open.head else {
            return Ok(None);
        };
        let Some(file) = head.state_files.get(name) else {
            return Ok(None);
        };
        let bytes = state_files::read(&open.state_dir, file, head.number).map_err(uncommitted)?;
        Ok(Some(bytes))
    }

    /// A state file as it was when this session began, to be read by ranges, in any process of the
    /// run. Nothing checks its bytes, so it needs checksums of its own.
    pub fn open_state_file(&self, name: &str) -> Result<Option<Arc<dyn Source>>> {
        let file = self.remembered.state_files.get(name);
        file.map(|file| state_files::open(&self.state_files, file))
            .transpose()
    }

    /// The bytes of all that is kept for this table: log, retired files, state files and cache.
    pub fn state_size(&self) -> Result<u64> {
        let tree = Tree::of(&self.owner()?.state_dir.folder)?;
        Ok(tree.files.iter().map(|(_, size)| size).sum())
    }

    /// Every commit, oldest first.
    pub fn history(&self) -> Result<Vec<Commit>> {
        self.owner()?.history()
    }

    /// The last line of [`Session::history`], without reading the others.
    pub fn last_commit(&self) -> Result<Option<Commit>> {
        self.owner()?.last_commit()
    }

    /// The provenance of the last commit that has one, changed data files, and was not undone.
    pub fn last_provenance(&self) -> Result<Option<Value>> {
        self.owner()?.last_provenance().map_err(uncommitted)
    }

    /// `None` where a lock keeps other runs out.
    pub fn watch(&self) -> Option<Watch> {
        self.owner().ok()?.watch()
    }

    /// A folder for what can be rebuilt from this table's files. It may not exist.
    pub fn cache(&self) -> Location {
        self.cache.clone()
    }

    /// False for a table that keepone has never written or indexed. It spares a server a request.
    pub fn may_have_cache(&self) -> bool {
        self.owner().map_or(true, |open| open.state_dir.is_marked)
    }

    /// Makes [`Session::cache`], which then stays with the table even if nothing is ever committed.
    pub fn create_cache(&self) -> Result<Location> {
        self.owner()?.create_cache().map_err(uncommitted)
    }

    /// Where the table's mirror is or would be, as of the last commit that this session knows of.
    pub fn mirror_site(&self) -> Result<MirrorSite> {
        Ok(self.owner()?.mirror_site())
    }

    /// Writes the new files of the next commit.
    pub fn stager(&self) -> Result<Stager> {
        if let Role::Guest {
            stager: Some(stager),
            ..
        } = &self.role
        {
            return Ok(stager.clone());
        }
        let workspace = self.owner()?.workspace().map_err(uncommitted)?;
        Ok(Stager::new(workspace))
    }

    /// Lets other processes stage files. What they stage and this session does not commit is deleted.
    /// `retain` is as in the transaction to come.
    pub fn share(&self, retain: Option<u32>) -> Result<SessionHandle> {
        let mut open = self.owner()?;
        let mut folder = None;
        if open.may_write {
            let workspace = open.workspace().map_err(uncommitted)?;
            folder = Some(workspace.folder.to_string());
        }
        open.is_shared = true;

        let mut after_commit = open.remembered();
        after_commit.retain = retain.unwrap_or(after_commit.retain);
        Ok(SessionHandle {
            folder,
            cache: self.cache.to_string(),
            state_files: self.state_files.to_string(),
            next_commit: open.head_number() + 1,
            remembered: self.remembered.clone(),
            // A mirror has its own copies.
            keeps_retired: after_commit.keeps_retired() && !open.has_mirror(),
        })
    }

    /// A session that can only stage files for the one that was shared. It takes no lock and does no I/O.
    pub fn join(
        table: &Location,
        handle: &SessionHandle,
        locate: impl Fn(&str) -> Result<Location>,
    ) -> Result<Self> {
        let mut stager = None;
        if let Some(folder) = &handle.folder {
            let process_tag = format!("{}-", random_token());
            let workspace = Workspace::new(table.clone(), locate(folder)?, process_tag);
            stager = Some(Stager::new(workspace));
        }
        Ok(Self {
            remembered: handle.remembered.clone(),
            cache: locate(&handle.cache)?,
            state_files: locate(&handle.state_files)?,
            role: Role::Guest {
                stager,
                next_commit: handle.next_commit,
            },
        })
    }

    /// Takes charge of a file that another process has staged.
    pub fn adopt(&self, file: StagedFile) -> Result<Staged> {
        Ok(self.stager()?.adopt(file))
    }

    /// Learns of a file that another process has retired, so that the commit need not copy it.
    pub fn adopt_retired(&self, retired: Retired) -> Result<()> {
        let path = retired.file.path.clone();
        self.owner()?.already_retired.insert(path, retired);
        Ok(())
    }

    /// [`Session::commit_within`] the whole table.
    pub fn commit(&self, transaction: Transaction) -> Result<Committed> {
        self.commit_within(transaction, ReadSet::WholeTable)
    }

    /// Logs the transaction and publishes it, after the commits that other runs have made outside
    /// `read_set`. Only a storage error can come after the commit point, and its message says
    /// whether it did.
    pub fn commit_within(&self, transaction: Transaction, read_set: ReadSet) -> Result<Committed> {
        let mut open = self.owner()?;
        open.commit(transaction, Purpose::Change, read_set)
    }

    /// Commits if the transaction changes a data file, a state file or anything that is remembered,
    /// or has steps for a hook. Otherwise it does as [`Session::confirm`].
    pub fn commit_if_changed(
        &self,
        transaction: Transaction,
        read_set: ReadSet,
    ) -> Result<Option<Committed>> {
        let remembered = self.owner()?.remembered();
        if transaction.changes_anything(&remembered) {
            return self.commit_within(transaction, read_set).map(Some);
        }
        self.confirm(read_set, &transaction.properties)?;
        Ok(None)
    }

    /// For a run that commits nothing: a conflict if another has changed what it read. `properties`
    /// are those that it went by.
    pub fn confirm(&self, read_set: ReadSet, properties: &BTreeMap<String, Value>) -> Result<()> {
        let open = self.owner()?;
        open.confirm(read_set, properties).map_err(uncommitted)
    }

    /// Takes back the last commit that still stands, provided that it is `only`.
    pub fn undo(&self, only: Option<u64>, dry_run: bool) -> Result<Undone> {
        self.owner()?.undo(only, dry_run)
    }

    /// Deletes all retired files, after which no commit so far can be undone.
    pub fn vacuum(&self, dry_run: bool) -> Result<Vacuumed> {
        self.owner()?.vacuum(dry_run)
    }

    fn owner(&self) -> Result<MutexGuard<'_, OpenTable>> {
        match &self.role {
            Role::Owner(open) => Ok(lock(open)),
            Role::Guest { .. } => Err(Error::refused(
                "only the process that opened the table can do this",
            )),
        }
    }
}
