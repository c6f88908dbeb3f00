//! A table's entry in its catalog, and where its partitions are.

use std::collections::HashMap;

use keepone_base::{Error, Result};
use keepone_options::BucketLayout;
use keepone_runtime::Storage;
use keepone_store::Location;
use keepone_values::same_name;

use crate::address::Address;
use crate::catalog::Catalog;
use crate::objects::{Column, Partition, Table, partition_values};
use crate::projection::{self, Projection};
use crate::serde_settings::FileSettings;
use crate::{buckets, refusals, spark_schema};

pub struct CatalogTable {
    pub address: Address,
    pub root: Location,
    pub(super) table: Table,
    /// `None` for a table whose partitions are registered.
    pub(super) projection: Option<Projection>,
    storage: Storage,
}

impl CatalogTable {
    /// A table to read. `None` unless `text` is a `hive://` or `glue://` URL.
    pub fn find(storage: &Storage, text: &str) -> Result<Option<Self>> {
        let Some(address) = Address::parse(text)? else {
            return Ok(None);
        };
        let mut catalog = address.connect(storage)?;
        let Some(table) = catalog.table()? else {
            return Err(Error::refused(format_args!(
                "{} has no table {}; check the name, or declare it first with CREATE TABLE",
                catalog.describe(),
                address.name()
            )));
        };
        refusals::require_plain(&address, &table)?;
        Self::new(storage, address, table).map(Some)
    }

