//! What holds for a batch as a whole, and what one key's rows therefore cannot show.

use keepone_base::Result;
use keepone_batch::Change;
use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::details::Details;
use super::keys::OrderSpec;
use crate::remembered::Digest;

/// It is found between loading and scanning, where keys are replayed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    /// The least and the greatest order values in the batch. Empty if it has no rows.
    pub least: Vec<u8>,
    pub greatest: Vec<u8>,
    /// The batch's key changes, and the remembered ones that are no earlier than its first row. They ascend.
    pub key_changes: Vec<KeyChange>,
    /// The new keys of those that the batch lacks, ascending. A late row may have a value for them.
    pub sought: Vec<Digest>,
}

/// A row of a feed got another key. Its old key is the one that has a delete at the same position.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyChange {
    /// As an order value. A feed's compare as bytes.
    pub position: Vec<u8>,
    pub new_key: Digest,
    /// Whether an earlier batch had it.
    pub is_remembered: bool,
}

impl Outline {
    /// Of a plan that needs none.
    pub const NONE: &Self = &Self {
        least: Vec::new(),
        greatest: Vec::new(),
        key_changes: Vec::new(),
        sought: Vec::new(),
    };

    /// Of the batch rows in `candidates`, which holds no stored row yet.
    pub fn of(candidates: &Candidates, order: &OrderSpec) -> Result<Self> {
        let by_bucket = candidates.runtime.map(&candidates.buckets(), |&bucket| {
            let mut outline = Self::default();
            candidates.inspect(bucket, |candidate| {
                let details = Details::read(candidate.details);
                if let (Change::KeyChange, Some(new_key)) = (details.change, details.key) {
                    outline.key_changes.push(KeyChange {
                        position: candidate.order.to_vec(),
                        new_key,
                        is_remembered: false,
                    });
                }
                outline.widen_to(candidate.order, order)
            })?;
            Ok(outline)
        })?;
        Self::join(by_bucket, order)
    }

    /// Of a batch whose parts have these.
    pub fn join(parts: Vec<Self>, order: &OrderSpec) -> Result<Self> {
        let mut whole = Self::default();
        for part in parts.into_iter().filter(|part| !part.least.is_empty()) {
            whole.widen_to(&part.least, order)?;
            whole.widen_to(&part.greatest, order)?;
            whole.key_changes.extend(part.key_changes);
        }
        whole.key_changes.sort_unstable();
        whole.key_changes.dedup();
        Ok(whole)
    }

    fn widen_to(&mut self, value: &[u8], order: &OrderSpec) -> Result<()> {
        if self.least.is_empty() || order.compare(value, &self.least)?.ordering.is_lt() {
            value.clone_into(&mut self.least);
        }
        if self.greatest.is_empty() || order.compare(value, &self.greatest)?.ordering.is_gt() {
            value.clone_into(&mut self.greatest);
        }
        Ok(())
    }

    /// Takes in a feed's remembered key changes.
    pub fn add_remembered(&mut self, remembered: impl Iterator<Item = KeyChange>) {
        let of_batch = self.key_changes.len();
        for change in remembered.filter(|change| change.position >= self.least) {
            let same = self.key_changes[..of_batch].binary_search_by(|other| {
                (&other.position, other.new_key).cmp(&(&change.position, change.new_key))
            });
            match same {
                Ok(index) => self.key_changes[index].is_remembered = true,
                Err(_) => {
                    self.sought.push(change.new_key);
                    self.key_changes.push(change);
                }
            }
        }
        self.key_changes.sort_unstable();
        self.sought.sort_unstable();
    }

    pub fn has_key_change_at(&self, position: &[u8]) -> bool {
        let compare = |change: &KeyChange| change.position[..].cmp(position);
        self.key_changes.binary_search_by(compare).is_ok()
    }

    pub fn seeks(&self, key: &Digest) -> bool {
        self.sought.binary_search(key).is_ok()
    }
}
