//! Keys and order values: how they compare, hash, and rule stored rows out.

mod comparable;
mod filter;
mod hash;
mod order;
pub mod portable;
mod ranges;
mod spec;
mod text_order;
mod versions;

pub use comparable::{Encoded, Encoder};
pub use filter::KeyFilter;
pub use hash::{hash_rows, mix_scope};
pub use order::{Comparison, OrderSpec, OrderValues};
pub use ranges::KeyRanges;
pub use spec::{KeySpec, unpadded};
pub use versions::VersionSpec;
