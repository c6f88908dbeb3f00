//! The keys of a footer, which say more about the rows than the schema can.
//!
//! Readers believe them, so a key that a new file inherits must be true of that file.
//! [`Treatment::of`] is the one place that decides what becomes of each key.

mod arrow_schema;
mod geo;
mod limits;
mod pandas;
mod spark;

use std::collections::BTreeSet;

use arrow::datatypes::{FieldRef, Fields};
use keepone_format::Quirk;
use parquet::arrow::ARROW_SCHEMA_META_KEY;

pub use self::geo::can_describe as geo_key_can_describe;
pub use self::limits::Limits;
pub use self::pandas::RangeIndex;
use crate::fault::{Outcome, unsupported};
use crate::metadata::Origin;
use crate::metadata::ids::{file, key_value};
use crate::thrift::{Record, Value};

const PANDAS: &str = "pandas";
const GEO: &str = "geo";

enum Treatment {
    // These four are understood, and kept true.
    Arrow,
    Pandas,
    Geo,
    Spark,
    /// Repeats the columns, for readers that can also do without. It goes when they change.
    SchemaCopy,
    /// Sums up the rows that its writer had. It goes, and readers then look at the rows.
    RowSummary,
    /// Says who wrote the file, and stays. [`Origin`] knows which of these change how dates are read.
    Provenance,
    /// May mean anything. It stays, and files that differ in it are never folded together.
    Unknown,
}

impl Treatment {
    fn of(key: &str) -> Self {
        match key {
            ARROW_SCHEMA_META_KEY => Self::Arrow,
            PANDAS => Self::Pandas,
            GEO => Self::Geo,
            Origin::SPARK_SCHEMA => Self::Spark,
            "parquet.avro.schema" | "avro.schema" | "pig.schema" | "iceberg.schema" => {
                Self::SchemaCopy
            }
            "duckdb.interval_bloom_filter"
            | "fastparquet.cats"
            | "hoodie_bloom_filter_type_code"
            | "hoodie_max_record_key"
            | "hoodie_min_record_key"
            | "org.apache.hudi.bloomfilter" => Self::RowSummary,
            "original.created.by" | "writer.model.name" => Self::Provenance,
            _ if Origin::reads_key(key) || key.starts_with("com.databricks.spark.") => {
                Self::Provenance
            }
            _ => Self::Unknown,
        }
    }
}

/// How a new file differs from the one whose footer it inherits.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// `new` has the columns of `old` in their places, some perhaps wider, and then any others.
    Columns { old: &'a Fields, new: &'a Fields },
    Rows {
        count: u64,
        /// The columns in which every chunk has the old file's categories as its dictionary.
        same_categories: &'a [&'a str],
    },
}

/// What becomes of one key.
enum Update {
    Keep,
    Replace(String),
    Remove,
}

/// The footer with keys that are true after the change.
pub fn revised(footer: Record, change: Change) -> Outcome<Record> {
    let mut pairs = Vec::new();
    for pair in footer.records(file::KEY_VALUES)? {
        let key = text(&pair, key_value::KEY);
        match revise(key, text(&pair, key_value::VALUE), change)? {
            Update::Keep => pairs.push(pair),
            Update::Replace(value) => pairs.push(pair.with(key_value::VALUE, value.as_str())),
            Update::Remove => tracing::debug!(key, "a footer key is left out of a new file"),
        }
    }
    if let Change::Columns { new, .. } = change {
        add_missing(&mut pairs, ARROW_SCHEMA_META_KEY, || {
            arrow_schema::for_meanings(new)
        });
        add_missing(&mut pairs, GEO, || geo::for_columns(new));
    }
    let pairs = (!pairs.is_empty()).then(|| Value::list(pairs));
    Ok(footer.with_option(file::KEY_VALUES, pairs))
}

fn revise(key: &str, value: &str, change: Change) -> Outcome<Update> {
    Ok(match (Treatment::of(key), change) {
        (Treatment::Arrow, _) => revise_arrow_schema(value, change)?,
        (Treatment::Pandas, _) => pandas::revise(value, change),
        (Treatment::Geo, _) => geo::revise(value, change),
        (Treatment::Spark, Change::Columns { old, new }) => spark::revise(value, old, new),
        (Treatment::SchemaCopy, Change::Columns { .. }) | (Treatment::RowSummary, _) => {
            Update::Remove
        }
        _ => Update::Keep,
    })
}

fn revise_arrow_schema(encoded: &str, change: Change) -> Outcome<Update> {
    let Some(stored) = arrow_schema::Declared::decode(encoded).filter(|schema| schema.is_whole)
    else {
        return match change {
            // `Limits` lets no new value into such a file.
            Change::Rows { .. } => Ok(Update::Keep),
            Change::Columns { .. } => Err(unsupported(limits::UNREADABLE_SCHEMA)),
        };
    };
    let mut revised = stored.clone();
    revised.fields = arrow_schema::revised_fields(&stored.fields, change);
    // It carries a copy of the other keys, which Arrow's readers prefer.
    revised.keys.remove(ARROW_SCHEMA_META_KEY);
    for (key, value) in revised.keys.clone() {
        match revise(&key, &value, change)? {
            Update::Keep => {}
            Update::Replace(value) => _ = revised.keys.insert(key, value),
            Update::Remove => _ = revised.keys.remove(&key),
        }
    }
    if revised.says_the_same_as(&stored) {
        return Ok(Update::Keep);
    }
    Ok(Update::Replace(revised.encode()))
}

