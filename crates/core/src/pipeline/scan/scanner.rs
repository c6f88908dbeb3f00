//! One block's keys: read and hashed, then, for the rows that a filter admits, made candidates.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::{ArrayRef, BinaryArray, BinaryBuilder};
use keepone_base::{Error, Result};
use keepone_format::Rows;
use keepone_runtime::RecordBuffer;
use keepone_runtime::rows::pick;
use keepone_table::{BlockId, FileId, ReadFor, StoredBlock};
use serde::{Deserialize, Serialize};

use crate::pipeline::candidates::{Candidate, Candidates, Side};
use crate::pipeline::details::Details;
use crate::pipeline::digests::{Contents, key_digests};
use crate::pipeline::keys::{Encoded, OrderValues, hash_rows, mix_scope};
use crate::pipeline::plan::Work;
use crate::remembered::Digest;

/// Order values are fetched for at most this many candidates at a time.
const MOST_WAITING: usize = 256 << 10;

/// For each block, the numbers of its rows that leave the table.
pub type RowDrops<'r> = RecordBuffer<'r, BlockId, u32>;

/// What a scan works on, and where it puts what it finds.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub work: Work<'a>,
    pub candidates: &'a Candidates<'a>,
    /// Gets the rows that go without competing.
    pub drops: &'a RowDrops<'a>,
}

/// What a scan counted.
#[derive(Default, Serialize, Deserialize)]
pub struct ScanTotals {
    /// The stored keys that it read, by file.
    pub rows: BTreeMap<FileId, u64>,
    /// Rows that the plan's predicate removes.
    pub filtered: u64,
    /// Rows that go because the batch, a full export, surely lacks their key.
    pub missing: u64,
    /// Rows whose key is NULL.
    pub keyless: u64,
}

impl ScanTotals {
    pub fn all_rows(&self) -> u64 {
        self.rows.values().sum()
    }

    pub fn add(&mut self, other: Self) {
        for (file, rows) in other.rows {
            *self.rows.entry(file).or_default() += rows;
        }
        self.filtered += other.filtered;
        self.missing += other.missing;
        self.keyless += other.keyless;
    }

    /// The totals of `rows` rows of one block.
    pub(super) fn of_block(block: BlockId, rows: u64) -> Self {
        Self {
            rows: BTreeMap::from([(block.file, rows)]),
            ..Self::default()
        }
    }
}

/// The keys of consecutive rows, of those that were asked for.
pub struct KeyChunk {
    /// How many rows came before.
    pub start: usize,
    pub keys: Vec<ArrayRef>,
    pub hashes: Vec<u64>,
}

impl Scanner<'_> {
    /// Gives `each` the keys of these rows, a chunk at a time. Gives the number of rows.
    pub(super) fn read_keys(
        &self,
        block: &StoredBlock,
        rows: Rows,
        mut each: impl FnMut(KeyChunk) -> Result<()>,
    ) -> Result<u64> {
        let key = self.work.key;
        let mut rows_read = 0;
        block.read(&key.columns, rows, key.read_for(), |batch| {
            let (_, keys, count) = batch.into_parts();
            let keys = key.comparable(keys)?;
            let mut hashes = hash_rows(&keys, count)?;
            for hash in &mut hashes {
                *hash = mix_scope(*hash, block.file.partition.scope);
            }
            let start = rows_read;
            rows_read += count;
            each(KeyChunk {
                start,
                keys,
                hashes,
            })
        })?;
        Ok(rows_read as u64)
    }

    /// Adds to `admitted`, which ascend, the chunk's rows that take part although the batch may lack their key.
    pub(super) fn admit_beyond_batch(
        &self,
        block: &StoredBlock,
        chunk: &KeyChunk,
        admitted: &mut Vec<u32>,
    ) -> Result<()> {
        let work = self.work;
        if !work.looks_beyond_batch() {
            return Ok(());
        }
        let rows = 0..chunk.hashes.len();
        if work.plan.deletes_missing() {
            // Rows without a key are no versions of each other.
            let keyless = work.key.keyless(&chunk.keys);
            let has_key =
                |row: &usize| !keyless.as_ref().is_some_and(|keyless| keyless.value(*row));
            admitted.extend(rows.filter(has_key).map(|row| row as u32));
        } else {
            let digests = key_digests(work, &chunk.keys, rows.len(), |_| block.file.partition)?;
            let is_sought = |row: &usize| work.outline.seeks(&digests[*row]);
            admitted.extend(rows.filter(is_sought).map(|row| row as u32));
        }
        admitted.sort();
        admitted.dedup();
        Ok(())
    }
}

/// Holds a block's admitted rows until their order values are read, which only they need.
pub struct AdmittedRows<'a> {
    scanner: Scanner<'a>,
    block: &'a StoredBlock<'a>,
    rows: Vec<u32>,
    hashes: Vec<u64>,
    /// The encoded keys of each chunk's admitted rows.
    keys: Vec<Encoded>,
    /// For each row, an index into `keys`, and its row there.
    key_places: Vec<(u32, u32)>,
    /// Each row's key digest, where it may have no batch row to give that.
    digests: Vec<Digest>,
}

