//! Writing: from stored values up to streams, stripes and a file's tail.

mod assemble;
mod bloom;
mod declare;
mod edit;
mod encoder;
mod interleave;
mod layout;
mod metadata;
mod output;
mod runs;
mod store;
mod strings;
mod widen;
mod writer;

pub use self::layout::OrcLayout;
