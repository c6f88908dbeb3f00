//! What really changes in one stored block, and writing the block with that.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::distinct;
use keepone_base::{Error, Result};
use keepone_format::{Edits, Layout, Writer};
use keepone_runtime::rows::{bundle, bytes_of, pick};
use keepone_runtime::{RowBuffer, Selection, arrow_limit};
use keepone_table::{ColumnId, ReadFor, ScanContext, StoredBlock};
use keepone_values::cast_exact;

use super::changes::Changes;
use super::layout::fit;
use super::placed::{Placed, places_of};

/// A block that is written in parts gets about this many bytes of new values for each.
const PART_BYTES: usize = 8 << 20;
/// Comparing replacements in several passes may read the block in each, so there are at most this many.
const MOST_PASSES: usize = 8;

/// The drops of one block, and those of its replacements that differ from the stored row.
pub struct BlockEdit {
    dropped: Vec<u32>,
    replaced: Vec<u32>,
    /// For each of [`Changes::replaced_columns`], in the table's type.
    values: Vec<ArrayRef>,
}

impl BlockEdit {
    pub fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.replaced.is_empty()
    }
}

impl Changes<'_> {
    /// Takes all that waits for a block.
    pub(super) fn take_edit(&self, block: &StoredBlock) -> Result<BlockEdit> {
        let waiting = self.replacements.size(block.id).bytes;
        let pieces = if waiting > self.most_at_once {
            self.take_differing(block, (self.most_at_once / 2).max(waiting / MOST_PASSES))?
        } else {
            self.replacements.take_selections(block.id)?
        };
        let placed = Placed::gather(&pieces)?;
        drop(pieces);
        self.edit_of(block, self.take_drops(block)?, placed)
    }

    /// Takes a block's replacements about `bytes` at a time, and keeps only those that differ from
    /// their stored row. Of a full export, which may not fit in memory, that is few.
    fn take_differing(&self, block: &StoredBlock, bytes: usize) -> Result<Vec<Selection>> {
        let mut waiting = self.replacements.take(block.id).peekable();
        let mut differing = Vec::new();
        while waiting.peek().is_some() {
            let mut pieces = Vec::new();
            let mut taken_bytes = 0;
            while taken_bytes < bytes.max(1)
                && let Some(piece) = waiting.next()
            {
                let rows = piece?.rows;
                taken_bytes += bytes_of(&rows);
                pieces.push(Selection::all(&rows));
            }
            let placed = Placed::gather(&pieces)?;
            drop(pieces);
            differing.push(placed.known_to_differ(&self.find_differing(block, &placed)?)?);
        }
        Ok(differing)
    }

    fn take_drops(&self, block: &StoredBlock) -> Result<Vec<u32>> {
        Ok(self.drops.take(block.id).sorted::<1>()?.into_flattened())
    }

    /// Whether the block's new values would not fit in memory at once, and need not.
    pub(super) fn needs_parts(&self, block: &StoredBlock) -> bool {
        let waiting = self.replacements.size(block.id);
        waiting.bytes > self.most_at_once && block.part(0..0).is_some()
    }

    fn edit_of(&self, block: &StoredBlock, dropped: Vec<u32>, placed: Placed) -> Result<BlockEdit> {
        assert!(
            dropped.is_sorted_by(|a, b| a < b),
            "a row is dropped only once"
        );
        assert!(
            placed.rows.is_sorted_by(|a, b| a < b),
            "a row is replaced only once"
        );

        let differing = self.find_differing(block, &placed)?;
        Ok(BlockEdit {
            dropped,
            replaced: differing
                .iter()
                .map(|&index| placed.rows[index as usize])
                .collect(),
            values: pick(&placed.values, &differing)?,
        })
    }

    /// The indices of the replacements that change their stored row. Counts the others.
    fn find_differing(&self, block: &StoredBlock, placed: &Placed) -> Result<Vec<u32>> {
        let equal = self.find_equal(block, placed)?;
        self.equal_rows.fetch_add(equal.len() as u64, Relaxed);
        let mut equal = equal.into_iter().peekable();
        let all = 0..placed.rows.len() as u32;
        Ok(all
            .filter(|index| equal.next_if_eq(index).is_none())
            .collect())
    }

    /// The indices of the replacements that equal their stored row.
    ///
    /// It reads ever more columns, of only the rows that are equal so far. Those come first in which
    /// the rows of earlier blocks differed, and then the cheap ones: a changed row mostly shows it early.
    fn find_equal(&self, block: &StoredBlock, placed: &Placed) -> Result<Vec<u32>> {
        let mut equal: Vec<u32> = (0..placed.rows.len() as u32).collect();
        equal.retain(|&index| placed.may_be_equal(index));
        let mut unread: Vec<usize> = (0..placed.values.len()).collect();
        unread.sort_by_cached_key(|&value| {
            let is_cheap = placed.values[value].data_type().is_primitive();
            Reverse((self.differing_percent[value].load(Relaxed), is_cheap))
        });

        let mut at_once = 1;
        while !equal.is_empty() && !unread.is_empty() {
            let next: Vec<usize> = unread.drain(..at_once.min(unread.len())).collect();
            equal = self.still_equal(block, placed, &equal, &next)?;
            at_once *= 4;
        }
        Ok(equal)
    }

    /// Those of the replacements `indices` that equal their stored row in these of their `values`.
    fn still_equal(
        &self,
        block: &StoredBlock,
        placed: &Placed,
        indices: &[u32],
        values: &[usize],
    ) -> Result<Vec<u32>> {
        let columns: Vec<ColumnId> = values
            .iter()
            .map(|&value| self.replaced_columns[value])
            .collect();
        let new_values: Vec<ArrayRef> = values
            .iter()
            .map(|&value| placed.values[value].clone())
            .collect();
        let rows: Vec<u32> = indices
            .iter()
            .map(|&index| placed.rows[index as usize])
            .collect();

        let mut equal = Vec::new();
        let mut differences = vec![0; values.len()];
        block.read_picked(&columns, &rows, ReadFor::Comparing, |old_values, range| {
            let indices = &indices[range];
            let mut is_same = vec![true; indices.len()];
            let pairs = old_values.columns().iter().zip(pick(&new_values, indices)?);
            for ((old, new), count) in pairs.zip(&mut differences) {
                for row in differing_rows(old, &new)? {
                    is_same[row] = false;
                    *count += 1;
                }
            }
            let same = indices.iter().zip(is_same).filter(|(_, is_same)| *is_same);
            equal.extend(same.map(|(index, _)| *index));
            Ok(())
        })?;
        for (&value, count) in values.iter().zip(differences) {
            let percent = 100 * count / indices.len();
            self.differing_percent[value].store(percent as u8, Relaxed);
        }
        Ok(equal)
    }
}

