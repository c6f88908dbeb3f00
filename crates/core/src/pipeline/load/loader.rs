//! What is done to each chunk of the batch: mapping it, checking it, and making its rows candidates.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use hashbrown::HashMap;
use keepone_base::{Error, Result};
use keepone_batch::BadCell;
use keepone_options::{Merge, NullKeys};
use keepone_runtime::rows::{bundle, pick};
use keepone_table::{BlockId, ColumnId, Partition, Position};

use super::details::details_of;
use super::partition_assigner::PartitionAssigner;
use super::rejects::Rejects;
use super::sift::BadRow;
use crate::pipeline::candidates::{Candidate, Candidates, ChunkId, Side};
use crate::pipeline::keys::{OrderValues, hash_rows, mix_scope};
use crate::pipeline::plan::{BatchMapping, MappedRows, Work};

const CHUNK_ROWS: usize = 32 << 10;

/// Reads a batch, or a task's split of it, a chunk at a time.
pub struct Loader<'a> {
    pub work: Work<'a>,
    pub options: &'a Merge,
    pub mapping: &'a BatchMapping,
    pub assigner: PartitionAssigner<'a>,
    /// Added to the part of each candidate, where `mapping` reads only a split of the batch.
    pub part_offset: u32,
    /// Gets the rows that `--rejects` sets aside. Other readings of the batch only leave them out.
    pub rejects: Option<&'a Rejects>,
}

/// Some consecutive rows of the batch, in the table's columns.
pub struct Chunk<'a> {
    pub id: ChunkId,
    pub rows: usize,
    pub mapped: MappedRows,
    /// The table columns that its file has no values for.
    pub lacking: &'a [ColumnId],
}

impl Chunk<'_> {
    /// These table columns of the rows that were not dropped.
    pub(super) fn live_values(&self, columns: &[ColumnId]) -> Result<Vec<ArrayRef>> {
        pick(
            &self.mapped.arrays(columns.iter().copied()),
            &self.mapped.live,
        )
    }
}

/// The keys of a chunk's live rows.
pub struct ChunkKeys {
    pub partitions: Vec<Partition>,
    /// For each key column.
    pub values: Vec<ArrayRef>,
    pub hashes: Vec<u64>,
    /// Under `--null-keys keep`, a row without a key gets one that no other row has. By live row.
    unique_keys: HashMap<usize, [[u8; 4]; 4]>,
}

impl ChunkKeys {
    /// Whether live row number `index` has a key that another row may have too.
    pub(super) fn has_key(&self, index: usize) -> bool {
        !self.unique_keys.contains_key(&index)
    }
}

impl<'a> Loader<'a> {
    pub fn new(work: Work<'a>, mapping: &'a BatchMapping) -> Self {
        let options = &work.plan.merge().expect("only a merge has a batch").options;
        Self {
            work,
            options,
            mapping,
            assigner: PartitionAssigner::new(options, mapping, work.stored.partitions),
            part_offset: 0,
            rejects: None,
        }
    }

    /// Gives `each` the chunks of a part, in order. Gives the part's number of rows.
    pub fn read(&self, part: usize, mut each: impl FnMut(Chunk) -> Result<()>) -> Result<u64> {
        let lacking = self.mapping.lacking(part);
        if let Some(&column) = lacking.iter().find(|&&column| self.is_in_rule(column)) {
            let remedy = if self.is_delete_list() {
                "a list needs every column of --on"
            } else {
                "every row needs its key and order columns, or --derive to compute them"
            };
            return Err(self.mapping.lack_refusal(part, column, remedy));
        }

        let mut first_row = 0u32;
        let sifts = self.options.rejects.is_some();
        let mut originals = None;
        let is_lenient = sifts || self.mapping.discards_values();
        for read in self
            .mapping
            .batch
            .read_chunks(part, CHUNK_ROWS, is_lenient)?
        {
            self.work.stored.runtime().check_cancelled()?;
            let read = read?;
            let rows = read.rows.num_rows();
            let id = ChunkId {
                part: part as u32,
                first_row,
            };
            first_row = first_row
                .checked_add(rows as u32)
                .ok_or_else(|| self.too_many_rows(part))?;
            let (mapped, bad_rows) = match rows {
                0 => continue,
                _ if sifts => self.sift(id, read, &lacking)?,
                _ => (Some(self.map(id, read)?), Vec::new()),
            };
            if let Some(rejects) = self.rejects.filter(|_| !bad_rows.is_empty()) {
                let batch = &self.mapping.batch;
                let originals = match &mut originals {
                    Some(originals) => originals,
                    None => originals.insert(batch.originals(part)?),
                };
                rejects.add_rows(batch.file(part), id, bad_rows, originals)?;
            }
            if let Some(mapped) = mapped {
                each(Chunk {
                    id,
                    rows,
                    mapped,
                    lacking: &lacking,
                })?;
            }
        }
        Ok(first_row.into())
    }

