//! Writing: from actions on rows to staged files. Nothing here is visible before the commit.
//!
//! Winners' values are first sent to the block or partition that will hold them (`route.rs`). Then
//! each edited file is written again (`rewrite.rs`), and each partition's new rows get new files
//! (`insert.rs`). All files are staged by `stage` in `output.rs`. In a bucketed table, new rows
//! join the file of their bucket instead (`buckets/`).

mod assemble;
mod buckets;
mod changes;
mod compaction;
mod edit;
mod insert;
mod layout;
mod names;
mod output;
mod placed;
mod rewrite;
mod route;

use std::cmp::Reverse;

use keepone_base::Result;
use keepone_table::{FileId, PartitionId};

pub use buckets::{keep_a_file_per_bucket, split_by_bucket};
pub use changes::Changes;
pub use compaction::{compact, small_neighbours};
pub use insert::{Insertion, PartitionEnd};
pub use output::{FileChange, NewFile, empty_file_like, is_left_empty};

use super::plan::Work;
use buckets::{BucketInsertion, BucketInsertions};
use layout::misaligned_files;
use rewrite::rewrite;

/// What one thread writes at a time.
enum Job<'a> {
    InsertIntoBucket(&'a BucketInsertion),
    Insert(Box<Insertion>),
    Rewrite(FileId),
}

/// Stages every file that the changes call for. `end_of` says where a partition's new rows go, given
/// those of its files that are listed. `scanned` are the files whose keys were all read.
pub fn write_files(
    work: Work,
    scanned: &[FileId],
    changes: &Changes,
    end_of: impl Fn(PartitionId, &[FileId]) -> Result<PartitionEnd> + Sync,
) -> Result<Vec<FileChange>> {
    let stored = work.stored;
    let buckets = BucketInsertions::plan(work, changes, &end_of)?;
    let by_partition = stored.listing.group_by(|file| file.partition.id);
    let insertions = stored
        .runtime()
        .map(&changes.inserts.keys(), |&partition| {
            let files = by_partition.get(&partition).map_or(&[][..], Vec::as_slice);
            Insertion::plan(work, partition, end_of(partition, files)?, files)
        })?;

    let misaligned = match work.plan.merge() {
        Some(merge) if merge.reaches_all_files() => misaligned_files(work, &stored.listing.ids())?,
        _ => misaligned_files(work, scanned)?,
    };
    let mut edited = changes.edited_files();
    edited.extend(&misaligned);
    // A file that an insertion takes in gets its edits there.
    for file in insertions
        .iter()
        .flat_map(Insertion::taken_in)
        .chain(buckets.joined_files())
    {
        edited.remove(file);
    }
    // The largest first, so that no thread is left alone with one at the end.
    let mut edited: Vec<FileId> = edited.into_iter().collect();
    edited.sort_by_key(|&file| Reverse(stored.listing.file(file).file.stat.size));

    let mut jobs: Vec<Job> = insertions
        .into_iter()
        .map(Box::new)
        .map(Job::Insert)
        .collect();
    jobs.extend(buckets.planned.iter().map(Job::InsertIntoBucket));
    jobs.extend(edited.into_iter().map(Job::Rewrite));
    let written = stored
        .runtime()
        .map_with_progress("writing files", &jobs, |job| match job {
            Job::InsertIntoBucket(planned) => Ok(vec![buckets.write(work, changes, planned)?]),
            Job::Insert(insertion) => insertion.write(work, changes),
            Job::Rewrite(file) => Ok(Vec::from_iter(rewrite(
                work,
                changes,
                *file,
                misaligned.contains(file),
            )?)),
        })?;
    changes.assert_all_written();
    buckets.assert_all_written();
    Ok(written.into_iter().flatten().collect())
}
