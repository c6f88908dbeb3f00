//! Tables that a Hive Metastore describes, and keeping the metastore true as they change.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod buckets;
mod columns;
mod entry;
pub mod folder_name;
mod hook;
mod plan;
mod refusals;
mod registry;
mod serde_settings;
mod spark_schema;
mod statistics;
mod steps;
pub mod types;

pub use entry::CatalogTable;
pub use hook::CatalogHook;
pub use plan::{ColumnChanges, plan};
pub use registry::Registry;
pub use serde_settings::FileSettings;
