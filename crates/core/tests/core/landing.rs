//! Landing folders and rejects: through crashes, with files that change, and as tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use keepone_core::{Ingest, MissingColumns, Rule, Table, TableFormat};
use keepone_store::testing::{Fault, Network, Server};
use serde_json::Value;

use crate::engine::Engine;
use crate::lake::{Lake, Row, columns, parquet_bytes, row, sorted};

/// With no order column, a file that is taken again or out of turn shows in the rows.
pub fn ingest_of(table: &Table) -> Ingest {
    let origin = match table.store.as_ref().unwrap().origin() {
        "" => "stand-in:",
        origin => origin,
    };
    let mut ingest = Ingest::new(Rule::key(["id"]), format!("{origin}/landing"));
    ingest.min_age = Some(Duration::ZERO);
    ingest.merge.rejects = Some(format!("{origin}/rejects/t"));
    ingest
}

pub fn land(lake: &Lake, name: &str, rows: &str) {
    lake.store.put(
        &format!("/landing/{name}"),
        format!("id,at,note,p\n{rows}\n"),
    );
}

/// The name of the file and the row of each visible reject. A partial line fails the test.
pub fn rejects(lake: &Lake) -> Vec<(String, Option<u64>)> {
    let mut found = Vec::new();
    for (path, bytes) in lake.store.files() {
        if path.starts_with("/rejects/") && path.ends_with(".jsonl") {
            assert!(bytes.ends_with(b"\n"), "{path} is partial");
            for line in str::from_utf8(&bytes).unwrap().lines() {
                let line: Value = serde_json::from_str(line).unwrap();
                found.push((
                    name_of(line["file"].as_str().unwrap()),
                    line["row"].as_u64(),
                ));
            }
        }
    }
    found.sort();
    found
}

fn name_of(path: &str) -> String {
    path.rsplit('/').next().unwrap().to_owned()
}

/// The files that the table's commits have taken, in that order.
pub fn taken(table: &Table) -> Vec<String> {
    let commits = table.history().unwrap().into_iter();
    commits
        .flat_map(|commit| commit.batch_files)
        .map(|file| name_of(&file))
        .collect()
}

/// Fails each operation of an ingest, and then runs it again.
fn takes_each_file_once(server: Option<Server>) {
    let table_of =
        |lake: &Lake| server.map_or_else(|| lake.table(), |server| lake.table_on(server, None));
    let run = |lake: &Lake| table_of(lake).ingest(&ingest_of(&table_of(lake)));
    let start = Lake::new(TableFormat::Text);
    land(&start, "1.csv", "1,1,first,a\n2,1,first,a");
    run(&start).unwrap();
    land(&start, "2.csv", "1,1,second,b\nx,1,bad,a");
    land(&start, "3.csv", "3,1,third,a");
    start.store.put("/landing/README", "Orders land here.\n");
    let all_rejects = [
        ("2.csv".to_owned(), Some(3)),
        ("README".to_owned(), Some(1)),
    ];
    let rows = [
        row(1, 1, "second", "b"),
        row(2, 1, "first", "a"),
        row(3, 1, "third", "a"),
    ];

    let finished = start.fork();
    run(&finished).unwrap();
    for n in 1..=finished.store.operations() {
        let passing = [Fault::Once, Fault::LostReply][n as usize % 2];
        for fault in [passing, Fault::FromThenOn] {
            let lake = start.fork();
            lake.store.fail_at(n, fault);
            let outcome = run(&lake);
            // A server has made durable whatever it has done.
            match (server, fault) {
                (None, Fault::FromThenOn) => lake.store.lose_power(n % 3),
                _ => lake.store.heal(),
            }

            let table = table_of(&lake);
            table.recover().unwrap();
            let has_committed = taken(&table).len() > 1;
            assert!(
                has_committed || outcome.is_err(),
                "operation {n}: a failure passed for success"
            );
            if has_committed {
                assert_eq!(
                    rejects(&lake).len(),
                    2,
                    "operation {n}: committed before its rejects"
                );
            }
            let again = run(&lake).unwrap();
            assert_eq!(
                again.files_taken,
                if has_committed { 0 } else { 2 },
                "operation {n}"
            );
            assert_eq!(taken(&table), ["1.csv", "2.csv", "3.csv"], "operation {n}");
            assert_eq!(sorted(lake.rows()), rows, "operation {n}");
            assert_eq!(rejects(&lake), all_rejects, "operation {n}");
        }
    }
}

#[test]
fn no_fault_on_a_disk_takes_a_file_twice_or_skips_one() {
    takes_each_file_once(None);
}

#[test]
fn no_fault_in_an_object_store_takes_a_file_twice_or_skips_one() {
    takes_each_file_once(Some(Server::Bucket("lake")));
}

#[test]
fn a_file_that_grows_at_any_moment_waits_or_is_taken_again() {
    let start = Lake::new(TableFormat::Text);
    land(&start, "1.csv", "1,1,whole,a");
    land(&start, "2.csv", "2,1,ha,a");
    let mut waits = 0;
    for n in 0.. {
        let (lake, requests) = (start.fork(), Arc::new(AtomicU64::new(0)));
        let (writer, counter) = (lake.store.clone(), requests.clone());
        let network: Network = Arc::new(move |_, _| {
            if counter.fetch_add(1, SeqCst) == n {
                writer.put("/landing/2.csv", "id,at,note,p\n2,1,half no more,a\n");
            }
            None
        });
        let table = lake.table_on(Server::Hdfs, Some(network));
        let report = table.ingest(&ingest_of(&table)).unwrap();
        if requests.load(SeqCst) <= n {
            break;
        }
        assert_eq!(
            (
                report.files_taken + report.files_waiting,
                report.merge.rows.rejected
            ),
            (2, 0)
        );
        assert_eq!(lake.rows().len() as u64, report.files_taken);
        waits += report.files_waiting;

        table.ingest(&ingest_of(&table)).unwrap();
        assert_eq!(
            sorted(lake.rows()),
            [row(1, 1, "whole", "a"), row(2, 1, "half no more", "a")]
        );
    }
    assert!(waits > 3, "{waits}");
}

