//! `ARROW:schema`: the columns in Arrow's types, which are richer than Parquet's.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use arrow::ipc::root_as_message;
use base64::prelude::{BASE64_STANDARD, Engine};
use keepone_format::{Quirk, contain_panic};
use keepone_values::{Meaning, WIDE_TIMESTAMP};
use parquet::arrow::{PARQUET_FIELD_ID_META_KEY, encode_arrow_schema};

use super::Change;
use crate::schema::{children_of, has_annotation};

/// Newer writers put this before the message's length.
const CONTINUATION: &[u8] = &[0xff; 4];
const LENGTH_BYTES: usize = 4;

/// Polars lists an enum's values in a field's metadata, under a key that starts so.
pub const POLARS_ENUM: &str = "_PL_ENUM_VALUES";

#[derive(Clone)]
pub struct Declared {
    pub fields: Vec<FieldRef>,
    pub keys: HashMap<String, String>,
    /// False if a column has a type that Arrow's Rust library lacks, such as Polars' `Int128`.
    pub is_whole: bool,
}

impl Declared {
    pub fn decode(encoded: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        let framed = bytes.strip_prefix(CONTINUATION).unwrap_or(&bytes);
        let message = root_as_message(framed.get(LENGTH_BYTES..)?).ok()?;
        let schema = message.header_as_schema()?;

        let mut declared = Self {
            fields: Vec::new(),
            keys: HashMap::new(),
            is_whole: true,
        };
        for stored in schema.fields()? {
            let field =
                contain_panic("a field", || Ok(Field::from(stored))).unwrap_or_else(|error| {
                    tracing::debug!(%error, "a column of ARROW:schema cannot be read");
                    declared.is_whole = false;
                    let name = stored.name().unwrap_or_default();
                    Meaning::Unknown("a type of its writer's own".to_owned()).given_to(Field::new(
                        name,
                        DataType::Null,
                        true,
                    ))
                });
            declared.fields.push(Arc::new(field));
        }
        for pair in schema.custom_metadata().into_iter().flatten() {
            let key = pair.key().unwrap_or_default().to_owned();
            let value = pair.value().unwrap_or_default().to_owned();
            declared.keys.insert(key, value);
        }
        Some(declared)
    }

    pub fn encode(self) -> String {
        encode_arrow_schema(&Schema::new_with_metadata(self.fields, self.keys))
    }

    /// Arrow's own comparison overlooks whether a dictionary is ordered.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.keys == other.keys
            && self.fields == other.fields
            && claims(&self.fields) == claims(&other.fields)
    }
}

/// Adds what this field, or one in it, tells Arrow's readers that a table format's schema does not.
pub fn add_quirks(field: &FieldRef, quirks: &mut Vec<Quirk>) {
    const UTC: [&str; 4] = ["UTC", "Etc/UTC", "+00:00", "Z"];
    let is_enum = field
        .metadata()
        .keys()
        .any(|key| key.starts_with(POLARS_ENUM));
    match field.data_type() {
        DataType::FixedSizeList(..) | DataType::Date64 => quirks.push(Quirk::ArrowOnlyType),
        DataType::Timestamp(_, Some(zone)) if !UTC.contains(&&**zone) => {
            quirks.push(Quirk::NamedZone)
        }
        _ if is_enum => quirks.push(Quirk::ArrowOnlyType),
        _ => {}
    }
    for child in children_of(field.data_type()) {
        add_quirks(child, quirks);
    }
}

pub fn revised_fields(declared: &[FieldRef], change: Change) -> Vec<FieldRef> {
    match change {
        Change::Rows {
            same_categories, ..
        } => {
            let revise = |field: &FieldRef| {
                if same_categories.contains(&field.name().as_str()) {
                    return field.clone();
                }
                for_any_rows(field)
            };
            declared.iter().map(revise).collect()
        }
        // Readers ignore a schema that does not fit the file, so there is nothing in it to keep.
        Change::Columns { old, new } if old.len() != declared.len() => {
            new.iter().map(describe).collect()
        }
        Change::Columns { old, new } => {
            let revise = |(index, field)| match old.get(index) {
                Some(old) => retyped(&declared[index], old, field),
                None => describe(field),
            };
            new.iter().enumerate().map(revise).collect()
        }
    }
}

/// The field without the claims that other rows may break: that a dictionary is in order, that its
/// entries are few, and that a map's keys are sorted.
fn for_any_rows(field: &FieldRef) -> FieldRef {
    let data_type = match with_children(field.data_type(), for_any_rows) {
        DataType::Map(entries, _) => DataType::Map(entries, false),
        DataType::Dictionary(index, values) if index.primitive_width() < Some(4) => {
            let index = if is_polars_enum(field) {
                index
            } else {
                Box::new(DataType::Int32)
            };
            DataType::Dictionary(index, values)
        }
        other => other,
    };
    let field = field.as_ref().clone().with_data_type(data_type);
    Arc::new(field.with_dict_is_ordered(false))
}

fn is_polars_enum(field: &Field) -> bool {
    let mut keys = field.metadata().keys();
    keys.any(|key| key.starts_with(POLARS_ENUM))
}

