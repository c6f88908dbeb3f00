//! Making the next version from the last one and a change of files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use chrono::Utc;
use keepone_base::{Error, ErrorKind, Result, lock};
use keepone_commit::TableFile;
use keepone_options::SnapshotFormat::{Delta, Iceberg};
use keepone_store::{Kind, changed};

use crate::definition::Definition;
use crate::fitness::{Shape, data_columns};
use crate::folders::{DELTA_LOG, Folders, Outcome, ROOT, Rendered, checksum};
use crate::iceberg::{self, Listing};
use crate::inspect::{Inspected, inspect};
use crate::schema::{Retyping, Schema};
use crate::shards::{self, FileEntry, Piece, Shard};
use crate::types::{Column, Type};
use crate::version::{SharedShape, Step, Summary, Totals, Version};
use crate::{delta, expiry};

/// What the next version is to show.
pub struct Change<'a> {
    pub operation: &'a str,
    pub definition: &'a Definition,
    pub added: Vec<Inspected>,
    pub removed: Vec<FileEntry>,
    /// Other programs wrote the added files, and may write them again under the same names.
    pub is_foreign: bool,
    /// No earlier version stays.
    pub sweeps: bool,
    /// In a rebuild: by their paths, the files whose link or copy is still whole.
    pub salvaged: HashMap<String, FileEntry>,
}

impl<'a> Change<'a> {
    /// One of no file.
    pub fn new(operation: &'a str, definition: &'a Definition) -> Self {
        Self {
            operation,
            definition,
            added: Vec::new(),
            removed: Vec::new(),
            is_foreign: false,
            sweeps: false,
            salvaged: HashMap::new(),
        }
    }

    /// Refuses a change after which the table would be unfit.
    pub fn require_fit(&self, last: &Version) -> Result<ShapeCount> {
        let added = self.added.iter();
        let added = added.map(|new| (&*new.shape, new.file.path.as_str()));
        ShapeCount::after(self.definition, last, &self.removed, added)
    }
}

/// Reads these files' footers. Files of one shape share it, so that a large table fits in memory.
pub fn inspect_all(
    folders: &Folders,
    definition: &Definition,
    files: &[&TableFile],
) -> Result<Vec<Inspected>> {
    let shapes = Mutex::new(Vec::<Arc<Shape>>::new());
    folders.map(files, |file| {
        let mut inspected = inspect(definition, folders.site.table(), file)?;
        let mut shapes = lock(&shapes);
        match shapes.iter().find(|known| **known == inspected.shape) {
            Some(known) => inspected.shape = known.clone(),
            None => shapes.push(inspected.shape.clone()),
        }
        Ok(inspected)
    })
}

/// The shapes of a table's files after a change, and the columns that follow from them.
pub struct ShapeCount {
    pub shapes: Vec<SharedShape>,
    /// The id of the shape of each added file.
    ids: Vec<String>,
    columns: Vec<Column>,
}

impl ShapeCount {
    /// Refuses shapes that readers could not take for one table.
    pub fn after<'s>(
        definition: &Definition,
        last: &Version,
        removed: &[FileEntry],
        added: impl Iterator<Item = (&'s Shape, &'s str)>,
    ) -> Result<Self> {
        let mut shapes = last.shapes.clone();
        for file in removed {
            if let Some(shared) = shapes.iter_mut().find(|shared| shared.id == file.shape) {
                shared.files = shared.files.saturating_sub(1);
            }
        }
        let mut ids = Vec::new();
        let mut examples = HashMap::new();
        for (shape, file) in added {
            let known = shapes.iter().position(|shared| shared.shape == *shape);
            let index = known.unwrap_or_else(|| {
                let id = checksum(serde_json::json!(shape).to_string());
                examples.insert(id.clone(), file);
                shapes.push(SharedShape {
                    id,
                    shape: shape.clone(),
                    files: 0,
                });
                shapes.len() - 1
            });
            shapes[index].files += 1;
            ids.push(shapes[index].id.clone());
        }
        shapes.retain(|shared| shared.files > 0);

        let blamed = shapes.iter();
        let blamed = blamed.map(|shared| (&shared.shape, examples.get(&shared.id).copied()));
        let columns = data_columns(definition, blamed)?;
        Ok(Self {
            shapes,
            ids,
            columns,
        })
    }
}

