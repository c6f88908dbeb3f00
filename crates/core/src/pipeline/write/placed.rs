//! Values on their way to rows of a stored block.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, UInt64Array};
use arrow::compute::interleave;
use arrow::datatypes::{UInt32Type, UInt64Type};
use keepone_base::Result;
use keepone_runtime::rows::pick;
use keepone_runtime::{Selection, arrow_limit};

use crate::pipeline::resolve::Route;

/// In a buffer, the values are followed by this many columns: the stored row, and the route's details.
const PLACE_COLUMNS: usize = 2;

/// Values for some rows of one block, in the order of those rows, and for one row by their number.
#[derive(Default)]
pub struct Placed {
    pub rows: Vec<u32>,
    details: Vec<u64>,
    pub values: Vec<ArrayRef>,
}

/// The columns that follow the values of rows with these routes.
pub fn place_columns(routes: &[Route]) -> Vec<ArrayRef> {
    let row_and_details = |route: &Route| match *route {
        Route::Replace {
            stored,
            may_be_equal,
        } => (stored.row, u64::from(may_be_equal)),
        Route::Assemble(part) => (part.anchor.row, part.number.into()),
        Route::Insert { .. } => unreachable!("an insert has no stored row"),
    };
    let (rows, details): (Vec<u32>, Vec<u64>) = routes.iter().map(row_and_details).unzip();
    vec![
        Arc::new(UInt32Array::from(rows)),
        Arc::new(UInt64Array::from(details)),
    ]
}

/// The stored rows and the details of a piece that [`place_columns`] went into.
pub fn places_of(piece: &Selection) -> (&[u32], &[u64]) {
    let columns: Vec<&ArrayRef> = piece.columns().skip(value_columns(piece)).collect();
    (
        columns[0].as_primitive::<UInt32Type>().values(),
        columns[1].as_primitive::<UInt64Type>().values(),
    )
}

fn value_columns(piece: &Selection) -> usize {
    piece.columns().count() - PLACE_COLUMNS
}

/// One row of one piece.
struct Arrival {
    stored_row: u32,
    details: u64,
    piece: u32,
    index: u32,
}

impl Placed {
    /// Of replacement number `index`.
    pub fn may_be_equal(&self, index: u32) -> bool {
        self.details[index as usize] != 0
    }

    /// These of the replacements as a piece, in which none may equal its stored row.
    pub fn known_to_differ(&self, indices: &[u32]) -> Result<Selection> {
        let stored_rows = indices.iter().map(|&index| self.rows[index as usize]);
        Ok(Selection {
            arrays: pick(&self.values, indices)?,
            rows: (0..indices.len() as u32).collect(),
            extra: vec![
                Arc::new(UInt32Array::from_iter_values(stored_rows)),
                Arc::new(UInt64Array::from_value(0, indices.len())),
            ],
        })
    }

    /// Where the part with this number for this anchor is.
    pub fn index_of(&self, anchor: u32, number: u32) -> usize {
        let start = self.rows.partition_point(|&row| row < anchor);
        let end = self.rows.partition_point(|&row| row <= anchor);
        let index = self.details[start..end].binary_search(&number.into());
        start + index.expect("every part of a recipe was sent")
    }

    /// Joins the pieces that were sent to one block, and sorts their rows by the stored row.
    pub fn gather(pieces: &[Selection]) -> Result<Self> {
        let Some(first) = pieces.first() else {
            return Ok(Self::default());
        };
        let mut arrivals = Vec::new();
        for (number, piece) in (0..).zip(pieces) {
            let (stored_rows, details) = places_of(piece);
            for (nth, &index) in piece.rows.iter().enumerate() {
                arrivals.push(Arrival {
                    stored_row: stored_rows[nth],
                    details: details[nth],
                    piece: number,
                    index,
                });
            }
        }
        arrivals.sort_unstable_by_key(|arrival| (arrival.stored_row, arrival.details));

        let source = |arrival: &Arrival| (arrival.piece as usize, arrival.index as usize);
        let sources: Vec<(usize, usize)> = arrivals.iter().map(source).collect();
        let mut values = Vec::new();
        for column in 0..value_columns(first) {
            let arrays: Vec<&dyn Array> = pieces
                .iter()
                .map(|piece| piece.arrays[column].as_ref())
                .collect();
            values.push(interleave(&arrays, &sources).map_err(arrow_limit)?);
        }
        Ok(Self {
            rows: arrivals.iter().map(|arrival| arrival.stored_row).collect(),
            details: arrivals.iter().map(|arrival| arrival.details).collect(),
            values,
        })
    }
}
