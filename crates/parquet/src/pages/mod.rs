//! Column chunks and their pages, as stored.

mod chunk;
mod codec;
mod cursor;
mod decode;
mod encode;
mod encodings;
mod rle;
mod walk;

pub use chunk::Chunk;
pub use codec::Codec;
pub use cursor::Cursor;
pub use decode::Stream;
pub use encode::{Page, PageFormat, Piece, Reuse};
pub use walk::{FIRST_READ, StoredPage, Walk};

use crate::metadata::ids::encoding;

pub fn is_dictionary_encoding(id: i32) -> bool {
    matches!(id, encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY)
}
