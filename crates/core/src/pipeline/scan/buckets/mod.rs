//! What a bucketed table asks of the steps before writing: which buckets a batch reaches, and
//! whether the stored rows are where the layout says. `write/buckets` keeps them there.

mod projection;
mod sample;

use arrow::array::ArrayRef;
use keepone_base::{Error, Result};
use keepone_table::columns::position;
use keepone_table::{ColumnId, FileId, Partition};

pub use projection::Projection;
pub use sample::check_sample;

use crate::pipeline::plan::Work;

/// Refuses a merge that would give a bucket column another type, and with it every row another hash.
pub fn require_same_hash(work: Work) -> Result<()> {
    let Some(layout) = work.stored.table.description.bucket_layout() else {
        return Ok(());
    };
    for name in &layout.columns {
        if position(work.plan.retyped_columns(), name).is_some() {
            let error = Error::refused(format_args!(
                "the table is bucketed by {name}, so that column cannot be widened: its rows would belong \
                 in other buckets; merge the table and the batch into a new table"
            ));
            return Err(error.in_column(name));
        }
    }
    work.stored.buckets().map(drop)
}

/// The bucket of each row, from its values of the key's columns. `None` unless the key holds all the
/// bucket columns, for only then is a key in one bucket.
pub fn buckets_of_keys(work: Work, keys: &[ArrayRef]) -> Result<Option<Vec<u32>>> {
    let Some(buckets) = work.stored.buckets()? else {
        return Ok(None);
    };
    let mut values = Vec::new();
    for field in &buckets.columns {
        let is_field = |&column: &ColumnId| work.stored.columns[column].name() == field.name();
        let Some(index) = work.key.columns.iter().position(is_field) else {
            return Ok(None);
        };
        values.push(keys[index].clone());
    }
    buckets.of_rows(&values).map(Some)
}

/// Notes the buckets that some batch rows reach. Each row has one of `partitions`.
pub fn note_reached(work: Work, partitions: &[Partition], keys: &[ArrayRef]) -> Result<()> {
    if let Some(buckets) = buckets_of_keys(work, keys)? {
        let scopes = partitions.iter().map(|partition| partition.scope);
        work.stored.partitions.reach_buckets(scopes.zip(buckets));
    }
    Ok(())
}

/// False for a file of a bucket that no key of the batch is in, unless the merge needs it anyway.
pub fn is_reached(work: Work, file: FileId) -> bool {
    let needs_all_files = work.plan.needs_all_stored_keys()
        || work
            .plan
            .merge()
            .is_some_and(|merge| merge.reaches_all_files());
    let stored = work.stored;
    let scope = stored.listing.file(file).partition.scope;
    let is_reached = |bucket| stored.partitions.reaches_bucket(scope, bucket);
    needs_all_files || stored.bucket_of(file).is_none_or(is_reached)
}

/// The bucket columns that an update may change, which sends its row to another bucket.
pub fn changing_bucket_columns(work: Work) -> Vec<ColumnId> {
    let layout = work.stored.table.description.bucket_layout();
    replaced_among(work, layout.iter().flat_map(|layout| &layout.columns))
}

/// The sort columns that an update may change, which sends its row to another place in its file.
pub fn changing_sort_columns(work: Work) -> Vec<ColumnId> {
    let layout = work.stored.table.description.bucket_layout();
    let terms = layout.iter().flat_map(|layout| &layout.sorted_by);
    replaced_among(work, terms.map(|term| &term.name))
}

fn replaced_among<'a>(work: Work, names: impl Iterator<Item = &'a String>) -> Vec<ColumnId> {
    let replaced = work.replaced_columns();
    let columns = names.filter_map(|name| work.stored.columns.find(name));
    columns.filter(|column| replaced.contains(column)).collect()
}
