//! Committing: how every command that writes ends.
//!
//! The staged files become one `Transaction`, which `crates/commit` logs and publishes. Then the key
//! index catches up. Until `commit_within` is called below, nothing has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use arrow::datatypes::FieldRef;
use keepone_base::Result;
use keepone_catalog::ColumnChanges;
use keepone_commit::{CATALOG_HOOK, Committed, ReadSet, TableFile, Transaction};
use keepone_store::path;
use keepone_table::{FileId, Partition, ScanContext, StoredFile, TableListing};
use serde_json::Value;

use super::index::{Index, IndexedFile, Rename};
use super::outcome::{Outcome, Reads};
use super::plan::Work;
use super::provenance::Provenance;
use super::write::{FileChange, empty_file_like, is_left_empty, keep_a_file_per_bucket};
use crate::remembered::Update;
use crate::report::FileReport;
use crate::snapshots;

/// What the history will say of a commit.
pub struct Record {
    /// The command.
    pub operation: &'static str,
    /// Counts of rows.
    pub summary: Value,
    pub provenance: Provenance,
    /// These are committed even if no data file changes.
    pub state_files: BTreeMap<String, Option<Vec<u8>>>,
}

/// Commits the outcome's files, if there are any, and reports on them.
pub fn commit(
    work: Work,
    outcome: Outcome,
    record: Record,
    index: Option<Index>,
) -> Result<FileReport> {
    let mut changes = outcome.changes;
    let remote_reads = outcome.counts.remote_reads;
    let stored = work.stored;
    let table = stored.table;
    let mut report = report_partitions(stored, &changes)?;
    let removes_all = removes_all(stored, &changes);
    if removes_all {
        changes.extend(file_to_leave_behind(stored)?);
    }
    let superseded = keep_a_file_per_bucket(work, &mut changes)?;
    count_files(stored, &changes, remote_reads, &mut report);

    let index_update = index.map(|index| IndexUpdate::prepare(index, work, &changes));
    let mut new_files = Vec::new();
    let has_new_facts = outcome
        .remembered
        .as_ref()
        .is_some_and(Update::has_new_facts);
    let has_changes = !changes.is_empty() || !record.state_files.is_empty() || has_new_facts;
    snapshots::catch_up(stored)?;
    // A dry run builds it too, since the metastore may refuse what it holds.
    let mut transaction = transaction(work, changes, record, &report.partitions_emptied)?;
    if let Some(update) = outcome.remembered {
        update.add_to(&mut transaction);
    }
    transaction.removed.extend(superseded);
    if table.options.dry_run || !has_changes {
        confirm(stored)?;
    } else {
        let committed = commit_transaction(stored, transaction, removes_all)?;
        report.commit = Some(committed.number);
        new_files = committed.added;
        snapshots::warn_if_behind(table);
    }

    if let Some(update) = index_update.filter(|_| !table.options.dry_run) {
        // The commit stands, and a stale index only costs time.
        if let Err(error) = update.and_then(|update| update.apply(stored, new_files)) {
            table
                .runtime
                .warn(format!("the key index was not brought up to date: {error}"));
        }
    }
    report.traffic = table.runtime.storage.traffic();
    report.traffic += remote_reads.traffic;
    report.warnings = table.runtime.warnings();
    Ok(report)
}

/// Ends a run that commits nothing: what it found holds, unless another run has changed what it read.
pub fn confirm(stored: ScanContext) -> Result<()> {
    let was_read = |folder: &str| stored.partitions.admits(folder);
    let description = stored
        .table
        .description_after(ColumnChanges::default(), stored.columns.data());
    stored
        .table
        .session
        .confirm(read_set(stored, &was_read), &description.to_properties())
}

fn commit_transaction(
    stored: ScanContext,
    transaction: Transaction,
    removes_all: bool,
) -> Result<Committed> {
    let table = stored.table;
    table.runtime.check_cancelled()?;
    table.runtime.begin("committing", 0);
    let was_read = |folder: &str| stored.partitions.admits(folder);
    // Whether the table keeps a file then rests on its other partitions.
    let read_set = if removes_all {
        ReadSet::WholeTable
    } else {
        read_set(stored, &was_read)
    };
    table.session.commit_within(transaction, read_set)
}

