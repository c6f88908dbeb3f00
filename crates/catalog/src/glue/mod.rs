//! AWS Glue's Data Catalog as a catalog.

mod address;
mod records;
mod refusals;
mod requests;

use keepone_base::parallel::{self, Threads};
use keepone_base::{Error, Result};
use keepone_runtime::Storage;
use keepone_values::quoted;
use serde_json::{Value, json};

pub use self::address::GlueAddress;
use self::records::{list, text, texts};
use self::requests::{Batch, CHANGED_MEANWHILE, EXISTS, NOT_FOUND, Requests};
use crate::address::Address;
use crate::catalog::Catalog;
use crate::objects::{Partition, Table, partition_values};
use crate::projection::{self, Projection};

// Glue's limits.
const PARTITIONS_PER_READ: usize = 1000;
const COLUMNS_PER_READ: usize = 100;
const LONGEST_VALUE: usize = 1024;
const CREATE: Batch = Batch {
    action: "BatchCreatePartition",
    items: "PartitionInputList",
    most_items: 100,
    values_in_item: "Values",
    values_in_error: "PartitionValues",
    harmless: EXISTS,
};
const UPDATE: Batch = Batch {
    action: "BatchUpdatePartition",
    items: "Entries",
    most_items: 100,
    values_in_item: "PartitionValueList",
    values_in_error: "PartitionValueList",
    harmless: NOT_FOUND,
};
const DELETE: Batch = Batch {
    action: "BatchDeletePartition",
    items: "PartitionsToDelete",
    most_items: 25,
    values_in_item: "Values",
    values_in_error: "PartitionValues",
    harmless: NOT_FOUND,
};

/// Statistics take a request for each partition. More at once would only be throttled.
const REQUESTS_AT_ONCE: usize = 8;

pub struct Glue {
    requests: Requests,
    storage: Storage,
}

impl Glue {
    pub fn new(address: &GlueAddress, storage: &Storage) -> Result<Self> {
        let requests = Requests {
            service: storage.glue(address.region.as_deref())?,
            address: address.clone(),
        };
        Ok(Self {
            requests,
            storage: storage.clone(),
        })
    }

    /// With the region and the account, so that a run with other settings finds the same table.
    fn full_address(&self, table: &Value) -> GlueAddress {
        let mut full = self.requests.address.clone();
        let region = self.requests.service.region();
        if address::is_region(region) {
            full.region = Some(region.to_owned());
        }
        // Through a link to another account's database, both of these are that account's.
        if let (Some(account), Some(database)) =
            (table["CatalogId"].as_str(), table["DatabaseName"].as_str())
            && address::is_account(account)
        {
            full.account = Some(account.to_owned());
            full.database = database.to_owned();
        }
        full
    }

    /// The list that a reply must have. Taking a missing one for empty would hide partitions.
    fn partitions_in<'a>(&self, action: &str, reply: &'a Value) -> Result<&'a [Value]> {
        match reply["Partitions"].as_array() {
            Some(partitions) => Ok(partitions),
            None => Err(self
                .requests
                .failed(action, "its reply lacks the partitions")),
        }
    }

    /// Glue leaves some keys unanswered when the reply would be large, or it is busy.
    fn get_partitions(&self, mut keys: Vec<Value>, found: &mut Vec<Partition>) -> Result<()> {
        const ACTION: &str = "BatchGetPartition";
        let mut patience = self.requests.patience();
        while !keys.is_empty() {
            let request = self.requests.about_table(json!({"PartitionsToGet": keys}));
            let reply = self.requests.call(ACTION, request)?;
            let unanswered = list(&reply["UnprocessedKeys"]);
            if unanswered.len() >= keys.len() {
                if !patience.pause() {
                    return Err(self
                        .requests
                        .failed(ACTION, "it keeps leaving partitions unprocessed"));
                }
                continue;
            }
            for entry in self.partitions_in(ACTION, &reply)? {
                let mut partition = records::partition(entry);
                // Without one whole location, a run that needs the partition refuses it.
                if records::has_more_locations(entry) {
                    partition.definition.location.clear();
                }
                found.push(partition);
            }
            keys = unanswered.to_vec();
            patience = self.requests.patience();
        }
        Ok(())
    }

    /// Those of the table if there are no `values`, and else those of that partition.
    fn delete_column_statistics(&self, table: &Table, values: Option<&[String]>) -> Result<()> {
        let owner = if values.is_some() {
            "Partition"
        } else {
            "Table"
        };
        let call = |verb: &str, mut fields: Value| {
            if let Some(values) = values {
                fields["PartitionValues"] = json!(values);
            }
            let action = format!("{verb}ColumnStatisticsFor{owner}");
            self.requests
                .call_if_possible(&action, self.requests.about_table(fields))
        };
        for columns in table.definition.columns.chunks(COLUMNS_PER_READ) {
            let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
            let reply = call("Get", json!({"ColumnNames": names}))?.unwrap_or_default();
            for statistics in list(&reply["ColumnStatisticsList"]) {
                call("Delete", json!({"ColumnName": statistics["ColumnName"]}))?;
            }
        }
        Ok(())
    }
}

impl Catalog for Glue {
    fn describe(&self) -> String {
        format!("Glue in {}", self.requests.service.region())
    }

