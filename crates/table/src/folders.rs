//! The table's folders as Hive sees them, each listed at most once.

mod advice;
pub mod entries;
pub mod names;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use keepone_base::{Error, Result, lock};
use keepone_catalog::{Registry, folder_name};
use keepone_commit::TableFile;
use keepone_store::{Entry, Location, Stat, path};

use self::advice::bare_options;
pub use self::entries::FolderLayout;
use self::entries::{EntryKind, classify};
use self::names::{is_branch_number, is_hive_subfolder, is_hive_task_file, is_number};

/// Columns with a value each, as a partition's folders give them. The value `None` is NULL.
pub type Levels = Vec<(String, Option<String>)>;

pub struct Folders {
    pub root: Location,
    /// Where there is one, its partitions are the table's, wherever they are and whatever else is there.
    pub registry: Option<Registry>,
    layout: FolderLayout,
    listed: Mutex<HashMap<String, Arc<FolderListing>>>,
}

/// One folder's visible entries, sorted. Paths are relative to the table, or absolute outside it.
#[derive(Default)]
pub struct FolderListing {
    /// Zero-byte files too.
    pub files: Vec<TableFile>,
    pub partitions: Vec<PartitionFolder>,
    /// Folders that are known to hold this one's rows.
    subfolders: Vec<String>,
    /// Folders whose names may be values. [`Folders::subfolders`] decides on them.
    unexplained: Vec<String>,
}

pub struct PartitionFolder {
    pub path: String,
    pub column: String,
    pub value: Option<String>,
}

impl FolderListing {
    pub fn data_files(&self) -> impl DoubleEndedIterator<Item = &TableFile> {
        self.files.iter().filter(|file| file.stat.size > 0)
    }

    /// The folders that are no partitions.
    pub fn other_folders(&self) -> impl Iterator<Item = &String> {
        self.subfolders.iter().chain(&self.unexplained)
    }
}

impl Folders {
    pub fn new(root: Location, layout: FolderLayout, registry: Option<Registry>) -> Self {
        Self {
            root,
            registry,
            layout,
            listed: Mutex::default(),
        }
    }

    /// Whether a partition's folder is named by its value alone.
    pub fn are_bare(&self) -> bool {
        matches!(self.layout, FolderLayout::Bare(_))
    }

    /// The partition values that a folder's path spells, from the top down.
    pub fn levels(&self, folder: &str) -> Levels {
        let names = folder.split('/').filter(|name| !name.is_empty());
        let FolderLayout::Bare(columns) = &self.layout else {
            return names.map_while(folder_name::parse).collect();
        };
        let values = names
            .take_while(|name| !is_hive_subfolder(name))
            .map(|name| Some(folder_name::unescape(name)));
        columns.iter().cloned().zip(values).collect()
    }

    /// Whether a new folder of this name, at this depth, would be listed as a partition.
    pub fn would_be_partition(&self, depth: usize, name: &str) -> bool {
        let entry = Entry {
            name: name.to_owned(),
            stat: Stat::FOLDER,
            is_link: false,
            modified: None,
        };
        let kind = classify(&self.root, &self.layout, &self.root, depth, &entry);
        !name.is_empty() && matches!(kind, Ok(EntryKind::Partition { .. }))
    }

    /// What lies below a partition's name, or the start of one. Without a registry, a name is a folder.
    pub fn branches(&self, name: &str) -> Result<Arc<FolderListing>> {
        let Some(registry) = &self.registry else {
            return self.list(name);
        };
        let mut listing = FolderListing::default();
        for path in registry.below(name) {
            if let Some((column, value)) = folder_name::parse(path::name(path)) {
                listing.partitions.push(PartitionFolder {
                    path: path.to_owned(),
                    column,
                    value,
                });
            }
        }
        Ok(Arc::new(listing))
    }

    /// Lists one folder. A missing one is empty.
    pub fn list(&self, folder: &str) -> Result<Arc<FolderListing>> {
        if let Some(listing) = lock(&self.listed).get(folder) {
            return Ok(listing.clone());
        }
        let location = self.locate(folder);
        let depth = folder.split_terminator('/').count();
        let entries = self.root.store.list(&location.path)?.unwrap_or_default();

        let mut listing = FolderListing::default();
        for entry in entries {
            let path = path::join(folder, &entry.name);
            match classify(&self.root, &self.layout, &location, depth, &entry)? {
                EntryKind::File => listing.files.push(TableFile {
                    path,
                    stat: entry.stat,
                }),
                EntryKind::Partition { column, value } => {
                    listing.partitions.push(PartitionFolder {
                        path,
                        column,
                        value,
                    });
                }
                EntryKind::Subfolder => listing.subfolders.push(path),
                EntryKind::Unexplained => listing.unexplained.push(path),
                EntryKind::Hidden => {}
            }
        }

        // Two threads may have listed it at once, and the run must go by one listing.
        let mut listed = lock(&self.listed);
        let kept = listed.entry(folder.to_owned()).or_insert(Arc::new(listing));
        Ok(kept.clone())
    }

