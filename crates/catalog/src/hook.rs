//! Taking a commit's steps in the metastore. Any run may take them again, at once or much later, so
//! a partition is only ever registered while its folder holds files, and dropped while it holds none.

use keepone_base::{Error, Result};
use keepone_commit::Hook;
use keepone_metastore::{Address, Client, Partition};
use keepone_runtime::Storage;
use keepone_store::{Location, path};
use serde_json::Value;

use crate::columns::{self, Retyping};
use crate::entry::CatalogTable;
use crate::statistics;
use crate::steps::{CatalogSteps, PartitionAction, PartitionStep, look_up};

/// So many partitions' entries are held at once while all of them change.
const PARTITIONS_PER_ROUND: usize = 3000;

/// Keeps a table's metastore true while a commit publishes its files.
pub struct CatalogHook {
    pub storage: Storage,
    pub root: Location,
    /// How this command names the table, if not by its folder.
    pub address: Option<Address>,
}

impl Hook for CatalogHook {
    /// New files are in place, and no old one has gone: makes the new rows visible.
    fn announce(&self, logged: &Value) -> Result<()> {
        let steps = CatalogSteps::parse(logged)?;
        let Some((mut table, mut client)) = self.connect(&steps)? else {
            return Ok(());
        };

        let before = table.table.clone();
        columns::add(&mut table.table, &steps.added_columns())?;
        for change in &steps.widen_columns {
            columns::retype(&mut table.table, change, &mut client)?;
        }
        if columns::differ(&before, &table.table) {
            client.alter_table(&table.table)?;
        }
        retype_partitions(&table, &mut client, &steps.widen_columns)?;

        self.register_partitions(&table, &mut client, &steps)
    }

    /// All files are published: drops what is gone, and clears statistics.
    fn conclude(&self, logged: &Value) -> Result<()> {
        let steps = CatalogSteps::parse(logged)?;
        let Some((mut table, mut client)) = self.connect(&steps)? else {
            return Ok(());
        };

        let before = table.table.clone();
        columns::remove(&mut table.table, &steps.removed_columns())?;
        for change in &steps.narrow_columns {
            columns::retype(&mut table.table, change, &mut client)?;
        }
        let is_unpartitioned = steps.partitions.is_empty();
        if columns::differ(&before, &table.table)
            || is_unpartitioned
            || statistics::has_any(&table.table.definition)
        {
            statistics::clear(&mut table.table.definition);
            client.alter_table(&table.table)?;
        }
        retype_partitions(&table, &mut client, &steps.narrow_columns)?;

        self.update_partitions(&table, &mut client, &steps)
    }

    /// The steps of an undo. Refuses unless the partitions are as the commit left them.
    fn reverse(&self, logged: &Value) -> Result<Value> {
        let steps = CatalogSteps::parse(logged)?.reversed();
        if let Some((table, mut client)) = self.connect(&steps)?
            && let Some(partition) = steps.misplaced(&table, &mut client)?
        {
            return Err(Error::refused(format_args!(
                "cannot undo: another program has changed {partition} since"
            )));
        }
        serde_json::to_value(steps).map_err(Error::storage)
    }
}

impl CatalogHook {
    /// `None` once the metastore has no such table in this folder. The command's own address stands
    /// in for a server that has moved, or a table that was renamed.
    fn connect(&self, steps: &CatalogSteps) -> Result<Option<(CatalogTable, Client)>> {
        let mut logged = Address::parse(&steps.table)?;
        if let (Some(logged), Some(given)) = (&mut logged, &self.address) {
            logged.server = given.server.clone();
        }
        for address in logged.iter().chain(&self.address) {
            let mut client = Client::new(address, self.storage.options()?)?;
            let found = CatalogTable::fetch_at(&self.storage, address, &self.root, &mut client)?;
            if let Some(table) = found {
                return Ok(Some((table, client)));
            }
        }
        tracing::warn!(
            "{} is no longer in {}, so the metastore is left as it is",
            steps.table,
            self.root
        );
        Ok(None)
    }

