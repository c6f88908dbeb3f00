//! Taking a commit's steps in the catalog. Any run may take them again, at once or much later, so
//! a partition is only ever registered while its folder holds files, and dropped while it holds none.

use keepone_base::{Error, ErrorKind, Result};
use keepone_commit::Hook;
use keepone_runtime::Storage;
use keepone_store::{Location, path};
use serde_json::Value;

use crate::address::Address;
use crate::catalog::Catalog;
use crate::columns::{self, Retyping};
use crate::entry::CatalogTable;
use crate::objects::{Partition, Table};
use crate::patience::Patience;
use crate::statistics;
use crate::steps::{CatalogSteps, PartitionAction, PartitionStep, look_up};

/// So many partitions' entries are held at once while all of them change.
const PARTITIONS_PER_ROUND: usize = 3000;
/// How often a table's entry is read again when other programs keep changing it.
const RETRIES: usize = 10;

/// Keeps a table's catalog true while a commit publishes its files.
pub struct CatalogHook {
    pub storage: Storage,
    pub root: Location,
    /// How this command names the table, if not by its folder.
    pub address: Option<Address>,
    /// Puts a warning in the command's report.
    pub warn: Box<dyn Fn(String) + Send + Sync>,
}

impl Hook for CatalogHook {
    /// New files are in place, and no old one has gone: makes the new rows visible.
    fn announce(&self, logged: &Value) -> Result<()> {
        let steps = CatalogSteps::parse(logged)?;
        let widen = |table: &mut Table, catalog: &mut dyn Catalog| {
            let before = table.definition.clone();
            columns::add(table, &steps.added_columns())?;
            for change in &steps.widen_columns {
                columns::retype(table, change, catalog)?;
            }
            Ok(table.definition != before)
        };
        let Some((table, mut catalog)) = self.alter_table(&steps, widen)? else {
            return Ok(());
        };
        retype_partitions(&table, &mut *catalog, &steps.widen_columns)?;
        self.register_partitions(&table, &mut *catalog, &steps)
    }

    /// All files are published: drops what is gone, and clears statistics.
    fn conclude(&self, logged: &Value) -> Result<()> {
        let steps = CatalogSteps::parse(logged)?;
        let narrow = |table: &mut Table, catalog: &mut dyn Catalog| {
            let before = table.definition.clone();
            columns::remove(table, &steps.removed_columns())?;
            for change in &steps.narrow_columns {
                columns::retype(table, change, catalog)?;
            }
            let is_unpartitioned = steps.partitions.is_empty();
            let is_due =
                table.definition != before || is_unpartitioned || statistics::has_any(&before);
            if is_due {
                statistics::clear(&mut table.definition);
            }
            Ok(is_due)
        };
        let Some((table, mut catalog)) = self.alter_table(&steps, narrow)? else {
            return Ok(());
        };
        retype_partitions(&table, &mut *catalog, &steps.narrow_columns)?;
        self.update_partitions(&table, &mut *catalog, &steps)
    }

    /// The steps of an undo. Refuses unless the partitions are as the commit left them.
    fn reverse(&self, logged: &Value) -> Result<Value> {
        let steps = CatalogSteps::parse(logged)?.reversed();
        if let Some((table, mut catalog)) = self.connect(&steps)?
            && let Some(partition) = steps.misplaced(&table, &mut *catalog)?
        {
            return Err(Error::refused(format_args!(
                "cannot undo: another program has changed {partition} since"
            )));
        }
        serde_json::to_value(steps).map_err(Error::storage)
    }
}

/// A table's entry as it is now, and the catalog that gave it.
type Connected = (CatalogTable, Box<dyn Catalog>);

impl CatalogHook {
    /// Reads the table's entry, changes it, and stores it if `change` says so. Where the catalog
    /// can tell that another program was quicker, it starts again from that program's entry.
    fn alter_table(
        &self,
        steps: &CatalogSteps,
        change: impl Fn(&mut Table, &mut dyn Catalog) -> Result<bool>,
    ) -> Result<Option<Connected>> {
        let mut patience = Patience::new(RETRIES);
        loop {
            let Some((mut table, mut catalog)) = self.connect(steps)? else {
                return Ok(None);
            };
            if !change(&mut table.table, &mut *catalog)? {
                return Ok(Some((table, catalog)));
            }
            match catalog.alter_table(&table.table) {
                Ok(()) => return Ok(Some((table, catalog))),
                Err(error) if error.kind() != ErrorKind::Conflict => return Err(error),
                // It is no conflict for the run, whose commit has happened.
                Err(error) if !patience.pause() => return Err(Error::storage(error)),
                Err(error) => tracing::debug!(%error, "reading the table's entry again"),
            }
        }
    }

