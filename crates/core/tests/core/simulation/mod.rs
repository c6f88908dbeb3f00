//! Several writers with no lock, on a store that fails calls, loses replies, and stalls or kills a
//! writer at any request. `KEEPONE_SCHEDULES` is a number of seeds, or a range such as `17..18`.

mod commands;
mod landing;
mod scheduler;
mod verdict;

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use keepone_core::{ErrorKind, TableFormat};
use keepone_store::testing::{Network, Server};

use crate::lake::{Lake, sorted};
use commands::{Author, Command};
use scheduler::{Observed, Scheduler};
use verdict::{Ended, judge};

const WRITERS: usize = 3;
const COMMANDS_EACH: usize = 3;

fn seeds() -> Range<u64> {
    let text = std::env::var("KEEPONE_SCHEDULES").unwrap_or("40".into());
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    start.parse().unwrap()..end.parse().unwrap()
}

fn simulate(server: Server, seed: u64) -> Observed {
    let mut random = Rng::with_seed(seed);
    let lake = Lake::new(if seed % 8 == 7 {
        TableFormat::Parquet
    } else {
        TableFormat::Text
    });
    let mut author = Author::new(random.fork());
    // Some schedules race to create the table.
    for (name, partition) in [("0", "a"), ("1", "a"), ("0", "b"), ("0", "c")]
        .into_iter()
        .filter(|_| seed % 5 != 4)
    {
        lake.put(
            name,
            &[author.row("old", partition), author.row("old", partition)],
            8,
        );
    }
    let (start, retain) = (lake.rows(), random.choice([0, 1, 1, 3, 3]).unwrap());
    // Unless files count as large, every merge folds its partitions into one file.
    let target_file_size = random.bool().then_some(8);
    let scheduler = Arc::new(Scheduler::new(lake, random, WRITERS));
    let lake = &scheduler.lake;

    let write = |writer: usize, commands: Vec<Command>| -> Vec<Ended> {
        let _part = scheduler.enter(writer);
        let run = |(number, command): (usize, Command)| {
            let shared = scheduler.clone();
            let network: Network =
                Arc::new(move |action, path| shared.request(writer, number, action, path));
            let mut table = lake.table_on(server, Some(network));
            table.retain = Some(retain);
            table.target_file_size =
                target_file_size.filter(|_| !matches!(command, Command::Compact));
            let (began, outcome) = (scheduler.between_commands(writer), command.run(lake, table));
            Ended {
                command,
                outcome,
                during: began..=scheduler.between_commands(writer),
            }
        };
        (writer * COMMANDS_EACH..).zip(commands).map(run).collect()
    };
    let ended: Vec<Ended> = thread::scope(|scope| {
        let start = |writer| {
            let (commands, write) = (
                (0..COMMANDS_EACH).map(|_| author.command()).collect(),
                &write,
            );
            scope.spawn(move || write(writer, commands))
        };
        Vec::from_iter((0..WRITERS).map(start))
            .into_iter()
            .flat_map(|writer| writer.join().unwrap())
            .collect()
    });

    let observed = scheduler.observed();
    let expected = judge(start, retain as usize, &ended, &observed)
        .pop()
        .unwrap()
        .rows;
    let table = lake.table_on(server, None);
    table.recover().unwrap();
    assert_eq!(sorted(lake.rows()), expected);
    match table.vacuum() {
        Err(error) => assert!(
            error.kind() == ErrorKind::Refused && lake.files().is_empty(),
            "{error}"
        ),
        Ok(_) => {
            let left = lake
                .store
                .files()
                .into_keys()
                .find(|path| path.contains("/files/"));
            assert_eq!(
                (left, lake.store.pending_uploads(), sorted(lake.rows())),
                (None, vec![], expected)
            );
        }
    }
    observed
}

fn simulate_all<T>(simulate: fn(Server, u64) -> T, server: Server) {
    // Writers mostly wait for each other.
    const THREADS: usize = 4;
    let fails = |&seed: &u64| std::panic::catch_unwind(|| simulate(server, seed)).is_err();
    let failed: Vec<u64> = thread::scope(|scope| {
        let start = |first| {
            scope.spawn(move || Vec::from_iter(seeds().skip(first).step_by(THREADS).filter(fails)))
        };
        Vec::from_iter((0..THREADS).map(start))
            .into_iter()
            .flat_map(|share| share.join().unwrap())
            .collect()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn writers_on_an_object_store_give_what_they_would_one_after_the_other() {
    simulate_all(simulate, Server::Bucket("lake"));
}

#[test]
fn writers_on_hdfs_give_what_they_would_one_after_the_other() {
    simulate_all(simulate, Server::Hdfs);
}

#[test]
fn racing_ingests_on_an_object_store_take_each_file_once() {
    simulate_all(landing::simulate, Server::Bucket("lake"));
}

#[test]
fn racing_ingests_on_hdfs_take_each_file_once() {
    simulate_all(landing::simulate, Server::Hdfs);
}

#[test]
fn a_seed_always_gives_the_same_schedule() {
    for (server, seed) in [
        (Server::Hdfs, 1),
        (Server::Bucket("lake"), 2),
        (Server::Bucket("lake"), 3),
    ] {
        let first = simulate(server, seed);
        assert!(
            first.authors.len() > 1 && first == simulate(server, seed),
            "seed {seed}"
        );
    }
}
