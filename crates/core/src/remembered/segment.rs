//! An immutable state file of entries, sorted by their key's digest.
//!
//! Entries come in pages. After the last page comes the fence, which has for each page the first
//! eight bytes of its first digest and the offset of its end. So a look-up reads the fence and one
//! page. Each page, and the fence, ends with a checksum that also covers its place.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Result, Source};
use keepone_commit::Session;
use keepone_options::Spooled;
use keepone_runtime::SpillFile;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Digest, Entry, Fact, Millis};

const PAGE_BYTES: usize = 4 << 10;
const CHECKSUM: usize = 8;
const FENCE_POST: usize = 16;
/// About a megabyte.
const PAGES_AT_ONCE: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    id: u32,
    pub entries: u64,
    fence_start: u64,
    /// When the first of its facts expires, and when the last.
    pub first_expiry: Millis,
    pub last_expiry: Millis,
}

impl Segment {
    /// Its name among the table's state files.
    pub fn name(&self) -> String {
        format!("remembered/{:08x}", self.id)
    }

    fn checksum(&self, start: u64, bytes: &[u8]) -> [u8; CHECKSUM] {
        let seed = u64::from(self.id).wrapping_add(start << 32);
        XxHash3_64::oneshot_with_seed(seed, bytes).to_le_bytes()
    }
}

fn prefix(key: &Digest) -> u64 {
    u64::from_be_bytes(*key.first_chunk().expect("a digest has 16 bytes"))
}

/// Writes a segment into a temporary file, from which the commit takes it.
pub struct SegmentWriter {
    segment: Segment,
    file: SpillFile,
    page: Vec<u8>,
    last_prefix: u64,
    fence: Vec<u8>,
}

impl SegmentWriter {
    /// No other segment of the table may have this `id`.
    pub fn new(id: u32) -> Self {
        Self {
            segment: Segment {
                id,
                entries: 0,
                fence_start: 0,
                first_expiry: Millis::MAX,
                last_expiry: 0,
            },
            file: SpillFile::default(),
            page: Vec::new(),
            last_prefix: 0,
            fence: Vec::new(),
        }
    }

    /// Keys must ascend.
    pub fn add(&mut self, key: &Digest, facts: &[Fact]) -> Result<()> {
        // Keys that the fence cannot tell apart share a page.
        if self.page.len() >= PAGE_BYTES && prefix(key) != self.last_prefix {
            self.end_page()?;
        }
        if self.page.is_empty() {
            self.fence.extend(prefix(key).to_le_bytes());
        }
        self.last_prefix = prefix(key);
        Entry::write_new(key, facts, &mut self.page);

        let segment = &mut self.segment;
        segment.entries += 1;
        for fact in facts {
            segment.first_expiry = segment.first_expiry.min(fact.expires);
            segment.last_expiry = segment.last_expiry.max(fact.expires);
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let page = std::mem::take(&mut self.page);
        self.append_with_checksum(page)?;
        self.fence.extend(self.file.size().to_le_bytes());
        Ok(())
    }

    fn append_with_checksum(&self, mut bytes: Vec<u8>) -> Result<()> {
        bytes.extend(self.segment.checksum(self.file.size(), &bytes));
        self.file.append(&bytes).map(drop)
    }

    /// `None` if it got no entry.
    pub fn finish(mut self) -> Result<Option<(Segment, Arc<dyn Source>)>> {
        if self.page.is_empty() {
            return Ok(None);
        }
        self.end_page()?;
        self.segment.fence_start = self.file.size();
        let fence = std::mem::take(&mut self.fence);
        self.append_with_checksum(fence)?;
        let bytes = Spooled {
            name: self.segment.name(),
            file: self.file,
        };
        Ok(Some((self.segment, Arc::new(bytes))))
    }
}

pub struct SegmentReader {
    segment: Segment,
    source: Arc<dyn Source>,
    fence: Bytes,
}

impl SegmentReader {
    pub fn open(session: &Session, segment: &Segment) -> Result<Self> {
        let name = segment.name();
        let source = session.open_state_file(&name)?;
        let mut reader = Self {
            segment: segment.clone(),
            source: source.ok_or_else(|| damaged(&name))?,
            fence: Bytes::new(),
        };
        let fence = segment.fence_start..reader.source.size();
        if fence.is_empty() {
            return Err(damaged(reader.source.name()));
        }
        reader.fence = reader.checked(segment.fence_start, reader.source.read(fence)?)?;
        Ok(reader)
    }

