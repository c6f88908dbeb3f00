//! Small operations on Arrow rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use keepone_base::{Error, Result};

/// Arrow's kernels fail only at their own limits, such as 2 GiB of text in one array.
pub fn arrow_limit(error: ArrowError) -> Error {
    Error::refused(format_args!("these rows cannot be processed: {error}")).caused_by(error)
}

/// Bundles arrays whose names do not matter. There may be none.
pub fn bundle(arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let fields: Vec<Field> = arrays
        .iter()
        .map(|array| Field::new("", array.data_type().clone(), true))
        .collect();
    with_schema(Arc::new(Schema::new(fields)), arrays, rows)
}

pub fn with_schema(schema: Arc<Schema>, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(
        schema,
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
    .map_err(arrow_limit)
}

/// A one-value array, `rows` times.
pub fn repeat(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    take(value, &UInt32Array::from(vec![0; rows]), None).map_err(arrow_limit)
}

/// Those rows of each array.
pub fn pick(arrays: &[ArrayRef], rows: &[u32]) -> Result<Vec<ArrayRef>> {
    let Some(first) = arrays.first() else {
        return Ok(Vec::new());
    };
    if rows.len() == first.len() && rows.is_sorted_by(|a, b| a < b) {
        return Ok(arrays.to_vec());
    }
    let indices = UInt32Array::from(rows.to_vec());
    arrays
        .iter()
        .map(|array| take(array, &indices, None).map_err(arrow_limit))
        .collect()
}

/// The memory that they keep alive. Arrays out of one Arrow IPC message share an allocation, which
/// Arrow's own measure counts once for each buffer.
pub fn bytes_of(rows: &RecordBatch) -> usize {
    let (mut allocations, mut waiting) = (
        HashMap::new(),
        Vec::from_iter(rows.columns().iter().map(|array| array.to_data())),
    );
    while let Some(data) = waiting.pop() {
        let buffers = data
            .buffers()
            .iter()
            .chain(data.nulls().map(|nulls| nulls.buffer()));
        allocations
            .extend(buffers.map(|buffer| (buffer.data_ptr(), buffer.capacity().max(buffer.len()))));
        waiting.extend_from_slice(data.child_data());
    }
    rows.num_columns() * size_of::<ArrayData>() + allocations.values().sum::<usize>()
}
