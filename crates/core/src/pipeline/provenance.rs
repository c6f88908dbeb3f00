//! What a commit was made from, as its log entry records it.
//!
//! The log outlives a vacuum, so this holds no expression: one may spell the very values that a user
//! is erasing.

use keepone_base::Result;
use keepone_options::Rule;
use keepone_options::settings::Settings;
use keepone_table::OpenTable;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::Operation;
use crate::pinned::{Pinned, set_command};

const MOST_BATCH_FILES: usize = 100;

/// Its serialised form is a part of the state format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The options of the rule that the commit applied. It has none if it compared no keys.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub rule: Settings,
    /// Where it applied none, the rule of the last commit that did.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    earlier_rule: Settings,
    /// The first of the batch's files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub batch_files: Vec<String>,
    /// The table's URL in a catalog, if the commit named it so.
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<String>,
}

impl Provenance {
    /// For a commit of `operation`. Warns if its rule is not the last commit's, unless a pinned key
    /// has settled that already, and if it passes over the catalog that the last one went through.
    pub fn new<'a>(
        table: &OpenTable,
        operation: &Operation,
        batch_files: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let last = Self::from_log(table.session.last_provenance()?.unwrap_or_default());
        let last_rule = if last.rule.is_empty() {
            last.earlier_rule
        } else {
            last.rule
        };
        let mut provenance = Self::of_files(batch_files);
        provenance.catalog = table
            .catalog
            .as_ref()
            .map(|entry| entry.address.to_string());
        if let (Some(url), None) = (last.catalog, &provenance.catalog) {
            table.runtime.warn(format!(
                "the last commit named this table {url}, and this run names its folder, so the catalog \
                 learns of no new partition or column, and keeps its statistics; unless that is meant, \
                 undo this run, and repeat it with that URL"
            ));
        }
        if !operation.applies_rule() {
            provenance.earlier_rule = last_rule;
            return Ok(provenance);
        }

        let rule = operation.rule();
        provenance.rule = Settings::given(&rule, &Rule::pinned());
        let is_new_rule =
            !last_rule.is_empty() && !rule.means(&last_rule.fill(Rule::pinned(), &Rule::pinned())?);
        if is_new_rule && !Pinned::of(&table.session)?.settings.has_key() {
            let options = table.options;
            table.runtime.warn(format!(
                "the last commit's rule was {last}, and this run's is {}; if the last was right, pin it, and any other is refused: {} {last}",
                provenance.rule.as_flags(),
                set_command(&options.location, options.state.as_deref()),
                last = last_rule.as_flags(),
            ));
        }
        Ok(provenance)
    }

    /// For a commit that takes these files, and applies no rule.
    pub fn of_files<'a>(batch_files: impl Iterator<Item = &'a str>) -> Self {
        Self {
            batch_files: batch_files
                .take(MOST_BATCH_FILES)
                .map(str::to_owned)
                .collect(),
            ..Self::default()
        }
    }

    /// A commit of release 0.1.0 has none.
    pub fn from_log(logged: Value) -> Self {
        serde_json::from_value::<Option<Self>>(logged)
            .unwrap_or_else(|error| {
                tracing::debug!(%error, "ignoring what a commit says of its origin");
                None
            })
            .unwrap_or_default()
    }

    /// Null if there is nothing to say.
    pub fn to_log(&self) -> Value {
        let logged = serde_json::to_value(self).expect("it is plain data");
        if logged.as_object().is_some_and(|fields| fields.is_empty()) {
            Value::Null
        } else {
            logged
        }
    }
}
