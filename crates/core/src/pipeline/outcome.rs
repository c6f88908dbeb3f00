//! What the steps hand to the commit.

use keepone_runtime::Traffic;
use serde::{Deserialize, Serialize};

use super::resolve::{Likeness, Resolved};
use super::scan::ScanTotals;
use super::write::FileChange;
use crate::remembered::Update;
use crate::report::RowFates;

/// The result of running a plan: staged files, and counts.
#[derive(Default)]
pub struct Outcome {
    pub changes: Vec<FileChange>,
    pub counts: Counts,
    /// Under `--remember-deletes`.
    pub remembered: Option<Update>,
}

/// All that the steps count. The counts of tasks add up to those of their job.
#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    pub scanned: ScanTotals,
    /// Its `updated` still includes `equal_rows`.
    pub resolved: Resolved,
    /// Replacements that turned out to equal their stored row.
    pub equal_rows: u64,
    pub likeness: Likeness,
    /// What other processes read. This one counts its own reads.
    pub remote_reads: Reads,
}

/// What a process read of the table.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Reads {
    pub files: u64,
    pub bytes: u64,
    pub traffic: Traffic,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.scanned.add(other.scanned);
        self.resolved.add(other.resolved);
        self.equal_rows += other.equal_rows;
        self.likeness.add(other.likeness);
        self.remote_reads.add(other.remote_reads);
    }

    /// The stored rows that go, for any reason, and that no row replaces.
    pub fn removed_rows(&self) -> u64 {
        self.final_fates().removed_rows() + self.scanned.filtered
    }

    /// What became of the rows, now that replacements have been compared with their stored rows.
    pub fn final_fates(&self) -> RowFates {
        let fates = self.resolved.fates;
        assert!(
            self.equal_rows <= fates.updated,
            "only an update can be equal"
        );
        RowFates {
            updated: fates.updated - self.equal_rows,
            unchanged: fates.unchanged + self.equal_rows,
            missing_deleted: fates.missing_deleted + self.scanned.missing,
            ..fates
        }
    }
}

impl Reads {
    pub fn add(&mut self, other: Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.traffic += other.traffic;
    }
}
