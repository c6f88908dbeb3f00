use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use keepone_base::Source;
use keepone_format::Format;
use keepone_text::TextOptions;
use keepone_values::{Spelling, Zone};
use serde::{Deserialize, Serialize};

use crate::FeedOptions;
use crate::growth::Allowed;

/// One file of a batch.
#[derive(Clone)]
pub struct Input {
    pub source: Arc<dyn Source>,
    /// The decoded `name=value` folders above the file: more columns, which win over the file's own.
    pub folder_values: Vec<(String, Option<String>)>,
    /// For a file of a staging table. No option or guess then applies.
    pub declaration: Option<Arc<Declaration>>,
}

impl Input {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self {
            source,
            folder_values: Vec::new(),
            declaration: None,
        }
    }
}

/// How a table reads its files. A column that a file lacks is NULL, and any other is left out.
pub struct Declaration {
    pub format: Arc<dyn Format>,
    pub columns: Vec<FieldRef>,
}

/// The format of a batch's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BatchFormat {
    /// Apache Parquet.
    Parquet,
    /// Apache ORC.
    Orc,
    /// Avro container files.
    Avro,
    /// Arrow IPC, file or stream.
    Arrow,
    /// With a header; the separator is recognised.
    Csv,
    /// With a header, split at tabs.
    Tsv,
    /// JSON Lines, or one array of objects.
    Json,
    /// Hive text: the table's columns, then its partition columns.
    Text,
}

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// `--batch-format`.
    pub format: Option<BatchFormat>,
    /// `--batch-delimiter`.
    pub delimiter: Option<u8>,
    /// `--batch-encoding`.
    pub encoding: Option<String>,
    /// `--batch-columns`: the names of the fields of a CSV or text batch that has no header.
    pub columns: Vec<String>,
    /// `--batch-null`: what stands for NULL in a CSV or text batch, in place of the format's own marker.
    pub null_marker: Option<String>,
    /// `--batch-escape`: what stands before a quote inside quotes, or before a separator in Hive text.
    pub escape: Option<u8>,
    /// `--widen`: a column of the table comes out in a wider type where the batch's values need one.
    pub widen: bool,
    /// `--add-columns`: a struct of the table comes out with the further fields that the batch has.
    pub add_columns: bool,
    /// Columns whose type no option changes, so that no refusal advises one.
    pub fixed_types: Vec<String>,
    pub spelling: Spelling,
    /// The table's, in which instants and wall-clock times meet.
    pub zone: Zone,
    /// The table holds instants and has no zone, so a file's wall-clock times are in the one it names.
    pub instants_lack_zone: bool,
    /// A text table's own options.
    pub text: Option<TextOptions>,
    /// The columns of a Hive text batch, and the names of ORC's `_col0` and so on.
    pub positional: Vec<String>,
    /// Key and order columns: a hint for finding the header where there is no table yet.
    pub expected: Vec<String>,
    /// Key columns. Inference keeps two spellings of one number apart in them, as `1.10` and `1.1`,
    /// and a value that might miss its key, such as the double 17.0 in a text column, is refused.
    pub keys: Vec<String>,
    /// For a look at the first rows: CSV and JSON are not read through to infer types, and stay text.
    pub skip_inference: bool,
    /// A JSON object that lacks a key which others have is a bad value, not NULL.
    pub refuse_absent_keys: bool,
    /// Fills [`Chunk::absent`](crate::Chunk::absent).
    pub note_absent_keys: bool,
    /// A row that cannot be cut into values is noted in [`Chunk::broken_rows`](crate::Chunk::broken_rows),
    /// where its end is beyond doubt. Otherwise it refuses its file.
    pub keep_broken_rows: bool,
    /// Under `keep_broken_rows`, a row that has none of these columns will be set aside. So a JSON
    /// object without them, such as a stray error message, brings no column.
    pub needs_one_of: Vec<String>,
    /// The schema of a larger batch that these files are a part of. Nothing is then inferred.
    pub settled: Option<SchemaRef>,
    /// `--feed`.
    pub feed: Option<FeedOptions>,
}

impl ReadOptions {
    pub(crate) fn allowed_growth(&self) -> Option<Allowed> {
        if self.widen {
            Some(Allowed::FieldsAndTypes)
        } else {
            self.add_columns.then_some(Allowed::Fields)
        }
    }
}
