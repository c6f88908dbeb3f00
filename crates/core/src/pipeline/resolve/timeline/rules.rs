//! What is the same for all keys that a run replays.

use std::cmp::Ordering;
use std::collections::HashMap;

use keepone_base::Result;
use keepone_options::Keep;
use keepone_table::ColumnId;

use super::Key;
use super::memory::Memory;
use crate::pipeline::candidates::Side;
use crate::pipeline::keys::VersionSpec;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::Work;
use crate::pipeline::resolve::Resolver;
use crate::remembered::{Digest, Millis};

pub struct Rules<'a> {
    pub resolver: &'a Resolver<'a>,
    pub work: Work<'a>,
    pub outline: &'a Outline,
    pub versions: Option<&'a VersionSpec>,
    pub is_feed: bool,
    /// Whether the first of several rows with equal order values stays.
    pub keeps_first: bool,
    /// When a fact that is found now expires. `None` unless the run remembers deletes.
    pub expires: Option<Millis>,
    /// The columns that were added lately, each with the last order values at which a row may predate it.
    added_columns: Vec<(ColumnId, Vec<u8>)>,
    /// The positions at which key changes gave a row each key.
    arrivals: HashMap<Digest, Vec<&'a [u8]>>,
}

impl<'a> Rules<'a> {
    pub fn new(resolver: &'a Resolver<'a>, memory: Option<&Memory>) -> Result<Self> {
        let work = resolver.work;
        let mut arrivals = HashMap::<Digest, Vec<&[u8]>>::new();
        for change in &work.outline.key_changes {
            let positions = arrivals.entry(change.new_key).or_default();
            positions.push(&change.position);
        }
        Ok(Self {
            resolver,
            work,
            outline: work.outline,
            versions: work.key.versions.as_ref(),
            is_feed: work.plan.operation.rule().feed_kind().is_some(),
            keeps_first: work.key.keep == Keep::First,
            expires: memory.map(Memory::expiry),
            added_columns: memory.map_or(Ok(Vec::new()), Memory::added_columns)?,
            arrivals,
        })
    }

    pub fn remembers(&self) -> bool {
        self.expires.is_some()
    }

    /// Compares order values, of which none at all come first.
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Result<Ordering> {
        if a.is_empty() || b.is_empty() {
            return Ok(a.len().cmp(&b.len()));
        }
        Ok(self.work.key.order.compare(a, b)?.ordering)
    }

    /// The columns that a row with these order values may be older than.
    pub fn columns_added_since(&self, order: &[u8]) -> Result<Vec<ColumnId>> {
        let mut columns = Vec::new();
        for (column, after) in &self.added_columns {
            if self.compare(order, after)?.is_le() {
                columns.push(*column);
            }
        }
        Ok(columns)
    }

    pub fn arrivals(&self, key: Key) -> &[&'a [u8]] {
        let positions = key.digest.and_then(|digest| self.arrivals.get(&digest));
        positions.map_or(&[], Vec::as_slice)
    }

    /// Whether it is the old or the new key of a key change.
    pub fn is_linked(&self, key: Key) -> bool {
        if self.outline.key_changes.is_empty() {
            return false;
        }
        let deletes = key.rows.iter().filter(|row| row.side == Side::Delete);
        let remembered = key.facts.iter().map(|fact| &fact.at[..]);
        let mut positions = deletes.map(|row| row.order).chain(remembered);
        !self.arrivals(key).is_empty()
            || positions.any(|position| self.outline.has_key_change_at(position))
    }
}
