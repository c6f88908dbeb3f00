//! The threads and the memory of one command.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use keepone_base::parallel::{self, STACK_BYTES, Threads};
use keepone_base::{Error, ErrorKind, Result, lock};
use keepone_store::Store;
use serde::{Deserialize, Serialize};

use crate::memory::{self, Budget};
use crate::observer::Observer;
use crate::storage::Storage;

/// A thread at work holds about one row group. Fewer threads run where the limit has no room for that.
const MEMORY_PER_THREAD: u64 = 128 << 20;

/// On a server's table, so many work even on fewer cores, since each also waits for its requests.
const THREADS_FOR_A_SERVER: usize = 8;
/// Those beyond the cores gain less and hold parts of uploads, so they run only where memory is ample.
const MEMORY_PER_EXTRA_THREAD: u64 = 512 << 20;

/// Enough to hide a server's latency, and far below what S3 allows on one prefix.
const WAITING_THREADS: usize = 32;

/// What the caller grants a command. The parts that can be serialised also reach a cluster's tasks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resources {
    /// The default is one thread a core, or more for a table on a server.
    pub threads: Option<usize>,
    /// Whether the table is named by a URL other than `file://`.
    #[serde(skip)]
    pub is_on_server: bool,
    /// In bytes. The default is half of the machine's memory.
    pub memory_limit: Option<u64>,
    /// Settings for object stores and HDFS. They may hold secrets.
    pub storage_options: BTreeMap<String, String>,
    #[serde(skip)]
    pub observer: Option<Arc<dyn Observer>>,
    /// Stands in for the table's store, so that tests can inject faults.
    #[serde(skip)]
    pub store: Option<Arc<dyn Store>>,
}

/// The resources of a command that is under way. Every step borrows it.
pub struct Runtime {
    pub threads: usize,
    pub memory_limit: usize,
    /// For data that waits between steps: a third of the limit. The rest is for the steps themselves.
    pub budget: Budget,
    pub storage: Storage,
    observer: Option<Arc<dyn Observer>>,
    warnings: Warnings,
}

#[derive(Clone, Default)]
struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    fn add(&self, warning: String) {
        let mut warnings = lock(&self.0);
        // A command that starts over meets the same things again.
        if !warnings.contains(&warning) {
            tracing::info!("warning: {warning}");
            warnings.push(warning);
        }
    }
}

impl Runtime {
    /// Runs `command` on a thread pool of its own, so that commands in one program do not share limits.
    pub fn run<T: Send>(
        resources: &Resources,
        command: impl FnOnce(&Runtime) -> Result<T> + Send,
    ) -> Result<T> {
        let runtime = Self::new(resources);
        let threads = runtime.threads;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|error| {
                let message = format!("cannot start {threads} threads: {error}; lower --threads");
                Error::refused(message).caused_by(error)
            })?;
        pool.install(|| command(&runtime))
    }

    fn new(resources: &Resources) -> Self {
        let limit = resources.memory_limit.unwrap_or_else(memory::default_limit);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads_with_room = (limit / MEMORY_PER_THREAD) as usize;
        let mut usual = cores;
        if resources.is_on_server {
            let with_ample_room = (limit / MEMORY_PER_EXTRA_THREAD) as usize;
            usual = cores.max(THREADS_FOR_A_SERVER.min(with_ample_room));
        }
        let threads = resources.threads.unwrap_or(usual).min(threads_with_room);
        let memory_limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self {
            threads: threads.max(1),
            memory_limit,
            budget: Budget::new(memory_limit / 3),
            storage: Storage::new(resources.storage_options.clone(), resources.store.clone()),
            observer: resources.observer.clone(),
            warnings: Warnings::default(),
        }
    }

    /// Whether the caller wants the command to stop.
    pub fn cancelled(&self) -> bool {
        self.observer
            .as_ref()
            .is_some_and(|observer| observer.cancelled())
    }

    /// Ends the command if the caller wants that. Long loops call it, up to the commit.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled() {
            return Err(Error::new(
                ErrorKind::Cancelled,
                "interrupted; nothing changed",
            ));
        }
        Ok(())
    }

    /// Notes something for the report that the user should know, though the command goes on.
    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.add(warning.into());
    }

    /// Does what [`Runtime::warn`] does, for code that cannot borrow the runtime.
    pub fn warner(&self) -> impl Fn(String) + Send + Sync + 'static {
        let warnings = self.warnings.clone();
        move |warning| warnings.add(warning)
    }

    /// The warnings so far, in order.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings.0).clone()
    }

    /// Tells the observer that work of `total` units starts. With 0, its length is unknown.
    pub fn begin(&self, work: &str, total: u64) {
        if let Some(observer) = &self.observer {
            observer.begin(work, total);
        }
    }

    /// Tells the observer that some units of the current work are done.
    pub fn advance(&self, units: u64) {
        if let Some(observer) = &self.observer {
            observer.advance(units);
        }
    }

    /// Does `work` for each item on the command's threads, and gives the results in order.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_on(Threads::Computing(self.threads), items, work)
    }

    /// [`Runtime::map`] that shows its progress under `name`, and logs its time.
    pub fn map_with_progress<T: Sync, R: Send>(
        &self,
        name: &str,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let start = Instant::now();
        self.begin(name, items.len() as u64);
        let results = self.map(items, |item| {
            let result = work(item)?;
            self.advance(1);
            Ok(result)
        })?;
        tracing::debug!(pieces = items.len(), time = ?start.elapsed(), "{name}");
        Ok(results)
    }

    /// [`Runtime::map`] for work that mostly waits for a store and holds little memory, such as
    /// listing folders and reading footers. With a remote store, many more items are under way.
    pub fn map_waiting<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if self.storage.is_remote() {
            self.map_on(Threads::Waiting(WAITING_THREADS), items, work)
        } else {
            self.map(items, work)
        }
    }

    fn map_on<T: Sync, R: Send>(
        &self,
        threads: Threads,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        parallel::map(threads, items, |item| {
            self.check_cancelled()?;
            work(item)
        })
    }
}
