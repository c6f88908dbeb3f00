use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use keepone_base::Result;
use keepone_values::Zone;

use crate::{Layout, Quirk};

/// One opened file of a table.
pub trait DataFile: Send + Sync {
    /// The columns as engines see them: canonical types (`keepone_values::canonical`), dates in the
    /// proleptic Gregorian calendar, and no metadata.
    fn schema(&self) -> &SchemaRef;

    /// The columns with their instants marked, for [`in_zone`](crate::in_zone).
    fn schema_in(&self, _zone: Zone) -> SchemaRef {
        self.schema().clone()
    }

    /// The zone of the program that wrote the file's wall-clock times, if the file names one.
    fn time_zone(&self) -> Result<Option<Zone>> {
        Ok(None)
    }

    /// The parts that can be read on their own, in order: row groups, stripes or ranges of lines.
    /// The same bytes always give the same blocks.
    fn blocks(&self) -> &[BlockSize];

    /// What statistics prove about a column of a block. `None` where they are missing or not to be trusted.
    fn bounds(&self, _block: usize, _column: usize) -> Option<Bounds> {
        None
    }

    /// Whether both [`bounds`](Self::bounds) are values of the block, as far as its writer says.
    fn bounds_are_exact(&self, _block: usize, _column: usize) -> bool {
        false
    }

    /// The NULLs in a column of a block that is not nested, where statistics count them.
    fn null_count(&self, _block: usize, _column: usize) -> Option<u64> {
        None
    }

    /// For each column, what some other readers would stumble over.
    fn quirks(&self) -> Vec<Vec<Quirk>> {
        vec![Vec::new(); self.schema().fields().len()]
    }

    /// The `n` of a `char(n)` column whose values are read with their padding, as Spark stores them.
    fn padded_length(&self, _column: usize) -> Option<usize> {
        None
    }

    /// Whether some rows end before the last column, as lines of text do that were written before it
    /// was added. Finding out may take a pass over the file.
    fn has_short_rows(&self) -> Result<bool> {
        Ok(false)
    }

    /// A handle that may keep what it has read, so that a second read, or a copy, costs less.
    fn block(&self, block: usize) -> Result<Box<dyn Block>>;

    /// How to write a file that every engine reads as it reads this one. Refuses a file that cannot
    /// be preserved.
    fn layout(&self) -> Result<Arc<dyn Layout>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockSize {
    /// Exact where the format records it; for text, an estimate that errs high.
    pub rows: u64,
    /// As stored.
    pub bytes: u64,
}

pub struct Bounds {
    /// Two values of the column's type: no value is below the first or above the second.
    pub range: ArrayRef,
    pub may_hold_null: bool,
}

/// The rows of one block, numbered from 0. A [`Writer`](crate::Writer) downcasts it to its own format's.
pub trait Block: Any + Send + Sync {
    /// Exact. For text it costs a pass over the block.
    fn row_count(&self) -> Result<u32>;

    /// The rows asked for, in order.
    fn read<'a>(&'a self, read: Read<'a>) -> Result<Batches<'a>>;

    /// Like [`read`](Self::read), for values that decide which rows are kept: keys, order columns
    /// and conditions. Text can hold fields that do not parse, or that engines read in different
    /// ways. `read` gives them as NULL or rounded, which could make two rows one; this refuses them.
    fn read_strictly<'a>(&'a self, read: Read<'a>) -> Result<Batches<'a>> {
        self.read(read)
    }

    /// Some neighbouring rows as a block of their own, numbered from 0. An ORC stripe or a
    /// compressed text file can have more new values than fit in memory, and is then rewritten a
    /// part at a time: give [`Writer::fold`](crate::Writer::fold) parts that cover it, in order.
    ///
    /// `rows` lies within [`row_count`](Self::row_count). `None`, for any `rows`, where the block
    /// is only ever written whole.
    fn part(&self, _rows: Range<u32>) -> Option<Box<dyn Block>> {
        None
    }

    /// Refuses a block that holds data which no column shows, such as lines with surplus fields:
    /// two rows that read alike might not be copies.
    fn require_fully_visible(&self) -> Result<()> {
        Ok(())
    }
}

pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

#[derive(Clone, Debug)]
pub struct Read<'a> {
    /// Indices into the file's schema, ascending. With none, the batches only count rows.
    pub columns: &'a [usize],
    pub rows: Rows<'a>,
    /// Give top-level `Utf8` and `Binary` columns as `BinaryView`, neither copied nor validated.
    /// Without it, invalid UTF-8 is refused.
    pub raw_strings: bool,
    /// The most rows in one batch. A format gives fewer where so many would be very large.
    pub batch_rows: usize,
}

#[derive(Clone, Debug)]
pub enum Rows<'a> {
    All,
    Range(Range<u32>),
    /// Ascending, without repeats. Pages that hold none of them are not read.
    Picked(&'a [u32]),
}
