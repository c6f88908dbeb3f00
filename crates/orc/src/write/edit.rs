//! One column of a stripe, as it is after the edits.

use std::ops::Range;

use arrow::array::ArrayRef;
use keepone_base::Result;
use keepone_format::{Block, Edits, Read, Rows};

use super::encoder::ColumnEncoder;
use super::store::store;
use super::widen::{nulls, widen};
use crate::clock::Clock;
use crate::read::{Cursor, Stripe};
use crate::stored::{Piece, Stored};
use crate::style::Style;
use crate::types::Column;

const KEPT: usize = 0;
const NEW: usize = 1;
/// Few enough rows to stay in the processor's cache between decoder and encoder.
pub const WINDOW: usize = 10_000;

pub struct EditedColumn<'a> {
    stripe: &'a Stripe,
    column: &'a Column,
    /// The file being written, and the column's place in it.
    style: &'a Style,
    at: usize,
    /// The stripe's own column, where that has a narrower type.
    narrower: Option<&'a Column>,
    /// `None` for a column that the stripe lacks.
    cursor: Option<Cursor<'a>>,
    dropped: &'a [u32],
    replaced: Option<(&'a [u32], &'a ArrayRef)>,
    clock: Clock,
    window: usize,
}

impl<'a> EditedColumn<'a> {
    pub fn new(style: &'a Style, at: usize, stripe: &'a Stripe, edits: &'a Edits) -> Result<Self> {
        let column = &style.root.children[at];
        let own = stripe.style().root.children.get(at);
        let blame = |error| stripe.blame(style.blame_column(at, error));
        Ok(Self {
            stripe,
            column,
            cursor: own
                .map(|column| Cursor::new(stripe, column))
                .transpose()
                .map_err(blame)?,
            dropped: &edits.dropped,
            replaced: edits
                .column(at)
                .map(|values| (edits.replaced.as_slice(), values)),
            clock: Clock::new(column, style.hybrid(), stripe.zone.as_deref()).map_err(blame)?,
            window: stripe.rows_at_once(own).min(WINDOW),
            style,
            at,
            narrower: own.filter(|own| !own.is_stored_like(column)),
        })
    }

    /// Encodes what becomes of these rows of the stripe.
    pub fn encode(&mut self, rows: Range<usize>, encoder: &mut ColumnEncoder) -> Result<()> {
        for start in rows.clone().step_by(self.window) {
            encoder.write(&self.edited(start..rows.end.min(start + self.window))?);
        }
        Ok(())
    }

    /// What becomes of a few rows of the stripe, which lie after any that were asked for before.
    pub fn edited(&mut self, rows: Range<usize>) -> Result<Stored> {
        let edited = self.edit(rows);
        edited.map_err(|error| self.stripe.blame(self.style.blame_column(self.at, error)))
    }

    fn edit(&mut self, rows: Range<usize>) -> Result<Stored> {
        let dropped = &self.dropped[within(self.dropped, &rows)];
        let mut replaced = &[][..];
        let mut new = None;
        if let Some((all_replaced, values)) = self.replaced {
            let these = within(all_replaced, &rows);
            let values = values.slice(these.start, these.len());
            new = Some(store(self.column, &values, &mut self.clock)?);
            replaced = &all_replaced[these];
        }
        let mut kept = match &mut self.cursor {
            Some(cursor) => cursor.read(rows.clone())?,
            None => nulls(self.column, rows.len(), &mut self.clock)?,
        };
        let mut pieces = pieces(rows, dropped, replaced);
        if let Some(narrower) = self.narrower {
            // Values that go need not fit the wider type.
            let staying = take_kept(narrower, &kept, &mut pieces);
            kept = widen(staying, narrower, self.column, &mut self.clock)?;
        }
        if dropped.is_empty() && replaced.is_empty() {
            return Ok(kept);
        }
        let sources: Vec<_> = std::iter::once(&kept).chain(&new).collect();
        Ok(Stored::gather(self.column, &sources, &pieces))
    }
}

/// Just the stored rows that the pieces keep. The pieces then name them by their new places.
fn take_kept(column: &Column, stored: &Stored, pieces: &mut [Piece]) -> Stored {
    let mut kept = Vec::new();
    let mut count = 0;
    for piece in pieces.iter_mut().filter(|piece| piece.0 == KEPT) {
        kept.push(piece.clone());
        piece.1 = count..count + piece.1.len();
        count = piece.1.end;
    }
    Stored::gather(column, &[stored], &kept)
}

/// The places in an ascending list of the rows that lie in a range.
pub fn within(listed: &[u32], rows: &Range<usize>) -> Range<usize> {
    let before = |end| listed.partition_point(|&row| (row as usize) < end);
    before(rows.start)..before(rows.end)
}

fn pieces(rows: Range<usize>, mut dropped: &[u32], replaced: &[u32]) -> Vec<Piece> {
    let mut pieces = Vec::with_capacity(dropped.len() + 2 * replaced.len() + 1);
    let mut kept_from = 0;
    let mut keep_until = |row: usize, pieces: &mut Vec<Piece>| {
        pieces.push((KEPT, kept_from..row - rows.start));
        kept_from = row - rows.start + 1;
    };
    for (new, row) in replaced
        .iter()
        .map(|&row| row as usize)
        .chain([rows.end])
        .enumerate()
    {
        while let [first, rest @ ..] = dropped
            && (*first as usize) < row
        {
            keep_until(*first as usize, &mut pieces);
            dropped = rest;
        }
        keep_until(row, &mut pieces);
        if row < rows.end {
            pieces.push((NEW, new..new + 1));
        }
    }
    pieces
}

/// Whether a column of the stripe may read differently once its rows are replaced. A stored value
/// that cannot be read counts as a change.
pub fn changes(stripe: &Stripe, at: usize, edits: &Edits) -> bool {
    let Some(values) = edits.column(at) else {
        return false;
    };
    let read = Read {
        columns: &[at],
        rows: Rows::Picked(&edits.replaced),
        raw_strings: false,
        batch_rows: WINDOW,
    };
    let compared = stripe.read(read).ok().and_then(|mut batches| {
        batches.try_fold(0, |done, batch| {
            let stored = batch.ok()?.column(0).clone();
            (*stored == *values.slice(done, stored.len())).then_some(done + stored.len())
        })
    });
    compared.is_none()
}
