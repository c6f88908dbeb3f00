//! `compact`: small files into large ones. It compares no rows.

use keepone_base::Result;
use keepone_commit::Access;
use keepone_table::OpenTable;
use serde_json::json;

use super::{retry, steps};
use crate::exec::{Executor, Local};
use crate::pinned::Pinned;
use crate::pipeline::index::Index;
use crate::pipeline::plan::{Footers, ListedTable, Operation};
use crate::pipeline::scan::buckets::check_sample;
use crate::report::FileReport;
use crate::table::Table;

impl Table {
    /// Combines each partition's files of under half the target size into files of the target size.
    /// With `align`, also gives every file all the table's columns.
    pub fn compact(&self) -> Result<FileReport> {
        self.compact_with(&Local)
    }

    #[doc(hidden)]
    pub fn compact_with(&self, executor: &dyn Executor) -> Result<FileReport> {
        retry::on_existing(self, Access::Write, |runtime, options, opened| {
            let table = OpenTable::existing(runtime, options, opened)?;
            let aligns = options.align || Pinned::of(&table.session)?.settings.has("add_columns");
            let listed = if aligns {
                steps::list_and_plan(executor, &table, Operation::Align)?.0
            } else {
                // Then only small files are opened.
                let listed = ListedTable::list(&table, &Operation::Compact)?;
                check_sample(listed.work().stored, &[])?;
                listed
            };
            let work = listed.work();
            let outcome = executor.run(work, &Footers::default())?;
            steps::commit(work, outcome, json!({}), None, Index::open(work))
        })
    }
}
