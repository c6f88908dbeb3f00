//! Values as bytes that outlast a run: they depend on no version of Arrow, and stay the same when
//! their column gets a wider type. They are a part of the state format.
//!
//! A row is its values, one after the other. NULL is a zero, and any other value is a one and then
//! its bytes behind their length. Those are a number's decimal digits, without needless zeros, or
//! text as it is. A time is a number of nanoseconds, a date one of days, and a boolean 0 or 1.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, Float32Array, Float64Array,
    PrimitiveArray, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal128Type, DecimalType, Float32Type, Float64Type, Int64Type, TimeUnit,
};
use keepone_base::{Error, Result};
use keepone_runtime::arrow_limit;
use keepone_values::wide_timestamp::{WideTimestampType, from_nanos, to_nanos};
use keepone_values::{WIDE_TIMESTAMP, cast_exact, instants::is_timestamp};

use crate::packing::{put_bytes, take_bytes};

const TIME_OF_DAY: DataType = DataType::Time64(TimeUnit::Nanosecond);

/// Types of one kind give equal values the same bytes. `None` for a type that has no portable form.
pub fn kind_of(data_type: &DataType) -> Option<&'static str> {
    Some(match data_type {
        DataType::Date32 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Boolean => "boolean",
        other if is_timestamp(other) => "timestamp",
        other if other.is_nested() => return None,
        _ => "number or text",
    })
}

/// The portable form of each of `rows` rows.
pub fn encode(columns: &[ArrayRef], rows: usize) -> Result<BinaryArray> {
    let spelled: Vec<BinaryArray> = columns.iter().map(spell).collect::<Result<_>>()?;
    let mut encoded = BinaryBuilder::with_capacity(rows, 16 * rows);
    let mut bytes = Vec::new();
    for row in 0..rows {
        bytes.clear();
        for column in &spelled {
            put_value(&mut bytes, column.is_valid(row).then(|| column.value(row)));
        }
        encoded.append_value(&bytes);
    }
    Ok(encoded.finish())
}

pub fn put_value(out: &mut Vec<u8>, value: Option<&[u8]>) {
    out.push(value.is_some().into());
    if let Some(value) = value {
        put_bytes(out, value);
    }
}

/// The columns of these rows. Text comes as bytes.
pub fn decode<'a>(
    rows: &[&[u8]],
    types: impl Iterator<Item = &'a DataType>,
) -> Result<Vec<ArrayRef>> {
    let mut rests = rows.to_vec();
    let next_value = |rest: &mut &'_ [u8]| -> Option<Vec<u8>> {
        let is_present = *rest.split_off_first()? == 1;
        is_present.then(|| take_bytes(rest))?.map(<[u8]>::to_vec)
    };
    let next_column = |data_type| {
        let spelled: BinaryArray = rests.iter_mut().map(next_value).collect();
        read(spelled, data_type)
    };
    types.map(next_column).collect()
}

/// The bytes of each value.
fn spell(values: &ArrayRef) -> Result<BinaryArray> {
    let as_type = |data_type: &DataType| cast(values, data_type).map_err(arrow_limit);
    let whole_numbers = |values: &ArrayRef| {
        let numbers = cast(values, &DataType::Int64).map_err(arrow_limit)?;
        Ok(print(numbers.as_primitive::<Int64Type>().iter()))
    };
    // Adding zero turns -0 into 0.
    match values.data_type() {
        DataType::Float16 | DataType::Float32 => {
            let floats = as_type(&DataType::Float32)?;
            let floats = floats.as_primitive::<Float32Type>().iter();
            Ok(print(floats.map(|value| Some(value? + 0.0))))
        }
        DataType::Float64 => {
            let floats = values.as_primitive::<Float64Type>().iter();
            Ok(print(floats.map(|value| Some(value? + 0.0))))
        }
        &DataType::Decimal128(_, scale) => {
            let decimals = values.as_primitive::<Decimal128Type>().iter();
            Ok(print(decimals.map(|value| Some(shortest(value?, scale)))))
        }
        DataType::UInt64 => spell(&as_type(&DataType::Decimal128(20, 0))?),
        DataType::Time32(_) | DataType::Time64(_) => whole_numbers(&as_type(&TIME_OF_DAY)?),
        DataType::Boolean | DataType::Date32 => whole_numbers(values),
        other if other.is_integer() => whole_numbers(values),
        other if is_timestamp(other) => {
            let wide = cast_exact(values, &WIDE_TIMESTAMP).map_err(|bad| unfit(bad.reason))?;
            let times = wide.as_primitive::<WideTimestampType>().iter();
            Ok(print(times.map(|time| time.map(to_nanos))))
        }
        _ => Ok(as_type(&DataType::Binary)?.as_binary().clone()),
    }
}

fn print(values: impl Iterator<Item = Option<impl std::fmt::Display>>) -> BinaryArray {
    let mut printed = BinaryBuilder::new();
    for value in values {
        match value {
            Some(value) => {
                write!(printed, "{value}").expect("a builder takes any bytes");
                printed.append_value([]);
            }
            None => printed.append_null(),
        }
    }
    printed.finish()
}