    fn new(storage: &Storage, address: Address, table: Table) -> Result<Self> {
        let root = storage
            .locate(&location_of(&table))
            .map_err(|error| error.at(&address))?;
        Ok(Self {
            address,
            root,
            projection: Projection::of(storage, &table)?,
            table,
            storage: storage.clone(),
        })
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Catalog>> {
        self.address.connect(&self.storage)
    }

    /// A table whose files may be rewritten.
    pub fn find_changeable(storage: &Storage, text: &str) -> Result<Option<Self>> {
        let found = Self::find(storage, text)?;
        if let Some(found) = &found {
            refusals::require_unskewed(&found.address, &found.table.definition)?;
        }
        Ok(found)
    }

    /// `None` unless the table exists and is in the folder `root`.
    pub(super) fn fetch_at(
        storage: &Storage,
        address: &Address,
        root: &Location,
        catalog: &mut dyn Catalog,
    ) -> Result<Option<Self>> {
        let Some(table) = catalog.table()? else {
            return Ok(None);
        };
        let found = Self::new(storage, address.clone(), table)?;
        Ok(Some(found).filter(|found| found.is_at(root)))
    }

    pub(super) fn fetch_again(&self, catalog: &mut dyn Catalog) -> Result<Option<Self>> {
        let now = Self::fetch_at(&self.storage, &self.address, &self.root, catalog)?;
        if let Some(now) = &now {
            refusals::require_plain(&self.address, &now.table)?;
        }
        Ok(now)
    }

    pub fn file_settings(&self) -> Result<FileSettings> {
        FileSettings::of(&self.table, &self.table.definition)
            .map_err(|error| error.at(&self.address))
    }

    /// `None` for a table without buckets.
    pub fn buckets(&self) -> Result<Option<BucketLayout>> {
        buckets::layout(&self.table.definition).map_err(|error| error.at(&self.address))
    }

    /// Whether Spark reads the table by its own code and schema (`USING parquet`), not by a serde.
    pub fn is_spark_source(&self) -> bool {
        spark_schema::provider(&self.table.definition.parameters).is_some()
    }

    /// The data columns, and the partition columns.
    pub fn columns(&self) -> Result<(Vec<Column>, Vec<Column>)> {
        let parameters = &self.table.definition.parameters;
        let mut partition = self.table.partition_columns.clone();
        let of_spark =
            spark_schema::columns(parameters).map_err(|error| error.at(&self.address))?;
        let Some(mut data) = of_spark.filter(|_| self.is_spark_source()) else {
            return Ok((self.table.definition.columns.clone(), partition));
        };
        // Spark's schema has the partition columns too, in their true letter case and types.
        for column in &mut partition {
            if let Some(index) = data
                .iter()
                .position(|other| same_name(&other.name, &column.name))
            {
                *column = data.remove(index);
            }
        }
        Ok((data, partition))
    }

    pub fn is_at(&self, root: &Location) -> bool {
        self.root.to_string() == root.to_string()
    }

    /// Those of the named partitions that exist, by name.
    pub(super) fn partitions(
        &self,
        catalog: &mut dyn Catalog,
        names: &[String],
    ) -> Result<HashMap<String, Partition>> {
        let named =
            |partition: Partition| (self.table.partition_name(&partition.values), partition);
        Ok(catalog
            .partitions(&self.table, names)?
            .into_iter()
            .map(named)
            .collect())
    }

    pub(super) fn locate(&self, partition: &Partition) -> Result<Location> {
        if partition.definition.location.is_empty() {
            return Err(Error::refused(format_args!(
                "the partition {} of {} has no location, or several; give it one",
                self.table.partition_name(&partition.values),
                self.address
            )));
        }
        self.storage.locate(&partition.definition.location)
    }

    /// Relative to the table's folder if it is inside, and absolute otherwise. `None` in another store.
    pub(super) fn folder_of(&self, partition: &Partition) -> Result<Option<String>> {
        Ok(self.folder_at(&self.locate(partition)?))
    }

    pub(super) fn folder_at(&self, location: &Location) -> Option<String> {
        if location.store.origin() != self.root.store.origin() {
            return None;
        }
        let inside = location
            .path
            .strip_prefix(&format!("{}/", self.root.path.trim_end_matches('/')));
        Some(inside.unwrap_or(&location.path).to_owned())
    }

    /// In the catalog's own spelling of the store, such as `s3a://`.
    pub(super) fn new_partition(
        &self,
        catalog: &dyn Catalog,
        values: &[String],
        folder: &str,
    ) -> Result<Partition> {
        let location = format!(
            "{}/{folder}",
            location_of(&self.table).trim_end_matches('/')
        );
        catalog.new_partition(&self.table, values, &location)
    }

    /// The values of the new partition in this folder, which spells them.
    pub(super) fn values_in(&self, folder: &str) -> Vec<String> {
        let projection = self.projection.as_ref();
        let projected =
            projection.and_then(|projection| projection.values_in(&self.root.join(folder)));
        projected.unwrap_or_else(|| partition_values(folder))
    }

    /// Whether two readings of a table agree on all that says where its rows are, and how to read them.
    pub(super) fn is_laid_out_like(&self, other: &Self) -> Result<bool> {
        let (definition, others) = (&self.table.definition, &other.table.definition);
        Ok(self.columns()? == other.columns()?
            && self.file_settings()? == other.file_settings()?
            && self.buckets()? == other.buckets()?
            && projection::settings(definition).eq(projection::settings(others)))
    }

    /// Refuses a partition whose files would be misread with the table's settings.
    pub(super) fn require_like_table(&self, partition: &Partition) -> Result<()> {
        let name = format!(
            "the partition {} of {}",
            self.table.partition_name(&partition.values),
            self.address
        );
        let own = FileSettings::of(&self.table, &partition.definition)
            .map_err(|error| error.at(&name))?;
        if own != self.file_settings()? {
            return Err(Error::refused(format_args!(
                "{name} has another format or other serde settings than its table; \
                 rewrite it with INSERT OVERWRITE, or leave it out with --partitions"
            )));
        }
        Ok(())
    }

    /// Every partition with its folder, wherever that is, in the order of their names.
    pub fn all_partitions(&self) -> Result<Vec<(Location, Vec<String>)>> {
        if self.table.partition_columns.is_empty() {
            return Ok(vec![(self.root.clone(), Vec::new())]);
        }
        let mut catalog = self.connect()?;
        let names = catalog.partition_names(&self.table)?;
        let mut partitions = Vec::from_iter(self.partitions(&mut *catalog, &names)?);
        partitions.sort_by(|a, b| a.0.cmp(&b.0));
        let place = |(_, partition): &(String, Partition)| {
            self.require_like_table(partition)?;
            Ok((self.locate(partition)?, partition.values.clone()))
        };
        partitions.iter().map(place).collect()
    }
}

/// Spark keeps the location of its own kind of table in a serde parameter, and may give Hive a stand-in.
fn location_of(table: &Table) -> String {
    let definition = &table.definition;
    let of_spark = spark_schema::provider(&definition.parameters).and_then(|_| {
        definition
            .serde_parameters
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("path"))
    });
    of_spark.map_or_else(|| definition.location.clone(), |(_, path)| path.clone())
}
