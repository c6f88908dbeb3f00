//! The files that a run may read, in the order of their rows.

use std::collections::BTreeMap;

use keepone_base::Result;
use keepone_commit::{TableFile, order_key};
use serde::{Deserialize, Serialize};

use crate::ids::{FileId, Partition};
use crate::open::OpenTable;
use crate::partition_tree::Node;
use crate::partitions::Partitions;

/// A data file, and the partition whose rows it holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFile {
    pub file: TableFile,
    pub partition: Partition,
    /// The partition's folder, which is the file's own or above it.
    pub folder: String,
}

/// The data files of some partitions, as they were when the run listed them.
#[derive(Default)]
pub struct TableListing {
    /// By path, keepone's own tags aside. A [`FileId`] is a place in this list.
    pub files: Vec<StoredFile>,
    /// Every folder that was listed for them, with all its visible files. The commit checks that
    /// these are still the same.
    pub folders: Vec<(String, Vec<TableFile>)>,
}

impl TableListing {
    /// Lists the folders of these partitions, and gives each partition its number.
    pub fn list(table: &OpenTable, partitions: &Partitions, nodes: &[Node]) -> Result<Self> {
        let runtime = table.runtime;
        runtime.begin("listing files", nodes.len() as u64);
        let by_partition = runtime.map_waiting(nodes, |(folder, _)| {
            let folders = table.folders.list_partition(folder)?;
            runtime.advance(1);
            Ok(folders)
        })?;

        let mut listing = Self::default();
        for ((partition_folder, values), folders) in nodes.iter().zip(by_partition) {
            let partition = partitions.number(values);
            for (path, contents) in folders {
                for file in contents.data_files() {
                    table
                        .description
                        .require_fitting_name(&table.folders, file)?;
                }
                listing
                    .files
                    .extend(contents.data_files().map(|file| StoredFile {
                        file: file.clone(),
                        partition,
                        folder: partition_folder.clone(),
                    }));
                listing.folders.push((path, contents.files.clone()));
            }
        }
        listing
            .files
            .sort_by_cached_key(|stored| order_key(&stored.file.path));
        Ok(listing)
    }

    pub fn file(&self, file: FileId) -> &StoredFile {
        &self.files[file.index()]
    }

    /// All files, in order.
    pub fn ids(&self) -> Vec<FileId> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &StoredFile)> {
        (0..).map(FileId).zip(&self.files)
    }

    /// The size of each file, in order.
    pub fn file_sizes(&self) -> Vec<u64> {
        self.files
            .iter()
            .map(|stored| stored.file.stat.size)
            .collect()
    }

    pub fn table_files(&self, files: &[FileId]) -> Vec<&TableFile> {
        files.iter().map(|&file| &self.file(file).file).collect()
    }

    /// The files that have each value of `key`, in order.
    pub fn group_by<'s, K: Ord>(
        &'s self,
        key: impl Fn(&'s StoredFile) -> K,
    ) -> BTreeMap<K, Vec<FileId>> {
        let mut groups = BTreeMap::<K, Vec<FileId>>::new();
        for (id, file) in self.iter() {
            groups.entry(key(file)).or_default().push(id);
        }
        groups
    }
}
