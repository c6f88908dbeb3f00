//! Which rows are one row, and which of them stays.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use keepone_base::{Error, Result};
use keepone_batch::{CHANGE_POSITION, Feed};
use serde::{Deserialize, Serialize};

use crate::declaration::{Command, Section};
use crate::order_term::OrderTerm;
use crate::syntax::{Choice, ColumnList, TEXT};

pub const WHICH_ROW_STAYS: Section = Section {
    heading: "Which row stays",
    commands: &[
        Command::Merge,
        Command::Set,
        Command::Dedupe,
        Command::Check,
        Command::Sql,
    ],
    can_be_pinned: true,
};

const KEEP: Choice<Keep> = Choice(&[("first", Keep::First), ("last", Keep::Last)]);

const NULL_KEYS: Choice<NullKeys> = Choice(&[
    ("refuse", NullKeys::Refuse),
    ("equal", NullKeys::Equal),
    ("keep", NullKeys::Keep),
]);

const FEEDS: Choice<Feed> = Choice(&[
    ("debezium", Feed::Debezium),
    ("dms", Feed::Dms),
    ("wal2json", Feed::Wal2json),
]);

/// A feed's order. The cast has positions compare as plain bytes, whatever they look like.
static BY_POSITION: LazyLock<[String; 1]> =
    LazyLock::new(|| [format!("cast({CHANGE_POSITION} as string)")]);

crate::options! {
    /// Which rows are one row, and which of them stays.
    ///
    /// ```
    /// # use keepone_options as keepone_core;
    /// use keepone_core::{Keep, NullKeys, Rule};
    ///
    /// let upsert = Rule::key(["id"]);
    /// let insert_if_absent = Rule::key(["id", "day"]).keep(Keep::First);
    /// let newest = Rule::key(["email"]).latest_by(["updated_at"]).null_keys(NullKeys::Keep);
    /// let distinct = Rule::whole_row();
    /// ```
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    pub struct Rule {
        /// Rows that are equal in these columns are one row. Partition columns among them narrow
        /// what is read.
        key: Option<Vec<String>> => WHICH_ROW_STAYS.flag("COLUMNS", ColumnList),

        /// Every column, partition columns too, is the key.
        whole_row: bool => WHICH_ROW_STAYS.switch().excluding("key"),

        /// The row with the greatest value stays; NULL loses. A column may be cast, as
        /// `'cast(version as bigint)'`.
        latest_by: Vec<String> => WHICH_ROW_STAYS.flag("COLUMNS", ColumnList),

        /// The row with the least value stays; NULL loses.
        earliest_by: Vec<String> => WHICH_ROW_STAYS.flag("COLUMNS", ColumnList).excluding("latest_by"),

        /// Otherwise the last row stays (an upsert, and the default), or the first (insert if
        /// absent). Stored rows come first.
        keep: Option<Keep> => WHICH_ROW_STAYS.flag("ROW", KEEP),

        /// Rows whose key is all NULL stop the run (the default), share one key, or all stay.
        /// They never stop `check`.
        null_keys: Option<NullKeys> => WHICH_ROW_STAYS.flag("HOW", NULL_KEYS),

        /// The batch is this tool's change feed. The latest change in the source's log stays.
        feed: Option<Feed> => WHICH_ROW_STAYS.flag("TOOL", FEEDS),

        /// Keep every version of a key. A version starts at its order value, and this column, which
        /// keepone adds and fills, says when it ends.
        scd2: Option<String> => WHICH_ROW_STAYS.flag("COLUMN", TEXT),
    }
}

/// Which of two rows stays when no order column tells them apart. Stored rows come before batch rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Keep {
    /// The earlier row: insert if absent.
    First,
    /// The later row: an upsert.
    #[default]
    Last,
}

/// What to do with a row whose key columns, partition columns aside, are all NULL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NullKeys {
    /// Stop, and change nothing.
    #[default]
    Refuse,
    /// Such rows share one key.
    Equal,
    /// Every such row stays.
    Keep,
}

impl Rule {
    /// The rule that `Table::set` has pinned for the table.
    pub fn pinned() -> Self {
        Self::default()
    }

    /// Rows that are equal in these columns are one row.
    pub fn key(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            key: Some(names(columns)),
            ..Self::default()
        }
    }

    /// Rows that are equal in every column, partition columns too, are one row.
    pub fn whole_row() -> Self {
        Self {
            whole_row: true,
            ..Self::default()
        }
    }

    /// The row with the greatest value in these columns stays. NULL loses.
    pub fn latest_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            latest_by: names(columns),
            earliest_by: Vec::new(),
            ..self
        }
    }

    /// The row with the least value in these columns stays. NULL loses.
    pub fn earliest_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            latest_by: Vec::new(),
            earliest_by: names(columns),
            ..self
        }
    }

    /// Breaks ties. The default is [`Keep::Last`].
    pub fn keep(mut self, keep: Keep) -> Self {
        self.keep = Some(keep);
        self
    }

    /// The default is [`NullKeys::Refuse`].
    pub fn null_keys(mut self, null_keys: NullKeys) -> Self {
        self.null_keys = Some(null_keys);
        self
    }

    /// Batches are this tool's change feed, and the latest change in the source's log stays.
    pub fn feed(mut self, feed: Feed) -> Self {
        self.feed = Some(feed);
        self
    }

    /// Keeps every version of a key. A version starts at its order value, and ends at the value
    /// that keepone puts in `end_column`.
    pub fn scd2(mut self, end_column: impl Into<String>) -> Self {
        self.scd2 = Some(end_column.into());
        self
    }
}

