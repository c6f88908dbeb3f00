//! Steps that a commit takes outside the table's files, such as in a metastore.

use std::sync::Arc;

use keepone_base::{Error, Result};
use keepone_store::Location;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mirror::Mirror;

/// The name of the metastore's hook. It is the only one that state format 1 can hold, and the only
/// one that lets a commit name files outside the table.
pub const CATALOG_HOOK: &str = "catalog";

/// Takes steps that the log stores but does not understand.
///
/// Any run may repeat them, at once or much later, so each must be harmless twice.
pub trait Hook: Send + Sync {
    /// Called once the added files are in place, and before any is replaced or removed.
    fn announce(&self, steps: &Value) -> Result<()>;

    /// Called once all files are published.
    fn conclude(&self, steps: &Value) -> Result<()>;

    /// Gives the steps for the undo of a commit that had these. It changes nothing.
    fn reverse(&self, steps: &Value) -> Result<Value>;
}

/// One hook's steps in a log entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookSteps {
    pub name: String,
    pub steps: Value,
}

/// The hooks that a session was given.
pub struct Hooks {
    pub by_name: Vec<(&'static str, Arc<dyn Hook>)>,
    /// The user has said to leave out their steps.
    pub are_skipped: bool,
    pub mirror: Option<Arc<dyn Mirror>>,
}

impl Hooks {
    /// For a table that has a mirror.
    pub fn mirror(&self, table: &Location) -> Result<&dyn Mirror> {
        self.mirror.as_deref().ok_or_else(|| {
            Error::refused(format_args!(
                "{table} publishes snapshots, which this program cannot do"
            ))
        })
    }

    /// The hook that commit `number` of `table` has steps for.
    pub fn get(&self, name: &str, table: &Location, number: u64) -> Result<&dyn Hook> {
        if let Some((_, hook)) = self.by_name.iter().find(|(known, _)| *known == name) {
            return Ok(&**hook);
        }
        let fault = if name == CATALOG_HOOK {
            "changes a metastore too; name the table by its hive:// or glue:// URL".to_owned()
        } else {
            format!("has steps for '{name}', which this keepone cannot take; upgrade keepone")
        };
        Err(Error::refused(format_args!(
            "commit {number} of {table} {fault}, or give `keepone recover` or `keepone undo` \
             --skip-catalog to leave those steps out"
        )))
    }
}
