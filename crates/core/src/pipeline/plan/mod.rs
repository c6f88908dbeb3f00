//! The plan: all that a command has settled before it reads any row.

mod batch_files;
mod batch_paths;
mod derivation;
mod expressions;
mod feed;
mod footers;
pub mod landing;
mod listed;
mod mapped_rows;
mod mapping;
mod merge;
mod new_columns;
mod request;
mod staging_table;
mod value;

pub use batch_files::BatchFiles;
pub use batch_paths::{REJECTS_EXTENSION, REJECTS_PREFIX};
pub use expressions::Expressions;
pub use footers::Footers;
pub use listed::ListedTable;
pub use mapped_rows::MappedRows;
pub use mapping::BatchMapping;
pub use merge::PlannedMerge;
pub use request::{MergeRequest, check_options};
pub use value::{Fields, MergePlan, Operation, Plan, Work};
