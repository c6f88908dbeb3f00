//! Which of the table's columns a batch row lacks.

use arrow::array::{BinaryArray, BinaryBuilder};
use arrow::buffer::BooleanBuffer;
use keepone_table::ColumnId;

/// Some columns, as a bit for each. The empty set has no bytes, so a whole row costs nothing.
#[derive(Clone, Copy, Default)]
pub struct ColumnSet<'a>(pub &'a [u8]);

impl ColumnSet<'_> {
    /// For each row, the bytes of the set of those columns whose bitmap has the row.
    pub fn of_each_row(by_column: &[Option<BooleanBuffer>], rows: usize) -> BinaryArray {
        let mut sets = BinaryBuilder::new();
        let mut bytes = Vec::new();
        for row in 0..rows {
            bytes.clear();
            for (column, has_row) in by_column.iter().enumerate() {
                if has_row.as_ref().is_some_and(|has_row| has_row.value(row)) {
                    bytes.resize(column / 8 + 1, 0);
                    bytes[column / 8] |= 1 << (column % 8);
                }
            }
            sets.append_value(&bytes);
        }
        sets.finish()
    }

    pub fn contains(self, column: ColumnId) -> bool {
        self.0
            .get(column.0 / 8)
            .is_some_and(|byte| byte >> (column.0 % 8) & 1 == 1)
    }

    /// Its columns, ascending.
    pub fn iter(self) -> impl Iterator<Item = ColumnId> {
        let all = (0..8 * self.0.len()).map(ColumnId);
        all.filter(move |&column| self.contains(column))
    }
}
