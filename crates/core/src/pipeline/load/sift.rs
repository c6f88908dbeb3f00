//! `--rejects`: finding every row of a chunk that would refuse the batch.
//!
//! The checks stop at their first bad row. So a chunk that fails is checked again in ever smaller
//! pieces, and one that passes costs little more than without `--rejects`.

use std::ops::Range;

use arrow::array::UInt32Array;
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_record_batch;
use keepone_base::{Error, Result};
use keepone_batch::{BadCell, CHANGE_POSITION, Change, asks_how_to_read};
use keepone_table::{BlockId, ColumnId};

use super::loader::{Chunk, Loader};
use crate::pipeline::candidates::ChunkId;
use crate::pipeline::plan::MappedRows;

/// A longer piece that fails is halved, since a check may look at all of it to find one bad row.
const SHORT_PIECE: usize = 64;

/// A row that is set aside.
pub struct BadRow {
    /// In its chunk.
    pub row: usize,
    pub column: Option<String>,
    pub reason: String,
}

impl BadRow {
    /// How a check names a bad row to [`Loader::sift`]: an error with a row, and without a file.
    pub fn raise(self) -> Error {
        let error = Error::refused(self.reason).in_row(self.row as u64);
        match self.column {
            Some(column) => error.in_column(column),
            None => error,
        }
    }

    /// Passes on any other error. The checked piece starts at `first_row` of its chunk.
    fn catch(error: Error, first_row: usize) -> Result<Self> {
        let (Some(row), None) = (error.row(), error.file()) else {
            return Err(error);
        };
        Ok(Self {
            row: first_row + row as usize,
            column: error.column().map(str::to_owned),
            reason: error.to_string(),
        })
    }
}

