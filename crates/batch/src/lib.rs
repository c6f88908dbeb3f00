//! Reads a batch of files in any format as rows of one schema, in the table's own types. A value is
//! taken exactly, or refused with its file, row and column.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod bytes;
mod change;
mod columns;
mod conform;
mod detect;
mod feed;
mod growth;
mod keys;
mod limits;
mod options;
mod originals;
mod packed;
mod questions;
mod reader;
mod typed;
mod typing;
mod untyped;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use keepone_base::{BadValue, Error, Place, Result};
use keepone_format::Batches;
use rayon::prelude::*;

pub use change::{CHANGE_POSITION, Change, Feed};
pub use conform::BadCell;
pub use feed::{FeedOptions, KeyColumn};
pub use options::{BatchFormat, Declaration, Input, ReadOptions};
pub use originals::{Original, Originals};
pub use packed::UNPACKED;
pub use questions::asks_how_to_read;

use crate::columns::File;
use crate::conform::Conformer;
use crate::limits::{CELL_BYTES, STEP_BYTES, leaves};
use crate::reader::Cells;
use crate::typing::Role;

/// Some rows of a batch, with what was noticed in reading them.
pub struct Chunk {
    pub rows: RecordBatch,
    /// The values that did not fit. They read as NULL.
    pub bad_values: Vec<BadCell>,
    /// Under [`keep_broken_rows`](ReadOptions::keep_broken_rows), the rows that could not be cut
    /// into values, ascending. They read as NULL.
    pub broken_rows: Vec<BadValue>,
    /// For each column, the rows whose JSON object lacked it, as opposed to holding null. It is
    /// `None` where no row did, for a column that the whole file [`lacks`](Batch::lacks), and
    /// without [`note_absent_keys`](ReadOptions::note_absent_keys).
    pub absent: Vec<Option<BooleanBuffer>>,
    /// What each row of a change feed does. Empty for any other batch.
    pub changes: Vec<Change>,
}

/// The rows of all inputs, in their order.
pub struct Batch {
    schema: SchemaRef,
    /// For each column.
    roles: Vec<Role>,
    options: ReadOptions,
    files: Vec<File>,
    /// A file, and a part of that file.
    parts: Vec<(usize, usize)>,
}

impl Batch {
    /// A column that `known` has, in any letter case, takes its name and type. There the type `Null`
    /// stands for a partition column of undeclared type. Other columns keep or infer their own.
    /// Under `widen` or `add_columns`, a known column may come out in a type that holds more.
    pub fn open(inputs: &[Input], options: &ReadOptions, known: &Schema) -> Result<Batch> {
        let open = |input| detect::open(input, options, known);
        let readers = match &options.feed {
            Some(feed) => feed::open(inputs, feed, options, known)?,
            None => inputs.par_iter().map(open).collect(),
        };
        let mut opened = Vec::new();
        for (input, reader) in inputs.iter().zip(readers) {
            let reader = reader.map_err(|error| error.in_file(input.source.name()))?;
            opened.extend(reader.map(|reader| (input, reader)));
        }
        let (schema, roles, files) = columns::unite(opened, options, known)?;
        let parts =
            |(index, file): (usize, &File)| (0..file.reader.parts()).map(move |part| (index, part));
        Ok(Batch {
            schema: Arc::new(schema),
            roles,
            options: options.clone(),
            parts: files.iter().enumerate().flat_map(parts).collect(),
            files,
        })
    }

    /// Every column of any input, in order of first appearance. All are nullable.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// From now on, columns that are not `wanted` may read as NULL. Call it at most once.
    pub fn read_only(&mut self, wanted: impl Fn(usize) -> bool) {
        for file in &mut self.files {
            file.read_only(&wanted);
        }
    }

    /// How many pieces threads may read independently. They are numbered in the batch's order.
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// The rows of a part, at most `batch_rows` at a time, and fewer where so many would be very large.
    pub fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>> {
        let chunks = self.read_chunks(part, batch_rows, false)?;
        Ok(Box::new(chunks.map(|chunk| Ok(chunk?.rows))))
    }

    /// Like [`read`](Self::read), and tells which keys JSON objects lacked.
    ///
    /// If `lenient`, a value that does not fit reads as NULL, and comes with its column for the caller
    /// to judge: it may be in a row that is about to be discarded.
    pub fn read_chunks(
        &self,
        part: usize,
        batch_rows: usize,
        lenient: bool,
    ) -> Result<impl Iterator<Item = Result<Chunk>> + Send + use<'_>> {
        let file = self.file_of(part);
        let conformer = Conformer {
            schema: &self.schema,
            roles: &self.roles,
            options: &self.options,
            file,
        };
        let batch_rows = batch_rows.min(self.most_rows_at_once()).max(1);
        let steps = file.reader.read_with_notes(self.parts[part].1, batch_rows);
        let in_file = |error: Error| error.in_file(&file.name);
        let mut first_row = 0;
        Ok(steps.map_err(in_file)?.map(move |step| {
            let (stored, notes) = step.map_err(in_file)?;
            let mut bad_values = Vec::new();
            let rows = conformer.rows(&stored, &notes, |cell| {
                if lenient {
                    bad_values.push(cell);
                    return Ok(());
                }
                let place = self.locate(part, first_row + cell.row as u64);
                let place = place.column(self.schema.field(cell.column).name());
                Err(Error::refused(cell.reason).at_place(&place))
            })?;
            first_row += stored.num_rows() as u64;
            Ok(Chunk {
                rows,
                bad_values,
                absent: conformer.absent(&notes),
                broken_rows: notes.broken,
                changes: notes.changes,
            })
        }))
    }

    /// A file's reader knows its own columns, but not the NULLs that the batch's schema adds to them.
    fn most_rows_at_once(&self) -> usize {
        let fields = self.schema.fields().iter();
        let cells: usize = fields.map(|field| leaves(field.data_type())).sum();
        4 * STEP_BYTES / (CELL_BYTES * cells.max(1))
    }

    /// The columns that this part's file does not have. They read as NULL.
    pub fn lacks(&self, part: usize) -> &[usize] {
        &self.file_of(part).lacks
    }

    pub fn file(&self, part: usize) -> &str {
        &self.file_of(part).name
    }

    /// The file and the line or row of a part's row, which counts from 0. It may read the file again.
    pub fn locate(&self, part: usize, row: u64) -> Place {
        let file = Place::file(self.file(part));
        let reader = &self.file_of(part).reader;
        reader
            .locate(file.clone(), self.parts[part].1, row)
            .unwrap_or_else(|error| {
                tracing::debug!(%error, "naming the file without the row");
                file
            })
    }

    /// The rows of a part as its file has them.
    pub fn originals(&self, part: usize) -> Result<Originals<'_>> {
        self.file_of(part).reader.originals(self.parts[part].1)
    }

    /// Whether the part is CSV or TSV.
    pub fn spelled_by_people(&self, part: usize) -> bool {
        self.file_of(part).reader.cells() == Cells::Csv
    }

    fn file_of(&self, part: usize) -> &File {
        &self.files[self.parts[part].0]
    }
}
