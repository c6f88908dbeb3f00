//! Rows from several places that go into one file in a given order, as those of a sorted file do.

use std::ops::Range;

use arrow::array::RecordBatch;

use crate::{Block, Edits};

/// Where [`Writer::interleave`](crate::Writer::interleave) takes rows from.
#[derive(Clone, Copy)]
pub enum RowSource<'a> {
    /// As [`Writer::fold`](crate::Writer::fold) takes them. The edits are those of the whole block.
    Stored(&'a dyn Block, &'a Edits),
    /// As [`Writer::append`](crate::Writer::append) takes them.
    New(&'a RecordBatch),
}

/// Some neighbouring rows of one source. Dropped rows are numbered too.
#[derive(Clone, Debug)]
pub struct RowRun {
    pub source: usize,
    pub rows: Range<u32>,
}

impl RowRun {
    /// Puts one more row after `runs`.
    pub fn push_row(runs: &mut Vec<Self>, source: usize, row: u32) {
        match runs.last_mut() {
            Some(last) if last.source == source => last.rows.end = row + 1,
            _ => runs.push(Self {
                source,
                rows: row..row + 1,
            }),
        }
    }

    /// For each of so many sources, the rows that `runs` take from it.
    pub fn extents(runs: &[Self], sources: usize) -> Vec<Range<u32>> {
        let mut extents = vec![0..0; sources];
        for run in runs {
            let extent = &mut extents[run.source];
            if extent.start == extent.end {
                *extent = run.rows.clone();
                continue;
            }
            assert_eq!(extent.end, run.rows.start, "a source's runs leave no gap");
            extent.end = run.rows.end;
        }
        extents
    }
}

impl RowSource<'_> {
    /// How many of these rows are written.
    pub fn kept(&self, rows: &Range<u32>) -> usize {
        let Self::Stored(_, edits) = self else {
            return rows.len();
        };
        let dropped_before = |end| edits.dropped.partition_point(|&row| row < end);
        rows.len() - (dropped_before(rows.end) - dropped_before(rows.start))
    }
}