/// A version that is yet to be created.
pub struct Next {
    pub version: Version,
    /// The files to link or copy into the snapshots.
    pub copies: Vec<FileEntry>,
    pub is_foreign: bool,
    /// What its record names, and no reader can find without it.
    pub groundwork: Vec<Rendered>,
    /// What readers look for.
    pub announcement: Vec<Rendered>,
}

/// Works out the version after `last`. It writes nothing.
pub fn next(folders: &Folders, last: &Version, change: Change) -> Outcome<Next> {
    let count = change.require_fit(last)?;
    let mut version = Version {
        index: last.index + 1,
        commit: folders.site.commit,
        time: Utc::now().timestamp_millis().max(last.time + 1),
        definition: change.definition.clone(),
        shapes: count.shapes,
        shards: Vec::new(),
        ..last.clone()
    };
    let retyping = settle_schema(&mut version, count.columns);
    if !version.schemas.is_empty() {
        version.number += 1;
    }

    let is_repartitioned = last.definition.partitioning != version.definition.partitioning;
    let formats = last.definition.formats.iter().copied();
    version.step = Step {
        operation: change.operation.to_owned(),
        changes_rows: change.operation != "compact"
            && !(change.added.is_empty() && change.removed.is_empty()),
        removed: change.removed.iter().map(FileEntry::data_path).collect(),
        changes_schema: last.schemas.last() != version.schemas.last(),
        restates: last.schemas.is_empty()
            || last.definition.formats != version.definition.formats
            || is_repartitioned
            || retyping != Retyping::None,
        superseded: Vec::new(),
        oldest_before: last.oldest,
        sweeps: change.sweeps,
        ended_formats: formats
            .filter(|&format| !version.publishes(format))
            .collect(),
    };
    version.oldest = expiry::oldest_to_keep(folders, last, &version)?;

    let (added, copies) = entries(&version, change.added, count.ids, &change.salvaged);
    let mut groundwork = list_files(folders, last, &mut version, &added, &change.removed)?;

    // Iceberg reads all the snapshots of one metadata file with its newest types and partitioning.
    let is_continued =
        last.publishes(Iceberg) && !is_repartitioned && retyping != Retyping::Replaced;
    if !is_continued || !version.publishes(Iceberg) {
        version.history.clear();
    }
    let mut needed = Vec::new();
    if version.publishes(Iceberg) {
        let removed = if is_continued {
            &change.removed[..]
        } else {
            &[]
        };
        needed = add_snapshot(&mut version, &added, removed)?;
    }
    forget_unlisted_schemas(&mut version);

    let since_checkpoint = version.number.saturating_sub(last.checkpoint);
    let interval = delta::checkpoint_interval(version.totals().files);
    if version.step.restates || change.sweeps || since_checkpoint >= interval {
        version.checkpoint = version.number;
    }
    let announcement = announcement(folders, &version)?;
    version.needs = needs(last, &version, needed.iter().chain(&announcement));
    version.step.superseded = superseded(last, &version);
    groundwork.extend(needed);
    Ok(Next {
        version,
        copies,
        is_foreign: change.is_foreign,
        groundwork,
        announcement,
    })
}

/// The files that readers look for, in the order in which they must appear.
pub fn announcement(folders: &Folders, version: &Version) -> Outcome<Vec<Rendered>> {
    let mut files = Vec::new();
    if version.publishes(Delta) {
        files.extend(delta::render(folders, version)?);
    }
    if version.publishes(Iceberg) {
        files.push(iceberg::metadata(version));
    }
    Ok(files)
}

