//! Stored rows that may share a key with another stored row, found in two passes over each scope.
//!
//! The first pass puts every key in one filter, and those that it seems to hold already in a second.
//! The second pass admits the rows of that filter. So a table's keys never need to fit in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use keepone_base::{Result, lock};
use keepone_format::Rows;
use keepone_options::NullKeys;
use keepone_runtime::Reservation;
use keepone_table::{BlockId, FileId, ScopeId, StoredBlock};

use super::filter::RowFilter;
use super::scanner::{AdmittedRows, KeyChunk, ScanTotals, Scanner};
use crate::pipeline::keys::KeyFilter;
use crate::pipeline::plan::{Operation, Work};

/// Keys of a scope up to this many rows are kept between the passes. A larger scope is read twice.
const MOST_KEPT_ROWS: u64 = 2 << 20;

/// What becomes of stored rows whose key is NULL, unless the rule makes them one key.
#[derive(Clone, Copy, PartialEq)]
enum KeylessRows {
    Refuse,
    Skip,
    Compete,
}

impl KeylessRows {
    fn under(work: Work) -> Self {
        let removes_nothing = matches!(work.plan.operation, Operation::Check(_));
        if !work.plan.dedupes_stored_rows() {
            // The batch's own keyless rows decide, and these match none of them.
            Self::Compete
        } else if work.key.null_keys == NullKeys::Keep {
            Self::Skip
        } else if removes_nothing {
            Self::Compete
        } else {
            Self::Refuse
        }
    }
}

pub struct DuplicateScan<'a> {
    scanner: Scanner<'a>,
    keyless: KeylessRows,
    filter: Option<RowFilter>,
    totals: Mutex<ScanTotals>,
}

/// What the first pass over a block leaves for the second.
struct FirstPass {
    id: BlockId,
    /// The rows that the plan's predicate removes.
    filtered: Option<BooleanBuffer>,
    /// The block's keys, where there was room for all of them.
    chunks: Option<Vec<(KeyChunk, Reservation)>>,
}

impl<'a> DuplicateScan<'a> {
    pub fn new(scanner: Scanner<'a>) -> Result<Self> {
        Ok(Self {
            scanner,
            keyless: KeylessRows::under(scanner.work),
            filter: RowFilter::of(scanner.work)?,
            totals: Mutex::default(),
        })
    }

    /// Both passes over these files. Rows that `batch_keys` admits become candidates too.
    pub fn run(self, files: &[FileId], batch_keys: Option<&KeyFilter>) -> Result<ScanTotals> {
        let stored = self.scanner.work.stored;
        let runtime = stored.runtime();
        let mut by_scope = BTreeMap::<ScopeId, Vec<FileId>>::new();
        for &file in files {
            by_scope
                .entry(stored.listing.file(file).partition.scope)
                .or_default()
                .push(file);
        }
        let mut scopes = Vec::new();
        for files in by_scope.values() {
            scopes.push(stored.blocks(files)?);
        }
        // In the order of the files, so that the first refusal does not depend on the numbering.
        scopes.sort_by_key(|blocks| blocks.first().map(|(id, _)| *id));

        let blocks: usize = scopes.iter().map(Vec::len).sum();
        runtime.begin("scanning keys", 2 * blocks as u64);
        let scopes_at_once = scopes.len().clamp(1, runtime.threads);
        let filter_bytes = runtime.memory_limit / 4 / scopes_at_once;
        runtime.map(&scopes, |blocks| {
            self.scan_scope(blocks, filter_bytes, batch_keys)
        })?;
        Ok(self.into_totals())
    }

    fn scan_scope(
        &self,
        blocks: &[(BlockId, u64)],
        filter_bytes: usize,
        batch_keys: Option<&KeyFilter>,
    ) -> Result<()> {
        let runtime = self.scanner.work.stored.runtime();
        let rows = blocks
            .iter()
            .map(|(_, rows)| *rows)
            .fold(0, u64::saturating_add);
        let seen = KeyFilter::new(rows, filter_bytes);
        let repeated = KeyFilter::new(rows / 4, filter_bytes / 4);
        let keeps_keys = rows <= MOST_KEPT_ROWS && !self.scanner.work.key.whole_row;

        let first_passes = runtime.map(blocks, |&(id, _)| {
            let mut seen_before = Vec::new();
            let first_pass = self.first_pass(id, keeps_keys, |hashes| {
                seen_before.clear();
                seen.insert_all(hashes, |hash| seen_before.push(hash));
                repeated.insert_all(&seen_before, |_| {});
                Ok(())
            })?;
            runtime.advance(1);
            Ok(first_pass)
        })?;
        drop(seen);

        runtime.map(&first_passes, |first_pass| {
            self.second_pass(first_pass, &repeated, batch_keys)?;
            runtime.advance(1);
            Ok(())
        })?;
        Ok(())
    }

    /// The first pass alone, where other processes hold rows of the same scopes. `each` gets hashes
    /// with their block.
    pub fn hash_all(
        self,
        files: &[FileId],
        each: impl Fn(BlockId, &[u64]) -> Result<()> + Sync,
    ) -> Result<ScanTotals> {
        self.for_each_block(files, |id| {
            self.first_pass(id, false, |hashes| each(id, hashes))
                .map(drop)
        })?;
        Ok(self.into_totals())
    }

