//! The least and greatest of some physical values, in their column's sort order.

use std::cmp::Ordering;

use bytes::Bytes;

use crate::values::{Values, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Signed,
    Unsigned,
    Float,
    Bytes,
    /// Big-endian two's complement.
    Decimal,
    Undefined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// There are no values.
    Empty,
    Known {
        min: Bytes,
        max: Bytes,
    },
    Unknown,
}

impl Order {
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        match self {
            Self::Signed | Self::Unsigned | Self::Float => {
                self.key()(widen(left)).cmp(&self.key()(widen(right)))
            }
            Self::Decimal => compare_decimals(left, right),
            Self::Bytes | Self::Undefined => left.cmp(right),
        }
    }

    /// Turns a number's bits into an integer that sorts as the number does, and back.
    #[inline]
    fn key(self) -> impl Fn(i64) -> i64 {
        let flipped = if self == Self::Unsigned { i64::MIN } else { 0 };
        let flipped_if_negative = if self == Self::Float { i64::MAX } else { 0 };
        move |bits| bits ^ flipped ^ (bits >> 63 & flipped_if_negative)
    }
}

impl Extent {
    /// Unknown where a bound is NaN, or they contradict each other. Engines disagree on where NaN
    /// sorts, so bounds that left it out would make some skip it.
    pub fn between(order: Order, min: Bytes, max: Bytes) -> Self {
        let (min, max) = match order {
            Order::Undefined => return Self::Unknown,
            Order::Float if is_nan(&min) || is_nan(&max) => return Self::Unknown,
            Order::Float => (signed_zero(min, true), signed_zero(max, false)),
            _ => (min, max),
        };
        if order.compare(&min, &max).is_le() {
            Self::Known { min, max }
        } else {
            Self::Unknown
        }
    }

    /// Of all the values, or of those at `indices`.
    pub fn among(order: Order, values: &Values<impl AsRef<[u8]>>, indices: Option<&[u32]>) -> Self {
        if indices.map_or(values.len(), <[u32]>::len) == 0 {
            return Self::Empty;
        }
        let (min, max) = match (order, values.width, indices) {
            (Order::Undefined, ..) => return Self::Unknown,
            (_, _, Some(indices)) if values.len() < indices.len() / 2 => {
                return Self::among_distinct(order, values, indices);
            }
            (Order::Decimal, Width::Fixed(width @ ..=16), Some(indices)) => of_decimals(
                width,
                indices.iter().map(|&index| values.get(index as usize)),
            ),
            (Order::Decimal, Width::Fixed(width @ ..=16), None) => {
                of_decimals(width, values.iter())
            }
            (Order::Bytes | Order::Decimal, _, Some(indices)) => {
                of_bytes(order, values, indices.iter().map(|&index| index as usize))
            }
            (Order::Bytes | Order::Decimal, _, None) => of_bytes(order, values, 0..values.len()),
            (_, Width::Fixed(1), _) => of_numbers::<1>(order, values, indices),
            (_, Width::Fixed(2), _) => of_numbers::<2>(order, values, indices),
            (_, Width::Fixed(4), _) => of_numbers::<4>(order, values, indices),
            _ => of_numbers::<8>(order, values, indices),
        };
        Self::between(order, min, max)
    }

    /// Looks once at each entry of a small dictionary.
    fn among_distinct(
        order: Order,
        dictionary: &Values<impl AsRef<[u8]>>,
        indices: &[u32],
    ) -> Self {
        let mut used = vec![false; dictionary.len()];
        for part in indices.chunks(dictionary.len().max(256)) {
            part.iter().for_each(|&index| used[index as usize] = true);
            if !used.contains(&false) {
                return Self::among(order, dictionary, None);
            }
        }
        let distinct: Vec<u32> = (0..used.len() as u32)
            .filter(|&index| used[index as usize])
            .collect();
        Self::among(order, dictionary, Some(&distinct))
    }

    pub fn union(self, other: &Self, order: Order) -> Self {
        match (self, other) {
            (Self::Empty, other) => other.clone(),
            (this, Self::Empty) => this,
            (
                Self::Known { min, max },
                Self::Known {
                    min: other_min,
                    max: other_max,
                },
            ) => Self::Known {
                min: if order.compare(other_min, &min).is_lt() {
                    other_min.clone()
                } else {
                    min
                },
                max: if order.compare(other_max, &max).is_gt() {
                    other_max.clone()
                } else {
                    max
                },
            },
            _ => Self::Unknown,
        }
    }
}

