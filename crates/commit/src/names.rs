//! Names for new files, and the order of files that they preserve.
//!
//! A rewritten file needs a name that was never used, so it gets a tag before its extension:
//! `orders.csv` becomes `orders-k<rank><random>.csv`. Stored rows are ordered by their files'
//! paths, and [`order_key`] takes the tag out again so that a rewrite never changes that order.
//!
//! Once keepone has renamed `000000_0`, Hive gives that name to its next file. The rank orders
//! such namesakes: it is the time of a file's first tag, and every later tag repeats it.

use chrono::{DateTime, Utc};
use keepone_store::path;
use twox_hash::XxHash3_64;

/// The longest name, in bytes, that file systems take.
pub const NAME_LIMIT: usize = 255;

/// The hexadecimal digits of a token. A tag of release 0.1.0 is one random token, with no rank.
const TOKEN_DIGITS: usize = 16;

const TAG_START: &str = "-k";
const RANK_DIGITS: usize = 11;
const RANDOM_DIGITS: usize = 13;

/// What is left of a name beside its tag. Hadoop must still be able to put `.NAME.crc` beside it.
const ROOM: usize = NAME_LIMIT - "..crc".len() - TAG_START.len() - RANK_DIGITS - RANDOM_DIGITS;

/// A file with no tag is the newest of its namesakes.
const UNTAGGED: u64 = u64::MAX;

const EXTENSIONS: &[&str] = &[
    "parquet",
    "parq",
    "pq",
    "pqt",
    "orc",
    "csv",
    "tsv",
    "psv",
    "tab",
    "tbl",
    "txt",
    "text",
    "dat",
    "data",
    "log",
    "gz",
    "gzip",
    "bz2",
    "deflate",
    "zlib",
    "zst",
    "zstd",
    "snappy",
    "lz4",
    "lz4raw",
    "lz4hadoop",
    "lzo",
    "br",
    "brotli",
];

/// The known extensions that end a name, as `.snappy.parquet` or `.c000.gz`; `""` for `000000_0`.
pub fn extension_of(name: &str) -> &str {
    let mut stem = name;
    while let Some((rest, last)) = stem.rsplit_once('.')
        && is_extension(last)
    {
        stem = rest;
    }
    &name[stem.len()..]
}

/// What must stay at the end of a name: its extensions, and before them the bucket that Spark reads
/// from a name such as `part-00000-<uuid>_00003.c000`.
fn ending_of(name: &str) -> &str {
    let extension = extension_of(name);
    let is_bucket = |text: &str| text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    match name[..name.len() - extension.len()].rsplit_once('_') {
        Some((task, bucket)) if task.contains("part-") && is_bucket(bucket) => &name[task.len()..],
        _ => extension,
    }
}

fn is_extension(word: &str) -> bool {
    let is_spark_counter = word.len() == 4
        && word.starts_with('c')
        && word[1..].bytes().all(|byte| byte.is_ascii_digit());
    is_spark_counter
        || EXTENSIONS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(word))
}

/// A file's place in the order of a table's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderKey {
    untagged_path: String,
    rank: u64,
    /// Only so that two files never compare equal.
    path: String,
}

/// The order of paths as it would be if keepone had never renamed a file.
pub fn order_key(path: &str) -> OrderKey {
    let name = Name::parse(path::name(path));
    let folder = &path[..path.len() - path::name(path).len()];
    OrderKey {
        untagged_path: format!("{folder}{}{}", name.stem, name.extension),
        rank: name.rank,
        path: path.to_owned(),
    }
}

/// A name that was never used, in the same folder and in the same place by [`order_key`].
pub fn successor_name(path: &str) -> String {
    successor_name_at(path, Utc::now())
}

/// As [`successor_name`], for a file that left the table at `time` and now comes back. It goes
/// before the namesakes that have come since.
pub fn successor_name_at(path: &str, time: DateTime<Utc>) -> String {
    let name = Name::parse(path::name(path));
    let rank = match name.rank {
        UNTAGGED => time.timestamp_millis().unsigned_abs(),
        rank => rank,
    };
    // A name that is too long loses the end of its stem, and of very many extensions the first.
    let mut extension = name.extension;
    if name.stem.len() + extension.len() > ROOM {
        extension = extension_of(&extension[extension.len().saturating_sub(ROOM / 2)..]);
    }
    let stem = &name.stem[..name.stem.floor_char_boundary(ROOM - extension.len())];
    let random = &random_token()[..RANDOM_DIGITS];
    let tagged = format!("{stem}{TAG_START}{rank:0RANK_DIGITS$x}{random}{extension}");
    path::join(path::parent(path), &tagged)
}

/// A file's name, taken apart around its tag.
struct Name<'a> {
    stem: &'a str,
    rank: u64,
    extension: &'a str,
}

impl<'a> Name<'a> {
    fn parse(name: &'a str) -> Self {
        let extension = ending_of(name);
        let mut stem = &name[..name.len() - extension.len()];
        let mut rank = UNTAGGED;
        // Release 0.1.0 does not know a tag with a rank, and puts its own after it. The first counts.
        while let Some((rest, tag)) = stem.rsplit_once(TAG_START)
            && let Some(rank_of_tag) = rank_of(tag)
        {
            stem = rest;
            rank = rank_of_tag;
        }
        Self {
            stem,
            rank,
            extension,
        }
    }
}

/// `None` unless `tag` is one of keepone's.
fn rank_of(tag: &str) -> Option<u64> {
    let digits = match tag.len() {
        length if length == RANK_DIGITS + RANDOM_DIGITS => RANK_DIGITS,
        // One digit fewer ranks these before any time since 2004, and keeps their own order.
        TOKEN_DIGITS => RANK_DIGITS - 1,
        _ => return None,
    };
    if !is_hexadecimal(tag) {
        return None;
    }
    u64::from_str_radix(&tag[..digits], 16).ok()
}

/// A token that no other run draws.
pub fn random_token() -> String {
    token_of(uuid::Uuid::new_v4())
}

/// A hash in hexadecimal. It is part of the state format.
pub fn token_of(bytes: impl AsRef<[u8]>) -> String {
    as_token(XxHash3_64::oneshot(bytes.as_ref()))
}

/// Tokens sort as their numbers do.
pub fn as_token(number: u64) -> String {
    format!("{number:0TOKEN_DIGITS$x}")
}

pub fn is_token(text: &str) -> bool {
    text.len() == TOKEN_DIGITS && is_hexadecimal(text)
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
