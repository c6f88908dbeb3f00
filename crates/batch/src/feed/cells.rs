//! The rows of one step of a read, before their values are decoded.
//!
//! A column's encoding may change from one record to the next, and only the batch knows which type
//! it is to become. So a cell is a value's JSON, with the number of its encoding.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, AsArray, BooleanBufferBuilder, RecordBatch, StringBuilder,
    StructArray, UInt32Array, new_empty_array,
};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, UInt32Type};
use keepone_base::{BadValue, Error, Result};

use super::encoding::{Encoding, Target};
use super::position::LogPosition;
use crate::reader::{Converted, Notes};
use crate::{CHANGE_POSITION, Change};

pub struct StepBuilder {
    columns: Vec<ColumnBuilder>,
    positions: StringBuilder,
    notes: Notes,
}

struct ColumnBuilder {
    texts: StringBuilder,
    encodings: Vec<u32>,
    absent: BooleanBufferBuilder,
}

impl StepBuilder {
    pub fn new(columns: usize) -> Self {
        let column = |_| ColumnBuilder {
            texts: StringBuilder::with_capacity(0, 0),
            encodings: Vec::new(),
            absent: BooleanBufferBuilder::new(0),
        };
        Self {
            columns: (0..columns).map(column).collect(),
            positions: StringBuilder::new(),
            notes: Notes::default(),
        }
    }

    pub fn rows(&self) -> usize {
        self.notes.changes.len()
    }

    /// Gives the row in hand a value, at most once for each column.
    pub fn set(&mut self, column: usize, encoding: u32, text: &str) {
        let column = &mut self.columns[column];
        column
            .texts
            .append_option(Some(text).filter(|&text| text != "null"));
        column.encodings.push(encoding);
        column.absent.append(false);
    }

    pub fn end_row(&mut self, change: Change, position: LogPosition) {
        position.spell(&mut self.positions);
        self.positions.append_value("");
        self.fill_row(change, change != Change::Delete);
    }

    pub fn add_broken(&mut self, reason: String) {
        let row = self.rows();
        self.notes.broken.push(BadValue { row, reason });
        self.positions.append_null();
        self.fill_row(Change::Whole, false);
    }

    fn fill_row(&mut self, change: Change, are_absent: bool) {
        self.notes.changes.push(change);
        let rows = self.rows();
        for column in self
            .columns
            .iter_mut()
            .filter(|column| column.texts.len() < rows)
        {
            column.texts.append_null();
            column
                .encodings
                .push(column.encodings.last().copied().unwrap_or(0));
            column.absent.append(are_absent);
        }
    }

    pub fn finish(mut self) -> Result<(RecordBatch, Notes)> {
        let mut columns: Vec<(&str, ArrayRef)> = Vec::new();
        for mut column in self.columns {
            self.notes.absent.push(column.absent.finish());
            let texts = column.texts.finish();
            let nulls = texts.nulls().cloned();
            let fields = vec![
                Field::new("text", DataType::Utf8, true),
                Field::new("encoding", DataType::UInt32, false),
            ];
            let children: Vec<ArrayRef> = vec![
                Arc::new(texts),
                Arc::new(UInt32Array::from(column.encodings)),
            ];
            columns.push((
                "cells",
                Arc::new(StructArray::new(fields.into(), children, nulls)),
            ));
        }
        columns.push((CHANGE_POSITION, Arc::new(self.positions.finish())));
        let rows = RecordBatch::try_from_iter(columns).map_err(Error::refused)?;
        Ok((rows, self.notes))
    }
}

/// Decodes a column that [`StepBuilder`] made, whose numbers count among `encodings`.
pub fn decode(cells: &ArrayRef, encodings: &[Encoding], to: Target) -> Converted {
    let cells = cells.as_struct();
    let texts = Vec::from_iter(cells.column(0).as_string::<i32>());
    let numbers = cells.column(1).as_primitive::<UInt32Type>().values();
    let mut runs = Vec::new();
    let mut start = 0;
    for run in numbers.chunk_by(|a, b| a == b) {
        let decoded = encodings[run[0] as usize].decode(&texts[start..start + run.len()], to);
        runs.push(decoded.map_err(|bad_value| BadValue {
            row: start + bad_value.row,
            ..bad_value
        })?);
        start += run.len();
    }
    match &runs[..] {
        [] => Ok(new_empty_array(to.data_type())),
        [whole] => Ok(whole.clone()),
        _ => concat(&Vec::from_iter(runs.iter().map(AsRef::as_ref))).map_err(|error| BadValue {
            row: 0,
            reason: error.to_string(),
        }),
    }
}
