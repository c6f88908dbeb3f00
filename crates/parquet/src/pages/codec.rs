//! Page compression.

use std::cell::RefCell;
use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use parquet::basic::Compression;
use parquet::compression::{self, CodecOptions, create_codec};

use crate::fault::{Outcome, damaged, ensure, foreign, unsupported};
use crate::metadata::ids::codec;
use crate::snappy::{self, Decoded};

/// No LZ4 stream grows more than this.
const MAX_LZ4_RATIO: usize = 256;
/// Four bytes can stand for a block of 128 KiB.
const MAX_ZSTD_RATIO: usize = 32 << 10;
const BROTLI_BUFFER: usize = 32 << 10;

thread_local! {
    /// Codecs keep tables that are costly to set up.
    static CODECS: RefCell<Vec<(Codec, Box<dyn compression::Codec>)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec {
    pub id: i32,
    compression: Compression,
}

impl Codec {
    pub const SNAPPY: Self = Self {
        id: codec::SNAPPY,
        compression: Compression::SNAPPY,
    };

    pub fn from_id(id: u64) -> Outcome<Self> {
        let compression = match i32::try_from(id) {
            Ok(codec::NONE) => Compression::UNCOMPRESSED,
            Ok(codec::SNAPPY) => Compression::SNAPPY,
            Ok(codec::GZIP) => Compression::GZIP(Default::default()),
            Ok(codec::BROTLI) => Compression::BROTLI(Default::default()),
            Ok(codec::LZ4) => Compression::LZ4,
            Ok(codec::ZSTD) => Compression::ZSTD(Default::default()),
            Ok(codec::LZ4_RAW) => Compression::LZ4_RAW,
            _ => {
                return Err(unsupported(
                    "it is compressed with LZO or an unknown codec, which keepone does not have",
                ));
            }
        };
        Ok(Self {
            id: id as i32,
            compression,
        })
    }

    pub fn is_none(self) -> bool {
        self.id == codec::NONE
    }

    /// At least the first `wanted` of a page's `size` bytes. If they are all, and the codec is Snappy,
    /// also the stream.
    pub fn decompress(
        self,
        packed: &Bytes,
        size: usize,
        wanted: usize,
    ) -> Outcome<(Bytes, Option<Decoded>)> {
        if self.id != codec::SNAPPY || size == 0 {
            return Ok((self.decompress_whole(packed, size)?, None));
        }
        let (plain, stream) = snappy::decompress(packed, size, wanted)
            .ok_or_else(|| damaged("a page is not valid Snappy"))?;
        Ok((plain.into(), stream))
    }

    fn decompress_whole(self, packed: &Bytes, size: usize) -> Outcome<Bytes> {
        const WRONG_SIZE: &str = "a page does not have the size that it says";
        if self.is_none() || size == 0 {
            return Ok(packed.slice(..size.min(packed.len())));
        }
        let ratio = match self.id {
            codec::GZIP | codec::BROTLI => usize::MAX,
            codec::ZSTD => MAX_ZSTD_RATIO,
            _ => MAX_LZ4_RATIO,
        };
        ensure(size / ratio <= packed.len(), WRONG_SIZE)?;
        let mut plain = Vec::new();
        // The library would read these two to their end, however far past the page's size that is.
        let mut read_page = |stream: &mut dyn Read| {
            foreign(|| stream.take(size as u64 + 1).read_to_end(&mut plain)).map(drop)
        };
        match self.id {
            codec::GZIP => read_page(&mut MultiGzDecoder::new(&packed[..]))?,
            codec::BROTLI => read_page(&mut brotli::Decompressor::new(&packed[..], BROTLI_BUFFER))?,
            _ => self.run(|codec| {
                let written = foreign(|| codec.decompress(packed, &mut plain, Some(size)))?;
                plain.truncate(written);
                Ok(())
            })?,
        }
        ensure(plain.len() == size, WRONG_SIZE)?;
        Ok(plain.into())
    }

    pub fn compress(self, parts: &[&[u8]]) -> Outcome<Vec<u8>> {
        let mut packed = Vec::new();
        match self.id {
            codec::NONE => packed = parts.concat(),
            codec::SNAPPY => packed = snappy::compress(parts).map_err(unsupported)?,
            _ => self.run(|codec| Ok(codec.compress(&parts.concat(), &mut packed)?))?,
        }
        Ok(packed)
    }

    fn run(self, work: impl FnOnce(&mut dyn compression::Codec) -> Outcome<()>) -> Outcome<()> {
        let cached = CODECS.with_borrow_mut(|all| {
            Some(
                all.swap_remove(all.iter().position(|kept| kept.0 == self)?)
                    .1,
            )
        });
        let mut codec = match cached {
            Some(codec) => codec,
            None => create_codec(self.compression, &CodecOptions::default())?
                .ok_or_else(|| damaged("no codec"))?,
        };
        work(codec.as_mut())?;
        CODECS.with_borrow_mut(|all| all.push((self, codec)));
        Ok(())
    }
}