fn of_numbers<const N: usize>(
    order: Order,
    values: &Values<impl AsRef<[u8]>>,
    indices: Option<&[u32]>,
) -> (Bytes, Bytes) {
    let numbers = values.data.as_ref().as_chunks::<N>().0;
    // Or the compiler moves the test of the order into the loop.
    let key = std::hint::black_box(order.key());
    let include = |(min, max): (i64, i64), number: &[u8; N]| {
        let key = key(widen(number));
        (min.min(key), max.max(key))
    };
    let (min, max) = match indices {
        Some(indices) => indices
            .iter()
            .map(|&index| &numbers[index as usize])
            .fold((i64::MAX, i64::MIN), include),
        None => numbers.iter().fold((i64::MAX, i64::MIN), include),
    };
    let bytes = |bound| Bytes::copy_from_slice(&key(bound).to_le_bytes()[..N]);
    (bytes(min), bytes(max))
}

/// Of at least one decimal, each of `width` bytes.
fn of_decimals<'a>(width: usize, decimals: impl Iterator<Item = &'a [u8]>) -> (Bytes, Bytes) {
    let number = |decimal: &[u8]| {
        let sign = i128::from(decimal[0] as i8);
        let append = |number: i128, &byte| number << 8 | i128::from(byte);
        decimal[1..].iter().fold(sign, append)
    };
    let include = |(min, max): (i128, i128), number: i128| (min.min(number), max.max(number));
    let (min, max) = decimals.map(number).fold((i128::MAX, i128::MIN), include);
    let bytes = |bound: i128| Bytes::copy_from_slice(&bound.to_be_bytes()[16 - width..]);
    (bytes(min), bytes(max))
}

/// `indices` is not empty.
fn of_bytes(
    order: Order,
    values: &Values<impl AsRef<[u8]>>,
    mut indices: impl Iterator<Item = usize>,
) -> (Bytes, Bytes) {
    let first = indices.next().map_or(&[][..], |index| values.get(index));
    let (mut min, mut max) = (first, first);
    // Most values are seen to lie between the extremes by their first eight bytes.
    let mut inside = 0..0;
    for value in indices.map(|index| values.get(index)) {
        if inside.contains(&leading_bytes(value)) {
            continue;
        } else if order.compare(value, min).is_lt() {
            min = value;
        } else if order.compare(value, max).is_gt() {
            max = value;
        } else {
            continue;
        }
        if order == Order::Bytes {
            inside = leading_bytes(min).saturating_add(1)..leading_bytes(max);
        }
    }
    (Bytes::copy_from_slice(min), Bytes::copy_from_slice(max))
}

#[inline]
fn leading_bytes(value: &[u8]) -> u64 {
    match value.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => value
            .iter()
            .zip((0..8).rev())
            .fold(0, |lead, (&byte, place)| {
                lead | u64::from(byte) << (8 * place)
            }),
    }
}

/// A little-endian integer of one to eight bytes, with its sign.
#[inline]
pub fn widen(bytes: &[u8]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
}

fn compare_decimals(left: &[u8], right: &[u8]) -> Ordering {
    let sign = |bytes: &[u8]| bytes.first().map_or(0, |&byte| byte as i8 >> 7);
    let padding = |bytes: &[u8], other: &[u8]| {
        std::iter::repeat_n(sign(bytes) as u8, other.len().saturating_sub(bytes.len()))
    };
    sign(left).cmp(&sign(right)).then_with(|| {
        padding(left, right)
            .chain(left.iter().copied())
            .cmp(padding(right, left).chain(right.iter().copied()))
    })
}

/// A float's bits but for its sign, at the top of a word.
fn magnitude(float: &[u8]) -> u64 {
    (widen(float) as u64) << (65 - 8 * float.len())
}

fn is_nan(float: &[u8]) -> bool {
    let exponent_bits = match float.len() {
        2 => 5,
        4 => 8,
        _ => 11,
    };
    magnitude(float) > u64::MAX << (64 - exponent_bits)
}

/// The format wants a zero bound to cover both zeros.
fn signed_zero(float: Bytes, negative: bool) -> Bytes {
    if magnitude(&float) != 0 {
        return float;
    }
    Bytes::copy_from_slice(&(u64::from(negative) << 63).to_le_bytes()[8 - float.len()..])
}
