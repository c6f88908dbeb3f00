use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Result, Sink, Source};

use super::disk::{Disk, Inode};
use super::{MemoryStore, Shared};
use crate::{Entry, Kind, Locking, NewFile, Sharing, Stat, Store, changed};

impl Shared {
    fn on_disk<T>(
        &self,
        action: &str,
        path: &str,
        run: impl FnOnce(&mut Disk) -> Result<T>,
    ) -> Result<T> {
        self.operate(action, path, |machine| run(&mut machine.disk))
    }
}

impl Store for MemoryStore {
    fn kind(&self) -> Kind<'_> {
        if self.0.is_served {
            Kind::Hdfs
        } else {
            Kind::Disk
        }
    }

    fn origin(&self) -> &str {
        if self.0.is_served {
            "hdfs://memory"
        } else {
            ""
        }
    }

    fn requests_at_once(&self) -> usize {
        if self.0.is_served && self.0.network.is_none() {
            4
        } else {
            1
        }
    }

    fn unique(&self) -> u128 {
        self.0.machine().disk.tick().into()
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        self.0.on_disk("list", folder, |disk| {
            let entry = |(name, inode): (&str, Inode)| Entry {
                name: name.to_owned(),
                stat: disk.stat(inode),
                is_link: false,
                modified: None,
            };
            Ok(disk
                .find_folder(folder)
                .map(|folder| disk.children(folder).map(entry).collect()))
        })
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>> {
        self.0.on_disk("look at", path, |disk| {
            Ok(disk.find(path).map(|inode| disk.stat(inode)))
        })
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        Arc::new(Reading {
            shared: self.0.clone(),
            path: path.to_owned(),
            stat: stat.clone(),
        })
    }

    fn create(&self, path: &str, like: Option<&str>) -> Result<Box<dyn NewFile>> {
        let inode = self.0.on_disk("create", path, |disk| {
            like.map(|like| disk.existing(like)).transpose()?;
            disk.create_file(path)
        })?;
        Ok(Box::new(Writing {
            shared: self.0.clone(),
            path: path.to_owned(),
            inode,
            buffer: Vec::new(),
        }))
    }

    fn create_folder(&self, path: &str, like: Option<&str>) -> Result<bool> {
        self.0.on_disk("create the folder", path, |disk| {
            like.map(|like| disk.existing(like)).transpose()?;
            if disk.find(path).is_some() {
                Ok(false)
            } else {
                disk.create_folder(path).map(|_| true)
            }
        })
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        if !self.0.is_served {
            return self
                .0
                .on_disk("link", from, |disk| disk.link(disk.existing(from)?, to));
        }
        let bytes = self.read(from)?.ok_or_else(|| changed(from))?;
        let mut copy = self.create(to, Some(from))?;
        copy.write(&bytes)?;
        copy.finish().map(drop)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.0.on_disk("rename", from, |disk| {
            disk.require_free(to).and_then(|()| disk.replace(from, to))
        })
    }

    fn replace(&self, from: &str, to: &str) -> Result<()> {
        self.0
            .on_disk("rename", from, |disk| disk.replace(from, to))
    }

    fn can_rename(&self, from: &str, to: &str) -> Result<bool> {
        self.0.on_disk("write in", to, |disk| {
            disk.existing(from).and(disk.existing(to)).map(|_| true)
        })
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.0
            .on_disk("delete", path, |disk| match disk.find(path) {
                Some(inode) if disk.stat(inode).is_folder => {
                    Err(Error::refused(format_args!("{path} is a folder")))
                }
                Some(_) => disk.unlink(path),
                None => Ok(()),
            })
    }

    fn remove_folder(&self, path: &str) -> Result<()> {
        self.0.on_disk("delete", path, |disk| {
            let is_empty = disk
                .find_folder(path)
                .is_some_and(|folder| disk.children(folder).next().is_none());
            if is_empty { disk.unlink(path) } else { Ok(()) }
        })
    }

    fn sync(&self, path: &str) -> Result<()> {
        if self.0.is_served {
            return Ok(());
        }
        self.0.on_disk("sync", path, |disk| {
            disk.find(path)
                .into_iter()
                .for_each(|inode| disk.sync(inode));
            Ok(())
        })
    }

    fn try_lock(&self, folder: &str, sharing: Sharing) -> Result<Locking> {
        // The operation only looks, so that a failed one leaves no lock that nobody could release.
        let (found, number) = self.0.operate("lock", folder, |machine| {
            Ok((machine.disk.find_folder(folder), machine.operations))
        })?;
        let Some(inode) = found else {
            return Ok(Locking::NoFolder);
        };
        let mut machine = self.0.machine();
        if machine
            .locks
            .values()
            .any(|&(held, how)| held == inode && [how, sharing].contains(&Sharing::Exclusive))
        {
            return Ok(Locking::Busy);
        }
        machine.locks.insert(number, (inode, sharing));
        Ok(Locking::Held(Box::new(Holding {
            shared: self.0.clone(),
            number,
        })))
    }
}

struct Holding {
    shared: Shared,
    number: u64,
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.shared.machine().locks.remove(&self.number);
    }
}

struct Reading {
    shared: Shared,
    path: String,
    stat: Stat,
}

impl Source for Reading {
    fn name(&self) -> &str {
        &self.path
    }

    fn size(&self) -> u64 {
        self.stat.size
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        self.shared.on_disk("read", &self.path, |disk| {
            let inode = disk
                .find(&self.path)
                .filter(|&inode| disk.stat(inode) == self.stat);
            let bytes = inode
                .and_then(|inode| disk.bytes(inode))
                .ok_or_else(|| changed(&self.path))?;
            Ok(Bytes::copy_from_slice(
                &bytes[range.start as usize..range.end as usize],
            ))
        })
    }
}

/// Small, so that even a test's files are written in several operations.
const BUFFER: usize = 1024;

struct Writing {
    shared: Shared,
    path: String,
    inode: Inode,
    buffer: Vec<u8>,
}

impl Writing {
    fn flush(&mut self) -> Result<Stat> {
        let bytes = std::mem::take(&mut self.buffer);
        self.shared.on_disk("write", &self.path, |disk| {
            disk.append(self.inode, &bytes);
            Ok(disk.stat(self.inode))
        })
    }
}

impl Sink for Writing {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER {
            self.flush().map(drop)
        } else {
            Ok(())
        }
    }
}

impl NewFile for Writing {
    fn finish(mut self: Box<Self>) -> Result<Stat> {
        self.flush()
    }
}
