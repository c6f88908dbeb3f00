//! Reads the snapshots as their formats say, without keepone's help.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::lake::Lake;

/// One snapshot: the commit that it claims to show, and each file's partition and bytes, sorted.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub commit: u64,
    pub files: Vec<(String, Bytes)>,
}

/// The folder that readers open, at one moment. Whatever a reader would fail on is a panic.
pub struct Published {
    pub files: BTreeMap<String, Bytes>,
}

impl Published {
    pub fn of(lake: &Lake) -> Self {
        let inside = |(path, bytes): (String, Bytes)| {
            Some((path.split_once("/snapshots/")?.1.to_owned(), bytes))
        };
        Self {
            files: lake.store.files().into_iter().filter_map(inside).collect(),
        }
    }

    fn file(&self, path: &str) -> &Bytes {
        let path = path
            .rsplit_once("/snapshots/")
            .map_or(path, |(_, inside)| inside);
        self.files
            .get(path)
            .unwrap_or_else(|| panic!("{path} is missing"))
    }

    fn versions(&self, ending: &str) -> BTreeSet<u64> {
        let version = |path: &String| {
            path.strip_prefix("_delta_log/")?
                .strip_suffix(ending)?
                .parse()
                .ok()
        };
        self.files.keys().filter_map(version).collect()
    }

    pub fn delta_versions(&self) -> BTreeSet<u64> {
        self.versions(".json")
    }

    pub fn newest_delta(&self) -> Option<Snapshot> {
        Some(self.delta(*self.delta_versions().last()?))
    }

    pub fn delta(&self, version: u64) -> Snapshot {
        let checkpoint = self
            .versions(".checkpoint.parquet")
            .range(..=version)
            .last()
            .copied();
        let mut partitions = BTreeMap::new();
        if let Some(checkpoint) = checkpoint {
            let bytes = self.file(&format!("_delta_log/{checkpoint:020}.checkpoint.parquet"));
            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes.clone()).unwrap();
            for rows in reader.build().unwrap().map(Result::unwrap) {
                let adds = rows["add"].as_struct();
                for row in (0..adds.len()).filter(|&row| adds.is_valid(row)) {
                    let values = adds["partitionValues"].as_map().value(row);
                    let partition = values.column(1).as_string::<i32>().value(0).to_owned();
                    partitions.insert(
                        adds["path"].as_string::<i32>().value(row).to_owned(),
                        partition,
                    );
                }
            }
        }
        let actions = |version: u64| -> Vec<Value> {
            let text =
                str::from_utf8(self.file(&format!("_delta_log/{version:020}.json"))).unwrap();
            text.lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect()
        };
        for action in
            (checkpoint.map_or(0, |checkpoint| checkpoint + 1)..=version).flat_map(actions)
        {
            if let Some(path) = action["add"]["path"].as_str() {
                let partition = action["add"]["partitionValues"]["p"].as_str().unwrap();
                partitions.insert(path.to_owned(), partition.to_owned());
            } else if let Some(path) = action["remove"]["path"].as_str() {
                partitions
                    .remove(path)
                    .expect("only a file that is there can be removed");
            }
        }
        let commit = &actions(version)[0]["commitInfo"]["operationParameters"]["keeponeCommit"];
        self.snapshot(commit, partitions)
    }

    pub fn iceberg_hint(&self) -> Option<u64> {
        let hint = self.files.get("metadata/version-hint.text")?;
        Some(str::from_utf8(hint).unwrap().parse().unwrap())
    }

    pub fn newest_iceberg(&self) -> Option<Snapshot> {
        let newest = self.iceberg_list(self.iceberg_hint()?).pop()?;
        Some(self.iceberg_snapshot(&newest))
    }

    /// All snapshots that one metadata file lists, oldest first.
    pub fn iceberg(&self, version: u64) -> Vec<Snapshot> {
        let listed = self.iceberg_list(version).into_iter();
        listed
            .map(|snapshot| self.iceberg_snapshot(&snapshot))
            .collect()
    }

    fn iceberg_list(&self, version: u64) -> Vec<Value> {
        let metadata = self.file(&format!("metadata/v{version}.metadata.json"));
        let metadata: Value = serde_json::from_slice(metadata).unwrap();
        let snapshots = metadata["snapshots"].as_array().unwrap().clone();
        assert_eq!(
            snapshots.last().unwrap()["snapshot-id"],
            metadata["current-snapshot-id"]
        );
        snapshots
    }

    fn iceberg_snapshot(&self, snapshot: &Value) -> Snapshot {
        const DELETED: i32 = 2;
        let mut partitions = BTreeMap::new();
        for list in self.avro(snapshot["manifest-list"].as_str().unwrap()) {
            let manifests = list["manifest_path"].as_string::<i32>().iter().flatten();
            for entries in manifests.flat_map(|manifest| self.avro(manifest)) {
                let files = entries["data_file"].as_struct();
                let statuses = entries["status"].as_primitive::<Int32Type>();
                for row in (0..files.len()).filter(|&row| statuses.value(row) != DELETED) {
                    let path = files["file_path"].as_string::<i32>().value(row);
                    let partition = files["partition"].as_struct()["p"]
                        .as_string::<i32>()
                        .value(row);
                    let earlier = partitions.insert(path.to_owned(), partition.to_owned());
                    assert_eq!(earlier, None, "{path} is listed twice");
                }
            }
        }
        self.snapshot(&snapshot["summary"]["keepone.commit"], partitions)
    }

    fn avro(&self, path: &str) -> Vec<RecordBatch> {
        let reader = arrow_avro::reader::ReaderBuilder::new().build(&self.file(path)[..]);
        reader.unwrap().map(Result::unwrap).collect()
    }

    fn snapshot(&self, commit: &Value, partitions: BTreeMap<String, String>) -> Snapshot {
        let file = |(path, partition): (String, String)| (partition, self.file(&path).clone());
        let mut files: Vec<_> = partitions.into_iter().map(file).collect();
        files.sort();
        Snapshot {
            commit: commit.as_str().unwrap().parse().unwrap(),
            files,
        }
    }

    /// The newest snapshot of each format that has one.
    pub fn newest(&self) -> Vec<Snapshot> {
        self.newest_delta()
            .into_iter()
            .chain(self.newest_iceberg())
            .collect()
    }

    pub fn count_in(&self, folder: &str) -> usize {
        self.files
            .keys()
            .filter(|path| path.starts_with(folder))
            .count()
    }
}

/// Some of a table's files, as a [`Snapshot`] has them.
pub fn by_partition(files: impl IntoIterator<Item = (String, Bytes)>) -> Vec<(String, Bytes)> {
    let partition = |path: &str| path["p=".len()..path.find('/').unwrap()].to_owned();
    let mut files: Vec<_> = files
        .into_iter()
        .map(|(path, bytes)| (partition(&path), bytes))
        .collect();
    files.sort();
    files
}

/// Both formats show the table as it is, and the last commit.
pub fn assert_current(lake: &Lake) {
    let table = Snapshot {
        commit: lake.entries().len() as u64,
        files: by_partition(lake.files()),
    };
    let published = Published::of(lake);
    assert_eq!(published.newest_delta().as_ref(), Some(&table), "Delta");
    assert_eq!(published.newest_iceberg().as_ref(), Some(&table), "Iceberg");
}
