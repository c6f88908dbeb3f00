//! A commit as the log stores it. `docs/guarantees.md` lists the fields; none may be renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use chrono::{DateTime, Utc};
use keepone_base::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::file_steps::{FileRecord, FileSteps, stays_inside};
use crate::hooks::{CATALOG_HOOK, HookSteps};
use crate::names::is_token;

/// The state format of release 0.1.0. Fields that may be ignored are added without raising it.
pub const FORMAT_1: u64 = 1;

/// The format of a table that depends on its state, or has hooks besides the metastore's.
pub const FORMAT_2: u64 = 2;

/// Anything of a later format is refused.
const NEWEST_FORMAT: u64 = FORMAT_2;

/// How many commits can be undone until `--retain` says otherwise.
const DEFAULT_RETAIN: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The oldest format that can act on it.
    pub version: u64,
    pub number: u64,
    /// The name of the folder of its files. It also tells a writer its own entry from a rival's.
    pub folder: String,
    /// RFC 3339, in UTC.
    pub time: String,
    pub operation: String,
    pub summary: Value,
    pub properties: BTreeMap<String, Value>,
    pub retain: u32,
    /// The commits whose retired files stay, oldest first.
    pub undoable: Vec<Undoable>,
    /// The folders of the commits that could be undone until now, and its own if it cannot be.
    pub expired: Vec<String>,
    /// A run that began before this commit can no longer make one.
    pub horizon: u64,
    /// The table held nothing before.
    pub creates_table: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<Undoing>,
    pub steps: FileSteps,
    /// The steps of the metastore's hook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Value>,

    // Release 0.1.0 ignores these, and drops them with its next commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub provenance: Value,
    /// The last commit that changed data files, has a provenance, and was not undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_provenance: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retain_for_ms: u64,
    /// In an undo: the hooks whose steps it does not take back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_hooks: Vec<String>,
    /// The state flag that it takes out of the table, by its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removes_state_flag: Option<u64>,

    // These need format 2.
    /// The number in the table's state flag: the commit since which it has depended on its state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_flag: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on_state: bool,
    /// All current state files, by the names that callers know them by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state_files: BTreeMap<String, StateFile>,
    /// The state files that were kept until now, by `held_as`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expired_state_files: Vec<String>,
    /// The steps of all hooks but the metastore's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookSteps>,
    /// The table has a mirror, or had one until this commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrored: bool,
}

/// A commit that can still be undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undoable {
    pub commit: u64,
    pub folder: String,
    /// When it was made, at the latest. Only `--retain-for` needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// It changed no data file, so it does not count towards `--retain`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_data: bool,
    /// The state files that it replaced or deleted, by `held_as`. Its undo needs them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired_state_files: Vec<String>,
}

/// What an undo takes back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undoing {
    pub commit: u64,
    /// The fresh path of each restored file, by the path that it once had.
    pub paths: BTreeMap<String, String>,
    /// The table holds nothing afterwards, so the folders that this empties go too.
    pub empties_table: bool,
}

/// A file of the state that is never changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateFile {
    /// Its name in the folder of state files.
    pub held_as: String,
    /// The token of its bytes.
    pub hash: String,
}

/// All that one commit hands on to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub properties: BTreeMap<String, Value>,
    pub retain: u32,
    pub retain_for: Duration,
    pub depends_on_state: bool,
    pub state_files: BTreeMap<String, StateFile>,
}

impl Remembered {
    /// As of a commit; with `None`, as before the first.
    pub fn after(entry: Option<&Entry>) -> Self {
        let Some(entry) = entry else {
            return Self {
                properties: BTreeMap::new(),
                retain: DEFAULT_RETAIN,
                retain_for: Duration::ZERO,
                depends_on_state: false,
                state_files: BTreeMap::new(),
            };
        };
        Self {
            properties: entry.properties.clone(),
            retain: entry.retain,
            retain_for: Duration::from_millis(entry.retain_for_ms),
            depends_on_state: entry.depends_on_state,
            state_files: entry.state_files.clone(),
        }
    }

    /// Sets the properties that `changes` names, and removes those that it gives as null. The others
    /// stay, because a later version of keepone may have set them.
    pub fn change_properties(&mut self, changes: &BTreeMap<String, Value>) {
        for (name, value) in changes {
            if value.is_null() {
                self.properties.remove(name);
            } else {
                self.properties.insert(name.clone(), value.clone());
            }
        }
    }

    /// Whether a commit keeps its retired files at all.
    pub fn keeps_retired(&self) -> bool {
        self.retain > 0 || !self.retain_for.is_zero()
    }

    /// Whether a run that started afresh would give other results.
    pub fn needs_state(&self) -> bool {
        self.depends_on_state || !self.state_files.is_empty()
    }
}

