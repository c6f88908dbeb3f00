//! What the commands give back. Serialised, these are the command line's `--json`.

use std::collections::BTreeMap;

use keepone_options::{BucketLayout, TableFormat};
use keepone_runtime::Traffic;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a command read and wrote. In a dry run, what it would have written.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FileReport {
    /// Partitions whose files were listed.
    pub partitions_read: u64,
    /// Files of those partitions that were opened.
    pub files_read: u64,
    /// New files, rewritten ones included.
    pub files_added: u64,
    /// Files that left the table, rewritten ones included.
    pub files_removed: u64,
    /// From the table's files.
    pub bytes_read: u64,
    /// To the table's files.
    pub bytes_written: u64,
    /// To and from remote stores.
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The commit's number. `None` when nothing changed.
    pub commit: Option<u64>,
    /// Folders of partitions that got their first rows, for catalogs that keepone does not update.
    pub partitions_added: Vec<String>,
    /// Folders of partitions that lost their last rows.
    pub partitions_emptied: Vec<String>,
    /// Whether the table got its first file.
    pub table_created: bool,
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// What went wrong without making the result wrong, and what looks like a mistake.
    pub warnings: Vec<String>,
}

/// What became of the rows. Each batch row has exactly one of the seven fates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowFates {
    /// Batch rows with a new key.
    pub inserted: u64,
    /// Batch rows that replaced a different stored row.
    pub updated: u64,
    /// Batch rows that deleted a stored key.
    pub deleted: u64,
    /// Batch rows that won in the batch but changed nothing.
    pub unchanged: u64,
    /// Those of `unchanged` that lost to a stored row or a remembered delete.
    #[serde(default)]
    pub stale: u64,
    /// Those of `unchanged` that are deletes, and removed nothing.
    #[serde(default)]
    pub deletes_ignored: u64,
    /// Batch rows that lost to another batch row.
    pub superseded: u64,
    /// Batch rows that `drop_when` discarded.
    pub dropped: u64,
    /// Batch rows that went to `rejects`. A file that an ingest cannot read at all counts as one.
    #[serde(default)]
    pub rejected: u64,
    /// Stored copies of a key, beyond its first, that were removed.
    pub duplicates_removed: u64,
    /// Stored rows that `delete_missing` removed, since the batch lacks their key.
    pub missing_deleted: u64,
}

impl RowFates {
    /// The stored rows that are gone, and that no row has replaced.
    pub(crate) fn removed_rows(&self) -> u64 {
        self.deleted + self.duplicates_removed + self.missing_deleted
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.unchanged += other.unchanged;
        self.stale += other.stale;
        self.deletes_ignored += other.deletes_ignored;
        self.superseded += other.superseded;
        self.dropped += other.dropped;
        self.rejected += other.rejected;
        self.missing_deleted += other.missing_deleted;
        self.duplicates_removed += other.duplicates_removed;
    }

    pub(crate) fn batch_rows(&self) -> u64 {
        self.inserted
            + self.updated
            + self.deleted
            + self.unchanged
            + self.superseded
            + self.dropped
            + self.rejected
    }
}

/// The result of a merge.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MergeReport {
    /// All rows of the batch.
    pub batch_rows: u64,
    /// What became of them.
    #[serde(flatten)]
    pub rows: RowFates,
    /// Rows of a feed that were written without a value, since the change that has it has not come.
    pub rows_awaiting_values: u64,
    /// Stored keys that were read to find the batch's.
    pub keys_scanned: u64,
    /// Whether a key index found them.
    pub index_used: bool,
    /// Whether a key index would have spared most of the scan.
    pub index_advised: bool,
    /// What was read and written.
    #[serde(flatten)]
    pub files: FileReport,
}

/// The result of an ingest.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct IngestReport {
    /// New files that were merged.
    pub files_taken: u64,
    /// New files that are too young, or are changing.
    pub files_waiting: u64,
    /// Files that this run or an earlier one has set aside whole, and that wait until they change.
    pub files_unreadable: u64,
    /// What became of the rows.
    #[serde(flatten)]
    pub merge: MergeReport,
}

/// The result of a dedupe.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DedupeReport {
    /// Stored rows before.
    pub rows: u64,
    /// Copies of a key, beyond its first, that were removed.
    pub duplicates_removed: u64,
    /// Rows that `drop_when` rejected.
    pub dropped: u64,
    /// Keys whose copies differed, so that position alone chose among them. `None` with an order column.
    pub keys_with_differing_copies: Option<u64>,
    /// What was read and written.
    #[serde(flatten)]
    pub files: FileReport,
}

/// The result of a delete.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeleteReport {
    /// Stored rows that were removed.
    pub deleted: u64,
    /// With `purge`, what the vacuum did.
    pub purged: Option<VacuumReport>,
    /// With `purge`, the hidden files under the table, which were not looked into.
    pub hidden_files: Vec<String>,
    /// What was read and written.
    #[serde(flatten)]
    pub files: FileReport,
}

/// The result of pinning settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SetReport {
    /// All that are pinned now, by the option's name with underscores.
    pub settings: BTreeMap<String, Value>,
    /// The commit's number. `None` when nothing changed.
    pub commit: Option<u64>,
    /// As in [`DescribeReport::snapshots`]. Empty in a dry run.
    pub snapshots: BTreeMap<String, String>,
    /// `None` for a table without snapshots.
    pub snapshot_cost: Option<SnapshotCost>,
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// Values that some readers of the snapshots get wrong.
    pub warnings: Vec<String>,
}

/// What a table's snapshots take.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotCost {
    /// Whether they hold copies of the table's files. On a disk they hold hard links.
    pub copies: bool,
    /// The size of the newest one's copies.
    pub copied_bytes: u64,
    /// How long each stays readable after the next one, with the files that were replaced since.
    pub retained_seconds: u64,
}

