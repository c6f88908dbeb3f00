//! What a script needs to know of a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{Error, Result};
use keepone_options::{BucketLayout, Bucketing, TableFormat};
use keepone_table::Columns;
use keepone_values::Zone;

use crate::names::TableName;
use crate::options::Dialect;

/// A table's name in the engine, and its columns.
pub struct Described {
    pub name: TableName,
    /// The type `Null` stands for an undeclared one. An undescribed staging table has none.
    pub columns: Columns,
    pub format: Option<TableFormat>,
    /// In which expressions take times.
    pub zone: Zone,
    pub buckets: Option<BucketLayout>,
}

impl Described {
    /// An engine puts the rows that it writes into their buckets by itself, but only by its own hash.
    pub(crate) fn require_buckets_of(&self, dialect: Dialect) -> Result<()> {
        let Some(layout) = &self.buckets else {
            return Ok(());
        };
        let (own_dialect, name) = match layout.bucketing {
            Bucketing::Spark => (Dialect::Spark, "spark"),
            _ => (Dialect::Hive, "hive"),
        };
        if dialect == own_dialect {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "{} has {layout}, and another engine may put rows into the wrong ones; \
             give --dialect {name}, or use `keepone merge`",
            self.name
        )))
    }
}

pub fn field(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}
