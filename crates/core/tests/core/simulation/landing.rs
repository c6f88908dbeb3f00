//! Two ingests race over one folder while files land in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use fastrand::Rng;
use keepone_core::{ErrorKind, TableFormat};
use keepone_store::testing::{Network, Server};

use super::scheduler::Scheduler;
use crate::lake::{Lake, row, sorted};
use crate::landing::{ingest_of, land, rejects, taken};

const WRITERS: usize = 2;
const RUNS_EACH: usize = 3;

pub fn simulate(server: Server, seed: u64) {
    let lake = Lake::new(TableFormat::Text);
    // Some schedules race to create the table.
    if !seed.is_multiple_of(3) {
        lake.put("0", &[row(0, 0, "old", "a")], 8);
    }
    let scheduler = Arc::new(Scheduler::new(lake, Rng::with_seed(seed), WRITERS));
    let lake = &scheduler.lake;
    let name = |number: i64| format!("{number}.csv");

    // Each file has a key of its own, one that all share, and a bad row.
    let landed = AtomicI64::new(0);
    let write = |writer: usize| {
        let _part = scheduler.enter(writer);
        let mut reported = 0;
        for command in writer * RUNS_EACH..(writer + 1) * RUNS_EACH {
            let number = landed.fetch_add(1, SeqCst) + 1;
            land(
                lake,
                &name(number),
                &format!("{number},0,own,a\n0,{number},shared,a\nx,0,bad,a"),
            );
            let shared = scheduler.clone();
            let network: Network =
                Arc::new(move |action, path| shared.request(writer, command, action, path));
            let table = lake.table_on(server, Some(network));
            scheduler.between_commands(writer);
            match table.ingest(&ingest_of(&table)) {
                Ok(report) => reported += report.files_taken,
                Err(error) => assert!(
                    error.to_string().contains("injected fault")
                        || error.kind() == ErrorKind::Conflict,
                    "{error}"
                ),
            }
            scheduler.between_commands(writer);
        }
        reported
    };
    let reported: u64 = thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|writer| scope.spawn(move || write(writer))));
        writers
            .into_iter()
            .map(|writer| writer.join().unwrap())
            .sum()
    });

    let table = lake.table_on(server, None);
    let left = table.ingest(&ingest_of(&table)).unwrap().files_taken;
    let last = landed.into_inner();
    assert!(reported + left <= last as u64, "a file was reported twice");
    assert_eq!(taken(&table), Vec::from_iter((1..=last).map(name)));
    assert_eq!(
        rejects(lake),
        Vec::from_iter((1..=last).map(|number| (name(number), Some(4))))
    );
    let own = (1..=last).map(|number| row(number, 0, "own", "a"));
    assert_eq!(
        sorted(lake.rows()),
        sorted(own.chain([row(0, last, "shared", "a")]).collect())
    );
}
