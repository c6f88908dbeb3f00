//! An object store as a file system. A folder is there while it holds an object.

use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Result, Sink, Source};

use crate::{
    Entry, Kind, NewFile, Objects, Stat, Store, Upload, UploadOptions, changed, require_whole_copy,
};

/// The most that S3 copies in one request.
const LARGEST_COPY: u64 = 5 << 30;

/// A file of up to this size is written in one request.
const LARGEST_PUT: usize = 8 << 20;

pub struct Bucket(pub Arc<dyn Objects>);

impl Bucket {
    fn copy(&self, from: &str, to: &str) -> Result<()> {
        let objects = &*self.0;
        let url = |path| format!("{}{path}", objects.origin());
        let stat = objects.head(from)?.ok_or_else(|| changed(&url(from)))?;
        if stat.size > LARGEST_COPY {
            return copy_through(objects, from, &stat, objects, to);
        }
        let copy = objects.copy(from, &stat, to)?;
        let checked = require_whole_copy(&url(to), copy.as_ref(), &stat);
        // The server is not at fault if the original was replaced meanwhile.
        if checked.is_err() && objects.head(from)?.as_ref() != Some(&stat) {
            return Err(changed(&url(from)));
        }
        checked
    }
}

/// Copies an object and its attributes by an upload, where no single request can do it.
pub fn copy_through(
    source: &dyn Objects,
    from: &str,
    stat: &Stat,
    target: &dyn Objects,
    to: &str,
) -> Result<()> {
    let options = UploadOptions {
        attributes: source.attributes(from, stat)?,
        may_copy: stat.size,
    };
    let mut upload = target.start_upload_with(to, &options)?;
    if let Err(error) = upload.copy(&*source.open(from, stat), 0..stat.size) {
        abort(target, to, upload.id());
        return Err(error);
    }
    complete(target, to, upload)?;
    let url = format!("{}{to}", target.origin());
    require_whole_copy(&url, target.head(to)?.as_ref(), stat)
}

/// Makes an upload's object appear, or else gives its parts up.
fn complete(objects: &dyn Objects, path: &str, upload: Box<dyn Upload>) -> Result<()> {
    let id = upload.id().to_owned();
    upload
        .finish()
        .and_then(|parts| objects.complete_upload(path, &id, &parts))
        .inspect_err(|_| abort(objects, path, &id))
}

/// For an upload that has failed already: that failure is the one to report.
fn abort(objects: &dyn Objects, path: &str, id: &str) {
    if let Err(error) = objects.abort_upload(path, id) {
        tracing::warn!(%error, "the parts of a failed upload stay in the bucket");
    }
}

impl Store for Bucket {
    fn kind(&self) -> Kind<'_> {
        Kind::Objects(&*self.0)
    }

    fn origin(&self) -> &str {
        self.0.origin()
    }

    fn requests_at_once(&self) -> usize {
        self.0.requests_at_once()
    }

    fn unique(&self) -> u128 {
        self.0.unique()
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let mut entries = self.0.list(folder)?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok((folder == "/" || !entries.is_empty()).then_some(entries))
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>> {
        if path == "/" {
            return Ok(Some(Stat::FOLDER));
        }
        match self.0.head(path)? {
            // Some programs mark a folder with an empty object of its name.
            Some(stat) if stat.size > 0 => Ok(Some(stat)),
            found => Ok(self.0.has_folder(path)?.then_some(Stat::FOLDER).or(found)),
        }
    }

    fn file(&self, path: &str) -> Result<Option<Stat>> {
        self.0.head(path)
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        self.0.get(path)
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        self.0.open(path, stat)
    }

    fn create(&self, path: &str, _like: Option<&str>) -> Result<Box<dyn NewFile>> {
        Ok(Box::new(NewObject {
            objects: self.0.clone(),
            path: path.to_owned(),
            start: Vec::new(),
            upload: None,
        }))
    }

    fn create_folder(&self, _path: &str, _like: Option<&str>) -> Result<bool> {
        Ok(false)
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        self.copy(from, to)
    }

    fn rename(&self, from: &str, _to: &str) -> Result<()> {
        Err(Error::refused(format_args!(
            "cannot rename {}{from}: an object store has no renames",
            self.origin()
        )))
    }

    fn replace(&self, from: &str, to: &str) -> Result<()> {
        self.copy(from, to)?;
        self.0.delete(from)
    }

    fn can_rename(&self, _from: &str, _to: &str) -> Result<bool> {
        Ok(false)
    }

    fn require_removable(&self, folder: &str, files: &[(&str, &Stat)]) -> Result<()> {
        self.0.require_removable(folder, files)
    }

    fn require_writable(&self, folder: &str) -> Result<()> {
        self.0.require_writable(folder)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.0.delete(path)
    }

    fn remove_folder(&self, path: &str) -> Result<()> {
        self.0.remove_folder(path)
    }
}

struct NewObject {
    objects: Arc<dyn Objects>,
    path: String,
    /// Its bytes, until they are too many for one request.
    start: Vec<u8>,
    upload: Option<Box<dyn Upload>>,
}

impl Sink for NewObject {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(upload) = &mut self.upload {
            return upload.write(bytes);
        }
        self.start.extend_from_slice(bytes);
        if self.start.len() <= LARGEST_PUT {
            return Ok(());
        }
        self.upload
            .insert(self.objects.start_upload(&self.path)?)
            .write(&std::mem::take(&mut self.start))
    }
}

impl NewFile for NewObject {
    fn finish(mut self: Box<Self>) -> Result<Stat> {
        let Some(upload) = self.upload.take() else {
            return self
                .objects
                .put_if_absent(&self.path, std::mem::take(&mut self.start).into());
        };
        complete(&*self.objects, &self.path, upload)?;
        self.objects
            .head(&self.path)?
            .ok_or_else(|| changed(&self.path))
    }
}

impl Drop for NewObject {
    fn drop(&mut self) {
        if let Some(upload) = &self.upload {
            abort(&*self.objects, &self.path, upload.id());
        }
    }
}
