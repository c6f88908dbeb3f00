//! Loading: one pass over the batch, in which each row is checked, given its partition, and entered
//! as a candidate. All that is wrong with a batch shows here, before any row competes.

mod details;
mod loader;
mod partition_assigner;
mod rejects;
mod rejects_folder;
mod sift;
mod written;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keepone_base::Result;
use keepone_runtime::{RecordBuffer, RowBuffer, Runtime};

pub use loader::{Chunk, Loader};
pub use partition_assigner::GivenPartition;
pub use rejects::{Piece, Rejects};
pub use rejects_folder::RejectsFolder;

use super::candidates::{Candidates, ChunkId};
use super::index::IndexProbe;
use super::keys::{KeyFilter, KeyRanges};
use super::plan::{BatchMapping, Work};
use super::scan::BatchKeys;
use super::scan::buckets;

/// A batch that one process has read whole.
pub struct Loaded<'r> {
    pub size: BatchSize,
    /// [`Loader::kept_values`] of each chunk.
    pub chunks: RowBuffer<'r, ChunkId, ()>,
    pub candidates: Candidates<'r>,
    pub keys: BatchKeys,
}

/// How many rows a batch has.
#[derive(Clone, Copy, Default)]
pub struct BatchSize {
    pub rows: u64,
    /// Those of them that `--drop-when` discards. An executor counts the rejected ones here too.
    pub dropped: u64,
    /// Those that `--rejects` sets aside.
    pub rejected: u64,
}

/// Reads the whole batch. `probe` gets its keys too, to look them up in an index.
pub fn load<'r>(
    work: Work<'r>,
    mapping: &BatchMapping,
    rejects: &Rejects,
    probe: Option<&IndexProbe>,
) -> Result<Loaded<'r>> {
    let runtime = work.stored.runtime();
    let mut loader = Loader::new(work, mapping);
    loader.rejects = Some(rejects);
    let range_of = |&column| KeyRanges::new(mapping.columns[column].data_type());
    let ranges: Vec<Option<KeyRanges>> = work.key.columns.iter().map(range_of).collect();
    let chunks = RowBuffer::new(runtime);
    let candidates = Candidates::new(runtime);
    let hashes_by_part = RecordBuffer::new(runtime);
    let live_rows = AtomicU64::new(0);

    let load_chunk = |chunk: Chunk| {
        live_rows.fetch_add(chunk.mapped.live.len() as u64, Relaxed);
        loader.check_written_rows(&chunk)?;
        let keys = loader.keys(&chunk)?;
        loader.add_candidates(&chunk, &keys, &candidates)?;
        buckets::note_reached(work, &keys.partitions, &keys.values)?;
        hashes_by_part.add(chunk.id.part, &keys.hashes)?;
        for (ranges, values) in ranges.iter().zip(&keys.values) {
            if let Some(ranges) = ranges {
                ranges.add(values)?;
            }
        }
        if let Some(probe) = probe {
            probe.add(&keys.values)?;
        }
        chunks.add(chunk.id, (), loader.kept_values(&chunk)?)
    };
    let parts: Vec<usize> = (0..mapping.batch.parts()).collect();
    let rows_by_part = runtime.map_with_progress("reading the batch", &parts, |&part| {
        loader.read(part, load_chunk)
    })?;

    let rows: u64 = rows_by_part.iter().sum();
    let live_rows = live_rows.into_inner();
    Ok(Loaded {
        size: BatchSize {
            rows,
            dropped: rows - live_rows,
            rejected: 0,
        },
        chunks,
        candidates,
        keys: BatchKeys {
            filter: build_filter(runtime, live_rows, &hashes_by_part)?,
            ranges,
        },
    })
}

/// The filter can only be sized once all keys are counted, so their hashes have waited for this.
fn build_filter(
    runtime: &Runtime,
    keys: u64,
    hashes_by_part: &RecordBuffer<u32, u64>,
) -> Result<KeyFilter> {
    let filter = KeyFilter::new(keys, runtime.memory_limit / 8);
    runtime.map(&hashes_by_part.keys(), |&part| {
        for hashes in hashes_by_part.take(part).pieces() {
            filter.insert_all(&hashes?, |_| {});
        }
        Ok(())
    })?;
    Ok(filter)
}
