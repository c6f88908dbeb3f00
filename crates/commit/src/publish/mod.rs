//! After the commit point: the steps of an entry, which any run can take up where another stopped.
//!
//! Without a lock, several runs may take them at once, and one may wake long after later commits.
//! So each step can take effect only once: it uses up a staged file or an upload, or it removes a
//! name that is never used again.

mod publication;
mod renames;
mod uploads;

use std::collections::BTreeSet;
use std::time::Instant;

use keepone_base::{Error, Result};
use serde_json::Value;

use self::publication::Publication;
pub use self::publication::Round;
use crate::entry::Entry;
use crate::file_steps::{FileRecord, Replacement, TableFile};
use crate::folders::remove_file;
use crate::hooks::{Hook, Hooks};
use crate::mirror::{MirrorSite, PublishedFiles};
use crate::outcome::{after_commit, ignore, in_doubt};
use crate::state_dir::StateDir;
use crate::{flags, requests};

/// Makes the table what the entry says. If another program has changed a file meanwhile, the
/// commit still ends here, with nothing of either side deleted, and the error says so.
///
/// Gives the new files, unless another run was faster.
pub fn publish(
    state_dir: &StateDir,
    hooks: &Hooks,
    entry: &Entry,
    round: Round,
) -> Result<Option<Vec<TableFile>>> {
    let start = Instant::now();
    let number = entry.number;
    let log = state_dir.log();
    let table = &state_dir.paths.table;

    let takes_hook_steps = takes_hook_steps(state_dir, hooks, entry, round)
        .map_err(|error| unpublished(entry, error))?;
    if takes_hook_steps {
        // A missing hook is refused before any file moves.
        for (name, _) in entry.hook_steps() {
            hooks.get(name, table, number)?;
        }
    }
    // Until the entry is durable, a power cut could leave steps taken that nobody would finish.
    let synced = state_dir.folder.store.sync(&log.folder().path);
    synced.map_err(|error| in_doubt(number, error))?;

    let publication = Publication::new(state_dir, entry, round);
    let Err(failure) = take_steps(&publication, hooks, takes_hook_steps) else {
        tracing::debug!(commit = number, elapsed = ?start.elapsed(), "published");
        publication.report_interference()?;
        return Ok(Some(
            entry.steps.new_files_in(&publication.upload_versions()),
        ));
    };

    let (Failure::Files(error) | Failure::Hook(error)) = &failure;
    if publication.is_late().unwrap_or(false) {
        tracing::debug!(%error, commit = number, "another run has published the commit");
        let lowered = flags::lower_publishing(table, number);
        ignore(lowered, "the next writer will remove the flag");
        return Ok(None);
    }
    match failure {
        Failure::Files(error) => Err(unpublished(entry, error)),
        Failure::Hook(error) => Err(stopped_by_hook(entry, error)),
    }
}

/// What stopped publishing. The way on differs.
enum Failure {
    Files(Error),
    Hook(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Files(error)
    }
}

/// Rows arrive before they leave. Each phase is durable before the next begins, or a power cut
/// could keep a row's removal from one file and lose its arrival in another.
fn take_steps(
    publication: &Publication,
    all_hooks: &Hooks,
    takes_hook_steps: bool,
) -> Result<(), Failure> {
    let hooks = takes_hook_steps.then_some(all_hooks);
    let Publication { entry, table, .. } = *publication;
    let steps = &entry.steps;
    let log = publication.state_dir.log();

    flags::raise_publishing(table, entry.number)?;
    raise_state_flag(publication)?;

    // A checksum or summary that was rewritten meanwhile is not stale, and stays.
    publication.each(&steps.discard, |stale| {
        publication.remove_if_same(stale)?;
        Ok(())
    })?;
    add_files(publication, &steps.add)?;
    call_hooks(publication, hooks, |hook, steps| hook.announce(steps))?;

    // Rows may have been moving into a new file that is lost, so then none may be taken away.
    if !publication.lacks_new_file() {
        replace_files(publication, &steps.replace)?;
    }
    if !publication.lacks_new_file() {
        publication.each(&steps.remove, |old| publication.remove(old))?;
    }
    if entry.undoes.as_ref().is_some_and(|undo| undo.empties_table) {
        remove_emptied_folders(publication, &steps.remove)?;
    }
    publication.sync()?;
    call_hooks(publication, hooks, |hook, steps| hook.conclude(steps))?;

    let versions = publication.upload_versions();
    let keep_versions = || log.keep_versions(entry.number, &versions);
    if entry.mirrored {
        keep_versions()?;
        // No commit follows an unpublished one, so the mirror gets them in the order of the log.
        let site = MirrorSite::new(publication.state_dir, Some(entry));
        let files = PublishedFiles::of(entry, &versions);
        all_hooks.mirror(table)?.follow(&site, &files)?;
        lower_flags(publication)?;
    } else {
        requests::both(&*table.store, keep_versions, || lower_flags(publication))?;
    }
    Ok(log.flag_published(entry.number)?)
}

