//! A partition's new rows, in new files that also take in the small files of earlier merges.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Field, FieldRef, Schema};
use keepone_base::Result;
use keepone_base::parallel::both;
use keepone_commit::{TableFile, extension_of};
use keepone_format::{Layout, Writer};
use keepone_runtime::rows::{bytes_of, repeat, with_schema};
use keepone_store::path;
use keepone_table::partition_value::{Values, to_array};
use keepone_table::{ColumnId, FileId, PartitionId, ScanContext};
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::edit::{BlockWriter, Transfer};
use super::layout::{FileKind, fit, has_table_type, planned_layout, with_columns, with_room};
use super::names::{holds_new_rows, new_rows_path};
use super::output::{Destination, FileChange, is_left_empty, stage};
use crate::pipeline::plan::Work;

/// Merges keep a partition's small files to this many, unless other programs left most of them.
const MOST_SMALL_FILES: usize = 10;
/// With room for fewer files of its own, a merge would rewrite the same rows too often.
const FEWEST_OWN_FILES: usize = 4;
/// So many of a partition's last files are tried as the model for a new one.
const NEIGHBOURS_TRIED: usize = 4;

/// Where a partition's new rows go: after its last file.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartitionEnd {
    pub folder: String,
    pub last_file: Option<TableFile>,
    /// Files to model new ones on, for a task that has not listed them.
    #[serde(skip)]
    pub models: Vec<TableFile>,
}

impl PartitionEnd {
    /// `files` are all that the partition has. With none, it gets a new folder.
    pub fn find(stored: ScanContext, partition: PartitionId, files: &[FileId]) -> Result<Self> {
        let last = files.last().map(|&file| stored.listing.file(file));
        let folder = match last {
            Some(last) => last.folder.clone(),
            None => {
                stored
                    .partitions
                    .tree
                    .folder_of(&stored.partitions.values(partition))?
                    .0
            }
        };
        Ok(Self {
            folder,
            last_file: last.map(|last| last.file.clone()),
            models: Vec::new(),
        })
    }
}

/// How one partition's new rows will be written.
pub struct Insertion {
    partition: PartitionId,
    values: Values,
    end: PartitionEnd,
    /// The file whose layout, extension and permissions the new ones follow.
    model: Option<TableFile>,
    /// The partition's last files, whose rows go first into the new ones.
    taken_in: Vec<FileId>,
}

impl Insertion {
    /// `files` are those of the partition's that are listed.
    pub fn plan(
        work: Work,
        partition: PartitionId,
        end: PartitionEnd,
        files: &[FileId],
    ) -> Result<Self> {
        let stored = work.stored;
        let values = stored.partitions.values(partition);
        stored.partitions.require_selected(&values)?;
        let last_listed = files.last().map(|&file| &stored.listing.file(file).file);
        let has_last_file = last_listed == end.last_file.as_ref();

        let mut insertion = Self {
            partition,
            values,
            model: choose_model(stored, files, end.last_file.as_ref(), &end.models)?,
            end,
            taken_in: Vec::new(),
        };
        if is_left_empty(stored, files)? {
            insertion.taken_in = files.to_vec();
        } else if has_last_file {
            insertion.taken_in = insertion.choose_taken_in(work, files)?;
        }
        Ok(insertion)
    }

    /// For the new rows of one bucket, which join its last file if it has one.
    pub(super) fn joining(
        work: Work,
        partition: PartitionId,
        end: &PartitionEnd,
        files: &[FileId],
        last_of_bucket: Option<FileId>,
    ) -> Result<Self> {
        let stored = work.stored;
        let values = stored.partitions.values(partition);
        stored.partitions.require_selected(&values)?;
        let model = match last_of_bucket {
            Some(file) => Some(stored.listing.file(file).file.clone()),
            None => choose_opened_model(stored, files, &end.models)?,
        };
        Ok(Self {
            partition,
            values,
            end: end.clone(),
            model,
            taken_in: Vec::from_iter(last_of_bucket),
        })
    }

    pub fn taken_in(&self) -> &[FileId] {
        &self.taken_in
    }

    fn layout(&self, work: Work) -> Result<Arc<dyn Layout>> {
        layout_like(work, self.model.as_ref())
    }