impl Entry {
    /// Reads commit `number`, stored as `file`. The outer error is a newer format, the inner damage.
    pub fn parse(bytes: &[u8], number: u64, file: impl Display) -> Result<Result<Self, String>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        // A newer format may have any other fields, so its version is read alone.
        if let Ok(Versioned { version }) = serde_json::from_slice(bytes) {
            require_known_format(version, file)?;
        }
        match serde_json::from_slice::<Self>(bytes) {
            Ok(entry) => Ok(entry.validate(number).map(|()| entry)),
            Err(cause) => Ok(Err(cause.to_string())),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::storage)
    }

    /// Format 1, unless release 0.1.0 would break the table by acting on this entry.
    pub fn needed_format(&self) -> u64 {
        let has_state_files =
            !self.kept_state_files().is_empty() || !self.expired_state_files.is_empty();
        // Release 0.1.0 takes such a path for damage.
        let has_unexplained_path =
            self.catalog.is_none() && self.steps.all_files().any(FileRecord::is_outside_table);
        // Release 0.1.0 would pass over the steps for a catalog that it does not know.
        let has_newer_steps =
            (self.catalog.as_ref()).is_some_and(|steps| steps["format"] == FORMAT_2);
        if self.state_flag.is_some()
            || has_newer_steps
            || has_state_files
            || has_unexplained_path
            || !self.hooks.is_empty()
            || self.mirrored
        {
            FORMAT_2
        } else {
            FORMAT_1
        }
    }

    /// The name and the steps of each hook, the metastore's first.
    pub fn hook_steps(&self) -> Vec<(&str, &Value)> {
        let catalog = self.catalog.iter().map(|steps| (CATALOG_HOOK, steps));
        let others = self.hooks.iter().map(|hook| (&*hook.name, &hook.steps));
        catalog.chain(others).collect()
    }

    /// Whether it revokes all that came before.
    pub fn is_vacuum(&self) -> bool {
        self.horizon == self.number
    }

    /// Whether the retired files in this folder are still needed for an undo.
    pub fn keeps(&self, folder: &str) -> bool {
        self.undoable.iter().any(|commit| commit.folder == folder)
    }

    /// Whether no later commit can name the files in this folder, unless this one keeps them.
    pub fn revokes(&self, folder: &str) -> bool {
        let is_expired = self.expired.iter().any(|expired| expired == folder);
        is_expired || first_number(folder).is_some_and(|number| number <= self.horizon)
    }

    /// The state files of the table as it is, by `held_as`.
    pub fn current_state_files(&self) -> BTreeSet<&str> {
        let files = self.state_files.values();
        files.map(|file| file.held_as.as_str()).collect()
    }

    /// The current state files, and those that an undo would bring back.
    pub fn kept_state_files(&self) -> BTreeSet<&str> {
        let mut kept = self.current_state_files();
        for commit in &self.undoable {
            kept.extend(commit.retired_state_files.iter().map(String::as_str));
        }
        kept
    }

    /// Publishing does what an entry says, so it must not say anything that keepone never would.
    fn validate(&self, number: u64) -> Result<(), String> {
        if self.number != number || first_number(&self.folder).is_none() {
            return Err(format!(
                "it calls itself commit {} in the folder '{}'",
                self.number, self.folder
            ));
        }
        let has_catalog =
            self.catalog.is_some() || self.skipped_hooks.iter().any(|name| name == CATALOG_HOOK);
        for file in self.steps.all_files() {
            if !file.is_in_bounds(has_catalog) {
                return Err(format!(
                    "the path '{}' or '{}' leads out of its folder",
                    file.path, file.held_as
                ));
            }
        }
        for held_as in self.current_state_files() {
            if !stays_inside(held_as) {
                return Err(format!("the path '{held_as}' leads out of its folder"));
            }
        }
        Ok(())
    }
}

/// Refuses a file of a format that this version might misread.
pub fn require_known_format(format: u64, file: impl Display) -> Result<()> {
    if format <= NEWEST_FORMAT {
        return Ok(());
    }
    let message = format!(
        "{file} was written by a newer keepone (state format {format}; this one knows \
         {NEWEST_FORMAT}); upgrade keepone"
    );
    Err(Error::refused(message).in_file(file))
}

/// The number that a run first tried for, from the name of its folder. `None` for any other name.
pub fn first_number(folder: &str) -> Option<u64> {
    let (number, id) = folder.split_once('-')?;
    if !is_token(id) {
        return None;
    }
    number.parse().ok()
}

/// Reads a time as entries write it.
pub fn parse_time(time: &str) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_rfc3339(time).ok()?.to_utc())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
