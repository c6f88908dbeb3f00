//! Files of Debezium's or wal2json's records, as readers of a batch.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Schema};
use keepone_base::{Error, Place, Result};
use keepone_format::Batches;
use keepone_values::Zone;
use rayon::prelude::*;

use super::cells::{self, StepBuilder};
use super::encoding::Target;
use super::framing::{Frames, RecordFile, trimmed};
use super::record::SourceColumn;
use super::survey::Survey;
use super::tables::TableName;
use super::typing::Typing;
use super::walk::{Entry, Walker};
use super::{FeedOptions, Opened, typed_format};
use crate::limits::{CELL_BYTES, STEP_BYTES};
use crate::originals::{Original, Originals, lacks_row};
use crate::packed::Packed;
use crate::reader::{Converted, Notes, Reader, Steps};
use crate::{CHANGE_POSITION, Input, ReadOptions};

struct Records {
    file: RecordFile,
    feed: FeedOptions,
    survey: Survey,
    /// The one that the whole batch is of.
    table: Option<TableName>,
    /// For each column but the last, which is the position, its place in the survey.
    surveyed: Vec<usize>,
    fields: Fields,
    keeps_broken: bool,
}

/// The files are opened together: one with a schema may say what another's values mean.
pub fn open(
    inputs: &[Input],
    feed: &FeedOptions,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Vec<Opened>> {
    let survey = |input: &Input| {
        let feed = feed.for_file(input);
        let file = open_file(input, &feed, options)?;
        let survey = Survey::of_file(&file, &feed, options, known)?;
        Ok((file, feed, survey))
    };
    let mut files: Vec<Result<_>> = inputs.par_iter().map(survey).collect();
    let mut whole = Survey::default();
    for (file, _, survey) in files.iter().flatten() {
        whole
            .add(survey)
            .map_err(|error| error.at(file.name()).in_file(file.name()))?;
    }
    let typing = Typing {
        feed,
        options,
        known,
    };
    for name in typing.needed_but_absent(&whole) {
        whole.add_absent(&name)?;
        for (_, _, survey) in files.iter_mut().flatten() {
            survey.add_absent(&name)?;
        }
    }
    // A file of nothing but broken records must still have the key, for them to be set aside.
    for key in feed
        .key
        .iter()
        .filter(|key| whole.find(&key.name).is_some())
    {
        for (_, _, survey) in files.iter_mut().flatten() {
            survey.add_absent(&key.name)?;
        }
    }
    let types = whole.columns.iter().map(|column| typing.type_of(column));
    let types = types.collect::<Result<Vec<_>>>()?;

    let reader = |(file, feed, survey): (RecordFile, FeedOptions, Survey)| {
        let mut surveyed = Vec::new();
        let mut fields = Vec::new();
        for (index, column) in survey.columns.iter().enumerate() {
            if let Some(data_type) = whole.find(&column.name).and_then(|at| types[at].clone()) {
                surveyed.push(index);
                fields.push(Field::new(&column.name, data_type, true));
            }
        }
        fields.push(Field::new(CHANGE_POSITION, DataType::Utf8, true));
        survey.has_rows.then(|| {
            Box::new(Records {
                file,
                feed,
                survey,
                table: whole.table.clone(),
                surveyed,
                fields: fields.into(),
                keeps_broken: options.keep_broken_rows,
            }) as Box<dyn Reader>
        })
    };
    Ok(files.into_iter().map(|file| file.map(reader)).collect())
}

fn open_file(input: &Input, feed: &FeedOptions, options: &ReadOptions) -> Result<RecordFile> {
    let packed = Packed::open(Arc::clone(&input.source))?;
    let head = packed.head(4096)?;
    if let Some(format) = typed_format(input, &head)? {
        return Err(Error::refused(format_args!(
            "{} is {format:?}, but --feed {} reads JSON",
            packed.name(),
            format!("{:?}", feed.tool).to_lowercase()
        )));
    }
    let packed = packed.decoded(&head, options.encoding.as_deref())?;
    RecordFile::open(Arc::clone(&input.source), packed)
}

/// One part of a file, as it is read.
struct Reading<'r> {
    records: &'r Records,
    frames: Frames<'r>,
    walker: Walker<'r>,
    /// For each of the parser's columns that has had a value, the file's, and its encoding there.
    places: Vec<Option<(usize, u32)>>,
}

