//! Tables that a catalog describes, and keeping the catalog true as they change.
//!
//! The trait in `catalog.rs` hides whether that is a Hive Metastore or AWS Glue.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod address;
mod buckets;
mod catalog;
mod columns;
mod entry;
pub mod folder_name;
mod glue;
mod hive;
mod hook;
mod objects;
mod patience;
mod plan;
mod projection;
mod refusals;
mod registry;
mod serde_settings;
mod spark_schema;
mod statistics;
mod steps;
pub mod types;

pub use address::Address;
pub use entry::CatalogTable;
pub use hook::CatalogHook;
pub use objects::Column;
pub use plan::{ColumnChanges, plan};
pub use registry::Registry;
pub use serde_settings::FileSettings;
