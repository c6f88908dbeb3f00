//! Lays stripes into a file, and ends it with their statistics, the footer and the postscript.

use std::ops::Range;

use keepone_base::{JoiningSink, Result, Sink};

use crate::codec::Codec;
use crate::proto::Message;
use crate::read::{Stripe, StripeSpan};
use crate::spec::{ENTRIES, MAGIC, footer, postscript, stream, stripe_footer};
use crate::statistics::Statistics;
use crate::style::Style;

/// Run-length encoding version 2 needs this format version.
const FORMAT_VERSION: [u64; 2] = [0, 12];

/// All that a stripe holds for one column id.
pub struct Part<'a> {
    pub streams: Vec<(u64, Content<'a>)>,
    pub encoding: Message,
    pub statistics: Message,
}

impl<'a> Part<'a> {
    pub fn copied(stripe: &'a Stripe, id: usize, statistics: &[Message]) -> Self {
        let streams = stripe
            .streams_of(id)
            .map(|(kind, range)| (kind, Content::Copied(stripe, range)))
            .collect();
        Self {
            streams,
            encoding: stripe.encodings[id].clone(),
            statistics: statistics[id].clone(),
        }
    }
}

pub enum Content<'a> {
    Chunks(Vec<Vec<u8>>),
    Copied(&'a Stripe, Range<u64>),
}

impl Content<'_> {
    pub fn message(message: &Message, codec: Codec) -> Self {
        Self::Chunks(vec![codec.stream(&message.encode())])
    }
}

pub struct Assembly<'a> {
    sink: JoiningSink<'a>,
    codec: Codec,
    pub written: u64,
    /// With their statistics, by column id.
    stripes: Vec<(StripeSpan, Vec<Message>)>,
}

impl<'a> Assembly<'a> {
    pub fn start(sink: &'a mut dyn Sink, codec: Codec) -> Result<Self> {
        sink.write(MAGIC)?;
        Ok(Self {
            sink: JoiningSink::new(sink),
            codec,
            written: MAGIC.len() as u64,
            stripes: Vec::new(),
        })
    }

    /// Gives the number of bytes.
    fn put(&mut self, content: &Content) -> Result<u64> {
        let size = match content {
            Content::Chunks(chunks) => chunks
                .iter()
                .map(|chunk| self.sink.write(chunk).map(|()| chunk.len() as u64))
                .sum::<Result<_>>()?,
            Content::Copied(stripe, range) => self
                .sink
                .copy(&stripe.shared_source(), range.clone())
                .map(|()| range.end - range.start)?,
        };
        self.written += size;
        Ok(size)
    }

    fn put_message(&mut self, message: &Message) -> Result<u64> {
        self.put(&Content::message(message, self.codec))
    }

    pub fn copy_stripe(&mut self, stripe: &Stripe, statistics: &[Message]) -> Result<()> {
        self.stripes.push((
            StripeSpan {
                offset: self.written,
                ..*stripe.span()
            },
            statistics.to_vec(),
        ));
        // Straight from the file, so that the copy goes on into the next untouched stripe.
        let bytes = stripe.span().bytes();
        self.written += bytes.end - bytes.start;
        self.sink.copy(stripe.file_source(), bytes)
    }

    /// Takes a part for each column id.
    pub fn add_stripe(&mut self, parts: Vec<Part>, rows: usize, zone: Option<&str>) -> Result<()> {
        let offset = self.written;
        let mut listed = Vec::new();
        let is_index =
            |kind| [stream::ROW_INDEX, stream::BLOOM, stream::BLOOM_UTF8].contains(&kind);
        let index_length = self.put_streams(&parts, is_index, &mut listed)?;
        let data_length = self.put_streams(&parts, |kind| !is_index(kind), &mut listed)?;
        let footer = Message::default()
            .with_messages(stripe_footer::STREAMS, &listed)
            .with_messages(
                stripe_footer::ENCODINGS,
                parts.iter().map(|part| &part.encoding),
            );
        let footer = zone.into_iter().fold(footer, |footer, zone| {
            footer.with_bytes(stripe_footer::ZONE, String::from(zone))
        });
        let footer_length = self.put_message(&footer)?;
        let span = StripeSpan {
            offset,
            index_length,
            data_length,
            footer_length,
            rows: rows as u64,
        };
        self.stripes.push((
            span,
            parts.into_iter().map(|part| part.statistics).collect(),
        ));
        Ok(())
    }

    fn put_streams(
        &mut self,
        parts: &[Part],
        wanted: impl Fn(u64) -> bool,
        listed: &mut Vec<Message>,
    ) -> Result<u64> {
        let start = self.written;
        for (id, part) in (0..).zip(parts) {
            for (kind, content) in part.streams.iter().filter(|stream| wanted(stream.0)) {
                let described = Message::default()
                    .with_uint(stream::KIND, *kind)
                    .with_uint(stream::COLUMN, id);
                listed.push(described.with_uint(stream::SIZE, self.put(content)?));
            }
        }
        Ok(self.written - start)
    }

    pub fn finish(mut self, style: &Style) -> Result<()> {
        let footer = self.footer(style);
        let stripes = self
            .stripes
            .iter()
            .map(|(_, statistics)| Message::default().with_messages(ENTRIES, statistics));
        let metadata_length = self.put_message(
            &Message::default().with_messages(ENTRIES, &stripes.collect::<Vec<_>>()),
        )?;
        let mut script = Message::default()
            .with_uint(postscript::FOOTER_LENGTH, self.put_message(&footer)?)
            .with_uint(postscript::COMPRESSION, self.codec.algorithm as u64)
            .with_uint(postscript::BLOCK_SIZE, self.codec.block_size as u64)
            .with_packed(postscript::VERSION, &FORMAT_VERSION)
            .with_uint(postscript::METADATA_LENGTH, metadata_length)
            .with_uint(postscript::WRITER_VERSION, style.writer_version)
            .with_bytes(postscript::MAGIC, MAGIC)
            .encode();
        script.push(script.len() as u8);
        self.sink.write(&script)
    }

    fn footer(&self, style: &Style) -> Message {
        let whole_file = style.root.walk().into_iter().map(|column| {
            let mut total = Statistics::default();
            let stripes = self
                .stripes
                .iter()
                .filter_map(|stripe| Statistics::parse(column.kind, &stripe.1[column.id]));
            stripes.for_each(|stripe| total.merge(&stripe));
            total.message(column.kind, style)
        });
        (style.footer.clone())
            .with_uint(footer::HEADER_LENGTH, MAGIC.len() as u64)
            .with_uint(footer::CONTENT_LENGTH, self.written)
            .with_messages(
                footer::STRIPES,
                &self
                    .stripes
                    .iter()
                    .map(|(span, _)| span.message())
                    .collect::<Vec<_>>(),
            )
            .with_uint(
                footer::ROWS,
                self.stripes.iter().map(|(span, _)| span.rows).sum::<u64>(),
            )
            .with_messages(footer::STATISTICS, &whole_file.collect::<Vec<_>>())
    }
}
