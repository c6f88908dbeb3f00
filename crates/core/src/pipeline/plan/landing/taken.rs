//! The record of the files that a table has taken, in state files of its commits.
//!
//! A commit adds one *run* of records, and combines it with the runs before it that are not much
//! larger. So there are few runs, and over time a commit writes in proportion to its new files.
//! Of two records of one path, that in the later run counts.

use std::collections::{BTreeMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use hashbrown::HashMap;
use keepone_base::{Error, Result};
use keepone_commit::Session;

/// A run's name is this and its number.
const PREFIX: &str = "taken/";
const HEADING: &[u8] = b"keepone files taken 1\n";
const RECORD_BYTES: usize = 32;

/// A file that is out of sight for a while, as on a share that is not mounted, must not be taken again.
const DAYS_KEPT_WHEN_MISSING: u32 = 7;

/// What is known of one file. It holds digests only, since a file's name may be personal.
#[derive(Clone, Copy, PartialEq)]
pub struct Record {
    /// Of its URL.
    pub path: u128,
    /// Of its size and version.
    pub version: u64,
    /// Of the landing folder's URL. Only a listing of that folder shows that the file has left.
    pub folder: u32,
    /// The day on which a commit first missed it, counted from 1970, or 0.
    pub missing_since: u32,
}

/// What a landing folder holds today.
pub struct Sighting {
    pub folder: u32,
    pub paths: HashSet<u128>,
    pub day: u32,
}

#[derive(Default)]
pub struct Taken {
    /// By number, oldest first.
    runs: Vec<(u64, Vec<Record>)>,
}

impl Taken {
    pub fn read(session: &Session) -> Result<Self> {
        let mut runs = Vec::new();
        for name in session.state_file_names() {
            let Some(number) = name.strip_prefix(PREFIX) else {
                continue;
            };
            let bytes = session.state_file(&name)?.unwrap_or_default();
            runs.push(number.parse().ok().zip(decode(&bytes)).ok_or_else(|| {
                Error::refused(
                    "a newer keepone has recorded the files that this table took; upgrade keepone",
                )
            })?);
        }
        runs.sort_by_key(|(number, _)| *number);
        Ok(Self { runs })
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The version that was last taken of each path.
    pub fn versions(&self) -> HashMap<u128, u64> {
        let mut versions = HashMap::with_capacity(self.runs.iter().map(|(_, run)| run.len()).sum());
        for (_, run) in &self.runs {
            versions.extend(run.iter().map(|record| (record.path, record.version)));
        }
        versions
    }

    /// The changes to the state files that add the `new` records, and let old ones expire.
    pub fn adding(&self, new: Vec<Record>, seen: &Sighting) -> BTreeMap<String, Option<Vec<u8>>> {
        let (kept, combined) = self.runs.split_at(self.first_to_combine(new.len(), seen));
        // Without its newer record, a path's older one would count again.
        let older: HashSet<u128> = records_of(kept).map(|record| record.path).collect();
        let mut records = BTreeMap::new();
        for record in records_of(combined).chain(&new) {
            match seen.update(*record) {
                Some(updated) => records.insert(record.path, updated),
                None if older.contains(&record.path) => records.insert(record.path, *record),
                None => records.remove(&record.path),
            };
        }

        let name = |number: u64| format!("{PREFIX}{number}");
        let mut changes: BTreeMap<_, _> = combined
            .iter()
            .map(|(number, _)| (name(*number), None))
            .collect();
        let number = self.runs.last().map_or(1, |(last, _)| last + 1);
        changes.insert(name(number), Some(encode(records.values())));
        changes
    }

    /// The oldest run that is worth writing again: it is small, or half of it is out of date.
    fn first_to_combine(&self, new_records: usize, seen: &Sighting) -> usize {
        let is_out_of_date = |(_, run): &(u64, Vec<Record>)| {
            let changing = run
                .iter()
                .filter(|&&record| seen.update(record) != Some(record));
            changing.count() * 2 >= run.len()
        };
        let mut first = self
            .runs
            .iter()
            .position(is_out_of_date)
            .unwrap_or(self.runs.len());
        let mut records = new_records + records_of(&self.runs[first..]).count();
        while first > 0 && self.runs[first - 1].1.len() <= 2 * records {
            first -= 1;
            records += self.runs[first].1.len();
        }
        first
    }
}

impl Sighting {
    pub fn today() -> u32 {
        let elapsed = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        (elapsed.as_secs() / (24 * 60 * 60)) as u32
    }

    /// The record as of today. `None` if it has expired.
    fn update(&self, mut record: Record) -> Option<Record> {
        if record.folder != self.folder {
            return Some(record);
        }
        if self.paths.contains(&record.path) {
            record.missing_since = 0;
        } else if record.missing_since == 0 {
            record.missing_since = self.day;
        } else if self.day.saturating_sub(record.missing_since) > DAYS_KEPT_WHEN_MISSING {
            return None;
        }
        Some(record)
    }
}

fn records_of(runs: &[(u64, Vec<Record>)]) -> impl Iterator<Item = &Record> {
    runs.iter().flat_map(|(_, run)| run)
}

fn encode<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<u8> {
    let mut bytes = HEADING.to_vec();
    for record in records {
        bytes.extend(record.path.to_le_bytes());
        bytes.extend(record.version.to_le_bytes());
        bytes.extend(record.folder.to_le_bytes());
        bytes.extend(record.missing_since.to_le_bytes());
    }
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<Record>> {
    let (records, []) = bytes.strip_prefix(HEADING)?.as_chunks::<RECORD_BYTES>() else {
        return None;
    };
    let record = |bytes: &[u8; RECORD_BYTES]| {
        let (path, rest) = bytes.split_first_chunk()?;
        let (version, rest) = rest.split_first_chunk()?;
        let (folder, missing_since) = rest.split_first_chunk()?;
        Some(Record {
            path: u128::from_le_bytes(*path),
            version: u64::from_le_bytes(*version),
            folder: u32::from_le_bytes(*folder),
            missing_since: u32::from_le_bytes(missing_since.try_into().ok()?),
        })
    };
    records.iter().map(record).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOLDER: u32 = 1;

    fn record(path: u128, version: u64) -> Record {
        Record {
            path,
            version,
            folder: FOLDER,
            missing_since: 0,
        }
    }

    fn seeing(paths: impl IntoIterator<Item = u128>, day: u32) -> Sighting {
        Sighting {
            folder: FOLDER,
            paths: paths.into_iter().collect(),
            day,
        }
    }

    /// Gives how many records it wrote.
    fn commit(taken: &mut Taken, new: Vec<Record>, seen: &Sighting) -> usize {
        let mut written = 0;
        for (name, bytes) in taken.adding(new, seen) {
            let number: u64 = name[PREFIX.len()..].parse().unwrap();
            taken.runs.retain(|(other, _)| *other != number);
            if let Some(bytes) = bytes {
                let run = decode(&bytes).unwrap();
                written += run.len();
                taken.runs.push((number, run));
            }
        }
        written
    }

    #[test]
    fn a_commit_writes_in_proportion_to_its_new_files() {
        let mut taken = Taken::default();
        commit(
            &mut taken,
            (0..5_000).map(|path| record(path, 1)).collect(),
            &seeing(0..5_000, 1),
        );
        let mut written = 0;
        for path in 5_000..5_128 {
            written += commit(&mut taken, vec![record(path, 1)], &seeing(0..=path, 1));
        }
        assert!(written < 128 * 10, "{written}");
        assert!(taken.runs.len() <= 8);
        assert_eq!(taken.versions().len(), 5_128);
    }

    #[test]
    fn a_record_expires_a_week_after_its_file_was_missed() {
        let mut taken = Taken::default();
        let mut first: Vec<Record> = (0..100).map(|path| record(path, 1)).collect();
        first[0].folder = FOLDER + 1;
        commit(&mut taken, first, &seeing(0..100, 10));

        commit(&mut taken, vec![record(100, 1)], &seeing([100], 50));
        commit(&mut taken, vec![record(101, 1)], &seeing([100, 101], 57));
        assert_eq!(taken.versions().len(), 102);

        // One has come back, and one is of another folder.
        commit(
            &mut taken,
            vec![record(102, 1)],
            &seeing([1, 100, 101, 102], 58),
        );
        let mut paths = Vec::from_iter(taken.versions().into_keys());
        paths.sort_unstable();
        assert_eq!(paths, [0, 1, 100, 101, 102]);
    }

    #[test]
    fn only_the_last_version_of_a_path_counts() {
        let mut taken = Taken::default();
        commit(
            &mut taken,
            (0..100).map(|path| record(path, 1)).collect(),
            &seeing(0..100, 1),
        );
        commit(&mut taken, vec![record(7, 2)], &seeing(0..100, 1));
        let without_it = || (0..110).filter(|&path| path != 7);
        commit(&mut taken, vec![record(100, 1)], &seeing(without_it(), 2));
        commit(&mut taken, vec![record(101, 1)], &seeing(without_it(), 30));
        assert_eq!(taken.versions()[&7], 2);
    }
}
