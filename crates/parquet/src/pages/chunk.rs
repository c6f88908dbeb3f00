//! One column of one row group of an opened file.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use keepone_base::Source;

use super::{Codec, Stream, Walk};
use crate::fault::{Outcome, damaged, ensure, unsupported};
use crate::metadata::ids::{bloom_filter, chunk, column};
use crate::metadata::{Footer, MAGIC, Statistics};
use crate::schema::Leaf;
use crate::thrift::Record;
use crate::values::Values;

/// A chunk up to this size is read in one piece.
const SMALL_CHUNK: u64 = 64 << 10;
/// Room for a dictionary page's header, or a Bloom filter's.
const HEADER_ALLOWANCE: u64 = 100;

pub struct Chunk<'a> {
    pub file: &'a Footer,
    pub source: &'a dyn Source,
    pub leaf: &'a Leaf,
    pub rows: u32,
    /// Values, NULLs included.
    pub levels: u64,
    pub range: Range<u64>,
    pub meta: Record,
    outer: Record,
    whole: OnceLock<Outcome<Bytes>>,
    dictionary: OnceLock<Outcome<Arc<Values>>>,
}

impl<'a> Chunk<'a> {
    pub fn new(file: &'a Footer, row_group: usize, leaf: usize) -> Outcome<Self> {
        let group = &file.row_groups[row_group];
        let outer = group.chunks[leaf].record().unwrap_or_default();
        if outer
            .binary(chunk::FILE_PATH)
            .is_some_and(|path| !path.is_empty())
        {
            return Err(unsupported(
                "it is a summary of other files, and holds no rows of its own",
            ));
        }
        let meta = outer
            .record(chunk::META_DATA)
            .ok_or_else(|| damaged("a column chunk has no metadata"))?;
        let (leaf, levels) = (
            &file.description.schema.leaves[leaf],
            meta.count(column::NUM_VALUES)?,
        );
        ensure(
            meta.int(column::TYPE) == Some(leaf.physical.into()),
            "a column chunk does not match the schema",
        )?;
        let counted = if leaf.max_rep == 0 {
            levels == u64::from(group.rows)
        } else {
            levels >= u64::from(group.rows)
        };
        ensure(counted, "a column chunk does not have its row group's rows")?;
        let range = byte_range(file, &meta)?;
        Ok(Self {
            file,
            source: file.source.as_ref(),
            leaf,
            rows: group.rows,
            levels,
            range,
            meta,
            outer,
            whole: OnceLock::new(),
            dictionary: OnceLock::new(),
        })
    }

    pub fn read_through(self, source: &'a dyn Source) -> Self {
        Self { source, ..self }
    }

