//! One column of rows that come from several row groups and from new values.

use arrow::array::RecordBatch;
use keepone_base::Result;
use keepone_format::RowRun;

use super::edits::{BlockEdits, EditedLeaf, LeafEdits};
use super::encoder::Encoder;
use super::sources::LeafSource;
use super::writer::NEW_FILE;
use crate::cells::{Cells, Position};
use crate::convert::shred;
use crate::fault::in_file;
use crate::read::ParquetBlock;
use crate::schema::Schema;

/// A source that the writer has accepted.
pub enum Source<'a> {
    Stored(&'a ParquetBlock, Vec<LeafSource>, BlockEdits<'a>),
    /// Just the rows that the runs take.
    New(RecordBatch),
    /// No run names it.
    Unused,
}

/// The new values that a source has for one column, by leaf.
enum ColumnValues<'a> {
    Stored(&'a ParquetBlock, &'a [LeafSource], Vec<LeafEdits<'a>>),
    New(Vec<Cells>),
    Unused,
}

enum Feed<'a> {
    Stored(&'a ParquetBlock, Box<EditedLeaf<'a>>),
    /// With the place of the next row.
    New(&'a Cells, Position),
    Unused,
}

/// Gives the rows of `runs` to the encoders of a column's leaves.
pub fn encode_column(
    schema: &Schema,
    column: usize,
    sources: &[Source],
    runs: &[RowRun],
    encoders: &mut [Encoder],
) -> Result<()> {
    let node = &schema.columns[column];
    let mut values = Vec::new();
    for source in sources {
        values.push(match source {
            Source::Stored(block, leaves, edits) => {
                let edits = in_file(block.name(), || edits.of_column(schema, column))?;
                ColumnValues::Stored(block, leaves, edits)
            }
            Source::New(rows) => ColumnValues::New(shred(schema, node, rows.column(column))?),
            Source::Unused => ColumnValues::Unused,
        });
    }

    for (nth, (leaf, encoder)) in node.leaves.clone().zip(encoders).enumerate() {
        let mut feeds = Vec::new();
        for values in &values {
            feeds.push(match values {
                ColumnValues::Stored(block, leaves, edits) => {
                    let edited = in_file(block.name(), || {
                        EditedLeaf::new(&edits[nth], &schema.leaves[leaf], &leaves[leaf], block)
                    })?;
                    Feed::Stored(block, Box::new(edited))
                }
                ColumnValues::New(cells) => Feed::New(&cells[nth], Position::default()),
                ColumnValues::Unused => Feed::Unused,
            });
        }
        for run in runs {
            match &mut feeds[run.source] {
                Feed::Stored(block, edited) => {
                    in_file(block.name(), || edited.feed(run.rows.clone(), encoder))?;
                }
                Feed::New(cells, next) => {
                    let start = *next;
                    *next = cells.levels.advance(start, run.rows.len());
                    in_file(NEW_FILE, || encoder.push(cells, &(start..*next)))?;
                }
                Feed::Unused => unreachable!("a run names this source"),
            }
        }
    }
    Ok(())
}
