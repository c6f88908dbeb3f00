//! From a key's events to the values that it had after each.
//!
//! Values stay where they are: a replay only finds out which row has each. A row that lacks a value
//! inherits it from the row before. A stored row has such a value already, and keeps it unless a
//! late change turns out to have written it more recently.

use std::collections::HashMap;
use std::ops::Range;

use keepone_base::Result;
use keepone_batch::Change;
use keepone_table::ColumnId;

use super::events::{Event, Events, Kind};
use super::rules::Rules;
use crate::pipeline::candidates::Side;
use crate::pipeline::resolve::RowRef;
use crate::remembered::Knowledge;

/// A row that has values, with their digests under `--scd2`.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub row: RowRef,
    pub content: &'a [u8],
}

/// How recent a value is, in order values. The default is before all others.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp<'a> {
    /// When this key got it.
    pub entered: &'a [u8],
    /// When it was written, which is earlier if it came with a key change.
    pub written: &'a [u8],
}

impl<'a> Stamp<'a> {
    pub fn at(order: &'a [u8]) -> Self {
        Self {
            entered: order,
            written: order,
        }
    }

    /// Less recent than any value that the key gets at `order`.
    fn before(order: &'a [u8]) -> Self {
        Self {
            entered: order,
            written: &[],
        }
    }
}

/// One column's value.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub column: ColumnId,
    /// `None` if no row has it, so that it is NULL.
    pub source: Option<Source<'a>>,
    pub stamp: Stamp<'a>,
    pub knowledge: Knowledge,
}

/// All values of a key at one time.
#[derive(Clone)]
pub struct Values<'a> {
    /// Has those that are not `kept`.
    pub base: Source<'a>,
    stamp: Stamp<'a>,
    pub kept: Vec<Value<'a>>,
}

impl<'a> Values<'a> {
    /// Just as a row has them.
    pub fn of_row(event: &Event<'a>) -> Self {
        Self {
            base: event.source(),
            stamp: Stamp::at(event.order),
            kept: Vec::new(),
        }
    }

    pub fn get(&self, column: ColumnId) -> Value<'a> {
        let kept = self.kept.iter().find(|value| value.column == column);
        kept.copied().unwrap_or(Value {
            column,
            source: Some(self.base),
            stamp: self.stamp,
            knowledge: Knowledge::Given,
        })
    }

    /// Whether this row has all of them.
    pub fn are_all_of(&self, row: RowRef) -> bool {
        let is_of_row = |value: &Value| value.source.is_some_and(|source| source.row == row);
        self.base.row == row && self.kept.iter().all(is_of_row)
    }

    /// As they are once a key change has brought them to another key.
    fn entered_at(mut self, position: &'a [u8]) -> Self {
        self.stamp.entered = position;
        for value in &mut self.kept {
            value.stamp.entered = position;
        }
        self
    }
}

/// What a key was after the events with one order value.
pub struct Step<'a> {
    pub order: &'a [u8],
    /// `None` if it was deleted.
    pub values: Option<Values<'a>>,
    /// Of [`Events::sorted`].
    events: Range<usize>,
    /// The index of the best of those that are the batch's.
    best_of_batch: Option<usize>,
}

/// The values of the old keys of key changes, by their position.
pub type Handover<'a> = HashMap<&'a [u8], Values<'a>>;

/// One key's replay.
pub struct Timeline<'a> {
    rules: &'a Rules<'a>,
    pub events: Events<'a>,
    pub steps: Vec<Step<'a>>,
    /// The index of the next event.
    next: usize,
    current: Option<Values<'a>>,
    /// The last delete or arrival. What the key had before that is gone.
    since: Stamp<'a>,
    /// During an arrival, the row that had the key before.
    displaced: Option<Values<'a>>,
}

impl<'a> Timeline<'a> {
    pub fn new(rules: &'a Rules<'a>, events: Events<'a>) -> Self {
        Self {
            rules,
            steps: Vec::with_capacity(events.sorted.len()),
            events,
            next: 0,
            current: None,
            since: Stamp::default(),
            displaced: None,
        }
    }

    /// For a key that no key change links to another.
    pub fn replay_all(&mut self) -> Result<()> {
        let mut handover = Handover::new();
        while self.next < self.events.sorted.len() {
            self.replay_next(&mut handover)?;
        }
        Ok(())
    }

