//! What a file's footer says: its shape, its rows, and the statistics that are safe to pass on.

use std::sync::Arc;

use arrow::array::Array;
use keepone_base::{MemorySink, MemorySource, Result, Source};
use keepone_commit::TableFile;
use keepone_format::{DataFile, Format, Layout, Read, Rows};
use keepone_orc::Orc;
use keepone_parquet::Parquet;
use keepone_store::Location;
use serde::{Deserialize, Serialize};

use crate::definition::{Definition, MICROS_PER_DAY, has_spelling};
use crate::fitness::{FileFormat, Hazard, Shape, StoredColumn, unfit};
use crate::types::Type;
use crate::value::{Value, shortened};

/// Only so many of a file's first columns get statistics, as is Iceberg's default.
const COLUMNS_WITH_STATISTICS: usize = 100;

/// 1900-01-02. From here on, the hybrid calendar and its zones agree with the proleptic one.
const FIRST_UNDISPUTED_DAY: i128 = -25_566;

const ROWS_AT_ONCE: usize = 8192;

pub struct Inspected {
    pub file: TableFile,
    pub shape: Arc<Shape>,
    pub rows: u64,
    /// For the shape's first columns, in order.
    pub statistics: Vec<Statistics>,
}

/// What is certain of one column of one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    #[serde(rename = "z", default, skip_serializing_if = "Option::is_none")]
    pub nulls: Option<u64>,
    /// The least and the greatest value. Only text may have wider bounds, since engines answer
    /// `min` and `max` of the other types from these.
    #[serde(rename = "b", default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<(Value, Value)>,
}

/// Reads a file's footer. Refuses a file that is unfit whatever the other files hold.
pub fn inspect(definition: &Definition, table: &Location, file: &TableFile) -> Result<Inspected> {
    let location = table.join(&file.path);
    let (format, data) = open(location.store.open(&location.path, &file.stat))?;
    let shape = Shape::of(format, &*data);
    shape.require_fit(definition, Some(&file.path))?;
    let rows = data.blocks().iter().map(|block| block.rows).sum();

    let partition = definition.partition_of(&file.path)?;
    let mut statistics = Vec::new();
    for (index, stored) in shape.columns.iter().enumerate() {
        let name = &stored.column.name;
        if let Some(level) = definition.partitioning.level_of(name)
            && !holds_only(&*data, index, partition[level].as_ref())?
        {
            let cause = "holds another value than its folder, and readers differ on which counts";
            return Err(unfit(name, Some(&file.path), cause));
        }
        if index < COLUMNS_WITH_STATISTICS {
            statistics.push(Statistics {
                nulls: nulls(&*data, index),
                bounds: bounds(&*data, index, stored),
            });
        }
    }
    Ok(Inspected {
        file: file.clone(),
        shape: Arc::new(shape),
        rows,
        statistics,
    })
}

/// The shape of the files that a layout writes, as a note for the commit. Refuses an unfit one.
///
/// It is read from a file of no rows, because an upload cannot be read until it is committed.
pub fn shape_note(definition: &Definition, layout: &dyn Layout) -> Result<String> {
    let mut empty = MemorySink(Vec::new());
    layout.writer(&mut empty)?.finish()?;
    let (format, data) = open(MemorySource::shared("a new file", empty.0))?;
    let shape = Shape::of(format, &*data);
    shape.require_fit(definition, None)?;
    Ok(serde_json::json!(shape).to_string())
}

/// Opens a file with none of the table's declarations, as the formats' readers do.
fn open(source: Arc<dyn Source>) -> Result<(FileFormat, Arc<dyn DataFile>)> {
    let error = match Parquet::default().open(source.clone()) {
        Ok(data) => return Ok((FileFormat::Parquet, data)),
        Err(error) => error,
    };
    let is_orc = source.size() > 3 && source.read(0..3)? == b"ORC"[..];
    if !is_orc {
        return Err(error);
    }
    Ok((FileFormat::Orc, Orc::default().open(source)?))
}

/// The numbers and the row counts of the blocks that have rows.
fn filled_blocks(data: &dyn DataFile) -> impl Iterator<Item = (usize, u64)> {
    let rows = data.blocks().iter().map(|block| block.rows);
    rows.enumerate().filter(|&(_, rows)| rows > 0)
}

fn nulls(data: &dyn DataFile, column: usize) -> Option<u64> {
    if data.schema().field(column).data_type().is_nested() {
        return None;
    }
    let in_block = |(block, _)| {
        let none = || (!data.bounds(block, column)?.may_hold_null).then_some(0);
        data.null_count(block, column).or_else(none)
    };
    filled_blocks(data).map(in_block).sum()
}

fn bounds(data: &dyn DataFile, column: usize, stored: &StoredColumn) -> Option<(Value, Value)> {
    let kind = &stored.column.kind;
    let mut edges = Vec::new();
    for (block, rows) in filled_blocks(data) {
        if data.null_count(block, column) == Some(rows) {
            continue;
        }
        if *kind != Type::String && !data.bounds_are_exact(block, column) {
            return None;
        }
        // Floats have none here: a writer's bounds say nothing of NaN.
        let range = data.bounds(block, column)?.range;
        edges.extend([Value::at(&range, 0)?, Value::at(&range, 1)?]);
    }
    let least = edges.iter().min()?;
    let greatest = edges.iter().max()?;
    if !has_spelling(least, kind) || !has_spelling(greatest, kind) {
        return None;
    }
    match (least, greatest) {
        (Value::Text(least), Value::Text(greatest)) => {
            let (lower, upper) = shortened(least, greatest)?;
            return Some((Value::Text(lower), Value::Text(upper)));
        }
        // Readers disagree on what such values are, so no bound is right for all of them.
        (&Value::Number(least), _) if stored.hazards.contains(&Hazard::HybridCalendar) => {
            let per_day = if *kind == Type::Date {
                1
            } else {
                MICROS_PER_DAY
            };
            if least < FIRST_UNDISPUTED_DAY * per_day {
                return None;
            }
        }
        _ => {}
    }
    Some((least.clone(), greatest.clone()))
}

/// Whether every row has this value in a column. It is read only where statistics do not settle that.
fn holds_only(data: &dyn DataFile, column: usize, value: Option<&Value>) -> Result<bool> {
    let is_it = |array: &dyn Array, row: usize| match value {
        Some(value) => Value::at(array, row).as_ref() == Some(value),
        None => array.is_null(row),
    };
    for (block, _) in filled_blocks(data) {
        if let Some(bounds) = data.bounds(block, column)
            && !bounds.may_hold_null
            && is_it(&bounds.range, 0)
            && is_it(&bounds.range, 1)
        {
            continue;
        }
        let columns = [column];
        let read = Read {
            columns: &columns,
            rows: Rows::All,
            raw_strings: false,
            batch_rows: ROWS_AT_ONCE,
        };
        let block = data.block(block)?;
        for rows in block.read(read)? {
            let values = rows?.column(0).clone();
            if !(0..values.len()).all(|row| is_it(&values, row)) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
