//! The list of a version's files, cut into ranges of paths so that a commit rewrites only a few.
//!
//! Each shard is also one of Iceberg's manifests. A partition's files lie together, so readers
//! skip most manifests.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use keepone_base::{Error, Result, lock};
use keepone_commit::TableFile;
use keepone_store::{Stat, path};
use serde::{Deserialize, Serialize};

use crate::fitness::FileFormat;
use crate::folders::{DATA, Folders, Outcome, Rendered, SHARDS, damaged, hash, is_named_after};
use crate::inspect::Statistics;
use crate::value::Value;
use crate::version::Totals;

/// A shard of fewer files would cost readers more than it spares writers.
const SMALLEST_TARGET: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileEntry {
    /// In the table.
    pub path: String,
    pub size: u64,
    /// Its modification time or ETag in the table.
    pub version: String,
    /// The number of the version that added it, and that version's time.
    pub added: u64,
    pub time: i64,
    pub format: FileFormat,
    pub rows: u64,
    /// The id of its shape.
    pub shape: String,
    pub statistics: Vec<Statistics>,
}

impl FileEntry {
    /// Its link or copy. The name needs no escaping, tells no value, and is never used again.
    pub fn data_path(&self) -> String {
        let fingerprint = fingerprint(&self.path, self.size, &self.version);
        let extension = self.format.extension();
        format!("{DATA}/{}-{fingerprint:016x}.{extension}", self.added)
    }

    pub fn stat(&self) -> Stat {
        Stat {
            is_folder: false,
            size: self.size,
            version: self.version.clone(),
        }
    }
}

fn fingerprint(path: &str, size: u64, version: &str) -> u64 {
    hash(format!("{path}\0{size}\0{version}"))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    /// The path of its first file. It holds all files from there to the next shard's first.
    pub first: String,
    /// Where its list is.
    pub path: String,
    /// The number of the version that wrote it.
    pub number: u64,
    pub totals: Totals,
    /// The sum of its files' fingerprints. A listing with the same sum has the same files.
    fingerprint: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
}

/// What Iceberg's manifest list says of a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub path: String,
    pub length: u64,
    /// The files that came with the version that wrote it.
    pub added: Totals,
    /// The number of the version that added its oldest file.
    pub oldest: u64,
    /// For each partition column, whether it has NULL, and its least and greatest other value.
    pub ranges: Vec<(bool, Option<(Value, Value)>)>,
}

impl Shard {
    /// Lists these files, which are sorted, for version `number`.
    pub fn write(folders: &Folders, number: u64, files: &[FileEntry]) -> Result<(Self, Rendered)> {
        let bytes = serde_json::to_vec(files).map_err(Error::storage)?;
        let list = Rendered::by_content(SHARDS, number, "json", bytes);
        lock(&folders.shards).insert(list.path.clone(), Arc::new(files.to_vec()));
        let prints = files
            .iter()
            .map(|file| fingerprint(&file.path, file.size, &file.version));
        let shard = Self {
            first: files[0].path.clone(),
            path: list.path.clone(),
            number,
            totals: Totals::of(files),
            fingerprint: prints.fold(0, u64::wrapping_add),
            manifest: None,
        };
        Ok((shard, list))
    }

    /// Its list and its manifest.
    pub fn own_files(&self) -> impl Iterator<Item = &String> {
        let manifest = self.manifest.iter().map(|manifest| &manifest.path);
        manifest.chain([&self.path])
    }
}

/// The files of each of these shards.
pub fn read<'s>(
    folders: &Folders,
    shards: impl IntoIterator<Item = &'s Shard>,
) -> Outcome<Vec<Arc<Vec<FileEntry>>>> {
    let shards = Vec::from_iter(shards);
    let lists = folders.map(&shards, |shard| {
        if let Some(known) = lock(&folders.shards).get(&shard.path) {
            return Ok(Some(known.clone()));
        }
        let bytes = folders.at(&shard.path).read()?;
        let whole = bytes.filter(|bytes| is_named_after(&shard.path, bytes));
        let Some(files) = whole.and_then(|bytes| serde_json::from_slice(&bytes).ok()) else {
            return Ok(None);
        };
        let files: Arc<Vec<FileEntry>> = Arc::new(files);
        lock(&folders.shards).insert(shard.path.clone(), files.clone());
        Ok(Some(files))
    })?;
    let lists = lists.into_iter().zip(shards);
    lists
        .map(|(files, shard)| files.ok_or_else(|| damaged(&shard.path, "is missing or changed")))
        .collect()
}

/// The shard in whose range a path lies. The first one's range has no start.
fn shard_of(shards: &[Shard], path: &str) -> usize {
    let after = shards.partition_point(|shard| shard.first.as_str() <= path);
    after.saturating_sub(1)
}

/// The shards that may have files of a folder.
fn shards_of_folder(shards: &[Shard], folder: &str) -> Range<usize> {
    if folder.is_empty() {
        return 0..shards.len();
    }
    // `0` is the character after `/`.
    let last = shard_of(shards, &format!("{folder}0"));
    shard_of(shards, &format!("{folder}/"))..shards.len().min(last + 1)
}

