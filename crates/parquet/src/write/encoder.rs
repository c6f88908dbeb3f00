//! Encodes a column chunk afresh.

use std::cell::Cell;
use std::sync::Arc;

use super::style::Style;
use super::{Bloom, NewChunk, ReadyChunk};
use crate::cells::{Cells, CellsBuilder, Span};
use crate::extent::Extent;
use crate::fault::Outcome;
use crate::interner::Interner;
use crate::metadata::ids::{encoding, physical};
use crate::metadata::{Statistics, Summary};
use crate::pages::{Page, is_dictionary_encoding};
use crate::schema::Leaf;
use crate::values::{Values, ValuesBuilder, Width};

const PAGE_ROWS: usize = 20_000;
/// The limit for a page, and for a dictionary, unless there are many columns.
const PAGE_BYTES: usize = 1 << 20;
const SMALLEST_PAGE_BYTES: usize = 64 << 10;
/// What the open pages of all columns may hold together.
const OPEN_BYTES: usize = 16 << 20;
/// A sample this large in which hardly a value repeats rules a dictionary out.
const SAMPLE: usize = 4096;

#[derive(Clone)]
pub struct Encoder {
    leaf: Arc<Leaf>,
    style: Style,
    page_bytes: usize,
    open: CellsBuilder,
    open_rows: usize,
    pages: Vec<Page>,
    dictionary: Interner,
    /// The encoding of dictionary pages, for as long as the dictionary is in use.
    indexing: Option<i32>,
    /// How many of the dictionary's first entries are the column's fixed categories, if it has such.
    categories: Option<usize>,
    /// Made when it first gets values, so that a chunk of few needs only a small one.
    bloom: Option<Bloom>,
    most_values: u64,
    /// Of the finished pages: their size before encoding, and after.
    finished_bytes: (u64, u64),
    /// The same for the last trial of the first page.
    trial_bytes: Cell<(u64, u64)>,
}

impl Encoder {
    /// For one of `leaves` columns.
    pub fn new(leaf: &Leaf, style: Style, leaves: usize, most_values: u64) -> Self {
        Self {
            leaf: Arc::new(leaf.clone()),
            style,
            page_bytes: (OPEN_BYTES / leaves).clamp(SMALLEST_PAGE_BYTES, PAGE_BYTES),
            open: CellsBuilder::new(leaf, leaf.width),
            open_rows: 0,
            pages: Vec::new(),
            dictionary: Interner::new(leaf.width),
            indexing: style
                .dictionary
                .filter(|_| leaf.physical != physical::BOOLEAN),
            categories: None,
            bloom: None,
            most_values,
            finished_bytes: (0, 0),
            trial_bytes: Cell::new((0, 0)),
        }
    }

    /// Starts the dictionary with these entries, whether or not the rows use them.
    pub fn with_categories(mut self, categories: Option<&Arc<Values>>) -> Self {
        if let Some(entries) = categories {
            self.dictionary
                .intern(entries, 0..entries.len(), &mut Vec::new());
            self.categories = Some(entries.len());
            self.page_bytes = self.page_bytes.max(entries.data.len());
        }
        self
    }

    pub fn push(&mut self, cells: &Cells, span: &Span) -> Outcome<()> {
        let mut at = span.start;
        while at.row < span.end.row {
            let mut rows = (span.end.row - at.row).min(PAGE_ROWS - self.open_rows);
            // Short steps keep a page near its limit where the sizes of rows vary widely.
            if rows > 1
                && (self.leaf.max_rep > 0 || !matches!(self.leaf.width, Width::Fixed(..=16)))
            {
                rows = rows.min(
                    (self.page_bytes / 8 * cells.levels.len / cells.plain_bytes()).clamp(1, 1024),
                );
            }
            let end = cells.levels.advance(at, rows);
            self.open.extend(cells, &(at..end));
            (at, self.open_rows) = (end, self.open_rows + rows);
            if self.open_rows == PAGE_ROWS || self.open_bytes() >= self.page_bytes as u64 {
                self.close_page()?;
            }
        }
        Ok(())
    }

    /// About the size of the chunk if it were finished now, judged by its finished pages.
    pub fn rough_size(&self) -> u64 {
        let (plain, encoded) = self.finished_bytes;
        let open = (self.open_bytes() * encoded)
            .checked_div(plain)
            .unwrap_or(self.open_bytes());
        encoded + open + self.dictionary.values.data.len() as u64
    }

    /// Better for a chunk of less than a page, which is encoded on trial whenever it has grown by half.
    pub fn size(&self) -> u64 {
        if !self.pages.is_empty() || self.open_rows == 0 {
            return self.rough_size();
        }
        if self.open_bytes() * 2 > self.trial_bytes.get().0 * 3 {
            let Ok(chunk) = self.clone().encode_rest() else {
                return self.rough_size();
            };
            let pages = chunk
                .dictionary
                .iter()
                .chain(&chunk.pages)
                .map(|page| &page.piece);
            self.trial_bytes.set((
                self.open_bytes(),
                pages
                    .chain(&chunk.bloom_filter)
                    .map(|piece| piece.size())
                    .sum(),
            ));
        }
        let (plain, encoded) = self.trial_bytes.get();
        self.open_bytes() * encoded / plain
    }

