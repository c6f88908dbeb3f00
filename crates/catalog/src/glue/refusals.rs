//! Entries that only Glue has, and whose files keepone must not take for their rows.

use keepone_base::{Error, Result};
use serde_json::Value;

use super::GlueAddress;
use super::records::{has_more_locations, text};

pub fn require_plain(address: &GlueAddress, table: &Value) -> Result<()> {
    let target = &table["TargetTable"];
    if target.is_object() {
        let part = |name: &str| target[name].as_str().map(str::to_owned);
        let target = GlueAddress {
            region: part("Region").or(address.region.clone()),
            account: part("CatalogId"),
            database: text(&target["DatabaseName"]).to_owned(),
            table: text(&target["Name"]).to_owned(),
        };
        return Err(Error::refused(format_args!(
            "{address} is a resource link; name its target, {target}"
        )));
    }
    let kind = if text(&table["TableType"]).eq_ignore_ascii_case("GOVERNED") {
        "a governed table of Lake Formation, whose files alone are not its rows"
    } else if table["IsMultiDialectView"] == true || table["IsMaterializedView"] == true {
        "a view"
    } else if table["FederatedTable"].is_object() {
        "a federated table, which another catalog keeps"
    } else if table["StorageDescriptor"]["SchemaReference"].is_object() {
        "a table whose columns are in the schema registry"
    } else if has_more_locations(table) {
        "a table with additional locations, which only some engines read"
    } else {
        return Ok(());
    };
    Err(Error::refused(format_args!(
        "{address} is {kind}; use its own engine"
    )))
}
