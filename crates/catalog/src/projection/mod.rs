//! Athena's partition projection: partitions that are not registered, but follow from the table's
//! parameters. Each column has a range of values, and a template turns values into a location.
//!
//! Athena tries every combination. keepone lists the folders instead, and keeps those that a
//! combination leads to.

mod column;
mod dates;

use keepone_base::parallel::{self, Threads};
use keepone_base::{Error, Result};
use keepone_runtime::Storage;
use keepone_store::{Location, path};
use keepone_values::{quoted, same_name};
use regex::Regex;

use self::column::ProjectedColumn;
use crate::folder_name;
use crate::objects::{Definition, Table};

const TEMPLATE: &str = "storage.location.template";
const LISTINGS_AT_ONCE: usize = 16;

pub struct Projection {
    columns: Vec<ProjectedColumn>,
    /// The last folder of the template that has no column's value in its path.
    base: Location,
    /// The rest of the template.
    pieces: Vec<Piece>,
    /// What that rest matches, with a group for each value.
    whole: Regex,
    has_template: bool,
}

enum Piece {
    Text(String),
    /// With the index of its column.
    Value(usize),
}

pub fn is_enabled(table: &Definition) -> bool {
    setting(table, "projection.enabled")
        .is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// All the parameters that make up a projection.
pub fn settings(table: &Definition) -> impl Iterator<Item = (&String, &String)> {
    let parameters = table.parameters.iter();
    parameters.filter(|(name, _)| {
        name.to_lowercase().starts_with("projection.") || name.eq_ignore_ascii_case(TEMPLATE)
    })
}

fn setting<'a>(table: &'a Definition, name: &str) -> Option<&'a str> {
    let mut parameters = table.parameters.iter();
    let (_, value) = parameters.find(|(other, _)| other.eq_ignore_ascii_case(name))?;
    Some(value)
}

impl Projection {
    /// `None` for a table whose partitions are registered.
    pub fn of(storage: &Storage, table: &Table) -> Result<Option<Self>> {
        if !table.is_projected {
            return Ok(None);
        }
        let projection = Self::new(storage, table);
        projection
            .map(Some)
            .map_err(|error| error.at(&table.full_address))
    }

    fn new(storage: &Storage, table: &Table) -> Result<Self> {
        let mut columns = Vec::new();
        for column in &table.partition_columns {
            columns.push(ProjectedColumn::of(&table.definition, column)?);
        }
        let given = setting(&table.definition, TEMPLATE);
        let template = given.map_or_else(|| hives_template(table), str::to_owned);
        let unusable = || {
            Error::refused(format_args!(
                "{TEMPLATE} must be a location with a ${{name}} for each partition column, but is {template:?}"
            ))
        };

        let first_value = template.find("${").ok_or_else(unusable)?;
        let (base, _) = template[..first_value]
            .rsplit_once('/')
            .ok_or_else(unusable)?;
        let rest = template[base.len() + 1..].trim_end_matches('/');
        let pieces = split(rest, &columns).ok_or_else(unusable)?;
        if base.is_empty() || base.ends_with('/') {
            return Err(unusable());
        }
        let whole = regex_of(&pieces, &columns, |value| format!("({value})"));
        let projection = Self {
            whole: Regex::new(&format!("^{whole}$")).map_err(|_| unusable())?,
            columns,
            base: storage.locate(base)?,
            pieces,
            has_template: given.is_some(),
        };
        for column in &projection.columns {
            for example in column.examples() {
                projection.require_one_spelling(&example)?;
            }
        }
        Ok(projection)
    }

    /// The values of each partition that has a folder.
    pub fn list(&self) -> Result<Vec<Vec<String>>> {
        let mut folders = vec![self.base.clone()];
        for level in regex_of(&self.pieces, &self.columns, |value| value).split('/') {
            let level = Regex::new(&format!("^{level}$")).map_err(Error::refused)?;
            let children = parallel::map(Threads::Waiting(LISTINGS_AT_ONCE), &folders, |folder| {
                let entries = folder.store.list(&folder.path)?.unwrap_or_default();
                let matching = entries.iter().filter(|entry| {
                    entry.stat.is_folder && level.is_match(&entry.name) && !is_scratch(&entry.name)
                });
                Ok(Vec::from_iter(
                    matching.map(|entry| folder.join(&entry.name)),
                ))
            })?;
            folders = children.concat();
        }
        let partitions = folders.iter().filter_map(|folder| self.values_in(folder));
        Ok(partitions
            .filter(|values| self.first_outside(values).is_none())
            .collect())
    }

