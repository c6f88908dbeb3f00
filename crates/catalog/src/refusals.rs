//! Tables that are more than their files, told by their entry in the catalog.

use std::fmt::Display;

use keepone_base::{Error, Result};

use super::spark_schema;
use crate::address::Address;
use crate::objects::{Definition, Table};

const OPEN_FORMATS: [(&str, &str); 4] = [
    ("iceberg", "an Apache Iceberg table"),
    ("delta", "a Delta Lake table"),
    ("hudi", "an Apache Hudi table"),
    ("paimon", "an Apache Paimon table"),
];

/// Refuses a table whose files alone are not its rows.
pub fn require_plain(address: &Address, table: &Table) -> Result<()> {
    let definition = &table.definition;
    let parameters = &definition.parameters;
    let get = |name: &str| {
        parameters
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let provider = spark_schema::provider(parameters);
    let handler = get("storage_handler");
    let signs = [
        get("table_type"),
        get("classification"),
        provider.as_ref(),
        handler,
    ]
    .into_iter()
    .flatten()
    .map(String::as_str);
    let signs: Vec<String> = signs
        .chain([definition.input_format.as_str()])
        .map(str::to_lowercase)
        .collect();
    let open_format = OPEN_FORMATS
        .iter()
        .find(|(word, _)| signs.iter().any(|sign| sign.contains(word)));

    let kind = if table.kind.ends_with("_VIEW") {
        return Err(Error::refused(format_args!(
            "{address} is a view; name the table that it reads"
        )));
    } else if get("transactional").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        "a transactional (Hive ACID) table".to_owned()
    } else if let Some((_, kind)) = open_format {
        (*kind).to_owned()
    } else if let Some(handler) = handler {
        format!("a table of the storage handler {handler}")
    } else if definition.location.is_empty() {
        "a table with no location".to_owned()
    } else if provider.is_some()
        && !table.partition_columns.is_empty()
        && get("spark.sql.partitionProvider").is_none_or(|tracker| tracker != "catalog")
    {
        return Err(Error::refused(format_args!(
            "Spark does not keep the partitions of {address} in the metastore; \
             run MSCK REPAIR TABLE in Spark, or name the table's folder"
        )));
    } else {
        return Ok(());
    };
    Err(Error::refused(format_args!(
        "{address} is {kind}, whose files alone are not its rows; use its own engine"
    )))
}

/// Refuses a table or a partition in which a row's folder depends on a data column.
pub fn require_unskewed(name: impl Display, definition: &Definition) -> Result<()> {
    if !definition.has_skew_folders {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "{name} is skewed and stored as directories, and queries would miss a row in the wrong file; use its own engine"
    )))
}
