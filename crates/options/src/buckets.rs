//! How a table's rows are spread over its files by a hash.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::syntax::{Choice, Syntax, column_list, unquote};

/// The values of `--bucketing`.
pub const BUCKETINGS: Choice<Bucketing> = Choice(&[
    ("spark", Bucketing::Spark),
    ("hive1", Bucketing::Hive1),
    ("hive2", Bucketing::Hive2),
]);

/// The hash by which an engine finds a row's bucket, and with it the way that files are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bucketing {
    /// Spark's own tables, made with `bucketBy` or `USING parquet CLUSTERED BY`.
    Spark,
    /// Hive before 3.0, and any table of Hive or Trino without `bucketing_version=2`.
    Hive1,
    /// Tables of Hive or Trino with `bucketing_version=2`.
    Hive2,
}

/// A table's `CLUSTERED BY (columns) SORTED BY (sorted_by) INTO count BUCKETS`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketLayout {
    /// The columns that are hashed, in this order.
    pub columns: Vec<String>,
    /// How many buckets each partition has.
    pub count: u32,
    /// Whose hash it is.
    pub bucketing: Bucketing,
    /// The order of the rows in each file. Empty if they have none.
    pub sorted_by: Vec<SortColumn>,
}

/// One term of `SORTED BY`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortColumn {
    /// The column's name.
    pub name: String,
    /// Whether the greatest value comes first.
    pub descending: bool,
}

impl SortColumn {
    /// A column's name, perhaps followed by `asc` or `desc`.
    pub fn parse(text: &str) -> Self {
        let (name, descending) = match text.rsplit_once(' ') {
            Some((name, word)) if word.eq_ignore_ascii_case("desc") => (name, true),
            Some((name, word)) if word.eq_ignore_ascii_case("asc") => (name, false),
            _ => (text, false),
        };
        Self {
            name: unquote(name.trim_end()),
            descending,
        }
    }
}

impl Display for SortColumn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " desc" } else { "" };
        write!(formatter, "{}{direction}", self.name)
    }
}

impl Display for Bucketing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&BUCKETINGS.print(self))
    }
}

impl Display for BucketLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = column_list(&self.columns);
        write!(
            formatter,
            "{} buckets by the {} hash of {columns}",
            self.count, self.bucketing
        )
    }
}
