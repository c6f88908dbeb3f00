use std::any::Any;

use arrow::array::RecordBatch;
use keepone_base::{Error, Result, Sink};
use keepone_format::{Block, Edits, RowRun, RowSource, Writer};
use rayon::prelude::*;

use super::ParquetLayout;
use super::edits::BlockEdits;
use super::encoder::Encoder;
use super::interleave::{Source, encode_column};
use super::layout::CREATED_BY;
use super::output::Output;
use super::rewrite::Rewrite;
use super::sources::LeafSource;
use crate::convert::shred;
use crate::fault::{Outcome, in_file};
use crate::footer_keys::{self, Change};
use crate::metadata::ids::file;
use crate::read::ParquetBlock;
use crate::thrift::Record;

pub const NEW_FILE: &str = "the new file";

const ROW_GROUP_ROWS: u64 = 1 << 20;
const ROW_GROUP_BYTES: u64 = 48 << 20;
/// Appended rows are taken apart about so many bytes at a time.
const APPEND_BYTES: usize = 8 << 20;
/// Fewer values than this are not worth another thread.
const PARALLEL_VALUES: usize = 4096;
/// What the footer and the page index spend on a small chunk, about.
const DESCRIPTION_BYTES: u64 = 130;

pub struct ParquetWriter<'a> {
    layout: ParquetLayout,
    output: Output<'a>,
    /// The row group that folded and appended rows go to: one encoder for each leaf, or none.
    open: Vec<Encoder>,
    open_rows: u64,
}

impl<'a> ParquetWriter<'a> {
    pub fn new(layout: ParquetLayout, sink: &'a mut dyn Sink) -> Result<Self> {
        let output = in_file(NEW_FILE, || Output::start(sink, &layout.description.record))?;
        Ok(Self {
            layout,
            output,
            open: Vec::new(),
            open_rows: 0,
        })
    }

    /// Refuses a block whose stored values would mean something else in this file.
    fn accept<'b>(
        &self,
        block: &'b dyn Block,
        edits: &'b Edits,
    ) -> Result<(&'b ParquetBlock, Vec<LeafSource>, BlockEdits<'b>)> {
        let block = (block as &dyn Any).downcast_ref::<ParquetBlock>();
        let block = block.ok_or_else(|| {
            Error::refused("rows of another format cannot be copied into Parquet")
        })?;
        let sources = self
            .layout
            .sources(&block.file.description)
            .ok_or_else(|| {
                Error::refused("its columns are stored in another way than the new file's")
                    .at(block.name())
            })?;
        let schema = &self.layout.description.schema;
        let changes = BlockEdits::new(edits, block.group().rows, schema)
            .map_err(|error| error.at(block.name()))?;
        for (column, node) in schema.columns.iter().enumerate() {
            if let Some(values) = edits.column(column) {
                let checked = self.layout.limits.check(node.field.name(), values);
                checked.map_err(|error| error.at(block.name()))?;
            }
        }
        Ok((block, sources, changes))
    }

    /// Refuses new rows that this file cannot hold.
    fn accept_new(&self, rows: &RecordBatch) -> Result<()> {
        let columns = &self.layout.description.schema.columns;
        if rows.num_columns() != columns.len() {
            return Err(Error::refused(
                "the new rows do not have the columns of the table's file",
            ));
        }
        for (node, values) in columns.iter().zip(rows.columns()) {
            self.layout.limits.check(node.field.name(), values)?;
        }
        Ok(())
    }

    /// Adds rows to the open row group: `encode` gets each column's index and its leaves' encoders.
    fn extend(
        &mut self,
        rows: u64,
        encode: impl Fn(usize, &mut [Encoder]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (schema, styles) = (&self.layout.description.schema, &self.layout.styles);
        if self.open.is_empty() {
            for (index, leaf) in schema.leaves.iter().enumerate() {
                let encoder =
                    Encoder::new(leaf, styles[index], styles.len(), ROW_GROUP_ROWS.max(rows));
                self.open
                    .push(encoder.with_categories(self.layout.categories(index)));
            }
        }
        let mut encoders = &mut self.open[..];
        let columns: Vec<_> = schema
            .columns
            .iter()
            .filter_map(|node| encoders.split_off_mut(..node.leaves.len()))
            .collect();
        let columns = columns
            .into_par_iter()
            .enumerate()
            .with_min_len(PARALLEL_VALUES.div_ceil(rows as usize))
            .with_max_len(1);
        columns
            .map(|(column, encoders)| encode(column, encoders))
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<()>>()?;
        self.open_rows += rows;
        if self.open_rows >= ROW_GROUP_ROWS || self.open_bytes() >= ROW_GROUP_BYTES {
            self.close()
        } else {
            Ok(())
        }
    }

    fn open_bytes(&self) -> u64 {
        self.open.iter().map(Encoder::rough_size).sum()
    }

    fn close(&mut self) -> Result<()> {
        let (encoders, rows) = (
            std::mem::take(&mut self.open),
            std::mem::take(&mut self.open_rows),
        );
        if rows == 0 {
            return Ok(());
        }
        in_file(NEW_FILE, || {
            let chunks = encoders
                .into_par_iter()
                .map(|encoder| encoder.finish(true))
                .collect::<Outcome<Vec<_>>>()?;
            chunks
                .into_iter()
                .try_for_each(|chunk| self.output.add_chunk(chunk, None))?;
            self.output.end_row_group(rows, &[], None)
        })
    }

    /// The layout's footer, made true of the rows that were written.
    fn footer(&self) -> Outcome<Record> {
        let description = &self.layout.description;
        let mut same_categories = Vec::new();
        for node in &description.schema.columns {
            let leaf = node.leaves.start;
            if self.layout.categories(leaf).is_some() && !self.output.has_other_categories(leaf) {
                same_categories.push(node.field.name().as_str());
            }
        }
        let change = Change::Rows {
            count: self.output.rows(),
            same_categories: &same_categories,
        };
        let footer = footer_keys::revised(description.record.clone(), change)?;
        // Readers take shortcuts by the writer's name. Hive also decides on time zones by this one.
        if description.origin.is_parquet_mr() {
            return Ok(footer);
        }
        Ok(footer.with(file::CREATED_BY, CREATED_BY))
    }
}

