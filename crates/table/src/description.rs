//! What the files cannot say about a table: given as options, and remembered by each commit.

pub mod as_arrow_schema;
mod buckets;
mod given;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema};
use keepone_base::{BadValue, Error, Result};
use keepone_catalog::{CatalogTable, Column, ColumnChanges, FileSettings, types};
use keepone_format::{Format, in_zone};
use keepone_options::{Bucketing, FolderStyle, SortColumn, TableFormat};
use keepone_orc::Orc;
use keepone_parquet::Parquet;
use keepone_text::{Text, TextOptions};
use keepone_values::Zone;
use keepone_values::instants::unmarked;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::columns::{nullable, position};
use crate::declared::RenameGuard;
use crate::folders::FolderLayout;

/// Its serialised form is a part of the state format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub format: Option<TableFormat>,
    /// The type `Null` stands for an undeclared one.
    #[serde(with = "as_arrow_schema")]
    pub partition_by: Vec<FieldRef>,
    folders: Option<FolderStyle>,
    #[serde(with = "as_arrow_schema")]
    pub schema: Vec<FieldRef>,
    /// Columns that older files lack.
    #[serde(with = "as_arrow_schema")]
    pub added_columns: Vec<FieldRef>,
    /// Columns that a commit widened or gave new struct fields, in their new types.
    #[serde(with = "as_arrow_schema")]
    pub retyped_columns: Vec<FieldRef>,
    /// The n of each `char(n)` column, by its name in lower case. Arrow has no such type.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    char_lengths: BTreeMap<String, usize>,
    delimiter: Option<u8>,
    collection_delimiter: Option<u8>,
    map_key_delimiter: Option<u8>,
    escape: Option<u8>,
    null_marker: Option<String>,
    header_lines: Option<u32>,
    bucket_by: Option<Vec<String>>,
    pub(crate) buckets: Option<u32>,
    pub(crate) bucketing: Option<Bucketing>,
    sorted_by: Option<Vec<SortColumn>>,
    /// `--time-zone`.
    #[serde(skip_serializing_if = "Option::is_none")]
    time_zone: Option<ZoneName>,
    /// The zone that the table's files name, where none was given. Never remembered.
    #[serde(skip_serializing_if = "Option::is_none")]
    zone_of_files: Option<ZoneName>,
    /// Never remembered.
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<CatalogDetails>,
}

/// A zone that is serialised as its name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct ZoneName(Zone);

impl TryFrom<String> for ZoneName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let zone = Zone::parse(&name).ok_or_else(|| {
            format!("{name:?} is no time zone, as America/Los_Angeles, UTC and +05:30 are")
        })?;
        Ok(Self(zone))
    }
}

impl From<ZoneName> for String {
    fn from(ZoneName(zone): ZoneName) -> Self {
        zone.to_string()
    }
}

/// What only a metastore says.
#[derive(Clone, Serialize, Deserialize)]
struct CatalogDetails {
    /// Each column's type in the metastore's words, by its name in lower case.
    hive_types: BTreeMap<String, String>,
    is_spark_source: bool,
}

impl Description {
    /// What the table's commits have remembered.
    pub fn remembered(properties: &BTreeMap<String, Value>) -> Result<Self> {
        let object = Value::Object(properties.clone().into_iter().collect());
        let description: Self = serde_json::from_value(object).map_err(|cause| {
            Error::refused(format_args!(
                "the table's remembered description is damaged: {cause}"
            ))
            .caused_by(cause)
        })?;
        description.check_buckets()?;
        Ok(description)
    }

