//! Decides what can be copied as bytes, and gathers the other rows into stripes.

use std::any::Any;
use std::ops::Range;

use arrow::array::{Array, RecordBatch};
use keepone_base::{Error, Result, Sink};
use keepone_format::{Block, Edits, RowRun, RowSource, Writer};
use rayon::prelude::*;

use super::assemble::{Assembly, Part};
use super::edit::{EditedColumn, WINDOW, changes, within};
use super::encoder::{ColumnEncoder, root_part};
use super::interleave::{ColumnSource, Step};
use super::layout::OrcLayout;
use super::output::Size;
use super::store::store;
use super::widen::can_widen;
use crate::clock::Clock;
use crate::proto::Message;
use crate::read::{Stripe, StripePart};
use crate::spec::footer;
use crate::statistics::Statistics;
use crate::stored::Stored;
use crate::types::{Column, Kind};
use crate::zone::UTC;

/// The memory at which a stripe of folded and appended rows ends.
const STRIPE_MEMORY: usize = 64 << 20;
/// The memory above which an edited stripe becomes several. Engines' usual 64 MiB stays whole.
const MAX_MEMORY: usize = 80 << 20;
/// A stripe comes in parts when memory is short, and then makes smaller ones.
const PARTS_MEMORY: usize = 32 << 20;
const MAX_STRIPE_ROWS: usize = 1 << 30;
const APPEND_STEP_ROWS: usize = 1 << 15;
const APPEND_STEP_BYTES: usize = 16 << 20;

pub struct OrcWriter<'a> {
    layout: OrcLayout,
    file: Assembly<'a>,
    open: Option<OpenStripe>,
}

struct OpenStripe {
    zone: Option<String>,
    columns: Vec<ColumnEncoder>,
    rows: usize,
}

impl<'a> OrcWriter<'a> {
    pub fn new(layout: OrcLayout, sink: &'a mut dyn Sink) -> Result<Self> {
        Ok(Self {
            file: Assembly::start(sink, layout.style.codec)?,
            layout,
            open: None,
        })
    }

    fn columns(&self) -> &[Column] {
        &self.layout.style.root.children
    }

    fn open_size(&self) -> Size {
        self.open
            .iter()
            .flat_map(|open| &open.columns)
            .map(ColumnEncoder::size)
            .sum()
    }

