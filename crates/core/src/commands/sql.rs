//! `sql`: finding the names and columns of the two tables, from options, files or a metastore.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{Error, Result};
use keepone_catalog::{Address, CatalogTable};
use keepone_commit::Access;
use keepone_options::settings::Settings;
use keepone_options::{Merge, Rule, TableFormat};
use keepone_sqlgen::{Described, Script, Sql, TableName};
use keepone_table::columns::position;
use keepone_table::{Columns, Description, OpenTable, open_session};
use keepone_values::{Zone, parse_columns};

use super::retry;
use crate::pinned::Pinned;
use crate::table::Table;

impl Table {
    /// Prints a merge, or with no staging table a dedupe, as a script. Changes nothing.
    ///
    /// With a `schema`, and a `location` that is a name such as `sales.orders`, it reads nothing either.
    pub fn sql(&self, sql: &Sql) -> Result<Script> {
        let sql = &with_pinned_options(self, sql)?;
        require_printable(&sql.rule)?;
        let table = describe_table(self, sql)?;
        let staging = match &sql.staging {
            Some(staging) => Some(describe_staging(self, staging, sql)?),
            None => None,
        };
        keepone_sqlgen::print(sql, self.partitions.as_ref(), table, staging)
    }
}

fn require_printable(rule: &Rule) -> Result<()> {
    let not_printed = Settings::given(rule, &Rule::pinned()).only(&["feed", "scd2"]);
    if not_printed.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "a script cannot do {}; use `keepone merge` or `keepone dedupe`",
        not_printed.as_flags()
    )))
}

/// Pinned options that a script has nothing for, and without which it would give other rows.
const NOT_PRINTED: [&str; 9] = [
    "window",
    "rejects",
    "remember_deletes",
    "delete_missing",
    "add_columns",
    "widen",
    "ignore_columns",
    "missing_columns",
    "max_removed",
];

/// `sql` with the table's settings, where it has any that can be read.
fn with_pinned_options(table: &Table, sql: &Sql) -> Result<Sql> {
    let is_name = !table.location.contains('/') && table.schema.is_some();
    // With a key, the script for a table in a metastore needs no right to its storage.
    let needs_no_storage = Address::parse(&table.location)?.is_some() && sql.rule.has_key();
    let mut pinned = Pinned::default();
    if !is_name && !needs_no_storage {
        pinned = retry::run(table, |runtime| {
            Pinned::of(&open_session(runtime, &table.options(), Access::Read)?.1)
        })?;
    }

    if pinned.settings.has("snapshots") {
        return Err(Error::refused(
            "the table has pinned --snapshots, which a script cannot publish; use `keepone merge` or \
             `keepone dedupe`",
        ));
    }

    let mut sql = sql.clone();
    if sql.staging.is_none() {
        sql.rule = pinned.rule(table, &sql.rule)?;
        return Ok(sql);
    }
    let not_printed = pinned.settings.only(&NOT_PRINTED);
    if !not_printed.is_empty() {
        return Err(Error::refused(format_args!(
            "the table has pinned {}, which a script cannot do; use `keepone merge`",
            not_printed.as_flags()
        )));
    }
    let mut merge = Merge::blank();
    merge.rule = sql.rule;
    merge.dedupe = sql.dedupe;
    merge.derive = sql.derive;
    merge.drop_when = sql.drop_when;
    merge.delete_when = sql.delete_when;
    merge.partial = sql.partial;

    let merge = pinned.merge(table, &merge)?;
    if merge.remember_deletes.is_some() {
        return Err(Error::refused(
            "the table has --remember-deletes, which a script cannot do; use `keepone merge`",
        ));
    }
    sql.rule = merge.rule;
    sql.dedupe = merge.dedupe;
    sql.derive = merge.derive;
    sql.drop_when = merge.drop_when;
    sql.delete_when = merge.delete_when;
    sql.partial = merge.partial;
    Ok(sql)
}

