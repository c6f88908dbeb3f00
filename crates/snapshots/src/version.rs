//! One state of the snapshots, from which both formats are rendered. It is never changed.

use std::collections::BTreeMap;

use keepone_options::SnapshotFormat;
use serde::{Deserialize, Serialize};

use crate::definition::Definition;
use crate::fitness::Shape;
use crate::inspect::Statistics;
use crate::schema::{KnownColumns, Schema};
use crate::shards::{FileEntry, Shard};
use crate::types::Column;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Version {
    /// Its place in the chain, from 1 and without gaps.
    pub index: u64,
    /// What readers know it by: Iceberg's snapshot and sequence number, and Delta's version plus
    /// one. It begins the name of each file that it adds. It skips those that other writers took.
    pub number: u64,
    /// The last commit that it shows.
    pub commit: u64,
    /// When it was made, in milliseconds since 1970. Later than the version before.
    pub time: i64,
    pub table_id: String,
    /// The URL of the folder that readers open.
    pub location: String,
    pub definition: Definition,

    /// The current one last, after those of `history`. None while there is nothing to publish.
    pub schemas: Vec<Schema>,
    pub known_columns: KnownColumns,
    /// Whether any schema has had a timestamp without a zone. Delta cannot take that back.
    pub has_had_wall_clocks: bool,
    /// The shapes of its files, oldest first.
    pub shapes: Vec<SharedShape>,
    /// Its files, in the order of their paths in the table.
    pub shards: Vec<Shard>,

    pub step: Step,
    /// The snapshots that Iceberg's metadata lists, this one last.
    pub history: Vec<Summary>,
    /// The number of the last version with a Delta checkpoint, or else of the first.
    pub checkpoint: u64,
    /// The checksum of each file that readers need besides data files and the shards' manifests.
    pub needs: BTreeMap<String, String>,
    /// The index of the oldest version that is kept.
    pub oldest: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedShape {
    pub id: String,
    pub shape: Shape,
    pub files: u64,
}

/// How a version differs from the one before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    /// The command that made it.
    pub operation: String,
    /// False if rows have only moved between files.
    pub changes_rows: bool,
    /// The data files that it no longer has.
    pub removed: Vec<String>,
    pub changes_schema: bool,
    /// It states all files again, and does not build on the version before.
    pub restates: bool,
    /// The files that the version before needs, and this one does not.
    pub superseded: Vec<String>,
    /// What `oldest` was in the version before.
    pub oldest_before: u64,
    /// All that it does not need is to be deleted at once.
    pub sweeps: bool,
    /// The formats that were published until now.
    pub ended_formats: Vec<SnapshotFormat>,
}

/// One of Iceberg's snapshots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub index: u64,
    pub number: u64,
    pub commit: u64,
    pub time: i64,
    pub schema_id: u32,
    pub manifest_list: String,
    pub changes_rows: bool,
    pub added: Totals,
    pub removed: Totals,
    pub total: Totals,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
}

impl Totals {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a FileEntry>) -> Self {
        let of_file = |file: &FileEntry| Self {
            files: 1,
            rows: file.rows,
            bytes: file.size,
        };
        files
            .into_iter()
            .map(of_file)
            .fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            files: self.files + other.files,
            rows: self.rows.saturating_add(other.rows),
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Version {
    /// False while the table has no columns, and once it has no snapshots.
    pub fn publishes(&self, format: SnapshotFormat) -> bool {
        !self.schemas.is_empty() && self.definition.has(format)
    }

    pub fn schema(&self) -> &Schema {
        self.schemas
            .last()
            .expect("only a version with columns is rendered")
    }

    pub fn data_columns(&self) -> &[Column] {
        let columns = &self.schema().columns;
        &columns[..columns.len() - self.definition.partitioning.columns.len()]
    }

    pub fn partition_columns(&self) -> &[Column] {
        &self.schema().columns[self.data_columns().len()..]
    }

    pub fn totals(&self) -> Totals {
        let totals = self.shards.iter().map(|shard| shard.totals);
        totals.fold(Totals::default(), Totals::plus)
    }

    /// For each shape, where each of its first columns is among the data columns.
    pub fn statistics_map(&self) -> StatisticsMap<'_> {
        let columns = self.data_columns().iter();
        let by_name: BTreeMap<&str, &Column> =
            columns.map(|column| (&*column.name, column)).collect();
        let mut by_shape = BTreeMap::new();
        for shared in &self.shapes {
            let stored = shared.shape.columns.iter();
            let columns = stored.map(|stored| by_name.get(&*stored.column.name).copied());
            by_shape.insert(shared.id.as_str(), columns.collect());
        }
        StatisticsMap(by_shape)
    }
}

pub struct StatisticsMap<'a>(BTreeMap<&'a str, Vec<Option<&'a Column>>>);

impl StatisticsMap<'_> {
    /// The data columns of which a file has statistics.
    pub fn of<'f>(&self, file: &'f FileEntry) -> Vec<(&Column, &'f Statistics)> {
        let columns = self.0.get(&*file.shape).into_iter().flatten();
        let pairs = columns.zip(&file.statistics);
        pairs
            .filter_map(|(column, statistics)| Some(((*column)?, statistics)))
            .collect()
    }
}
