//! Cuts a file of JSON into records, without parsing them.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Place, Result, Source};
use memchr::{memchr, memchr_iter};

use crate::packed::{Packed, Stream};

/// A plain file of lines is read in parts of this size.
const PART_BYTES: u64 = 32 << 20;
/// Small enough to stay in the processor's cache while it is searched.
const LOCAL_READ_BYTES: usize = 256 << 10;
const REMOTE_READ_BYTES: usize = 4 << 20;
const MAX_RECORD_BYTES: usize = 64 << 20;
const HEAD_BYTES: u64 = 128 << 10;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct RecordFile {
    source: Arc<dyn Source>,
    packed: Packed,
    /// Whether each record has a line. Otherwise they are indented, in an array, or run together.
    has_lines: bool,
}

/// The records that start in one part of a file.
pub struct Frames<'f> {
    file: &'f RecordFile,
    /// For a file that cannot be read from any offset.
    stream: Option<Stream>,
    /// What is read and not yet given, from `start` on.
    bytes: Bytes,
    start: usize,
    /// The offset of `start` in the unpacked file.
    offset: u64,
    end_of_part: u64,
    has_ended: bool,
}

/// A record's text, or what should be one.
pub struct Frame<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
}

impl RecordFile {
    /// `packed` is `source` as UTF-8.
    pub fn open(source: Arc<dyn Source>, packed: Packed) -> Result<Self> {
        let has_lines = has_lines(&packed.head(HEAD_BYTES)?);
        Ok(Self {
            source,
            packed,
            has_lines,
        })
    }

    pub fn name(&self) -> &str {
        self.packed.name()
    }

    pub fn is_transcoded(&self) -> bool {
        self.packed.is_transcoded()
    }

    pub fn parts(&self) -> usize {
        match self.packed.plain_size() {
            Some(size) if self.has_lines => (size / PART_BYTES).max(1) as usize,
            _ => 1,
        }
    }

    fn range_of(&self, part: usize) -> Range<u64> {
        let start = part as u64 * PART_BYTES;
        if part + 1 == self.parts() {
            return start..u64::MAX;
        }
        start..start + PART_BYTES
    }

    pub fn frames(&self, part: usize) -> Result<Frames<'_>> {
        let range = self.range_of(part);
        let is_plain = self.packed.plain_size().is_some();
        let mut frames = Frames {
            file: self,
            stream: (!is_plain)
                .then(|| self.packed.stream(0..u64::MAX))
                .transpose()?,
            bytes: Bytes::new(),
            start: 0,
            offset: range.start.saturating_sub(1),
            end_of_part: range.end,
            has_ended: false,
        };
        if part > 0 {
            // That line started in an earlier part.
            let length = frames.record_length()?;
            frames.advance(length);
        }
        Ok(frames)
    }

    /// Lines are counted only when there is something to report.
    pub fn lines(&self) -> Result<LineCounter<'_>> {
        Ok(LineCounter {
            packed: &self.packed,
            stream: self.packed.stream(0..u64::MAX)?,
            offset: 0,
            line: 1,
        })
    }

    /// Puts the line of the record at `offset` before a message.
    pub fn placed(&self, offset: u64, error: Error) -> Error {
        match self.lines().and_then(|mut lines| lines.line_at(offset)) {
            Ok(line) => error.at_place(&Place::file(self.name()).line(line)),
            Err(unreadable) => unreadable,
        }
    }
}

