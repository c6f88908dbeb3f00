//! How literals and matches are written.

use std::hint::select_unpredictable;

pub const MIN_MATCH: usize = 4;
pub const MAX_MATCH: usize = 64;
/// The format has farther matches, but the usual writers make none, and so not every reader is tried on them.
pub const MAX_DISTANCE: usize = u16::MAX as usize;

/// The low bits of an element's first byte, its tag.
const LITERAL: u8 = 0;
const MATCH_1: u8 = 1;
const MATCH_2: u8 = 2;

/// A literal of up to this length has it in its tag.
const SHORT_LITERAL: usize = 60;

pub struct Element {
    pub len: usize,
    /// `None` for a literal, which is the element's last `len` bytes.
    pub distance: Option<usize>,
    pub size: usize,
}

impl Element {
    /// Does not check that a literal's bytes are there.
    #[inline]
    pub fn parse(packed: &[u8]) -> Option<Self> {
        let (&tag, rest) = packed.split_first()?;
        let high = usize::from(tag >> 2);
        let number = |size: usize| {
            Some(
                rest.get(..size)?
                    .iter()
                    .rfold(0, |number, &byte| number << 8 | usize::from(byte)),
            )
        };
        Some(match tag & 3 {
            LITERAL if high < SHORT_LITERAL => Self {
                len: high + 1,
                distance: None,
                size: high + 2,
            },
            LITERAL => {
                let extra = high + 1 - SHORT_LITERAL;
                let len = number(extra)? + 1;
                Self {
                    len,
                    distance: None,
                    size: 1 + extra + len,
                }
            }
            MATCH_1 => Self {
                len: (high & 7) + MIN_MATCH,
                distance: Some(high >> 3 << 8 | number(1)?),
                size: 2,
            },
            MATCH_2 => Self {
                len: high + 1,
                distance: Some(number(2)?),
                size: 3,
            },
            _ => Self {
                len: high + 1,
                distance: Some(number(4)?),
                size: 5,
            },
        })
    }
}

/// What a tag says, for a loop that must not branch on it. Long literals and far matches, which that
/// loop leaves to [`Element`], have a length that passes no check.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Tag {
    pub len: u32,
    /// A short literal poses as a match from far enough back not to overlap itself.
    distance: u32,
    distance_mask: u32,
}

impl Tag {
    #[inline]
    pub fn of(tag: u8) -> &'static Self {
        &TAGS[usize::from(tag)]
    }

    #[inline]
    pub fn is_literal(tag: u8) -> bool {
        tag & 3 == LITERAL
    }

    /// The size of a usual element. A table would be slower.
    #[inline]
    pub fn size_of(tag: u8) -> u8 {
        select_unpredictable(Self::is_literal(tag), (tag >> 2) + 2, (tag & 3) + 1)
    }

    /// `next` is the two bytes after the tag.
    #[inline]
    pub fn distance(&self, next: [u8; 2]) -> usize {
        (u32::from(u16::from_le_bytes(next)) & self.distance_mask | self.distance) as usize
    }
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag {
        len: 1 << 31,
        distance: 0,
        distance_mask: 0,
    }; 256];
    let mut tag = 0;
    while tag < 256 {
        let high = tag as u32 >> 2;
        tags[tag] = match tag as u8 & 3 {
            LITERAL if tag >> 2 < SHORT_LITERAL => Tag {
                len: high + 1,
                distance: 64,
                distance_mask: 0,
            },
            MATCH_1 => Tag {
                len: (high & 7) + 4,
                distance: high >> 3 << 8,
                distance_mask: 0xff,
            },
            MATCH_2 => Tag {
                len: high + 1,
                distance: 0,
                distance_mask: 0xffff,
            },
            _ => tags[tag],
        };
        tag += 1;
    }
    tags
};

/// `len` is from 1 to 60.
#[inline(always)]
pub fn short_literal_tag(len: usize) -> u8 {
    ((len - 1) as u8) << 2 | LITERAL
}

/// `bytes` is not empty.
#[inline]
pub fn put_literal(bytes: &[u8], out: &mut Vec<u8>) {
    let number = bytes.len() - 1;
    if bytes.len() <= SHORT_LITERAL {
        out.push(short_literal_tag(bytes.len()));
    } else {
        let extra = number.ilog2() as usize / 8 + 1;
        out.push(((SHORT_LITERAL - 1 + extra) as u8) << 2 | LITERAL);
        out.extend_from_slice(&number.to_le_bytes()[..extra]);
    }
    out.extend_from_slice(bytes);
}

/// `len` is from 1 to [`MAX_MATCH`], and `distance` from 1 to [`MAX_DISTANCE`].
#[inline]
pub fn put_match(len: usize, distance: usize, out: &mut Vec<u8>) {
    let (bytes, size) = spell_match(len, distance);
    out.extend_from_slice(&bytes.to_le_bytes());
    out.truncate(out.len() - 4 + size);
}

/// What [`put_match`] writes, as the low bytes of a number, and how many those are.
#[inline(always)]
pub fn spell_match(len: usize, distance: usize) -> (u32, usize) {
    let (len, distance) = (len as u32, distance as u32);
    let excess = len.wrapping_sub(MIN_MATCH as u32);
    let is_short = (excess < 8) & (distance < 1 << 11);
    let short = (distance & 0xff) << 8 | distance >> 8 << 5 | excess << 2 | u32::from(MATCH_1);
    let long = distance << 8 | (len - 1) << 2 | u32::from(MATCH_2);
    (
        select_unpredictable(is_short, short, long),
        3 - usize::from(is_short),
    )
}
