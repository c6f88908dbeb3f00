//! The commands that work on the log and know nothing of rows.

use std::collections::BTreeMap;
use std::time::SystemTime;

use keepone_base::{Error, ErrorKind, Result};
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
use crate::snapshots;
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
        let (report, is_behind) = retry::on_existing(
            self,
            Access::Write,
            |runtime, options, (root, session)| {
                let undone = session.undo(only, self.dry_run)?;
                if undone.skipped_hooks {
                    runtime.warn("the metastore was left as it was, and may not list what the table's folder holds");
                }
                let is_behind = !snapshots::are_current(&session).unwrap_or(false);
                // The commit stands, and a stale index only costs time.
                if undone.commit.is_some()
                    && let Err(error) = refresh_index(runtime, options, (root, session))
                {
                    runtime.warn(format!("the key index was not brought up to date: {error}"));
                }
                let report = UndoReport {
                    undone: undone.undone,
                    commit: undone.commit,
                    files_added: undone.added.len() as u64,
                    files_removed: undone.removed.len() as u64,
                    table_emptied: undone.table_emptied,
                    dry_run: self.dry_run,
                    warnings: runtime.warnings(),
                };
                Ok((report, is_behind))
            },
        )?;
        // As after the undo of `--unset snapshots`.
        if is_behind && !self.dry_run {
            let published = self.publish_snapshots_if_behind();
            published.map_err(|error| unpublished(report.commit, error))?;
        }
        Ok(report)
    }

    /// Deletes retired files, and with them every removed row. No earlier commit can be undone afterwards.
    ///
    /// It also drops the remembered deletes that have expired.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        // First what takes no room, since the disk may be full.
        let (report, chores) = self.delete_retired()?;
        if self.dry_run {
            return Ok(report);
        }
        let mut has_changed = chores.has_expired_deletes && remembering::drop_expired(self)?;
        // They may be damaged, or still show rows that another program has removed.
        if chores.has_snapshots {
            let recovered = retry::on_existing(self, Access::Write, recover_snapshots);
            has_changed |= recovered.map_err(unvacuumed)?;
        }
        if has_changed {
            self.delete_retired()?;
        }
        Ok(report)
    }

    fn delete_retired(&self) -> Result<(VacuumReport, Chores)> {
        retry::on_existing(self, Access::Write, |_, _, (_, session)| {
            let vacuumed = session.vacuum(self.dry_run)?;
            let report = VacuumReport {
                files_deleted: vacuumed.files,
                bytes_freed: vacuumed.bytes,
                dry_run: self.dry_run,
            };
            let remembered = Manifest::of(&session)?;
            let chores = Chores {
                has_expired_deletes: remembered
                    .is_some_and(|manifest| manifest.has_expired(SystemTime::now())),
                has_snapshots: snapshots::remembered(&session)?.is_some(),
            };
            Ok((report, chores))
        })
    }

    /// Finishes a commit that was interrupted. Every writing command starts with this.
    ///
    /// It also rebuilds snapshots that are damaged, and publishes what other programs have changed.
    pub fn recover(&self) -> Result<RecoverReport> {
        let (mut report, has_snapshots) = retry::run(self, |runtime| {
            let mut has_snapshots = false;
            let options = &self.options();
            let mut report = RecoverReport {
                commit: None,
                interrupted: true,
                snapshots_updated: false,
                dry_run: self.dry_run,
            };
            match open_session(runtime, options, Access::Write) {
                Ok((_, session)) => {
                    report.commit = session.recovered();
                    report.interrupted = report.commit.is_some();
                    has_snapshots = snapshots::remembered(&session)?.is_some();
                }
                // A dry run only reads, and a reader is turned away from an unfinished commit.
                Err(error) if self.dry_run && is_unfinished_commit(&error) => {}
                Err(error) => return Err(error),
            }
            Ok((report, has_snapshots))
        })?;
        if has_snapshots {
            let recovered = retry::on_existing(self, Access::Write, recover_snapshots);
            report.snapshots_updated =
                recovered.map_err(|error| unpublished(report.commit, error))?;
        }
        Ok(report)
    }

    /// Rebuilds snapshots that could not follow a commit. Gives where readers find them.
    pub(super) fn publish_snapshots_if_behind(&self) -> Result<BTreeMap<String, String>> {
        retry::on_existing(self, Access::Write, |runtime, options, opened| {
            let (_, session) = &opened;
            if snapshots::are_current(session)? {
                return snapshots::places(session);
            }
            let table = OpenTable::new(runtime, options, opened, |_, _| Hint::new())?;
            snapshots::recover(&table)?;
            snapshots::places(&table.session)
        })
    }
}

/// What a vacuum must look after besides the retired files.
struct Chores {
    has_expired_deletes: bool,
    has_snapshots: bool,
}

/// Says whether they needed it.
fn recover_snapshots(runtime: &Runtime, options: &TableOptions, opened: Opened) -> Result<bool> {
    snapshots::recover(&OpenTable::new(runtime, options, opened, |_, _| {
        Hint::new()
    })?)
}

fn unvacuumed(error: Error) -> Error {
    Error::storage(format_args!(
        "the retired files are deleted, but old snapshots may still hold removed rows ({error})"
    ))
    .with_outcome("mend the cause and run `keepone vacuum` again")
    .caused_by(error)
}

/// A failure to publish snapshots. After a commit it must not say that nothing has changed.
pub fn unpublished(commit: Option<u64>, error: Error) -> Error {
    let Some(commit) = commit else { return error };
    Error::storage(format_args!(
        "commit {commit} happened, but the snapshots do not show it, since publishing them failed \
         ({error})"
    ))
    .with_outcome("mend the cause and run `keepone recover` on the table")
    .caused_by(error)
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
