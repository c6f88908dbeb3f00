//! A version as an Iceberg table of format version 2, laid out as a table without a catalog is.

mod avro;
mod manifests;

use serde_json::{Value as Json, json};

pub use self::manifests::{Listing, manifest, manifest_list};
use crate::folders::{METADATA, ROOT, Rendered};
use crate::schema::Schema;
use crate::types::{Column, Type};
use crate::version::{Summary, Version};

/// The most snapshots that one metadata file lists. Each commit writes it whole, so there must be a
/// limit. Older ones stay readable through their own metadata files.
pub const LISTED_SNAPSHOTS: usize = 100;

/// The one file that is ever overwritten.
pub const HINT: &str = "snapshots/metadata/version-hint.text";

const FIRST_PARTITION_ID: i32 = 1000;

/// What writers have called the element of a Parquet list, and the level above it.
const ELEMENT_NAMES: [&str; 6] = ["element", "item", "array", "array_element", "bag", "list"];

pub fn metadata_path(number: u64) -> String {
    format!("{METADATA}/v{number}.metadata.json")
}

/// The number of the version that a metadata file belongs to.
pub fn number_of(name: &str) -> Option<u64> {
    let (digits, _) = name.strip_prefix('v')?.split_once('.')?;
    digits.parse().ok()
}

pub fn hint(version: &Version) -> Rendered {
    Rendered {
        path: HINT.to_owned(),
        bytes: version.number.to_string().into_bytes(),
    }
}

/// Iceberg's paths are absolute, and are not percent-encoded.
fn url_of(version: &Version, path: &str) -> String {
    let location = &version.location;
    // In a URL these two would end the path.
    let is_local = location.starts_with('/') && !location.contains(['#', '?']);
    let scheme = if is_local { "file://" } else { "" };
    format!("{scheme}{location}{}", &path[ROOT.len()..])
}

/// The file that announces a version.
pub fn metadata(version: &Version) -> Rendered {
    let history = &version.history;
    let parents = [None].into_iter().chain(history.iter().map(Some));
    let snapshots = history.iter().zip(parents);
    let snapshots = snapshots.map(|(summary, parent)| snapshot(version, summary, parent));
    let log = history
        .iter()
        .map(|past| json!({ "timestamp-ms": past.time, "snapshot-id": past.number }));
    let partitions = version.partition_columns().len() as i32;
    let metadata = json!({
        "format-version": 2,
        "table-uuid": version.table_id,
        "location": url_of(version, ROOT),
        "last-sequence-number": version.number,
        "last-updated-ms": version.time,
        "last-column-id": version.known_columns.last_id,
        "current-schema-id": version.schema().id,
        "schemas": Vec::from_iter(version.schemas.iter().map(schema_json)),
        "default-spec-id": 0,
        "partition-specs": [{ "spec-id": 0, "fields": partition_fields(version) }],
        "last-partition-id": FIRST_PARTITION_ID + partitions - 1,
        "default-sort-order-id": 0,
        "sort-orders": [{ "order-id": 0, "fields": [] }],
        "properties": {
            // The files have no field ids.
            "schema.name-mapping.default": name_mapping(&version.known_columns.columns).to_string(),
            // Engines then refuse to expire snapshots, remove orphans and purge.
            "gc.enabled": "false",
            "comment": "A read-only snapshot that keepone publishes. What is written here is lost.",
        },
        "current-snapshot-id": version.number,
        "refs": { "main": { "snapshot-id": version.number, "type": "branch" } },
        "snapshots": Vec::from_iter(snapshots),
        "snapshot-log": Vec::from_iter(log),
        "metadata-log": [],
    });
    Rendered {
        path: metadata_path(version.number),
        bytes: metadata.to_string().into_bytes(),
    }
}

fn snapshot(version: &Version, summary: &Summary, parent: Option<&Summary>) -> Json {
    let operation = match (
        summary.changes_rows,
        summary.added.files,
        summary.removed.files,
    ) {
        (false, ..) => "replace",
        (true, _, 0) => "append",
        (true, 0, _) => "delete",
        (true, ..) => "overwrite",
    };
    let mut snapshot = json!({
        "snapshot-id": summary.number,
        "sequence-number": summary.number,
        "timestamp-ms": summary.time,
        "schema-id": summary.schema_id,
        "manifest-list": url_of(version, &summary.manifest_list),
        "summary": {
            "operation": operation,
            "keepone.commit": summary.commit.to_string(),
            "added-data-files": summary.added.files.to_string(),
            "added-records": summary.added.rows.to_string(),
            "deleted-data-files": summary.removed.files.to_string(),
            "deleted-records": summary.removed.rows.to_string(),
            "total-data-files": summary.total.files.to_string(),
            "total-records": summary.total.rows.to_string(),
            "total-files-size": summary.total.bytes.to_string(),
        },
    });
    if let Some(parent) = parent {
        snapshot["parent-snapshot-id"] = parent.number.into();
    }
    snapshot
}

fn partition_fields(version: &Version) -> Json {
    let columns = (FIRST_PARTITION_ID..).zip(version.partition_columns());
    let field = |(id, column): (i32, &Column)| json!({ "name": column.name, "transform": "identity", "source-id": column.id, "field-id": id });
    columns.map(field).collect()
}

fn schema_json(schema: &Schema) -> Json {
    let mut json = struct_type(&schema.columns);
    json["schema-id"] = schema.id.into();
    json
}

fn struct_type(columns: &[Column]) -> Json {
    let field = |column: &Column| json!({ "id": column.id, "name": column.name, "required": false, "type": data_type(&column.kind) });
    json!({ "type": "struct", "fields": Vec::from_iter(columns.iter().map(field)) })
}

fn data_type(kind: &Type) -> Json {
    let name = match kind {
        Type::Boolean => "boolean",
        Type::Byte | Type::Short | Type::Int => "int",
        Type::Long => "long",
        Type::Float => "float",
        Type::Double => "double",
        Type::Decimal { precision, scale } => {
            return format!("decimal({precision}, {scale})").into();
        }
        Type::String => "string",
        Type::Binary => "binary",
        Type::Date => "date",
        Type::Instant => "timestamptz",
        Type::WallClock => "timestamp",
        Type::Struct(fields) => return struct_type(fields),
        Type::List(parts) => {
            return json!({
                "type": "list",
                "element-id": parts[0].id,
                "element": data_type(&parts[0].kind),
                "element-required": false,
            });
        }
        Type::Map(parts) => {
            return json!({
                "type": "map",
                "key-id": parts[0].id,
                "key": data_type(&parts[0].kind),
                "value-id": parts[1].id,
                "value": data_type(&parts[1].kind),
                "value-required": false,
            });
        }
        Type::Other(name) => unreachable!("a column of type {name} is refused"),
    };
    name.into()
}

fn name_mapping(columns: &[Column]) -> Json {
    columns
        .iter()
        .map(|column| mapped(column, &[&column.name]))
        .collect()
}

fn mapped(column: &Column, names: &[&str]) -> Json {
    let mut mapping = json!({ "field-id": column.id, "names": names });
    match &column.kind {
        Type::List(parts) => mapping["fields"] = json!([mapped(&parts[0], &ELEMENT_NAMES)]),
        Type::Struct(parts) | Type::Map(parts) => mapping["fields"] = name_mapping(parts),
        _ => {}
    }
    mapping
}
