//! Formats whose columns have types.

pub mod avro;
mod avro_schema;
mod blocks;
pub mod declared;
mod expansion;
mod hive_lines;
pub mod ipc;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use keepone_base::{Error, Result, Source};
use keepone_format::{Batches, Format, contain_panic, in_zone};
use keepone_text::{Text, TextOptions};
use keepone_values::instants::unmarked;
use keepone_values::{WIDE_TIMESTAMP, Zone, find_field, same_name};

use self::blocks::Blocks;
use self::expansion::unpacked_bytes;
use self::hive_lines::HiveLines;
use crate::limits::STEP_BYTES;
use crate::packed::Packed;
use crate::reader::Reader;
use crate::{Input, ReadOptions};

/// The most that one row of Arrow or Avro may take once it is unpacked.
const MAX_ROW_BYTES: usize = 256 << 20;

pub fn parquet(source: Arc<dyn Source>, zone: Zone) -> Result<Box<dyn Reader>> {
    // Each part of a remote row group would fetch all of it.
    let split = if source.is_remote() {
        Blocks::whole
    } else {
        Blocks::in_row_ranges
    };
    let format = in_zone(Arc::new(keepone_parquet::Parquet::default()), zone);
    Ok(Box::new(split(format.open(source)?)))
}

pub fn orc(
    source: Arc<dyn Source>,
    input: &Input,
    options: &ReadOptions,
) -> Result<Box<dyn Reader>> {
    let format = keepone_orc::Orc::with_names(positional(input, options));
    let format = in_zone(Arc::new(format), options.zone);
    Ok(Box::new(Blocks::whole(format.open(source)?)))
}

pub fn hive_text(
    packed: Packed,
    input: &Input,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Option<Box<dyn Reader>>> {
    let field = |name: &String| {
        let declared = find_field(known.fields(), name)
            .map(|index| unmarked(known.field(index)).data_type().clone());
        let in_hive = |t: &DataType| {
            !matches!(
                t,
                DataType::Time32(_) | DataType::Time64(_) | DataType::Decimal256(..)
            )
        };
        Field::new(
            name,
            declared.filter(in_hive).unwrap_or(DataType::Utf8),
            true,
        )
    };
    let fields: Fields = if options.columns.is_empty() {
        positional(input, options).iter().map(field).collect()
    } else {
        options.columns.iter().map(field).collect()
    };
    if fields.is_empty() {
        let blank = packed
            .head(4096)
            .map(|head| head.len() < 4096 && head.trim_ascii().is_empty())?;
        return if blank {
            Ok(None)
        } else {
            Err(unknown_format(packed.name()))
        };
    }
    let dialect = text_options(options);
    // Inside quotes, a line break ends no row.
    let has_row_per_line = !dialect.quoted;
    let format = Text::in_zone(dialect, Some(Arc::new(Schema::new(fields))), options.zone)?;
    if options.keep_broken_rows && has_row_per_line {
        return Ok(Some(Box::new(HiveLines::open(packed, format)?)));
    }
    let file = format.open(packed.into_text_source()?)?;
    Ok(Some(Box::new(Blocks::whole(file))))
}

/// A batch of Hive text is spelled as its table is, unless the options say otherwise.
pub fn text_options(options: &ReadOptions) -> TextOptions {
    let table = options.text.clone().unwrap_or_else(TextOptions::hive);
    TextOptions {
        delimiter: options.delimiter.unwrap_or(table.delimiter),
        escape: options.escape.or(table.escape),
        null_marker: options.null_marker.clone().unwrap_or(table.null_marker),
        // A file that starts with the table's header is CSV. To skip a line here would lose a row.
        header_lines: 0,
        strict: true,
        ..table
    }
}

fn unknown_format(name: &str) -> Error {
    Error::refused(format_args!(
        "cannot tell the format of {name}: give --batch-format, \
         or if it has no header, name its columns with --batch-columns or --schema"
    ))
}

/// The names of a file's columns by position. What its folders give is not in the file.
pub fn positional(input: &Input, options: &ReadOptions) -> Vec<String> {
    let is_folder = |name: &str| {
        let mut folders = input.folder_values.iter();
        folders.any(|(folder, _)| same_name(folder, name))
    };
    let names = options.positional.iter();
    names.filter(|name| !is_folder(name)).cloned().collect()
}

/// keepone keeps timestamps in Arrow's interval type, so a real interval must not pass for one.
fn refuse_intervals(file: &str, columns: &Fields) -> Result<()> {
    fn has_interval(t: &DataType) -> bool {
        use DataType::*;
        match t {
            List(child)
            | LargeList(child)
            | ListView(child)
            | LargeListView(child)
            | FixedSizeList(child, _)
            | Map(child, _)
            | RunEndEncoded(_, child) => has_interval(child.data_type()),
            Struct(children) => children.iter().any(|child| has_interval(child.data_type())),
            Union(children, _) => children
                .iter()
                .any(|(_, child)| has_interval(child.data_type())),
            Dictionary(_, values) => has_interval(values),
            _ => *t == WIDE_TIMESTAMP,
        }
    }
    columns
        .iter()
        .find(|column| has_interval(column.data_type()))
        .map_or(Ok(()), |column| {
            let name = column.name();
            Err(Error::refused(format_args!(
                "{file}: column {name} holds intervals, which no table stores"
            ))
            .in_column(name))
        })
}

/// Hands out what `next` decodes in slices of a bounded size, and stops at the first error.
fn sliced<'a>(
    file: &'a str,
    batch_rows: usize,
    mut next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'a,
) -> Batches<'a> {
    let mut left: Option<RecordBatch> = None;
    let mut next_slice = move || {
        loop {
            if let Some(rows) = left.take().filter(|rows| rows.num_rows() > 0) {
                let count = contain_panic(file, || rows_in_step(file, &rows, batch_rows))?;
                left = Some(rows.slice(count, rows.num_rows() - count));
                return Ok(Some(rows.slice(0, count)));
            }
            left = next()?;
            if left.is_none() {
                return Ok(None);
            }
        }
    };
    let mut has_failed = false;
    Box::new(std::iter::from_fn(move || {
        if has_failed {
            return None;
        }
        let slice: Result<_> = next_slice();
        has_failed = slice.is_err();
        slice.transpose()
    }))
}

/// How many of the first rows make one step: at least one.
fn rows_in_step(file: &str, rows: &RecordBatch, batch_rows: usize) -> Result<usize> {
    let fit = |count: usize, most: usize| {
        let mut room = Some(most);
        rows.columns().iter().all(|column| {
            room = room.and_then(|room| room.checked_sub(unpacked_bytes(column, 0..count, room)));
            room.is_some()
        })
    };
    let mut count = batch_rows.min(rows.num_rows());
    while count > 1 && !fit(count, STEP_BYTES) {
        count /= 2;
    }
    if count == 1 && !fit(1, MAX_ROW_BYTES) {
        return Err(Error::refused(format_args!(
            "{file} has a row of more than {} MiB",
            MAX_ROW_BYTES >> 20
        )));
    }
    Ok(count)
}
