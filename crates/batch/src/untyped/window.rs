//! A stretch of a file's text that moves forward, for parsers that want whole records in memory.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use keepone_base::{Error, Place, Result};

use crate::packed::{Packed, Stream};

/// The longest row of CSV or JSON.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
pub const BOM: &str = "\u{feff}";
const READ_BYTES: usize = 256 << 10;
/// So much is looked at to tell text from other bytes.
const HEAD_BYTES: usize = 4096;

pub struct Window<'a> {
    packed: &'a Packed,
    stream: Stream,
    text: String,
    /// Where the unread part of `text` starts, and that place's offset in the unpacked file.
    start: usize,
    offset: u64,
    /// What was read past `text`: the start of a character, or bytes that are none.
    undecoded: Vec<u8>,
    ended: bool,
    /// Counts the lines up to `offset`, for a reader that asks for that.
    pub lines: Option<LineCount>,
}

/// The line at some place in a text. LF, CRLF and a lone CR each end one.
#[derive(Clone, Copy)]
pub struct LineCount {
    pub line: u64,
    previous: u8,
}

impl LineCount {
    pub const START: Self = Self {
        line: 1,
        previous: 0,
    };

    pub fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
            self.previous = byte;
        }
    }

    /// Goes on through a range of a file's unpacked bytes.
    pub fn pass_range(&mut self, packed: &Packed, range: Range<u64>) -> Result<()> {
        let mut stream = BufReader::new(packed.stream(range)?);
        while let bytes @ [_, ..] = stream
            .fill_buf()
            .map_err(|error| packed.unreadable(&error))?
        {
            self.pass(bytes);
            stream.consume(stream.buffer().len());
        }
        Ok(())
    }
}

impl<'a> Window<'a> {
    pub fn open(packed: &'a Packed, range: Range<u64>) -> Result<Self> {
        let (offset, stream) = (range.start, packed.stream(range)?);
        let mut window = Self {
            packed,
            stream,
            text: String::new(),
            start: 0,
            offset,
            undecoded: Vec::new(),
            ended: false,
            lines: None,
        };
        window.extend()?;
        if offset == 0 && window.rest().starts_with(BOM) {
            window.advance(BOM.len());
        }
        Ok(window)
    }

    pub fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether nothing follows `rest`.
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// The text from `offset` up to `rest`, which must have been passed since the window was extended.
    pub fn behind(&self, offset: u64) -> &str {
        &self.text[self.start - (self.offset - offset) as usize..self.start]
    }

    pub fn advance(&mut self, length: usize) {
        if let Some(lines) = &mut self.lines {
            lines.pass(&self.text.as_bytes()[self.start..][..length]);
        }
        self.start += length;
        self.offset += length as u64;
    }

    /// Reads on, for a parser that found no whole record in `rest`.
    pub fn extend(&mut self) -> Result<()> {
        self.text.drain(..std::mem::take(&mut self.start));
        let held = self.text.len();
        if held > MAX_RECORD_BYTES {
            let limit = MAX_RECORD_BYTES >> 20;
            return Err(self.refusal(
                0,
                format_args!("a row is longer than {limit} MiB: is a quote or bracket left open?"),
            ));
        }
        let wanted = held.min(MAX_RECORD_BYTES - held).max(READ_BYTES);
        let read = self
            .stream
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.undecoded);
        self.ended = read.map_err(|error| self.packed.unreadable(&error))? < wanted;
        let valid = match str::from_utf8(&self.undecoded) {
            Ok(all) => all,
            Err(_) => self
                .undecoded
                .utf8_chunks()
                .next()
                .map_or("", |chunk| chunk.valid()),
        };
        // Transcoding marks what it cannot read with the replacement character.
        let replaced = self
            .packed
            .is_transcoded()
            .then(|| valid.find(char::REPLACEMENT_CHARACTER))
            .flatten();
        self.text.push_str(valid);
        self.undecoded.drain(..self.text.len() - held);
        let stuck = self.undecoded.len() > if self.ended { 0 } else { 3 };
        match replaced
            .map(|at| held + at)
            .or(stuck.then_some(self.text.len()))
        {
            None => Ok(()),
            Some(at) => Err(self.refusal(at, self.wrong_encoding())),
        }
    }

    pub fn wrong_encoding(&self) -> String {
        let held = self.text.as_bytes().iter().chain(&self.undecoded);
        let head: Vec<u8> = held.take(HEAD_BYTES).copied().collect();
        if !self.packed.is_transcoded() && !may_be_text(&head) {
            return "the file is damaged, or is no text in UTF-8 or any other encoding".to_owned();
        }
        let is_cut =
            str::from_utf8(&self.undecoded).is_err_and(|error| error.error_len().is_none());
        if self.ended && is_cut && !self.text.is_ascii() {
            return "the file ends inside a character: it is truncated".to_owned();
        }
        let assumed = if self.packed.is_transcoded() {
            "valid in its encoding"
        } else {
            "UTF-8"
        };
        format!(
            "the text is not {assumed}: give --batch-encoding, such as windows-1252 or utf-16le"
        )
    }

    /// For a fault so many bytes into `rest`.
    pub fn refusal(&self, at: usize, fault: impl Display) -> Error {
        match line_at(self.packed, self.offset + at as u64) {
            Ok(line) => Error::refused(fault).at_place(&Place::file(self.packed.name()).line(line)),
            Err(error) => error,
        }
    }
}

/// Lines are counted only when there is something to report.
pub fn line_at(packed: &Packed, offset: u64) -> Result<u64> {
    let mut lines = LineCount::START;
    lines.pass_range(packed, 0..offset)?;
    Ok(lines.line)
}

/// Whether some encoding may make text of these bytes. In UTF-16 every other byte of a line break is
/// NUL. Any other encoding has no control characters but those that lay out or separate.
fn may_be_text(bytes: &[u8]) -> bool {
    let is_utf16 = [b"\n\0", b"\0\n"]
        .iter()
        .any(|end| bytes.as_chunks::<2>().0.contains(end))
        && !bytes.windows(4).any(|four| four == [0; 4])
        && bytes.iter().filter(|&&byte| byte == 0).count() * 8 > bytes.len();
    let is_control = |byte: &u8| matches!(byte, 0 | 4..=8 | 0x0E..=0x19);
    is_utf16 || !bytes.iter().any(is_control)
}
