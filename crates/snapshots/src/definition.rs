//! What the table's files cannot say about its snapshots. Each commit remembers it as a property.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use keepone_base::{Error, Result};
use keepone_catalog::folder_name;
use keepone_commit::MIRROR_PROPERTY;
use keepone_options::{SnapshotFormat, TableFormat};
use keepone_store::path;
use keepone_values::{Spelling, cast_exact, parse_text, quoted, same_name};
use serde::{Deserialize, Serialize};

use crate::fitness::{FileFormat, unfit};
use crate::types::{Column, Type};
use crate::value::Value;

/// Years from 1 to 9999, in days since 1970. The formats have no spelling for others.
pub const SPELLED_DAYS: std::ops::RangeInclusive<i128> = -719_162..=2_932_896;
pub const MICROS_PER_DAY: i128 = 86_400_000_000;

/// How long a snapshot stays after the next one, unless `--retain-for` says otherwise.
const DEFAULT_RETENTION: Duration = Duration::from_secs(3600);

/// Its serialised form is a part of the state format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// Sorted. None in a table that no longer has snapshots.
    pub formats: Vec<SnapshotFormat>,
    pub(crate) partitioning: Partitioning,
    /// Columns that the table has even if no file does.
    pub(crate) declared: Vec<Column>,
    /// A metastore lists the columns, and files may have others that it has dropped.
    pub(crate) has_only_declared: bool,
    /// A `--retain-for` of zero was asked for, and is not just the default.
    pub(crate) pins_retention: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partitioning {
    pub columns: Vec<Column>,
    /// The `char(n)` columns, whose values have no spaces at the end.
    padded: Vec<String>,
    has_bare_folders: bool,
}

/// What a table's description says.
pub struct TableFacts<'a> {
    pub format: TableFormat,
    /// One of no declared type is a string.
    pub partition_columns: &'a [FieldRef],
    pub is_padded: &'a dyn Fn(&str) -> bool,
    pub has_bare_folders: bool,
    pub declared_columns: &'a [FieldRef],
    pub is_from_catalog: bool,
    pub is_in_utc: bool,
    pub pins_retention: bool,
}

impl Definition {
    /// Refuses a table that is unfit whatever its files hold.
    pub fn new(formats: &[SnapshotFormat], table: &TableFacts) -> Result<Self> {
        let mut definition = Self {
            formats: formats.to_vec(),
            has_only_declared: table.is_from_catalog,
            pins_retention: table.pins_retention,
            ..Self::default()
        };
        let file_format = FileFormat::of(table.format, formats)?;
        for field in table.partition_columns {
            let column = Column::of(field, &Type::WallClock);
            require_partition_type(&column, table.is_in_utc)?;
            if (table.is_padded)(&column.name) {
                definition.partitioning.padded.push(column.name.clone());
            }
            definition.partitioning.columns.push(column);
        }
        definition.partitioning.has_bare_folders = table.has_bare_folders;
        for field in table.declared_columns {
            if definition.partitioning.level_of(field.name()).is_none() {
                let column = Column::of(field, &file_format.wide_timestamp());
                definition.declared.push(column);
            }
        }
        Ok(definition)
    }

    /// `None` for a table without snapshots.
    pub fn remembered(properties: &BTreeMap<String, serde_json::Value>) -> Result<Option<Self>> {
        let Some(stored) = properties.get(MIRROR_PROPERTY) else {
            return Ok(None);
        };
        Self::deserialize(stored).map(Some).map_err(|cause| {
            Error::refused(format_args!(
                "the table's snapshots are of a kind that this keepone does not know ({cause}); \
                 upgrade keepone"
            ))
        })
    }

