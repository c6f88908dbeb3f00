//! The chain of versions. A version exists from the moment that its record appears.
//!
//! No version follows one that is not yet *settled*: announced to readers, with all deleted that it
//! lets go. Any run may settle it, as all that follows from the record.

use keepone_base::{Error, Result};
use keepone_options::SnapshotFormat::{Delta, Iceberg};

use crate::folders::{
    CHAIN, DATA, DELTA_LOG, DRAFT, Draft, Failure, Folders, METADATA, Outcome, Rendered, SHARDS,
    VERSIONS, checksum, damaged,
};
use crate::next::{Next, announcement, copy_in};
use crate::version::Version;
use crate::{expiry, iceberg};

/// Begins the name of the empty file that says which version was settled last.
const SETTLED: &str = "settled-";

/// Begins the name of the empty file that says that a version could not be followed.
const STALE: &str = "stale-";

/// The end of the chain.
pub struct Head {
    /// 0 if there is no version.
    pub index: u64,
    /// `None` if its record is missing or damaged.
    pub version: Option<Version>,
    pub is_settled: bool,
    pub is_stale: bool,
}

/// The index in a name that begins with `prefix`.
fn index_in(name: &str, prefix: &str) -> Option<u64> {
    let rest = name.strip_prefix(prefix)?;
    rest.split(['-', '.']).next()?.parse().ok()
}

fn indices(names: &[String], prefix: &str) -> impl Iterator<Item = u64> {
    names.iter().filter_map(move |name| index_in(name, prefix))
}

/// The paths of those of `names` that begin with `prefix` and an index below `limit`.
fn older(names: &[String], prefix: &str, limit: u64) -> Vec<String> {
    let is_older = |name: &&String| index_in(name, prefix).is_some_and(|index| index < limit);
    let paths = names.iter().filter(is_older);
    paths.map(|name| format!("{CHAIN}/{name}")).collect()
}

fn last_settled(folders: &Folders) -> Result<u64> {
    Ok(indices(&folders.names(CHAIN)?, SETTLED).max().unwrap_or(0))
}

pub fn record_path(index: u64) -> String {
    format!("{VERSIONS}/{index}.json")
}

/// `None` for a record that is missing or damaged. Its first line is the checksum of the rest.
pub fn read(folders: &Folders, index: u64) -> Result<Option<Version>> {
    let Some(bytes) = folders.at(&record_path(index)).read()? else {
        return Ok(None);
    };
    let parse = || {
        let (sum, json) = str::from_utf8(&bytes).ok()?.split_once('\n')?;
        let version: Version = serde_json::from_str(json).ok()?;
        (sum == checksum(json) && version.index == index).then_some(version)
    };
    Ok(parse())
}

/// The records are not listed, so this costs the same however many are kept.
pub fn head(folders: &Folders) -> Result<Head> {
    loop {
        let names = folders.names(CHAIN)?;
        let settled = indices(&names, SETTLED).max().unwrap_or(0);
        let mut index = settled;
        while settled > 0 && folders.has(&record_path(index + 1))? {
            index += 1;
        }
        let mut version = read(folders, index)?;
        if version.is_none() {
            // Without a flag, or without its record, only a listing shows where the chain ends.
            let listed = indices(&folders.names(VERSIONS)?, "").max();
            index = index.max(listed.unwrap_or(0));
            version = read(folders, index)?;
        }

        // Meanwhile the record may have expired, and a late run may even have made one in its place.
        let is_certain = folders.site.is_on_disk() || index == settled && version.is_some();
        if is_certain || last_settled(folders)? == settled {
            return Ok(Head {
                index,
                version,
                is_settled: index == settled,
                is_stale: indices(&names, STALE).any(|stale| stale == index),
            });
        }
    }
}

/// Records that the version at `index` does not show the table, and that the next must be rebuilt.
pub fn flag_stale(folders: &Folders, index: u64) -> Result<()> {
    let flag = format!("{CHAIN}/{STALE}{index}");
    folders.make(&[CHAIN])?;
    folders.at(&flag).write_once(&[])?;
    folders.sync_names([&*flag])
}

/// Creates a version and settles it.
pub fn append(folders: &Folders, next: Next) -> Outcome<Version> {
    let Next {
        version,
        copies,
        is_foreign,
        groundwork,
        announcement,
    } = next;
    let index = version.index;
    if version.step.restates {
        make_folders(folders, &version)?;
    }
    folders.map(&copies, |file| copy_in(folders, index, file, is_foreign))?;

    let json = serde_json::to_string(&version).map_err(Error::storage)?;
    let record = Rendered {
        path: record_path(index),
        bytes: format!("{}\n{json}", checksum(&json)).into_bytes(),
    };
    let named = groundwork.len();
    let mut files = groundwork;
    files.push(record);
    files.extend(with_hint(&version, announcement));
    let drafts = folders.draft(index, files)?;
    let (groundwork, rest) = drafts.split_at(named);
    let (record, announcement) = rest.split_first().expect("the record is among them");

    // All that the record names is durable before it is.
    folders.map(groundwork, |draft| {
        if folders.place(draft)? {
            return Ok(());
        }
        // Its name is its checksum, so whatever else is there is damage.
        let held = folders.hold(index, draft)?;
        held.store
            .replace(&held.path, &folders.at(&draft.file.path).path)
    })?;
    let data = copies.first().map(|file| file.data_path());
    let paths = groundwork.iter().map(|draft| draft.file.path.as_str());
    // So is the last flag, from which the head is found once the records before it have expired.
    let flag = format!("{CHAIN}/{SETTLED}{}", index - 1);
    folders.sync_names(paths.chain(data.as_deref()).chain([&*flag]))?;

    // What this run has listed must not be half of a later commit.
    if is_foreign {
        folders.site.require_last()?;
    }
    if !folders.place(record)? {
        return Err(Failure::Overtaken);
    }
    // The name may have been free only because the true record has expired.
    if !folders.site.is_on_disk() && last_settled(folders)? >= index {
        return Err(Failure::Overtaken);
    }
    folders.sync_names([&*record.file.path])?;
    announce_and_clean(folders, &version, announcement)?;
    Ok(version)
}

