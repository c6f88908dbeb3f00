//! The table that a script changes. Every piece of SQL here speaks of a row of it called `t`.

use std::cell::Cell;

use arrow::datatypes::{DataType, FieldRef, Schema};
use keepone_base::{Error, Result};
use keepone_options::TableFormat;
use keepone_options::expression::{Engine, Expression};
use keepone_table::Columns;
use keepone_table::columns::position;
use keepone_values::Zone;

use crate::described::Described;
use crate::names::{OWN_PREFIX, TableName, quote};
use crate::options::Dialect;

pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct Target {
    pub name: TableName,
    pub dialect: Dialect,
    pub format: Option<TableFormat>,
    pub zone: Zone,
    pub columns: Columns,
    /// Each column's name, quoted.
    pub names: Vec<String>,
    /// Whether any expression printed so far needs the engine to be in the table's time zone.
    pub depends_on_zone: Cell<bool>,
}

impl Target {
    pub fn new(
        Described {
            name,
            columns,
            format,
            zone,
            ..
        }: Described,
        dialect: Dialect,
    ) -> Result<Self> {
        if columns.data_count == 0 {
            return Err(Error::refused(
                "every column is a partition column, which leaves nothing for the table's files",
            ));
        }
        if let Some(nested) = columns
            .partition()
            .iter()
            .find(|column| column.data_type().is_nested())
        {
            return Err(Error::refused(format_args!(
                "column {} is nested, so it cannot name a partition",
                nested.name()
            )));
        }
        let names = columns
            .fields
            .iter()
            .map(|column| column_name(column.name()))
            .collect::<Result<_>>()?;
        Ok(Self {
            name,
            dialect,
            format,
            zone,
            columns,
            names,
            depends_on_zone: Cell::new(false),
        })
    }

    /// The positions of all its columns.
    pub fn all(&self) -> Vec<usize> {
        (0..self.names.len()).collect()
    }

    /// The positions of its partition columns, which come last.
    pub fn partition(&self) -> Vec<usize> {
        (self.columns.data_count..self.names.len()).collect()
    }

    pub fn name_of(&self, column: usize) -> &str {
        self.columns.fields[column].name()
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        self.columns.fields[column].data_type()
    }

    pub fn may_be_text_partition(&self, column: usize) -> bool {
        column >= self.columns.data_count
            && matches!(self.data_type(column), DataType::Utf8 | DataType::Null)
    }

    /// The partition columns whose folder names Spark may have to cast.
    pub fn cast_by_spark(&self) -> Vec<usize> {
        let is_cast = |column: &usize| {
            self.dialect == Dialect::Spark && *self.data_type(*column) != DataType::Utf8
        };
        self.partition().into_iter().filter(is_cast).collect()
    }

    pub fn value(&self, column: usize) -> String {
        format!("t.{}", self.names[column])
    }

    /// The same in the table itself, where Hive's readers, in Spark too, give a text partition's NULL as its folder's name.
    pub fn stored_value(&self, column: usize) -> String {
        let value = self.value(column);
        if !self.may_be_text_partition(column) {
            return value;
        }
        format!("if(CAST({value} AS string) = '{NULL_PARTITION}', NULL, {value})")
    }

    /// An expression over the table's columns. `value` writes the column at a position.
    pub fn print(
        &self,
        expression: &Expression,
        value: impl Fn(usize) -> String,
    ) -> Result<String> {
        let values: Vec<String> = self.all().into_iter().map(value).collect();
        self.print_over(expression, &self.columns.fields, &values)
    }

    /// An expression over any columns, each of which is written as its entry in `values`.
    pub fn print_over(
        &self,
        expression: &Expression,
        fields: &[FieldRef],
        values: &[String],
    ) -> Result<String> {
        let engine = match self.dialect {
            Dialect::Hive => Engine::Hive,
            Dialect::Spark => Engine::Spark,
        };
        let column = |name: &str| {
            values[position(fields, name).expect("only columns that exist are printed")].clone()
        };
        let printed = expression.print(engine, &Schema::new(fields.to_vec()), &column)?;
        if printed.depends_on_zone {
            self.depends_on_zone.set(true);
        }
        Ok(printed.sql)
    }
}

/// A column's name in quotes.
pub fn column_name(name: &str) -> Result<String> {
    if name.to_lowercase().starts_with(OWN_PREFIX) {
        return Err(Error::refused(format_args!(
            "column {name}: a script keeps names that start with {OWN_PREFIX} for itself"
        )));
    }
    quote(name)
}
