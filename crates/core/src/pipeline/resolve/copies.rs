//! How alike the copies of duplicated keys are. Unlike the rest of this step, it reads them.

use arrow::array::{ArrayRef, RecordBatch};
use keepone_base::Result;
use keepone_options::Keep;
use keepone_runtime::{RecordBuffer, Runtime};
use keepone_table::{BlockId, ColumnId, ReadFor, StoredBlock};
use serde::{Deserialize, Serialize};
use twox_hash::{XxHash3_64, XxHash3_128};

use super::groups::{GroupOptions, GroupVisitor, KeyGroup, RowRef, visit_groups};
use crate::pipeline::candidates::{Candidate, Candidates, Side};
use crate::pipeline::keys::{Encoder, KeySpec, OrderSpec, mix_scope};
use crate::pipeline::plan::Work;

#[derive(Default, Serialize, Deserialize)]
pub struct Likeness {
    /// Rows that equal an earlier row in every column.
    pub exact_copies: u64,
    pub keys_that_differ: u64,
}

impl Likeness {
    pub fn add(&mut self, other: Self) {
        self.exact_copies += other.exact_copies;
        self.keys_that_differ += other.keys_that_differ;
    }
}

/// The copies of duplicated keys as digests, which will do since their likeness is only reported.
pub struct Digests<'r> {
    /// Each row under its key, with its digest as its order value.
    pub by_key: Candidates<'r>,
    /// Each row with its digest as its key.
    pub by_content: Candidates<'r>,
}

impl<'r> Digests<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        Self {
            by_key: Candidates::new(runtime),
            by_content: Candidates::new(runtime),
        }
    }

    /// Reads `copies`, which holds every row of each duplicated key.
    fn read(work: Work<'r>, copies: &RecordBuffer<BlockId, u32>) -> Result<Self> {
        let stored = work.stored;
        let digests = Self::new(stored.runtime());
        let columns: Vec<ColumnId> = stored.columns.ids().collect();
        stored
            .runtime()
            .map_with_progress("comparing copies", &copies.keys(), |&id| {
                let block = stored.open_block(id)?;
                let rows = copies.take(id).sorted::<1>()?.into_flattened();
                block.read_picked(&columns, &rows, ReadFor::Comparing, |values, range| {
                    digests.add(work.key, &block, &rows[range], &values)
                })
            })?;
        Ok(digests)
    }

    /// `values` has all the table's columns of these `rows`.
    fn add(
        &self,
        key: &KeySpec,
        block: &StoredBlock,
        rows: &[u32],
        values: &RecordBatch,
    ) -> Result<()> {
        let key_column = |column: &ColumnId| values.column(column.0).clone();
        let keys: Vec<ArrayRef> = key.columns.iter().map(key_column).collect();
        let keys = key.encode(&key.comparable(keys)?)?;
        // In the types that were read, since a column may have another in each file.
        let types = values.columns().iter().map(|column| column.data_type());
        let whole_rows = Encoder::new(types, false)?.encode(values.columns())?;

        let partition = block.file.partition;
        let mut digests = Vec::with_capacity(rows.len());
        let mut hashes = Vec::with_capacity(rows.len());
        for index in 0..rows.len() {
            digests.push(XxHash3_128::oneshot(whole_rows.row(index)).to_ne_bytes());
            hashes.push(mix_scope(
                XxHash3_64::oneshot(keys.row(index)),
                partition.scope,
            ));
        }
        let candidate = |index: usize, key, order| Candidate {
            side: Side::Stored,
            position: block.id.row(rows[index]),
            partition,
            key,
            order,
            details: &[],
        };
        self.by_key.add(&hashes, |index| {
            candidate(index, keys.row(index), &digests[index])
        })?;
        self.by_content
            .add(&hashes, |index| candidate(index, &digests[index], &[]))
    }

    pub fn likeness(self) -> Result<Likeness> {
        Ok(Likeness {
            exact_copies: sum_over_groups(self.by_content, |group| group.stored_rows - 1)?,
            keys_that_differ: sum_over_groups(self.by_key, |group| {
                group.stored_orders_differ.into()
            })?,
        })
    }
}

fn sum_over_groups(candidates: Candidates, count: fn(&KeyGroup) -> u64) -> Result<u64> {
    let options = GroupOptions {
        keep: Keep::Last,
        order: &OrderSpec::default(),
        groups_stored_keys: true,
        file_sizes: &[],
    };
    let by_bucket = visit_groups(candidates, options, || Sum { count, sum: 0 })?;
    Ok(by_bucket.iter().sum())
}

struct Sum {
    count: fn(&KeyGroup) -> u64,
    sum: u64,
}

impl GroupVisitor for Sum {
    type Output = u64;

    fn stored_row_lost(&mut self, _: &RowRef) -> Result<()> {
        Ok(())
    }

    fn group(&mut self, group: &KeyGroup) -> Result<()> {
        self.sum += (self.count)(group);
        Ok(())
    }

    fn finish(self) -> Result<u64> {
        Ok(self.sum)
    }
}

/// Looks at the rows of duplicated keys as the plan needs. Where it reports their likeness, gives
/// their digests.
///
/// Otherwise `copies` are whole rows that are about to be removed as equal. They are refused if their
/// files hold more than the columns show.
pub fn examine_copies<'r>(
    work: Work<'r>,
    copies: &RecordBuffer<BlockId, u32>,
) -> Result<Option<Digests<'r>>> {
    if work.reports_likeness() {
        return Digests::read(work, copies).map(Some);
    }
    let stored = work.stored;
    stored.runtime().map(&copies.keys(), |&id| {
        stored.open_block(id)?.block.require_fully_visible()
    })?;
    Ok(None)
}