    /// The stripe that takes the next rows, after ending one that is full or has another time zone.
    fn stripe_for(&mut self, zone: Option<&str>, memory: usize) -> Result<&mut OpenStripe> {
        let unfit =
            |open: &OpenStripe| open.zone.as_deref() != zone || open.rows >= MAX_STRIPE_ROWS;
        if self.open_size().memory >= memory || self.open.as_ref().is_some_and(unfit) {
            self.end_stripe()?;
        }
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let columns = self
                    .columns()
                    .iter()
                    .map(|column| ColumnEncoder::new(&self.layout, column, zone));
                OpenStripe {
                    zone: zone.map(String::from),
                    columns: columns.collect::<Result<_>>()?,
                    rows: 0,
                }
            }
        };
        Ok(self.open.insert(open))
    }

    fn end_stripe(&mut self) -> Result<()> {
        let Some(open) = self.open.take().filter(|open| open.rows > 0) else {
            return Ok(());
        };
        let columns = open
            .columns
            .into_par_iter()
            .map(|column| column.finish(&self.layout.style))
            .collect();
        self.add_stripe(columns, open.rows, open.zone.as_deref())
    }

    fn add_stripe(
        &mut self,
        columns: Vec<Vec<Part>>,
        rows: usize,
        zone: Option<&str>,
    ) -> Result<()> {
        let parts = std::iter::once(root_part(rows, &self.layout.style))
            .chain(columns.into_iter().flatten());
        self.file.add_stripe(parts.collect(), rows, zone)
    }

    /// Refuses a stripe whose stored values would mean something else in this file, and edits that
    /// lie outside these rows of it.
    fn accept(&self, stripe: &Stripe, rows: &Range<usize>, edits: &Edits) -> Result<()> {
        let ours = &self.layout.style;
        let theirs = stripe.style();
        let mut columns = theirs.root.children.iter().zip(self.columns());
        let has_our_types = theirs.root.children.len() <= self.columns().len()
            && columns.all(|(theirs, ours)| can_widen(theirs, ours));
        let has_our_calendar =
            ours.hybrid() == theirs.hybrid() || !theirs.root.contains(Kind::has_calendar);
        if !has_our_types || !has_our_calendar {
            return Err(stripe.blame(Error::refused(
                "its types or its calendar differ from the file being written",
            )));
        }

        let lie_within = |listed: &[u32]| within(listed, rows).len() == listed.len();
        let mut new_values = edits.values.iter().flatten();
        let edits_fit = rows.end <= stripe.rows()
            && lie_within(&edits.dropped)
            && lie_within(&edits.replaced)
            && new_values.all(|values| values.len() == edits.replaced.len());
        if !edits_fit {
            return Err(stripe.blame(Error::refused("the edits do not fit its stripe")));
        }
        Ok(())
    }

    /// [`Self::accept`] for a stripe or a part of one. Gives its rows and edits as the stripe numbers them.
    fn accept_block<'b>(
        &self,
        block: &'b dyn Block,
        edits: &Edits,
    ) -> Result<(&'b Stripe, Range<usize>, Edits)> {
        let block: &dyn Any = block;
        let (stripe, rows) = match (block.downcast_ref::<Stripe>(), block.downcast_ref()) {
            (Some(stripe), _) => (stripe, 0..stripe.rows()),
            (_, Some(StripePart { stripe, rows })) => {
                (stripe, rows.start as usize..rows.end as usize)
            }
            _ => return Err(Error::refused("a block is not ORC")),
        };
        let first_row = rows.start as u32;
        let in_stripe = |listed: &[u32]| {
            listed
                .iter()
                .map(|row| first_row.saturating_add(*row))
                .collect()
        };
        let edits = Edits {
            dropped: in_stripe(&edits.dropped),
            replaced: in_stripe(&edits.replaced),
            values: edits.values.clone(),
        };
        self.accept(stripe, &rows, &edits)?;
        Ok((stripe, rows, edits))
    }

    /// The stripe's statistics, if its streams and indexes would be read and trusted here as they are there.
    fn copyable<'b>(&self, stripe: &'b Stripe) -> Option<&'b [Message]> {
        let (ours, theirs) = (&self.layout.style, stripe.style());
        let alike = (ours.codec, ours.stride(), ours.writer_version) == (theirs.codec, theirs.stride(), theirs.writer_version)
            && ours.writer() == theirs.writer()
            // Readers distrust the Bloom filters of some releases of the C++ writer.
            && (ours.by_java() || ours.footer.bytes(footer::SOFTWARE) == theirs.footer.bytes(footer::SOFTWARE));
        let statistics = stripe.statistics().filter(|_| alike)?;
        theirs
            .root
            .walk()
            .iter()
            .all(|part| Statistics::parse(part.kind, &statistics[part.id]).is_some())
            .then_some(statistics)
    }

    /// Copies the stripe, or the columns of it that keep their values. False if that cannot be done.
    fn copy_bytes(&mut self, stripe: &Stripe, edits: &Edits) -> Result<bool> {
        let Some(statistics) = self.copyable(stripe).filter(|_| edits.dropped.is_empty()) else {
            return Ok(false);
        };
        let ours = self.columns();
        let own = &stripe.style().root.children;
        let keeps_type = |at: usize| own.get(at).is_some_and(|own| own.is_stored_like(&ours[at]));
        // A server may copy an untouched stripe, so that is not fetched ahead.
        if !edits.is_empty() || !(0..ours.len()).all(keeps_type) {
            stripe.expect([&stripe.style().root])?;
        }
        let changed: Vec<_> = (0..ours.len())
            .into_par_iter()
            .map(|at| !keeps_type(at) || changes(stripe, at, edits))
            .collect();
        if !changed.contains(&true) {
            return self.file.copy_stripe(stripe, statistics).map(|()| true);
        }
        let to_encode = own
            .iter()
            .zip(&changed)
            .filter(|pair| *pair.1)
            .map(|pair| stripe.bytes_of(pair.0));
        if to_encode.sum::<u64>() > MAX_MEMORY as u64 {
            return Ok(false);
        }
        let (layout, zone) = (&self.layout, stripe.zone.as_deref());
        let parts = |(at, column): (usize, &Column)| {
            if !changed[at] {
                return Ok(own[at]
                    .walk()
                    .iter()
                    .map(|part| Part::copied(stripe, part.id, statistics))
                    .collect());
            }
            let mut edited = EditedColumn::new(&layout.style, at, stripe, edits)?;
            let mut encoder = ColumnEncoder::new(layout, column, zone)?;
            edited.encode(0..stripe.rows(), &mut encoder)?;
            Ok(encoder.finish(&layout.style))
        };
        let columns = self
            .columns()
            .par_iter()
            .with_max_len(1)
            .enumerate()
            .map(parts)
            .collect::<Result<_>>()?;
        self.add_stripe(columns, stripe.rows(), zone).map(|()| true)
    }

    /// Encodes all columns again, a step of rows at a time, into the open stripe.
    fn encode(
        &mut self,
        stripe: &Stripe,
        rows: Range<usize>,
        edits: &Edits,
        memory: usize,
    ) -> Result<()> {
        if edits.dropped.len() == rows.len() {
            return Ok(());
        }
        stripe.expect([&stripe.style().root])?;
        let style = self.layout.style.clone();
        let edited =
            (0..self.columns().len()).map(|at| EditedColumn::new(&style, at, stripe, edits));
        let mut edited = edited.collect::<Result<Vec<_>>>()?;
        let step = stripe.rows_at_once(&stripe.style().root.children);
        for start in rows.clone().step_by(step) {
            let rows = start..rows.end.min(start + step);
            let open = self.stripe_for(stripe.zone.as_deref(), memory)?;
            let columns = edited.par_iter_mut().zip(&mut open.columns).with_max_len(1);
            columns.try_for_each(|(column, encoder)| column.encode(rows.clone(), encoder))?;
            open.rows += rows.len() - within(&edits.dropped, &rows).len();
        }
        Ok(())
    }

    fn store_rows(&self, rows: &RecordBatch, zone: &str) -> Result<Vec<Stored>> {
        let style = &self.layout.style;
        let one = |(at, column): (usize, &Column)| {
            let clock = &mut Clock::new(column, style.hybrid(), Some(zone))?;
            store(column, rows.column(at), clock).map_err(|error| style.blame_column(at, error))
        };
        // Collected in two steps, so that the error is the first column's on any number of threads.
        self.columns()
            .par_iter()
            .enumerate()
            .map(one)
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    fn append_step(&mut self, rows: &RecordBatch) -> Result<()> {
        // Each stripe names its own zone, and UTC has the hours that daylight saving skips.
        let stored = self.store_rows(rows, &self.layout.zone).or_else(|_| {
            self.layout.zone = UTC.into();
            self.store_rows(rows, UTC)
        })?;
        let open = self.stripe_for(Some(&self.layout.zone.clone()), STRIPE_MEMORY)?;
        open.columns
            .par_iter_mut()
            .zip(&stored)
            .with_max_len(1)
            .for_each(|(encoder, stored)| encoder.write(stored));
        open.rows += rows.num_rows();
        Ok(())
    }
}

