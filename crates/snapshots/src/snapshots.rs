//! What commands do with a table's snapshots besides committing: check, take in, rebuild and report.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keepone_base::{Error, Result};
use keepone_commit::{MirrorSite, TableFile, Transaction};
use keepone_options::SnapshotFormat::{self, Delta, Iceberg};
use keepone_store::Stat;

use crate::chain::{self, Head};
use crate::definition::Definition;
use crate::fitness::Shape;
use crate::folders::{DATA, Failure, Folders, Outcome, checksum, damaged, is_named_after};
use crate::next::{Change, ShapeCount, inspect_all, location, next};
use crate::run::{Run, sound_version};
use crate::shards::{self, Differences, FileEntry};
use crate::version::Version;
use crate::{delta, iceberg};

/// The data files that a run has listed.
pub struct Listing<'a> {
    pub files: Vec<&'a TableFile>,
    /// The folders that it listed for them. `None` if that is all of the table.
    pub folders: Option<Vec<&'a str>>,
}

/// How closely the snapshots are examined for damage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    /// A few requests, whatever the table's size.
    Quick,
    /// Every file of the newest version.
    Full,
}

/// Where readers find the snapshots.
pub struct Places {
    /// Delta's folder, and Iceberg's newest metadata file once there is one.
    pub urls: BTreeMap<SnapshotFormat, String>,
    /// Whether they show the last commit.
    pub are_current: bool,
}

/// A table's snapshots, as of the last commit that a session knows of.
pub struct Snapshots<'a> {
    run: Run<'a>,
    definition: &'a Definition,
    dry_run: bool,
}

impl<'a> Snapshots<'a> {
    /// With `dry_run`, every step makes its checks and writes nothing.
    pub fn new(site: &'a MirrorSite, definition: &'a Definition, dry_run: bool) -> Self {
        Self {
            run: Run::new(site),
            definition,
            dry_run,
        }
    }

