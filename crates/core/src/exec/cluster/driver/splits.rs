//! The stored files, divided among tasks.

use keepone_table::{StoredFile, TableListing};

use super::jobs::Driver;
use crate::exec::cluster::job_spec::{Splits, StoredSplit};
use crate::pipeline::plan::Work;
use crate::pipeline::scan::ScanTargets;
use crate::pipeline::scan::buckets::changing_bucket_columns;

/// A partition's small files are combined only where one task has them, so less than this is not cut.
const LEAST_CUT: u64 = 16 << 20;

impl Driver<'_> {
    /// Splits of about equal size.
    pub(super) fn split_files(&self, listing: &TableListing) -> Splits {
        self.split_files_by(
            listing,
            |file| file.file.stat.size,
            LEAST_CUT.min(self.task_size),
        )
    }

    /// Where an update may send its row to another bucket, the task that finds this out must have
    /// that bucket's file too. So it gets the whole partition.
    pub(super) fn split_files_for_merge(&self, work: Work) -> Splits {
        let listing = work.stored.listing;
        if changing_bucket_columns(work).is_empty() {
            return self.split_files(listing);
        }
        self.split_files_by(listing, |file| file.file.stat.size, u64::MAX)
    }

    /// Splits of about equal `cost`. One ends inside a partition only if it has `least_cut` of cost there.
    pub(super) fn split_files_by(
        &self,
        listing: &TableListing,
        cost: impl Fn(&StoredFile) -> u64,
        least_cut: u64,
    ) -> Splits {
        // Opening a file takes time too.
        let weight = |file| u128::from(cost(file) + self.task_size.div_ceil(2048));
        let total: u128 = listing.files.iter().map(weight).sum();
        let count = total
            .div_ceil(self.task_size.into())
            .next_multiple_of(self.slots().into());

        let mut splits = Splits::default();
        let mut current = None;
        let mut weight_before = 0;
        let mut folder = None;
        let mut cost_in_partition = 0;
        for (id, file) in listing.iter() {
            // A file belongs to the split in which its middle lies.
            let ideal = Some((weight_before + weight(file) / 2) * count / total);
            let starts_partition = folder.replace(&file.folder) != Some(&file.folder);
            let starts_split =
                ideal > current && (starts_partition || cost_in_partition >= least_cut);
            if starts_split {
                splits.starts.push(id.0);
                current = ideal;
            }
            if starts_split || starts_partition {
                cost_in_partition = 0;
            }
            cost_in_partition += cost(file);
            weight_before += weight(file);
        }
        splits
    }
}

/// Each split's files, with those of `targets` that lie in it.
pub fn stored_splits(
    listing: &TableListing,
    splits: &Splits,
    targets: &ScanTargets,
) -> Vec<StoredSplit> {
    let mut all = Vec::new();
    all.resize_with(splits.count() as usize, StoredSplit::default);
    for (id, file) in listing.iter() {
        let (task, _) = splits.find_file(id);
        all[task as usize].files.push(file.clone());
    }
    for &file in &targets.files {
        let (task, file) = splits.find_file(file);
        all[task as usize].targets.files.push(file);
    }
    for (block, rows) in &targets.rows {
        let (task, block) = splits.find_block(*block);
        all[task as usize].targets.rows.push((block, rows.clone()));
    }
    all
}