    /// A partition's folder and its subfolders, which all hold its rows.
    pub fn list_partition(&self, folder: &str) -> Result<Vec<(String, Arc<FolderListing>)>> {
        let mut found = Vec::new();
        let mut waiting = vec![folder.to_owned()];
        while let Some(folder) = waiting.pop() {
            let listing = self.list(&folder)?;
            for deeper in &listing.partitions {
                self.require_no_file(&deeper.path)?;
            }
            waiting.extend(self.subfolders(&listing)?);
            found.push((folder, listing));
        }
        Ok(found)
    }

    /// The folders in a partition's folder that hold its rows too.
    ///
    /// Refuses one whose name may be a value of its rows: moving or comparing rows across such
    /// folders would alter or lose them.
    pub fn subfolders(&self, listing: &FolderListing) -> Result<Vec<String>> {
        for folder in &listing.unexplained {
            if let Some(file) = self.any_file(folder)?
                && !self.is_numbered_union_branch(folder)?
            {
                return Err(self.unexplained(folder, &file));
            }
        }
        Ok(listing.other_folders().cloned().collect())
    }

    /// `day=1/2/000000_0` is Hive's: a tool that names its folders would also have named the `2`,
    /// and no other names its files so.
    fn is_numbered_union_branch(&self, folder: &str) -> Result<bool> {
        let is_in_named_partition = folder_name::parse(path::name(path::parent(folder))).is_some();
        if !is_in_named_partition || !is_branch_number(path::name(folder)) {
            return Ok(false);
        }
        let listing = self.list(folder)?;
        let has_only_task_files = listing
            .data_files()
            .all(|file| is_hive_task_file(path::name(&file.path)));
        Ok(has_only_task_files && listing.unexplained.is_empty())
    }

    /// Refuses a folder that holds nothing but several folders named by words.
    pub fn require_one_table(&self) -> Result<()> {
        let top = self.branches("")?;
        if !top.partitions.is_empty() || top.data_files().next().is_some() {
            return Ok(());
        }
        let mut tables = Vec::new();
        for folder in top.other_folders() {
            if is_hive_subfolder(folder) || is_number(folder) {
                continue;
            }
            if let Some(file) = self.any_file(folder)? {
                tables.push((folder, file));
            }
            if let [(first, file), (second, _)] = &tables[..] {
                return Err(Error::refused(format_args!(
                    "{} looks like a folder of tables, such as {first} and {second}; name one of them, \
                     or if the folders' names are partition values, name their columns, as in: {}",
                    self.root,
                    bare_options(&folders_above(file))
                )));
            }
        }
        Ok(())
    }

    /// The first data file at or below `folder` that is `wanted`.
    pub fn find_file(
        &self,
        folder: &str,
        wanted: &dyn Fn(&TableFile) -> bool,
    ) -> Result<Option<TableFile>> {
        let listing = self.list(folder)?;
        if let Some(file) = listing.data_files().find(|file| wanted(file)) {
            return Ok(Some(file.clone()));
        }
        let partitions = listing.partitions.iter().map(|partition| &partition.path);
        for below in partitions.chain(listing.other_folders()) {
            if let Some(file) = self.find_file(below, wanted)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    pub fn any_file(&self, folder: &str) -> Result<Option<TableFile>> {
        self.find_file(folder, &|_| true)
    }

    /// Refuses any data file in a folder that has no place in the table's partitioning.
    pub fn require_no_file(&self, folder: &str) -> Result<()> {
        match self.any_file(folder)? {
            Some(file) => Err(self.misplaced(&file)),
            None => Ok(()),
        }
    }

    /// Engines disagree on whether such a file holds rows of the table, so no result would be right for all.
    pub fn misplaced(&self, file: &TableFile) -> Error {
        let file = self.locate(&file.path);
        let error = match &self.layout {
            FolderLayout::Bare(columns) => Error::refused(format_args!(
                "{file} is not in folders that give one value each of {}; mend --partition-by, \
                 or move the file, or hide it behind a leading _",
                columns.join(", ")
            )),
            _ => Error::refused(format_args!(
                "{file} is not under the same name=value folders as the table's other files; \
                 move it, or hide it behind a leading _"
            )),
        };
        error.in_file(file)
    }

    fn unexplained(&self, folder: &str, file: &TableFile) -> Error {
        if self.are_bare() {
            return self.misplaced(file);
        }
        let names = folders_above(file);
        let if_values = if names.iter().any(|name| folder_name::parse(name).is_some()) {
            "rename such folders to name=value".to_owned()
        } else {
            format!("name their columns, as in: {}", bare_options(&names))
        };
        Error::refused(format_args!(
            "{} is no name=value folder, and its name may be a value of its rows. \
             If the names of such folders mean nothing, give --folders hive; if they are partition values, {if_values}",
            self.locate(folder)
        ))
    }

    pub fn locate(&self, path: &str) -> Location {
        self.root.join(path)
    }
}

/// The names of the folders from the table's down to a file, without Hive's own subfolders.
fn folders_above(file: &TableFile) -> Vec<&str> {
    let names = path::parent(&file.path).split('/');
    names.filter(|name| !is_hive_subfolder(name)).collect()
}
