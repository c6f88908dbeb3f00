//! The disk in memory, served as an object store.

use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Result, Sink, Source};

use super::disk::Disk;
use super::{Machine, MemoryStore};
use crate::{Entry, Objects, Stat, Store, Upload, UploadOptions, changed, path};

pub struct MemoryBucket {
    pub disk: MemoryStore,
    pub origin: String,
    pub honours_conditions: bool,
}

/// The key and the bytes of an upload that is neither completed nor aborted.
pub type Pending = (String, Vec<u8>);

fn object(disk: &Disk, path: &str) -> Option<(Stat, Bytes)> {
    let inode = disk.find(path)?;
    Some((disk.stat(inode), Bytes::copy_from_slice(disk.bytes(inode)?)))
}

impl MemoryBucket {
    fn request<T>(
        &self,
        action: &str,
        path: &str,
        run: impl FnOnce(&mut Machine) -> Result<T>,
    ) -> Result<T> {
        self.disk.0.operate(action, path, run)
    }
}

impl Objects for MemoryBucket {
    fn origin(&self) -> &str {
        &self.origin
    }

    fn requests_at_once(&self) -> usize {
        self.disk.requests_at_once()
    }

    fn unique(&self) -> u128 {
        self.disk.unique()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        Ok(self.disk.list(folder)?.unwrap_or_default())
    }

    fn has_folder(&self, folder: &str) -> Result<bool> {
        self.request("look in", folder, |machine| {
            Ok(machine.disk.find_folder(folder).is_some())
        })
    }

    fn head(&self, path: &str) -> Result<Option<Stat>> {
        Ok(self.disk.stat(path)?.filter(|stat| !stat.is_folder))
    }

    fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.request("read", path, |machine| {
            Ok(object(&machine.disk, path).map(|(_, bytes)| bytes))
        })
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        self.disk.open(path, stat)
    }

    fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<Stat> {
        self.request("create", path, |machine| {
            if self.honours_conditions {
                machine.disk.require_free(path)?;
            }
            Ok(machine.disk.put(path, &bytes))
        })
    }

    fn copy(&self, from: &str, _stat: &Stat, to: &str) -> Result<Option<Stat>> {
        self.request("copy", from, |machine| {
            let (_, bytes) = object(&machine.disk, from).ok_or_else(|| changed(from))?;
            Ok(Some(machine.disk.put(to, &bytes)))
        })
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.request("delete", path, |Machine { disk, .. }| {
            if object(disk, path).is_some() {
                disk.unlink(path)?;
            }
            // A folder is there only while it holds an object.
            for folder in path::ancestors(path).filter(|folder| *folder != "/") {
                if disk
                    .find_folder(folder)
                    .is_some_and(|inode| disk.children(inode).next().is_none())
                {
                    disk.unlink(folder)?;
                }
            }
            Ok(())
        })
    }

    fn start_upload_with(&self, path: &str, _: &UploadOptions) -> Result<Box<dyn Upload>> {
        let id = self.request("start the upload of", path, |machine| {
            let id = machine.disk.tick().to_string();
            machine
                .uploads
                .insert(id.clone(), (path.to_owned(), Vec::new()));
            Ok(id)
        })?;
        Ok(Box::new(Uploading {
            shared: self.disk.0.clone(),
            path: path.to_owned(),
            id,
            bytes: Vec::new(),
        }))
    }

    fn complete_upload(&self, path: &str, id: &str, _parts: &[String]) -> Result<()> {
        self.request("complete", path, |machine| {
            let (_, bytes) = machine
                .uploads
                .remove(id)
                .filter(|(key, _)| key == path)
                .ok_or_else(|| gone(path))?;
            machine.disk.put(path, &bytes);
            Ok(())
        })
    }

    fn abort_upload(&self, path: &str, id: &str) -> Result<()> {
        self.request("abort", path, |machine| {
            machine.uploads.remove(id);
            Ok(())
        })
    }
}

struct Uploading {
    shared: super::Shared,
    path: String,
    id: String,
    bytes: Vec<u8>,
}

impl Sink for Uploading {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

impl Upload for Uploading {
    fn id(&self) -> &str {
        &self.id
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>> {
        let Self {
            shared,
            path,
            id,
            bytes,
        } = *self;
        shared.operate("upload", &path, |machine| {
            machine.uploads.get_mut(&id).ok_or_else(|| gone(&path))?.1 = bytes;
            Ok(vec!["only".to_owned()])
        })
    }
}

fn gone(path: &str) -> Error {
    Error::conflict(format_args!("there is no such upload of {path}"))
}
