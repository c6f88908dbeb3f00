//! Random commands on a bucketed table give the rows that they give on a plain one, each in its place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use keepone_core::{Bucketing, Dedupe, Delete, MissingColumns, Rule, Table, TableFormat};
use keepone_store::testing::Server;

use crate::engine::Engine;
use crate::lake::{Lake, ROOT, Row, columns, row, sorted};

const FORMATS: [TableFormat; 3] = [TableFormat::Parquet, TableFormat::Orc, TableFormat::Text];

#[derive(Clone, Copy, Debug)]
struct Layout {
    /// `id` or `at`.
    column: &'static str,
    count: u32,
    /// By `note desc, at`.
    is_sorted: bool,
}

impl Layout {
    /// Under Hive's first hash, a small number is its own hash.
    fn bucket_of(&self, row: &Row) -> u32 {
        let value = if self.column == "id" { row.id } else { row.at };
        value.unwrap_or(0) as u32 % self.count
    }

    fn table(&self, lake: &Lake) -> Table {
        // A cluster needs a store that its tasks share.
        let is_on_hdfs = self.count.is_multiple_of(2);
        let server = if is_on_hdfs {
            Server::Hdfs
        } else {
            Server::Bucket("lake")
        };
        let mut table = lake.table_on(server, None);
        table.bucket_by = vec![self.column.to_owned()];
        table.buckets = Some(self.count);
        table.bucketing = Some(Bucketing::Hive1);
        if self.is_sorted {
            table.sorted_by = vec!["note desc".to_owned(), "at".to_owned()];
        }
        table
    }

    /// Writes the rows of one partition, as one insert of Hive does.
    fn put(&self, lake: &Lake, suffix: &str, rows: &[Row]) {
        for bucket in 0..self.count {
            let mut own = rows.to_vec();
            own.retain(|row| self.bucket_of(row) == bucket);
            if self.is_sorted {
                own.sort_by_key(sort_key);
            }
            if !own.is_empty() {
                lake.put(&format!("{bucket:06}_0{suffix}"), &own, 4);
            }
        }
    }

    /// Checks each file, and counts those of each folder and bucket.
    fn check(&self, lake: &Lake) -> BTreeMap<(String, u32), usize> {
        let mut counts = BTreeMap::new();
        for (path, bytes) in lake.files() {
            let (folder, name) = path.split_once('/').unwrap();
            let bucket: u32 = name.split_once("_0").unwrap().0.parse().unwrap();
            *counts.entry((folder.to_owned(), bucket)).or_default() += 1;

            let alone = Lake::new(lake.format);
            alone.store.put(&format!("{ROOT}/{path}"), bytes);
            let rows = alone.rows();
            assert!(
                rows.iter().all(|row| self.bucket_of(row) == bucket),
                "{path}: {rows:?}"
            );
            assert!(
                !self.is_sorted || rows.is_sorted_by_key(sort_key),
                "{path}: {rows:?}"
            );
        }
        counts
    }
}

fn sort_key(row: &Row) -> (Reverse<Option<String>>, Option<i64>) {
    (Reverse(row.note.clone()), row.at)
}

/// No two rows have one `at`, so that no winner depends on where its rivals are.
struct Rows {
    random: Rng,
    times: Vec<i64>,
}

impl Rows {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut times = Vec::from_iter(0..2000);
        random.shuffle(&mut times);
        Self { random, times }
    }

    fn take(&mut self, count: usize, partitions: &[&str]) -> Vec<Row> {
        let notes = [None, Some("a"), Some("ab"), Some("b"), Some("é")];
        let mut next = || Row {
            id: Some(self.random.i64(0..60)),
            at: self.times.pop(),
            note: self.random.choice(notes).unwrap().map(str::to_owned),
            p: self.random.choice(partitions).map(|p| p.to_string()),
        };
        (0..count).map(|_| next()).collect()
    }
}

/// Runs one random command on both tables, and compares what it reports.
fn run_command(rows: &mut Rows, sides: [(&Lake, &Engine); 2]) {
    let key = *rows.random.choice(&[&["id"][..], &["id", "p"]]).unwrap();
    let rule = Rule::key(key.iter().copied()).latest_by(["at"]);
    let choice = rows.random.u8(..10);
    let count = rows.random.usize(1..40);
    let batch = rows.take(count, &["a", "b", "c"]);
    let limit = rows.random.i64(0..70);

    let [plain, bucketed] = sides.map(|(lake, engine)| {
        let names: &[&str] = match choice {
            0 | 1 => &["id", "at", "p"],
            _ => &["id", "at", "note", "p"],
        };
        let batches = [columns(&batch, names)];
        let mut merge = lake.merge_of(rule.clone(), &batches);
        match choice {
            0 => merge.partial = true,
            1 => merge.missing_columns = Some(MissingColumns::Keep),
            2 => merge.dedupe = true,
            3 => merge.delete_when = Some("note = 'a'".to_owned()),
            4 => {
                return engine
                    .dedupe(&Dedupe::new(rule.clone()))
                    .unwrap()
                    .duplicates_removed
                    .to_string();
            }
            5 => return engine.compact().map(|_| String::new()).unwrap(),
            6 => {
                let delete = Delete::rows_where(format!("id < {limit} and p <> 'b'"));
                return engine.delete(&delete, &[]).unwrap().deleted.to_string();
            }
            _ => {}
        }
        format!("{:?}", engine.merge(lake, &merge, &batches).unwrap().rows)
    });
    assert_eq!(bucketed, plain);
}

