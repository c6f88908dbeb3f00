//! A table's entry in the metastore, and where its partitions are.

use std::collections::HashMap;

use keepone_base::{Error, Result};
use keepone_metastore::{Address, Client, Column, Partition, Table};
use keepone_options::BucketLayout;
use keepone_runtime::Storage;
use keepone_store::Location;
use keepone_values::same_name;

use crate::serde_settings::FileSettings;
use crate::{buckets, folder_name, refusals, spark_schema};

pub struct CatalogTable {
    pub address: Address,
    pub root: Location,
    pub(super) table: Table,
    pub(super) storage: Storage,
}

impl CatalogTable {
    /// A table to read. `None` unless `text` is a `hive://` URL.
    pub fn find(storage: &Storage, text: &str) -> Result<Option<Self>> {
        let Some(address) = Address::parse(text)? else {
            return Ok(None);
        };
        let Some(table) = Client::new(&address, storage.options()?)?.table()? else {
            return Err(Error::refused(format_args!(
                "the metastore has no table {}.{}; check the name, or declare it first with CREATE TABLE",
                address.database, address.table
            )));
        };
        refusals::require_plain(&address, &table)?;
        let root = storage
            .locate(&location_of(&table))
            .map_err(|error| error.at(&address))?;
        Ok(Some(Self {
            address,
            root,
            table,
            storage: storage.clone(),
        }))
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
        client: &mut Client,
    ) -> Result<Option<Self>> {
        let Some(table) = client.table()? else {
            return Ok(None);
        };
        let found = Self {
            address: address.clone(),
            root: storage.locate(&location_of(&table))?,
            table,
            storage: storage.clone(),
        };
        Ok(Some(found).filter(|found| found.is_at(root)))
    }

    pub(super) fn fetch_again(&self, client: &mut Client) -> Result<Option<Self>> {
        let now = Self::fetch_at(&self.storage, &self.address, &self.root, client)?;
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
        spark_schema::provider(&self.table.definition.parameters()).is_some()
    }

    /// The data columns, and the partition columns.
    pub fn columns(&self) -> Result<(Vec<Column>, Vec<Column>)> {
        let parameters = self.table.definition.parameters();
        let mut partition = self.table.partition_columns();
        let of_spark =
            spark_schema::columns(&parameters).map_err(|error| error.at(&self.address))?;
        let Some(mut data) = of_spark.filter(|_| self.is_spark_source()) else {
            return Ok((self.table.definition.columns(), partition));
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

    /// What the metastore calls the partition with these values.
    pub(super) fn partition_name(&self, values: &[String]) -> String {
        let level = |(column, value): (Column, &String)| {
            format!(
                "{}={}",
                folder_name::escape(&column.name.to_lowercase()),
                folder_name::escape(value)
            )
        };
        self.table
            .partition_columns()
            .into_iter()
            .zip(values)
            .map(level)
            .collect::<Vec<_>>()
            .join("/")
    }

    /// Those of the named partitions that exist, by name.
    pub(super) fn partitions(
        &self,
        client: &mut Client,
        names: &[String],
    ) -> Result<HashMap<String, Partition>> {
        let named = |partition: Partition| (self.partition_name(&partition.values()), partition);
        Ok(client.partitions(names)?.into_iter().map(named).collect())
    }

    pub(super) fn locate(&self, partition: &Partition) -> Result<Location> {
        self.storage.locate(partition.definition.location())
    }

    /// Relative to the table's folder if it is inside, and absolute otherwise. `None` in another store.
    pub(super) fn folder_of(&self, partition: &Partition) -> Result<Option<String>> {
        let location = self.locate(partition)?;
        if location.store.origin() != self.root.store.origin() {
            return Ok(None);
        }
        let inside = location
            .path
            .strip_prefix(&format!("{}/", self.root.path.trim_end_matches('/')));
        Ok(Some(inside.unwrap_or(&location.path).to_owned()))
    }

    /// In the metastore's own spelling of the store, such as `s3a://`.
    pub(super) fn new_partition(&self, values: &[String], folder: &str) -> Partition {
        self.table.new_partition(
            values,
            &format!(
                "{}/{folder}",
                location_of(&self.table).trim_end_matches('/')
            ),
        )
    }

    /// Refuses a partition whose files would be misread with the table's settings.
    pub(super) fn require_like_table(&self, partition: &Partition) -> Result<()> {
        let name = format!(
            "the partition {} of {}",
            self.partition_name(&partition.values()),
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
        if self.table.partition_columns().is_empty() {
            return Ok(vec![(self.root.clone(), Vec::new())]);
        }
        let mut client = Client::new(&self.address, self.storage.options()?)?;
        let names = client.partition_names()?;
        let mut partitions = Vec::from_iter(self.partitions(&mut client, &names)?);
        partitions.sort_by(|a, b| a.0.cmp(&b.0));
        let place = |(_, partition): &(String, Partition)| {
            self.require_like_table(partition)?;
            Ok((self.locate(partition)?, partition.values()))
        };
        partitions.iter().map(place).collect()
    }
}

/// Spark keeps the location of its own kind of table in a serde parameter, and may give Hive a stand-in.
fn location_of(table: &Table) -> String {
    let definition = &table.definition;
    let of_spark = spark_schema::provider(&definition.parameters()).and_then(|_| {
        definition
            .serde_parameters()
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("path"))
    });
    of_spark.map_or_else(|| definition.location().to_owned(), |(_, path)| path)
}
