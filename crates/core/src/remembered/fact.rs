//! Facts about a key, and their bytes, which are a part of the state format.

use super::{Digest, Millis};
use crate::packing::{put_bytes, put_number, take_bytes, take_number};

/// Something that happened to a key, and that its stored rows do not show.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    /// The order values of the change.
    pub at: Vec<u8>,
    pub what: What,
    pub expires: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum What {
    Deleted,
    /// It was deleted by a key change, so its values live on under another key.
    MovedOut,
    /// A key change gave a row this key.
    MovedIn(Digest),
    /// Under `--scd2`, a row came that equalled the version before it.
    Repeated,
    /// The row has values from other changes than its own.
    Kept(Vec<KeptValue>),
}

/// Where one value of a row is from. Order values that are empty come before all others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeptValue {
    pub column: String,
    /// When this key got the value.
    pub entered: Vec<u8>,
    /// When it was written, which is earlier if it came with a key change.
    pub written: Vec<u8>,
    pub knowledge: Knowledge,
}

/// What the changes so far have said of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Knowledge {
    Given = 0,
    /// The change that has it has not come, and the row holds NULL.
    Awaited = 1,
    /// The source had no such column, as far as is known.
    LeftOut = 2,
}

impl Fact {
    /// All order values in it, to convert them.
    pub fn order_values(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let kept = match &mut self.what {
            What::Kept(values) => &mut values[..],
            _ => &mut [],
        };
        let stamps = kept
            .iter_mut()
            .flat_map(|value| [&mut value.entered, &mut value.written]);
        std::iter::once(&mut self.at).chain(stamps)
    }

    fn write(&self, out: &mut Vec<u8>) {
        put_number(out, self.expires);
        put_bytes(out, &self.at);
        match &self.what {
            What::Deleted => out.push(0),
            What::MovedOut => out.push(1),
            What::MovedIn(key) => {
                out.push(2);
                out.extend_from_slice(key);
            }
            What::Repeated => out.push(3),
            What::Kept(values) => {
                out.push(4);
                put_number(out, values.len() as u64);
                for value in values {
                    put_bytes(out, value.column.as_bytes());
                    put_bytes(out, &value.entered);
                    put_bytes(out, &value.written);
                    out.push(value.knowledge as u8);
                }
            }
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let expires = take_number(bytes)?;
        let at = take_bytes(bytes)?.to_vec();
        let what = match bytes.split_off_first()? {
            0 => What::Deleted,
            1 => What::MovedOut,
            2 => What::MovedIn(take_digest(bytes)?),
            3 => What::Repeated,
            4 => {
                let values = (0..take_number(bytes)?).map(|_| KeptValue::take(bytes));
                What::Kept(values.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(Self { at, what, expires })
    }
}

impl KeptValue {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let kinds = [Knowledge::Given, Knowledge::Awaited, Knowledge::LeftOut];
        Some(Self {
            column: String::from_utf8(take_bytes(bytes)?.to_vec()).ok()?,
            entered: take_bytes(bytes)?.to_vec(),
            written: take_bytes(bytes)?.to_vec(),
            knowledge: *kinds.get(usize::from(*bytes.split_off_first()?))?,
        })
    }
}

fn take_digest(bytes: &mut &[u8]) -> Option<Digest> {
    bytes.split_off(..size_of::<Digest>())?.try_into().ok()
}

/// All facts of one key, as they are stored. An entry hides older ones of its key, even if it has no fact.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: Digest,
    body: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Appends the entry of a key with these facts.
    pub fn write_new(key: &Digest, facts: &[Fact], out: &mut Vec<u8>) {
        let mut body = Vec::new();
        for fact in facts {
            fact.write(&mut body);
        }
        let body = &body;
        Entry { key: *key, body }.write(out);
    }

    pub fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key);
        put_bytes(out, self.body);
    }

    /// Takes one off the front of bytes whose checksum held.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(Self {
            key: take_digest(bytes)?,
            body: take_bytes(bytes)?,
        })
    }

    pub fn read_all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take(&mut bytes))
    }

    /// Its facts that have not expired.
    pub fn facts(self, now: Millis) -> Vec<Fact> {
        let mut body = self.body;
        let all = std::iter::from_fn(|| Fact::take(&mut body));
        all.filter(|fact| fact.expires > now).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_an_entry_never_change() {
        let kept = KeptValue {
            column: "c".to_owned(),
            entered: vec![7],
            written: Vec::new(),
            knowledge: Knowledge::Awaited,
        };
        let facts = [(What::Deleted, 300), (What::Kept(vec![kept]), 5)].map(|(what, expires)| {
            let at = vec![9];
            Fact { at, what, expires }
        });
        let mut bytes = Vec::new();
        Entry::write_new(&[1; 16], &facts, &mut bytes);
        let body = [16, 172, 2, 1, 9, 0, 5, 1, 9, 4, 1, 1, b'c', 1, 7, 0, 1];
        assert_eq!(bytes, [&[1; 16][..], &body].concat());

        let entry = Entry::take(&mut &bytes[..]).unwrap();
        assert_eq!(entry.facts(4), facts);
        assert_eq!(entry.facts(5), facts[..1]);
    }
}
