//! Splices edits into stored lines, and prints new ones.

use std::any::Any;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch};
use keepone_base::{Error, Result};
use keepone_format::{Block, Edits, RowRun, RowSource, Writer};

use crate::block::TextBlock;
use crate::edit::check_length;
use crate::layout::TextLayout;
use crate::lines::{Chunk, Span, ending};
use crate::output::Output;
use crate::runs::LineRuns;

/// New lines are handed on in runs of about this size.
const RUN_BYTES: usize = 256 << 10;

pub struct TextWriter<'a> {
    layout: TextLayout,
    output: Output<'a>,
}

/// The edits of one chunk, with the numbers of its rows.
struct ChunkEdits<'a> {
    first_row: u32,
    dropped: &'a [u32],
    replaced: &'a [u32],
    values: Vec<Option<ArrayRef>>,
}

impl<'a> ChunkEdits<'a> {
    fn new(edits: &'a Edits, rows: Range<u32>, width: usize) -> Self {
        let within = |all: &[u32]| {
            all.partition_point(|&row| row < rows.start)..all.partition_point(|&row| row < rows.end)
        };
        let replaced = within(&edits.replaced);
        let values = (0..width)
            .map(|column| Some(edits.column(column)?.slice(replaced.start, replaced.len())))
            .collect();
        let dropped = &edits.dropped[within(&edits.dropped)];
        Self {
            first_row: rows.start,
            dropped,
            replaced: &edits.replaced[replaced],
            values,
        }
    }

    /// The lines whose stored field of this column stays.
    fn lines_keeping(&self, chunk: &Chunk, column: usize) -> Vec<Span> {
        let is_set = self.values[column].is_some();
        let mut lines = Vec::new();
        for (row, &line) in (self.first_row..).zip(&chunk.rows) {
            let is_replaced = is_set && self.replaced.binary_search(&row).is_ok();
            if !is_replaced && self.dropped.binary_search(&row).is_err() {
                lines.push(line);
            }
        }
        lines
    }
}

impl<'a> TextWriter<'a> {
    pub fn new(layout: TextLayout, output: Output<'a>) -> Self {
        Self { layout, output }
    }

    /// Writes the lines of a chunk, which are these `rows` of the block.
    fn copy_chunk(
        &mut self,
        block: &TextBlock,
        rows: Range<u32>,
        chunk: &Chunk,
        edits: &Edits,
    ) -> Result<()> {
        let schema = &self.layout.schema;
        let width = schema.fields().len();
        if block.body.width() < width {
            block
                .check_surplus(chunk)
                .map_err(|fault| block.refusal(chunk, fault, None, None))?;
        }
        let edits = ChunkEdits::new(edits, rows, width);
        let stored = &block.body.head.schema;
        for column in 0..width.min(block.body.width()) {
            if stored.field(column).data_type() != schema.field(column).data_type() {
                let lines = edits.lines_keeping(chunk, column);
                block.check_widened(chunk, &lines, schema, column)?;
            }
        }
        // Readers of CSV want as many fields as the header has.
        let outgrows_header = self.layout.dialect.quoted && block.body.width() < width;
        self.splice(
            chunk,
            &edits,
            outgrows_header || self.layout.habits.fills_lines,
        )
    }

