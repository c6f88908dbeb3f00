//! A second view of the table, kept in the state, that follows every commit.
//!
//! Unlike a hook, a mirror has no steps in the log. It is derived from the table's files, so it can
//! be made again from them, and an undo is to it a commit like any other.

use std::collections::BTreeMap;
use std::time::Duration;

use keepone_base::Result;
use keepone_store::{Kind, Location};
use serde_json::Value;

use crate::entry::{Entry, Remembered};
use crate::file_steps::{FileRecord, TableFile};
use crate::folders::remove_file;
use crate::log::Log;
use crate::names::token_of;
use crate::open_table::OpenTable;
use crate::outcome::lost_to;
use crate::paths::TablePaths;
use crate::requests;
use crate::state_dir::StateDir;
use crate::vacuum::Vacuumed;

/// A table has a mirror while it has this property.
pub const MIRROR_PROPERTY: &str = "snapshots";

/// Any run may repeat these calls, at once or much later, so each must be harmless twice.
pub trait Mirror: Send + Sync {
    /// The last step of publishing [`MirrorSite::commit`]. No commit follows until it has succeeded.
    fn follow(&self, site: &MirrorSite, files: &PublishedFiles) -> Result<()>;

    /// Deletes all that the table no longer holds. For a vacuum that is no commit.
    fn vacuum(&self, site: &MirrorSite) -> Result<()>;

    /// The data files that a vacuum would delete from it.
    fn surplus(&self, site: &MirrorSite) -> Result<Vacuumed>;
}

/// What a commit has done to the table's folder.
pub struct PublishedFiles {
    pub operation: String,
    pub is_vacuum: bool,
    pub added: Vec<TableFile>,
    pub removed: Vec<TableFile>,
}

impl PublishedFiles {
    /// `versions` are those of the entry's completed uploads, by path.
    pub(crate) fn of(entry: &Entry, versions: &BTreeMap<String, String>) -> Self {
        Self {
            operation: entry.operation.clone(),
            is_vacuum: entry.is_vacuum(),
            added: entry.steps.new_files_in(versions),
            removed: entry.steps.old_files().map(FileRecord::file).collect(),
        }
    }
}

/// A table and its state as of one commit: all that a mirror needs of the log.
pub struct MirrorSite {
    /// The table's own folder in the state.
    pub folder: Location,
    /// 0 before the first.
    pub commit: u64,
    pub properties: BTreeMap<String, Value>,
    pub retain_for: Duration,
    /// The commits that can be undone, oldest first. The mirror must keep the files that they removed.
    pub undoable: Vec<u64>,
    paths: TablePaths,
    commit_folders: Location,
}

impl MirrorSite {
    pub(crate) fn new(state_dir: &StateDir, entry: Option<&Entry>) -> Self {
        let remembered = Remembered::after(entry);
        let undoable = entry.iter().flat_map(|entry| &entry.undoable);
        Self {
            folder: state_dir.folder.clone(),
            commit: entry.map_or(0, |entry| entry.number),
            properties: remembered.properties,
            retain_for: remembered.retain_for,
            undoable: undoable.map(|undoable| undoable.commit).collect(),
            paths: state_dir.paths.clone(),
            commit_folders: state_dir.commit_folders(),
        }
    }

    pub fn table(&self) -> &Location {
        &self.paths.table
    }

    /// Whether this run has the table to itself, and a second name for a file costs nothing.
    pub fn is_on_disk(&self) -> bool {
        self.paths.has_lock()
    }

    /// Makes a folder in the state, as open as the table's. Gives the paths of those that it made.
    pub fn make_folder(&self, folder: &Location) -> Result<Vec<String>> {
        let mut made = Vec::new();
        self.paths.make_state_folder(folder, &mut made)?;
        Ok(made)
    }

    /// A conflict if a later commit has been made, which may have changed what this run has listed.
    pub fn require_last(&self) -> Result<()> {
        if !self.is_on_disk() && Log::of(&self.folder).has(self.commit + 1)? {
            return Err(lost_to(self.commit + 1));
        }
        Ok(())
    }

    /// Gives each undoable commit its own copy of the files for which it relies on the mirror, which
    /// may then delete them.
    pub fn release_retired(&self) -> Result<()> {
        if self.is_on_disk() {
            return Ok(());
        }
        for &number in &self.undoable {
            let entry = Log::of(&self.folder).read(number)?;
            let folder = self.commit_folders.join(&entry.folder);
            let old_files = Vec::from_iter(entry.steps.old_files());
            requests::each(&*folder.store, &old_files, |old| {
                let Some(copy) = &old.mirrored_as else {
                    return Ok(());
                };
                let copy = self.folder.join(copy);
                let held = folder.join(&old.held_as);
                if held.file()?.is_some() || copy.file()?.is_none() {
                    return Ok(());
                }
                copy_whole(&copy, &held)
            })?;
        }
        Ok(())
    }
}

/// On HDFS a copy grows under its name, so it gets its real one only when it is whole.
fn copy_whole(from: &Location, to: &Location) -> Result<()> {
    if let Kind::Objects(_) = to.store.kind() {
        return from.link_to(to);
    }
    let unique = token_of(to.store.unique().to_le_bytes());
    let draft = to.parent().join(&format!("scratch-{unique}"));
    from.link_to(&draft)?;
    match to.store.rename(&draft.path, &to.path) {
        // Another run was faster.
        Err(_) if to.file()?.is_some() => remove_file(&draft),
        renamed => renamed,
    }
}

impl OpenTable {
    pub fn has_mirror(&self) -> bool {
        let head = self.head.as_ref();
        head.is_some_and(|head| head.properties.contains_key(MIRROR_PROPERTY))
    }

    pub fn mirror_site(&self) -> MirrorSite {
        MirrorSite::new(&self.state_dir, self.head.as_ref())
    }
}
