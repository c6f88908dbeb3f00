//! Writers without a lock publish at once, stall and die, and a reader looks after every request.
//! `KEEPONE_SCHEDULES` is a number of seeds, or a range such as `17..18`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use keepone_core::{Rule, Table};
use keepone_store::testing::{Fault, Network, Server};
use serde_json::Value;

use super::readers::{Published, assert_current, by_partition};
use super::{publish, table_on, unpublished};
use crate::lake::{Lake, row};

const WRITERS: usize = 3;
const COMMANDS_EACH: usize = 3;

/// Judges the snapshots by the log, and by what it has seen before.
#[derive(Default)]
struct Reader {
    first_paths: BTreeSet<String>,
    /// Every file that the table has had.
    table_files: BTreeMap<String, Bytes>,
    /// Every file that the snapshots have had.
    published_files: BTreeMap<String, Bytes>,
    /// The commit that each format has come to.
    commits: [u64; 2],
}

impl Reader {
    fn look(&mut self, lake: &Lake) {
        self.table_files.extend(lake.files());
        let mut published = Published::of(lake);
        let newest = published.newest();
        assert_eq!(newest.len(), 2);
        for (format, snapshot) in newest.into_iter().enumerate() {
            assert!(
                snapshot.commit >= self.commits[format],
                "a snapshot went back"
            );
            self.commits[format] = snapshot.commit;
            assert_eq!(snapshot.files, self.files_after(lake, snapshot.commit));
        }
        published.files.remove("metadata/version-hint.text");
        for (path, bytes) in published.files {
            let first = self
                .published_files
                .entry(path.clone())
                .or_insert(bytes.clone());
            assert_eq!(*first, bytes, "{path} holds other bytes");
        }
    }

    fn files_after(&self, lake: &Lake, commit: u64) -> Vec<(String, Bytes)> {
        let mut paths = self.first_paths.clone();
        let path = |file: &Value| file["path"].as_str().unwrap().to_owned();
        for entry in &lake.entries()[..commit as usize] {
            let entry: Value = serde_json::from_slice(entry).unwrap();
            let steps = |name: &str| entry["steps"][name].as_array().unwrap().iter();
            paths.extend(
                steps("add")
                    .chain(steps("replace").map(|step| &step["new"]))
                    .map(path),
            );
            for old in steps("remove").chain(steps("replace").map(|step| &step["old"])) {
                paths.remove(&path(old));
            }
        }
        by_partition(
            paths
                .into_iter()
                .map(|path| (path.clone(), self.table_files[&path].clone())),
        )
    }
}

/// Lets one writer run at a time, from one request to its next.
struct Turns {
    lake: Lake,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    random: Rng,
    has_faults: bool,
    turn: usize,
    requests: usize,
    /// After how many requests each writer wakes. `None` once it is done.
    wakes_at: [Option<usize>; WRITERS],
    is_dead: [bool; WRITERS],
    /// The last request may have changed something.
    is_unseen: bool,
    reader: Reader,
}

impl State {
    /// A writer that is awake, or else the first to wake.
    fn choose(&mut self) {
        let Some(earliest) = self.wakes_at.into_iter().flatten().min() else {
            return;
        };
        let now = self.requests.max(earliest);
        let awake =
            (0..WRITERS).filter(|&writer| self.wakes_at[writer].is_some_and(|at| at <= now));
        self.turn = self.random.choice(Vec::from_iter(awake)).unwrap();
        self.wakes_at[self.turn] = Some(0);
    }
}

impl Turns {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'s>(&self, state: MutexGuard<'s, State>, writer: usize) -> MutexGuard<'s, State> {
        if state.turn != writer {
            self.changed.notify_all();
        }
        let waited = self.changed.wait_while(state, |state| state.turn != writer);
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn request(&self, writer: usize, action: &str, path: &str) -> Option<Fault> {
        let mut state = self.state();
        if std::mem::take(&mut state.is_unseen) {
            state.reader.look(&self.lake);
        }
        if state.is_dead[writer] {
            return Some(Fault::Once);
        }
        let writes = !matches!(action, "list" | "look at" | "look in" | "read");
        // The worst moment to stall is just before changing the snapshots.
        let publishes = writes && path.contains("/snapshot");
        if state.random.u32(..if publishes { 12 } else { 200 }) == 0 {
            let pause = state.random.choice([5, 60, 300, 1 << 30]).unwrap();
            state.wakes_at[writer] = Some(state.requests + pause);
            state.choose();
        } else if state.random.u8(..8) == 0 {
            state.choose();
        }
        let mut state = self.wait(state, writer);
        state.requests += 1;
        state.is_unseen |=
            writes && (publishes || path.starts_with(crate::lake::ROOT) || action == "rename");
        if !state.has_faults || state.random.u32(..if publishes { 40 } else { 500 }) > 0 {
            return None;
        }
        state.is_dead[writer] = state.random.bool();
        state.random.choice([Fault::Once, Fault::LostReply])
    }
}

