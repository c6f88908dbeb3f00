//! What a batch asks of one file.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use keepone_base::{BadValue, Place, Result};
use keepone_format::Batches;
use keepone_values::instants::{has_instants, marked, names_zone};
use keepone_values::{Spelling, Zone, canonical_field, cast_field, cast_field_in};

use crate::Change;
use crate::originals::{self, Originals};

pub type Converted = Result<ArrayRef, BadValue>;

pub type Steps<'a> = Box<dyn Iterator<Item = Result<(RecordBatch, Notes)>> + Send + 'a>;

pub trait Reader: Send + Sync {
    fn columns(&self) -> &Fields;

    fn parts(&self) -> usize;

    /// Every column, as the file has it.
    fn read(&self, part: usize, batch_rows: usize) -> Result<Batches<'_>>;

    /// Like `read`, with what the values alone do not show.
    fn read_with_notes(&self, part: usize, batch_rows: usize) -> Result<Steps<'_>> {
        let batches = self.read(part, batch_rows)?;
        Ok(Box::new(batches.map(|rows| Ok((rows?, Notes::default())))))
    }

    /// Makes `read` give only these columns, which ascend. False if the format cannot skip the others.
    fn read_only(&mut self, _columns: &[usize]) -> bool {
        false
    }

    /// Adds to `file` the line or row where a part's row is, for a message.
    fn locate(&self, file: Place, part: usize, row: u64) -> Result<Place>;

    /// The rows of a part as the file has them, broken ones too.
    fn originals(&self, part: usize) -> Result<Originals<'_>> {
        originals::of_values(self, part)
    }

    /// Turns values that `read` gave into the column wanted. `column` counts among all the file's
    /// columns. The outer error is from reading further.
    fn convert(
        &self,
        column: usize,
        values: &ArrayRef,
        to: &Field,
        zone: Zone,
    ) -> Result<Converted> {
        Ok(convert_typed(values, &self.columns()[column], to, zone))
    }

    /// The zone that the file names for its wall-clock times.
    fn time_zone(&self) -> Result<Option<Zone>> {
        Ok(None)
    }

    fn cells(&self) -> Cells {
        Cells::Typed
    }

    /// Shows each column of CSV or JSON to its observer, where it has one.
    fn observe(&self, _observers: &mut [Option<&mut dyn Observer>]) -> Result<()> {
        Ok(())
    }

    /// Shows the observer some values that `read` gave.
    fn show(&self, _column: usize, _values: &ArrayRef, _to: &mut dyn Observer) -> Result<()> {
        Ok(())
    }

    /// The rows and the unpacked bytes of a JSON file, whose rows need not mention every column.
    fn json_size(&self) -> Option<(u64, u64)> {
        None
    }
}

/// The column with each timestamp whose Arrow type has a zone as instants in the table's zone.
pub fn with_instants(column: Field, zone: Zone) -> Field {
    if zone.is_utc() {
        return column;
    }
    marked(&column, zone, &names_zone)
}

pub fn convert_typed(values: &ArrayRef, own: &Field, to: &Field, zone: Zone) -> Converted {
    if zone.is_utc() {
        return cast_field(values, own, to);
    }
    match canonical_field(own).map(|own| with_instants(own, zone)) {
        Some(zoned) if has_instants(&zoned) => {
            cast_field(&cast_field(values, own, &zoned)?, &zoned, to)
        }
        _ => cast_field_in(zone, values, own, to),
    }
}

/// What a reader gives for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cells {
    /// A value of the type that the file declares.
    Typed,
    /// A field's text.
    Csv,
    /// A value's JSON text.
    Json,
}

/// Learns a column's type from its cells of CSV or JSON.
pub trait Observer: Send {
    /// The column's type in the table, if it has one.
    fn stored_type(&self) -> Option<&DataType>;

    /// Whether no further value can change the type.
    fn is_final(&self) -> bool;

    /// For a trimmed field that does not stand for NULL.
    fn see_csv(&mut self, text: &str, spelling: &Spelling);

    /// For text that was checked as JSON, and for its depth.
    fn see_json(&mut self, text: &str, spelling: &Spelling);
}

/// What a reader saw of some rows besides their values.
#[derive(Default)]
pub struct Notes {
    /// For each column of CSV.
    pub doubts: Vec<Vec<Doubt>>,
    /// For each column, the JSON objects that lacked its key. Empty unless the options ask for it.
    pub absent: Vec<BooleanBuffer>,
    /// The rows that could not be cut into values, ascending. They are NULL in every column.
    pub broken: Vec<BadValue>,
    /// For each row of a change feed.
    pub changes: Vec<Change>,
}

/// A CSV field without quotes that has two readings if its column turns out to be text.
pub struct Doubt {
    pub row: usize,
    pub about: Doubtful,
}

#[derive(Clone, Copy)]
pub enum Doubtful {
    /// `\N` or `NULL`.
    NullWord,
    /// Spaces around a key.
    Spaces,
}
