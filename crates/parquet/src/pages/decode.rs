//! From a stored page to cells.

use bytes::Bytes;

use super::{Chunk, StoredPage, encodings, is_dictionary_encoding, rle};
use crate::cells::{Cells, Levels};
use crate::extent::Order;
use crate::fault::{Outcome, damaged, ensure, unsupported};
use crate::metadata::ids::{encoding, page_type, page_v1, page_v2, physical};
use crate::schema::Leaf;
use crate::snappy::{Decoded, Number};
use crate::values::{Values, Width};

/// Decompressed beyond the likely end of a page's first rows, besides a sixteenth of the page.
const MARGIN: usize = 4096;

/// A page's parts, decompressed.
struct Sections {
    rep: Bytes,
    def: Bytes,
    values: Bytes,
    stream: Option<Stream>,
}

/// The Snappy stream in which a page's values are plain, for their successors to reuse.
pub struct Stream {
    pub decoded: Decoded,
    /// Where the first value starts in all that it decompresses to.
    pub start: usize,
    /// What the values are, if they are whole numbers.
    pub number: Option<Number>,
}

impl Chunk<'_> {
    pub fn open(&self, page: &StoredPage) -> Outcome<Cells> {
        Ok(self.open_with_stream(page)?.0)
    }

    pub fn open_with_stream(&self, page: &StoredPage) -> Outcome<(Cells, Option<Stream>)> {
        self.decode(page, page.levels, page.uncompressed_size)
    }

    /// At least the first `rows` rows. A page of strings is decompressed only about that far.
    pub fn open_first(&self, page: &StoredPage, rows: usize) -> Outcome<(Cells, Option<Stream>)> {
        let size = page.uncompressed_size;
        let wanted = rows
            .saturating_mul(size.div_ceil(page.levels))
            .saturating_add(size / 16 + MARGIN);
        let strings = self.leaf.width == Width::Prefixed
            && self.leaf.max_rep == 0
            && page.encoding == encoding::PLAIN;
        if strings
            && rows < page.levels
            && wanted < size
            && let Ok((cells, _)) = self.decode(page, rows, wanted)
        {
            return Ok((cells, None));
        }
        self.open_with_stream(page)
    }

    /// The first `levels` of a page, which must lie within its first `bytes`.
    fn decode(
        &self,
        page: &StoredPage,
        levels: usize,
        bytes: usize,
    ) -> Outcome<(Cells, Option<Stream>)> {
        let sections = if page.kind == page_type::V2 {
            self.v2_sections(page, bytes)?
        } else {
            self.v1_sections(page, bytes)?
        };
        let levels = decode_levels(self.leaf, &sections, levels)?;
        let count = levels.values_in(0..levels.len);
        if is_dictionary_encoding(page.encoding) && count > 0 {
            return Ok((self.indexed(levels, sections.values, count)?, None));
        }
        let values = encodings::decode(page.encoding, self.leaf, sections.values, count)?;
        let stream = sections.stream.filter(|_| page.encoding == encoding::PLAIN);
        Ok((Cells::plain(levels, values), stream))
    }

    /// `None` for booleans, which are stored as bits.
    fn stream(&self, decoded: Option<Decoded>, start: usize) -> Option<Stream> {
        let number = match self.leaf.width {
            Width::Fixed(width) if self.leaf.order == Order::Decimal => {
                Some(Number::Decimal(width))
            }
            _ => (self.leaf.physical == physical::INT64).then_some(Number::Long),
        };
        Some(Stream {
            decoded: decoded.filter(|_| self.leaf.physical != physical::BOOLEAN)?,
            start,
            number,
        })
    }

    /// The chunk's first page, if it is a dictionary.
    pub fn dictionary_page(&self) -> Outcome<Option<StoredPage>> {
        Ok(Some(StoredPage::at(self, self.range.start)?)
            .filter(|page| page.kind == page_type::DICTIONARY))
    }

    pub(super) fn open_dictionary(&self) -> Outcome<(Values, Option<Stream>)> {
        let page = self
            .dictionary_page()?
            .ok_or_else(|| damaged("a dictionary page is missing"))?;
        let size = page.uncompressed_size;
        let (plain, decoded) = self.codec()?.decompress(&page.body(self)?, size, size)?;
        let entries = encodings::decode(encoding::PLAIN, self.leaf, plain, page.levels)?;
        Ok((entries, self.stream(decoded, 0)))
    }

    fn v1_sections(&self, page: &StoredPage, wanted: usize) -> Outcome<Sections> {
        let packed = page.body(self)?;
        let (mut values, decoded) =
            self.codec()?
                .decompress(&packed, page.uncompressed_size, wanted)?;
        let size = values.len();
        let mut levels = |max: u8, encoding_id| match page.detail.int(encoding_id) {
            _ if max == 0 => Ok(Bytes::new()),
            Some(id) if id == i64::from(encoding::RLE) => rle::take_with_length(&mut values),
            // Writers disagree on its bit order.
            _ => Err(unsupported(
                "its levels have the deprecated BIT_PACKED encoding; rewrite it with a current writer",
            )),
        };
        let rep = levels(self.leaf.max_rep, page_v1::REP_ENCODING)?;
        let def = levels(self.leaf.max_def, page_v1::DEF_ENCODING)?;
        Ok(Sections {
            rep,
            def,
            stream: self.stream(decoded, size - values.len()),
            values,
        })
    }

    fn v2_sections(&self, page: &StoredPage, wanted: usize) -> Outcome<Sections> {
        let mut body = page.body(self)?;
        // Early Arrow writers marked compressed pages as not compressed.
        let compressed = page.detail.bool(page_v2::IS_COMPRESSED) != Some(false)
            || body.len() != page.uncompressed_size;
        let (rep, def) = (
            page.detail.count(page_v2::REP_LENGTH)?,
            page.detail.count(page_v2::DEF_LENGTH)?,
        );
        ensure(
            rep + def <= body.len().min(page.uncompressed_size) as u64,
            "a page's levels run past its end",
        )?;
        let (rep, def) = (body.split_to(rep as usize), body.split_to(def as usize));
        let size = page.uncompressed_size - rep.len() - def.len();
        let (values, decoded) = if compressed {
            self.codec()?.decompress(&body, size, wanted)?
        } else {
            (body, None)
        };
        Ok(Sections {
            rep,
            def,
            values,
            stream: self.stream(decoded, 0),
        })
    }

    fn indexed(&self, levels: Levels, data: Bytes, count: usize) -> Outcome<Cells> {
        ensure(!data.is_empty(), "a page has no values")?;
        let (dictionary, indices) = (
            self.dictionary()?,
            rle::decode::<u32>(data.slice(1..), data[0], count)?,
        );
        let entries = dictionary.len() as u32;
        let outside = indices
            .iter()
            .fold(false, |outside, &index| outside | (index >= entries));
        ensure(!outside, "a page points outside its dictionary")?;
        Ok(Cells {
            levels,
            values: dictionary,
            indices: Some(indices),
        })
    }
}

fn decode_levels(leaf: &Leaf, sections: &Sections, count: usize) -> Outcome<Levels> {
    let decode = |data: &Bytes, max: u8| -> Outcome<Vec<u8>> {
        let levels = rle::decode::<u8>(data.clone(), rle::bit_width(max.into()), count)?;
        ensure(
            levels.iter().fold(0, |high, &level| level.max(high)) <= max,
            "a page holds an impossible level",
        )?;
        Ok(levels)
    };
    let mut levels = Levels::present(count, leaf.max_def);
    if leaf.max_def > 0 && !rle::is_run(&sections.def, leaf.max_def, count) {
        levels.def = decode(&sections.def, leaf.max_def)?;
    }
    if leaf.max_rep > 0 {
        levels.rep = decode(&sections.rep, leaf.max_rep)?;
    }
    Ok(levels)
}
