//! Resolving a key by replaying all that is known of it, in the order in which it happened.
//!
//! It serves `--remember-deletes`, `--scd2` and `--missing-columns keep`. For each key:
//!
//! 1. Its stored rows, its batch rows and its remembered facts become *events* (`events.rs`).
//! 2. Replaying them gives the key's values after each order value, in *steps* (`replay.rs`).
//! 3. The table keeps the last step (`latest.rs`) or, under `--scd2`, each that differs from the one
//!    before (`versions.rs`). `decision.rs` turns that into actions, and into facts for later runs.
//!
//! Only the order of events counts, never the batch that brought them. That is why batches may come
//! in any order, and more than once.
//!
//! A key change hands values from one key to another, so the keys that it *links* are set aside,
//! and replayed together at the end.

mod decision;
mod events;
mod key_changes;
mod latest;
mod memory;
mod replay;
mod rules;
mod versions;

use std::collections::{HashMap, HashSet};

use keepone_base::{Error, Result};

pub use memory::Memory;

use super::actions::{ActionWriter, RowActions};
use super::counts::Resolved;
use super::groups::{Pass, group_hash};
use super::recorder::Resolver;
use crate::pipeline::candidates::{Candidate, Candidates, Side};
use crate::pipeline::details::Details;
use crate::remembered::{Digest, Fact};
use decision::Decision;
use events::Events;
use memory::{Facts, Recalled};
use replay::{Handover, Timeline};
use rules::Rules;

/// Replaying a linked key takes about this many times the bytes of its candidates.
const LINKED_OVERHEAD: usize = 8;

pub struct Replayer<'a> {
    rules: Rules<'a>,
    /// `None` unless the run remembers deletes.
    memory: Option<Memory<'a>>,
}

/// The candidates of one key, and its remembered facts.
#[derive(Clone, Copy)]
struct Key<'a> {
    rows: &'a [Candidate<'a>],
    digest: Option<Digest>,
    facts: &'a [Fact],
}

impl<'a> Key<'a> {
    fn new(rows: &'a [Candidate<'a>], digest: Option<Digest>, all: &'a Facts) -> Self {
        let facts = digest.and_then(|digest| all.get(&digest));
        Self {
            rows,
            digest,
            facts: facts.map_or(&[], Vec::as_slice),
        }
    }
}

impl<'a> Replayer<'a> {
    pub fn new(resolver: &'a Resolver<'a>) -> Result<Self> {
        let memory = Memory::open(resolver.work)?;
        Ok(Self {
            rules: Rules::new(resolver, memory.as_ref())?,
            memory,
        })
    }

    /// Resolves each key that no key change links to another, and moves the rest to `linked`.
    pub fn replay(
        &self,
        candidates: Candidates,
        actions: &RowActions,
        linked: &Candidates,
    ) -> Result<Resolved> {
        let runtime = candidates.runtime;
        let recalled = self.recall(&candidates, &[])?;
        let by_bucket =
            runtime.map_with_progress("deciding", &candidates.buckets(), |&bucket| {
                let records = candidates.take(bucket);
                let facts = recalled.take(&[bucket])?;
                let mut output = Output::new(self, actions);
                for pass in Pass::over(runtime, records.bytes()) {
                    let mut bytes = Vec::with_capacity(pass.bytes);
                    for piece in records.pieces() {
                        for candidate in Candidate::read_all(&piece?) {
                            if pass.takes(group_hash(&candidate)) {
                                candidate.write(&mut bytes);
                            }
                        }
                    }
                    let rows = sort_by_key(&bytes);
                    for key in keys(&rows, &facts).filter(|key| self.matters(key)) {
                        if self.rules.is_linked(key) {
                            linked.add(&vec![0; key.rows.len()], |index| key.rows[index])?;
                            continue;
                        }
                        let mut timeline =
                            Timeline::new(&self.rules, Events::of(&self.rules, key)?);
                        timeline.replay_all()?;
                        output.decide(key, &timeline)?;
                    }
                }
                output.finish()
            })?;
        Ok(Resolved::sum(by_bucket))
    }

    /// Resolves linked keys, whose events are replayed in one order.
    pub fn replay_linked(&self, linked: Candidates, actions: &RowActions) -> Result<Resolved> {
        if linked.bytes() * LINKED_OVERHEAD > linked.runtime.memory_limit {
            return Err(Error::refused(format_args!(
                "the batch meets {} key changes, whose rows must all be in memory at once; \
                 merge fewer files at a time, or raise --memory-limit",
                self.rules.outline.key_changes.len()
            )));
        }
        let sought = &self.rules.outline.sought;
        let all_buckets = Vec::from_iter(0..=u8::MAX);
        let facts = self.recall(&linked, sought)?.take(&all_buckets)?;
        let mut bytes = Vec::new();
        linked.drain(|candidate| {
            candidate.write(&mut bytes);
            Ok(())
        })?;
        let rows = sort_by_key(&bytes);
        let mut keys: Vec<Key> = keys(&rows, &facts).collect();
        let with_rows = keys.len();
        // A key that came and went in earlier batches has no row, and still hands values on.
        let mut seen: HashSet<Digest> = keys.iter().filter_map(|key| key.digest).collect();
        let rowless = sought.iter().filter(|&&digest| seen.insert(digest));
        keys.extend(rowless.map(|&digest| Key::new(&[], Some(digest), &facts)));

        let mut timelines = Vec::new();
        let mut moments = Vec::new();
        for (index, &key) in keys.iter().enumerate() {
            let events = Events::of(&self.rules, key)?;
            // At a key change, the old key's delete comes before the new key's row.
            let starts = events.moments().map(|moment| &moment[0]);
            moments.extend(starts.map(|first| (first.order, !first.kind.is_delete(), index)));
            timelines.push(Timeline::new(&self.rules, events));
        }
        moments.sort_unstable();
        let mut handover = Handover::new();
        for (_, _, index) in moments {
            timelines[index].replay_next(&mut handover)?;
        }

        let mut output = Output::new(self, actions);
        // Earlier versions still have their values.
        if self.rules.versions.is_none() {
            output.counts.remarks.overtaken_key_changes =
                key_changes::count_overtaken(&self.rules, &timelines);
        }
        for (&key, timeline) in keys[..with_rows].iter().zip(&timelines) {
            key_changes::refuse_shared_key(&self.rules, timeline)?;
            output.decide(key, timeline)?;
        }
        output.finish()
    }

