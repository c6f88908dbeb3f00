//! The files that one run of `ingest` sets out to take, and what becomes of each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use keepone_base::{Error, Result, Source};
use keepone_commit::Session;
use keepone_runtime::Runtime;
use keepone_store::{Location, Stat, changed};
use keepone_table::Hint;
use twox_hash::{XxHash3_64, XxHash3_128};

use super::folder::LandingFolder;
use super::taken::{Record, Sighting, Taken};

/// One version of a file in a landing folder.
#[derive(Clone)]
pub struct LandedFile {
    pub location: Location,
    pub stat: Stat,
    /// The columns that it has without holding them, as from its `name=value` folders.
    pub folder_values: Hint,
}

/// The new files of a landing folder.
pub struct Intake {
    /// In the order of their paths.
    pub files: Vec<LandedFile>,
    /// Those that this run has set aside whole, each with the reason.
    unreadable: Vec<(LandedFile, Error)>,
    /// How many earlier runs have set aside, and are still as they were.
    unreadable_before: u64,
    /// How many are too young, or are changing.
    pub waiting: u64,
    /// The `name=value` folders that lead to the landing folder.
    pub partitions_above: Hint,
    taken: Taken,
    folder: u32,
    listed: Vec<u128>,
    options: Options,
}

/// What the record of a file depends on, besides its version. Under other options, it is new again.
pub struct Options {
    /// Those that choose which of a file's records are taken.
    pub of_taken: String,
    /// All that decide whether a file can be read.
    pub of_unreadable: String,
}

/// What the commit of an ingest must check and record, besides its rows.
#[derive(Default)]
pub struct Receipt {
    /// One for each file of the batch.
    pub files: Vec<LandedFile>,
    pub unreadable: Vec<(LandedFile, Error)>,
    pub partitions_above: Hint,
    pub state_files: BTreeMap<String, Option<Vec<u8>>>,
}

impl Intake {
    /// Compares the folder with the table's record.
    pub fn survey(
        runtime: &Runtime,
        folder: &LandingFolder,
        session: &Session,
        options: Options,
    ) -> Result<Self> {
        // Before the listing, so that no file seems older than it was when it was listed.
        let now = SystemTime::now();
        let found = folder.list(runtime)?;
        let mut intake = Self {
            files: Vec::new(),
            unreadable: Vec::new(),
            unreadable_before: 0,
            waiting: 0,
            partitions_above: folder.partitions_above(),
            taken: Taken::read(session)?,
            folder: path_digest(&folder.location) as u32,
            listed: Vec::with_capacity(found.len()),
            options,
        };

        let versions = intake.taken.versions();
        for file in found {
            let path = path_digest(&file.location);
            intake.listed.push(path);
            let recorded = versions.get(&path).copied();
            if recorded == Some(version_digest(&file.stat, &intake.options.of_taken))
                || !folder.is_meant(&file)
            {
                continue;
            }
            if recorded == Some(version_digest(&file.stat, &intake.options.of_unreadable)) {
                intake.unreadable_before += 1;
            } else if !folder.is_old_enough(&file, now) {
                intake.waiting += 1;
            } else {
                intake.files.push(LandedFile {
                    location: file.location,
                    stat: file.stat,
                    folder_values: file.folder_values,
                });
            }
        }
        intake
            .files
            .sort_by(|a, b| a.location.path.cmp(&b.location.path));
        Ok(intake)
    }

    /// Whether there is nothing to commit.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unreadable.is_empty()
    }

    /// Whether the table has taken no file before.
    pub fn is_first(&self) -> bool {
        self.taken.is_empty()
    }

    /// How many files of the folder are set aside, by this run or an earlier one.
    pub fn unreadable(&self) -> u64 {
        self.unreadable_before + self.unreadable.len() as u64
    }

    /// The index of the file that an error is about, if it is one of these.
    pub fn blamed(&self, error: &Error) -> Option<usize> {
        self.files.iter().position(|file| file.is_blamed_by(error))
    }

    /// Gives up the files with these indices, which ascend.
    pub fn set_aside(&mut self, faults: Vec<(usize, Error)>) {
        for (index, error) in faults.into_iter().rev() {
            self.unreadable.push((self.files.remove(index), error));
        }
    }

    /// Leaves a file that has changed for a later run, and with it all others that have.
    pub fn leave_changing(&mut self, runtime: &Runtime, changing: usize) -> Result<()> {
        let stats = runtime.map_waiting(&self.files, |file| file.location.file())?;
        for (index, (file, stat)) in std::mem::take(&mut self.files)
            .into_iter()
            .zip(stats)
            .enumerate()
        {
            if index != changing && stat.as_ref() == Some(&file.stat) {
                self.files.push(file);
            } else if stat.is_some() {
                self.waiting += 1;
            }
        }
        Ok(())
    }

    /// For a commit of the files that are left.
    pub fn receipt(&self) -> Receipt {
        let record = |file: &LandedFile, options: &str| Record {
            path: path_digest(&file.location),
            version: version_digest(&file.stat, options),
            folder: self.folder,
            missing_since: 0,
        };
        let taken = self
            .files
            .iter()
            .map(|file| record(file, &self.options.of_taken));
        let unreadable = self
            .unreadable
            .iter()
            .map(|(file, _)| record(file, &self.options.of_unreadable));
        let seen = Sighting {
            folder: self.folder,
            paths: self.listed.iter().copied().collect(),
            day: Sighting::today(),
        };
        Receipt {
            files: self.files.clone(),
            unreadable: self.unreadable.clone(),
            partitions_above: self.partitions_above.clone(),
            state_files: self.taken.adding(taken.chain(unreadable).collect(), &seen),
        }
    }
}

impl LandedFile {
    /// Does no I/O. Its name is the file's in errors and rejects.
    pub fn open(&self) -> Arc<dyn Source> {
        self.location.store.open(&self.location.path, &self.stat)
    }

    pub fn is_blamed_by(&self, error: &Error) -> bool {
        let Some(named) = error.file() else {
            return false;
        };
        let named = named.strip_suffix(keepone_batch::UNPACKED).unwrap_or(named);
        named == self.open().name()
    }
}

impl Receipt {
    pub fn all_files(&self) -> impl Iterator<Item = &LandedFile> {
        self.files
            .iter()
            .chain(self.unreadable.iter().map(|(file, _)| file))
    }

    /// A conflict if a file has changed since it was listed: what was read may have been only its start.
    pub fn require_unchanged(&self, runtime: &Runtime) -> Result<()> {
        runtime.map_waiting(&self.files, |file| {
            if file.location.file()?.as_ref() == Some(&file.stat) {
                return Ok(());
            }
            Err(changed(file.open().name()))
        })?;
        Ok(())
    }
}

/// These two are a part of the state format.
fn path_digest(location: &Location) -> u128 {
    XxHash3_128::oneshot(
        [location.store.origin(), &location.path]
            .concat()
            .as_bytes(),
    )
}

/// `options` are empty for a file that was taken.
fn version_digest(stat: &Stat, options: &str) -> u64 {
    let described = [
        &stat.size.to_le_bytes(),
        stat.version.as_bytes(),
        b"\n",
        options.as_bytes(),
    ];
    XxHash3_64::oneshot(&described.concat())
}
