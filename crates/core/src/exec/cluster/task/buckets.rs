//! Sending the new rows of a bucketed table to the one task that writes each bucket.

use keepone_base::Result;
use keepone_runtime::RowBuffer;
use keepone_table::{BlockId, Buckets, FileId, PartitionId};

use super::worker::Worker;
use crate::exec::cluster::message::{Kind, Stage};
use crate::pipeline::scan::buckets::changing_bucket_columns;
use crate::pipeline::write::{Changes, split_by_bucket};

impl Worker<'_> {
    pub(super) fn send_inserts_by_bucket(
        &self,
        changes: &Changes,
        buckets: &Buckets,
    ) -> Result<()> {
        let width = self.spec.width(Stage::Write).unwrap_or(1);
        let partitions_are_whole = !changing_bucket_columns(self.work).is_empty();
        let by_task = RowBuffer::new(self.runtime());
        for partition in changes.inserts.keys() {
            let target = self.target(partition)?;
            let writer_of = |bucket: u32| match target.bucket_writers.get(&bucket) {
                Some(&task) => task,
                None if partitions_are_whole => target.first_writer % width,
                None => (target.first_writer + bucket) % width,
            };
            for (rank, piece) in changes.inserts.take(partition).enumerate() {
                let stored = self.work.stored;
                for (task, rows) in split_by_bucket(stored, buckets, &piece?.rows, writer_of)? {
                    by_task.add((task, partition), rank, rows)?;
                }
            }
        }

        let pieces_of = |(task, partition): (u32, PartitionId)| {
            let receiver = (task, BlockId::new(FileId(partition.0), 0));
            let pieces = by_task.take((task, partition));
            pieces.map(move |piece| (receiver, piece))
        };
        let pieces = by_task.keys().into_iter().flat_map(pieces_of);
        self.send_rows((Stage::Write, Kind::Inserts), pieces)
    }
}
