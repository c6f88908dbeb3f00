//! Numbers, truth values, text and bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use keepone_values::{Meaning, cast_exact, quoted};

use super::encoding::{Cells, Target, each, texts};
use super::scanner::{Scanned, text_of, unquoted};
use super::times;
use crate::bytes::is_binary;
use crate::reader::Converted;

/// Values that spell the type `own`.
pub fn spelled(cells: &Cells, own: &DataType, to: Target) -> Converted {
    if own.is_integer() {
        return to.take(Arc::new(Int64Array::from(each(cells, integer)?)));
    }
    if *own == DataType::Utf8 && is_bytes(to) {
        each(cells, |cell| -> Scanned<()> {
            Err(format!(
                "{cell} is text, which may spell other bytes than its own: set binary.handling.mode=bytes in the connector"
            ))
        })?;
    }
    from_text(texts(cells, text_of)?, own, to)
}

/// A UUID is stored as bytes, but feeds write it as text.
pub fn is_bytes(to: Target) -> bool {
    is_binary(to.data_type()) && Meaning::of(to.field) != Meaning::Uuid
}

/// For text that spells the type `own`. A column of text takes it as it is.
pub fn from_text(texts: ArrayRef, own: &DataType, to: Target) -> Converted {
    if own.is_temporal() {
        return times::from_text(&texts, own, to);
    }
    if *own == DataType::Boolean && !to.is_text() {
        return to.take(cast_exact(&texts, own)?);
    }
    to.take(texts)
}

pub fn integer(value: &str) -> Scanned<i64> {
    let parsed = unquoted(value).parse();
    parsed.map_err(|_| format!("{} is not an integer", quoted(value)))
}

pub fn from_base64(cells: &Cells) -> Converted {
    let values = each(cells, |cell| {
        let mut bytes = Vec::new();
        base64_into(cell, &mut bytes).map(|()| bytes)
    })?;
    Ok(Arc::new(BinaryArray::from_iter(values)))
}

/// Replaces `bytes` by those of a string, in either alphabet that Debezium writes.
pub fn base64_into(value: &str, bytes: &mut Vec<u8>) -> Scanned<()> {
    let text = text_of(value)?;
    let mut decodes = |alphabet: &base64::engine::GeneralPurpose| {
        bytes.clear();
        alphabet.decode_vec(text.as_bytes(), bytes).is_ok()
    };
    if value.starts_with('"') && (decodes(&BASE64_STANDARD) || decodes(&BASE64_URL_SAFE)) {
        return Ok(());
    }
    Err(format!("{} is not Base64", quoted(&text)))
}
