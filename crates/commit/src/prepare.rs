//! Before the commit point: everything that can fail is tried while failing is still harmless.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keepone_base::{Error, Result};
use keepone_store::path::{self, is_hidden};
use keepone_store::{Location, Stat};

use crate::file_steps::{FileRecord, FileSteps, Replacement, TableFile};
use crate::folders::names_in;
use crate::names::NAME_LIMIT;
use crate::paths::TablePaths;
use crate::requests;
use crate::staging::Retired;
use crate::state_dir::StateDir;
use crate::transaction::Transaction;
use crate::workspace::{RETIRED, Workspace};

/// Parquet's summaries of a folder's files, which readers would believe over the files.
const SUMMARIES: [&str; 2] = ["_metadata", "_common_metadata"];

/// The files that other processes have retired, by path.
pub type AlreadyRetired = HashMap<String, Retired>;

/// The steps that publish a transaction's files, but for those that [`discard`] adds.
pub fn file_steps(
    transaction: &Transaction,
    already_retired: &AlreadyRetired,
    may_be_outside_table: bool,
) -> Result<FileSteps> {
    let mut count = 0;
    let mut record_old = |file: &TableFile| {
        count += 1;
        let held_as = match already_retired.get(&file.path) {
            Some(retired) if retired.file == *file => retired.held_as.clone(),
            _ => format!("{RETIRED}{count}"),
        };
        let mut record = FileRecord::new(file.path.clone(), &file.stat, held_as);
        record.mirrored_as = transaction.mirrored.get(&file.path).cloned();
        record
    };

    let mut steps = FileSteps::default();
    for (path, staged) in &transaction.added {
        steps.add.push(staged.record(path)?);
    }
    for (old, path, staged) in &transaction.replaced {
        steps.replace.push(Replacement {
            old: record_old(old),
            new: staged.record(path)?,
        });
    }
    for old in &transaction.removed {
        steps.remove.push(record_old(old));
    }
    require_sound_paths(&steps, may_be_outside_table)?;
    Ok(steps)
}

/// Adds the steps that remove [`stale_companions`]. They are held under the numbers after the old files'.
pub fn discard(stale: Vec<TableFile>, steps: &mut FileSteps) {
    for (number, file) in (steps.old_files().count() + 1..).zip(stale) {
        let held_as = format!("{RETIRED}{number}");
        steps
            .discard
            .push(FileRecord::new(file.path, &file.stat, held_as));
    }
}

/// Refuses a path that publishing could never create, or that readers would not see.
fn require_sound_paths(steps: &FileSteps, may_be_outside_table: bool) -> Result<()> {
    let mut seen = BTreeSet::new();
    for file in steps.changed_files() {
        let path = &file.path;
        let fault = if !file.is_in_bounds(may_be_outside_table) || is_hidden(path::name(path)) {
            "it is not a visible file within the table".to_owned()
        } else if path.split('/').any(|name| name.len() > NAME_LIMIT) {
            format!("a name in it is longer than the {NAME_LIMIT} bytes that a file system takes")
        } else if !seen.insert(path) {
            "it is named twice".to_owned()
        } else {
            continue;
        };
        return Err(Error::refused(format_args!(
            "cannot commit '{path}': {fault}"
        )));
    }
    Ok(())
}

/// The summaries over the changed files, and the checksums of both.
pub fn stale_companions(table: &Location, steps: &FileSteps) -> Result<Vec<TableFile>> {
    let mut changed_by_folder: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for file in steps.changed_files() {
        for folder in file.folders_above() {
            changed_by_folder.entry(folder).or_default();
        }
        let changed = changed_by_folder.entry(file.folder()).or_default();
        changed.push(path::name(&file.path));
    }
    let folders = Vec::from_iter(changed_by_folder);
    let found = requests::map(&*table.store, &folders, |(folder, changed)| {
        stale_companions_in(table, folder, changed)
    })?;
    Ok(found.concat())
}

/// `changed` names the files of this folder that the commit changes. Further up there are none.
fn stale_companions_in(table: &Location, folder: &str, changed: &[&str]) -> Result<Vec<TableFile>> {
    // A listing spares a request for each name, but a folder of partitions may be too large for one.
    let listing = if changed.is_empty() {
        None
    } else {
        Some(BTreeSet::from_iter(names_in(&table.join(folder))?))
    };
    let find = |name: &str| -> Result<Option<TableFile>> {
        if listing.as_ref().is_some_and(|names| !names.contains(name)) {
            return Ok(None);
        }
        let path = path::join(folder, name);
        match table.join(&path).file()? {
            Some(stat) if !stat.is_folder => Ok(Some(TableFile { path, stat })),
            _ => Ok(None),
        }
    };

    let summaries = requests::map(&*table.store, &SUMMARIES, |name| find(name))?;
    let summaries = Vec::from_iter(summaries.into_iter().flatten());
    let mut stale = Vec::new();
    let summary_names = summaries.iter().map(|file| path::name(&file.path));
    for name in changed.iter().copied().chain(summary_names) {
        stale.extend(find(&format!(".{name}.crc"))?);
    }
    stale.extend(summaries);
    Ok(stale)
}