/// What keepone's other crates ask of a rule.
#[doc(hidden)]
impl Rule {
    /// Whether it says which rows are one row.
    pub fn has_key(&self) -> bool {
        self.key.is_some() || self.whole_row
    }

    pub fn require_key(&self) -> Result<()> {
        if !self.has_key() {
            return Err(Error::refused(
                "say which rows are one row, with --key or --whole-row; `keepone set` pins that for good",
            ));
        }
        Ok(())
    }

    /// The key's columns as the user spelled them. `None` for the whole row.
    pub fn key_columns(&self) -> Option<&[String]> {
        self.key.as_deref()
    }

    pub fn is_whole_row(&self) -> bool {
        self.whole_row
    }

    pub fn feed_kind(&self) -> Option<Feed> {
        self.feed
    }

    /// Under `--scd2`, the column that says when a version ends.
    pub fn end_column(&self) -> Option<&str> {
        self.scd2.as_deref()
    }

    /// Refuses a `--feed` or an `--scd2` that the rest of the rule contradicts.
    pub fn require_consistent(&self) -> Result<()> {
        let has_own_order = !self.latest_by.is_empty() || self.is_earliest();
        let has_one_start = self.order_columns().len() == 1 && !self.is_earliest();
        let contradiction = if self.feed.is_some() && has_own_order {
            format!(
                "--feed orders by the source's log position: leave {} out",
                self.order_flag()
            )
        } else if self.feed.is_some() && self.whole_row {
            "--feed needs --key, with the source's primary key".to_owned()
        } else if self.scd2.is_some() && self.whole_row {
            "--scd2 needs --key, to know which rows are versions of one".to_owned()
        } else if self.scd2.is_some() && !has_one_start {
            "--scd2 needs --latest-by with one column, which says when a version starts".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::refused(contradiction))
    }

    /// The rule by which two stored rows are duplicates. Under `--scd2` they must also start together.
    pub fn among_stored_rows(&self) -> Self {
        if self.scd2.is_none() {
            return self.clone();
        }
        let starts = self.order_columns().iter();
        let starts = starts.map(|term| OrderTerm::parse(term).column);
        Self {
            key: Some(self.key.iter().flatten().cloned().chain(starts).collect()),
            keep: self.keep,
            null_keys: self.null_keys,
            ..Self::default()
        }
    }

    /// The columns that choose the winner, as the user spelled them.
    pub fn order_columns(&self) -> &[String] {
        if self.feed.is_some() {
            &*BY_POSITION
        } else if self.is_earliest() {
            &self.earliest_by
        } else {
            &self.latest_by
        }
    }

    /// Whether the least order value wins.
    pub fn is_earliest(&self) -> bool {
        !self.earliest_by.is_empty()
    }

    /// The flag that names the order columns, for messages.
    pub fn order_flag(&self) -> &'static str {
        if self.is_earliest() {
            "--earliest-by"
        } else {
            "--latest-by"
        }
    }

    pub fn tie_break(&self) -> Keep {
        self.keep.unwrap_or_default()
    }

    pub fn null_key_policy(&self) -> NullKeys {
        self.null_keys.unwrap_or_default()
    }

    /// Whether two rules keep the same rows, however their names are ordered and spelled.
    pub fn means(&self, other: &Self) -> bool {
        let lower = |names: &[String]| -> Vec<String> {
            names.iter().map(|name| name.to_lowercase()).collect()
        };
        let key = |rule: &Self| {
            rule.key_columns()
                .map(|names| BTreeSet::from_iter(lower(names)))
        };
        key(self) == key(other)
            && lower(&self.latest_by) == lower(&other.latest_by)
            && lower(&self.earliest_by) == lower(&other.earliest_by)
            && self.tie_break() == other.tie_break()
            && self.null_key_policy() == other.null_key_policy()
            && self.feed == other.feed
            && lower(self.scd2.as_slice()) == lower(other.scd2.as_slice())
    }

    /// The key and order columns that the user named.
    pub fn named_columns(&self) -> Vec<String> {
        let order = self.latest_by.iter().chain(&self.earliest_by);
        let order = order.map(|term| OrderTerm::parse(term).column);
        self.key.iter().flatten().cloned().chain(order).collect()
    }
}

fn names(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
