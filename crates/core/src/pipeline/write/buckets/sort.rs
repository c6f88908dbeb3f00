//! The order of a sorted bucket, and sorting new rows into it within the memory limit.
//!
//! It is an external merge sort: as many rows as fit are sorted at a time, each such *run* waits in a
//! buffer that spills, and the runs are merged while the file is written.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{FieldRef, SchemaRef};
use keepone_base::Result;
use keepone_format::{Batches, Writer};
use keepone_runtime::rows::{bytes_of, with_schema};
use keepone_runtime::{RowBuffer, Runtime, arrow_limit};
use keepone_table::Description;
use keepone_table::columns::position;

use crate::pipeline::keys::Encoder;

/// Larger runs would be no faster, and might hold more text than one array can.
const LARGEST_RUN: usize = 256 << 20;
/// A run comes back in at least so many pieces.
const FEWEST_PIECES: usize = 8;

/// `SORTED BY`, in the columns of a file that is being written.
pub struct SortOrder {
    schema: SchemaRef,
    terms: Vec<Term>,
    null_is_greatest: bool,
}

/// How a writer took `SORTED BY`.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// NULL is the least value. So it is in Spark and Trino, and in Hive's other inserts.
    AsDeclared,
    /// Hive's inserts into dynamic partitions sort all columns in the direction of the first. From
    /// Hive 4 on, they also take NULL for the greatest value.
    DynamicInsert { null_is_greatest: bool },
}

struct Term {
    /// The column's place in the file.
    index: usize,
    encoder: Encoder,
    descending: bool,
}

/// For each of some rows, bytes that sort as the rows do.
#[derive(Default)]
pub struct SortKeys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl SortKeys {
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        let end = *self.ends.get(row)?;
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(&self.bytes[start..end])
    }
}

impl SortOrder {
    /// `None` if the rows of a file with these columns may have any order.
    pub fn of(
        description: &Description,
        schema: &SchemaRef,
        reading: Reading,
    ) -> Result<Option<Self>> {
        let layout = description.bucket_layout();
        let declared = layout.map(|layout| layout.sorted_by).unwrap_or_default();
        let mut terms = Vec::new();
        for term in &declared {
            // A column that the file lacks is NULL in all its rows.
            if let Some(index) = position(schema.fields(), &term.name) {
                terms.push(Term {
                    index,
                    encoder: Encoder::new([schema.field(index).data_type()], false)?,
                    descending: match reading {
                        Reading::AsDeclared => term.descending,
                        Reading::DynamicInsert { .. } => declared[0].descending,
                    },
                });
            }
        }
        Ok((!terms.is_empty()).then(|| Self {
            schema: schema.clone(),
            terms,
            null_is_greatest: reading
                == Reading::DynamicInsert {
                    null_is_greatest: true,
                },
        }))
    }

    /// The sort columns.
    pub fn columns(&self) -> Vec<FieldRef> {
        let field_of = |term: &Term| self.schema.fields()[term.index].clone();
        self.terms.iter().map(field_of).collect()
    }

    /// Of rows that have just the sort columns.
    pub fn keys(&self, sort_values: &RecordBatch) -> Result<SortKeys> {
        self.encode(sort_values.columns(), sort_values.num_rows())
    }

    /// Of rows that have all the file's columns.
    pub fn keys_of_whole(&self, rows: &RecordBatch) -> Result<SortKeys> {
        let values = self
            .terms
            .iter()
            .map(|term| rows.column(term.index).clone());
        self.encode(&Vec::from_iter(values), rows.num_rows())
    }

    fn encode(&self, sort_values: &[ArrayRef], rows: usize) -> Result<SortKeys> {
        let mut encoded = Vec::new();
        for (term, values) in self.terms.iter().zip(sort_values) {
            encoded.push(term.encoder.encode(std::slice::from_ref(values))?);
        }
        let mut keys = SortKeys::default();
        for row in 0..rows {
            for (index, term) in self.terms.iter().enumerate() {
                let mut value = encoded[index].row(row);
                if self.null_is_greatest && sort_values[index].is_null(row) {
                    value = &[u8::MAX];
                }
                // No encoded value is the start of another, so inverted bytes sort in reverse.
                let mask = if term.descending { u8::MAX } else { 0 };
                keys.bytes.extend(value.iter().map(|byte| byte ^ mask));
            }
            keys.ends.push(keys.bytes.len());
        }
        Ok(keys)
    }
}

type KeysOf<'a> = Box<dyn Fn(&RecordBatch) -> Result<SortKeys> + Send + 'a>;

/// Goes through sorted rows one at a time.
pub struct Cursor<'a> {
    batches: Batches<'a>,
    keys_of: KeysOf<'a>,
    /// Holds the current row. `None` after the last.
    batch: Option<RecordBatch>,
    keys: SortKeys,
    index_in_batch: usize,
    /// The number of the current row.
    pub row: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(batches: Batches<'a>, keys_of: KeysOf<'a>) -> Result<Self> {
        let mut cursor = Self {
            batches,
            keys_of,
            batch: None,
            keys: SortKeys::default(),
            index_in_batch: 0,
            row: 0,
        };
        cursor.load()?;
        Ok(cursor)
    }

    /// `None` after the last row.
    pub fn key(&self) -> Option<&[u8]> {
        self.keys.get(self.index_in_batch)
    }

    pub fn advance(&mut self) -> Result<()> {
        self.row = self.row.wrapping_add(1);
        self.index_in_batch += 1;
        if self.key().is_none() {
            self.load()?;
        }
        Ok(())
    }

    fn load(&mut self) -> Result<()> {
        let has_rows =
            |batch: &Result<RecordBatch>| !matches!(batch, Ok(batch) if batch.num_rows() == 0);
        self.batch = self.batches.find(has_rows).transpose()?;
        self.keys = match &self.batch {
            Some(batch) => (self.keys_of)(batch)?,
            None => SortKeys::default(),
        };
        self.index_in_batch = 0;
        Ok(())
    }
}

