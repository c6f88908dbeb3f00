//! Change feeds, and what a row of one does to its key.

use serde::{Deserialize, Serialize};

/// The column in which a table keeps the source's log position of each row's last change.
pub const CHANGE_POSITION: &str = "change_position";

/// The tool that wrote a change feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Feed {
    /// Debezium's JSON, with or without its schema.
    Debezium,
    /// The Parquet or CSV files of AWS Database Migration Service.
    Dms,
    /// PostgreSQL's wal2json plugin, in its format version 2.
    Wal2json,
}

/// What one row of a batch says of its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The row has every column that its source has.
    Whole,
    /// The row may lack values, which the key keeps from before.
    Partial,
    /// The row had another key before, whose delete has the same position. The values that it
    /// lacks come from there.
    KeyChange,
    /// The key is gone.
    Delete,
}
