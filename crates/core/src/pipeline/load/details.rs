//! The [`Details`] of batch rows.

use arrow::array::{BinaryArray, BinaryBuilder};
use keepone_base::Result;

use super::loader::{Chunk, ChunkKeys};
use crate::pipeline::column_set::ColumnSet;
use crate::pipeline::details::Details;
use crate::pipeline::digests::{Contents, key_digests};
use crate::pipeline::plan::Work;

/// For each live row of the chunk. `None` unless the plan replays keys.
pub fn details_of(work: Work, chunk: &Chunk, keys: &ChunkKeys) -> Result<Option<BinaryArray>> {
    let plan = work.plan;
    if !plan.replays_keys() {
        return Ok(None);
    }
    let live = &chunk.mapped.live;
    let mut digests = Vec::new();
    if plan.needs_key_digests() {
        digests = key_digests(work, &keys.values, live.len(), |index| {
            keys.partitions[index]
        })?;
    }
    let mut contents = Contents::default();
    if let Some(versions) = &work.key.versions {
        contents.add(work, &chunk.live_values(&versions.content)?, live.len())?;
    }
    let absent = plan
        .keeps_missing_columns()
        .then(|| ColumnSet::of_each_row(&chunk.mapped.absent, chunk.rows));

    let mut all = BinaryBuilder::with_capacity(live.len(), 24 * live.len());
    let mut bytes = Vec::new();
    for (index, &row) in live.iter().enumerate() {
        let details = Details {
            change: chunk.mapped.change(row),
            key: digests.get(index).copied().filter(|_| keys.has_key(index)),
            absent: ColumnSet(
                absent
                    .as_ref()
                    .map_or(&[], |absent| absent.value(row as usize)),
            ),
            end: &[],
            content: contents.row(index),
        };
        bytes.clear();
        details.write(&mut bytes);
        all.append_value(&bytes);
    }
    Ok(Some(all.finish()))
}
