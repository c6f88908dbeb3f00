//! What resolving counts.

use keepone_runtime::Runtime;
use serde::{Deserialize, Serialize};

use super::tally::DuplicateTally;
use crate::report::RowFates;

/// What became of a key's best batch row or, under `--scd2`, of the best for one start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Inserted,
    /// It replaces a stored row, which it may yet turn out to equal.
    Updated,
    Deleted,
    /// It is known to say what the table says.
    Repeated,
    /// It lost to the stored row.
    Stale,
    /// It lost to a remembered delete.
    Outlived,
    /// It is a delete, and the table lacks the key.
    NothingToDelete,
    /// The batch lacks the key.
    NotInBatch,
    /// The batch lacks the key, and so all its stored rows go.
    DeletedAsMissing,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Resolved {
    pub fates: RowFates,
    pub duplicates: DuplicateTally,
    pub remarks: Remarks,
}

/// What a run warns of.
#[derive(Default, Serialize, Deserialize)]
pub struct Remarks {
    pub rows_awaiting_values: u64,
    /// Key changes that came after the values which they lack had left the table.
    pub overtaken_key_changes: u64,
    /// Deletes that lost to a stored row.
    deletes_lost: u64,
    /// Under `--scd2`, keys that an export lacks, and whose version starts too late to end.
    pub versions_left_open: u64,
}

impl Resolved {
    pub fn add(&mut self, other: Self) {
        self.fates.add(other.fates);
        self.duplicates.add(other.duplicates);
        self.remarks.rows_awaiting_values += other.remarks.rows_awaiting_values;
        self.remarks.overtaken_key_changes += other.remarks.overtaken_key_changes;
        self.remarks.deletes_lost += other.remarks.deletes_lost;
        self.remarks.versions_left_open += other.remarks.versions_left_open;
    }

    pub fn sum(parts: Vec<Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.add(part);
        }
        sum
    }

    /// Counts `batch_rows` rows that competed. The best, which may be a delete, had this fate.
    pub fn count(&mut self, batch_rows: u64, fate: Fate, is_delete: bool) {
        let fates = &mut self.fates;
        fates.superseded += batch_rows.saturating_sub(1);
        match fate {
            Fate::Inserted => fates.inserted += 1,
            Fate::Updated => fates.updated += 1,
            Fate::Deleted => fates.deleted += 1,
            Fate::Repeated | Fate::Stale | Fate::Outlived | Fate::NothingToDelete => {
                fates.unchanged += 1;
                fates.stale += u64::from(matches!(fate, Fate::Stale | Fate::Outlived));
                fates.deletes_ignored += u64::from(is_delete);
                self.remarks.deletes_lost += u64::from(is_delete && fate == Fate::Stale);
            }
            Fate::NotInBatch | Fate::DeletedAsMissing => {}
        }
    }

    /// Counts a key's stored rows, of which one stays at most.
    pub fn count_stored(&mut self, stored_rows: u64, fate: Fate) {
        if fate == Fate::DeletedAsMissing {
            self.fates.missing_deleted += stored_rows;
        } else {
            self.fates.duplicates_removed += stored_rows.saturating_sub(1);
        }
    }

    /// Tells the user what looks like a mistake.
    pub fn warn(&self, runtime: &Runtime) {
        let Remarks {
            rows_awaiting_values,
            overtaken_key_changes,
            deletes_lost,
            versions_left_open,
        } = self.remarks;
        if deletes_lost > 0 && self.fates.deleted == 0 {
            runtime.warn(format!(
                "no delete removed a row, and {deletes_lost} lost to a stored row that is newer; \
                 unless the batch is late or repeated, check the order values of its deletes"
            ));
        }
        if rows_awaiting_values > 0 {
            runtime.warn(format!(
                "{rows_awaiting_values} of the written rows hold NULL for a value that the feed left out, \
                 since no earlier change of theirs has it; a late file fills it in, and so does merging \
                 the earlier files again, together with this one"
            ));
        }
        if overtaken_key_changes > 0 {
            runtime.warn(format!(
                "{overtaken_key_changes} of the key changes came after their old key had been deleted or used again, \
                 so the values that they leave out may be missing or old; merge the earlier files again, \
                 together with this one"
            ));
        }
        if versions_left_open > 0 {
            runtime.warn(format!(
                "the batch lacks {versions_left_open} of the keys, but their versions stay current, since none of \
                 its rows starts later than they do; --derive can give every row the time of the export"
            ));
        }
    }
}
