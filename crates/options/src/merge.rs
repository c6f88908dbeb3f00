use std::time::Duration;

use keepone_batch::BatchFormat;
use keepone_values::DateOrder;
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::declaration::{Command, Options, Section};
use crate::row_limit::{RowLimit, RowsOrPercent};
use crate::rule::{Rule, WHICH_ROW_STAYS};
use crate::syntax::{Byte, Choice, ColumnList, PeriodOrForever, TEXT, TextAs, number};
use crate::window::{ColumnAndReach, Window};

pub const SHAPING: Section = Section {
    heading: "Shaping the batch",
    commands: &[Command::Merge, Command::Set, Command::Sql],
    can_be_pinned: true,
};

const STORED_ROWS: Section = WHICH_ROW_STAYS.of(&[Command::Merge, Command::Set]);

const REJECTING: Section = Section {
    heading: "Bad rows",
    commands: &[Command::Merge, Command::Set],
    can_be_pinned: true,
};

const READING: Section = Section {
    heading: "Reading the batch",
    commands: &[Command::Merge, Command::Set, Command::Delete],
    can_be_pinned: true,
};

pub const DERIVATION: TextAs = TextAs("Derivations");

const FORMATS: Choice<BatchFormat> = Choice(&[
    ("parquet", BatchFormat::Parquet),
    ("orc", BatchFormat::Orc),
    ("avro", BatchFormat::Avro),
    ("arrow", BatchFormat::Arrow),
    ("csv", BatchFormat::Csv),
    ("tsv", BatchFormat::Tsv),
    ("json", BatchFormat::Json),
    ("jsonl", BatchFormat::Json),
    ("text", BatchFormat::Text),
]);

const DATE_ORDERS: Choice<DateOrder> = Choice(&[
    ("dmy", DateOrder::Dmy),
    ("mdy", DateOrder::Mdy),
    ("ymd", DateOrder::Ymd),
]);

const DECIMAL_MARKS: Choice<char> = Choice(&[(".", '.'), (",", ',')]);

const MISSING_COLUMNS: Choice<MissingColumns> = Choice(&[
    ("refuse", MissingColumns::Refuse),
    ("null", MissingColumns::Null),
    ("keep", MissingColumns::Keep),
]);

/// What a column means that a batch file, or one JSON object, lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MissingColumns {
    /// Stop, and change nothing.
    Refuse,
    /// The row has NULL there.
    Null,
    /// The key keeps the value that it had before this row, stored or from an earlier row of the batch.
    Keep,
}

