//! One table's own folder within the state, and the marker that ties the two together.

use std::collections::BTreeSet;

use keepone_base::Result;
use keepone_store::{Location, nearest_folder, path};

use crate::entry::Entry;
use crate::folders::{Tree, names_in, remove_file};
use crate::log::{Log, Position};
use crate::marker::Marker;
use crate::moves::{self, Owner};
use crate::names::{random_token, token_of};
use crate::paths::{TablePaths, in_state_folder};
use crate::{claim, requests, state_pointer};

pub struct StateDir {
    pub paths: TablePaths,
    /// It may not exist yet.
    pub folder: Location,
    /// The marker that the table has, or should have.
    marker: Marker,
    /// The marker by which a moved table, or one whose state was moved, was recognised.
    former_marker: Option<Marker>,
    /// Whether the table has one of those two.
    pub is_marked: bool,
}

impl StateDir {
    /// Changes nothing. `names` are those in the table's folder.
    pub fn find(paths: TablePaths, names: &[String]) -> Result<Self> {
        if !paths.has_lock() {
            let (marker, is_marked) = claim::find(&paths, names)?;
            return Ok(Self::new(paths, marker, is_marked));
        }
        let marker_with = |id: String| Marker {
            table: paths.table_token(),
            id,
            state: paths.state_token(),
        };
        if let Some(found) = moves::choose_marker(&paths, names)? {
            let wanted = marker_with(found.id.clone());
            if wanted == found {
                return Ok(Self::new(paths, wanted, true));
            }
            if let Some(folder) = moves::follow(&paths, names, &found, &wanted)? {
                return Ok(Self {
                    folder,
                    former_marker: Some(found),
                    ..Self::new(paths, wanted, true)
                });
            }
        }
        // A table that keepone has not written, or a copy of one.
        let fresh = marker_with(random_token());
        Ok(Self::new(paths, fresh, false))
    }

    fn new(paths: TablePaths, marker: Marker, is_marked: bool) -> Self {
        Self {
            folder: paths.state.join(&marker.state_dir_name()),
            paths,
            marker,
            former_marker: None,
            is_marked,
        }
    }