/// Says in the table that its files are those of a whole commit.
fn lower_flags(publication: &Publication) -> Result<()> {
    let Publication { entry, table, .. } = *publication;
    if let Some(number) = entry.removes_state_flag {
        remove_file(&flags::state_flag(table, number))?;
    }
    flags::lower_publishing(table, entry.number)
}

/// The flag is durable before any file changes, so that no result of the state is ever without it.
fn raise_state_flag(publication: &Publication) -> Result<()> {
    let Publication { entry, table, .. } = *publication;
    if entry.state_flag != Some(entry.number) {
        return Ok(());
    }
    flags::state_flag(table, entry.number).write_once(&[])?;
    table.store.sync(&table.path)
}

fn add_files(publication: &Publication, files: &[FileRecord]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    match publication.state_dir.paths.objects() {
        Some(objects) => publication.each(files, |new| {
            uploads::complete(publication, objects, new)?;
            Ok(())
        })?,
        None => renames::add(publication, files)?,
    }
    publication.sync()
}

fn replace_files(publication: &Publication, replacements: &[Replacement]) -> Result<()> {
    if replacements.is_empty() {
        return Ok(());
    }
    publication.each(replacements, |Replacement { old, new }| {
        let Some(objects) = publication.state_dir.paths.objects() else {
            return renames::replace(publication, old, new);
        };
        let is_in_place = uploads::complete(publication, objects, new)?;
        if is_in_place {
            publication.remove(old)?;
        }
        Ok(())
    })?;
    publication.sync()
}

/// Empty partition folders would dictate the columns of the next table made here.
fn remove_emptied_folders(publication: &Publication, removed: &[FileRecord]) -> Result<()> {
    let mut folders = BTreeSet::new();
    for file in removed {
        if !file.is_outside_table() {
            folders.extend(file.folders_above());
        }
    }
    // The table's own folder stays. The others go from the inside out.
    folders.remove("");
    for folder in folders.into_iter().rev() {
        let folder = publication.table.join(folder);
        folder.store.remove_folder(&folder.path)?;
        publication.needs_sync(folder.parent());
    }
    Ok(())
}

/// Whether the entry has steps for hooks that the user has not given up. Giving them up is
/// recorded, so that it holds for whichever run finishes the commit, and its undo knows.
fn takes_hook_steps(
    state_dir: &StateDir,
    hooks: &Hooks,
    entry: &Entry,
    round: Round,
) -> Result<bool> {
    if entry.hook_steps().is_empty() {
        return Ok(false);
    }
    let log = state_dir.log();
    if hooks.are_skipped {
        tracing::warn!(commit = entry.number, "leaving out the metastore's steps");
        log.flag_hooks_skipped(entry.number)?;
        return Ok(false);
    }
    Ok(round == Round::First || !log.were_hooks_skipped(entry.number)?)
}

/// Makes one of the two calls to each of the entry's hooks.
fn call_hooks(
    publication: &Publication,
    hooks: Option<&Hooks>,
    call: impl Fn(&dyn Hook, &Value) -> Result<()>,
) -> Result<(), Failure> {
    let Publication { entry, table, .. } = *publication;
    let Some(hooks) = hooks else {
        return Ok(());
    };
    for (name, steps) in entry.hook_steps() {
        let hook = hooks.get(name, table, entry.number)?;
        publication.stop_if_late()?;
        tracing::debug!(hook = name, commit = entry.number, "taking a hook's steps");
        call(hook, steps).map_err(Failure::Hook)?;
        replay_later_steps(publication, name, hook)?;
    }
    Ok(())
}

/// A hook cannot refuse a step that a stalled run sends late. So that step is followed by those of
/// all later commits, which leaves things as the last of them did.
fn replay_later_steps(publication: &Publication, name: &str, hook: &dyn Hook) -> Result<()> {
    let log = publication.state_dir.log();
    let mut number = publication.entry.number + 1;
    while let Some(later) = log.find(number)? {
        for (later_name, steps) in later.hook_steps() {
            if later_name != name || log.were_hooks_skipped(number)? {
                continue;
            }
            hook.announce(steps)?;
            if log.is_published(number)? {
                hook.conclude(steps)?;
            }
        }
        number += 1;
    }
    Ok(())
}

fn unpublished(entry: &Entry, error: Error) -> Error {
    after_commit(error, finish_it(entry))
}

/// A metastore may refuse a step for good, so the message also names the way round it.
fn stopped_by_hook(entry: &Entry, error: Error) -> Error {
    let mut outcome = format!(
        "{}; if the step can never succeed, `keepone recover --skip-catalog` finishes the files \
         alone",
        finish_it(entry)
    );
    if entry.keeps(&entry.folder) {
        let number = entry.number;
        outcome += &format!(", and `keepone undo --commit {number}` then takes them back");
    }
    after_commit(error, outcome)
}

fn finish_it(entry: &Entry) -> String {
    format!(
        "commit {} happened but is not fully published: mend the cause and run `keepone recover` \
         on the table",
        entry.number
    )
}
