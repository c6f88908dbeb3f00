//! A version as entries of a Delta log. `PROTOCOL.md` of the Delta project defines them.

mod checkpoint;

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};
use keepone_base::{Error, Result};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::definition::{MICROS_PER_DAY, has_spelling};
use crate::folders::{DELTA_LOG, Folders, Outcome, ROOT, Rendered};
use crate::shards::{self, FileEntry};
use crate::types::{Column, Type};
use crate::value::Value;
use crate::version::{StatisticsMap, Version};

/// No other program knows this writer feature, so none may write or vacuum the table.
const READ_ONLY: &str = "keeponeReadOnly";
const WALL_CLOCKS: &str = "timestampNtz";

/// A double holds so many digits. Some readers parse bounds as doubles.
const EXACT_DIGITS: u32 = 15;

/// The entry of the version with this number. Delta counts from 0.
pub fn commit_path(number: u64) -> String {
    format!("{DELTA_LOG}/{:020}.json", number - 1)
}

pub fn checkpoint_path(number: u64) -> String {
    format!("{DELTA_LOG}/{:020}.checkpoint.parquet", number - 1)
}

/// The number of the version that a file of the log belongs to.
pub fn number_of(name: &str) -> Option<u64> {
    let (digits, _) = name.split_once('.')?;
    digits.parse::<u64>().ok()?.checked_add(1)
}

/// A checkpoint lists all files, so a larger table gets one less often.
pub fn checkpoint_interval(files: u64) -> u64 {
    (files / 100).clamp(10, 100)
}

/// The files that announce a version, in the order in which they must appear.
pub fn render(folders: &Folders, version: &Version) -> Outcome<Vec<Rendered>> {
    // The first entry is a whole list itself.
    let has_checkpoint = version.checkpoint == version.number && version.number > 1;
    let shards = version.shards.iter();
    let lists = shards::read(
        folders,
        shards.filter(|shard| has_checkpoint || shard.number == version.number),
    )?;
    let statistics = version.statistics_map();
    let mut all = Vec::new();
    for file in lists.iter().flat_map(|list| list.iter()) {
        if has_checkpoint || version.step.restates || file.added == version.number {
            all.push(Add::of(version, &statistics, file)?);
        }
    }

    let mut files = vec![Rendered {
        path: commit_path(version.number),
        bytes: entry(version, &all),
    }];
    if has_checkpoint {
        files.push(Rendered {
            path: checkpoint_path(version.number),
            bytes: checkpoint::write(version, &all).map_err(Error::storage)?,
        });
        // Then the entries before may be gone or wrong, and no reader must build on them.
        if version.step.restates {
            files.reverse();
        }
    }
    Ok(files)
}

fn entry(version: &Version, files: &[Add]) -> Vec<u8> {
    let step = &version.step;
    let mut actions = vec![json!({ "commitInfo": {
        "timestamp": version.time,
        "operation": step.operation.to_uppercase(),
        "operationParameters": { "keeponeCommit": version.commit.to_string() },
        "engineInfo": "keepone",
    }})];
    if step.restates || step.changes_schema {
        actions.push(json!({ "protocol": Protocol::of(version) }));
        actions.push(json!({ "metaData": {
            "id": version.table_id,
            "format": { "provider": "parquet", "options": {} },
            "schemaString": schema_string(version),
            "partitionColumns": partition_names(version),
            "configuration": {},
        }}));
    }
    // It names no partition and has no statistics, so it holds no value of a removed row.
    for path in &step.removed {
        actions.push(json!({ "remove": {
            "path": relative(path),
            "deletionTimestamp": version.time,
            "dataChange": step.changes_rows,
        }}));
    }
    for add in files.iter().filter(|add| add.is_new || step.restates) {
        actions.push(json!({ "add": add }));
    }
    let lines = actions.iter().map(|action| format!("{action}\n"));
    lines.collect::<String>().into_bytes()
}