    /// Once the partition is full of small files, the newest go, and each older one that is no
    /// larger than they are together. So a row is rewritten only a few times, however many merges follow.
    fn choose_taken_in(&self, work: Work, files: &[FileId]) -> Result<Vec<FileId>> {
        let stored = work.stored;
        let file = |id: FileId| &stored.listing.file(id).file;
        let small_files = files
            .iter()
            .filter(|&&id| stored.table.is_small(file(id)))
            .count();
        if small_files < MOST_SMALL_FILES {
            return Ok(Vec::new());
        }

        // Only the very last files, or their rows would pass others in the order of rows.
        let model = self
            .model
            .as_ref()
            .expect("a partition with files has a model");
        let new_kind = FileKind::of(stored.table, model, self.layout(work)?.as_ref())?;
        let kind = |id: FileId| {
            FileKind::of(
                stored.table,
                file(id),
                stored.open_file(id)?.layout()?.as_ref(),
            )
        };
        let mut own = Vec::new();
        for &id in files.iter().rev() {
            let is_own = stored.table.is_small(file(id)) && holds_new_rows(file(id));
            if !is_own || kind(id)? != new_kind {
                break;
            }
            own.push(id);
        }
        own.reverse();

        let room = MOST_SMALL_FILES
            .saturating_sub(small_files - own.len())
            .max(FEWEST_OWN_FILES);
        if own.len() < room {
            return Ok(Vec::new());
        }
        let size = |files: &[FileId]| files.iter().map(|&id| file(id).stat.size).sum::<u64>();
        let is_outgrown = |&index: &usize| file(own[index]).stat.size <= size(&own[index + 1..]);
        let first = (0..room - 1).find(is_outgrown).unwrap_or(room - 1);
        Ok(own.split_off(first))
    }

    /// Stages the new files, each of about the target size.
    pub fn write(&self, work: Work, changes: &Changes) -> Result<Vec<FileChange>> {
        let stored = work.stored;
        let layout = self.layout_with_room(work, changes, |visit| {
            changes.inserts.inspect(self.partition, visit)
        })?;
        let target_size = stored.table.target_file_size();
        let mut block_writer = BlockWriter::new(stored, changes, layout.as_ref());
        let mut old_blocks = stored.blocks(&self.taken_in)?.into_iter();
        let mut new_rows = changes
            .inserts
            .take(self.partition)
            .flat_map(|piece| slices(piece.map(|piece| piece.rows), target_size / 8))
            .peekable();

        let mut written = Vec::new();
        while new_rows.peek().is_some() {
            let path = self.path_of(stored, written.len(), layout.as_ref());
            let fill = |writer: &mut dyn Writer| {
                loop {
                    if let Some((id, _)) = old_blocks.next() {
                        block_writer.write(&stored.open_block(id)?, Transfer::Fold, writer)?;
                    } else if let Some(rows) = new_rows.next() {
                        writer.append(&self.in_layout(stored, &rows?, layout.as_ref())?)?;
                    } else {
                        return Ok(());
                    }
                    if writer.size() >= target_size {
                        return Ok(());
                    }
                }
            };
            written.push(FileChange::Added(stage(
                stored.table,
                self.destination(&path),
                layout.as_ref(),
                fill,
            )?));
        }
        assert!(
            old_blocks.next().is_none(),
            "the rows that are taken in come before the new ones"
        );
        written.extend(self.taken_in.iter().copied().map(FileChange::Removed));
        Ok(written)
    }

    /// [`Self::layout`], widened where a new row, or an update of a row that is taken in, needs it.
    /// `visit_new_rows` shows its argument each piece of the new rows.
    pub(super) fn layout_with_room(
        &self,
        work: Work,
        changes: &Changes,
        visit_new_rows: impl FnOnce(&mut dyn FnMut(&[ArrayRef])) -> Result<()>,
    ) -> Result<Arc<dyn Layout>> {
        let stored = work.stored;
        let all: Vec<ColumnId> = stored.columns.data_ids().collect();
        let layout = with_room(stored.columns, self.layout(work)?, &all, visit_new_rows)?;
        with_room(stored.columns, layout, &changes.replaced_columns, |visit| {
            for (block, _) in stored.blocks(&self.taken_in)? {
                changes.replacements.inspect(block, visit)?;
            }
            Ok(())
        })
    }

    pub(super) fn destination<'a>(&'a self, path: &'a str) -> Destination<'a> {
        Destination {
            folder: &self.end.folder,
            path,
            like: self.model.as_ref(),
        }
    }

    /// For the first file of a bucket.
    pub(super) fn bucket_path(
        &self,
        stored: ScanContext,
        bucket: u32,
        layout: &dyn Layout,
    ) -> String {
        let extension = extension_like(self.model.as_ref(), layout);
        let name = stored.table.description.bucket_file_name(bucket, extension);
        path::join(&self.end.folder, &name)
    }

    fn path_of(&self, stored: ScanContext, nth: usize, layout: &dyn Layout) -> String {
        let extension = extension_like(self.model.as_ref(), layout);
        let commit = stored.table.session.next_commit();
        new_rows_path(
            &self.end.folder,
            self.end.last_file.as_ref(),
            commit,
            nth,
            extension,
        )
    }

