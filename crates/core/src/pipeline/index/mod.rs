//! The key index: from a key's hash to the rows that may have it.
//!
//! It is a cache. A file's entries count only while it is the very same file, every byte is under a
//! checksum, and a hit is confirmed against the stored key. So no failure here fails a command, but
//! each is told, since the user asked for the speed.

mod lookup;
mod manifest;
mod refresh;
mod segment;

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_store::Location;
use keepone_table::OpenTable;
use keepone_table::columns::{nullable, position, same_name};

pub use lookup::{IndexProbe, Lookup, ProbeSpec};
pub use manifest::IndexedFile;
pub use refresh::Rename;

use super::plan::Work;
use crate::report::IndexReport;
use manifest::{Loaded, Manifest};
use segment::Segment;

pub struct Index {
    folder: Location,
    manifest: Manifest,
    /// Whether it differs from what is saved.
    changed: bool,
}

impl Index {
    /// An index of this plan's key, which covers no file yet.
    pub fn of_key(work: Work) -> Result<Self> {
        let columns = work.stored.columns;
        if work.key.columns.is_empty() {
            return Err(Error::refused(
                "this key has only partition columns, so the folders are its index already",
            ));
        }
        let mut fields = Vec::new();
        for &column in &work.key.columns {
            let field = &columns[column];
            if field.data_type().is_nested() || field.data_type().is_null() {
                return Err(Error::refused(format_args!(
                    "column {} is not of a plain type, so it cannot be indexed",
                    field.name()
                )));
            }
            fields.push(nullable(field));
        }
        Ok(Self::empty(work.stored.table, fields))
    }

    fn empty(table: &OpenTable, columns: Vec<FieldRef>) -> Self {
        Self {
            folder: table.session.cache(),
            manifest: Manifest::new(columns, table),
            changed: true,
        }
    }

    /// The table's index. `None` if it has none that this run can use.
    pub fn open(work: Work) -> Option<Self> {
        let table = work.stored.table;
        if !table.session.may_have_cache() {
            return None;
        }
        let folder = table.session.cache();
        match Manifest::load(&folder) {
            Ok(Loaded::Missing) => None,
            Ok(Loaded::Whole(manifest)) if is_retyped(work, &manifest) => {
                let in_new_type = |column: &FieldRef| {
                    work.stored
                        .columns
                        .find(column.name())
                        .map_or(column.clone(), |id| nullable(&work.stored.columns[id]))
                };
                Some(Self::empty(
                    table,
                    manifest.columns.iter().map(in_new_type).collect(),
                ))
            }
            Ok(Loaded::Whole(manifest)) if manifest.reads_files_as(table) => Some(Self {
                folder,
                manifest,
                changed: false,
            }),
            Ok(Loaded::Whole(manifest)) => {
                let columns = manifest
                    .columns
                    .iter()
                    .map(|column| table.in_own_zone(column));
                Some(Self::empty(table, columns.collect()))
            }
            Ok(Loaded::Damaged) => Self::in_place_of_damaged(work),
            Err(error) => {
                table
                    .runtime
                    .warn(format!("the key index was left aside: {error}"));
                None
            }
        }
    }

    /// A damaged manifest no longer says which key it was of. Most likely it was this run's.
    fn in_place_of_damaged(work: Work) -> Option<Self> {
        let is_tables_key = work.plan.operation.applies_rule() && !work.key.whole_row;
        let index = Self::of_key(work).ok().filter(|_| is_tables_key);
        work.stored.runtime().warn(match index {
            Some(_) => "the key index was damaged, and is built again for this run's key",
            None => "the key index is damaged; `keepone index` builds it again",
        });
        index
    }

    /// Whether the table has an index, whole or not.
    pub fn exists(folder: &Location) -> Result<bool> {
        Ok(!matches!(Manifest::load(folder)?, Loaded::Missing))
    }

    /// After damage was seen. What is lost is built again as commands come by.
    fn forget_everything(&mut self) {
        self.manifest.files.clear();
        self.manifest.segments.clear();
        self.changed = true;
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.manifest
            .columns
            .iter()
            .any(|column| same_name(column.name(), name))
    }

    pub fn report(&self) -> IndexReport {
        let manifest = &self.manifest;
        let segment_bytes: u64 = manifest.segments.iter().map(Segment::bytes).sum();
        IndexReport {
            columns: manifest
                .columns
                .iter()
                .map(|column| column.name().clone())
                .collect(),
            keys: manifest.live_rows(),
            files: manifest.files.len() as u64,
            bytes: segment_bytes + manifest.encode().len() as u64,
            dry_run: false,
        }
    }

    /// Removes whatever index the table has, readable or not, and gives its size.
    pub fn remove(folder: &Location, dry_run: bool) -> Result<u64> {
        let entries = folder.store.list(&folder.path)?.unwrap_or_default();
        if !dry_run {
            for entry in &entries {
                folder.store.remove(&folder.join(&entry.name).path)?;
            }
        }
        Ok(entries.iter().map(|entry| entry.stat.size).sum())
    }
}

/// Whether the plan widens a column of the index, whose hashes are of the old type.
fn is_retyped(work: Work, manifest: &Manifest) -> bool {
    let retyped = work.plan.retyped_columns();
    manifest
        .columns
        .iter()
        .any(|column| position(retyped, column.name()).is_some())
}
