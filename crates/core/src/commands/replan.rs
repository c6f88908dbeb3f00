//! Planning a merge again when the table turns out to have more columns than it showed at first.
//!
//! The batch is read in the columns of one file. It then shows which other files matter, and if
//! those have more columns or wider ones, it is read again.

use arrow::datatypes::FieldRef;
use keepone_base::{ErrorKind, Result};
use keepone_table::OpenTable;
use tracing::{debug, info};

use crate::pipeline::plan::{MergeRequest, PlannedMerge};
use crate::pipeline::stopwatch::Stopwatch;
use crate::report::MergeReport;

/// How carrying out one plan ended.
pub enum Attempt {
    Done(Box<MergeReport>),
    /// Nothing was written, since the files have these data columns, and not those of the plan.
    TableHas(Vec<FieldRef>),
}

/// Plans the merge and calls `carry_out`, until the plan has all the table's columns.
pub fn until_columns_agree(
    table: &OpenTable,
    request: &MergeRequest,
    carry_out: impl Fn(&PlannedMerge) -> Result<Attempt>,
) -> Result<MergeReport> {
    let mut columns = table.data_columns(&[])?;
    loop {
        columns = match attempt(table, request, &columns, &carry_out) {
            Ok(Attempt::Done(report)) => return Ok(*report),
            Ok(Attempt::TableHas(more)) => more,
            // What the batch was refused for may be there in a newer file.
            Err(error) if error.kind() == ErrorKind::Refused => {
                columns_with_newest_file(table, request, &columns).ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        info!("other files have more columns or wider ones; planning again");
    }
}

fn attempt(
    table: &OpenTable,
    request: &MergeRequest,
    columns: &[FieldRef],
    carry_out: impl Fn(&PlannedMerge) -> Result<Attempt>,
) -> Result<Attempt> {
    let mut watch = Stopwatch::start();
    let Some(plan) = PlannedMerge::new(table, request, columns)? else {
        request.check_row_count(0)?;
        let mut nothing_merged = MergeReport::default();
        nothing_merged.files.dry_run = table.options.dry_run;
        nothing_merged.files.warnings = table.runtime.warnings();
        return Ok(Attempt::Done(Box::new(nothing_merged)));
    };
    let mapping = &plan.mapping;
    info!(columns = mapping.columns.fields.len(), added = mapping.added.len(), time = ?watch.lap(), "plan");

    // Another program may have added or widened the same column, in a type of its own.
    if mapping.changes_columns()
        && let Some(more) = columns_with_newest_file(table, request, columns)
    {
        return Ok(Attempt::TableHas(more));
    }
    carry_out(&plan)
}

/// Columns and wider types that other programs added show first in the newest partition. `None`
/// if that adds nothing to `columns`.
fn columns_with_newest_file(
    table: &OpenTable,
    request: &MergeRequest,
    columns: &[FieldRef],
) -> Option<Vec<FieldRef>> {
    let newest = table.newest_file();
    match newest.and_then(|file| request.columns_with(table, columns, &Vec::from_iter(&file))) {
        Ok(more) => (more != columns).then_some(more),
        Err(error) => {
            debug!(%error, "going on without the columns of the newest file");
            None
        }
    }
}
