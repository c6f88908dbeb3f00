//! Avro's object container, as far as manifests need it.
//!
//! Iceberg's readers go by ids in the schema's JSON, which must therefore be written as it is.

use serde_json::Value as Json;
use twox_hash::XxHash3_128;

const MAGIC: &[u8] = b"Obj\x01";

/// Encodes records, field after field.
#[derive(Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    /// An `int` or a `long`: zigzag, seven bits to a byte.
    pub fn long(&mut self, number: i64) {
        let mut bits = ((number << 1) ^ (number >> 63)) as u64;
        while bits >= 0x80 {
            self.0.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.0.push(bits as u8);
    }

    pub fn count(&mut self, count: u64) {
        self.long(i64::try_from(count).unwrap_or(i64::MAX));
    }

    pub fn boolean(&mut self, value: bool) {
        self.0.push(value.into());
    }

    /// A `string` or `bytes`.
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.count(bytes.as_ref().len() as u64);
        self.fixed(bytes.as_ref());
    }

    pub fn fixed(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// A union of `null` and one other type.
    pub fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// An `array` or a `map`, in one block.
    pub fn items<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        if !items.is_empty() {
            self.count(items.len() as u64);
        }
        for item in items {
            write(self, item);
        }
        self.long(0);
    }

    /// A file of the `records` that were encoded. The same records give the same bytes.
    pub fn into_file(
        self,
        records: usize,
        schema: &Json,
        properties: &[(&str, String)],
    ) -> Vec<u8> {
        let marker = XxHash3_128::oneshot(&self.0).to_le_bytes();
        let mut header = vec![
            ("avro.schema", schema.to_string()),
            ("avro.codec", "null".to_owned()),
        ];
        header.extend_from_slice(properties);

        let mut file = Self::default();
        file.fixed(MAGIC);
        file.items(&header, |file, (key, value)| {
            file.bytes(key);
            file.bytes(value);
        });
        file.fixed(&marker);
        if records > 0 {
            file.count(records as u64);
            file.bytes(&self.0);
            file.fixed(&marker);
        }
        file.0
    }
}
