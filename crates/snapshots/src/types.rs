//! The types that both formats have, and which of them readers take for a wider one.

use arrow::datatypes::{DataType, Field, TimeUnit};
use keepone_values::{Meaning, WIDE_TIMESTAMP, field_type_name, same_name};
use serde::{Deserialize, Serialize};

/// A column, or a part of one. All but the keys of maps may be NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Iceberg's field id. 0 until a schema has given it one.
    pub id: i32,
    pub kind: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: i8,
    },
    String,
    Binary,
    Date,
    /// A timestamp that counts from 1970 in UTC.
    Instant,
    /// A timestamp without a zone.
    WallClock,
    Struct(Vec<Column>),
    /// Its one part is the element.
    List(Vec<Column>),
    /// Its two parts are the key and the value.
    Map(Vec<Column>),
    /// One that some reader lacks, by keepone's name for it.
    Other(String),
}

impl Column {
    /// `wide` is what Hive's timestamps are in this file format, unless they are marked as instants.
    pub fn of(field: &Field, wide: &Type) -> Self {
        Self::named(field.name(), field, wide)
    }

    fn named(name: &str, field: &Field, wide: &Type) -> Self {
        Self {
            name: name.to_owned(),
            id: 0,
            kind: Type::of(field, wide),
        }
    }

    /// This column and all its parts, each with its path.
    pub fn walk(&self) -> Vec<(String, &Self)> {
        let mut all = vec![(self.name.clone(), self)];
        for part in self.kind.parts() {
            let below = part.walk().into_iter();
            all.extend(below.map(|(path, column)| (format!("{}.{path}", self.name), column)));
        }
        all
    }
}

impl Type {
    fn of(field: &Field, wide: &Self) -> Self {
        let other = || Self::Other(field_type_name(field));
        let is_marked_instant = match Meaning::of(field) {
            Meaning::Plain => false,
            Meaning::Instants(_) => true,
            _ => return other(),
        };
        match field.data_type() {
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::Byte,
            DataType::Int16 => Self::Short,
            DataType::Int32 => Self::Int,
            DataType::Int64 => Self::Long,
            DataType::Float32 => Self::Float,
            DataType::Float64 => Self::Double,
            &DataType::Decimal128(precision, scale) => Self::Decimal { precision, scale },
            DataType::Utf8 => Self::String,
            DataType::Binary => Self::Binary,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                Self::Other("timestamp in nanoseconds".to_owned())
            }
            DataType::Timestamp(_, Some(_)) => Self::Instant,
            DataType::Timestamp(_, None) => Self::WallClock,
            &WIDE_TIMESTAMP if is_marked_instant => Self::Instant,
            &WIDE_TIMESTAMP => wide.clone(),
            DataType::Struct(fields) if !fields.is_empty() => {
                Self::Struct(fields.iter().map(|field| Column::of(field, wide)).collect())
            }
            DataType::List(item) => Self::List(vec![Column::named("element", item, wide)]),
            DataType::Map(entries, _) => match entries.data_type() {
                DataType::Struct(pair) => Self::Map(vec![
                    Column::named("key", &pair[0], wide),
                    Column::named("value", &pair[1], wide),
                ]),
                _ => other(),
            },
            _ => other(),
        }
    }

    pub fn parts(&self) -> &[Column] {
        match self {
            Self::Struct(parts) | Self::List(parts) | Self::Map(parts) => parts,
            _ => &[],
        }
    }

    /// The parts of both, if they are nested in the same way.
    pub fn parts_of_both<'a>(
        &'a mut self,
        other: &'a mut Self,
    ) -> Option<(&'a mut Vec<Column>, &'a mut Vec<Column>)> {
        match (self, other) {
            (Self::Struct(ours), Self::Struct(theirs))
            | (Self::List(ours), Self::List(theirs))
            | (Self::Map(ours), Self::Map(theirs)) => Some((ours, theirs)),
            _ => None,
        }
    }

    /// Whether readers take a file's values of this type, which is not nested, as the other.
    pub fn is_read_as(&self, wider: &Self) -> bool {
        use Type::*;
        match (self, wider) {
            (Byte, Short | Int | Long) | (Short, Int | Long) | (Int, Long) => true,
            (Float, Double) => true,
            (
                Decimal { precision, scale },
                Decimal {
                    precision: wider_precision,
                    scale: wider_scale,
                },
            ) => scale == wider_scale && precision <= wider_precision,
            _ => self == wider,
        }
    }

    /// In Hive's words, for messages.
    pub fn name(&self) -> String {
        let name = match self {
            Self::Boolean => "boolean",
            Self::Byte => "tinyint",
            Self::Short => "smallint",
            Self::Int => "int",
            Self::Long => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::Decimal { precision, scale } => return format!("decimal({precision},{scale})"),
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Instant => "timestamp with a zone",
            Self::WallClock => "timestamp without a zone",
            Self::Struct(_) => "struct",
            Self::List(_) => "array",
            Self::Map(_) => "map",
            Self::Other(name) => name,
        };
        name.to_owned()
    }
}

/// Why two files' columns cannot be read as one.
pub struct Clash {
    /// The column's path.
    pub column: String,
    pub cause: String,
}

/// Grows `united` until readers can take a file of these columns for it.
pub fn unite(united: &mut Vec<Column>, columns: &[Column]) -> Result<(), Clash> {
    for column in columns {
        let is_namesake = |known: &&mut Column| same_name(&known.name, &column.name);
        let Some(known) = united.iter_mut().find(is_namesake) else {
            united.push(column.clone());
            continue;
        };
        if known.name != column.name {
            return Err(Clash {
                column: column.name.clone(),
                cause: format!(
                    "is also spelled {}, and some readers would give NULL for one of the two",
                    known.name
                ),
            });
        }
        widen(&mut known.kind, &column.kind).map_err(|mut clash| {
            clash.column = match clash.column.as_str() {
                "" => column.name.clone(),
                part => format!("{}.{part}", column.name),
            };
            clash
        })?;
    }
    Ok(())
}

/// Grows `known` until readers can take values of `found` for it.
pub fn widen(known: &mut Type, found: &Type) -> Result<(), Clash> {
    if let Some((ours, theirs)) = known.parts_of_both(&mut found.clone()) {
        return unite(ours, theirs);
    }
    if known.is_read_as(found) {
        known.clone_from(found);
    } else if !found.is_read_as(known) {
        return Err(Clash {
            column: String::new(),
            cause: format!(
                "is {} here but {} in other files, and readers do not convert the one to the other",
                found.name(),
                known.name()
            ),
        });
    }
    Ok(())
}