crate::options! {
    /// The options of `Table::merge`.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[non_exhaustive]
    pub struct Merge {
        /// Which row of a key stays.
        pub rule: Rule,

        /// In the order in which their rows compete.
        #[serde(skip)]
        pub batches: Vec<Batch>,

        /// Also resolve stored duplicates whose key is not in the batch, in the partitions that it
        /// reaches.
        pub dedupe: bool => STORED_ROWS.switch(),

        /// The batch is a full export: delete the stored keys that it lacks, in the whole table or
        /// within `--partitions`.
        pub delete_missing: bool => STORED_ROWS.switch(),

        /// Look for a key only in the partitions this near to one of the batch's, as `'day 3d'`,
        /// `'hour 12h'` or `'run 5'`.
        pub window: Option<Window> => STORED_ROWS.flag("'COLUMN DISTANCE'", ColumnAndReach),

        /// Remember each delete for this long, as `30d` or `forever`, so that no late or repeated row
        /// brings its key back.
        pub remember_deletes: Option<Duration> => STORED_ROWS.flag("TIME", PeriodOrForever),

        /// Of a feed that has several tables, take the records of this one.
        pub feed_table: Option<String> => STORED_ROWS.flag("NAME", TEXT),

        /// Add a column before anything else, as `day = cast(ts as date)`; repeatable.
        pub derive: Vec<String> => SHAPING.flag("NAME = SQL", DERIVATION),

        /// Discard the batch rows that match this SQL predicate, before they compete.
        pub drop_when: Option<String> => SHAPING.flag("SQL", TEXT),

        /// A winner that matches this SQL predicate deletes its key.
        pub delete_when: Option<String> => SHAPING.flag("SQL", TEXT),

        /// The batch may lack columns: an update keeps their stored values, an insert gets NULL.
        pub partial: bool => SHAPING.switch(),

        /// Add the batch's columns, and fields of structs, that the table lacks.
        pub add_columns: bool => SHAPING.switch(),

        /// Give a column a wider type, in all files, where the batch's values or types need one.
        pub widen: bool => SHAPING.switch(),

        /// Batch columns that are not stored. Expressions may still name them.
        pub ignore_columns: Vec<String> => SHAPING.flag("COLUMNS", ColumnList),

        /// A column that a batch file or a JSON object lacks stops the run, is NULL, or keeps the
        /// value that the key had before.
        pub missing_columns: Option<MissingColumns> => SHAPING.flag("HOW", MISSING_COLUMNS).excluding("partial"),

        /// Refuse a batch that would create more partitions. The default is 10000.
        pub max_new_partitions: usize => SHAPING.flag("N", number::<usize>()),

        /// Set aside the rows that would refuse the batch, as JSON lines in this folder, and merge the others.
        pub rejects: Option<String> => REJECTING.flag("DIR", TextAs("Location")),

        /// Refuse a run that would set aside more rows, as `100`, or as `1%` of the batch.
        pub max_rejects: Option<RowLimit> => REJECTING.flag("LIMIT", RowsOrPercent),

        /// By default each file's extension tells, then its first bytes. Otherwise it is Hive text.
        pub batch_format: Option<BatchFormat> => READING.flag("FORMAT", FORMATS),

        /// The columns of a CSV or text batch that has no header.
        pub batch_columns: Vec<String> => READING.flag("COLUMNS", ColumnList),

        /// Between fields. By default it is recognised in CSV, and the table's in Hive text.
        pub batch_delimiter: Option<u8> => READING.flag("CHAR", Byte),

        /// What stands before a quote inside a quoted CSV field, as Spark's backslash.
        pub batch_escape: Option<u8> => READING.flag("CHAR", Byte),

        /// How a CSV or text batch spells NULL, as `\N` or `NULL`.
        pub batch_null: Option<String> => READING.flag("TEXT", TEXT).allowing_hyphen(),

        /// For text that is neither UTF-8 nor marked, as `windows-1252`.
        pub batch_encoding: Option<String> => READING.flag("NAME", TEXT),

        /// Settles dates such as 03/04/2026.
        pub date_order: Option<DateOrder> => READING.flag("ORDER", DATE_ORDERS),

        /// Settles numbers such as 1,234.
        pub decimal_mark: Option<char> => READING.flag("MARK", DECIMAL_MARKS),
    }
}

impl Merge {
    /// The default of `max_new_partitions`.
    pub const MAX_NEW_PARTITIONS: usize = 10_000;

    /// The value of `remember_deletes` with which no delete is ever forgotten.
    pub const FOREVER: Duration = Duration::MAX;

    /// With the options that follow from the others.
    #[doc(hidden)]
    pub fn with_implied(mut self) -> Self {
        const THIRTY_DAYS: Duration = Duration::from_secs(30 * 24 * 60 * 60);
        let is_feed = self.rule.feed_kind().is_some();
        if is_feed {
            self.remember_deletes.get_or_insert(THIRTY_DAYS);
        }
        // Where late rows count, it takes `keep` to know which row a value came from.
        let late_rows_count = self.remember_deletes.is_some() || self.rule.end_column().is_some();
        if self.missing_columns.is_none() && (is_feed || self.partial && late_rows_count) {
            self.partial = false;
            self.missing_columns = Some(MissingColumns::Keep);
        }
        self
    }

    /// No option given, and no batch.
    #[doc(hidden)]
    pub fn blank() -> Self {
        Self::new(Rule::pinned(), Vec::<Batch>::new())
    }

    /// Only its options that say how files are read.
    #[doc(hidden)]
    pub fn only_reading(&self) -> Self {
        let mut reading = Self::blank();
        for option in Self::declarations() {
            if option.usage.section.heading == READING.heading {
                for value in (option.get)(self) {
                    (option.set)(&mut reading, &value).expect("an option reads what it prints");
                }
            }
        }
        reading
    }

    /// Merges these batches under this rule.
    pub fn new(rule: Rule, batches: impl IntoIterator<Item = impl Into<Batch>>) -> Self {
        Self {
            rule,
            batches: batches.into_iter().map(Into::into).collect(),
            dedupe: false,
            delete_missing: false,
            window: None,
            remember_deletes: None,
            feed_table: None,
            derive: Vec::new(),
            drop_when: None,
            delete_when: None,
            partial: false,
            add_columns: false,
            widen: false,
            ignore_columns: Vec::new(),
            missing_columns: None,
            max_new_partitions: Self::MAX_NEW_PARTITIONS,
            rejects: None,
            max_rejects: None,
            batch_format: None,
            batch_columns: Vec::new(),
            batch_delimiter: None,
            batch_escape: None,
            batch_null: None,
            batch_encoding: None,
            date_order: None,
            decimal_mark: None,
        }
    }
}
