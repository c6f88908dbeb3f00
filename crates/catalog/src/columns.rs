//! Changing the columns in a table's entry: Hive's own, and Spark's copy of them.
//!
//! Each change may be made again, at once or much later, and then does nothing.

use arrow::datatypes::DataType;
use keepone_base::Result;
use keepone_values::same_name;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::objects::{Column, Definition, Table};
use crate::{spark_schema, types};

/// A column's change of type, in Hive's words. Its serialised form is a part of the state format.
#[derive(Serialize, Deserialize)]
pub struct Retyping {
    pub name: String,
    pub from: String,
    pub to: String,
}

impl Retyping {
    pub fn reversed(self) -> Self {
        Self {
            name: self.name,
            from: self.to,
            to: self.from,
        }
    }

    /// Whether this catalog takes the change from this client.
    pub fn is_allowed(&self, table: &Table, catalog: &mut dyn Catalog) -> Result<bool> {
        if self.widens_a_number() || spark_schema::has_stand_in(&table.definition) {
            return Ok(true);
        }
        catalog.allow_any_type_change()
    }

    /// Every catalog takes such a change.
    fn widens_a_number(&self) -> bool {
        match (number_rank(&self.from), number_rank(&self.to)) {
            (Some(from), Some(to)) => from <= to,
            _ => false,
        }
    }
}

/// Hive converts a number to a type of the same or a higher rank.
fn number_rank(hive_type: &str) -> Option<u8> {
    Some(match types::parse(hive_type)? {
        DataType::Int8 => 1,
        DataType::Int16 => 2,
        DataType::Int32 => 3,
        DataType::Int64 => 4,
        DataType::Decimal128(..) => 5,
        DataType::Float32 => 6,
        DataType::Float64 => 7,
        _ => return None,
    })
}

/// Appends those of the columns that the table lacks.
pub fn add(table: &mut Table, added: &[Column]) -> Result<()> {
    let definition = &mut table.definition;
    if !spark_schema::has_stand_in(definition) {
        for new in added.iter().map(in_lower_case) {
            if definition
                .columns
                .iter()
                .all(|old| !same_name(&old.name, &new.name))
            {
                definition.columns.push(new);
            }
        }
    }
    spark_schema::add(&mut definition.parameters, added, &table.partition_columns)
}

/// Removes the columns if they are the table's last. Text has its columns by position, so one that
/// others have come after must stay.
pub fn remove(table: &mut Table, removed: &[Column]) -> Result<()> {
    let definition = &mut table.definition;
    if !spark_schema::has_stand_in(definition) {
        let columns = &mut definition.columns;
        let Some(kept) = columns.len().checked_sub(removed.len()) else {
            return Ok(());
        };
        let mut last = columns[kept..].iter().zip(removed);
        if !last.all(|(column, removed)| same_name(&column.name, &removed.name)) {
            return Ok(());
        }
        columns.truncate(kept);
    }
    spark_schema::remove(&mut definition.parameters, removed)
}

/// Gives a column its new type, if it still has the old one.
pub fn retype(table: &mut Table, change: &Retyping, catalog: &mut dyn Catalog) -> Result<()> {
    let new = Column {
        name: change.name.clone(),
        hive_type: change.to.clone(),
    };
    let is_changed = |column: &Column| {
        same_name(&column.name, &new.name) && types::is_same_type(&column.hive_type, &change.from)
    };
    if let Some(index) = table.definition.columns.iter().position(is_changed) {
        // A commit has checked this. Its undo narrows the type, which Hive 2 refuses by default.
        if change.is_allowed(table, catalog)? {
            table.definition.columns[index].hive_type = new.hive_type.to_lowercase();
        } else {
            tracing::warn!(
                "the metastore does not let column {} become {}, so it stays {}",
                change.name,
                change.to,
                change.from
            );
        }
    }
    spark_schema::retype(&mut table.definition.parameters, &change.from, &new)
}

/// Gives a partition the table's types for the changed columns. Says whether that changed anything.
pub fn follow_table(partition: &mut Definition, table: &Table, changes: &[Retyping]) -> bool {
    let declared = &table.definition.columns;
    let before = partition.columns.clone();
    for column in &mut partition.columns {
        let is_it = |name: &str| same_name(name, &column.name);
        if changes.iter().any(|change| is_it(&change.name))
            && let Some(declared) = declared.iter().find(|declared| is_it(&declared.name))
        {
            column.hive_type = declared.hive_type.clone();
        }
    }
    partition.columns != before
}

fn in_lower_case(column: &Column) -> Column {
    Column {
        name: column.name.to_lowercase(),
        hive_type: column.hive_type.to_lowercase(),
    }
}