fn describe_table(table: &Table, sql: &Sql) -> Result<Described> {
    let name = match &sql.name {
        Some(name) => TableName::parse(name).map_err(|error| error.at("--name"))?,
        None => last_name(&table.location)
            .map_err(|error| error.with_outcome("give that with --name"))?,
    };
    if table.location.contains('/') {
        return describe_stored(table, name);
    }
    if table.schema.is_some() {
        let description = Description::resolve(&table.options(), &BTreeMap::new())?;
        return Ok(from_description(name, &description));
    }
    // A bare word may also be a folder.
    describe_stored(table, name).map_err(|error| {
        error.with_outcome(
            "to print a script from a description alone, give --schema and --partition-by",
        )
    })
}

fn describe_stored(table: &Table, name: TableName) -> Result<Described> {
    let Some(mut in_catalog) = find_in_catalog(table, &table.location)? else {
        return retry::on_existing(table, Access::Read, |runtime, options, opened| {
            from_files(
                name.clone(),
                &OpenTable::existing(runtime, options, opened)?,
            )
        });
    };
    if table.schema.is_some() || table.partition_by.is_some() {
        return Err(Error::refused(
            "the metastore has this table's columns; leave out --schema and --partition-by, or give a name for the URL",
        ));
    }
    in_catalog.resolve_zone(&table.options(), &BTreeMap::new())?;
    Ok(from_description(name, &in_catalog))
}

fn describe_staging(table: &Table, staging: &str, sql: &Sql) -> Result<Described> {
    let name = match Address::parse(staging)? {
        Some(_) => last_name(staging),
        None => TableName::parse(staging),
    };
    let name = name.map_err(|error| error.at("the staging table"))?;

    let mut fields = Vec::new();
    if let Some(definitions) = &sql.staging_schema {
        let columns = parse_columns(definitions).map_err(|error| error.at("--staging-schema"))?;
        for (name, data_type) in columns {
            fields.push(field(&name, data_type.unwrap_or(DataType::Null)));
        }
    } else if let Some(description) = find_in_catalog(table, staging)? {
        fields = [description.schema, description.partition_by].concat();
    }
    Ok(Described {
        name,
        columns: Columns::new(fields, &[]),
        format: None,
        zone: Zone::UTC,
        buckets: None,
    })
}

/// `None` unless `url` is a `hive://` or `glue://` URL.
fn find_in_catalog(table: &Table, url: &str) -> Result<Option<Description>> {
    let found = retry::run(table, |runtime| CatalogTable::find(&runtime.storage, url))?;
    found.as_ref().map(Description::of_catalog).transpose()
}

fn from_description(name: TableName, description: &Description) -> Described {
    let mut data = description.declared_columns();
    data.retain(|column| position(&description.partition_by, column.name()).is_none());

    // --schema may have the type that --partition-by leaves out.
    let typed = |column: &FieldRef| match position(&description.schema, column.name()) {
        Some(index) if column.data_type().is_null() => description.schema[index].clone(),
        _ => column.clone(),
    };
    let partition: Vec<FieldRef> = description.partition_by.iter().map(typed).collect();
    Described {
        name,
        columns: Columns::new(data, &partition),
        format: description.format,
        zone: description.time_zone(),
        buckets: description.bucket_layout(),
    }
}

fn from_files(name: TableName, table: &OpenTable) -> Result<Described> {
    let description = &table.description;
    let newest = table.newest_file()?;
    let mut data = table.data_columns(&Vec::from_iter(&newest))?;
    // A header has names, but only the engine knows the types.
    if description.format == Some(TableFormat::Csv) && description.schema.is_empty() {
        for column in &mut data {
            *column = field(column.name(), DataType::Null);
        }
    }
    Ok(Described {
        name,
        columns: Columns::new(data, &table.partition_columns),
        format: Some(table.file_format()?),
        zone: description.time_zone(),
        buckets: description.bucket_layout(),
    })
}

/// What the engine probably calls the table at this location.
fn last_name(location: &str) -> Result<TableName> {
    match Address::parse(location)? {
        Some(address) => TableName::parse(&address.name()),
        None => TableName::parse(keepone_store::path::name(location.trim_end_matches('/'))),
    }
}

fn field(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}
