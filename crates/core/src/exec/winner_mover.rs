//! When a dedupe puts a winner into its loser's place.
//!
//! Dropping a row from a large file shifts every column, but replacing it touches only the columns
//! that differ. So a winner in a small file, as a late load leaves one, moves into the large file.

use std::collections::HashMap;
use std::sync::Mutex;

use keepone_base::{Result, lock};
use keepone_table::{FileId, ScanContext};

use crate::pipeline::resolve::RowRef;

/// Below this size a file is quick to rewrite anyway.
const LARGE_FILE: u64 = 1 << 20;
/// The loser's file must be this many times as large as the winner's.
const SIZE_RATIO: u64 = 16;

pub struct WinnerMover<'a> {
    stored: ScanContext<'a>,
    /// For two files, whether a row of the first keeps its values in the second.
    values_survive: Mutex<HashMap<(FileId, FileId), bool>>,
}

impl<'a> WinnerMover<'a> {
    pub fn new(stored: ScanContext<'a>) -> Self {
        Self {
            stored,
            values_survive: Mutex::default(),
        }
    }

    pub fn moves(&self, winner: &RowRef, loser: &RowRef) -> bool {
        let from = winner.position.block.file;
        let to = loser.position.block.file;
        let small = &self.stored.listing.file(from).file;
        let large = &self.stored.listing.file(to).file;
        let pays = large.stat.size >= LARGE_FILE.max(small.stat.size * SIZE_RATIO)
            && self.stored.table.is_small(small);
        // In a bucketed table, a row's values decide where it is.
        let is_bucketed = self.stored.table.description.is_bucketed();
        if !pays || is_bucketed || winner.partition != loser.partition {
            return false;
        }
        *lock(&self.values_survive)
            .entry((from, to))
            .or_insert_with(|| {
                self.are_alike(from, to).unwrap_or_else(|error| {
                    tracing::debug!(%error, "leaving winners in their files");
                    false
                })
            })
    }

    fn are_alike(&self, from: FileId, to: FileId) -> Result<bool> {
        let from = self.stored.open_file(from)?.layout()?;
        let to = self.stored.open_file(to)?.layout()?;
        let table = self.stored.columns;
        let fields = from.schema().fields();
        // A column that the metastore has dropped would not move with its row, and one that has
        // another type in each file has none to travel in.
        let has_table_columns = table.mixed.is_empty()
            && fields.len() >= table.data().len()
            && fields
                .iter()
                .all(|field| table.find(field.name()).is_some());
        Ok(has_table_columns && from.signature() == to.signature() && from.round_trips())
    }
}
