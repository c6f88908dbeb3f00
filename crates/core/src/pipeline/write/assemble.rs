//! Putting rows together from several, as their recipes say.
//!
//! A row comes here if it keeps values that its batch row lacks, or is a version that has an end.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::interleave;
use keepone_base::{Error, Result};
use keepone_runtime::rows::{bundle, pick};
use keepone_runtime::{RecordBuffer, arrow_limit};
use keepone_table::{BlockId, ColumnId, PartitionId, ReadFor};
use keepone_values::cast_exact;

use super::changes::Changes;
use super::placed::{Placed, place_columns};
use super::route::Parts;
use crate::pipeline::plan::Work;
use crate::pipeline::resolve::Route;
use crate::pipeline::resolve::recipe::{Destination, Ingredient, Recipe, are_stored};

// The arrays that an assembled column takes its values from.
const FROM_PARTS: usize = 0;
const FROM_ANCHORS: usize = 1;
const FROM_RECIPES: usize = 2;
const NULL: (usize, usize) = (3, 0);

impl Changes<'_> {
    /// Follows all recipes, and sends each row on as a replacement or a new row.
    pub fn assemble(
        &self,
        work: Work,
        recipes: &RecordBuffer<BlockId, u32>,
        parts: Parts,
    ) -> Result<()> {
        let given = work.plan.merge().map_or(&[][..], |merge| &merge.given);
        work.stored.runtime().map(&recipes.keys(), |&block| {
            let mut rows = Vec::new();
            for piece in recipes.take(block).pieces() {
                let piece = piece?;
                let mut numbers = &piece[..];
                rows.extend(std::iter::from_fn(|| Recipe::take(&mut numbers)));
            }
            // Stable, so that the versions of one anchor stay in their order.
            rows.sort_by_key(|(anchor, _)| *anchor);
            let assembly = Assembly {
                work,
                changes: self,
                block,
                parts: Placed::gather(&parts.take_selections(block)?)?,
                given,
            };
            assembly.run(&rows)
        })?;
        assert!(parts.keys().is_empty(), "a part has no recipe");
        Ok(())
    }
}

/// The row of an anchor, and a recipe there.
type Row = (u32, Recipe);

/// What is at the anchors of one block.
struct Assembly<'a> {
    work: Work<'a>,
    changes: &'a Changes<'a>,
    block: BlockId,
    parts: Placed,
    /// The table columns that parts have.
    given: &'a [ColumnId],
}

/// Some anchors, which ascend, and the columns of their stored rows that a recipe needs.
#[derive(Default)]
struct Anchors<'a> {
    rows: &'a [u32],
    values: BTreeMap<ColumnId, ArrayRef>,
}

