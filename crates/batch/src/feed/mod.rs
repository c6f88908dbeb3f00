//! Change feeds. Each reader gives the source's columns and `change_position`, and says of each row
//! what [`Change`](crate::Change) it is.
//!
//! Debezium and wal2json write JSON. [`framing`] cuts a file into records, a parser for the tool
//! makes a [`record::Record`] of each, and [`rows`] turns that into one row or two. Their values stay
//! JSON until the batch asks for a column in some type, which is where [`encoding`] comes in.
//! DMS writes Parquet or CSV, so [`dms`] only wraps the readers of those.

mod cells;
mod debezium;
mod debezium_schema;
mod decimals;
mod dms;
mod dms_layout;
mod encoding;
mod framing;
mod position;
mod postgres;
mod record;
mod records;
mod rows;
mod scalars;
mod scanner;
mod sighting;
mod survey;
mod tables;
mod times;
mod typing;
mod undeclared;
mod wal2json;
mod walk;

use arrow::datatypes::Schema;
use keepone_base::{Error, Result};
use keepone_values::same_name;

use crate::reader::Reader;
use crate::{BatchFormat, Feed, Input, ReadOptions, detect};

/// How to read a batch that is a change feed.
#[derive(Clone, Debug)]
pub struct FeedOptions {
    pub tool: Feed,
    /// `--feed-table`.
    pub table: Option<String>,
    /// The key's columns, and those that they are derived from. A delete has no others.
    pub key: Vec<KeyColumn>,
    /// Columns that are ignored, or that an expression reads. Their user knows what they mean.
    pub taken_as_written: Vec<String>,
    /// Columns that any expression reads. The batch has them even if, as in deletes, no record does.
    pub read_by_expressions: Vec<String>,
    /// Columns of the table that keepone fills, and that no file has.
    pub own_columns: Vec<String>,
}

/// A column that a delete needs.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    pub name: String,
    /// Whether it is a partition column, or one is derived from it.
    pub is_partition: bool,
    /// Whether `--derive` gives it, so that the records need not.
    pub is_derived: bool,
}

/// A file's reader. `None` for a file without changes.
type Opened = Result<Option<Box<dyn Reader>>>;

/// The outer error is of the batch as a whole.
pub fn open(
    inputs: &[Input],
    feed: &FeedOptions,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Vec<Opened>> {
    match feed.tool {
        Feed::Dms => dms::open(inputs, feed, options, known),
        Feed::Debezium | Feed::Wal2json => records::open(inputs, feed, options, known),
    }
}

impl FeedOptions {
    /// Whether a column that has had no value stays of the type `Null`, which an expression can read
    /// as any other. No such column is stored.
    pub(crate) fn leaves_untyped(&self, name: &str) -> bool {
        self.tool != Feed::Dms
            && self
                .read_by_expressions
                .iter()
                .any(|read| same_name(read, name))
    }

    /// What a file's folders give need not be in its records.
    fn for_file(&self, input: &Input) -> Self {
        let mut feed = self.clone();
        let is_folder = |name: &str| {
            input
                .folder_values
                .iter()
                .any(|(folder, _)| same_name(folder, name))
        };
        feed.key.retain(|key| !is_folder(&key.name));
        feed
    }
}

/// The format of a file that is not text. It refuses what is no file of a feed at all.
fn typed_format(input: &Input, head: &[u8]) -> Result<Option<BatchFormat>> {
    let name = input.source.name();
    if input.declaration.is_some() {
        return Err(Error::refused(format_args!(
            "{name} is of a staging table, but --feed reads the files that its tool wrote: name their folder"
        )));
    }
    detect::refuse_foreign(name, head)?;
    match detect::by_magic(head) {
        Some(BatchFormat::Arrow) => Err(Error::refused(
            "--feed reads the files that its tool wrote, and not a DataFrame or other Arrow data: \
             give their paths to merge, or their folder to ingest",
        )),
        format => Ok(format),
    }
}
