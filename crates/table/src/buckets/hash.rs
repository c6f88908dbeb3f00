//! The hashes by which Hive and Spark find a row's bucket.
//!
//! Hive hashes each column by itself and adds them up as Java does, `31 * hash + column`, with 0 for
//! NULL. Spark seeds each column's hash with the one before, and passes over NULL.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use keepone_base::Result;
use keepone_options::{BucketLayout, Bucketing};
use keepone_runtime::arrow_limit;

const HIVE_SEED: u32 = 104_729;
const SPARK_SEED: u32 = 42;
/// Spark hashes a decimal of up to this many digits as a `bigint`.
const DIGITS_IN_A_LONG: u8 = 18;

/// How the values of one column are hashed.
#[derive(Clone, Copy)]
pub enum ColumnHash {
    /// A whole number of this many bytes. Booleans and dates are such numbers.
    Number(usize),
    /// Text or binary. Only Hive's first hash tells `varchar` from `string`.
    Bytes { is_varchar: bool },
    /// Spark's decimals.
    Decimal { fits_a_long: bool },
}

impl ColumnHash {
    /// `None` for a type whose hash is not known here.
    pub fn of(bucketing: Bucketing, data_type: &DataType, is_varchar: bool) -> Option<Self> {
        let is_spark = bucketing == Bucketing::Spark;
        Some(match data_type {
            DataType::Boolean | DataType::Int8 => Self::Number(1),
            DataType::Int16 => Self::Number(2),
            DataType::Int32 | DataType::Date32 => Self::Number(4),
            DataType::Int64 => Self::Number(8),
            DataType::Utf8 => Self::Bytes { is_varchar },
            DataType::Binary if is_spark => Self::Bytes { is_varchar },
            DataType::Decimal128(digits, _) if is_spark => Self::Decimal {
                fits_a_long: *digits <= DIGITS_IN_A_LONG,
            },
            _ => return None,
        })
    }
}

/// One value, as far as the hashes tell values apart.
#[derive(Clone, Copy)]
enum Value<'a> {
    Number { value: i64, width: usize },
    Bytes { bytes: &'a [u8], is_varchar: bool },
}

/// The bucket of each row. `hashes` and `columns` have an entry for each of the layout's columns.
pub fn bucket_numbers(
    layout: &BucketLayout,
    hashes: &[ColumnHash],
    columns: &[ArrayRef],
) -> Result<Vec<u32>> {
    let bucketing = layout.bucketing;
    let is_spark = bucketing == Bucketing::Spark;
    let rows = columns.first().map_or(0, |column| column.len());
    let mut so_far = vec![if is_spark { SPARK_SEED } else { 0 }; rows];
    for (&hash, column) in hashes.iter().zip(columns) {
        visit_values(hash, column, |row, value| {
            let before = so_far[row];
            let added_to = |own: u32| before.wrapping_mul(31).wrapping_add(own);
            so_far[row] = match bucketing {
                Bucketing::Spark => value.map_or(before, |value| spark(value, before)),
                Bucketing::Hive1 => added_to(value.map_or(0, hive_1)),
                Bucketing::Hive2 => added_to(value.map_or(0, hive_2)),
                _ => unreachable!("each bucketing has its hash"),
            };
        })?;
    }
    let bucket_of = |hash: u32| {
        if is_spark {
            i64::from(hash as i32).rem_euclid(layout.count.into()) as u32
        } else {
            (hash & i32::MAX as u32) % layout.count
        }
    };
    Ok(so_far.into_iter().map(bucket_of).collect())
}

