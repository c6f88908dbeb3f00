//! Values as bytes that are equal, and sort, exactly as the values do.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, AsArray, MapArray, PrimitiveArray, UInt32Array, make_array,
    make_comparator,
};
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, Rows, SortField};
use keepone_base::Result;

use keepone_runtime::arrow_limit;
use keepone_table::ReadFor;

pub struct Encoder {
    converter: RowConverter,
    types: Vec<DataType>,
}

impl Encoder {
    /// NULL sorts lowest in either direction.
    pub fn new<'a>(
        types: impl IntoIterator<Item = &'a DataType>,
        descending: bool,
    ) -> Result<Self> {
        let types: Vec<DataType> = types
            .into_iter()
            .map(|data_type| ReadFor::Comparing.type_of(data_type).clone())
            .collect();
        let options = SortOptions {
            descending,
            nulls_first: true,
        };
        let fields = types
            .iter()
            .map(|data_type| SortField::new_with_options(data_type.clone(), options));
        Ok(Self {
            converter: RowConverter::new(fields.collect()).map_err(arrow_limit)?,
            types,
        })
    }

    /// Text may come as text or as bytes.
    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Encoded> {
        if self.types.is_empty() {
            return Ok(Encoded::NO_COLUMNS);
        }
        let prepare =
            |(column, data_type): (&ArrayRef, &DataType)| match (column.data_type(), data_type) {
                (DataType::Utf8, _) => cast(&cast(column, &DataType::Binary)?, data_type),
                (DataType::Binary, _) => cast(column, data_type),
                _ => normalise(column),
            };
        let columns = columns
            .iter()
            .zip(&self.types)
            .map(prepare)
            .collect::<Result<Vec<_>, _>>()
            .map_err(arrow_limit)?;
        Ok(Encoded(Some(
            self.converter
                .convert_columns(&columns)
                .map_err(arrow_limit)?,
        )))
    }

    /// The columns of rows that it has encoded. Text comes as bytes.
    pub fn decode<'a>(&self, rows: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let parser = self.converter.parser();
        let rows: Vec<&[u8]> = rows.collect();
        self.converter
            .convert_rows(rows.iter().map(|row| parser.parse(row)))
            .map_err(arrow_limit)
    }
}

/// With no columns, every row is empty.
pub struct Encoded(Option<Rows>);

impl Encoded {
    pub const NO_COLUMNS: Self = Self(None);

    pub fn row(&self, row: usize) -> &[u8] {
        self.0.as_ref().map_or(&[], |rows| rows.row(row).data())
    }
}

/// One NaN, above every number, one zero, and one order of a map's entries, at any depth.
pub fn normalise(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    type Half = <Float16Type as ArrowPrimitiveType>::Native;
    Ok(match array.data_type() {
        DataType::Float16 => normalise_floats::<Float16Type>(array, Half::NAN),
        DataType::Float32 => normalise_floats::<Float32Type>(array, f32::from_bits(0x7fc0_0000)),
        DataType::Float64 => {
            normalise_floats::<Float64Type>(array, f64::from_bits(0x7ff8_0000_0000_0000))
        }
        data_type if data_type.is_nested() => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(normalise(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_, ArrowError>>()?;
            let normal = make_array(data.into_builder().child_data(children).build()?);
            normal
                .as_map_opt()
                .map_or_else(|| Ok(normal.clone()), sort_entries)?
        }
        _ => array.clone(),
    })
}

fn normalise_floats<T: ArrowPrimitiveType>(array: &ArrayRef, nan: T::Native) -> ArrayRef {
    let zero = T::Native::ZERO;
    let normal: PrimitiveArray<T> =
        array
            .as_primitive::<T>()
            .unary(|value| match value.partial_cmp(&zero) {
                None => nan,
                Some(std::cmp::Ordering::Equal) => zero,
                Some(_) => value,
            });
    Arc::new(normal)
}

fn sort_entries(maps: &MapArray) -> Result<ArrayRef, ArrowError> {
    let (entries_field, offsets, entries, nulls, sorted) = maps.clone().into_parts();
    let compare = make_comparator(maps.keys(), maps.keys(), SortOptions::default())?;
    let mut order: Vec<u32> = (0..entries.len() as u32).collect();
    for ends in offsets.windows(2) {
        order[ends[0] as usize..ends[1] as usize].sort_by(|&a, &b| compare(a as usize, b as usize));
    }
    let entries = take(&entries, &UInt32Array::from(order), None)?
        .as_struct()
        .clone();
    Ok(Arc::new(MapArray::try_new(
        entries_field,
        offsets,
        entries,
        nulls,
        sorted,
    )?))
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Builder, MapBuilder, StringBuilder};

    use super::*;

    #[test]
    fn maps_compare_by_value() {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), Float64Builder::new());
        for entries in [
            [("a", 0.0), ("b", f64::NAN)],
            [("b", -f64::NAN), ("a", -0.0)],
            [("b", 0.0), ("a", f64::NAN)],
        ] {
            for (key, value) in entries {
                maps.keys().append_value(key);
                maps.values().append_value(value);
            }
            maps.append(true).unwrap();
        }
        let maps: ArrayRef = Arc::new(maps.finish());
        let encoded = Encoder::new([maps.data_type()], false)
            .unwrap()
            .encode(&[maps])
            .unwrap();
        assert_eq!(encoded.row(0), encoded.row(1));
        assert_ne!(encoded.row(0), encoded.row(2));
    }
}
