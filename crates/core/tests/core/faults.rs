//! Every file operation of every writing command fails in turn, and then every one of its recovery.

use std::collections::BTreeMap;

use keepone_core::{Dedupe, Delete, Merge, Result, Rule, Set, Table, TableFormat};
use keepone_store::testing::Fault;

use crate::lake::{Lake, Row, columns, row, sorted};
use crate::landing::{ingest_of, land};

struct Case<'a> {
    before: Vec<Row>,
    after: Vec<Row>,
    /// Before and after.
    descriptions: [String; 2],
    /// Keys that change their file, and so may be there twice for a moment.
    moves: &'a dyn Fn(i64) -> bool,
}

impl Case<'_> {
    /// No key that stays is absent, no file is partial, and no key that stays in its file is doubled.
    fn check_readers(&self, lake: &Lake) {
        let count = |rows: &[Row]| {
            let mut counts = BTreeMap::<i64, usize>::new();
            rows.iter()
                .for_each(|row| *counts.entry(row.id.unwrap()).or_default() += 1);
            counts
        };
        let rows = lake.rows();
        assert!(
            rows.iter()
                .all(|row| self.before.contains(row) || self.after.contains(row)),
            "a row of neither state"
        );
        let (now, after) = (count(&rows), count(&self.after));
        for (id, before) in count(&self.before)
            .into_iter()
            .filter(|(id, _)| after.contains_key(id))
        {
            let copies = now.get(&id).copied().unwrap_or(0);
            assert!(copies > 0, "key {id} is absent");
            assert!(
                (self.moves)(id) || copies <= before.max(after[&id]),
                "key {id} is doubled"
            );
        }
    }

    /// Recovery gives wholly before or wholly after. Returns whether it is after.
    fn check_recovery(&self, lake: &Lake) -> bool {
        self.check_readers(lake);
        lake.table().recover().unwrap();
        let rows = sorted(lake.rows());
        let [old, new] = &self.descriptions;
        // Describing takes time, and most commands change only rows.
        let now = if old == new { old } else { &description(lake) };
        let is_before = rows == self.before && now == old;
        let is_after = rows == self.after && now == new;
        assert!(
            is_before || is_after,
            "neither before nor after: {rows:?} {now}"
        );
        is_after
    }

    fn fail_recovery(&self, crashed: &Lake) {
        let mut changes = None;
        for n in 1.. {
            let lake = crashed.fork();
            lake.store.fail_at(n, Fault::FromThenOn);
            let _ = lake.table().recover();
            if lake.store.operations() < n {
                break;
            }
            if changes.replace(lake.store.changes()) != Some(lake.store.changes()) {
                lake.store.lose_power(n % 3);
                self.check_recovery(&lake);
            }
        }
    }
}

/// The settings of a table that has files, and its columns with the ways in which files differ.
fn description(lake: &Lake) -> String {
    if lake.files().is_empty() {
        return String::new();
    }
    let report = lake.fork().table().describe().unwrap();
    format!(
        "{:?}",
        (
            report.settings,
            report.columns,
            report.mixed_columns,
            report.remembered_keys
        )
    )
}

fn survives_every_fault(
    start: &Lake,
    moves: &dyn Fn(i64) -> bool,
    command: impl Fn(&Table) -> Result<()>,
) {
    // A limit this small spills almost everything.
    let run = |lake: &Lake| {
        let mut table = lake.table();
        table.memory_limit = Some(600);
        command(&table)
    };
    let finished = start.fork();
    run(&finished).unwrap();
    assert_ne!(
        finished.store.files(),
        start.store.files(),
        "the command must change something"
    );
    let (operations, case) = (
        finished.store.operations(),
        Case {
            before: sorted(start.rows()),
            after: sorted(finished.rows()),
            descriptions: [description(start), description(&finished)],
            moves,
        },
    );
    finished.store.lose_power(0);
    assert!(
        case.check_recovery(&finished),
        "a command that succeeded must outlast a power cut"
    );

    let mut changes = None;
    for n in 1..=operations {
        println!("operation {n} of {operations}");
        let lake = start.fork();
        lake.store.fail_at(
            n,
            if n % 2 == 0 {
                Fault::Once
            } else {
                Fault::LostReply
            },
        );
        let outcome = run(&lake);
        lake.store.heal();
        let is_after = case.check_recovery(&lake);
        assert!(
            is_after || outcome.is_err(),
            "a failure was reported as success"
        );

        let killed = start.fork();
        killed.store.fail_at(n, Fault::FromThenOn);
        let _ = run(&killed);
        killed.store.heal();
        if changes.replace(killed.store.changes()) == Some(killed.store.changes()) {
            continue;
        }
        for seed in [0, n, n + 1000] {
            let cut = killed.fork();
            cut.store.lose_power(seed);
            case.check_recovery(&cut);
        }
        case.fail_recovery(&killed);
        if !case.check_recovery(&killed) {
            run(&killed).unwrap();
            assert_eq!(
                sorted(killed.rows()),
                case.after,
                "running again must finish the job"
            );
        }
    }
}

fn lake(format: TableFormat) -> Lake {
    let lake = Lake::new(format);
    lake.put(
        "0",
        &[
            row(1, 1, "old", "a"),
            row(2, 1, "old", "a"),
            row(3, 1, "old", "a"),
        ],
        2,
    );
    lake.put("1", &[row(3, 2, "again", "a"), row(4, 1, "old", "a")], 2);
    lake.put("0", &[row(5, 1, "old", "b")], 2);
    lake
}