fn visit_values(
    hash: ColumnHash,
    column: &ArrayRef,
    mut visit: impl FnMut(usize, Option<Value>),
) -> Result<()> {
    match hash {
        ColumnHash::Number(width) => {
            let numbers = cast(column, &DataType::Int64).map_err(arrow_limit)?;
            for (row, value) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
                visit(row, value.map(|value| Value::Number { value, width }));
            }
        }
        ColumnHash::Bytes { is_varchar } => {
            let values = cast(column, &DataType::Binary).map_err(arrow_limit)?;
            for (row, bytes) in values.as_binary::<i32>().iter().enumerate() {
                visit(row, bytes.map(|bytes| Value::Bytes { bytes, is_varchar }));
            }
        }
        ColumnHash::Decimal { fits_a_long } => {
            for (row, unscaled) in column.as_primitive::<Decimal128Type>().iter().enumerate() {
                let bytes = unscaled.unwrap_or_default().to_be_bytes();
                let value = unscaled.map(|unscaled| {
                    if fits_a_long {
                        let value = unscaled as i64;
                        return Value::Number { value, width: 8 };
                    }
                    Value::Bytes {
                        bytes: shortest_twos_complement(&bytes),
                        is_varchar: false,
                    }
                });
                visit(row, value);
            }
        }
    }
    Ok(())
}

/// Java's `BigInteger.toByteArray`.
fn shortest_twos_complement(mut bytes: &[u8]) -> &[u8] {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

/// Java's `hashCode`.
fn hive_1(value: Value) -> u32 {
    match value {
        Value::Number { value, width: 8 } => (value ^ (value >> 32)) as u32,
        Value::Number { value, .. } => value as u32,
        Value::Bytes { bytes, is_varchar } => {
            let add = |hash: u32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(signed(byte));
            bytes.iter().fold(is_varchar.into(), add)
        }
    }
}

/// Murmur3 of big-endian numbers. A single byte is its own hash.
fn hive_2(value: Value) -> u32 {
    let of_bytes = |bytes: &[u8]| {
        let (hash, tail) = mix_blocks(HIVE_SEED, bytes);
        let mut last_block = 0;
        for (index, &byte) in tail.iter().enumerate() {
            last_block ^= signed(byte) << (8 * index);
        }
        finish(hash ^ scramble(last_block), bytes.len())
    };
    match value {
        Value::Number { value, width: 1 } => value as u32,
        Value::Number { value, width } => of_bytes(&value.to_be_bytes()[8 - width..]),
        Value::Bytes { bytes, .. } => of_bytes(bytes),
    }
}

/// Murmur3 of little-endian numbers of at least four bytes. Each byte of a tail is a block of its own.
fn spark(value: Value, seed: u32) -> u32 {
    let of_bytes = |bytes: &[u8]| {
        let (hash, tail) = mix_blocks(seed, bytes);
        let hash = tail
            .iter()
            .fold(hash, |hash, &byte| mix(hash, signed(byte)));
        finish(hash, bytes.len())
    };
    match value {
        Value::Number { value, width } => of_bytes(&value.to_le_bytes()[..width.max(4)]),
        Value::Bytes { bytes, .. } => of_bytes(bytes),
    }
}

/// Java's bytes have a sign. That is why neither engine's Murmur3 is the one in libraries.
fn signed(byte: u8) -> u32 {
    byte as i8 as u32
}

/// The hash after all whole blocks of four bytes, and the bytes that are left.
fn mix_blocks(seed: u32, bytes: &[u8]) -> (u32, &[u8]) {
    let (blocks, tail) = bytes.as_chunks::<4>();
    let numbers = blocks.iter().map(|block| u32::from_le_bytes(*block));
    (numbers.fold(seed, mix), tail)
}

fn mix(hash: u32, block: u32) -> u32 {
    let hash = (hash ^ scramble(block)).rotate_left(13);
    hash.wrapping_mul(5).wrapping_add(0xe654_6b64)
}

fn scramble(block: u32) -> u32 {
    let block = block.wrapping_mul(0xcc9e_2d51).rotate_left(15);
    block.wrapping_mul(0x1b87_3593)
}

fn finish(mut hash: u32, length: usize) -> u32 {
    hash ^= length as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}