fn add_missing(pairs: &mut Vec<Record>, key: &str, value: impl FnOnce() -> Option<String>) {
    if pairs.iter().any(|pair| text(pair, key_value::KEY) == key) {
        return;
    }
    if let Some(value) = value() {
        let pair = Record::default().with(key_value::KEY, key);
        pairs.push(pair.with(key_value::VALUE, value.as_str()));
    }
}

fn text(pair: &Record, id: i16) -> &str {
    let bytes = pair.binary(id).map_or(&[][..], |bytes| bytes);
    str::from_utf8(bytes).unwrap_or_default()
}

/// What the keys of one file declare.
pub struct Declarations {
    arrow: Option<arrow_schema::Declared>,
    /// The file has an Arrow schema, but not all of it can be read.
    arrow_is_unreadable: bool,
    char_lengths: Vec<(String, usize)>,
}

impl Declarations {
    pub fn of(origin: &Origin) -> Self {
        let encoded = origin.key(ARROW_SCHEMA_META_KEY);
        let arrow = encoded.and_then(arrow_schema::Declared::decode);
        let is_readable = arrow.as_ref().is_some_and(|schema| schema.is_whole);
        Self {
            arrow,
            char_lengths: spark::char_lengths(origin.key(Origin::SPARK_SCHEMA).unwrap_or_default()),
            arrow_is_unreadable: encoded.is_some() && !is_readable,
        }
    }

    /// Columns as the keys describe them, for the meanings that the schema does not show.
    pub fn columns(&self, origin: &Origin) -> Vec<FieldRef> {
        let mut columns = self.arrow_fields().to_vec();
        if let Some(schema) = origin.key(Origin::SPARK_SCHEMA) {
            columns.extend(spark::interval_columns(schema));
        }
        if let Some(described) = origin.key(GEO) {
            columns.extend(geo::columns(described));
        }
        columns
    }

    /// The columns whose dictionary must stay as it is, because readers take it for the list of
    /// categories: those with an order, and those of fastparquet, which expects one list in all files.
    pub fn fixed_categories(&self, origin: &Origin) -> Vec<String> {
        match (&self.arrow, origin.key(PANDAS)) {
            (Some(schema), _) => arrow_schema::ordered_columns(&schema.fields),
            (None, Some(described)) => pandas::categorical_columns(described),
            (None, None) => Vec::new(),
        }
    }

    /// Whether the order means something, for a column with [fixed categories](Self::fixed_categories).
    pub fn is_ordered(&self, origin: &Origin, column: &str) -> bool {
        self.arrow.is_some()
            || origin
                .key(PANDAS)
                .is_some_and(|key| pandas::is_ordered(key, column))
    }

    /// The length to which Spark pads a column's text, if it does.
    pub fn padded_length(&self, column: &str) -> Option<usize> {
        let (_, length) = self.char_lengths.iter().find(|(name, _)| name == column)?;
        Some(*length)
    }

    /// Those that the Arrow schema gives a column.
    pub fn quirks(&self, column: &str) -> Vec<Quirk> {
        let mut quirks = Vec::new();
        for field in self
            .arrow_fields()
            .iter()
            .filter(|field| field.name() == column)
        {
            arrow_schema::add_quirks(field, &mut quirks);
        }
        quirks
    }

    pub fn limits(&self) -> Limits {
        Limits::new(self.arrow_fields(), self.arrow_is_unreadable)
    }

    /// What the keys claim that must be equal in two files for their rows to share one.
    pub fn claims(&self, origin: &Origin) -> BTreeSet<Vec<u8>> {
        let mut claims = BTreeSet::new();
        let copies = self.arrow.iter().flat_map(|schema| &schema.keys);
        let copies = copies.map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        for (key, value) in origin.keys().chain(copies) {
            let text = String::from_utf8_lossy(value);
            let claim = match Treatment::of(&String::from_utf8_lossy(key)) {
                Treatment::Arrow if self.arrow_is_unreadable => value.to_vec(),
                Treatment::Arrow => arrow_schema::claims(self.arrow_fields()).into_bytes(),
                Treatment::Pandas => pandas::claims(&text).into_bytes(),
                Treatment::Geo => geo::claims(&text).into_bytes(),
                Treatment::Spark => spark::claims(&text).into_bytes(),
                Treatment::SchemaCopy | Treatment::Unknown => [b"=", value].concat(),
                Treatment::RowSummary | Treatment::Provenance => continue,
            };
            if !claim.is_empty() {
                claims.insert([key, b"\0", &claim].concat());
            }
        }
        claims
    }

    fn arrow_fields(&self) -> &[FieldRef] {
        self.arrow.as_ref().map_or(&[], |schema| &schema.fields)
    }
}

/// The column that pandas keeps in the footer alone, if this file of so many rows has one.
pub fn range_index(origin: &Origin, rows: u64) -> Option<RangeIndex> {
    pandas::named_range(origin.key(PANDAS)?, rows)
}
