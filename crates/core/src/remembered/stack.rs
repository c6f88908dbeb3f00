//! Segments from the oldest to the newest, as in a log-structured merge tree.
//!
//! A commit adds one segment, which takes in those before it that are not much larger. So there are
//! few segments, and each entry is written again only a few times, however many commits there are.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keepone_base::Result;
use keepone_commit::Session;
use keepone_runtime::{RecordBuffer, Runtime};
use serde::{Deserialize, Serialize};

use super::segment::{Segment, SegmentReader, SegmentWriter};
use super::{Digest, Entry, Millis, Update};

/// A segment is taken into the next one unless it has more than this many times its entries.
const GROWTH: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack(Vec<Segment>);

/// The entries that a run adds, by the first byte of their digest. A key has one at most.
pub struct NewEntries<'r> {
    by_first_byte: RecordBuffer<'r, u8, u8>,
    count: AtomicU64,
}

impl<'r> NewEntries<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        Self {
            by_first_byte: RecordBuffer::new(runtime),
            count: 0.into(),
        }
    }

    /// `bytes` are whole entries, in any order.
    pub fn add(&self, bytes: &[u8]) -> Result<()> {
        let mut entries: Vec<Entry> = Entry::read_all(bytes).collect();
        let count = entries.len() as u64;
        self.count.fetch_add(count, Relaxed);
        entries.sort_unstable_by_key(|entry| entry.key[0]);
        let mut piece = Vec::new();
        for entries in entries.chunk_by(|a, b| a.key[0] == b.key[0]) {
            piece.clear();
            for entry in entries {
                entry.write(&mut piece);
            }
            self.by_first_byte.add(entries[0].key[0], &piece)?;
        }
        Ok(())
    }

    /// Gives up all entries, some at a time, for another process to add.
    pub fn drain(self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for first_byte in self.by_first_byte.keys() {
            for piece in self.by_first_byte.take(first_byte).pieces() {
                each(&piece?)?;
            }
        }
        Ok(())
    }

    fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }
}

/// What it takes to write a segment.
pub struct Writing<'a> {
    pub session: &'a Session,
    pub now: Millis,
    /// The id of the last segment that was written.
    pub last_id: &'a mut u32,
    pub update: &'a mut Update,
}

impl Stack {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A key counts once for each segment that has it.
    pub fn entries(&self) -> u64 {
        self.0.iter().map(|segment| segment.entries).sum()
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Segment::name)
    }

    pub fn open(&self, session: &Session) -> Result<StackReader> {
        StackReader::open(session, &self.0)
    }

    /// Adds the entries on top.
    pub(super) fn push(&mut self, new: NewEntries, writing: &mut Writing) -> Result<()> {
        // Only from the bottom, since a newer segment may hide facts that have not expired.
        let has_expired = |segment: &&Segment| segment.last_expiry <= writing.now;
        let expired = self.0.iter().take_while(has_expired).count();
        let names = self.0.drain(..expired).map(|segment| segment.name());
        writing.update.removed.extend(names);

        let mut entries = new.count();
        if entries == 0 {
            return Ok(());
        }
        let mut first = self.0.len();
        while first > 0 && self.0[first - 1].entries <= GROWTH * entries {
            first -= 1;
            entries += self.0[first].entries;
        }
        self.merge_from(first, Some(new), writing)
    }

    /// The first segment that has an expired fact.
    pub(super) fn first_expired(&self, now: Millis) -> Option<usize> {
        self.0
            .iter()
            .position(|segment| segment.first_expiry <= now)
    }

    /// Leaves no expired fact in any file.
    pub(super) fn purge(&mut self, writing: &mut Writing) -> Result<()> {
        match self.first_expired(writing.now) {
            Some(first) => self.merge_from(first, None, writing),
            None => Ok(()),
        }
    }

    /// Replaces the segments from number `first` on by one, which also has the `new` entries.
    fn merge_from(
        &mut self,
        first: usize,
        new: Option<NewEntries>,
        writing: &mut Writing,
    ) -> Result<()> {
        let merged = self.0.split_off(first);
        let readers = StackReader::open(writing.session, &merged)?;
        *writing.last_id = writing.last_id.wrapping_add(1);
        let mut writer = SegmentWriter::new(*writing.last_id);
        readers.merge(new, |entry| {
            let facts = entry.facts(writing.now);
            // An entry without facts only hides older ones, and at the bottom there are none.
            if facts.is_empty() && first == 0 {
                return Ok(());
            }
            writer.add(&entry.key, &facts)
        })?;

        let update = &mut writing.update;
        update.removed.extend(merged.iter().map(Segment::name));
        if let Some((segment, bytes)) = writer.finish()? {
            update.added.insert(segment.name(), bytes);
            self.0.push(segment);
        }
        Ok(())
    }
}

/// Opened segments, the newest first.
pub struct StackReader(Vec<SegmentReader>);

impl StackReader {
    fn open(session: &Session, segments: &[Segment]) -> Result<Self> {
        let open = |segment| SegmentReader::open(session, segment);
        Ok(Self(
            segments.iter().rev().map(open).collect::<Result<_>>()?,
        ))
    }

    /// Gives `found` the newest entry of each of `keys` that has one, with the key's index. They must ascend.
    pub fn find(
        &self,
        keys: &[Digest],
        mut found: impl FnMut(usize, Entry) -> Result<()>,
    ) -> Result<()> {
        let mut is_found = vec![false; keys.len()];
        for segment in &self.0 {
            segment.find(keys, |index, entry| {
                if std::mem::replace(&mut is_found[index], true) {
                    return Ok(());
                }
                found(index, entry)
            })?;
        }
        Ok(())
    }

    /// Gives `each` the newest entry of every key.
    pub fn for_each(&self, each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.merge(None, each)
    }

    /// As [`Self::for_each`], in the order of the keys, with `new` entries on top. It holds a 256th
    /// of them at a time.
    fn merge(
        &self,
        new: Option<NewEntries>,
        mut each: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let mut cursors: Vec<_> = self.0.iter().map(SegmentReader::cursor).collect();
        let mut bytes = Vec::new();
        for first_byte in 0..=u8::MAX {
            bytes.clear();
            if let Some(new) = &new {
                for piece in new.by_first_byte.take(first_byte).pieces() {
                    bytes.extend_from_slice(&piece?);
                }
            }
            for cursor in &mut cursors {
                cursor.read_through(first_byte, &mut bytes)?;
            }
            // The sort is stable, so the newest entry of a key stays first.
            let mut entries: Vec<Entry> = Entry::read_all(&bytes).collect();
            entries.sort_by_key(|entry| u128::from_be_bytes(entry.key));
            entries.dedup_by_key(|entry| entry.key);
            for entry in entries {
                each(entry)?;
            }
        }
        Ok(())
    }
}