impl Loader<'_> {
    /// Maps a chunk, in which no bad row is live, and gives the bad rows in order. There is no
    /// mapping if all rows are bad.
    pub(super) fn sift(
        &self,
        id: ChunkId,
        mut read: keepone_batch::Chunk,
        lacking: &[ColumnId],
    ) -> Result<(Option<MappedRows>, Vec<BadRow>)> {
        let rows = read.rows.num_rows();
        read.bad_values.sort_by_key(|cell| cell.row);

        let mut bad_rows = Vec::new();
        let mut pieces = Vec::new();
        let mut start = 0;
        for broken in std::mem::take(&mut read.broken_rows) {
            pieces.push(start..broken.row);
            start = broken.row + 1;
            bad_rows.push(BadRow {
                row: broken.row,
                column: None,
                reason: broken.reason,
            });
        }
        pieces.push(start..rows);

        while let Some(piece) = pieces.pop() {
            if piece.is_empty() {
                continue;
            }
            let bad = match self.check(id, &read, piece.clone(), lacking) {
                Ok(mapped) if piece.len() == rows => return Ok((Some(mapped), bad_rows)),
                Ok(_) => continue,
                Err(error) => BadRow::catch(error, piece.start)?,
            };
            if piece.len() > SHORT_PIECE {
                let middle = piece.start.midpoint(piece.end);
                pieces.extend([middle..piece.end, piece.start..middle]);
                continue;
            }
            if asks_how_to_read(&bad.reason) {
                return Err(self.refusal(id, &bad));
            }
            pieces.extend([bad.row + 1..piece.end, piece.start..bad.row]);
            bad_rows.push(bad);
        }
        let deletes = bad_rows
            .iter()
            .filter_map(|bad| delete_of_old_key(&read, bad));
        bad_rows.extend(Vec::from_iter(deletes));
        bad_rows.sort_by_key(|bad| bad.row);
        bad_rows.dedup_by_key(|bad| bad.row);
        Ok((self.map_around(id, read, &bad_rows)?, bad_rows))
    }

    /// Does all to some rows that could refuse one of them.
    fn check(
        &self,
        id: ChunkId,
        read: &keepone_batch::Chunk,
        piece: Range<usize>,
        lacking: &[ColumnId],
    ) -> Result<MappedRows> {
        let id = ChunkId {
            first_row: id.first_row + piece.start as u32,
            ..id
        };
        let chunk = Chunk {
            id,
            rows: piece.len(),
            mapped: self.map(id, slice(read, piece))?,
            lacking,
        };
        self.check_written_rows(&chunk)?;
        self.check_keys_and_order(&chunk)?;
        // Last, so that no row which is set aside brings its partition into the merge.
        self.assigner.check(id, &chunk.mapped, lacking)?;
        Ok(chunk.mapped)
    }

    /// A good row stands in for each bad one, so that every row keeps its number.
    fn map_around(
        &self,
        id: ChunkId,
        mut read: keepone_batch::Chunk,
        bad_rows: &[BadRow],
    ) -> Result<Option<MappedRows>> {
        let mut is_bad = vec![false; read.rows.num_rows()];
        for bad in bad_rows {
            is_bad[bad.row] = true;
        }
        let Some(good) = is_bad.iter().position(|&is_bad| !is_bad) else {
            return Ok(None);
        };
        let source = |row: usize| if is_bad[row] { good } else { row };

        let indices =
            UInt32Array::from_iter_values((0..is_bad.len()).map(|row| source(row) as u32));
        read.rows = take_record_batch(&read.rows, &indices).map_err(Error::refused)?;
        read.bad_values.retain(|cell| !is_bad[cell.row]);
        for absent in read.absent.iter_mut().flatten() {
            *absent = BooleanBuffer::collect_bool(is_bad.len(), |row| absent.value(source(row)));
        }
        for row in 0..read.changes.len() {
            read.changes[row] = read.changes[source(row)];
        }
        let mut mapped = self.map(id, read)?;
        mapped.live.retain(|&row| !is_bad[row as usize]);
        Ok(Some(mapped))
    }

    /// The refusal of the batch for this row.
    pub(super) fn refusal(&self, chunk: ChunkId, bad: &BadRow) -> Error {
        let mut place = self.mapping.place(BlockId::from(chunk).row(bad.row as u32));
        if let Some(column) = &bad.column {
            place = place.column(column);
        }
        Error::refused(&bad.reason).at_place(&place)
    }
}

/// Where a bad row changes its key, the delete before it waits too. The row may need values from its old key.
fn delete_of_old_key(read: &keepone_batch::Chunk, bad: &BadRow) -> Option<BadRow> {
    let row = bad.row.checked_sub(1)?;
    let positions = read.rows.column_by_name(CHANGE_POSITION)?;
    let is_pair = read.changes.get(row..=bad.row)? == [Change::Delete, Change::KeyChange]
        && positions.slice(row, 1).as_ref() == positions.slice(bad.row, 1).as_ref();
    is_pair.then(|| BadRow {
        row,
        column: None,
        reason: "the row that takes this key's place was set aside".to_owned(),
    })
}

/// Some rows of a chunk whose bad values are in the order of their rows.
fn slice(read: &keepone_batch::Chunk, piece: Range<usize>) -> keepone_batch::Chunk {
    let first_from = |row| read.bad_values.partition_point(|cell| cell.row < row);
    let renumbered = |cell: &BadCell| BadCell {
        row: cell.row - piece.start,
        ..cell.clone()
    };
    let absent =
        |rows: &Option<BooleanBuffer>| Some(rows.as_ref()?.slice(piece.start, piece.len()));
    keepone_batch::Chunk {
        rows: read.rows.slice(piece.start, piece.len()),
        bad_values: read.bad_values[first_from(piece.start)..first_from(piece.end)]
            .iter()
            .map(renumbered)
            .collect(),
        broken_rows: Vec::new(),
        absent: read.absent.iter().map(absent).collect(),
        changes: read.changes.get(piece).unwrap_or_default().to_vec(),
    }
}