impl<'a> AdmittedRows<'a> {
    pub fn new(scanner: Scanner<'a>, block: &'a StoredBlock<'a>) -> Self {
        Self {
            scanner,
            block,
            rows: Vec::new(),
            hashes: Vec::new(),
            keys: Vec::new(),
            key_places: Vec::new(),
            digests: Vec::new(),
        }
    }

    /// `admitted` are indices into the chunk. `picked` is the rows that were read, unless all were.
    pub fn add(
        &mut self,
        chunk: &KeyChunk,
        admitted: &[u32],
        picked: Option<&[u32]>,
    ) -> Result<()> {
        if admitted.is_empty() {
            return Ok(());
        }
        for (place, &index) in (0..).zip(admitted) {
            let nth_read = chunk.start + index as usize;
            self.rows
                .push(picked.map_or(nth_read as u32, |rows| rows[nth_read]));
            self.hashes.push(chunk.hashes[index as usize]);
            self.key_places.push((self.keys.len() as u32, place));
        }
        let work = self.scanner.work;
        let key = work.key;
        let keys = pick(&chunk.keys, admitted)?;
        self.keys.push(key.encode(&keys)?);
        let may_stand_alone = work.looks_beyond_batch() || work.plan.dedupes_stored_rows();
        if work.plan.needs_key_digests() && may_stand_alone {
            let partition = self.block.file.partition;
            self.digests
                .extend(key_digests(work, &keys, admitted.len(), |_| partition)?);
        }
        if key.order.is_empty() || self.rows.len() >= MOST_WAITING {
            self.flush()?;
        }
        Ok(())
    }

    /// Makes candidates of the waiting rows. It must be called after the last chunk.
    pub fn flush(&mut self) -> Result<()> {
        let order = &self.scanner.work.key.order;
        let details = self.details()?;
        let details = details.as_ref();
        if order.is_empty() {
            self.add_candidates(&[], details, 0..self.rows.len())?;
        } else {
            self.block.read_picked(
                &order.columns,
                &self.rows,
                ReadFor::Competing,
                |values, range| self.add_candidates(values.columns(), details, range),
            )?;
        }
        *self = Self::new(self.scanner, self.block);
        Ok(())
    }

    /// The [`Details`] of each waiting row. `None` if there is nothing to say of any.
    fn details(&self) -> Result<Option<BinaryArray>> {
        let work = self.scanner.work;
        let mut ends = Vec::new();
        let mut contents = Contents::default();
        if let Some(versions) = &work.key.versions {
            let Self { block, rows, .. } = self;
            block.read_picked(
                &versions.content,
                rows,
                ReadFor::Comparing,
                |values, range| contents.add(work, values.columns(), range.len()),
            )?;
            block.read_picked(
                &[versions.end],
                rows,
                ReadFor::Competing,
                |values, range| {
                    let encoded = self.encode_order(values.columns(), range.clone())?;
                    let end_of = |row: usize| {
                        Some(encoded.row(row)).filter(|end| !work.key.order.starts_with_null(end))
                    };
                    ends.extend(
                        (0..range.len()).map(|row| end_of(row).unwrap_or_default().to_vec()),
                    );
                    Ok(())
                },
            )?;
        } else if self.digests.is_empty() {
            return Ok(None);
        }

        let mut all = BinaryBuilder::new();
        let mut bytes = Vec::new();
        for row in 0..self.rows.len() {
            let details = Details {
                key: self.digests.get(row).copied(),
                end: ends.get(row).map_or(&[], Vec::as_slice),
                content: contents.row(row),
                ..Details::NONE
            };
            bytes.clear();
            details.write(&mut bytes);
            all.append_value(&bytes);
        }
        Ok(Some(all.finish()))
    }

    /// `values` are those of the waiting rows in `range`.
    fn encode_order(&self, values: &[ArrayRef], range: Range<usize>) -> Result<OrderValues> {
        let order = &self.scanner.work.key.order;
        order.encode(values, |column, bad_value| {
            let place = self
                .block
                .place(self.rows[range.start + bad_value.row] as usize);
            Error::refused(bad_value.reason).at_place(&place.column(column))
        })
    }

    /// `order_values` are those of the waiting rows in `range`, and `details` those of all.
    fn add_candidates(
        &self,
        order_values: &[ArrayRef],
        details: Option<&BinaryArray>,
        range: Range<usize>,
    ) -> Result<()> {
        let first = range.start;
        let rows = &self.rows[range.clone()];
        let key_places = &self.key_places[range.clone()];
        let order = self.encode_order(order_values, range.clone())?;
        self.scanner.candidates.add(&self.hashes[range], |index| {
            let (chunk, place) = key_places[index];
            Candidate {
                side: Side::Stored,
                position: self.block.id.row(rows[index]),
                partition: self.block.file.partition,
                key: self.keys[chunk as usize].row(place as usize),
                order: order.row(index),
                details: details.map_or(&[], |details| details.value(first + index)),
            }
        })
    }
}
