//! Hive text in which some lines are broken. Its reader refuses a file at the first such line, so it
//! is given a few lines at a time, and fewer where it refuses those.

use std::io::{BufRead, BufReader, Read};

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::concat_batches;
use arrow::datatypes::{Fields, SchemaRef};
use keepone_base::{BadValue, Error, ErrorKind, MemorySource, Place, Result};
use keepone_format::{Batches, Format};
use keepone_text::{MAX_LINE_BYTES, Text};
use keepone_values::Zone;

use super::blocks::Blocks;
use crate::limits::STEP_BYTES;
use crate::originals::{Original, Originals, lacks_row};
use crate::packed::{Packed, Stream};
use crate::reader::{Notes, Reader, Steps};

/// What the text's reader calls the lines that it is given.
const PIECE: &str = "these lines";
const MOST_LINES: usize = 4096;
/// A file in which none of so many first lines is a row is no Hive text, but perhaps a README.
const LINES_TRIED: usize = 100;

pub struct HiveLines {
    packed: Packed,
    format: Text,
    schema: SchemaRef,
    zone: Option<Zone>,
}

/// A line that is not empty, without its line break.
struct Line {
    number: u64,
    text: Vec<u8>,
}

struct Lines<'a> {
    packed: &'a Packed,
    stream: BufReader<Stream>,
    number: u64,
    /// What is left of text that lone CRs have cut into several lines, last first.
    pending: Vec<Vec<u8>>,
}

impl HiveLines {
    pub fn open(packed: Packed, format: Text) -> Result<Self> {
        let whole = format.open(packed.clone().into_text_source()?)?;
        let file = Self {
            packed,
            format: format.trusting_delimiter(),
            schema: whole.schema().clone(),
            zone: whole.time_zone()?,
        };
        let first = file.lines()?.next_group(LINES_TRIED)?;
        let (_, notes) = file.step(&first)?;
        match (first.first(), notes.broken.first()) {
            (Some(line), Some(fault)) if notes.broken.len() == first.len() => {
                let place = Place::file(file.packed.name()).line(line.number);
                Err(Error::refused(&fault.reason).at_place(&place))
            }
            _ => Ok(file),
        }
    }

    fn lines(&self) -> Result<Lines<'_>> {
        Ok(Lines {
            packed: &self.packed,
            stream: BufReader::new(self.packed.stream(0..u64::MAX)?),
            number: 0,
            pending: Vec::new(),
        })
    }

    /// One row for each line.
    fn step(&self, lines: &[Line]) -> Result<(RecordBatch, Notes)> {
        let (mut rows, mut notes) = (Vec::new(), Notes::default());
        let mut pieces = Vec::from_iter((!lines.is_empty()).then_some(0..lines.len()));
        while let Some(piece) = pieces.pop() {
            match self.parse(&lines[piece.clone()]) {
                Ok(parsed) => rows.push(parsed),
                Err(error) if error.kind() != ErrorKind::Refused => return Err(error),
                Err(_) if piece.len() > 1 => {
                    let middle = piece.start.midpoint(piece.end);
                    pieces.extend([middle..piece.end, piece.start..middle]);
                }
                Err(error) => {
                    let reason = error
                        .to_string()
                        .replacen(&format!("{PIECE}, line 1: "), "", 1);
                    notes.broken.push(BadValue {
                        row: piece.start,
                        reason,
                    });
                    rows.push(self.null_row()?);
                }
            }
        }
        Ok((
            concat_batches(&self.schema, &rows).map_err(Error::refused)?,
            notes,
        ))
    }

    fn parse(&self, lines: &[Line]) -> Result<RecordBatch> {
        let mut text = Vec::new();
        for line in lines {
            text.extend_from_slice(&line.text);
            text.push(b'\n');
        }
        let blocks = Blocks::whole(self.format.open(MemorySource::shared(PIECE, text))?);
        let mut batches = Vec::new();
        for part in 0..blocks.parts() {
            for batch in blocks.read(part, lines.len())? {
                batches.push(batch?);
            }
        }
        let rows = concat_batches(&self.schema, &batches).map_err(Error::refused)?;
        if rows.num_rows() != lines.len() {
            return Err(Error::refused("this line is no row"));
        }
        Ok(rows)
    }

    fn null_row(&self) -> Result<RecordBatch> {
        let nulls = self
            .columns()
            .iter()
            .map(|field| new_null_array(field.data_type(), 1));
        RecordBatch::try_new(self.schema.clone(), nulls.collect::<Vec<ArrayRef>>())
            .map_err(Error::refused)
    }
}

impl Lines<'_> {
    fn next(&mut self) -> Result<Option<Line>> {
        loop {
            if let Some(text) = self.pending.pop() {
                self.number += 1;
                if text.is_empty() {
                    continue;
                }
                let number = self.number;
                return Ok(Some(Line { number, text }));
            }
            let mut text = Vec::new();
            let read = self
                .stream
                .by_ref()
                .take(MAX_LINE_BYTES as u64 + 1)
                .read_until(b'\n', &mut text);
            if read.map_err(|error| self.packed.unreadable(&error))? == 0 {
                return Ok(None);
            }
            if text.len() > MAX_LINE_BYTES {
                let fault = format_args!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Error::refused(fault)
                    .at_place(&Place::file(self.packed.name()).line(self.number + 1)));
            }
            text.pop_if(|last| *last == b'\n');
            text.pop_if(|last| *last == b'\r');
            self.pending = text
                .rsplit(|&byte| byte == b'\r')
                .map(<[u8]>::to_vec)
                .collect();
        }
    }

    fn next_group(&mut self, most: usize) -> Result<Vec<Line>> {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while lines.len() < most
            && bytes < STEP_BYTES / 2
            && let Some(line) = self.next()?
        {
            bytes += line.text.len();
            lines.push(line);
        }
        Ok(lines)
    }
}

impl Reader for HiveLines {
    fn columns(&self) -> &Fields {
        self.schema.fields()
    }

    fn time_zone(&self) -> Result<Option<Zone>> {
        Ok(self.zone)
    }

    fn parts(&self) -> usize {
        1
    }

    fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>> {
        let steps = self.read_with_notes(part, batch_rows)?;
        Ok(Box::new(steps.map(|step| Ok(step?.0))))
    }

    fn read_with_notes(&self, _part: usize, batch_rows: usize) -> Result<Steps<'_>> {
        let mut lines = self.lines()?;
        Ok(Box::new(std::iter::from_fn(move || {
            match lines.next_group(batch_rows.min(MOST_LINES)) {
                Ok(group) if group.is_empty() => None,
                group => Some(group.and_then(|group| self.step(&group))),
            }
        })))
    }

    fn locate(&self, file: Place, part: usize, row: u64) -> Result<Place> {
        Ok(file.line(self.originals(part)?(row)?.row))
    }

    fn originals(&self, _part: usize) -> Result<Originals<'_>> {
        let mut lines = self.lines()?;
        let mut next_row = 0;
        Ok(Box::new(move |row| {
            for _ in next_row..row {
                lines.next()?;
            }
            next_row = row + 1;
            let line = lines.next()?.ok_or_else(lacks_row)?;
            Ok(Original {
                row: line.number,
                raw: String::from_utf8_lossy(&line.text).into_owned(),
            })
        }))
    }
}
