//! Each step of publishing fails in turn, on each kind of store.

use std::time::Duration;

use bytes::Bytes;
use keepone_core::{Result, Table};
use keepone_store::testing::Fault;

use super::readers::{Published, assert_current, by_partition};
use super::{STORES, Store, by_id, publish, published, put, table_on, unpublish, unpublished};
use crate::lake::{Lake, Row, row, sorted};

/// What a command does to the snapshots as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// They follow it without being rebuilt, and can be read throughout.
    Follow,
    Begin,
    End,
}

struct Case {
    store: Store,
    effect: Effect,
    /// Before and after.
    rows: [Vec<Row>; 2],
}

impl Case {
    /// A snapshot holds whole files of the table, so its rows are read as those of a table.
    fn rows_of(files: &[(String, Bytes)]) -> Vec<Row> {
        let lake = Lake::new(keepone_core::TableFormat::Parquet);
        for (number, (partition, bytes)) in files.iter().enumerate() {
            lake.store.put(
                &format!("{}/p={partition}/{number}", crate::lake::ROOT),
                bytes,
            );
        }
        sorted(lake.rows())
    }

    /// Before any recovery, the newest snapshots show a whole commit. Afterwards they show the last.
    fn check(&self, lake: &Lake) {
        if self.effect != Effect::End {
            let newest = Published::of(lake).newest();
            assert!(self.effect == Effect::Begin || newest.len() == 2);
            for snapshot in newest {
                assert!(
                    self.rows.contains(&Self::rows_of(&snapshot.files)),
                    "half of a commit"
                );
            }
        }
        let table = table_on(lake, self.store);
        let report = table.recover().unwrap();
        assert!(self.rows.contains(&sorted(lake.rows())));
        assert!(
            self.effect == Effect::Begin || !report.snapshots_updated,
            "they were rebuilt"
        );
        if !has_snapshots(lake) {
            assert!(self.effect != Effect::Follow);
            assert_eq!(Published::of(lake).files.len(), 0);
        } else {
            assert_current(lake);
        }
    }
}

fn has_snapshots(lake: &Lake) -> bool {
    let entry = lake.entries().pop();
    let entry = entry.map(|entry| serde_json::from_slice::<serde_json::Value>(&entry).unwrap());
    entry.is_some_and(|entry| entry["properties"]["snapshots"].is_object())
}

fn survives_every_fault(
    start: &Lake,
    store: Store,
    effect: Effect,
    command: impl Fn(Table) -> Result<()>,
) {
    let finished = start.fork();
    command(table_on(&finished, store)).unwrap();
    let operations = finished.store.operations();
    assert_ne!(Published::of(&finished).files, Published::of(start).files);
    let case = Case {
        store,
        effect,
        rows: [sorted(start.rows()), sorted(finished.rows())],
    };
    // Only a disk loses what was not synced.
    let is_disk = store.is_none();
    if is_disk {
        finished.store.lose_power(0);
    }
    for snapshot in Published::of(&finished).newest() {
        assert_eq!(
            snapshot.files,
            by_partition(finished.files()),
            "a success must last"
        );
    }

    // Until the log has the commit, or the snapshots a change, failures are those of any table.
    let killed_at = |n: u64| {
        let killed = start.fork();
        killed.store.fail_at(n, Fault::FromThenOn);
        let _ = command(table_on(&killed, store));
        killed.store.heal();
        killed
    };
    let is_early = |&n: &u64| {
        let killed = killed_at(n);
        killed.entries() == start.entries()
            && Published::of(&killed).files == Published::of(start).files
    };
    let all = Vec::from_iter(1..=operations);

    let mut changes = None;
    for &n in &all[all.partition_point(is_early)..] {
        println!("{store:?}: operation {n} of {operations}");
        let killed = killed_at(n);
        // Two deaths with only reads between them leave the same files.
        if changes.replace(killed.store.changes()) == Some(killed.store.changes()) {
            continue;
        }
        if is_disk {
            let cut = killed.fork();
            cut.store.lose_power(n % 3 * n);
            case.check(&cut);
        }
        case.check(&killed);

        // The operation before this one has changed something.
        let lake = start.fork();
        let fault = [Fault::Once, Fault::LostReply][n as usize % 2];
        lake.store.fail_at(n - 1, fault);
        let outcome = command(table_on(&lake, store));
        lake.store.heal();
        if outcome.is_ok() && effect != Effect::End {
            assert_current(&lake);
        }
        case.check(&lake);
    }
}

/// With snapshots that the next commit lets go.
fn merged(store: Store) -> Lake {
    let lake = unpublished();
    let mut table = table_on(&lake, store);
    table.retain_for = Some(Duration::ZERO);
    publish(table).unwrap();
    put(&lake, store, 1, "new", "a");
    lake
}

#[test]
fn set() {
    for store in STORES {
        survives_every_fault(&unpublished(), store, Effect::Begin, publish);
    }
}

#[test]
fn merge() {
    for store in STORES {
        let lake = merged(store);
        let merge = lake.merge(by_id(), &[row(2, 2, "newer", "a"), row(3, 2, "moved", "c")]);
        survives_every_fault(&lake, store, Effect::Follow, |table| {
            table.merge(&merge).map(drop)
        });
    }
}

#[test]
fn undo() {
    for store in STORES {
        survives_every_fault(&merged(store), store, Effect::Follow, |table| {
            table.undo(None).map(drop)
        });
    }
}

#[test]
fn vacuum() {
    for store in STORES {
        let lake = published(store);
        put(&lake, store, 1, "new", "a");
        survives_every_fault(&lake, store, Effect::Follow, |table| {
            table.vacuum().map(drop)
        });
    }
}

#[test]
fn unset() {
    for store in STORES {
        survives_every_fault(&merged(store), store, Effect::End, unpublish);
    }
}
