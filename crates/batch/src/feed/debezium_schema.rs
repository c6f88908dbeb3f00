//! The schema that Kafka Connect puts beside a record, as the encodings of the row's columns.

use arrow::datatypes::{DataType, TimeUnit};
use keepone_values::quoted;
use serde_json::Value as Json;

use super::encoding::Encoding;
use super::record::Declared;
use super::scanner::{Scanned, unquoted};

/// Each column of the row, by its name as JSON writes it. A heartbeat's schema has none.
pub fn row_columns(schema: &str) -> Scanned<Vec<(String, Declared)>> {
    let schema: Json = serde_json::from_str(schema)
        .map_err(|error| format!("the record's schema is not valid JSON: {error}"))?;
    let is_row = |member: &&Json| matches!(member["field"].as_str(), Some("after" | "before"));
    let Some(row) = fields(&schema).iter().rfind(is_row) else {
        return Ok(Vec::new());
    };
    let column = |field: &Json| {
        let declared = Declared {
            encoding: encoding(field)?,
            is_optional: field["optional"] == true,
            default: field.get("default").map(Json::to_string),
        };
        Ok((written_name(field), declared))
    };
    fields(row).iter().map(column).collect()
}

fn fields(schema: &Json) -> &[Json] {
    schema["fields"].as_array().map_or(&[], Vec::as_slice)
}

fn written_name(field: &Json) -> String {
    unquoted(&field["field"].to_string()).to_owned()
}

fn encoding(schema: &Json) -> Scanned<Encoding> {
    use TimeUnit::*;
    let name = schema["name"].as_str().unwrap_or_default();
    let name = name
        .strip_prefix("io.debezium.")
        .or(name.strip_prefix("org.apache.kafka.connect."));
    Ok(match name.unwrap_or_default() {
        "data.Decimal" => decimal(&schema["parameters"])?,
        "data.VariableScaleDecimal" => Encoding::VariableDecimal,
        "time.Date" | "data.Date" => Encoding::Days,
        "time.Timestamp" | "data.Timestamp" => Encoding::SinceEpoch(Millisecond),
        "time.MicroTimestamp" => Encoding::SinceEpoch(Microsecond),
        "time.NanoTimestamp" => Encoding::SinceEpoch(Nanosecond),
        "time.Time" | "data.Time" => Encoding::SinceMidnight(Millisecond),
        "time.MicroTime" => Encoding::SinceMidnight(Microsecond),
        "time.NanoTime" => Encoding::SinceMidnight(Nanosecond),
        "time.ZonedTimestamp" => Encoding::Spelled(Encoding::instant_type()),
        "time.IsoDate" => Encoding::IsoWithoutZone(DataType::Date32),
        "time.IsoTime" => Encoding::IsoWithoutZone(DataType::Time64(Microsecond)),
        "time.IsoTimestamp" => Encoding::IsoWithoutZone(DataType::Timestamp(Microsecond, None)),
        // JSON, UUIDs, enums, intervals and the like are what their plain type says.
        _ => plain_encoding(schema)?,
    })
}

fn plain_encoding(schema: &Json) -> Scanned<Encoding> {
    let data_type = match schema["type"].as_str().unwrap_or_default() {
        "boolean" => DataType::Boolean,
        "int8" => DataType::Int8,
        "int16" => DataType::Int16,
        "int32" => DataType::Int32,
        "int64" => DataType::Int64,
        "float" | "float32" => DataType::Float32,
        "double" | "float64" => DataType::Float64,
        "string" => DataType::Utf8,
        "bytes" => return Ok(Encoding::Base64),
        "array" => return Ok(Encoding::List(Box::new(encoding(&schema["items"])?))),
        "map" => return Ok(Encoding::Map(Box::new(encoding(&schema["values"])?))),
        "struct" if fields(schema).is_empty() => DataType::Utf8,
        "struct" => {
            let member = |field: &Json| Ok((written_name(field), encoding(field)?));
            let members: Scanned<_> = fields(schema).iter().map(member).collect();
            return Ok(Encoding::Struct(members?));
        }
        other => {
            return Err(format!(
                "the record's schema has the unknown type {}",
                quoted(other)
            ));
        }
    };
    Ok(Encoding::Spelled(data_type))
}

fn decimal(parameters: &Json) -> Scanned<Encoding> {
    let number = |name: &str| unquoted(&parameters[name].to_string()).parse::<i16>().ok();
    Ok(Encoding::Decimal {
        precision: number("connect.decimal.precision"),
        scale: number("scale").ok_or("the record's schema has a decimal without a scale")?,
    })
}