    /// Rows in the table's data columns, as the layout's columns.
    pub(super) fn in_layout(
        &self,
        stored: ScanContext,
        rows: &RecordBatch,
        layout: &dyn Layout,
    ) -> Result<RecordBatch> {
        let mut arrays = Vec::new();
        for field in layout.schema().fields() {
            arrays.push(self.values_for(stored, rows, field).map_err(|error| {
                let folder = stored.table.folders.locate(&self.end.folder);
                error.at(format_args!("a new file in {folder}"))
            })?);
        }
        with_schema(layout.schema().clone(), arrays, rows.num_rows())
    }

    fn values_for(
        &self,
        stored: ScanContext,
        rows: &RecordBatch,
        field: &FieldRef,
    ) -> Result<ArrayRef> {
        let Some(column) = stored.columns.find(field.name()) else {
            // The metastore has dropped this column.
            return fit(
                &new_null_array(field.data_type(), rows.num_rows()),
                field,
                field,
            );
        };
        let Some(level) = stored.columns.partition_level(column) else {
            return fit(rows.column(column.0), &stored.columns[column], field);
        };
        // Some writers also keep the partition columns inside their files.
        let value = to_array(
            [self.values[level].as_deref()].into_iter(),
            field,
            field.data_type(),
        )?;
        fit(&repeat(&value, rows.num_rows())?, field, field)
    }
}

/// The model's layout, with all the table's columns.
pub(super) fn layout_like(work: Work, model: Option<&TableFile>) -> Result<Arc<dyn Layout>> {
    let table = work.stored.table;
    let columns = work.stored.columns;
    let Some(model) = model else {
        let schema = Schema::new(columns.data().to_vec());
        return table.format.new_layout(&Arc::new(schema));
    };
    let all: Vec<ColumnId> = columns.data_ids().collect();
    // Staging will need the model's attributes, which a server can be asked for meanwhile.
    let place = table.folders.locate(&model.path);
    let (_, layout) = both(
        place.store.requests_at_once() > 1,
        || place.attributes(&model.stat),
        || planned_layout(work, table.open(model)?.as_ref()),
    )?;
    with_columns(columns, layout, &all)
}

pub(super) fn extension_like<'a>(model: Option<&'a TableFile>, layout: &'a dyn Layout) -> &'a str {
    match model {
        Some(model) => extension_of(path::name(&model.path)),
        None => layout.extension(),
    }
}

/// [`choose_model`], without opening a file of a bucket that the run has no other reason to read.
pub(super) fn choose_opened_model(
    stored: ScanContext,
    files: &[FileId],
    models: &[TableFile],
) -> Result<Option<TableFile>> {
    let mut opened = files.to_vec();
    opened.retain(|&file| {
        stored
            .table
            .files
            .was_opened(&stored.listing.file(file).file)
    });
    choose_model(stored, &opened, None, models)
}

/// A file of the partition, or else of the table. If possible, one that has the table's types.
fn choose_model(
    stored: ScanContext,
    files: &[FileId],
    last_file: Option<&TableFile>,
    models: &[TableFile],
) -> Result<Option<TableFile>> {
    let table = stored.table;
    let neighbours = files.iter().rev().take(NEIGHBOURS_TRIED);
    let all_listed = stored.listing.files.iter().rev().map(|stored| &stored.file);
    let choices = neighbours
        .map(|&file| &stored.listing.file(file).file)
        .chain(last_file)
        .chain(table.sample.iter().map(|sample| &sample.file))
        .chain(models)
        .chain(all_listed.filter(|file| table.files.was_opened(file)));

    let is_like_table = |field: &Field| match stored.columns.find(field.name()) {
        Some(column) if stored.columns.partition_level(column).is_none() => {
            has_table_type(field, &stored.columns[column])
        }
        _ => true,
    };
    let mut first = None;
    for file in choices {
        if table
            .open(file)?
            .schema()
            .fields()
            .iter()
            .all(|field| is_like_table(field))
        {
            return Ok(Some(file.clone()));
        }
        first.get_or_insert(file);
    }
    Ok(first.cloned())
}

/// Pieces of about `bytes`, between which a file can end.
fn slices(rows: Result<RecordBatch>, bytes: u64) -> Vec<Result<RecordBatch>> {
    let Ok(rows) = rows else { return vec![rows] };
    let count = rows.num_rows();
    let pieces = (bytes_of(&rows) as u64).div_ceil(bytes.max(1)).max(1) as usize;
    let length = count.div_ceil(pieces).max(1);
    let slice = |start: usize| Ok(rows.slice(start, length.min(count - start)));
    (0..count).step_by(length).map(slice).collect()
}
