//! One run's steps on the chain, among other runs that may take them first.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use keepone_base::{ErrorKind, Result};
use keepone_commit::MirrorSite;
use keepone_options::SnapshotFormat::{Delta, Iceberg};

use crate::chain::{self, Head};
use crate::folders::{DELTA_LOG, Failure, Folders, METADATA, Outcome, ROOT, damaged};
use crate::next::{Next, location};
use crate::version::Version;
use crate::{delta, iceberg};

/// How often a run begins again after another has made the next version first.
const ATTEMPTS: u32 = 8;

/// One run's work on the chain.
pub struct Run<'a> {
    pub folders: Folders<'a>,
    /// The index of the head when it last looked.
    last_seen: AtomicU64,
    /// The least index for which it has written anything.
    first_written: AtomicU64,
}

impl<'a> Run<'a> {
    pub fn new(site: &'a MirrorSite) -> Self {
        Self {
            folders: Folders::new(site),
            last_seen: AtomicU64::new(0),
            first_written: AtomicU64::new(u64::MAX),
        }
    }

    pub fn last_seen(&self) -> u64 {
        self.last_seen.load(SeqCst)
    }

    /// Settles the head and takes a step from it, again if another run takes one first.
    pub fn until_not_overtaken<T>(&self, step: impl Fn(&Head) -> Outcome<T>) -> Outcome<T> {
        let mut outcome = Err(Failure::Overtaken);
        for _ in 0..ATTEMPTS {
            outcome = self.settled_head().and_then(|head| step(&head));
            // A run that was overtaken may fail in any way, as the winner deletes what it has let go.
            if outcome.is_ok() || !self.was_overtaken(&outcome)? {
                break;
            }
            outcome = Err(Failure::Overtaken);
        }
        let first_written = self.first_written.load(SeqCst);
        if first_written != u64::MAX && !self.folders.site.is_on_disk() {
            self.make_amends(first_written)?;
        }
        outcome
    }

    fn was_overtaken<T>(&self, outcome: &Outcome<T>) -> Result<bool> {
        if matches!(outcome, Err(Failure::Overtaken)) {
            return Ok(true);
        }
        if self.folders.site.is_on_disk() {
            return Ok(false);
        }
        Ok(chain::head(&self.folders)?.index > self.last_seen())
    }

    /// Amends fail for the same reason that they are needed: other runs are at work.
    fn make_amends(&self, index: u64) -> Result<()> {
        for _ in 0..ATTEMPTS {
            match chain::make_amends(&self.folders, index) {
                Ok(()) => break,
                Err(Failure::Other(error)) if error.kind() == ErrorKind::Storage => {
                    return Err(error);
                }
                Err(_) => tracing::debug!("another run has changed the snapshots meanwhile"),
            }
        }
        Ok(())
    }

    /// A head that cannot be settled is stale.
    fn settled_head(&self) -> Outcome<Head> {
        let folders = &self.folders;
        let mut head = chain::head(folders)?;
        self.last_seen.store(head.index, SeqCst);
        let Some(version) = head
            .version
            .as_ref()
            .filter(|_| !head.is_settled && !head.is_stale)
        else {
            return Ok(head);
        };
        self.first_written.fetch_min(head.index, SeqCst);
        match chain::settle(folders, version) {
            Ok(()) => head.is_settled = true,
            Err(Failure::Other(error)) if error.kind() == ErrorKind::Storage => {
                return Err(error.into());
            }
            Err(_) => {
                let now = chain::head(folders)?;
                if now.index > head.index || now.is_settled {
                    return Err(Failure::Overtaken);
                }
                head.is_stale = true;
            }
        }
        Ok(head)
    }

    pub fn append(&self, next: Next) -> Outcome<()> {
        self.first_written.fetch_min(next.version.index, SeqCst);
        let version = chain::append(&self.folders, next)?;
        tracing::debug!(
            number = version.number,
            commit = version.commit,
            files = version.totals().files,
            "published a snapshot"
        );
        Ok(())
    }

    /// A version of nothing to build on, in the place of the head. Its number is past all that
    /// readers may have seen.
    pub fn blank_after(&self, head: &Head) -> Result<Version> {
        let folders = &self.folders;
        let last = head.version.as_ref();
        let mut numbers = Vec::from_iter(last.map(|last| last.number));
        numbers.extend(
            folders
                .names(DELTA_LOG)?
                .iter()
                .filter_map(|name| delta::number_of(name)),
        );
        numbers.extend(
            folders
                .names(METADATA)?
                .iter()
                .filter_map(|name| iceberg::number_of(name)),
        );
        let new_id = || uuid::Uuid::from_u128(folders.site.folder.store.unique()).to_string();
        Ok(Version {
            index: head.index,
            number: numbers.into_iter().max().unwrap_or(0),
            time: last.map_or(0, |last| last.time),
            table_id: last.map_or_else(new_id, |last| last.table_id.clone()),
            location: location(folders),
            known_columns: last
                .map(|last| last.known_columns.clone())
                .unwrap_or_default(),
            has_had_wall_clocks: last.is_some_and(|last| last.has_had_wall_clocks),
            oldest: head.index,
            ..Version::default()
        })
    }
}

/// The head's version, if a few requests find no reason to doubt it.
pub fn sound_version<'h>(folders: &Folders, head: &'h Head) -> Outcome<&'h Version> {
    let Some(version) = head.version.as_ref().filter(|_| !head.is_stale) else {
        return Err(Failure::Damaged("they have no sound version".to_owned()));
    };
    // A server may have many names, so only the path counts.
    if !version.location.ends_with(&folders.at(ROOT).path) {
        return Err(damaged(&version.location, "has moved"));
    }
    let mut paths = Vec::new();
    if version.publishes(Delta) {
        paths.push(delta::commit_path(version.number));
    }
    if version.publishes(Iceberg) {
        paths.push(iceberg::metadata_path(version.number));
    }
    for path in paths {
        if !folders.has(&path)? {
            return Err(damaged(&path, "is missing"));
        }
    }
    Ok(version)
}