fn by_id() -> Rule {
    Rule::key(["id"]).latest_by(["at"])
}

/// An update, a duplicate resolved, a move that empties a partition, and a new partition.
fn batch() -> [Row; 4] {
    [
        row(1, 5, "new", "a"),
        row(3, 5, "new", "a"),
        row(5, 5, "moved", "a"),
        row(6, 5, "new", "c"),
    ]
}

fn merged() -> Lake {
    let lake = lake(TableFormat::Parquet);
    lake.table().merge(&lake.merge(by_id(), &batch())).unwrap();
    lake
}

#[test]
fn merge() {
    for lake in [lake(TableFormat::Parquet), lake(TableFormat::Text)] {
        let merge = lake.merge(by_id(), &batch());
        survives_every_fault(&lake, &|id| id == 5, |table| table.merge(&merge).map(drop));
    }
}

#[test]
fn merge_that_creates_the_table() {
    let lake = Lake::new(TableFormat::Parquet);
    let merge = lake.merge(by_id(), &batch());
    survives_every_fault(&lake, &|_| false, |table| table.merge(&merge).map(drop));
}

#[test]
fn merge_with_an_index_and_an_earlier_commit() {
    let lake = merged();
    lake.table().index(["id"]).unwrap();
    let merge = lake.merge(by_id(), &[row(2, 9, "newer", "a"), row(7, 9, "newer", "c")]);
    survives_every_fault(&lake, &|_| false, |table| table.merge(&merge).map(drop));
}

#[test]
fn ingest() {
    let lake = lake(TableFormat::Parquet);
    land(&lake, "1.csv", "1,5,new,a\n5,5,moved,a\nx,5,bad,a");
    survives_every_fault(&lake, &|id| id == 5, |table| {
        table.ingest(&ingest_of(table)).map(drop)
    });
}

#[test]
fn merge_that_remembers_deletes() {
    let lake = lake(TableFormat::Parquet);
    let deleting = |rows: &[Row]| {
        let mut merge = lake.merge(by_id(), rows);
        merge.delete_when = Some("note = 'gone'".into());
        merge.remember_deletes = Some(Merge::FOREVER);
        merge
    };
    let first = deleting(&[row(8, 5, "gone", "a")]);
    lake.table().merge(&first).unwrap();

    // Its segment takes the first one in. If that were lost, key 8 would come back.
    let second = deleting(&[row(1, 5, "gone", "a"), row(8, 4, "late", "a")]);
    survives_every_fault(&lake, &|_| false, |table| table.merge(&second).map(drop));
}

#[test]
fn dedupe() {
    let mut dedupe = Dedupe::new(by_id());
    dedupe.drop_when = Some("p = 'b'".into());
    survives_every_fault(&lake(TableFormat::Parquet), &|_| false, |table| {
        table.dedupe(&dedupe).map(drop)
    });
}

#[test]
fn set() {
    let first = lake(TableFormat::Parquet);
    survives_every_fault(&first, &|_| false, |table| {
        table.set(&Set::new(by_id())).map(drop)
    });

    // The last setting goes, and with it the table's need for its state.
    let pinned = first.fork();
    let mut table = Table::at(crate::lake::ROOT);
    table.store = pinned.table().store;
    table.set(&Set::new(Rule::key(["id"]))).unwrap();
    let mut unpin = Set::new(Rule::pinned());
    unpin.unset = vec!["key".into()];
    survives_every_fault(&pinned, &|_| false, |given| {
        let mut table = table.clone();
        table.store = given.store.clone();
        table.set(&unpin).map(drop)
    });
}

#[test]
fn delete() {
    let lake = lake(TableFormat::Parquet);
    let list = lake.save(
        &columns(&[row(3, 0, "", ""), row(5, 0, "", "")], &["id"]),
        2,
    );
    let mut purging = Delete::rows_matching([list], ["id"]);
    purging.purge = true;
    for delete in [Delete::rows_where("id in (3, 5)"), purging] {
        survives_every_fault(&lake, &|_| false, |table| table.delete(&delete).map(drop));
    }
}

#[test]
fn merge_that_deletes_what_it_lacks() {
    let lake = lake(TableFormat::Parquet);
    let mut merge = lake.merge(by_id(), &[row(1, 5, "new", "a"), row(2, 1, "old", "a")]);
    merge.delete_missing = true;
    survives_every_fault(&lake, &|_| false, |table| table.merge(&merge).map(drop));
}

#[test]
fn merge_that_widens() {
    for format in [TableFormat::Parquet, TableFormat::Orc] {
        let lake = Lake::new(format);
        lake.put_narrow("0", &[row(1, 1, "old", "a"), row(2, 1, "old", "a")]);
        lake.put_narrow("0", &[row(3, 1, "old", "b")]);
        let mut merge = lake.merge(Rule::key(["id", "p"]), &[row(1, 1 << 40, "new", "a")]);
        merge.widen = true;
        survives_every_fault(&lake, &|_| false, |table| table.merge(&merge).map(drop));
    }
}

#[test]
fn compact() {
    survives_every_fault(&lake(TableFormat::Parquet), &|id| id < 5, |table| {
        table.compact().map(drop)
    });
}

#[test]
fn undo() {
    survives_every_fault(&merged(), &|id| id == 5, |table| table.undo(None).map(drop));
}

#[test]
fn vacuum() {
    survives_every_fault(&merged(), &|_| false, |table| table.vacuum().map(drop));
}

#[test]
fn index() {
    survives_every_fault(&lake(TableFormat::Parquet), &|_| false, |table| {
        table.index(["id"]).map(drop)
    });
}
