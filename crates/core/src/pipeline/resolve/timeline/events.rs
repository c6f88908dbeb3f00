//! All that is known to have happened to one key, in its order.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use keepone_base::Result;
use keepone_table::Position;

use super::Key;
use super::replay::{Source, Stamp, Value};
use super::rules::Rules;
use crate::pipeline::candidates::Side;
use crate::pipeline::details::Details;
use crate::pipeline::resolve::RowRef;
use crate::remembered::{Fact, Knowledge, What};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A stored row.
    Stored,
    /// A row of the batch.
    Row,
    /// A delete of the batch.
    Delete,
    /// A delete of an earlier batch.
    RememberedDelete,
    /// Likewise, and the first half of a key change.
    RememberedMove,
    /// A key change gave this key the values of another.
    Arrival,
    /// Under `--scd2`, an earlier batch had a row that equalled the stored version of its time.
    Repeat,
    /// Under `--scd2`, a stored version ends, and no other starts.
    Gap,
    /// Under `--scd2`, a full export lacks the key.
    Missing,
}

impl Kind {
    pub fn is_delete(self) -> bool {
        !matches!(
            self,
            Self::Stored | Self::Row | Self::Arrival | Self::Repeat
        )
    }

    pub fn is_of_batch(self) -> bool {
        matches!(self, Self::Row | Self::Delete)
    }

    pub fn is_remembered_delete(self) -> bool {
        matches!(self, Self::RememberedDelete | Self::RememberedMove)
    }

    /// Its place among events with equal order values. Those of one rank go by their position.
    fn rank(self, rules: &Rules) -> u8 {
        match self {
            Self::Gap => 0,
            // In a feed, a delete and a row with one position are a key change that kept the key.
            _ if rules.is_feed && self.is_delete() => 1,
            Self::Arrival => 2,
            Self::Stored | Self::Repeat => 3,
            Self::Row => 4,
            Self::Delete if !rules.remembers() => 4,
            // A remembered delete beats a row that is not strictly newer. So must one of this batch,
            // or the result would depend on how rows are split into batches.
            Self::Delete | Self::Missing | Self::RememberedDelete | Self::RememberedMove => 5,
        }
    }
}

#[derive(Clone)]
pub struct Event<'a> {
    pub kind: Kind,
    pub order: &'a [u8],
    /// The row that has its values, if it has any, or that is the delete.
    pub row: Option<RowRef>,
    pub details: Details<'a>,
    /// The values of a stored row that are from other changes than its own.
    pub kept: Vec<Value<'a>>,
    /// Whether its order values equal those of the event before.
    is_tied: bool,
}

impl<'a> Event<'a> {
    fn at(order: &'a [u8], kind: Kind) -> Self {
        Self {
            kind,
            order,
            row: None,
            details: Details::NONE,
            kept: Vec::new(),
            is_tied: false,
        }
    }

    /// Where the values of a row are.
    pub fn source(&self) -> Source<'a> {
        Source {
            row: self.row.expect("this event is a row"),
            content: self.details.content,
        }
    }
}

pub struct Events<'a> {
    pub sorted: Vec<Event<'a>>,
    /// Stored rows that lose to another, and play no further part.
    pub duplicates: Vec<Position>,
    /// Under `--scd2`, whether an export lacks the key, but is too early to end its version.
    pub is_left_open: bool,
}

impl<'a> Events<'a> {
    pub fn of(rules: &'a Rules<'a>, key: Key<'a>) -> Result<Self> {
        let mut events = Self {
            sorted: Vec::with_capacity(key.rows.len()),
            duplicates: Vec::new(),
            is_left_open: false,
        };
        events.add_rows(key, |side| side == Side::Stored);
        events.sort(rules)?;
        events.set_duplicates_aside(rules);
        if rules.versions.is_some() {
            events.add_history(rules, key)?;
        }
        events.add_kept_values(rules, key)?;

        events.add_rows(key, |side| side != Side::Stored);
        for fact in key.facts {
            match fact.what {
                What::Deleted => events.add(&fact.at, Kind::RememberedDelete),
                What::MovedOut => events.add(&fact.at, Kind::RememberedMove),
                _ => {}
            }
        }
        for position in rules.arrivals(key) {
            events.add(position, Kind::Arrival);
        }
        events.sort(rules)?;
        Ok(events)
    }

