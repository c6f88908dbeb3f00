//! Writes files: what to do with each column chunk, and how to encode one afresh.

mod bloom;
mod chunk;
mod edits;
mod encoder;
mod interleave;
mod layout;
mod output;
mod rewrite;
mod sources;
mod style;
mod writer;

pub use bloom::Bloom;
pub use chunk::{NewChunk, ReadyChunk};
pub use edits::{Change, LeafEdits};
pub use layout::ParquetLayout;
