//! Publishes every commit as a read-only Delta table, Iceberg table or both.
//!
//! The formats' metadata names links to the table's files, or copies of them, which outlast the
//! files themselves. Both formats are rendered from one chain of [`version::Version`]s:
//!
//! | Step | In | What a crash leaves |
//! | --- | --- | --- |
//! | Read the new files' footers, and refuse what a reader would misread | `inspect.rs`, `fitness.rs` | Nothing |
//! | Link or copy the files, and rewrite the shards that list them | `next.rs`, `shards.rs` | Files that nothing names |
//! | **Create the next version's record**, only if it is absent | `chain.rs` | Either of its neighbours |
//! | Announce it: write what readers look for | `delta/`, `iceberg/` | A version that the next run announces |
//! | Delete what no kept version names | `expiry.rs` | Files that the next run deletes |
//!
//! No name is used for two contents, but for Iceberg's version hint, so a run that wakes late can
//! change nothing that a reader sees. `mirror.rs` follows commits, and is the place to start reading.
//!
//! Internal to keepone. Programs use `keepone-core`.

// Each group imports only from itself and from the groups below it.

// The public face.
mod mirror;
mod snapshots;

// The steps.
mod chain;
mod expiry;
mod next;
mod run;

// The two formats.
mod delta;
mod iceberg;

// What is stored.
mod folders;
mod shards;
mod version;

// Columns and files.
mod definition;
mod fitness;
mod inspect;
mod schema;
mod types;
mod value;

pub use definition::{Definition, TableFacts};
pub use inspect::shape_note;
pub use mirror::SnapshotMirror;
pub use snapshots::{Listing, Places, Snapshots, Thoroughness};