/// Files of three formats, some with bad rows, a README, and a partition that the run may not write.
fn land_at_random(lake: &Lake, random: &mut Rng) {
    lake.store.put("/landing/README", "Orders land here.\n");
    for number in 0..random.usize(2..7) {
        let mut random_row = |_| {
            let p = random.choice(["a", "a", "b", "c", "closed"]).unwrap();
            let id = Some(random.i64(0..25)).filter(|&id| id > 0);
            Row {
                id,
                ..row(0, random.i64(0..9), &format!("file {number}"), p)
            }
        };
        let rows: Vec<Row> = (0..20).map(&mut random_row).collect();
        let fields = |row: &Row| {
            let id = row.id.map_or("null".to_owned(), |id| id.to_string());
            (
                id,
                row.at.unwrap(),
                row.note.clone().unwrap(),
                row.p.clone().unwrap(),
            )
        };
        let csv_line = |(id, at, note, p)| match at {
            0 => format!("{id},soon,{note},{p}\n"),
            1 => format!("{id},{at}\n"),
            _ => format!("{id},{at},{note},{p}\n"),
        };
        let json_line = |(id, at, note, p)| match at {
            0 => format!("{{\"id\":{id},\n"),
            1 => format!("{{\"id\":{id},\"at\":{at},\"p\":\"{p}\"}}\n"),
            _ => format!("{{\"id\":{id},\"at\":{at},\"note\":\"{note}\",\"p\":\"{p}\"}}\n"),
        };
        let (extension, bytes) = match random.u8(..3) {
            0 => (
                "parquet",
                parquet_bytes(&columns(&rows, &["id", "at", "note", "p"]), 7),
            ),
            1 => {
                let lines: String = rows.iter().map(fields).map(csv_line).collect();
                ("csv", format!("id,at,note,p\n{lines}").into_bytes())
            }
            _ => (
                "jsonl",
                rows.iter()
                    .map(fields)
                    .map(json_line)
                    .collect::<String>()
                    .into_bytes(),
            ),
        };
        lake.store
            .put(&format!("/landing/{number}.{extension}"), bytes);
    }
}

fn reject_files(lake: &Lake) -> BTreeMap<String, bytes::Bytes> {
    let mut files = lake.store.files();
    files.retain(|path, _| path.starts_with("/rejects/"));
    files
}

#[test]
fn tasks_take_and_set_aside_what_one_machine_does() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let start = Lake::new(TableFormat::Parquet);
        start.put("0", &[row(1, 0, "old", "a"), row(2, 0, "old", "a")], 2);
        start.put("0", &[row(3, 0, "old", "b")], 2);
        land_at_random(&start, &mut random);

        let [alone, shared] = [None, Some(seed)].map(|cluster| {
            let lake = start.fork();
            let mut table = lake.table_on(Server::Hdfs, None);
            table.partitions = Some("p <> 'closed'".into());
            let mut ingest = ingest_of(&table);
            ingest.merge.missing_columns = (seed % 2 == 0).then_some(MissingColumns::Keep);
            let engine = Engine { table, cluster };
            let report = engine.ingest(&ingest).unwrap();
            assert_eq!(report.merge.rows.rejected, rejects(&lake).len() as u64);
            assert!(report.merge.rows.rejected > 1 && report.merge.rows.inserted > 0);
            assert_eq!(engine.ingest(&ingest).unwrap().merge.files.commit, None);
            (
                report.files_taken,
                report.merge.rows,
                sorted(lake.rows()),
                reject_files(&lake),
            )
        });
        assert_eq!(alone, shared, "seed {seed}");
    }
}

#[test]
fn a_frame_on_a_cluster_has_rejects_and_a_window() {
    let keyless = Row {
        id: None,
        ..row(0, 1, "no key", "5")
    };
    let rows = [
        row(1, 1, "new", "5"),
        keyless,
        row(2, 1, "new", "5"),
        row(3, 1, "new", "x"),
    ];
    for seed in 0..4 {
        let lake = Lake::new(TableFormat::Parquet);
        lake.put("0", &[row(1, 0, "far", "3")], 2);
        lake.put("0", &[row(2, 0, "near", "4")], 2);
        let table = lake.table_on(Server::Bucket("lake"), None);
        let mut merge = ingest_of(&table).merge;
        merge.window = Some("p 1".parse().unwrap());
        let cluster = Some(seed);
        let frame = [columns(&rows, &["id", "at", "note", "p"])];
        let report = Engine { table, cluster }
            .merge(&lake, &merge, &frame)
            .unwrap();

        assert_eq!((report.batch_rows, report.rows.rejected), (4, 2));
        let set_aside = Vec::from_iter(rejects(&lake).into_iter().map(|(_, row)| row));
        assert_eq!(set_aside, [Some(2), Some(4)]);
        assert_eq!(
            sorted(lake.rows()),
            [row(1, 0, "far", "3"), rows[0].clone(), rows[2].clone()]
        );
    }
}
