//! Debezium's decimals: an integer in two's complement, as Base64, and a scale from elsewhere.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::Decimal128Array;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use keepone_values::quoted;

use super::encoding::{Cells, Target, each, texts};
use super::scalars::base64_into;
use super::scanner::{Scanned, members_of, text_of};
use crate::reader::Converted;

/// The type of a new column whose values each have their own scale. Spark chooses the same.
pub const ANY_SCALE: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 18);

const MOST_DIGITS: i16 = DECIMAL128_MAX_PRECISION as i16;
/// Enough for the thousand digits that PostgreSQL lets a column declare.
const MAX_BYTES: usize = 512;

/// What no decimal of Hive holds is text.
pub fn data_type(precision: Option<i16>, scale: i16) -> DataType {
    let whole_digits = i32::from(precision.unwrap_or(MOST_DIGITS)) - i32::from(scale);
    let scale = i32::from(scale.max(0));
    match whole_digits.max(0) + scale {
        digits @ 1..=38 => DataType::Decimal128(digits as u8, scale as i8),
        _ => DataType::Utf8,
    }
}

pub fn with_scale(cells: &Cells, scale: i16, to: Target) -> Converted {
    let mut bytes = Vec::new();
    if let DataType::Decimal128(precision, own_scale) = *to.data_type()
        && i16::from(own_scale) == scale
    {
        let limit = 10_u128.pow(precision.into());
        let fitting = each(cells, |cell| {
            base64_into(cell, &mut bytes)?;
            let unscaled = small_integer(&bytes).filter(|value| value.unsigned_abs() < limit);
            unscaled.ok_or_else(String::new)
        });
        // The way by text reads what this one cannot, or says what is wrong with it.
        if let Ok(values) = fitting {
            let values = Decimal128Array::from(values);
            return Ok(Arc::new(values.with_data_type(to.data_type().clone())));
        }
    }
    to.take(texts(cells, |cell| match cell.starts_with('"') {
        true => spell(cell, scale, &mut bytes).map(Cow::Owned),
        // Under `decimal.format=NUMERIC`, it is a plain number.
        false => text_of(cell),
    })?)
}

pub fn with_own_scales(cells: &Cells, to: Target) -> Converted {
    to.take(texts(cells, |cell| {
        spell_with_own_scale(cell).map(Cow::Owned)
    })?)
}

/// For `{"scale": 2, "value": "gw=="}`.
pub fn spell_with_own_scale(object: &str) -> Scanned<String> {
    if let [("scale", scale), ("value", value)] | [("value", value), ("scale", scale)] =
        members_of(object)?[..]
        && let Ok(scale) = scale.parse()
    {
        return spell(value, scale, &mut Vec::new());
    }
    Err(format!(
        "{} is not a decimal's scale and value",
        quoted(object)
    ))
}

/// The number as people write it.
pub fn spell(value: &str, scale: i16, bytes: &mut Vec<u8>) -> Scanned<String> {
    base64_into(value, bytes)?;
    if !(1..=MAX_BYTES).contains(&bytes.len()) {
        return Err(format!("{} is not the Base64 of a decimal", quoted(value)));
    }
    let is_negative = bytes[0] >= 0x80;
    let digits = match small_integer(bytes) {
        Some(integer) => integer.unsigned_abs().to_string(),
        None => long_digits(bytes, is_negative),
    };
    let sign = if is_negative { "-" } else { "" };
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        return Ok(format!("{sign}{digits}{}", "0".repeat(places)));
    }
    let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = digits.split_at(digits.len() - places);
    Ok(format!("{sign}{whole}.{fraction}"))
}

fn small_integer(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= 16)?;
    let signed = i128::from(first.cast_signed());
    Some(
        rest.iter()
            .fold(signed, |sum, &byte| sum << 8 | i128::from(byte)),
    )
}

/// The digits of an integer's size, by long division.
fn long_digits(bytes: &mut [u8], is_negative: bool) -> String {
    if is_negative {
        let mut carries = true;
        for byte in bytes.iter_mut().rev() {
            (*byte, carries) = (!*byte).overflowing_add(carries.into());
        }
    }
    let mut digits = Vec::new();
    while digits.is_empty() || bytes.iter().any(|&byte| byte != 0) {
        let mut remainder = 0_u16;
        for byte in bytes.iter_mut() {
            let dividend = remainder << 8 | u16::from(*byte);
            *byte = (dividend / 10) as u8;
            remainder = dividend % 10;
        }
        digits.push(char::from(b'0' + remainder as u8));
    }
    digits.into_iter().rev().collect()
}