fn relative(path: &str) -> &str {
    &path[ROOT.len() + 1..]
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Protocol {
    min_reader_version: i32,
    min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<Vec<&'static str>>,
    writer_features: Vec<&'static str>,
}

impl Protocol {
    fn of(version: &Version) -> Self {
        let mut protocol = Self {
            min_reader_version: 1,
            min_writer_version: 7,
            reader_features: None,
            writer_features: vec![READ_ONLY],
        };
        if version.has_had_wall_clocks {
            protocol.min_reader_version = 3;
            protocol.reader_features = Some(vec![WALL_CLOCKS]);
            protocol.writer_features.push(WALL_CLOCKS);
        }
        protocol
    }
}

fn partition_names(version: &Version) -> Vec<&str> {
    let columns = version.partition_columns().iter();
    columns.map(|column| column.name.as_str()).collect()
}

fn schema_string(version: &Version) -> String {
    struct_type(&version.schema().columns).to_string()
}

fn struct_type(columns: &[Column]) -> Json {
    let field = |column: &Column| json!({ "name": column.name, "type": data_type(&column.kind), "nullable": true, "metadata": {} });
    json!({ "type": "struct", "fields": Vec::from_iter(columns.iter().map(field)) })
}

fn data_type(kind: &Type) -> Json {
    let name = match kind {
        Type::Boolean => "boolean",
        Type::Byte => "byte",
        Type::Short => "short",
        Type::Int => "integer",
        Type::Long => "long",
        Type::Float => "float",
        Type::Double => "double",
        Type::Decimal { .. } => return kind.name().into(),
        Type::String => "string",
        Type::Binary => "binary",
        Type::Date => "date",
        Type::Instant => "timestamp",
        Type::WallClock => "timestamp_ntz",
        Type::Struct(fields) => return struct_type(fields),
        Type::List(parts) => {
            let element = data_type(&parts[0].kind);
            return json!({ "type": "array", "elementType": element, "containsNull": true });
        }
        Type::Map(parts) => {
            return json!({
                "type": "map",
                "keyType": data_type(&parts[0].kind),
                "valueType": data_type(&parts[1].kind),
                "valueContainsNull": true,
            });
        }
        Type::Other(name) => unreachable!("a column of type {name} is refused"),
    };
    name.into()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Add {
    path: String,
    partition_values: BTreeMap<String, Option<String>>,
    size: i64,
    modification_time: i64,
    data_change: bool,
    stats: String,
    #[serde(skip)]
    is_new: bool,
}

impl Add {
    fn of(version: &Version, statistics: &StatisticsMap, file: &FileEntry) -> Result<Self> {
        let values = version.definition.partition_of(&file.path)?;
        let mut partition_values = BTreeMap::new();
        for (column, value) in version.partition_columns().iter().zip(values) {
            let text = value.map(|value| partition_text(&value, &column.kind));
            partition_values.insert(column.name.clone(), text);
        }
        let is_new = file.added == version.number;
        Ok(Self {
            path: relative(&file.data_path()).to_owned(),
            partition_values,
            size: file.size as i64,
            modification_time: file.time,
            data_change: is_new && version.step.changes_rows,
            stats: stats(statistics, file)?,
            is_new,
        })
    }
}

fn partition_text(value: &Value, kind: &Type) -> String {
    let number = match value {
        Value::Text(text) => return text.clone(),
        &Value::Number(number) => number,
    };
    match kind {
        Type::Boolean => (number != 0).to_string(),
        &Type::Decimal { scale, .. } => decimal_text(number, scale),
        Type::Date => time_text(number * MICROS_PER_DAY, SecondsFormat::Secs)[..10].to_owned(),
        Type::Instant => time_text(number, SecondsFormat::Micros),
        Type::WallClock => time_text(number, SecondsFormat::Micros)
            .trim_end_matches('Z')
            .replace('T', " "),
        _ => number.to_string(),
    }
}

fn decimal_text(unscaled: i128, scale: i8) -> String {
    let scale = scale as usize;
    let mut digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        digits.insert(digits.len() - scale, '.');
    }
    let sign = if unscaled < 0 { "-" } else { "" };
    format!("{sign}{digits}")
}

fn time_text(micros: i128, digits: SecondsFormat) -> String {
    let time = DateTime::from_timestamp_micros(micros as i64);
    let time = time.expect("only the years 1 to 9999 are spelled");
    time.to_rfc3339_opts(digits, true)
}

fn stats(statistics: &StatisticsMap, file: &FileEntry) -> Result<String> {
    #[derive(Default, Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Stats<'a> {
        num_records: u64,
        min_values: BTreeMap<&'a str, Box<RawValue>>,
        max_values: BTreeMap<&'a str, Box<RawValue>>,
        null_count: BTreeMap<&'a str, u64>,
    }

    let mut stats = Stats {
        num_records: file.rows,
        ..Stats::default()
    };
    for (column, known) in statistics.of(file) {
        // deltalake takes a column with bounds and no count to have no NULL.
        let Some(nulls) = known.nulls else { continue };
        stats.null_count.insert(&column.name, nulls);
        if let Some((least, greatest)) = &known.bounds
            && let Some(least) = bound(least, &column.kind, 0)
            && let Some(greatest) = bound(greatest, &column.kind, 999)
        {
            stats.min_values.insert(&column.name, least);
            stats.max_values.insert(&column.name, greatest);
        }
    }
    serde_json::to_string(&stats).map_err(Error::storage)
}

/// A bound as JSON. A timestamp has only milliseconds, so it is cut after adding `round_up` to it.
fn bound(value: &Value, kind: &Type, round_up: i128) -> Option<Box<RawValue>> {
    let json = match (value, kind) {
        (_, Type::Boolean) => return None,
        (Value::Text(_), _) | (_, Type::Date) => json!(partition_text(value, kind)).to_string(),
        (&Value::Number(micros), Type::Instant | Type::WallClock) => {
            let rounded = (micros + round_up).div_euclid(1000) * 1000;
            if !has_spelling(&Value::Number(rounded), kind) {
                return None;
            }
            let mut text = time_text(rounded, SecondsFormat::Millis);
            if *kind == Type::WallClock {
                text.pop();
            }
            json!(text).to_string()
        }
        (Value::Number(digits), Type::Decimal { .. })
            if digits.unsigned_abs() >= 10_u128.pow(EXACT_DIGITS) =>
        {
            return None;
        }
        _ => partition_text(value, kind),
    };
    RawValue::from_string(json).ok()
}
