//! `--window`: which partitions are near enough to a batch's to be searched for its keys.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result, lock};
use keepone_options::{Reach, Window};
use keepone_values::iso::day_number;
use keepone_values::quoted;

use crate::columns::{list_names, position};

const HOUR: i128 = 3600;
const DAY: i128 = 24 * HOUR;

/// A window on one level of a table's partitions, around the values that a batch has there.
pub struct PartitionWindow {
    window: Window,
    pub level: usize,
    centres: Mutex<Centres>,
}

#[derive(Default)]
struct Centres {
    /// In seconds.
    times: BTreeSet<i128>,
    numbers: BTreeSet<i128>,
    has_null: bool,
    /// A row has left the level open, so its key may be anywhere.
    is_everywhere: bool,
}

/// A partition's value as a point in time.
struct Time {
    seconds: i128,
    is_date: bool,
}

impl PartitionWindow {
    pub fn new(window: &Window, columns: &[FieldRef]) -> Result<Self> {
        let Some(level) = position(columns, &window.column) else {
            let those = match columns {
                [] => "it has none".to_owned(),
                _ => format!("those are {}", list_names(columns)),
            };
            return Err(Error::refused(format_args!(
                "--window names {}, which is no partition column of the table; {those}",
                window.column
            )));
        };
        Ok(Self {
            window: window.clone(),
            level,
            centres: Mutex::default(),
        })
    }

    /// Takes in a value of the batch, or refuses one from which no distance can be measured.
    pub fn centre_on(&self, value: Option<&str>) -> Result<()> {
        let mut centres = lock(&self.centres);
        let Some(value) = value else {
            centres.has_null = true;
            return Ok(());
        };
        let (time, number) = (as_time(value), self.as_number(value));
        if time.is_none() && number.is_none() {
            let wanted = match self.window.reach {
                Reach::Number(_) => "whole number, date or time",
                _ => "date or time such as 2026-03-02, 20260302 or 2026-03-02-14",
            };
            return Err(Error::refused(format_args!(
                "--window '{}' cannot measure from {}, which is no {wanted}",
                self.window,
                quoted(value)
            ))
            .in_column(&self.window.column));
        }
        centres.times.extend(time.map(|time| time.seconds));
        centres.numbers.extend(number);
        Ok(())
    }

    /// For a batch row that does not say where its key is.
    pub fn open_fully(&self) {
        lock(&self.centres).is_everywhere = true;
    }

    /// Whether partitions with this value are searched.
    pub fn holds(&self, value: Option<&str>) -> bool {
        let centres = lock(&self.centres);
        let Some(value) = value.filter(|_| !centres.is_everywhere) else {
            return centres.has_null || centres.is_everywhere;
        };
        let is_near = |centres: &BTreeSet<i128>, around: Option<RangeInclusive<i128>>| {
            around.is_some_and(|around| centres.range(around).next().is_some())
        };
        is_near(&centres.times, self.times_around(value))
            || is_near(&centres.numbers, self.numbers_around(value))
    }

    fn times_around(&self, value: &str) -> Option<RangeInclusive<i128>> {
        let time = as_time(value)?;
        let reach = match self.window.reach {
            // The last event of one day and the first of the next are no hour apart.
            Reach::Hours(hours) if time.is_date => i128::from(hours.div_ceil(24)) * DAY,
            Reach::Hours(hours) => i128::from(hours) * HOUR,
            Reach::Days(days) => i128::from(days) * DAY,
            Reach::Number(days) => i128::from(days) * DAY,
            _ => return None,
        };
        Some(time.seconds - reach..=time.seconds + reach)
    }

    fn numbers_around(&self, value: &str) -> Option<RangeInclusive<i128>> {
        let (number, Reach::Number(reach)) = (self.as_number(value)?, self.window.reach) else {
            return None;
        };
        Some(number - i128::from(reach)..=number + i128::from(reach))
    }

    fn as_number(&self, value: &str) -> Option<i128> {
        let number = value
            .strip_suffix(".0")
            .unwrap_or(value)
            .parse::<i64>()
            .ok()?;
        matches!(self.window.reach, Reach::Number(_)).then_some(number.into())
    }
}

/// Reads the year, month and day, and then any of hour, minute and second, as folders spell them:
/// `2026-03-02`, `20260302`, `2026030214`, `2026-03-02-14` or `2026-03-02 14:30:00.5`.
fn as_time(value: &str) -> Option<Time> {
    let mut rest = value.strip_suffix('Z').unwrap_or(value);
    let mut fields = Vec::new();
    for width in [4, 2, 2, 2, 2, 2] {
        if rest.is_empty() {
            break;
        }
        if !fields.is_empty() {
            rest = rest
                .strip_prefix(['-', '/', '.', '_', ' ', 'T', ':'])
                .unwrap_or(rest);
        }
        let (digits, after) = rest.split_at_checked(width)?;
        fields.push(whole_number(digits)?);
        rest = after;
    }
    if !rest.is_empty() {
        whole_number(rest.strip_prefix('.')?)?;
    }

    let [year, month, day, clock @ ..] = &fields[..] else {
        return None;
    };
    let mut seconds = i128::from(day_number(*year, *month, *day)?) * DAY;
    for (&count, (unit, limit)) in clock.iter().zip([(HOUR, 24), (60, 60), (1, 60)]) {
        if count >= limit {
            return None;
        }
        seconds += i128::from(count) * unit;
    }
    Some(Time {
        seconds,
        is_date: clock.is_empty(),
    })
}

fn whole_number(digits: &str) -> Option<i64> {
    let is_digits = digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| is_digits)
}
