//! The options that name and describe a table, and that bound a command.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use keepone_options::declaration::Command::{
    self, Check, Compact, Dedupe, Delete, Describe, History, Index, Merge, Recover, Set, Sql, Undo,
    Vacuum,
};
use keepone_options::declaration::Section;
use keepone_options::syntax::{
    Byte, Choice, ColumnList, KeyValue, Period, Size, TEXT, TextAs, number,
};
use keepone_options::{
    BUCKETINGS, Bucketing, FolderStyle, RowLimit, RowsOrPercent, SnapshotFormat,
    SnapshotFormatList, TableFormat,
};
use keepone_runtime::{Observer, Resources};
use keepone_store::Store;
use keepone_table::TableOptions;

const ALL_COMMANDS: &[Command] = &[
    Merge, Set, Describe, Delete, Dedupe, Check, Compact, Index, History, Undo, Vacuum, Recover,
    Sql,
];

const DESCRIBING: Section = Section {
    heading: "Describing the table",
    commands: &[
        Merge, Set, Describe, Delete, Dedupe, Check, Compact, Index, Sql,
    ],
    can_be_pinned: true,
};

const FINDING: Section = Section {
    commands: ALL_COMMANDS,
    can_be_pinned: false,
    ..DESCRIBING
};

const WRITING: Section = Section {
    heading: "Writing",
    commands: &[Merge, Set, Delete, Dedupe, Compact],
    can_be_pinned: true,
};

const RUNNING: Section = Section {
    heading: "Running",
    commands: ALL_COMMANDS,
    can_be_pinned: false,
};

const FORMATS: Choice<TableFormat> = Choice(&[
    ("parquet", TableFormat::Parquet),
    ("orc", TableFormat::Orc),
    ("text", TableFormat::Text),
    ("csv", TableFormat::Csv),
]);

const FOLDER_STYLES: Choice<FolderStyle> =
    Choice(&[("hive", FolderStyle::Hive), ("bare", FolderStyle::Bare)]);

