//! The commit, from staged files to a published log entry.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use chrono::{SecondsFormat, Utc};
use keepone_base::{Error, ErrorKind, Result};
use keepone_store::path::is_hidden;

use crate::conflicts::ReadSet;
use crate::entry::{Entry, FORMAT_1, Remembered, Undoing};
use crate::file_steps::{FileRecord, FileSteps};
use crate::folders::names_in;
use crate::hooks::{CATALOG_HOOK, HookSteps};
use crate::log::Appended;
use crate::mirror::MIRROR_PROPERTY;
use crate::open_table::OpenTable;
use crate::outcome::{ignore, in_doubt, lost_to, uncommitted};
use crate::publish::{Round, publish};
use crate::transaction::{Committed, Transaction};
use crate::workspace::Workspace;
use crate::{prepare, requests, retention, state_files};

/// A run that this many commits have overtaken is taken for dead, and its files are deleted.
const PATIENCE: u64 = 256;

/// The three kinds of commit. They differ in what stays undoable.
pub enum Purpose {
    /// A caller's transaction.
    Change,
    Undo(Box<Restoration>),
    /// To revoke all staged and retired files.
    Vacuum,
}

/// What an undo brings back besides data files.
pub struct Restoration {
    pub undoing: Undoing,
    pub remembered: Remembered,
    pub last_provenance: Option<u64>,
    pub skipped_hooks: Vec<String>,
}

/// One attempt to commit.
struct Proposal<'a> {
    transaction: &'a Transaction,
    purpose: &'a Purpose,
    workspace: &'a Workspace,
}

/// An entry that is in the log, or may be.
struct Logged {
    entry: Entry,
    /// The failure that leaves it open whether the entry is there.
    doubt: Option<Error>,
}

impl OpenTable {
    /// Makes the transaction the table's next commit, and publishes it.
    pub fn commit(
        &mut self,
        transaction: Transaction,
        purpose: Purpose,
        read_set: ReadSet,
    ) -> Result<Committed> {
        let start = Instant::now();
        let workspace = self.workspace().map_err(uncommitted)?;
        let proposal = Proposal {
            transaction: &transaction,
            purpose: &purpose,
            workspace: &workspace,
        };

        // 1. Prepare, and 2. commit. After a failure here, the table is as it was.
        let logged = self
            .prepare(&proposal)
            .and_then(|entry| self.append(&proposal, entry, read_set));
        let Logged { entry, doubt } = match logged {
            Ok(logged) => logged,
            Err(error) => {
                self.abandon(&proposal);
                return Err(uncommitted(error));
            }
        };
        self.hand_over_to_log(&workspace);
        let number = entry.number;
        if let Some(error) = doubt {
            return Err(in_doubt(number, error));
        }
        tracing::debug!(
            commit = number,
            added = entry.steps.add.len(),
            replaced = entry.steps.replace.len(),
            removed = entry.steps.remove.len(),
            elapsed = ?start.elapsed(),
            "committed"
        );

        // 3. Publish. After a failure here, the next writer finishes the commit.
        let added = publish(&self.state_dir, &self.hooks, &entry, Round::First)?;
        let added = added.map_or_else(|| self.state_dir.log().new_files(&entry), Ok);
        let added = added.unwrap_or_else(|error| {
            tracing::debug!(%error, "the index will not learn of the new files");
            Vec::new()
        });
        self.head = Some(entry);
        self.may_write = true;

        // 4. Delete what this commit no longer keeps.
        self.clean_up_after_commit()?;
        Ok(Committed { number, added })
    }

    /// Gives the entry, once all that it names is durable and all that can fail has been tried.
    fn prepare(&mut self, proposal: &Proposal) -> Result<Entry> {
        let Proposal {
            transaction,
            purpose,
            workspace,
        } = *proposal;
        let is_change = matches!(purpose, Purpose::Change);
        let mut remembered = match purpose {
            Purpose::Undo(restoration) => restoration.remembered.clone(),
            Purpose::Change | Purpose::Vacuum => self.remembered(),
        };
        transaction.apply_settings(&mut remembered);

        // Can it be published?
        self.require_hooks(transaction)?;
        if self.has_mirror() || remembered.properties.contains_key(MIRROR_PROPERTY) {
            self.hooks.mirror(self.table())?;
        }
        let steps = self.checked_steps(proposal)?;

        // A link costs next to nothing. A copy costs much, so it is made only if an undo may need it.
        if self.has_lock() || is_change && remembered.keeps_retired() {
            self.retire(workspace, &steps)?;
        }
        let mut unsynced = state_files::write(
            &self.state_dir,
            workspace.name(),
            transaction,
            &mut remembered.state_files,
        )?;

        let removes_nothing = steps.old_files().next().is_none();
        let creates_table = is_change && removes_nothing && self.table_is_empty()?;
        let entry = self.next_entry(proposal, steps, remembered, creates_table);
        let draft = self.state_dir.log().draft(&workspace.folder, &entry)?;
        unsynced.insert(draft.path);
        unsynced.insert(workspace.folder.path.clone());
        unsynced.insert(self.state_dir.commit_folders().path);

        // A first commit also needs the table's folder, and the marker that leads to the log.
        let is_first = self.head.is_none();
        if is_first {
            if !self.lock.table_exists {
                self.lock.create_table(&self.state_dir.paths)?;
            }
            self.state_dir.mark_table(&mut self.lock.made_folders)?;
            unsynced.extend(self.state_dir.foundations());
        }
        requests::sync_all(&*workspace.folder.store, unsynced)?;
        workspace.syncer.wait()?;

        // Last, so that another program has the least time to slip in unnoticed.
        let state_dir = &self.state_dir;
        let confirm_mark = || {
            if is_first {
                state_dir.confirm_mark()
            } else {
                Ok(())
            }
        };
        requests::both(&*workspace.table.store, confirm_mark, || {
            prepare::require_unchanged(workspace, transaction, &entry.steps)
        })?;
        Ok(entry)
    }

