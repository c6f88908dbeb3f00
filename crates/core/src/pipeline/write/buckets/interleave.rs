//! Putting rows between the stored rows of a sorted file.
//!
//! Only the sort columns of stored rows are read here. The format's writer gets the order as runs of
//! row numbers, and copies the rows as they are stored.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use keepone_base::Result;
use keepone_format::{Block, Edits, RowRun, RowSource, Writer};
use keepone_options::Bucketing;
use keepone_table::{FileId, ScanContext};

use super::sort::{Cursor, Merger, Reading, SortKeys, SortOrder, SortedRows};
use crate::pipeline::scan::buckets::Projection;
use crate::pipeline::write::edit::Transfer;

const KEYS_AT_ONCE: usize = 8192;
/// The writer gets about so many stored rows at a time, and can end a block in between.
const ROWS_AT_ONCE: u32 = 256 << 10;

// The sources of a [`SortingWriter`]'s runs.
const STORED: usize = 0;
const NEW: usize = 1;

/// Takes the blocks of one sorted file, and passes them on with new rows between theirs. A block
/// that gets none is passed on as it is. Finishing it writes the rows that come after the last.
pub struct SortingWriter<'a> {
    stored: ScanContext<'a>,
    file: FileId,
    order: &'a SortOrder,
    new_rows: SortedRows<'a>,
    /// Holds the next new row. `None` once all are written.
    piece: Option<Piece>,
    writer: &'a mut dyn Writer,
}

struct Piece {
    rows: RecordBatch,
    keys: SortKeys,
    /// So many of its rows have their place.
    placed: u32,
}

impl<'a> SortingWriter<'a> {
    pub fn new(
        stored: ScanContext<'a>,
        file: FileId,
        order: &'a SortOrder,
        new_rows: SortedRows<'a>,
        writer: &'a mut dyn Writer,
    ) -> Result<Self> {
        let mut sorting = Self {
            stored,
            file,
            order,
            new_rows,
            piece: None,
            writer,
        };
        sorting.load_piece()?;
        Ok(sorting)
    }

    fn load_piece(&mut self) -> Result<()> {
        self.piece = match self.new_rows.next_piece()? {
            Some(rows) => Some(Piece {
                keys: self.order.keys_of_whole(&rows)?,
                rows,
                placed: 0,
            }),
            None => None,
        };
        Ok(())
    }

    fn write_block(&mut self, block: &dyn Block, edits: &Edits, how: Transfer) -> Result<()> {
        if self.piece.is_some() && self.write_with_new_rows(block, edits)? {
            return Ok(());
        }
        match how {
            Transfer::Copy => self.writer.copy(block, edits),
            Transfer::Fold => self.writer.fold(block, edits),
        }
    }

    /// Writes the block with the new rows that come before its last. False, with nothing written, if
    /// there is none.
    fn write_with_new_rows(&mut self, block: &dyn Block, edits: &Edits) -> Result<bool> {
        let projection = sort_columns(self.stored, self.file, self.order)?;
        let mut cursor = cursor_on(block, &projection, self.order)?;
        let mut runs = Vec::new();
        let mut has_new_rows = false;
        let mut written = 0;
        while let Some(key) = cursor.key() {
            while let Some(piece) = &mut self.piece
                && piece.keys.get(piece.placed as usize) < Some(key)
            {
                RowRun::push_row(&mut runs, NEW, piece.placed);
                has_new_rows = true;
                piece.placed += 1;
                if piece.placed as usize == piece.rows.num_rows() {
                    self.write_runs(block, edits, &mut runs)?;
                    self.load_piece()?;
                }
            }
            if has_new_rows && cursor.row - written >= ROWS_AT_ONCE {
                self.write_runs(block, edits, &mut runs)?;
                written = cursor.row;
            }
            RowRun::push_row(&mut runs, STORED, cursor.row);
            cursor.advance()?;
        }
        if has_new_rows {
            self.write_runs(block, edits, &mut runs)?;
        }
        Ok(has_new_rows)
    }

    fn write_runs(
        &mut self,
        block: &dyn Block,
        edits: &Edits,
        runs: &mut Vec<RowRun>,
    ) -> Result<()> {
        let mut sources = vec![RowSource::Stored(block, edits)];
        sources.extend(self.piece.iter().map(|piece| RowSource::New(&piece.rows)));
        self.writer.interleave(&sources, &std::mem::take(runs))
    }
}