/// The folders in which another run's commit would make this run's result wrong.
fn read_set<'a>(stored: ScanContext, was_read: &'a dyn Fn(&str) -> Result<bool>) -> ReadSet<'a> {
    let table = stored.table;
    // In a table with no file, the first that appears anywhere decides the columns.
    if table.sample.is_none() && table.folders.registry.is_none() {
        return ReadSet::WholeTable;
    }
    ReadSet::Folders(was_read)
}

fn transaction(
    work: Work,
    changes: Vec<FileChange>,
    record: Record,
    emptied_partitions: &[String],
) -> Result<Transaction> {
    let stored = work.stored;
    let table = stored.table;
    let added: &[FieldRef] = work
        .plan
        .merge()
        .map_or(&[], |merge| &merge.added_columns.fields);
    let column_changes = ColumnChanges {
        added,
        retyped: work.plan.retyped_columns(),
    };
    let description = table.description_after(column_changes, stored.columns.data());

    let touched = changes.iter().map(|change| match change {
        FileChange::Added(new) | FileChange::Replaced { new, .. } => new.folder.as_str(),
        FileChange::Removed(old) => stored.listing.file(*old).folder.as_str(),
    });
    let catalog_steps =
        table.catalog_steps(&touched.collect(), emptied_partitions, column_changes)?;

    let mut transaction = Transaction {
        operation: record.operation.to_owned(),
        summary: record.summary,
        provenance: record.provenance.to_log(),
        state_files: record.state_files,
        properties: description.to_properties(),
        depends_on_state: description.is_indispensable().then_some(true),
        retain: table.options.retain,
        retain_for: table.options.retain_for,
        listed: stored.listing.folders.clone(),
        hooks: Vec::from_iter(catalog_steps.map(|steps| (CATALOG_HOOK.to_owned(), steps))),
        ..Transaction::default()
    };
    if !table.options.dry_run {
        add_files(stored, changes, &mut transaction);
    }
    snapshots::admit(table, &description, &mut transaction)?;
    Ok(transaction)
}

fn add_files(stored: ScanContext, changes: Vec<FileChange>, transaction: &mut Transaction) {
    const STAGED: &str = "outside a dry run, every new file is staged";
    let listed = |file: FileId| stored.listing.file(file).file.clone();
    let mut seen = HashSet::new();
    for change in changes {
        if let Some(old) = change.old_file() {
            assert!(
                seen.insert(old),
                "two successors of one file would double its rows"
            );
        }
        match change {
            FileChange::Added(new) => transaction
                .added
                .push((new.path, new.staged.expect(STAGED))),
            FileChange::Replaced { old, new, .. } => {
                transaction
                    .replaced
                    .push((listed(old), new.path, new.staged.expect(STAGED)));
            }
            FileChange::Removed(old) => transaction.removed.push(listed(old)),
        }
    }
}

/// A report that says which partitions get their first rows, and which lose their last.
fn report_partitions(stored: ScanContext, changes: &[FileChange]) -> Result<FileReport> {
    let before = stored.listing.group_by(|file| file.folder.as_str());
    let new_files = changes.iter().filter_map(FileChange::new_file);
    let written: BTreeSet<&str> = new_files.map(|new| new.folder.as_str()).collect();
    let gone: HashSet<FileId> = changes.iter().filter_map(FileChange::old_file).collect();

    let mut report = FileReport {
        partitions_read: before.len() as u64,
        ..FileReport::default()
    };
    // The folder of a table without partitions is "".
    for &folder in written.iter().filter(|folder| !folder.is_empty()) {
        let was_empty = match before.get(folder) {
            Some(files) => is_left_empty(stored, files)?,
            None => true,
        };
        if was_empty {
            report.partitions_added.push(folder.to_owned());
        }
    }
    for (&folder, files) in before.iter().filter(|(folder, _)| !folder.is_empty()) {
        if !written.contains(folder) && files.iter().all(|file| gone.contains(file)) {
            report.partitions_emptied.push(folder.to_owned());
        }
    }
    Ok(report)
}