fn differing_rows(old: &ArrayRef, new: &ArrayRef) -> Result<Vec<usize>> {
    let new =
        cast_exact(new, old.data_type()).map_err(|bad_value| Error::refused(bad_value.reason))?;
    if old.data_type().is_nested() {
        let compare = make_comparator(old, &new, SortOptions::default()).map_err(arrow_limit)?;
        return Ok((0..old.len())
            .filter(|&row| compare(row, row).is_ne())
            .collect());
    }
    let is_distinct = distinct(old, &new).map_err(arrow_limit)?;
    Ok(is_distinct.values().set_indices().collect())
}

/// How a stored block goes into a new file.
#[derive(Clone, Copy)]
pub enum Transfer {
    /// As a block of its own, of which all that did not change is copied as bytes.
    Copy,
    /// Sharing a block with the rows around it.
    Fold,
}

/// Writes stored blocks, each with its edit, into one new file.
pub struct BlockWriter<'a> {
    stored: ScanContext<'a>,
    changes: &'a Changes<'a>,
    layout: &'a dyn Layout,
    pub effect: Effect,
}

/// What the blocks written so far amount to.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    pub has_rows: bool,
    pub drops_rows: bool,
    pub replaces_rows: bool,
}

impl<'a> BlockWriter<'a> {
    pub fn new(stored: ScanContext<'a>, changes: &'a Changes<'a>, layout: &'a dyn Layout) -> Self {
        Self {
            stored,
            changes,
            layout,
            effect: Effect::default(),
        }
    }

