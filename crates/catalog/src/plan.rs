//! Planning a commit's steps in the catalog, and refusing now what it would refuse afterwards.

use std::collections::{BTreeSet, HashSet};

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_commit::FORMAT_2;
use keepone_values::same_name;
use serde_json::Value;

use crate::address::Address;
use crate::catalog::Catalog;
use crate::columns::Retyping;
use crate::entry::CatalogTable;
use crate::registry::Registry;
use crate::steps::{CatalogSteps, PartitionAction, PartitionStep};
use crate::types;

/// What a commit does to a table's data columns.
#[derive(Clone, Copy, Default)]
pub struct ColumnChanges<'a> {
    pub added: &'a [FieldRef],
    /// Whole columns in their new types: wider ones, or structs with more fields.
    pub retyped: &'a [FieldRef],
}

/// The steps of a commit, for the log.
///
/// `touched` are the folders of the partitions whose files change, and `emptied` those left with none.
pub fn plan(
    table: &CatalogTable,
    registry: Option<&Registry>,
    touched: &BTreeSet<&str>,
    emptied: &[String],
    changes: ColumnChanges,
) -> Result<Value> {
    let address = &table.table.full_address;
    // Release 0.1.0 knows only a metastore that is named by its host, and would pass over other steps.
    let is_known_to_all = matches!(address, Address::Hive(address) if address.server.is_some());
    let mut steps = CatalogSteps {
        table: address.to_string(),
        format: (!is_known_to_all).then_some(FORMAT_2),
        widen_columns: retypings(table, changes.retyped)?,
        ..CatalogSteps::default()
    };
    for field in changes.added {
        let column = types::declare(field)?;
        steps.add_columns.push((column.name, column.hive_type));
    }
    if let Some(registry) = registry {
        steps.partitions = partition_steps(table, registry, touched, emptied);
    }

    let mut catalog = table.connect()?;
    require_unchanged(table, &steps, &mut *catalog)?;
    require_allowed_types(table, &steps, &mut *catalog)?;
    require_allowed_partitions(table, &steps, &mut *catalog)?;
    serde_json::to_value(steps).map_err(Error::storage)
}

/// Leaves out the changes that Hive's types do not show, such as a finer timestamp.
fn retypings(table: &CatalogTable, retyped: &[FieldRef]) -> Result<Vec<Retyping>> {
    let (declared, _) = table.columns()?;
    let mut changes = Vec::new();
    for field in retyped {
        let Some(old) = declared
            .iter()
            .find(|old| same_name(&old.name, field.name()))
        else {
            continue;
        };
        // Spark has its own words for some types, and the log has Hive's.
        let old_field = types::field(old)?;
        let from = types::redeclare(old, &old_field)?.hive_type;
        let to = types::redeclare(old, field)?.hive_type;
        if !types::is_same_type(&from, &to) {
            let name = old.name.clone();
            changes.push(Retyping { name, from, to });
        }
    }
    Ok(changes)
}

fn partition_steps(
    table: &CatalogTable,
    registry: &Registry,
    touched: &BTreeSet<&str>,
    emptied: &[String],
) -> Vec<PartitionStep> {
    let emptied: HashSet<&str> = emptied.iter().map(String::as_str).collect();
    let mut steps = Vec::new();
    for &folder in touched {
        steps.push(match registry.partition_in(folder) {
            None => PartitionStep::new(PartitionAction::Register, table.values_in(folder), folder),
            Some(partition) if emptied.contains(folder) => {
                PartitionStep::dropping(&partition, folder)
            }
            Some(partition) => PartitionStep::new(PartitionAction::Keep, partition.values, folder),
        });
    }
    steps
}

/// The last look before the commit: the catalog says what it said when the run began.
fn require_unchanged(
    table: &CatalogTable,
    steps: &CatalogSteps,
    catalog: &mut dyn Catalog,
) -> Result<()> {
    let conflict = |what: String| {
        Error::conflict(format_args!(
            "another program changed {what} during this run"
        ))
    };
    let Some(now) = table.fetch_again(catalog)? else {
        return Err(conflict(table.address.to_string()));
    };
    if !now.is_laid_out_like(table)? {
        return Err(conflict(table.address.to_string()));
    }
    match steps.misplaced(&now, catalog)? {
        Some(partition) => Err(conflict(partition)),
        None => Ok(()),
    }
}

fn require_allowed_types(
    table: &CatalogTable,
    steps: &CatalogSteps,
    catalog: &mut dyn Catalog,
) -> Result<()> {
    for change in &steps.widen_columns {
        if !change.is_allowed(&table.table, catalog)? {
            let error = Error::refused(format_args!(
                "the metastore would not let column {} of {} change from {} to {}; that needs \
                 hive.metastore.disallow.incompatible.col.type.changes=false in the metastore's own settings",
                change.name, table.address, change.from, change.to
            ));
            return Err(error.in_column(&change.name));
        }
    }
    Ok(())
}

fn require_allowed_partitions(
    table: &CatalogTable,
    steps: &CatalogSteps,
    catalog: &mut dyn Catalog,
) -> Result<()> {
    let new: Vec<&[String]> = steps
        .new_partitions()
        .map(|step| &step.values[..])
        .collect();
    if new.is_empty() {
        return Ok(());
    }
    match catalog.objection_to(&table.table, &new)? {
        Some(objection) => Err(Error::refused(format_args!(
            "{} would not register a new partition of {}: {objection}",
            catalog.describe(),
            table.address.name()
        ))),
        None => Ok(()),
    }
}
