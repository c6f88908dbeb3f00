//! A random history of changes, cut into batches that come shuffled and repeated, gives the table
//! that the history gives in its own order.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use fastrand::Rng;
use keepone_core::{Merge, MergeReport, MissingColumns, Rule, TableFormat};
use keepone_store::testing::Server;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::engine::Engine;
use crate::lake::{Lake, Row, columns};

/// A row, and under `--scd2` when it ends.
type Version = (Row, Option<i64>);

/// The changes of one batch, which all have the same columns.
struct Delivery {
    /// Each with whether it is a delete.
    changes: Vec<(Row, bool)>,
    lacks: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    keeps_columns: bool,
    keeps_versions: bool,
    /// Without this, batches come in their order, and once.
    remembers: bool,
}

fn history(random: &mut Rng, options: Options) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    for number in 0..7 {
        let mut lacks = random
            .choice([None, Some("note"), Some("note"), Some("p")])
            .unwrap();
        lacks = lacks.filter(|_| options.keeps_columns);
        let mut changes: Vec<(Row, bool)> = Vec::new();
        for nth in 0..random.i64(1..14) {
            let note = random
                .choice([None, Some("a"), Some("a"), Some("b")])
                .unwrap();
            let row = Row {
                id: Some(random.i64(0..6)),
                // Late batches interleave. In either case no two rows tie.
                at: Some(if options.remembers {
                    random.i64(0..9) * 1000 + nth * 10 + number
                } else {
                    number * 100 + nth
                }),
                note: note.map(str::to_owned),
                p: random.choice(["x", "x", "x", "y"]).map(str::to_owned),
            };
            changes.push((row, random.u8(..5) == 0));
        }
        // A delete may tie with a row of any batch.
        let earlier = deliveries
            .iter()
            .flat_map(|other: &Delivery| &other.changes);
        let tied = random.choice(earlier.collect::<Vec<_>>());
        changes.extend(
            tied.filter(|_| options.remembers)
                .map(|(row, _)| (row.clone(), true)),
        );
        random.shuffle(&mut changes);
        deliveries.push(Delivery { changes, lacks });
    }
    deliveries
}

/// Applies the changes one by one, in the order of `at`.
fn expected<'a>(deliveries: impl Iterator<Item = &'a Delivery>, options: Options) -> Vec<Version> {
    let mut by_time = BTreeMap::new();
    for delivery in deliveries {
        for (row, is_delete) in &delivery.changes {
            let change = by_time
                .entry((row.id, row.at))
                .or_insert(Some((row, delivery.lacks)));
            *change = change.filter(|_| !is_delete);
        }
    }

    let mut versions: Vec<Version> = Vec::new();
    for ((id, at), change) in by_time {
        let current = versions
            .last_mut()
            .filter(|(row, end)| row.id == id && end.is_none());
        let before = current.as_ref().map(|(row, _)| row.clone());
        let after = change.map(|(row, lacks)| {
            let mut row = row.clone();
            match lacks {
                Some("note") => row.note = before.clone().and_then(|before| before.note),
                Some(_) => row.p = before.clone().and_then(|before| before.p),
                None => {}
            }
            row
        });
        let is_repeat = before
            .zip(after.as_ref())
            .is_some_and(|(before, after)| Row { at, ..before } == *after);
        if is_repeat && options.keeps_versions {
            continue;
        }
        if let Some((_, end)) = current {
            *end = at;
        }
        versions.extend(after.map(|row| (row, None)));
    }
    versions.retain(|(_, end)| options.keeps_versions || end.is_none());
    versions.sort();
    versions
}

fn stored(lake: &Lake, options: Options) -> Vec<Version> {
    let mut ends = Vec::new();
    for bytes in lake
        .files()
        .into_values()
        .filter(|_| options.keeps_versions)
    {
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap();
        for rows in reader.build().unwrap() {
            let rows = rows.unwrap();
            ends.extend(rows["until"].as_primitive::<Int64Type>());
        }
    }
    let ends = ends.into_iter().chain(std::iter::repeat(None));
    let mut versions: Vec<Version> = lake.rows().into_iter().zip(ends).collect();
    versions.sort();
    versions
}

