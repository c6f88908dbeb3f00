//! From cells to a page.

use std::ops::Range;

use bytes::Bytes;

use super::{Codec, StoredPage, encodings, rle};
use crate::cells::{Cells, Levels};
use crate::fault::{Outcome, unsupported};
use crate::metadata::Summary;
use crate::metadata::ids::{dictionary_page, encoding, page, page_type, page_v1, page_v2};
use crate::schema::Leaf;
use crate::snappy::{self, Decoded, Number, Run};
use crate::thrift::Record;
use crate::values::Values;

/// Bytes on their way to a file.
#[derive(Clone)]
pub enum Piece {
    /// A range of the file that is being rewritten.
    Copied(Range<u64>),
    Written(Bytes),
}

impl Piece {
    pub fn size(&self) -> u64 {
        match self {
            Self::Copied(range) => range.end - range.start,
            Self::Written(bytes) => bytes.len() as u64,
        }
    }
}

/// A page of a new column chunk.
#[derive(Clone)]
pub struct Page {
    pub piece: Piece,
    pub kind: i32,
    pub encoding: i32,
    pub levels: u64,
    pub rows: u64,
    /// With its header.
    pub uncompressed_size: u64,
    pub summary: Summary,
}

impl Page {
    /// For a dictionary, or a column that is not repeated.
    pub fn copied(page: &StoredPage, summary: Summary) -> Self {
        Self {
            piece: Piece::Copied(page.range.clone()),
            kind: page.kind,
            encoding: page.encoding,
            levels: page.levels as u64,
            rows: page.levels as u64,
            uncompressed_size: page.header_size + page.uncompressed_size as u64,
            summary,
        }
    }
}

/// What a new page's plain values have in common with an old Snappy stream.
pub struct Reuse {
    pub old: Decoded,
    pub runs: Vec<Run>,
    /// What the values are, if they are whole numbers.
    pub number: Option<Number>,
}

impl Reuse {
    /// The new page's stream, where a quicker way than compressing it afresh is about as good.
    fn compress(&self, levels: &[u8], values: &[u8]) -> Option<Vec<u8>> {
        snappy::recompress(&self.old, levels, values, &self.runs)
            .or_else(|| snappy::compress_numbers(self.old.ratio(), levels, values, self.number?))
    }
}

#[derive(Clone, Copy)]
pub struct PageFormat {
    pub codec: Codec,
    pub checksum: bool,
    pub v2: bool,
}

impl PageFormat {
    pub fn of(page: &StoredPage, codec: Codec) -> Self {
        Self {
            codec,
            checksum: page.crc.is_some(),
            v2: page.kind == page_type::V2,
        }
    }

    /// The encoding, among a chunk's, of the values that are in no dictionary.
    pub fn direct_encoding(leaf: &Leaf, used: &[i32]) -> i32 {
        // RLE in the list may only be that of the levels.
        let direct = used
            .iter()
            .copied()
            .filter(|&id| id != encoding::RLE && encodings::suits(id, leaf));
        direct.max().unwrap_or(encoding::PLAIN)
    }

    /// Cells with indices need a dictionary encoding. Others need the leaf's own width, and are plain
    /// where the encoding is not for them, as that of a page of NULLs may not be.
    pub fn data_page(
        self,
        leaf: &Leaf,
        cells: &Cells,
        encoding: i32,
        summary: Summary,
        reuse: Option<Reuse>,
    ) -> Outcome<Page> {
        let encoding = if cells.indices.is_some() || encodings::suits(encoding, leaf) {
            encoding
        } else {
            encoding::PLAIN
        };
        let (mut levels, rows) = (Vec::new(), cells.levels.rows());
        let detail = Record::default().with(page_v1::NUM_VALUES, size(cells.levels.len)?);
        let (kind, detail, compressed_levels) = if self.v2 {
            let detail =
                v2_levels(detail, leaf, cells, &mut levels)?.with(page_v2::NUM_ROWS, size(rows)?);
            let detail = detail
                .with(page_v2::ENCODING, encoding)
                .with(page_v2::IS_COMPRESSED, !self.codec.is_none());
            (page_type::V2, detail, Vec::new())
        } else {
            let detail = detail
                .with(page_v1::DEF_ENCODING, encoding::RLE)
                .with(page_v1::REP_ENCODING, encoding::RLE);
            (
                page_type::V1,
                detail.with(page_v1::ENCODING, encoding),
                v1_levels(leaf, &cells.levels),
            )
        };
        let values = match &cells.indices {
            Some(indices) => {
                let mut width = rle::bit_width(indices.iter().fold(1, |bits, index| bits | index));
                // fastparquet takes indices of whole bytes for a plain array, which its own are.
                if leaf.is_read_by_fastparquet && matches!(width, 8 | 16) {
                    width += 1;
                }
                let mut runs = vec![width];
                rle::encode(indices, width, &mut runs);
                runs.into()
            }
            None => encodings::encode(encoding, leaf, &cells.values)?,
        };
        let (piece, uncompressed_size) =
            self.frame(kind, detail, &levels, [&compressed_levels, &values], reuse)?;
        Ok(Page {
            piece,
            kind,
            encoding,
            levels: cells.levels.len as u64,
            rows: rows as u64,
            uncompressed_size,
            summary,
        })
    }

