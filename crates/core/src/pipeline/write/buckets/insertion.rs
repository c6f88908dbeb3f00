//! A bucket's new rows, which join its last file.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use keepone_base::{Error, Result};
use keepone_format::{Layout, Writer};
use keepone_runtime::RowBuffer;
use keepone_runtime::rows::{bundle, pick};
use keepone_table::columns::position;
use keepone_table::{BlockId, Buckets, FileId, PartitionId, ScanContext};

use super::interleave::{SortingWriter, StoredOrder};
use super::relocate::relocate_updates;
use super::sort::SortedRows;
use crate::pipeline::plan::Work;
use crate::pipeline::write::changes::Changes;
use crate::pipeline::write::compaction::LARGE_BLOCK;
use crate::pipeline::write::edit::{BlockWriter, Transfer};
use crate::pipeline::write::insert::{Insertion, PartitionEnd};
use crate::pipeline::write::output::{Destination, FileChange, stage};

type BucketId = (PartitionId, u32);

/// The new rows of a bucketed table, and where they will go.
pub struct BucketInsertions<'r> {
    /// All data columns, ranked in the order in which they came.
    rows: RowBuffer<'r, BucketId, usize>,
    pub planned: Vec<BucketInsertion>,
}

pub struct BucketInsertion {
    bucket: BucketId,
    insertion: Insertion,
}

impl<'r> BucketInsertions<'r> {
    /// In a bucketed table, takes all new rows out of `changes`, and with them the updates that
    /// change a row's place. In any other it finds nothing. `end_of` is as in `write_files`.
    pub fn plan(
        work: Work<'r>,
        changes: &Changes,
        end_of: &(impl Fn(PartitionId, &[FileId]) -> Result<PartitionEnd> + Sync),
    ) -> Result<Self> {
        let stored = work.stored;
        let runtime = stored.runtime();
        let rows = RowBuffer::new(runtime);
        let Some(buckets) = stored.buckets()? else {
            let planned = Vec::new();
            return Ok(Self { rows, planned });
        };
        relocate_updates(work, changes)?;
        runtime.map(&changes.inserts.keys(), |&partition| {
            for (rank, piece) in changes.inserts.take(partition).enumerate() {
                let group_of = |bucket| (partition, bucket);
                for (bucket, of_bucket) in
                    split_by_bucket(stored, &buckets, &piece?.rows, group_of)?
                {
                    rows.add(bucket, rank, of_bucket)?;
                }
            }
            Ok(())
        })?;

        let by_partition = stored.listing.group_by(|file| file.partition.id);
        let reached = rows.keys();
        let mut planned = Vec::new();
        for of_partition in reached.chunk_by(|a, b| a.0 == b.0) {
            let (partition, _) = of_partition[0];
            let files = by_partition.get(&partition).map_or(&[][..], Vec::as_slice);
            let end = end_of(partition, files)?;
            let last_files = stored.last_file_of_each_bucket(files);
            for &bucket in of_partition {
                let last_file = last_files.get(&bucket.1).copied();
                let insertion = Insertion::joining(work, partition, &end, files, last_file)?;
                planned.push(BucketInsertion { bucket, insertion });
            }
        }
        Ok(Self { rows, planned })
    }

    /// The stored files that get new rows. They get their edits here too.
    pub fn joined_files(&self) -> impl Iterator<Item = &FileId> {
        self.planned
            .iter()
            .flat_map(|planned| planned.insertion.taken_in())
    }

    /// Stages the file with one bucket's new rows.
    pub fn write(
        &self,
        work: Work,
        changes: &Changes,
        planned: &BucketInsertion,
    ) -> Result<FileChange> {
        let stored = work.stored;
        let insertion = &planned.insertion;
        let layout = insertion.layout_with_room(work, changes, |visit| {
            self.rows.inspect(planned.bucket, visit)
        })?;
        let layout = layout.as_ref();
        let fill = |writer: &mut dyn Writer| self.fill(stored, changes, planned, layout, writer);

        let Some(&old) = insertion.taken_in().first() else {
            let (_, bucket) = planned.bucket;
            let path = insertion.bucket_path(stored, bucket, layout);
            let new = stage(stored.table, insertion.destination(&path), layout, fill)?;
            return Ok(FileChange::Added(new));
        };
        let destination = Destination::in_place_of(stored.listing.file(old));
        Ok(FileChange::Replaced {
            old,
            new: stage(stored.table, destination, layout, fill)?,
            rows_kept_their_places: false,
        })
    }

