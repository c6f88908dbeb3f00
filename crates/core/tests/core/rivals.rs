//! Two runs with no lock, where the second starts and ends at a chosen moment of the first.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use keepone_core::{ErrorKind, Rule, Table, TableFormat};
use keepone_store::testing::{Network, Server};

use crate::lake::{Lake, Row, row, sorted};

const SERVERS: [Server; 2] = [Server::Bucket("lake"), Server::Hdfs];

fn lake() -> Arc<Lake> {
    let lake = Lake::new(TableFormat::Text);
    lake.put("0", &[row(1, 0, "old", "a")], 8);
    lake.put("0", &[row(2, 0, "old", "b")], 8);
    Arc::new(lake)
}

fn merge(lake: &Lake, table: &Table, key: &[&str], row: Row) -> keepone_core::Result<Option<u64>> {
    Ok(table
        .merge(&lake.merge(Rule::key(key.iter().copied()), &[row]))?
        .files
        .commit)
}

/// A table whose runs are overtaken by `rival` just before each of their first `times` commit points.
/// Also counts the files that they stage.
fn overtaken(
    lake: &Arc<Lake>,
    server: Server,
    times: usize,
    rival: impl Fn(&Lake, &Table, i64) + Send + Sync + 'static,
) -> (Table, Arc<AtomicUsize>) {
    let (shared, rounds, staged) = (
        lake.clone(),
        Mutex::new(0..times as i64),
        Arc::new(AtomicUsize::new(0)),
    );
    let counter = staged.clone();
    let created = Mutex::new(HashSet::new());
    let network: Network = Arc::new(move |action, path| {
        let stages = action == "create" && (path.contains("/new-") || path.contains("/upload-"));
        // The record of an upload is put a second time, to test the store.
        if stages && created.lock().unwrap().insert(path.to_owned()) {
            counter.fetch_add(1, SeqCst);
        }
        let commits = match action {
            "rename" => path.ends_with("/entry.json"),
            action => action == "create" && path.contains("/log/") && !path.contains("versions"),
        };
        if let Some(round) = commits.then(|| rounds.lock().unwrap().next()).flatten() {
            rival(&shared, &shared.table_on(server, None), round);
        }
        None
    });
    (lake.table_on(server, Some(network)), staged)
}

#[test]
fn runs_in_different_partitions_both_commit_their_first_plan() {
    for server in SERVERS {
        let lake = lake();
        let (table, staged) = overtaken(&lake, server, 20, |lake, table, round| {
            merge(lake, table, &["id", "p"], row(2, round + 1, "rival", "b")).unwrap();
        });
        assert_eq!(
            merge(&lake, &table, &["id", "p"], row(1, 1, "new", "a")).unwrap(),
            Some(21)
        );
        assert_eq!(
            (staged.load(SeqCst), lake.rows()),
            (1, vec![row(1, 1, "new", "a"), row(2, 20, "rival", "b")])
        );
        table.undo(Some(21)).unwrap();
        assert_eq!(
            lake.rows(),
            [row(1, 0, "old", "a"), row(2, 20, "rival", "b")]
        );
    }
}

#[test]
fn a_table_wide_key_plans_again_even_for_a_new_partition() {
    for server in SERVERS {
        let lake = lake();
        let (table, _) = overtaken(&lake, server, 1, |lake, table, _| {
            merge(lake, table, &["id", "p"], row(3, 1, "rival", "c")).unwrap();
        });
        assert_eq!(
            merge(&lake, &table, &["id"], row(3, 2, "new", "d")).unwrap(),
            Some(2)
        );
        assert_eq!(
            sorted(lake.rows()),
            [
                row(1, 0, "old", "a"),
                row(2, 0, "old", "b"),
                row(3, 2, "new", "d")
            ]
        );
    }
}

#[test]
fn a_run_that_always_loses_gives_up_and_leaves_nothing() {
    for server in SERVERS {
        let lake = lake();
        let (table, _) = overtaken(&lake, server, 100, |lake, table, round| {
            merge(lake, table, &["id"], row(1, round + 1, "rival", "a")).unwrap();
        });
        let error = merge(&lake, &table, &["id"], row(2, 1, "new", "b")).unwrap_err();
        assert_eq!(
            (error.kind(), lake.rows()[1].clone()),
            (ErrorKind::Conflict, row(2, 0, "old", "b")),
            "{error}"
        );
        assert!(lake.store.pending_uploads().is_empty());
        assert_eq!(
            lake.store
                .files()
                .into_keys()
                .find(|path| path.contains("/new-")),
            None
        );
    }
}

#[test]
fn two_runs_cannot_between_them_take_the_tables_last_file() {
    let delete = |lake: &Lake, table: &Table, row: Row| {
        let mut merge = lake.merge(Rule::key(["id", "p"]), &[row]);
        merge.delete_when = Some("at = 1".into());
        table.merge(&merge).unwrap();
    };
    for server in SERVERS {
        let lake = lake();
        let (table, _) = overtaken(&lake, server, 1, move |lake, table, _| {
            delete(lake, table, row(2, 1, "", "b"))
        });
        delete(&lake, &table, row(1, 1, "", "a"));
        assert_eq!((lake.rows(), lake.files().len()), (vec![], 1));
    }
}

#[test]
fn a_store_that_ignores_create_if_absent_is_refused_untouched() {
    let lake = lake();
    let before = lake.store.files();
    let error = merge(
        &lake,
        &lake.table_on(Server::CarelessBucket, None),
        &["id"],
        row(1, 1, "", "a"),
    )
    .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Refused && error.to_string().contains("If-None-Match"),
        "{error}"
    );
    assert_eq!(lake.store.files(), before);
}

#[test]
fn a_merge_makes_few_requests_however_many_commits_came_before() {
    for server in SERVERS {
        let (lake, mut costs) = (lake(), Vec::new());
        for round in 1..=12 {
            let start = lake.store.operations();
            merge(
                &lake,
                &lake.table_on(server, None),
                &["id", "p"],
                row(1, round, "new", "a"),
            )
            .unwrap();
            costs.push(lake.store.operations() - start);
        }
        assert!(
            costs[2..] == [costs[2]; 10] && costs[2] < 130,
            "{server:?}: {costs:?}"
        );
    }
}
