//! One change, in the terms that Debezium and wal2json share.

use std::collections::HashMap;

use keepone_base::Error;
use keepone_values::same_name;

use super::KeyColumn;
use super::encoding::Encoding;
use super::position::LogPosition;
use super::scanner::{Scanned, name_of};
use crate::CHANGE_POSITION;
use crate::limits::{MAX_COLUMNS, too_many_columns};

/// Reads one tool's records. It remembers what it has seen of their columns, so each part has its own.
pub trait Parser: Send {
    /// Reads the record at the start of `bytes`, and gives its length. There is no [`Record`] for
    /// one that changes no row, such as a heartbeat.
    fn parse<'a>(&mut self, bytes: &'a [u8]) -> Result<(Option<Record<'a>>, usize), Fault>;

    /// A look at a record that costs less than parsing it: whether all its values are of columns
    /// that were parsed before, and pass `is_familiar`.
    fn has_only(&self, _bytes: &[u8], _is_familiar: &dyn Fn(Value) -> bool) -> bool {
        false
    }

    fn columns(&self) -> &SourceColumns;
}

/// What is wrong with a record.
pub enum Fault {
    /// It cannot be read. The others can, so `--rejects` may set it aside.
    Broken(String),
    /// The feed cannot give a right table.
    Stops(String),
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self::Broken(reason)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Broken(reason) => Self::refused(reason),
            Fault::Stops(reason) => Self::refused(reason).stopping_run(),
        }
    }
}

pub struct Record<'a> {
    pub action: Action,
    /// The database, the schema and the table, as they are written. What the record lacks is empty.
    pub table: [&'a str; 3],
    pub position: LogPosition,
    /// The row after the change.
    pub new: Vec<Value<'a>>,
    /// What the record has of the row before it.
    pub old: Vec<Value<'a>>,
    /// Whether the tool may have made up the old values that the source's log lacks.
    pub old_may_be_invented: bool,
    /// Whether an update leaves unchanged columns out, with nothing to mark them.
    pub omits_unchanged: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Insert,
    Update,
    Delete,
    Truncate,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// Among the parser's [`SourceColumns`].
    pub column: usize,
    /// Its JSON. `None` where a placeholder stands for it.
    pub text: Option<&'a str>,
}

/// A column as some records have it. After an ALTER, there are two of one name.
pub struct SourceColumn {
    pub name: String,
    pub declared: Declared,
    /// Which of the key's columns it is.
    pub key: Option<usize>,
    /// The first column that had this name.
    pub namesake: usize,
    written_name: String,
    variant: String,
}

/// What a record says of a column besides its name.
#[derive(Clone)]
pub struct Declared {
    pub encoding: Encoding,
    /// Whether the source is known to allow NULL in it, which it does in no column of its key.
    pub is_optional: bool,
    /// The JSON of its default value.
    pub default: Option<String>,
}

impl From<Encoding> for Declared {
    fn from(encoding: Encoding) -> Self {
        Self {
            encoding,
            is_optional: false,
            default: None,
        }
    }
}

/// The columns that a parser has met.
pub struct SourceColumns {
    list: Vec<SourceColumn>,
    by_written_name: HashMap<String, Vec<usize>>,
    by_lower_name: HashMap<String, usize>,
    key: Vec<KeyColumn>,
}

impl SourceColumns {
    pub fn new(key: &[KeyColumn]) -> Self {
        Self {
            list: Vec::new(),
            by_written_name: HashMap::new(),
            by_lower_name: HashMap::new(),
            key: key.to_vec(),
        }
    }

    pub fn all(&self) -> &[SourceColumn] {
        &self.list
    }

    pub fn key(&self) -> &[KeyColumn] {
        &self.key
    }

    /// `variant` is any text that tells the column's declarations apart. Records mostly have the
    /// same columns in the same order, so the one after the last is the `likely` one.
    pub fn find(&self, likely: usize, written_name: &str, variant: &str) -> Option<usize> {
        let is_it = |index: &usize| {
            let column = self.list.get(*index);
            // Most variants are empty, and `memcmp` is slow on the dangling pointer of an empty string.
            let is_variant = |it: &SourceColumn| it.variant.bytes().eq(variant.bytes());
            column.is_some_and(|it| it.written_name == written_name && is_variant(it))
        };
        Some(likely).filter(is_it).or_else(|| {
            let namesakes = self.by_written_name.get(written_name)?;
            namesakes.iter().copied().rfind(is_it)
        })
    }

    pub fn add(&mut self, written_name: &str, variant: &str, declared: Declared) -> Scanned<usize> {
        let index = self.list.len();
        if index == 10 * MAX_COLUMNS {
            return Err(too_many_columns());
        }
        let name = name_of(written_name)?;
        let namesakes = self.by_written_name.entry(written_name.to_owned());
        namesakes.or_default().push(index);
        self.list.push(SourceColumn {
            key: self.key.iter().position(|key| same_name(&key.name, &name)),
            namesake: *self
                .by_lower_name
                .entry(name.to_lowercase())
                .or_insert(index),
            name,
            declared,
            written_name: written_name.to_owned(),
            variant: variant.to_owned(),
        });
        Ok(index)
    }
}

impl SourceColumn {
    pub fn require_own_name(&self) -> Result<(), Fault> {
        if same_name(&self.name, CHANGE_POSITION) {
            return Err(Fault::Stops(position_is_taken()));
        }
        Ok(())
    }
}

pub fn position_is_taken() -> String {
    format!(
        "the source has a column {CHANGE_POSITION}, which is where --feed keeps each row's place \
         in the log: rename it, or leave it out of the feed"
    )
}

/// A record as text.
pub fn as_text(bytes: &[u8]) -> Scanned<&str> {
    str::from_utf8(bytes).map_err(|_| {
        "the record is not UTF-8: it is damaged, or the file needs --batch-encoding".to_owned()
    })
}