    fn register_partitions(
        &self,
        table: &CatalogTable,
        client: &mut Client,
        steps: &CatalogSteps,
    ) -> Result<()> {
        let mut missing = Vec::new();
        for (step, found) in look_up(table, client, steps.new_partitions())? {
            if let Some(partition) = &found
                && step.is_in_place(table, partition)?
            {
                continue;
            }
            // A later commit has emptied it again.
            if !self.holds_files(step)? {
                continue;
            }
            if found.is_some() {
                return Err(Error::storage(format_args!(
                    "another program registered {} elsewhere, but its new rows are in {}; set that as its location",
                    step.describe(table),
                    self.root.join(&step.folder)
                )));
            }
            missing.push(step.to_register(table)?);
        }
        client.add_partitions(&missing)
    }

    /// Drops the partitions that have no files left, and clears the statistics of the others.
    fn update_partitions(
        &self,
        table: &CatalogTable,
        client: &mut Client,
        steps: &CatalogSteps,
    ) -> Result<()> {
        let columns = table.table.definition.columns();
        let mut kept = Vec::new();
        for (step, found) in look_up(table, client, &steps.partitions)? {
            let is_empty = step.action == PartitionAction::Drop && !self.holds_files(step)?;
            let Some(mut partition) = found else {
                if is_empty {
                    self.remove_folders(step)?;
                }
                continue;
            };
            if !step.is_in_place(table, &partition)? {
                tracing::debug!("{} has moved, and is left alone", step.describe(table));
            } else if is_empty {
                self.drop_partition(client, step, partition)?;
            } else {
                // Hive reads a partition with its own columns, and its new rows have the table's.
                partition.definition.set_columns(&columns);
                statistics::clear(&mut partition.definition);
                kept.push(partition);
            }
        }
        client.alter_partitions(&kept)
    }

    fn drop_partition(
        &self,
        client: &mut Client,
        step: &PartitionStep,
        mut partition: Partition,
    ) -> Result<()> {
        client.drop_partition(&step.values)?;
        // If this run stalled, a later commit may have filled the partition since it looked.
        if self.holds_files(step)? {
            statistics::clear(&mut partition.definition);
            return client.add_partitions(&[partition]);
        }
        self.remove_folders(step)
    }

    /// Removes the partition's folder and, within the table, those above it. Only empty ones go.
    fn remove_folders(&self, step: &PartitionStep) -> Result<()> {
        let above = path::ancestors(&step.folder)
            .filter(|above| !above.is_empty() && !above.starts_with('/'));
        for folder in [step.folder.as_str()].into_iter().chain(above) {
            let folder = self.root.join(folder);
            folder.store.remove_folder(&folder.path)?;
        }
        Ok(())
    }

    fn holds_files(&self, step: &PartitionStep) -> Result<bool> {
        let mut waiting = vec![self.root.join(&step.folder)];
        while let Some(folder) = waiting.pop() {
            for entry in folder.store.list(&folder.path)?.unwrap_or_default() {
                if path::is_hidden(&entry.name) {
                    continue;
                }
                if entry.stat.is_folder {
                    waiting.push(folder.join(&entry.name));
                } else if entry.stat.size > 0 {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Gives every partition the table's new types. Hive reads a partition with its own, and Trino
/// refuses some that differ from the table's.
fn retype_partitions(
    table: &CatalogTable,
    client: &mut Client,
    changes: &[Retyping],
) -> Result<()> {
    if changes.is_empty() || table.table.partition_columns().is_empty() {
        return Ok(());
    }
    for names in client.partition_names()?.chunks(PARTITIONS_PER_ROUND) {
        let mut partitions = client.partitions(names)?;
        partitions.retain_mut(|partition| {
            columns::follow_table(&mut partition.definition, &table.table, changes)
        });
        client.alter_partitions(&partitions)?;
    }
    Ok(())
}
