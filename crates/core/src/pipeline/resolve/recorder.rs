//! Resolving all keys of a plan: each goes through [`resolve_key`], and its actions are recorded.

use keepone_base::{Error, Result};
use keepone_runtime::ThreadBuffer;
use keepone_table::{BlockId, PartitionId, Position};
use serde::{Deserialize, Serialize};

use super::actions::{Action, RowActions};
use super::groups::{GroupOptions, GroupVisitor, KeyGroup, RowRef, Version, visit_groups};
use super::key::{Fate, ResolveOptions, resolve_key};
use super::tally::DuplicateTally;
use crate::pipeline::candidates::{Candidates, Side};
use crate::pipeline::plan::{BatchMapping, MergePlan, Operation, Work};
use crate::report::RowFates;

/// What resolving counted.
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
}

impl Resolved {
    pub fn add(&mut self, other: Self) {
        self.fates.add(other.fates);
        self.duplicates.add(other.duplicates);
    }
}

/// What resolving needs besides the candidates.
pub struct Resolver<'a> {
    work: Work<'a>,
    /// Names batch rows in messages. A task that resolves has none.
    pub mapping: Option<&'a BatchMapping>,
    /// As in [`ResolveOptions`]. By default no winner moves.
    pub moves_winner: &'a (dyn Fn(&RowRef, &RowRef) -> bool + Sync),
    /// As in [`GroupOptions`]. It matters only where winners move.
    pub file_sizes: &'a [u64],
}

impl<'a> Resolver<'a> {
    pub fn new(work: Work<'a>) -> Self {
        Self {
            work,
            mapping: None,
            moves_winner: &|_, _| false,
            file_sizes: &[],
        }
    }

    /// Adds the actions for every key to `actions`. A check only counts, and notes the copies.
    pub fn resolve(&self, candidates: Candidates, actions: &RowActions) -> Result<Resolved> {
        let mut resolved = Resolved::default();
        if let Operation::Check(_) = self.work.plan.operation {
            resolved.duplicates =
                DuplicateTally::count(candidates, self.work.key, &actions.copies)?;
        } else {
            resolved.fates = self.record_actions(candidates, actions)?;
        }
        Ok(resolved)
    }

    fn record_actions(&self, candidates: Candidates, actions: &RowActions) -> Result<RowFates> {
        let Work { plan, key, .. } = self.work;
        let grouping = GroupOptions {
            keep: key.keep,
            order: &key.order,
            groups_stored_keys: plan.needs_all_stored_keys(),
            keeps_history: plan.merge().is_some_and(MergePlan::keeps_missing_columns),
            file_sizes: self.file_sizes,
        };
        let options = ResolveOptions {
            keep: key.keep,
            is_partial: plan.merge().is_some_and(|merge| merge.options.partial),
            deletes_missing: plan.deletes_missing(),
            partition_for: &|rows| self.partition_for(rows),
            moves_winner: self.moves_winner,
        };
        let notes_copies = key.whole_row || self.work.reports_likeness();
        let by_bucket = visit_groups(candidates, grouping, || Recorder {
            resolver: self,
            options,
            of_one_key: Vec::new(),
            drops: ThreadBuffer::new(&actions.drops),
            routes: ThreadBuffer::new(&actions.routes),
            copies: notes_copies.then(|| ThreadBuffer::new(&actions.copies)),
            fates: RowFates::default(),
        })?;

        let mut fates = RowFates::default();
        for of_bucket in by_bucket {
            fates.add(of_bucket);
        }
        Ok(fates)
    }

    /// As [`ResolveOptions::partition_for`].
    fn partition_for(&self, rows: &[Version]) -> PartitionId {
        let merge = self.work.plan.merge().expect("only a merge has batch rows");
        let stored = self.work.stored;
        let lacks = |version: &Version, level: usize| {
            let batch_lacks =
                version.row.side != Side::Stored && merge.lacking_levels.contains(&level);
            batch_lacks || version.absent.contains(stored.columns.at_level(level))
        };
        let levels = 0..stored.columns.partition().len();
        if !levels.clone().any(|level| lacks(&rows[0], level)) {
            return rows[0].row.partition;
        }
        let value_at = |level: usize| {
            let source = rows.iter().find(|version| !lacks(version, level))?;
            stored
                .partitions
                .values(source.row.partition)
                .swap_remove(level)
        };
        stored.partitions.number(&levels.map(value_at).collect()).id
    }

