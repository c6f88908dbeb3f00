//! The end of a file: postscript, footer and the statistics of its stripes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use keepone_base::{Error, MemorySource, Result, Source};
use keepone_format::LIKELY_FOOTER;

use super::input::Input;
use crate::codec::Codec;
use crate::damaged;
use crate::declared::Declared;
use crate::proto::{MAX_FIELDS, Message};
use crate::spec::{ENTRIES, MAGIC, footer, postscript, statistics, stripe};
use crate::style::Style;

const ACID_COLUMNS: [&str; 6] = [
    "operation",
    "originalTransaction",
    "bucket",
    "rowId",
    "currentTransaction",
    "row",
];

pub struct Tail {
    pub source: Arc<dyn Source>,
    pub style: Style,
    pub stripes: Vec<StripeSpan>,
    /// For each stripe, if the writer kept any: as stored, and by column id once they are asked for.
    statistics: Vec<(Bytes, OnceLock<Option<Vec<Message>>>)>,
}

/// A stripe's entry in the footer.
#[derive(Clone, Copy)]
pub struct StripeSpan {
    pub offset: u64,
    pub index_length: u64,
    pub data_length: u64,
    pub footer_length: u64,
    pub rows: u64,
}

impl StripeSpan {
    fn parse(message: &Message) -> Self {
        let field = |tag| message.uint(tag).unwrap_or_default();
        Self {
            offset: field(stripe::OFFSET),
            index_length: field(stripe::INDEX_LENGTH),
            data_length: field(stripe::DATA_LENGTH),
            footer_length: field(stripe::FOOTER_LENGTH),
            rows: field(stripe::ROWS),
        }
    }

    pub fn message(&self) -> Message {
        Message::default()
            .with_uint(stripe::OFFSET, self.offset)
            .with_uint(stripe::INDEX_LENGTH, self.index_length)
            .with_uint(stripe::DATA_LENGTH, self.data_length)
            .with_uint(stripe::FOOTER_LENGTH, self.footer_length)
            .with_uint(stripe::ROWS, self.rows)
    }

    pub fn footer(&self) -> Range<u64> {
        let start = self
            .offset
            .saturating_add(self.index_length)
            .saturating_add(self.data_length);
        start..start.saturating_add(self.footer_length)
    }

    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.footer().end
    }
}

impl Tail {
    pub fn read(source: Arc<dyn Source>, declared: &Arc<Declared>) -> Result<Self> {
        let guess_start = source.size().saturating_sub(LIKELY_FOOTER);
        let guess = MemorySource::shared(source.name(), source.read(guess_start..source.size())?);
        let (script, script_start) = read_postscript(guess.as_ref())?;
        let codec = Codec::new(
            script.uint(postscript::COMPRESSION).unwrap_or(0),
            script.uint(postscript::BLOCK_SIZE),
        )?;
        let section_before = |end: u64, length_tag| {
            let start = end.checked_sub(script.uint(length_tag).unwrap_or_default());
            let start = start.ok_or_else(|| damaged("its footer is larger than the file"))?;
            let input = match start.checked_sub(guess_start) {
                Some(within) => Input::new(&guess, codec, within..end - guess_start),
                None => Input::new(&source, codec, start..end),
            };
            Ok::<_, Error>((input.message()?, start))
        };
        let (footer, footer_start) =
            section_before(guess_start + script_start, postscript::FOOTER_LENGTH)?;
        if footer.count(footer::ENCRYPTION) > 0 {
            return Err(Error::refused(
                "it is encrypted ORC, which keepone can neither read nor write back",
            ));
        }
        let (metadata, content_end) = section_before(footer_start, postscript::METADATA_LENGTH)?;
        let stripes = read_stripes(&footer, content_end)?;
        let style = Style::new(
            codec,
            footer,
            script.uint(postscript::WRITER_VERSION),
            declared,
        )?;
        if style
            .root
            .fields()
            .iter()
            .map(|field| field.name().as_str())
            .eq(ACID_COLUMNS)
        {
            return Err(Error::refused(
                "it belongs to a Hive ACID table, which only Hive can read and change safely",
            ));
        }
        let stride = style.stride().unwrap_or(usize::MAX);
        let has_too_many_groups = |stripe: &StripeSpan| stripe.rows as usize / stride > MAX_FIELDS;
        if stripes.iter().any(has_too_many_groups) {
            return Err(damaged("a stripe claims millions of row groups"));
        }
        let mut statistics = Vec::new();
        if metadata.count(ENTRIES) == stripes.len() {
            let stored = metadata.all_bytes(ENTRIES);
            statistics.extend(stored.map(|bytes| (bytes.clone(), OnceLock::new())));
        }
        Ok(Self {
            source,
            style,
            stripes,
            statistics,
        })
    }

