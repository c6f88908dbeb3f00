//! New files, kept out of sight until a commit publishes them.
//!
//! On a disk and on HDFS, a staged file is a file in the workspace. In an object store, it is an
//! upload to its final key that has not been completed.

use std::ops::Range;
use std::sync::Arc;

use keepone_base::{CopyStep, Error, Result, Sink, Source};
use keepone_store::{
    Attributes, Kind, Location, NewFile, Objects, Stat, Upload, UploadOptions, changed,
};
use serde::{Deserialize, Serialize};

use crate::file_steps::{FileRecord, TableFile, UploadParts};
use crate::folders::remove_file;
use crate::outcome::{ignore, uncommitted};
use crate::workspace::{RETIRED, STAGED, UPLOAD, Workspace};

/// How much of a file may gather in memory before the disk is put to work on it.
const WRITE_BACK: u64 = 8 << 20;

/// Writes files for one session's commit, in its process or in another.
#[derive(Clone)]
pub struct Stager {
    workspace: Arc<Workspace>,
}

impl Stager {
    pub(crate) fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace }
    }

    /// Starts the file that is to be `path` in the table, with the permissions and other
    /// attributes of `like`.
    pub fn stage(&self, path: &str, like: Option<&TableFile>) -> Result<Staging> {
        self.start(path, like, 0)
    }

    /// As [`Self::stage`], for a file that takes the place of `old`, and so may copy much of it.
    pub fn stage_successor(&self, path: &str, old: &TableFile) -> Result<Staging> {
        self.start(path, Some(old), old.stat.size)
    }

    fn start(&self, path: &str, like: Option<&TableFile>, may_copy: u64) -> Result<Staging> {
        let table = &self.workspace.table;
        let staging = match table.store.kind() {
            Kind::Objects(objects) => {
                let attributes = match like {
                    Some(file) => table.join(&file.path).attributes(&file.stat),
                    None => Ok(Attributes::new()),
                };
                attributes.and_then(|attributes| {
                    let options = UploadOptions {
                        attributes,
                        may_copy,
                    };
                    self.start_upload(objects, path, &options)
                })
            }
            Kind::Disk | Kind::Hdfs => self.start_file(path, like),
        };
        staging.map_err(uncommitted)
    }

    fn start_upload(
        &self,
        objects: &dyn Objects,
        path: &str,
        options: &UploadOptions,
    ) -> Result<Staging> {
        let slot = self.slot(UPLOAD);
        let workspace = &self.workspace;
        let upload = workspace.start_upload(objects, path, options, &slot.name)?;
        Ok(Staging::new(slot, Target::Upload(upload, path.to_owned())))
    }

    fn start_file(&self, path: &str, like: Option<&TableFile>) -> Result<Staging> {
        let table = &self.workspace.table;
        let slot = self.slot(STAGED);
        let destination = table.join(path).path;
        let like = like.map(|file| table.join(&file.path).path);
        let store = &table.store;
        let file = store.create_for(&slot.file().path, &destination, like.as_deref())?;
        Ok(Staging::new(slot, Target::File(file)))
    }

    /// Keeps a file that the commit will replace or remove, which spares the session's process the copy.
    pub fn retire(&self, old: &TableFile) -> Result<Retired> {
        let held_as = self.workspace.fresh_name(RETIRED);
        self.workspace
            .retire(&old.path, &held_as)
            .map_err(uncommitted)?;
        Ok(Retired {
            file: old.clone(),
            held_as,
        })
    }

    /// A place for a plain file that must not outlast the session.
    pub fn scratch(&self, name: &str) -> Location {
        self.workspace.folder.join(&format!("scratch-{name}"))
    }

    /// Stages a retired file again, to be `path` in the table.
    pub(crate) fn restage(&self, retired: &Location, path: &str) -> Result<Staged> {
        let table = &self.workspace.table;
        if let Kind::Objects(objects) = table.store.kind() {
            let stat = stat_of(retired)?;
            let options = UploadOptions {
                attributes: retired.attributes(&stat)?,
                may_copy: stat.size,
            };
            let mut staging = self.start_upload(objects, path, &options)?;
            staging.copy(&*retired.store.open(&retired.path, &stat), 0..stat.size)?;
            return staging.finish();
        }
        let slot = self.slot(STAGED);
        let destination = table.join(path).path;
        retired
            .store
            .link_for(&retired.path, &slot.file().path, &destination)?;
        let stat = stat_of(&slot.file())?;
        Ok(slot.holding(stat, None))
    }

    /// Takes charge of a file that another process has staged.
    pub(crate) fn adopt(&self, file: StagedFile) -> Staged {
        let slot = Slot::new(&self.workspace, file.held_as.clone());
        Staged { slot, file }
    }

    fn slot(&self, prefix: &str) -> Slot {
        Slot::new(&self.workspace, self.workspace.fresh_name(prefix))
    }
}

fn stat_of(file: &Location) -> Result<Stat> {
    file.file()?.ok_or_else(|| changed(&file.to_string()))
}

