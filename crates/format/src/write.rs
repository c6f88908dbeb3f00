use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, SchemaRef};
use keepone_base::{Result, Sink};
use keepone_values::Zone;

use crate::{Block, RowRun, RowSource};

/// Everything about a file but its rows: physical types, codec, calendar and footer metadata.
pub trait Layout: Send + Sync {
    /// The columns, with the types in which a [`Writer`] takes them.
    fn schema(&self) -> &SchemaRef;

    /// The columns with their instants marked, for [`in_zone`](crate::in_zone).
    fn schema_in(&self, _zone: Zone) -> SchemaRef {
        self.schema().clone()
    }

    /// Equal for two layouts when stored values mean the same in both, so that rows of one may be
    /// folded into a file of the other.
    fn signature(&self) -> &str;

    /// How a file's name ends where the table has no habit, as `.parquet`. It may be empty.
    fn extension(&self) -> &str;

    /// Whether a row that is read and then written has exactly the stored values that it had.
    fn round_trips(&self) -> bool;

    /// This layout with nullable columns added at the end, stored as its own columns of such types are.
    fn with_columns(&self, added: &[FieldRef]) -> Result<Arc<dyn Layout>>;

    /// This layout with some of its columns in wider types. Each of `widened` names a column, and
    /// gives it a type that holds every stored value: a larger number or finer timestamp, any type
    /// for a column of nulls, a struct with more fields, or a list or map of such. A column may
    /// also become nullable. A [`Writer`] converts those columns, and copies the others as bytes.
    fn with_types(&self, widened: &[FieldRef]) -> Result<Arc<dyn Layout>>;

    /// This layout, with a [`Writer`] that fills up short rows with NULLs. `None` in a format that has no short rows.
    fn with_full_rows(&self) -> Result<Option<Arc<dyn Layout>>> {
        Ok(None)
    }

    /// Starts a file. Finished with no rows, it is a valid empty file.
    fn writer<'a>(&self, sink: &'a mut dyn Sink) -> Result<Box<dyn Writer + 'a>>;
}

/// Writes rows in the order of the calls. It may spread one call over the current rayon pool.
///
/// A block comes from a file with this writer's signature, or from the file whose layout
/// [`Layout::with_columns`] or [`Layout::with_types`] widened; then the added columns and fields are
/// NULL where no edit sets them. Rows that no edit names keep their stored values exactly, whether or not Arrow could hold them.
pub trait Writer: Send {
    /// Writes the block, edited, as a block of its own. What did not change is copied as bytes.
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()>;

    /// Like `copy`, for a small block: its rows share a block with those folded or appended around it.
    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()>;

    /// Adds rows that have the layout's columns and types. A value that the file cannot hold
    /// exactly is refused, with its column.
    fn append(&mut self, rows: &RecordBatch) -> Result<()>;

    /// Folds and appends rows of several sources, in the order of `runs`. The runs of one source
    /// ascend and leave no gap. They need not cover it: a later call may take its next rows.
    fn interleave(&mut self, sources: &[RowSource], runs: &[RowRun]) -> Result<()>;

    /// About how large the file would be if it were finished now.
    fn size(&self) -> u64;

    fn finish(self: Box<Self>) -> Result<()>;
}

/// The changes to one block. Row numbers ascend, and none is in both lists.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    pub dropped: Vec<u32>,
    pub replaced: Vec<u32>,
    /// Empty, or for each column of the writer's layout the new values of the `replaced` rows, in
    /// the layout's type. `None` keeps the stored values. New values often equal the stored ones.
    pub values: Vec<Option<ArrayRef>>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.replaced.is_empty()
    }

    /// The new values of a column, where there are any.
    pub fn column(&self, column: usize) -> Option<&ArrayRef> {
        self.values
            .get(column)?
            .as_ref()
            .filter(|_| !self.replaced.is_empty())
    }
}
