//! What keepone asks of a table's file format: read some columns of some rows, and write a file
//! again with edits. A format knows nothing of keys, partitions or commits.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod guard;
mod interleave;
mod quirk;
mod read;
mod write;
mod zoned;

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::SchemaRef;
use keepone_base::{BadValue, Result, Source};

pub use guard::{contain_panic, panic_is_contained};
pub use interleave::{RowRun, RowSource};
pub use quirk::Quirk;
pub use read::{Batches, Block, BlockSize, Bounds, DataFile, Read, Rows};
pub use write::{Edits, Layout, Writer};
pub use zoned::in_zone;

/// The most columns that an ORC or text table may have, counting each field of a struct as one.
/// Every one of them costs memory, however small the file is.
pub const MAX_LEAVES: usize = 20_000;

/// One read of so many last bytes gets the whole footer of most files.
pub const LIKELY_FOOTER: u64 = 16 << 10;

/// Parquet, ORC or text, with whatever the table says about it.
pub trait Format: Send + Sync {
    /// Reads a file's footer or header, and no more.
    fn open(&self, source: Arc<dyn Source>) -> Result<Arc<dyn DataFile>>;

    /// How to write a table that has no file to follow. Its schema may use other types than the
    /// ones asked for, where the format has no such type and another holds every value.
    fn new_layout(&self, schema: &SchemaRef) -> Result<Arc<dyn Layout>>;

    /// Finds the first value that this format would not read back, such as a line break in Hive text.
    fn check_values(&self, _column: &dyn Array) -> Result<(), BadValue> {
        Ok(())
    }
}
