use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Result, Sink, Source};

use crate::{Entry, REQUESTS_AT_ONCE, Stat, random};

/// What an object has beside its bytes, and hands on to one that is written in its place: its
/// encryption, tags, storage class and the like. The names are its store's.
pub type Attributes = BTreeMap<String, String>;

/// The requests of one bucket of an object store. [`crate::Bucket`] makes a [`crate::Store`] of them.
///
/// A path is `/` and then the key, as it is stored. A file's version is the same from a listing and
/// from [`Objects::head`]. Calls block, and come from many threads at once. Any may be sent again.
pub trait Objects: Send + Sync {
    /// Such as `s3://bucket`, with no secret in it.
    fn origin(&self) -> &str;

    /// As [`crate::Store::requests_at_once`].
    fn requests_at_once(&self) -> usize {
        REQUESTS_AT_ONCE
    }

    /// As [`crate::Store::unique`].
    fn unique(&self) -> u128 {
        random()
    }

    /// The objects and the prefixes directly in a folder, in any order, without the folder's own placeholder.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// Whether any key begins with `folder/`, at the cost of one request however many do.
    fn has_folder(&self, folder: &str) -> Result<bool>;

    fn head(&self, path: &str) -> Result<Option<Stat>>;

    /// The attributes of this version of an object. Refuses if it has one that can be neither kept
    /// nor dropped. Asking again about the same version costs no request.
    fn attributes(&self, _path: &str, _stat: &Stat) -> Result<Attributes> {
        Ok(Attributes::new())
    }

    /// The whole of an object.
    fn get(&self, path: &str) -> Result<Option<Bytes>>;

    /// As [`crate::Store::open`].
    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source>;

    /// One conditional request. A conflict if the key is taken, be it by an earlier try of this call.
    fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<Stat>;

    /// Copies an object of at most 5 GiB on the server, with its attributes, over whatever is there.
    /// Gives what is at `to` afterwards. A conflict if `from` is gone.
    fn copy(&self, from: &str, stat: &Stat, to: &str) -> Result<Option<Stat>>;

    /// As [`crate::Store::require_removable`].
    fn require_removable(&self, _folder: &str, _files: &[(&str, &Stat)]) -> Result<()> {
        Ok(())
    }

    /// As [`crate::Store::require_writable`].
    fn require_writable(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Deletes an object, if it is there.
    fn delete(&self, path: &str) -> Result<()>;

    /// Deletes an empty folder, in a store that has real ones. It never deletes an object in it.
    fn remove_folder(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Starts a multipart upload. Nothing shows at `path` until it is completed.
    fn start_upload_with(&self, path: &str, options: &UploadOptions) -> Result<Box<dyn Upload>>;

    /// As [`Objects::start_upload_with`], for an object that takes its bucket's defaults.
    fn start_upload(&self, path: &str) -> Result<Box<dyn Upload>> {
        self.start_upload_with(path, &UploadOptions::default())
    }

    /// Makes the object appear, whichever process uploaded it. An upload does so once at most: after
    /// that, or after an abort, this changes nothing, and gives a conflict or success.
    fn complete_upload(&self, path: &str, id: &str, parts: &[String]) -> Result<()>;

    /// Deletes the parts of an upload, if they are there. A completed object stays.
    fn abort_upload(&self, path: &str, id: &str) -> Result<()>;
}

#[derive(Default)]
pub struct UploadOptions {
    pub attributes: Attributes,
    /// At most so many of its bytes will be copies of another object's, which the server might make.
    pub may_copy: u64,
}

/// A multipart upload. It cuts what it is given into parts. Dropping it does not abort it.
pub trait Upload: Sink {
    fn id(&self) -> &str;

    /// Sends the last part, which may be empty if it is the only one, and gives the names of all.
    fn finish(self: Box<Self>) -> Result<Vec<String>>;
}
