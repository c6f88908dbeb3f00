//! Glue's JSON for tables and partitions.

use std::time::{SystemTime, UNIX_EPOCH};

use keepone_base::{Error, Result};
use serde_json::{Value, json};

use crate::objects::{Column, Definition, Parameters, Partition};
use crate::statistics::{self, LAST_CHANGE};

/// What Glue tells of a table or a partition, and does not take back. All else is sent as it came.
const READ_ONLY: [&str; 14] = [
    "CatalogId",
    "CreateTime",
    "CreatedBy",
    "CreationTime",
    "DatabaseName",
    "IcebergTableMetadata",
    "IsMaterializedView",
    "IsMultiDialectView",
    "IsRegisteredWithLakeFormation",
    "RLSProperties",
    "Status",
    "TableName",
    "UpdateTime",
    "VersionId",
];

const STORAGE: &str = "StorageDescriptor";
const PARAMETERS: &str = "Parameters";

/// Empty where the value is absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty where the value is absent.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(value: &Value) -> Vec<String> {
    list(value)
        .iter()
        .map(|item| text(item).to_owned())
        .collect()
}

pub fn columns(value: &Value) -> Vec<Column> {
    let column = |column: &Value| Column {
        name: text(&column["Name"]).to_owned(),
        hive_type: text(&column["Type"]).to_owned(),
    };
    list(value).iter().map(column).collect()
}

fn parameters(value: &Value) -> Parameters {
    let entries = value.as_object().into_iter().flatten();
    entries
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        .collect()
}

pub fn definition(entry: &Value) -> Definition {
    let storage = &entry[STORAGE];
    let bucket_count = storage["NumberOfBuckets"].as_u64();
    let sort_column = |term: &Value| (text(&term["Column"]).to_owned(), term["SortOrder"] == 0);
    Definition {
        columns: columns(&storage["Columns"]),
        parameters: parameters(&entry[PARAMETERS]),
        location: text(&storage["Location"]).to_owned(),
        input_format: text(&storage["InputFormat"]).to_owned(),
        serde: text(&storage["SerdeInfo"]["SerializationLibrary"]).to_owned(),
        serde_parameters: parameters(&storage["SerdeInfo"][PARAMETERS]),
        bucket_count: bucket_count
            .and_then(|count| count.try_into().ok())
            .filter(|&count| count > 0),
        bucket_columns: texts(&storage["BucketColumns"]),
        sort_columns: list(&storage["SortColumns"])
            .iter()
            .map(sort_column)
            .collect(),
        has_skew_folders: storage["StoredAsSubDirectories"] == true,
    }
}

/// Whether a table or a partition has files in further folders, which only some engines read.
pub fn has_more_locations(entry: &Value) -> bool {
    !list(&entry[STORAGE]["AdditionalLocations"]).is_empty()
}

pub fn partition(entry: &Value) -> Partition {
    Partition {
        values: texts(&entry["Values"]),
        definition: definition(entry),
        record: entry.to_string().into_bytes(),
    }
}

/// A partition that is stored as the table is.
pub fn new_partition(table: &Value, values: &[String], location: &str) -> Partition {
    let mut storage = table[STORAGE].as_object().cloned().unwrap_or_default();
    storage.insert("Location".to_owned(), json!(location));
    partition(&json!({"Values": values, STORAGE: storage, PARAMETERS: {}}))
}

pub fn parse(record: &[u8]) -> Result<Value> {
    let entry = serde_json::from_slice(record).ok();
    let entry = entry.filter(|entry: &Value| entry[STORAGE].is_object());
    entry.ok_or_else(|| Error::refused("a saved entry of Glue's is damaged"))
}

/// Whether storing the definition would change more than the time of the last change.
pub fn differs(entry: &Value, changed: &Definition) -> bool {
    let without_time = |mut definition: Definition| {
        definition.parameters.remove(LAST_CHANGE);
        definition
    };
    without_time(definition(entry)) != without_time(changed.clone())
}

/// The `TableInput` or `PartitionInput` that gives an entry these columns and parameters.
pub fn input(mut entry: Value, changed: &Definition) -> Value {
    let stored = definition(&entry);
    if stored.columns != changed.columns {
        entry[STORAGE]["Columns"] = with_comments(&changed.columns, &entry[STORAGE]["Columns"]);
    }
    if stored.parameters != changed.parameters {
        entry[PARAMETERS] = json!(changed.parameters);
    }
    // A metastore stamps the time itself, but Glue leaves that to its clients.
    if stored.parameters.contains_key(LAST_CHANGE) {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        entry[PARAMETERS][LAST_CHANGE] = json!(now.as_secs().to_string());
    }
    // A crawler keeps a second copy of its statistics there.
    if !statistics::has_any(changed)
        && let Some(Value::Object(copy)) = entry[STORAGE].get_mut(PARAMETERS)
    {
        copy.retain(|name, _| !statistics::is_statistic(name));
    }
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|name, _| !READ_ONLY.contains(&name.as_str()));
    }
    entry
}

/// A column that stays keeps its comment, and whatever else it had.
fn with_comments(columns: &[Column], old: &Value) -> Value {
    let describe = |column: &Column| {
        let old = list(old).iter().find(|old| old["Name"] == column.name);
        let mut described = old.cloned().unwrap_or_else(|| json!({"Name": column.name}));
        described["Type"] = json!(column.hive_type);
        described
    };
    columns.iter().map(describe).collect()
}
