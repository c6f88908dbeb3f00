//! Reading the columns that decide a row's place, from any block of one file.

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use keepone_base::{Error, Result};
use keepone_format::{Batches, Block, Read, Rows};
use keepone_runtime::rows::bundle;
use keepone_table::columns::position;
use keepone_values::cast_field;

/// Some columns, and where a file has them.
pub struct Projection {
    wanted: Vec<FieldRef>,
    in_file: SchemaRef,
    /// The file's indices for those that it has, ascending.
    indices: Vec<usize>,
}

impl Projection {
    pub fn new(wanted: &[FieldRef], in_file: &SchemaRef) -> Self {
        let index_of = |field: &FieldRef| position(in_file.fields(), field.name());
        let mut indices: Vec<usize> = wanted.iter().filter_map(index_of).collect();
        indices.sort_unstable();
        indices.dedup();
        Self {
            wanted: wanted.to_vec(),
            in_file: in_file.clone(),
            indices,
        }
    }

    /// The wanted columns in their order and types, as engines read them. Text comes as bytes.
    pub fn read<'a>(&'a self, block: &'a dyn Block, batch_rows: usize) -> Result<Batches<'a>> {
        let batches = block.read(Read {
            columns: &self.indices,
            rows: Rows::All,
            raw_strings: true,
            batch_rows,
        })?;
        Ok(Box::new(batches.map(|batch| {
            let batch = batch?;
            let columns = self.wanted.iter().map(|field| self.column(&batch, field));
            bundle(columns.collect::<Result<_>>()?, batch.num_rows())
        })))
    }

    fn column(&self, batch: &RecordBatch, wanted: &FieldRef) -> Result<ArrayRef> {
        let Some(index) = position(self.in_file.fields(), wanted.name()) else {
            return Ok(new_null_array(wanted.data_type(), batch.num_rows()));
        };
        let values = batch.column(self.indices.partition_point(|&other| other < index));
        if *values.data_type() == DataType::BinaryView {
            return Ok(values.clone());
        }
        cast_field(values, self.in_file.field(index), wanted).map_err(|bad_value| {
            let name = wanted.name();
            Error::refused(format_args!("column {name}: {}", bad_value.reason)).in_column(name)
        })
    }
}
