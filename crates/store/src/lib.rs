//! Where keepone reads and writes files.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod bucket;
mod local;
mod location;
mod objects;
pub mod path;
#[cfg(feature = "testing")]
pub mod testing;

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use keepone_base::{Error, Result, Sink, Source};
use serde::{Deserialize, Serialize};

pub use bucket::Bucket;
pub use local::LocalStore;
pub use location::Location;
pub use objects::{Attributes, Objects, Upload, UploadOptions};

const REQUESTS_AT_ONCE: usize = 32;

/// A name that no file has. Asking to delete it shows whether a folder's files may be deleted.
pub const PROBE: &str = ".keepone-probe";

/// A file system. Paths are absolute and separated by `/`.
///
/// No change is sure to outlast a power cut until [`Store::sync`] covers it. A name that is taken
/// when it should be free, or gone when it should be there, gives a conflict.
pub trait Store: Send + Sync {
    fn kind(&self) -> Kind<'_>;

    /// What goes before a path to make it a URL, such as `hdfs://host:8020`. Empty for the local disk.
    fn origin(&self) -> &str;

    /// How many calls are worth having under way together.
    fn requests_at_once(&self) -> usize {
        if matches!(self.kind(), Kind::Disk) {
            1
        } else {
            REQUESTS_AT_ONCE
        }
    }

    /// A number that no other run draws. Only a simulation has reason to choose it.
    fn unique(&self) -> u128 {
        random()
    }

    /// One level of a folder, sorted by name, or `None` if there is no such folder.
    ///
    /// Symbolic links are followed. What is neither a file nor a folder, or has a name that is not
    /// UTF-8, is refused, unless it is hidden and so left out.
    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>>;

    /// The UTF-8 names in a folder, sorted; none if there is no such folder. Cheaper than a listing.
    fn names(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self
            .list(folder)?
            .into_iter()
            .flatten()
            .map(|entry| entry.name)
            .collect())
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>>;

    /// As [`Store::stat`], but an object store spares the request that would find a folder.
    fn file(&self, path: &str) -> Result<Option<Stat>> {
        self.stat(path)
    }

    /// The inode of a file on a disk. Other stores give `None`, without a request.
    ///
    /// It tells apart two files of one size and time, which [`Stat`] cannot. It is no part of a
    /// `Stat`, because the log keeps those, and a copied table has other inodes.
    fn inode(&self, _path: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    /// The whole of a small file, if it is there.
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        self.stat(path)?
            .map(|stat| self.open(path, &stat).read(0..stat.size))
            .transpose()
    }

    /// Does no I/O. A read gives a conflict if the file is no longer the one that `stat` describes.
    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source>;

    /// Starts a file under a free name, with the permissions of the file `like`.
    fn create(&self, path: &str, like: Option<&str>) -> Result<Box<dyn NewFile>>;

    /// As [`Store::create`], for a file that will be renamed to `destination`, whose folder may be
    /// missing. HDFS fixes a file's erasure coding by the folder in which it is created.
    fn create_for(
        &self,
        path: &str,
        _destination: &str,
        like: Option<&str>,
    ) -> Result<Box<dyn NewFile>> {
        self.create(path, like)
    }

    /// Makes one folder, with the permissions of the folder `like`. False if the name was taken.
    fn create_folder(&self, path: &str, like: Option<&str>) -> Result<bool>;

    /// Gives a file a second, free name. Where that takes a copy, the copy has the file's attributes,
    /// is synced, and has had its size checked. Only a local disk keeps the [`Stat`].
    fn link(&self, from: &str, to: &str) -> Result<()>;

    /// As [`Store::link`], for a name that will be renamed to `destination`. See [`Store::create_for`].
    fn link_for(&self, from: &str, to: &str, _destination: &str) -> Result<()> {
        self.link(from, to)
    }

    /// Moves a file or a folder to a free name, in one step. An object store refuses.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Moves a file over another, in one step. An object store copies it, and then deletes it.
    fn replace(&self, from: &str, to: &str) -> Result<()>;

    /// Whether files can be renamed from one folder into the other. Fails if `to` is not writable.
    fn can_rename(&self, from: &str, to: &str) -> Result<bool>;