/// Gives a version the schema of these data columns. A table that has lost all files keeps its own.
fn settle_schema(version: &mut Version, mut columns: Vec<Column>) -> Retyping {
    let partitioning = &version.definition.partitioning;
    if columns.is_empty() && version.shapes.is_empty() {
        if let Some(before) = version.schemas.last() {
            columns.clone_from(&before.columns);
        }
        columns.retain(|column| partitioning.level_of(&column.name).is_none());
        if columns.is_empty() {
            version.schemas.clear();
            return Retyping::None;
        }
    }
    let data_columns = columns.len();
    columns.extend(partitioning.columns.iter().cloned());
    let retyping = version.known_columns.identify(&mut columns);

    // Whichever files are left, columns stay in their places.
    let before = version
        .schemas
        .last()
        .map_or(&[][..], |schema| &schema.columns);
    let places: HashMap<&str, usize> = before.iter().map(|column| &*column.name).zip(0..).collect();
    columns[..data_columns]
        .sort_by_key(|column| places.get(&*column.name).copied().unwrap_or(usize::MAX));

    let mut parts = columns.iter().flat_map(Column::walk);
    version.has_had_wall_clocks |= parts.any(|(_, part)| part.kind == Type::WallClock);
    if before != columns {
        let id = version.schemas.last().map_or(0, |schema| schema.id + 1);
        version.schemas.push(Schema { id, columns });
    }
    retyping
}

fn forget_unlisted_schemas(version: &mut Version) {
    let current = version.schemas.last().map(|schema| schema.id);
    let first_listed = version.history.first().map(|summary| summary.schema_id);
    let first = first_listed.or(current).unwrap_or(0);
    version.schemas.retain(|schema| schema.id >= first);
}

/// The entries of the added files, and those of them that have no link or copy yet.
fn entries(
    version: &Version,
    added: Vec<Inspected>,
    shape_ids: Vec<String>,
    salvaged: &HashMap<String, FileEntry>,
) -> (Vec<FileEntry>, Vec<FileEntry>) {
    let mut entries = Vec::new();
    let mut copies = Vec::new();
    for (new, shape) in added.into_iter().zip(shape_ids) {
        let earlier = salvaged.get(&new.file.path);
        let earlier = earlier.filter(|earlier| earlier.stat() == new.file.stat);
        let entry = FileEntry {
            path: new.file.path,
            size: new.file.stat.size,
            version: new.file.stat.version,
            added: earlier.map_or(version.number, |earlier| earlier.added),
            time: earlier.map_or(version.time, |earlier| earlier.time),
            format: new.shape.format,
            rows: new.rows,
            shape,
            statistics: new.statistics,
        };
        if earlier.is_none() {
            copies.push(FileEntry {
                statistics: Vec::new(),
                ..entry.clone()
            });
        }
        entries.push(entry);
    }
    (entries, copies)
}

/// Gives a version its shards, and renders those that are new.
fn list_files(
    folders: &Folders,
    last: &Version,
    version: &mut Version,
    added: &[FileEntry],
    removed: &[FileEntry],
) -> Outcome<Vec<Rendered>> {
    let mut rendered = Vec::new();
    for piece in shards::recut(folders, &last.shards, added, removed, version.step.restates)? {
        let files = match piece {
            Piece::Kept(shard) => {
                version.shards.push(shard);
                continue;
            }
            Piece::New(files) => files,
        };
        let (mut shard, list) = Shard::write(folders, version.number, &files)?;
        rendered.push(list);
        if version.publishes(Iceberg) {
            let (manifest, file) = iceberg::manifest(version, &files, Listing::Live)?;
            shard.manifest = Some(manifest);
            rendered.push(file);
        }
        version.shards.push(shard);
    }
    Ok(rendered)
}