    fn recall(&self, candidates: &Candidates, others: &[Digest]) -> Result<Recalled<'_>> {
        match &self.memory {
            Some(memory) => memory.recall(candidates, others),
            None => Ok(Recalled::Nothing),
        }
    }

    /// False for a stored row that passed the scan's filter by chance.
    fn matters(&self, key: &Key) -> bool {
        key.rows.iter().any(|row| row.side != Side::Stored)
            || self.rules.work.plan.needs_all_stored_keys()
            || key.digest.is_some_and(|key| self.rules.outline.seeks(&key))
    }
}

/// The candidates in `records`, with those of one key next to each other.
fn sort_by_key(records: &[u8]) -> Vec<Candidate<'_>> {
    let rows: Vec<Candidate> = Candidate::read_all(records).collect();
    let mut by_hash: Vec<(u64, &Candidate)> =
        rows.iter().map(|row| (group_hash(row), row)).collect();
    by_hash.sort_unstable_by_key(|&(hash, row)| (hash, row.partition.scope, row.key));
    by_hash.into_iter().map(|(_, row)| *row).collect()
}

/// This is where two rows are found to have one key: by their bytes, never by a hash alone.
fn keys<'a>(sorted: &'a [Candidate<'a>], facts: &'a Facts) -> impl Iterator<Item = Key<'a>> {
    let is_same_key =
        |a: &Candidate, b: &Candidate| a.partition.scope == b.partition.scope && a.key == b.key;
    sorted.chunk_by(is_same_key).map(|rows| {
        let digest = rows.iter().find_map(|row| Details::read(row.details).key);
        Key::new(rows, digest, facts)
    })
}

/// Records what one thread decides.
struct Output<'a> {
    replayer: &'a Replayer<'a>,
    actions: &'a RowActions<'a>,
    writer: ActionWriter<'a>,
    counts: Resolved,
    /// Of the keys whose facts have changed.
    facts: Vec<(Digest, Vec<Fact>)>,
}

impl<'a> Output<'a> {
    const MOST_WAITING_KEYS: usize = 8 << 10;

    fn new(replayer: &'a Replayer<'a>, actions: &'a RowActions<'a>) -> Self {
        Self {
            replayer,
            actions,
            writer: ActionWriter::new(actions),
            counts: Resolved::default(),
            facts: Vec::new(),
        }
    }

    fn decide(&mut self, key: Key, timeline: &Timeline) -> Result<()> {
        let rules = &self.replayer.rules;
        let mut decision = Decision::new(rules, &mut self.writer, &mut self.counts);
        if rules.versions.is_some() {
            versions::keep_versions(timeline, &mut decision)?;
        } else {
            latest::keep_latest(timeline, &mut decision)?;
        }
        if let Some(digest) = key.digest
            && let Some(facts) = changed_facts(key.facts, decision.facts)
        {
            self.facts.push((digest, facts));
        }
        if self.facts.len() >= Self::MOST_WAITING_KEYS {
            self.flush_facts()?;
        }
        Ok(())
    }

    fn flush_facts(&mut self) -> Result<()> {
        match &self.replayer.memory {
            Some(memory) => memory.note(std::mem::take(&mut self.facts), &self.actions.facts),
            None => Ok(()),
        }
    }

    fn finish(mut self) -> Result<Resolved> {
        self.flush_facts()?;
        self.writer.flush()?;
        Ok(self.counts)
    }
}

/// `new`, unless it says just what `old` does. A fact that is known already expires when it would have.
fn changed_facts(old: &[Fact], mut new: Vec<Fact>) -> Option<Vec<Fact>> {
    if old.is_empty() {
        return Some(new).filter(|new| !new.is_empty());
    }
    let expiry: HashMap<_, _> = old
        .iter()
        .map(|fact| ((&fact.at, &fact.what), fact.expires))
        .collect();
    let mut has_changed = new.len() != old.len();
    for fact in &mut new {
        match expiry.get(&(&fact.at, &fact.what)).copied() {
            Some(expires) => fact.expires = expires,
            None => has_changed = true,
        }
    }
    has_changed.then_some(new)
}