keepone_options::options! {
    /// A table, and how to work on it. Its methods are the commands.
    ///
    /// What describes the table, from `partition_by` to `retain_for`, is remembered by the next commit.
    ///
    /// ```
    /// use keepone_core::{Dedupe, Rule, Table, TableFormat};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let orders = folder.path().join("orders");
    /// # std::fs::create_dir(&orders)?;
    /// std::fs::write(orders.join("000000_0"), "1,new\n1,paid\n2,new\n")?;
    ///
    /// let mut table = Table::at(orders.display().to_string());
    /// table.format = Some(TableFormat::Text);
    /// table.delimiter = Some(b',');
    /// table.schema = Some("id bigint, status string".to_owned());
    ///
    /// let rule = Rule::key(["id"]);
    /// assert_eq!(table.check(&rule)?.surplus_rows, 1);
    ///
    /// let commit = table.dedupe(&Dedupe::new(rule.clone()))?.files.commit;
    /// assert_eq!(table.check(&rule)?.surplus_rows, 0);
    ///
    /// table.undo(commit)?;
    /// assert_eq!(table.check(&rule)?.surplus_rows, 1);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// An [`Observer`] can stop a command, here at a deadline:
    ///
    /// ```
    /// use std::sync::Arc;
    /// use std::time::Instant;
    ///
    /// use keepone_core::{ErrorKind, Merge, Observer, Rule, Table};
    ///
    /// struct Deadline(Instant);
    ///
    /// impl Observer for Deadline {
    ///     fn cancelled(&self) -> bool {
    ///         Instant::now() >= self.0
    ///     }
    /// }
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = |name: &str| folder.path().join(name).display().to_string();
    /// # std::fs::write(path("orders.csv"), "id,status\n1,new\n")?;
    /// let mut table = Table::at(path("orders"));
    /// table.observer = Some(Arc::new(Deadline(Instant::now())));
    ///
    /// let error = table.merge(&Merge::new(Rule::key(["id"]), [path("orders.csv")])).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Cancelled);
    /// # Ok(())
    /// # }
    /// ```
    #[derive(Clone, Default)]
    #[non_exhaustive]
    pub struct Table {
        /// The table's folder: a path, or an `s3://`, `gs://`, `abfss://` or `hdfs://` URL. Or its
        /// name in a catalog, as `hive://HOST:PORT/db.table` or `glue://db.table`.
        pub location: String,

        /// Where the log, the index and retired files are kept. The default is `_keepone/NAME`
        /// beside the table.
        pub state: Option<String> => FINDING.flag("DIR", TextAs("Location")),

        /// A setting for object stores, HDFS or a catalog, as `aws_region=eu-west-1`; repeatable,
        /// and never remembered.
        pub storage_options: BTreeMap<String, String>
            => FINDING.flag("KEY=VALUE", KeyValue).spelled("storage-option"),

        /// Work only on the partitions that match, as `"day >= '2026-03-01'"`.
        pub partitions: Option<String>
            => DESCRIBING.of(&[Merge, Describe, Delete, Dedupe, Check, Compact, Index, Sql]).flag("SQL", TEXT),

        /// Partition columns of a new table, or their types for any table, as `'day date, hour int'`.
        /// This and the options below are remembered.
        pub partition_by: Option<String> => DESCRIBING.flag("COLUMNS", TextAs("Definitions")).remembered(),

        /// `hive` folders are named as `year=2026/month=1`, and `bare` ones as `2026/1`, in the order
        /// of `--partition-by`. The default is `hive`.
        pub folders: Option<FolderStyle> => DESCRIBING.flag("STYLE", FOLDER_STYLES).remembered(),

        /// `text` is Hive's, and `csv` has a header and quotes. Parquet and ORC are recognised, and
        /// a new table is Parquet.
        pub format: Option<TableFormat> => DESCRIBING.flag("FORMAT", FORMATS).remembered(),

        /// Hive column definitions without the partition columns, as `'id bigint, note string'`;
        /// needed for text.
        pub schema: Option<String> => DESCRIBING.flag("COLUMNS", TEXT).remembered(),

        /// Between the fields of a text or csv table. The default is `\001`, or a comma.
        pub delimiter: Option<u8> => DESCRIBING.flag("CHAR", Byte).remembered(),

        /// Between the items of a collection. The default is `\002`.
        pub collection_delimiter: Option<u8> => DESCRIBING.flag("CHAR", Byte).remembered(),

        /// Between a map's key and its value. The default is `\003`.
        pub map_key_delimiter: Option<u8> => DESCRIBING.flag("CHAR", Byte).remembered(),

        /// A text table's `ESCAPED BY`.
        pub escape: Option<u8> => DESCRIBING.flag("CHAR", Byte).remembered(),

        /// How a text table spells NULL. The default is `\N`, or an empty field in csv.
        pub null_marker: Option<String> => DESCRIBING.flag("TEXT", TEXT).allowing_hyphen().remembered(),

        /// Lines at the top of each text file that are not rows. The default is 0, or 1 in csv.
        pub header_lines: Option<u32> => DESCRIBING.flag("N", number::<u32>()).remembered(),

        /// The zone in which the table's engines show times, as `America/Los_Angeles`. The default is
        /// the one that its files name, or else UTC.
        pub time_zone: Option<String> => DESCRIBING.flag("ZONE", TEXT).allowing_hyphen().remembered(),

        /// The columns whose hash decides a row's file, in a table that is `CLUSTERED BY` them. It
        /// needs `--buckets` and `--bucketing`.
        pub bucket_by: Vec<String> => DESCRIBING.flag("COLUMNS", ColumnList).remembered(),

        /// How many buckets each partition has.
        pub buckets: Option<u32> => DESCRIBING.flag("N", number::<u32>()).remembered(),

        /// Whose hash it is: `spark` for Spark's own tables, `hive2` for those of Hive or Trino with
        /// `bucketing_version=2`, and `hive1` for their others.
        pub bucketing: Option<Bucketing> => DESCRIBING.flag("HASH", BUCKETINGS).remembered(),

        /// The order of the rows in each bucket, as `'day desc, id'`.
        pub sorted_by: Vec<String> => DESCRIBING.flag("COLUMNS", ColumnList).remembered(),

        /// Keep retired files so that this many commits can be undone; remembered. The default is 1.
        pub retain: Option<u32> => WRITING.flag("N", number::<u32>()),

        /// Keep commits undoable for at least this long, as `7d`, besides `--retain`; remembered.
        /// Old snapshots last as long.
        pub retain_for: Option<Duration> => WRITING.flag("TIME", Period),

        /// Also publish every commit as a read-only Delta table, Iceberg table or both, which
        /// queries can read while the table changes: `delta`, `iceberg` or `delta,iceberg`.
        pub snapshots: Vec<SnapshotFormat> => WRITING.of(&[Set]).flag("FORMATS", SnapshotFormatList),

        /// Refuse a run that would remove more stored rows, as `1000`, or as `5%` of those in the
        /// partitions that it reads.
        pub max_removed: Option<RowLimit> => WRITING.of(&[Merge, Set, Delete, Dedupe]).flag("LIMIT", RowsOrPercent),

        /// Give every file all the table's columns, in its types, so that DuckDB and Polars read it
        /// with their defaults.
        pub align: bool => WRITING.of(&[Merge, Set, Compact]).switch(),

        /// Split new files at this size; files under half of it count as small. The default is 128MiB.
        pub target_file_size: Option<u64>
            => WRITING.of(&[Merge, Set, Describe, Delete, Dedupe, Check, Compact]).flag("SIZE", Size),

        /// Count everything and change nothing.
        pub dry_run: bool
            => RUNNING.of(&[Merge, Set, Delete, Dedupe, Compact, Index, Undo, Vacuum, Recover]).switch(),

        /// Give up, with exit code 3, after waiting this long for another run's lock, as `30s`. By
        /// default a run waits for as long as it takes.
        pub wait: Option<Duration> => RUNNING.flag("TIME", Period),

        /// Finish the files, and leave out the steps in the metastore.
        pub skip_catalog: bool => RUNNING.of(&[Undo, Recover]).switch(),

        /// Use at most this many threads. The default is one a core, or up to 8 for a table on a server.
        pub threads: Option<usize> => RUNNING.flag("N", number::<NonZeroUsize>()).global(),

        /// Spill to `TMPDIR` past this much memory, as `512MiB`. The default is half of the
        /// machine's or its cgroup's.
        pub memory_limit: Option<u64> => RUNNING.flag("SIZE", Size).global(),

        /// Follows the work, and may cancel it.
        pub observer: Option<Arc<dyn Observer>>,

        /// Stands in for the store that `location` names, so that tests can inject faults.
        #[doc(hidden)]
        pub store: Option<Arc<dyn Store>>,
    }
}

