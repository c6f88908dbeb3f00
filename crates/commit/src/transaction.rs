//! What a caller asks one commit to do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use keepone_base::Source;
use serde_json::Value;

use crate::entry::Remembered;
use crate::file_steps::TableFile;
use crate::hooks::CATALOG_HOOK;
use crate::staging::Staged;
use crate::state_files;

/// Data files, state files, properties and hooks that change together or not at all.
///
/// Paths are relative to the table, and new ones were never used before. With steps for
/// [`CATALOG_HOOK`], a path may also be absolute, in the table's store.
///
/// Files are published in the order `added`, `replaced`, `removed`. A row that moves must arrive in
/// an earlier of these than the one that it leaves, or it is absent for a moment.
#[derive(Default)]
pub struct Transaction {
    /// The command, as the history shows it.
    pub operation: String,
    /// Counts only: the log outlives a vacuum.
    pub summary: Value,
    /// What the commit was made from, such as its rule and batch files. It too outlives a vacuum,
    /// so it must hold no value of a row.
    pub provenance: Value,

    /// The properties to set. Null removes one, and those that are left out stay as they are.
    pub properties: BTreeMap<String, Value>,
    /// The state files to write, by name. `None` deletes one, and those that are left out stay.
    /// A table that has any depends on its state.
    pub state_files: BTreeMap<String, Option<Vec<u8>>>,
    /// More state files to write, which may not fit in memory.
    pub large_state_files: BTreeMap<String, Arc<dyn Source>>,
    /// Whether the table's results depend on its properties. If so, it is refused without its
    /// state, and release 0.1.0 refuses it. `None` keeps the last answer, at first no.
    pub depends_on_state: Option<bool>,
    /// How many commits of data files can be undone from now on. `None` keeps the last setting, at first 1.
    pub retain: Option<u32>,
    /// How long commits can be undone at least. `None` keeps the last setting, at first zero.
    pub retain_for: Option<Duration>,

    /// Each new file, with its path.
    pub added: Vec<(String, Staged)>,
    /// Each old file, with the path and the file that take its place.
    pub replaced: Vec<(TableFile, String, Staged)>,
    pub removed: Vec<TableFile>,
    /// The folders that the plan read, each with every visible file directly in it. Any difference
    /// just before the commit is a conflict.
    pub listed: Vec<(String, Vec<TableFile>)>,

    /// By their paths, the old files of which the [`crate::Mirror`] has a copy, and where that is in
    /// [`crate::MirrorSite::folder`]. They need not be copied again to be retired.
    pub mirrored: BTreeMap<String, String>,

    /// The steps for each [`crate::Hook`], by the name that the session knows it by.
    pub hooks: Vec<(String, Value)>,
}

impl Transaction {
    /// Applies all that it changes of what is remembered, but for the state files.
    pub(crate) fn apply_settings(&self, remembered: &mut Remembered) {
        remembered.change_properties(&self.properties);
        if let Some(depends_on_state) = self.depends_on_state {
            remembered.depends_on_state = depends_on_state;
        }
        if let Some(retain) = self.retain {
            remembered.retain = retain;
        }
        if let Some(retain_for) = self.retain_for {
            remembered.retain_for = retain_for;
        }
    }

    /// Whether committing it would change anything but the history.
    pub(crate) fn changes_anything(&self, before: &Remembered) -> bool {
        let mut after = before.clone();
        self.apply_settings(&mut after);
        after != *before
            || state_files::would_change(&before.state_files, &self.state_files)
            || !self.large_state_files.is_empty()
            || !self.added.is_empty()
            || !self.replaced.is_empty()
            || !self.removed.is_empty()
            || !self.hooks.is_empty()
    }

    /// Its steps in the metastore.
    pub(crate) fn catalog_steps(&self) -> Option<&Value> {
        let (_, steps) = self.hooks.iter().find(|(name, _)| name == CATALOG_HOOK)?;
        Some(steps)
    }
}

/// A transaction that is committed and published.
#[derive(Clone, Debug)]
pub struct Committed {
    pub number: u64,
    /// The new files of `added`, then those of `replaced`, as they now are in the table.
    pub added: Vec<TableFile>,
}
