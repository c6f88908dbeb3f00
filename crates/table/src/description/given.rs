//! Joining a run's options to the remembered description.
//!
//! An option may repeat what is remembered, or say what was unknown. One that says something else
//! would read the stored rows in a new way and write rows in that way beside them, so only
//! `keepone set` may give it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{Error, Result, shell_word};
use keepone_options::{FolderStyle, TableFormat};
use keepone_values::{char_lengths, parse_columns, type_name, wider};
use serde_json::Value;

use super::{Description, ZoneName};
use crate::columns::{position, same_name};
use crate::options::TableOptions;
use crate::refusals::sql_name;

/// An option that differs from what is remembered. Both values are as a user would give them.
pub(super) struct Contradiction {
    pub option: &'static str,
    pub given: String,
    /// `None` where the table has no such thing, such as an escape character.
    pub remembered: Option<String>,
}

/// The columns of `--schema` or `--partition-by`. The type `Null` stands for an undeclared one.
struct GivenColumns {
    fields: Vec<FieldRef>,
    char_lengths: BTreeMap<String, usize>,
}

impl Description {
    /// What is remembered, with what the options add to it. Refuses options that contradict it.
    pub fn resolve(options: &TableOptions, properties: &BTreeMap<String, Value>) -> Result<Self> {
        let remembered = Self::remembered(properties)?;
        let mut description = remembered.clone();
        description.take_plain_options(options);

        let mut contradictions = remembered.contradictions_of_plain_options(options);
        contradictions.extend(description.take_zone(options)?);
        contradictions.extend(description.take_buckets(options));
        if let Some(definitions) = &options.schema {
            let given = GivenColumns::of_schema(definitions)?;
            if !description.extend_schema(&given) {
                description.replace_schema(&given);
                contradictions.push(Contradiction {
                    option: "--schema",
                    given: definitions.clone(),
                    remembered: Some(remembered.spell_columns(&remembered.declared_columns())),
                });
            }
        }
        if let Some(definitions) = &options.partition_by {
            let given = GivenColumns::parse("--partition-by", definitions)?;
            if !remembered.agrees_with_partitioning(&given) {
                contradictions.push(Contradiction {
                    option: "--partition-by",
                    given: definitions.clone(),
                    remembered: Some(remembered.spell_columns(&remembered.partition_by)),
                });
            }
            description.take_partitioning(&given);
        }

        if !contradictions.is_empty() && !options.may_redescribe {
            return Err(refusal(options, &contradictions));
        }
        description.check_buckets()?;
        if description.has_bare_folders() && description.partition_by.is_empty() {
            return Err(Error::refused(
                "--folders bare needs --partition-by with a column for each level of folders, \
                 as in --partition-by 'year int, month int'",
            ));
        }
        Ok(description)
    }

    /// For a table in a metastore, which says everything about it but its time zone.
    pub fn resolve_zone(
        &mut self,
        options: &TableOptions,
        properties: &BTreeMap<String, Value>,
    ) -> Result<()> {
        self.time_zone = Self::remembered(properties)?.time_zone;
        match self.take_zone(options)? {
            Some(contradiction) if !options.may_redescribe => {
                Err(refusal(options, &[contradiction]))
            }
            _ => Ok(()),
        }
    }

    fn take_zone(&mut self, options: &TableOptions) -> Result<Option<Contradiction>> {
        let Some(name) = &options.time_zone else {
            return Ok(None);
        };
        let given = ZoneName::try_from(name.clone())
            .map_err(|reason| Error::refused(format_args!("--time-zone: {reason}")))?;
        let remembered = self.time_zone.replace(given).filter(|zone| *zone != given);
        Ok(remembered.map(|remembered| Contradiction {
            option: "--time-zone",
            given: name.clone(),
            remembered: Some(remembered.into()),
        }))
    }

    /// Takes the options that are one value each.
    fn take_plain_options(&mut self, options: &TableOptions) {
        // The settings of one format mean nothing in another.
        if options.format.is_some() && self.format.is_some() && options.format != self.format {
            self.delimiter = None;
            self.collection_delimiter = None;
            self.map_key_delimiter = None;
            self.escape = None;
            self.null_marker = None;
            self.header_lines = None;
        }
        self.format = options.format.or(self.format);
        self.folders = options.folders.or(self.folders);
        self.delimiter = options.delimiter.or(self.delimiter);
        self.collection_delimiter = options.collection_delimiter.or(self.collection_delimiter);
        self.map_key_delimiter = options.map_key_delimiter.or(self.map_key_delimiter);
        self.escape = options.escape.or(self.escape);
        self.null_marker = options.null_marker.clone().or(self.null_marker.take());
        self.header_lines = options.header_lines.or(self.header_lines);
    }

