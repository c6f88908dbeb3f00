use arrow::datatypes::DataType;
use keepone_format::Bounds;
use keepone_values::Meaning;

use crate::convert::{Hybrid, to_arrow};
use crate::extent::{Extent, Order, widen};
use crate::metadata::{Footer, Statistics};
use crate::pages::Chunk;
use crate::schema::{Leaf, Shape};
use crate::values::{ValuesBuilder, Width};

pub fn of(file: &Footer, row_group: usize, column: usize) -> Option<Bounds> {
    if !file.description.origin.has_true_statistics() {
        return None;
    }
    let node = file
        .description
        .schema
        .columns
        .get(column)
        .filter(|node| matches!(node.shape, Shape::Leaf))?;
    // Another file of the table may count in another unit.
    if Meaning::of(&node.field).counts_units() {
        return None;
    }
    let chunk = Chunk::new(file, row_group, node.leaves.start).ok()?;
    let (leaf, summary) = (chunk.leaf, chunk.statistics()?.summary);
    // A float's bounds say nothing of NaN.
    let Extent::Known { min, max } = summary.extent else {
        return None;
    };
    let whole = |bound: &[u8]| [Width::Prefixed, Width::Fixed(bound.len())].contains(&leaf.width);
    if leaf.order == Order::Float || !whole(&min) || !whole(&max) || !keeps_order(leaf, &min, &max)
    {
        return None;
    }
    let mut values = ValuesBuilder::new(leaf.width.bare());
    values.push(&min);
    values.push(&max);
    let range = to_arrow(leaf, &values.finish().ok()?, None).ok()?;
    Some(Bounds {
        range,
        may_hold_null: leaf.max_def > 0 && summary.nulls != Some(0),
    })
}

/// Of a column that is not nested, if its writer is to be trusted.
pub fn statistics(file: &Footer, row_group: usize, column: usize) -> Option<Statistics> {
    let node = file.description.schema.columns.get(column)?;
    if !file.description.origin.has_true_statistics() || !matches!(node.shape, Shape::Leaf) {
        return None;
    }
    Chunk::new(file, row_group, node.leaves.start)
        .ok()?
        .statistics()
}

/// Whether stored values between these keep their order when they are read.
fn keeps_order(leaf: &Leaf, min: &[u8], max: &[u8]) -> bool {
    let within = |low: i64, high: i64| {
        [min, max]
            .iter()
            .all(|bound| (low..=high).contains(&widen(bound)))
    };
    match (&leaf.data_type, leaf.calendar) {
        (DataType::Int8, _) => within(i8::MIN.into(), i8::MAX.into()),
        (DataType::Int16, _) => within(i16::MIN.into(), i16::MAX.into()),
        (DataType::UInt8, _) => within(0, u8::MAX.into()),
        (DataType::UInt16, _) => within(0, u16::MAX.into()),
        (DataType::Timestamp(unit, _), Some(_)) => {
            !Hybrid::may_shift(i128::from(widen(min)) * Hybrid::nanos_in(*unit))
        }
        _ => true,
    }
}
