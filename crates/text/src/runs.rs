//! A block's lines, handed out a few at a time.

use std::ops::Range;
use std::sync::Arc;

use keepone_base::Result;

use crate::block::{Chunks, TextBlock};
use crate::lines::{Chunk, Span};

pub struct LineRuns<'a> {
    block: &'a TextBlock,
    chunks: Chunks<'a>,
    /// The number that the caller has for the block's first row.
    first_row: u32,
    chunk: Arc<Chunk>,
    /// Of the rows of `chunk`.
    numbers: Range<u32>,
}

impl<'a> LineRuns<'a> {
    pub fn new(block: &'a TextBlock, first_row: u32) -> Result<Self> {
        Ok(Self {
            block,
            chunks: block.chunks()?,
            first_row,
            chunk: Arc::default(),
            numbers: 0..0,
        })
    }

    /// Gives `each` these rows, as chunks with their numbers. They follow any that were visited before.
    pub fn visit(
        &mut self,
        mut rows: Range<u32>,
        mut each: impl FnMut(Range<u32>, &Chunk) -> Result<()>,
    ) -> Result<()> {
        while !rows.is_empty() {
            while self.numbers.end <= rows.start {
                let next = self.chunks.next().ok_or_else(|| self.block.lacks_rows())?;
                let (numbers, chunk) = next?;
                self.numbers = self.first_row + numbers.start..self.first_row + numbers.end;
                self.chunk = chunk;
            }
            let end = rows.end.min(self.numbers.end);
            let index = |row: u32| (row - self.numbers.start) as usize;
            each(
                rows.start..end,
                &cut(&self.chunk, index(rows.start)..index(end)),
            )?;
            rows.start = end;
        }
        Ok(())
    }
}

/// Some rows of a chunk, each with the line break and the empty lines that follow it.
fn cut(chunk: &Chunk, rows: Range<usize>) -> Chunk {
    let start = match rows.start {
        0 => 0,
        first => chunk.rows[first].start as usize,
    };
    let next_line = chunk.rows.get(rows.end);
    let end = next_line.map_or(chunk.text.len(), |line| line.start as usize);
    let shifted = |line: &Span| Span::new(line.start as usize - start, line.end as usize - start);
    Chunk {
        text: chunk.text.slice(start..end),
        offset: chunk.offset + start as u64,
        rows: chunk.rows[rows].iter().map(shifted).collect(),
    }
}
