//! Deleting all retired files, and with them every row that was removed.

use std::collections::BTreeSet;

use keepone_base::{ErrorKind, Result};
use keepone_store::path;
use serde::Serialize;
use serde_json::json;

use crate::commit::Purpose;
use crate::conflicts::ReadSet;
use crate::entry::Entry;
use crate::folders::Tree;
use crate::open_table::OpenTable;
use crate::outcome::after_commit;
use crate::transaction::Transaction;
use crate::workspace::RETIRED;
use crate::{requests, state_files};

/// The retired files that a vacuum deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Vacuumed {
    pub files: u64,
    pub bytes: u64,
}

impl OpenTable {
    /// Afterwards, no commit so far can be undone.
    pub fn vacuum(&mut self, dry_run: bool) -> Result<Vacuumed> {
        self.delete_retired(dry_run).map_err(|error| {
            if error.kind() != ErrorKind::Storage {
                return error;
            }
            error.with_outcome(
                "nothing was committed, and some retired files may remain: run `keepone vacuum` \
                 again",
            )
        })
    }

    fn delete_retired(&mut self, dry_run: bool) -> Result<Vacuumed> {
        let cleanup = self.cleanup();
        let mut folders = cleanup.commit_folders(|_| true)?;
        folders.extend(cleanup.earlier_state_dirs(true)?);

        let mut vacuumed = Vacuumed::default();
        for (file, size) in Tree::scan(&*self.state_dir.folder.store, folders.clone())?.files {
            if path::name(&file).starts_with(RETIRED) {
                vacuumed.files += 1;
                vacuumed.bytes += size;
            }
        }
        if self.has_mirror() {
            let mirror = self.hooks.mirror(self.table())?;
            let surplus = mirror.surplus(&self.mirror_site())?;
            if !self.has_lock() {
                vacuumed.files += surplus.files;
                vacuumed.bytes += surplus.bytes;
            } else if surplus.files > vacuumed.files {
                // On a disk, its links are to the same files as the retired ones.
                vacuumed = surplus;
            }
        }
        if dry_run {
            return Ok(vacuumed);
        }

        self.require_write()?;
        if self.has_lock() {
            self.vacuum_under_lock(folders)?;
            if self.has_mirror() {
                self.hooks
                    .mirror(self.table())?
                    .vacuum(&self.mirror_site())?;
            }
        } else if self.has_mirror() || !folders.is_empty() || !self.undoable()?.is_empty() {
            self.vacuum_by_commit(vacuumed)?;
        }
        tracing::debug!(files = vacuumed.files, bytes = vacuumed.bytes, "vacuumed");
        Ok(vacuumed)
    }

    /// Writes nothing, so it works on a full disk.
    fn vacuum_under_lock(&self, folders: Vec<String>) -> Result<()> {
        let state_dir = &self.state_dir;
        let store = &*state_dir.folder.store;
        self.cleanup().delete_folders(folders)?;
        let parents = [&state_dir.commit_folders(), &state_dir.paths.state];
        requests::sync_all(store, BTreeSet::from(parents.map(|at| at.path.clone())))?;

        // Only now is it certain that no undo will ask for the former state files.
        let head = self.head.as_ref();
        let current = head.map(Entry::current_state_files).unwrap_or_default();
        state_files::delete(state_dir, |name| !current.contains(name))?;
        store.sync(&state_dir.state_files().path)
    }

    /// With no lock, a folder may be a live run's, or be needed by an undo that is under way. An
    /// entry revokes them all, and its cleanup deletes them.
    fn vacuum_by_commit(&mut self, vacuumed: Vacuumed) -> Result<()> {
        let transaction = Transaction {
            operation: "vacuum".to_owned(),
            summary: json!({ "files_deleted": vacuumed.files }),
            ..Transaction::default()
        };
        let committed = self.commit(transaction, Purpose::Vacuum, ReadSet::WholeTable)?;
        self.delete_rare_leftovers().map_err(|error| {
            let outcome = format!(
                "commit {} happened, but some retired files remain: run `keepone vacuum` again",
                committed.number
            );
            after_commit(error, outcome)
        })
    }

    /// Deletes what the cleanup after a commit on a server does not always look for.
    fn delete_rare_leftovers(&self) -> Result<()> {
        let cleanup = self.cleanup();
        cleanup.delete_folders(cleanup.earlier_state_dirs(true)?)?;
        cleanup.delete_expired_state_files()
    }
}