    /// Fails unless this user may delete files in `folder`, and may delete or rename away each of
    /// `files`, which are names in it. Changes nothing. A missing folder passes.
    ///
    /// A commit asks before its commit point, since afterwards it could neither finish nor go back.
    fn require_removable(&self, _folder: &str, _files: &[(&str, &Stat)]) -> Result<()> {
        Ok(())
    }

    /// Fails unless this user may create files in `folder`, or could make it if it is missing.
    /// Leaves nothing behind, so a dry run may ask.
    fn require_writable(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Deletes a file, if it is there.
    fn remove(&self, path: &str) -> Result<()>;

    /// Deletes a folder, if it is there and empty.
    fn remove_folder(&self, path: &str) -> Result<()>;

    /// Makes a file's contents, or the names in a folder, durable. A missing path needs nothing.
    /// A server has done so by the time that it replies.
    fn sync(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// Tries for an advisory lock on a folder, which ends with its holder's process at the latest.
    fn try_lock(&self, folder: &str, _sharing: Sharing) -> Result<Locking> {
        Err(Error::refused(format_args!(
            "cannot lock {}{folder}: only a local disk has locks",
            self.origin()
        )))
    }
}

/// What a store gives a commit to rest on.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// Locks, hard links and atomic renames.
    Disk,
    /// Atomic renames.
    Hdfs,
    /// Create-if-absent, and uploads that complete once.
    Objects(&'a dyn Objects),
}

/// A file being written. Dropped unfinished, it stays, with any part of its bytes.
pub trait NewFile: Sink {
    /// Hands over the last bytes, without waiting for the disk.
    fn finish(self: Box<Self>) -> Result<Stat>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub stat: Stat,
    /// Whether it is a symbolic link. `stat` is then its target's.
    pub is_link: bool,
    /// When a file was last written, by its store's clock.
    pub modified: Option<SystemTime>,
}

/// Tells one version of a file from another. For a folder, `size` is 0 and `version` is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub is_folder: bool,
    pub size: u64,
    /// On disk, the modification time in nanoseconds. It survives a rename, a link and `cp -a`.
    /// On HDFS, the modification time; in an object store, the ETag.
    pub version: String,
}

impl Stat {
    pub const FOLDER: Self = Self {
        is_folder: true,
        size: 0,
        version: String::new(),
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    Exclusive,
}

/// The outcome of [`Store::try_lock`].
pub enum Locking {
    Held(Lock),
    Busy,
    NoFolder,
}

/// Holds a lock until it is dropped.
pub type Lock = Box<dyn Send + Sync>;

fn random() -> u128 {
    uuid::Uuid::new_v4().as_u128()
}

/// `folder` if it exists, or else the nearest folder above it that does.
pub fn nearest_folder<'a>(store: &dyn Store, folder: &'a str) -> Result<&'a str> {
    for candidate in [folder].into_iter().chain(path::ancestors(folder)) {
        match store.stat(candidate)? {
            Some(stat) if stat.is_folder => return Ok(candidate),
            Some(_) => {
                return Err(Error::refused(format_args!(
                    "{}{candidate} is a file, where a folder is needed",
                    store.origin()
                )));
            }
            None => {}
        }
    }
    Err(Error::refused(format_args!(
        "no part of the path {}{folder} exists",
        store.origin()
    )))
}

/// Fails unless the copy at the URL `copy` is there, with the size of its original.
///
/// The original is deleted later, on the strength of the copy.
pub fn require_whole_copy(copy: &str, found: Option<&Stat>, original: &Stat) -> Result<()> {
    let fault = match found {
        Some(found) if found.size == original.size => return Ok(()),
        Some(found) => format!("has {} bytes instead of {}", found.size, original.size),
        None => "is not there".to_owned(),
    };
    let message = format_args!("the copy {copy} {fault}, though the server reported no failure");
    Err(Error::storage(message).in_file(copy))
}

/// The conflict for a file that is no longer the one that was listed.
pub fn changed(path: &str) -> Error {
    Error::conflict(format_args!(
        "another program changed or removed {path} during this run"
    ))
    .in_file(path)
}