    fn folders(&self) -> &Folders<'a> {
        &self.run.folders
    }

    /// Changes nothing.
    pub fn places(&self) -> Result<Places> {
        let folders = self.folders();
        let head = chain::head(folders)?;
        let mut urls = BTreeMap::new();
        if self.definition.has(Delta) {
            urls.insert(Delta, location(folders));
        }
        if let Some(version) = head
            .version
            .as_ref()
            .filter(|version| version.publishes(Iceberg))
        {
            // A version that is not yet announced has no metadata file.
            for number in [version.number, version.number - 1] {
                let path = iceberg::metadata_path(number);
                if head.is_settled || folders.has(&path)? {
                    urls.insert(Iceberg, folders.at(&path).to_string());
                    break;
                }
            }
        }
        let are_current = match sound_version(folders, &head) {
            Ok(version) => version.commit >= folders.site.commit,
            Err(Failure::Other(error)) => return Err(error),
            Err(Failure::Damaged(_) | Failure::Overtaken) => false,
        };
        Ok(Places { urls, are_current })
    }

    /// Refuses a table of these files unless it is fit. Gives warnings of values that some readers
    /// get wrong in any case.
    pub fn survey(&self, files: &[&TableFile]) -> Result<Vec<String>> {
        let mut change = Change::new("set", self.definition);
        change.added = inspect_all(self.folders(), self.definition, files)?;
        let mut columns_by_cause: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        let count = change.require_fit(&Version::default())?;
        for shared in &count.shapes {
            for (cause, column) in shared.shape.warnings(self.definition) {
                columns_by_cause.entry(cause).or_default().insert(column);
            }
        }
        let warning = |(cause, columns): (&str, BTreeSet<&str>)| {
            let which = if columns.len() == 1 {
                "column"
            } else {
                "each of the columns"
            };
            format!("{which} {} {cause}", Vec::from_iter(columns).join(", "))
        };
        Ok(columns_by_cause.into_iter().map(warning).collect())
    }

    /// Publishes what other programs have changed in the listed folders, and rebuilds snapshots
    /// that are damaged or behind. Only then does it call `list_all`, for all files of the table.
    ///
    /// Says whether there was anything to do.
    pub fn catch_up(
        &self,
        listing: &Listing,
        thoroughness: Thoroughness,
        list_all: &dyn Fn() -> Result<Vec<TableFile>>,
    ) -> Result<bool> {
        let step = |head: &Head| match self.take_in(head, listing, thoroughness) {
            Err(Failure::Damaged(cause)) => {
                tracing::info!(cause, "rebuilding the snapshots");
                self.folders().site.require_last()?;
                self.rebuild(head, &list_all()?).map(|()| true)
            }
            outcome => outcome,
        };
        let outcome = if self.dry_run {
            step(&chain::head(self.folders())?)
        } else {
            self.run.until_not_overtaken(step)
        };
        outcome.map_err(into_error)
    }

    fn take_in(&self, head: &Head, listing: &Listing, thoroughness: Thoroughness) -> Outcome<bool> {
        let folders = self.folders();
        let site = folders.site;
        let last = sound_version(folders, head)?;
        if last.commit != site.commit {
            // Without a lock they may show a later commit, which this run may yet pass.
            let is_later = last.commit > site.commit && site.require_last().is_err();
            if !is_later {
                return Err(Failure::Damaged(
                    "they do not show the last commit".to_owned(),
                ));
            }
        }
        self.require_next_names_free(last)?;
        let Differences {
            arrived,
            mut departed,
        } = shards::compare(
            folders,
            &last.shards,
            &listing.files,
            listing.folders.as_deref(),
        )?;
        if thoroughness == Thoroughness::Full {
            self.verify(last, &departed)?;
        } else {
            departed = self.truly_gone(departed)?;
        }
        if arrived.is_empty() && departed.is_empty() {
            return Ok(false);
        }

        site.require_last()?;
        self.withdraw_overwritten(&departed)?;
        let mut change = Change::new("recover", self.definition);
        change.is_foreign = true;
        change.removed = departed;
        change.added = inspect_all(folders, self.definition, &Vec::from_iter(&arrived))?;
        self.publish(last, change).map(|()| true)
    }

    /// A run lists only what it needs, so a file leaves the snapshots only after a look at its path.
    fn truly_gone(&self, files: Vec<FileEntry>) -> Result<Vec<FileEntry>> {
        let folders = self.folders();
        let found = folders.map(&files, |file| folders.site.table().join(&file.path).file())?;
        let looked_at = files.into_iter().zip(found);
        let gone = looked_at.filter(|(file, found)| *found != Some(file.stat()));
        Ok(gone.map(|(file, _)| file).collect())
    }

    fn publish(&self, last: &Version, change: Change) -> Outcome<()> {
        if self.dry_run {
            change.require_fit(last)?;
            return Ok(());
        }
        self.run.append(next(self.folders(), last, change)?)
    }

    /// Iceberg has no way to keep other writers out, and a few ignore Delta's.
    fn require_next_names_free(&self, last: &Version) -> Outcome<()> {
        let folders = self.folders();
        let next = last.number + 1;
        for (format, path) in [
            (Delta, delta::commit_path(next)),
            (Iceberg, iceberg::metadata_path(next)),
        ] {
            if last.publishes(format) && folders.has(&path)? {
                if chain::head(folders)?.index > last.index {
                    return Err(Failure::Overtaken);
                }
                return Err(damaged(&path, "was written by another program"));
            }
        }
        Ok(())
    }

    /// A program that writes a file in place changes its link too. Snapshots that name that link had
    /// better fail than give other rows.
    fn withdraw_overwritten(&self, departed: &[FileEntry]) -> Result<()> {
        let folders = self.folders();
        if self.dry_run || !folders.site.is_on_disk() {
            return Ok(());
        }
        for file in departed {
            let link = file.data_path();
            if !self.is_whole(file, folders.at(&link).file()?.as_ref()) {
                folders.delete(&[link])?;
            }
        }
        Ok(())
    }

    /// A link has the original's version, and a copy has one of its own.
    fn is_whole(&self, file: &FileEntry, found: Option<&Stat>) -> bool {
        if self.folders().site.is_on_disk() {
            return found == Some(&file.stat());
        }
        found.is_some_and(|found| found.size == file.size)
    }

    /// Every link or copy, by its path.
    fn list_data(&self) -> Result<HashMap<String, Stat>> {
        let folder = self.folders().at(DATA);
        let entries = folder
            .store
            .list(&folder.path)?
            .unwrap_or_default()
            .into_iter();
        Ok(entries
            .map(|entry| (format!("{DATA}/{}", entry.name), entry.stat))
            .collect())
    }

    /// Checks all that a reader of the newest version needs, but for files that are about to go.
    fn verify(&self, last: &Version, departed: &[FileEntry]) -> Outcome<()> {
        let folders = self.folders();
        let found = self.list_data()?;
        let departed: BTreeSet<&str> = departed.iter().map(|file| &*file.path).collect();
        for list in shards::read(folders, &last.shards)? {
            for file in list.iter().filter(|file| !departed.contains(&*file.path)) {
                let path = file.data_path();
                if !self.is_whole(file, found.get(&path)) {
                    return Err(damaged(&path, "is missing or changed"));
                }
            }
        }

        let mut expected = last.needs.clone();
        if last.publishes(Iceberg) {
            expected.insert(
                iceberg::HINT.to_owned(),
                checksum(iceberg::hint(last).bytes),
            );
        }
        let manifests = last
            .shards
            .iter()
            .filter_map(|shard| shard.manifest.as_ref());
        let mut paths = Vec::from_iter(manifests.map(|manifest| &manifest.path));
        paths.extend(expected.keys());
        let are_whole = folders.map(&paths, |&path| {
            let bytes = folders.at(path).read()?;
            Ok(bytes.is_some_and(|bytes| match expected.get(path) {
                Some(sum) => *sum == checksum(&bytes),
                None => is_named_after(path, &bytes),
            }))
        })?;
        match paths.iter().zip(are_whole).find(|(_, is_whole)| !is_whole) {
            Some((path, _)) => Err(damaged(path, "is missing or changed")),
            None => Ok(()),
        }
    }

    /// Publishes the table afresh, and deletes all earlier snapshots. Copies that are whole stay.
    fn rebuild(&self, head: &Head, files: &[TableFile]) -> Outcome<()> {
        let folders = self.folders();
        let mut change = Change::new("recover", self.definition);
        change.is_foreign = true;
        change.sweeps = true;
        change.added = inspect_all(folders, self.definition, &Vec::from_iter(files))?;

        let found = self.list_data()?;
        for shard in head.version.iter().flat_map(|last| &last.shards) {
            let list = match shards::read(folders, [shard]) {
                Ok(mut lists) => lists.remove(0),
                Err(Failure::Damaged(_)) => continue,
                Err(failure) => return Err(failure),
            };
            for file in list.iter() {
                if self.is_whole(file, found.get(&file.data_path())) {
                    change.salvaged.insert(file.path.clone(), file.clone());
                }
            }
        }
        self.publish(&self.run.blank_after(head)?, change)
    }

    /// Refuses a transaction after which the table would be unfit, and tells it which of its old
    /// files need no other copy. `after` is the definition that it will remember.
    pub fn admit(&self, transaction: &mut Transaction, after: &Definition) -> Result<()> {
        let folders = self.folders();
        let added = transaction
            .added
            .iter()
            .map(|(path, staged)| (path, staged));
        let replacing = transaction
            .replaced
            .iter()
            .map(|(_, path, staged)| (path, staged));
        let mut shapes: HashMap<&str, Shape> = HashMap::new();
        let mut notes = Vec::new();
        for (path, staged) in added.chain(replacing) {
            after.partition_of(path)?;
            let note = staged
                .note()
                .expect("a table with snapshots notes each new file's shape");
            if !shapes.contains_key(note) {
                shapes.insert(note, serde_json::from_str(note).map_err(Error::storage)?);
            }
            notes.push((note, path.as_str()));
        }

        let replaced = transaction.replaced.iter().map(|(old, ..)| old);
        let old_files = with_bytes(replaced.chain(&transaction.removed));
        let find = |head: &Head| {
            let last = sound_version(folders, head)?;
            Ok((
                last.clone(),
                shards::look_up(folders, &last.shards, &old_files)?,
            ))
        };
        let (last, removed) = self.run.until_not_overtaken(find).or_else(|failure| {
            // Most likely another run has replaced one of them.
            folders.site.require_last()?;
            Err(into_error(failure))
        })?;
        let added = notes.iter().map(|&(note, path)| (&shapes[note], path));
        ShapeCount::after(after, &last, &removed, added)?;

        if !folders.site.is_on_disk() {
            let copies = removed
                .iter()
                .map(|file| (file.path.clone(), file.data_path()));
            transaction.mirrored = copies.collect();
        }
        Ok(())
    }
}

/// A file of no bytes, as Hive leaves for an empty bucket, is in no snapshot.
pub(crate) fn with_bytes<'f>(files: impl IntoIterator<Item = &'f TableFile>) -> Vec<&'f TableFile> {
    files
        .into_iter()
        .filter(|file| file.stat.size > 0)
        .collect()
}

fn into_error(failure: Failure) -> Error {
    match failure {
        Failure::Other(error) => error,
        Failure::Overtaken => Error::conflict("other keepone runs kept changing the snapshots"),
        Failure::Damaged(cause) => {
            let error = Error::conflict(format_args!("the snapshots are damaged: {cause}"));
            error.with_outcome("run `keepone recover` on the table, which rebuilds them")
        }
    }
}