impl Table {
    /// The table at this location, which need not exist yet.
    pub fn at(location: impl Into<String>) -> Self {
        Self {
            location: location.into(),
            ..Self::default()
        }
    }

    /// The options that `keepone-runtime` acts on.
    pub(crate) fn resources(&self) -> Resources {
        let scheme = self.location.split_once("://").map(|(scheme, _)| scheme);
        Resources {
            threads: self.threads,
            is_on_server: scheme.is_some_and(|scheme| !scheme.eq_ignore_ascii_case("file")),
            memory_limit: self.memory_limit,
            storage_options: self.storage_options.clone(),
            observer: self.observer.clone(),
            store: self.store.clone(),
        }
    }

    /// The options that `keepone-table` acts on.
    pub(crate) fn options(&self) -> TableOptions {
        TableOptions {
            location: self.location.clone(),
            state: self.state.clone(),
            partitions: self.partitions.clone(),
            partition_by: self.partition_by.clone(),
            folders: self.folders,
            format: self.format,
            schema: self.schema.clone(),
            delimiter: self.delimiter,
            collection_delimiter: self.collection_delimiter,
            map_key_delimiter: self.map_key_delimiter,
            escape: self.escape,
            null_marker: self.null_marker.clone(),
            header_lines: self.header_lines,
            target_file_size: self.target_file_size,
            time_zone: self.time_zone.clone(),
            bucket_by: self.bucket_by.clone(),
            buckets: self.buckets,
            bucketing: self.bucketing,
            sorted_by: self.sorted_by.clone(),
            retain: self.retain,
            retain_for: self.retain_for,
            max_removed: self.max_removed,
            align: self.align,
            wait: self.wait,
            skip_catalog: self.skip_catalog,
            dry_run: self.dry_run,
            may_redescribe: false,
        }
    }
}

/// Shows no option, since `storage_options` may hold secrets.
impl fmt::Debug for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Table")
            .field("location", &self.location)
            .finish_non_exhaustive()
    }
}
