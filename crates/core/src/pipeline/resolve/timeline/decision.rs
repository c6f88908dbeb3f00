//! From the rows that a key should have to actions, and to facts for later runs.

use keepone_base::Result;
use keepone_table::{PartitionId, Position};

use super::events::Kind;
use super::replay::{Source, Stamp, Step, Timeline, Value, Values};
use super::rules::Rules;
use crate::pipeline::candidates::Side;
use crate::pipeline::resolve::RowRef;
use crate::pipeline::resolve::actions::{Action, ActionWriter, Route};
use crate::pipeline::resolve::counts::Resolved;
use crate::pipeline::resolve::recipe::{Destination, Ingredient, Part, Recipe, new_anchor};
use crate::remembered::{Fact, KeptValue, Knowledge, What};

/// Takes what is decided for one key.
pub struct Decision<'a, 'w> {
    pub rules: &'a Rules<'a>,
    actions: &'a mut ActionWriter<'w>,
    pub counts: &'a mut Resolved,
    /// All that is to be remembered of the key, ascending.
    pub facts: Vec<Fact>,
    /// How many parts its recipes have so far.
    parts: u32,
}

/// A row that the table is to have.
pub struct NewRow<'a> {
    pub values: &'a Values<'a>,
    /// The stored row whose place it takes.
    pub replaces: Option<RowRef>,
    /// Whether the write step is to compare the two, and count an equal one as unchanged.
    pub may_be_equal: bool,
    /// As in a [`Recipe`].
    pub start: &'a [u8],
    pub end: &'a [u8],
}

impl<'a, 'w> Decision<'a, 'w> {
    pub fn new(
        rules: &'a Rules<'a>,
        actions: &'a mut ActionWriter<'w>,
        counts: &'a mut Resolved,
    ) -> Self {
        Self {
            rules,
            actions,
            counts,
            facts: Vec::new(),
            parts: 0,
        }
    }

    pub fn drop_row(&mut self, stored: Position) -> Result<()> {
        self.actions.write(Action::Drop(stored))
    }

    /// The partition of a row with these values.
    pub fn partition_of(&self, values: &Values) -> PartitionId {
        let columns = self.rules.work.stored.columns;
        let is_partition_value = |value: &Value| columns.partition_level(value.column).is_some();
        if !values.kept.iter().any(is_partition_value) {
            return values.base.row.partition;
        }
        let source = |column| Some(values.get(column).source?.row.partition);
        self.rules.resolver.mixed_partition(source)
    }

    pub fn write_row(&mut self, row: NewRow) -> Result<()> {
        let NewRow {
            values,
            may_be_equal,
            ..
        } = row;
        let base = values.base.row;
        let is_awaited = |value: &Value| value.knowledge == Knowledge::Awaited;
        if self.rules.is_feed && base.side == Side::Batch && values.kept.iter().any(is_awaited) {
            self.counts.remarks.rows_awaiting_values += 1;
        }

        let partition = self.partition_of(values);
        let place = row.replaces.filter(|stored| stored.partition == partition);
        if let (Some(moved), None) = (row.replaces, place) {
            self.drop_row(moved.position)?;
        }

        // A batch row has NULL for what it lacks, so it may be right as it is.
        let takes_no_value = values.kept.iter().all(|value| value.source.is_none());
        if base.side == Side::Batch && takes_no_value && row.end.is_empty() {
            let route = match place {
                Some(stored) => Route::Replace {
                    stored: stored.position,
                    may_be_equal,
                },
                None => Route::Insert { partition },
            };
            return self.actions.write(Action::Send(base.position, route));
        }
        let destination = match place {
            Some(_) => Destination::InPlace { may_be_equal },
            None => Destination::Partition(partition),
        };
        self.assemble(row, destination)
    }

    /// Sends a recipe, and each row that it takes values from.
    fn assemble(&mut self, row: NewRow, destination: Destination) -> Result<()> {
        let base = row.values.base;
        let stored_base = Some(base.row).filter(|base| base.side == Side::Stored);
        let stored_anchor = row.replaces.or(stored_base);
        let anchor = stored_anchor.map_or(new_anchor(base.row.position), |stored| stored.position);

        let mut parts: Vec<RowRef> = Vec::new();
        let mut ingredient = |source: Option<Source>| match source {
            None => Ingredient::Null,
            Some(source) if Some(source.row) == stored_anchor => Ingredient::Anchor,
            Some(source) => {
                let known = parts.iter().position(|part| *part == source.row);
                let index = known.unwrap_or(parts.len());
                parts.extend(known.is_none().then_some(source.row));
                Ingredient::Part(self.parts + index as u32)
            }
        };
        let mut recipe = Recipe::new(ingredient(Some(base)), destination);
        let columns = self.rules.work.stored.columns;
        for value in &row.values.kept {
            if columns.partition_level(value.column).is_none() {
                recipe.others.push((value.column, ingredient(value.source)));
            }
        }
        recipe.start = row.start.to_vec();
        recipe.end = row.end.to_vec();

        for source in parts {
            let part = Part {
                anchor,
                number: self.parts,
            };
            self.parts += 1;
            self.actions.write(match source.side {
                Side::Stored => Action::Lend(source.position, part),
                _ => Action::Send(source.position, Route::Assemble(part)),
            })?;
        }
        self.actions
            .write(Action::Assemble(anchor, Box::new(recipe)))
    }

    pub fn remember(&mut self, at: &[u8], what: What) {
        if let Some(expires) = self.rules.expires {
            let at = at.to_vec();
            self.facts.push(Fact { at, what, expires });
        }
    }

    /// Remembers the step's delete, if it has one. One that is no key change counts only if `is_needed`.
    pub fn remember_delete(&mut self, timeline: &Timeline, step: &Step, is_needed: bool) {
        let events = timeline.events_of(step);
        let has = |kind| events.iter().any(|event| event.kind == kind);
        let is_delete = has(Kind::Delete) || has(Kind::RememberedDelete);
        if has(Kind::RememberedMove)
            || is_delete && self.rules.outline.has_key_change_at(step.order)
        {
            self.remember(step.order, What::MovedOut);
        } else if is_delete && is_needed && step.values.is_none() {
            self.remember(step.order, What::Deleted);
        }
    }

    /// Remembers where the values of the row at `order` are from, as far as a later run would not assume it.
    pub fn remember_kept(&mut self, order: &[u8], values: &Values) -> Result<()> {
        if !self.rules.remembers() {
            return Ok(());
        }
        let added = self.rules.columns_added_since(order)?;
        let is_assumed = |value: &Value| {
            if added.contains(&value.column) {
                return value.knowledge == Knowledge::LeftOut;
            }
            value.stamp == Stamp::at(order) && value.knowledge != Knowledge::Awaited
        };
        let mut columns = added.clone();
        columns.extend(values.kept.iter().map(|value| value.column));
        columns.sort_unstable();
        columns.dedup();

        let to_remember = |value: Value| KeptValue {
            column: self.rules.work.stored.columns[value.column].name().clone(),
            entered: value.stamp.entered.to_vec(),
            written: value.stamp.written.to_vec(),
            knowledge: value.knowledge,
        };
        let all = columns.into_iter().map(|column| values.get(column));
        let kept: Vec<KeptValue> = all
            .filter(|value| !is_assumed(value))
            .map(to_remember)
            .collect();
        if !kept.is_empty() {
            self.remember(order, What::Kept(kept));
        }
        Ok(())
    }
}