    /// After at least one row.
    pub fn finish(mut self, changed_values: bool) -> Outcome<ReadyChunk> {
        self.close_last_page()?;
        let entries = self.indexing.map(|_| self.dictionary.values.len());
        let has_other_categories = self.categories.is_some() && self.categories != entries;
        let leaf = self.leaf.clone();
        Ok(ReadyChunk {
            has_other_categories,
            ..self.encode_rest()?.ready(&leaf, changed_values)
        })
    }

    fn close_last_page(&mut self) -> Outcome<()> {
        self.most_values = (self.dictionary.values.len() + self.open.values.len()) as u64;
        if self.open_rows > 0 {
            self.close_page()?;
        }
        Ok(())
    }

    fn encode_rest(mut self) -> Outcome<NewChunk> {
        self.close_last_page()?;
        let entries = self.take_dictionary().finish()?;
        self.add_to_bloom_filter(&entries)?;
        let (leaf, style) = (&self.leaf, self.style);
        let entry_encoding = style
            .dictionary
            .filter(|&id| id == encoding::PLAIN_DICTIONARY)
            .unwrap_or(encoding::PLAIN);
        let indexed = self
            .pages
            .iter()
            .any(|page| is_dictionary_encoding(page.encoding));
        let dictionary = indexed.then(|| {
            style
                .format
                .dictionary_page(leaf, &entries, entry_encoding, None)
        });
        let summary = self
            .pages
            .iter()
            .fold(Summary::EMPTY, |all, page| all.union(&page.summary, leaf));
        Ok(NewChunk {
            codec: style.format.codec,
            dictionary: dictionary.transpose()?,
            pages: self.pages,
            statistics: style.statistics.then_some(Statistics {
                summary,
                exact: Some(true),
            }),
            offset_index: style.offset_index,
            column_index: style.column_index,
            bloom_filter: self
                .bloom
                .map(|bloom| bloom.shrunk().finish())
                .transpose()?,
        })
    }

    fn open_bytes(&self) -> u64 {
        (self.open.values.data.len() + self.open.levels.len) as u64
    }

    fn close_page(&mut self) -> Outcome<()> {
        let plain_bytes = self.open_bytes();
        let mut next = CellsBuilder::new(&self.leaf, self.leaf.width);
        next.values = ValuesBuilder::with_capacity(
            self.leaf.width,
            self.open.values.len(),
            self.open.values.data.len() / 8 * 9,
        );
        let mut cells = std::mem::replace(&mut self.open, next).finish()?;
        cells.indices = self.index(&cells.values);
        let extent = match cells.indices.as_deref() {
            Some(indices) => Extent::among(self.leaf.order, &self.dictionary.values, Some(indices)),
            None => {
                self.add_to_bloom_filter(&cells.values)?;
                Extent::among(self.leaf.order, &cells.values, None)
            }
        };
        let summary = Summary {
            nulls: Some(cells.null_count()),
            extent,
        };
        let encoding = cells
            .indices
            .as_ref()
            .and(self.indexing)
            .unwrap_or(self.style.direct);
        let page = self
            .style
            .format
            .data_page(&self.leaf, &cells, encoding, summary, None)?;
        self.finished_bytes = (
            self.finished_bytes.0 + plain_bytes,
            self.finished_bytes.1 + page.piece.size(),
        );
        self.pages.push(page);
        self.open_rows = 0;
        Ok(())
    }

    fn add_to_bloom_filter(&mut self, values: &Values) -> Outcome<()> {
        if self.style.bloom_filter {
            let mut bloom = self
                .bloom
                .take()
                .map_or_else(|| Bloom::for_values(self.most_values), Ok)?;
            bloom.insert(values);
            self.bloom = Some(bloom);
        }
        Ok(())
    }

    fn take_dictionary(&mut self) -> ValuesBuilder {
        std::mem::replace(&mut self.dictionary, Interner::new(self.leaf.width)).values
    }

    /// Looks a page's values up in the dictionary, or gives the dictionary up for good: readers
    /// expect no dictionary page after a page that uses none.
    fn index(&mut self, values: &Values) -> Option<Vec<u32>> {
        self.indexing?;
        let (known, count) = (self.dictionary.values.len(), values.len());
        // A full page of nearly nothing but NULLs says little of the pages to come.
        let undecided = known > 0 || (count < SAMPLE / 64 && self.open_rows == PAGE_ROWS);
        let is_expected = self.leaf.is_read_by_fastparquet;
        let mut indices = Vec::with_capacity(count);
        let pays = [0..count.min(SAMPLE), count.min(SAMPLE)..count]
            .into_iter()
            .all(|part| {
                self.dictionary.intern(values, part, &mut indices);
                let entries = &self.dictionary.values;
                (undecided || is_expected || entries.len() < indices.len() - indices.len() / 200)
                    && entries.data.len() <= self.page_bytes
            });
        if !pays {
            let mut entries = self.take_dictionary();
            entries.truncate(known);
            (self.dictionary.values, self.indexing) = (entries, None);
        }
        pays.then_some(indices)
    }
}