/// What a table is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DescribeReport {
    /// Of its files.
    pub format: TableFormat,
    /// Those that its files hold.
    pub columns: Vec<ColumnReport>,
    /// Those that its folders name. One of no declared type is a string.
    pub partition_columns: Vec<ColumnReport>,
    /// As the catalog declares it, or as the table remembers it.
    pub bucket_layout: Option<BucketLayout>,
    /// The columns that are not the same in all files.
    pub mixed_columns: Vec<MixedColumn>,
    /// `None` for text, which has no footers.
    pub rows: Option<u64>,
    /// Data files.
    pub files: u64,
    /// Files under half of the target size that lie next to another such file of their partition.
    pub small_files: u64,
    /// Partitions that have a file. A table without partition columns has none.
    pub partitions: u64,
    /// Of the data files.
    pub bytes: u64,
    /// Of the log, the retired files and the key index.
    pub state_bytes: u64,
    /// About how many keys the table remembers a delete or a kept value of.
    pub remembered_keys: u64,
    /// The pinned options, by name with underscores.
    pub settings: BTreeMap<String, Value>,
    /// The key index, if there is one.
    pub index: Option<IndexReport>,
    /// `None` if keepone has made none.
    pub last_commit: Option<Commit>,
    /// Where the table is published in a table format, by that format's name: `delta` is a folder,
    /// and `iceberg` the newest metadata file.
    pub snapshots: BTreeMap<String, String>,
    /// `None` for a table without snapshots.
    pub snapshot_cost: Option<SnapshotCost>,
    /// What went wrong without making the result wrong.
    pub warnings: Vec<String>,
}

/// A column of a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnReport {
    /// As the files spell it.
    pub name: String,
    /// In Hive's words, where it has the type.
    pub r#type: String,
}

/// A column that is not the same in all files.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MixedColumn {
    /// The column's name.
    pub name: String,
    /// Each type that some file has for it.
    pub types: Vec<String>,
    /// Whether some files lack it.
    pub missing_in_some_files: bool,
}

/// The result of a check.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// Stored rows.
    pub rows: u64,
    /// Keys that are stored more than once.
    pub duplicate_keys: u64,
    /// Rows that a dedupe would remove.
    pub surplus_rows: u64,
    /// Surplus rows that equal another row in every column.
    pub exact_copies: u64,
    /// Keys whose copies are not all alike.
    pub keys_with_differing_copies: u64,
    /// Rows whose key columns, partition columns aside, are all NULL.
    pub rows_without_key: u64,
    /// Data files.
    pub files: u64,
    /// Files under half of the target size that lie next to another such file of their partition.
    pub small_files: u64,
    /// The partitions that hold surplus rows, worst first.
    pub partitions: Vec<PartitionCheck>,
    /// The keys with the most copies.
    pub samples: Vec<SampleKey>,
    /// From the table's files.
    pub bytes_read: u64,
    /// To and from remote stores.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// The duplicates of one partition.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PartitionCheck {
    /// Its folder; empty for a table without partitions.
    pub partition: String,
    /// Its rows.
    pub rows: u64,
    /// Those that a dedupe would remove.
    pub surplus_rows: u64,
}

/// A key that is stored more than once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SampleKey {
    /// Each key column with its value as text. `None` is NULL.
    pub key: Vec<(String, Option<String>)>,
    /// How many rows have it.
    pub copies: u64,
}

/// The key index as a command left it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct IndexReport {
    /// The indexed columns: the key's, less partition columns.
    pub columns: Vec<String>,
    /// Rows that it covers.
    pub keys: u64,
    /// Files that it covers.
    pub files: u64,
    /// Its size. After dropping it, the size that it had.
    pub bytes: u64,
    /// Whether this was a dry run.
    pub dry_run: bool,
}

/// One entry of a table's history.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Commit {
    /// From 1.
    pub commit: u64,
    /// In RFC 3339.
    pub time: String,
    /// The command that made it.
    pub operation: String,
    /// That command's counts of rows.
    pub counts: BTreeMap<String, u64>,
    /// Files that it added.
    pub files_added: u64,
    /// Files that it removed.
    pub files_removed: u64,
    /// Whether its retired files are still kept.
    pub undoable: bool,
    /// Who made it, where that is known.
    pub user: Option<String>,
    /// On which machine.
    pub host: Option<String>,
    /// The options of the rule that it applied, by name. Expressions are never recorded.
    pub rule: BTreeMap<String, Value>,
    /// The first hundred files of its batch.
    pub batch_files: Vec<String>,
}

/// The result of an undo.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UndoReport {
    /// The commit that was taken back.
    pub undone: u64,
    /// The commit that took it back. `None` in a dry run.
    pub commit: Option<u64>,
    /// Files that came back.
    pub files_added: u64,
    /// Files that left.
    pub files_removed: u64,
    /// Whether the commit had created the table, which now has no data file.
    pub table_emptied: bool,
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// What went wrong without making the result wrong.
    pub warnings: Vec<String>,
}

/// The result of a vacuum.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VacuumReport {
    /// Retired files that were deleted.
    pub files_deleted: u64,
    /// Their size.
    pub bytes_freed: u64,
    /// Whether this was a dry run.
    pub dry_run: bool,
}

/// The result of a recovery.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecoverReport {
    /// The interrupted commit that was finished, if there was one.
    pub commit: Option<u64>,
    /// Whether a commit was found unfinished. A dry run leaves it so.
    pub interrupted: bool,
    /// Whether the snapshots were damaged or lacked another program's changes. A dry run leaves them so.
    pub snapshots_updated: bool,
    /// Whether this was a dry run.
    pub dry_run: bool,
}