    /// Refuses a delete that would be ignored because its feed left a value out.
    fn check_deletes(&self, group: &KeyGroup, fate: Fate) -> Result<()> {
        let key_stays = !matches!(fate, Fate::Deleted | Fate::NothingToDelete);
        if let Some(delete) = group.delete_without_order.filter(|_| key_stays) {
            let options = &self
                .work
                .plan
                .merge()
                .expect("only a merge has deletes")
                .options;
            let delete_when = options.delete_when.as_deref().unwrap_or("true");
            return Err(self.refuse(
                delete,
                format_args!(
                    "this delete has NULL in an order column, so it loses and the row would stay; \
                 to let such deletes win, add {}",
                    self.work.key.order.derivations_for_deletes(delete_when)
                ),
            ));
        }
        if fate == Fate::NothingToDelete
            && group.only_deletes
            && self.work.plan.operation.applies_rule()
            && let Some(delete) = group.batch
            && let Some(column) = self
                .work
                .stored
                .partitions
                .null_key_column(delete.partition)
        {
            let refusal = self.refuse(
                delete.position,
                format_args!(
                    "this delete matches no row, and its partition column {column} is NULL; \
                 if the feed leaves {column} out of deletes, leave it out of --key"
                ),
            );
            return Err(refusal.in_column(column));
        }
        Ok(())
    }

    fn refuse(&self, batch_row: Position, reason: impl std::fmt::Display) -> Error {
        match self.mapping {
            Some(mapping) => Error::refused(reason).at_place(&mapping.place(batch_row)),
            None => Error::refused(reason).at("the DataFrame"),
        }
    }
}

/// Records the actions and counts for the keys of one bucket.
struct Recorder<'a> {
    resolver: &'a Resolver<'a>,
    options: ResolveOptions<'a>,
    /// Empty between keys. It is kept so that a key needs no allocation.
    of_one_key: Vec<Action>,
    drops: ThreadBuffer<'a, BlockId, u32>,
    routes: ThreadBuffer<'a, BlockId, u32>,
    copies: Option<ThreadBuffer<'a, BlockId, u32>>,
    fates: RowFates,
}

impl Recorder<'_> {
    fn note_copy(&mut self, stored: &RowRef) -> Result<()> {
        match &mut self.copies {
            Some(copies) => copies.push(stored.position.block, [stored.position.row]),
            None => Ok(()),
        }
    }

    fn count(&mut self, group: &KeyGroup, fate: Fate) {
        self.fates.superseded += group.batch_rows.saturating_sub(1);
        if fate != Fate::DeletedAsMissing {
            self.fates.duplicates_removed += group.stored_rows.saturating_sub(1);
        }
        match fate {
            Fate::Inserted => self.fates.inserted += 1,
            Fate::Updated => self.fates.updated += 1,
            Fate::Deleted => self.fates.deleted += 1,
            Fate::Stale | Fate::NothingToDelete => {
                let is_delete = group.batch.is_some_and(|row| row.side == Side::Delete);
                self.fates.unchanged += 1;
                self.fates.stale += u64::from(fate == Fate::Stale);
                self.fates.deletes_ignored += u64::from(is_delete);
            }
            Fate::DeletedAsMissing => self.fates.missing_deleted += group.stored_rows,
            Fate::NotInBatch => {}
        }
    }
}

impl GroupVisitor for Recorder<'_> {
    type Output = RowFates;

    fn stored_row_lost(&mut self, loser: &RowRef) -> Result<()> {
        self.note_copy(loser)?;
        self.drops.push(loser.position.block, [loser.position.row])
    }

    fn group(&mut self, group: &KeyGroup, history: &[Version]) -> Result<()> {
        let fate = resolve_key(group, history, self.options, &mut self.of_one_key);
        self.resolver.check_deletes(group, fate)?;
        self.count(group, fate);
        for action in self.of_one_key.drain(..) {
            match action {
                Action::Drop(stored) => self.drops.push(stored.block, [stored.row])?,
                Action::Send(from, route) => {
                    self.routes.push(from.block, route.to_record(from.row))?
                }
            }
        }
        if let (Some(winner), Some(spare)) = (&group.stored, &group.spare) {
            self.note_copy(winner)?;
            self.note_copy(spare)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<RowFates> {
        self.drops.flush()?;
        self.routes.flush()?;
        if let Some(copies) = &mut self.copies {
            copies.flush()?;
        }
        Ok(self.fates)
    }
}
