//! Files for buckets without rows.
//!
//! Hive on MapReduce, and Hive 2 on Tez, number a partition's buckets by counting its files. So a
//! bucket that loses its rows keeps an empty file, and a new partition gets a file for each bucket.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use keepone_base::Result;
use keepone_commit::TableFile;
use keepone_options::Bucketing;
use keepone_store::path;
use keepone_table::FileId;

use crate::pipeline::plan::Work;
use crate::pipeline::write::insert::{choose_opened_model, extension_like, layout_like};
use crate::pipeline::write::output::{Destination, FileChange, stage};

/// Adds the empty files that `changes` call for. Gives the files of no bytes that must go, since
/// their buckets get a file with rows, or their partition loses all its other files.
pub fn keep_a_file_per_bucket(work: Work, changes: &mut Vec<FileChange>) -> Result<Vec<TableFile>> {
    let stored = work.stored;
    let description = &stored.table.description;
    let layout = description.bucket_layout();
    let Some(layout) = layout.filter(|layout| layout.bucketing != Bucketing::Spark) else {
        return Ok(Vec::new());
    };

    // For each folder that changes, the buckets that get a file.
    let mut written = BTreeMap::<String, BTreeSet<u32>>::new();
    let gone: HashSet<FileId> = changes.iter().filter_map(FileChange::old_file).collect();
    for &old in &gone {
        written
            .entry(stored.listing.file(old).folder.clone())
            .or_default();
    }
    for new in changes.iter().filter_map(FileChange::new_file) {
        let buckets = written.entry(new.folder.clone()).or_default();
        buckets.extend(description.bucket_of(&new.path));
    }

    let listed = stored.listing.group_by(|file| file.folder.as_str());
    let folders = stored.listing.folders.iter();
    let all_files: BTreeMap<_, _> = folders.map(|(folder, files)| (folder, files)).collect();
    let mut superseded = Vec::new();
    for (folder, written) in &written {
        let data_files = listed.get(folder.as_str()).map_or(&[][..], Vec::as_slice);
        let staying = data_files.iter().filter(|file| !gone.contains(file));
        let mut present = written.clone();
        present.extend(staying.filter_map(|&file| stored.bucket_of(file)));
        let in_folder = all_files.get(folder).copied().into_iter().flatten();
        let without_bytes = in_folder.filter(|file| file.stat.size == 0);
        if present.is_empty() {
            superseded.extend(without_bytes.cloned());
            continue;
        }

        let mut due =
            BTreeSet::from_iter(data_files.iter().filter_map(|&file| stored.bucket_of(file)));
        if data_files.is_empty() {
            due.extend(0..layout.count);
        }
        for file in without_bytes {
            match description.bucket_of(&file.path) {
                Some(bucket) if written.contains(&bucket) => superseded.push(file.clone()),
                bucket => present.extend(bucket),
            }
        }
        let missing = Vec::from_iter(due.difference(&present).copied());
        changes.extend(stage_empty_files(work, folder, data_files, &missing)?);
    }
    Ok(superseded)
}

/// `files` are the listed ones of the partition in `folder`.
fn stage_empty_files(
    work: Work,
    folder: &str,
    files: &[FileId],
    buckets: &[u32],
) -> Result<Vec<FileChange>> {
    if buckets.is_empty() {
        return Ok(Vec::new());
    }
    let table = work.stored.table;
    let model = choose_opened_model(work.stored, files, &[])?;
    let layout = layout_like(work, model.as_ref())?;
    let extension = extension_like(model.as_ref(), layout.as_ref());
    table.runtime.map_waiting(buckets, |&bucket| {
        let name = table.description.bucket_file_name(bucket, extension);
        let destination = Destination {
            folder,
            path: &path::join(folder, &name),
            like: model.as_ref(),
        };
        stage(table, destination, layout.as_ref(), |_| Ok(())).map(FileChange::Added)
    })
}
