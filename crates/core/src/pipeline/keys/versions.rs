//! The columns of a table that keeps every version of a key.

use keepone_base::{Error, Result};
use keepone_table::{ColumnId, Columns};
use keepone_values::field_type_name;

use super::order::OrderSpec;

/// `--scd2`, resolved against a table's columns.
pub struct VersionSpec {
    pub start: ColumnId,
    pub end: ColumnId,
    /// The other data columns, but for the key's. Two versions are the same if these are, and their partitions.
    pub content: Vec<ColumnId>,
}

impl VersionSpec {
    /// `key` are the key's data columns, and `order` has one column.
    pub fn new(end: &str, key: &[ColumnId], order: &OrderSpec, columns: &Columns) -> Result<Self> {
        let start = order.columns[0];
        let end = columns.resolve("--scd2", end)?;
        let start_field = &columns[start];
        let end_field = &columns[end];
        let start_name = start_field.name();
        let end_name = end_field.name();

        let fault = if end == start || key.contains(&end) || columns.partition_level(end).is_some()
        {
            format!(
                "{end_name} is a key, order or partition column; name a column for keepone to fill"
            )
        } else if key.contains(&start) {
            format!("{start_name} says when a version starts, so leave it out of --key")
        } else if order.types().next() != Some(start_field.data_type()) {
            format!(
                "an end is stored as a start is, so {start_name} cannot be cast; --derive can give it another type"
            )
        } else if start_field.data_type().is_nested() {
            format!("{start_name} is nested, so it cannot say when a version starts")
        } else if field_type_name(end_field) != field_type_name(start_field) {
            format!(
                "{end_name} is of the type {}, and must have that of {start_name}, {}; name a new column",
                field_type_name(end_field),
                field_type_name(start_field)
            )
        } else {
            let is_content =
                |column: &ColumnId| ![start, end].contains(column) && !key.contains(column);
            let content = columns.data_ids().filter(is_content).collect();
            return Ok(Self {
                start,
                end,
                content,
            });
        };
        Err(Error::refused(fault).at("--scd2"))
    }
}
