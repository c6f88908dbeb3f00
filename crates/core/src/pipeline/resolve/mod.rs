//! Resolving: deciding, for each key, which row stays and what that takes. It reads no data file.
//!
//! Candidates are grouped by their exact key (`groups.rs`). One pure function turns a group into
//! actions (`key.rs`), and these wait in buffers for the write step (`actions.rs`).
//!
//! That needs only the best row of each side. Where the losers matter too, or deletes of earlier
//! batches, a key's rows are replayed in their order instead (`timeline/`).

mod actions;
mod copies;
mod counts;
mod groups;
mod key;
pub mod recipe;
mod recorder;
mod tally;
mod timeline;

pub use actions::{Route, RoutedRows, RowActions};
pub use copies::{Digests, Likeness, examine_copies};
pub use counts::Resolved;
pub use groups::RowRef;
pub use recorder::Resolver;
pub use timeline::Memory;