    pub(super) fn is_in_rule(&self, column: ColumnId) -> bool {
        let key = self.work.key;
        let is_in_key = match self.mapping.columns.partition_level(column) {
            Some(level) => self.work.stored.partitions.is_key_level(level),
            None => key.columns.contains(&column),
        };
        is_in_key || key.order.columns.contains(&column)
    }

    fn too_many_rows(&self, part: usize) -> Error {
        let file = self.mapping.batch.file(part);
        let most = u32::MAX;
        Error::refused(format_args!(
            "{file} has more than {most} rows in one piece; split it"
        ))
        .in_file(file)
    }

    /// Brings rows into the table's columns. The reader has put NULL for each bad value, which is
    /// fine only where nothing will depend on that cell.
    pub(super) fn map(&self, id: ChunkId, read: keepone_batch::Chunk) -> Result<MappedRows> {
        let keepone_batch::Chunk {
            rows,
            bad_values: unread,
            mut absent,
            changes,
            ..
        } = read;
        for &column in self.mapping.batch.lacks(id.part as usize) {
            absent[column] = Some(BooleanBuffer::new_set(rows.num_rows()));
        }
        let schema = self.mapping.batch.schema();
        let name_of = |cell: &BadCell| schema.field(cell.column).name().as_str();
        let refuse = |cell: &BadCell| self.refuse(id, cell.row, Some(name_of(cell)), &cell.reason);

        let expressions = &self.mapping.expressions;
        let misleads_sql = |cell: &&BadCell| match &cell.text {
            Some(text) => !expressions.read_as_null(name_of(cell), text),
            None => expressions.any_reads(name_of(cell)),
        };
        if let Some(cell) = unread.iter().find(misleads_sql) {
            return Err(refuse(cell));
        }

        let mut mapped = self.mapping.apply(
            self.work.stored.table,
            rows,
            absent,
            changes,
            |column, bad_value| self.refuse(id, bad_value.row, column, &bad_value.reason),
        )?;

        let is_needed = |cell: &&BadCell| {
            let row = cell.row as u32;
            let is_live = mapped.live.binary_search(&row).is_ok();
            let column = self
                .mapping
                .columns
                .find(name_of(cell))
                .filter(|&column| self.mapping.has(column));
            is_live
                && column
                    .is_some_and(|column| !mapped.is_delete(row) || self.finds_stored_row(column))
        };
        if let Some(cell) = unread.iter().find(is_needed) {
            return Err(refuse(cell));
        }
        // A blank line in a delete's list must not take the NULL partition with it.
        if self.is_delete_list() {
            mapped.drop_blank_rows();
        }
        Ok(mapped)
    }

    fn is_delete_list(&self) -> bool {
        self.work
            .plan
            .merge()
            .is_some_and(|merge| merge.is_delete_list)
    }

    /// Whether even a delete needs this column.
    fn finds_stored_row(&self, column: ColumnId) -> bool {
        self.mapping.columns.partition_level(column).is_some() || self.is_in_rule(column)
    }

    /// The key columns of the chunk's live rows, as they compare.
    pub fn key_values(&self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        self.work
            .key
            .comparable(chunk.live_values(&self.work.key.columns)?)
    }

    /// Finds the partition and the hash of each live row, and deals with rows that have no key.
    pub fn keys(&self, chunk: &Chunk) -> Result<ChunkKeys> {
        let key = self.work.key;
        let live = &chunk.mapped.live;
        let partitions = self
            .assigner
            .assign(chunk.id, &chunk.mapped, chunk.lacking)?;
        let values = self.key_values(chunk)?;
        let mut hashes = hash_rows(&values, live.len())?;
        for (hash, partition) in hashes.iter_mut().zip(&partitions) {
            *hash = mix_scope(*hash, partition.scope);
        }

        let mut unique_keys = HashMap::new();
        for index in key
            .keyless(&values)
            .iter()
            .flat_map(|keyless| keyless.set_indices())
        {
            self.allow_keyless(chunk, index)?;
            // Its position, behind bytes with which no encoded key starts.
            let [part, first_row, row] = self.position(chunk, index).to_numbers();
            let unique_key = [u32::MAX, part, first_row, row].map(u32::to_ne_bytes);
            hashes[index] = twox_hash::XxHash3_64::oneshot(unique_key.as_flattened());
            unique_keys.insert(index, unique_key);
        }
        Ok(ChunkKeys {
            partitions,
            values,
            hashes,
            unique_keys,
        })
    }

