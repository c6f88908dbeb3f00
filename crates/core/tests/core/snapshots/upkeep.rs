//! What snapshots keep, what they let go, what they cost, and how they are mended.

use std::collections::BTreeSet;
use std::time::Duration;

use keepone_core::{Delete, Rule, TableFormat};
use keepone_store::testing::Server;

use super::readers::{Published, assert_current, by_partition};
use super::{STORES, Store, publish, published, put, table_on, unpublish, unpublished};
use crate::engine::Engine;
use crate::lake::{Lake, ROOT, columns, row, sorted};

const BUCKET: Store = Some(Server::Bucket("lake"));

fn remove(lake: &Lake, path: &str) {
    lake.store.location(path).store.remove(path).unwrap();
}

fn paths_with(lake: &Lake, part: &str) -> Vec<String> {
    let paths = lake.store.files().into_keys();
    paths.filter(|path| path.contains(part)).collect()
}

#[test]
fn every_kept_snapshot_shows_its_own_commit() {
    for store in STORES {
        let lake = published(store);
        let mut states = vec![by_partition(lake.files())];
        for step in 0..25 {
            match step % 6 {
                3 => drop(table_on(&lake, store).undo(None).unwrap()),
                _ => put(
                    &lake,
                    store,
                    step % 4,
                    &step.to_string(),
                    ["a", "b", "c"][step as usize % 3],
                ),
            }
            states.push(by_partition(lake.files()));
        }
        let published = Published::of(&lake);
        let iceberg = published.iceberg(published.iceberg_hint().unwrap());
        assert_eq!(
            Vec::from_iter(iceberg.into_iter().map(|snapshot| snapshot.files)),
            states
        );
        let delta = published.delta_versions().into_iter();
        assert_eq!(
            Vec::from_iter(delta.map(|version| published.delta(version).files)),
            states
        );
        assert_eq!(paths_with(&lake, ".checkpoint.parquet").len(), 2);
    }
}

#[test]
fn expired_snapshots_leave_nothing_behind() {
    for store in STORES {
        let lake = unpublished();
        let mut table = table_on(&lake, store);
        table.retain_for = Some(Duration::ZERO);
        publish(table).unwrap();
        let mut counts = Vec::new();
        for step in 0..42 {
            put(&lake, store, 1, &step.to_string(), "a");
            assert_current(&lake);
            counts.push(paths_with(&lake, "/snapshot").len());
        }
        // Delta's log grows from one checkpoint to the next.
        assert_eq!(counts[12..22], counts[32..42]);
        // Those of the table, and the one that an undo needs.
        assert_eq!(Published::of(&lake).count_in("data/"), 3);
    }
}

#[test]
fn a_purge_leaves_the_value_nowhere() {
    for store in STORES {
        let lake = published(store);
        put(&lake, store, 7, "zz-secret", "a");
        put(&lake, store, 8, "other", "a");
        let holders = || {
            let files = lake.store.files().into_iter();
            let holds = |bytes: &[u8]| bytes.windows(9).any(|window| window == b"zz-secret");
            BTreeSet::from_iter(
                files
                    .filter(|(_, bytes)| holds(bytes))
                    .map(|(path, _)| path),
            )
        };
        assert!(holders().iter().any(|path| path.contains("_delta_log")));
        assert!(holders().iter().any(|path| path.ends_with(".avro")));

        let held = Published::of(&lake).count_in("data/") as u64;
        let mut delete = Delete::rows_where("id = 7");
        delete.purge = true;
        let report = table_on(&lake, store).delete(&delete).unwrap();
        let surplus = held + report.files.files_added - lake.files().len() as u64;
        assert_eq!(report.purged.unwrap().files_deleted, surplus);
        assert_eq!(holders(), BTreeSet::new());
        assert_current(&lake);
        assert_eq!(Published::of(&lake).count_in("data/"), lake.files().len());
    }
}

#[test]
fn on_a_server_the_snapshots_copies_are_the_retired_files() {
    for store in &STORES[1..] {
        let lake = published(*store);
        let before = sorted(lake.rows());
        put(&lake, *store, 1, "new", "a");
        assert_eq!(paths_with(&lake, "/old-"), Vec::<String>::new());

        // They outlast the snapshots.
        unpublish(table_on(&lake, *store)).unwrap();
        assert_eq!(Published::of(&lake).files.len(), 0);
        table_on(&lake, *store).undo(None).unwrap();
        assert_current(&lake);
        table_on(&lake, *store).undo(None).unwrap();
        assert_eq!(sorted(lake.rows()), before);
        assert_current(&lake);
    }
}

#[test]
fn recover_mends_the_loss_or_damage_of_any_file() {
    for store in STORES {
        let start = published(store);
        put(&start, store, 1, "new", "a");
        table_on(&start, store).vacuum().unwrap();
        put(&start, store, 3, "new", "b");
        let hint = Published::of(&start).iceberg_hint();
        for path in paths_with(&start, "/snapshot") {
            for is_lost in [true, false] {
                println!("{store:?} {path} {is_lost}");
                let lake = start.fork();
                if is_lost {
                    remove(&lake, &path);
                } else {
                    lake.store.put(&path, "damaged");
                }
                table_on(&lake, store).recover().unwrap();
                assert_current(&lake);
                assert!(Published::of(&lake).iceberg_hint() >= hint);
                put(&lake, store, 2, "later", "a");
                assert_current(&lake);
            }
        }
    }
}

