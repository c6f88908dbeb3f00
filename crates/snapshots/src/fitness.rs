//! Which files every reader of a format reads rightly. `docs/snapshots.md` lists what is refused.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field, TimeUnit};
use keepone_base::{Error, Result};
use keepone_format::{DataFile, Quirk};
use keepone_options::{SnapshotFormat, TableFormat};
use keepone_values::{WIDE_TIMESTAMP, Zone, same_name};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;
use crate::types::{Column, Type, unite, widen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Parquet,
    Orc,
}

impl FileFormat {
    /// Refuses files that one of these formats cannot name.
    pub fn of(format: TableFormat, formats: &[SnapshotFormat]) -> Result<Self> {
        let fault = match format {
            TableFormat::Parquet => return Ok(Self::Parquet),
            TableFormat::Orc if !formats.contains(&SnapshotFormat::Delta) => return Ok(Self::Orc),
            TableFormat::Orc => {
                "Delta holds only Parquet files, and this table's are ORC; give --snapshots iceberg"
            }
            _ => "Delta and Iceberg hold no text or csv files; merge the table into a Parquet one",
        };
        Err(Error::refused(format_args!("{UNFIT}: {fault}")))
    }

    /// What engines take Hive's timestamps for.
    pub fn wide_timestamp(self) -> Type {
        match self {
            Self::Parquet => Type::Instant,
            Self::Orc => Type::WallClock,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Orc => "orc",
        }
    }
}

const UNFIT: &str = "the table is not fit for --snapshots";

/// How a file stores its columns. Most of a table's files share one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub format: FileFormat,
    pub columns: Vec<StoredColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredColumn {
    pub column: Column,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hazards: BTreeSet<Hazard>,
}

/// What a column's type does not show, and some reader gets wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    FieldId,
    LegacyList,
    IrregularNesting,
    UnusualType,
    ArrowOnlyType,
    NamedZone,
    HybridCalendar,
    NotStored,
    Positional,
    Padded,
    Milliseconds,
    /// INT96, or ORC's timestamp. It holds nanoseconds in any year, which no Arrow type does.
    WideTimestamp,
}

impl From<Quirk> for Hazard {
    fn from(quirk: Quirk) -> Self {
        match quirk {
            Quirk::FieldId => Self::FieldId,
            Quirk::LegacyList => Self::LegacyList,
            Quirk::IrregularNesting => Self::IrregularNesting,
            Quirk::UnusualType => Self::UnusualType,
            Quirk::ArrowOnlyType => Self::ArrowOnlyType,
            Quirk::NamedZone => Self::NamedZone,
            Quirk::HybridCalendar => Self::HybridCalendar,
            Quirk::NotStored => Self::NotStored,
            Quirk::Positional => Self::Positional,
            Quirk::Padded => Self::Padded,
        }
    }
}

impl Hazard {
    /// Why a column with it cannot be published in this format.
    fn objection(self, format: SnapshotFormat) -> Option<&'static str> {
        use SnapshotFormat::{Delta, Iceberg};
        Some(match (self, format) {
            (Self::FieldId, Iceberg) => {
                "has a field id of its own, by which Iceberg's readers would take it for another \
                 column; Delta's go by name"
            }
            (Self::LegacyList, Delta) => {
                "is a list in Hive's or Spark's legacy layout, whose elements DuckDB reads as NULL \
                 through Delta; through Iceberg it does not"
            }
            (Self::Milliseconds, Iceberg) => {
                "is a timestamp in milliseconds, which Spark misreads through Iceberg; through \
                 Delta it does not"
            }
            (Self::NamedZone, Iceberg) => {
                "is a timestamp in a zone other than UTC, which pyiceberg cannot read; Delta's \
                 readers can"
            }
            (Self::ArrowOnlyType, _) => {
                "is a Polars enum, a list of a fixed length or a date64, which Polars cannot read \
                 through either format"
            }
            (Self::IrregularNesting, _) => {
                "is a list or a map in a legacy layout, whose elements some readers give as NULL"
            }
            (Self::UnusualType, _) => "is stored with a type that readers do not take alike",
            (Self::NotStored, _) => "is a pandas range index, whose values no file stores",
            (Self::Positional, _) => {
                "is stored by its position, and Iceberg's readers need its name"
            }
            (Self::Padded, _) => "is a char(n), whose padding readers do not treat alike",
            _ => return None,
        })
    }

    /// Which of a column's values some readers get wrong, with or without snapshots.
    fn warning(self) -> Option<&'static str> {
        Some(match self {
            Self::HybridCalendar => {
                "is stored in the hybrid calendar, so most readers of a snapshot shift its dates \
                 before 1582 by some days"
            }
            Self::WideTimestamp => {
                "is stored as Hive's timestamp, so readers of a snapshot show only microseconds, and \
                 those built on Arrow may fail on or misread years before 1678 and after 2261"
            }
            _ => return None,
        })
    }
}

impl Shape {
    pub fn of(format: FileFormat, file: &dyn DataFile) -> Self {
        let schema = match format {
            FileFormat::Parquet => file.schema().clone(),
            FileFormat::Orc => file.schema_in(Zone::UTC),
        };
        let mut columns = Vec::new();
        for (field, quirks) in schema.fields().iter().zip(file.quirks()) {
            let mut hazards = quirks.into_iter().map(Hazard::from).collect();
            add_time_hazards(field, &mut hazards);
            columns.push(StoredColumn {
                column: Column::of(field, &format.wide_timestamp()),
                hazards,
            });
        }
        Self { format, columns }
    }

