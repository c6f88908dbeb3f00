//! A Hive Metastore as a catalog.

use std::collections::HashMap;

use keepone_base::Result;
use keepone_metastore::{self as thrift, Client};
use keepone_runtime::Storage;
use keepone_values::quoted;

use crate::address::Address;
use crate::catalog::Catalog;
use crate::objects::{Definition, Partition, Table};

pub struct Hive {
    address: thrift::Address,
    client: Client,
}

impl Hive {
    pub fn new(address: &thrift::Address, storage: &Storage) -> Result<Self> {
        Ok(Self {
            address: address.clone(),
            client: Client::new(address, storage.options()?)?,
        })
    }

    /// The databases behind metastores often take `cc=us` and `cc=us ` for one name.
    fn confusable_names(&mut self, table: &Table, new: &[&[String]]) -> Result<Option<String>> {
        let new_names: Vec<String> = new
            .iter()
            .map(|values| table.partition_name(values))
            .collect();
        // Such a database also answers a question for one of them with the other.
        let registered = self.client.partitions(&new_names)?;
        let registered = registered
            .iter()
            .map(|partition| table.partition_name(&partition.values()));

        let mut by_trimmed_name = HashMap::new();
        for name in registered.chain(new_names.iter().cloned()) {
            let trimmed = name.trim_end_matches(' ').to_owned();
            if let Some(other) = by_trimmed_name.insert(trimmed, name.clone())
                && other != name
            {
                return Ok(Some(format!(
                    "it cannot tell {} and {} apart, as they differ only in spaces at the end; \
                     give them one spelling with --derive",
                    quoted(&name),
                    quoted(&other)
                )));
            }
        }
        Ok(None)
    }
}

impl Catalog for Hive {
    fn describe(&self) -> String {
        match &self.address.server {
            Some(server) => format!("the metastore at {server}"),
            None => "the metastore".to_owned(),
        }
    }

    fn table(&mut self) -> Result<Option<Table>> {
        let Some(table) = self.client.table()? else {
            return Ok(None);
        };
        Ok(Some(Table {
            full_address: Address::Hive(self.address.clone()),
            kind: table.kind().to_owned(),
            partition_columns: table.partition_columns(),
            is_projected: false,
            definition: read_definition(&table.definition),
            record: table.definition.to_bytes()?,
        }))
    }

    fn alter_table(&mut self, table: &Table) -> Result<()> {
        let mut altered = thrift::Table::from_bytes(&table.record)?;
        store_definition(&table.definition, &mut altered.definition);
        self.client.alter_table(&altered)
    }

    fn allow_any_type_change(&mut self) -> Result<bool> {
        self.client.allow_any_type_change()
    }

    fn objection_to(&mut self, table: &Table, new: &[&[String]]) -> Result<Option<String>> {
        // A metastore can be set to take only some characters in a partition's values.
        match self.client.objection_to_partition_values(&new.concat())? {
            Some(objection) => Ok(Some(format!(
                "{objection}; change such values with --derive"
            ))),
            None => self.confusable_names(table, new),
        }
    }

    fn partition_names(&mut self, _table: &Table) -> Result<Vec<String>> {
        self.client.partition_names()
    }

    fn partitions(&mut self, _table: &Table, names: &[String]) -> Result<Vec<Partition>> {
        let partitions = self.client.partitions(names)?;
        partitions.iter().map(read_partition).collect()
    }

    fn new_partition(&self, table: &Table, values: &[String], location: &str) -> Result<Partition> {
        let mut current = thrift::Table::from_bytes(&table.record)?;
        store_definition(&table.definition, &mut current.definition);
        read_partition(&current.new_partition(values, location))
    }

    fn restore_partition(&self, table: &Table, record: &[u8]) -> Result<Partition> {
        read_partition(&thrift::Table::from_bytes(&table.record)?.restore_partition(record)?)
    }

    fn add_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        self.client.add_partitions(&to_store(table, partitions)?)
    }

    fn alter_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        self.client.alter_partitions(&to_store(table, partitions)?)
    }

    fn drop_partitions(&mut self, _table: &Table, partitions: &[Partition]) -> Result<()> {
        for partition in partitions {
            self.client.drop_partition(&partition.values)?;
        }
        Ok(())
    }

    /// Hive trusts them only while the parameter `COLUMN_STATS_ACCURATE` says so.
    fn clear_column_statistics(&mut self, _table: &Table, _partitions: &[Partition]) -> Result<()> {
        Ok(())
    }
}

fn read_partition(partition: &thrift::Partition) -> Result<Partition> {
    Ok(Partition {
        values: partition.values(),
        definition: read_definition(&partition.definition),
        record: partition.definition.to_bytes()?,
    })
}

fn read_definition(stored: &thrift::Definition) -> Definition {
    Definition {
        columns: stored.columns(),
        parameters: stored.parameters(),
        location: stored.location().to_owned(),
        input_format: stored.input_format().to_owned(),
        serde: stored.serde().to_owned(),
        serde_parameters: stored.serde_parameters(),
        bucket_count: stored.bucket_count(),
        bucket_columns: stored.bucket_columns(),
        sort_columns: stored.sort_columns(),
        has_skew_folders: stored.has_skew_folders(),
    }
}

fn store_definition(definition: &Definition, stored: &mut thrift::Definition) {
    stored.set_columns(&definition.columns);
    stored.set_parameters(&definition.parameters);
}

fn to_store(table: &Table, partitions: &[Partition]) -> Result<Vec<thrift::Partition>> {
    let table = thrift::Table::from_bytes(&table.record)?;
    let altered = |partition: &Partition| {
        let mut altered = table.restore_partition(&partition.record)?;
        store_definition(&partition.definition, &mut altered.definition);
        Ok(altered)
    };
    partitions.iter().map(altered).collect()
}