    pub fn log(&self) -> Log<'_> {
        Log::of(&self.folder)
    }

    /// How far the log has come, for a run that has just found this folder.
    pub fn position_when_found(&self) -> Result<Position> {
        // The marker comes before the first commit, and a server was asked for it a moment ago.
        if !self.is_marked && !self.paths.has_lock() {
            return Ok(Position::default());
        }
        self.log().position()
    }

    /// Holds what can be rebuilt from the table's files.
    pub fn cache(&self) -> Location {
        self.folder.join("cache")
    }

    /// Holds a folder for each commit that is being prepared or can be undone.
    pub fn commit_folders(&self) -> Location {
        self.folder.join("files")
    }

    /// The folder of one commit's staged and retired files.
    pub fn folder_of(&self, entry: &Entry) -> Location {
        self.commit_folders().join(&entry.folder)
    }

    /// A folder that no other run has, for an attempt at commit `number`.
    pub fn fresh_commit_folder(&self, number: u64) -> Location {
        let id = token_of(self.folder.store.unique().to_le_bytes());
        self.commit_folders().join(&format!("{number}-{id}"))
    }

    /// Holds the state files, which outlive the commits that wrote them.
    pub fn state_files(&self) -> Location {
        self.folder.join("state-files")
    }

    /// Whether a folder of the state belongs to another table that once had this path.
    pub fn succeeds(&self, name: &str) -> bool {
        if !name.starts_with(&format!("{}-", self.marker.table)) {
            return false;
        }
        let own = path::name(&self.folder.path);
        if self.paths.has_lock() {
            name != own
        } else {
            // Ids count up here, and this run may be on a table that has a successor already.
            name < own
        }
    }

    /// After a move, renames this folder and then the marker to fit the new paths.
    pub fn settle_after_move(&mut self) -> Result<()> {
        let Some(former_marker) = self.former_marker.take() else {
            return Ok(());
        };
        let paths = &self.paths;
        let store = &*paths.table.store;
        let wanted = paths.state.join(&self.marker.state_dir_name());
        let found = std::mem::replace(&mut self.folder, wanted);
        tracing::debug!(%found, to = %self.folder, "following a moved table or state");

        if found.path != self.folder.path {
            paths.make_state_folder(&paths.state, &mut Vec::new())?;
            requests::sync_all(store, self.foundations())?;
            store.rename(&found.path, &self.folder.path)?;
            store.remove_folder(path::parent(&found.path))?;
        }
        Owner::write(paths, &self.folder)?;
        requests::sync_all(store, self.foundations())?;

        // The marker comes last: while it is the old one, the next run does all of this again.
        state_pointer::write(paths, &names_in(&paths.table)?)?;
        let former_file = paths.table.join(&former_marker.name());
        store.rename(&former_file.path, &self.marker_file().path)?;
        store.sync(&paths.table.path)
    }

    /// Marks the table as this folder's, in place of any marker that a copy brought along.
    /// [`Self::confirm_mark`] must follow.
    pub fn mark_table(&mut self, made_folders: &mut Vec<String>) -> Result<()> {
        let paths = &self.paths;
        paths.make_state_folder(&self.log().folder(), made_folders)?;
        if !paths.has_lock() {
            self.marker_file().write_once(&[])?;
            self.is_marked = true;
            return Ok(());
        }

        Owner::write(paths, &self.folder)?;
        let names = names_in(&paths.table)?;
        if !self.is_marked {
            for stale in Marker::among(&names, &paths.table)? {
                remove_file(&paths.table.join(&stale.name()))?;
            }
            // Set first, because a write that fails may still have made the file.
            self.is_marked = true;
            self.marker_file().write(&[])?;
        }
        state_pointer::write(paths, &names)
    }

    /// Fails if, with no lock to keep it out, another run has marked the table as another state's.
    pub fn confirm_mark(&self) -> Result<()> {
        if self.paths.has_lock() {
            return Ok(());
        }
        claim::confirm(&self.paths, &self.marker)
    }

    /// Takes back the marker and this folder, if they serve neither a commit nor a cache.
    pub fn remove_if_unused(&mut self) -> Result<()> {
        // With no lock, another run may be about to use them.
        if !self.paths.has_lock() {
            return Ok(());
        }
        if self.log().position()?.last > 0 || self.cache().stat()?.is_some() {
            return Ok(());
        }
        let table = &self.paths.table;
        if self.is_marked {
            state_pointer::remove(table, &names_in(table)?)?;
            remove_file(&self.marker_file())?;
            self.is_marked = false;
            // Or a power cut could leave it beside the next marker.
            table.store.sync(&table.path)?;
        }
        Tree::of(&self.folder)?.delete(&*self.folder.store)
    }

    /// For a dry run: fails where a commit could not write here. It leaves nothing behind.
    pub fn require_writable(&self) -> Result<()> {
        let store = &*self.folder.store;
        let staging = self.commit_folders();
        store
            .require_writable(&staging.path)
            .map_err(in_state_folder)?;
        // On a server, asking more would take more probes, and put one into the table.
        if !self.paths.has_lock() {
            return Ok(());
        }
        let log = self.log().folder();
        store.require_writable(&log.path).map_err(in_state_folder)?;
        let nearest = staging.with_path(nearest_folder(store, &staging.path)?);
        self.paths.require_reachable(&nearest, &self.paths.table)
    }

    /// What must be durable before a log can be relied on. A run that died may have made any of it.
    pub fn foundations(&self) -> BTreeSet<String> {
        let owner = Owner::file(&self.folder).path;
        let marker = self.marker_file().path;
        let folders = path::ancestors(&owner).chain(path::ancestors(&marker));
        let mut paths: BTreeSet<String> = folders.map(str::to_owned).collect();
        paths.insert(owner);
        paths
    }

    fn marker_file(&self) -> Location {
        self.paths.table.join(&self.marker.name())
    }
}