    /// Writes a block with all that waits for it.
    pub fn write(
        &mut self,
        block: &StoredBlock,
        how: Transfer,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        if self.changes.needs_parts(block) {
            return self.write_in_parts(block, writer);
        }
        self.write_edited(block, self.changes.take_edit(block)?, how, writer)
    }

    /// Writes a block whose edit has been taken already.
    pub fn write_edited(
        &mut self,
        block: &StoredBlock,
        edit: BlockEdit,
        how: Transfer,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        self.effect.drops_rows |= !edit.dropped.is_empty();
        self.effect.replaces_rows |= !edit.replaced.is_empty();
        if !self.effect.has_rows {
            self.effect.has_rows = block.block.row_count()? as usize > edit.dropped.len();
        }
        let edits = self
            .in_layout(edit)
            .map_err(|error| error.at_place(&self.stored.place(block.id.file)))?;
        match how {
            Transfer::Copy => writer.copy(block.block.as_ref(), &edits),
            Transfer::Fold => writer.fold(block.block.as_ref(), &edits),
        }
    }

    /// The edit in the columns and types of the file that is being written.
    fn in_layout(&self, edit: BlockEdit) -> Result<Edits> {
        let columns = self.stored.columns;
        let mut values = Vec::new();
        if !edit.replaced.is_empty() {
            for field in self.layout.schema().fields() {
                let column = columns.find(field.name());
                let replaced = &self.changes.replaced_columns;
                values.push(
                    match column.and_then(|column| replaced.binary_search(&column).ok()) {
                        Some(index) => {
                            Some(fit(&edit.values[index], &columns[replaced[index]], field)?)
                        }
                        None => None,
                    },
                );
            }
        }
        Ok(Edits {
            dropped: edit.dropped,
            replaced: edit.replaced,
            values,
        })
    }

    /// Writes a block a range of rows at a time, so that only that range's new values are in memory.
    fn write_in_parts(&mut self, block: &StoredBlock, writer: &mut dyn Writer) -> Result<()> {
        let waiting = self.changes.replacements.size(block.id);
        let part_rows = (PART_BYTES / waiting.bytes.div_ceil(waiting.rows)).max(1) as u32;
        let by_part = self.sort_into_parts(block, part_rows)?;
        let dropped = self.changes.take_drops(block)?;

        let rows = block.block.row_count()?;
        for start in (0..rows).step_by(part_rows as usize) {
            let end = rows.min(start.saturating_add(part_rows));
            let part = block.part(start..end).expect("this format has parts");

            // A part numbers its rows from 0.
            let mut placed = Placed::gather(&by_part.take_selections(start / part_rows)?)?;
            for row in &mut placed.rows {
                *row -= start;
            }
            let first = dropped.partition_point(|&row| row < start);
            let in_part = dropped[first..].iter().take_while(|&&row| row < end);
            let edit =
                self.changes
                    .edit_of(&part, in_part.map(|row| row - start).collect(), placed)?;
            self.write_edited(&part, edit, Transfer::Fold, writer)?;
        }
        assert!(
            by_part.keys().is_empty(),
            "a replacement lies beyond its block"
        );
        Ok(())
    }

    /// Moves a block's replacements, a piece at a time, into a buffer that has them by part.
    fn sort_into_parts(
        &self,
        block: &StoredBlock,
        part_rows: u32,
    ) -> Result<RowBuffer<'a, u32, ()>> {
        let by_part = RowBuffer::new(self.stored.runtime());
        for piece in self.changes.replacements.take(block.id) {
            let piece = Selection::all(&piece?.rows);
            let (stored_rows, _) = places_of(&piece);
            let part_of = |index: &u32| stored_rows[*index as usize] / part_rows;

            let mut indices = piece.rows.clone();
            indices.sort_by_key(part_of);
            for indices in indices.chunk_by(|a, b| part_of(a) == part_of(b)) {
                let rows = bundle(pick(&piece.arrays, indices)?, indices.len())?;
                by_part.add(part_of(&indices[0]), (), rows)?;
            }
        }
        Ok(by_part)
    }
}