    fn fill(
        &self,
        stored: ScanContext,
        changes: &Changes,
        planned: &BucketInsertion,
        layout: &dyn Layout,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        let insertion = &planned.insertion;
        let joined = insertion.taken_in().first().copied();
        let bytes = self.rows.size(planned.bucket).bytes;
        let new_rows = self
            .rows
            .take(planned.bucket)
            .map(|piece| insertion.in_layout(stored, &piece?.rows, layout));

        let order = match StoredOrder::of(stored, insertion.taken_in(), layout.schema())? {
            StoredOrder::Sorted(order) => order,
            StoredOrder::Broken => return Err(unsorted(stored, insertion.taken_in()[0])),
            StoredOrder::Any => {
                if let Some(file) = joined {
                    write_stored_rows(stored, changes, file, layout, writer)?;
                }
                for rows in new_rows {
                    writer.append(&rows?)?;
                }
                return Ok(());
            }
        };
        let mut new_rows = SortedRows::sort(stored.runtime(), &order, new_rows, bytes)?;
        let Some(file) = joined else {
            return new_rows.append_rest(writer);
        };
        let mut sorting = Box::new(SortingWriter::new(stored, file, &order, new_rows, writer)?);
        write_stored_rows(stored, changes, file, layout, sorting.as_mut())?;
        sorting.finish()
    }

    /// A row that is left over would be lost, so nothing may be committed.
    pub fn assert_all_written(&self) {
        assert!(self.rows.keys().is_empty(), "a new row was not written");
    }
}

fn unsorted(stored: ScanContext, file: FileId) -> Error {
    let description = &stored.table.description;
    let mut advice = description.advice_on_buckets().to_owned();
    if !description.is_from_catalog() {
        advice += "; if they are right, undo the commits that lacked --sorted-by, or rewrite the partition with INSERT OVERWRITE";
    }
    Error::refused(format_args!(
        "its rows are not in the order that the table is sorted by; {advice}"
    ))
    .at_place(&stored.place(file))
}

/// Writes a file's rows with their edits. A small last block stays open for the rows that follow,
/// so that merges do not leave a tiny block each.
fn write_stored_rows(
    stored: ScanContext,
    changes: &Changes,
    file: FileId,
    layout: &dyn Layout,
    writer: &mut dyn Writer,
) -> Result<()> {
    let data = stored.open_file(file)?;
    let sizes = data.blocks();
    let mut block_writer = BlockWriter::new(stored, changes, layout);
    for (index, size) in sizes.iter().enumerate() {
        let transfer = if index + 1 == sizes.len() && size.bytes < LARGE_BLOCK {
            Transfer::Fold
        } else {
            Transfer::Copy
        };
        let id = BlockId::new(file, index as u32);
        block_writer.write(&stored.block_of(data.clone(), id)?, transfer, writer)?;
    }
    Ok(())
}

/// Divides rows that have all data columns into the groups that `group_of` gives their buckets.
pub fn split_by_bucket<G: Ord>(
    stored: ScanContext,
    buckets: &Buckets,
    rows: &RecordBatch,
    group_of: impl Fn(u32) -> G,
) -> Result<Vec<(G, RecordBatch)>> {
    let mut values = Vec::new();
    for field in &buckets.columns {
        let index = position(stored.columns.data(), field.name());
        values.push(rows.column(index.expect("it is a data column")).clone());
    }
    let mut by_group = BTreeMap::<G, Vec<u32>>::new();
    for (row, bucket) in (0..).zip(buckets.of_rows(&values)?) {
        by_group.entry(group_of(bucket)).or_default().push(row);
    }
    let mut groups = Vec::new();
    for (group, indices) in by_group {
        groups.push((
            group,
            bundle(pick(rows.columns(), &indices)?, indices.len())?,
        ));
    }
    Ok(groups)
}
