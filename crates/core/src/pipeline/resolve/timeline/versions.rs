//! Keeping every version of a key, under `--scd2`.
//!
//! A version starts at each step whose values differ from those before it, and ends where the next
//! one starts or the key is deleted. Only what differs from the stored versions is written.

use keepone_base::Result;
use keepone_table::PartitionId;

use super::decision::{Decision, NewRow};
use super::events::{Event, Kind};
use super::replay::{Step, Timeline, Values, batch_rows};
use crate::pipeline::candidates::Side;
use crate::pipeline::digests::Contents;
use crate::pipeline::resolve::counts::Fate;
use crate::remembered::{Digest, What};

/// A version whose end is not known yet.
struct Version<'a> {
    start: &'a [u8],
    values: &'a Values<'a>,
    /// The stored version with this start.
    stored: Option<&'a Event<'a>>,
    /// Whether that has these values.
    is_as_stored: bool,
}

pub fn keep_versions(timeline: &Timeline, decision: &mut Decision) -> Result<()> {
    for &duplicate in &timeline.events.duplicates {
        decision.drop_row(duplicate)?;
        decision.counts.fates.duplicates_removed += 1;
    }
    decision.counts.remarks.versions_left_open += u64::from(timeline.events.is_left_open);

    let mut open = None;
    for step in &timeline.steps {
        decision.remember_delete(timeline, step, true);
        let fate = match &step.values {
            Some(values) => start_version(timeline, step, values, &mut open, decision)?,
            None => end_version(timeline, step, open.take(), decision)?,
        };
        if let Some(best) = timeline.best_of_batch(step) {
            let rows = batch_rows(timeline.events_of(step));
            decision.counts.count(rows, fate, best.kind == Kind::Delete);
        }
    }
    match open {
        Some(current) => current.write(&[], decision),
        None => Ok(()),
    }
}

/// The key has `values` from this step on. Gives the fate of the step's batch row, if it has one.
fn start_version<'a>(
    timeline: &'a Timeline,
    step: &'a Step,
    values: &'a Values,
    open: &mut Option<Version<'a>>,
    decision: &mut Decision,
) -> Result<Fate> {
    let stored = timeline.find(step, Kind::Stored);
    let version = Version {
        start: step.order,
        values,
        stored,
        is_as_stored: stored
            .is_some_and(|stored| are_same(decision, values, &Values::of_row(stored))),
    };
    let has_lost = values.base.row.side == Side::Stored;
    let mut fate = match stored {
        _ if has_lost => Fate::Stale,
        Some(_) if version.is_as_stored => Fate::Repeated,
        Some(_) => Fate::Updated,
        None => Fate::Inserted,
    };

    // A stored version goes only if this run has made it a repeat, and that is remembered.
    let may_go = |before: &Version| {
        stored.is_none()
            || decision.rules.remembers() && !(before.is_as_stored && version.is_as_stored)
    };
    let is_repeat = open
        .as_ref()
        .is_some_and(|before| may_go(before) && are_same(decision, before.values, values));
    if is_repeat {
        decision.remember(step.order, What::Repeated);
        match stored {
            Some(stored) => {
                decision.drop_row(stored.source().row.position)?;
                decision.counts.fates.duplicates_removed += 1;
            }
            None if !has_lost => fate = Fate::Repeated,
            None => {}
        }
    } else if let Some(before) = open.replace(version) {
        before.write(step.order, decision)?;
    }
    decision.remember_kept(step.order, values)?;
    Ok(fate)
}

/// The key is deleted at this step. Gives the fate of the step's batch row, if it has one.
fn end_version(
    timeline: &Timeline,
    step: &Step,
    open: Option<Version>,
    decision: &mut Decision,
) -> Result<Fate> {
    let events = timeline.events_of(step);
    let was_known = events
        .iter()
        .any(|event| event.kind == Kind::Gap || event.kind.is_remembered_delete());
    let mut changes_table = open.is_some() && !was_known;
    if let Some(version) = open {
        version.write(step.order, decision)?;
    }
    // A version that is deleted as it starts holds at no time.
    if let Some(stored) = timeline.find(step, Kind::Stored) {
        decision.drop_row(stored.source().row.position)?;
        changes_table = true;
    }
    if changes_table && timeline.find(step, Kind::Missing).is_some() {
        decision.counts.fates.missing_deleted += 1;
    }

    let Some(delete) = timeline
        .best_of_batch(step)
        .filter(|best| best.kind == Kind::Delete)
    else {
        return Ok(Fate::Outlived);
    };
    if changes_table {
        return Ok(Fate::Deleted);
    }
    if timeline.steps.iter().all(|step| step.values.is_none()) {
        let resolver = decision.rules.resolver;
        resolver.check_unmatched_delete(&delete.source().row)?;
    }
    Ok(Fate::NothingToDelete)
}

impl Version<'_> {
    /// Makes the table have it, with this `end`.
    fn write(self, end: &[u8], decision: &mut Decision) -> Result<()> {
        let stored_values = self
            .stored
            .filter(|_| self.is_as_stored)
            .map(Values::of_row);
        if self.is_as_stored && self.stored.is_some_and(|stored| stored.details.end == end) {
            return Ok(());
        }
        let values = stored_values.as_ref().unwrap_or(self.values);
        // A repeat that has become a version is a copy of the one that it repeated.
        let is_copy = self.stored.is_none() && values.base.row.side == Side::Stored;
        decision.write_row(NewRow {
            values,
            replaces: self.stored.map(|stored| stored.source().row),
            may_be_equal: false,
            start: if is_copy { self.start } else { &[] },
            end,
        })
    }
}

/// Whether two versions differ in nothing but their start and their end.
fn are_same(decision: &Decision, a: &Values, b: &Values) -> bool {
    let spec = decision.rules.versions.expect("the rule keeps versions");
    let has_same_data = if a.kept.is_empty() && b.kept.is_empty() {
        a.base.content == b.base.content
    } else {
        let digest_in = |values: &Values, slot: usize| -> Digest {
            let source = values.get(spec.content[slot]).source;
            source.map_or(Contents::NULL, |source| source.content.as_chunks().0[slot])
        };
        (0..spec.content.len()).all(|slot| digest_in(a, slot) == digest_in(b, slot))
    };
    has_same_data && is_same_partition(decision, decision.partition_of(a), decision.partition_of(b))
}

/// The start may be a partition column, and does not count.
fn is_same_partition(decision: &Decision, a: PartitionId, b: PartitionId) -> bool {
    let stored = decision.rules.work.stored;
    let start = decision.rules.versions.map(|spec| spec.start);
    let Some(level) = start.and_then(|start| stored.columns.partition_level(start)) else {
        return a == b;
    };
    let [mut a, mut b] = [a, b].map(|partition| stored.partitions.values(partition));
    a.remove(level);
    b.remove(level);
    a == b
}
