//! Stored rows that may have a key of the batch.

use keepone_base::Result;
use keepone_format::Rows;
use keepone_table::{BlockId, FileId, TableListing};
use serde::{Deserialize, Serialize};

use super::scanner::{AdmittedRows, KeyChunk, ScanTotals, Scanner};
use crate::pipeline::keys::{KeyFilter, KeyRanges};

/// Where the batch's keys may be stored.
#[derive(Default, Serialize, Deserialize)]
pub struct ScanTargets {
    /// Files whose keys must all be read, ascending.
    pub files: Vec<FileId>,
    /// Rows of other files that an index pointed to, ascending.
    pub rows: Vec<(BlockId, Vec<u32>)>,
}

impl ScanTargets {
    pub fn all_files(listing: &TableListing) -> Self {
        Self {
            files: listing.ids(),
            rows: Vec::new(),
        }
    }
}

/// What rules out the stored rows that have no key of the batch.
pub struct BatchKeys {
    pub filter: KeyFilter,
    /// For each key column, where known.
    pub ranges: Vec<Option<KeyRanges>>,
}

impl Scanner<'_> {
    /// Makes candidates of the rows among `targets` that may have a key of the batch.
    pub fn find_matches(&self, targets: &ScanTargets, batch: &BatchKeys) -> Result<ScanTotals> {
        let stored = self.work.stored;
        let mut blocks: Vec<(BlockId, Option<&[u32]>)> = Vec::new();
        for (id, _) in stored.blocks(&targets.files)? {
            blocks.push((id, None));
        }
        for (id, rows) in &targets.rows {
            blocks.push((*id, Some(rows)));
        }

        let scan = |&(id, picked): &(BlockId, Option<&[u32]>)| match picked {
            Some(rows) => self.admit_picked(id, rows),
            None => self.scan_block(id, batch),
        };
        let mut totals = ScanTotals::default();
        for of_block in stored
            .runtime()
            .map_with_progress("matching keys", &blocks, scan)?
        {
            totals.add(of_block);
        }
        Ok(totals)
    }

    fn scan_block(&self, id: BlockId, batch: &BatchKeys) -> Result<ScanTotals> {
        let deletes_missing = self.work.plan.deletes_missing();
        let needs_all = deletes_missing || self.work.looks_beyond_batch();
        if !needs_all && !self.may_match(id, &batch.ranges)? {
            return Ok(ScanTotals::default());
        }
        let block = self.work.stored.open_block(id)?;
        let mut admitted = AdmittedRows::new(*self, &block);
        let mut missing = 0;
        let rows = self.read_keys(&block, Rows::All, |chunk| {
            let mut indices = batch.filter.admitted(&chunk.hashes);
            self.admit_beyond_batch(&block, &chunk, &mut indices)?;
            // A version that is missing ends, and stays.
            if deletes_missing && !self.work.plan.merges_versions() {
                missing += self.drop_all_but(id, &chunk, &indices)?;
            }
            admitted.add(&chunk, &indices, None)
        })?;
        admitted.flush()?;
        Ok(ScanTotals {
            missing,
            ..ScanTotals::of_block(id, rows)
        })
    }

    /// Drops the chunk's rows that the filter ruled out, and gives their number. A filter never
    /// rules out a key that it has, so the batch lacks these.
    fn drop_all_but(&self, id: BlockId, chunk: &KeyChunk, admitted: &[u32]) -> Result<u64> {
        let mut admitted = admitted.iter().copied().peekable();
        let mut dropped = Vec::new();
        for index in 0..chunk.hashes.len() as u32 {
            if admitted.next_if_eq(&index).is_none() {
                dropped.push(chunk.start as u32 + index);
            }
        }
        self.drops.add(id, &dropped)?;
        Ok(dropped.len() as u64)
    }

    /// The index has matched these rows' hashes, so no filter would rule many out.
    fn admit_picked(&self, id: BlockId, rows: &[u32]) -> Result<ScanTotals> {
        let block = self.work.stored.open_block(id)?;
        let mut admitted = AdmittedRows::new(*self, &block);
        let count = self.read_keys(&block, Rows::Picked(rows), |chunk| {
            let all: Vec<u32> = (0..chunk.hashes.len() as u32).collect();
            admitted.add(&chunk, &all, Some(rows))
        })?;
        admitted.flush()?;
        Ok(ScanTotals::of_block(id, count))
    }

    /// False if the block's statistics prove that it has none of the batch's keys.
    fn may_match(&self, id: BlockId, ranges: &[Option<KeyRanges>]) -> Result<bool> {
        for (&column, ranges) in self.work.key.columns.iter().zip(ranges) {
            if let Some(ranges) = ranges
                && let Some(bounds) = self.work.stored.bounds(id, column)?
                && !ranges.may_overlap(&bounds)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
