//! A table's registered partitions: all of their names, and the folders of those that a run needs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use keepone_base::{Error, Result, lock};
use keepone_store::path;

use crate::entry::CatalogTable;
use crate::objects::{Partition, partition_values};
use crate::{buckets, refusals};

/// What the metastore's database holds.
const LONGEST_NAME: usize = 767;

pub struct Registry {
    table: Arc<CatalogTable>,
    /// As in `day=2026-01-05/hour=3`, sorted.
    pub names: Vec<String>,
    fetched: Mutex<Fetched>,
}

#[derive(Default)]
struct Fetched {
    partitions: HashMap<String, Partition>,
    /// The name of the partition in each folder that was handed out.
    owners: BTreeMap<String, String>,
}

impl Registry {
    /// `None` for a table with no partition column.
    pub fn of(table: &Arc<CatalogTable>) -> Result<Option<Self>> {
        if table.table.partition_columns.is_empty() {
            return Ok(None);
        }
        let mut names = table.connect()?.partition_names(&table.table)?;
        names.sort_unstable();
        Ok(Some(Self {
            table: table.clone(),
            names,
            fetched: Mutex::default(),
        }))
    }

    /// The names one level below a part of a name: `day=1/hour=3` for `day=1`.
    pub fn below(&self, above: &str) -> Vec<&str> {
        let prefix = if above.is_empty() {
            String::new()
        } else {
            format!("{above}/")
        };
        let names = &self.names[self.names.partition_point(|name| *name < prefix)..];
        let mut children = Vec::new();
        for name in names.iter().take_while(|name| name.starts_with(&prefix)) {
            children.push(
                name[prefix.len()..]
                    .find('/')
                    .map_or(&name[..], |end| &name[..prefix.len() + end]),
            );
        }
        children.dedup();
        children
    }

    /// Spares [`Registry::folder_of`] a call for each of these.
    pub fn fetch<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let known = &mut lock(&self.fetched).partitions;
        let missing: Vec<String> = names
            .into_iter()
            .filter(|name| !known.contains_key(*name))
            .map(str::to_owned)
            .collect();
        if !missing.is_empty() {
            known.extend(
                self.table
                    .partitions(&mut *self.table.connect()?, &missing)?,
            );
        }
        Ok(())
    }

    /// Relative to the table's folder if it is inside, and absolute otherwise.
    pub fn folder_of(&self, name: &str) -> Result<String> {
        self.fetch([name])?;
        let table = &*self.table;
        let fetched = &mut *lock(&self.fetched);
        let described = format!("the partition {name} of {}", table.address);
        let Some(partition) = fetched.partitions.get(name) else {
            return Err(Error::conflict(format_args!(
                "{described} was dropped during this run"
            )));
        };
        refusals::require_unskewed(&described, &partition.definition)?;
        buckets::require_like_table(&described, &table.table.definition, &partition.definition)?;
        table.require_like_table(partition)?;
        let holds_table = |folder: &str| {
            folder == table.root.path
                || path::ancestors(&table.root.path).any(|above| above == folder)
        };
        let fault = match table
            .folder_of(partition)
            .map_err(|error| error.at(&described))?
        {
            None => {
                "in another bucket or file system than its table, where one commit cannot reach"
            }
            Some(folder) if holds_table(&folder) => "at or above its table's own folder",
            Some(folder) => {
                self.require_unshared(fetched, name, &folder)?;
                fetched.owners.insert(folder.clone(), name.to_owned());
                return Ok(folder);
            }
        };
        Err(Error::refused(format_args!(
            "{described} is at {}, {fault}; move it, or leave it out with --partitions",
            table.locate(partition)?
        )))
    }

    /// Where the table's partition projection puts a new partition. `None` for a table without one.
    pub fn projected_folder(&self, name: &str) -> Result<Option<String>> {
        let table = &*self.table;
        let Some(projection) = &table.projection else {
            return Ok(None);
        };
        let location = projection.locate_new(&partition_values(name));
        let location = location.map_err(|error| error.at(&table.address))?;
        match table.folder_at(&location) {
            Some(folder) => Ok(Some(folder)),
            None => Err(Error::refused(format_args!(
                "the partition projection of {} leads to {location}, in another bucket or file system than \
                 the table's location, where one commit cannot reach; give the table a location there",
                table.address
            ))),
        }
    }

    /// Refuses a partition that could not be registered under this name, in this folder.
    pub fn require_room(&self, name: &str, folder: &str) -> Result<()> {
        if name.chars().count() > LONGEST_NAME {
            return Err(Error::refused(format_args!(
                "the partition {name} has a longer name than the {LONGEST_NAME} characters that a metastore holds"
            )));
        }
        self.require_unshared(&lock(&self.fetched), name, folder)
    }

    /// Whether the folder is, or is inside, that of a partition which this run has asked for.
    ///
    /// With a projection that cannot be ruled out, since a folder's name may pass for other values.
    pub fn has_handed_out(&self, folder: &str) -> bool {
        if self.table.projection.is_some() {
            return true;
        }
        let owners = &lock(&self.fetched).owners;
        path::ancestors(folder)
            .chain([folder])
            .any(|folder| owners.contains_key(folder))
    }

    pub(super) fn partition_in(&self, folder: &str) -> Option<Partition> {
        let fetched = lock(&self.fetched);
        fetched.partitions.get(fetched.owners.get(folder)?).cloned()
    }

    /// A row in a shared folder would pass for its own duplicate, and removing one copy would remove both.
    fn require_unshared(&self, fetched: &Fetched, name: &str, folder: &str) -> Result<()> {
        let prefix = format!("{folder}/");
        let inner = fetched
            .owners
            .range(prefix.clone()..)
            .next()
            .filter(|(other, _)| other.starts_with(&prefix));
        let outer = path::ancestors(folder)
            .chain([folder])
            .filter_map(|folder| fetched.owners.get(folder));
        match outer
            .chain(inner.map(|(_, owner)| owner))
            .find(|owner| *owner != name)
        {
            None => Ok(()),
            Some(other) => Err(Error::refused(format_args!(
                "the partitions {name} and {other} of {} would share the files in {}; give each a location of its own",
                self.table.address,
                self.table.root.join(folder)
            ))),
        }
    }
}
