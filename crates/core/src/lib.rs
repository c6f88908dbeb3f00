//! Keeps one row per key in a plain Hive-partitioned table, in place.
//!
//! Describe a [`Table`], then call one of its commands:
//!
//! ```
//! use keepone_core::{Merge, Rule, Table};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = |name: &str| folder.path().join(name).display().to_string();
//! std::fs::write(path("orders.csv"), "id,version,status\n1,2,paid\n1,1,new\n2,1,new\n")?;
//!
//! let rule = Rule::key(["id"]).latest_by(["version"]);
//! let report = Table::at(path("orders")).merge(&Merge::new(rule, [path("orders.csv")]))?;
//! assert_eq!((report.rows.inserted, report.rows.superseded), (2, 1));
//! # Ok(())
//! # }
//! ```
//!
//! A batch may also be rows that the program holds:
//!
//! ```
//! use std::sync::Arc;
//!
//! use keepone_core::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
//! use keepone_core::{Batch, Merge, Rule, Table};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let location = folder.path().join("orders").display().to_string();
//! let rows = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2, 1])) as ArrayRef)])?;
//! let batch = Batch::from_arrow(RecordBatchIterator::new([Ok(rows.clone())], rows.schema()))?;
//!
//! let report = Table::at(location).merge(&Merge::new(Rule::key(["id"]), [batch]))?;
//! assert_eq!((report.rows.inserted, report.rows.superseded), (2, 1));
//! # Ok(())
//! # }
//! ```
//!
//! Options and reports are `#[non_exhaustive]`: make them with their constructors, then set fields.
#![warn(missing_docs)]

mod commands;

mod exec;

mod pipeline;

mod snapshots;

mod pinned;

mod remembered;

mod packing;
mod report;
mod table;

/// The version of Arrow that [`Batch::from_arrow`] takes.
pub use arrow;
#[doc(hidden)]
pub use exec::cluster;
pub use keepone_base::{Error, ErrorKind, Result};
pub use keepone_batch::Feed;
pub use keepone_format::panic_is_contained;
pub use keepone_options::{
    Batch, BatchFormat, BucketLayout, Bucketing, DateOrder, Dedupe, Delete, FolderStyle, Ingest,
    Keep, Merge, MissingColumns, NullKeys, Reach, RowLimit, Rule, Set, SnapshotFormat, SortColumn,
    TableFormat, Window,
};
pub use keepone_runtime::{Observer, Traffic};
pub use keepone_sqlgen::{Dialect, Script, Sql};
pub use report::*;
pub use table::Table;