/// A name in a workspace. On a disk its file is deleted with it, unless a commit took it. On a
/// server it waits for the end of the session, which deletes many at once.
struct Slot {
    workspace: Arc<Workspace>,
    name: String,
    /// Another process is now in charge of the file.
    is_handed_over: bool,
}

impl Slot {
    fn new(workspace: &Arc<Workspace>, name: String) -> Self {
        Self {
            workspace: workspace.clone(),
            name,
            is_handed_over: false,
        }
    }

    fn file(&self) -> Location {
        self.workspace.folder.join(&self.name)
    }

    fn is_on_disk(&self) -> bool {
        matches!(self.workspace.folder.store.kind(), Kind::Disk)
    }

    fn holding(self, stat: Stat, upload: Option<(String, UploadParts)>) -> Staged {
        let file = StagedFile {
            held_as: self.name.clone(),
            stat,
            upload,
            note: None,
        };
        Staged { slot: self, file }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.is_on_disk() && !self.is_handed_over && !self.workspace.is_sealed() {
            let removed = remove_file(&self.file());
            ignore(removed, "a staged file will go with its workspace");
        }
    }
}

/// A new file being written.
pub struct Staging {
    target: Target,
    slot: Slot,
    size: u64,
    /// The bytes written since the disk was last put to work.
    unsynced: u64,
}

enum Target {
    File(Box<dyn NewFile>),
    /// With its path in the table.
    Upload(Box<dyn Upload>, String),
}

impl Staging {
    fn new(slot: Slot, target: Target) -> Self {
        Self {
            target,
            slot,
            size: 0,
            unsynced: 0,
        }
    }

    /// Closes the file. It is synced in the background, and the commit waits for that.
    pub fn finish(self) -> Result<Staged> {
        let slot = self.slot;
        match self.target {
            Target::File(file) => {
                let stat = file.finish().map_err(uncommitted)?;
                if slot.is_on_disk() {
                    slot.workspace.syncer.start(&slot.file().path);
                }
                Ok(slot.holding(stat, None))
            }
            Target::Upload(upload, path) => {
                let parts = UploadParts {
                    id: upload.id().to_owned(),
                    parts: upload.finish().map_err(uncommitted)?,
                };
                // It gets a version when it is completed.
                let stat = Stat {
                    is_folder: false,
                    size: self.size,
                    version: String::new(),
                };
                Ok(slot.holding(stat, Some((path, parts))))
            }
        }
    }
}

impl Sink for Staging {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.target {
            Target::File(file) => file.write(bytes),
            Target::Upload(upload, _) => upload.write(bytes),
        };
        written.map_err(uncommitted)?;
        self.size += bytes.len() as u64;
        self.unsynced += bytes.len() as u64;
        if self.unsynced >= WRITE_BACK && self.slot.is_on_disk() {
            self.unsynced = 0;
            let syncer = &self.slot.workspace.syncer;
            syncer.start_early(&self.slot.file().path);
        }
        Ok(())
    }

    fn copy_on_server(&mut self, source: &dyn Source, range: Range<u64>) -> Result<CopyStep> {
        let step = match &mut self.target {
            Target::File(file) => file.copy_on_server(source, range),
            Target::Upload(upload, _) => upload.copy_on_server(source, range),
        };
        let step = step.map_err(uncommitted)?;
        self.size += step.copied();
        Ok(step)
    }
}

/// A finished new file. It is deleted unless a commit takes it.
pub struct Staged {
    slot: Slot,
    file: StagedFile,
}

impl Staged {
    pub fn size(&self) -> u64 {
        self.file.size()
    }

    /// Attaches what the file's writer knows of it, for the process that commits. An upload cannot
    /// be read before it is published. The log does not keep it.
    pub fn with_note(mut self, note: Option<String>) -> Self {
        self.file.note = note;
        self
    }

    pub fn note(&self) -> Option<&str> {
        self.file.note.as_deref()
    }

    /// Makes the file durable, and describes it for [`crate::Session::adopt`].
    pub fn hand_over(mut self) -> Result<StagedFile> {
        self.slot.workspace.syncer.wait().map_err(uncommitted)?;
        self.slot.is_handed_over = true;
        Ok(self.file)
    }

    /// What the log says of this file, if it is to be `path` in the table.
    pub(crate) fn record(&self, path: &str) -> Result<FileRecord> {
        let file = &self.file;
        let mut record = FileRecord::new(path.to_owned(), &file.stat, file.held_as.clone());
        if let Some((uploaded_as, parts)) = &file.upload {
            // An upload cannot be given another key.
            if uploaded_as != path {
                return Err(Error::refused(format_args!(
                    "cannot commit '{path}': it was uploaded as '{uploaded_as}'"
                )));
            }
            record.upload = Some(parts.clone());
        }
        Ok(record)
    }
}

/// A file that another process has staged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    held_as: String,
    stat: Stat,
    /// The path in the table that it was uploaded to, and how to complete it.
    upload: Option<(String, UploadParts)>,
    note: Option<String>,
}

impl StagedFile {
    pub fn size(&self) -> u64 {
        self.stat.size
    }
}

/// A file of the table that another process has retired.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retired {
    pub(crate) file: TableFile,
    pub(crate) held_as: String,
}
