//! PostgreSQL's names for its types, and the text that it prints for their values.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use arrow::datatypes::{DataType, TimeUnit};
use keepone_values::iso::parse_moment;
use keepone_values::zone::spell;
use keepone_values::{list_of, quoted};

use super::encoding::{Cells, Encoding, Target, each, lists_of};
use super::scanner::{Scanned, text_of};
use super::{decimals, scalars};
use crate::bytes::postgres_bytes;
use crate::reader::Converted;

/// For a name like `numeric(12,2)`, `timestamp(3) with time zone` or `integer[]`.
pub fn encoding_of(type_name: &str) -> Encoding {
    let item_name = type_name.trim_end_matches("[]");
    let is_list = item_name != type_name;
    let (start, rest) = item_name.split_once('(').unwrap_or((item_name, ")"));
    let (sizes, end) = rest.split_once(')').unwrap_or_default();
    let micros = TimeUnit::Microsecond;
    let data_type = match format!("{start}{end}").as_str() {
        "" => return Encoding::Postgres(DataType::Null),
        // Its lists are split at semicolons.
        "box" => return Encoding::Postgres(DataType::Utf8),
        "boolean" | "bool" => DataType::Boolean,
        "smallint" | "int2" => DataType::Int16,
        "integer" | "int4" => DataType::Int32,
        "bigint" | "int8" | "oid" => DataType::Int64,
        "real" | "float4" => DataType::Float32,
        "double precision" | "float8" => DataType::Float64,
        "numeric" => {
            let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
            match (precision.parse(), scale.trim().parse()) {
                (Ok(precision), Ok(scale)) => decimals::data_type(Some(precision), scale),
                _ => return Encoding::PostgresNumeric { is_list },
            }
        }
        "bytea" => DataType::Binary,
        "date" => DataType::Date32,
        "time without time zone" | "time" => DataType::Time64(micros),
        "timestamp without time zone" | "timestamp" => DataType::Timestamp(micros, None),
        "timestamp with time zone" | "timestamptz" => Encoding::instant_type(),
        _ => DataType::Utf8,
    };
    Encoding::Postgres(if is_list {
        list_of(data_type, true)
    } else {
        data_type
    })
}

/// `own` is the type that the record names.
pub fn decode(cells: &Cells, own: &DataType, to: Target) -> Converted {
    from_printed(&each(cells, text_of)?, own, to)
}

fn from_printed(printed: &[Option<Cow<str>>], own: &DataType, to: Target) -> Converted {
    let cells = Vec::from_iter(printed.iter().map(Option::as_deref));
    let own = match own {
        DataType::Null if scalars::is_bytes(to) => &DataType::Binary,
        DataType::Null if to.data_type().is_nested() || *to.data_type() == DataType::Boolean => {
            to.data_type()
        }
        // A domain's name does not say what it is made of.
        DataType::Utf8 if matches!(to.data_type(), DataType::List(_) | DataType::Boolean) => {
            to.data_type()
        }
        own => own,
    };
    let texts: ArrayRef = match own {
        _ if to.is_text() => Arc::new(StringArray::from(cells)),
        DataType::List(item) => {
            let item_type = item.data_type();
            return lists_of(
                &each(&cells, array_items)?,
                item_type.clone(),
                to,
                |items, to| from_printed(items, item_type, to),
            );
        }
        DataType::Binary => return to.take(Arc::new(BinaryArray::from_iter(each(&cells, bytes)?))),
        DataType::Boolean => Arc::new(StringArray::from_iter(
            cells.iter().map(|cell| cell.map(truth)),
        )),
        _ if to.data_type().is_temporal() => Arc::new(StringArray::from_iter(
            cells.iter().map(|cell| cell.map(iso_moment)),
        )),
        _ => Arc::new(StringArray::from(cells)),
    };
    scalars::from_text(texts, own, to)
}

/// Inside an array, truth values are letters.
fn truth(text: &str) -> &str {
    match text {
        "t" => "true",
        "f" => "false",
        other => other,
    }
}

/// wal2json takes the `\x` off, except inside an array.
fn bytes(text: &str) -> Scanned<Vec<u8>> {
    let bytes = postgres_bytes(text).or_else(|| postgres_bytes(&format!("\\x{text}")));
    bytes.ok_or_else(|| {
        format!(
            "{} is not hexadecimal: set bytea_output to hex",
            quoted(text)
        )
    })
}

/// ISO has no `BC`, and no seconds in an offset, which zones had before standard time.
fn iso_moment(text: &str) -> Cow<'_, str> {
    let mut iso = Cow::from(text);
    if let Some((year, rest)) = text
        .strip_suffix(" BC")
        .and_then(|text| text.split_once('-'))
        && let Ok(year @ 1..) = year.parse::<u32>()
    {
        iso = format!("-{:04}-{rest}", year - 1).into();
    }
    if let [
        ..,
        b' '..=b'9',
        sign @ (b'+' | b'-'),
        _,
        _,
        b':',
        _,
        _,
        b':',
        _,
        _,
    ] = *iso.as_bytes()
        && let Some((to_minutes, seconds)) = iso.rsplit_once(':')
        && let (Some(moment), Ok(seconds)) = (parse_moment(to_minutes), seconds.parse::<i128>())
    {
        let ahead = if sign == b'+' { seconds } else { -seconds };
        return format!("{}Z", spell(moment.nanos - ahead * 1_000_000_000)).into();
    }
    iso
}

/// Reads `{1,NULL,"a \"b\""}`.
fn array_items(text: &str) -> Scanned<Vec<Option<Cow<'_, str>>>> {
    let no_list = || {
        format!(
            "{} is no array of one dimension that counts from 1: a column that --schema declares as string keeps it",
            quoted(text)
        )
    };
    let inside = text
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let mut rest = inside
        .filter(|inside| !inside.starts_with('{'))
        .ok_or_else(no_list)?;
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = match rest.strip_prefix('"') {
            Some(in_quotes) => {
                let (item, after) = quoted_item(in_quotes).ok_or_else(no_list)?;
                (Some(item.into()), after)
            }
            None => {
                let (item, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                ((item != "NULL").then_some(item.into()), after)
            }
        };
        items.push(item);
        rest = match after {
            "" => after,
            _ => after.strip_prefix(',').ok_or_else(no_list)?,
        };
    }
    Ok(items)
}

/// The text up to the closing quote, and what follows that.
fn quoted_item(text: &str) -> Option<(String, &str)> {
    let mut item = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((item, characters.as_str())),
            '\\' => item.push(characters.next()?),
            other => item.push(other),
        }
    }
}
