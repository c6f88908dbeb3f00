//! The metastore's column types: what they are in Arrow, and which values they hold.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{BadValue, Error, Result};
use keepone_values::{cast_exact, parse_columns, quoted, type_name};

use crate::objects::Column;

/// The longest name of a column that a metastore's database holds.
const LONGEST_NAME: usize = 767;

/// A metastore's column in Arrow's terms.
pub fn field(column: &Column) -> Result<FieldRef> {
    let data_type = parse(&column.hive_type).ok_or_else(|| {
        Error::refused(format_args!(
            "column {} has the type {}, which keepone lacks",
            column.name, column.hive_type
        ))
    })?;
    Ok(Arc::new(Field::new(&column.name, data_type, true)))
}

pub(crate) fn parse(hive_type: &str) -> Option<DataType> {
    let [(_, data_type)] = parse_columns(&format!("c {hive_type}"))
        .ok()?
        .try_into()
        .ok()?;
    data_type
}

/// Whether two spellings, such as Spark's `long` and Hive's `bigint`, name types of the same values.
pub(crate) fn is_same_type(a: &str, b: &str) -> bool {
    match (parse(a), parse(b)) {
        (Some(a), Some(b)) => type_name(&a).eq_ignore_ascii_case(&type_name(&b)),
        _ => false,
    }
}

/// The n of `char(n)`.
pub fn char_length(hive_type: &str) -> Option<usize> {
    let hive_type = hive_type.trim().to_lowercase();
    hive_type
        .starts_with("char")
        .then(|| length_of(&hive_type))?
}

/// A new column as every metastore and engine takes it.
pub fn declare(field: &Field) -> Result<Column> {
    declare_with(field, &TextTypes::new()).map_err(|error| error.at("--add-columns"))
}

/// The column `old` in the type of `field`. A `varchar(n)` or `char(n)` within it stays one.
pub fn redeclare(old: &Column, field: &Field) -> Result<Column> {
    let mut texts = TextTypes::new();
    if let Some(old_type) = parse(&old.hive_type) {
        let mut spellings = text_types(&old.hive_type).into_iter();
        place_text_types(&old_type, "", &mut spellings, &mut texts);
    }
    declare_with(field, &texts)
}

/// The text types within a type, by their place in it: `.address.city`.
type TextTypes = HashMap<String, String>;

fn place_text_types(
    data_type: &DataType,
    place: &str,
    spellings: &mut dyn Iterator<Item = String>,
    placed: &mut TextTypes,
) {
    if data_type == &DataType::Utf8 {
        placed.extend(spellings.next().map(|text| (place.to_owned(), text)));
    }
    for member in members(data_type) {
        let place = place_of(place, member);
        place_text_types(member.data_type(), &place, spellings, placed);
    }
}

/// A list's item, a map's key and value, or a struct's fields.
fn members(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::List(item) => std::slice::from_ref(item),
        DataType::Map(entries, _) => members(entries.data_type()),
        DataType::Struct(members) => members,
        _ => &[],
    }
}

fn place_of(parent: &str, member: &Field) -> String {
    format!("{parent}.{}", member.name().to_lowercase())
}

fn declare_with(field: &Field, texts: &TextTypes) -> Result<Column> {
    Ok(Column {
        name: field.name().clone(),
        hive_type: hive_type(field, "", texts)?,
    })
}

fn hive_type(field: &Field, place: &str, texts: &TextTypes) -> Result<String> {
    let name = field.name();
    require_declarable_name(name)?;
    let data_type = field.data_type();
    let mut inner = Vec::new();
    for member in members(data_type) {
        let member_type = hive_type(member, &place_of(place, member), texts)?;
        inner.push(match data_type {
            DataType::Struct(_) => format!("{}:{member_type}", member.name()),
            _ => member_type,
        });
    }
    let inner = inner.join(",");
    Ok(match data_type {
        DataType::UInt8 => "smallint".to_owned(),
        DataType::UInt16 => "int".to_owned(),
        DataType::UInt32 => "bigint".to_owned(),
        DataType::UInt64 => "decimal(20,0)".to_owned(),
        DataType::Float16 => "float".to_owned(),
        DataType::FixedSizeBinary(_) => "binary".to_owned(),
        DataType::Utf8 if texts.contains_key(place) => texts[place].clone(),
        DataType::List(_) => format!("array<{inner}>"),
        DataType::Map(..) => format!("map<{inner}>"),
        DataType::Struct(_) => format!("struct<{inner}>"),
        other if !other.is_nested() && parse(&type_name(other)).is_some() => type_name(other),
        other => {
            return Err(Error::refused(format_args!(
                "{name} is of type {}, which a metastore lacks; cast it with --derive",
                type_name(other)
            )));
        }
    })
}

