//! Sending each winner's values to the block or the partition that will hold them.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use keepone_base::Result;
use keepone_runtime::rows::{bundle, pick};
use keepone_runtime::{RecordBuffer, RowBuffer, Selection, Taken};
use keepone_table::{BlockId, ColumnId, Columns, ReadFor, ScanContext};

use super::changes::Changes;
use super::placed::place_columns;
use crate::pipeline::candidates::ChunkId;
use crate::pipeline::resolve::{Route, RoutedRows};

/// Rows that wait to be put together with others, by the block of their anchor. They have the
/// columns that the batch sets.
pub type Parts<'r> = RowBuffer<'r, BlockId, BlockId>;

impl<'r> Changes<'r> {
    /// Sends the batch's winners along their routes. `chunks` hold the table columns `given`.
    /// Gives the rows that wait for [`Changes::assemble`].
    pub fn route_batch(
        &self,
        stored: ScanContext<'r>,
        routes: &RecordBuffer<BlockId, u32>,
        chunks: RowBuffer<ChunkId, ()>,
        given: &[ColumnId],
    ) -> Result<Parts<'r>> {
        let with_winners = routes.keys();
        chunks.retain(|&chunk| with_winners.binary_search(&chunk.into()).is_ok());

        let parts = RowBuffer::new(stored.runtime());
        stored
            .runtime()
            .map_with_progress("placing rows", &with_winners, |&id| {
                let chunk = chunks
                    .take(id.into())
                    .next()
                    .expect("a winner's chunk was kept")?;
                let whole_rows = with_all_columns(stored.columns, given, &chunk.rows);
                for routed in Route::take_all(routes, id)? {
                    let source = Source {
                        id,
                        chunk: &chunk,
                        whole_rows: &whole_rows,
                    };
                    self.send(source, routed.rows, &routed.routes, &parts)?;
                }
                Ok(())
            })?;
        Ok(parts)
    }

    /// Sends some rows of a chunk that all have one destination.
    fn send(&self, source: Source, rows: Vec<u32>, routes: &[Route], parts: &Parts) -> Result<()> {
        match routes[0] {
            Route::Replace { stored, .. } => {
                let replaced = self.replaced_columns.iter();
                let values = Selection {
                    arrays: replaced
                        .map(|column| source.whole_rows[column.0].clone())
                        .collect(),
                    rows,
                    extra: place_columns(routes),
                };
                self.replacements
                    .add_selection(stored.block, source.id, source.chunk, values)
            }
            Route::Assemble(part) => {
                let values = Selection {
                    arrays: source.chunk.rows.columns().to_vec(),
                    rows,
                    extra: place_columns(routes),
                };
                parts.add_selection(part.anchor.block, source.id, source.chunk, values)
            }
            Route::Insert { partition } => {
                let values = Selection {
                    arrays: source.whole_rows.to_vec(),
                    rows,
                    extra: Vec::new(),
                };
                self.inserts
                    .add_selection(partition, (false, source.id), source.chunk, values)
            }
        }
    }

    /// Adds the stored rows that `lent` names to `parts`, in the table columns `given`.
    pub fn route_lent(
        stored: ScanContext,
        lent: &RecordBuffer<BlockId, u32>,
        given: &[ColumnId],
        parts: &Parts,
    ) -> Result<()> {
        stored.runtime().map(&lent.keys(), |&id| {
            let records = lent.take(id).into_vec()?;
            let mut loans: Vec<(u32, Route)> = records.iter().map(Route::from_record).collect();
            loans.sort_by_key(|(row, _)| *row);
            let mut rows: Vec<u32> = loans.iter().map(|(row, _)| *row).collect();
            rows.dedup();

            let block = stored.open_block(id)?;
            block.block.require_fully_visible()?;
            let mut loans = loans.into_iter().peekable();
            block.read_picked(given, &rows, ReadFor::Copying, |values, range| {
                let rows = &rows[range];
                let mut by_anchors = BTreeMap::<BlockId, RoutedRows>::new();
                while let Some((row, route)) = loans.next_if(|(row, _)| Some(row) <= rows.last()) {
                    let Route::Assemble(part) = route else {
                        unreachable!("a stored row is lent only as a part")
                    };
                    let routed = by_anchors.entry(part.anchor.block).or_default();
                    routed
                        .rows
                        .push(rows.partition_point(|&other| other < row) as u32);
                    routed.routes.push(route);
                }
                for (anchors, routed) in by_anchors {
                    let mut arrays = pick(values.columns(), &routed.rows)?;
                    arrays.extend(place_columns(&routed.routes));
                    parts.add(anchors, id, bundle(arrays, routed.rows.len())?)?;
                }
                Ok(())
            })
        })?;
        Ok(())
    }

    /// With no batch, winners are stored rows, which go into the places of their losers.
    pub fn route_stored(
        &self,
        stored: ScanContext,
        routes: &RecordBuffer<BlockId, u32>,
    ) -> Result<()> {
        stored.runtime().map(&routes.keys(), |&id| {
            let block = stored.open_block(id)?;
            for routed in Route::take_all(routes, id)? {
                let Route::Replace { stored: loser, .. } = routed.routes[0] else {
                    unreachable!("stored rows only move into a loser's place")
                };
                let columns = &self.replaced_columns;
                block.read_picked(columns, &routed.rows, ReadFor::Copying, |values, range| {
                    let (_, mut arrays, count) = values.into_parts();
                    arrays.extend(place_columns(&routed.routes[range]));
                    self.replacements
                        .add(loser.block, id, bundle(arrays, count)?)
                })?;
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// A chunk of the batch whose winners are being sent.
#[derive(Clone, Copy)]
struct Source<'a> {
    id: BlockId,
    chunk: &'a Taken,
    /// Its rows in all data columns.
    whole_rows: &'a [ArrayRef],
}

/// All data columns of rows that have only the `given` ones. The others are NULL.
fn with_all_columns(columns: &Columns, given: &[ColumnId], rows: &RecordBatch) -> Vec<ArrayRef> {
    let values_of = |column: ColumnId| match given.binary_search(&column) {
        Ok(index) => rows.column(index).clone(),
        Err(_) => new_null_array(columns[column].data_type(), rows.num_rows()),
    };
    columns.data_ids().map(values_of).collect()
}