    /// The second pass alone, once those processes have found which hashes are `repeated`.
    pub fn admit_all(self, files: &[FileId], repeated: &KeyFilter) -> Result<()> {
        self.for_each_block(files, |id| {
            let block = self.scanner.work.stored.open_block(id)?;
            let first_pass = FirstPass {
                id,
                filtered: self.apply_filter(&block)?,
                chunks: None,
            };
            self.second_pass(&first_pass, repeated, None)
        })
    }

    fn for_each_block(
        &self,
        files: &[FileId],
        work: impl Fn(BlockId) -> Result<()> + Sync,
    ) -> Result<()> {
        let stored = self.scanner.work.stored;
        let blocks = stored.blocks(files)?;
        stored.runtime().map(&blocks, |&(id, _)| work(id))?;
        Ok(())
    }

    fn into_totals(self) -> ScanTotals {
        std::mem::take(&mut lock(&self.totals))
    }

    fn apply_filter(&self, block: &StoredBlock) -> Result<Option<BooleanBuffer>> {
        match &self.filter {
            Some(filter) => Ok(Some(filter.apply(block, self.scanner.drops)?)),
            None => Ok(None),
        }
    }

    /// Counts the block's rows, and gives `note` their hashes.
    fn first_pass(
        &self,
        id: BlockId,
        keeps_keys: bool,
        mut note: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<FirstPass> {
        let stored = self.scanner.work.stored;
        let block = stored.open_block(id)?;
        let filtered = self.apply_filter(&block)?;
        let mut chunks = keeps_keys.then(Vec::new);
        let mut keyless = 0;

        let rows = self.scanner.read_keys(&block, Rows::All, |chunk| {
            keyless += self.count_keyless(&block, &chunk, &filtered)?;
            note(&chunk.hashes)?;
            if let Some(kept) = &mut chunks {
                match stored.runtime().budget.reserve(bytes_of(&chunk)) {
                    Some(reservation) => kept.push((chunk, reservation)),
                    None => chunks = None,
                }
            }
            Ok(())
        })?;

        lock(&self.totals).add(ScanTotals {
            filtered: filtered
                .as_ref()
                .map_or(0, |rows| rows.count_set_bits() as u64),
            keyless,
            ..ScanTotals::of_block(id, rows)
        });
        Ok(FirstPass {
            id,
            filtered,
            chunks,
        })
    }

    /// Counts the chunk's rows that have no key and would stay, or refuses the first.
    fn count_keyless(
        &self,
        block: &StoredBlock,
        chunk: &KeyChunk,
        filtered: &Option<BooleanBuffer>,
    ) -> Result<u64> {
        let Work { key, stored, .. } = self.scanner.work;
        let Some(keyless) = key.keyless(&chunk.keys) else {
            return Ok(0);
        };
        let mut count = 0;
        for row in keyless.set_indices().map(|index| chunk.start + index) {
            if is_set(filtered, row) {
                continue;
            }
            if self.keyless == KeylessRows::Refuse {
                return Err(key
                    .keyless_refusal(stored.columns)
                    .at_place(&block.place(row)));
            }
            count += 1;
        }
        Ok(count)
    }

    /// Makes candidates of the block's rows that either filter admits.
    fn second_pass(
        &self,
        first_pass: &FirstPass,
        repeated: &KeyFilter,
        batch_keys: Option<&KeyFilter>,
    ) -> Result<()> {
        let block = self.scanner.work.stored.open_block(first_pass.id)?;
        let mut admitted = AdmittedRows::new(self.scanner, &block);
        let mut admit = |chunk: &KeyChunk| {
            let mut indices = repeated.admitted(&chunk.hashes);
            if let Some(batch_keys) = batch_keys {
                indices.extend(batch_keys.admitted(&chunk.hashes));
                indices.sort();
                indices.dedup();
            }
            self.scanner
                .admit_beyond_batch(&block, chunk, &mut indices)?;
            let keyless = self.scanner.work.key.keyless(&chunk.keys);
            let skipped = keyless.filter(|_| self.keyless == KeylessRows::Skip);
            indices.retain(|&index| {
                let index = index as usize;
                !is_set(&skipped, index) && !is_set(&first_pass.filtered, chunk.start + index)
            });
            admitted.add(chunk, &indices, None)
        };

        if let Some(chunks) = &first_pass.chunks {
            for (chunk, _) in chunks {
                admit(chunk)?;
            }
        } else {
            self.scanner
                .read_keys(&block, Rows::All, |chunk| admit(&chunk))?;
        }
        admitted.flush()
    }
}

fn bytes_of(chunk: &KeyChunk) -> usize {
    let keys: usize = chunk
        .keys
        .iter()
        .map(|keys| keys.get_array_memory_size())
        .sum();
    keys + size_of_val(&chunk.hashes[..])
}

fn is_set(bits: &Option<BooleanBuffer>, index: usize) -> bool {
    bits.as_ref()
        .is_some_and(|bits| index < bits.len() && bits.value(index))
}
