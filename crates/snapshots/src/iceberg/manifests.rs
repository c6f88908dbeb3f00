//! Manifests and manifest lists. The numbers beside the names are the specification's field ids.

use keepone_base::Result;
use serde_json::{Value as Json, json};

use super::avro::Encoder;
use super::{FIRST_PARTITION_ID, partition_fields, schema_json, url_of};
use crate::folders::{METADATA, Rendered};
use crate::shards::{FileEntry, Manifest};
use crate::types::{Column, Type};
use crate::value::Value;
use crate::version::{Totals, Version};

const EXISTING: i64 = 0;
const ADDED: i64 = 1;
const DELETED: i64 = 2;

/// The `content` of files and manifests that hold rows, not deletes.
const DATA: i64 = 0;

/// Whether a manifest lists files that a version has, or those that it has just lost.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Live,
    Removed,
}

/// A manifest of these files, and what the manifest list will say of it.
pub fn manifest(
    version: &Version,
    files: &[FileEntry],
    listing: Listing,
) -> Result<(Manifest, Rendered)> {
    let columns = version.partition_columns();
    let statistics = version.statistics_map();
    let mut ranges: Vec<(bool, Option<(Value, Value)>)> = vec![(false, None); columns.len()];
    let mut out = Encoder::default();
    for file in files {
        let (status, snapshot) = match listing {
            Listing::Removed => (DELETED, version.number),
            Listing::Live if file.added == version.number => (ADDED, version.number),
            Listing::Live => (EXISTING, file.added),
        };
        out.long(status);
        for number in [snapshot, file.added, file.added] {
            out.optional(Some(number), Encoder::count);
        }
        out.long(DATA);
        out.bytes(url_of(version, &file.data_path()));
        out.bytes(file.format.extension().to_uppercase());

        let partition = version.definition.partition_of(&file.path)?;
        for ((column, value), range) in columns.iter().zip(partition).zip(&mut ranges) {
            out.optional(value.as_ref(), |out, value| {
                write_partition_value(out, value, &column.kind)
            });
            match (value, &mut range.1) {
                (None, _) => range.0 = true,
                (Some(value), None) => range.1 = Some((value.clone(), value)),
                (Some(value), Some((least, _))) if value < *least => *least = value,
                (Some(value), Some((_, greatest))) if value > *greatest => *greatest = value,
                _ => {}
            }
        }
        out.count(file.rows);
        out.count(file.size);

        let mut metrics = Metrics::default();
        for (column, known) in statistics.of(file) {
            if listing == Listing::Removed {
                break;
            }
            if let Some(nulls) = known.nulls {
                metrics.values.push((column.id, file.rows));
                metrics.nulls.push((column.id, nulls));
            }
            if let Some((least, greatest)) = &known.bounds {
                metrics
                    .lower
                    .push((column.id, single_value(least, &column.kind)));
                metrics
                    .upper
                    .push((column.id, single_value(greatest, &column.kind)));
            }
        }
        metrics.write(&mut out);
    }

    let properties = [
        ("schema", schema_json(version.schema()).to_string()),
        ("schema-id", version.schema().id.to_string()),
        ("partition-spec", partition_fields(version).to_string()),
        ("partition-spec-id", "0".to_owned()),
        ("format-version", "2".to_owned()),
        ("content", "data".to_owned()),
    ];
    let bytes = out.into_file(files.len(), &entry_schema(columns), &properties);
    let rendered = Rendered::by_content(METADATA, version.number, "manifest.avro", bytes);
    let live = files.iter().filter(|_| listing == Listing::Live);
    let manifest = Manifest {
        path: rendered.path.clone(),
        length: rendered.bytes.len() as u64,
        added: Totals::of(live.clone().filter(|file| file.added == version.number)),
        oldest: live.map(|file| file.added).min().unwrap_or(version.number),
        ranges,
    };
    Ok((manifest, rendered))
}

/// A file's statistics, by field id.
#[derive(Default)]
struct Metrics {
    values: Vec<(i32, u64)>,
    nulls: Vec<(i32, u64)>,
    lower: Vec<(i32, Vec<u8>)>,
    upper: Vec<(i32, Vec<u8>)>,
}

impl Metrics {
    fn write(&self, out: &mut Encoder) {
        for counts in [&self.values, &self.nulls] {
            out.optional(Some(counts), |out, counts| {
                out.items(counts, |out, &(id, count)| {
                    out.long(id.into());
                    out.count(count);
                });
            });
        }
        for bounds in [&self.lower, &self.upper] {
            out.optional(Some(bounds), |out, bounds| {
                out.items(bounds, |out, (id, bound)| {
                    out.long((*id).into());
                    out.bytes(bound);
                });
            });
        }
    }
}

/// The list of a version's manifests. `removed` is the one for the files that it has just lost.
pub fn manifest_list(version: &Version, removed: Option<(&Manifest, Totals)>) -> Rendered {
    let mut listed = Vec::new();
    for shard in &version.shards {
        let manifest = shard
            .manifest
            .as_ref()
            .expect("under Iceberg each shard has a manifest");
        listed.push((manifest, shard.number, shard.totals, Totals::default()));
    }
    if let Some((manifest, totals)) = removed {
        listed.push((manifest, version.number, Totals::default(), totals));
    }

    let mut out = Encoder::default();
    for &(manifest, number, live, deleted) in &listed {
        out.bytes(url_of(version, &manifest.path));
        out.count(manifest.length);
        // The partition spec's id.
        out.long(0);
        out.long(DATA);
        let added = manifest.added;
        let numbers = [number, manifest.oldest, number];
        let files = [added.files, live.files - added.files, deleted.files];
        let rows = [added.rows, live.rows - added.rows, deleted.rows];
        for count in [numbers, files, rows].concat() {
            out.count(count);
        }
        let ranges = Vec::from_iter(manifest.ranges.iter().zip(version.partition_columns()));
        out.optional(Some(ranges), |out, ranges| {
            out.items(&ranges, |out, ((has_null, range), column)| {
                out.boolean(*has_null);
                out.optional(Some(false), Encoder::boolean);
                let range = range.as_ref();
                for bound in [range.map(|range| &range.0), range.map(|range| &range.1)] {
                    let bytes = bound.map(|bound| single_value(bound, &column.kind));
                    out.optional(bytes, Encoder::bytes);
                }
            });
        });
    }
    let properties = [
        ("snapshot-id", version.number.to_string()),
        ("sequence-number", version.number.to_string()),
        ("format-version", "2".to_owned()),
    ];
    let bytes = out.into_file(listed.len(), &list_schema(), &properties);
    Rendered::by_content(METADATA, version.number, "list.avro", bytes)
}

