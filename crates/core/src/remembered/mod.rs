//! What a table remembers of its keys, so that late and repeated batches do no harm.
//!
//! Each key has a few [`Fact`]s, such as that it was deleted, filed under a [`Digest`] of the key.
//! They lie in sorted, immutable state files (`segment.rs`), of which each commit adds one
//! (`stack.rs`). The [`Manifest`], a property of the commit, names them. So an undo takes them back.
//!
//! This module stores facts. `pipeline/resolve/timeline` finds and applies them.

mod fact;
mod manifest;
mod segment;
mod stack;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use keepone_base::Source;
use keepone_commit::Transaction;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

pub use fact::{Entry, Fact, KeptValue, Knowledge, What};
pub use manifest::{AddedColumn, Manifest};
pub use stack::NewEntries;

/// The first half of a SHA-256. It stands for bytes that must not be stored, or are too many to carry.
pub type Digest = [u8; 16];

pub fn digest(parts: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
    }
    *hasher.finalize().first_chunk().expect("it has 32 bytes")
}

/// Milliseconds since 1970.
pub type Millis = u64;

/// The time `period` after `now`, or the greatest that there is.
pub fn millis_after(now: SystemTime, period: Duration) -> Millis {
    let since_1970 = now.duration_since(SystemTime::UNIX_EPOCH);
    let then = since_1970.unwrap_or_default().saturating_add(period);
    then.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// What one commit changes of all this.
#[derive(Default)]
pub struct Update {
    /// The new manifest, or null to forget everything.
    manifest: Value,
    added: BTreeMap<String, Arc<dyn Source>>,
    removed: Vec<String>,
}

impl Update {
    /// Whether it is worth a commit even if no row changes.
    pub fn has_new_facts(&self) -> bool {
        !self.added.is_empty()
    }

    pub fn add_to(self, transaction: &mut Transaction) {
        let name = manifest::PROPERTY.to_owned();
        transaction.properties.insert(name, self.manifest);
        transaction.large_state_files.extend(self.added);
        let removed = self.removed.into_iter().map(|name| (name, None));
        transaction.state_files.extend(removed);
    }
}
