//! What tasks tell the driver: counts, and the files that they staged.

use std::collections::BTreeSet;

use keepone_base::{Place, Result};
use keepone_commit::{Retired, Staged, StagedFile};
use keepone_table::{FileId, OpenTable, ScanContext};
use serde::{Deserialize, Serialize};

use super::rejects::SentRejects;
use crate::pipeline::load::GivenPartition;
use crate::pipeline::outcome::Counts;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::Footers;
use crate::pipeline::write::{FileChange, NewFile};

/// Files have the ids of the driver's listing here. The results of tasks add up to that of their job.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskResult {
    pub footers: Footers,
    pub surveys: Vec<BatchSurvey>,
    pub outlines: Vec<Outline>,
    pub counts: Counts,
    pub written: Vec<Written>,
    /// Entries to remember, which come in messages of their own.
    #[serde(skip)]
    pub facts: Vec<Vec<u8>>,
}

impl TaskResult {
    pub fn of_counts(counts: Counts) -> Self {
        Self {
            counts,
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.footers.add(other.footers, 0);
        self.surveys.extend(other.surveys);
        self.outlines.extend(other.outlines);
        self.counts.add(other.counts);
        self.written.extend(other.written);
    }
}

/// What one split of the batch holds.
#[derive(Default, Serialize, Deserialize)]
pub struct BatchSurvey {
    pub split: u32,
    /// Its files do not hold just what the DataFrame shows, and nothing more was found out.
    pub differs: bool,
    pub parts: u32,
    pub rows: u64,
    pub partitions: Vec<SurveyedPartition>,
    /// Its keys as the key index hashes them, unless they are too many or there is no index.
    pub key_hashes: Option<Vec<u64>>,
    pub rejects: Option<SentRejects>,
}

#[derive(Serialize, Deserialize)]
pub struct SurveyedPartition {
    pub given: GivenPartition,
    pub live_rows: u64,
    /// Those that the rows are in, where a key decides its bucket.
    pub buckets: BTreeSet<u32>,
    /// The first of them, for a message.
    pub example: Place,
}

/// A [`FileChange`] on its way from a task to the driver.
#[derive(Serialize, Deserialize)]
pub struct Written {
    old: Option<FileId>,
    /// The copy that the task has made of the old file, for an undo.
    retired: Option<Retired>,
    new: Option<HandedOver>,
    rows_kept_their_places: bool,
}

#[derive(Serialize, Deserialize)]
struct HandedOver {
    path: String,
    folder: String,
    size: u64,
    staged: Option<StagedFile>,
}

impl Written {
    /// `stored` has the files from the driver's number `first_file` on. With `retires`, the task
    /// copies the old file, which spares the driver that work.
    pub fn hand_over(
        change: FileChange,
        stored: ScanContext,
        first_file: u32,
        retires: bool,
    ) -> Result<Self> {
        let mut written = Self {
            old: change.old_file().map(|old| FileId(first_file + old.0)),
            retired: None,
            new: None,
            rows_kept_their_places: matches!(
                change,
                FileChange::Replaced {
                    rows_kept_their_places: true,
                    ..
                }
            ),
        };
        if let Some(old) = change.old_file().filter(|_| retires) {
            let stager = stored.table.session.stager()?;
            written.retired = Some(stager.retire(&stored.listing.file(old).file)?);
        }
        if let FileChange::Added(new) | FileChange::Replaced { new, .. } = change {
            written.new = Some(HandedOver {
                path: new.path,
                folder: new.folder,
                size: new.size,
                staged: new.staged.map(Staged::hand_over).transpose()?,
            });
        }
        Ok(written)
    }

    /// Makes the driver's session responsible for the task's files.
    pub fn adopt(self, table: &OpenTable) -> Result<FileChange> {
        if let Some(retired) = self.retired {
            table.session.adopt_retired(retired)?;
        }
        let Some(new) = self.new else {
            return Ok(FileChange::Removed(
                self.old.expect("a change has an old or a new file"),
            ));
        };
        let new = NewFile {
            path: new.path,
            folder: new.folder,
            size: new.size,
            staged: new
                .staged
                .map(|file| table.session.adopt(file))
                .transpose()?,
        };
        Ok(match self.old {
            Some(old) => FileChange::Replaced {
                old,
                new,
                rows_kept_their_places: self.rows_kept_their_places,
            },
            None => FileChange::Added(new),
        })
    }
}
