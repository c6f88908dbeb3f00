//! Spark's own description of a table, which it keeps in the table's parameters and believes first.

use arrow::datatypes::DataType;
use keepone_base::{Error, Result};
use keepone_values::{same_name, type_name};
use serde_json::{Value, json};

use crate::objects::{Column, Definition, Parameters};
use crate::types;

const SCHEMA: &str = "spark.sql.sources.schema";
const PARTS: &str = "spark.sql.sources.schema.numParts";
const PART: &str = "spark.sql.sources.schema.part.";
/// Spark's `type` says only `string`, and this metadata of a field gives its true type.
const TYPE_WITH_LENGTHS: &str = "__CHAR_VARCHAR_TYPE_STRING";
/// Older metastores hold no longer a value.
const LONGEST_PART: usize = 4000;

/// The `USING` of a table that Spark reads without a Hive serde.
pub fn provider(parameters: &Parameters) -> Option<String> {
    parameters
        .get("spark.sql.sources.provider")
        .map(|name| name.to_lowercase())
        .filter(|name| name != "hive")
}

/// Where Hive lacks one of the types of such a table, Spark gives it one column that means nothing.
pub fn has_stand_in(table: &Definition) -> bool {
    let stand_in = Column {
        name: "col".to_owned(),
        hive_type: "array<string>".to_owned(),
    };
    provider(&table.parameters).is_some() && table.columns == [stand_in]
}

/// Partition columns too. `None` if Spark has left no schema.
pub fn columns(parameters: &Parameters) -> Result<Option<Vec<Column>>> {
    let column = |field: &Value| {
        let name = field["name"].as_str().ok_or_else(damaged)?;
        if field["metadata"].get("EXISTS_DEFAULT").is_some() {
            return Err(Error::refused(format_args!(
                "column {name} has a DEFAULT, which Spark reads where keepone would read NULL; use Spark"
            )));
        }
        Ok(Column {
            name: name.to_owned(),
            hive_type: field_type(field).ok_or_else(damaged)?,
        })
    };
    read(parameters)?
        .map(|fields| fields.iter().map(column).collect())
        .transpose()
}

/// Puts those of the columns that are missing before the partition columns.
pub fn add(parameters: &mut Parameters, added: &[Column], partition: &[Column]) -> Result<()> {
    edit(parameters, |fields| {
        for column in added {
            if fields.iter().any(|field| is_named(field, &column.name)) {
                continue;
            }
            let last_data_column = fields.iter().rposition(|field| !is_among(field, partition));
            let place = last_data_column.map_or(0, |last| last + 1);
            let field = describe_field(&column.name, types::field(column)?.data_type());
            fields.insert(place, field);
        }
        Ok(())
    })
}

pub fn remove(parameters: &mut Parameters, removed: &[Column]) -> Result<()> {
    edit(parameters, |fields| {
        fields.retain(|field| !is_among(field, removed));
        Ok(())
    })
}

/// Gives a column the type of `new`, if it has the type `from`.
pub fn retype(parameters: &mut Parameters, from: &str, new: &Column) -> Result<()> {
    edit(parameters, |fields| {
        for field in fields {
            let has_old_type = field_type(field).is_some_and(|now| types::is_same_type(&now, from));
            if is_named(field, &new.name) && has_old_type {
                field["type"] = redescribe(&field["type"], types::field(new)?.data_type());
                if field["metadata"].get(TYPE_WITH_LENGTHS).is_some() {
                    field["metadata"][TYPE_WITH_LENGTHS] = json!(new.hive_type);
                }
            }
        }
        Ok(())
    })
}

/// Lets `change` edit the schema's fields, if Spark has left a schema.
fn edit(
    parameters: &mut Parameters,
    change: impl FnOnce(&mut Vec<Value>) -> Result<()>,
) -> Result<()> {
    let Some(old) = read(parameters)? else {
        return Ok(());
    };
    let mut fields = old.clone();
    change(&mut fields)?;
    if fields != old {
        let schema = json!({"type": "struct", "fields": fields});
        write(parameters, &schema.to_string());
    }
    Ok(())
}

fn is_named(field: &Value, name: &str) -> bool {
    let own = field["name"].as_str();
    own.is_some_and(|own| same_name(own, name))
}

fn is_among(field: &Value, columns: &[Column]) -> bool {
    columns.iter().any(|column| is_named(field, &column.name))
}

fn read(parameters: &Parameters) -> Result<Option<Vec<Value>>> {
    let text = match (parameters.get(SCHEMA), parameters.get(PARTS)) {
        (Some(whole), _) => whole.clone(),
        (None, Some(count)) => {
            let part = |index: u32| {
                parameters
                    .get(&format!("{PART}{index}"))
                    .map(String::as_str)
                    .ok_or_else(damaged)
            };
            (0..count.parse().map_err(|_| damaged())?)
                .map(part)
                .collect::<Result<_>>()?
        }
        (None, None) => return Ok(None),
    };
    let schema: Value = serde_json::from_str(&text).map_err(|_| damaged())?;
    schema["fields"]
        .as_array()
        .cloned()
        .map(Some)
        .ok_or_else(damaged)
}

