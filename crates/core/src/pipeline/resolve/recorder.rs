//! Resolving all keys of a plan: each goes through [`resolve_key`], and its actions are recorded.

use keepone_base::{Error, Result};
use keepone_runtime::ThreadBuffer;
use keepone_table::{BlockId, ColumnId, PartitionId, Position};

use super::actions::{Action, ActionWriter, RowActions};
use super::counts::{Fate, Resolved};
use super::groups::{GroupOptions, GroupVisitor, KeyGroup, RowRef, visit_groups};
use super::key::{ResolveOptions, resolve_key};
use super::tally::DuplicateTally;
use super::timeline::Replayer;
use crate::pipeline::candidates::{Candidates, Side};
use crate::pipeline::plan::{BatchMapping, Operation, Work};

/// What resolving needs besides the candidates.
pub struct Resolver<'a> {
    pub(super) work: Work<'a>,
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
    ///
    /// The rows of keys that a key change links are moved to `linked`, for [`Self::resolve_linked`].
    pub fn resolve(
        &self,
        candidates: Candidates,
        actions: &RowActions,
        linked: &Candidates,
    ) -> Result<Resolved> {
        if let Operation::Check(_) = self.work.plan.operation {
            return Ok(Resolved {
                duplicates: DuplicateTally::count(candidates, self.work.key, &actions.copies)?,
                ..Resolved::default()
            });
        }
        if self.work.plan.replays_keys() {
            return Replayer::new(self)?.replay(candidates, actions, linked);
        }
        self.record_actions(candidates, actions)
    }

    /// Resolves the keys that key changes link. One process must have all of them.
    pub fn resolve_linked(&self, linked: Candidates, actions: &RowActions) -> Result<Resolved> {
        if linked.buckets().is_empty() {
            return Ok(Resolved::default());
        }
        Replayer::new(self)?.replay_linked(linked, actions)
    }

    fn record_actions(&self, candidates: Candidates, actions: &RowActions) -> Result<Resolved> {
        let Work { plan, key, .. } = self.work;
        let grouping = GroupOptions {
            keep: key.keep,
            order: &key.order,
            groups_stored_keys: plan.needs_all_stored_keys(),
            file_sizes: self.file_sizes,
        };
        let options = ResolveOptions {
            keep: key.keep,
            is_partial: plan.merge().is_some_and(|merge| merge.options.partial),
            deletes_missing: plan.deletes_missing(),
            partition_for: &|batch, stored| self.partition_for(batch, stored),
            moves_winner: self.moves_winner,
        };
        let notes_copies = key.whole_row || self.work.reports_likeness();
        let by_bucket = visit_groups(candidates, grouping, || Recorder {
            resolver: self,
            options,
            of_one_key: Vec::new(),
            actions: ActionWriter::new(actions),
            copies: notes_copies.then(|| ThreadBuffer::new(&actions.copies)),
            counts: Resolved::default(),
        })?;
        Ok(Resolved::sum(by_bucket))
    }

    /// As [`ResolveOptions::partition_for`].
    fn partition_for(&self, batch: &RowRef, stored: &RowRef) -> PartitionId {
        let merge = self.work.plan.merge().expect("only a merge has batch rows");
        if merge.lacking_levels.is_empty() {
            return batch.partition;
        }
        let columns = self.work.stored.columns;
        self.mixed_partition(|column| {
            let lacks = |&level: &usize| columns.at_level(level) == column;
            let source = if merge.lacking_levels.iter().any(lacks) {
                stored
            } else {
                batch
            };
            Some(source.partition)
        })
    }

    /// The partition that has, in each column, the value of the one that `source` gives, or NULL.
    pub(super) fn mixed_partition(
        &self,
        source: impl Fn(ColumnId) -> Option<PartitionId>,
    ) -> PartitionId {
        let stored = self.work.stored;
        let value_at = |(level, column)| {
            let mut values = stored.partitions.values(source(column)?);
            values.swap_remove(level)
        };
        let values = stored.columns.partition_ids().enumerate().map(value_at);
        stored.partitions.number(&values.collect()).id
    }

    /// For a delete that lost only because its feed left an order value out.
    pub(super) fn unordered_delete_refusal(&self, delete: Position) -> Error {
        let merge = self.work.plan.merge().expect("only a merge has deletes");
        let delete_when = merge.options.delete_when.as_deref().unwrap_or("true");
        self.refuse(
            delete,
            format_args!(
                "this delete has NULL in an order column, so it loses and the row would stay; \
                 to let such deletes win, add {}",
                self.work.key.order.derivations_for_deletes(delete_when)
            ),
        )
    }

    /// Refuses a delete that found no row if its feed seems to have left a part of the key out.
    pub(super) fn check_unmatched_delete(&self, delete: &RowRef) -> Result<()> {
        let partitions = self.work.stored.partitions;
        if self.work.plan.operation.applies_rule()
            && let Some(column) = partitions.null_key_column(delete.partition)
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

    pub(super) fn refuse(&self, batch_row: Position, reason: impl std::fmt::Display) -> Error {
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
    actions: ActionWriter<'a>,
    copies: Option<ThreadBuffer<'a, BlockId, u32>>,
    counts: Resolved,
}

impl Recorder<'_> {
    fn note_copy(&mut self, stored: &RowRef) -> Result<()> {
        match &mut self.copies {
            Some(copies) => copies.push(stored.position.block, [stored.position.row]),
            None => Ok(()),
        }
    }

    /// Refuses a delete that would be ignored because its feed left a value out.
    fn check_deletes(&self, group: &KeyGroup, fate: Fate) -> Result<()> {
        let key_stays = !matches!(fate, Fate::Deleted | Fate::NothingToDelete);
        if let Some(delete) = group.delete_without_order.filter(|_| key_stays) {
            return Err(self.resolver.unordered_delete_refusal(delete));
        }
        match &group.batch {
            Some(delete) if fate == Fate::NothingToDelete && group.only_deletes => {
                self.resolver.check_unmatched_delete(delete)
            }
            _ => Ok(()),
        }
    }
}

impl GroupVisitor for Recorder<'_> {
    type Output = Resolved;

    fn stored_row_lost(&mut self, loser: &RowRef) -> Result<()> {
        self.note_copy(loser)?;
        self.actions.write(Action::Drop(loser.position))
    }

    fn group(&mut self, group: &KeyGroup) -> Result<()> {
        let fate = resolve_key(group, self.options, &mut self.of_one_key);
        self.check_deletes(group, fate)?;
        let is_delete = group.batch.is_some_and(|row| row.side == Side::Delete);
        self.counts.count(group.batch_rows, fate, is_delete);
        self.counts.count_stored(group.stored_rows, fate);
        for action in self.of_one_key.drain(..) {
            self.actions.write(action)?;
        }
        if let (Some(winner), Some(spare)) = (&group.stored, &group.spare) {
            self.note_copy(winner)?;
            self.note_copy(spare)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Resolved> {
        self.actions.flush()?;
        if let Some(copies) = &mut self.copies {
            copies.flush()?;
        }
        Ok(self.counts)
    }
}