    pub fn dictionary_page(
        self,
        leaf: &Leaf,
        entries: &Values,
        encoding: i32,
        reuse: Option<Reuse>,
    ) -> Outcome<Page> {
        let plain = encodings::encode(encoding::PLAIN, leaf, entries)?;
        let detail = Record::default().with(dictionary_page::NUM_VALUES, size(entries.len())?);
        let (kind, detail) = (
            page_type::DICTIONARY,
            detail.with(dictionary_page::ENCODING, encoding),
        );
        let (piece, uncompressed_size) = self.frame(kind, detail, &[], [&[], &plain], reuse)?;
        Ok(Page {
            piece,
            kind,
            encoding,
            levels: 0,
            rows: 0,
            uncompressed_size,
            summary: Summary::EMPTY,
        })
    }

    /// A header, `uncompressed`, and `levels` and `values` compressed; and the size of it all without compression.
    fn frame(
        self,
        kind: i32,
        detail: Record,
        uncompressed: &[u8],
        [levels, values]: [&[u8]; 2],
        reuse: Option<Reuse>,
    ) -> Outcome<(Piece, u64)> {
        let plain_size = size(uncompressed.len() + levels.len() + values.len())?;
        let packed = match reuse.and_then(|old| old.compress(levels, values)) {
            Some(packed) => packed,
            None => self.codec.compress(&[levels, values])?,
        };
        let crc = self.checksum.then(|| {
            let mut crc = crc32fast::Hasher::new();
            [uncompressed, &packed]
                .iter()
                .for_each(|part| crc.update(part));
            crc.finalize() as i32
        });
        let detail_id = match kind {
            page_type::V1 => page::V1,
            page_type::V2 => page::V2,
            _ => page::DICTIONARY,
        };
        let header = Record::default()
            .with(page::TYPE, kind)
            .with(page::UNCOMPRESSED_SIZE, plain_size)
            .with(
                page::COMPRESSED_SIZE,
                size(uncompressed.len() + packed.len())?,
            )
            .with_option(page::CRC, crc)
            .with(detail_id, detail)
            .encode();
        Ok((
            Piece::Written([&header, uncompressed, &packed].concat().into()),
            header.len() as u64 + plain_size as u64,
        ))
    }
}

fn size(count: usize) -> Outcome<i32> {
    count
        .try_into()
        .map_err(|_| unsupported("a page would be larger than the 2 GiB that Parquet allows"))
}

fn v1_levels(leaf: &Leaf, levels: &Levels) -> Vec<u8> {
    let mut out = Vec::new();
    for (stored, max) in [(&levels.rep, leaf.max_rep), (&levels.def, leaf.max_def)] {
        if max > 0 {
            rle::with_length(&mut out, |out| put_levels(stored, max, levels.len, out));
        }
    }
    out
}

/// Writes the levels, and describes them in the page's header.
fn v2_levels(detail: Record, leaf: &Leaf, cells: &Cells, out: &mut Vec<u8>) -> Outcome<Record> {
    put_levels(&cells.levels.rep, leaf.max_rep, cells.levels.len, out);
    let rep_length = out.len();
    put_levels(&cells.levels.def, leaf.max_def, cells.levels.len, out);
    Ok(detail
        .with(page_v2::NUM_NULLS, size(cells.null_count() as usize)?)
        .with(page_v2::DEF_LENGTH, size(out.len() - rep_length)?)
        .with(page_v2::REP_LENGTH, size(rep_length)?))
}

fn put_levels(stored: &[u8], max: u8, count: usize, out: &mut Vec<u8>) {
    match rle::bit_width(max.into()) {
        0 => {}
        // fastparquet skips the levels of a page without NULLs, as if they were one run.
        width if stored.iter().all(|&level| level == max) => {
            rle::encode_run(max.into(), count, width, out)
        }
        width => rle::encode(stored, width, out),
    }
}
