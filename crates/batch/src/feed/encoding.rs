//! The ways in which a feed writes a column's values, and their way into the table's type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use keepone_base::BadValue;
use keepone_values::{Zone, cast_exact, find_field, list_of, map_of};

use super::scanner::{Scanned, items_of, members_of, name_of, text_of};
use super::{decimals, postgres, scalars, times, undeclared};
use crate::reader::{Converted, convert_typed};

/// The JSON of some values. NULL is `None`.
pub type Cells<'a> = [Option<&'a str>];

#[derive(Clone, PartialEq)]
pub enum Encoding {
    /// Of a Debezium record without a schema. Only the table can say what it means.
    Undeclared,
    /// A number, a truth value or a string that spells a value of this type.
    Spelled(DataType),
    Base64,
    /// The Base64 of an integer, which has no point.
    Decimal {
        precision: Option<i16>,
        scale: i16,
    },
    /// An object of such an integer and its scale.
    VariableDecimal,
    /// Since 1970.
    Days,
    SinceEpoch(TimeUnit),
    SinceMidnight(TimeUnit),
    /// ISO text for a type that has no zone, with a `Z` at its end all the same.
    IsoWithoutZone(DataType),
    List(Box<Encoding>),
    /// An object, whose keys are text.
    Map(Box<Encoding>),
    /// An object with these keys, as they are written.
    Struct(Vec<(String, Encoding)>),
    /// As PostgreSQL prints a value of this type. `Null` is for a record that names none.
    Postgres(DataType),
    /// PostgreSQL's `numeric` without a precision, or a list of them.
    PostgresNumeric {
        is_list: bool,
    },
}

/// The column that values are to become.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub field: &'a Field,
    pub zone: Zone,
}

impl Encoding {
    pub fn instant_type() -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    }

    /// The type of a new column. `Null` where only the values can say. Neither PostgreSQL nor MySQL
    /// has times finer than microseconds.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Undeclared => DataType::Null,
            Self::Spelled(data_type)
            | Self::IsoWithoutZone(data_type)
            | Self::Postgres(data_type) => data_type.clone(),
            Self::Base64 => DataType::Binary,
            Self::Decimal { precision, scale } => decimals::data_type(*precision, *scale),
            Self::VariableDecimal | Self::PostgresNumeric { is_list: false } => decimals::ANY_SCALE,
            Self::PostgresNumeric { is_list: true } => list_of(decimals::ANY_SCALE, true),
            Self::Days => DataType::Date32,
            Self::SinceEpoch(_) => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::SinceMidnight(_) => DataType::Time64(TimeUnit::Microsecond),
            Self::List(item) => list_of(item.data_type(), true),
            Self::Map(value) => map_of(DataType::Utf8, value.data_type(), true),
            Self::Struct(members) => {
                let field =
                    |(name, member): &(String, Self)| Field::new(name, member.data_type(), true);
                DataType::Struct(members.iter().map(field).collect())
            }
        }
    }

    /// Whether [`data_type`](Self::data_type) is keepone's choice, and so no reason to widen a column.
    pub fn has_open_type(&self) -> bool {
        match self {
            Self::VariableDecimal | Self::PostgresNumeric { .. } => true,
            Self::Decimal { precision, .. } => precision.is_none(),
            Self::List(item) => item.has_open_type(),
            _ => false,
        }
    }

    /// Whether the records leave it to the values, or to the table, to say what the column is.
    pub fn lacks_type(&self) -> bool {
        matches!(self, Self::Undeclared | Self::Postgres(DataType::Null))
    }

    pub fn is_temporal(&self) -> bool {
        matches!(
            self,
            Self::Days | Self::SinceEpoch(_) | Self::SinceMidnight(_)
        )
    }

    pub fn decode(&self, cells: &Cells, to: Target) -> Converted {
        match self {
            Self::Undeclared => undeclared::decode(cells, to),
            Self::Spelled(own) => scalars::spelled(cells, own, to),
            Self::Base64 => to.take(scalars::from_base64(cells)?),
            Self::Decimal { scale, .. } => decimals::with_scale(cells, *scale, to),
            Self::VariableDecimal => decimals::with_own_scales(cells, to),
            Self::Days => times::days(cells, to),
            Self::SinceEpoch(unit) => times::since_epoch(cells, *unit, to),
            Self::SinceMidnight(unit) => times::since_midnight(cells, *unit, to),
            Self::IsoWithoutZone(own) => times::iso_without_zone(cells, own, to),
            Self::List(item) => {
                let lists = each(cells, items_of)?;
                let item_type = item.data_type();
                lists_of(&lists, item_type, to, |items, to| {
                    item.decode(&Vec::from_iter(items.iter().map(|item| present(item))), to)
                })
            }
            Self::Map(value) => maps(cells, value, to),
            Self::Struct(members) => structs(cells, members, to),
            Self::Postgres(own) => postgres::decode(cells, own, to),
            Self::PostgresNumeric { .. } => postgres::decode(cells, &DataType::Null, to),
        }
    }
}

impl Target<'_> {
    pub fn data_type(&self) -> &DataType {
        self.field.data_type()
    }

    pub fn is_text(&self) -> bool {
        *self.data_type() == DataType::Utf8
    }

    /// Converts values exactly, as it would those of a Parquet file.
    pub fn take(&self, values: ArrayRef) -> Converted {
        let own = Field::new(self.field.name(), values.data_type().clone(), true);
        convert_typed(&values, &own, self.field, self.zone)
    }

    pub fn child<'c>(&self, field: &'c Field) -> Target<'c> {
        Target {
            field,
            zone: self.zone,
        }
    }
}

