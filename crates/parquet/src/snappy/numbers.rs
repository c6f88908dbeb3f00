//! Compresses a page of numbers one whole number at a time, which is three times as quick as a
//! search for matches at every byte.
//!
//! Ids, times and amounts mostly differ from each other in their low bytes. So each number becomes
//! a literal of those, and a match for its high bytes.

use std::hint::select_unpredictable;

use super::compress::put_elements;
use super::element::{MAX_DISTANCE, MIN_MATCH, put_literal, short_literal_tag, spell_match};
use crate::thrift::put_varint;

/// So many numbers show how many of the low bits vary.
const SAMPLE: usize = 64;
/// Of those bits, a match can cover about so many. For more, an earlier number that has them is too rare.
const MATCHED_BITS: u32 = 10;
/// A page may compress so much worse than it did. That does not add up over many rewrites, since
/// the same numbers always give the same elements.
const WORST_GROWTH: f64 = 1.05;
/// Elements are gathered on the stack for so many numbers at a time.
const BATCH: usize = 256;
/// More than the elements of one number take.
const ROOM: usize = 16;

/// How each number of a page is stored.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer of 64 bits, low byte first.
    Long,
    /// A decimal of so many bytes, high byte first.
    Decimal(usize),
}

/// One stream of `head` and `numbers`, if its ratio is about as good as the page's `old_ratio`.
pub fn compress_numbers(
    old_ratio: f64,
    head: &[u8],
    numbers: &[u8],
    kind: Number,
) -> Option<Vec<u8>> {
    let size = head.len() + numbers.len();
    let most = (size as f64 * old_ratio * WORST_GROWTH) as usize;

    let mut out = Vec::with_capacity(most.min(size) + BATCH * ROOM);
    put_varint(size as u64, &mut out);
    put_elements(head, &mut out).ok()?;
    match kind {
        Number::Long => Layout::<8, false>::put(numbers, most, &mut out),
        Number::Decimal(6) => Layout::<6, true>::put(numbers, most, &mut out),
        Number::Decimal(7) => Layout::<7, true>::put(numbers, most, &mut out),
        Number::Decimal(8) => Layout::<8, true>::put(numbers, most, &mut out),
        Number::Decimal(_) => None,
    }?;
    Some(out)
}

/// A [`Number`] as constants, which the loop needs for its speed.
struct Layout<const WIDTH: usize, const IS_HIGH_FIRST: bool>;

impl<const WIDTH: usize, const IS_HIGH_FIRST: bool> Layout<WIDTH, IS_HIGH_FIRST> {
    /// `None` if the numbers have too few bytes in common, or `out` grows past `most`.
    fn put(plain: &[u8], most: usize, out: &mut Vec<u8>) -> Option<()> {
        let (numbers, []) = plain.as_chunks() else {
            return None;
        };
        let low_bits = Self::varying_bits(numbers)?.saturating_sub(MATCHED_BITS);
        match low_bits.div_ceil(8) {
            0 | 1 => Self::put_split::<1>(numbers, most, out),
            2 => Self::put_split::<2>(numbers, most, out),
            3 => Self::put_split::<3>(numbers, most, out),
            _ => None,
        }
    }

    /// Three in four numbers differ from the one before in no more than so many low bits.
    fn varying_bits(numbers: &[[u8; WIDTH]]) -> Option<u32> {
        let pairs = numbers.windows(2).take(SAMPLE);
        let differences = pairs.map(|pair| Self::value(&pair[0]) ^ Self::value(&pair[1]));
        let mut differences = Vec::from_iter(differences);
        differences.sort_unstable();
        let usual = differences.get(differences.len() * 3 / 4)?;
        Some(u64::BITS - usual.leading_zeros())
    }

    /// Writes each number in the first of three ways that fits it:
    ///
    /// 1. `LOW` bytes, and a match with a recent number that has all its other bytes.
    /// 2. The same with one byte more.
    /// 3. All its bytes.
    #[inline(never)]
    fn put_split<const LOW: usize>(
        numbers: &[[u8; WIDTH]],
        most: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        if LOW + 1 + MIN_MATCH > WIDTH {
            return None;
        }
        let high_part = |number| Self::value(number) >> (8 * LOW);
        let (first, rest) = numbers.split_first()?;
        put_literal(first, out);

        let mut by_high_part = Recent::new(high_part(first));
        let mut by_higher_part = Recent::new(high_part(first) >> 8);
        let mut place = 0;
        let mut batch = [0; BATCH * ROOM + ROOM];
        for numbers in rest.chunks(BATCH) {
            let mut size = 0;
            for number in numbers {
                place += WIDTH;
                let high = high_part(number);
                let (has_high, high_distance) = by_high_part.find_and_add(high, place);
                let (has_higher, higher_distance) = by_higher_part.find_and_add(high >> 8, place);

                // The remainder changes nothing, and spares a check of the bounds.
                let room: &mut [u8; ROOM] = batch[size % (BATCH * ROOM)..].first_chunk_mut()?;
                if has_higher || has_high {
                    let (elements, count) = select_unpredictable(
                        has_high,
                        Self::spell(number, LOW, high_distance),
                        Self::spell(number, LOW + 1, higher_distance),
                    );
                    room[..8].copy_from_slice(&elements.to_le_bytes());
                    size += count;
                } else {
                    room[0] = short_literal_tag(WIDTH);
                    room[1..][..WIDTH].copy_from_slice(number);
                    size += 1 + WIDTH;
                }
            }
            out.extend_from_slice(&batch[..size]);
            if out.len() > most {
                return None;
            }
        }
        Some(())
    }