fn count_files(
    stored: ScanContext,
    changes: &[FileChange],
    remote: Reads,
    report: &mut FileReport,
) {
    let table = stored.table;
    let opened = stored
        .listing
        .files
        .iter()
        .filter(|listed| table.files.was_opened(&listed.file));
    let new_files = || changes.iter().filter_map(FileChange::new_file);
    report.files_read = remote.files.max(opened.count() as u64);
    report.bytes_read = table.files.bytes_read() + remote.bytes;
    report.files_added = new_files().count() as u64;
    report.bytes_written = new_files().map(|new| new.size).sum();
    report.files_removed = changes.iter().filter_map(FileChange::old_file).count() as u64;
    report.table_created =
        table.sample.is_none() && table.catalog.is_none() && report.files_added > 0;
    report.dry_run = table.options.dry_run;
}

/// Whether every listed file goes, and none comes.
fn removes_all(stored: ScanContext, changes: &[FileChange]) -> bool {
    changes.len() == stored.listing.files.len()
        && changes
            .iter()
            .all(|change| matches!(change, FileChange::Removed(_)))
}

/// Where all listed files go: an empty file in their place, unless the table has others.
fn file_to_leave_behind(stored: ScanContext) -> Result<Option<FileChange>> {
    let table = stored.table;
    // A metastore's last partition is dropped like any other, and engines know the columns from there.
    let last = stored.listing.files.last();
    let Some(last) = last.filter(|_| table.folders.registry.is_none()) else {
        return Ok(None);
    };
    let listed: HashSet<&str> = stored
        .listing
        .files
        .iter()
        .map(|listed| listed.file.path.as_str())
        .collect();
    let stays = |file: &TableFile| !listed.contains(file.path.as_str());
    if table.folders.find_file("", &stays)?.is_some() {
        return Ok(None);
    }
    Ok(Some(FileChange::Added(empty_file_like(table, last)?)))
}

/// What the index must know of the files before the commit, to catch up after it.
struct IndexUpdate {
    index: Index,
    gone: HashSet<FileId>,
    /// By the new file's path, the entries of an old file whose keys all stay in their places.
    unmoved: HashMap<String, IndexedFile>,
}

impl IndexUpdate {
    fn prepare(index: Index, work: Work, changes: &[FileChange]) -> Result<Self> {
        let stored = work.stored;
        let is_indexed = |column| index.has_column(stored.columns[column].name());
        let keys_may_change = work.replaced_columns().into_iter().any(is_indexed);
        let mut unmoved = HashMap::new();
        for change in changes.iter().filter(|_| !keys_may_change) {
            if let FileChange::Replaced {
                old,
                new,
                rows_kept_their_places: true,
            } = change
                && let Some(entries) = index.entries_of(stored, *old)?
            {
                unmoved.insert(new.path.clone(), entries);
            }
        }
        Ok(Self {
            index,
            gone: changes.iter().filter_map(FileChange::old_file).collect(),
            unmoved,
        })
    }

    fn apply(mut self, stored: ScanContext, new_files: Vec<TableFile>) -> Result<()> {
        let mut renames = Vec::new();
        for new in &new_files {
            if let Some(old) = self.unmoved.remove(&new.path) {
                let new = new.clone();
                renames.push(Rename { old, new });
            }
        }

        let mut after = TableListing::default();
        let kept = stored
            .listing
            .iter()
            .filter(|(id, _)| !self.gone.contains(id));
        after.files.extend(kept.map(|(_, file)| file.clone()));
        // The index knows nothing of partitions.
        after
            .files
            .extend(new_files.into_iter().map(|file| StoredFile {
                file,
                partition: Partition::default(),
                folder: String::new(),
            }));

        let listed: HashSet<&str> = stored
            .listing
            .folders
            .iter()
            .map(|(folder, _)| folder.as_str())
            .collect();
        let was_listed = |file: &str| listed.contains(path::parent(file));
        let after = ScanContext {
            listing: &after,
            ..stored
        };
        self.index.refresh(after, was_listed, &renames)
    }
}