    /// Replays the events with the next order value.
    pub fn replay_next(&mut self, handover: &mut Handover<'a>) -> Result<()> {
        let rules = self.rules;
        let moment = self.next..self.events.end_of_moment(self.next);
        self.next = moment.end;

        let mut best_of_batch = None;
        let mut has_row_or_delete = false;
        let mut is_settled = false;
        for index in moment.clone() {
            let event = &self.events.sorted[index];
            // Under `--keep first` a tie loses, but for those with a delete that the ranks settle.
            let yields = !event.kind.is_delete() || !rules.remembers();
            let loses = rules.keeps_first && is_settled && yields;
            if event.kind.is_of_batch() && (!loses || best_of_batch.is_none()) {
                best_of_batch = Some(index);
            }
            if loses {
                continue;
            }
            has_row_or_delete |= event.kind != Kind::Arrival;
            is_settled |= matches!(event.kind, Kind::Stored | Kind::Repeat | Kind::Row)
                || event.kind == Kind::Delete && !rules.is_feed;

            if event.kind == Kind::Arrival {
                let brought = handover.get(event.order).cloned();
                self.displaced = self.current.take();
                self.current = brought.map(|values| values.entered_at(event.order));
                self.since = Stamp::before(event.order);
            } else if event.kind.is_delete() {
                if let Some(left) = self.current.take()
                    && rules.outline.has_key_change_at(event.order)
                {
                    handover.insert(event.order, left);
                }
                // Only in a feed does a row beat a delete with its own order values.
                self.since = if rules.is_feed {
                    Stamp::before(event.order)
                } else {
                    Stamp::at(event.order)
                };
            } else {
                self.current = Some(self.values_after(event)?);
            }
        }

        self.displaced = None;
        if has_row_or_delete {
            self.steps.push(Step {
                order: self.events.sorted[moment.start].order,
                values: self.current.clone(),
                events: moment,
                best_of_batch,
            });
        }
        Ok(())
    }

    fn values_after(&self, row: &Event<'a>) -> Result<Values<'a>> {
        let mut values = Values::of_row(row);
        for column in row.details.absent.iter() {
            let mut value = self.inherited(column);
            // No change has this value, so none is waited for.
            if row.details.change == Change::Whole {
                value.stamp = values.stamp;
                value.knowledge = Knowledge::LeftOut;
            }
            values.kept.push(value);
        }
        for own in &row.kept {
            values
                .kept
                .push(self.more_recent(*own, self.inherited(own.column))?);
        }
        Ok(values)
    }

    /// The value that the key has so far.
    fn inherited(&self, column: ColumnId) -> Value<'a> {
        let value = match &self.current {
            Some(values) => values.get(column),
            None => Value {
                column,
                source: None,
                stamp: self.since,
                knowledge: Knowledge::Awaited,
            },
        };
        if value.knowledge != Knowledge::Awaited {
            return value;
        }
        // A row without a position was copied from the source, perhaps after this key change.
        let order = &self.rules.work.key.order;
        let displaced = self.displaced.as_ref().map(|values| values.get(column));
        match displaced.filter(|displaced| order.starts_with_null(displaced.stamp.written)) {
            Some(copied) => Value {
                stamp: self.since,
                ..copied
            },
            None => value,
        }
    }

    /// Chooses between a value that a stored row kept, and the one that the events before it give.
    fn more_recent(&self, own: Value<'a>, inherited: Value<'a>) -> Result<Value<'a>> {
        // A row that is older than its column yields only to a real value.
        let is_undated = own.knowledge == Knowledge::LeftOut && own.stamp == Stamp::default();
        if is_undated && inherited.knowledge != Knowledge::Given {
            return Ok(own);
        }
        let rules = self.rules;
        let by_entry = rules.compare(inherited.stamp.entered, own.stamp.entered)?;
        let ordering = by_entry.then(rules.compare(inherited.stamp.written, own.stamp.written)?);
        let is_of_batch = inherited
            .source
            .is_some_and(|source| source.row.side == Side::Batch);
        let wins_tie = match (inherited.knowledge, own.knowledge) {
            // A delete has beaten the row that had the value.
            (Knowledge::Awaited, own) => own == Knowledge::Given && !rules.is_feed,
            (_, Knowledge::Awaited) => false,
            // It is the same change again, unless it corrects a version.
            _ => is_of_batch && rules.versions.is_some(),
        };
        if ordering.is_lt() || ordering.is_eq() && !wins_tie {
            return Ok(own);
        }
        // The stored row holds NULL already, and need not be written again for that.
        let source = match inherited.source {
            None if own.knowledge == Knowledge::Awaited => own.source,
            source => source,
        };
        Ok(Value {
            source,
            ..inherited
        })
    }

    pub fn events_of(&self, step: &Step) -> &[Event<'a>] {
        &self.events.sorted[step.events.clone()]
    }

    /// The step's event of this kind, if it has one.
    pub fn find(&self, step: &Step, kind: Kind) -> Option<&Event<'a>> {
        self.events_of(step).iter().find(|event| event.kind == kind)
    }

    pub fn best_of_batch(&self, step: &Step) -> Option<&Event<'a>> {
        step.best_of_batch.map(|index| &self.events.sorted[index])
    }
}

/// How many of them are rows or deletes of the batch.
pub fn batch_rows(events: &[Event]) -> u64 {
    events
        .iter()
        .filter(|event| event.kind.is_of_batch())
        .count() as u64
}
