//! What one run has found and done while it publishes an entry.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use keepone_base::{Error, ErrorKind, Result, lock};
use keepone_store::Location;

use crate::entry::Entry;
use crate::file_steps::FileRecord;
use crate::folders::remove_file;
use crate::requests;
use crate::state_dir::StateDir;

/// How often a step is begun that other runs take at the same time. None has more than two parts.
const ATTEMPTS: u32 = 4;

/// How many files a message names.
const FILES_SHOWN: usize = 5;

/// Whether publishing has been tried before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// An earlier run may have taken steps, and made folders without syncing them.
    Recovery,
}

pub struct Publication<'a> {
    pub state_dir: &'a StateDir,
    pub entry: &'a Entry,
    pub table: &'a Location,
    pub round: Round,
    /// The folders that have changed since the last sync.
    unsynced: Mutex<BTreeSet<String>>,
    /// What other programs did, for the message.
    interference: Mutex<Vec<String>>,
    lacks_new_file: AtomicBool,
    /// Kept, because the store may fail when it is asked again.
    is_known_late: AtomicBool,
    /// The versions of the completed uploads, by path.
    upload_versions: Mutex<BTreeMap<String, String>>,
}

impl<'a> Publication<'a> {
    pub fn new(state_dir: &'a StateDir, entry: &'a Entry, round: Round) -> Self {
        Self {
            state_dir,
            entry,
            table: &state_dir.paths.table,
            round,
            unsynced: Mutex::default(),
            interference: Mutex::default(),
            lacks_new_file: AtomicBool::new(false),
            is_known_late: AtomicBool::new(false),
            upload_versions: Mutex::default(),
        }
    }

    pub fn has_lock(&self) -> bool {
        self.state_dir.paths.has_lock()
    }

    /// Where a new file is until it is published.
    pub fn staged(&self, new: &FileRecord) -> Location {
        self.state_dir.folder_of(self.entry).join(&new.held_as)
    }

    /// Takes a step for each item. One that another run took a part of first is looked at again.
    pub fn each<T: Sync>(&self, items: &[T], step: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        requests::each(&*self.table.store, items, |item| {
            for attempt in 1..ATTEMPTS {
                match step(item) {
                    Err(error) if error.kind() == ErrorKind::Conflict && !self.has_lock() => {
                        tracing::debug!(%error, attempt, "another run is taking the same step");
                    }
                    outcome => return outcome,
                }
            }
            step(item)
        })
    }

    /// Removes a data file. One that another program has changed stays, and is reported.
    pub fn remove(&self, old: &FileRecord) -> Result<()> {
        let is_gone = self.remove_if_same(old)?;
        if !is_gone {
            let file = self.table.join(&old.path);
            self.note_interference(format!("{file} was changed (keepone was to remove it)"))?;
        }
        Ok(())
    }

    /// Removes a file if it is the recorded version. Says whether the name is now free.
    pub fn remove_if_same(&self, old: &FileRecord) -> Result<bool> {
        self.touch(old);
        let file = self.table.join(&old.path);
        let found = file.file()?;
        if old.is(found.as_ref()) {
            remove_file(&file)?;
            return Ok(true);
        }
        Ok(found.is_none())
    }

    /// Whether another run has finished the commit, so that later ones may have changed its files.
    pub fn is_late(&self) -> Result<bool> {
        if !self.has_lock() && !self.is_known_late.load(SeqCst) {
            let is_published = self.state_dir.log().is_published(self.entry.number)?;
            self.is_known_late.fetch_or(is_published, SeqCst);
        }
        Ok(self.is_known_late.load(SeqCst))
    }

    /// Ends a late run's publishing. The user never sees this error.
    pub fn stop_if_late(&self) -> Result<()> {
        if self.is_late()? {
            return Err(Error::storage("another run has published the commit"));
        }
        Ok(())
    }

    /// Notes what another program did. To a late run, later commits look the same, so it stops.
    pub fn note_interference(&self, what: String) -> Result<()> {
        self.stop_if_late()?;
        tracing::debug!(what, "another program interfered");
        lock(&self.interference).push(what);
        Ok(())
    }

    /// Notes that a new file is neither staged nor in place.
    pub fn note_lost(&self, new: &FileRecord) -> Result<()> {
        self.lacks_new_file.store(true, SeqCst);
        let file = self.table.join(&new.path);
        self.note_interference(format!("the new file {file} was changed or removed"))
    }

    pub fn lacks_new_file(&self) -> bool {
        self.lacks_new_file.load(SeqCst)
    }

    pub fn note_upload_version(&self, new: &FileRecord, version: String) {
        lock(&self.upload_versions).insert(new.path.clone(), version);
    }

    pub fn upload_versions(&self) -> BTreeMap<String, String> {
        lock(&self.upload_versions).clone()
    }

    /// The file's folder needs a sync even if the step is done: an earlier run may have died before it.
    pub fn touch(&self, file: &FileRecord) {
        self.needs_sync(self.table.join(file.folder()));
    }

    pub fn needs_sync(&self, folder: Location) {
        lock(&self.unsynced).insert(folder.path);
    }

    /// Makes all steps so far durable.
    pub fn sync(&self) -> Result<()> {
        let folders = std::mem::take(&mut *lock(&self.unsynced));
        requests::sync_all(&*self.table.store, folders)
    }

    /// Fails if the commit had to be finished around another program's files.
    pub fn report_interference(&self) -> Result<()> {
        let all = lock(&self.interference);
        if all.is_empty() {
            return Ok(());
        }
        let mut shown = all[..all.len().min(FILES_SHOWN)].join("; ");
        if all.len() > FILES_SHOWN {
            shown += &format!("; and {} more", all.len() - FILES_SHOWN);
        }
        let outcome = if self.lacks_new_file() {
            "the files that it had yet to replace or remove were kept, so the table may lack some \
             of its changes and hold some rows twice: run the same command again, and then \
             `keepone check`"
        } else {
            "both versions were kept in the table, so it may hold some rows twice: delete the file \
             that you do not want, or run `keepone check` and `keepone dedupe`"
        };
        let message = format!(
            "commit {} happened, but another program interfered before it was published: {shown}",
            self.entry.number
        );
        Err(Error::storage(message).with_outcome(outcome))
    }
}
