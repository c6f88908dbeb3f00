//! Where the snapshots' files are, and how each appears whole or not at all.
//!
//! Paths here are relative to the table's folder in the state.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use keepone_base::parallel::{self, Threads};
use keepone_base::{Error, ErrorKind, Result};
use keepone_commit::MirrorSite;
use keepone_store::{Kind, Location, path};
use twox_hash::XxHash3_64;

use crate::shards::FileEntry;

/// What readers open.
pub const ROOT: &str = "snapshots";
pub const DATA: &str = "snapshots/data";
pub const DELTA_LOG: &str = "snapshots/_delta_log";
pub const METADATA: &str = "snapshots/metadata";

/// What they are rendered from. It lies apart, so that numbers go on if the other is deleted.
pub const CHAIN: &str = "snapshot-log";
pub const VERSIONS: &str = "snapshot-log/versions";
pub const SHARDS: &str = "snapshot-log/shards";

/// Begins the name of a file in [`CHAIN`] that is not yet whole.
pub const DRAFT: &str = "draft-";

/// Enough for a file system to serve many syncs with one flush.
const DISK_THREADS: usize = 16;

/// Why a step could not be taken.
pub enum Failure {
    /// The snapshots are not what their records say, and must be rebuilt.
    Damaged(String),
    /// Another run has made the next version.
    Overtaken,
    Other(Error),
}

pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub fn damaged(path: &str, fault: impl Display) -> Failure {
    Failure::Damaged(format!("{path} {fault}"))
}

pub fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    XxHash3_64::oneshot(bytes.as_ref())
}

pub fn checksum(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", hash(bytes))
}

/// The contents of a file to be.
pub struct Rendered {
    pub path: String,
    pub bytes: Vec<u8>,
}

impl Rendered {
    /// A file that is named by the version that adds it and by its checksum.
    pub fn by_content(folder: &str, number: u64, extension: &str, bytes: Vec<u8>) -> Self {
        Self {
            path: format!("{folder}/{number}-{}.{extension}", checksum(&bytes)),
            bytes,
        }
    }
}

/// Whether these are the bytes that [`Rendered::by_content`] named so.
pub fn is_named_after(path: &str, bytes: &[u8]) -> bool {
    path.contains(&format!("-{}.", checksum(bytes)))
}

/// A file that is durable, but not yet under its name. An object needs no such step.
pub struct Draft {
    pub file: Rendered,
    held: Option<Location>,
}

pub struct Folders<'a> {
    pub site: &'a MirrorSite,
    /// The shards that this run has read or written, by path.
    pub shards: Mutex<HashMap<String, Arc<Vec<FileEntry>>>>,
}

impl<'a> Folders<'a> {
    pub fn new(site: &'a MirrorSite) -> Self {
        Self {
            site,
            shards: Mutex::default(),
        }
    }

    pub fn at(&self, path: &str) -> Location {
        self.site.folder.join(path)
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.at(path).file()?.is_some())
    }

    pub fn names(&self, folder: &str) -> Result<Vec<String>> {
        let folder = self.at(folder);
        folder.store.names(&folder.path)
    }

    /// Maps with as many calls under way as suit the store.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        call: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let threads = self.site.folder.store.requests_at_once();
        parallel::map(Threads::Waiting(threads), items, call)
    }

    /// Makes those that are missing, durably.
    pub fn make(&self, folders: &[&str]) -> Result<()> {
        for folder in folders {
            self.site.make_folder(&self.at(folder))?;
        }
        // A run that died may have made them without a sync.
        self.sync(["", ROOT, CHAIN].map(|folder| self.at(folder).path).into())
    }

    /// Makes files, or the names in folders, durable. A server has done so when it replies.
    fn sync(&self, paths: BTreeSet<String>) -> Result<()> {
        if self.site.is_on_disk() {
            let store = &self.site.folder.store;
            let paths = Vec::from_iter(paths);
            parallel::map(Threads::Waiting(DISK_THREADS), &paths, |path| {
                store.sync(path)
            })?;
        }
        Ok(())
    }

    /// Makes it durable that these files are there, or are gone.
    pub fn sync_names<'p>(&self, files: impl IntoIterator<Item = &'p str>) -> Result<()> {
        let folders: BTreeSet<&str> = files.into_iter().map(path::parent).collect();
        self.sync(folders.iter().map(|folder| self.at(folder).path).collect())
    }

    /// A name that no other run has, for a file of the version at `index`.
    pub fn draft_name(&self, index: u64) -> Location {
        let unique = self.site.folder.store.unique();
        self.at(&format!("{CHAIN}/{DRAFT}{index}-{unique:x}"))
    }

    /// Writes and syncs all at once, so that a version waits for the disk only a few times.
    pub fn draft(&self, index: u64, files: Vec<Rendered>) -> Result<Vec<Draft>> {
        let held = self.map(&files, |file| {
            if let Kind::Objects(_) = self.site.folder.store.kind() {
                return Ok(None);
            }
            let held = self.draft_name(index);
            held.write(&file.bytes)?;
            Ok(Some(held))
        })?;
        self.sync(
            held.iter()
                .flatten()
                .map(|held| held.path.clone())
                .collect(),
        )?;
        let drafts = files.into_iter().zip(held);
        Ok(drafts.map(|(file, held)| Draft { file, held }).collect())
    }

    /// Gives a draft its name, if that is free. Says whether the name now holds the draft's bytes.
    pub fn place(&self, draft: &Draft) -> Result<bool> {
        let target = self.at(&draft.file.path);
        let placed = match (&draft.held, target.store.kind()) {
            (Some(held), _) => target.store.rename(&held.path, &target.path),
            (None, Kind::Objects(objects)) => objects
                .put_if_absent(&target.path, draft.file.bytes.clone().into())
                .map(drop),
            (None, _) => unreachable!("only an object is placed without a draft"),
        };
        match placed {
            Err(error) if error.kind() == ErrorKind::Conflict => match target.read()? {
                Some(found) => Ok(found == draft.file.bytes),
                None => Err(error),
            },
            placed => placed.map(|()| true),
        }
    }

    /// A draft as a file of its own, even in an object store, to be moved over another.
    pub fn hold(&self, index: u64, draft: &Draft) -> Result<Location> {
        if let Some(held) = &draft.held {
            return Ok(held.clone());
        }
        let held = self.draft_name(index);
        held.write_once(&draft.file.bytes)?;
        Ok(held)
    }

    pub fn delete(&self, paths: &[String]) -> Result<()> {
        let store = &self.site.folder.store;
        self.map(paths, |path| store.remove(&self.at(path).path))?;
        Ok(())
    }
}
