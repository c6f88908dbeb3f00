//! The files of AWS Database Migration Service: Parquet or CSV, whose first column says what each
//! row does. They have no log position, so the order is that of their names and rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringBuilder};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use keepone_base::{BadValue, Error, Place, Result};
use keepone_format::Batches;
use keepone_values::instants::is_timestamp;
use keepone_values::{Zone, cast_exact, find_field, quoted, same_name};
use rayon::prelude::*;

use super::dms_layout::{FirstRow, OP, UNNAMED_TIMESTAMP, lacks_op, stem, table_of};
use super::position::FilePosition;
use super::record::position_is_taken;
use super::tables::require_one;
use super::{FeedOptions, Opened, typed_format};
use crate::originals::{Originals, lacks_row};
use crate::packed::Packed;
use crate::reader::{Cells, Converted, Notes, Observer, Reader, Steps, convert_typed};
use crate::{BatchFormat, CHANGE_POSITION, Change, Input, ReadOptions, detect, typed};

/// How much of a CSV file is read to see its first row.
const HEAD_BYTES: u64 = 1 << 20;
const SAMPLE_LINES: usize = 3;
const COUNTING_ROWS: usize = 4096;

/// A row's position has its number in the file, so the file is one part.
struct Dms {
    name: String,
    inner: Box<dyn Reader>,
    position: FilePosition,
    has_op: bool,
    /// How many of the inner reader's columns are DMS's own, and come before the source's.
    leading: usize,
    /// The source's columns, then the position.
    fields: Fields,
    /// For each of the source's columns.
    is_key: Vec<bool>,
    keeps_broken: bool,
}

