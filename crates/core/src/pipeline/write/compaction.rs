//! Combining a partition's small files into files of the target size.
//!
//! Only neighbours are combined. A row that passed another file's rows would change which of two
//! duplicates is the later one. In a bucketed table each bucket is compacted by itself, and the files
//! of a sorted one are merged.

use keepone_base::Result;
use keepone_format::{Edits, Writer};
use keepone_table::{FileId, ScanContext};

use super::buckets::{StoredOrder, merge_sorted_files};
use super::changes::Changes;
use super::layout::{FileKind, misaligned_files, planned_layout};
use super::output::{Destination, FileChange, stage};
use super::rewrite::rewrite;
use crate::pipeline::plan::Work;
use crate::pipeline::scan::RowDrops;

/// A block of this size is worth keeping as it is, and is copied as bytes.
pub(super) const LARGE_BLOCK: u64 = 16 << 20;

/// Stages the files that take the place of the small ones and, if the plan aligns, of those others
/// that lack a column or have it in another type.
pub fn compact(work: Work) -> Result<Vec<FileChange>> {
    let stored = work.stored;
    let runtime = stored.runtime();
    let neighbours = small_neighbours(stored);
    let alike = runtime.map_with_progress("reading footers", &neighbours, |files| {
        split_by_kind(stored, files)
    })?;
    let alike: Vec<Vec<FileId>> = alike.into_iter().flatten().collect();
    let changes =
        runtime.map_with_progress("combining files", &alike, |files| combine(work, files))?;
    let mut changes: Vec<FileChange> = changes.into_iter().flatten().collect();

    let mut misaligned = misaligned_files(work, &stored.listing.ids())?;
    for combined in changes.iter().filter_map(FileChange::old_file) {
        misaligned.remove(&combined);
    }
    let no_edits = Changes::new(work, RowDrops::new(runtime));
    let misaligned = Vec::from_iter(misaligned);
    let aligned = runtime.map_with_progress("aligning files", &misaligned, |&file| {
        rewrite(work, &no_edits, file, true)
    })?;
    changes.extend(aligned.into_iter().flatten());
    Ok(changes)
}

/// Each run of two or more small files that follow each other in one partition, or in one
/// bucket of it.
pub fn small_neighbours(stored: ScanContext) -> Vec<Vec<FileId>> {
    let is_large = |file: &FileId| !stored.table.is_small(&stored.listing.file(*file).file);
    let mut runs = Vec::new();
    let description = &stored.table.description;
    let groups = stored
        .listing
        .group_by(|file| (&file.folder, description.bucket_of(&file.file.path)));
    for files in groups.values() {
        runs.extend(
            files
                .split(is_large)
                .filter(|run| run.len() > 1)
                .map(<[_]>::to_vec),
        );
    }
    runs
}

/// The runs of two or more of these files that may share a file.
fn split_by_kind(stored: ScanContext, files: &[FileId]) -> Result<Vec<Vec<FileId>>> {
    let mut runs: Vec<Vec<FileId>> = Vec::new();
    let mut last_kind = None;
    for &file in files {
        let layout = stored.open_file(file)?.layout()?;
        let kind = Some(FileKind::of(
            stored.table,
            &stored.listing.file(file).file,
            layout.as_ref(),
        )?);
        match runs.last_mut() {
            Some(run) if kind == last_kind => run.push(file),
            _ => runs.push(vec![file]),
        }
        last_kind = kind;
    }
    runs.retain(|run| run.len() > 1);
    Ok(runs)
}

/// Each new file takes the name, and so the place in the order of rows, of the first one in it.
fn combine(work: Work, files: &[FileId]) -> Result<Vec<FileChange>> {
    let stored = work.stored;
    let mut changes = Vec::new();
    let mut rest = files;
    while let [first, _, ..] = *rest {
        let layout = planned_layout(work, stored.open_file(first)?.as_ref())?;
        let destination = Destination::in_place_of(stored.listing.file(first));
        let together = &rest[..count_to_merge(stored, rest)];
        let order = StoredOrder::of(stored, together, layout.schema())?;
        if let StoredOrder::Broken = order {
            stored.runtime().warn(format!(
                "{} was not combined with the other files of its bucket, since they are not all sorted alike",
                stored.place(first)
            ));
            rest = &rest[1..];
            continue;
        }
        let mut count = together.len();
        let new = stage(stored.table, destination, layout.as_ref(), |writer| {
            match &order {
                StoredOrder::Sorted(order) => merge_sorted_files(stored, together, order, writer)?,
                _ => count = fill(stored, rest, writer)?,
            }
            Ok(())
        })?;

        let (taken, later) = rest.split_at(count);
        changes.extend(taken.iter().copied().map(FileChange::Removed));
        changes.push(FileChange::Added(new));
        rest = later;
    }
    Ok(changes)
}

/// Writes the first two files, and as many more as fit the target size. Gives their number.
fn fill(stored: ScanContext, files: &[FileId], writer: &mut dyn Writer) -> Result<usize> {
    for (count, &file) in files.iter().enumerate() {
        let size = writer.size() + stored.listing.file(file).file.stat.size;
        if count >= 2 && size > stored.table.target_file_size() {
            return Ok(count);
        }
        let data = stored.open_file(file)?;
        for (index, size) in data.blocks().iter().enumerate() {
            stored.runtime().check_cancelled()?;
            let block = data.block(index)?;
            if size.bytes >= LARGE_BLOCK {
                writer.copy(block.as_ref(), &Edits::default())?;
            } else {
                writer.fold(block.as_ref(), &Edits::default())?;
            }
        }
    }
    Ok(files.len())
}

/// How many of these files, at least two, make one if they are sorted. They are all read at once, so
/// they must fit in memory together as well as in the target size.
fn count_to_merge(stored: ScanContext, files: &[FileId]) -> usize {
    let runtime = stored.runtime();
    let memory = (runtime.memory_limit / 4 / runtime.threads) as u64;
    let room = stored.table.target_file_size().min(memory);
    let mut size = 0;
    let fitting = files.iter().take_while(|&&file| {
        size += stored.listing.file(file).file.stat.size;
        size <= room
    });
    fitting.count().max(2)
}
