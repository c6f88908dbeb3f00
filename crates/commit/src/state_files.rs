//! Files in the state for what is too large to repeat in every entry.
//!
//! One is written before its commit, under a name that is never used again, and is never changed.
//! It counts only while an entry names it, so commit, recovery and undo need no step for it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::sync::Arc;

use keepone_base::{Error, Result, Source};
use keepone_store::Location;
use twox_hash::XxHash3_64;

use crate::entry::StateFile;
use crate::folders::{names_in, remove_file};
use crate::names::{as_token, token_of};
use crate::outcome::lost_to;
use crate::requests;
use crate::state_dir::StateDir;
use crate::transaction::Transaction;

/// A large state file passes through memory this many bytes at a time.
const STEP: u64 = 8 << 20;

/// New contents by name. `None` deletes the file.
pub type StateFileChanges = BTreeMap<String, Option<Vec<u8>>>;

/// Whether these changes would leave other contents than `current` has.
pub fn would_change(current: &BTreeMap<String, StateFile>, changes: &StateFileChanges) -> bool {
    changes.iter().any(|(name, bytes)| {
        let old_hash = current.get(name).map(|file| file.hash.clone());
        old_hash != bytes.as_ref().map(token_of)
    })
}

/// Writes the new files of the run that works in `commit_folder`, and enters the changes in `files`.
/// Gives the paths that must be synced before the commit.
pub fn write(
    state_dir: &StateDir,
    commit_folder: &str,
    transaction: &Transaction,
    files: &mut BTreeMap<String, StateFile>,
) -> Result<BTreeSet<String>> {
    let folder = state_dir.state_files();
    let mut new_files = Vec::new();
    for (name, bytes) in &transaction.state_files {
        let Some(bytes) = bytes else {
            files.remove(name);
            continue;
        };
        let file = StateFile {
            held_as: format!("{commit_folder}.{}", new_files.len()),
            hash: token_of(bytes),
        };
        new_files.push((folder.join(&file.held_as), bytes));
        files.insert(name.clone(), file);
    }
    if new_files.is_empty() && transaction.large_state_files.is_empty() {
        return Ok(BTreeSet::new());
    }

    let paths = &state_dir.paths;
    paths.make_state_folder(&folder, &mut Vec::new())?;
    requests::each(&*folder.store, &new_files, |(file, bytes)| {
        file.write_once(bytes)
    })?;
    let mut unsynced = BTreeSet::from([folder.path.clone(), state_dir.folder.path.clone()]);
    for (number, (name, source)) in (new_files.len()..).zip(&transaction.large_state_files) {
        let held_as = format!("{commit_folder}.{number}");
        let location = folder.join(&held_as);
        let hash = write_large(&location, source.as_ref())?;
        files.insert(name.clone(), StateFile { held_as, hash });
        unsynced.insert(location.path);
    }
    unsynced.extend(new_files.into_iter().map(|(file, _)| file.path));
    Ok(unsynced)
}

/// Gives the token of the bytes.
fn write_large(location: &Location, source: &dyn Source) -> Result<String> {
    let mut file = location.store.create(&location.path, None)?;
    let token = read_through(source, |bytes| file.write(bytes))?;
    file.finish()?;
    Ok(token)
}

/// Shows `each` all bytes of `source`, and gives their token.
fn read_through(source: &dyn Source, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<String> {
    let mut hasher = XxHash3_64::new();
    for start in (0..source.size()).step_by(STEP as usize) {
        let bytes = source.read(start..source.size().min(start + STEP))?;
        hasher.write(&bytes);
        each(&bytes)?;
    }
    Ok(as_token(hasher.finish()))
}

/// A file in the `folder` of state files, to be read by ranges. Its reader checks what it reads.
pub fn open(folder: &Location, file: &StateFile) -> Result<Arc<dyn Source>> {
    let location = folder.join(&file.held_as);
    match location.file()? {
        Some(stat) => Ok(location.store.open(&location.path, &stat)),
        None => Err(unusable(&location, "missing")),
    }
}

/// Refuses a file that is not as it was written, without holding all of it in memory.
pub fn verify(state_dir: &StateDir, file: &StateFile) -> Result<()> {
    let folder = state_dir.state_files();
    if read_through(open(&folder, file)?.as_ref(), |_| Ok(()))? == file.hash {
        return Ok(());
    }
    Err(unusable(&folder.join(&file.held_as), "damaged"))
}

fn unusable(file: &Location, fault: &str) -> Error {
    let message = format!(
        "the state file {file} is {fault}; restore it from a backup, or move {} away to start \
         afresh, without history, undo or remembered options",
        file.parent().parent()
    );
    Error::refused(message).in_file(file)
}

/// The bytes of a file that is needed as of commit `head`.
pub fn read(state_dir: &StateDir, file: &StateFile, head: u64) -> Result<Vec<u8>> {
    let location = state_dir.state_files().join(&file.held_as);
    let fault = match location.read()? {
        Some(bytes) if token_of(&bytes) == file.hash => return Ok(bytes.into()),
        Some(_) => "damaged",
        // With no lock, a later commit may have replaced it.
        None if state_dir.log().has(head + 1)? => return Err(lost_to(head + 1)),
        None => "missing",
    };
    Err(unusable(&location, fault))
}

/// The commit folder of the run that wrote a state file.
pub fn written_by(held_as: &str) -> &str {
    held_as.split_once('.').map_or(held_as, |(run, _)| run)
}

/// Deletes the state files for whose names `is_due` holds.
pub fn delete(state_dir: &StateDir, is_due: impl Fn(&str) -> bool) -> Result<()> {
    let folder = state_dir.state_files();
    let mut names = names_in(&folder)?;
    names.retain(|name| is_due(name));
    requests::each_slow(&*folder.store, &names, |name| {
        remove_file(&folder.join(name))
    })
}