/// Older versions of Spark know only parts, so a schema in parts stays so.
fn write(parameters: &mut Parameters, text: &str) {
    let was_whole = parameters.contains_key(SCHEMA);
    parameters.retain(|name, _| name != SCHEMA && name != PARTS && !name.starts_with(PART));
    if was_whole && text.len() <= LONGEST_PART {
        parameters.insert(SCHEMA.to_owned(), text.to_owned());
        return;
    }
    let mut rest = text;
    let mut count = 0;
    while !rest.is_empty() {
        let (part, tail) = rest.split_at(rest.floor_char_boundary(LONGEST_PART));
        parameters.insert(format!("{PART}{count}"), part.to_owned());
        rest = tail;
        count += 1;
    }
    parameters.insert(PARTS.to_owned(), count.to_string());
}

fn damaged() -> Error {
    Error::refused(format_args!("the table's parameter {SCHEMA} is damaged"))
}

fn field_type(field: &Value) -> Option<String> {
    field["metadata"][TYPE_WITH_LENGTHS]
        .as_str()
        .map(str::to_owned)
        .or_else(|| hive_type(&field["type"]))
}

fn hive_type(described: &Value) -> Option<String> {
    let Some(kind) = described["type"].as_str() else {
        return described.as_str().map(str::to_owned);
    };
    let member = |field: &Value| {
        Some(format!(
            "`{}`:{}",
            field["name"].as_str()?.replace('`', "``"),
            field_type(field)?
        ))
    };
    Some(match kind {
        "array" => format!("array<{}>", hive_type(&described["elementType"])?),
        "map" => format!(
            "map<{},{}>",
            hive_type(&described["keyType"])?,
            hive_type(&described["valueType"])?
        ),
        "struct" => {
            let members: Vec<String> = described["fields"]
                .as_array()?
                .iter()
                .map(member)
                .collect::<Option<_>>()?;
            format!("struct<{}>", members.join(","))
        }
        _ => hive_type(&described["sqlType"])?,
    })
}

fn describe_field(name: &str, data_type: &DataType) -> Value {
    json!({"name": name, "type": describe(data_type), "nullable": true, "metadata": {}})
}

/// Describes a type, and keeps what `old` says of the parts that stay: comments, nullability, and
/// that a timestamp has no zone.
fn redescribe(old: &Value, data_type: &DataType) -> Value {
    let mut new = old.clone();
    match (old["type"].as_str(), data_type) {
        (Some("array"), DataType::List(item)) => {
            new["elementType"] = redescribe(&old["elementType"], item.data_type());
        }
        (Some("map"), DataType::Map(entries, _))
            if let DataType::Struct(pair) = entries.data_type() =>
        {
            new["keyType"] = redescribe(&old["keyType"], pair[0].data_type());
            new["valueType"] = redescribe(&old["valueType"], pair[1].data_type());
        }
        (Some("struct"), DataType::Struct(members)) => {
            let old_fields = old["fields"].as_array().map_or(&[][..], Vec::as_slice);
            let mut fields = Vec::new();
            for member in members {
                let name = member.name();
                fields.push(match old_fields.iter().find(|old| is_named(old, name)) {
                    Some(old) => {
                        let mut field = old.clone();
                        field["type"] = redescribe(&old["type"], member.data_type());
                        field
                    }
                    None => describe_field(name, member.data_type()),
                });
            }
            new["fields"] = json!(fields);
        }
        _ => {
            let name = type_name(data_type);
            if !hive_type(old).is_some_and(|old| types::is_same_type(&old, &name)) {
                new = describe(data_type);
            }
        }
    }
    new
}

fn describe(data_type: &DataType) -> Value {
    match data_type {
        DataType::Int8 => json!("byte"),
        DataType::Int16 => json!("short"),
        DataType::Int32 => json!("integer"),
        DataType::Int64 => json!("long"),
        DataType::List(item) => {
            json!({"type": "array", "elementType": describe(item.data_type()), "containsNull": true})
        }
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => json!({
            "type": "map",
            "keyType": describe(pair[0].data_type()),
            "valueType": describe(pair[1].data_type()),
            "valueContainsNull": true,
        }),
        DataType::Struct(members) => {
            let fields: Vec<Value> = members
                .iter()
                .map(|field| describe_field(field.name(), field.data_type()))
                .collect();
            json!({"type": "struct", "fields": fields})
        }
        other => json!(type_name(other)),
    }
}
