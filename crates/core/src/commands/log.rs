//! The commands that work on the log and know nothing of rows.

use std::time::SystemTime;

use keepone_base::{ErrorKind, Result};
use keepone_commit::Access;
use keepone_runtime::Runtime;
use keepone_table::{Hint, OpenTable, TableOptions, open_existing_session, open_session};

use super::remembering;
use super::retry::{self, Opened};
use crate::pipeline::index::Index;
use crate::pipeline::plan::{ListedTable, Operation};
use crate::pipeline::provenance::Provenance;
use crate::remembered::Manifest;
use crate::report::{Commit, RecoverReport, UndoReport, VacuumReport};
use crate::table::Table;
use keepone_options::Rule;

impl Table {
    /// The table's commits, oldest first.
    pub fn history(&self) -> Result<Vec<Commit>> {
        retry::run(self, |runtime| {
            let options = &self.options();
            let (_, session) = open_existing_session(runtime, options, Access::Read)?;
            Ok(session
                .history()?
                .into_iter()
                .map(describe_commit)
                .collect())
        })
    }

    /// Takes back the last commit; with `only`, only if it has that number.
    pub fn undo(&self, only: Option<u64>) -> Result<UndoReport> {
        retry::on_existing(self, Access::Write, |runtime, options, (root, session)| {
            let undone = session.undo(only, self.dry_run)?;
            if undone.skipped_hooks {
                runtime.warn("the metastore was left as it was, and may not list what the table's folder holds");
            }
            // The commit stands, and a stale index only costs time.
            if undone.commit.is_some()
                && let Err(error) = refresh_index(runtime, options, (root, session))
            {
                runtime.warn(format!("the key index was not brought up to date: {error}"));
            }
            Ok(UndoReport {
                undone: undone.undone,
                commit: undone.commit,
                files_added: undone.added.len() as u64,
                files_removed: undone.removed.len() as u64,
                table_emptied: undone.table_emptied,
                dry_run: self.dry_run,
                warnings: runtime.warnings(),
            })
        })
    }

    /// Deletes retired files, and with them every removed row. No earlier commit can be undone afterwards.
    ///
    /// It also drops the remembered deletes that have expired.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        // First what takes no room, since the disk may be full.
        let (report, has_expired) = self.delete_retired()?;
        if has_expired && !self.dry_run && remembering::drop_expired(self)? {
            self.delete_retired()?;
        }
        Ok(report)
    }

    /// Also says whether any remembered delete has expired.
    fn delete_retired(&self) -> Result<(VacuumReport, bool)> {
        retry::on_existing(self, Access::Write, |_, _, (_, session)| {
            let vacuumed = session.vacuum(self.dry_run)?;
            let report = VacuumReport {
                files_deleted: vacuumed.files,
                bytes_freed: vacuumed.bytes,
                dry_run: self.dry_run,
            };
            let remembered = Manifest::of(&session)?;
            Ok((
                report,
                remembered.is_some_and(|manifest| manifest.has_expired(SystemTime::now())),
            ))
        })
    }

    /// Finishes a commit that was interrupted. Every writing command starts with this.
    pub fn recover(&self) -> Result<RecoverReport> {
        retry::run(self, |runtime| {
            let options = &self.options();
            let mut report = RecoverReport {
                commit: None,
                interrupted: true,
                dry_run: self.dry_run,
            };
            match open_session(runtime, options, Access::Write) {
                Ok((_, session)) => {
                    report.commit = session.recovered();
                    report.interrupted = report.commit.is_some();
                }
                // A dry run only reads, and a reader is turned away from an unfinished commit.
                Err(error) if self.dry_run && is_unfinished_commit(&error) => {}
                Err(error) => return Err(error),
            }
            Ok(report)
        })
    }
}

/// The other conflict at opening is a wait for the lock that took too long.
fn is_unfinished_commit(error: &keepone_base::Error) -> bool {
    error.kind() == ErrorKind::Conflict && error.to_string().contains("was interrupted")
}

pub fn describe_commit(commit: keepone_commit::Commit) -> Commit {
    let provenance = Provenance::from_log(commit.provenance);
    Commit {
        commit: commit.number,
        time: commit.time,
        operation: commit.operation,
        counts: serde_json::from_value(commit.summary).unwrap_or_default(),
        files_added: commit.files_added,
        files_removed: commit.files_removed,
        undoable: commit.undoable,
        user: commit.user,
        host: commit.host,
        rule: provenance.rule.as_json::<Rule>(),
        batch_files: provenance.batch_files,
    }
}

fn refresh_index(runtime: &Runtime, options: &TableOptions, opened: Opened) -> Result<()> {
    let (_, session) = &opened;
    if !Index::exists(&session.cache())? {
        return Ok(());
    }
    let table = OpenTable::new(runtime, options, opened, |_, _| Hint::new())?;
    let listed = ListedTable::list(&table, &Operation::Compact)?;
    match Index::open(listed.work()) {
        Some(mut index) => index.refresh(listed.work().stored, |_| true, &[]),
        None => Ok(()),
    }
}
