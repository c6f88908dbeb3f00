//! Updates that change a bucket column or a sort column. Such a row cannot stay in its place, so it
//! is dropped there and becomes a new row of its partition.

use arrow::array::{ArrayRef, RecordBatch};
use keepone_base::Result;
use keepone_runtime::Selection;
use keepone_runtime::rows::{bundle, bytes_of, pick};
use keepone_table::{ColumnId, ReadFor, StoredBlock};

use crate::pipeline::keys::Encoder;
use crate::pipeline::plan::Work;
use crate::pipeline::resolve::Route;
use crate::pipeline::scan::buckets::{changing_bucket_columns, changing_sort_columns};
use crate::pipeline::write::changes::Changes;
use crate::pipeline::write::placed::{Placed, place_columns};

/// Afterwards, each replacement that waits in `changes` keeps its stored row's bucket and order.
pub fn relocate_updates(work: Work, changes: &Changes) -> Result<()> {
    let watched = [changing_bucket_columns(work), changing_sort_columns(work)].concat();
    if watched.is_empty() {
        return Ok(());
    }
    let stored = work.stored;
    stored.runtime().map(&changes.replacements.keys(), |&id| {
        let block = stored.open_block(id)?;
        let mut waiting = changes.replacements.take(id).peekable();
        while waiting.peek().is_some() {
            let mut pieces = Vec::new();
            let mut bytes = 0;
            while bytes <= changes.most_at_once / 4
                && let Some(piece) = waiting.next()
            {
                let rows = piece?.rows;
                bytes += bytes_of(&rows);
                pieces.push(Selection::all(&rows));
            }
            let placed = Placed::gather(&pieces)?;
            drop(pieces);

            let updates = Updates {
                work,
                changes,
                block: &block,
                placed: &placed,
            };
            let is_moved = updates.differ_in(&watched)?;
            let (moved, staying): (Vec<u32>, Vec<u32>) =
                (0..is_moved.len() as u32).partition(|&index| is_moved[index as usize]);
            if !staying.is_empty() {
                changes
                    .replacements
                    .add(id, id, updates.in_place(&staying)?)?;
            }
            if !moved.is_empty() {
                updates.turn_into_new_rows(&moved)?;
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// Some replacements for rows of one block.
struct Updates<'a> {
    work: Work<'a>,
    changes: &'a Changes<'a>,
    block: &'a StoredBlock<'a>,
    placed: &'a Placed,
}

impl Updates<'_> {
    /// `None` for a column whose stored values stay.
    fn new_values(&self, column: ColumnId) -> Option<&ArrayRef> {
        let index = self.changes.replaced_columns.binary_search(&column).ok()?;
        Some(&self.placed.values[index])
    }

    /// For each, whether it changes one of these replaced columns.
    fn differ_in(&self, columns: &[ColumnId]) -> Result<Vec<bool>> {
        let table = self.work.stored.columns;
        let encoder = Encoder::new(
            columns.iter().map(|&column| table[column].data_type()),
            false,
        )?;
        let new_values = columns.iter().filter_map(|&column| self.new_values(column));
        let new = encoder.encode(&Vec::from_iter(new_values.cloned()))?;

        let mut differs = Vec::new();
        let rows = &self.placed.rows;
        self.block
            .read_picked(columns, rows, ReadFor::Comparing, |old, range| {
                let old = encoder.encode(old.columns())?;
                differs.extend(
                    range
                        .enumerate()
                        .map(|(nth, index)| old.row(nth) != new.row(index)),
                );
                Ok(())
            })?;
        Ok(differs)
    }

    /// These, as replacements wait in their buffer.
    fn in_place(&self, indices: &[u32]) -> Result<RecordBatch> {
        let route_of = |&index: &u32| Route::Replace {
            stored: self.block.id.row(self.placed.rows[index as usize]),
            may_be_equal: self.placed.may_be_equal(index),
        };
        let mut arrays = pick(&self.placed.values, indices)?;
        arrays.extend(place_columns(&Vec::from_iter(indices.iter().map(route_of))));
        bundle(arrays, indices.len())
    }

    /// Drops the stored rows of these, and inserts them with the values that the update leaves.
    fn turn_into_new_rows(&self, indices: &[u32]) -> Result<()> {
        let table = self.work.stored.columns;
        let block = self.block;
        let rows: Vec<u32> = indices
            .iter()
            .map(|&index| self.placed.rows[index as usize])
            .collect();
        let mut kept: Vec<ColumnId> = table.data_ids().collect();
        kept.retain(|&column| self.new_values(column).is_none());

        // What no column shows would be left behind.
        block.block.require_fully_visible()?;
        block.read_picked(&kept, &rows, ReadFor::Testing, |kept_values, range| {
            let mut replaced = pick(&self.placed.values, &indices[range.clone()])?.into_iter();
            let mut kept_values = kept_values.columns().iter().cloned();
            let value_of = |column: ColumnId| match self.new_values(column) {
                Some(_) => replaced.next(),
                None => kept_values.next(),
            };
            let whole_rows = bundle(table.data_ids().filter_map(value_of).collect(), range.len())?;
            let partition = block.file.partition.id;
            self.changes
                .inserts
                .add(partition, (true, block.id), whole_rows)
        })?;
        self.changes.drops.add(block.id, &rows)
    }
}
