//! Writing into a bucketed table.
//!
//! Hive takes each bucket for one file: it samples only the first, and on MapReduce it counts them.
//! Spark relies on a bucket's order only where it is one file. So new rows join the last file of their
//! bucket (`insertion.rs`), at their place in its order if it has one (`sort.rs`, `interleave.rs`).
//! An update that changes a row's place becomes a drop and a new row first (`relocate.rs`). At the
//! end, buckets without rows get an empty file (`empty.rs`).

mod empty;
mod insertion;
mod interleave;
mod relocate;
mod sort;

pub use empty::keep_a_file_per_bucket;
pub use insertion::{BucketInsertion, BucketInsertions, split_by_bucket};
pub use interleave::{StoredOrder, merge_sorted_files};
