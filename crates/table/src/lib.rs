//! The table as it is stored: folders, partitions, columns and files.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod buckets;
pub mod columns;
mod declared;
mod description;
mod file_opener;
mod folders;
mod ids;
mod listing;
mod open;
mod options;
mod partition_tree;
pub mod partition_value;
mod partitions;
pub mod refusals;
mod reopen;
mod sample;
mod session;
mod stored_rows;
mod unite;
mod window;

pub use buckets::Buckets;
pub use columns::Columns;
pub use description::{Description, as_arrow_schema};
pub use ids::{BlockId, ColumnId, FileId, Partition, PartitionId, Position, ScopeId};
pub use keepone_catalog::folder_name;
pub use listing::{StoredFile, TableListing};
pub use open::OpenTable;
pub use options::TableOptions;
pub use partitions::{Partitions, key_levels, untyped_as_text};
pub use reopen::Opened;
pub use sample::Hint;
pub use session::{open_existing_session, open_session};
pub use stored_rows::{ReadFor, ScanContext, StoredBlock};
pub use window::PartitionWindow;
