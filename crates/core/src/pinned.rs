//! The settings that `set` has pinned for a table, and how they meet the options of a command.

use std::collections::{BTreeMap, BTreeSet};

use keepone_base::{Error, Result, shell_word};
use keepone_commit::Session;
use keepone_options::expression::Expression;
use keepone_options::settings::{Settings, pinnable_names};
use keepone_options::{Merge, Rule};
use keepone_table::TableOptions;
use keepone_values::same_name;
use serde::Deserialize;
use serde_json::Value;

use crate::remembered::Manifest;
use crate::table::Table;

/// The name of the commit's property that holds them.
pub const PROPERTY: &str = "settings";

/// The options that decide which rows are lost. Beside a pinned key, no writing command may change one.
const RULE: [&str; 9] = [
    "key",
    "whole_row",
    "latest_by",
    "earliest_by",
    "keep",
    "null_keys",
    "delete_when",
    "feed",
    "scd2",
];

#[derive(Default)]
pub struct Pinned {
    pub settings: Settings,
    /// Of the table's remembered deletes, which count whether or not a run asks for them.
    pub remembered: Option<Manifest>,
}

impl Pinned {
    /// Refuses a setting that this version does not know, since ignoring it could lose rows.
    pub fn of(session: &Session) -> Result<Self> {
        let settings = match session.properties().get(PROPERTY) {
            Some(stored) => Settings::deserialize(stored).map_err(|error| {
                Error::refused(format_args!("the table's settings are damaged: {error}"))
                    .caused_by(error)
            })?,
            None => Settings::default(),
        };
        let known = Self::names();
        if let Some(unknown) = settings.names().find(|name| !known.contains(name)) {
            return Err(Error::refused(format_args!(
                "a newer keepone has pinned the setting {unknown} for this table; upgrade keepone"
            )));
        }
        Ok(Self {
            settings,
            remembered: Manifest::of(session)?,
        })
    }

    /// Of all options that can be pinned.
    pub fn names() -> BTreeSet<&'static str> {
        let mut names = pinnable_names::<Table>();
        names.extend(pinnable_names::<Rule>());
        names.extend(pinnable_names::<Merge>());
        names
    }

    /// The options of a merge that were given, its rule's too.
    pub fn given_in(merge: &Merge) -> Settings {
        let mut given = Settings::given(&merge.rule, &Rule::pinned());
        given.update(Settings::given(merge, &Merge::blank()));
        given
    }

    /// The table's options for this run: those that were given, and otherwise the pinned ones.
    pub fn table_options(&self, given: &Table) -> Result<TableOptions> {
        Ok(self
            .settings
            .fill(given.clone(), &Table::default())?
            .options())
    }

    /// The rule for a command that only reads, which may try any.
    pub fn rule_to_try(&self, given: &Rule) -> Result<Rule> {
        let rule = self.settings.fill(given.clone(), &Rule::pinned())?;
        rule.require_key()?;
        rule.require_consistent()?;
        Ok(rule)
    }

    /// The rule for a command that removes rows. Beside a pinned key, another rule is refused.
    pub fn rule(&self, table: &Table, given: &Rule) -> Result<Rule> {
        let mut merge = Merge::blank();
        merge.rule = given.clone();
        Ok(self.merge(table, &merge)?.rule)
    }

    /// A merge's options for this run. Beside a pinned key, another rule is refused.
    pub fn merge(&self, table: &Table, given: &Merge) -> Result<Merge> {
        let mut merge = self.filled(given)?;
        merge.rule.require_key()?;
        if self.settings.has_key() {
            let pinned = self.filled(&Merge::blank())?;
            if !merge.rule.means(&pinned.rule)
                || !is_same_sql(&merge.delete_when, &pinned.delete_when)
            {
                return Err(self.rule_refusal(table, given));
            }
        }
        merge.rule.require_consistent()?;
        if let Some(remembered) = &self.remembered
            && remembered.is_for(&merge.rule)
        {
            merge.remember_deletes.get_or_insert(remembered.period);
        }
        Ok(merge)
    }

    /// `given`, with every pinned option that it does not give itself.
    pub fn filled(&self, given: &Merge) -> Result<Merge> {
        let mut merge = self.settings.fill(given.clone(), &Merge::blank())?;
        merge.rule = self.settings.fill(merge.rule, &Rule::pinned())?;

        // These two lists add up. A pinned `--derive` may be what makes two keys one, and a pinned
        // `--ignore-columns` may keep a secret out of the table.
        let pinned = self.settings.fill(Merge::blank(), &Merge::blank())?;
        merge.ignore_columns = [pinned.ignore_columns, given.ignore_columns.clone()].concat();
        merge.derive = joined_derivations(pinned.derive, &given.derive)?;
        Ok(merge)
    }

    fn rule_refusal(&self, table: &Table, given: &Merge) -> Error {
        let given = Self::given_in(given).only(&RULE).as_flags();
        Error::refused(format_args!(
            "the table's pinned rule is {}, but this run gives {given}; leave that out, or change the rule \
             for good with: {} {given}",
            self.settings.only(&RULE).as_flags(),
            set_command(&table.location, table.state.as_deref()),
        ))
    }

    /// As reports show them.
    pub fn as_json(&self) -> BTreeMap<String, Value> {
        let mut shown = self.settings.as_json::<Table>();
        shown.extend(self.settings.as_json::<Rule>());
        shown.extend(self.settings.as_json::<Merge>());
        shown
    }
}

/// `keepone set` for this table, as it can be pasted.
pub fn set_command(location: &str, state: Option<&str>) -> String {
    match state {
        Some(state) => format!(
            "keepone set {} --state {}",
            shell_word(location),
            shell_word(state)
        ),
        None => format!("keepone set {}", shell_word(location)),
    }
}

/// The pinned derivations and then the given ones. A given one replaces a pinned one of its column.
fn joined_derivations(mut joined: Vec<String>, given: &[String]) -> Result<Vec<String>> {
    if given.is_empty() {
        return Ok(joined);
    }
    let column_of = |sql: &String| Ok(Expression::parse_derivation(sql)?.0);
    let mut replaceable = joined
        .iter()
        .map(|sql| column_of(sql).map(Some))
        .collect::<Result<Vec<_>>>()?;
    for sql in given {
        let column = column_of(sql)?;
        let is_same = |pinned: &Option<String>| {
            pinned
                .as_ref()
                .is_some_and(|pinned| same_name(pinned, &column))
        };
        match replaceable.iter().position(is_same) {
            Some(at) => {
                replaceable[at] = None;
                joined[at].clone_from(sql);
            }
            None => joined.push(sql.clone()),
        }
    }
    Ok(joined)
}

/// Whether two predicates are one, spaces at their ends aside.
fn is_same_sql(a: &Option<String>, b: &Option<String>) -> bool {
    a.as_deref().map(str::trim) == b.as_deref().map(str::trim)
}