/// The entries of these files. Each must be there, in this version.
pub fn look_up(
    folders: &Folders,
    shards: &[Shard],
    files: &[&TableFile],
) -> Outcome<Vec<FileEntry>> {
    let wanted: BTreeSet<usize> = files
        .iter()
        .map(|file| shard_of(shards, &file.path))
        .collect();
    let lists = read(
        folders,
        wanted.into_iter().filter_map(|index| shards.get(index)),
    )?;
    let entries = lists.iter().flat_map(|list| list.iter());
    let by_path: HashMap<&str, &FileEntry> = entries.map(|entry| (&*entry.path, entry)).collect();
    let entry_of = |file: &&TableFile| match by_path.get(&*file.path) {
        Some(&entry) if entry.stat() == file.stat => Ok(entry.clone()),
        _ => Err(damaged(&file.path, "is not in the newest snapshot")),
    };
    files.iter().map(entry_of).collect()
}

/// What other programs have done to a table.
#[derive(Default)]
pub struct Differences {
    pub arrived: Vec<TableFile>,
    pub departed: Vec<FileEntry>,
}

/// Compares shards with the `files` of some `listed` folders, or with `None` of the whole table.
/// It reads only the shards whose fingerprint does not settle it.
pub fn compare(
    folders: &Folders,
    shards: &[Shard],
    files: &[&TableFile],
    listed: Option<&[&str]>,
) -> Outcome<Differences> {
    let mut sums = vec![0_u64; shards.len().max(1)];
    let homes: Vec<usize> = files
        .iter()
        .map(|file| shard_of(shards, &file.path))
        .collect();
    for (file, &home) in files.iter().zip(&homes) {
        let print = fingerprint(&file.path, file.stat.size, &file.stat.version);
        sums[home] = sums[home].wrapping_add(print);
    }
    let mut suspects: BTreeSet<usize> = match listed {
        Some(listed) => listed
            .iter()
            .flat_map(|folder| shards_of_folder(shards, folder))
            .collect(),
        None => (0..shards.len()).collect(),
    };
    suspects.retain(|&index| shards[index].fingerprint != sums[index]);

    let mut unmatched: HashMap<&str, &TableFile> = HashMap::new();
    for (file, home) in files.iter().zip(&homes) {
        if shards.is_empty() || suspects.contains(home) {
            unmatched.insert(&file.path, file);
        }
    }
    let listed: Option<HashSet<&str>> = listed.map(|listed| listed.iter().copied().collect());
    let was_listed = |file: &str| {
        let listed = listed.as_ref();
        listed.is_none_or(|listed| listed.contains(path::parent(file)))
    };
    let mut differences = Differences::default();
    let lists = read(folders, suspects.iter().map(|&index| &shards[index]))?;
    for entry in lists.iter().flat_map(|list| list.iter()) {
        let found = unmatched.get(&*entry.path);
        if found.is_some_and(|file| file.stat == entry.stat()) {
            unmatched.remove(&*entry.path);
        } else if was_listed(&entry.path) {
            differences.departed.push(entry.clone());
        }
    }
    differences.arrived.extend(unmatched.into_values().cloned());
    differences.arrived.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(differences)
}

/// A part of the next version's list.
pub enum Piece {
    Kept(Shard),
    /// Sorted, and not empty.
    New(Vec<FileEntry>),
}

/// Cuts the list again where files come and go, or with `everywhere` all of it.
pub fn recut(
    folders: &Folders,
    shards: &[Shard],
    added: &[FileEntry],
    removed: &[FileEntry],
    everywhere: bool,
) -> Outcome<Vec<Piece>> {
    // A commit writes one shard and the list of all, and at the square root the two cost the same.
    let files_before: u64 = shards.iter().map(|shard| shard.totals.files).sum();
    let files = (files_before as usize + added.len()).saturating_sub(removed.len());
    let target = files.isqrt().max(SMALLEST_TARGET);

    let mut arrivals = vec![Vec::new(); shards.len().max(1)];
    for file in added {
        arrivals[shard_of(shards, &file.path)].push(file.clone());
    }
    let changed = added.iter().chain(removed);
    let mut touched: BTreeSet<usize> = changed.map(|file| shard_of(shards, &file.path)).collect();
    if everywhere {
        touched.extend(0..shards.len());
    }
    // All at once, so that the loop below finds them read.
    read(
        folders,
        touched.iter().filter_map(|&index| shards.get(index)),
    )?;

    let gone: HashSet<&str> = removed.iter().map(|file| file.path.as_str()).collect();
    let mut pieces = Vec::new();
    let mut pending: Vec<FileEntry> = Vec::new();
    for (index, arrivals) in arrivals.into_iter().enumerate() {
        if let Some(shard) = shards.get(index) {
            // A few files that are left over join the next shard.
            if !touched.contains(&index) && pending.is_empty() {
                pieces.push(Piece::Kept(shard.clone()));
                continue;
            }
            let list = read(folders, [shard])?.remove(0);
            pending.extend(
                list.iter()
                    .filter(|file| !gone.contains(&*file.path))
                    .cloned(),
            );
        }
        pending.extend(arrivals);
        if pending.len() >= target / 4 || index + 1 >= shards.len() {
            cut(std::mem::take(&mut pending), target, &mut pieces)?;
        }
    }
    Ok(pieces)
}

/// Adds pieces of between one and two times the target, or one smaller piece.
fn cut(mut files: Vec<FileEntry>, target: usize, pieces: &mut Vec<Piece>) -> Outcome<()> {
    files.sort_by(|a, b| a.path.cmp(&b.path));
    if let Some(pair) = files.windows(2).find(|pair| pair[0].path == pair[1].path) {
        return Err(damaged(&pair[0].path, "is in the snapshot already"));
    }
    let size = files.len().div_ceil((files.len() / target).max(1));
    let mut files = files.into_iter().peekable();
    while files.peek().is_some() {
        pieces.push(Piece::New(files.by_ref().take(size).collect()));
    }
    Ok(())
}
