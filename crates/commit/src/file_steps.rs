//! The files that a commit moves into and out of a table, as the log stores them.

use std::collections::BTreeMap;

use keepone_store::{Stat, path};
use serde::{Deserialize, Serialize};

/// One version of a file, by its path in the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableFile {
    pub path: String,
    pub stat: Stat,
}

/// What publishing does, in this order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileSteps {
    /// Checksum and summary files that would be stale. An undo does not bring them back.
    pub discard: Vec<FileRecord>,
    pub add: Vec<FileRecord>,
    pub replace: Vec<Replacement>,
    pub remove: Vec<FileRecord>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replacement {
    pub old: FileRecord,
    pub new: FileRecord,
}

/// One version of a file that enters or leaves the table.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileRecord {
    pub path: String,
    pub size: u64,
    pub version: String,
    /// Its name in the commit's folder, where it is staged or retired, or its upload is noted.
    pub held_as: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upload: Option<UploadParts>,
    /// For an old file: its copy in the mirror, from the table's folder in the state. That stands
    /// in for `held_as`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored_as: Option<String>,
}

/// What it takes to complete an upload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UploadParts {
    pub id: String,
    pub parts: Vec<String>,
}

impl FileSteps {
    /// The added files, and then the replacements.
    pub fn new_files(&self) -> impl Iterator<Item = &FileRecord> {
        let replacements = self.replace.iter().map(|step| &step.new);
        self.add.iter().chain(replacements)
    }

    /// [`Self::new_files`] as they are in the table, given the versions that their uploads got, by path.
    pub fn new_files_in(&self, upload_versions: &BTreeMap<String, String>) -> Vec<TableFile> {
        let mut files = Vec::from_iter(self.new_files().map(FileRecord::file));
        for file in &mut files {
            if let Some(version) = upload_versions.get(&file.path) {
                file.stat.version.clone_from(version);
            }
        }
        files
    }

    /// The data files that leave the table.
    pub fn old_files(&self) -> impl Iterator<Item = &FileRecord> {
        let replaced = self.replace.iter().map(|step| &step.old);
        replaced.chain(&self.remove)
    }

    /// The files that leave the table, with their checksums and summaries.
    pub fn retired_files(&self) -> impl Iterator<Item = &FileRecord> {
        self.old_files().chain(&self.discard)
    }

    /// The data files that enter or leave the table.
    pub fn changed_files(&self) -> impl Iterator<Item = &FileRecord> {
        self.new_files().chain(self.old_files())
    }

    pub fn all_files(&self) -> impl Iterator<Item = &FileRecord> {
        self.new_files().chain(self.retired_files())
    }

    /// Whether any data file enters or leaves the table.
    pub fn has_data(&self) -> bool {
        self.changed_files().next().is_some()
    }
}

impl FileRecord {
    pub fn new(path: String, stat: &Stat, held_as: String) -> Self {
        Self {
            path,
            size: stat.size,
            version: stat.version.clone(),
            held_as,
            upload: None,
            mirrored_as: None,
        }
    }

    /// Whether what was found is this version of the file.
    pub fn is(&self, found: Option<&Stat>) -> bool {
        found.is_some_and(|stat| *stat == self.stat())
    }

    pub fn stat(&self) -> Stat {
        Stat {
            is_folder: false,
            size: self.size,
            version: self.version.clone(),
        }
    }

    pub fn file(&self) -> TableFile {
        TableFile {
            path: self.path.clone(),
            stat: self.stat(),
        }
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &str {
        path::parent(&self.path)
    }

    /// Whether it is in a partition that a metastore has put outside the table's folder.
    pub fn is_outside_table(&self) -> bool {
        self.path.starts_with('/')
    }

    /// The folders above it that belong to its table. Of a file outside the table, only its own does.
    pub fn folders_above(&self) -> impl Iterator<Item = &str> {
        let levels = if self.is_outside_table() {
            1
        } else {
            usize::MAX
        };
        path::ancestors(&self.path).take(levels)
    }

    /// Whether publishing it touches nothing but the table and the commit's folder.
    pub fn is_in_bounds(&self, may_be_outside_table: bool) -> bool {
        let path = match self.path.strip_prefix('/') {
            Some(from_root) if may_be_outside_table => from_root,
            _ => &self.path,
        };
        stays_inside(path)
            && stays_inside(&self.held_as)
            && self.mirrored_as.as_deref().is_none_or(stays_inside)
    }
}

/// Whether a relative path stays within its folder.
pub fn stays_inside(path: &str) -> bool {
    path.split('/')
        .all(|name| !matches!(name, "" | "." | "..") && !name.contains('\0'))
}