    /// The runs of events with equal order values.
    pub fn moments(&self) -> impl Iterator<Item = &[Event<'a>]> {
        self.sorted.chunk_by(|_, next| next.is_tied)
    }

    /// The index after the moment that starts at `start`.
    pub fn end_of_moment(&self, start: usize) -> usize {
        let later = self.sorted[start + 1..].iter();
        start + 1 + later.take_while(|event| event.is_tied).count()
    }

    fn add(&mut self, order: &'a [u8], kind: Kind) {
        self.sorted.push(Event::at(order, kind));
    }

    fn add_rows(&mut self, key: Key<'a>, is_wanted: impl Fn(Side) -> bool) {
        for row in key.rows.iter().filter(|row| is_wanted(row.side)) {
            let kind = match row.side {
                Side::Stored => Kind::Stored,
                Side::Batch => Kind::Row,
                Side::Delete => Kind::Delete,
            };
            self.sorted.push(Event {
                row: Some(RowRef::of(row)),
                details: Details::read(row.details),
                ..Event::at(row.order, kind)
            });
        }
    }

    fn sort(&mut self, rules: &Rules) -> Result<()> {
        let place = |event: &Event| (event.kind.rank(rules), event.row.map(|row| row.position));
        try_sort(&mut self.sorted, &|a, b| {
            let by_order = rules.compare(a.order, b.order)?;
            Ok(by_order.then_with(|| place(a).cmp(&place(b))))
        })?;
        let mut previous = None;
        for event in &mut self.sorted {
            event.is_tied = match previous.replace(event.order) {
                Some(previous) => rules.compare(previous, event.order)?.is_eq(),
                None => false,
            };
        }
        Ok(())
    }

    /// Leaves the best of the stored rows, which are all that there is so far. Under `--scd2` it
    /// leaves the best for each start.
    fn set_duplicates_aside(&mut self, rules: &Rules) {
        if self.sorted.len() <= 1 {
            return;
        }
        let mut winners: Vec<Event> = Vec::new();
        for event in std::mem::take(&mut self.sorted) {
            let competes = event.is_tied || rules.versions.is_none();
            let loser = match winners.last_mut() {
                Some(_) if event.is_tied && rules.keeps_first => event,
                Some(best) if competes => std::mem::replace(best, event),
                _ => {
                    winners.push(event);
                    continue;
                }
            };
            self.duplicates.push(loser.source().row.position);
        }
        self.sorted = winners;
    }