    /// A literal of the number's `low` bytes and a match for the others, as the low bytes of an
    /// integer, and how many bytes those two elements take.
    #[inline(always)]
    fn spell(number: &[u8; WIDTH], low: usize, distance: usize) -> (u64, usize) {
        let low_bytes = if IS_HIGH_FIRST {
            &number[WIDTH - low..]
        } else {
            &number[..low]
        };
        let mut literal = [0; 8];
        literal[0] = short_literal_tag(low);
        literal[1..][..low].copy_from_slice(low_bytes);
        let (literal, literal_size) = (u64::from_le_bytes(literal), 1 + low);

        let (matched, match_size) = spell_match(WIDTH - low, distance);
        let elements = if IS_HIGH_FIRST {
            u64::from(matched) | literal << (8 * match_size)
        } else {
            literal | u64::from(matched) << (8 * literal_size)
        };
        (elements, literal_size + match_size)
    }

    #[inline(always)]
    fn value(number: &[u8; WIDTH]) -> u64 {
        let mut bytes = [0; 8];
        bytes[..WIDTH].copy_from_slice(number);
        if IS_HIGH_FIRST {
            u64::from_be_bytes(bytes) >> (64 - 8 * WIDTH)
        } else {
            u64::from_le_bytes(bytes)
        }
    }
}

/// High parts of numbers by their last bits, each with the place of the last number that had it.
struct Recent([(u64, usize); 1 << MATCHED_BITS]);

impl Recent {
    /// With the part of the number at place 0.
    fn new(first: u64) -> Self {
        Self([(first, 0); 1 << MATCHED_BITS])
    }

    /// Whether a number within reach of a match has this part, and if so, how far back it is.
    #[inline(always)]
    fn find_and_add(&mut self, part: u64, place: usize) -> (bool, usize) {
        let slot = &mut self.0[part as usize % (1 << MATCHED_BITS)];
        let (earlier, earlier_place) = std::mem::replace(slot, (part, place));
        let distance = place - earlier_place;
        ((earlier == part) & (distance <= MAX_DISTANCE), distance)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::snappy::compress;

    const KINDS: [Number; 4] = [
        Number::Long,
        Number::Decimal(6),
        Number::Decimal(7),
        Number::Decimal(8),
    ];

    fn plain(numbers: impl Iterator<Item = i64>, kind: Number) -> Vec<u8> {
        let stored = |number: i64| match kind {
            Number::Long => number.to_le_bytes().to_vec(),
            Number::Decimal(width) => number.to_be_bytes()[8 - width..].to_vec(),
        };
        numbers.flat_map(stored).collect()
    }

    /// Numbers around a level that drifts and jumps, with outliers of either sign.
    fn sample(rng: &mut Rng, kind: Number) -> Vec<u8> {
        let count = rng.choice([2, 257, 258, 20_000]).unwrap();
        let (spread, drift) = (1 << rng.u32(..34), rng.choice([0, 3, 250_000]).unwrap());
        let mut level = 0;
        let mut next = |_| {
            level += drift;
            match rng.u32(..500) {
                0 => level = rng.i64(-1 << 45..1 << 45),
                1..5 => return rng.i64(..),
                _ => {}
            }
            level + rng.i64(0..spread)
        };
        plain((0..count).map(&mut next), kind)
    }

    /// Whether the numbers were taken, however badly they compress.
    fn is_taken_and_exact(numbers: &[u8], kind: Number) -> bool {
        let Some(packed) = compress_numbers(10.0, b"head", numbers, kind) else {
            return false;
        };
        let unpacked = snap::raw::Decoder::new().decompress_vec(&packed).unwrap();
        assert!(unpacked == [b"head", numbers].concat(), "{kind:?}");
        true
    }

    #[test]
    fn the_reference_reads_the_numbers_back() {
        for kind in KINDS {
            let is_taken = |&seed: &u64| {
                println!("seed {seed}");
                is_taken_and_exact(&sample(&mut Rng::with_seed(seed), kind), kind)
            };
            let taken = (0..60).filter(is_taken).count();
            assert!(taken >= 15, "{taken} pages of {kind:?}");
        }
    }

    #[test]
    fn a_number_last_seen_beyond_the_reach_of_a_match_is_written_out() {
        for between in [8190, 8191, 8192] {
            let rare = [0x0123_4567_0500];
            let numbers = rare.into_iter().chain((0..between).map(|at| at % 200));
            let numbers = plain(numbers.chain(rare), Number::Long);
            assert!(is_taken_and_exact(&numbers, Number::Long));
        }
    }

    #[test]
    fn a_page_is_taken_only_if_it_stays_about_as_small() {
        let rng = &mut Rng::with_seed(1);
        let growth = |numbers: Vec<u8>| {
            let old = compress(&[&numbers]).unwrap();
            let old_ratio = old.len() as f64 / numbers.len() as f64;
            let new = compress_numbers(old_ratio, &[], &numbers, Number::Long)?;
            Some(new.len() as f64 / old.len() as f64)
        };
        let ids = plain((0..20_000).map(|_| rng.i64(0..2_000_000)), Number::Long);
        assert!(growth(ids).unwrap() <= WORST_GROWTH);
        // A search finds the long repeats here, which no single number shows.
        let repeats = plain((0..20_000).map(|at| at / 50), Number::Long);
        assert_eq!(growth(repeats), None);
    }

    #[test]
    fn fuzz_snappy_numbers() {
        let short_page = |seed| {
            let mut page = sample(&mut Rng::with_seed(seed), KINDS[seed as usize % 4]);
            page.truncate(6 * 7 * 8 * 10);
            page
        };
        let seeds: Vec<Vec<u8>> = (0..20).map(short_page).collect();
        keepone_base::fuzz::run("Snappy numbers", &seeds, 500, |numbers| {
            for kind in KINDS {
                is_taken_and_exact(numbers, kind);
            }
        });
    }
}
