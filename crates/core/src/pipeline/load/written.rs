//! The checks on batch rows that may be written.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef};
use keepone_base::{BadValue, Result};
use keepone_options::MissingColumns;
use keepone_runtime::rows::pick;
use keepone_table::ColumnId;

use super::loader::{Chunk, Loader};

impl Loader<'_> {
    /// Rows that may be written must be whole, and must fit the table's format. Deletes need neither.
    pub fn check_written_rows(&self, chunk: &Chunk) -> Result<()> {
        let mut written = chunk.mapped.live.clone();
        written.retain(|&row| !chunk.mapped.is_delete(row));
        if written.is_empty() {
            return Ok(());
        }
        if self.options.missing_columns.is_none() {
            self.require_all_columns(chunk)?;
        }
        self.check_absent_values(chunk, &written)?;
        for column in self.mapping.given() {
            let rows = self.rows_that_set(chunk, column, &written);
            let values = pick(&chunk.mapped.arrays([column]), &rows)?.swap_remove(0);
            self.check_values(column, &values).map_err(|bad_value| {
                let name = self.mapping.columns[column].name();
                self.refuse(
                    chunk.id,
                    rows[bad_value.row] as usize,
                    Some(name),
                    &bad_value.reason,
                )
            })?;
        }
        Ok(())
    }

    /// Those of the `written` rows whose value of this column may be stored.
    fn rows_that_set<'w>(
        &self,
        chunk: &Chunk,
        column: ColumnId,
        written: &'w [u32],
    ) -> Cow<'w, [u32]> {
        match chunk.mapped.absent.get(column.0) {
            Some(Some(absent)) if self.options.missing_columns == Some(MissingColumns::Keep) => {
                written
                    .iter()
                    .copied()
                    .filter(|&row| !absent.value(row as usize))
                    .collect()
            }
            _ => Cow::Borrowed(written),
        }
    }

    /// Under `--missing-columns`, refuses a written row that lacks a column which it may not.
    fn check_absent_values(&self, chunk: &Chunk, written: &[u32]) -> Result<()> {
        for (column, absent) in self.mapping.columns.ids().zip(&chunk.mapped.absent) {
            let reason = match self.options.missing_columns {
                Some(MissingColumns::Refuse) => {
                    "this row lacks the column; --missing-columns null stores NULL, and keep the key's earlier value"
                }
                Some(MissingColumns::Keep) if self.is_in_rule(column) => {
                    "this row lacks the column, but every row needs its key and order columns"
                }
                _ => continue,
            };
            let lacks = |row: &&u32| {
                absent
                    .as_ref()
                    .is_some_and(|absent| absent.value(**row as usize))
            };
            if let Some(&row) = written.iter().find(lacks) {
                let name = self.mapping.columns[column].name();
                return Err(self.refuse(chunk.id, row as usize, Some(name), reason));
            }
        }
        Ok(())
    }

    fn require_all_columns(&self, chunk: &Chunk) -> Result<()> {
        for &column in chunk.lacking {
            let remedy = if !self.options.partial {
                "with --partial, updates keep its stored values and inserts get NULL; --missing-columns null stores NULL; --derive can compute it"
            } else if self.mapping.has(column) {
                "other files of the batch have it, so merge them one at a time, or with --missing-columns keep in place of --partial"
            } else {
                continue;
            };
            return Err(self
                .mapping
                .lack_refusal(chunk.id.part as usize, column, remedy));
        }
        Ok(())
    }

    fn check_values(&self, column: ColumnId, values: &ArrayRef) -> Result<(), BadValue> {
        let field = &self.mapping.columns[column];
        if !field.is_nullable()
            && values.null_count() > 0
            && let Some(row) = (0..values.len()).find(|&row| values.is_null(row))
        {
            let reason = "it is NULL, but the table's files require a value".to_owned();
            return Err(BadValue { row, reason });
        }
        let table = self.work.stored.table;
        if self.mapping.retyped.contains(field) {
            return table.check_retyped_values(field.name(), values);
        }
        table.check_values(field.name(), values)
    }
}
