//! Lays chunks out in a file, and ends it with the page index and the footer.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use keepone_base::{Error, JoiningSink, Sink, Source};

use super::ReadyChunk;
use crate::fault::{Outcome, damaged, unsupported};
use crate::metadata::MAGIC;
use crate::metadata::ids::{chunk, column, file, row_group};
use crate::metadata::page_index::{self, Location};
use crate::pages::Piece;
use crate::thrift::{Record, Value};

/// What the footer spends on a chunk besides its metadata, about.
const CHUNK_OVERHEAD: u64 = 24;

pub struct Output<'a> {
    sink: JoiningSink<'a>,
    position: u64,
    /// The leaves of which some chunk has other categories than the footer's keys were written for.
    with_other_categories: BTreeSet<usize>,
    groups: Vec<(Record, Vec<PlacedChunk>)>,
    /// The chunks of the row group that is being written.
    current: Vec<PlacedChunk>,
    /// The size of what `finish` will write, about.
    trailing_bytes: u64,
}

struct PlacedChunk {
    start: u64,
    meta: Record,
    column_index: Option<Vec<u8>>,
    offset_index: Option<Vec<u8>>,
    bloom_filter: Option<Piece>,
}

impl<'a> Output<'a> {
    pub fn start(sink: &'a mut dyn Sink, footer: &Record) -> Outcome<Self> {
        let trailing_bytes = footer.encode().len() as u64;
        let mut output = Self {
            sink: JoiningSink::new(sink),
            position: 0,
            with_other_categories: BTreeSet::new(),
            groups: Vec::new(),
            current: Vec::new(),
            trailing_bytes,
        };
        output.write(MAGIC)?;
        Ok(output)
    }

    pub fn size(&self) -> u64 {
        self.position + self.trailing_bytes
    }

    pub fn rows(&self) -> u64 {
        let counts = self
            .groups
            .iter()
            .map(|(group, _)| group.count(row_group::NUM_ROWS));
        counts.flatten().sum()
    }

    pub fn has_other_categories(&self, leaf: usize) -> bool {
        self.with_other_categories.contains(&leaf)
    }

    /// `source` is the file that copied pieces come from.
    pub fn add_chunk(
        &mut self,
        chunk: ReadyChunk,
        source: Option<&Arc<dyn Source>>,
    ) -> Outcome<()> {
        if chunk.has_other_categories {
            self.with_other_categories.insert(self.current.len());
        }
        let start = self.position;
        let moved = |offset: u64| Some(offset.checked_sub(chunk.origin)? + start);
        let mut meta = chunk
            .meta
            .without(&[column::BLOOM_FILTER_OFFSET, column::BLOOM_FILTER_LENGTH]);
        let [data, dictionary] = [column::DATA_PAGE_OFFSET, column::DICTIONARY_PAGE_OFFSET]
            .map(|id| moved(meta.count(id).ok()?));
        meta = meta.with(column::DATA_PAGE_OFFSET, data.unwrap_or(start));
        meta = meta.with_option(column::DICTIONARY_PAGE_OFFSET, dictionary);
        let offset_index = chunk.offset_index.map(|index| {
            let moved = |page: Location| {
                Some(Location {
                    offset: moved(page.offset)?,
                    ..page
                })
            };
            let pages = page_index::locations(&index)?
                .into_iter()
                .map(moved)
                .collect::<Option<Vec<_>>>();
            let pages =
                pages.ok_or_else(|| damaged("its page index points outside a column chunk"))?;
            Outcome::Ok(page_index::with_locations(index, pages).encode())
        });
        let (offset_index, column_index) = (
            offset_index.transpose()?,
            chunk.column_index.as_ref().map(Record::encode),
        );
        let described = meta.encode().len()
            + offset_index
                .iter()
                .chain(&column_index)
                .map(Vec::len)
                .sum::<usize>();
        self.trailing_bytes += described as u64 + CHUNK_OVERHEAD;
        self.put(chunk.pieces, source)?;
        self.current.push(PlacedChunk {
            start,
            meta,
            column_index,
            offset_index,
            bloom_filter: chunk.bloom_filter,
        });
        Ok(())
    }

