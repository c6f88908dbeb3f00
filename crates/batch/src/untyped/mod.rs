//! CSV and JSON: rows are cut into cells of text, which get their types afterwards.

mod builder;
pub mod csv;
mod guess;
pub mod json;
mod shape;
mod survey;
mod window;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use keepone_base::{BadValue, Place, Result, lock};
use keepone_format::Batches;
use keepone_values::spelling::{is_null_word, trim};
use keepone_values::{Meaning, Spelling, Zone, check_meaning, parse_text, place_in_zone};
use rayon::prelude::*;

pub use shape::{Shape, without_null};

use self::builder::RowBuilder;
use self::survey::Survey;
use self::window::{LineCount, Window, line_at};
use crate::limits::{CELL_BYTES, STEP_BYTES};
use crate::originals::{Original, Originals, lacks_row};
use crate::packed::Packed;
use crate::reader::{Cells, Converted, Notes, Observer, Reader, Steps};
use crate::{ReadOptions, bytes};

/// A plain file is read in parts of about this size.
const PART_BYTES: u64 = 8 << 20;
/// Rows at a time for the passes that only look.
const SCAN_ROWS: usize = 4096;

enum Syntax {
    Csv(csv::Layout),
    /// Each cell is the JSON text of a value.
    Json(json::Keys),
}

struct Untyped {
    packed: Packed,
    syntax: Syntax,
    schema: SchemaRef,
    /// The offset of each part, and after them an offset at or past the end.
    starts: Vec<u64>,
    /// The line at which each of the first parts starts, as far as rejects have asked.
    first_lines: Mutex<Vec<LineCount>>,
    survey: Survey,
    /// `--batch-null`, for CSV.
    null_marker: Option<String>,
    notes_absent: bool,
    /// Whether rows that do not fit are set aside.
    keeps_broken_rows: bool,
}

/// The rows of a stretch of a file.
struct Rows<'a> {
    file: &'a Untyped,
    window: Window<'a>,
    record: csv::Record,
}

impl Untyped {
    fn boxed(
        packed: Packed,
        syntax: Syntax,
        names: Vec<String>,
        starts: Vec<u64>,
        options: &ReadOptions,
    ) -> Box<dyn Reader> {
        let fields: Fields = names
            .into_iter()
            .map(|name| Field::new(name, DataType::Utf8, true))
            .collect();
        let survey = Survey::new(options.spelling, fields.len());
        let is_json = matches!(syntax, Syntax::Json(_));
        let starts = starts.into_iter().chain([u64::MAX]).collect();
        Box::new(Self {
            packed,
            syntax,
            schema: Arc::new(Schema::new(fields)),
            starts,
            first_lines: Mutex::default(),
            survey,
            keeps_broken_rows: options.keep_broken_rows,
            null_marker: options.null_marker.clone().filter(|_| !is_json),
            notes_absent: is_json && (options.note_absent_keys || options.refuse_absent_keys),
        })
    }