/// Ends a writer's part, even by a panic.
struct Part<'a>(&'a Turns, usize);

impl Drop for Part<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.wakes_at[self.1] = None;
        state.choose();
        self.0.changed.notify_all();
    }
}

/// Any may fail: it loses a race, meets a fault, or finds nothing to undo.
fn run_any_command(lake: &Lake, table: &Table, random: &mut Rng) {
    let partition = random.choice(["a", "b", "c"]).unwrap();
    let batch = [row(random.i64(1..4), random.i64(..), "new", partition)];
    let _ = match random.u8(..10) {
        0 => table.undo(None).map(drop),
        1 | 2 => table.vacuum().map(drop),
        3 => table.recover().map(drop),
        4 => table
            .merge(&lake.merge(Rule::key(["id"]), &batch))
            .map(drop),
        _ => table
            .merge(&lake.merge(Rule::key(["id", "p"]), &batch))
            .map(drop),
    };
}

/// Gives the number of commits.
fn simulate(server: Server, seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let lake = unpublished();
    let mut table = table_on(&lake, Some(server));
    // With none, every commit deletes the snapshot before.
    table.retain = random.choice([0, 1]);
    table.retain_for = random.bool().then_some(Duration::ZERO);
    publish(table.clone()).unwrap();
    // So that no undo ends the snapshots.
    table.vacuum().unwrap();

    let reader = Reader {
        first_paths: lake.files().into_keys().collect(),
        table_files: lake.files(),
        ..Reader::default()
    };
    let state = State {
        has_faults: random.bool(),
        random: random.fork(),
        turn: 0,
        requests: 0,
        wakes_at: [Some(0); WRITERS],
        is_dead: [false; WRITERS],
        is_unseen: true,
        reader,
    };
    let turns = Arc::new(Turns {
        lake,
        state: Mutex::new(state),
        changed: Condvar::new(),
    });
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let mut random = random.fork();
            let turns = &turns;
            scope.spawn(move || {
                drop(turns.wait(turns.state(), writer));
                let _part = Part(turns, writer);
                let shared = turns.clone();
                let network: Network =
                    Arc::new(move |action, path| shared.request(writer, action, path));
                let table = turns.lake.table_on(server, Some(network));
                for _ in 0..COMMANDS_EACH {
                    turns.state().is_dead[writer] = false;
                    run_any_command(&turns.lake, &table, &mut random);
                }
            });
        }
    });
    assert!(!turns.state.is_poisoned(), "the reader has objected");

    let lake = &turns.lake;
    let table = table_on(lake, Some(server));
    assert!(
        !table.recover().unwrap().snapshots_updated,
        "they were rebuilt"
    );
    assert_current(lake);
    let commits = lake.entries().len();
    if table.history().unwrap().last().unwrap().undoable {
        table.undo(None).unwrap();
    }
    table.vacuum().unwrap();
    assert_current(lake);
    let published = Published::of(lake);
    assert_eq!(published.count_in("data/"), lake.files().len());
    assert_eq!(published.delta_versions().len(), 1);
    commits
}

fn simulate_all(server: Server) {
    let text = std::env::var("KEEPONE_SCHEDULES").unwrap_or("12".into());
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    let seeds = start.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut commits = 0;
    for seed in seeds.clone() {
        println!("seed {seed}");
        commits += simulate(server, seed);
    }
    assert!(commits > 4 * seeds.count(), "hardly any writer got through");
}

#[test]
fn in_an_object_store_a_reader_sees_whole_commits_in_order() {
    simulate_all(Server::Bucket("lake"));
}

#[test]
fn on_hdfs_a_reader_sees_whole_commits_in_order() {
    simulate_all(Server::Hdfs);
}
