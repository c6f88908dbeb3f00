//! Batch rows, once they are in the table's columns.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use keepone_batch::Change;
use keepone_table::ColumnId;

/// Some rows of the batch in the table's columns.
pub struct MappedRows {
    /// For each table column. They are NULL where the batch lacks it.
    pub(super) arrays: Vec<ArrayRef>,
    /// The rows that `--drop-when` leaves, ascending.
    pub live: Vec<u32>,
    pub(super) deletes: Option<BooleanBuffer>,
    /// For each row of a change feed.
    pub(super) changes: Vec<Change>,
    /// Under `--missing-columns`, for each table column the rows that lack it, if any do.
    pub absent: Vec<Option<BooleanBuffer>>,
}

impl MappedRows {
    /// Drops the rows that are NULL in every column.
    pub fn drop_blank_rows(&mut self) {
        let nulls: Vec<_> = self.arrays.iter().map(Array::logical_nulls).collect();
        self.live.retain(|&row| {
            let has_value = |nulls: &Option<NullBuffer>| {
                nulls
                    .as_ref()
                    .is_none_or(|nulls| nulls.is_valid(row as usize))
            };
            nulls.iter().any(has_value)
        });
    }

    /// These columns of all rows, dropped ones too.
    pub fn arrays(&self, columns: impl IntoIterator<Item = ColumnId>) -> Vec<ArrayRef> {
        columns
            .into_iter()
            .map(|column| self.arrays[column.0].clone())
            .collect()
    }

    /// What the row does to its key.
    pub fn change(&self, row: u32) -> Change {
        if self.is_delete(row) {
            return Change::Delete;
        }
        *self.changes.get(row as usize).unwrap_or(&Change::Partial)
    }

    /// Whether the row is a feed's delete, or `--delete-when` matches it.
    pub fn is_delete(&self, row: u32) -> bool {
        self.deletes
            .as_ref()
            .is_some_and(|deletes| deletes.value(row as usize))
    }
}
