//! The stages that read the footers and the keys of a split of the stored files.

use keepone_base::Result;
use keepone_runtime::{RecordBuffer, ThreadBuffer};
use keepone_table::FileId;

use super::codec::decode_hashes;
use super::worker::Worker;
use crate::exec::cluster::message::{Kind, Stage};
use crate::exec::cluster::task_result::TaskResult;
use crate::pipeline::candidates::Candidates;
use crate::pipeline::keys::KeyFilter;
use crate::pipeline::outcome::Counts;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::Footers;
use crate::pipeline::scan::{BatchKeys, DuplicateScan, RowDrops, ScanTotals, Scanner};

impl Worker<'_> {
    pub(super) fn read_footers(&self) -> Result<TaskResult> {
        let mut result = TaskResult::default();
        let footers = Footers::read(self.work.stored, &self.targets.files)?;
        result.footers.add(footers, self.first_file());
        Ok(result)
    }

    /// Outlines this task's split of the batch.
    pub(super) fn outline(&self) -> Result<TaskResult> {
        let mut result = TaskResult::default();
        let outline = Outline::of(&self.batch_candidates()?, &self.work.key.order)?;
        result.outlines.push(outline);
        Ok(result)
    }

    /// Sends on the hashes of this task's batch rows and stored rows.
    pub(super) fn hash(&self) -> Result<TaskResult> {
        self.hash_batch()?;

        // The scan stage finds candidates and drops again, so these stay here.
        let scanner = Scanner {
            work: self.work,
            candidates: &Candidates::new(self.runtime()),
            drops: &RowDrops::new(self.runtime()),
        };
        let by_task = RecordBuffer::new(self.runtime());
        let scanned =
            DuplicateScan::new(scanner)?.hash_all(&self.targets.files, |block, hashes| {
                let scope = self.work.stored.listing.file(block.file).partition.scope;
                let mut of_block = ThreadBuffer::new(&by_task);
                for &hash in hashes {
                    of_block.push(self.spec.partitioner.task(scope, hash), [hash])?;
                }
                of_block.flush()
            })?;
        self.send_for_matching(Kind::Hashes, &by_task)?;
        Ok(self.report_scan(scanned))
    }

    /// Two copies of a hash show that it repeats, so a key with a billion copies burdens no task.
    pub(super) fn send_for_matching(
        &self,
        kind: Kind,
        by_task: &RecordBuffer<u32, u64>,
    ) -> Result<()> {
        for task in by_task.keys() {
            let mut hashes = by_task.take(task).sorted::<1>()?.into_flattened();
            let mut last_two = [None; 2];
            hashes.retain(|&hash| {
                let is_third = last_two[0] == Some(hash);
                last_two = [last_two[1], Some(hash)];
                !is_third
            });
            self.send_hashes((Stage::Match, kind), task, &hashes)?;
        }
        Ok(())
    }

    /// Tells each split of the stored files which of its hashes another row has too.
    pub(super) fn match_hashes(&self) -> Result<TaskResult> {
        let received = &self.shuffle.received;
        let bytes = received.bytes(Kind::Hashes) + received.bytes(Kind::BatchHashes);
        let mut all = Vec::with_capacity(bytes / size_of::<u64>());
        let by_sender = RecordBuffer::new(self.runtime());
        for message in received
            .take(Kind::Hashes)
            .chain(received.take(Kind::BatchHashes))
        {
            let (header, body) = message?;
            let hashes = decode_hashes(&body);
            all.extend_from_slice(&hashes);
            if header.is(Kind::Hashes) {
                by_sender.add(header.from, &hashes)?;
            }
        }

        all.sort_unstable();
        let repeats = all.chunk_by(u64::eq).filter(|copies| copies.len() > 1);
        let repeated: Vec<u64> = repeats.map(|copies| copies[0]).collect();
        drop(all);

        for sender in by_sender.keys() {
            let mut matched = Vec::new();
            for hashes in by_sender.take(sender).pieces() {
                matched.extend(
                    hashes?
                        .iter()
                        .filter(|hash| repeated.binary_search(hash).is_ok()),
                );
            }
            matched.dedup();
            self.send_hashes((Stage::Scan, Kind::Hashes), sender, &matched)?;
        }
        Ok(TaskResult::default())
    }

    /// Sends on, as candidates, this task's batch rows, and those of its stored rows that may match.
    pub(super) fn scan(&self) -> Result<TaskResult> {
        self.send_candidates(
            (Stage::Resolve, Kind::BatchCandidates),
            self.batch_candidates()?,
        )?;

        let candidates = Candidates::new(self.runtime());
        let drops = RowDrops::new(self.runtime());
        let mut scanned = self.scan_stored(Scanner {
            work: self.work,
            candidates: &candidates,
            drops: &drops,
        })?;
        self.send_records((Stage::Write, Kind::Drops), &drops, |block| {
            (self.shuffle.index, block)
        })?;
        self.send_candidates((Stage::Resolve, Kind::Candidates), candidates)?;

        // Where hashes were matched, the hash stage has counted the rows.
        if self.spec.width(Stage::Match).is_some() {
            scanned.rows.clear();
        }
        Ok(self.report_scan(scanned))
    }

    fn scan_stored(&self, scanner: Scanner) -> Result<ScanTotals> {
        let hashes = (self.shuffle.received.bytes(Kind::Hashes) / size_of::<u64>()) as u64;
        let plan = self.work.plan;
        let drops_unmatched_rows = plan.deletes_missing() || plan.stored_row_filter()?.is_some();
        let needs_unmatched_rows = drops_unmatched_rows || self.work.looks_beyond_batch();
        if hashes == 0 && !needs_unmatched_rows && self.targets.rows.is_empty() {
            return Ok(ScanTotals::default());
        }
        // A whole row that passes wrongly is shuffled whole, so its filter gets more room.
        let room = if self.work.key.whole_row {
            8 * hashes
        } else {
            hashes
        };
        let filter = KeyFilter::new(room, self.runtime().memory_limit / 8);
        for message in self.shuffle.received.take(Kind::Hashes) {
            filter.insert_all(&decode_hashes(&message?.1), |_| {});
        }

        if self.work.plan.dedupes_stored_rows() {
            DuplicateScan::new(scanner)?.admit_all(&self.targets.files, &filter)?;
            return Ok(ScanTotals::default());
        }
        let ranges = Vec::new();
        scanner.find_matches(&self.targets, &BatchKeys { filter, ranges })
    }

    fn report_scan(&self, mut scanned: ScanTotals) -> TaskResult {
        let as_driver_has_it =
            |(file, rows): (FileId, u64)| (FileId(self.first_file() + file.0), rows);
        scanned.rows = scanned.rows.into_iter().map(as_driver_has_it).collect();
        TaskResult::of_counts(Counts {
            scanned,
            ..Counts::default()
        })
    }
}
