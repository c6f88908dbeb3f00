//! Deleting what no kept version names.
//!
//! A file is needed by an unbroken run of versions, and its name is never used again. So a deletion
//! that was right once is right at any later time.

use std::collections::HashSet;
use std::time::Duration;

use keepone_base::Result;
use keepone_options::SnapshotFormat::{Delta, Iceberg};
use keepone_store::path;

use crate::folders::{DATA, DELTA_LOG, Folders, METADATA, Outcome, ROOT, SHARDS, VERSIONS};
use crate::shards::{self, Shard};
use crate::version::Version;
use crate::{chain, delta, iceberg};

/// The index of the oldest version that stays once `new` follows `last`.
pub fn oldest_to_keep(folders: &Folders, last: &Version, new: &Version) -> Result<u64> {
    if new.step.sweeps {
        return Ok(new.index);
    }
    let site = folders.site;
    let retention = new.definition.retention(site.retain_for);
    let lets_go = |successor: &Version| {
        let age = Duration::from_millis((new.time - successor.time).max(0) as u64);
        // The files that an undoable commit removed are its retired files.
        let first_undoable = site.undoable.first();
        age >= retention && first_undoable.is_none_or(|&first| successor.commit < first)
    };
    for oldest in last.oldest..new.index {
        let goes = match new.index - oldest {
            1 => lets_go(new),
            2 => lets_go(last),
            // The files of a version whose record is lost wait for a vacuum.
            _ => chain::read(folders, oldest + 1)?.is_none_or(|successor| lets_go(&successor)),
        };
        if !goes {
            return Ok(oldest);
        }
    }
    Ok(new.index)
}

/// Deletes what an announced version lets go.
pub fn delete_what_goes(folders: &Folders, version: &Version) -> Outcome<()> {
    if version.step.sweeps {
        folders.site.release_retired()?;
        return sweep(folders, version);
    }
    for format in &version.step.ended_formats {
        let folder = if *format == Delta {
            DELTA_LOG
        } else {
            METADATA
        };
        delete_from(folders, folder, version, &HashSet::new())?;
    }
    for index in version.step.oldest_before..version.oldest {
        if let Some(successor) = chain::read(folders, index + 1)? {
            // Metadata comes first in this list, so a reader does not start on a version without data.
            folders.delete(&successor.step.superseded)?;
        }
        folders.delete(&[chain::record_path(index)])?;
    }
    Ok(())
}

/// The paths of a version's links or copies.
pub fn data_paths(folders: &Folders, version: &Version) -> Outcome<HashSet<String>> {
    let lists = shards::read(folders, &version.shards)?;
    let files = lists.iter().flat_map(|list| list.iter());
    Ok(files.map(|file| file.data_path()).collect())
}

/// Deletes, durably, all that neither `oldest` nor a later version needs.
pub fn sweep(folders: &Folders, oldest: &Version) -> Outcome<()> {
    let mut needed = data_paths(folders, oldest)?;
    needed.extend(oldest.shards.iter().flat_map(Shard::own_files).cloned());
    needed.extend(oldest.needs.keys().cloned());
    if oldest.publishes(Iceberg) {
        needed.insert(iceberg::HINT.to_owned());
    }
    for folder in [DELTA_LOG, METADATA, DATA, SHARDS, VERSIONS] {
        delete_from(folders, folder, oldest, &needed)?;
    }
    // With a lock no other run can be about to fill them.
    if oldest.definition.formats.is_empty() && folders.site.is_on_disk() {
        for folder in [DELTA_LOG, METADATA, DATA, ROOT] {
            let folder = folders.at(folder);
            folder.store.remove_folder(&folder.path)?;
        }
    }
    Ok(())
}

/// Deletes a folder's files, but for the `needed` ones and those of versions after `version`.
pub fn delete_from(
    folders: &Folders,
    folder: &str,
    version: &Version,
    needed: &HashSet<String>,
) -> Result<()> {
    let doomed = surplus_in(folders, folder, version, needed)?;
    let paths: Vec<String> = doomed.into_iter().map(|(path, _)| path).collect();
    folders.delete(&paths)?;
    // An earlier run may have deleted some without a sync.
    folders.sync_names([&*format!("{folder}/any")])
}

/// The paths and sizes of the files that [`delete_from`] would delete.
pub fn surplus_in(
    folders: &Folders,
    folder: &str,
    version: &Version,
    needed: &HashSet<String>,
) -> Result<Vec<(String, u64)>> {
    let location = folders.at(folder);
    let mut surplus = Vec::new();
    for entry in location.store.list(&location.path)?.unwrap_or_default() {
        let file = path::join(folder, &entry.name);
        let leading = || entry.name.split(['-', '.']).next()?.parse::<u64>().ok();
        let is_later = |number: u64| number > version.number;
        let is_spared = match folder {
            VERSIONS => leading().is_some_and(|index| index >= version.index),
            DELTA_LOG => delta::number_of(&entry.name).is_some_and(is_later),
            // Keepone's own names have two parts before the extension, and a UUID has five.
            _ if entry.name.matches('-').count() == 1 => leading().is_some_and(is_later),
            _ => iceberg::number_of(&entry.name).is_some_and(is_later),
        };
        if !is_spared && !entry.stat.is_folder && !needed.contains(&file) {
            surplus.push((file, entry.stat.size));
        }
    }
    Ok(surplus)
}