    /// What a metastore says. Nothing that is remembered counts.
    pub fn of_catalog(table: &CatalogTable) -> Result<Self> {
        let settings = table.file_settings()?;
        let (data, partition) = table.columns()?;
        if data.is_empty() {
            return Err(Error::refused(format_args!(
                "the metastore lists no column for {}",
                table.address
            )));
        }
        let fields = |columns: &[Column]| {
            let fields: Result<Vec<_>> = columns.iter().map(types::field).collect();
            fields.map_err(|error| error.at(&table.address))
        };
        let mut description = Self {
            schema: fields(&data)?,
            partition_by: fields(&partition)?,
            ..Self::default()
        };

        let mut hive_types = BTreeMap::new();
        for column in data.into_iter().chain(partition) {
            let name = column.name.to_lowercase();
            if let Some(length) = types::char_length(&column.hive_type) {
                description.char_lengths.insert(name.clone(), length);
            }
            hive_types.insert(name, column.hive_type);
        }
        description.catalog = Some(CatalogDetails {
            hive_types,
            is_spark_source: table.is_spark_source(),
        });

        if let Some(layout) = table.buckets()? {
            description.set_bucket_layout(layout);
        }

        match settings {
            FileSettings::Parquet => description.format = Some(TableFormat::Parquet),
            FileSettings::Orc => description.format = Some(TableFormat::Orc),
            FileSettings::Text(text) => {
                description.format = Some(TableFormat::Text);
                description.delimiter = Some(text.delimiter);
                description.collection_delimiter = Some(text.collection_delimiter);
                description.map_key_delimiter = Some(text.map_key_delimiter);
                description.escape = text.escape;
                description.null_marker = Some(text.null_marker);
                description.header_lines = Some(text.header_lines);
            }
        }
        Ok(description)
    }

    /// Where instants and wall-clock times meet.
    pub fn time_zone(&self) -> Zone {
        self.known_zone().unwrap_or(Zone::UTC)
    }

    /// The zone that was given, or else one other than UTC that the files name.
    pub fn known_zone(&self) -> Option<Zone> {
        let ZoneName(zone) = self.time_zone.or(self.zone_of_files)?;
        Some(zone)
    }

    /// Whether the files would be misread without it, as they would be by release 0.1.0.
    pub fn is_indispensable(&self) -> bool {
        self.has_bare_folders()
            || self.is_bucketed()
            || self.time_zone.is_some_and(|ZoneName(zone)| !zone.is_utc())
    }

    pub(crate) fn learn_zone(&mut self, zone: Zone) {
        self.zone_of_files = Some(ZoneName(zone));
    }

    pub fn is_from_catalog(&self) -> bool {
        self.catalog.is_some()
    }

    /// Whether a metastore says that Spark reads the table without a Hive serde.
    pub(crate) fn is_spark_source(&self) -> bool {
        let catalog = self.catalog.as_ref();
        catalog.is_some_and(|catalog| catalog.is_spark_source)
    }

    /// Whether folders are named by their values alone. Release 0.1.0 would move rows between them.
    pub fn has_bare_folders(&self) -> bool {
        self.folders == Some(FolderStyle::Bare)
    }

    pub(crate) fn folder_layout(&self) -> FolderLayout {
        if self.has_bare_folders() {
            let names = self.partition_by.iter().map(|column| column.name().clone());
            return FolderLayout::Bare(names.collect());
        }
        if self.folders == Some(FolderStyle::Hive) || self.is_from_catalog() {
            return FolderLayout::NamedWithSubfolders;
        }
        FolderLayout::Named
    }

    /// The n of a column that is declared as `char(n)`.
    pub fn char_length(&self, column: &str) -> Option<usize> {
        self.char_lengths.get(&column.to_lowercase()).copied()
    }

    /// The column as the table's metastore declares it, if there is one.
    pub(crate) fn catalog_column(&self, column: &str) -> Option<Column> {
        let hive_types = &self.catalog.as_ref()?.hive_types;
        Some(Column {
            name: column.to_owned(),
            hive_type: hive_types.get(&column.to_lowercase())?.clone(),
        })
    }

    /// Refuses values that the column's declared type cannot hold, though the files could.
    pub fn check_values(&self, column: &str, values: &ArrayRef) -> Result<(), BadValue> {
        if let Some(declared) = self.catalog_column(column) {
            return types::check_values(&declared.hive_type, values);
        }
        match self.char_length(column) {
            Some(length) => types::check_values(&format!("char({length})"), values),
            None => Ok(()),
        }
    }

    /// The description as changes to a commit's properties: `null` removes what is no longer set.
    pub fn to_properties(&self) -> BTreeMap<String, Value> {
        let lasting = Self {
            catalog: None,
            zone_of_files: None,
            ..self.clone()
        };
        let Ok(Value::Object(mut entries)) = serde_json::to_value(lasting) else {
            unreachable!("a struct of plain fields is a JSON object");
        };
        entries.entry("char_lengths").or_insert(Value::Null);
        entries.into_iter().collect()
    }