impl Writer for SortingWriter<'_> {
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        self.write_block(block, edits, Transfer::Copy)
    }

    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        self.write_block(block, edits, Transfer::Fold)
    }

    fn append(&mut self, _: &RecordBatch) -> Result<()> {
        unreachable!("it has its new rows from the start")
    }

    fn interleave(&mut self, _: &[RowSource], _: &[RowRun]) -> Result<()> {
        unreachable!("it finds the order itself")
    }

    fn size(&self) -> u64 {
        self.writer.size()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if let Some(Piece { rows, placed, .. }) = &self.piece {
            let placed = *placed as usize;
            self.writer
                .append(&rows.slice(placed, rows.num_rows() - placed))?;
        }
        self.new_rows.append_rest(self.writer)
    }
}

/// Writes the rows of several sorted files in one order.
pub fn merge_sorted_files(
    stored: ScanContext,
    files: &[FileId],
    order: &SortOrder,
    writer: &mut dyn Writer,
) -> Result<()> {
    let mut blocks = Vec::new();
    for &file in files {
        let data = stored.open_file(file)?;
        for index in 0..data.blocks().len() {
            blocks.push((data.block(index)?, sort_columns(stored, file, order)?));
        }
    }
    let no_edits = Edits::default();
    let mut sources = Vec::new();
    let mut cursors = Vec::new();
    for (block, projection) in &blocks {
        sources.push(RowSource::Stored(block.as_ref(), &no_edits));
        cursors.push(cursor_on(block.as_ref(), projection, order)?);
    }

    let mut merger = Merger::new(cursors);
    while merger.least().is_some() {
        let mut runs = Vec::new();
        for _ in 0..ROWS_AT_ONCE {
            let Some(source) = merger.least() else { break };
            RowRun::push_row(&mut runs, source, merger.cursors[source].row);
            merger.advance()?;
        }
        writer.interleave(&sources, &runs)?;
    }
    Ok(())
}

fn sort_columns(stored: ScanContext, file: FileId, order: &SortOrder) -> Result<Projection> {
    Ok(Projection::new(
        &order.columns(),
        stored.open_file(file)?.schema(),
    ))
}

fn cursor_on<'a>(
    block: &'a dyn Block,
    projection: &'a Projection,
    order: &'a SortOrder,
) -> Result<Cursor<'a>> {
    let keys_of = |values: &RecordBatch| order.keys(values);
    Cursor::new(projection.read(block, KEYS_AT_ONCE)?, Box::new(keys_of))
}

/// In what order rows can be added to some files.
pub enum StoredOrder {
    /// The table is not sorted.
    Any,
    Sorted(SortOrder),
    /// No one reading of the table's `SORTED BY` fits them all.
    Broken,
}

impl StoredOrder {
    /// Reads the sort columns of the files. `schema` is that of the file which will get their rows.
    pub fn of(stored: ScanContext, files: &[FileId], schema: &SchemaRef) -> Result<Self> {
        let description = &stored.table.description;
        let mut readings = vec![Reading::AsDeclared];
        let layout = description.bucket_layout();
        if layout.is_some_and(|layout| layout.bucketing != Bucketing::Spark) {
            readings.extend(
                [true, false].map(|null_is_greatest| Reading::DynamicInsert { null_is_greatest }),
            );
        }
        for reading in readings {
            let Some(order) = SortOrder::of(description, schema, reading)? else {
                return Ok(Self::Any);
            };
            if are_sorted(stored, files, &order)? {
                return Ok(Self::Sorted(order));
            }
        }
        Ok(Self::Broken)
    }
}

/// Whether each of the files is.
fn are_sorted(stored: ScanContext, files: &[FileId], order: &SortOrder) -> Result<bool> {
    for &file in files {
        let data = stored.open_file(file)?;
        let projection = sort_columns(stored, file, order)?;
        let mut last_key = Vec::new();
        for index in 0..data.blocks().len() {
            stored.runtime().check_cancelled()?;
            let block = data.block(index)?;
            let mut cursor = cursor_on(block.as_ref(), &projection, order)?;
            while let Some(key) = cursor.key() {
                if *key < *last_key {
                    return Ok(false);
                }
                key.clone_into(&mut last_key);
                cursor.advance()?;
            }
        }
    }
    Ok(true)
}
