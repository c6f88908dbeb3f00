//! Following the log: each commit, once its files are in the table, becomes the next version.
//!
//! A failure of storage leaves the commit unpublished, so the next run tries again. Damage must
//! not, or no command could open the table to mend it. The snapshots then stay at the last version
//! that they could show, and are rebuilt from a listing of the table.

use keepone_base::{ErrorKind, Result};
use keepone_commit::{Mirror, MirrorSite, PublishedFiles, Vacuumed};

use crate::definition::Definition;
use crate::folders::{DATA, Failure, Folders, Outcome};
use crate::next::{Change, inspect_all, next};
use crate::run::{Run, sound_version};
use crate::snapshots::with_bytes;
use crate::version::Version;
use crate::{chain, expiry, shards};

pub struct SnapshotMirror;

impl Mirror for SnapshotMirror {
    fn follow(&self, site: &MirrorSite, files: &PublishedFiles) -> Result<()> {
        let definition = Definition::remembered(&site.properties)?;
        let run = Run::new(site);
        let outcome = run.until_not_overtaken(|head| {
            if head
                .version
                .as_ref()
                .is_some_and(|last| last.commit >= site.commit)
            {
                return Ok(());
            }
            match &definition {
                Some(definition) => {
                    follow(&run, sound_version(&run.folders, head)?, definition, files)
                }
                None => take_down(&run, head),
            }
        });
        leave_stale(&run, outcome)
    }

    fn vacuum(&self, site: &MirrorSite) -> Result<()> {
        let run = Run::new(site);
        let folders = &run.folders;
        let outcome = run.until_not_overtaken(|head| {
            let last = sound_version(folders, head)?;
            // First, so that a full disk gets the room for the next version.
            expiry::delete_from(folders, DATA, last, &expiry::data_paths(folders, last)?)?;
            if last.step.sweeps {
                return expiry::sweep(folders, last);
            }
            let mut change = Change::new("vacuum", &last.definition);
            change.sweeps = true;
            run.append(next(folders, last, change)?)
        });
        leave_stale(&run, outcome)
    }

    fn surplus(&self, site: &MirrorSite) -> Result<Vacuumed> {
        let folders = Folders::new(site);
        let Some(last) = chain::head(&folders)?.version else {
            return Ok(Vacuumed::default());
        };
        let needed = match expiry::data_paths(&folders, &last) {
            Ok(needed) => needed,
            Err(Failure::Other(error)) => return Err(error),
            Err(Failure::Damaged(_) | Failure::Overtaken) => return Ok(Vacuumed::default()),
        };
        let surplus = expiry::surplus_in(&folders, DATA, &last, &needed)?;
        Ok(Vacuumed {
            files: surplus.len() as u64,
            bytes: surplus.iter().map(|(_, size)| size).sum(),
        })
    }
}

fn follow(
    run: &Run,
    last: &Version,
    definition: &Definition,
    files: &PublishedFiles,
) -> Outcome<()> {
    let folders = &run.folders;
    if last.commit + 1 != folders.site.commit || last.definition.formats.is_empty() {
        return Err(Failure::Damaged(
            "they do not show the commit before".to_owned(),
        ));
    }
    let mut change = Change::new(&files.operation, definition);
    change.removed = shards::look_up(folders, &last.shards, &with_bytes(&files.removed))?;
    change.added = inspect_all(folders, definition, &with_bytes(&files.added))?;
    change.sweeps = files.is_vacuum;
    run.append(next(folders, last, change)?)
}

/// Ends the snapshots with a version of nothing. It keeps their numbers from being used again.
fn take_down(run: &Run, head: &chain::Head) -> Outcome<()> {
    let none = Definition::default();
    let mut change = Change::new("set", &none);
    change.sweeps = true;
    run.append(next(&run.folders, &run.blank_after(head)?, change)?)
}

/// Only a failure of storage stops the commit's publishing.
fn leave_stale(run: &Run, outcome: Outcome<()>) -> Result<()> {
    let cause = match outcome {
        Ok(()) => return Ok(()),
        Err(Failure::Other(error)) if error.kind() == ErrorKind::Storage => return Err(error),
        Err(Failure::Other(error)) => error.to_string(),
        Err(Failure::Damaged(cause)) => cause,
        Err(Failure::Overtaken) => "other runs kept changing them".to_owned(),
    };
    tracing::debug!(cause, "the snapshots must be rebuilt");
    chain::flag_stale(&run.folders, run.last_seen())
}
