//! Keeping one row of a key: what it was after its last event.

use keepone_base::Result;

use super::decision::{Decision, NewRow};
use super::events::{Event, Kind};
use super::replay::{Step, Timeline, Values, batch_rows};
use crate::pipeline::candidates::Side;
use crate::pipeline::resolve::RowRef;
use crate::pipeline::resolve::counts::Fate;

pub fn keep_latest(timeline: &Timeline, decision: &mut Decision) -> Result<()> {
    let events = &timeline.events.sorted;
    let stored = events.iter().find(|event| event.kind == Kind::Stored);
    let stored = stored.map(|stored| stored.source().row);
    let mut steps = timeline.steps.iter().rev();
    let best = steps.find_map(|step| timeline.best_of_batch(step));
    let last = timeline.steps.last().expect("a key has a row or a delete");

    for &duplicate in &timeline.events.duplicates {
        decision.drop_row(duplicate)?;
    }
    let fate = match (&last.values, stored) {
        (_, Some(stored)) if best.is_none() && decision.rules.work.plan.deletes_missing() => {
            decision.drop_row(stored.position)?;
            Fate::DeletedAsMissing
        }
        (Some(values), _) => {
            check_lost_deletes(timeline, last, decision)?;
            keep_row(timeline, last, values, stored, best.is_some(), decision)?
        }
        (None, _) => remove_row(timeline, last, stored, best, decision)?,
    };

    let is_delete = best.is_some_and(|best| best.kind == Kind::Delete);
    let stored_rows = timeline.events.duplicates.len() + usize::from(stored.is_some());
    let fate_of_batch = best.map_or(Fate::NotInBatch, |_| fate);
    decision
        .counts
        .count(batch_rows(events), fate_of_batch, is_delete);
    decision.counts.count_stored(stored_rows as u64, fate);

    // Of the deletes, only a last one must be remembered: a later row keeps late ones out by itself.
    for step in &timeline.steps {
        decision.remember_delete(timeline, step, std::ptr::eq(step, last));
    }
    match &last.values {
        Some(values) if fate != Fate::DeletedAsMissing => {
            decision.remember_kept(last.order, values)
        }
        _ => Ok(()),
    }
}

/// The key's last event is a row. A late batch row may still have given it a value.
fn keep_row(
    timeline: &Timeline,
    last: &Step,
    values: &Values,
    stored: Option<RowRef>,
    is_in_batch: bool,
    decision: &mut Decision,
) -> Result<Fate> {
    if stored.is_some_and(|stored| values.are_all_of(stored)) {
        return Ok(Fate::Stale);
    }
    decision.write_row(NewRow {
        values,
        replaces: stored,
        // Rows whose order values differ cannot be equal, so only the others are compared.
        may_be_equal: is_in_batch && timeline.find(last, Kind::Stored).is_some(),
        start: &[],
        end: &[],
    })?;
    Ok(stored.map_or(Fate::Inserted, |_| Fate::Updated))
}

/// The key's last event is a delete.
fn remove_row(
    timeline: &Timeline,
    last: &Step,
    stored: Option<RowRef>,
    best: Option<&Event>,
    decision: &mut Decision,
) -> Result<Fate> {
    let events = &timeline.events.sorted;
    // A remembered delete removes nothing: a row that is there all the same was put there on purpose.
    let mut since_stored = events.iter().skip_while(|event| event.kind != Kind::Stored);
    if let Some(stored) = stored
        && since_stored.any(|event| event.kind == Kind::Delete)
    {
        decision.drop_row(stored.position)?;
        return Ok(Fate::Deleted);
    }
    let Some(delete) = best.filter(|_| timeline.find(last, Kind::Delete).is_some()) else {
        return Ok(Fate::Outlived);
    };
    let is_row = |event: &Event| event.row.is_some_and(|row| row.side != Side::Delete);
    if !events.iter().any(is_row) {
        let resolver = decision.rules.resolver;
        resolver.check_unmatched_delete(&delete.source().row)?;
    }
    Ok(Fate::NothingToDelete)
}

/// Refuses a delete that lost to the `last` row only because it has NULL in an order column.
fn check_lost_deletes(timeline: &Timeline, last: &Step, decision: &Decision) -> Result<()> {
    let rules = decision.rules;
    for event in &timeline.events.sorted {
        if event.kind == Kind::Delete
            && rules
                .work
                .key
                .order
                .compare(event.order, last.order)?
                .is_by_null
        {
            let delete = event.source().row.position;
            return Err(rules.resolver.unordered_delete_refusal(delete));
        }
    }
    Ok(())
}