    /// The bytes without their checksum.
    fn checked(&self, start: u64, bytes: Bytes) -> Result<Bytes> {
        match bytes.split_last_chunk() {
            Some((content, checksum)) if *checksum == self.segment.checksum(start, content) => {
                Ok(bytes.slice_ref(content))
            }
            _ => Err(damaged(self.source.name())),
        }
    }

    fn posts(&self) -> &[[u8; FENCE_POST]] {
        self.fence.as_chunks().0
    }

    fn range_of(&self, page: usize) -> Range<u64> {
        let end_of = |page: usize| (u128::from_le_bytes(self.posts()[page]) >> 64) as u64;
        page.checked_sub(1).map_or(0, end_of)..end_of(page)
    }

    /// The one page that may have this key.
    fn page_of(&self, key: &Digest) -> Option<usize> {
        let starts_before =
            |post: &[u8; FENCE_POST]| u128::from_le_bytes(*post) as u64 <= prefix(key);
        self.posts().partition_point(starts_before).checked_sub(1)
    }

    fn read_pages(&self, pages: impl Iterator<Item = usize>) -> Result<Vec<Bytes>> {
        let ranges: Vec<Range<u64>> = pages.map(|page| self.range_of(page)).collect();
        let read = self.source.read_ranges(&ranges)?;
        let check = |(range, bytes): (&Range<u64>, Bytes)| self.checked(range.start, bytes);
        ranges.iter().zip(read).map(check).collect()
    }

    /// Gives `found` each entry whose key is among `keys`, which ascend, with that key's index.
    pub fn find(
        &self,
        keys: &[Digest],
        mut found: impl FnMut(usize, Entry) -> Result<()>,
    ) -> Result<()> {
        let mut pages: Vec<usize> = keys.iter().filter_map(|key| self.page_of(key)).collect();
        pages.dedup();
        let mut next = 0;
        for pages in pages.chunks(PAGES_AT_ONCE) {
            for page in self.read_pages(pages.iter().copied())? {
                for entry in Entry::read_all(&page) {
                    while keys.get(next).is_some_and(|key| *key < entry.key) {
                        next += 1;
                    }
                    if keys.get(next) == Some(&entry.key) {
                        found(next, entry)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads all entries in their order.
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor {
            reader: self,
            next_page: 0,
            unread: Bytes::new(),
        }
    }
}

pub struct Cursor<'a> {
    reader: &'a SegmentReader,
    next_page: usize,
    unread: Bytes,
}

impl Cursor<'_> {
    /// Appends to `out` the next entries, as far as their digests start with at most this byte.
    pub fn read_through(&mut self, first_byte: u8, out: &mut Vec<u8>) -> Result<()> {
        loop {
            let mut rest = &self.unread[..];
            while rest.first().is_some_and(|&byte| byte <= first_byte) {
                Entry::take(&mut rest).ok_or_else(|| damaged(self.reader.source.name()))?;
            }
            let taken = self.unread.len() - rest.len();
            out.extend_from_slice(&self.unread.split_to(taken));

            let pages = self.reader.posts().len();
            if !self.unread.is_empty() || self.next_page == pages {
                return Ok(());
            }
            let next = self.next_page..pages.min(self.next_page + PAGES_AT_ONCE);
            self.next_page = next.end;
            self.unread = self.reader.read_pages(next)?.concat().into();
        }
    }
}

fn damaged(file: &str) -> Error {
    Error::refused(format_args!(
        "the remembered deletes in {file} are damaged; restore that file from a backup, or forget \
         them all with `keepone set --unset remember-deletes`"
    ))
    .in_file(file)
}
