//! What every keepone crate shares: errors, bytes to read and write, and the parallel map.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod bytes_io;
mod error;
#[cfg(feature = "testing")]
pub mod fuzz;
mod joining_sink;
pub mod parallel;
mod quoting;
mod read_ahead;

pub use bytes_io::{CopyStep, MemorySink, MemorySource, ObjectVersion, Sink, Source, SourceReader};
pub use error::{BadValue, Error, ErrorKind, Place, Result};
pub use joining_sink::JoiningSink;
pub use parallel::lock;
pub use quoting::{printable, shell_word};
pub use read_ahead::ReadAhead;