pub fn present(value: &str) -> Option<&str> {
    Some(value).filter(|&value| value != "null")
}

/// What `read` makes of each value but NULL.
pub fn each<'a, T>(
    cells: &Cells<'a>,
    mut read: impl FnMut(&'a str) -> Scanned<T>,
) -> Result<Vec<Option<T>>, BadValue> {
    let mut values = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        let value = cell.map(&mut read).transpose();
        values.push(value.map_err(|reason| BadValue { row, reason })?);
    }
    Ok(values)
}

/// Like [`each`], into a column of text.
pub fn texts<'a>(
    cells: &Cells<'a>,
    read: impl FnMut(&'a str) -> Scanned<Cow<'a, str>>,
) -> Converted {
    Ok(Arc::new(StringArray::from_iter(each(cells, read)?)))
}

/// A column of lists, whose items `decode` converts all at once.
pub fn lists_of<T: Clone>(
    lists: &[Option<Vec<T>>],
    own_item: DataType,
    to: Target,
    decode: impl FnOnce(&[T], Target) -> Converted,
) -> Converted {
    let item = match to.data_type() {
        DataType::List(item) => loosened(item),
        _ => Field::new("item", own_item, true),
    };
    let (offsets, nulls, items) = flattened(lists);
    let items =
        decode(&items, to.child(&item)).map_err(|bad_value| in_parent(bad_value, &offsets))?;
    let lists: ArrayRef = Arc::new(ListArray::new(Arc::new(item), offsets, items, Some(nulls)));
    cast_exact(&lists, to.data_type())
}

pub fn maps(cells: &Cells, value: &Encoding, to: Target) -> Converted {
    let value_field = match to.data_type() {
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            loosened(&pair[1])
        }
        DataType::Utf8 => return texts(cells, text_of),
        _ => Field::new("value", value.data_type(), true),
    };
    let (offsets, nulls, members) = flattened(&each(cells, members_of)?);
    let keys = Vec::from_iter(members.iter().map(|(key, _)| Some(*key)));
    let values = Vec::from_iter(members.iter().map(|(_, value)| present(value)));
    let in_map = |bad_value| in_parent(bad_value, &offsets);
    let keys = texts(&keys, |key| name_of(key).map(Cow::Owned)).map_err(in_map)?;
    let values = value
        .decode(&values, to.child(&value_field))
        .map_err(in_map)?;
    let pair = vec![Field::new("key", DataType::Utf8, false), value_field];
    let pairs = StructArray::new(pair.into(), vec![keys, values], None);
    let entries = Arc::new(Field::new("entries", pairs.data_type().clone(), false));
    let maps: ArrayRef = Arc::new(MapArray::new(entries, offsets, pairs, Some(nulls), false));
    cast_exact(&maps, to.data_type())
}

pub fn structs(cells: &Cells, members: &[(String, Encoding)], to: Target) -> Converted {
    let wanted = match to.data_type() {
        DataType::Struct(fields) => fields.clone(),
        DataType::Utf8 => return texts(cells, text_of),
        _ => Fields::empty(),
    };
    let objects = each(cells, |cell| {
        let object = members_of(cell)?;
        let is_stray = |(key, value): &&(&str, &str)| {
            *value != "null" && members.iter().all(|(name, _)| name != key)
        };
        match object.iter().find(is_stray) {
            Some((key, _)) => Err(format!("the column's type has no field {key}")),
            None => Ok(object),
        }
    })?;
    let mut fields = Vec::new();
    let mut children = Vec::new();
    for (name, member) in members {
        let field = match find_field(&wanted, name) {
            Some(index) => loosened(&wanted[index]),
            None => Field::new(name, member.data_type(), true),
        };
        let values = objects.iter().map(|object| {
            let (_, value) = object.as_ref()?.iter().find(|(key, _)| key == name)?;
            present(value)
        });
        children.push(member.decode(&Vec::from_iter(values), to.child(&field))?);
        fields.push(field);
    }
    let nulls = NullBuffer::from_iter(objects.iter().map(Option::is_some));
    let structs =
        StructArray::try_new_with_length(fields.into(), children, Some(nulls), cells.len());
    let structs: ArrayRef = Arc::new(structs.expect("each child has a value for each row"));
    cast_exact(&structs, to.data_type())
}

fn flattened<T: Clone>(lists: &[Option<Vec<T>>]) -> (OffsetBuffer<i32>, NullBuffer, Vec<T>) {
    let lengths = lists.iter().map(|list| list.as_ref().map_or(0, Vec::len));
    (
        OffsetBuffer::from_lengths(lengths),
        lists.iter().map(Option::is_some).collect(),
        lists.iter().flatten().flatten().cloned().collect(),
    )
}

/// Nested values are built with every child nullable, and the cast then checks the table's rules.
fn loosened(field: &Field) -> Field {
    field.clone().with_nullable(true)
}

fn in_parent(bad_value: BadValue, offsets: &OffsetBuffer<i32>) -> BadValue {
    BadValue {
        row: offsets.partition_point(|&start| start as usize <= bad_value.row) - 1,
        ..bad_value
    }
}
