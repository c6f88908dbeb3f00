//! Planning a commit's steps in the metastore, and refusing now what it would refuse afterwards.

use std::collections::{BTreeSet, HashMap, HashSet};

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_metastore::Client;
use keepone_values::{quoted, same_name};
use serde_json::Value;

use crate::columns::Retyping;
use crate::entry::CatalogTable;
use crate::folder_name::{self, NULL_VALUE};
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
    let mut steps = CatalogSteps {
        table: table.address.to_string(),
        widen_columns: retypings(table, changes.retyped)?,
        ..CatalogSteps::default()
    };
    for field in changes.added {
        let column = types::declare(field)?;
        steps.add_columns.push((column.name, column.hive_type));
    }
    if let Some(registry) = registry {
        steps.partitions = partition_steps(registry, touched, emptied)?;
    }

    let mut client = Client::new(&table.address, table.storage.options()?)?;
    require_unchanged(table, &steps, &mut client)?;
    require_allowed_types(table, &steps, &mut client)?;
    require_allowed_values(table, &steps, &mut client)?;
    require_distinct_names(table, &steps, &mut client)?;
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
    registry: &Registry,
    touched: &BTreeSet<&str>,
    emptied: &[String],
) -> Result<Vec<PartitionStep>> {
    let emptied: HashSet<&str> = emptied.iter().map(String::as_str).collect();
    let mut steps = Vec::new();
    for &folder in touched {
        steps.push(match registry.partition_in(folder) {
            None => PartitionStep::new(PartitionAction::Register, values_of(folder), folder),
            Some(partition) if emptied.contains(folder) => {
                PartitionStep::dropping(&partition, folder)?
            }
            Some(partition) => {
                PartitionStep::new(PartitionAction::Keep, partition.values(), folder)
            }
        });
    }
    Ok(steps)
}

/// A new partition's folder spells its values.
fn values_of(folder: &str) -> Vec<String> {
    let values = folder.split('/').filter_map(folder_name::parse);
    values
        .map(|(_, value)| value.unwrap_or_else(|| NULL_VALUE.to_owned()))
        .collect()
}

/// The last look before the commit: the metastore says what it said when the run began.
fn require_unchanged(
    table: &CatalogTable,
    steps: &CatalogSteps,
    client: &mut Client,
) -> Result<()> {
    let conflict = |what: String| {
        Error::conflict(format_args!(
            "another program changed {what} during this run"
        ))
    };
    let Some(now) = table.fetch_again(client)? else {
        return Err(conflict(table.address.to_string()));
    };
    if now.columns()? != table.columns()? || now.file_settings()? != table.file_settings()? {
        return Err(conflict(table.address.to_string()));
    }
    match steps.misplaced(&now, client)? {
        Some(partition) => Err(conflict(partition)),
        None => Ok(()),
    }
}

fn require_allowed_types(
    table: &CatalogTable,
    steps: &CatalogSteps,
    client: &mut Client,
) -> Result<()> {
    for change in &steps.widen_columns {
        if !change.is_allowed(&table.table, client)? {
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

/// A metastore can be set to take only some characters in a partition's values.
fn require_allowed_values(
    table: &CatalogTable,
    steps: &CatalogSteps,
    client: &mut Client,
) -> Result<()> {
    let mut values = Vec::new();
    for step in steps.new_partitions() {
        values.extend_from_slice(&step.values);
    }
    if values.is_empty() {
        return Ok(());
    }
    match client.objection_to_partition_values(&values)? {
        Some(objection) => Err(Error::refused(format_args!(
            "the metastore would not register a new partition of {}: {objection}; change such values with --derive",
            table.address
        ))),
        None => Ok(()),
    }
}

/// The databases behind metastores often take `cc=us` and `cc=us ` for one name.
fn require_distinct_names(
    table: &CatalogTable,
    steps: &CatalogSteps,
    client: &mut Client,
) -> Result<()> {
    let new_names: Vec<String> = steps
        .new_partitions()
        .map(|step| table.partition_name(&step.values))
        .collect();
    // Such a database also answers a question for one of them with the other.
    let registered = table.partitions(client, &new_names)?;

    let mut by_trimmed_name = HashMap::new();
    for name in registered.keys().chain(&new_names) {
        if let Some(other) = by_trimmed_name.insert(name.trim_end_matches(' '), name)
            && other != name
        {
            return Err(Error::refused(format_args!(
                "the metastore cannot tell the partitions {} and {} of {} apart, as they differ only \
                 in spaces at the end; give them one spelling with --derive",
                quoted(name),
                quoted(other),
                table.address
            )));
        }
    }
    Ok(())
}
