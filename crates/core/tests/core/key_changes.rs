//! A feed that leaves unchanged values out, changes keys and gains a column gives the source's rows,
//! in whatever order its files come.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::util::display::array_value_to_string;
use fastrand::Rng;
use keepone_core::{Feed, Ingest, Rule, TableFormat};
use keepone_store::testing::Server;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::engine::Engine;
use crate::lake::Lake;

/// By column. One that is NULL is left out.
type Row = BTreeMap<String, String>;

/// A database table, and its changes as wal2json writes them.
#[derive(Default)]
struct Source {
    rows: BTreeMap<u64, Row>,
    /// The columns whose values are too large to repeat in an update that does not change them.
    large: Vec<&'static str>,
    log: Vec<String>,
}

impl Source {
    fn change(&mut self, random: &mut Rng) {
        // No key is used twice.
        let fresh = self.log.len() as u64;
        let old_id = random.choice(self.rows.keys().copied().collect::<Vec<_>>());
        let (old_id, new_id) = match (old_id, random.u8(..10)) {
            (None, _) | (_, 0 | 1) => (None, Some(fresh)),
            (old_id, 2) => (old_id, None),
            (old_id, 3..6) => (old_id, Some(fresh)),
            (old_id, _) => (old_id, old_id),
        };
        let mut row = old_id
            .and_then(|id| self.rows.remove(&id))
            .unwrap_or_default();

        let mut given = vec!["id", "p"];
        given.extend(
            self.large
                .iter()
                .filter(|_| old_id.is_none() || random.u8(..4) == 0),
        );
        for &name in &given {
            let value = match name {
                "id" => new_id.unwrap_or_default().to_string(),
                "p" => random.choice(["x", "x", "y"]).unwrap().to_owned(),
                _ => format!("{name} {fresh}"),
            };
            row.insert(name.to_owned(), value);
        }

        let column =
            |name: &str, value: &str| json!({"name": name, "type": "text", "value": value});
        let action = if old_id.is_none() {
            "I"
        } else {
            new_id.map_or("D", |_| "U")
        };
        let lsn = format!("0/{:X}", 1000 + 8 * fresh);
        let mut record = json!({"action": action, "lsn": lsn, "schema": "public", "table": "t"});
        if let Some(id) = old_id {
            record["identity"] = json!([column("id", &id.to_string())]);
        }
        if let Some(id) = new_id {
            let columns = given.iter().map(|&name| column(name, &row[name]));
            record["columns"] = columns.collect::<Value>();
            self.rows.insert(id, row);
        }
        self.log.push(format!("{record}\n"));
    }
}

fn stored(lake: &Lake) -> Vec<Row> {
    let mut rows = Vec::new();
    for (path, bytes) in lake.files() {
        let (_, p) = path.split_once('/').unwrap().0.split_once('=').unwrap();
        for batch in ParquetRecordBatchReaderBuilder::try_new(bytes)
            .unwrap()
            .build()
            .unwrap()
        {
            let batch = batch.unwrap();
            for index in 0..batch.num_rows() {
                let mut row = Row::from([("p".to_owned(), p.to_owned())]);
                for (field, values) in batch.schema().fields().iter().zip(batch.columns()) {
                    if values.is_valid(index) {
                        row.insert(
                            field.name().clone(),
                            array_value_to_string(values, index).unwrap(),
                        );
                    }
                }
                rows.push(row);
            }
        }
    }
    rows.sort();
    rows
}

/// The table after each of `deliveries` has landed and been ingested.
fn replicate(
    rule: &Rule,
    deliveries: &[String],
    shared: Option<Server>,
    random: &mut Rng,
) -> Vec<Row> {
    let lake = Lake::new(TableFormat::Parquet);
    let landing = TempDir::new().unwrap();
    for (number, records) in deliveries.iter().enumerate() {
        std::fs::write(landing.path().join(format!("{number:03}.json")), records).unwrap();
        let mut ingest = Ingest::new(rule.clone(), landing.path().display().to_string());
        ingest.min_age = Some(Duration::ZERO);
        ingest.merge.add_columns = true;
        let table = shared.map_or_else(|| lake.table(), |server| lake.table_on(server, None));
        let cluster = shared.map(|_| random.u64(..));
        Engine { table, cluster }.ingest(&ingest).unwrap();
    }
    stored(&lake)
}

fn converge(keeps_versions: bool, shared: Option<Server>, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut source = Source::default();
        for column in ["note", "added"] {
            source.large.push(column);
            for _ in 0..24 {
                source.change(&mut random);
            }
        }
        let mut files: Vec<String> = source.log.chunks(6).map(<[String]>::concat).collect();
        files.extend_from_within(2..4);
        random.shuffle(&mut files);

        let mut rule = Rule::key(["id"]).feed(Feed::Wal2json);
        if keeps_versions {
            rule = rule.scd2("until");
        }
        let mut rows = replicate(&rule, &files, shared, &mut random);
        assert_eq!(
            rows,
            replicate(&rule, &[source.log.concat()], None, &mut random)
        );

        rows.retain(|row| !row.contains_key("until"));
        for row in &mut rows {
            row.remove("change_position").unwrap();
        }
        rows.sort();
        let mut expected: Vec<Row> = source.rows.into_values().collect();
        expected.sort();
        assert_eq!(rows, expected);
    }
}

#[test]
fn shuffled_files_give_the_sources_rows() {
    converge(false, None, 0..30);
}

#[test]
fn shuffled_files_give_the_sources_history() {
    converge(true, None, 100..120);
}

#[test]
fn shuffled_files_give_the_same_on_a_cluster() {
    converge(false, Some(Server::Hdfs), 200..202);
    converge(true, Some(Server::Hdfs), 210..212);
}