pub fn open(
    inputs: &[Input],
    feed: &FeedOptions,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Vec<Opened>> {
    let is_picked =
        |input: &Input| table_of(input.source.name()).is_picked_by(feed.table.as_deref());
    let open = |input: &Input| match is_picked(input) {
        true => open_file(input, &feed.for_file(input), options, known),
        false => Ok(None),
    };
    let readers: Vec<Opened> = inputs.par_iter().map(open).collect();
    let mut table = None;
    for (input, reader) in inputs.iter().zip(&readers) {
        // Another table's file may well be unreadable in this one's columns, but a README is no table's.
        let stem = stem(input.source.name());
        let is_of_dms =
            matches!(reader, Ok(Some(_))) || stem.ends_with(|c: char| c.is_ascii_digit());
        if is_of_dms && is_picked(input) {
            require_one(&mut table, Some(&table_of(input.source.name())))?;
        }
    }
    Ok(readers)
}

fn open_file(input: &Input, feed: &FeedOptions, options: &ReadOptions, known: &Schema) -> Opened {
    let name = input.source.name();
    let packed = Packed::open(Arc::clone(&input.source))?;
    let head = packed.head(4096)?;
    let format = typed_format(input, &head)?;
    require_order(name).map_err(|error| error.at(name))?;
    let position = FilePosition::new(stem(name));
    let inner = match format.or(options.format) {
        None | Some(BatchFormat::Csv | BatchFormat::Tsv) => {
            let head = packed
                .decoded(&head, options.encoding.as_deref())?
                .head(HEAD_BYTES)?;
            let head = String::from_utf8_lossy(&head);
            if head.trim_start_matches('\u{feff}').trim().is_empty() {
                return Ok(None);
            }
            let csv = csv_options(&head, input, position.is_load, feed, options, known);
            detect::open(input, &csv.map_err(|error| error.at(name))?, known)?
        }
        Some(BatchFormat::Parquet) => detect::open(input, options, known)?,
        Some(other) => {
            return Err(Error::refused(format_args!(
                "{name} is {other:?}, but --feed dms reads Parquet and CSV"
            )));
        }
    };
    let wrapped = inner.map(|inner| Dms::new(name, inner, position, feed, options));
    let wrapped = wrapped.transpose().map_err(|error| error.at(name))?;
    Ok(wrapped.map(|reader| Box::new(reader) as Box<dyn Reader>))
}

fn require_order(name: &str) -> Result<()> {
    let reason = if name == "standard input" || name.starts_with("/dev/") {
        "--feed dms orders changes by the names of their files, and a pipe has none: give the files themselves"
    } else if stem(name).starts_with("CDC_TXN") {
        "--feed dms does not read the mixed tables of PreserveTransactions: turn that off in DMS"
    } else {
        return Ok(());
    };
    Err(Error::refused(reason).stopping_run())
}

fn csv_options(
    head: &str,
    input: &Input,
    is_load: bool,
    feed: &FeedOptions,
    options: &ReadOptions,
    known: &Schema,
) -> Result<ReadOptions> {
    let first_row = FirstRow::new(head, options.delimiter);
    let key = feed.key.iter().filter(|key| !key.is_derived);
    let key = Vec::from_iter(key.map(|key| key.name.as_str()));
    let mut columns = options.columns.clone();
    if columns.is_empty() {
        columns = typed::positional(input, options);
        columns.retain(|name| !feed.own_columns.iter().any(|own| same_name(own, name)));
    }
    let first = columns
        .first()
        .and_then(|first| find_field(known.fields(), first));
    let first_may_be_a_time =
        first.is_some_and(|first| is_timestamp(known.field(first).data_type()));
    let names_by = |row: &FirstRow| row.names(&columns, is_load, first_may_be_a_time);
    // Where the first row is broken, the next show the layout, and reading it will say what is wrong.
    let names = || {
        let next_lines = head.match_indices('\n').take(SAMPLE_LINES);
        let mut next_rows =
            next_lines.map(|(at, _)| FirstRow::new(&head[at..], Some(first_row.delimiter)));
        names_by(&first_row).or_else(|error| {
            next_rows
                .find_map(|row| names_by(&row).ok().filter(|names| names.len() > 1))
                .ok_or(error)
        })
    };
    Ok(ReadOptions {
        format: Some(BatchFormat::Csv),
        delimiter: Some(first_row.delimiter),
        columns: if first_row.is_header(&key) {
            Vec::new()
        } else {
            names()?
        },
        ..options.clone()
    })
}

impl Dms {
    fn new(
        name: &str,
        inner: Box<dyn Reader>,
        position: FilePosition,
        feed: &FeedOptions,
        options: &ReadOptions,
    ) -> Result<Self> {
        let names = Vec::from_iter(inner.columns().iter().map(|field| field.name().as_str()));
        // In a full load, a first column named `op` is the source's own.
        let has_op = names
            .first()
            .is_some_and(|&first| first == OP || (!position.is_load && same_name(first, OP)));
        if !has_op && !position.is_load {
            return Err(lacks_op());
        }
        if names.iter().any(|name| same_name(name, CHANGE_POSITION)) {
            return Err(Error::refused(position_is_taken()).stopping_run());
        }
        let leading = usize::from(has_op) + usize::from(names.contains(&UNNAMED_TIMESTAMP));
        let is_key = |name: &&str| feed.key.iter().any(|key| same_name(&key.name, name));
        let mut fields = inner.columns()[leading..].to_vec();
        fields.push(Arc::new(Field::new(CHANGE_POSITION, DataType::Utf8, true)));
        Ok(Self {
            name: name.to_owned(),
            is_key: names[leading..].iter().map(is_key).collect(),
            inner,
            position,
            has_op,
            leading,
            fields: fields.into(),
            keeps_broken: options.keep_broken_rows,
        })
    }

    fn is_position(&self, column: usize) -> bool {
        column + 1 == self.fields.len()
    }

    fn refusal(&self, row: u64, error: Error) -> Error {
        let file = Place::file(&self.name);
        error.at_place(&self.locate(file.clone(), 0, row).unwrap_or(file))
    }

    /// What each row does. One with another `Op` is broken.
    fn read_ops(&self, rows: &RecordBatch, first_row: u64, notes: &mut Notes) -> Result<()> {
        notes.changes = vec![Change::Whole; rows.num_rows()];
        if !self.has_op {
            return Ok(());
        }
        let ops =
            cast_exact(rows.column(0), &DataType::Utf8).map_err(|_| lacks_op().at(&self.name))?;
        let broken_before = notes.broken.len();
        for (row, op) in ops.as_string::<i32>().iter().enumerate() {
            let is_broken = || {
                notes.broken[..broken_before]
                    .binary_search_by_key(&row, |broken| broken.row)
                    .is_ok()
            };
            match op.unwrap_or_default().trim() {
                "I" | "U" => {}
                "D" => notes.changes[row] = Change::Delete,
                "" if self.position.is_load => {}
                _ if is_broken() => {}
                other => {
                    let reason = format!("Op is {}, and not I, U or D", quoted(other));
                    if !self.keeps_broken {
                        return Err(self.refusal(first_row + row as u64, Error::refused(reason)));
                    }
                    notes.broken.push(BadValue { row, reason });
                }
            }
        }
        notes.broken.sort_by_key(|broken| broken.row);
        Ok(())
    }

    /// From the inner reader's rows, of which so many came before in the file.
    fn step(
        &self,
        rows: &RecordBatch,
        mut notes: Notes,
        first_row: u64,
    ) -> Result<(RecordBatch, Notes)> {
        self.read_ops(rows, first_row, &mut notes)?;
        let mut is_broken = vec![false; rows.num_rows()];
        for broken in &notes.broken {
            is_broken[broken.row] = true;
        }
        let is_delete = |row: usize| notes.changes[row] == Change::Delete;
        let has_only_key =
            Vec::from_iter((0..rows.num_rows()).map(|row| is_broken[row] || is_delete(row)));
        let (is_broken, has_only_key) = (
            BooleanArray::from(is_broken),
            BooleanArray::from(has_only_key),
        );

        notes.doubts.drain(..self.leading.min(notes.doubts.len()));
        let mut columns = Vec::new();
        for (column, values) in rows.columns()[self.leading..].iter().enumerate() {
            let name = self.fields[column].name().as_str();
            let is_key = self.is_key[column];
            if is_key
                && let Some(row) =
                    (0..values.len()).find(|&row| is_delete(row) && values.is_null(row))
            {
                return Err(self.refusal(first_row + row as u64, lacks_key(name)));
            }
            let blanked = if is_key { &is_broken } else { &has_only_key };
            if let Some(doubts) = notes.doubts.get_mut(column) {
                doubts.retain(|doubt| !blanked.value(doubt.row));
            }
            columns.push((name, nullif(values, blanked).map_err(Error::refused)?));
        }
        let mut positions = StringBuilder::new();
        for row in 1..=rows.num_rows() as u64 {
            self.position.spell(first_row + row, &mut positions);
            positions.append_value("");
        }
        columns.push((CHANGE_POSITION, Arc::new(positions.finish())));
        Ok((
            RecordBatch::try_from_iter(columns).map_err(Error::refused)?,
            notes,
        ))
    }

    fn rows_in(&self, inner_part: usize) -> Result<u64> {
        let steps = self.inner.read(inner_part, COUNTING_ROWS)?;
        steps.map(|rows| Ok(rows?.num_rows() as u64)).sum()
    }

    /// The inner part that has a row of the file, and the rows before that part. The search starts
    /// at such a pair, and ends with the last part uncounted.
    fn part_with(
        &self,
        row: u64,
        (mut part, mut first_row): (usize, u64),
    ) -> Result<(usize, u64, u64)> {
        while part + 1 < self.inner.parts() {
            let end = first_row + self.rows_in(part)?;
            if row < end {
                return Ok((part, first_row, end));
            }
            (part, first_row) = (part + 1, end);
        }
        Ok((part, first_row, u64::MAX))
    }
}

fn lacks_key(column: &str) -> Error {
    let refusal = Error::refused(format_args!(
        "the delete has no value for {column}, which --key needs: make --key the source's primary key"
    ));
    refusal.in_column(column).stopping_run()
}

impl Reader for Dms {
    fn columns(&self) -> &Fields {
        &self.fields
    }

    fn parts(&self) -> usize {
        self.inner.parts().min(1)
    }

    fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>> {
        let steps = self.read_with_notes(part, batch_rows)?;
        Ok(Box::new(steps.map(|step| Ok(step?.0))))
    }

    fn read_with_notes(&self, _part: usize, batch_rows: usize) -> Result<Steps<'_>> {
        let steps_of = move |part| {
            let steps = self.inner.read_with_notes(part, batch_rows);
            steps.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };
        let mut rows_read = 0;
        Ok(Box::new((0..self.inner.parts()).flat_map(steps_of).map(
            move |step| {
                let (rows, notes) = step?;
                let first_row = rows_read;
                rows_read += rows.num_rows() as u64;
                self.step(&rows, notes, first_row)
            },
        )))
    }

    fn locate(&self, file: Place, _part: usize, row: u64) -> Result<Place> {
        let (part, first_row, _) = self.part_with(row, (0, 0))?;
        self.inner.locate(file, part, row - first_row)
    }

    fn originals(&self, _part: usize) -> Result<Originals<'_>> {
        let mut next = (0, 0);
        let mut in_hand = None;
        Ok(Box::new(move |row| {
            if row >= next.1 {
                let (part, first_row, end) = self.part_with(row, next)?;
                in_hand = Some((self.inner.originals(part)?, first_row));
                next = (part + 1, end);
            }
            let (originals, first_row) = in_hand.as_mut().ok_or_else(lacks_row)?;
            originals(row - *first_row)
        }))
    }

    fn convert(
        &self,
        column: usize,
        values: &ArrayRef,
        to: &Field,
        zone: Zone,
    ) -> Result<Converted> {
        if self.is_position(column) {
            return Ok(convert_typed(values, &self.fields[column], to, zone));
        }
        self.inner.convert(self.leading + column, values, to, zone)
    }

    fn time_zone(&self) -> Result<Option<Zone>> {
        self.inner.time_zone()
    }

    fn cells(&self) -> Cells {
        self.inner.cells()
    }

    fn observe(&self, observers: &mut [Option<&mut dyn Observer>]) -> Result<()> {
        let mut inner = Vec::from_iter((0..self.leading).map(|_| None));
        let of_source = observers.iter_mut().take(self.is_key.len());
        inner.extend(of_source.map(Option::take));
        self.inner.observe(&mut inner)
    }

    fn show(&self, column: usize, values: &ArrayRef, to: &mut dyn Observer) -> Result<()> {
        if self.is_position(column) {
            return Ok(());
        }
        self.inner.show(self.leading + column, values, to)
    }
}