impl Assembly<'_> {
    /// `rows` ascend by their anchor.
    fn run(&self, mut rows: &[Row]) -> Result<()> {
        if !are_stored(self.block) {
            return self.send(rows, &Anchors::default());
        }
        let is_needed = |&column: &ColumnId| {
            let is_of_anchor =
                |(_, recipe): &Row| self.ingredient(recipe, column) == Ingredient::Anchor;
            rows.iter().any(is_of_anchor)
        };
        let stored = self.work.stored;
        let needed: Vec<ColumnId> = stored.columns.data_ids().filter(is_needed).collect();
        let mut anchors: Vec<u32> = rows.iter().map(|(anchor, _)| *anchor).collect();
        anchors.dedup();

        let block = stored.open_block(self.block)?;
        // What no column shows would be left behind.
        block.block.require_fully_visible()?;
        block.read_picked(&needed, &anchors, ReadFor::Copying, |values, range| {
            let anchors = Anchors {
                rows: &anchors[range],
                values: needed
                    .iter()
                    .copied()
                    .zip(values.columns().to_vec())
                    .collect(),
            };
            let count = rows.partition_point(|(anchor, _)| Some(anchor) <= anchors.rows.last());
            let (of_these, later) = rows.split_at(count);
            rows = later;
            self.send(of_these, &anchors)
        })
    }

    fn ingredient(&self, recipe: &Recipe, column: ColumnId) -> Ingredient {
        match recipe.ingredient_for(column) {
            Ingredient::Part(_) if self.given.binary_search(&column).is_err() => Ingredient::Anchor,
            ingredient => ingredient,
        }
    }

    fn send(&self, rows: &[Row], anchors: &Anchors) -> Result<()> {
        let mut whole_rows = Vec::new();
        for column in self.work.stored.columns.data_ids() {
            whole_rows.push(self.column(column, rows, anchors)?);
        }

        let mut in_place = Vec::new();
        let mut routes = Vec::new();
        let mut by_partition = BTreeMap::<PartitionId, Vec<u32>>::new();
        for (index, (anchor, recipe)) in (0..).zip(rows) {
            match recipe.destination {
                Destination::InPlace { may_be_equal } => {
                    in_place.push(index);
                    routes.push(Route::Replace {
                        stored: self.block.row(*anchor),
                        may_be_equal,
                    });
                }
                Destination::Partition(partition) => {
                    by_partition.entry(partition).or_default().push(index)
                }
            }
        }

        let changes = self.changes;
        if !in_place.is_empty() {
            let replaced: Vec<ArrayRef> = changes
                .replaced_columns
                .iter()
                .map(|column| whole_rows[column.0].clone())
                .collect();
            let mut arrays = pick(&replaced, &in_place)?;
            arrays.extend(place_columns(&routes));
            changes
                .replacements
                .add(self.block, self.block, bundle(arrays, in_place.len())?)?;
        }
        for (partition, indices) in by_partition {
            let values = bundle(pick(&whole_rows, &indices)?, indices.len())?;
            changes.inserts.add(partition, (true, self.block), values)?;
        }
        Ok(())
    }

    /// One column of these assembled rows.
    fn column(&self, column: ColumnId, rows: &[Row], anchors: &Anchors) -> Result<ArrayRef> {
        let versions = self.work.key.versions.as_ref();
        let is_start = versions.is_some_and(|versions| versions.start == column);
        let is_end = versions.is_some_and(|versions| versions.end == column);

        let mut times: Vec<&[u8]> = Vec::new();
        let mut sources = Vec::with_capacity(rows.len());
        for (anchor, recipe) in rows {
            let time = if is_end { &recipe.end } else { &recipe.start };
            if (is_start || is_end) && !time.is_empty() {
                sources.push((FROM_RECIPES, times.len()));
                times.push(time);
                continue;
            }
            sources.push(match self.ingredient(recipe, column) {
                _ if is_end => NULL,
                Ingredient::Part(number) => (FROM_PARTS, self.parts.index_of(*anchor, number)),
                Ingredient::Anchor => anchors
                    .rows
                    .binary_search(anchor)
                    .map_or(NULL, |index| (FROM_ANCHORS, index)),
                Ingredient::Null => NULL,
            });
        }

        let null = new_null_array(self.work.stored.columns[column].data_type(), 1);
        let of_parts = self.given.binary_search(&column).ok();
        let of_recipes = self.decode_times(&times, column)?;
        let arrays: [&dyn Array; 4] = [
            of_parts
                .and_then(|index| self.parts.values.get(index))
                .unwrap_or(&null),
            anchors.values.get(&column).unwrap_or(&null),
            of_recipes.as_ref().unwrap_or(&null),
            &null,
        ];
        interleave(&arrays, &sources).map_err(arrow_limit)
    }

    /// Order values as values of `column`. `None` if there are none.
    fn decode_times(&self, times: &[&[u8]], column: ColumnId) -> Result<Option<ArrayRef>> {
        if times.is_empty() {
            return Ok(None);
        }
        let field = &self.work.stored.columns[column];
        let values = cast_exact(&self.work.key.order.decode(times)?[0], field.data_type());
        let values =
            values.map_err(|bad_value| Error::refused(bad_value.reason).in_column(field.name()))?;
        Ok(Some(self.work.stored.table.pad(field.name(), &values)))
    }
}