fn require_declarable_name(name: &str) -> Result<()> {
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && (1..=LONGEST_NAME).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "a metastore takes only letters, digits and _ in a name, and at most {LONGEST_NAME}, so rename {} in the batch",
        quoted(name)
    )))
}

/// Refuses what engines would read as NULL or cut short, though the files could hold it.
pub fn check_values(hive_type: &str, values: &ArrayRef) -> Result<(), BadValue> {
    let Some(declared) = parse(hive_type) else {
        return Ok(());
    };
    let lengths = text_lengths(hive_type);
    let has_limit = lengths.iter().any(Option::is_some);
    if !has_limit && type_name(&declared) == type_name(values.data_type()) {
        return Ok(());
    }
    check_lengths(&cast_exact(values, &declared)?, &mut lengths.into_iter())
}

/// The text types within a type, such as `varchar(3)`, from left to right.
fn text_types(hive_type: &str) -> Vec<String> {
    // Names in backticks may hold any character.
    let unquoted: String = hive_type.split('`').step_by(2).collect();
    let mut texts = Vec::new();
    for member in unquoted.to_lowercase().split(['<', '>', ',']) {
        let word = member.rsplit(':').next().unwrap_or(member).trim();
        let kinds = ["string", "varchar", "char"];
        if kinds.iter().any(|kind| word.starts_with(kind)) {
            texts.push(word.to_owned());
        }
    }
    texts
}

/// The most characters of each text type within a type, from left to right.
fn text_lengths(hive_type: &str) -> Vec<Option<usize>> {
    let texts = text_types(hive_type);
    texts.iter().map(|text| length_of(text)).collect()
}

fn length_of(text_type: &str) -> Option<usize> {
    text_type.split(['(', ')']).nth(1)?.trim().parse().ok()
}

fn check_lengths(
    values: &dyn Array,
    lengths: &mut dyn Iterator<Item = Option<usize>>,
) -> Result<(), BadValue> {
    let mut check_items = |offsets: &[i32], items: &dyn Array| {
        let start = offsets[0] as usize;
        let end = offsets[offsets.len() - 1] as usize;
        check_lengths(&items.slice(start, end - start), lengths).map_err(|bad_value| {
            let row =
                offsets.partition_point(|&offset| offset as usize <= start + bad_value.row) - 1;
            BadValue { row, ..bad_value }
        })
    };
    match values.data_type() {
        DataType::List(_) => check_items(
            values.as_list::<i32>().offsets(),
            values.as_list::<i32>().values(),
        ),
        DataType::Map(..) => check_items(values.as_map().offsets(), values.as_map().entries()),
        DataType::Struct(_) => values
            .as_struct()
            .columns()
            .iter()
            .try_for_each(|member| check_lengths(member, lengths)),
        DataType::Utf8 => {
            let Some(most) = lengths.next().flatten() else {
                return Ok(());
            };
            let texts = values.as_string::<i32>();
            let is_long = |text: &str| text.len() > most && text.chars().count() > most;
            let Some(row) = texts.iter().position(|text| text.is_some_and(is_long)) else {
                return Ok(());
            };
            let value = quoted(texts.value(row));
            let reason = format!("{value} is longer than the {most} characters that are declared");
            Err(BadValue { row, reason })
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, MapBuilder, StringBuilder};

    use super::*;

    #[test]
    fn each_text_in_a_type_has_its_own_length() {
        let hive_type =
            "struct<string:decimal(9,2),`a,char(1)`:string,b:map<CHAR(2),array<varchar(30)>>>";
        assert_eq!(text_lengths(hive_type), [None, Some(2), Some(30)]);
    }

    #[test]
    fn a_new_type_keeps_the_lengths_of_its_texts() {
        let old = Column {
            name: "fix".to_owned(),
            hive_type: "struct<at:struct<n:int>,code:CHAR(2),tags:array<varchar(9)>>".to_owned(),
        };
        let wider = "struct<at:struct<n:bigint,note:string>,code:string,tags:array<string>>";
        let field = Field::new("fix", parse(wider).unwrap(), true);
        assert_eq!(
            redeclare(&old, &field).unwrap().hive_type,
            "struct<at:struct<n:bigint,note:string>,code:char(2),tags:array<varchar(9)>>"
        );
    }

    #[test]
    fn a_bad_value_names_its_row() {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
        for values in [&["far too long"][..], &["éé", "ab"], &[], &["a", "abc"]] {
            for value in values {
                maps.keys().append_value(format!("the key of {value}"));
                maps.values().append_value(value);
            }
            maps.append(true).unwrap();
        }
        let maps: ArrayRef = Arc::new(maps.finish().slice(1, 3));
        assert_eq!(
            check_values("map<string,varchar(2)>", &maps)
                .unwrap_err()
                .row,
            2
        );
        assert_eq!(check_values("map<string,varchar(3)>", &maps), Ok(()));
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 1 << 40]));
        assert_eq!(check_values("int", &numbers).unwrap_err().row, 1);
    }
}
