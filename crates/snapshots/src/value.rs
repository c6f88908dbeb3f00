//! One bound or partition value, in a form that neither format owns.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, TimestampMillisecondType,
};
use keepone_values::WIDE_TIMESTAMP;
use keepone_values::wide_timestamp::{WideTimestampType, to_nanos};
use serde::{Deserialize, Serialize};

/// The most characters in a bound.
const LONGEST_BOUND: usize = 32;

/// Values of one type sort as their column does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Value {
    /// An integer, 0 or 1 for a boolean, a decimal's digits, or days or microseconds since 1970.
    #[serde(rename = "n")]
    Number(i128),
    #[serde(rename = "t")]
    Text(String),
}

impl Value {
    /// `None` for NULL, and for what has no such form.
    pub fn at(array: &dyn Array, row: usize) -> Option<Self> {
        if array.is_null(row) {
            return None;
        }
        let number: i128 = match array.data_type() {
            DataType::Utf8 => return Some(Self::Text(array.as_string::<i32>().value(row).into())),
            DataType::Boolean => array.as_boolean().value(row).into(),
            DataType::Int8 => array.as_primitive::<Int8Type>().value(row).into(),
            DataType::Int16 => array.as_primitive::<Int16Type>().value(row).into(),
            DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
            DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
            DataType::Date32 => array.as_primitive::<Date32Type>().value(row).into(),
            DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value(row),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                let micros = array.as_primitive::<TimestampMicrosecondType>().value(row);
                micros.into()
            }
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                let millis = array.as_primitive::<TimestampMillisecondType>().value(row);
                i128::from(millis) * 1000
            }
            &WIDE_TIMESTAMP => {
                let nanos = to_nanos(array.as_primitive::<WideTimestampType>().value(row));
                (nanos % 1000 == 0).then_some(nanos / 1000)?
            }
            _ => return None,
        };
        Some(Self::Number(number))
    }
}

/// Short bounds for text between these two. `None` where no short text is above the greater.
pub fn shortened(least: &str, greatest: &str) -> Option<(String, String)> {
    let lower = least.chars().take(LONGEST_BOUND).collect();
    let mut upper: Vec<char> = greatest.chars().take(LONGEST_BOUND + 1).collect();
    if upper.len() <= LONGEST_BOUND {
        return Some((lower, greatest.to_owned()));
    }
    // A prefix is below its text. With its last character raised, it is above.
    upper.pop();
    while let Some(last) = upper.pop() {
        if let Some(raised) = char::from_u32(u32::from(last) + 1) {
            upper.push(raised);
            return Some((lower, upper.into_iter().collect()));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_bounds_still_enclose_their_text() {
        let edges = ['a', '\u{7f}', 'é', '\u{d7ff}', '\u{ffff}', char::MAX];
        for edge in edges {
            for length in [1, LONGEST_BOUND - 1, LONGEST_BOUND, 100] {
                let text = format!("a{}", edge.to_string().repeat(length));
                let (lower, upper) = shortened(&text, &text).unwrap();
                assert!(lower <= text && text <= upper, "{text:?}");
                assert!(upper.chars().count() <= LONGEST_BOUND);
            }
        }
        assert_eq!(shortened("", &char::MAX.to_string().repeat(100)), None);
    }
}
