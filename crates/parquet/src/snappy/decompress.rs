//! Pages of short values are short elements in no regular order, on which a decoder that branches
//! by element spends its time on mispredictions. This one selects without branching, and can stop
//! part of the way through a page.

use std::hint::select_unpredictable;

use super::element::{Element, MAX_MATCH, Tag};
use crate::thrift::get_varint;

/// No stream grows more than this.
const MAX_RATIO: usize = 22;
/// Bytes that move in one step, whether or not so many are needed.
const STRIDE: usize = 32;

/// The first `wanted` of a stream's `size` bytes. `None` if the stream is damaged.
pub fn decompress(packed: &[u8], size: usize, wanted: usize) -> Option<Vec<u8>> {
    let (declared, mut read) = get_varint(packed)?;
    if declared != size as u64 || size / MAX_RATIO > packed.len() {
        return None;
    }
    let (mut plain, mut written) = (vec![0; wanted.min(size)], 0);
    while written < plain.len() {
        (read, written) = quick_steps(packed, read, &mut plain, written);
        (read, written) = careful_step(packed, read, &mut plain, written)?;
    }
    (wanted < size || (read, written) == (packed.len(), size)).then_some(plain)
}

/// Decodes until an element is unusual or near an end.
#[inline(never)]
fn quick_steps(
    packed: &[u8],
    mut read: usize,
    plain: &mut [u8],
    mut written: usize,
) -> (usize, usize) {
    let ends = packed
        .len()
        .checked_sub(2 * MAX_MATCH)
        .zip(plain.len().checked_sub(2 * MAX_MATCH));
    let Some((last_read, last_written)) = ends else {
        return (read, written);
    };
    while read < last_read && written < last_written {
        let input = &packed[read..][..1 + MAX_MATCH];
        let tag = Tag::of(input[0]);
        let (len, distance) = (tag.len as usize, tag.distance([input[1], input[2]]));
        if len > distance || distance > written {
            break;
        }
        for part in [0, STRIDE] {
            let source = select_unpredictable(
                Tag::is_literal(input[0]),
                &input[1..],
                &plain[written - distance..][..MAX_MATCH],
            );
            let bytes: [u8; STRIDE] = source[part..][..STRIDE].try_into().unwrap_or_default();
            plain[written..][..MAX_MATCH][part..][..STRIDE].copy_from_slice(&bytes);
            if len <= STRIDE {
                break;
            }
        }
        (read, written) = (read + Tag::size_of(input[0]), written + len);
    }
    (read, written)
}

/// Decodes any one element, as far as `plain` has room.
fn careful_step(
    packed: &[u8],
    read: usize,
    plain: &mut [u8],
    written: usize,
) -> Option<(usize, usize)> {
    let Element {
        len,
        distance,
        size,
    } = Element::parse(&packed[read..])?;
    let (bytes, end) = (
        packed.get(read..read + size)?,
        plain.len().min(written + len),
    );
    if let Some(distance) = distance {
        let (from, mut to) = (
            written.checked_sub(distance).filter(|_| distance > 0)?,
            written,
        );
        // A match that overlaps itself repeats a pattern, of which each pass leaves twice as much.
        while to < end {
            let count = (to - from).min(end - to);
            plain.copy_within(from..from + count, to);
            to += count;
        }
    } else {
        plain[written..end].copy_from_slice(&bytes[size - len..][..end - written]);
    }
    Some((read + size, written + len))
}
