//! What the values of a column show of its type, where the records do not name one.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;
use keepone_values::iso::parse_moment;
use keepone_values::list_of;

use super::decimals;
use super::encoding::Encoding;
use super::scalars::base64_into;
use super::scanner::{items_of, unquoted};

/// The years 1990 to 2069, in days since 1970.
const LIKELY_DAYS: RangeInclusive<i64> = 7_305..=36_524;
/// From 1973 on, in milliseconds since 1970.
const SMALLEST_LIKELY_TIMESTAMP: u64 = 100_000_000_000;

/// The kinds of value that a column has had, as a set.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sighting(u32);

const BOOLEAN: u32 = 1;
const FRACTION: u32 = 1 << 1;
const INSTANT: u32 = 1 << 2;
const OBJECT: u32 = 1 << 3;
const SCALED_DECIMAL: u32 = 1 << 4;
/// The others then describe its items.
const LIST: u32 = 1 << 5;

const TEXT: u32 = 1 << 6;
/// A string that is valid Base64, but reads as a word, like `paid`.
const WORD: u32 = 1 << 7;
const BASE64: u32 = 1 << 8;
const STRINGS: u32 = TEXT | WORD | BASE64 | INSTANT;

const INTEGER: u32 = 1 << 9;
const PAST_8_BITS: u32 = 1 << 10;
const PAST_16_BITS: u32 = 1 << 11;
const PAST_32_BITS: u32 = 1 << 12;
const PAST_64_BITS: u32 = 1 << 13;
const LIKE_A_TIME: u32 = 1 << 14;
const UNLIKE_A_TIME: u32 = 1 << 15;
const PAST_A_THOUSAND: u32 = 1 << 16;
const INTEGERS: u32 = INTEGER
    | PAST_8_BITS
    | PAST_16_BITS
    | PAST_32_BITS
    | PAST_64_BITS
    | LIKE_A_TIME
    | UNLIKE_A_TIME
    | PAST_A_THOUSAND;

impl Sighting {
    /// With one more value, given as its JSON.
    pub fn with(self, value: &str) -> Self {
        if !value.starts_with('[') {
            return Self(self.0 | self.kinds_of(value));
        }
        let items = items_of(value).unwrap_or_default().into_iter();
        Self(items.fold(self.0 | LIST, |kinds, item| kinds | self.kinds_of(item)))
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn has(self, kinds: u32) -> bool {
        self.0 & kinds != 0
    }

    fn has_only(self, kinds: u32) -> bool {
        self.0 & !(kinds | LIST) == 0
    }

    fn kinds_of(self, value: &str) -> u32 {
        match value.as_bytes() {
            [b'n', ..] | b"\"\"" => 0,
            [b't' | b'f', ..] => BOOLEAN,
            [b'"', ..] if self.has(TEXT) => TEXT,
            [b'"', ..] => kind_of_string(value),
            [b'{', ..] if decimals::spell_with_own_scale(value).is_ok() => SCALED_DECIMAL,
            [b'{' | b'[', ..] => OBJECT,
            _ => kinds_of_number(value),
        }
    }

    /// The type of a new column. `Null` if there was no value.
    pub fn data_type(self) -> DataType {
        let data_type = match self {
            _ if self.has_only(0) => return DataType::Null,
            _ if self.has_only(BOOLEAN) => DataType::Boolean,
            _ if self.has_only(INSTANT) => Encoding::instant_type(),
            _ if self.has_only(SCALED_DECIMAL) => decimals::ANY_SCALE,
            _ if self.has_only(INTEGERS) && self.has(PAST_64_BITS) => DataType::Decimal128(38, 0),
            _ if self.has_only(INTEGERS) => DataType::Int64,
            _ if self.has_only(INTEGERS | FRACTION) => DataType::Float64,
            _ => DataType::Utf8,
        };
        self.in_list(data_type)
    }

    /// The narrowest type for its integers, which is what `--widen` must make room for.
    pub fn integer_type(self) -> DataType {
        self.in_list(match self {
            _ if !self.has(INTEGER) => return DataType::Null,
            _ if self.has(PAST_64_BITS) => DataType::Decimal128(38, 0),
            _ if self.has(PAST_32_BITS) => DataType::Int64,
            _ if self.has(PAST_16_BITS) => DataType::Int32,
            _ if self.has(PAST_8_BITS) => DataType::Int16,
            _ => DataType::Int8,
        })
    }

    fn in_list(self, item: DataType) -> DataType {
        if self.has(LIST) {
            list_of(item, true)
        } else {
            item
        }
    }

    /// What a column of Debezium's may stand for, besides what it looks like.
    pub fn other_meaning(self, name: &str, is_key: bool) -> Option<&'static str> {
        let by_values = self.has(LIKE_A_TIME) && !self.has(UNLIKE_A_TIME) && !is_key;
        let by_name = self.has(PAST_A_THOUSAND) && is_named_like_a_time(name);
        if self.has_only(INTEGERS) && (by_values || by_name) {
            return Some("numbers, or dates or times counted from 1970");
        }
        let is_encoded = self.has(BASE64) && self.has_only(STRINGS & !TEXT & !INSTANT);
        is_encoded.then_some("text, or decimals or bytes in Base64")
    }
}

fn kind_of_string(value: &str) -> u32 {
    let text = unquoted(value);
    if text.len().is_multiple_of(4) && text.bytes().all(|byte| byte.is_ascii_lowercase()) {
        WORD
    } else if text.ends_with('Z') && parse_moment(text).is_some_and(|moment| moment.has_time) {
        INSTANT
    } else if base64_into(value, &mut Vec::new()).is_ok() && !is_uuid(text) {
        BASE64
    } else {
        TEXT
    }
}

/// With its dashes, it is valid in the alphabet for URLs.
fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn kinds_of_number(value: &str) -> u32 {
    let Ok(integer) = value.parse::<i64>() else {
        return match value.parse::<i128>() {
            Ok(_) => INTEGER | PAST_64_BITS | UNLIKE_A_TIME,
            Err(_) => FRACTION,
        };
    };
    let size = integer.unsigned_abs();
    let is_like_a_time = LIKELY_DAYS.contains(&integer) || size >= SMALLEST_LIKELY_TIMESTAMP;
    let kinds = [
        (i8::try_from(integer).is_err(), PAST_8_BITS),
        (i16::try_from(integer).is_err(), PAST_16_BITS),
        (i32::try_from(integer).is_err(), PAST_32_BITS),
        (size > 1000, PAST_A_THOUSAND),
        (is_like_a_time, LIKE_A_TIME),
        // A delete has 0 for any date.
        (!is_like_a_time && integer != 0, UNLIKE_A_TIME),
    ];
    let seen = kinds.into_iter().filter(|(is_so, _)| *is_so);
    seen.fold(INTEGER, |all, (_, kind)| all | kind)
}

pub fn is_named_like_a_time(name: &str) -> bool {
    const WORDS: [&str; 9] = [
        "at", "on", "day", "dt", "ts", "dob", "born", "since", "until",
    ];
    const ENDINGS: [&str; 5] = ["date", "time", "timestamp", "birthday", "birth"];
    let is_camel_case = name.ends_with("At") || name.ends_with("On");
    let name = name.to_lowercase();
    let last_word = name.rsplit('_').next().unwrap_or_default();
    is_camel_case || WORDS.contains(&last_word) || ENDINGS.iter().any(|end| name.ends_with(end))
}
