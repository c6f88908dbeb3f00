//! One stripe: where its streams are, and how its columns are encoded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use keepone_base::{Error, ReadAhead, Result, Source};

use super::input::{Input, bad_index};
use super::runs::Bits;
use super::tail::{StripeSpan, Tail};
use crate::damaged;
use crate::proto::Message;
use crate::spec::{ENTRIES, index_entry, stream, stripe_footer};
use crate::statistics::Statistics;
use crate::style::Style;
use crate::types::{Column, Kind};
use crate::zone::UTC;

/// How much to decode at once, so that memory does not grow with the size of a stripe.
const MAX_STEP_BYTES: u64 = 16 << 20;
const MAX_STEP_ROWS: u64 = 1 << 16;

#[derive(Clone)]
pub struct Stripe {
    tail: Arc<Tail>,
    source: Arc<ReadAhead>,
    number: usize,
    /// By column id and kind.
    streams: BTreeMap<(usize, u64), Range<u64>>,
    pub encodings: Vec<Message>,
    /// The time zone of its timestamps. Writers before Hive 1.2 name none.
    pub zone: Option<String>,
}

impl Stripe {
    pub fn open(tail: &Arc<Tail>, number: usize) -> Result<Self> {
        let span = &tail.stripes[number];
        let footer = Input::new(&tail.source, tail.style.codec, span.footer()).message()?;
        let encodings = footer.messages(stripe_footer::ENCODINGS)?;
        if encodings.len() != tail.style.root.walk().len() {
            return Err(damaged("a stripe has other columns than its file"));
        }
        let zone = if tail.style.root.contains(|kind| kind == Kind::Timestamp) {
            let name = footer
                .bytes(stripe_footer::ZONE)
                .filter(|name| !name.is_empty());
            name.map(|name| String::from_utf8(name.to_vec()).map_err(damaged))
                .transpose()?
        } else {
            Some(UTC.into())
        };
        let (source, streams) = (
            Arc::new(ReadAhead::new(tail.source.clone())),
            locate_streams(&footer, span)?,
        );
        let stripe = Self {
            tail: tail.clone(),
            source,
            number,
            streams,
            encodings,
            zone,
        };
        stripe.refuse_null_rows()?;
        Ok(stripe)
    }

    /// A whole row can be NULL in ORC, but not in a table.
    fn refuse_null_rows(&self) -> Result<()> {
        if self.stream(0, stream::PRESENT).is_some() {
            let mut present = Bits::new(self.input(0, stream::PRESENT));
            for start in (0..self.rows()).step_by(MAX_STEP_ROWS as usize) {
                if present
                    .read((self.rows() - start).min(MAX_STEP_ROWS as usize))?
                    .contains(&false)
                {
                    return Err(Error::refused("it has rows that are NULL as a whole"));
                }
            }
        }
        Ok(())
    }

    pub fn source(&self) -> &dyn Source {
        self.source.as_ref()
    }

    /// [`Self::source`], for a copy that is made later.
    pub fn shared_source(&self) -> Arc<dyn Source> {
        self.source.clone()
    }

    /// The whole file, of which nothing is fetched ahead.
    pub fn file_source(&self) -> &Arc<dyn Source> {
        &self.tail.source
    }

    /// Has a remote store send the streams of these columns together.
    pub fn expect<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> Result<()> {
        let parts = columns.into_iter().flat_map(Column::walk);
        self.source.expect(
            parts
                .flat_map(|part| self.streams_of(part.id))
                .map(|(_, range)| range),
        )
    }

    /// Names this stripe's file in an error.
    pub fn blame(&self, error: Error) -> Error {
        super::blame(self.source(), error)
    }

    pub fn style(&self) -> &Style {
        &self.tail.style
    }

    pub fn span(&self) -> &StripeSpan {
        &self.tail.stripes[self.number]
    }

    pub fn rows(&self) -> usize {
        self.span().rows as usize
    }

    /// By column id.
    pub fn statistics(&self) -> Option<&[Message]> {
        self.tail.statistics(self.number)
    }

    /// Where a stream is, unless it is missing or empty.
    pub fn stream(&self, id: usize, kind: u64) -> Option<Range<u64>> {
        self.streams
            .get(&(id, kind))
            .filter(|range| !range.is_empty())
            .cloned()
    }

    /// The kinds and places of the streams of one column id.
    pub fn streams_of(&self, id: usize) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.streams
            .range((id, 0)..(id + 1, 0))
            .map(|(&(_, kind), range)| (kind, range.clone()))
    }

    /// The stored size of a column with all its parts.
    pub fn bytes_of(&self, column: &Column) -> u64 {
        column
            .walk()
            .iter()
            .flat_map(|part| self.streams_of(part.id))
            .map(|(_, range)| range.end - range.start)
            .sum()
    }

    /// Writers may leave out a stream that is empty.
    pub fn input(&self, id: usize, kind: u64) -> Input {
        let source: Arc<dyn Source> = self.source.clone();
        Input::new(
            &source,
            self.style().codec,
            self.stream(id, kind).unwrap_or_default(),
        )
    }

    /// The positions of each row group.
    pub fn positions(&self, id: usize) -> Result<Vec<Vec<u64>>> {
        let entries = self
            .input(id, stream::ROW_INDEX)
            .message()?
            .messages(ENTRIES)?;
        if Some(entries.len())
            != self
                .style()
                .stride()
                .map(|stride| self.rows().div_ceil(stride))
        {
            return Err(bad_index());
        }
        entries
            .iter()
            .map(|entry| entry.uints(index_entry::POSITIONS))
            .collect()
    }

    /// How many rows of these columns take a modest amount of memory, on average.
    pub fn rows_at_once<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> usize {
        let decoded = |part: &Column| {
            let statistics = Statistics::parse(part.kind, &self.statistics()?[part.id])?;
            Some(statistics.decoded_size(part.kind))
        };
        let size = |column: &Column| {
            column
                .walk()
                .into_iter()
                .filter_map(decoded)
                .fold(self.bytes_of(column), u64::saturating_add)
        };
        let per_row =
            columns.into_iter().map(size).fold(0, u64::saturating_add) / self.span().rows.max(1);
        (MAX_STEP_BYTES / per_row.max(1)).clamp(1, MAX_STEP_ROWS) as usize
    }
}

fn locate_streams(
    footer: &Message,
    span: &StripeSpan,
) -> Result<BTreeMap<(usize, u64), Range<u64>>> {
    let mut streams = BTreeMap::new();
    let mut end = span.offset;
    for described in footer.messages(stripe_footer::STREAMS)? {
        let [id, kind, size] = [stream::COLUMN, stream::KIND, stream::SIZE]
            .map(|tag| described.uint(tag).unwrap_or(0));
        let start = end;
        end = end.saturating_add(size);
        if streams.insert((id as usize, kind), start..end).is_some() {
            return Err(damaged("a stripe lists a stream twice"));
        }
    }
    if end != span.footer().start {
        return Err(damaged("the streams of a stripe do not add up to its size"));
    }
    Ok(streams)
}
