//! The one way in which keepone does many things at once.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Result;

/// Nested types and expressions are handled by recursion, and a thread's default stack is small.
pub const STACK_BYTES: usize = 16 << 20;

/// Which threads do the work of a [`map`], and at most how many.
#[derive(Clone, Copy)]
pub enum Threads {
    /// Those of the current rayon pool, for work that keeps a processor busy.
    Computing(usize),
    /// New ones, for work that mostly waits for a disk or a server.
    Waiting(usize),
}

/// Does `work` for each item, and gives the results in the items' order.
///
/// Unlike a parallel iterator, it never has more items under way than threads, which bounds memory.
/// After a failure it begins no more items, and it gives the error of the earliest item that
/// failed, so that the message does not depend on timing.
pub fn map<T: Sync, R: Send>(
    threads: Threads,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let outcomes = Mutex::new(Vec::with_capacity(items.len()));
    let worker = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { break };
            let outcome = work(item);
            if outcome.is_err() {
                next.fetch_max(items.len(), Relaxed);
            }
            lock(&outcomes).push((index, outcome));
        }
    };
    run_workers(threads, items.len(), &worker);

    let mut outcomes = std::mem::take(&mut *lock(&outcomes));
    outcomes.sort_unstable_by_key(|(index, _)| *index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Runs `worker` on this thread, and on as many others as there is work for.
fn run_workers(threads: Threads, items: usize, worker: &(dyn Fn() + Sync)) {
    match threads {
        Threads::Computing(most) => rayon::scope(|scope| {
            for _ in 1..most.min(items) {
                scope.spawn(|_| worker());
            }
            worker();
        }),
        Threads::Waiting(most) => std::thread::scope(|scope| {
            for _ in 1..most.min(items) {
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                if let Err(error) = thread.spawn_scoped(scope, worker) {
                    tracing::debug!(%error, "going on with fewer threads");
                    break;
                }
            }
            worker();
        }),
    }
}

/// Does two things that mostly wait: `at_once`, or else `second` only if `first` has succeeded.
/// If both fail, the error is that of `first`.
pub fn both<A: Send, B>(
    at_once: bool,
    first: impl Fn() -> Result<A> + Sync,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let Some(Ok(started)) = at_once.then(|| thread.spawn_scoped(scope, &first)) else {
            return Ok((first()?, second()?));
        };
        let second = second();
        let first = started.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok((first?, second?))
    })
}

/// Locks a mutex, poisoned or not: poison means a panic that is already on its way to the caller.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order_and_the_earliest_failure_wins() {
        let items: Vec<u32> = (0..500).collect();
        for threads in [Threads::Computing(4), Threads::Waiting(4)] {
            assert_eq!(map(threads, &items, |&item| Ok(item)).unwrap(), items);

            let failing = map(threads, &items, |&item| match item {
                ..7 => Ok(()),
                _ => Err(Error::refused(item)),
            });
            assert_eq!(failing.unwrap_err().to_string(), "7");
        }
    }

    #[test]
    fn of_two_failures_the_first_counts() {
        let fail = |cause: &str| Err::<(), _>(Error::refused(cause));
        for at_once in [false, true] {
            assert_eq!(both(at_once, || Ok(1), || Ok(2)).unwrap(), (1, 2));
            let failing = both(at_once, || fail("first"), || fail("second"));
            assert_eq!(failing.unwrap_err().to_string(), "first");
        }
    }
}
