//! One column of rows that come from several stripes and from new values.

use std::ops::Range;

use arrow::array::ArrayRef;
use keepone_base::Result;
use keepone_format::{RowRun, RowSource};

use super::edit::EditedColumn;
use super::store::store;
use crate::clock::Clock;
use crate::stored::{Piece, Stored};
use crate::style::Style;

pub enum ColumnSource<'a> {
    /// With the stripe's number for the source's first row.
    Stored(Box<EditedColumn<'a>>, usize),
    New(&'a ArrayRef, Clock),
    /// No run names it.
    Unused,
}

/// So few rows that all their values may be in memory at once.
pub struct Step {
    /// Each source that has some of them, with those rows.
    extents: Vec<(usize, Range<usize>)>,
    /// Of the edited rows of the `extents`.
    pieces: Vec<Piece>,
}

impl Step {
    /// Cuts runs into steps of at most `most_rows`.
    pub fn all(sources: &[RowSource], runs: &[RowRun], most_rows: usize) -> Vec<Self> {
        let mut steps = Vec::new();
        let mut of_step = Vec::new();
        let mut room = most_rows;
        for run in runs {
            let mut rest = run.rows.clone();
            while !rest.is_empty() {
                let count = rest.len().min(room);
                let rows = rest.start..rest.start + count as u32;
                rest.start = rows.end;
                room -= count;
                of_step.push(RowRun { rows, ..*run });
                if room == 0 {
                    steps.push(Self::new(sources, &std::mem::take(&mut of_step)));
                    room = most_rows;
                }
            }
        }
        steps.push(Self::new(sources, &of_step));
        steps.retain(|step| step.rows() > 0);
        steps
    }

    fn new(sources: &[RowSource], runs: &[RowRun]) -> Self {
        let mut extents = Vec::new();
        for (source, rows) in RowRun::extents(runs, sources.len()).into_iter().enumerate() {
            if !rows.is_empty() {
                extents.push((source, rows.start as usize..rows.end as usize));
            }
        }
        let mut taken = vec![0; extents.len()];
        let mut pieces = Vec::new();
        for run in runs {
            let extent = extents.partition_point(|(source, _)| *source < run.source);
            let start = taken[extent];
            taken[extent] += sources[run.source].kept(&run.rows);
            pieces.push((extent, start..taken[extent]));
        }
        Self { extents, pieces }
    }

    /// How many rows it writes.
    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Its values of the column at this place in the file being written.
    pub fn values(&self, style: &Style, at: usize, sources: &mut [ColumnSource]) -> Result<Stored> {
        let column = &style.root.children[at];
        let mut parts = Vec::new();
        for (source, rows) in &self.extents {
            parts.push(match &mut sources[*source] {
                ColumnSource::Stored(edited, first) => {
                    edited.edited(*first + rows.start..*first + rows.end)?
                }
                ColumnSource::New(values, clock) => {
                    store(column, &values.slice(rows.start, rows.len()), clock)
                        .map_err(|error| style.blame_column(at, error))?
                }
                ColumnSource::Unused => unreachable!("a run names this source"),
            });
        }
        let parts: Vec<&Stored> = parts.iter().collect();
        Ok(Stored::gather(column, &parts, &self.pieces))
    }
}