impl Writer for ParquetWriter<'_> {
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let (block, sources, changes) = self.accept(block, edits)?;
        let rows = u64::from(block.group().rows) - edits.dropped.len() as u64;
        if rows == 0 {
            return Ok(());
        }
        self.close()?;
        let rewrite = Rewrite {
            layout: &self.layout,
            block,
            sources,
            edits: changes,
        };
        in_file(block.name(), || rewrite.write(rows, &mut self.output))
    }

    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let (block, sources, changes) = self.accept(block, edits)?;
        let (rows, description) = (block.group().rows, self.layout.description.clone());
        let schema = &description.schema;
        let kept = u64::from(rows) - edits.dropped.len() as u64;
        if self.open_rows + kept > ROW_GROUP_ROWS
            || self.open_bytes().saturating_add(block.group().bytes) > ROW_GROUP_BYTES
        {
            self.close()?;
        }
        in_file(block.name(), || {
            block.expect_columns(0..if kept == 0 { 0 } else { schema.columns.len() })
        })?;
        match kept {
            0 => Ok(()),
            kept => self.extend(kept, |column, encoders| {
                in_file(block.name(), || {
                    let leaves = schema.columns[column]
                        .leaves
                        .clone()
                        .zip(changes.of_column(schema, column)?);
                    leaves
                        .zip(encoders)
                        .try_for_each(|((leaf, edits), encoder)| {
                            edits.apply(&schema.leaves[leaf], &sources[leaf], block, encoder)
                        })
                })
            }),
        }
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        let description = self.layout.description.clone();
        let schema = &description.schema;
        self.accept_new(rows)?;
        let bytes: usize = rows
            .columns()
            .iter()
            .filter_map(|array| array.to_data().get_slice_memory_size().ok())
            .sum();
        let (step, mut done) = (rows.num_rows().div_ceil(bytes / APPEND_BYTES + 1), 0);
        while done < rows.num_rows() {
            let room = ROW_GROUP_ROWS - self.open_rows;
            let count = step.min(rows.num_rows() - done).min(room as usize);
            self.extend(count as u64, |column, encoders| {
                let leaves = shred(
                    schema,
                    &schema.columns[column],
                    &rows.column(column).slice(done, count),
                )?;
                let push =
                    |(encoder, cells): (&mut Encoder, _)| encoder.push(cells, &cells.whole());
                in_file(NEW_FILE, || {
                    encoders.iter_mut().zip(&leaves).try_for_each(push)
                })
            })?;
            done += count;
        }
        Ok(())
    }

    fn interleave(&mut self, sources: &[RowSource], runs: &[RowRun]) -> Result<()> {
        let description = self.layout.description.clone();
        let schema = &description.schema;
        let mut accepted = Vec::new();
        let mut kept = 0;
        for (source, rows) in sources.iter().zip(RowRun::extents(runs, sources.len())) {
            kept += source.kept(&rows) as u64;
            accepted.push(match *source {
                _ if rows.is_empty() => Source::Unused,
                RowSource::Stored(block, edits) => {
                    let (block, leaves, edits) = self.accept(block, edits)?;
                    in_file(block.name(), || {
                        block.expect_columns(0..schema.columns.len())
                    })?;
                    Source::Stored(block, leaves, edits)
                }
                RowSource::New(new) => {
                    let new = new.slice(rows.start as usize, rows.len());
                    self.accept_new(&new)?;
                    Source::New(new)
                }
            });
        }
        if kept == 0 {
            return Ok(());
        }
        self.extend(kept, |column, encoders| {
            encode_column(schema, column, &accepted, runs, encoders)
        })
    }

    fn size(&self) -> u64 {
        self.output.size()
            + self
                .open
                .iter()
                .map(|encoder| encoder.size() + DESCRIPTION_BYTES)
                .sum::<u64>()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.close()?;
        in_file(NEW_FILE, || {
            let footer = self.footer()?;
            self.output.finish(footer)
        })
    }
}
