//! Commits as Delta and Iceberg snapshots. `tests/snapshots` has the formats' own readers.

mod faults;
mod readers;
mod simulation;
mod upkeep;

use std::sync::Arc;

use keepone_core::{Rule, Set, SnapshotFormat, Table, TableFormat};
use keepone_store::testing::Server;

use crate::lake::{Lake, row};

/// `None` is a disk.
type Store = Option<Server>;

const STORES: [Store; 3] = [None, Some(Server::Hdfs), Some(Server::Bucket("lake"))];

/// The table, for a client that makes one request at a time.
fn table_on(lake: &Lake, store: Store) -> Table {
    match store {
        Some(server) => lake.table_on(server, Some(Arc::new(|_, _| None))),
        None => lake.table(),
    }
}

fn by_id() -> Rule {
    Rule::key(["id"])
}

fn unpublished() -> Lake {
    let lake = Lake::new(TableFormat::Parquet);
    lake.put("0", &[row(1, 1, "old", "a"), row(2, 1, "old", "a")], 2);
    lake.put("0", &[row(3, 1, "old", "b")], 2);
    lake
}

fn publish(mut table: Table) -> keepone_core::Result<()> {
    table.snapshots = vec![SnapshotFormat::Delta, SnapshotFormat::Iceberg];
    table.set(&Set::new(Rule::pinned())).map(drop)
}

fn unpublish(table: Table) -> keepone_core::Result<()> {
    let mut set = Set::new(Rule::pinned());
    set.unset = vec!["snapshots".into()];
    table.set(&set).map(drop)
}

fn published(store: Store) -> Lake {
    let lake = unpublished();
    publish(table_on(&lake, store)).unwrap();
    lake
}

/// Upserts one row.
fn put(lake: &Lake, store: Store, id: i64, note: &str, partition: &str) {
    let merge = lake.merge(by_id(), &[row(id, 1, note, partition)]);
    table_on(lake, store).merge(&merge).unwrap();
}
