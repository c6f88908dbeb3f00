//! Values of Debezium records without a schema. `20514` may be a count or a date, and `"AQpb"` text
//! or a decimal, so each takes its meaning from the type of its column in the table.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use arrow::datatypes::{DataType, TimeUnit};
use keepone_base::shell_word;
use keepone_values::digits::Digits;
use keepone_values::instants::is_timestamp;
use keepone_values::quoted;

use super::encoding::{Cells, Encoding, Target, each, maps, structs, texts};
use super::scalars::{base64_into, from_base64, integer, is_bytes};
use super::scanner::{Scanned, text_of, unquoted};
use super::sighting::is_named_like_a_time;
use super::{decimals, times};
use crate::reader::Converted;

/// The years 1900 to 2200, and 1 to 9999, in seconds since 1970.
const LIKELY_SECONDS: RangeInclusive<i64> = -2_208_988_800..=7_258_118_400;
const POSSIBLE_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

pub const SEND_SCHEMAS: &str = "set value.converter.schemas.enable=true in the connector";

pub fn decode(cells: &Cells, to: Target) -> Converted {
    let has_numbers = cells.iter().flatten().any(|cell| !cell.starts_with('"'));
    match to.data_type() {
        DataType::List(_) => Encoding::List(Box::new(Encoding::Undeclared)).decode(cells, to),
        DataType::Map(..) => maps(cells, &Encoding::Undeclared, to),
        DataType::Struct(fields) => {
            let members = fields
                .iter()
                .map(|field| (field.name().clone(), Encoding::Undeclared));
            structs(cells, &Vec::from_iter(members), to)
        }
        DataType::Date32 if has_numbers => times::days(cells, to),
        DataType::Time32(unit) | DataType::Time64(unit) if has_numbers => {
            since_midnight(cells, *unit, to)
        }
        timestamp if is_timestamp(timestamp) && has_numbers => since_epoch(cells, to),
        own @ (DataType::Date32 | DataType::Time32(_) | DataType::Time64(_)) => {
            times::iso_without_zone(cells, own, to)
        }
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
            decimals(cells, (*scale).into(), to)
        }
        _ if is_bytes(to) => {
            each(cells, refuse_hexadecimal)?;
            to.take(from_base64(cells)?)
        }
        DataType::Utf8 if is_named_like_a_time(to.field.name()) => {
            to.take(texts(cells, time_as_text)?)
        }
        _ => to.take(texts(cells, plain_text)?),
    }
}

/// A decimal that carries its own scale can mean nothing else.
fn plain_text(cell: &str) -> Scanned<Cow<'_, str>> {
    if cell.starts_with('{')
        && let Ok(number) = decimals::spell_with_own_scale(cell)
    {
        return Ok(number.into());
    }
    text_of(cell)
}

/// In a column of text, a count of days would pass for the date that it stands for.
fn time_as_text(cell: &str) -> Scanned<Cow<'_, str>> {
    if cell
        .parse::<i64>()
        .is_ok_and(|count| count.unsigned_abs() > 9_999)
    {
        return Err(format!(
            "{cell} may be a date or a time, and neither the record nor the column's type says: {SEND_SCHEMAS}"
        ));
    }
    plain_text(cell)
}

fn refuse_hexadecimal(cell: &str) -> Scanned<()> {
    let text = unquoted(cell);
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    if text.is_empty() || !text.bytes().all(is_digit) {
        return Ok(());
    }
    Err(format!(
        "{} may be bytes in hexadecimal or in Base64, and the record has no schema to say: {SEND_SCHEMAS}",
        quoted(text)
    ))
}

/// Counts in the column's unit. One that makes more sense in another unit is refused.
fn since_epoch(cells: &Cells, to: Target) -> Converted {
    let unit = match to.data_type() {
        DataType::Timestamp(unit, _) => (*unit).max(TimeUnit::Millisecond),
        _ => TimeUnit::Microsecond,
    };
    each(cells, |cell| {
        let count = integer(cell)?;
        let seconds = |unit| count / times::per_second(unit);
        let is_likelier =
            |other: &TimeUnit| *other < unit && LIKELY_SECONDS.contains(&seconds(*other));
        let coarser = [TimeUnit::Millisecond, TimeUnit::Microsecond]
            .into_iter()
            .find(is_likelier);
        let function = match coarser {
            _ if count == 0 || times::as_infinity(count, unit).is_some() => return Ok(()),
            Some(TimeUnit::Millisecond) => "timestamp_millis",
            None if POSSIBLE_SECONDS.contains(&seconds(unit)) => return Ok(()),
            _ => "timestamp_micros",
        };
        let name = to.field.name().replace('`', "``");
        Err(format!(
            "{count} may count another unit than the column's {}s, and the record has no schema to say: \
             {SEND_SCHEMAS}, or give the unit, as with --derive {}",
            format!("{unit:?}").to_lowercase(),
            shell_word(&format!("`{name}` = {function}(`{name}`)"))
        ))
    })?;
    times::since_epoch(cells, unit, to)
}

/// Debezium counts milliseconds or microseconds, by the precision of the source's column.
fn since_midnight(cells: &Cells, unit: TimeUnit, to: Target) -> Converted {
    let millis_per_day = 86_400 * times::per_second(TimeUnit::Millisecond);
    each(cells, |cell| match integer(cell)? {
        count if unit > TimeUnit::Millisecond && (1..millis_per_day).contains(&count) => {
            Err(format!(
                "{count} may be a time in milliseconds or in a finer unit, and the record has no schema to say: {SEND_SCHEMAS}"
            ))
        }
        _ => Ok(()),
    })?;
    times::since_midnight(cells, unit, to)
}

/// What the JSON of a decimal can be.
#[derive(Clone, Copy, PartialEq)]
enum Written {
    Base64,
    /// A number, an object with its own scale, or a string of `decimal.handling.mode=string`.
    Plainly,
    /// Like `"1234"`.
    EitherWay,
}

impl Written {
    fn of(cell: &str, bytes: &mut Vec<u8>) -> Self {
        if !cell.starts_with('"') || cell.contains('.') || base64_into(cell, bytes).is_err() {
            Self::Plainly
        } else if Digits::parse(unquoted(cell)).is_some() {
            Self::EitherWay
        } else {
            Self::Base64
        }
    }
}

/// Base64 is read at the column's scale. A string of two readings takes after the values around it.
fn decimals(cells: &Cells, scale: i16, to: Target) -> Converted {
    let mut bytes = Vec::new();
    let ways = Vec::from_iter(
        cells
            .iter()
            .flatten()
            .map(|cell| Written::of(cell, &mut bytes)),
    );
    let (has_base64, has_plain) = (
        ways.contains(&Written::Base64),
        ways.contains(&Written::Plainly),
    );
    if has_base64 && !has_plain {
        return decimals::with_scale(cells, scale, to);
    }
    to.take(texts(cells, |cell| match Written::of(cell, &mut bytes) {
        Written::Base64 => decimals::spell(cell, scale, &mut bytes).map(Cow::Owned),
        Written::EitherWay if has_base64 == has_plain => Err(format!(
            "{cell} may be a decimal as text or in Base64, and the record has no schema to say: {SEND_SCHEMAS}"
        )),
        Written::Plainly | Written::EitherWay => plain_text(cell),
    })?)
}