    fn rows(&self, parts: Range<usize>) -> Result<Rows<'_>> {
        let window = Window::open(
            &self.packed,
            self.starts[parts.start]..self.starts[parts.end],
        )?;
        Ok(Rows {
            file: self,
            window,
            record: csv::Record::default(),
        })
    }

    fn first_line(&self, part: usize) -> Result<LineCount> {
        let mut known = lock(&self.first_lines);
        while known.len() <= part {
            let (mut lines, from) = match known.last() {
                Some(&last) => (last, self.starts[known.len() - 1]),
                None => (LineCount::START, 0),
            };
            lines.pass_range(&self.packed, from..self.starts[known.len()])?;
            known.push(lines);
        }
        Ok(known[part])
    }

    fn steps(&self, parts: Range<usize>, batch_rows: usize) -> Result<Steps<'_>> {
        let mut rows = (!parts.is_empty()).then(|| self.rows(parts)).transpose()?;
        Ok(Box::new(std::iter::from_fn(move || {
            let step = rows.as_mut()?.step(batch_rows).transpose();
            rows = rows.take().filter(|_| matches!(step, Some(Ok(_))));
            step
        })))
    }

    fn batches(&self, parts: Range<usize>, batch_rows: usize) -> Result<Batches<'_>> {
        let steps = self.steps(parts, batch_rows)?;
        Ok(Box::new(steps.map(|step| Ok(step?.0))))
    }

    fn scan(&self) -> Result<Batches<'_>> {
        self.batches(0..self.parts(), SCAN_ROWS)
    }

    fn delimiter(&self) -> Option<u8> {
        match &self.syntax {
            Syntax::Csv(layout) => Some(layout.delimiter()),
            Syntax::Json(_) => None,
        }
    }

    /// Whether a field of CSV is NULL, in quotes or not, unless its column is text.
    fn stands_for_null(&self, text: &str) -> bool {
        match &self.null_marker {
            Some(marker) => text == marker,
            None => is_null_word(text),
        }
    }

    /// How to read these cells as the type `to`, or the first that has two readings.
    fn spelling(
        &self,
        column: usize,
        cells: &StringArray,
        to: &DataType,
    ) -> Result<Result<Spelling, BadValue>> {
        let mut spelling = self.survey.given();
        if to.is_temporal() {
            spelling.date_order = self.survey.date_order(self, column, cells)?;
        } else if to.is_numeric() && self.cells() == Cells::Csv {
            spelling.decimal_mark = match self.survey.decimal_mark(self, column, cells)? {
                Ok(mark) => mark,
                Err(ambiguous) => return Ok(Err(ambiguous)),
            };
        }
        Ok(Ok(spelling))
    }

    fn spelling_for(
        &self,
        observer: &dyn Observer,
        column: usize,
        cells: &StringArray,
    ) -> Result<Spelling> {
        match observer.stored_type() {
            // Reading the column will refuse what has two readings.
            Some(to) => Ok(self.spelling(column, cells, to)?.unwrap_or_default()),
            None => self.survey.for_inference(self, column, cells),
        }
    }

    fn show_cells(&self, cells: &StringArray, spelling: &Spelling, observer: &mut dyn Observer) {
        for text in cells.iter().flatten() {
            if observer.is_final() {
                return;
            }
            if self.cells() == Cells::Json {
                observer.see_json(text, spelling);
            } else if !self.stands_for_null(trim(text)) {
                observer.see_csv(trim(text), spelling);
            }
        }
    }

    fn convert_csv(
        &self,
        cells: &StringArray,
        column: &Field,
        spelling: &Spelling,
        zone: Zone,
    ) -> Converted {
        let to = column.data_type();
        if bytes::is_binary(to) {
            return bytes::from_text(cells, to);
        }
        let has_markers = to.is_nested() || self.null_marker.is_some();
        let cells = if has_markers && *to != DataType::Utf8 {
            let value = |text: &&str| !self.stands_for_null(trim(text));
            cells.iter().map(|text| text.filter(value)).collect()
        } else {
            cells.clone()
        };
        if to.is_nested() && cells.null_count() < cells.len() {
            return json::convert(&cells, column, spelling, zone);
        }
        let values = parse_text(&(Arc::new(cells.clone()) as ArrayRef), to, spelling)?;
        place_in_zone(zone, &cells, values, column)
    }
}

impl Rows<'_> {
    fn builder(&self) -> RowBuilder {
        RowBuilder::new(self.file.schema.fields().len(), self.file.notes_absent)
    }

    /// Appends a cell to each column, and gives the row's offset.
    fn next(&mut self, row: &mut RowBuilder) -> Result<Option<u64>> {
        match &self.file.syntax {
            Syntax::Csv(layout) => layout.next_row(&mut self.window, &mut self.record, row),
            Syntax::Json(keys) => keys.next_row(&mut self.window, row),
        }
    }

    fn skip(&mut self, mut rows: usize) -> Result<()> {
        while let Some((skipped, _)) = self.step(rows.min(SCAN_ROWS))? {
            rows -= skipped.num_rows();
        }
        Ok(())
    }

    /// The next row as it is written. The window must count lines.
    fn original(&mut self) -> Result<Original> {
        let offset = self.next(&mut self.builder())?.ok_or_else(lacks_row)?;
        let raw = self.window.behind(offset);
        let mut own_lines = LineCount::START;
        own_lines.pass(raw.as_bytes());
        let line_after = self.window.lines.map_or(own_lines.line, |lines| lines.line);
        Ok(Original {
            row: line_after - (own_lines.line - 1),
            raw: raw.trim_end_matches(['\r', '\n']).to_owned(),
        })
    }

    fn step(&mut self, batch_rows: usize) -> Result<Option<(RecordBatch, Notes)>> {
        let mut builder = self.builder();
        let start = self.window.offset();
        let row_bytes = CELL_BYTES * builder.columns.len();
        while builder.rows < batch_rows {
            let bytes = (self.window.offset() - start) as usize + builder.rows * row_bytes;
            if bytes >= STEP_BYTES / 2 || self.next(&mut builder)?.is_none() {
                break;
            }
            builder.rows += 1;
        }
        (builder.rows > 0)
            .then(|| builder.finish(&self.file.schema))
            .transpose()
    }
}