    /// `None` once the catalog has no such table in this folder.
    fn connect(&self, steps: &CatalogSteps) -> Result<Option<Connected>> {
        let Some(logged) = Address::parse(&steps.table)? else {
            return Err(Error::refused(format_args!(
                "the log has steps for {}, in a catalog that this keepone does not know; upgrade keepone",
                steps.table
            )));
        };
        for address in &logged.or_given(self.address.as_ref()) {
            let mut catalog = address.connect(&self.storage)?;
            let found = CatalogTable::fetch_at(&self.storage, address, &self.root, &mut *catalog)?;
            if let Some(table) = found {
                return Ok(Some((table, catalog)));
            }
        }
        (self.warn)(format!(
            "{} is no longer in {}, so its catalog is left as it is",
            steps.table, self.root
        ));
        Ok(None)
    }

    fn register_partitions(
        &self,
        table: &CatalogTable,
        catalog: &mut dyn Catalog,
        steps: &CatalogSteps,
    ) -> Result<()> {
        let mut missing = Vec::new();
        for (step, found) in look_up(table, catalog, steps.new_partitions())? {
            if self.is_unregistered(table, step, found.as_ref())? {
                missing.push(step);
            }
        }
        let entries = missing.iter().map(|step| step.to_register(table, catalog));
        let entries: Vec<Partition> = entries.collect::<Result<_>>()?;
        catalog.add_partitions(&table.table, &entries)?;

        // One that another program registered a moment earlier was left as it is.
        for (step, found) in look_up(table, catalog, missing)? {
            self.is_unregistered(table, step, found.as_ref())?;
        }
        Ok(())
    }

    /// Whether a new partition has rows but no entry. Fails if its entry leads away from its rows.
    fn is_unregistered(
        &self,
        table: &CatalogTable,
        step: &PartitionStep,
        found: Option<&Partition>,
    ) -> Result<bool> {
        if let Some(partition) = found
            && step.is_in_place(table, partition)?
        {
            return Ok(false);
        }
        // A later commit has emptied it again.
        if !self.holds_files(step)? {
            return Ok(false);
        }
        if found.is_some() {
            return Err(Error::storage(format_args!(
                "another program registered {} elsewhere, but its new rows are in {}; set that as its location",
                step.describe(table),
                self.root.join(&step.folder)
            )));
        }
        Ok(true)
    }

    /// Drops the partitions that have no files left, and clears the statistics of the others.
    fn update_partitions(
        &self,
        table: &CatalogTable,
        catalog: &mut dyn Catalog,
        steps: &CatalogSteps,
    ) -> Result<()> {
        let mut kept = Vec::new();
        let mut emptied = Vec::new();
        for (step, found) in look_up(table, catalog, &steps.partitions)? {
            let is_empty = step.action == PartitionAction::Drop && !self.holds_files(step)?;
            let Some(mut partition) = found else {
                if is_empty {
                    self.remove_folders(step)?;
                }
                continue;
            };
            if !step.is_in_place(table, &partition)? {
                tracing::debug!("{} has moved, and is left alone", step.describe(table));
                continue;
            }
            // Hive reads a partition with its own columns, and its new rows have the table's.
            partition.definition.columns = table.table.definition.columns.clone();
            statistics::clear(&mut partition.definition);
            if is_empty {
                emptied.push((step, partition));
            } else {
                kept.push(partition);
            }
        }
        self.drop_partitions(table, catalog, emptied)?;
        catalog.alter_partitions(&table.table, &kept)?;
        // They only guide a query's plan, so the commit can do without.
        if let Err(error) = catalog.clear_column_statistics(&table.table, &kept) {
            (self.warn)(format!(
                "the columns' statistics may be out of date: {error}"
            ));
        }
        Ok(())
    }

    fn drop_partitions(
        &self,
        table: &CatalogTable,
        catalog: &mut dyn Catalog,
        emptied: Vec<(&PartitionStep, Partition)>,
    ) -> Result<()> {
        let (steps, partitions): (Vec<_>, Vec<_>) = emptied.into_iter().unzip();
        let dropped = catalog.drop_partitions(&table.table, &partitions);

        // If this run stalled, a later commit may have filled a partition since it looked. That
        // matters also when only some were dropped.
        let mut refilled = Vec::new();
        let mut empty = Vec::new();
        for (step, partition) in steps.into_iter().zip(partitions) {
            if self.holds_files(step)? {
                refilled.push(partition);
            } else {
                empty.push(step);
            }
        }
        catalog.add_partitions(&table.table, &refilled)?;
        dropped?;
        for step in empty {
            self.remove_folders(step)?;
        }
        Ok(())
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
    catalog: &mut dyn Catalog,
    changes: &[Retyping],
) -> Result<()> {
    if changes.is_empty() || table.table.partition_columns.is_empty() {
        return Ok(());
    }
    for names in catalog
        .partition_names(&table.table)?
        .chunks(PARTITIONS_PER_ROUND)
    {
        let mut partitions = catalog.partitions(&table.table, names)?;
        partitions.retain_mut(|partition| {
            columns::follow_table(&mut partition.definition, &table.table, changes)
        });
        catalog.alter_partitions(&table.table, &partitions)?;
    }
    Ok(())
}
