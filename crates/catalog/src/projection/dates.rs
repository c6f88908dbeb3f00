//! A projection of the type `date`: times from a start to an end, a step apart, in a Java pattern.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike, Utc};
use regex::Regex;

/// Java's letters for year, month, day, hour, minute and second.
const LETTERS: &str = "yMdHms";
/// The unit of each of those.
const UNITS: [&str; 6] = ["YEARS", "MONTHS", "DAYS", "HOURS", "MINUTES", "SECONDS"];
const YEAR: usize = 0;

/// A pattern such as `yyyy/MM/dd`.
pub struct DateFormat {
    parts: Vec<Part>,
    /// With a group for each field.
    whole: Regex,
}

enum Part {
    Text(char),
    /// `index` is its place in [`LETTERS`].
    Field {
        index: usize,
        width: usize,
    },
}

impl DateFormat {
    /// `None` for a pattern with anything but numbers for the year and some of the next fields.
    pub fn new(pattern: &str) -> Option<Self> {
        let mut parts = Vec::new();
        let mut is_quoted = false;
        let mut rest = pattern.chars().peekable();
        while let Some(character) = rest.next() {
            if character == '\'' && rest.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !character.is_ascii_alphabetic() {
                parts.push(Part::Text(character));
            } else {
                let index = LETTERS.find(character)?;
                let width = 1 + std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                let widths = if index == YEAR { [2, 4] } else { [1, 2] };
                parts.push(
                    widths
                        .contains(&width)
                        .then_some(Part::Field { index, width })?,
                );
            }
        }
        let format = Self {
            whole: Regex::new(&format!("^{}$", regex_of(&parts, "("))).ok()?,
            parts,
        };
        let finest = format.fields().max()?;
        let has_no_gap = (0..finest).all(|index| format.fields().any(|field| field == index));
        has_no_gap.then_some(format)
    }

    /// What its texts match. It captures nothing.
    pub fn regex(&self) -> String {
        regex_of(&self.parts, "(?:")
    }

    pub fn spell(&self, time: NaiveDateTime) -> String {
        let year = time.year().unsigned_abs();
        let numbers = [
            year,
            time.month(),
            time.day(),
            time.hour(),
            time.minute(),
            time.second(),
        ];
        let spell = |part: &Part| match *part {
            Part::Text(character) => character.to_string(),
            Part::Field {
                index: YEAR,
                width: 2,
            } => format!("{:02}", year % 100),
            Part::Field { index, width } => format!("{:0width$}", numbers[index]),
        };
        self.parts.iter().map(spell).collect()
    }

    /// The start of the time that the text names. `None` unless it is spelled just so.
    pub fn parse(&self, text: &str) -> Option<NaiveDateTime> {
        let groups = self.whole.captures(text)?;
        let mut numbers = [0, 1, 1, 0, 0, 0];
        for (index, digits) in self.fields().zip(groups.iter().skip(1).flatten()) {
            let century = if index == YEAR && digits.len() == 2 {
                2000
            } else {
                0
            };
            numbers[index] = century + digits.as_str().parse::<u32>().ok()?;
        }
        let [year, month, day, hour, minute, second] = numbers;
        let time = NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?
            .and_hms_opt(hour, minute, second)?;
        (self.spell(time) == text).then_some(time)
    }

    /// The unit of its finest field.
    pub fn unit(&self) -> &'static str {
        UNITS[self.fields().max().unwrap_or(YEAR)]
    }

    fn fields(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().filter_map(|part| match part {
            Part::Field { index, .. } => Some(*index),
            Part::Text(_) => None,
        })
    }
}

fn regex_of(parts: &[Part], group: &str) -> String {
    let regex = |part: &Part| match part {
        Part::Text(character) => regex::escape(&character.to_string()),
        Part::Field { width: 1, .. } => format!("{group}[0-9]{{1,2}})"),
        Part::Field { width, .. } => format!("{group}[0-9]{{{width}}})"),
    };
    parts.iter().map(regex).collect()
}

/// A length of time. Months differ in their seconds.
#[derive(Clone, Copy)]
pub enum Span {
    Months(i64),
    Seconds(i64),
}

impl Span {
    pub fn new(count: u32, unit: &str) -> Option<Self> {
        let count = i64::from(count);
        Some(match unit.trim().to_uppercase().trim_end_matches('S') {
            "YEAR" => Self::Months(12 * count),
            "MONTH" => Self::Months(count),
            "WEEK" => Self::Seconds(7 * 86_400 * count),
            "DAY" => Self::Seconds(86_400 * count),
            "HOUR" => Self::Seconds(3600 * count),
            "MINUTE" => Self::Seconds(60 * count),
            "SECOND" => Self::Seconds(count),
            _ => return None,
        })
    }

    fn added(self, times: i64, time: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Seconds(count) => {
                time.checked_add_signed(TimeDelta::try_seconds(count.checked_mul(times)?)?)
            }
            Self::Months(count) => {
                let months = Months::new(count.checked_mul(times.abs())?.try_into().ok()?);
                if times < 0 {
                    return time.checked_sub_months(months);
                }
                time.checked_add_months(months)
            }
        }
    }

    /// How many of it lead from `start` to `time` or just past that.
    fn steps(self, start: NaiveDateTime, time: NaiveDateTime) -> i64 {
        let month = |time: NaiveDateTime| i64::from(time.year()) * 12 + i64::from(time.month0());
        let (distance, step) = match self {
            Self::Months(count) => (month(time) - month(start), count),
            Self::Seconds(count) => ((time - start).num_seconds(), count),
        };
        (distance + step - 1).div_euclid(step)
    }
}

pub struct Dates {
    pub format: DateFormat,
    pub start: NaiveDateTime,
    /// `None` for an end that moves with the present, and so reaches every time at last.
    end: Option<NaiveDateTime>,
    step: Span,
}

impl Dates {
    /// `None` if a bound is neither in the format, nor like `NOW-3YEARS`. The step must not be zero.
    pub fn new(format: DateFormat, (start, end): (&str, &str), step: Span) -> Option<Self> {
        let start = match from_now(start) {
            Some(time) => format.parse(&format.spell(time))?,
            None => format.parse(start)?,
        };
        let end = match from_now(end) {
            Some(_) => None,
            None => Some(format.parse(end)?),
        };
        Some(Self {
            format,
            start,
            end,
            step,
        })
    }

    /// Whether one of the steps is spelled so.
    pub fn contains(&self, text: &str) -> bool {
        let Some(time) = self.format.parse(text).filter(|time| *time >= self.start) else {
            return false;
        };
        let reached = self
            .step
            .added(self.step.steps(self.start, time), self.start);
        reached.is_some_and(|reached| {
            self.format.spell(reached) == text && self.end.is_none_or(|end| reached <= end)
        })
    }
}

/// Such as `NOW`, or `NOW - 3 YEARS`. Athena's present is in UTC.
fn from_now(bound: &str) -> Option<NaiveDateTime> {
    let now = Utc::now().naive_utc();
    let bound = bound.replace(char::is_whitespace, "").to_uppercase();
    let offset = bound.strip_prefix("NOW")?;
    let (sign, span) = match offset.split_at_checked(1) {
        Some(("+", span)) => (1, span),
        Some(("-", span)) => (-1, span),
        _ => return offset.is_empty().then_some(now),
    };
    let (count, unit) = span.split_at(span.find(|character: char| !character.is_ascii_digit())?);
    Span::new(count.parse().ok()?, unit)?.added(sign, now)
}
