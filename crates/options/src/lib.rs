//! The options of keepone's commands.
//!
//! Each option is one field of a struct, declared once with [`options!`]. The command's flag, its
//! help, the Python keyword and the pinned setting all follow from that declaration.
//!
//! Programs use these types through `keepone-core`, which also declares the options of a table.

mod arrow_rows;
mod batch;
mod buckets;
pub mod declaration;
mod dedupe;
mod delete;
pub mod expression;
mod ingest;
mod merge;
mod order_term;
mod row_limit;
mod rule;
mod set;
pub mod settings;
mod snapshot_format;
mod stream;
pub mod syntax;
mod table_format;
mod window;

pub use batch::{Batch, BatchSource};
pub use buckets::{BUCKETINGS, BucketLayout, Bucketing, SortColumn};
pub use dedupe::Dedupe;
pub use delete::Delete;
pub use ingest::Ingest;
pub use keepone_batch::BatchFormat;
pub use keepone_values::DateOrder;
pub use merge::{DERIVATION, Merge, MissingColumns, SHAPING};
pub use order_term::OrderTerm;
pub use row_limit::{RowLimit, RowsOrPercent};
pub use rule::{Keep, NullKeys, Rule, WHICH_ROW_STAYS};
pub use set::Set;
pub use snapshot_format::{SnapshotFormat, SnapshotFormatList};
pub use stream::Spooled;
pub use table_format::{FolderStyle, TableFormat};
pub use window::{Reach, Window};
