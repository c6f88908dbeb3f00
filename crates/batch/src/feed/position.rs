//! The values of `change_position`. Tables store them and compare them as plain bytes, so these
//! spellings never change.
//!
//! | Source | Example | Parts |
//! | --- | --- | --- |
//! | PostgreSQL | `00000000/015B5FC8:1` | The LSN, then 0 for a snapshot's row or 1 for a change. |
//! | MySQL | `0000000003/000000000154/0000000000:1` | The binlog's number, the offset, the row, then 0 or 1. |
//! | DMS | `1:00000000000020260324-00000000000110000123 000000000007` | 0 for a full load or 1, the file, the row. |

use std::fmt::Write;

/// Where a database's log has a change.
#[derive(Clone, Copy, Default)]
pub struct LogPosition {
    pub place: LogPlace,
    /// A snapshot's row is from before any change at the same place.
    pub is_snapshot: bool,
}

#[derive(Clone, Copy)]
pub enum LogPlace {
    Lsn(u64),
    Binlog { file: u32, offset: u64, row: u32 },
}

impl Default for LogPlace {
    fn default() -> Self {
        Self::Lsn(0)
    }
}

impl LogPlace {
    /// Reads PostgreSQL's `0/15B5FC8`.
    pub fn of_lsn(text: &str) -> Option<Self> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let (high, low) = text.split_once('/')?;
        Some(Self::Lsn(half(high)? << 32 | half(low)?))
    }

    /// `file` is a name like `mysql-bin.000003`, whose number gains a digit after 999999.
    pub fn in_binlog(file: &str, offset: u64, row: u32) -> Option<Self> {
        let file = file.rsplit_once('.')?.1.parse().ok()?;
        (offset < 1_000_000_000_000).then_some(Self::Binlog { file, offset, row })
    }
}

impl LogPosition {
    pub fn spell(self, out: &mut impl Write) {
        let rank = u8::from(!self.is_snapshot);
        let written = match self.place {
            LogPlace::Lsn(lsn) => write!(out, "{:08X}/{:08X}:{rank}", lsn >> 32, lsn as u32),
            LogPlace::Binlog { file, offset, row } => {
                write!(out, "{file:010}/{offset:012}/{row:010}:{rank}")
            }
        };
        written.expect("memory takes any write");
    }
}

/// Where a file of DMS stands among the others. Only its own name counts: the folders above it may
/// be dates with the day first.
pub struct FilePosition {
    pub is_load: bool,
    prefix: String,
}

impl FilePosition {
    /// `stem` is the file's name without its folders and extensions.
    pub fn new(stem: &str) -> Self {
        let is_load = stem
            .get(..4)
            .is_some_and(|start| start.eq_ignore_ascii_case("LOAD"));
        // DMS counts its loads in hexadecimal, at one width.
        let prefix = if is_load {
            format!("0:{stem}")
        } else {
            format!("1:{}", with_wide_numbers(stem))
        };
        Self { is_load, prefix }
    }

    /// `row` counts from 1. The space sorts below whatever a longer name goes on with.
    pub fn spell(&self, row: u64, out: &mut impl Write) {
        write!(out, "{} {row:012}", self.prefix).expect("memory takes any write");
    }
}

/// Pads each run of digits, so that `9` comes before `10`.
fn with_wide_numbers(name: &str) -> String {
    let characters = Vec::from_iter(name.chars());
    let runs = characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let widened = runs.map(|run| {
        let text = String::from_iter(run);
        if run[0].is_ascii_digit() {
            format!("{text:0>20}")
        } else {
            text
        }
    });
    widened.collect()
}
