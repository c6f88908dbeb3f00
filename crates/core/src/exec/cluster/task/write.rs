//! The stages that move winners to where they belong, and stage files.

use std::collections::BTreeMap;

use keepone_base::Result;
use keepone_runtime::{RecordBuffer, RowBuffer, ThreadBuffer};
use keepone_table::{BlockId, ColumnId, FileId, PartitionId};

use super::batch::Needed;
use super::worker::Worker;
use crate::exec::cluster::job_spec::InsertTarget;
use crate::exec::cluster::message::{Kind, Stage, garbled};
use crate::exec::cluster::task_result::{TaskResult, Written};
use crate::pipeline::candidates::ChunkId;
use crate::pipeline::load::Chunk;
use crate::pipeline::resolve::recipe::are_stored;
use crate::pipeline::resolve::{Route, examine_copies};
use crate::pipeline::scan::{RowDrops, RowFilter};
use crate::pipeline::write::{Changes, FileChange, Insertion, PartitionEnd, compact, write_files};

impl<'a> Worker<'a> {
    /// Reads this task's split of the batch whole, and sends its winners to the tasks that write them.
    pub(super) fn route(&self) -> Result<TaskResult> {
        self.route_lent()?;
        let Some(split) = self.shuffle.take_split(Kind::BatchSplit)? else {
            return Ok(TaskResult::default());
        };
        let chunks = RowBuffer::new(self.runtime());
        let first_part = self.with_batch(&split, Needed::All, |loader, parts| {
            let keep = |chunk: Chunk| {
                loader.check_written_rows(&chunk)?;
                chunks.add(chunk.id, (), loader.kept_values(&chunk)?)
            };
            self.runtime().map(parts, |&part| loader.read(part, keep))?;
            Ok(parts.first().map_or(0, |&first| first as u32))
        })?;

        let routes = RecordBuffer::new(self.runtime());
        let new_rows = self.receive_routes(first_part, &chunks.keys(), &routes)?;
        let changes = self.changes()?;
        let parts = changes.route_batch(self.work.stored, &routes, chunks, self.given())?;
        self.send_parts(&parts)?;
        self.send_to_blocks(
            (Stage::Write, Kind::Replacements),
            &changes.replacements,
            |block| self.spec.stored_splits.find_block(block),
        )?;

        let written = self.write_large_inserts(&changes, &new_rows)?;
        self.send_inserts(&changes)?;
        self.hand_over(written)
    }

    /// Sends the stored rows of this task's split that are parts of other rows.
    fn route_lent(&self) -> Result<()> {
        let parts = RowBuffer::new(self.runtime());
        let lent = self.receive_numbers(Kind::Lent)?;
        Changes::route_lent(self.work.stored, &lent, self.given(), &parts)?;
        self.send_parts(&parts)
    }

    fn send_parts(&self, parts: &RowBuffer<BlockId, BlockId>) -> Result<()> {
        self.send_to_blocks((Stage::Assemble, Kind::Parts), parts, |block| {
            self.assembler_of(block)
        })
    }

