use super::element::put_literal;
use crate::thrift::{get_varint, put_varint};

/// Snappy finds no match across such blocks, so nothing is lost by compressing them one by one.
const BLOCK: usize = 64 << 10;
/// After a block that shrank by less than an eighth, so many are stored as they are: they would
/// take the longest to write and to read, for the least gain.
const STORED_BLOCKS: usize = 15;

/// One stream of all the parts, which are not first joined.
pub fn compress(parts: &[&[u8]]) -> Result<Vec<u8>, snap::Error> {
    let size: usize = parts.iter().map(|part| part.len()).sum();
    let mut out = Vec::with_capacity(size + 64);
    put_varint(size as u64, &mut out);
    parts
        .iter()
        .try_for_each(|part| put_elements(part, &mut out))?;
    Ok(out)
}

pub(super) fn put_elements(mut plain: &[u8], out: &mut Vec<u8>) -> Result<(), snap::Error> {
    let mut encoder = snap::raw::Encoder::new();
    let mut scratch = vec![0; snap::raw::max_compress_len(plain.len().min(BLOCK))];
    while let Some(block) = take(&mut plain, BLOCK) {
        let size = encoder.compress(block, &mut scratch)?;
        out.extend_from_slice(&scratch[get_varint(&scratch).map_or(0, |(_, len)| len)..size]);
        if size > block.len() - block.len() / 8
            && let Some(stored) = take(&mut plain, STORED_BLOCKS * BLOCK)
        {
            for block in stored.chunks(BLOCK) {
                put_literal(block, out);
            }
        }
    }
    Ok(())
}

fn take<'a>(bytes: &mut &'a [u8], most: usize) -> Option<&'a [u8]> {
    bytes
        .split_off(..most.min(bytes.len()))
        .filter(|taken| !taken.is_empty())
}
