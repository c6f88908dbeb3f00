//! A table that is locked and whose log is read: opening it, recovering it, and leaving it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use keepone_base::{Error, Result};
use keepone_store::{Location, Sharing};

use crate::cleanup::Cleanup;
use crate::entry::{Entry, Remembered};
use crate::flags::Flags;
use crate::folders::names_in;
use crate::hooks::{Hook, Hooks};
use crate::lock::{TableLock, Waiter};
use crate::log::Position;
use crate::mirror::Mirror;
use crate::outcome::{ignore, lost_to, not_cleaned_up, uncommitted};
use crate::paths::TablePaths;
use crate::prepare::AlreadyRetired;
use crate::publish::{Round, publish};
use crate::state_dir::StateDir;
use crate::workspace::Workspace;
use crate::{requests, state_pointer};

/// How often a reader with no lock to wait on looks whether a commit has been published.
const LOOKS: u32 = 10;

/// What a session may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing. Shares the table with other readers.
    Read,
    /// As `Read`, but fails where a writer could not write the state.
    DryRun,
    Write,
}

/// How to open a table.
#[derive(Clone, Default)]
pub struct OpenOptions<'a> {
    /// `None` for the state that an earlier run gave, or else the default.
    pub state: Option<&'a Location>,
    /// The hooks, by the names that transactions and log entries give their steps.
    pub hooks: Vec<(&'static str, Arc<dyn Hook>)>,
    /// Follows the commits of a table that has [`crate::MIRROR_PROPERTY`].
    pub mirror: Option<Arc<dyn Mirror>>,
    /// Gives up the hooks' steps, in the commit that is recovered or undone.
    pub skip_hooks: bool,
    /// After waiting this long for another run's lock, opening fails with a conflict.
    pub longest_wait: Option<Duration>,
    /// Asked now and then while waiting.
    pub cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// Refuses a folder that is no table. Nothing is locked or changed unless it has succeeded.
    pub admit: Option<&'a (dyn Fn() -> Result<()> + Sync)>,
    /// Called once, if and when the waiting begins.
    pub on_wait: Option<&'a (dyn Fn() + Sync)>,
}

/// Why later commits no longer matter to a session. It outlives the session.
#[derive(Default)]
pub struct Standing {
    /// Or it may have. Its command must never be run again.
    pub has_committed: AtomicBool,
    /// Provided that its command succeeds.
    pub result_holds: AtomicBool,
}

/// The part of a session that changes.
pub struct OpenTable {
    pub state_dir: StateDir,
    pub hooks: Hooks,
    /// The last commit that this run knows of.
    pub head: Option<Entry>,
    /// The interrupted commit that opening finished.
    pub recovered: Option<u64>,
    /// The names in the table's own folder when it was opened.
    pub names: Vec<String>,
    /// Where the next commit is being staged.
    pub workspace: Option<Arc<Workspace>>,
    /// Whether other processes write in the workspace.
    pub is_shared: bool,
    pub already_retired: AlreadyRetired,
    /// False for a reader, and while a commit may be unpublished.
    pub may_write: bool,
    pub standing: Arc<Standing>,
    /// Last, so that it is released after all else.
    pub lock: TableLock,
}

impl OpenTable {
    /// A writer finishes an unpublished commit and clears what is revoked. A reader gets a conflict instead.
    pub fn open(table: &Location, access: Access, options: &OpenOptions) -> Result<Self> {
        let admit = || options.admit.map_or(Ok(()), |admit| admit());
        let read = || Self::read(table, access, options).map_err(uncommitted);
        let ((), (mut open, position)) = requests::both(&*table.store, admit, read)?;
        tracing::debug!(%table, ?access, last_commit = position.last, "opened");
        if access == Access::Write {
            open.recover(position)?;
            return Ok(open);
        }
        if !position.is_published() {
            return Err(open.interrupted());
        }
        if access == Access::DryRun {
            open.state_dir.require_writable().map_err(uncommitted)?;
        }
        Ok(open)
    }