    /// With `pad`, every line gets a field for each column.
    fn splice(&mut self, chunk: &Chunk, edits: &ChunkEdits, pad: bool) -> Result<()> {
        let Self { layout, output } = self;
        let line_of = |row: u32| chunk.rows[(row - edits.first_row) as usize];
        let replaced: Vec<Span> = edits.replaced.iter().map(|&row| line_of(row)).collect();
        let replacements = layout.replacements(chunk, &replaced, &edits.values)?;
        let mut touched: Vec<u32> = match pad {
            true => (edits.first_row..).take(chunk.rows.len()).collect(),
            false => [edits.dropped, edits.replaced].concat(),
        };
        touched.sort();
        let (mut dropped, mut replaced) = (
            edits.dropped.iter().peekable(),
            edits.replaced.iter().enumerate().peekable(),
        );
        let (mut copied, mut text) = (0, Vec::new());
        for row in touched {
            let line = line_of(row);
            let line_break = ending(&chunk.text, line.end as usize);
            output.lines(&chunk.text[copied..line.start as usize])?;
            copied = line.end as usize + line_break.len();
            if dropped.next_if_eq(&&row).is_some() {
                continue;
            }
            text.clear();
            match replaced.next_if(|&(_, &next)| next == row) {
                Some((position, _)) => {
                    layout.edit_line(&chunk.text, line, &replacements, position, &mut text)?
                }
                None => layout.edit_line(&chunk.text, line, &[], 0, &mut text)?,
            }
            text.extend_from_slice(if text.is_empty() && line_break.is_empty() {
                layout.habits.ending
            } else {
                line_break
            });
            output.lines(&text)?;
        }
        output.lines(&chunk.text[copied..])
    }
}

impl Writer for TextWriter<'_> {
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let block = as_text(block)?;
        let mut row_count = 0;
        for chunk in block.chunks()? {
            let (rows, chunk) = chunk?;
            row_count = rows.end;
            self.copy_chunk(block, rows, &chunk, edits)?;
        }
        match edits.dropped.last().max(edits.replaced.last()) {
            Some(&last) if last >= row_count => Err(block.lacks_rows()),
            _ => Ok(()),
        }
    }

    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        self.copy(block, edits)
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        let Self { layout, output } = self;
        let printers = rows
            .columns()
            .iter()
            .enumerate()
            .map(|(column, values)| layout.printer(column, values));
        let printers = printers.collect::<Result<Vec<_>>>()?;
        let mut text = Vec::new();
        for row in 0..rows.num_rows() {
            let start = text.len();
            for (column, printer) in printers.iter().enumerate() {
                if column > 0 {
                    text.push(layout.dialect.delimiter);
                }
                printer
                    .print(row, &mut text)
                    .map_err(|reason| layout.bad_value(column, reason))?;
            }
            check_length(text.len() - start)?;
            text.extend_from_slice(layout.habits.ending);
            if text.len() >= RUN_BYTES {
                output.lines(&text)?;
                text.clear();
            }
        }
        output.lines(&text)
    }

    fn interleave(&mut self, sources: &[RowSource], runs: &[RowRun]) -> Result<()> {
        // A part of a compressed file goes on where the last one stopped.
        let extents = RowRun::extents(runs, sources.len());
        let part_of = |(source, rows): (&RowSource, &Range<u32>)| match source {
            RowSource::Stored(block, _) if !rows.is_empty() => block.part(rows.clone()),
            _ => None,
        };
        let parts: Vec<_> = sources.iter().zip(&extents).map(part_of).collect();

        let mut lines: Vec<Option<LineRuns>> = sources.iter().map(|_| None).collect();
        for run in runs {
            let rows = run.rows.clone();
            let (block, edits) = match sources[run.source] {
                RowSource::Stored(block, edits) => (as_text(block)?, edits),
                RowSource::New(new) => {
                    self.append(&new.slice(rows.start as usize, rows.len()))?;
                    continue;
                }
            };
            let lines = match (&mut lines[run.source], &parts[run.source]) {
                (Some(lines), _) => lines,
                (unopened, Some(part)) => {
                    unopened.insert(LineRuns::new(as_text(part.as_ref())?, rows.start)?)
                }
                (unopened, None) => unopened.insert(LineRuns::new(block, 0)?),
            };
            lines.visit(rows, |rows, chunk| {
                self.copy_chunk(block, rows, chunk, edits)
            })?;
        }
        Ok(())
    }

    fn size(&self) -> u64 {
        self.output.size()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.output.finish()
    }
}

fn as_text(block: &dyn Block) -> Result<&TextBlock> {
    let block = (block as &dyn Any).downcast_ref();
    block.ok_or_else(|| Error::refused("only text can be copied into text"))
}