/// Merges several cursors. Of equal rows, that of the earlier cursor comes first.
pub struct Merger<'a> {
    pub cursors: Vec<Cursor<'a>>,
    /// The key of each cursor that has a row left, with the cursor's index.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl<'a> Merger<'a> {
    pub fn new(cursors: Vec<Cursor<'a>>) -> Self {
        let head_of =
            |(index, cursor): (usize, &Cursor)| Some(Reverse((cursor.key()?.to_vec(), index)));
        Self {
            heads: cursors.iter().enumerate().filter_map(head_of).collect(),
            cursors,
        }
    }

    /// The cursor that has the next row.
    pub fn least(&self) -> Option<usize> {
        self.heads.peek().map(|Reverse((_, index))| *index)
    }

    pub fn advance(&mut self) -> Result<()> {
        let Some(mut head) = self.heads.peek_mut() else {
            return Ok(());
        };
        let Reverse((key, index)) = &mut *head;
        let cursor = &mut self.cursors[*index];
        cursor.advance()?;
        match cursor.key() {
            Some(next) => next.clone_into(key),
            None => drop(PeekMut::pop(head)),
        }
        Ok(())
    }
}

/// New rows in their file's order. Equal ones keep the order in which they came.
pub struct SortedRows<'a> {
    order: &'a SortOrder,
    runs: Merger<'a>,
    /// About how many rows come at a time.
    piece_rows: usize,
}

impl<'a> SortedRows<'a> {
    /// `pieces` have the file's columns, and take about `bytes` together.
    pub fn sort(
        runtime: &Runtime,
        order: &'a SortOrder,
        pieces: impl Iterator<Item = Result<RecordBatch>>,
        bytes: usize,
    ) -> Result<Self> {
        let run_bytes = (runtime.memory_limit / 16 / runtime.threads).clamp(1, LARGEST_RUN);
        // While they are merged, one piece of each run is in memory.
        let pieces_per_run = bytes.div_ceil(run_bytes).max(FEWEST_PIECES);
        let buffer = RowBuffer::<usize, usize>::new(runtime);
        let mut pieces = pieces.peekable();
        let mut runs = 0;
        let mut piece_rows = usize::MAX;
        while pieces.peek().is_some() {
            runtime.check_cancelled()?;
            let mut unsorted = Vec::new();
            let mut taken = 0;
            while taken < run_bytes
                && let Some(piece) = pieces.next()
            {
                let piece = piece?;
                taken += bytes_of(&piece);
                unsorted.push(piece);
            }
            let places = sorted_places(order, &unsorted)?;
            let rows_that_fit = places.len().saturating_mul(run_bytes) / taken.max(1);
            piece_rows = piece_rows.min(rows_that_fit / 2).max(1);

            let unsorted: Vec<&RecordBatch> = unsorted.iter().collect();
            let length = places.len().div_ceil(pieces_per_run).max(1);
            for (rank, places) in places.chunks(length).enumerate() {
                let sorted = interleave_record_batch(&unsorted, places).map_err(arrow_limit)?;
                buffer.add(runs, rank, sorted)?;
            }
            runs += 1;
        }

        let mut cursors = Vec::new();
        for run in 0..runs {
            let batches = buffer.take(run).map(|piece| Ok(piece?.rows));
            let keys_of = |rows: &RecordBatch| order.keys_of_whole(rows);
            cursors.push(Cursor::new(Box::new(batches), Box::new(keys_of))?);
        }
        Ok(Self {
            order,
            runs: Merger::new(cursors),
            piece_rows,
        })
    }

    /// The next few rows. `None` after the last.
    pub fn next_piece(&mut self) -> Result<Option<RecordBatch>> {
        let mut batches = Vec::new();
        // For each run, where `batches` has its current one.
        let mut current = vec![None; self.runs.cursors.len()];
        let mut places = Vec::new();
        while places.len() < self.piece_rows
            && let Some(run) = self.runs.least()
        {
            let cursor = &self.runs.cursors[run];
            if current[run].is_none() || cursor.index_in_batch == 0 {
                current[run] = Some(batches.len());
                batches.extend(cursor.batch.clone());
            }
            places.extend(current[run].map(|batch| (batch, cursor.index_in_batch)));
            self.runs.advance()?;
        }
        if places.is_empty() {
            return Ok(None);
        }
        let batches: Vec<&RecordBatch> = batches.iter().collect();
        let rows = interleave_record_batch(&batches, &places).map_err(arrow_limit)?;
        with_schema(
            self.order.schema.clone(),
            rows.columns().to_vec(),
            places.len(),
        )
        .map(Some)
    }

    pub fn append_rest(&mut self, writer: &mut dyn Writer) -> Result<()> {
        while let Some(rows) = self.next_piece()? {
            writer.append(&rows)?;
        }
        Ok(())
    }
}

/// Each row of the pieces, as its piece and its index there, in their order.
fn sorted_places(order: &SortOrder, pieces: &[RecordBatch]) -> Result<Vec<(usize, usize)>> {
    let mut keys = Vec::new();
    let mut places = Vec::new();
    for (piece, rows) in pieces.iter().enumerate() {
        keys.push(order.keys_of_whole(rows)?);
        places.extend((0..rows.num_rows()).map(|row| (piece, row)));
    }
    places.sort_by_key(|&(piece, row)| keys[piece].get(row));
    Ok(places)
}
