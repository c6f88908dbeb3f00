//! The type that a batch of records gives each of its columns.

use arrow::datatypes::{DataType, Field, Schema};
use keepone_base::{Error, Result};
use keepone_values::{find_field, same_name, type_name, wider};

use super::FeedOptions;
use super::encoding::Encoding;
use super::survey::{Column, Survey};
use super::undeclared::SEND_SCHEMAS;
use crate::ReadOptions;

pub struct Typing<'a> {
    pub feed: &'a FeedOptions,
    pub options: &'a ReadOptions,
    pub known: &'a Schema,
}

impl Typing<'_> {
    /// `Null` leaves it to the table. `None` is for a column that must wait for its first value: as
    /// text, it would take the Base64 of later decimals for words.
    pub fn type_of(&self, column: &Column) -> Result<Option<DataType>> {
        let stored = type_in(self.known, &column.name);
        let declaring = column.encodings.iter().filter(|encoding| {
            !encoding.lacks_type() && (stored.is_none() || !encoding.has_open_type())
        });
        let declared = declaring.map(Encoding::data_type).reduce(|earlier, later| {
            // Where an ALTER changed its kind, only text holds the values from both sides of it.
            wider(&earlier, &later)
                .filter(|_| earlier != DataType::Utf8)
                .unwrap_or(DataType::Utf8)
        });
        if let Some(stored) = stored {
            self.require_one_scale(column, stored)?;
            let needed = column.sighting.integer_type();
            return Ok(Some(match declared {
                Some(declared) => wider(&declared, &needed).unwrap_or(declared),
                None => needed,
            }));
        }
        if declared.is_some() {
            return Ok(declared);
        }
        if let Some(settled) = &self.options.settled {
            return Ok(type_in(settled, &column.name).cloned());
        }
        self.require_plain_meaning(column)?;
        let is_named = self.is_key(column) || self.feed.leaves_untyped(&column.name);
        let is_awaited = !is_named && find_field(self.known.fields(), &column.name).is_none();
        Ok(Some(column.sighting.data_type()).filter(|seen| !(seen.is_null() && is_awaited)))
    }

    /// The columns that the merge needs, and that the records lack without showing that the source does.
    /// An update may leave any out, and a delete has only its key.
    pub fn needed_but_absent(&self, survey: &Survey) -> Vec<String> {
        let schemas = || {
            self.options
                .settled
                .as_deref()
                .into_iter()
                .chain([self.known])
        };
        let is_stored =
            |name: &String| schemas().any(|schema| find_field(schema.fields(), name).is_some());
        let key = self.feed.key.iter().map(|key| &key.name);
        let of_key = key.filter(|name| !survey.has_new_rows && is_stored(name));
        let read = self.feed.read_by_expressions.iter();
        let needed = of_key.chain(read.filter(|name| !survey.has_new_rows || is_stored(name)));
        needed
            .filter(|name| survey.find(name).is_none())
            .cloned()
            .collect()
    }

    fn is_key(&self, column: &Column) -> bool {
        self.feed
            .key
            .iter()
            .any(|key| same_name(&key.name, &column.name))
    }

    fn is_taken_as_written(&self, column: &Column) -> bool {
        self.feed
            .taken_as_written
            .iter()
            .any(|name| same_name(name, &column.name))
    }

    fn require_plain_meaning(&self, column: &Column) -> Result<()> {
        let is_exempt = self.options.skip_inference
            || self.is_taken_as_written(column)
            || !column.encodings.contains(&Encoding::Undeclared);
        let meanings = column
            .sighting
            .other_meaning(&column.name, self.is_key(column));
        let Some(meanings) = meanings.filter(|_| !is_exempt) else {
            return Ok(());
        };
        let refusal = Error::refused(format_args!(
            "the values of {} may be {meanings}, and neither the records nor the table have a type for them: \
             {SEND_SCHEMAS}, or give the type with --schema or --partition-by",
            column.name
        ));
        Err(refusal.in_column(&column.name).stopping_run())
    }

    /// A decimal without a schema is read at the table's scale, which others show not to be the source's.
    fn require_one_scale(&self, column: &Column, stored: &DataType) -> Result<()> {
        let stored_scale = match stored {
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => i16::from(*scale),
            _ => 0,
        };
        let has_other_scale = |encoding: &Encoding| match encoding {
            Encoding::Decimal { scale, .. } => *scale != stored_scale,
            _ => false,
        };
        if !column.encodings.contains(&Encoding::Undeclared)
            || !column.encodings.iter().any(has_other_scale)
        {
            return Ok(());
        }
        let refusal = Error::refused(format_args!(
            "some records give {} another scale than the table's {}, and others have no schema to say theirs: \
             merge the two kinds one after the other",
            column.name,
            type_name(stored)
        ));
        Err(refusal.in_column(&column.name).stopping_run())
    }
}

fn type_in<'s>(schema: &'s Schema, name: &str) -> Option<&'s DataType> {
    let field: &Field = schema.field(find_field(schema.fields(), name)?);
    Some(field.data_type()).filter(|data_type| !data_type.is_null())
}