    /// Adds what the stored versions, which are all that there is so far, say or leave out.
    fn add_history(&mut self, rules: &'a Rules<'a>, key: Key<'a>) -> Result<()> {
        // A version that ends before it has started holds at no time, and stays as it is.
        let mut versions = Vec::new();
        for version in std::mem::take(&mut self.sorted) {
            let end = version.details.end;
            if end.is_empty() || rules.compare(version.order, end)?.is_lt() {
                versions.push(version);
            }
        }

        for (index, version) in versions.iter().enumerate() {
            let end = version.details.end;
            let is_followed = match versions.get(index + 1) {
                Some(next) => rules.compare(next.order, end)?.is_le(),
                None => false,
            };
            let is_last = index + 1 == versions.len();
            let goes_on = end.is_empty() || is_last && is_back(rules, key, end)?;
            if !goes_on && !is_followed {
                self.add(end, Kind::Gap);
            }
        }

        // Facts ascend, as the versions do.
        let mut started = 0;
        for repeat in key.facts.iter().filter(|fact| fact.what == What::Repeated) {
            while started < versions.len()
                && rules.compare(versions[started].order, &repeat.at)?.is_le()
            {
                started += 1;
            }
            if let Some(version) = versions[..started].last()
                && rules.compare(version.order, &repeat.at)?.is_lt()
                && (version.details.end.is_empty()
                    || rules.compare(&repeat.at, version.details.end)?.is_lt())
            {
                self.sorted.push(Event {
                    kind: Kind::Repeat,
                    order: &repeat.at,
                    ..version.clone()
                });
            }
        }

        let is_missing = rules.work.plan.deletes_missing()
            && key.rows.iter().all(|row| row.side == Side::Stored);
        if let Some(current) = versions
            .last()
            .filter(|last| is_missing && last.details.end.is_empty())
        {
            let export = &rules.outline.greatest;
            self.is_left_open = rules.compare(export, current.order)?.is_le();
            if !self.is_left_open {
                self.add(export, Kind::Missing);
            }
        }
        self.sorted.extend(versions);
        Ok(())
    }

    /// Tells the stored rows and the repeats which of their values are not their own.
    fn add_kept_values(&mut self, rules: &Rules, key: Key<'a>) -> Result<()> {
        let columns = rules.work.stored.columns;
        let of_fact = |fact: &'a Fact| match &fact.what {
            What::Kept(values) => Some((&fact.at[..], values)),
            _ => None,
        };
        let kept_at: BTreeMap<_, _> = key.facts.iter().filter_map(of_fact).collect();
        for event in self.sorted.iter_mut().filter(|event| event.row.is_some()) {
            let source = Some(event.source());
            for kept in kept_at.get(event.order).copied().into_iter().flatten() {
                event
                    .kept
                    .extend(columns.find(&kept.column).map(|column| Value {
                        column,
                        source,
                        stamp: Stamp {
                            entered: &kept.entered,
                            written: &kept.written,
                        },
                        knowledge: kept.knowledge,
                    }));
            }
            for column in rules.columns_added_since(event.order)? {
                if event.kept.iter().all(|value| value.column != column) {
                    event.kept.push(Value {
                        column,
                        source,
                        stamp: Stamp::default(),
                        knowledge: Knowledge::LeftOut,
                    });
                }
            }
        }
        Ok(())
    }
}

/// Whether an export from after `end` has the key, in a row that starts before. The key has then come
/// back unchanged, and its last version is current again.
fn is_back(rules: &Rules, key: Key, end: &[u8]) -> Result<bool> {
    if !rules.work.plan.deletes_missing()
        || rules
            .compare(rules.outline.greatest.as_slice(), end)?
            .is_lt()
    {
        return Ok(false);
    }
    let mut is_back = false;
    for row in key.rows.iter().filter(|row| row.side != Side::Stored) {
        if row.side == Side::Delete || rules.compare(row.order, end)?.is_ge() {
            return Ok(false);
        }
        is_back = true;
    }
    Ok(is_back)
}

/// A merge sort, since a comparison may refuse, which the library's sorts do not allow for.
fn try_sort<T>(items: &mut Vec<T>, compare: &impl Fn(&T, &T) -> Result<Ordering>) -> Result<()> {
    let mut is_sorted = true;
    for pair in items.windows(2) {
        is_sorted = is_sorted && compare(&pair[0], &pair[1])?.is_le();
    }
    if is_sorted {
        return Ok(());
    }
    let mut right = items.split_off(items.len() / 2);
    try_sort(items, compare)?;
    try_sort(&mut right, compare)?;

    let mut left = std::mem::take(items).into_iter().peekable();
    for item in right {
        while let Some(next) = left.peek()
            && compare(next, &item)?.is_le()
        {
            items.extend(left.next());
        }
        items.push(item);
    }
    items.extend(left);
    Ok(())
}