    /// Takes in the columns that a commit adds or gives a new type.
    pub(crate) fn change_columns(&mut self, changes: ColumnChanges) {
        // Which timestamps are instants follows from the files, in the zone of each run.
        let lasting = |column: &FieldRef| Arc::new(unmarked(column));
        self.added_columns.extend(changes.added.iter().map(lasting));
        for retyped in changes.retyped {
            let retyped = nullable(&lasting(retyped));
            for columns in [&mut self.schema, &mut self.added_columns] {
                if let Some(index) = position(columns, retyped.name()) {
                    columns[index] = retyped.clone();
                }
            }
            match position(&self.retyped_columns, retyped.name()) {
                Some(index) => self.retyped_columns[index] = retyped,
                None => self.retyped_columns.push(retyped),
            }
        }
    }

    /// The columns that `--schema` and `--add-columns` have named.
    pub fn declared_columns(&self) -> Vec<FieldRef> {
        [&self.schema[..], &self.added_columns[..]].concat()
    }

    /// `None` unless the table is text.
    pub fn text_options(&self) -> Option<TextOptions> {
        let usual = match self.format? {
            TableFormat::Text => TextOptions::hive(),
            TableFormat::Csv => TextOptions::csv(),
            _ => return None,
        };
        Some(TextOptions {
            delimiter: self.delimiter.unwrap_or(usual.delimiter),
            collection_delimiter: self
                .collection_delimiter
                .unwrap_or(usual.collection_delimiter),
            map_key_delimiter: self.map_key_delimiter.unwrap_or(usual.map_key_delimiter),
            escape: self.escape.or(usual.escape),
            null_marker: self
                .null_marker
                .clone()
                .unwrap_or(usual.null_marker.clone()),
            header_lines: self.header_lines.unwrap_or(usual.header_lines),
            ..usual
        })
    }

    /// The format of a table that has no file to go by.
    pub fn new_format(&self) -> Result<Arc<dyn Format>> {
        self.file_format(self.format.unwrap_or(TableFormat::Parquet))
    }

    /// How to read and write this table's files, which are of the given format.
    pub fn file_format(&self, format: TableFormat) -> Result<Arc<dyn Format>> {
        let format = match self.text_options() {
            Some(options) => self.text_format(options)?,
            None => self.columnar_format(format)?,
        };
        let format = in_zone(format, self.time_zone());
        if !self.is_from_catalog() {
            return Ok(format);
        }
        Ok(Arc::new(RenameGuard {
            format,
            data: self.schema.clone(),
            partition: self.partition_by.clone(),
        }))
    }

    /// All data columns in order. Without `--schema` there are none: added ones are only some.
    fn columns_by_position(&self) -> Vec<FieldRef> {
        if self.schema.is_empty() {
            return Vec::new();
        }
        self.declared_columns()
    }

    fn text_format(&self, options: TextOptions) -> Result<Arc<dyn Format>> {
        let columns = self.columns_by_position();
        if self.format == Some(TableFormat::Text) && columns.is_empty() {
            return Err(Error::refused(
                "a text table needs --schema, such as --schema 'id bigint, note string'",
            ));
        }
        let schema = (!columns.is_empty()).then(|| Arc::new(Schema::new(columns)));
        let text = Text::in_zone(options, schema, self.time_zone())?;
        // Otherwise, lines without the delimiter more likely mean that it is the wrong one.
        if self.schema.len() == 1 || self.is_from_catalog() {
            return Ok(Arc::new(text.trusting_delimiter()));
        }
        Ok(Arc::new(text))
    }

    fn columnar_format(&self, format: TableFormat) -> Result<Arc<dyn Format>> {
        let has_text_option = self.delimiter.is_some()
            || self.collection_delimiter.is_some()
            || self.map_key_delimiter.is_some()
            || self.escape.is_some()
            || self.null_marker.is_some()
            || self.header_lines.is_some();
        if has_text_option {
            return Err(Error::refused(
                "--delimiter, --escape, --null-marker and --header-lines describe a table with --format text or csv; \
                 a batch's separator is --batch-delimiter",
            ));
        }
        if format == TableFormat::Orc {
            return Ok(Arc::new(Orc::with_declared(&self.columns_by_position())));
        }
        if std::env::var_os("KEEPONE_PAGE_PATCHING").is_some_and(|value| value == "off") {
            return Ok(Arc::new(Parquet::general_only().for_zone(self.time_zone())));
        }
        Ok(Arc::new(Parquet::default().for_zone(self.time_zone())))
    }
}
