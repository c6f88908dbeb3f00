use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use crate::{Error, Result};

/// One version of a file, read by ranges. It holds no descriptor between calls, so a run may keep
/// thousands.
pub trait Source: Send + Sync {
    /// The path or URL, for messages. It ends with the file's name.
    fn name(&self) -> &str;

    fn size(&self) -> u64;

    /// Whether each read waits for a server, so that few large reads beat many small ones.
    fn is_remote(&self) -> bool {
        false
    }

    /// Where an object store keeps it, so that the server can copy from it.
    fn object(&self) -> Option<ObjectVersion<'_>> {
        None
    }

    /// Exactly these bytes. A range outside the file is refused as damage, before any allocation.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;

    /// Several ranges at once, which a store may serve faster than one by one.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        ranges
            .iter()
            .map(|range| self.read(range.clone()))
            .collect()
    }

    /// The refusal that [`Source::read`] gives for a range outside the file.
    fn check_range(&self, range: &Range<u64>) -> Result<()> {
        if range.start <= range.end && range.end <= self.size() {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "{} is damaged or truncated: it points to bytes {range:?} but has {}",
            self.name(),
            self.size()
        )))
    }
}

/// One version of an object in a bucket.
pub struct ObjectVersion<'a> {
    /// Such as `s3://bucket`.
    pub origin: &'a str,
    pub path: &'a str,
    pub version: &'a str,
}

/// A file being written from start to end. It buffers small writes itself.
pub trait Sink: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Has the server append the start of a range of another file, if it can. `range` is not empty.
    fn copy_on_server(&mut self, _source: &dyn Source, range: Range<u64>) -> Result<CopyStep> {
        Ok(CopyStep::WriteFirst(range.end - range.start))
    }

    /// Appends a range of another file.
    fn copy(&mut self, source: &dyn Source, mut range: Range<u64>) -> Result<()> {
        source.check_range(&range)?;
        while !range.is_empty() {
            range.start += match self.copy_on_server(source, range.clone())? {
                CopyStep::Copied(size) => size,
                CopyStep::WriteFirst(size) => {
                    let size = size.min(largest_step(source));
                    self.write(&source.read(range.start..range.start + size)?)?;
                    size
                }
            };
        }
        Ok(())
    }
}

/// What became of the start of a range. The number of bytes is at least one, and within the range.
#[derive(Clone, Copy)]
pub enum CopyStep {
    Copied(u64),
    /// The server cannot copy so many bytes, which must be read and written.
    WriteFirst(u64),
}

impl CopyStep {
    /// The bytes by which the sink's file has grown.
    pub fn copied(self) -> u64 {
        match self {
            Self::Copied(size) => size,
            Self::WriteFirst(_) => 0,
        }
    }
}

/// Bytes that a streaming read or a copy takes at a time: they stay in the processor's cache.
const STEP: u64 = 512 << 10;
/// From a server, enough that the wait for an answer is short beside the transfer.
const REMOTE_STEP: u64 = 16 << 20;

fn largest_step(source: &dyn Source) -> u64 {
    if source.is_remote() {
        REMOTE_STEP
    } else {
        STEP
    }
}

/// A [`Source`] over bytes in memory.
pub struct MemorySource {
    name: String,
    bytes: Bytes,
}

impl MemorySource {
    pub fn shared(name: impl Into<String>, bytes: impl Into<Bytes>) -> Arc<dyn Source> {
        Arc::new(Self {
            name: name.into(),
            bytes: bytes.into(),
        })
    }
}

impl Source for MemorySource {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        Ok(self.bytes.slice(range.start as usize..range.end as usize))
    }
}

/// A [`Sink`] that collects its bytes.
#[derive(Default)]
pub struct MemorySink(pub Vec<u8>);

impl Sink for MemorySink {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Streams a range of a [`Source`]. [`Error::unreadable`] gets its errors back out of a decoder's.
pub struct SourceReader {
    source: Arc<dyn Source>,
    unread: Range<u64>,
    buffer: Bytes,
    /// It starts small, as many readers want only the first lines.
    step: u64,
}

impl SourceReader {
    pub fn new(source: Arc<dyn Source>, range: Range<u64>) -> Self {
        Self {
            source,
            unread: range,
            buffer: Bytes::new(),
            step: STEP,
        }
    }

    pub fn whole(source: Arc<dyn Source>) -> Self {
        let size = source.size();
        Self::new(source, 0..size)
    }
}

impl BufRead for SourceReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            let end = self
                .unread
                .end
                .min(self.unread.start.saturating_add(self.step));
            self.buffer = self.source.read(self.unread.start..end)?;
            self.unread.start = end;
            self.step = largest_step(self.source.as_ref()).min(self.step * 4);
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, count: usize) {
        self.buffer.advance(count);
    }
}

impl Read for SourceReader {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(target)?;
        self.consume(count);
        Ok(count)
    }
}
