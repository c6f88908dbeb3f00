//! The files that a path, a folder or a glob stands for.

use std::collections::HashSet;
use std::time::SystemTime;

use keepone_base::{Error, Result};
use keepone_batch::Input;
use keepone_commit::is_hidden;
use keepone_runtime::{Runtime, matching};
use keepone_store::{Location, Stat};
use keepone_table::{Hint, folder_name, refusals};

/// Deeper than any real batch. It ends a loop of symbolic links.
const DEEPEST_FOLDER: usize = 32;

/// A file of rejects has these around its name, and is no part of a batch's folder.
pub const REJECTS_PREFIX: &str = "keepone-rejects-";
pub const REJECTS_EXTENSION: &str = ".jsonl";

/// Formats in which even a file of no rows has bytes.
const NEVER_EMPTY: [&str; 4] = [".parquet", ".orc", ".avro", ".arrow"];

/// The files and folders that an argument names, sorted. A path that exists is never a pattern,
/// whatever characters it has.
pub fn expand(runtime: &Runtime, argument: &str) -> Result<Vec<(Location, Stat)>> {
    let location = runtime.storage.locate(argument)?;
    if let Some(stat) = location.stat()? {
        // Engines leave zero-byte files in folders, but one that is named has lost its content.
        let needs_bytes = NEVER_EMPTY.iter().any(|end| argument.ends_with(end));
        if !stat.is_folder && stat.size == 0 && needs_bytes {
            let refusal = Error::refused(format_args!("{location} is truncated: it has no bytes"));
            return Err(refusal.in_file(location));
        }
        return require_published(vec![(location, stat)]);
    }

    let mut found = matching(runtime, argument, &location)?;
    if found.is_empty() {
        return Err(Error::refused(format_args!(
            "the batch {argument} does not exist, and matches no file"
        )));
    }
    // `dir/**/*` matches a folder and then its files, which must not count twice.
    found.sort_by(|(a, _), (b, _)| a.path.split('/').cmp(b.path.split('/')));
    found.dedup_by(|(inner, _), (outer, _)| is_at_or_below(&inner.path, &outer.path));
    found.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
    require_published(found)
}

/// Refuses files of a table that is in the middle of a commit: some rows would be missing or doubled.
fn require_published(found: Vec<(Location, Stat)>) -> Result<Vec<(Location, Stat)>> {
    let mut seen = HashSet::new();
    for (location, stat) in &found {
        let folder = if stat.is_folder {
            location.clone()
        } else {
            location.parent()
        };
        if seen.insert(folder.path.clone()) {
            refusals::check_batch_root(&folder)?;
        }
    }
    Ok(found)
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A file or folder of a batch, with the values of the `name=value` folders that lead to it.
pub struct Found {
    pub location: Location,
    pub stat: Stat,
    pub modified: Option<SystemTime>,
    pub folder_values: Hint,
}

/// The visible files at or below a location, sorted by path.
pub fn walk(runtime: &Runtime, top: &Location, stat: &Stat) -> Result<Vec<Input>> {
    let input = |file: Found| Input {
        folder_values: file.folder_values,
        ..Input::new(file.location.store.open(&file.location.path, &file.stat))
    };
    let mut inputs: Vec<Input> = find_files(runtime, top, stat)?
        .into_iter()
        .map(input)
        .collect();
    inputs.sort_by(|a, b| a.source.name().cmp(b.source.name()));
    Ok(inputs)
}

/// The visible files at or below a location, in no order.
pub fn find_files(runtime: &Runtime, top: &Location, stat: &Stat) -> Result<Vec<Found>> {
    let mut files = Vec::new();
    let mut level = vec![Found {
        location: top.clone(),
        stat: stat.clone(),
        modified: None,
        folder_values: Hint::new(),
    }];
    for _ in 0..=DEEPEST_FOLDER {
        files.extend(level.extract_if(.., |found| !found.stat.is_folder));
        let children = runtime.map_waiting(&level, visible_children)?;
        level = children.into_iter().flatten().collect();
    }
    if let Some(deep) = level.first() {
        return Err(Error::refused(format_args!(
            "{} is more than {DEEPEST_FOLDER} folders deep in the batch",
            deep.location
        )));
    }
    Ok(files)
}

/// Whether a walk from `top` would come to `place`.
pub fn is_seen_from(top: &Location, place: &Location) -> bool {
    let folder = top.path.trim_end_matches('/');
    let is_visible = |name: &str| !is_hidden(name) || folder_name::parse(name).is_some();
    top.store.origin() == place.store.origin()
        && is_at_or_below(&place.path, folder)
        && place.path[folder.len()..].split('/').all(is_visible)
}

/// The values of the `name=value` folders with which a path ends.
pub fn partitions_above(folder: &str) -> Hint {
    folder.rsplit('/').map_while(folder_name::parse).collect()
}

fn visible_children(folder: &Found) -> Result<Vec<Found>> {
    let location = &folder.location;
    let mut children = Vec::new();
    for entry in location.store.list(&location.path)?.unwrap_or_default() {
        refusals::check_batch_entry(location, &entry)?;
        let partition = folder_name::of_entry(&entry);
        let name = &entry.name;
        let holds_rejects = name.starts_with(REJECTS_PREFIX) && name.ends_with(REJECTS_EXTENSION);
        if partition.is_some() || !(is_hidden(name) || holds_rejects) {
            children.push(Found {
                location: location.join(&entry.name),
                stat: entry.stat,
                modified: entry.modified,
                folder_values: folder
                    .folder_values
                    .iter()
                    .cloned()
                    .chain(partition)
                    .collect(),
            });
        }
    }
    Ok(children)
}
