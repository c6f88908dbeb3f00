//! Scanning: reading stored keys, and making candidates of the rows that may share one with another.
//!
//! A hash, a filter or a block's statistics only ever rule a match out. Whether two keys are equal
//! is decided later, from their exact bytes.

pub mod buckets;
mod duplicates;
mod filter;
mod matches;
mod scanner;

pub use duplicates::DuplicateScan;
pub use filter::RowFilter;
pub use matches::{BatchKeys, ScanTargets};
pub use scanner::{RowDrops, ScanTotals, Scanner};