    pub fn is_read_whole(&self) -> bool {
        self.size() <= SMALL_CHUNK
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn codec(&self) -> Outcome<Codec> {
        Codec::from_id(self.meta.count(column::CODEC)?)
    }

    pub fn encodings(&self) -> Vec<i32> {
        self.meta
            .list(column::ENCODINGS)
            .iter()
            .filter_map(|id| Some(id.int()? as i32))
            .collect()
    }

    pub fn statistics(&self) -> Option<Statistics> {
        Some(Statistics::parse(
            &self.meta.record(column::STATISTICS)?,
            self.leaf,
            self.levels,
        ))
    }

    /// Bytes of the chunk's pages.
    pub fn read(&self, range: Range<u64>) -> Outcome<Bytes> {
        ensure(
            self.range.start <= range.start && range.end <= self.range.end,
            "a page lies outside its column chunk",
        )?;
        if !self.is_read_whole() {
            return Ok(self.source.read(range)?);
        }
        let whole = self
            .whole
            .get_or_init(|| Ok(self.source.read(self.range.clone())?))
            .clone()?;
        Ok(whole.slice(
            (range.start - self.range.start) as usize..(range.end - self.range.start) as usize,
        ))
    }

    /// Loaded when a page first needs it.
    pub fn dictionary(&self) -> Outcome<Arc<Values>> {
        self.dictionary
            .get_or_init(|| Ok(Arc::new(self.open_dictionary()?.0)))
            .clone()
    }

    /// Loads the dictionary now, and gives its stream, which is not kept.
    pub fn load_dictionary(&self) -> Outcome<Option<Stream>> {
        let (entries, stream) = self.open_dictionary()?;
        self.dictionary.get_or_init(|| Ok(Arc::new(entries)));
        Ok(stream)
    }

    pub fn walk(&self) -> Walk {
        Walk::new(self)
    }

    pub fn has_offset_index(&self) -> bool {
        self.outer.get(chunk::OFFSET_INDEX_OFFSET).is_some()
    }

    pub fn has_column_index(&self) -> bool {
        self.outer.get(chunk::COLUMN_INDEX_OFFSET).is_some()
    }

    pub fn has_bloom_filter(&self) -> bool {
        self.meta
            .int(column::BLOOM_FILTER_OFFSET)
            .is_some_and(|offset| offset > 0)
    }

    pub fn offset_index(&self) -> Outcome<Option<Record>> {
        self.index(self.offset_index_range())
    }

    pub fn column_index(&self) -> Outcome<Option<Record>> {
        self.index(self.column_index_range())
    }

    fn index(&self, range: Option<Range<u64>>) -> Outcome<Option<Record>> {
        range
            .map(|range| Ok(Record::parse(&self.source.read(range)?)?.0))
            .transpose()
    }

    pub fn offset_index_range(&self) -> Option<Range<u64>> {
        declared_range(
            &self.outer,
            chunk::OFFSET_INDEX_OFFSET,
            chunk::OFFSET_INDEX_LENGTH,
        )
    }

    fn column_index_range(&self) -> Option<Range<u64>> {
        declared_range(
            &self.outer,
            chunk::COLUMN_INDEX_OFFSET,
            chunk::COLUMN_INDEX_LENGTH,
        )
    }

    /// The page indexes, and the Bloom filter where the footer gives its length.
    pub fn index_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let bloom_filter = declared_range(
            &self.meta,
            column::BLOOM_FILTER_OFFSET,
            column::BLOOM_FILTER_LENGTH,
        );
        [
            self.offset_index_range(),
            self.column_index_range(),
            bloom_filter,
        ]
        .into_iter()
        .flatten()
    }

    /// Where the Bloom filter lies, with its header.
    pub fn bloom_filter(&self) -> Outcome<Option<Range<u64>>> {
        if !self.has_bloom_filter() {
            return Ok(None);
        }
        let (source, start) = (self.source, self.meta.count(column::BLOOM_FILTER_OFFSET)?);
        let (header, length) =
            Record::parse(&source.read(start..source.size().min(start + HEADER_ALLOWANCE))?)?;
        let range =
            start..(start + length as u64).saturating_add(header.count(bloom_filter::NUM_BYTES)?);
        source.check_range(&range)?;
        Ok(Some(range))
    }
}

fn declared_range(record: &Record, offset: i16, length: i16) -> Option<Range<u64>> {
    let (Ok(offset), Ok(length @ 1..)) = (record.count(offset), record.count(length)) else {
        return None;
    };
    Some(offset..offset + length)
}

fn byte_range(file: &Footer, meta: &Record) -> Outcome<Range<u64>> {
    // Writers use zero for an offset that they do not have.
    let offsets =
        [column::DATA_PAGE_OFFSET, column::DICTIONARY_PAGE_OFFSET].map(|id| meta.count(id).ok());
    let start = offsets
        .into_iter()
        .flatten()
        .filter(|&offset| offset >= MAGIC.len() as u64)
        .min()
        .unwrap_or(0);
    let mut range = start..start + meta.count(column::COMPRESSED_SIZE)?;
    file.source.check_range(&range)?;
    if file.description.origin.understates_chunks() {
        range.end = file.source.size().min(range.end + HEADER_ALLOWANCE);
    }
    Ok(range)
}
