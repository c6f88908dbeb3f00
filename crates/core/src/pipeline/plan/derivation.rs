//! `--derive`, bound to a batch's columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use keepone_base::Result;
use keepone_options::expression::Bound;
use keepone_table::columns::position;

use super::expressions::Expressions;

/// One `--derive`.
pub struct Derivation {
    pub expression: Bound,
    /// The indices of the columns that it reads.
    pub inputs: Vec<usize>,
    /// The index of the column that it replaces, or the next free one.
    pub index: usize,
    /// The batch's columns once this one is in its place.
    pub schema: SchemaRef,
}

impl Derivation {
    /// A derived column is absent where it is NULL for want of a column that it reads.
    pub fn absent_rows(
        &self,
        values: &ArrayRef,
        absent: &[Option<BooleanBuffer>],
    ) -> Option<BooleanBuffer> {
        let of_inputs = self
            .inputs
            .iter()
            .filter_map(|&input| absent[input].clone());
        let lacks_an_input = of_inputs.reduce(|a, b| &a | &b)?;
        Some(&lacks_an_input & &!values.logical_nulls()?.inner())
    }
}

/// Each derivation sees the columns of those before it.
pub fn bind_derivations(expressions: &Expressions, batch: &SchemaRef) -> Result<Vec<Derivation>> {
    let mut schema = batch.clone();
    let mut derivations = Vec::new();
    for (name, expression) in &expressions.derive {
        let inputs = expression
            .columns()
            .iter()
            .filter_map(|name| position(schema.fields(), name))
            .collect();
        let expression = expression.bind(&schema)?;
        let mut fields = schema.fields().to_vec();
        let index = position(&fields, name).unwrap_or(fields.len());
        replace_or_push(&mut fields, index, Arc::new(expression.field(name)));
        schema = Arc::new(Schema::new(fields));
        derivations.push(Derivation {
            expression,
            inputs,
            index,
            schema: schema.clone(),
        });
    }
    Ok(derivations)
}

pub fn replace_or_push<T>(items: &mut Vec<T>, index: usize, item: T) {
    match items.get_mut(index) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}