/// A decimal without zeros at the end of its fraction.
fn shortest(mut unscaled: i128, mut scale: i8) -> String {
    while scale > 0 && unscaled % 10 == 0 {
        unscaled /= 10;
        scale -= 1;
    }
    Decimal128Type::format_decimal(unscaled, Decimal128Type::MAX_PRECISION, scale)
}

/// Undoes [`spell`].
fn read(spelled: BinaryArray, data_type: &DataType) -> Result<ArrayRef> {
    let convert = |values: &dyn Array, to: &DataType| cast(values, to).map_err(arrow_limit);
    let exactly = |values: ArrayRef, to| cast_exact(&values, to).map_err(|bad| unfit(bad.reason));
    let whole_numbers = || -> Result<PrimitiveArray<Int64Type>> { parse(&spelled, Some) };
    match data_type {
        DataType::Utf8 | DataType::Binary => convert(&spelled, &DataType::BinaryView),
        DataType::FixedSizeBinary(_) => convert(&spelled, data_type),
        DataType::Float16 | DataType::Float32 => {
            convert(&parse::<f32, _, Float32Array>(&spelled, Some)?, data_type)
        }
        DataType::Float64 => Ok(Arc::new(parse::<f64, _, Float64Array>(&spelled, Some)?)),
        DataType::Boolean | DataType::Date32 => convert(&whole_numbers()?, data_type),
        DataType::Time32(_) | DataType::Time64(_) => {
            exactly(convert(&whole_numbers()?, &TIME_OF_DAY)?, data_type)
        }
        other if is_timestamp(other) => {
            let times: PrimitiveArray<WideTimestampType> = parse(&spelled, from_nanos)?;
            exactly(Arc::new(times), data_type)
        }
        _ => {
            let digits = StringArray::try_from_binary(spelled).map_err(unfit)?;
            exactly(Arc::new(digits), data_type)
        }
    }
}

/// Reads each value as a number, of which `convert` makes the array's value.
fn parse<N: std::str::FromStr, V, A: FromIterator<Option<V>>>(
    spelled: &BinaryArray,
    convert: impl Fn(N) -> Option<V>,
) -> Result<A> {
    let parse_one = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let value = text.parse().ok().and_then(&convert);
        value.ok_or_else(|| unfit(format_args!("{text:?} is no number")))
    };
    let values = spelled.iter();
    values
        .map(|value| value.map(parse_one).transpose())
        .collect()
}

fn unfit(reason: impl std::fmt::Display) -> Error {
    Error::refused(format_args!(
        "a remembered order value does not fit its column ({reason}); \
         `keepone set --unset remember-deletes` forgets them all"
    ))
}

#[cfg(test)]
mod tests {
    use arrow::array::{
        BooleanArray, Date32Array, Decimal128Array, Int16Array, Time32SecondArray,
        TimestampMillisecondArray, UInt64Array,
    };

    use super::*;

    fn encoded(values: &ArrayRef) -> BinaryArray {
        encode(std::slice::from_ref(values), values.len()).unwrap()
    }

    #[test]
    fn a_value_keeps_its_bytes_in_every_wider_type() {
        let narrow: ArrayRef = Arc::new(Int16Array::from(vec![Some(-120), None, Some(0)]));
        let expected = BinaryArray::from_vec(vec![b"\x01\x04-120", b"\0", b"\x01\x010"]);
        for wider in [
            DataType::Int64,
            DataType::Decimal128(9, 2),
            DataType::Float64,
        ] {
            assert_eq!(encoded(&cast(&narrow, &wider).unwrap()), expected);
        }
        let millis: ArrayRef = Arc::new(TimestampMillisecondArray::from(vec![-1]));
        assert_eq!(encoded(&millis).value(0), b"\x01\x08-1000000");
    }

    #[test]
    fn every_value_comes_back() {
        let decimals = Decimal128Array::from(vec![-50, 1200]).with_precision_and_scale(38, 2);
        let columns: [ArrayRef; 7] = [
            Arc::new(decimals.unwrap()),
            Arc::new(UInt64Array::from(vec![Some(u64::MAX), None])),
            Arc::new(Float64Array::from(vec![f64::MIN_POSITIVE, f64::INFINITY])),
            Arc::new(BooleanArray::from(vec![true, false])),
            Arc::new(Date32Array::from(vec![-800_000, 3_000_000])),
            Arc::new(Time32SecondArray::from(vec![0, 86_399])),
            Arc::new(
                TimestampMillisecondArray::from(vec![-1, 253_402_300_799_999]).with_timezone("UTC"),
            ),
        ];
        let rows = encode(&columns, 2).unwrap();
        let types = columns.iter().map(|column| column.data_type());
        assert_eq!(
            decode(&[rows.value(0), rows.value(1)], types).unwrap(),
            columns
        );
    }
}