    /// For the chunk's live row number `index`, which has no key.
    fn allow_keyless(&self, chunk: &Chunk, index: usize) -> Result<()> {
        let key = self.work.key;
        if key.null_keys != NullKeys::Refuse {
            return Ok(());
        }
        let reason = key.keyless_refusal(&self.mapping.columns).to_string();
        Err(self.refuse(chunk.id, chunk.mapped.live[index] as usize, None, &reason))
    }

    /// Refuses the rows that [`Self::keys`] and [`Self::add_candidates`] would, partitions aside.
    pub(super) fn check_keys_and_order(&self, chunk: &Chunk) -> Result<()> {
        let keyless = self.work.key.keyless(&self.key_values(chunk)?);
        if let Some(index) = keyless.and_then(|keyless| keyless.set_indices().next()) {
            self.allow_keyless(chunk, index)?;
        }
        self.order_values(chunk).map(drop)
    }

    /// Of the chunk's live rows, as they compare.
    fn order_values(&self, chunk: &Chunk) -> Result<OrderValues> {
        let order = &self.work.key.order;
        let live = &chunk.mapped.live;
        let encoded = order.encode(&chunk.live_values(&order.columns)?, |column, bad_value| {
            let row = live[bad_value.row] as usize;
            self.refuse(chunk.id, row, Some(column), &bad_value.reason)
        })?;

        let plan = self.work.plan;
        if plan.merges_versions() || plan.remembers_for().is_some() {
            for (index, &row) in live.iter().enumerate() {
                if order.starts_with_null(encoded.row(index)) {
                    self.allow_unordered(chunk, row)?;
                }
            }
        }
        Ok(encoded)
    }

    /// For a row whose first order value is NULL, where it must take its place in a history.
    fn allow_unordered(&self, chunk: &Chunk, row: u32) -> Result<()> {
        let order = &self.work.key.order;
        let reason = if self.work.plan.merges_versions() {
            "it is NULL, but --scd2 must know when each change starts; --derive can compute it"
                .to_owned()
        } else if chunk.mapped.is_delete(row) {
            let delete_when = self.options.delete_when.as_deref().unwrap_or("true");
            format!(
                "this delete has NULL there, so every row would beat it; to let such deletes win for as \
                 long as they are remembered, add {}",
                order.derivations_for_deletes(delete_when)
            )
        } else {
            return Ok(());
        };
        let column = self.mapping.columns[order.columns[0]].name();
        Err(self.refuse(chunk.id, row as usize, Some(column), &reason))
    }

    /// The position in the whole batch of the chunk's live row number `index`.
    fn position(&self, chunk: &Chunk, index: usize) -> Position {
        let in_whole_batch = ChunkId {
            part: chunk.id.part + self.part_offset,
            ..chunk.id
        };
        BlockId::from(in_whole_batch).row(chunk.mapped.live[index])
    }

    /// Every live row of the batch is a candidate.
    pub fn add_candidates(
        &self,
        chunk: &Chunk,
        keys: &ChunkKeys,
        candidates: &Candidates,
    ) -> Result<()> {
        let key = self.work.key;
        let live = &chunk.mapped.live;
        let encoded = key.encode(&keys.values)?;
        let order = self.order_values(chunk)?;
        let details = details_of(self.work, chunk, keys)?;
        candidates.add(&keys.hashes, |index| Candidate {
            details: details.as_ref().map_or(&[], |details| details.value(index)),
            side: if chunk.mapped.is_delete(live[index]) {
                Side::Delete
            } else {
                Side::Batch
            },
            position: self.position(chunk, index),
            partition: keys.partitions[index],
            key: match keys.unique_keys.get(&index) {
                Some(unique_key) => unique_key.as_flattened(),
                None => encoded.row(index),
            },
            order: order.row(index),
        })
    }

    /// What is kept of a chunk for the write step: the columns that the batch sets.
    pub fn kept_values(&self, chunk: &Chunk) -> Result<RecordBatch> {
        bundle(chunk.mapped.arrays(self.mapping.given()), chunk.rows)
    }

    /// Every bad value of the batch ends here, with its row in the chunk.
    pub(super) fn refuse(
        &self,
        chunk: ChunkId,
        row: usize,
        column: Option<&str>,
        reason: &str,
    ) -> Error {
        let bad = BadRow {
            row,
            column: column.map(str::to_owned),
            reason: reason.to_owned(),
        };
        if self.options.rejects.is_some() {
            return bad.raise();
        }
        self.refusal(chunk, &bad)
    }
}