    fn contradictions_of_plain_options(&self, options: &TableOptions) -> Vec<Contradiction> {
        let mut found = Vec::new();
        let mut compare = |option, given: Option<String>, remembered: Option<String>| {
            if let Some(given) = given
                && remembered.as_ref() != Some(&given)
            {
                found.push(Contradiction {
                    option,
                    given,
                    remembered,
                });
            }
        };
        if let Some(format) = self.format {
            let given = options.format.map(spell_format);
            compare("--format", given, Some(spell_format(format)));
        }
        if self.folders.is_some() || !self.partition_by.is_empty() {
            let style = self.folders.unwrap_or(FolderStyle::Hive);
            let given = options.folders.map(spell_style);
            compare("--folders", given, Some(spell_style(style)));
        }
        // A setting that nobody gave is known too: rows were written with its default.
        if let Some(text) = self.text_options() {
            for (option, given, remembered) in [
                ("--delimiter", options.delimiter, Some(text.delimiter)),
                (
                    "--collection-delimiter",
                    options.collection_delimiter,
                    Some(text.collection_delimiter),
                ),
                (
                    "--map-key-delimiter",
                    options.map_key_delimiter,
                    Some(text.map_key_delimiter),
                ),
                ("--escape", options.escape, text.escape),
            ] {
                compare(option, given.map(spell_byte), remembered.map(spell_byte));
            }
            let given = options.null_marker.clone();
            compare("--null-marker", given, Some(text.null_marker));
            let given = options.header_lines.map(|count| count.to_string());
            compare("--header-lines", given, Some(text.header_lines.to_string()));
        }
        found
    }

    /// Adds what `--schema` says for the first time. Changes nothing, and gives `false`, if it
    /// contradicts the declared columns.
    fn extend_schema(&mut self, given: &GivenColumns) -> bool {
        if self.schema.is_empty() {
            self.replace_schema(given);
            return true;
        }
        let known = self.declared_columns();
        let agrees = if self.finds_columns_by_name() {
            self.agrees_by_name(given, &known)
        } else {
            // A script that repeats its --schema need not list the columns that were added since.
            let mut pairs = given.fields.iter().zip(&known);
            given.fields.len() >= self.schema.len()
                && pairs.all(|(field, known)| self.is_same_column(given, field, known))
        };
        if !agrees {
            return false;
        }

        let mut new_columns = given.fields.clone();
        new_columns.retain(|field| position(&known, field.name()).is_none());
        if !new_columns.is_empty() {
            self.schema = [known, new_columns].concat();
            self.added_columns.clear();
        }
        self.char_lengths.extend(given.char_lengths.clone());
        true
    }

    fn replace_schema(&mut self, given: &GivenColumns) {
        let is_elsewhere = |column: &FieldRef| position(&given.fields, column.name()).is_none();
        if self.schema.is_empty() || self.finds_columns_by_name() {
            self.added_columns.retain(is_elsewhere);
        } else {
            self.added_columns.clear();
        }
        if !self.schema.is_empty() {
            self.retyped_columns.clear();
        }
        for column in std::mem::replace(&mut self.schema, given.fields.clone()) {
            self.char_lengths.remove(&column.name().to_lowercase());
        }
        self.char_lengths.extend(given.char_lengths.clone());
    }

    /// Text has its columns by position, and so may ORC. A format that is not named may be ORC.
    fn finds_columns_by_name(&self) -> bool {
        match self.format {
            Some(TableFormat::Parquet) => true,
            Some(TableFormat::Csv) => self.header_lines != Some(0),
            _ => false,
        }
    }

    fn agrees_by_name(&self, given: &GivenColumns, known: &[FieldRef]) -> bool {
        given
            .fields
            .iter()
            .all(|field| match position(known, field.name()) {
                Some(index) => self.is_same_column(given, field, &known[index]),
                None => true,
            })
    }

    /// Whether one of the `given` columns says nothing against a known one.
    fn is_same_column(&self, given: &GivenColumns, field: &Field, known: &Field) -> bool {
        if !same_name(field.name(), known.name()) {
            return false;
        }
        if field.data_type().is_null() || known.data_type().is_null() {
            return true;
        }
        if let Some(length) = self.char_length(known.name()) {
            return given.char_lengths.get(&field.name().to_lowercase()) == Some(&length);
        }
        let is_known_type = |data_type: &DataType| {
            type_name(data_type).eq_ignore_ascii_case(&type_name(known.data_type()))
        };
        // A script still gives the type that the column had before a commit widened it.
        if position(&self.retyped_columns, known.name()).is_some() {
            let both = wider(known.data_type(), field.data_type());
            return both.as_ref().is_some_and(is_known_type);
        }
        is_known_type(field.data_type())
    }

