//! Trying new files one by one, after they were refused together.
//!
//! What a table ends up with should not depend on which files happen to land between two runs. So
//! each is planned as if those before it had been merged already.

use arrow::datatypes::FieldRef;
use keepone_base::{Error, ErrorKind, Result};
use keepone_batch::asks_how_to_read;
use keepone_options::MissingColumns;
use keepone_table::columns::position;
use keepone_table::{ColumnId, OpenTable};

use super::Run;
use crate::pipeline::load::Loader;
use crate::pipeline::plan::landing::Intake;
use crate::pipeline::plan::{BatchFiles, BatchMapping, MergeRequest, PlannedMerge};

/// How one file would meet the table.
struct Fit {
    /// The table's data columns after it.
    columns: Vec<FieldRef>,
    /// Those of them that it has.
    given: Vec<ColumnId>,
}

impl Run<'_> {
    /// Sets aside the files that cannot be merged, under `--rejects`, and lets the others differ in
    /// their columns as they could in separate runs. False if that changes nothing.
    pub(super) fn screen(&mut self, table: &OpenTable, intake: &mut Intake) -> Result<bool> {
        let options = self.pinned.filled(&self.merge)?;
        if options.rejects.is_none() && !options.add_columns && !options.partial {
            return Ok(false);
        }

        self.runtime
            .begin("trying each file", intake.files.len() as u64);
        let mut columns = table.data_columns(&Vec::from_iter(&table.newest_file()?))?;
        let mut fits = Vec::new();
        let mut faults = Vec::new();
        let mut suspects_options = false;
        for (index, file) in intake.files.iter().enumerate() {
            self.runtime.check_cancelled()?;
            let alone =
                BatchFiles::unrecorded(std::slice::from_ref(file), &intake.partitions_above);
            let request = self.request(&alone)?;
            match try_file(table, &request, &columns) {
                Ok(None) => {}
                Ok(Some(fit)) => {
                    columns.clone_from(&fit.columns);
                    fits.push((index, fit));
                }
                // It is changing, which the next attempt will find too.
                Err(error) if error.kind() == ErrorKind::Conflict && file.is_blamed_by(&error) => {}
                Err(error) if options.rejects.is_none() || !may_be_fault_of_file(&error) => {
                    return Err(error);
                }
                Err(error) if file.is_blamed_by(&error) => faults.push((index, error)),
                Err(error) if error.file().is_some() => return Err(error),
                Err(error) => {
                    // Such as a column that an expression or the rule names, and the file lacks.
                    let is_of_batch = BatchMapping::new(table, &request, &columns).is_err();
                    suspects_options |= intake.is_first() || !is_of_batch;
                    faults.push((index, error));
                }
            }
            self.runtime.advance(1);
        }
        if suspects_options && fits.is_empty() {
            return Ok(false);
        }

        let mut has_changed = !faults.is_empty();
        // Under `keep`, a column that a file lacks is no NULL, which would replace a value.
        let keeps = options.clone().with_implied().missing_columns == Some(MissingColumns::Keep);
        for (index, fit) in fits.iter().filter(|_| !keeps) {
            // Before a column was added, its rows have NULL there.
            let later = columns
                .iter()
                .filter(|column| position(&fit.columns, column.name()).is_none());
            let values = &mut intake.files[*index].folder_values;
            values.extend(later.map(|column| (column.name().clone(), None)));
            has_changed |= fit.columns.len() < columns.len();
        }
        if options.partial
            && fits
                .windows(2)
                .any(|pair| pair[0].1.given != pair[1].1.given)
        {
            self.merge.partial = false;
            self.merge.missing_columns = Some(MissingColumns::Keep);
            has_changed = true;
        }
        intake.set_aside(faults);
        Ok(has_changed)
    }
}

/// Whether the other files could be taken rightly without the one that this error is about.
pub fn may_be_fault_of_file(error: &Error) -> bool {
    error.kind() == ErrorKind::Refused
        && !error.stops_run()
        && !asks_how_to_read(&error.to_string())
}

/// Plans the merge of one file into a table with these columns. `None` for a file without columns.
fn try_file(
    table: &OpenTable,
    request: &MergeRequest,
    columns: &[FieldRef],
) -> Result<Option<Fit>> {
    let Some(plan) = PlannedMerge::new(table, request, columns)? else {
        return Ok(None);
    };
    let mapping = &plan.mapping;
    // Without `--rejects` any fault refuses the run, and the merge itself names it better.
    if request.options.rejects.is_some() {
        if mapping.batch.parts() > 0 {
            Loader::new(plan.work(), mapping).read(0, |_| Ok(()))?;
        }
        let name = request.files.names().next().unwrap_or_default();
        mapping
            .require_no_extra_columns()
            .map_err(|error| error.in_file(name))?;
    }
    Ok(Some(Fit {
        columns: mapping.columns.data().to_vec(),
        given: mapping.given(),
    }))
}
