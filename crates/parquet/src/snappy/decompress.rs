//! Pages of short values are short elements in no regular order, on which a decoder that branches
//! by element spends its time on mispredictions. This one selects without branching, can stop
//! part of the way through a page, and notes what a rewrite needs to reuse the elements.

use std::hint::select_unpredictable;

use bytes::Bytes;

use super::element::{Element, MAX_MATCH, Tag};
use crate::thrift::get_varint;

/// No stream grows more than this.
const MAX_RATIO: usize = 22;
/// Bytes that move in one step, whether or not so many are needed.
const STRIDE: usize = 32;
/// Bytes of the stream that are looked at together.
const WINDOW: usize = 512;

/// A stream that has been decompressed to its end, and so is valid.
pub struct Decoded {
    pub(super) packed: Bytes,
    /// All its elements, in order.
    pub(super) stretches: Vec<Stretch>,
}

impl Decoded {
    /// Its size over the size that it decompresses to.
    pub fn ratio(&self) -> f64 {
        let plain_size = self.stretches.last().map_or(0, |last| last.written);
        self.packed.len() as f64 / plain_size as f64
    }
}

/// Consecutive elements, from where the stretch before ends.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    /// Where they end in the stream.
    pub read: usize,
    /// Where their bytes end.
    pub written: usize,
    /// None of them repeats a byte before this one.
    pub first_source: usize,
}

impl Stretch {
    fn empty(read: usize, written: usize) -> Self {
        Self {
            read,
            written,
            first_source: usize::MAX,
        }
    }
}

/// The first `wanted` of a stream's `size` bytes, and the stream if those are all. `None` if it is damaged.
pub fn decompress(
    packed: &Bytes,
    size: usize,
    wanted: usize,
) -> Option<(Vec<u8>, Option<Decoded>)> {
    let (declared, mut read) = get_varint(packed)?;
    if declared != size as u64 || size / MAX_RATIO > packed.len() {
        return None;
    }
    let (mut plain, mut written) = (vec![0; wanted.min(size)], 0);
    let mut stretches = Vec::new();
    while written < plain.len() {
        let empty = Stretch::empty(read, written);
        let stretch = match packed[read..].first_chunk() {
            Some(window) if written + MAX_MATCH < plain.len() => {
                quick_steps(window, packed, &mut plain, empty)?
            }
            _ => careful_step(packed, &mut plain, empty)?,
        };
        (read, written) = (stretch.read, stretch.written);
        stretches.push(stretch);
    }
    if wanted < size {
        return Some((plain, None));
    }
    let decoded = Decoded {
        packed: packed.clone(),
        stretches,
    };
    ((read, written) == (packed.len(), size)).then_some((plain, Some(decoded)))
}

/// Extends a stretch by the elements that start in the window behind it, or until `plain` is nearly full.
#[inline(never)]
fn quick_steps(
    window: &[u8; WINDOW + MAX_MATCH],
    packed: &[u8],
    plain: &mut [u8],
    stretch: Stretch,
) -> Option<Stretch> {
    // Each step waits for the size of the one before. So all places get one first, many at a time.
    let sizes: [u8; WINDOW] = std::array::from_fn(|at| Tag::size_of(window[at]));
    let last_written = plain.len().checked_sub(MAX_MATCH)?;
    let (mut at, mut written, mut first_source) = (0, stretch.written, stretch.first_source);
    let so_far = |at, written, first_source| Stretch {
        read: stretch.read + at,
        written,
        first_source,
    };
    while at < WINDOW && written < last_written {
        let input = &window[at..][..1 + MAX_MATCH];
        let tag = Tag::of(input[0]);
        let (len, distance) = (tag.len as usize, tag.distance([input[1], input[2]]));
        if len > distance || distance > written {
            let next = careful_step(packed, plain, so_far(at, written, first_source))?;
            (at, written, first_source) =
                (next.read - stretch.read, next.written, next.first_source);
            continue;
        }
        let from = written - distance;
        for part in [0, STRIDE] {
            let earlier = &plain[from..from + MAX_MATCH];
            let source = select_unpredictable(Tag::is_literal(input[0]), &input[1..], earlier);
            let bytes: [u8; STRIDE] = source[part..][..STRIDE].try_into().unwrap_or_default();
            plain[written..written + MAX_MATCH][part..][..STRIDE].copy_from_slice(&bytes);
            if len <= STRIDE {
                break;
            }
        }
        at += usize::from(sizes[at]);
        written += len;
        first_source = first_source.min(from);
    }
    Some(so_far(at, written, first_source))
}

/// Extends a stretch by one element of any kind, which is decoded as far as `plain` has room.
#[inline(never)]
fn careful_step(packed: &[u8], plain: &mut [u8], stretch: Stretch) -> Option<Stretch> {
    let Stretch {
        read,
        written,
        mut first_source,
    } = stretch;
    let Element {
        len,
        distance,
        size,
    } = Element::parse(&packed[read..])?;
    let bytes = packed.get(read..read + size)?;
    let end = plain.len().min(written + len);
    if let Some(distance) = distance {
        let from = written.checked_sub(distance).filter(|_| distance > 0)?;
        first_source = first_source.min(from);
        // A match that overlaps itself repeats a pattern, of which each pass leaves twice as much.
        let mut to = written;
        while to < end {
            let count = (to - from).min(end - to);
            plain.copy_within(from..from + count, to);
            to += count;
        }
    } else {
        plain[written..end].copy_from_slice(&bytes[size - len..][..end - written]);
    }
    Some(Stretch {
        read: read + size,
        written: written + len,
        first_source,
    })
}
