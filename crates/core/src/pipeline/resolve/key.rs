//! From one key's rows to what must be done about them. The cases have the names of SQL's MERGE.

use std::cmp::Ordering;

use keepone_options::Keep;
use keepone_table::{PartitionId, Position};

use super::actions::{Action, Route};
use super::counts::Fate;
use super::groups::{KeyGroup, RowRef};
use super::recipe::{Destination, Ingredient, Part, Recipe};
use crate::pipeline::candidates::Side;

/// What a command adds to the rule.
#[derive(Clone, Copy)]
pub struct ResolveOptions<'a> {
    pub keep: Keep,
    /// Whether batch rows lack columns, so that a row cannot move without its stored values.
    pub is_partial: bool,
    /// Whether a key that the batch lacks is deleted.
    pub deletes_missing: bool,
    /// The partition of a batch row that replaces a stored row, which gives any value that it lacks.
    pub partition_for: &'a (dyn Fn(&RowRef, &RowRef) -> PartitionId + Sync),
    /// Whether to put a stored winner in the place of a stored loser, and drop it from its own.
    pub moves_winner: &'a (dyn Fn(&RowRef, &RowRef) -> bool + Sync),
}

/// Appends to `actions` all that leaves this key with one row, or with none if it is deleted.
///
/// Stored losers other than the group's spare are dropped as they lose, and never reach this.
pub fn resolve_key(group: &KeyGroup, options: ResolveOptions, actions: &mut Vec<Action>) -> Fate {
    if let (Some(winner), Some(spare)) = (&group.stored, &group.spare) {
        remove_last_copy(group, winner, spare, options, actions);
    }
    match (&group.batch, &group.stored) {
        (Some(batch), Some(stored)) => matched(group, batch, stored, options, actions),
        (Some(batch), None) => not_matched(batch, actions),
        (None, Some(stored)) => not_matched_by_source(stored, options, actions),
        (None, None) => unreachable!("a group starts with a row"),
    }
}

/// Leaves one stored row of a key that had several.
fn remove_last_copy(
    group: &KeyGroup,
    winner: &RowRef,
    spare: &RowRef,
    options: ResolveOptions,
    actions: &mut Vec<Action>,
) {
    // A batch row would look for the winner in its old place.
    if group.batch.is_none() && (options.moves_winner)(winner, spare) {
        actions.push(replace(winner, spare.position, !group.stored_orders_differ));
        actions.push(Action::Drop(winner.position));
    } else {
        actions.push(Action::Drop(spare.position));
    }
}

/// The key is in the batch and in the table.
fn matched(
    group: &KeyGroup,
    batch: &RowRef,
    stored: &RowRef,
    options: ResolveOptions,
    actions: &mut Vec<Action>,
) -> Fate {
    let order = group
        .batch_order
        .expect("a matched key's rows have been compared");
    // Stored rows come before batch rows, which settles a tie.
    let batch_wins = order.is_gt() || order.is_eq() && options.keep == Keep::Last;
    if !batch_wins {
        return Fate::Stale;
    }
    if batch.side == Side::Delete {
        actions.push(Action::Drop(stored.position));
        return Fate::Deleted;
    }

    // Rows whose order values differ cannot be equal, so only the others are compared.
    let may_be_equal = order == Ordering::Equal;
    let partition = (options.partition_for)(batch, stored);
    if partition == stored.partition {
        actions.push(replace(batch, stored.position, may_be_equal));
        return Fate::Updated;
    }

    // The row moves to another partition.
    let mut route = Route::Insert { partition };
    if options.is_partial {
        let anchor = stored.position;
        let recipe = Recipe::new(Ingredient::Part(0), Destination::Partition(partition));
        actions.push(Action::Assemble(anchor, Box::new(recipe)));
        route = Route::Assemble(Part { anchor, number: 0 });
    }
    actions.push(Action::Drop(stored.position));
    actions.push(Action::Send(batch.position, route));
    Fate::Updated
}

/// The key is only in the batch.
fn not_matched(batch: &RowRef, actions: &mut Vec<Action>) -> Fate {
    if batch.side == Side::Delete {
        return Fate::NothingToDelete;
    }
    let partition = batch.partition;
    actions.push(Action::Send(batch.position, Route::Insert { partition }));
    Fate::Inserted
}

/// The key is only in the table.
fn not_matched_by_source(
    stored: &RowRef,
    options: ResolveOptions,
    actions: &mut Vec<Action>,
) -> Fate {
    if !options.deletes_missing {
        return Fate::NotInBatch;
    }
    actions.push(Action::Drop(stored.position));
    Fate::DeletedAsMissing
}

fn replace(winner: &RowRef, stored: Position, may_be_equal: bool) -> Action {
    let route = Route::Replace {
        stored,
        may_be_equal,
    };
    Action::Send(winner.position, route)
}
