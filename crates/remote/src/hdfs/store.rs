use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use hdfs_native::HdfsError;
use keepone_base::{Result, Source};
use keepone_store::{
    Entry, Kind, NewFile, Stat, Store, changed, nearest_folder, path, require_whole_copy,
};

use super::failure::{if_present, is_exception, summary};
use super::name_node::CheckAccess;
use super::read::File;
use super::write::{Template, Writer};
use super::{Connection, describe, permissions};

const STICKY: u16 = 0o1000;
const WRITE_AND_EXECUTE: u32 = 0o3;

pub struct Hdfs(pub Arc<Connection>);

impl Hdfs {
    fn move_to(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let moved = self.0.call(self.0.client.rename(from, to, overwrite));
        moved.map_err(
            self.0
                .failed(&format!("rename {} to", self.0.url(from)), to),
        )
    }

    /// A copy with all the attributes of its original. `home` is as in [`Template`].
    fn copy(&self, from: &str, to: &str, home: Option<&str>) -> Result<()> {
        let stat = self.stat(from)?.ok_or_else(|| changed(&self.0.url(from)))?;
        let template = Template {
            model: Some(from),
            has_models_policies: true,
            home,
        };
        let mut copy: Box<dyn NewFile> = Box::new(Writer::create(&self.0, to, &template)?);
        copy.copy(&*self.open(from, &stat), 0..stat.size)?;
        require_whole_copy(&self.0.url(to), Some(&copy.finish()?), &stat)
    }

    fn require_write_access(&self, folder: &str) -> Result<()> {
        let request = CheckAccess {
            path: folder.to_owned(),
            rights: WRITE_AND_EXECUTE,
        };
        let checked = self.0.call(self.0.name_node.call("checkAccess", &request));
        checked.map_err(self.0.failed("write in", folder))
    }
}

impl Store for Hdfs {
    fn kind(&self) -> Kind<'_> {
        Kind::Hdfs
    }

    fn origin(&self) -> &str {
        &self.0.origin
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let found = if_present(self.0.call(self.0.client.list_status(folder, false)))
            .map_err(self.0.failed("list", folder))?;
        // The listing of a file is that file.
        let Some(found) =
            found.filter(|found| found.first().is_none_or(|first| first.path != folder))
        else {
            return Ok(None);
        };
        let entry = |status: &hdfs_native::client::FileStatus| Entry {
            name: path::name(&status.path).to_owned(),
            stat: describe(status),
            is_link: false,
            modified: UNIX_EPOCH.checked_add(Duration::from_millis(status.modification_time)),
        };
        let mut entries: Vec<Entry> = found.iter().map(entry).collect();
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(entries))
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>> {
        self.0.stat(path)
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        Arc::new(File {
            connection: self.0.clone(),
            url: self.0.url(path),
            path: path.to_owned(),
            stat: stat.clone(),
        })
    }

    fn create(&self, path: &str, like: Option<&str>) -> Result<Box<dyn NewFile>> {
        let template = Template {
            model: like,
            ..Template::default()
        };
        Ok(Box::new(Writer::create(&self.0, path, &template)?))
    }

    fn create_for(
        &self,
        path: &str,
        destination: &str,
        like: Option<&str>,
    ) -> Result<Box<dyn NewFile>> {
        let folder = path::parent(destination);
        let template = Template {
            model: like,
            // An old partition may be kept cold, which says nothing of another.
            has_models_policies: like.is_some_and(|like| path::parent(like) == folder),
            home: Some(nearest_folder(self, folder)?),
        };
        Ok(Box::new(Writer::create(&self.0, path, &template)?))
    }

    /// HDFS does not say whether it made the folder, so two callers at once may both be told that it did.
    fn create_folder(&self, path: &str, like: Option<&str>) -> Result<bool> {
        if self.0.status(path)?.is_some() {
            return Ok(false);
        }
        match self
            .0
            .call(self.0.client.mkdirs(path, 0o777 & !self.0.umask, false))
        {
            Err(HdfsError::AlreadyExists(_)) => return Ok(false),
            made => made.map_err(self.0.failed("create the folder", path))?,
        }
        if let Some(like) = like {
            let model = self
                .0
                .status(like)?
                .ok_or_else(|| changed(&self.0.url(like)))?;
            permissions::copy(&self.0, &model, path)
                .map_err(self.0.failed("set the permissions of", path))?;
        }
        Ok(true)
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        self.copy(from, to, None)
    }

    fn link_for(&self, from: &str, to: &str, destination: &str) -> Result<()> {
        self.copy(
            from,
            to,
            Some(nearest_folder(self, path::parent(destination))?),
        )
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.move_to(from, to, false)
    }

    fn replace(&self, from: &str, to: &str) -> Result<()> {
        self.move_to(from, to, true)
    }

    /// Tries it, with a file that all readers ignore: it is hidden and empty.
    fn can_rename(&self, from: &str, to: &str) -> Result<bool> {
        let [here, there] = [from, to]
            .map(|folder| path::join(folder, &format!(".probe-{}", uuid::Uuid::new_v4())));
        self.create(&here, None)?.finish()?;
        let moved = self.0.call(self.0.client.rename(&here, &there, false));
        self.remove(if moved.is_ok() { &there } else { &here })?;
        match moved {
            // The folders are in two encryption zones, or in two name spaces of a federation.
            Err(cause) if is_exception(&cause, "IOException") => {
                tracing::debug!(from, to, cause = summary(&cause), "files cannot be renamed");
                Ok(false)
            }
            moved => moved.map(|()| true).map_err(self.0.failed("write in", to)),
        }
    }

    fn require_removable(&self, folder: &str, files: &[(&str, &Stat)]) -> Result<()> {
        let Some(status) = self.0.status(folder)? else {
            return Ok(());
        };
        self.require_write_access(folder)?;
        if status.permission & STICKY == 0 {
            return Ok(());
        }
        for (name, _) in files {
            let file = path::join(folder, name);
            // The name node checks the right to rename before it objects that the name is taken.
            match if_present(self.0.call(self.0.client.rename(&file, &file, false))) {
                Ok(_) | Err(HdfsError::AlreadyExists(_)) => {}
                Err(cause) => return Err(self.0.failed("delete", &file)(cause)),
            }
        }
        Ok(())
    }

    fn require_writable(&self, folder: &str) -> Result<()> {
        self.require_write_access(nearest_folder(self, folder)?)
    }

    fn remove(&self, path: &str) -> Result<()> {
        if_present(self.0.call(self.0.client.delete(path, false)))
            .map(drop)
            .map_err(self.0.failed("delete", path))
    }

    fn remove_folder(&self, path: &str) -> Result<()> {
        // One call deletes files and folders alike.
        if !self.stat(path)?.is_some_and(|stat| stat.is_folder) {
            return Ok(());
        }
        match if_present(self.0.call(self.0.client.delete(path, false))) {
            Err(cause) if !is_exception(&cause, "PathIsNotEmptyDirectoryException") => {
                Err(self.0.failed("delete", path)(cause))
            }
            _ => Ok(()),
        }
    }
}