    /// By column id. `None` where the writer kept none, or they cannot be true.
    pub fn statistics(&self, stripe: usize) -> Option<&[Message]> {
        let (stored, parsed) = self.statistics.get(stripe)?;
        let parse = || {
            self.checked_statistics(stored, self.stripes[stripe].rows)
                .inspect_err(|error| {
                    let file = self.source.name();
                    tracing::debug!("{file}: ignoring the statistics of stripe {stripe}: {error}");
                })
                .ok()
        };
        parsed.get_or_init(parse).as_deref()
    }

    /// Without a row index, Java's writer counts no values and no NULLs, which means "unknown".
    fn checked_statistics(&self, stored: &Bytes, rows: u64) -> Result<Vec<Message>> {
        let by_id = Message::parse(stored.clone())?.messages(ENTRIES)?;
        let root = &self.style.root;
        if by_id.len() != root.walk().len() {
            return Err(damaged("they are of other columns"));
        }
        for column in std::iter::once(root).chain(&root.children) {
            let may_have_null = by_id[column.id].uint(statistics::HAS_NULL) != Some(0);
            let counts_rows = match by_id[column.id].uint(statistics::COUNT) {
                Some(count) if may_have_null && column.id != root.id => count <= rows,
                count => count == Some(rows),
            };
            if !counts_rows {
                return Err(Error::refused("they do not count its rows"));
            }
        }
        Ok(by_id)
    }
}

/// The postscript, and where it starts.
fn read_postscript(end: &dyn Source) -> Result<(Message, u64)> {
    let not_orc = || damaged("it does not end as an ORC file does");
    let last = end.size().checked_sub(1).ok_or_else(not_orc)?;
    let start = last
        .checked_sub(end.read(last..end.size())?[0].into())
        .ok_or_else(not_orc)?;
    let script = Message::parse(end.read(start..last)?).map_err(|_| not_orc())?;
    // Hive 0.11 wrote no magic here.
    if script
        .bytes(postscript::MAGIC)
        .is_some_and(|magic| magic != MAGIC)
        || script.count(postscript::FOOTER_LENGTH) == 0
    {
        return Err(not_orc());
    }
    match script.uints(postscript::VERSION)?[..] {
        [] | [0, ..=12] => Ok((script, start)),
        ref version => Err(Error::refused(format_args!(
            "it has ORC format version {version:?}, not 0.11 or 0.12"
        ))),
    }
}

fn read_stripes(footer: &Message, content_end: u64) -> Result<Vec<StripeSpan>> {
    let stripes: Vec<_> = footer
        .messages(footer::STRIPES)?
        .iter()
        .map(StripeSpan::parse)
        .collect();
    let mut end = MAGIC.len() as u64;
    for stripe in &stripes {
        if stripe.offset < end || stripe.bytes().end > content_end || stripe.rows > u32::MAX.into()
        {
            return Err(damaged("its footer lists a stripe that cannot be there"));
        }
        end = stripe.bytes().end;
    }
    if footer
        .uint(footer::ROWS)
        .is_some_and(|rows| rows != stripes.iter().map(|stripe| stripe.rows).sum::<u64>())
    {
        return Err(damaged("the rows of its stripes do not add up"));
    }
    Ok(stripes)
}
