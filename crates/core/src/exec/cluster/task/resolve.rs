//! The stages that group candidates by key, and read no file.

use keepone_base::Result;

use super::worker::Worker;
use crate::exec::cluster::message::{Kind, Stage};
use crate::exec::cluster::task_result::TaskResult;
use crate::pipeline::candidates::Candidates;
use crate::pipeline::outcome::Counts;
use crate::pipeline::resolve::{Digests, Resolved, Resolver, RowActions};

impl Worker<'_> {
    /// Sends each action to the task that has its row. No winner moves into a loser's place, as it
    /// may on one machine, since that would cost a stage.
    pub(super) fn resolve(&self) -> Result<TaskResult> {
        let candidates = Candidates::new(self.runtime());
        self.receive_candidates(Kind::BatchCandidates, &candidates)?;
        self.receive_candidates(Kind::Candidates, &candidates)?;

        let actions = RowActions::new(self.runtime());
        let linked = Candidates::new(self.runtime());
        let resolved = Resolver::new(self.work).resolve(candidates, &actions, &linked)?;
        self.send_linked(linked)?;
        self.send_actions(actions, resolved)
    }

    /// Resolves the keys that key changes link. The first task gets them all.
    pub(super) fn resolve_linked(&self) -> Result<TaskResult> {
        let linked = Candidates::new(self.runtime());
        self.receive_candidates(Kind::Candidates, &linked)?;
        let actions = RowActions::new(self.runtime());
        let resolved = Resolver::new(self.work).resolve_linked(linked, &actions)?;
        self.send_actions(actions, resolved)
    }

    fn send_actions(&self, actions: RowActions, resolved: Resolved) -> Result<TaskResult> {
        let in_batch = |chunk| self.spec.batch.splits.find_block(chunk);
        let in_table = |block| self.spec.stored_splits.find_block(block);
        let at_anchors = |block| self.assembler_of(block);
        self.send_records((Stage::Route, Kind::Routes), &actions.routes, in_batch)?;
        self.send_records((Stage::Route, Kind::Lent), &actions.lent, in_table)?;
        self.send_records(
            (Stage::Assemble, Kind::Recipes),
            &actions.recipes,
            at_anchors,
        )?;
        self.send_records((Stage::Write, Kind::Drops), &actions.drops, in_table)?;
        self.send_records((Stage::Write, Kind::Copies), &actions.copies, in_table)?;
        self.send_facts(actions.facts)?;
        Ok(TaskResult::of_counts(Counts {
            resolved,
            ..Counts::default()
        }))
    }

    pub(super) fn count_copies(&self) -> Result<TaskResult> {
        let digests = Digests::new(self.runtime());
        self.receive_candidates(Kind::DigestsByKey, &digests.by_key)?;
        self.receive_candidates(Kind::DigestsByContent, &digests.by_content)?;
        Ok(TaskResult::of_counts(Counts {
            likeness: digests.likeness()?,
            ..Counts::default()
        }))
    }
}
