use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use bytes::Bytes;
use keepone_base::Source;
use keepone_format::LIKELY_FOOTER;
use keepone_values::instants::{marked, names_zone};
use keepone_values::{WIDE_TIMESTAMP, Zone, find_field};

use super::Origin;
use super::ids::{chunk, column, file, row_group};
use crate::fault::{Outcome, damaged, ensure, unsupported};
use crate::footer_keys::{self, Declarations, RangeIndex};
use crate::schema::Schema;
use crate::thrift::{Record, Value};

pub const MAGIC: &[u8; 4] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";
const ENCRYPTED: &str = "it is encrypted Parquet, which keepone cannot read or rewrite";

/// The footer's length and the magic.
const TRAILER: u64 = 8;

/// An opened file.
pub struct Footer {
    pub source: Arc<dyn Source>,
    pub description: Arc<Description>,
    pub row_groups: Vec<RowGroup>,
    /// A column that is read as the last, although no leaf stores it.
    pub range_index: Option<RangeIndex>,
}

/// The part of a footer that does not depend on the rows.
pub struct Description {
    pub record: Record,
    pub origin: Origin,
    pub schema: Schema,
    pub declarations: Declarations,
}

pub struct RowGroup {
    pub rows: u32,
    pub bytes: u64,
    /// One for each leaf, still encoded.
    pub chunks: Vec<Value>,
    pub sorting_columns: Vec<Record>,
}

impl Footer {
    pub fn read(source: Arc<dyn Source>) -> Outcome<Self> {
        let (record, _) = Record::parse(&footer_bytes(source.as_ref())?)?;
        if record.get(file::ENCRYPTION).is_some() {
            return Err(unsupported(ENCRYPTED));
        }
        Schema::check_size(&record)?;
        let groups = record.list(file::ROW_GROUPS);
        let row_groups = groups
            .iter()
            .map(|group| RowGroup::parse(&group.record().unwrap_or_default()))
            .collect::<Outcome<Vec<_>>>()?;
        let rows = record.count(file::NUM_ROWS)?;
        // Some writers leave the total at zero.
        let counted: u64 = row_groups.iter().map(|group| u64::from(group.rows)).sum();
        ensure(
            rows == 0 || rows == counted,
            "its row groups do not add up to its row count",
        )?;
        // Encoding it again lets go of the footer's bytes, which a layout would otherwise hold.
        let (record, _) = Record::parse(&record.without(&[file::ROW_GROUPS]).encode().into())?;
        let description = Description::parse(record)?;
        let leaves = description.schema.leaves.len();
        ensure(
            row_groups.iter().all(|group| group.chunks.len() == leaves),
            "a row group does not match the schema",
        )?;
        let columns = description.schema.arrow.fields();
        let range_index = footer_keys::range_index(&description.origin, counted)
            .filter(|index| find_field(columns, &index.name).is_none());
        Ok(Self {
            range_index,
            source,
            description: Arc::new(description),
            row_groups,
        })
    }
}

impl Description {
    pub fn parse(record: Record) -> Outcome<Self> {
        let elements = record.records(file::SCHEMA)?;
        let origin = Origin::of(&record, elements.first())?;
        let mut schema = Schema::parse(elements, &record.records(file::COLUMN_ORDERS)?, &origin)?;
        let declarations = Declarations::of(&origin);
        schema.learn_meanings(&declarations.columns(&origin));
        Ok(Self {
            declarations,
            record,
            origin,
            schema,
        })
    }

    /// Some of this file's columns, with their instants marked.
    pub fn with_instants(&self, columns: &SchemaRef, zone: Zone) -> SchemaRef {
        let are_instants = |data_type: &DataType| match data_type {
            &WIDE_TIMESTAMP => self.origin.int96_are_instants(),
            _ => names_zone(data_type),
        };
        let fields = columns.fields().iter();
        let fields = fields.map(|field| marked(field, zone, &are_instants));
        Arc::new(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()))
    }
}

impl RowGroup {
    fn parse(record: &Record) -> Outcome<Self> {
        let rows = record.count(row_group::NUM_ROWS)?;
        let chunks = record.list(row_group::COLUMNS);
        let size = |chunk: &Value| {
            chunk
                .record()?
                .record(chunk::META_DATA)?
                .count(column::COMPRESSED_SIZE)
                .ok()
        };
        let summed = || chunks.iter().filter_map(size).fold(0, u64::saturating_add);
        Ok(Self {
            rows: rows
                .try_into()
                .map_err(|_| unsupported(format_args!("a row group claims {rows} rows")))?,
            bytes: record
                .count(row_group::COMPRESSED_SIZE)
                .ok()
                .filter(|&bytes| bytes > 0)
                .unwrap_or_else(summed),
            sorting_columns: record.records(row_group::SORTING_COLUMNS)?,
            chunks,
        })
    }
}

fn footer_bytes(source: &dyn Source) -> Outcome<Bytes> {
    let size = source.size();
    let tail = source.read(size.saturating_sub(LIKELY_FOOTER)..size)?;
    if tail.ends_with(ENCRYPTED_MAGIC) {
        return Err(unsupported(ENCRYPTED));
    }
    let length = tail
        .strip_suffix(MAGIC)
        .and_then(<[u8]>::last_chunk)
        .map(|length| u32::from_le_bytes(*length));
    let length =
        u64::from(length.ok_or_else(|| damaged("it does not end as a Parquet file does"))?)
            + TRAILER;
    ensure(
        length + MAGIC.len() as u64 <= size,
        "its footer is longer than the file",
    )?;
    match tail.len().checked_sub(length as usize) {
        Some(start) => Ok(tail.slice(start..tail.len() - TRAILER as usize)),
        None => Ok(source.read(size - length..size - TRAILER)?),
    }
}