    /// Where the partition with these values is, whether or not they are in range.
    pub fn locate(&self, values: &[String]) -> Option<Location> {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Value(index) => self.columns[*index].spell(values.get(*index)?),
        };
        let rest: Option<String> = self.pieces.iter().map(spell).collect();
        Some(self.base.with_path(format!("{}{}", self.prefix(), rest?)))
    }

    /// The values that lead to this folder, if any do.
    pub fn values_in(&self, folder: &Location) -> Option<Vec<String>> {
        let groups = self
            .whole
            .captures(folder.path.strip_prefix(&self.prefix())?)?;
        let mut values = vec![String::new(); self.columns.len()];
        for (index, spelled) in value_indexes(&self.pieces).zip(groups.iter().skip(1).flatten()) {
            values[index] = self.columns[index].value_of(spelled.as_str())?;
        }
        (self.locate(&values)?.path == folder.path).then_some(values)
    }

    /// Where a new partition's rows belong. Refuses rows that no query would find there.
    pub fn locate_new(&self, values: &[String]) -> Result<Location> {
        if let Some((column, value)) = self.first_outside(values) {
            let error = Error::refused(format_args!(
                "the partition projection of column {0} does not include {1}, so no query would find its rows; \
                 compare it with the table's projection.{0}.* properties; extend the projection, change such values with --derive, or discard them with --drop-when",
                column.name,
                quoted(value)
            ));
            return Err(error.in_column(&column.name));
        }
        let spell_all = |values: &[String]| -> Vec<Option<String>> {
            let pairs = self.columns.iter().zip(values);
            pairs.map(|(column, value)| column.spell(value)).collect()
        };
        for spelled in spell_all(values).iter().flatten() {
            self.require_one_spelling(spelled)?;
        }
        let is_found_again = |folder: &Location| {
            let found = self.values_in(folder);
            found.is_some_and(|found| spell_all(&found) == spell_all(values))
                && !folder.path[self.prefix().len()..]
                    .split('/')
                    .any(is_scratch)
        };
        self.locate(values).filter(is_found_again).ok_or_else(|| {
            Error::refused(format_args!(
                "{TEMPLATE} gives the values {values:?} a folder that is hidden, or that other values have too; \
                 change them with --derive"
            ))
        })
    }

    fn first_outside<'a>(&self, values: &'a [String]) -> Option<(&ProjectedColumn, &'a String)> {
        let mut pairs = self.columns.iter().zip(values);
        pairs.find(|(column, value)| !column.contains(value))
    }

    /// Without a template, Hive's writers escape some characters, and nothing says that every reader does.
    fn require_one_spelling(&self, spelled: &str) -> Result<()> {
        if self.has_template || folder_name::escape(spelled) == spelled {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "engines may differ on the folder of the projected value {}; set {TEMPLATE}",
            quoted(spelled)
        )))
    }

    fn prefix(&self) -> String {
        format!("{}/", self.base.path.trim_end_matches('/'))
    }
}

/// Such as `_temporary`. A column may be named `_p`.
fn is_scratch(name: &str) -> bool {
    name.starts_with('.') || (path::is_hidden(name) && !name.contains('='))
}

/// `LOCATION/day=${day}/hour=${hour}`.
fn hives_template(table: &Table) -> String {
    let mut template = table.definition.location.trim_end_matches('/').to_owned();
    for column in &table.partition_columns {
        template += &format!("/{0}=${{{0}}}", column.name);
    }
    template
}

/// `None` unless the template names every column, and nothing else.
fn split(mut template: &str, columns: &[ProjectedColumn]) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = template.split_once("${") {
        let (name, rest) = rest.split_once('}')?;
        let index = columns
            .iter()
            .position(|column| same_name(&column.name, name))?;
        pieces.extend([Piece::Text(text.to_owned()), Piece::Value(index)]);
        template = rest;
    }
    pieces.push(Piece::Text(template.to_owned()));
    let names_all =
        (0..columns.len()).all(|column| value_indexes(&pieces).any(|index| index == column));
    names_all.then_some(pieces)
}

fn value_indexes(pieces: &[Piece]) -> impl Iterator<Item = usize> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Value(index) => Some(*index),
        Piece::Text(_) => None,
    })
}

/// `wrap` gets the expression for each value.
fn regex_of(pieces: &[Piece], columns: &[ProjectedColumn], wrap: fn(String) -> String) -> String {
    let regex = |piece: &Piece| match piece {
        Piece::Text(text) => regex::escape(text),
        Piece::Value(index) => wrap(columns[*index].regex()),
    };
    pieces.iter().map(regex).collect()
}