fn deliver(engine: &Engine, lake: &Lake, delivery: &Delivery, options: Options) -> MergeReport {
    let mut names = vec!["id", "at", "note", "p"];
    names.retain(|name| Some(*name) != delivery.lacks);
    let (rows, deletes): (Vec<Row>, Vec<bool>) = delivery.changes.iter().cloned().unzip();
    let gone: ArrayRef = Arc::new(BooleanArray::from(deletes));
    let arrays = columns(&rows, &names).columns().to_vec();
    let named = names.into_iter().zip(arrays).chain([("gone", gone)]);
    let rows = [RecordBatch::try_from_iter(named).unwrap()];

    let mut rule = Rule::key(["id"]).latest_by(["at"]);
    if options.keeps_versions {
        rule = rule.scd2("until");
    }
    let mut merge = lake.merge_of(rule, &rows);
    merge.delete_when = Some("gone".into());
    merge.remember_deletes = options.remembers.then_some(Merge::FOREVER);
    merge.missing_columns = options.keeps_columns.then_some(MissingColumns::Keep);
    engine.merge(lake, &merge, &rows).unwrap()
}

fn converge(
    format: TableFormat,
    shared: Option<Server>,
    keeps_versions: bool,
    seeds: std::ops::Range<u64>,
) {
    for seed in seeds {
        let mut random = Rng::with_seed(seed);
        let options = Options {
            keeps_columns: seed % 2 == 0,
            keeps_versions,
            remembers: seed % 5 != 0,
        };
        println!("seed {seed}: {options:?}");
        let lake = Lake::new(format);
        let deliveries = history(&mut random, options);
        let mut order: Vec<usize> = (0..deliveries.len()).collect();
        if options.remembers {
            order.extend((0..3).map(|_| random.usize(..deliveries.len())));
            random.shuffle(&mut order);
        }
        let seed_row = crate::lake::row(99, 0, "first", "x");
        lake.put("0", std::slice::from_ref(&seed_row), 2);

        for (count, &next) in order.iter().enumerate() {
            let mut table =
                shared.map_or_else(|| lake.table(), |server| lake.table_on(server, None));
            table.memory_limit = random.choice([None, Some(600), Some(8 << 10)]).unwrap();
            table.threads = Some(random.usize(1..4));
            table.align = true;
            let cluster = shared.map(|_| random.u64(..));
            let report = deliver(
                &Engine { table, cluster },
                &lake,
                &deliveries[next],
                options,
            );

            let mut versions = expected(
                order[..=count].iter().map(|&sent| &deliveries[sent]),
                options,
            );
            versions.push((seed_row.clone(), None));
            let found = stored(&lake, options);
            assert_eq!(
                found.len(),
                versions.len(),
                "{found:#?} after {count} batches"
            );
            for (found, expected) in found.iter().zip(&versions) {
                assert_eq!(found, expected, "after {count} batches");
            }
            if order[..count].contains(&next) {
                assert_eq!(report.files.files_added, 0, "a repeat writes nothing");
            }
        }
    }
}

#[test]
fn any_order_of_batches_gives_the_same_rows() {
    converge(TableFormat::Parquet, None, false, 0..40);
    converge(TableFormat::Orc, None, false, 100..106);
    converge(TableFormat::Text, None, false, 200..206);
}

#[test]
fn any_order_of_batches_gives_the_same_versions() {
    converge(TableFormat::Parquet, None, true, 300..350);
}

#[test]
fn any_order_of_batches_gives_the_same_table_on_a_cluster() {
    converge(TableFormat::Parquet, Some(Server::Hdfs), false, 400..404);
    converge(
        TableFormat::Parquet,
        Some(Server::Bucket("lake")),
        true,
        410..416,
    );
}