/// Makes sure that publishing can put files into every folder.
pub fn require_reachable(
    paths: &TablePaths,
    workspace: &Workspace,
    steps: &FileSteps,
) -> Result<()> {
    let folders: BTreeSet<&str> = steps.all_files().map(FileRecord::folder).collect();
    requests::each(&*paths.table.store, &Vec::from_iter(folders), |folder| {
        let folder = paths.table.join(folder);
        paths.require_state_outside(&folder)?;
        paths.require_reachable(&workspace.folder, &folder)
    })
}

/// Makes sure that publishing may delete all that it has to. Past the commit point, a commit that
/// could add files but not remove any would leave rows twice, and so would its undo.
pub fn require_removable(state_dir: &StateDir, steps: &FileSteps) -> Result<()> {
    let table = &state_dir.paths.table;
    // Flags come and go in the table's own folder.
    let mut by_folder: BTreeMap<&str, Vec<(&str, Stat)>> = BTreeMap::from([("", Vec::new())]);
    for old in steps.retired_files() {
        let files = by_folder.entry(old.folder()).or_default();
        files.push((path::name(&old.path), old.stat()));
    }
    // They do so in the state too.
    let mut folders = vec![(state_dir.folder.clone(), Vec::new())];
    for (folder, files) in by_folder {
        folders.push((table.join(folder), files));
    }
    requests::each(&*table.store, &folders, |(folder, files)| {
        let files = Vec::from_iter(files.iter().map(|(name, stat)| (*name, stat)));
        folder.store.require_removable(&folder.path, &files)
    })
}

/// Links or copies the old files into the workspace, so that the commit can be undone.
pub fn retire(
    state_dir: &StateDir,
    workspace: &Workspace,
    steps: &FileSteps,
    already_retired: &AlreadyRetired,
) -> Result<()> {
    let is_retired = |old: &FileRecord| {
        let retired = already_retired.get(&old.path);
        retired.is_some_and(|retired| retired.held_as == old.held_as)
    };
    let mut files = Vec::from_iter(steps.retired_files());
    files.retain(|old| !is_retired(old));
    requests::each(&*workspace.table.store, &files, |old| {
        if let Some(copy) = &old.mirrored_as
            && let Some(found) = state_dir.folder.join(copy).file()?
            && found.size == old.size
        {
            return Ok(());
        }
        workspace.retire(&old.path, &old.held_as)
    })
}

/// What a folder must hold.
#[derive(Default)]
struct ExpectedFolder<'a> {
    /// By name. `None` for a name that must be free.
    files: BTreeMap<&'a str, Option<Stat>>,
    /// The plan read the whole folder, so it must hold no other data file.
    is_complete: bool,
}

/// The last look before the commit point: the table is as the plan found it, and the staged files
/// are as they were written.
pub fn require_unchanged(
    workspace: &Workspace,
    transaction: &Transaction,
    steps: &FileSteps,
) -> Result<()> {
    let mut folders: BTreeMap<&str, ExpectedFolder> = BTreeMap::new();
    for (folder, files) in &transaction.listed {
        let expected = folders.entry(folder).or_default();
        expected.is_complete = true;
        for file in files {
            let name = path::name(&file.path);
            expected.files.insert(name, Some(file.stat.clone()));
        }
    }
    for old in steps.old_files() {
        let files = &mut folders.entry(old.folder()).or_default().files;
        files.insert(path::name(&old.path), Some(old.stat()));
    }
    for new in steps.new_files() {
        let files = &mut folders.entry(new.folder()).or_default().files;
        files.insert(path::name(&new.path), None);
    }
    let table = &workspace.table;
    let folders = Vec::from_iter(folders);
    requests::each(&*table.store, &folders, |(folder, expected)| {
        require_as_expected(&table.join(folder), expected)
    })?;

    // An upload cannot be looked at.
    let mut staged = Vec::from_iter(steps.new_files());
    staged.retain(|new| new.upload.is_none());
    requests::each(&*table.store, &staged, |new| {
        let file = workspace.folder.join(&new.held_as);
        if new.is(file.stat()?.as_ref()) {
            Ok(())
        } else {
            Err(interfered(&file))
        }
    })
}

fn require_as_expected(folder: &Location, expected: &ExpectedFolder) -> Result<()> {
    let listing = folder.store.list(&folder.path)?.unwrap_or_default();
    let mut found: BTreeMap<&str, &Stat> = BTreeMap::new();
    for entry in &listing {
        let is_data = !is_hidden(&entry.name) && !entry.stat.is_folder;
        if is_data && expected.is_complete && !expected.files.contains_key(&*entry.name) {
            return Err(interfered(&folder.join(&entry.name)));
        }
        found.insert(&entry.name, &entry.stat);
    }
    for (name, stat) in &expected.files {
        if found.get(name).copied() != stat.as_ref() {
            return Err(interfered(&folder.join(name)));
        }
    }
    Ok(())
}

fn interfered(file: &Location) -> Error {
    let message = format!("another program added, changed or removed {file} during this run");
    Error::conflict(message).in_file(file)
}
