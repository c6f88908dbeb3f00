//! Tying a table to its state where there is no lock.
//!
//! Runs with one state all work out the same marker, so it does not matter which creates it, or
//! when. Runs with different states create theirs, list, and stop if they see another. A marker
//! that some run may have seen alone is never removed, so at most one state ever gets a commit.

use keepone_base::{Error, Result};

use crate::folders::{names_in, remove_file};
use crate::log::Log;
use crate::marker::Marker;
use crate::names::as_token;
use crate::paths::TablePaths;
use crate::state_pointer::{self, state_is_elsewhere};

/// The marker that the table has or should have, and whether it has it. `names` are those in the
/// table's folder.
pub fn find(paths: &TablePaths, names: &[String]) -> Result<(Marker, bool)> {
    if let Some(marker) = own_marker(paths, names)? {
        return Ok((marker, true));
    }
    // Tables made in this place one after the other count up.
    let marker = |id: u64| Marker {
        table: paths.table_token(),
        id: as_token(id),
        state: paths.state_token(),
    };
    let Some(last_id) = last_id(paths)? else {
        return Ok((marker(1), false));
    };
    let last_state_dir = paths.state.join(&marker(last_id).state_dir_name());
    let was_used = Log::of(&last_state_dir).has(1)?;

    // The table is listed again after the state: a log that had a commit, and then no marker in
    // the table, can only be that of a deleted table.
    if let Some(marker) = own_marker(paths, &names_in(&paths.table)?)? {
        return Ok((marker, true));
    }
    let id = if was_used {
        last_id.wrapping_add(1)
    } else {
        last_id
    };
    Ok((marker(id), false))
}

/// Makes sure that the marker, which is now in the table, is the one that counts. This comes before
/// the first commit, whoever created the marker.
pub fn confirm(paths: &TablePaths, marker: &Marker) -> Result<()> {
    let table = &paths.table;
    let names = names_in(table)?;
    let (made_here, copied_in): (Vec<_>, Vec<_>) = Marker::among(&names, table)?
        .into_iter()
        .partition(|found| found.table == marker.table);
    if let Some(rival) = made_here.iter().find(|found| found.state != marker.state) {
        return Err(state_is_elsewhere(paths, &names, rival, None));
    }
    let newest = made_here.iter().max_by_key(|found| &found.id);
    if newest != Some(marker) {
        return Err(Error::conflict(format_args!(
            "another program deleted {table} during this run"
        )));
    }

    for stale in copied_in {
        remove_file(&table.join(&stale.name()))?;
    }
    state_pointer::write(paths, &names)
}

/// The greatest id that a table in this place has had in this state.
fn last_id(paths: &TablePaths) -> Result<Option<u64>> {
    let prefix = format!("{}-", paths.table_token());
    let id_of = |name: &String| u64::from_str_radix(name.strip_prefix(&prefix)?, 16).ok();
    Ok(names_in(&paths.state)?.iter().filter_map(id_of).max())
}

/// The newest marker for this table and this state. Refuses a table that only has another state's.
fn own_marker(paths: &TablePaths, names: &[String]) -> Result<Option<Marker>> {
    let mut markers = Marker::among(names, &paths.table)?;
    markers.retain(|found| found.table == paths.table_token());
    let (own, rivals): (Vec<_>, Vec<_>) = markers
        .into_iter()
        .partition(|found| found.state == paths.state_token());
    if own.is_empty()
        && let Some(rival) = rivals.first()
    {
        return Err(state_is_elsewhere(paths, names, rival, None));
    }
    Ok(own.into_iter().max_by(|a, b| a.id.cmp(&b.id)))
}
