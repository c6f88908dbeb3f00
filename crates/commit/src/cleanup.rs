//! Deleting what the state no longer needs.
//!
//! Under a lock, that is whatever the last commit does not keep. Without one, a folder may be a
//! live run's, so it goes only after an entry has revoked it, and that run can then no longer commit.

use std::collections::HashSet;

use keepone_base::Result;

use crate::entry::{Entry, FORMAT_1, first_number};
use crate::file_steps::FileRecord;
use crate::folders::{Tree, names_in};
use crate::log::Log;
use crate::state_dir::StateDir;
use crate::{requests, state_files, workspace};

/// Ends the name of a folder that is being deleted, so that what is left of it is never taken for whole.
const DOOMED: &str = ".doomed";

pub struct Cleanup<'a> {
    pub state_dir: &'a StateDir,
    /// The last commit. It must be published, or its staged files would go.
    pub head: Option<&'a Entry>,
    /// The name of the folder that this run is staging files in.
    pub own_folder: Option<&'a str>,
}

impl Cleanup<'_> {
    /// Deletes the files in the last commit's folder that its undo does not need: records of
    /// uploads, and files that other processes staged in vain.
    pub fn trim_last_commit(&self) -> Result<()> {
        let Some(head) = self.head else {
            return Ok(());
        };
        if !head.keeps(&head.folder) {
            return Ok(());
        }
        let retired = self.held_paths(head, head.steps.retired_files());
        let tree = Tree::of(&self.state_dir.folder_of(head))?;
        self.delete(tree.files_except(|file| retired.contains(file)))
    }

    /// Deletes the files of dead runs, of commits that can no longer be undone, and of deleted tables.
    pub fn delete_expired(&self) -> Result<()> {
        let has_lock = self.has_lock();
        // Without a lock, only an entry makes anything expire.
        if !has_lock && self.head.is_none() {
            return Ok(());
        }
        let of_commits = || self.commit_folders(|name| self.is_expired(name));
        let of_earlier_tables = || match self.head {
            // On a server, the listing that finds them is made for a table's first commit only.
            Some(head) if !has_lock && head.number > 1 => Ok(Vec::new()),
            // Until this table has a commit, its predecessor's history is spared.
            head => self.earlier_state_dirs(head.is_some()),
        };
        let folders = requests::both(&*self.state_dir.folder.store, of_commits, of_earlier_tables)?;
        self.delete_folders([folders.0, folders.1].concat())?;

        // Likewise, a server is not asked for the state files of a table that has none.
        if has_lock || self.head.is_some_and(|head| head.version > FORMAT_1) {
            self.delete_expired_state_files()?;
        }
        Ok(())
    }

    fn is_expired(&self, commit_folder: &str) -> bool {
        match self.head {
            Some(head) if head.keeps(commit_folder) => false,
            Some(head) => self.has_lock() || head.revokes(commit_folder),
            None => self.has_lock(),
        }
    }

    /// Deletes the state files that neither the table nor an undo needs, and no run can still commit.
    pub fn delete_expired_state_files(&self) -> Result<()> {
        let kept = self.head.map(Entry::kept_state_files).unwrap_or_default();
        let is_revoked = |head: &Entry, name: &str| {
            let is_expired = head.expired_state_files.iter().any(|file| file == name);
            is_expired || head.revokes(state_files::written_by(name))
        };
        state_files::delete(self.state_dir, |name| {
            let is_dead = self.has_lock() || self.head.is_some_and(|head| is_revoked(head, name));
            is_dead && !kept.contains(name)
        })
    }

    /// The paths of the folders of staged and retired files for whose names `is_due` holds.
    pub fn commit_folders(&self, is_due: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let parent = self.state_dir.commit_folders();
        let mut folders = Vec::new();
        for name in names_in(&parent)? {
            if self.own_folder == Some(name.as_str()) {
                continue;
            }
            let is_commit_folder = first_number(&name).is_some();
            if name.ends_with(DOOMED) || is_commit_folder && is_due(&name) {
                folders.push(parent.join(&name).path);
            }
        }
        Ok(folders)
    }

    /// The state folders of tables that once had this path: those that never committed, and
    /// `with_history` the others too. One with an unpublished commit stays, as its table may only
    /// have moved.
    pub fn earlier_state_dirs(&self, with_history: bool) -> Result<Vec<String>> {
        let state = &self.state_dir.paths.state;
        let mut folders = Vec::new();
        for name in names_in(state)? {
            if !self.state_dir.succeeds(&name) {
                continue;
            }
            let folder = state.join(&name);
            let log = Log::of(&folder).position()?;
            if name.ends_with(DOOMED) || log.last == 0 || with_history && log.is_published() {
                folders.push(folder.path);
            }
        }
        Ok(folders)
    }

    /// Deletes folders of the state, with all in them.
    pub fn delete_folders(&self, mut folders: Vec<String>) -> Result<()> {
        let store = &*self.state_dir.folder.store;
        // Under a lock, a commit counts as undoable while its folder is there, so that goes in one step.
        if self.has_lock() {
            for folder in &mut folders {
                if !folder.ends_with(DOOMED) {
                    let doomed = format!("{folder}{DOOMED}");
                    store.rename(folder, &doomed)?;
                    *folder = doomed;
                }
            }
        }
        self.delete(Tree::scan(store, folders)?)
    }

    fn delete(&self, tree: Tree) -> Result<()> {
        if tree.is_empty() {
            return Ok(());
        }
        tracing::debug!(files = tree.files.len(), "deleting from the state");
        let published = match self.head {
            Some(head) => self.held_paths(head, head.steps.new_files()),
            None => HashSet::new(),
        };
        let StateDir { paths, folder, .. } = self.state_dir;
        workspace::delete_with_uploads(&paths.table, folder, tree, |record| {
            published.contains(record)
        })
    }

    /// Where files of an entry are held in its folder.
    fn held_paths<'e>(
        &self,
        entry: &Entry,
        files: impl Iterator<Item = &'e FileRecord>,
    ) -> HashSet<String> {
        let folder = self.state_dir.folder_of(entry);
        files.map(|file| folder.join(&file.held_as).path).collect()
    }

    fn has_lock(&self) -> bool {
        self.state_dir.paths.has_lock()
    }
}
