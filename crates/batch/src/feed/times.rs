//! Dates and times. PostgreSQL's infinities, and a time of 24 hours or more, are in no such type of
//! a table. A column of text takes them, and any other refuses them.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use keepone_base::BadValue;
use keepone_values::{cast_exact, type_name};

use super::encoding::{Cells, Target, each, texts};
use super::scalars::integer;
use super::scanner::{text_of, unquoted};
use crate::reader::Converted;

/// PostgreSQL's dates, from 4714 BC to the year 5874897.
const DAYS: RangeInclusive<i64> = -2_440_588..=2_145_042_905;
/// What the JDBC driver's infinities come to once they are cut to 32 bits, by either of Debezium's ways.
const INFINITE_DAYS: [i64; 2] = [-2_147_472_692, -622_191_234];
/// The driver's infinities as Debezium's timestamps: as they are, in the mode `connect`, and overflowed
/// in the mode `nanoseconds`.
const INFINITE_COUNTS: [(i64, i64); 3] = [
    (9_223_372_036_825_200_000, -9_223_372_036_832_400_000),
    (9_223_372_036_825_200, -9_223_372_036_832_400),
    (-29_575_808_000, 22_375_808_000),
];
/// And in the mode `isostring`, by the start of their text.
const INFINITE_TEXTS: [(&str, &str); 3] = [
    ("+294247-01-10T04:00:25", "-290308-12-21T19:59:27"),
    ("+292278994-08-16", "+292269055-12-02"),
    ("-5877611-06-21", "-5877611-06-22"),
];

pub fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

pub fn days(cells: &Cells, to: Target) -> Converted {
    let odd = |day| {
        (!DAYS.contains(&day)).then(|| infinity(INFINITE_DAYS.contains(&day) || day > 0).to_owned())
    };
    from_counts(cells, odd, to, |days| {
        let days = days.into_iter().map(|day| day.map(|day| day as i32));
        Arc::new(Date32Array::from_iter(days))
    })
}

pub fn since_epoch(cells: &Cells, unit: TimeUnit, to: Target) -> Converted {
    let odd = |count| as_infinity(count, unit).map(str::to_owned);
    from_counts(cells, odd, to, |counts| {
        labelled(counts, &DataType::Timestamp(unit, None))
    })
}

pub fn as_infinity(count: i64, unit: TimeUnit) -> Option<&'static str> {
    let [whole, in_millis, overflowed] = INFINITE_COUNTS;
    let own = match unit {
        TimeUnit::Millisecond => in_millis,
        TimeUnit::Nanosecond => overflowed,
        _ => whole,
    };
    let mut pairs = [whole, own, (i64::MAX, i64::MIN)].into_iter();
    let (late, _) = pairs.find(|&(late, early)| count == late || count == early)?;
    Some(infinity(count == late))
}

pub fn since_midnight(cells: &Cells, unit: TimeUnit, to: Target) -> Converted {
    let per_second = per_second(unit);
    let odd =
        |count| (!(0..86_400 * per_second).contains(&count)).then(|| long_time(count, per_second));
    from_counts(cells, odd, to, |counts| {
        let step = 1_000_000_000 / per_second;
        let nanos = counts
            .into_iter()
            .map(|count| count.map(|count| count * step));
        labelled(nanos.collect(), &DataType::Time64(TimeUnit::Nanosecond))
    })
}

pub fn iso_without_zone(cells: &Cells, own: &DataType, to: Target) -> Converted {
    let local = texts(cells, |cell| match unquoted(cell).strip_suffix('Z') {
        Some(local) => Ok(with_named_infinity(local).into()),
        None => text_of(cell),
    })?;
    from_text(&local, own, to)
}

fn with_named_infinity(iso: &str) -> &str {
    let mut pairs = INFINITE_TEXTS.into_iter();
    match pairs.find(|(late, early)| iso.starts_with(late) || iso.starts_with(early)) {
        Some((late, _)) => infinity(iso.starts_with(late)),
        None => iso,
    }
}

/// For ISO text that spells the type `own`.
pub fn from_text(texts: &ArrayRef, own: &DataType, to: Target) -> Converted {
    if to.is_text() {
        return to.take(texts.clone());
    }
    let values = cast_exact(texts, own).map_err(|bad_value| {
        match texts.as_string::<i32>().value(bad_value.row) {
            odd @ ("infinity" | "-infinity" | "24:00:00") => {
                only_text_holds(bad_value.row, odd, to)
            }
            _ => bad_value,
        }
    })?;
    to.take(values)
}

/// `odd` spells the counts that `build` has no value for.
fn from_counts(
    cells: &Cells,
    odd: impl Fn(i64) -> Option<String>,
    to: Target,
    build: impl FnOnce(Vec<Option<i64>>) -> ArrayRef,
) -> Converted {
    let mut counts = each(cells, integer)?;
    let mut odd_ones = Vec::new();
    for (row, count) in counts.iter_mut().enumerate() {
        if let Some(text) = count.and_then(&odd) {
            if !to.is_text() {
                return Err(only_text_holds(row, &text, to));
            }
            odd_ones.push((row, text));
            *count = None;
        }
    }
    let values = to.take(build(counts))?;
    if odd_ones.is_empty() {
        return Ok(values);
    }
    let mut texts = Vec::from_iter(
        values
            .as_string::<i32>()
            .iter()
            .map(|text| text.map(Cow::from)),
    );
    for (row, text) in odd_ones {
        texts[row] = Some(text.into());
    }
    Ok(Arc::new(StringArray::from_iter(texts)))
}

fn labelled(counts: Vec<Option<i64>>, data_type: &DataType) -> ArrayRef {
    cast(&Int64Array::from(counts), data_type).expect("the type is a count of 64 bits")
}

fn infinity(is_late: bool) -> &'static str {
    if is_late { "infinity" } else { "-infinity" }
}

/// MySQL's times reach from -838:59:59 to 838:59:59.
fn long_time(count: i64, per_second: i64) -> String {
    let sign = if count < 0 { "-" } else { "" };
    let (count, per_second) = (count.unsigned_abs(), per_second.unsigned_abs());
    let seconds = count / per_second;
    let nanos = count % per_second * (1_000_000_000 / per_second);
    let fraction = format!(".{nanos:09}");
    format!(
        "{sign}{:02}:{:02}:{:02}{}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        fraction.trim_end_matches(['0', '.'])
    )
}

fn only_text_holds(row: usize, text: &str, to: Target) -> BadValue {
    let reason = format!(
        "the type {} has no value {text}: a column that --schema declares as string keeps it",
        type_name(to.data_type())
    );
    BadValue { row, reason }
}