    /// Refuses a file that is unfit whatever the other files hold.
    pub fn require_fit(&self, definition: &Definition, file: Option<&str>) -> Result<()> {
        if self.format == FileFormat::Orc {
            FileFormat::of(TableFormat::Orc, &definition.formats)?;
        }
        let columns = self.columns.iter().map(|stored| &stored.column);
        require_distinct_names(&Vec::from_iter(columns), "", file)?;
        for StoredColumn { column, hazards } in &self.columns {
            if let Some(level) = definition.partitioning.level_of(&column.name) {
                require_like_folders(column, &definition.partitioning.columns[level], file)?;
            } else if !definition.shows(&column.name) && !hazards.contains(&Hazard::Positional) {
                // Its id could still be taken for that of a column which the table does have.
                if !hazards.contains(&Hazard::FieldId) {
                    continue;
                }
            }
            for &format in &definition.formats {
                if let Some(cause) = hazards.iter().find_map(|hazard| hazard.objection(format)) {
                    return Err(unfit(&column.name, file, cause));
                }
            }
            require_known_types(column, file)?;
        }
        Ok(())
    }

    pub fn warnings(&self, definition: &Definition) -> Vec<(&'static str, &str)> {
        let mut warnings = Vec::new();
        for stored in &self.columns {
            let name = stored.column.name.as_str();
            if definition.shows(name) {
                let causes = stored.hazards.iter().filter_map(|hazard| hazard.warning());
                warnings.extend(causes.map(|cause| (cause, name)));
            }
        }
        warnings
    }
}

fn add_time_hazards(field: &Field, hazards: &mut BTreeSet<Hazard>) {
    match field.data_type() {
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            hazards.insert(Hazard::Milliseconds);
        }
        &WIDE_TIMESTAMP => {
            hazards.insert(Hazard::WideTimestamp);
        }
        DataType::List(part) | DataType::Map(part, _) => add_time_hazards(part, hazards),
        DataType::Struct(parts) => {
            for part in parts {
                add_time_hazards(part, hazards);
            }
        }
        _ => {}
    }
}

/// Some readers take a partition column from the file if it is there, and others never do.
fn require_like_folders(stored: &Column, partition: &Column, file: Option<&str>) -> Result<()> {
    if stored.name == partition.name && stored.kind.is_read_as(&partition.kind) {
        return Ok(());
    }
    let cause = format!(
        "is stored as {}, but the folders make it the partition column {} of type {}",
        stored.kind.name(),
        partition.name,
        partition.kind.name()
    );
    Err(unfit(&stored.name, file, &cause))
}

fn require_known_types(column: &Column, file: Option<&str>) -> Result<()> {
    for (path, part) in column.walk() {
        if let Type::Other(name) = &part.kind {
            let mut cause =
                format!("has the type {name}, which not all readers of the formats have");
            if name == "void" {
                cause +=
                    "; if other files give it a type, `keepone compact --align` gives it to all";
            }
            return Err(unfit(&path, file, &cause));
        }
        let parts = Vec::from_iter(part.kind.parts());
        require_distinct_names(&parts, &format!("{path}."), file)?;
    }
    Ok(())
}

fn require_distinct_names(columns: &[&Column], above: &str, file: Option<&str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for column in columns {
        let cause = if column.name.is_empty() {
            "has no name"
        } else if !seen.insert(column.name.to_lowercase()) {
            "is there twice, letter case aside"
        } else {
            continue;
        };
        return Err(unfit(&format!("{above}{}", column.name), file, cause));
    }
    Ok(())
}

/// The data columns of a table whose files have these shapes. Beside each shape is a file to blame.
pub fn data_columns<'a>(
    definition: &Definition,
    shapes: impl IntoIterator<Item = (&'a Shape, Option<&'a str>)>,
) -> Result<Vec<Column>> {
    let mut united = Vec::new();
    for (shape, file) in shapes {
        shape.require_fit(definition, file)?;
        let columns = shape.columns.iter().map(|stored| &stored.column);
        let shown = columns.filter(|column| definition.shows(&column.name));
        unite(&mut united, &Vec::from_iter(shown.cloned()))
            .map_err(|clash| unfit(&clash.column, file, &clash.cause))?;
    }
    for declared in &definition.declared {
        let is_it = |column: &&mut Column| same_name(&column.name, &declared.name);
        let Some(stored) = united.iter_mut().find(is_it) else {
            require_known_types(declared, None)?;
            united.push(declared.clone());
            continue;
        };
        // A declaration is less exact than the files, so where the two clash the files count.
        let mut wider = stored.kind.clone();
        if require_known_types(declared, None).is_ok() && widen(&mut wider, &declared.kind).is_ok()
        {
            stored.kind = wider;
        }
    }
    if definition.has(SnapshotFormat::Iceberg) {
        require_distinct_paths(&united)?;
    }
    Ok(united)
}

/// Iceberg names a field by its path, so a column `a.b` cannot stand beside the field `b` of `a`.
fn require_distinct_paths(columns: &[Column]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for (path, _) in columns.iter().flat_map(Column::walk) {
        if !seen.insert(path.clone()) {
            let cause = "has the same path as a field of another, which Iceberg does not allow";
            return Err(unfit(&path, None, cause));
        }
    }
    Ok(())
}

/// The refusal of a column. `cause` follows its name in a sentence.
pub fn unfit(column: &str, file: Option<&str>, cause: &str) -> Error {
    let Some(file) = file else {
        return Error::refused(format_args!("{UNFIT}: column {column} {cause}")).in_column(column);
    };
    let error = Error::refused(format_args!("{UNFIT}: in {file}, column {column} {cause}"));
    error.in_column(column).in_file(file)
}
