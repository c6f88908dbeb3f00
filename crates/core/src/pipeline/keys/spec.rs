//! A rule, resolved against a table's columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use keepone_base::{Error, Result};
use keepone_options::{Keep, NullKeys, Rule};
use keepone_runtime::arrow_limit;
use keepone_table::{ColumnId, Columns, OpenTable, ReadFor};

use super::comparable::{Encoded, Encoder};
use super::order::OrderSpec;
use super::versions::VersionSpec;

/// Which columns make rows one row, and which choose the winner among them.
pub struct KeySpec {
    /// The key's data columns, sorted by name so that their hash does not depend on how they were
    /// listed. Its partition columns are compared through a partition's scope.
    pub columns: Vec<ColumnId>,
    pub order: OrderSpec,
    /// Under `--scd2`.
    pub versions: Option<VersionSpec>,
    pub whole_row: bool,
    pub keep: Keep,
    pub null_keys: NullKeys,
    /// For each of `columns`, whether it is a `char(n)`.
    is_padded: Vec<bool>,
    encoder: Encoder,
}

impl KeySpec {
    /// Refuses a rule that names a column which the table lacks.
    pub fn new(rule: &Rule, table: &OpenTable, columns: &Columns) -> Result<Self> {
        rule.require_key()?;
        let mut key: Vec<ColumnId> = match rule.key_columns() {
            Some([]) => return Err(Error::refused("--key names no column")),
            Some(names) => columns.resolve_all("--key", names)?,
            None => columns.data_ids().collect(),
        };
        key.retain(|&column| columns.partition_level(column).is_none());
        key.sort_by_key(|&column| columns[column].name().to_lowercase());
        key.dedup();

        let fields = || key.iter().map(|&column| &columns[column]);
        // A row of nothing but NULLs is a row like any other.
        let null_keys = if rule.is_whole_row() {
            NullKeys::Equal
        } else {
            rule.null_key_policy()
        };
        let order = OrderSpec::new(rule, table, columns)?;
        let versions = |end| VersionSpec::new(end, &key, &order, columns);
        Ok(Self {
            versions: rule.end_column().map(versions).transpose()?,
            order,
            whole_row: rule.is_whole_row(),
            keep: rule.tie_break(),
            null_keys,
            is_padded: fields()
                .map(|field| table.is_padded(field.name()))
                .collect(),
            encoder: Encoder::new(fields().map(|field| field.data_type()), false)?,
            columns: key,
        })
    }

    /// For a plan that compares no rows.
    pub fn none() -> Self {
        Self {
            columns: Vec::new(),
            order: OrderSpec::default(),
            versions: None,
            whole_row: false,
            keep: Keep::default(),
            null_keys: NullKeys::default(),
            is_padded: Vec::new(),
            encoder: Encoder::new([], false).expect("no columns are always comparable"),
        }
    }

    /// How to read stored keys. Whole rows are judged only where one would be removed, so that a
    /// stray field elsewhere does not stop the run.
    pub fn read_for(&self) -> ReadFor {
        if self.whole_row {
            ReadFor::Comparing
        } else {
            ReadFor::Competing
        }
    }

    /// The values of `columns` as they are hashed and encoded: a `char(n)` loses its padding.
    pub fn comparable(&self, mut keys: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        for (values, &is_padded) in keys.iter_mut().zip(&self.is_padded) {
            if is_padded {
                *values = unpadded(values)?;
            }
        }
        Ok(keys)
    }

    /// Comparable keys as bytes that are equal exactly when the keys are.
    pub fn encode(&self, keys: &[ArrayRef]) -> Result<Encoded> {
        self.encoder.encode(keys)
    }

    /// The rows whose key columns are all NULL. `None` if there is none, or if they are simply one key.
    pub fn keyless(&self, keys: &[ArrayRef]) -> Option<BooleanBuffer> {
        if self.null_keys == NullKeys::Equal {
            return None;
        }
        let mut all_null: Option<BooleanBuffer> = None;
        for values in keys {
            let is_null = !values.logical_nulls()?.inner();
            all_null = Some(match all_null {
                Some(so_far) => &so_far & &is_null,
                None => is_null,
            });
        }
        all_null.filter(|rows| rows.count_set_bits() > 0)
    }

    /// What to say of a row that has no key.
    pub fn keyless_refusal(&self, columns: &Columns) -> Error {
        let name = |&column: &ColumnId| columns[column].name().as_str();
        let names: Vec<&str> = self.columns.iter().map(name).collect();
        Error::refused(format_args!(
            "the key ({}) is NULL; --null-keys keep keeps every such row, --null-keys equal makes them one key, \
             and --drop-when can discard them",
            names.join(", ")
        ))
    }
}

/// Text as bytes, without the spaces that Hive and Spark put at the end of a `char(n)`.
pub fn unpadded(values: &ArrayRef) -> Result<ArrayRef> {
    fn trim(mut bytes: &[u8]) -> &[u8] {
        while let [rest @ .., b' '] = bytes {
            bytes = rest;
        }
        bytes
    }
    let bytes = cast(values, &DataType::Binary).map_err(arrow_limit)?;
    let trimmed = bytes.as_binary::<i32>().iter().map(|value| value.map(trim));
    Ok(Arc::new(trimmed.collect::<BinaryViewArray>()))
}