/// What was declared of a column that changes from `old` to `new`, as far as it still holds.
fn retyped(declared: &FieldRef, old: &FieldRef, new: &FieldRef) -> FieldRef {
    if Meaning::of(old) != Meaning::of(new) {
        return describe(new);
    }
    let data_type = match (declared.data_type(), old.data_type(), new.data_type()) {
        (declared, old, new) if old == new => declared.clone(),
        (DataType::Struct(declared), DataType::Struct(old), DataType::Struct(new))
            if declared.len() == old.len() =>
        {
            let child = |field: &FieldRef| match old.find(field.name()) {
                Some((index, old)) => retyped(&declared[index], old, field),
                None => describe(field),
            };
            DataType::Struct(new.iter().map(child).collect())
        }
        (DataType::Map(declared, _), DataType::Map(old, _), DataType::Map(new, _)) => {
            DataType::Map(retyped(declared, old, new), false)
        }
        (list, DataType::List(old), DataType::List(new)) if children_of(list).len() == 1 => {
            with_children(list, |item| retyped(item, old, new))
        }
        (DataType::Timestamp(_, Some(zone)), _, DataType::Timestamp(unit, Some(_))) => {
            DataType::Timestamp(*unit, Some(zone.clone()))
        }
        _ => return describe(new),
    };
    let field = declared.as_ref().clone().with_data_type(data_type);
    Arc::new(field.with_nullable(new.is_nullable()))
}

/// A column as Arrow's readers should see it.
fn describe(field: &FieldRef) -> FieldRef {
    let meaning = Meaning::of(field);
    let data_type = match (&meaning, field.data_type()) {
        (Meaning::Duration(unit), _) => DataType::Duration(*unit),
        (_, &WIDE_TIMESTAMP) => DataType::Timestamp(TimeUnit::Nanosecond, None),
        (_, other) => with_children(other, describe),
    };
    let described = Field::new(field.name(), data_type, field.is_nullable());
    if is_extension(field) {
        return Arc::new(meaning.given_to(described));
    }
    Arc::new(described)
}

/// Whether a column is to be declared with its extension's name. One that holds lists is not: it may
/// demand another kind of list than the one that keepone has, and its readers would then fail.
fn is_extension(field: &Field) -> bool {
    fn holds_lists(data_type: &DataType) -> bool {
        match data_type {
            DataType::Struct(fields) => fields.iter().any(|field| holds_lists(field.data_type())),
            other => other.is_nested(),
        }
    }
    let meaning = Meaning::of(field);
    matches!(meaning, Meaning::Named { .. })
        && !has_annotation(&meaning)
        && !holds_lists(field.data_type())
}

/// The key for a file that has none, if some column's meaning can be stated nowhere else.
pub fn for_meanings(columns: &Fields) -> Option<String> {
    fn needs_key(field: &FieldRef) -> bool {
        matches!(Meaning::of(field), Meaning::Duration(_))
            || is_extension(field)
            || children_of(field.data_type()).iter().any(needs_key)
    }
    if !columns.iter().any(needs_key) {
        return None;
    }
    let fields: Fields = columns.iter().map(describe).collect();
    Some(encode_arrow_schema(&Schema::new(fields)))
}

/// The columns whose dictionary gives the order of their categories.
pub fn ordered_columns(declared: &[FieldRef]) -> Vec<String> {
    declared
        .iter()
        .filter(|field| field.dict_is_ordered() == Some(true) && !is_polars_enum(field))
        .map(|field| field.name().clone())
        .collect()
}

/// What the fields say of their values beyond Parquet's types. Empty if nothing, as for most files.
pub fn claims(declared: &[FieldRef]) -> String {
    let mut text = String::new();
    for (index, field) in declared.iter().enumerate() {
        let mut metadata: BTreeMap<_, _> = field.metadata().iter().collect();
        // Extensions count through the column's meaning, and field ids through the schema.
        metadata.retain(|key, _| !key.starts_with("ARROW:") && *key != PARQUET_FIELD_ID_META_KEY);
        let of_type = match field.data_type() {
            DataType::FixedSizeList(_, length) => format!("{length} items"),
            DataType::Timestamp(_, Some(zone)) if !matches!(&**zone, "UTC" | "+00:00") => {
                zone.to_string()
            }
            _ if field.dict_is_ordered() == Some(true) && !is_polars_enum(field) => {
                "ordered".to_owned()
            }
            _ => String::new(),
        };
        let of_children = claims(children_of(field.data_type()));
        if !(metadata.is_empty() && of_type.is_empty() && of_children.is_empty()) {
            _ = write!(text, "{index}: {of_type} {metadata:?} ({of_children}) ");
        }
    }
    text
}

fn with_children(data_type: &DataType, change: impl Fn(&FieldRef) -> FieldRef) -> DataType {
    use DataType::*;
    match data_type {
        List(item) => List(change(item)),
        LargeList(item) => LargeList(change(item)),
        ListView(item) => ListView(change(item)),
        LargeListView(item) => LargeListView(change(item)),
        FixedSizeList(item, length) => FixedSizeList(change(item), *length),
        Map(entries, sorted) => Map(change(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(change).collect()),
        other => other.clone(),
    }
}