    /// Named folders settle the columns and their order by themselves. Bare ones cannot.
    fn agrees_with_partitioning(&self, given: &GivenColumns) -> bool {
        if !self.has_bare_folders() {
            return self.agrees_by_name(given, &self.partition_by);
        }
        let mut pairs = given.fields.iter().zip(&self.partition_by);
        given.fields.len() == self.partition_by.len()
            && pairs.all(|(field, known)| self.is_same_column(given, field, known))
    }

    /// Naming a column again without its type, or typing only some columns, forgets nothing.
    fn take_partitioning(&mut self, given: &GivenColumns) {
        let mut columns = Vec::new();
        for field in &given.fields {
            match position(&self.partition_by, field.name()) {
                Some(index) if field.data_type().is_null() => {
                    columns.push(self.partition_by[index].clone());
                }
                _ => {
                    self.char_lengths.remove(&field.name().to_lowercase());
                    columns.push(field.clone());
                }
            }
        }
        self.char_lengths.extend(given.char_lengths.clone());

        let places: Option<Vec<usize>> = columns
            .iter()
            .map(|column| position(&self.partition_by, column.name()))
            .collect();
        match places {
            Some(places) if !self.has_bare_folders() => {
                for (place, column) in places.into_iter().zip(columns) {
                    self.partition_by[place] = column;
                }
            }
            _ => self.partition_by = columns,
        }
    }

    /// As `--schema` and `--partition-by` take them.
    fn spell_columns(&self, columns: &[FieldRef]) -> String {
        let mut definitions = Vec::new();
        for column in columns {
            let name = sql_name(column.name());
            definitions.push(match self.char_length(column.name()) {
                Some(length) => format!("{name} char({length})"),
                None if column.data_type().is_null() => name,
                None => format!("{name} {}", type_name(column.data_type())),
            });
        }
        definitions.join(", ")
    }
}

impl GivenColumns {
    fn parse(option: &str, definitions: &str) -> Result<Self> {
        let mut given = Self {
            fields: Vec::new(),
            char_lengths: BTreeMap::new(),
        };
        for (name, data_type) in parse_columns(definitions).map_err(|error| error.at(option))? {
            let field = Field::new(name, data_type.unwrap_or(DataType::Null), true);
            given.fields.push(Arc::new(field));
        }
        for (name, length) in char_lengths(definitions)? {
            given.char_lengths.insert(name.to_lowercase(), length);
        }
        Ok(given)
    }

    fn of_schema(definitions: &str) -> Result<Self> {
        let given = Self::parse("--schema", definitions)?;
        for field in &given.fields {
            if field.data_type().is_null() {
                let name = field.name();
                return Err(Error::refused(format_args!(
                    "--schema: column {name} needs a type, as in '{name} string'"
                )));
            }
        }
        Ok(given)
    }
}

fn refusal(options: &TableOptions, contradictions: &[Contradiction]) -> Error {
    let mut given = Vec::new();
    let mut remembered = Vec::new();
    for contradiction in contradictions {
        let option = contradiction.option;
        given.push(spell_option(option, &contradiction.given));
        remembered.push(match &contradiction.remembered {
            Some(value) => spell_option(option, value),
            None => format!("no {option}"),
        });
    }
    let given = given.join(" ");
    let mut table = shell_word(&options.location);
    if let Some(state) = &options.state {
        table = format!("{table} {}", spell_option("--state", state));
    }
    Error::refused(format_args!(
        "this run gives {given}, but {} is remembered with {}, and its rows would be misread. \
         Leave that out, or if what is remembered is wrong, run: keepone set {table} {given}",
        options.location,
        remembered.join(" and ")
    ))
}

fn spell_option(option: &str, value: &str) -> String {
    // Apart from its option, such a value would pass for another option.
    let separator = if value.starts_with('-') { "=" } else { " " };
    format!("{option}{separator}{}", shell_word(value))
}

fn spell_format(format: TableFormat) -> String {
    format!("{format:?}").to_lowercase()
}

fn spell_style(style: FolderStyle) -> String {
    format!("{style:?}").to_lowercase()
}

fn spell_byte(byte: u8) -> String {
    match byte {
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    }
}
