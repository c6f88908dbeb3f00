//! How a table's rows are spread over its files by a hash.

use serde::{Deserialize, Serialize};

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