    pub fn to_property(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// How long a snapshot stays after the next one, if `--retain-for` is this.
    pub fn retention(&self, retain_for: Duration) -> Duration {
        if retain_for.is_zero() && !self.pins_retention {
            return DEFAULT_RETENTION;
        }
        retain_for
    }

    pub(crate) fn has(&self, format: SnapshotFormat) -> bool {
        self.formats.contains(&format)
    }

    /// Whether a file's column of this name is a data column of the table.
    pub(crate) fn shows(&self, name: &str) -> bool {
        let is_declared = || {
            self.declared
                .iter()
                .any(|known| same_name(&known.name, name))
        };
        self.partitioning.level_of(name).is_none() && (!self.has_only_declared || is_declared())
    }

    /// The partition values that a file's path spells. `None` is NULL.
    pub(crate) fn partition_of(&self, file: &str) -> Result<Vec<Option<Value>>> {
        let partitioning = &self.partitioning;
        let mut folders = path::parent(file).split('/');
        let mut values = Vec::new();
        for column in &partitioning.columns {
            let refusal = |cause: &str| unfit(&column.name, Some(file), cause);
            let folder = folders.next().filter(|folder| !folder.is_empty());
            let Some(text) = folder.and_then(|folder| partitioning.text_in(folder, column)) else {
                return Err(refusal(
                    "is a partition column whose value the path does not spell",
                ));
            };
            values.push(match text.as_deref() {
                None => None,
                Some("") if column.kind != Type::String => None,
                Some("") if self.has(SnapshotFormat::Delta) => {
                    return Err(refusal(
                        "has an empty string as its partition value, which Delta reads as NULL; \
                         Iceberg does not",
                    ));
                }
                Some(text) => Some(parse(text, &column.kind).ok_or_else(|| {
                    refusal(&format!(
                        "has the partition value {}, which is no {} that the formats can hold",
                        quoted(text),
                        column.kind.name()
                    ))
                })?),
            });
        }
        Ok(values)
    }
}

impl Partitioning {
    pub fn level_of(&self, name: &str) -> Option<usize> {
        let is_it = |column: &Column| same_name(&column.name, name);
        self.columns.iter().position(is_it)
    }

    /// The value in a folder's name. The outer `None` is a folder of another column, the inner NULL.
    fn text_in(&self, folder: &str, column: &Column) -> Option<Option<String>> {
        let mut text = if self.has_bare_folders {
            Some(folder_name::unescape(folder))
        } else {
            let (name, text) = folder_name::parse(folder)?;
            same_name(&name, &column.name).then_some(text)?
        };
        if let Some(text) = &mut text
            && self.padded.contains(&column.name)
        {
            text.truncate(text.trim_end_matches(' ').len());
        }
        Some(text)
    }
}

fn require_partition_type(column: &Column, is_in_utc: bool) -> Result<()> {
    let cause = match &column.kind {
        Type::Instant if !is_in_utc => {
            "is a partition column of instants, whose folders show the time of a zone other than UTC"
                .to_owned()
        }
        kind if arrow_type(kind).is_none() => format!(
            "is a partition column of type {}, whose values readers do not parse alike",
            kind.name()
        ),
        _ => return Ok(()),
    };
    Err(unfit(&column.name, None, &cause))
}

/// `None` for a type that cannot name a partition.
fn arrow_type(kind: &Type) -> Option<DataType> {
    Some(match kind {
        Type::Boolean => DataType::Boolean,
        Type::Byte => DataType::Int8,
        Type::Short => DataType::Int16,
        Type::Int => DataType::Int32,
        Type::Long => DataType::Int64,
        &Type::Decimal { precision, scale } => DataType::Decimal128(precision, scale),
        Type::String => DataType::Utf8,
        Type::Date => DataType::Date32,
        Type::Instant | Type::WallClock => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => return None,
    })
}

/// Reads a folder's text in any spelling that a merge would.
fn parse(text: &str, kind: &Type) -> Option<Value> {
    let data_type = arrow_type(kind)?;
    let texts: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let spelling = Spelling::default();
    let via_date = |_| {
        parse_text(&texts, &DataType::Date32, &spelling)
            .and_then(|date| cast_exact(&date, &data_type))
    };
    let parsed = cast_exact(&texts, &data_type)
        .or_else(|_| parse_text(&texts, &data_type, &spelling))
        .or_else(via_date);
    let value = Value::at(&parsed.ok()?, 0)?;
    has_spelling(&value, kind).then_some(value)
}

/// False for a date or a time outside the years 1 to 9999.
pub fn has_spelling(value: &Value, kind: &Type) -> bool {
    match (value, kind) {
        (Value::Number(days), Type::Date) => SPELLED_DAYS.contains(days),
        (Value::Number(micros), Type::Instant | Type::WallClock) => {
            SPELLED_DAYS.contains(&micros.div_euclid(MICROS_PER_DAY))
        }
        _ => true,
    }
}