    fn table(&mut self) -> Result<Option<Table>> {
        const ACTION: &str = "GetTable";
        let address = &self.requests.address;
        let request = json!({"Name": address.table});
        let Some(reply) = self.requests.call_expecting(ACTION, request, NOT_FOUND)? else {
            return Ok(None);
        };
        let table = &reply["Table"];
        if text(&table["Name"]).is_empty() {
            return Err(self.requests.failed(ACTION, "its reply lacks the table"));
        }
        refusals::require_plain(address, table)?;

        let definition = records::definition(table);
        let partition_columns = records::columns(&table["PartitionKeys"]);
        Ok(Some(Table {
            full_address: Address::Glue(self.full_address(table)),
            kind: text(&table["TableType"]).to_owned(),
            is_projected: !partition_columns.is_empty() && projection::is_enabled(&definition),
            partition_columns,
            definition,
            record: table.to_string().into_bytes(),
        }))
    }

    fn alter_table(&mut self, table: &Table) -> Result<()> {
        let entry = records::parse(&table.record)?;
        // Each update adds a version, and a table may have only so many.
        if !records::differs(&entry, &table.definition) {
            return Ok(());
        }
        let mut request = json!({});
        if let Some(version) = entry["VersionId"].as_str() {
            request["VersionId"] = json!(version);
        }
        request["TableInput"] = records::input(entry, &table.definition);
        match self
            .requests
            .call_expecting("UpdateTable", request, CHANGED_MEANWHILE)?
        {
            Some(_) => Ok(()),
            None => Err(Error::conflict(format_args!(
                "another program changed {} meanwhile",
                self.requests.address
            ))),
        }
    }

    /// Glue checks no types.
    fn allow_any_type_change(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn objection_to(&mut self, _table: &Table, new: &[&[String]]) -> Result<Option<String>> {
        // A partition index has no room for these three characters.
        let is_unfit = |value: &&String| {
            value.is_empty()
                || value.chars().count() > LONGEST_VALUE
                || value.contains(['\0', '\x01', '\x02'])
        };
        let unfit = new.iter().copied().flatten().find(is_unfit);
        Ok(unfit.map(|value| {
            format!(
                "it cannot hold the value {}; change such values with --derive",
                quoted(value)
            )
        }))
    }

    fn partition_names(&mut self, table: &Table) -> Result<Vec<String>> {
        const ACTION: &str = "GetPartitions";
        if let Some(projection) = Projection::of(&self.storage, table)? {
            let all = projection.list()?;
            return Ok(all
                .iter()
                .map(|values| table.partition_name(values))
                .collect());
        }
        let first_page = json!({"ExcludeColumnSchema": true, "MaxResults": PARTITIONS_PER_READ});
        let mut request = self.requests.about_table(first_page);
        let mut names = Vec::new();
        loop {
            let reply = self.requests.call(ACTION, request.clone())?;
            for entry in self.partitions_in(ACTION, &reply)? {
                let values = texts(&entry["Values"]);
                if values.len() != table.partition_columns.len() {
                    return Err(Error::refused(format_args!(
                        "the partition {} of {} has not one value for each partition column; delete it in Glue",
                        entry["Values"], self.requests.address
                    )));
                }
                names.push(table.partition_name(&values));
            }
            // A page may be empty, and yet not the last.
            if text(&reply["NextToken"]).is_empty() {
                break;
            }
            request["NextToken"] = reply["NextToken"].clone();
        }
        // Pages may overlap while another program adds partitions.
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn partitions(&mut self, table: &Table, names: &[String]) -> Result<Vec<Partition>> {
        let mut found = Vec::new();
        if let Some(projection) = Projection::of(&self.storage, table)? {
            let entry = records::parse(&table.record)?;
            for values in names.iter().map(|name| partition_values(name)) {
                if let Some(location) = projection.locate(&values) {
                    found.push(records::new_partition(
                        &entry,
                        &values,
                        &location.to_string(),
                    ));
                }
            }
            return Ok(found);
        }
        for names in names.chunks(PARTITIONS_PER_READ) {
            let key = |name: &String| json!({"Values": partition_values(name)});
            self.get_partitions(names.iter().map(key).collect(), &mut found)?;
        }
        Ok(found)
    }

    fn new_partition(&self, table: &Table, values: &[String], location: &str) -> Result<Partition> {
        let current = records::input(records::parse(&table.record)?, &table.definition);
        Ok(records::new_partition(&current, values, location))
    }

    fn restore_partition(&self, _table: &Table, record: &[u8]) -> Result<Partition> {
        Ok(records::partition(&records::parse(record)?))
    }

    fn add_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        let mut items = Vec::new();
        for partition in registered(table, partitions) {
            items.push(records::input(
                records::parse(&partition.record)?,
                &partition.definition,
            ));
        }
        self.requests.call_for_each(&CREATE, &items)
    }

    fn alter_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        let mut items = Vec::new();
        for partition in registered(table, partitions) {
            let entry = records::parse(&partition.record)?;
            // An update has no condition, so a needless one could overwrite another program's.
            if records::differs(&entry, &partition.definition) {
                let input = records::input(entry, &partition.definition);
                items
                    .push(json!({"PartitionValueList": partition.values, "PartitionInput": input}));
            }
        }
        self.requests.call_for_each(&UPDATE, &items)
    }

    fn drop_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        let key = |partition: &Partition| json!({"Values": partition.values});
        let items: Vec<Value> = registered(table, partitions).iter().map(key).collect();
        self.requests.call_for_each(&DELETE, &items)
    }

    fn clear_column_statistics(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        let of_table = self.delete_column_statistics(table, None);
        let of_partitions = parallel::map(
            Threads::Waiting(REQUESTS_AT_ONCE),
            registered(table, partitions),
            |partition| self.delete_column_statistics(table, Some(&partition.values)),
        );
        of_partitions.and(of_table)
    }
}

/// A projected partition has no entry to change.
fn registered<'a>(table: &Table, partitions: &'a [Partition]) -> &'a [Partition] {
    if table.is_projected { &[] } else { partitions }
}
