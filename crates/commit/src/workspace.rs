//! The folder of one attempt to commit: its staged files, and then its retired ones.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use keepone_base::{Error, ErrorKind, Result};
use keepone_store::{Kind, Location, Objects, Upload, UploadOptions, path};
use serde::{Deserialize, Serialize};

use crate::folders::Tree;
use crate::outcome::ignore;
use crate::requests;
use crate::syncer::Syncer;

/// How the names of staged files, of records of uploads, and of retired files begin.
pub const STAGED: &str = "new-";
pub const UPLOAD: &str = "upload-";
pub const RETIRED: &str = "old-";

pub struct Workspace {
    pub table: Location,
    pub folder: Location,
    pub syncer: Arc<Syncer>,
    /// Sets the names of one process apart from another's.
    process_tag: String,
    next_file: AtomicU64,
    /// Once set, the files belong to a log entry.
    is_sealed: AtomicBool,
    /// An object that this process has put here, with its bytes.
    own_object: OnceLock<(Location, Vec<u8>)>,
}

/// No listing shows an upload, so a record in the workspace lets another run abort it.
#[derive(Serialize, Deserialize)]
struct UploadRecord {
    path: String,
    id: String,
}

impl Workspace {
    pub fn new(table: Location, folder: Location, process_tag: String) -> Arc<Self> {
        Arc::new(Self {
            syncer: Syncer::new(folder.store.clone()),
            table,
            folder,
            process_tag,
            next_file: AtomicU64::new(0),
            is_sealed: AtomicBool::new(false),
            own_object: OnceLock::new(),
        })
    }

    /// What an entry calls this folder.
    pub fn name(&self) -> &str {
        path::name(&self.folder.path)
    }

    /// A name that no process has used in this folder.
    pub fn fresh_name(&self, prefix: &str) -> String {
        let number = self.next_file.fetch_add(1, Ordering::Relaxed);
        format!("{prefix}{}{number}", self.process_tag)
    }

    /// From now on the staged files must outlive this run, however it ends.
    pub fn seal(&self) {
        self.is_sealed.store(true, Ordering::SeqCst);
    }

    pub fn is_sealed(&self) -> bool {
        self.is_sealed.load(Ordering::SeqCst)
    }

    /// Starts an upload to `path` in the table, and records it under `record_name`.
    pub fn start_upload(
        &self,
        objects: &dyn Objects,
        path: &str,
        options: &UploadOptions,
        record_name: &str,
    ) -> Result<Box<dyn Upload>> {
        let path = self.table.join(path).path;
        let upload = objects.start_upload_with(&path, options)?;
        let record = UploadRecord {
            path,
            id: upload.id().to_owned(),
        };
        let bytes = serde_json::to_vec(&record).map_err(Error::storage)?;
        let file = self.folder.join(record_name);
        if let Err(error) = file.write_once(&bytes) {
            let aborted = objects.abort_upload(&record.path, &record.id);
            ignore(aborted, "an upload with no parts stays");
            return Err(error);
        }
        self.own_object.get_or_init(|| (file, bytes));
        Ok(upload)
    }

    /// Keeps the table's file at `path` under `name`. Where that takes a copy, the store checks it.
    pub fn retire(&self, path: &str, name: &str) -> Result<()> {
        self.table.join(path).link_to(&self.folder.join(name))
    }

    /// Some servers take the condition and ignore it. Two runs would then both believe that they
    /// had committed.
    pub fn require_create_if_absent(&self) -> Result<()> {
        if !matches!(self.folder.store.kind(), Kind::Objects(_)) {
            return Ok(());
        }
        let (probe, bytes) = match self.own_object.get() {
            Some(object) => object.clone(),
            None => {
                let probe = self.folder.join("probe");
                probe.write_once(&[])?;
                (probe, Vec::new())
            }
        };
        match probe.write(&bytes) {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            Err(error) => Err(error),
            Ok(_) => Err(Error::refused(format_args!(
                "{} ignores the condition to create an object only if it is absent \
                 (If-None-Match), without which two runs could overwrite each other's commits; \
                 upgrade the server, or turn on its conditional writes",
                probe.store.origin()
            ))),
        }
    }

    /// Deletes the folder of an attempt that did not commit.
    pub fn delete(&self) -> Result<()> {
        assert!(!self.is_sealed(), "a log entry names these files");
        self.syncer.stop();
        let tree = Tree::of(&self.folder)?;
        delete_with_uploads(&self.table, &self.folder, tree, |_| false)
    }
}

/// Deletes files of the state. First it aborts the uploads that they record, but for those whose
/// record `is_completed`.
pub fn delete_with_uploads(
    table: &Location,
    state: &Location,
    tree: Tree,
    is_completed: impl Fn(&str) -> bool,
) -> Result<()> {
    if let Kind::Objects(objects) = table.store.kind() {
        let mut records = Vec::new();
        for (file, _) in &tree.files {
            if path::name(file).starts_with(UPLOAD) && !is_completed(file) {
                records.push(state.with_path(file));
            }
        }
        requests::each(&*state.store, &records, |record| abort(objects, record))?;
    }
    tree.delete(&*state.store)
}

fn abort(objects: &dyn Objects, record: &Location) -> Result<()> {
    // Another run may have been faster.
    let Some(bytes) = record.read()? else {
        return Ok(());
    };
    match serde_json::from_slice::<UploadRecord>(&bytes) {
        Ok(upload) => objects.abort_upload(&upload.path, &upload.id),
        Err(error) => {
            tracing::warn!(%error, %record, "cannot abort the upload of a damaged record");
            Ok(())
        }
    }
}