#[test]
fn a_merge_rebuilds_snapshots_that_were_deleted() {
    for store in STORES {
        for part in ["/snapshots/", "/snapshot-log/", "/snapshot"] {
            let lake = published(store);
            for path in paths_with(&lake, part) {
                remove(&lake, &path);
            }
            put(&lake, store, 1, "new", "a");
            assert_current(&lake);
        }
    }
}

#[test]
fn what_another_writer_adds_to_the_snapshots_is_dropped() {
    for store in STORES {
        let lake = published(store);
        let own = paths_with(&lake, "v1.metadata.json").remove(0);
        for foreign in ["v2", "v3"] {
            lake.store
                .put(&own.replace("v1.", &format!("{foreign}.")), "{}");
        }
        put(&lake, store, 1, "new", "a");
        assert_current(&lake);
        assert_eq!(paths_with(&lake, "v3.metadata"), Vec::<String>::new());
    }
}

#[test]
fn other_programs_changes_are_taken_in_by_the_run_that_lists_them() {
    for store in STORES {
        let lake = published(store);
        // It overwrites one partition, drops one and adds one.
        remove(&lake, &format!("{ROOT}/p=a/0"));
        lake.put("1", &[row(1, 1, "theirs", "a")], 2);
        remove(&lake, &format!("{ROOT}/p=b/0"));
        lake.put("0", &[row(9, 1, "theirs", "d")], 2);
        let whole = lake.fork();
        put(&whole, store, 1, "new", "a");
        assert_current(&whole);

        let merge = lake.merge(Rule::key(["id", "p"]), &[row(1, 1, "new", "a")]);
        table_on(&lake, store).merge(&merge).unwrap();
        let files = Published::of(&lake).newest_delta().unwrap().files;
        assert_eq!(files[0], by_partition(lake.files())[0]);
        assert_eq!(
            Vec::from_iter(files.iter().map(|(partition, _)| partition)),
            ["a", "b"]
        );

        assert!(table_on(&lake, store).recover().unwrap().snapshots_updated);
        assert_current(&lake);
        assert_eq!(Published::of(&lake).delta_versions().first(), Some(&0));
    }
}

#[test]
fn a_commit_costs_the_same_in_a_large_table_and_after_many_commits() {
    let requests_and_bytes = |partitions: usize, commits: usize| {
        let lake = Lake::new(TableFormat::Parquet);
        for partition in 0..partitions {
            lake.put("0", &[row(1, 1, "old", &format!("{partition:04}"))], 2);
        }
        publish(table_on(&lake, BUCKET)).unwrap();
        let merge = |note: usize| {
            let batch = [row(1, 1, &note.to_string(), "0042")];
            let merge = lake.merge(Rule::key(["id", "p"]), &batch);
            table_on(&lake, BUCKET).merge(&merge).unwrap();
        };
        (0..commits).for_each(merge);
        let requests = lake.store.operations();
        let before = lake.store.files();
        merge(commits);
        let files = lake.store.files().into_iter();
        let written = files.filter(|(path, _)| !before.contains_key(path));
        let bytes: usize = written.map(|(_, bytes)| bytes.len()).sum();
        let requests = lake.store.operations() - requests;
        assert_current(&lake);
        (requests, bytes)
    };
    let (requests, bytes) = requests_and_bytes(64, 3);
    let (requests_in_large, bytes_in_large) = requests_and_bytes(1024, 13);
    assert_eq!(requests_in_large, requests);
    assert!(bytes_in_large < 2 * bytes, "{bytes_in_large} and {bytes}");
}

#[test]
fn shards_split_and_join_as_files_come_and_go() {
    let lake = published(None);
    let mut random = fastrand::Rng::with_seed(1);
    let table = lake.table();
    for _ in 0..6 {
        let rows = (0..150).map(|_| row(1, 1, "new", &format!("{:03}", random.u32(..500))));
        table
            .merge(&lake.merge(Rule::key(["id", "p"]), &Vec::from_iter(rows)))
            .unwrap();
        assert_current(&lake);
        let first = random.u32(..400);
        let predicate = format!(
            "p >= '{first:03}' and p < '{:03}'",
            first + random.u32(..250)
        );
        table.delete(&Delete::rows_where(predicate)).unwrap();
        assert_current(&lake);
    }
    assert!(!table.recover().unwrap().snapshots_updated);
    assert_eq!(Published::of(&lake).delta_versions().first(), Some(&0));
}

#[test]
fn what_the_tasks_of_a_cluster_write_is_published() {
    // Tasks find a table by its URL, which the disk in memory does not have.
    for store in STORES.into_iter().filter(Option::is_some) {
        let lake = published(store);
        let engine = Engine {
            table: table_on(&lake, store),
            cluster: Some(1),
        };
        let rows = [row(1, 2, "new", "a"), row(3, 2, "moved", "c")];
        let rows = [columns(&rows, &["id", "at", "note", "p"])];
        let merge = lake.merge_of(Rule::key(["id"]), &rows);
        engine.merge(&lake, &merge, &rows).unwrap();
        assert_current(&lake);
        assert_eq!(Published::of(&lake).delta_versions().len(), 2);
        assert!(paths_with(&lake, "/old-").is_empty());
    }
}
