//! Changes the files of a table so that a run stopped at any point can be finished by the next.
//!
//! This crate knows files, never rows. `docs/guarantees.md` describes the protocol and the state.
//! A caller opens a [`Session`], stages new files, and commits a [`Transaction`]:
//!
//! | Step | In | What a crash leaves |
//! | --- | --- | --- |
//! | Lock the table, and finish an interrupted commit | `open_table.rs` | What it found |
//! | Stage new files out of sight | `staging.rs` | The table as it was |
//! | Keep the old files, and try all that can fail | `prepare.rs` | The table as it was |
//! | **Commit**: create the next entry of the log | `Log::append` in `log.rs` | Either of its neighbours |
//! | Publish: move the files in and out | `publish/` | A commit that the next writer finishes |
//! | Delete what is no longer kept | `cleanup.rs` | Files that the next writer deletes |
//!
//! `OpenTable::commit` in `commit.rs` takes the last four in order, and is the place to start reading.
//!
//! Internal to keepone. Programs use `keepone-core`.

// Each group imports only from itself and from the groups below it.

// The public face, and its commands.
mod commit;
mod conflicts;
mod history;
mod open_table;
mod session;
mod undo;
mod vacuum;

// The steps of a commit.
mod cleanup;
mod mirror;
mod prepare;
mod publish;
mod retention;
mod staging;
mod transaction;
mod workspace;

// Finding and locking a table's state.
mod claim;
mod lock;
mod moves;
mod paths;
mod state_dir;
mod state_files;
mod state_pointer;

// What is stored.
mod entry;
mod file_steps;
mod flags;
mod log;
mod marker;
mod names;

// Tools.
mod folders;
mod hooks;
mod outcome;
mod requests;
mod syncer;

pub use conflicts::{ReadSet, Watch};
pub use entry::FORMAT_2;
pub use file_steps::TableFile;
pub use flags::{PUBLISHING_FLAG, is_half_published};
pub use history::Commit;
pub use hooks::{CATALOG_HOOK, Hook};
pub use keepone_store::path::is_hidden;
pub use mirror::{MIRROR_PROPERTY, Mirror, MirrorSite, PublishedFiles};
pub use names::{OrderKey, extension_of, order_key, successor_name};
pub use open_table::{Access, OpenOptions};
pub use outcome::uncommitted;
pub use session::{Session, SessionHandle};
pub use staging::{Retired, Staged, StagedFile, Stager, Staging};
pub use transaction::{Committed, Transaction};
pub use undo::Undone;
pub use vacuum::Vacuumed;