impl Reader for Untyped {
    fn columns(&self) -> &Fields {
        self.schema.fields()
    }

    fn parts(&self) -> usize {
        self.starts.len() - 1
    }

    fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>> {
        self.batches(part..part + 1, batch_rows)
    }

    fn read_with_notes(&self, part: usize, batch_rows: usize) -> Result<Steps<'_>> {
        self.steps(part..part + 1, batch_rows)
    }

    fn locate(&self, file: Place, part: usize, row: u64) -> Result<Place> {
        let mut rows = self.rows(part..part + 1)?;
        rows.skip(row as usize)?;
        let offset = rows
            .next(&mut rows.builder())?
            .unwrap_or(rows.window.offset());
        Ok(file.line(line_at(&self.packed, offset)?))
    }

    fn originals(&self, part: usize) -> Result<Originals<'_>> {
        let mut rows = self.rows(part..part + 1)?;
        rows.window.lines = Some(self.first_line(part)?);
        let mut next_row = 0;
        Ok(Box::new(move |row| {
            rows.skip((row - next_row) as usize)?;
            next_row = row + 1;
            rows.original()
        }))
    }

    fn convert(
        &self,
        column: usize,
        values: &ArrayRef,
        to: &Field,
        zone: Zone,
    ) -> Result<Converted> {
        let cells: &StringArray = values.as_string();
        let spelling = self.spelling(column, cells, to.data_type())?;
        Ok(spelling.and_then(|spelling| {
            let values = match self.syntax {
                Syntax::Csv(_) => self.convert_csv(cells, to, &spelling, zone),
                Syntax::Json(_) => json::convert(cells, to, &spelling, zone),
            };
            let values = values.map_err(|mut bad_value| {
                if self.keeps_broken_rows && bad_value.row < cells.len() {
                    let text = cells.value(bad_value.row);
                    bad_value.reason += self.survey.doubt(self, text, to.data_type(), &spelling);
                }
                bad_value
            })?;
            check_meaning(&values, &Meaning::of(to))?;
            Ok(values)
        }))
    }

    fn cells(&self) -> Cells {
        match self.syntax {
            Syntax::Csv(_) => Cells::Csv,
            Syntax::Json(_) => Cells::Json,
        }
    }

    fn observe(&self, observers: &mut [Option<&mut dyn Observer>]) -> Result<()> {
        let all_final = |observers: &[Option<&mut dyn Observer>]| {
            let mut observers = observers.iter().flatten();
            observers.all(|observer| observer.is_final())
        };
        if all_final(observers) {
            return Ok(());
        }
        for batch in self.scan()? {
            let batch = batch?;
            let mut work = Vec::new();
            for (column, observer) in observers.iter_mut().enumerate() {
                if let Some(observer) = observer.as_mut().filter(|observer| !observer.is_final()) {
                    let cells = batch.column(column).as_string();
                    let spelling = self.spelling_for(*observer, column, cells)?;
                    work.push((cells, spelling, observer));
                }
            }
            work.into_par_iter()
                .for_each(|(cells, spelling, observer)| {
                    self.show_cells(cells, &spelling, *observer);
                });
            if all_final(observers) {
                break;
            }
        }
        Ok(())
    }

    fn show(&self, column: usize, values: &ArrayRef, observer: &mut dyn Observer) -> Result<()> {
        let spelling = self.spelling_for(observer, column, values.as_string())?;
        self.show_cells(values.as_string(), &spelling, observer);
        Ok(())
    }

    fn json_size(&self) -> Option<(u64, u64)> {
        match &self.syntax {
            Syntax::Csv(_) => None,
            Syntax::Json(keys) => Some(keys.size()),
        }
    }
}
