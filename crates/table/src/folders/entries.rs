//! What each entry of a table's folder is. It is understood, or readers skip it, or it is refused.

use keepone_base::{Error, Result};
use keepone_catalog::folder_name;
use keepone_store::path::is_hidden;
use keepone_store::{Entry, Location};

use super::names::{is_acid_folder, is_hive_subfolder};

/// Folders that show a table to be more than its files, and what that table is.
pub const MARKERS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "an Apache Hudi table"),
    ("_spark_metadata", "the sink of a Spark streaming query"),
];

/// How a table's folders tell its partitions.
#[derive(Clone, Default)]
pub enum FolderLayout {
    /// `name=value` folders. Nobody has said what any other folder is.
    #[default]
    Named,
    /// The user or a metastore has said that other folders only hold their parent's rows.
    NamedWithSubfolders,
    /// One level of folders for each of these columns, named by the value alone.
    Bare(Vec<String>),
}

#[derive(Debug, PartialEq)]
pub enum EntryKind {
    File,
    /// The value `None` is NULL.
    Partition {
        column: String,
        value: Option<String>,
    },
    /// A folder whose rows belong to the partition above it, such as `HIVE_UNION_SUBDIR_1`.
    Subfolder,
    /// A folder whose name may or may not be a value of its rows, such as `2026`.
    Unexplained,
    /// Readers skip it, and so does keepone.
    Hidden,
}

/// Says what an entry of `folder` is, `depth` folders below the table's `root`.
pub fn classify(
    root: &Location,
    layout: &FolderLayout,
    folder: &Location,
    depth: usize,
    entry: &Entry,
) -> Result<EntryKind> {
    if let Some(kind) = logged_table(entry) {
        return Err(foreign(root, kind, &entry.name));
    }
    let kind = kind_by_name(layout, depth, entry);
    if kind == EntryKind::Hidden {
        return Ok(kind);
    }
    if entry.is_link {
        // Its rows would pass for duplicates of themselves, and removing one copy would remove both.
        let link = folder.join(&entry.name);
        return Err(Error::refused(format_args!(
            "{link} is a symbolic link, which may show a file twice; remove it, or put its target in its place"
        ))
        .in_file(link));
    }
    if matches!(layout, FolderLayout::Bare(_)) && folder_name::of_entry(entry).is_some() {
        return Err(Error::refused(format_args!(
            "{} is a name=value folder, but with --folders bare a folder's name is its value alone; \
             give all folders one style",
            folder.join(&entry.name)
        )));
    }
    Ok(kind)
}

fn kind_by_name(layout: &FolderLayout, depth: usize, entry: &Entry) -> EntryKind {
    if let Some((column, value)) = folder_name::of_entry(entry) {
        return EntryKind::Partition { column, value };
    }
    if is_hidden(&entry.name) {
        return EntryKind::Hidden;
    }
    if !entry.stat.is_folder {
        return EntryKind::File;
    }
    if is_hive_subfolder(&entry.name) {
        return EntryKind::Subfolder;
    }
    match layout {
        FolderLayout::Bare(columns) if depth < columns.len() => EntryKind::Partition {
            column: columns[depth].clone(),
            value: Some(folder_name::unescape(&entry.name)),
        },
        FolderLayout::NamedWithSubfolders => EntryKind::Subfolder,
        FolderLayout::Named | FolderLayout::Bare(_) => EntryKind::Unexplained,
    }
}

/// The kind of table that this entry proves, if its files include rows that a log has removed.
pub fn logged_table(entry: &Entry) -> Option<&'static str> {
    if !entry.stat.is_folder {
        return None;
    }
    if is_acid_folder(&entry.name) {
        return Some("a transactional (Hive ACID) table");
    }
    let (_, kind) = MARKERS.iter().find(|(marker, _)| *marker == entry.name)?;
    Some(kind)
}

/// Refuses a table that only its own engine may change.
pub fn foreign(root: &Location, kind: &str, evidence: &str) -> Error {
    Error::refused(format_args!(
        "{root} is {kind} (it has {evidence}), which changing its files would corrupt; use its own engine"
    ))
}