#[test]
fn random_commands_keep_each_row_in_its_bucket_and_order() {
    for seed in 0..24 {
        let mut rows = Rows::new(seed);
        let format = FORMATS[seed as usize % 3];
        let layout = Layout {
            column: rows.random.choice(["id", "id", "at"]).unwrap(),
            count: rows.random.u32(1..7),
            is_sorted: rows.random.bool(),
        };
        println!("seed {seed}: {format:?}, {layout:?}");
        let plain = Lake::new(format);
        let bucketed = Lake::new(format);
        for (partition, suffix) in [("a", ""), ("a", "_copy_1"), ("b", "")] {
            let stored = rows.take(25, &[partition]);
            plain.put(&format!("0{suffix}"), &stored, 4);
            layout.put(&bucketed, suffix, &stored);
        }
        let on_plain = Engine {
            table: plain.table(),
            cluster: None,
        };
        let mut on_bucketed = Engine {
            table: layout.table(&bucketed),
            cluster: None,
        };
        // With so little memory, every piece of rows is a run of its own, and spills.
        on_bucketed.table.memory_limit = rows.random.choice([Some(1 << 30), Some(4096)]).unwrap();

        for _ in 0..6 {
            on_bucketed.cluster = rows.random.bool().then(|| rows.random.u64(..));
            let before = layout.check(&bucketed);
            run_command(&mut rows, [(&plain, &on_plain), (&bucketed, &on_bucketed)]);
            assert_eq!(sorted(bucketed.rows()), sorted(plain.rows()));

            let after = layout.check(&bucketed);
            for (place, &files) in &after {
                assert!(
                    files <= before.get(place).copied().unwrap_or(1),
                    "{place:?} has more files"
                );
            }
            for folder in BTreeSet::from_iter(after.keys().map(|(folder, _)| folder)) {
                let is_new = before.keys().all(|(other, _)| other != folder);
                for place in (0..layout.count).map(|bucket| (folder.clone(), bucket)) {
                    let is_due = is_new || before.contains_key(&place);
                    assert!(
                        !is_due || after.contains_key(&place),
                        "{place:?} has no file"
                    );
                }
            }
        }
    }
}

#[test]
fn ten_rows_read_at_most_ten_of_256_buckets() {
    let layout = Layout {
        column: "id",
        count: 256,
        is_sorted: false,
    };
    for cluster in [None, Some(2), Some(3)] {
        let lake = Lake::new(TableFormat::Parquet);
        let stored: Vec<Row> = (0..1024).map(|id| row(id, 0, "old", "a")).collect();
        layout.put(&lake, "", &stored);
        let batch: Vec<Row> = (0..10).map(|nth| row(1019 + nth, 1, "new", "a")).collect();
        let batches = [columns(&batch, &["id", "at", "note", "p"])];
        let engine = Engine {
            table: layout.table(&lake),
            cluster,
        };

        let merge = lake.merge_of(Rule::key(["id"]), &batches);
        let report = engine.merge(&lake, &merge, &batches).unwrap();
        assert_eq!((report.rows.updated, report.rows.inserted), (5, 5));
        assert_eq!(
            (report.files.files_read, report.files.files_removed),
            (10, 10)
        );
        assert_eq!(sorted(lake.rows()), [&stored[..1019], &batch].concat());
    }
}

#[test]
fn the_index_follows_rows_that_others_were_put_between() {
    let layout = Layout {
        column: "id",
        count: 2,
        is_sorted: true,
    };
    let lake = Lake::new(TableFormat::Parquet);
    layout.put(
        &lake,
        "",
        &Vec::from_iter((0..400).map(|id| row(id, id, "m", "a"))),
    );
    let table = layout.table(&lake);
    table.index(["id"]).unwrap();

    let rule = Rule::key(["id"]);
    table
        .merge(&lake.merge(rule.clone(), &[row(400, 0, "z", "a")]))
        .unwrap();
    let batch = [row(400, 1, "z", "a"), row(8, 9, "m", "a")];
    let report = table.merge(&lake.merge(rule, &batch)).unwrap();
    assert!(report.index_used);
    assert_eq!((report.rows.updated, lake.rows().len()), (2, 401));
    layout.check(&lake);
}

/// More rows than the writer takes in one go, and more new ones than are sorted in one run.
#[test]
fn large_buckets_are_sorted_in_pieces() {
    let layout = Layout {
        column: "id",
        count: 1,
        is_sorted: true,
    };
    for format in FORMATS {
        let lake = Lake::new(format);
        let stored: Vec<Row> = (0..270_000).map(|id| row(id, 2 * id, "m", "a")).collect();
        lake.put("000000_0", &stored, 1 << 20);
        let new_row = |nth: i64| row(-nth, nth * 7919 % 540_007, "m", "a");
        let batch: Vec<Row> = (1..70_000).map(new_row).collect();
        let mut table = layout.table(&lake);
        table.memory_limit = Some(8 << 20);

        table.merge(&lake.merge(Rule::key(["id"]), &batch)).unwrap();
        let mut expected = [stored, batch].concat();
        expected.sort_by_key(|row| row.at);
        assert!(lake.rows() == expected, "{format:?}");
    }
}