    fn given(&self) -> &'a [ColumnId] {
        self.work.plan.merge().map_or(&[], |merge| &merge.given)
    }

    fn changes(&self) -> Result<Changes<'a>> {
        Ok(Changes::new(self.work, self.receive_numbers(Kind::Drops)?))
    }

    fn receive_numbers(&self, kind: Kind) -> Result<RecordBuffer<'a, BlockId, u32>> {
        let buffer = RecordBuffer::new(self.runtime());
        self.receive_records(kind, |block, rows| buffer.add(block, rows))?;
        Ok(buffer)
    }

    /// Read in all their columns, parts may be cut into other `chunks` than those that the candidates
    /// named, so each route is put under the chunk that now has its row. Gives the number of inserts
    /// for each partition.
    fn receive_routes(
        &self,
        first_part: u32,
        chunks: &[ChunkId],
        routes: &RecordBuffer<BlockId, u32>,
    ) -> Result<BTreeMap<PartitionId, u64>> {
        let mut by_chunk = ThreadBuffer::new(routes);
        let mut new_rows = BTreeMap::new();
        self.receive_records(Kind::Routes, |named, records| {
            let named = ChunkId::from(named);
            for (row, route) in records.as_chunks().0.iter().map(Route::from_record) {
                let part = first_part + named.part;
                let row_in_part = named.first_row + row;
                let is_before =
                    |chunk: &ChunkId| (chunk.part, chunk.first_row) <= (part, row_in_part);
                let chunk = chunks[..chunks.partition_point(is_before)]
                    .last()
                    .filter(|chunk| chunk.part == part)
                    .ok_or_else(|| garbled("it names no row"))?;
                by_chunk.push(
                    (*chunk).into(),
                    route.to_record(row_in_part - chunk.first_row),
                )?;
                if let Route::Insert { partition } = route {
                    *new_rows.entry(partition).or_default() += 1;
                }
            }
            Ok(())
        })?;
        by_chunk.flush()?;
        Ok(new_rows)
    }

    /// New rows that fill a file are written where they are, and need no shuffle.
    fn write_large_inserts(
        &self,
        changes: &Changes,
        new_rows: &BTreeMap<PartitionId, u64>,
    ) -> Result<Vec<FileChange>> {
        let mut partitions: Vec<PartitionId> = new_rows.keys().copied().collect();
        partitions.retain(|partition| new_rows[partition] >= self.spec.batch.rows_worth_a_file);
        let written = self.runtime().map(&partitions, |&partition| {
            Insertion::plan(self.work, partition, self.end_of(partition)?, &[])?
                .write(self.work, changes)
        })?;
        Ok(written.into_iter().flatten().collect())
    }

    /// The task that assembles the rows at these anchors, and their block there. Any task can put
    /// together a row that has no stored one.
    pub(super) fn assembler_of(&self, anchors: BlockId) -> (u32, BlockId) {
        if are_stored(anchors) {
            return self.spec.stored_splits.find_block(anchors);
        }
        (
            anchors.file.0 % self.spec.width(Stage::Assemble).unwrap_or(1),
            anchors,
        )
    }

    /// `receiver_of` gives the task for a block, and its id there.
    fn send_to_blocks(
        &self,
        address: (Stage, Kind),
        buffer: &RowBuffer<BlockId, BlockId>,
        receiver_of: impl Fn(BlockId) -> (u32, BlockId),
    ) -> Result<()> {
        let pieces_of = |block| {
            let receiver = receiver_of(block);
            buffer.take(block).map(move |piece| (receiver, piece))
        };
        self.send_rows(address, buffer.keys().into_iter().flat_map(pieces_of))
    }

    /// In these messages, the partition stands in the place of a block's file.
    fn send_inserts(&self, changes: &Changes) -> Result<()> {
        if let Some(buckets) = self.work.stored.buckets()? {
            return self.send_inserts_by_bucket(changes, &buckets);
        }
        let width = self.spec.width(Stage::Write).unwrap_or(1);
        let mut by_task = Vec::new();
        for partition in changes.inserts.keys() {
            let target = self.target(partition)?;
            let task = (target.first_writer + self.shuffle.index % target.writers) % width;
            by_task.push((task, partition));
        }
        by_task.sort_unstable();

        let pieces_of = |(task, partition): (u32, PartitionId)| {
            let receiver = (task, BlockId::new(FileId(partition.0), 0));
            changes
                .inserts
                .take(partition)
                .map(move |piece| (receiver, piece))
        };
        self.send_rows(
            (Stage::Write, Kind::Inserts),
            by_task.into_iter().flat_map(pieces_of),
        )
    }

    pub(super) fn target(&self, partition: PartitionId) -> Result<&InsertTarget> {
        let target = self.spec.batch.targets.get(&partition);
        target.ok_or_else(|| garbled("it has rows for an unknown partition"))
    }

    fn end_of(&self, partition: PartitionId) -> Result<PartitionEnd> {
        Ok(PartitionEnd {
            models: self.spec.batch.models.clone(),
            ..self.target(partition)?.end.clone()
        })
    }

    /// Puts rows together from their parts.
    pub(super) fn assemble(&self) -> Result<TaskResult> {
        let parts = RowBuffer::new(self.runtime());
        self.receive_rows(Kind::Parts, |block, rank, rows| {
            parts.add(block, rank, rows)
        })?;
        let changes = self.changes()?;
        changes.assemble(self.work, &self.receive_numbers(Kind::Recipes)?, parts)?;
        self.send_to_blocks(
            (Stage::Write, Kind::Replacements),
            &changes.replacements,
            |block| (self.shuffle.index, block),
        )?;
        self.send_inserts(&changes)?;
        Ok(TaskResult::default())
    }

    /// Stages the successors of this task's files, and the new files that were assigned to it.
    pub(super) fn write(&self) -> Result<TaskResult> {
        if let Some(digests) = examine_copies(self.work, &self.receive_numbers(Kind::Copies)?)? {
            self.send_candidates((Stage::Count, Kind::DigestsByKey), digests.by_key)?;
            self.send_candidates((Stage::Count, Kind::DigestsByContent), digests.by_content)?;
        }

        let changes = self.changes()?;
        self.receive_rows(Kind::Replacements, |block, rank, rows| {
            changes.replacements.add(block, rank, rows)
        })?;
        self.receive_rows(Kind::Inserts, |id, rank, rows| {
            changes
                .inserts
                .add(PartitionId(id.file.0), (false, rank), rows)
        })?;
        let written = write_files(self.work, &self.targets.files, &changes, |partition, _| {
            self.end_of(partition)
        })?;

        let mut result = self.hand_over(written)?;
        result.counts.equal_rows = changes.equal_rows();
        Ok(result)
    }

    pub(super) fn delete(&self) -> Result<TaskResult> {
        let drops = RowDrops::new(self.runtime());
        let scanned = RowFilter::drop_matching(self.work, &drops)?;
        let changes = Changes::new(self.work, drops);
        let mut result =
            self.hand_over(write_files(self.work, &[], &changes, |partition, _| {
                self.end_of(partition)
            })?)?;
        result.counts.scanned = scanned;
        Ok(result)
    }

    pub(super) fn compact(&self) -> Result<TaskResult> {
        self.hand_over(compact(self.work)?)
    }

    fn hand_over(&self, changes: Vec<FileChange>) -> Result<TaskResult> {
        let retires = self.spec.session.keeps_retired && !self.spec.options.dry_run;
        let mut result = TaskResult::default();
        for change in changes {
            result.written.push(Written::hand_over(
                change,
                self.work.stored,
                self.first_file(),
                retires,
            )?);
        }
        Ok(result)
    }
}
