//! Visits a chunk's rows in order, one page at a time, without reading the pages in between.

use std::ops::Range;

use super::{Chunk, StoredPage, Walk};
use crate::cells::{Cells, CellsBuilder, Position, Span};
use crate::fault::{Outcome, damaged, ensure};
use crate::metadata::page_index::{self, Location};

pub struct Cursor<'a> {
    pub chunk: Chunk<'a>,
    walk: Walk,
    /// From the offset index, where the cursor uses one.
    locations: Vec<Location>,
    /// All the rows that will be visited, where they are known to be few.
    picked: &'a [u32],
    /// Whole rows. They may end with the last that is picked.
    cells: Cells,
    rows: Range<usize>,
    at: Position,
    /// A page that was read to see whether the last row of `cells` goes on in it.
    ahead: Option<Cells>,
}

impl<'a> Cursor<'a> {
    /// Follows the pages' own headers.
    pub fn new(chunk: Chunk<'a>) -> Outcome<Self> {
        let (walk, cells) = (chunk.walk(), Cells::nulls(chunk.leaf, 0)?);
        Ok(Self {
            chunk,
            walk,
            locations: Vec::new(),
            picked: &[],
            cells,
            rows: 0..0,
            at: Position::default(),
            ahead: None,
        })
    }

    /// Jumps by the offset index, if there is one. Unless `picked` is empty, no other row may be visited.
    pub fn skipping(chunk: Chunk<'a>, picked: &'a [u32]) -> Outcome<Self> {
        let locations = chunk
            .offset_index()?
            .as_ref()
            .map(page_index::locations)
            .transpose()?;
        Ok(Self {
            locations: locations.unwrap_or_default(),
            picked,
            ..Self::new(chunk)?
        })
    }

    /// `rows` lies after any that were visited before.
    #[inline]
    pub fn visit(
        &mut self,
        mut rows: Range<usize>,
        mut each: impl FnMut(&Cells, &Span) -> Outcome<()>,
    ) -> Outcome<()> {
        while !rows.is_empty() {
            self.load(rows.start)?;
            let count = rows.end.min(self.rows.end) - rows.start;
            let start = self
                .cells
                .levels
                .advance(self.at, rows.start - self.rows.start - self.at.row);
            self.at = self.cells.levels.advance(start, count);
            each(&self.cells, &(start..self.at))?;
            rows.start += count;
        }
        Ok(())
    }

    /// About the bytes of a row near this one, which lies after any that were visited.
    pub fn row_bytes(&mut self, row: usize) -> Outcome<usize> {
        self.load(row)?;
        Ok(self.cells.plain_bytes() / self.rows.len().min(self.cells.levels.len))
    }

    #[inline]
    fn load(&mut self, row: usize) -> Outcome<()> {
        while row >= self.rows.end {
            self.load_towards(row)?;
        }
        Ok(())
    }

    fn load_towards(&mut self, row: usize) -> Outcome<()> {
        let mut first_row = self.rows.end;
        let after = self
            .locations
            .partition_point(|page| page.first_row <= row as u64);
        if let Some(page) = self.locations[..after].last() {
            ensure(
                page.first_row >= first_row as u64,
                "its page index does not match its pages",
            )?;
            self.walk.jump(page.offset);
            first_row = page.first_row as usize;
        }
        let (cells, rows) = if self.chunk.leaf.max_rep > 0 {
            self.repeated_page(first_row)?
        } else {
            self.flat_page(first_row, row)?
        };
        let (end, last_row) = (rows.end, self.chunk.rows as usize);
        ensure(
            end + usize::from(self.ahead.is_some()) <= last_row,
            "a column chunk has more rows than its row group",
        )?;
        let indexed_end = self
            .locations
            .get(after)
            .map_or(last_row as u64, |page| page.first_row);
        ensure(
            after == 0 || end as u64 == indexed_end,
            "its page index does not match its pages",
        )?;
        (self.cells, self.rows, self.at) = (cells, rows, Position::default());
        Ok(())
    }

    fn next_page(&mut self) -> Outcome<StoredPage> {
        self.walk
            .next(&self.chunk)?
            .ok_or_else(|| damaged("a column chunk has fewer rows than its row group"))
    }

    /// The page that holds `row`, and its rows. The next page starts at `first_row`.
    fn flat_page(&mut self, mut first_row: usize, row: usize) -> Outcome<(Cells, Range<usize>)> {
        loop {
            let page = self.next_page()?;
            let end = first_row + page.levels;
            if row < end {
                let picked = &self.picked[..self
                    .picked
                    .partition_point(|&picked| (picked as usize) < end)];
                let wanted = picked.last().map_or(end, |&last| last as usize + 1);
                return Ok((
                    self.chunk.open_first(&page, wanted - first_row)?.0,
                    first_row..end,
                ));
            }
            first_row = end;
        }
    }

    /// The next page, and its rows.
    fn repeated_page(&mut self, first_row: usize) -> Outcome<(Cells, Range<usize>)> {
        let mut cells = match self.ahead.take() {
            Some(cells) => cells,
            None => self.next_page().and_then(|page| self.chunk.open(&page))?,
        };
        if self.locations.is_empty() {
            cells = self.complete_last_row(cells)?;
        }
        ensure(cells.levels.rep(0) == 0, "a page starts inside a row")?;
        let rows = first_row..first_row + cells.levels.rows();
        Ok((cells, rows))
    }

    /// Without an offset index, a row may go on in the next pages.
    fn complete_last_row(&mut self, mut cells: Cells) -> Outcome<Cells> {
        let leaf = self.chunk.leaf;
        let mut joined = None;
        while self.ahead.is_none()
            && let Some(page) = self.walk.next(&self.chunk)?
        {
            let next = self.chunk.open(&page)?;
            let (whole, cut) = (next.whole(), next.levels.advance(Position::default(), 0));
            if cut.level == 0 {
                self.ahead = Some(next);
                break;
            }
            let joined =
                joined.get_or_insert_with(|| CellsBuilder::from_span(leaf, &cells, &cells.whole()));
            joined.extend(&next, &(whole.start..cut));
            if cut.level < whole.end.level {
                self.ahead =
                    Some(CellsBuilder::from_span(leaf, &next, &(cut..whole.end)).finish()?);
            }
        }
        if let Some(joined) = joined {
            cells = joined.finish()?;
        }
        Ok(cells)
    }
}