impl Records {
    fn reading(&self, part: usize) -> Result<Reading<'_>> {
        Ok(Reading {
            records: self,
            frames: self.file.frames(part)?,
            walker: Walker::new(
                &self.file,
                &self.feed,
                self.table.clone(),
                self.keeps_broken,
            ),
            places: Vec::new(),
        })
    }

    fn place_of(&self, column: &SourceColumn) -> Option<(usize, u32)> {
        let surveyed = self.survey.find(&column.name)?;
        let mut encodings = self.survey.columns[surveyed].encodings.iter();
        let encoding = encodings.position(|encoding| *encoding == column.declared.encoding)?;
        Some((
            self.surveyed.binary_search(&surveyed).ok()?,
            encoding as u32,
        ))
    }

    /// Whether the column waits for its first value.
    fn leaves_out(&self, column: &SourceColumn) -> bool {
        let surveyed = self.survey.find(&column.name);
        surveyed.is_some_and(|surveyed| self.surveyed.binary_search(&surveyed).is_err())
    }
}

impl Reading<'_> {
    fn step(&mut self, batch_rows: usize) -> Result<Option<(RecordBatch, Notes)>> {
        let records = self.records;
        let mut step = StepBuilder::new(records.surveyed.len());
        let mut bytes = 0;
        while step.rows() < batch_rows && bytes < STEP_BYTES / 2 {
            let Some(frame) = self.frames.next()? else {
                break;
            };
            for entry in self.walker.entries(&frame)? {
                bytes += CELL_BYTES * records.fields.len();
                let (row, position) = match entry {
                    Entry::Row(row, position) => (row, position),
                    Entry::Broken(reason) => {
                        step.add_broken(reason);
                        continue;
                    }
                };
                let columns = self.walker.columns().all();
                self.places.resize(columns.len(), None);
                for value in row.values {
                    let (column, place) = (&columns[value.column], &mut self.places[value.column]);
                    *place = place.or_else(|| records.place_of(column));
                    match (*place, value.text) {
                        (Some((column, encoding)), Some(text)) => {
                            bytes += text.len();
                            step.set(column, encoding, text);
                        }
                        (None, Some(_)) if !records.leaves_out(column) => {
                            return Err(records.file.placed(frame.offset, unforeseen(column)));
                        }
                        _ => {}
                    }
                }
                step.end_row(row.change, position);
            }
        }
        (step.rows() > 0).then(|| step.finish()).transpose()
    }
}

/// The survey trusts a record's schema, and looks at the first record of a line.
fn unforeseen(column: &SourceColumn) -> Error {
    Error::refused(format_args!(
        "the record has a column {} that its schema lacks, or it shares its line with another: \
         give each record its own line and schema",
        column.name
    ))
}

impl Reader for Records {
    fn columns(&self) -> &Fields {
        &self.fields
    }

    fn parts(&self) -> usize {
        self.file.parts()
    }

    fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>> {
        let steps = self.read_with_notes(part, batch_rows)?;
        Ok(Box::new(steps.map(|step| Ok(step?.0))))
    }

    fn read_with_notes(&self, part: usize, batch_rows: usize) -> Result<Steps<'_>> {
        let mut reading = Some(self.reading(part)?);
        Ok(Box::new(std::iter::from_fn(move || {
            let step = reading.as_mut()?.step(batch_rows).transpose();
            reading = reading.take().filter(|_| matches!(step, Some(Ok(_))));
            step
        })))
    }

    fn locate(&self, file: Place, part: usize, row: u64) -> Result<Place> {
        Ok(file.line(self.originals(part)?(row)?.row))
    }

    fn originals(&self, part: usize) -> Result<Originals<'_>> {
        let mut reading = self.reading(part)?;
        let mut lines = self.file.lines()?;
        let mut rows_read = 0;
        // Both rows of a change of key are from one record.
        let mut last = (0, String::new());
        Ok(Box::new(move |row| {
            while rows_read <= row {
                let frame = reading.frames.next()?.ok_or_else(lacks_row)?;
                rows_read += reading.walker.entries(&frame)?.len() as u64;
                if rows_read > row {
                    let raw = String::from_utf8_lossy(trimmed(frame.bytes));
                    last = (lines.line_at(frame.offset)?, raw.into_owned());
                }
            }
            Ok(Original {
                row: last.0,
                raw: last.1.clone(),
            })
        }))
    }

    fn convert(
        &self,
        column: usize,
        values: &ArrayRef,
        to: &Field,
        zone: Zone,
    ) -> Result<Converted> {
        let to = Target { field: to, zone };
        Ok(match self.surveyed.get(column) {
            Some(&surveyed) => cells::decode(values, &self.survey.columns[surveyed].encodings, to),
            None => to.take(values.clone()),
        })
    }
}