/// Adds a version's own snapshot to its history, and renders what only that snapshot needs.
fn add_snapshot(
    version: &mut Version,
    added: &[FileEntry],
    removed: &[FileEntry],
) -> Result<Vec<Rendered>> {
    let mut rendered = Vec::new();
    let mut tombstones = None;
    // Only readers of changes look at these.
    if !removed.is_empty() {
        let (manifest, file) = iceberg::manifest(version, removed, Listing::Removed)?;
        tombstones = Some(manifest);
        rendered.push(file);
    }
    let removed = Totals::of(removed);
    let list = iceberg::manifest_list(
        version,
        tombstones.as_ref().map(|manifest| (manifest, removed)),
    );

    version.history.push(Summary {
        index: version.index,
        number: version.number,
        commit: version.commit,
        time: version.time,
        schema_id: version.schema().id,
        manifest_list: list.path.clone(),
        changes_rows: version.step.changes_rows,
        added: Totals::of(added),
        removed,
        total: version.totals(),
    });
    let surplus = version
        .history
        .len()
        .saturating_sub(iceberg::LISTED_SNAPSHOTS);
    version.history.drain(..surplus);
    let oldest = version.oldest;
    version.history.retain(|summary| summary.index >= oldest);
    rendered.push(list);
    Ok(rendered)
}

fn needs<'r>(
    last: &Version,
    version: &Version,
    own: impl Iterator<Item = &'r Rendered>,
) -> BTreeMap<String, String> {
    let mut needs = last.needs.clone();
    // Without a checkpoint of its own, Delta's readers replay the log since the last.
    let replays_log = version.publishes(Delta) && version.checkpoint < version.number;
    needs.retain(|path, _| replays_log && path.starts_with(DELTA_LOG));
    needs.extend(own.map(|file| (file.path.clone(), checksum(&file.bytes))));
    needs
}

fn superseded(last: &Version, version: &Version) -> Vec<String> {
    let metadata = |version: &Version| -> BTreeSet<String> {
        let shards = version.shards.iter().flat_map(Shard::own_files);
        shards.chain(version.needs.keys()).cloned().collect()
    };
    let mut paths = Vec::from_iter(metadata(last).difference(&metadata(version)).cloned());
    paths.extend(version.step.removed.iter().cloned());
    paths
}

/// Where readers find the snapshots.
pub fn location(folders: &Folders) -> String {
    folders.at(ROOT).to_string()
}

/// Gives a table's file its name in the snapshots, whole and in the version that was inspected.
pub fn copy_in(folders: &Folders, index: u64, file: &FileEntry, is_foreign: bool) -> Result<()> {
    let original = folders.site.table().join(&file.path);
    let copy = folders.at(&file.data_path());
    let is_unchanged = || Ok::<_, Error>(original.file()?.as_ref() == Some(&file.stat()));
    if let Kind::Objects(_) = copy.store.kind() {
        // keepone never uses a name twice, but another program's may now hold other bytes.
        if !is_foreign {
            return original.link_to(&copy);
        }
        if copy.file()?.is_some_and(|found| found.size == file.size) && is_unchanged()? {
            return Ok(());
        }
        original.link_to(&copy)?;
        if is_unchanged()? {
            return Ok(());
        }
        copy.store.remove(&copy.path)?;
        return Err(changed(&original.to_string()));
    }

    // On HDFS, and on a disk that allows no link, a copy grows under its name.
    if copy.file()?.is_some_and(|found| found.size == file.size) {
        return Ok(());
    }
    let draft = folders.draft_name(index);
    original.link_to(&draft)?;
    if !is_unchanged()? {
        return Err(changed(&original.to_string()));
    }
    match copy.store.rename(&draft.path, &copy.path) {
        // Another run was faster.
        Err(error) if error.kind() == ErrorKind::Conflict && copy.file()?.is_some() => Ok(()),
        renamed => renamed,
    }
}
