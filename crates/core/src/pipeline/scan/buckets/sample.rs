//! Checking the bucket layout against stored rows, before anything is written by it.
//!
//! Files do not say which hash placed their rows, and a catalog may declare buckets that no writer
//! enforced. Under a wrong layout, a merge would look for its keys in the wrong files.

use std::cmp::Reverse;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{LexicographicalComparator, SortColumn};
use keepone_base::{Error, Result};
use keepone_commit::TableFile;
use keepone_runtime::arrow_limit;
use keepone_store::path;
use keepone_table::{Buckets, FileId, OpenTable, ScanContext};

use super::projection::Projection;

const MOST_FILES: usize = 16;
const ROWS_PER_FILE: usize = 1024;
/// Even with two buckets, a wrong hash places so many keys rightly once in a million times.
const FEWEST_ROWS: usize = 20;

/// Refuses the table if one of the first rows of some files is in the wrong bucket. It takes them
/// from `files`, which the run reads anyway, and from others only where those have too few.
pub fn check_sample(stored: ScanContext, files: &[FileId]) -> Result<()> {
    let table = stored.table;
    let Some(sample) = table.sample.as_ref() else {
        return Ok(());
    };
    if !table.description.is_bucketed() {
        return Ok(());
    }
    // A compaction has not worked out the table's columns.
    let columns = match stored.columns.data() {
        [] => table.data_columns(&[])?,
        columns => columns.to_vec(),
    };
    let buckets = Buckets::bind(&table.description, &columns)?.expect("the table is bucketed");

    let step = files.len().div_ceil(MOST_FILES).max(1);
    let spread: Vec<FileId> = files.iter().copied().step_by(step).collect();
    let chosen = stored.listing.table_files(&spread);
    let mut checked = stored
        .runtime()
        .map(&chosen, |file| check_file(table, &buckets, file))?;
    let rows = |checked: &[Checked]| checked.iter().map(|file| file.rows).sum::<usize>();

    let beside_sample = table.folders.list(path::parent(&sample.file.path))?;
    let mut others: Vec<&TableFile> = beside_sample.data_files().collect();
    others.retain(|file| chosen.iter().all(|chosen| chosen.path != file.path));
    others.sort_by_key(|file| Reverse(file.stat.size));
    for file in others.into_iter().take(MOST_FILES) {
        if rows(&checked) >= FEWEST_ROWS {
            break;
        }
        checked.push(check_file(table, &buckets, file)?);
    }
    tracing::debug!(rows = rows(&checked), "stored rows are in their buckets");

    let ascending_pairs: usize = checked.iter().map(|file| file.rows.saturating_sub(1)).sum();
    if ascending_pairs >= FEWEST_ROWS && checked.iter().all(|file| file.ascends) {
        warn_of_undeclared_order(table, &buckets)?;
    }
    Ok(())
}

/// For a table whose files look sorted by its bucket columns. They may be so by chance, so this
/// only warns, and only until keepone has written the table.
fn warn_of_undeclared_order(table: &OpenTable, buckets: &Buckets) -> Result<()> {
    let is_declared = table.description.is_from_catalog() || !buckets.layout.sorted_by.is_empty();
    if !is_declared && table.session.last_provenance()?.is_none() {
        table.runtime.warn(
            "the table's files are sorted by its bucket columns, but without --sorted-by keepone does not keep them so; \
             if SHOW CREATE TABLE says SORTED BY, undo any commit of this run, and give that option",
        );
    }
    Ok(())
}

/// The first rows of a file, which are in their bucket.
struct Checked {
    rows: usize,
    /// By the bucket columns.
    ascends: bool,
}

fn check_file(table: &OpenTable, buckets: &Buckets, file: &TableFile) -> Result<Checked> {
    const EMPTY: Checked = Checked {
        rows: 0,
        ascends: true,
    };
    let data = table.open(file)?;
    if data.blocks().is_empty() {
        return Ok(EMPTY);
    }
    let block = data.block(0)?;
    let projection = Projection::new(&buckets.columns, data.schema());
    let Some(rows) = projection.read(block.as_ref(), ROWS_PER_FILE)?.next() else {
        return Ok(EMPTY);
    };
    let rows = rows?;
    let found = buckets.of_rows(rows.columns())?;
    let named = table.description.bucket_of(&file.path);
    let Some(row) = found.iter().position(|&bucket| Some(bucket) != named) else {
        return Ok(Checked {
            rows: found.len(),
            ascends: ascends(&rows)?,
        });
    };

    let file = table.folders.locate(&file.path);
    let error = Error::refused(format_args!(
        "row {} of {file} belongs in bucket {}, if the table has {}; so its rows were not placed that way; {}",
        row + 1,
        found[row],
        buckets.layout,
        table.description.advice_on_buckets()
    ));
    Err(error.in_file(file))
}

fn ascends(rows: &RecordBatch) -> Result<bool> {
    let term = |values: &ArrayRef| SortColumn {
        values: values.clone(),
        options: None,
    };
    let terms = Vec::from_iter(rows.columns().iter().map(term));
    let order = LexicographicalComparator::try_new(&terms).map_err(arrow_limit)?;
    Ok((1..rows.num_rows()).all(|row| order.compare(row - 1, row).is_le()))
}