impl Writer for OrcWriter<'_> {
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        self.end_stripe()?;
        match (block as &dyn Any).downcast_ref::<Stripe>() {
            Some(stripe) => {
                let rows = 0..stripe.rows();
                self.accept(stripe, &rows, edits)?;
                if !rows.is_empty() && !self.copy_bytes(stripe, edits)? {
                    self.encode(stripe, rows, edits, MAX_MEMORY)?;
                }
            }
            None => self.fold(block, edits)?,
        }
        self.end_stripe()
    }

    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let (stripe, rows, edits) = self.accept_block(block, edits)?;
        let is_part = (block as &dyn Any).is::<StripePart>();
        let memory = if is_part { PARTS_MEMORY } else { STRIPE_MEMORY };
        self.encode(stripe, rows, &edits, memory)
    }

    fn interleave(&mut self, sources: &[RowSource], runs: &[RowRun]) -> Result<()> {
        // For each source that is a stripe and has a run.
        let mut stripes = Vec::new();
        for (source, rows) in sources.iter().zip(RowRun::extents(runs, sources.len())) {
            stripes.push(match *source {
                RowSource::Stored(block, edits) if !rows.is_empty() => {
                    Some(self.accept_block(block, edits)?)
                }
                _ => None,
            });
        }
        let mut zone = None;
        let mut step_rows = WINDOW;
        for (stripe, ..) in stripes.iter().flatten() {
            if *zone.get_or_insert(stripe.zone.clone()) != stripe.zone {
                return Err(stripe.blame(Error::refused(
                    "it was written in another time zone than the files whose rows it would be sorted with",
                )));
            }
            stripe.expect([&stripe.style().root])?;
            step_rows = step_rows.min(stripe.rows_at_once(&stripe.style().root.children));
        }
        let zone = zone.unwrap_or(Some(self.layout.zone.clone()));

        let style = self.layout.style.clone();
        let mut columns = Vec::new();
        for (at, column) in style.root.children.iter().enumerate() {
            let mut of_column = Vec::new();
            for (source, stripe) in sources.iter().zip(&stripes) {
                of_column.push(match (source, stripe) {
                    (_, Some((stripe, rows, edits))) => {
                        let edited = EditedColumn::new(&style, at, stripe, edits)?;
                        ColumnSource::Stored(Box::new(edited), rows.start)
                    }
                    (RowSource::New(rows), None) => {
                        let clock = Clock::new(column, style.hybrid(), zone.as_deref())?;
                        ColumnSource::New(rows.column(at), clock)
                    }
                    (RowSource::Stored(..), None) => ColumnSource::Unused,
                });
            }
            columns.push(of_column);
        }

        for step in Step::all(sources, runs, step_rows) {
            let open = self.stripe_for(zone.as_deref(), STRIPE_MEMORY)?;
            let columns = columns.par_iter_mut().zip(&mut open.columns).enumerate();
            columns
                .with_max_len(1)
                .try_for_each(|(at, (sources, encoder))| {
                    encoder.write(&step.values(&style, at, sources)?);
                    Ok::<_, Error>(())
                })?;
            open.rows += step.rows();
        }
        Ok(())
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        if rows.num_columns() != self.columns().len() {
            return Err(Error::refused(
                "the rows have other columns than the file being written",
            ));
        }
        let bytes: usize = rows
            .columns()
            .iter()
            .map(|array| array.to_data().get_slice_memory_size().unwrap_or(0))
            .sum();
        let step = (rows.num_rows() / (bytes / APPEND_STEP_BYTES + 1)).clamp(1, APPEND_STEP_ROWS);
        let mut starts = (0..rows.num_rows()).step_by(step);
        starts.try_for_each(|start| {
            self.append_step(&rows.slice(start, step.min(rows.num_rows() - start)))
        })
    }

    fn size(&self) -> u64 {
        self.file.written + self.open_size().stored as u64
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_stripe()?;
        self.file.finish(&self.layout.style)
    }
}