    /// Takes the lock, finds the state and reads the last entry.
    fn read(table: &Location, access: Access, options: &OpenOptions) -> Result<(Self, Position)> {
        let sharing = match access {
            Access::Read | Access::DryRun => Sharing::Shared,
            Access::Write => Sharing::Exclusive,
        };
        let mut waiter = Waiter::new(options.longest_wait, options.cancelled, options.on_wait);
        let mut paths = TablePaths::new(table, options.state)?;
        let mut lock = TableLock::acquire(&paths, sharing, &mut waiter)?;
        let mut names = names_in(table)?;
        if options.state.is_none()
            && let Some(state) = state_pointer::follow(table, &names)?
        {
            // The lock covers the state too, so it is taken again.
            drop(lock);
            paths = TablePaths::new(table, Some(&state))?;
            lock = TableLock::acquire(&paths, sharing, &mut waiter)?;
            names = names_in(table)?;
        }

        let state_dir = StateDir::find(paths, &names)?;
        let log = state_dir.log();
        let mut position = state_dir.position_when_found()?;
        if access != Access::Write && !state_dir.paths.has_lock() {
            // The commit may be a live run's, and about to be published.
            for look in 1..=LOOKS {
                if position.is_published() || waiter.is_cancelled() {
                    break;
                }
                thread::sleep(Duration::from_millis(2) * look);
                position = log.position()?;
            }
        }
        let head = log.read_unless_zero(position.last)?;

        let flags = Flags::among(&names);
        flags.require_publishing_logged(table, position)?;
        flags.require_state(table, &state_dir.paths.state, position)?;

        let open = Self {
            state_dir,
            hooks: Hooks {
                by_name: options.hooks.clone(),
                are_skipped: options.skip_hooks,
                mirror: options.mirror.clone(),
            },
            head,
            recovered: None,
            names,
            workspace: None,
            is_shared: false,
            already_retired: AlreadyRetired::new(),
            may_write: false,
            standing: Arc::default(),
            lock,
        };
        Ok((open, position))
    }

    /// The conflict for a reader that finds the last commit unpublished.
    fn interrupted(&self) -> Error {
        let or_live = if self.has_lock() {
            ""
        } else {
            ", or is still being published"
        };
        let message = format!(
            "commit {} of {} was interrupted{or_live}",
            self.head_number(),
            self.table()
        );
        Error::conflict(message).with_outcome("run `keepone recover` on the table to finish it")
    }

    /// Does all that earlier runs left undone. Only then may this one write.
    fn recover(&mut self, position: Position) -> Result<()> {
        let is_published = position.is_published();
        self.state_dir.settle_after_move().map_err(uncommitted)?;
        let repaired = match &self.head {
            Some(head) => Flags::among(&self.names).repair(self.table(), head, is_published),
            None => self.state_dir.remove_if_unused(),
        };
        repaired.map_err(uncommitted)?;
        self.catch_up(is_published)?;
        if !is_published {
            self.recovered = Some(position.last);
        }
        self.may_write = true;
        Ok(())
    }

    /// Does what the run that made the last commit may have left undone. No commit may follow before.
    pub fn catch_up(&self, is_published: bool) -> Result<()> {
        match &self.head {
            Some(head) if !is_published => self.finish(head).map_err(|error| {
                error.at("this run stopped at another run's commit, before making its own")
            }),
            _ => self.cleanup().delete_expired().map_err(uncommitted),
        }
    }

    fn finish(&self, head: &Entry) -> Result<()> {
        tracing::debug!(commit = head.number, "finishing another run's commit");
        publish(&self.state_dir, &self.hooks, head, Round::Recovery)?;
        self.clean_up_after_commit()
    }

    /// Deletes what the last commit, now published, has made needless.
    pub fn clean_up_after_commit(&self) -> Result<()> {
        let cleanup = self.cleanup();
        // One process on a disk deletes each unwanted file as it drops it.
        let has_leftovers = !self.has_lock() || self.is_shared;
        let trim = || {
            if has_leftovers {
                cleanup.trim_last_commit()?;
            }
            Ok(())
        };
        requests::both(&*self.table().store, trim, || cleanup.delete_expired())
            .map_err(|error| not_cleaned_up(self.head_number(), error))?;
        Ok(())
    }

