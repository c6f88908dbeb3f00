//! The rows that a run has set aside, as lines of JSON in a temporary file, until it is sure to commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use keepone_base::{Error, Result, lock};
use keepone_batch::Originals;
use keepone_runtime::SpillFile;
use serde::{Deserialize, Serialize};

use super::sift::BadRow;
use crate::pipeline::candidates::ChunkId;

/// Lines go to the temporary file once they have about this many bytes.
const PIECE_BYTES: usize = 1 << 20;

/// One line of a file of rejects.
#[derive(Serialize, Deserialize)]
struct Line {
    file: String,
    row: Option<u64>,
    column: Option<String>,
    reason: String,
    raw: Option<String>,
}

#[derive(Default)]
pub struct Rejects {
    text: SpillFile,
    pieces: Mutex<Vec<Piece>>,
}

/// Some consecutive rejects of one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    pub file: String,
    /// The split of a cluster, the part and the row at which it starts.
    pub start: (u32, u32, u32),
    pub lines: u64,
    pub bytes: Range<u64>,
}

impl Rejects {
    /// For another reading of the batch.
    pub fn clear(&self) {
        lock(&self.pieces).clear();
    }

    pub fn count(&self) -> u64 {
        lock(&self.pieces).iter().map(|piece| piece.lines).sum()
    }

    /// `originals` are those of the chunk's part.
    pub fn add_rows(
        &self,
        file: &str,
        chunk: ChunkId,
        bad_rows: Vec<BadRow>,
        originals: &mut Originals,
    ) -> Result<()> {
        let mut bad_rows = bad_rows.into_iter().peekable();
        while let Some(first) = bad_rows.peek() {
            let start = (0, chunk.part, chunk.first_row + first.row as u32);
            let (mut text, mut lines) = (Vec::new(), 0);
            while let Some(bad) = bad_rows.next_if(|_| text.len() < PIECE_BYTES) {
                let original = originals(u64::from(chunk.first_row) + bad.row as u64);
                let original = original.map_err(|error| error.in_file(file))?;
                let line = Line {
                    file: file.to_owned(),
                    row: Some(original.row),
                    column: bad.column,
                    reason: bad.reason,
                    raw: Some(original.raw),
                };
                line.append_to(&mut text);
                lines += 1;
            }
            self.add_text(file, start, lines, &text)?;
        }
        Ok(())
    }

    /// For a file that cannot be read at all.
    pub fn add_file(&self, file: &str, error: &Error) -> Result<()> {
        let line = Line {
            file: file.to_owned(),
            row: error.row(),
            column: error.column().map(str::to_owned),
            reason: error.to_string(),
            raw: None,
        };
        let mut text = Vec::new();
        line.append_to(&mut text);
        self.add_text(file, (u32::MAX, 0, 0), 1, &text)
    }

    /// Takes in finished lines.
    pub fn add_text(
        &self,
        file: &str,
        start: (u32, u32, u32),
        lines: u64,
        text: &[u8],
    ) -> Result<()> {
        let piece = Piece {
            file: file.to_owned(),
            start,
            lines,
            bytes: self.text.append(text)?,
        };
        lock(&self.pieces).push(piece);
        Ok(())
    }

    /// All of them, in the batch's order.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut pieces = lock(&self.pieces).clone();
        pieces.sort_by_key(|piece| piece.start);
        pieces
    }

    pub fn by_file(&self) -> BTreeMap<String, Vec<Piece>> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for piece in self.pieces() {
            by_file.entry(piece.file.clone()).or_default().push(piece);
        }
        by_file
    }

    pub fn text_of(&self, piece: &Piece) -> Result<Vec<u8>> {
        let mut text = vec![0; (piece.bytes.end - piece.bytes.start) as usize];
        self.text.read_at(piece.bytes.start, &mut text)?;
        Ok(text)
    }

    /// The place and the reason of the first, for a message.
    pub fn first(&self) -> Result<String> {
        let Some(piece) = self.pieces().into_iter().next() else {
            return Ok(String::new());
        };
        let text = self.text_of(&piece)?;
        let first = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let line: Line = serde_json::from_slice(first).map_err(Error::storage)?;
        let mut place = line.file;
        if line.raw.is_none() && line.reason.contains(&place) {
            return Ok(line.reason);
        }
        place.extend(line.row.map(|row| format!(", row {row}")));
        place.extend(line.column.map(|column| format!(", column {column}")));
        Ok(format!("{place}: {}", line.reason))
    }
}

impl Line {
    fn append_to(&self, text: &mut Vec<u8>) {
        serde_json::to_writer(&mut *text, self).expect("it is plain data");
        text.push(b'\n');
    }
}
