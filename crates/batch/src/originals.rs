//! Rows as their files have them, for a reject that someone must be able to mend.

use arrow::array::RecordBatch;
use keepone_base::{Error, Place, Result};
use keepone_values::hive_text;

use crate::reader::Reader;

const STEP_ROWS: usize = 4096;

/// One row of a file.
pub struct Original {
    /// Counted from 1. In text, it is the row's first line.
    pub row: u64,
    /// Its text or, in a format with types, a JSON object with each value as text.
    pub raw: String,
}

/// Gives rows of one part by their numbers from 0, which must ascend. All calls together read the part once.
pub type Originals<'a> = Box<dyn FnMut(u64) -> Result<Original> + 'a>;

/// For a format whose rows are no text.
pub fn of_values<R: Reader + ?Sized>(reader: &R, part: usize) -> Result<Originals<'_>> {
    let start = reader.locate(Place::file(""), part, 0)?;
    let first_number = start.row_number().unwrap_or(1);
    let mut steps = reader.read(part, STEP_ROWS)?;
    let mut step: Option<RecordBatch> = None;
    let mut rows_before = 0;
    Ok(Box::new(move |row| {
        loop {
            if let Some(rows) = &step {
                if row < rows_before + rows.num_rows() as u64 {
                    return Ok(Original {
                        row: first_number + row,
                        raw: as_json(rows, (row - rows_before) as usize),
                    });
                }
                rows_before += rows.num_rows() as u64;
            }
            step = Some(steps.next().ok_or_else(lacks_row)??);
        }
    }))
}

/// For a row that the first reading of a file had.
pub fn lacks_row() -> Error {
    Error::conflict("a file of the batch has fewer rows than when it was first read")
}

fn as_json(rows: &RecordBatch, row: usize) -> String {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    let members = columns.map(|(field, values)| {
        let name = serde_json::Value::from(field.name().as_str());
        let value = serde_json::Value::from(hive_text(values, row));
        format!("{name}:{value}")
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