fn make_folders(folders: &Folders, version: &Version) -> Result<()> {
    let mut needed = vec![VERSIONS];
    if !version.schemas.is_empty() {
        needed.extend([SHARDS, DATA]);
    }
    if version.publishes(Delta) {
        needed.push(DELTA_LOG);
    }
    if version.publishes(Iceberg) {
        needed.push(METADATA);
    }
    folders.make(&needed)
}

fn with_hint(version: &Version, mut announcement: Vec<Rendered>) -> Vec<Rendered> {
    if version.publishes(Iceberg) {
        announcement.push(iceberg::hint(version));
    }
    announcement
}

/// Takes up where the run that created a version stopped.
pub fn settle(folders: &Folders, version: &Version) -> Outcome<()> {
    tracing::debug!(number = version.number, "announcing another run's snapshot");
    folders.sync_names([&*record_path(version.index)])?;
    let files = with_hint(version, announcement(folders, version)?);
    announce_and_clean(folders, version, &folders.draft(version.index, files)?)
}

fn announce_and_clean(folders: &Folders, version: &Version, announcement: &[Draft]) -> Outcome<()> {
    for draft in announcement {
        if draft.file.path == iceberg::HINT {
            // Readers fail on a hint whose metadata file a power cut has taken.
            folders.sync_names(announcement.iter().map(|draft| &*draft.file.path))?;
            move_hint(folders, version.index, draft)?;
        } else if !folders.place(draft)? {
            return Err(damaged(&draft.file.path, "was written by another program"));
        }
    }
    folders.sync_names(announcement.last().map(|draft| &*draft.file.path))?;
    expiry::delete_what_goes(folders, version)?;
    Ok(flag_settled(folders, version.index)?)
}

/// Iceberg's hint must never go back, yet no store can refuse a write for coming late. So it is
/// moved from a draft, which a later version deletes before it moves its own.
fn move_hint(folders: &Folders, index: u64, hint: &Draft) -> Outcome<()> {
    let held = folders.hold(index, hint)?;
    if !folders.site.is_on_disk() {
        if folders.has(&record_path(index + 1))? {
            return Err(Failure::Overtaken);
        }
        let names = folders.names(CHAIN)?;
        if indices(&names, SETTLED).any(|settled| settled >= index) {
            return Err(Failure::Overtaken);
        }
        folders.delete(&older(&names, DRAFT, index))?;
    }
    Ok(held
        .store
        .replace(&held.path, &folders.at(iceberg::HINT).path)?)
}

/// Needs no sync: if the flag is lost, the next run settles the version again.
fn flag_settled(folders: &Folders, index: u64) -> Result<()> {
    let flag = folders.at(&format!("{CHAIN}/{SETTLED}{index}"));
    // The greatest flag counts, so one that a stalled run writes late does no harm.
    flag.write_once(&[])?;
    delete_needless(folders, index)
}

/// Deletes older flags, and the drafts of runs that have died or lost.
fn delete_needless(folders: &Folders, index: u64) -> Result<()> {
    let names = folders.names(CHAIN)?;
    let needless = [
        older(&names, SETTLED, index),
        older(&names, STALE, index),
        older(&names, DRAFT, index + 1),
    ];
    folders.delete(&needless.concat())
}

/// For a run without a lock that has worked on the version at `index`. If other runs have settled
/// it meanwhile, this one's requests may have come late, and brought back files that had expired.
pub fn make_amends(folders: &Folders, index: u64) -> Outcome<()> {
    let settled = last_settled(folders)?;
    if settled < index {
        return Ok(());
    }
    delete_needless(folders, settled)?;
    if settled == index {
        return Ok(());
    }
    tracing::debug!(index, settled, "tidying up after a late snapshot");
    let expired = || damaged(&record_path(settled), "has expired");
    let newest = read(folders, settled)?.ok_or_else(expired)?;
    if newest.oldest <= index {
        return Ok(());
    }
    let oldest = read(folders, newest.oldest)?.ok_or_else(expired)?;
    // Otherwise these records may be ones that a late run has made in the place of the true ones.
    if head(folders)?.index != settled {
        return Err(Failure::Overtaken);
    }
    expiry::sweep(folders, &oldest)
}