    pub fn end_row_group(
        &mut self,
        rows: u64,
        sorting_columns: &[Record],
        source: Option<&Arc<dyn Source>>,
    ) -> Outcome<()> {
        let mut chunks = std::mem::take(&mut self.current);
        let start = chunks.first().map_or(self.position, |chunk| chunk.start);
        let uncompressed = chunks
            .iter()
            .filter_map(|chunk| chunk.meta.count(column::UNCOMPRESSED_SIZE).ok());
        let sorting =
            (!sorting_columns.is_empty()).then(|| Value::list(sorting_columns.iter().cloned()));
        let group = Record::default()
            .with(
                row_group::UNCOMPRESSED_SIZE,
                uncompressed.fold(0, u64::saturating_add),
            )
            .with(row_group::NUM_ROWS, rows)
            .with_option(row_group::SORTING_COLUMNS, sorting)
            .with(row_group::FILE_OFFSET, start)
            .with(row_group::COMPRESSED_SIZE, self.position - start)
            .with_option(row_group::ORDINAL, i16::try_from(self.groups.len()).ok());
        for chunk in &mut chunks {
            if let Some(filter) = chunk.bloom_filter.take() {
                let meta = std::mem::take(&mut chunk.meta)
                    .with(column::BLOOM_FILTER_OFFSET, self.position);
                chunk.meta = meta.with(column::BLOOM_FILTER_LENGTH, filter.size() as i32);
                self.put(vec![filter], source)?;
            }
        }
        self.groups.push((group, chunks));
        Ok(())
    }

    pub fn finish(mut self, footer: Record) -> Outcome<()> {
        let rows = self.rows();
        let groups = std::mem::take(&mut self.groups);
        let chunks = || groups.iter().flat_map(|group| &group.1);
        let described = |chunk: &PlacedChunk| {
            Record::default()
                .with(chunk::FILE_OFFSET, 0u64)
                .with(chunk::META_DATA, chunk.meta.clone())
        };
        let mut records: Vec<Record> = chunks().map(described).collect();
        let indexes = chunks().map(|chunk| &chunk.column_index);
        self.put_indexes(
            &mut records,
            indexes,
            [chunk::COLUMN_INDEX_OFFSET, chunk::COLUMN_INDEX_LENGTH],
        )?;
        let indexes = chunks().map(|chunk| &chunk.offset_index);
        self.put_indexes(
            &mut records,
            indexes,
            [chunk::OFFSET_INDEX_OFFSET, chunk::OFFSET_INDEX_LENGTH],
        )?;

        let mut records = records.into_iter();
        let groups = groups.into_iter().map(|(group, chunks)| {
            group.with(
                row_group::COLUMNS,
                Value::list(records.by_ref().take(chunks.len())),
            )
        });
        let footer = footer
            .with(file::NUM_ROWS, rows)
            .with(file::ROW_GROUPS, Value::list(groups))
            .encode();
        let length = i32::try_from(footer.len())
            .map_err(|_| unsupported("its footer would be larger than 2 GiB"))?;
        [&footer[..], &length.to_le_bytes(), MAGIC]
            .iter()
            .try_for_each(|part| self.write(part))
    }

    fn put_indexes<'i>(
        &mut self,
        chunks: &mut [Record],
        indexes: impl Iterator<Item = &'i Option<Vec<u8>>>,
        [offset, length]: [i16; 2],
    ) -> Outcome<()> {
        for (chunk, index) in chunks.iter_mut().zip(indexes) {
            let Some(index) = index else { continue };
            *chunk = std::mem::take(chunk)
                .with(offset, self.position)
                .with(length, index.len() as i32);
            self.write(index)?;
        }
        Ok(())
    }

    fn put(&mut self, pieces: Vec<Piece>, source: Option<&Arc<dyn Source>>) -> Outcome<()> {
        pieces.into_iter().try_for_each(|piece| match piece {
            Piece::Written(bytes) => self.write(&bytes),
            Piece::Copied(range) => {
                let source = source.ok_or_else(|| Error::storage("nothing to copy from"))?;
                self.copy(source, range)
            }
        })
    }

    fn copy(&mut self, source: &Arc<dyn Source>, range: Range<u64>) -> Outcome<()> {
        self.position += range.end - range.start;
        Ok(self.sink.copy(source, range)?)
    }

    /// As [`JoiningSink::finish_copy`].
    pub fn finish_copy(&mut self) -> Outcome<()> {
        Ok(self.sink.finish_copy()?)
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<()> {
        self.position += bytes.len() as u64;
        Ok(self.sink.write(bytes)?)
    }
}