impl Frames<'_> {
    pub fn next(&mut self) -> Result<Option<Frame<'_>>> {
        while self.offset < self.end_of_part {
            let filler = self.filler();
            if filler > 0 {
                self.advance(filler);
                continue;
            }
            let length = self.record_length()?;
            if length == 0 && self.has_ended && self.rest().is_empty() {
                break;
            }
            // Finding the length may have read on, and brought filler.
            if self.filler() == 0 {
                let (offset, start) = (self.offset, self.start);
                self.advance(length);
                let bytes = &self.bytes[start..start + length];
                return Ok(Some(Frame { offset, bytes }));
            }
        }
        Ok(None)
    }

    fn rest(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    fn advance(&mut self, length: usize) {
        self.start += length;
        self.offset += length as u64;
    }

    /// The length of what is next, if it may stand between records. An indented line is not passed
    /// into, as it belongs to the part in which it starts.
    fn filler(&self) -> usize {
        match self.rest() {
            [b'\n', ..] => 1,
            _ if self.file.has_lines => 0,
            [b' ' | b'\t' | b'\r' | b',' | b'[' | b']', ..] => 1,
            rest if rest.starts_with(BOM) => BOM.len(),
            _ => 0,
        }
    }

    /// Reads on until the next record is whole.
    fn record_length(&mut self) -> Result<usize> {
        loop {
            let length = if self.file.has_lines {
                memchr(b'\n', self.rest())
            } else if self.filler() > 0 {
                Some(0)
            } else {
                value_length(self.rest())
            };
            match length {
                Some(length) => return Ok(length),
                None if self.has_ended => return Ok(self.rest().len()),
                None => self.read_on()?,
            }
        }
    }

    fn read_on(&mut self) -> Result<()> {
        let held = self.rest().len();
        if held > MAX_RECORD_BYTES {
            let fault = format!("a record is longer than {} MiB", MAX_RECORD_BYTES >> 20);
            return Err(self.file.placed(self.offset, Error::refused(fault)));
        }
        let source = &self.file.source;
        let step = if source.is_remote() {
            REMOTE_READ_BYTES
        } else {
            LOCAL_READ_BYTES
        };
        let wanted = held + held.max(step);
        self.bytes = match &mut self.stream {
            // Reading the start of one record again costs less than copying all the others.
            None => source.read(self.offset..source.size().min(self.offset + wanted as u64))?,
            Some(stream) => {
                let mut bytes = Vec::with_capacity(wanted);
                bytes.extend_from_slice(&self.bytes[self.start..]);
                let read = stream.take((wanted - held) as u64).read_to_end(&mut bytes);
                read.map_err(|error| self.file.packed.unreadable(&error))?;
                bytes.into()
            }
        };
        self.start = 0;
        self.has_ended = self.bytes.len() < wanted;
        Ok(())
    }
}

/// Without the spaces around it, or the mark that each of several joined files starts with.
pub fn trimmed(record: &[u8]) -> &[u8] {
    record.strip_prefix(BOM).unwrap_or(record).trim_ascii()
}

/// Judges by the first record. One that is damaged, or very long, is taken for a line.
fn has_lines(head: &[u8]) -> bool {
    let mut head = trimmed(head);
    while let Some(rest) = head.strip_prefix(b"null") {
        head = rest.trim_ascii_start();
    }
    let (first_line, below) = head.split_at(memchr(b'\n', head).unwrap_or(head.len()));
    if matches!(first_line.trim_ascii(), b"{" | b"[" | b"[]") {
        return false;
    }
    if let Some(items) = first_line.strip_prefix(b"[") {
        return !items.trim_ascii_start().starts_with(b"{");
    }
    match value_length(first_line) {
        Some(length) if first_line.starts_with(b"{") => {
            first_line[length..].trim_ascii().is_empty()
        }
        _ => !(first_line.starts_with(b"{") && matches!(below, [b'\n', b' ' | b'\t', ..])),
    }
}

/// The length of the value at the start, by its brackets. `None` if it may go on.
fn value_length(bytes: &[u8]) -> Option<usize> {
    if *bytes.first()? != b'{' {
        let ends_word = |byte: &u8| b"{,]\r\n".contains(byte);
        return bytes.iter().position(ends_word);
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at + 1),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Gives the lines of ascending offsets, in one pass over the file.
pub struct LineCounter<'f> {
    packed: &'f Packed,
    stream: Stream,
    offset: u64,
    line: u64,
}

impl LineCounter<'_> {
    pub fn line_at(&mut self, offset: u64) -> Result<u64> {
        let mut bytes = Vec::new();
        while self.offset < offset {
            let step = (offset - self.offset).min(LOCAL_READ_BYTES as u64);
            bytes.clear();
            let read = self.stream.by_ref().take(step).read_to_end(&mut bytes);
            read.map_err(|error| self.packed.unreadable(&error))?;
            self.line += memchr_iter(b'\n', &bytes).count() as u64;
            self.offset += step;
        }
        Ok(self.line)
    }
}
