//! Many calls to a store at once. These threads mostly wait, so they are not the run's workers.

use std::collections::BTreeSet;

use keepone_base::Result;
use keepone_base::parallel::{self, Threads};
use keepone_store::{Kind, Store};

/// Enough for a file system to serve many syncs with one flush. It also bounds open descriptors.
pub const DISK_THREADS: usize = 16;

/// Maps with as many calls under way as suit the store. After an error no more are begun.
pub fn map<T: Sync, R: Send>(
    store: &dyn Store,
    items: &[T],
    call: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    parallel::map(Threads::Waiting(store.requests_at_once()), items, call)
}

/// As [`map`], for calls that give nothing back.
pub fn each<T: Sync>(
    store: &dyn Store,
    items: &[T],
    call: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    map(store, items, call)?;
    Ok(())
}

/// Makes two calls whose order does not matter. See [`parallel::both`].
pub fn both<A: Send, B>(
    store: &dyn Store,
    first: impl Fn() -> Result<A> + Sync,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    parallel::both(store.requests_at_once() > 1, first, second)
}

/// As [`each`], for syncs and deletions, which are slow enough to overlap on a disk too.
pub fn each_slow<T: Sync>(
    store: &dyn Store,
    items: &[T],
    call: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let threads = match store.kind() {
        Kind::Disk => DISK_THREADS,
        Kind::Hdfs | Kind::Objects(_) => store.requests_at_once(),
    };
    parallel::map(Threads::Waiting(threads), items, call)?;
    Ok(())
}

/// Makes files and folders durable. A server has done so by the time that it replies.
pub fn sync_all(store: &dyn Store, paths: BTreeSet<String>) -> Result<()> {
    match store.kind() {
        Kind::Disk => each_slow(store, &Vec::from_iter(paths), |path| store.sync(path)),
        Kind::Hdfs | Kind::Objects(_) => Ok(()),
    }
}