    pub fn cleanup(&self) -> Cleanup<'_> {
        Cleanup {
            state_dir: &self.state_dir,
            head: self.head.as_ref(),
            own_folder: self.workspace.as_deref().map(Workspace::name),
        }
    }

    pub fn table(&self) -> &Location {
        &self.state_dir.paths.table
    }

    pub fn has_lock(&self) -> bool {
        self.state_dir.paths.has_lock()
    }

    /// 0 before the first commit.
    pub fn head_number(&self) -> u64 {
        self.head.as_ref().map_or(0, |head| head.number)
    }

    pub fn remembered(&self) -> Remembered {
        Remembered::after(self.head.as_ref())
    }

    /// The commits that can still be undone, oldest first.
    pub fn undoable(&self) -> Result<Vec<u64>> {
        let Some(head) = &self.head else {
            return Ok(Vec::new());
        };
        let mut commits = &head.undoable[..];
        // Under a lock, a vacuum writes no entry: it only deletes the folders.
        if self.has_lock() {
            let folders = names_in(&self.state_dir.commit_folders())?;
            let last_vacuumed = commits
                .iter()
                .rposition(|commit| folders.binary_search(&commit.folder).is_err());
            // Undo walks back without skipping, so that cuts off all that came before.
            if let Some(index) = last_vacuumed {
                commits = &commits[index + 1..];
            }
        }
        Ok(commits.iter().map(|commit| commit.commit).collect())
    }

    pub fn require_write(&self) -> Result<()> {
        if self.may_write {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "{} is not open for writing",
            self.table()
        )))
    }

    /// The workspace of the next commit, which is made when it is first needed.
    pub fn workspace(&mut self) -> Result<Arc<Workspace>> {
        self.require_write()?;
        if let Some(workspace) = &self.workspace {
            return Ok(workspace.clone());
        }
        let paths = &self.state_dir.paths;
        let folder = self.state_dir.fresh_commit_folder(self.head_number() + 1);
        paths.make_state_folder(&folder, &mut self.lock.made_folders)?;
        // Found out now, this spares the run its work.
        paths.require_reachable(&folder, &paths.table)?;
        let workspace = Workspace::new(paths.table.clone(), folder, String::new());
        self.workspace = Some(workspace.clone());
        Ok(workspace)
    }

    /// A conflict if another run has committed since this one read the log.
    pub fn require_not_overtaken(&self) -> Result<()> {
        let next = self.head_number() + 1;
        if self.state_dir.log().has(next)? {
            return Err(lost_to(next));
        }
        Ok(())
    }

    /// Deletes the files of an attempt that did not commit.
    pub fn abandon_workspace(&mut self) {
        self.already_retired.clear();
        if let Some(workspace) = self.workspace.take() {
            let deleted = workspace.delete();
            ignore(deleted, "a later writer will delete the staged files");
        }
    }

    /// Makes the cache's folder, and marks the table so that later runs find it.
    pub fn create_cache(&mut self) -> Result<Location> {
        self.require_write()?;
        if !self.lock.table_exists && self.names.is_empty() {
            return Err(Error::refused(format_args!(
                "the table {} does not exist",
                self.table()
            )));
        }
        if !self.state_dir.is_marked {
            self.state_dir.mark_table(&mut self.lock.made_folders)?;
            self.state_dir.confirm_mark()?;
        }
        let cache = self.state_dir.cache();
        let paths = &self.state_dir.paths;
        paths.make_state_folder(&cache, &mut Vec::new())?;
        // A cache is right for the files that it names, whatever happened to the others.
        self.standing.result_holds.store(true, SeqCst);
        Ok(cache)
    }
}

impl Drop for OpenTable {
    /// A run that committed nothing leaves nothing.
    fn drop(&mut self) {
        if !self.may_write {
            return;
        }
        self.abandon_workspace();
        if self.head.is_some() {
            return;
        }
        let removed = self.state_dir.remove_if_unused();
        ignore(removed, "a later writer will remove the unused state");
        let paths = &self.state_dir.paths;
        if paths.has_default_state() {
            // A run that died may have made them.
            let folders = [paths.state.parent().path, paths.state.path.clone()];
            self.lock.made_folders.extend(folders);
        }
    }
}