/// The specification's binary single-value serialisation.
fn single_value(value: &Value, kind: &Type) -> Vec<u8> {
    let number = match value {
        Value::Text(text) => return text.clone().into_bytes(),
        Value::Number(number) => number,
    };
    let width = match kind {
        Type::Boolean => 1,
        Type::Byte | Type::Short | Type::Int | Type::Date => 4,
        Type::Decimal { .. } => return number.to_be_bytes()[16 - bytes_for(*number)..].to_vec(),
        _ => 8,
    };
    number.to_le_bytes()[..width].to_vec()
}

/// The fewest bytes that hold a number with its sign.
fn bytes_for(number: i128) -> usize {
    let magnitude = if number < 0 { !number } else { number };
    (128 - magnitude.leading_zeros() as usize) / 8 + 1
}

fn decimal_width(precision: u8) -> usize {
    bytes_for(10_i128.pow(precision.into()) - 1)
}

fn write_partition_value(out: &mut Encoder, value: &Value, kind: &Type) {
    match (value, kind) {
        (Value::Text(text), _) => out.bytes(text),
        (Value::Number(number), Type::Boolean) => out.boolean(*number != 0),
        (Value::Number(number), &Type::Decimal { precision, .. }) => {
            out.fixed(&number.to_be_bytes()[16 - decimal_width(precision)..]);
        }
        (Value::Number(number), _) => out.long(*number as i64),
    }
}

fn required(id: i32, name: &str, kind: impl Into<Json>) -> Json {
    json!({ "name": name, "type": kind.into(), "field-id": id })
}

fn optional(id: i32, name: &str, kind: impl Into<Json>) -> Json {
    json!({ "name": name, "type": ["null", kind.into()], "default": null, "field-id": id })
}

fn record(name: &str, fields: Vec<Json>) -> Json {
    json!({ "type": "record", "name": name, "fields": fields })
}

/// A map from field ids, which Avro holds as a list of pairs. The value's id follows the key's.
fn by_field_id(key_id: i32, values: &str) -> Json {
    let value_id = key_id + 1;
    let pair = vec![
        required(key_id, "key", "int"),
        required(value_id, "value", values),
    ];
    let items = record(&format!("k{key_id}_v{value_id}"), pair);
    json!({ "type": "array", "logicalType": "map", "items": items })
}

fn entry_schema(partition_columns: &[Column]) -> Json {
    let ids = FIRST_PARTITION_ID..;
    let partition = ids.zip(partition_columns).map(|(id, column)| {
        let name = avro_name(&column.name);
        optional(id, &name, partition_type(id, &column.kind))
    });
    let data_file = vec![
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", record("r102", partition.collect())),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional(109, "value_counts", by_field_id(119, "long")),
        optional(110, "null_value_counts", by_field_id(121, "long")),
        optional(125, "lower_bounds", by_field_id(126, "bytes")),
        optional(128, "upper_bounds", by_field_id(129, "bytes")),
    ];
    let entry = vec![
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", record("r2", data_file)),
    ];
    record("manifest_entry", entry)
}

/// Avro's names have only letters, digits and underscores. Iceberg escapes the rest like this.
fn avro_name(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if escaped.is_empty() && character.is_ascii_digit() {
            escaped.push('_');
        }
        if character.is_ascii_alphanumeric() || character == '_' {
            escaped.push(character);
        } else {
            escaped += &format!("_x{:X}", u32::from(character));
        }
    }
    escaped
}

fn partition_type(id: i32, kind: &Type) -> Json {
    match kind {
        Type::Boolean => "boolean".into(),
        Type::Byte | Type::Short | Type::Int => "int".into(),
        Type::Long => "long".into(),
        Type::String => "string".into(),
        Type::Date => json!({ "type": "int", "logicalType": "date" }),
        Type::Instant | Type::WallClock => json!({
            "type": "long",
            "logicalType": "timestamp-micros",
            "adjust-to-utc": *kind == Type::Instant,
        }),
        &Type::Decimal { precision, scale } => json!({
            "type": "fixed",
            "name": format!("decimal_{id}"),
            "size": decimal_width(precision),
            "logicalType": "decimal",
            "precision": precision,
            "scale": scale,
        }),
        other => unreachable!("a partition column of type {} is refused", other.name()),
    }
}

fn list_schema() -> Json {
    let range = vec![
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let ranges = json!({ "type": "array", "items": record("r508", range), "element-id": 508 });
    let manifest = vec![
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
        required(504, "added_files_count", "int"),
        required(505, "existing_files_count", "int"),
        required(506, "deleted_files_count", "int"),
        required(512, "added_rows_count", "long"),
        required(513, "existing_rows_count", "long"),
        required(514, "deleted_rows_count", "long"),
        optional(507, "partitions", ranges),
    ];
    record("manifest_file", manifest)
}
