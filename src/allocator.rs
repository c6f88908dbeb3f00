//! The allocator, which spends memory for speed unless the limit is small.

use libmimalloc_sys::{mi_collect, mi_option_set, mi_option_t};

/// Decoding and patching pages allocates and frees large buffers on every thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A limit of this size has room for what the allocator holds beyond what is in use.
const SMALLEST_WITH_ROOM: u64 = 256 << 20;

/// Under a small limit, gives up some speed to stay near it. To be called before the run starts threads.
pub fn suit(memory_limit: Option<u64>) {
    if memory_limit.is_some_and(|limit| limit < SMALLEST_WITH_ROOM) {
        return_freed_memory_soon();
        #[cfg(target_os = "linux")]
        forgo_huge_pages();
    }
}

/// By default it is kept for a second, in which a run can free several times a small limit.
#[allow(unsafe_code, reason = "mimalloc's options have no safe wrapper")]
fn return_freed_memory_soon() {
    /// `mi_option_purge_delay` of `mimalloc.h`, in milliseconds. The bindings have no name for it.
    const PURGE_DELAY: mi_option_t = 15;
    // SAFETY: this stores a number, which no other thread is setting.
    unsafe { mi_option_set(PURGE_DELAY, 10) };
    // What was freed so far has set a date a second ahead, for which everything else would wait.
    // SAFETY: it touches only memory that is free, and may be called at any time.
    unsafe { mi_collect(true) };
}

/// They make a run a tenth quicker, but round its memory up.
#[cfg(target_os = "linux")]
fn forgo_huge_pages() {
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::debug!(%error, "going on with huge pages");
    }
}
