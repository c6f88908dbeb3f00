//! The first look at a file of records, for its columns. Any record may bring a new one, but most
//! are seen to bring nothing without being parsed.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Schema};
use keepone_base::{Error, Result};
use keepone_values::find_field;
use rayon::prelude::*;

use super::FeedOptions;
use super::encoding::Encoding;
use super::framing::{RecordFile, trimmed};
use super::record::{SourceColumn, Value};
use super::sighting::Sighting;
use super::tables::{TableName, require_one};
use super::walk::{Entry, Walker};
use crate::limits::{MAX_COLUMNS, too_many_columns};
use crate::{Change, ReadOptions};

/// What some records say of their table.
#[derive(Default)]
pub struct Survey {
    pub table: Option<TableName>,
    pub columns: Vec<Column>,
    /// By their names in lower case.
    by_name: HashMap<String, usize>,
    pub has_rows: bool,
    /// Whether any row is neither a delete nor broken.
    pub has_new_rows: bool,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// In the order in which they came.
    pub encodings: Vec<Encoding>,
    /// Of its values in records that name no type.
    pub sighting: Sighting,
}

/// What a part has shown of one of its parser's columns.
#[derive(Clone, Copy)]
struct Seen {
    /// Whether its values have a say in its type.
    is_watched: bool,
    sighting: Sighting,
}

impl Survey {
    pub fn of_file(
        file: &RecordFile,
        feed: &FeedOptions,
        options: &ReadOptions,
        known: &Schema,
    ) -> Result<Self> {
        let parts = if options.skip_inference {
            1
        } else {
            file.parts()
        };
        let parts: Vec<Result<Self>> = (0..parts)
            .into_par_iter()
            .map(|part| Self::of_part(file, part, feed, options, known))
            .collect();
        let mut survey = Self::default();
        for part in parts {
            survey.add(&part?).map_err(|error| error.at(file.name()))?;
        }
        Ok(survey)
    }

    fn of_part(
        file: &RecordFile,
        part: usize,
        feed: &FeedOptions,
        options: &ReadOptions,
        known: &Schema,
    ) -> Result<Self> {
        let mut frames = file.frames(part)?;
        let mut walker = Walker::new(file, feed, None, options.keep_broken_rows);
        let mut seen: Vec<Option<Seen>> = Vec::new();
        let mut survey = Self::default();
        while let Some(frame) = frames.next()? {
            let is_familiar = |value: Value| {
                let seen = seen.get(value.column).copied().flatten();
                seen.is_some_and(|seen| seen.with(value).sighting == seen.sighting)
            };
            // What is wrong with such a record shows when the file is read, which one without rows is not.
            if survey.has_rows && walker.parser.has_only(trimmed(frame.bytes), &is_familiar) {
                continue;
            }
            for entry in walker.entries(&frame)? {
                survey.has_rows = true;
                let Entry::Row(row, _) = entry else {
                    continue;
                };
                survey.has_new_rows |= row.change != Change::Delete;
                let columns = walker.columns().all();
                seen.resize(columns.len(), None);
                for value in row.values {
                    let first = || Seen::new(&columns[value.column], options, known);
                    seen[value.column] = Some(seen[value.column].unwrap_or_else(first).with(value));
                }
            }
            if options.skip_inference && survey.has_rows {
                break;
            }
        }
        for (column, seen) in walker.columns().all().iter().zip(seen) {
            if let Some(seen) = seen {
                column
                    .require_own_name()
                    .map_err(|fault| Error::from(fault).at(file.name()))?;
                survey.add_column(
                    &column.name,
                    std::slice::from_ref(&column.declared.encoding),
                    seen.sighting,
                )?;
            }
        }
        survey.table = walker.tables.taken;
        Ok(survey)
    }

    /// Takes in what later records say.
    pub fn add(&mut self, later: &Self) -> Result<()> {
        require_one(&mut self.table, later.table.as_ref())?;
        self.has_rows |= later.has_rows;
        self.has_new_rows |= later.has_new_rows;
        for column in &later.columns {
            self.add_column(&column.name, &column.encodings, column.sighting)?;
        }
        Ok(())
    }

    /// Adds a column that no record has.
    pub fn add_absent(&mut self, name: &str) -> Result<()> {
        self.add_column(name, &[Encoding::Undeclared], Sighting::default())
    }

    fn add_column(&mut self, name: &str, encodings: &[Encoding], sighting: Sighting) -> Result<()> {
        let index = *self
            .by_name
            .entry(name.to_lowercase())
            .or_insert(self.columns.len());
        if index == MAX_COLUMNS {
            return Err(Error::refused(too_many_columns()));
        }
        if index == self.columns.len() {
            self.columns.push(Column {
                name: name.to_owned(),
                encodings: Vec::new(),
                sighting,
            });
        }
        let column = &mut self.columns[index];
        column.sighting = column.sighting.and(sighting);
        for encoding in encodings {
            if !column.encodings.contains(encoding) {
                column.encodings.push(encoding.clone());
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(&name.to_lowercase()).copied()
    }
}

impl Seen {
    fn new(column: &SourceColumn, options: &ReadOptions, known: &Schema) -> Self {
        let stored =
            find_field(known.fields(), &column.name).map(|index| known.field(index).data_type());
        let is_open = match stored {
            None | Some(DataType::Null) => true,
            Some(DataType::List(item)) => options.widen && item.data_type().is_integer(),
            Some(stored) => options.widen && stored.is_integer(),
        };
        Self {
            is_watched: is_open && column.declared.encoding.lacks_type(),
            sighting: Sighting::default(),
        }
    }

    fn with(self, value: Value) -> Self {
        match value.text {
            Some(text) if self.is_watched => Self {
                sighting: self.sighting.with(text),
                ..self
            },
            _ => self,
        }
    }
}
