//! Counting the duplicates that resolving would remove.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use keepone_base::Result;
use keepone_runtime::{RecordBuffer, ThreadBuffer};
use keepone_table::{BlockId, FileId, Position};
use serde::{Deserialize, Serialize};

use super::groups::{GroupOptions, GroupVisitor, KeyGroup, RowRef, visit_groups};
use crate::pipeline::candidates::Candidates;
use crate::pipeline::keys::KeySpec;

const SAMPLES: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub struct DuplicateTally {
    /// Keys that are stored more than once.
    pub keys: u64,
    /// The rows that would go, by file.
    pub surplus: BTreeMap<FileId, u64>,
    /// The keys with the most copies: that number, and the position of the winner.
    pub samples: BTreeSet<(Reverse<u64>, Position)>,
}

impl DuplicateTally {
    /// Counts, and adds every row of each duplicated key to `copies`.
    pub fn count(
        candidates: Candidates,
        key: &KeySpec,
        copies: &RecordBuffer<BlockId, u32>,
    ) -> Result<Self> {
        let options = GroupOptions {
            keep: key.keep,
            order: &key.order,
            groups_stored_keys: true,
            file_sizes: &[],
        };
        let by_bucket = visit_groups(candidates, options, || Counter {
            copies: ThreadBuffer::new(copies),
            tally: Self::default(),
        })?;
        let mut tally = Self::default();
        for of_bucket in by_bucket {
            tally.add(of_bucket);
        }
        Ok(tally)
    }

    pub fn add(&mut self, other: Self) {
        self.keys += other.keys;
        for (file, rows) in other.surplus {
            *self.surplus.entry(file).or_default() += rows;
        }
        for sample in other.samples {
            self.offer(sample);
        }
    }

    fn offer(&mut self, sample: (Reverse<u64>, Position)) {
        self.samples.insert(sample);
        if self.samples.len() > SAMPLES {
            self.samples.pop_last();
        }
    }
}

struct Counter<'a> {
    copies: ThreadBuffer<'a, BlockId, u32>,
    tally: DuplicateTally,
}

impl GroupVisitor for Counter<'_> {
    type Output = DuplicateTally;

    fn stored_row_lost(&mut self, loser: &RowRef) -> Result<()> {
        *self
            .tally
            .surplus
            .entry(loser.position.block.file)
            .or_default() += 1;
        self.copies.push(loser.position.block, [loser.position.row])
    }

    fn group(&mut self, group: &KeyGroup) -> Result<()> {
        let (Some(winner), Some(spare)) = (&group.stored, &group.spare) else {
            return Ok(());
        };
        self.tally.keys += 1;
        self.tally
            .offer((Reverse(group.stored_rows), winner.position));
        self.copies
            .push(winner.position.block, [winner.position.row])?;
        self.stored_row_lost(spare)
    }

    fn finish(mut self) -> Result<DuplicateTally> {
        self.copies.flush()?;
        Ok(self.tally)
    }
}
