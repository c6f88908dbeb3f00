//! `merge`. ARCHITECTURE.md explains each step.

use keepone_base::Result;
use keepone_options::Merge;
use keepone_table::OpenTable;

use super::replan::{Attempt, until_columns_agree};
use super::{remembering, retry, steps};
use crate::exec::{Executor, Local};
use crate::pinned::Pinned;
use crate::pipeline::index::Index;
use crate::pipeline::plan::{BatchFiles, MergeRequest, PlannedMerge};
use crate::report::MergeReport;
use crate::table::Table;

impl Table {
    /// Puts a batch in. Afterwards each of its keys is in the table once. Creates a missing table.
    pub fn merge(&self, merge: &Merge) -> Result<MergeReport> {
        self.merge_with(merge, &Local)
    }

    #[doc(hidden)]
    pub fn merge_with(&self, merge: &Merge, executor: &dyn Executor) -> Result<MergeReport> {
        retry::run(self, |runtime| {
            let files = BatchFiles::of_merge(runtime, merge)?;
            retry::writing(runtime, self, executor.stages_batch(), |options, opened| {
                // 1. Open: lock the table, finish an interrupted commit, and learn its settings and columns.
                let request = MergeRequest::new(self, merge, &Pinned::of(&opened.1)?, &files)?;
                let table = OpenTable::new(runtime, options, opened, |known, column| {
                    request.first_row(known, column)
                })?;

                // 2. Plan: map the batch's columns to the table's, and bind the rule.
                until_columns_agree(&table, &request, |plan| carry_out(plan, executor))
            })
        })
    }
}

pub fn carry_out(plan: &PlannedMerge, executor: &dyn Executor) -> Result<Attempt> {
    let mut index = Index::open(plan.work());
    let probe = index.as_ref().and_then(|index| index.probe(plan.work()));

    // 3. Load: read and check the batch, and find the partitions that it reaches.
    let (batch, size) = steps::load(executor, plan, probe.as_ref())?;
    remembering::outline(plan, batch.as_ref())?;
    // The index finds only the batch's keys.
    let probe = probe.filter(|_| !plan.work().looks_beyond_batch());

    // 4. List: the files of those partitions, and of no others.
    let listing = steps::list(|| plan.list())?;
    let work = plan.work_on(&listing);

    // 5. Choose: the rows that the key index points to, or else all listed files.
    let chosen = steps::choose(executor, plan, work, index.as_mut(), probe)?;
    if let Some(columns) = plan.check_columns(&listing, &chosen.footers.examples())? {
        return Ok(Attempt::TableHas(columns));
    }

    // 6. Scan stored keys, 7. resolve each key, and 8. write the changed files out of sight.
    let outcome = batch.merge(work, &chosen.targets, &chosen.footers)?;

    // 9. Commit: all of the files at once, or none.
    let mut report = chosen.report(work, size, &outcome.counts, index.is_some());
    plan.request.check_rows_left(&report)?;
    outcome.counts.resolved.warn(plan.table.runtime);
    report.files = steps::commit(
        work,
        outcome,
        plan.summary(report.rows),
        Some(plan.request),
        index,
    )?;
    Ok(Attempt::Done(Box::new(report)))
}
