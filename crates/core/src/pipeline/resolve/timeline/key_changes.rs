//! Key changes that a replay cannot follow rightly.

use std::collections::HashSet;

use keepone_base::Result;

use super::events::{Event, Kind};
use super::replay::Timeline;
use super::rules::Rules;

/// Refuses a row that moves to a key which another row has, and leaves only afterwards. A deferrable
/// primary key allows that within a statement, and the feed does not say which of the two leaves.
pub fn refuse_shared_key(rules: &Rules, timeline: &Timeline) -> Result<()> {
    for [before, arrival, after] in timeline.steps.array_windows() {
        let events = timeline.events_of(arrival);
        let is_shared = before.values.is_some()
            && timeline.find(arrival, Kind::Arrival).is_some()
            && !events.iter().any(|event| event.kind.is_delete());
        let leaves = timeline.find(after, Kind::Delete).is_some()
            && timeline.find(after, Kind::RememberedMove).is_none()
            && rules.outline.has_key_change_at(after.order);
        if let Some(row) = timeline
            .find(arrival, Kind::Row)
            .filter(|_| is_shared && leaves)
        {
            let reason = "this row takes a key that another row still has, and then one of them leaves it; \
                          if a file is late, merge the two together; if the source's key is deferrable, \
                          copy the table anew";
            let refusal = rules.resolver.refuse(row.source().row.position, reason);
            return Err(refusal.stopping_run());
        }
    }
    Ok(())
}

/// The new key changes that lack values, and whose old key an earlier batch has since deleted
/// or written again. The values that the key had then are gone from the table.
pub fn count_overtaken(rules: &Rules, timelines: &[Timeline]) -> u64 {
    let changes = rules.outline.key_changes.iter();
    let new = changes.filter(|change| !change.is_remembered);
    let new: HashSet<&[u8]> = new.map(|change| &change.position[..]).collect();
    let mut overtaken = HashSet::new();
    for timeline in timelines {
        let events = &timeline.events.sorted;
        let is_earlier_batch =
            |event: &Event| event.kind == Kind::Stored || event.kind.is_remembered_delete();
        let through = events
            .iter()
            .rposition(is_earlier_batch)
            .map_or(0, |last| last + 1);
        let deletes = events[..through]
            .iter()
            .filter(|event| event.kind.is_delete());
        overtaken.extend(
            deletes
                .map(|delete| delete.order)
                .filter(|order| new.contains(order)),
        );
    }
    let all = timelines
        .iter()
        .flat_map(|timeline| &timeline.events.sorted);
    let lacking =
        all.filter(|event| event.kind == Kind::Row && event.details.absent.iter().next().is_some());
    lacking.filter(|row| overtaken.contains(row.order)).count() as u64
}
