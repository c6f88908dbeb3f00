//! The changes that wait for each stored block and each partition.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use keepone_runtime::RowBuffer;
use keepone_table::{BlockId, ColumnId, FileId, PartitionId};

use crate::pipeline::plan::Work;
use crate::pipeline::scan::RowDrops;

pub struct Changes<'r> {
    pub(super) drops: RowDrops<'r>,
    /// The table columns that a replacement sets, ascending.
    pub replaced_columns: Vec<ColumnId>,
    /// Those columns of the rows that replace others, then their [`Placed`](super::placed::Placed)
    /// columns. They are ranked by where they come from.
    pub replacements: RowBuffer<'r, BlockId, BlockId>,
    /// All data columns of new rows, ranked by whether they were completed from a stored row, and
    /// then by where they come from.
    pub inserts: RowBuffer<'r, PartitionId, (bool, BlockId)>,
    pub(super) equal_rows: AtomicU64,
    /// For each of `replaced_columns`, the percentage of rows that differed in it when it was last compared.
    pub(super) differing_percent: Vec<AtomicU8>,
    /// The most bytes of one block's replacements that a thread takes in one go.
    pub(super) most_at_once: usize,
}

impl<'r> Changes<'r> {
    pub fn new(work: Work<'r>, drops: RowDrops<'r>) -> Self {
        let runtime = work.stored.runtime();
        let replaced_columns = work.replaced_columns();
        Self {
            drops,
            differing_percent: replaced_columns.iter().map(|_| AtomicU8::new(0)).collect(),
            replaced_columns,
            replacements: RowBuffer::new(runtime),
            inserts: RowBuffer::new(runtime),
            equal_rows: AtomicU64::new(0),
            most_at_once: runtime.memory_limit / 8,
        }
    }

    /// The replacements so far that turned out to equal their stored row.
    pub fn equal_rows(&self) -> u64 {
        self.equal_rows.load(Relaxed)
    }

    pub(super) fn edited_files(&self) -> BTreeSet<FileId> {
        let blocks = self
            .drops
            .keys()
            .into_iter()
            .chain(self.replacements.keys());
        blocks.map(|block| block.file).collect()
    }

    pub(super) fn may_change(&self, block: BlockId) -> bool {
        self.drops.has(block) || self.replacements.has(block)
    }

    /// A change that is left over would be a row lost or doubled, so nothing may be committed.
    pub(super) fn assert_all_written(&self) {
        assert!(self.edited_files().is_empty(), "an edit was not written");
        assert!(self.inserts.keys().is_empty(), "a new row was not written");
    }
}
