//! Gathers the cells of some rows, and what was noticed about them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, StringBuilder,
};
use arrow::datatypes::SchemaRef;
use keepone_base::{BadValue, Error, Result};

use crate::reader::{Doubt, Notes};

pub struct RowBuilder {
    /// How many are complete.
    pub rows: usize,
    pub columns: Vec<StringBuilder>,
    /// One for each column, or none at all.
    pub absent: Vec<BooleanBufferBuilder>,
    pub doubts: Vec<Vec<Doubt>>,
    broken: Vec<BadValue>,
}

impl RowBuilder {
    pub fn new(columns: usize, notes_absent: bool) -> Self {
        let noted = if notes_absent { columns } else { 0 };
        Self {
            rows: 0,
            columns: (0..columns)
                .map(|_| StringBuilder::with_capacity(0, 0))
                .collect(),
            absent: (0..noted).map(|_| BooleanBufferBuilder::new(0)).collect(),
            doubts: (0..columns).map(|_| Vec::new()).collect(),
            broken: Vec::new(),
        }
    }

    /// Appends NULLs in the place of a row that cannot be cut into cells.
    pub fn append_broken(&mut self, reason: String) {
        self.columns.iter_mut().for_each(StringBuilder::append_null);
        self.absent
            .iter_mut()
            .for_each(|absent| absent.append(false));
        let row = self.rows;
        self.broken.push(BadValue { row, reason });
    }

    pub fn finish(mut self, schema: &SchemaRef) -> Result<(RecordBatch, Notes)> {
        let columns = self.columns.iter_mut();
        let columns = columns.map(|column| Arc::new(column.finish()) as ArrayRef);
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let rows = RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options);
        let notes = Notes {
            doubts: self.doubts,
            broken: self.broken,
            absent: self.absent.iter_mut().map(|rows| rows.finish()).collect(),
            changes: Vec::new(),
        };
        Ok((rows.map_err(Error::refused)?, notes))
    }
}