    /// The steps that publish the proposal's files, if the store will let them be logged and taken.
    fn checked_steps(&self, proposal: &Proposal) -> Result<FileSteps> {
        let workspace = proposal.workspace;
        let store = &*workspace.table.store;
        let mut steps = prepare::file_steps(
            proposal.transaction,
            &self.already_retired,
            proposal.has_catalog(),
        )?;
        let require_takeable = |steps: &FileSteps| {
            prepare::require_reachable(&self.state_dir.paths, workspace, steps)?;
            prepare::require_removable(&self.state_dir, steps)
        };
        let (stale, _) = requests::both(
            store,
            || prepare::stale_companions(self.table(), &steps),
            || {
                requests::both(
                    store,
                    || self.require_create_if_absent(workspace),
                    || require_takeable(&steps),
                )
            },
        )?;
        if !stale.is_empty() {
            prepare::discard(stale, &mut steps);
            require_takeable(&steps)?;
        }
        Ok(steps)
    }

    fn require_create_if_absent(&self, workspace: &Workspace) -> Result<()> {
        let probed = workspace.require_create_if_absent();
        // Another run's vacuum may have deleted the probe between its two writes.
        if probed
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Refused)
        {
            self.require_not_overtaken()?;
        }
        probed
    }

    /// Appends the entry to the log, after any commits that other runs have made outside the read
    /// set. Fails only if the commit did not happen.
    fn append(
        &mut self,
        proposal: &Proposal,
        mut entry: Entry,
        read_set: ReadSet,
    ) -> Result<Logged> {
        let folder = &proposal.workspace.folder;
        loop {
            assert_eq!(entry.number, self.head_number() + 1, "the log has no gaps");
            let rival = match self.state_dir.log().append(folder, &entry) {
                Appended::Yes => return Ok(Logged { entry, doubt: None }),
                Appended::Unknown(error) => {
                    let doubt = Some(error);
                    return Ok(Logged { entry, doubt });
                }
                Appended::No(error) => return Err(error),
                Appended::Taken(rival) => *rival,
            };
            self.move_past(rival, proposal, &entry, read_set)?;

            // The rivals left what is remembered alone, so this entry's own still holds.
            let remembered = Remembered::after(Some(&entry));
            entry = self.next_entry(proposal, entry.steps, remembered, false);
            self.state_dir.log().draft(folder, &entry)?;
        }
    }

    /// Makes the last of the rivals' commits the head, and finishes it, unless one conflicts with `entry`.
    fn move_past(
        &mut self,
        rival: Entry,
        proposal: &Proposal,
        entry: &Entry,
        read_set: ReadSet,
    ) -> Result<()> {
        // Under a lock no other writer should exist, and two writers cannot both create the table.
        if self.has_lock() || entry.creates_table {
            return Err(lost_to(rival.number));
        }
        let ReadSet::Folders(was_read) = read_set else {
            return Err(lost_to(rival.number));
        };
        // The folders that it lists or changes count as read, whatever the caller says.
        let transaction = proposal.transaction;
        let mut used: HashSet<&str> = HashSet::new();
        used.extend(transaction.listed.iter().map(|(folder, _)| folder.as_str()));
        used.extend(entry.steps.changed_files().map(FileRecord::folder));
        let was_used = |folder: &str| Ok(used.contains(folder) || was_read(folder)?);

        let read_set = ReadSet::Folders(&was_used);
        let last = self.pass_rivals(rival, read_set, &transaction.properties)?;
        let is_published = self.state_dir.log().is_published(last.number)?;
        self.head = Some(last);
        self.catch_up(is_published)
    }

    /// Past the commit point, nothing that this run does on its way out may delete a file.
    fn hand_over_to_log(&mut self, workspace: &Workspace) {
        workspace.seal();
        self.standing.has_committed.store(true, SeqCst);
        self.workspace = None;
        self.may_write = false;
        self.already_retired.clear();
        self.lock.made_folders.clear();
    }

    /// Deletes all that an attempt wrote. No entry names any of it.
    fn abandon(&mut self, proposal: &Proposal) {
        let transaction = &proposal.transaction;
        if !transaction.state_files.is_empty() || !transaction.large_state_files.is_empty() {
            let is_own = |name: &str| state_files::written_by(name) == proposal.workspace.name();
            let deleted = state_files::delete(&self.state_dir, is_own);
            ignore(deleted, "a later writer will delete the state files");
        }
        self.abandon_workspace();
    }

    /// Steps that no hook takes would leave the commit unpublished.
    fn require_hooks(&self, transaction: &Transaction) -> Result<()> {
        let mut names = BTreeSet::new();
        for (name, _) in &transaction.hooks {
            assert!(names.insert(name), "the hook '{name}' has steps twice");
            self.hooks.get(name, self.table(), self.head_number() + 1)?;
        }
        Ok(())
    }

    fn retire(&self, workspace: &Workspace, steps: &FileSteps) -> Result<()> {
        let retired = prepare::retire(&self.state_dir, workspace, steps, &self.already_retired);
        // A copy that is missing may have been deleted by another run's vacuum.
        if let Err(error) = &retired
            && error.kind() == ErrorKind::Storage
            && !self.has_lock()
        {
            self.require_not_overtaken()?;
        }
        retired
    }

    /// Whether the table had no data file and no partition when it was opened, and has none now.
    fn table_is_empty(&self) -> Result<bool> {
        if !self.names.iter().all(|name| is_hidden(name)) {
            return Ok(false);
        }
        // A partition column's name may begin with an underscore.
        let is_ignored = |name: &String| is_hidden(name) && !name.contains('=');
        Ok(names_in(self.table())?.iter().all(is_ignored))
    }

    /// The entry that would follow the head.
    fn next_entry(
        &self,
        proposal: &Proposal,
        steps: FileSteps,
        remembered: Remembered,
        creates_table: bool,
    ) -> Entry {
        let transaction = proposal.transaction;
        let head = self.head.as_ref();
        let number = self.head_number() + 1;

        // The state flag keeps its number for as long as the table needs its state.
        let old_flag = head.and_then(|head| head.state_flag);
        let needs_state = remembered.needs_state();
        let mirrored = self.has_mirror() || remembered.properties.contains_key(MIRROR_PROPERTY);

        let mut entry = Entry {
            version: FORMAT_1,
            number,
            folder: proposal.workspace.name().to_owned(),
            time: Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true),
            operation: transaction.operation.clone(),
            summary: transaction.summary.clone(),
            properties: remembered.properties,
            retain: remembered.retain,
            undoable: Vec::new(),
            expired: Vec::new(),
            horizon: head.map_or(0, |head| head.horizon),
            creates_table,
            undoes: None,
            steps,
            catalog: transaction.catalog_steps().cloned(),
            user: known(whoami::username(), "user"),
            host: known(whoami::hostname(), "host"),
            provenance: transaction.provenance.clone(),
            last_provenance: head.and_then(|head| head.last_provenance),
            retain_for_ms: u64::try_from(remembered.retain_for.as_millis()).unwrap_or(u64::MAX),
            skipped_hooks: Vec::new(),
            removes_state_flag: old_flag.filter(|_| !needs_state),
            state_flag: needs_state.then_some(old_flag.unwrap_or(number)),
            depends_on_state: remembered.depends_on_state,
            state_files: remembered.state_files,
            expired_state_files: Vec::new(),
            hooks: Vec::new(),
            mirrored,
        };
        for (name, steps) in transaction.hooks.iter().cloned() {
            if name != CATALOG_HOOK {
                entry.hooks.push(HookSteps { name, steps });
            }
        }
        if entry.steps.has_data() && !entry.provenance.is_null() {
            entry.last_provenance = Some(number);
        }
        entry.horizon = entry.horizon.max(number.saturating_sub(PATIENCE));

        // The commits from this number on cannot be undone, whatever is retained.
        let first_dropped = match proposal.purpose {
            Purpose::Change => number + 1,
            Purpose::Undo(restoration) => {
                entry.undoes = Some(restoration.undoing.clone());
                entry.last_provenance = restoration.last_provenance;
                entry.skipped_hooks = restoration.skipped_hooks.clone();
                restoration.undoing.commit
            }
            Purpose::Vacuum => {
                entry.horizon = number;
                0
            }
        };
        retention::decide(&mut entry, head, first_dropped);
        entry.version = entry.needed_format();
        entry
    }
}

impl Proposal<'_> {
    /// Whether a metastore knows the table, and may have put partitions outside its folder.
    fn has_catalog(&self) -> bool {
        let skips_catalog = match self.purpose {
            Purpose::Undo(undo) => undo.skipped_hooks.iter().any(|name| name == CATALOG_HOOK),
            Purpose::Change | Purpose::Vacuum => false,
        };
        skips_catalog || self.transaction.catalog_steps().is_some()
    }
}

/// A container's user often has no name, which is no reason to fail.
fn known(name: whoami::Result<String>, what: &str) -> Option<String> {
    if let Err(error) = &name {
        tracing::debug!(%error, "the commit will not record its {what}");
    }
    name.ok()
}
