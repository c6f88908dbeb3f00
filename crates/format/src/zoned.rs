//! A format as a table outside UTC sees it: its schemas say which timestamps are instants.
//!
//! No value changes here. The marks tell `keepone_values::cast_field` where to convert.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, FieldRef, Fields, Schema, SchemaRef};
use keepone_base::{BadValue, Error, Result, Sink, Source};
use keepone_values::Zone;
use keepone_values::instants::{relabelled, unmarked};

use crate::{
    Batches, Block, BlockSize, Bounds, DataFile, Edits, Format, Layout, Quirk, Read, RowRun,
    RowSource, Writer,
};

/// The format for a table in this zone.
pub fn in_zone(format: Arc<dyn Format>, zone: Zone) -> Arc<dyn Format> {
    if zone.is_utc() {
        return format;
    }
    Arc::new(ZonedFormat { format, zone })
}

struct ZonedFormat {
    format: Arc<dyn Format>,
    zone: Zone,
}

impl Format for ZonedFormat {
    fn open(&self, source: Arc<dyn Source>) -> Result<Arc<dyn DataFile>> {
        let file = self.format.open(source)?;
        Ok(Arc::new(ZonedFile {
            schema: file.schema_in(self.zone),
            zone: self.zone,
            file,
        }))
    }

    fn new_layout(&self, schema: &SchemaRef) -> Result<Arc<dyn Layout>> {
        let schema = Arc::new(Schema::new(all_unmarked(schema.fields())));
        Ok(zoned_layout(self.format.new_layout(&schema)?, self.zone))
    }

    fn check_values(&self, column: &dyn Array) -> Result<(), BadValue> {
        self.format.check_values(column)
    }
}

struct ZonedFile {
    file: Arc<dyn DataFile>,
    schema: SchemaRef,
    zone: Zone,
}

impl DataFile for ZonedFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn time_zone(&self) -> Result<Option<Zone>> {
        self.file.time_zone()
    }

    fn blocks(&self) -> &[BlockSize] {
        self.file.blocks()
    }

    fn bounds(&self, block: usize, column: usize) -> Option<Bounds> {
        self.file.bounds(block, column)
    }

    fn bounds_are_exact(&self, block: usize, column: usize) -> bool {
        self.file.bounds_are_exact(block, column)
    }

    fn null_count(&self, block: usize, column: usize) -> Option<u64> {
        self.file.null_count(block, column)
    }

    fn quirks(&self) -> Vec<Vec<Quirk>> {
        self.file.quirks()
    }

    fn padded_length(&self, column: usize) -> Option<usize> {
        self.file.padded_length(column)
    }

    fn block(&self, block: usize) -> Result<Box<dyn Block>> {
        Ok(Box::new(ZonedBlock {
            block: self.file.block(block)?,
            schema: self.schema.clone(),
        }))
    }

    fn layout(&self) -> Result<Arc<dyn Layout>> {
        Ok(zoned_layout(self.file.layout()?, self.zone))
    }
}

struct ZonedBlock {
    block: Box<dyn Block>,
    schema: SchemaRef,
}

impl ZonedBlock {
    fn marked<'a>(&'a self, columns: &'a [usize], batches: Batches<'a>) -> Batches<'a> {
        Box::new(batches.map(move |rows| {
            let fields = columns.iter().map(|&column| self.schema.field(column));
            relabel_rows(&rows?, fields)
        }))
    }
}

impl Block for ZonedBlock {
    fn row_count(&self) -> Result<u32> {
        self.block.row_count()
    }

    fn read<'a>(&'a self, read: Read<'a>) -> Result<Batches<'a>> {
        Ok(self.marked(read.columns, self.block.read(read)?))
    }

    fn read_strictly<'a>(&'a self, read: Read<'a>) -> Result<Batches<'a>> {
        Ok(self.marked(read.columns, self.block.read_strictly(read)?))
    }

    fn part(&self, rows: Range<u32>) -> Option<Box<dyn Block>> {
        Some(Box::new(Self {
            block: self.block.part(rows)?,
            schema: self.schema.clone(),
        }))
    }

    fn require_fully_visible(&self) -> Result<()> {
        self.block.require_fully_visible()
    }
}

struct ZonedLayout {
    layout: Arc<dyn Layout>,
    schema: SchemaRef,
    zone: Zone,
}

fn zoned_layout(layout: Arc<dyn Layout>, zone: Zone) -> Arc<dyn Layout> {
    Arc::new(ZonedLayout {
        schema: layout.schema_in(zone),
        layout,
        zone,
    })
}

impl Layout for ZonedLayout {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn signature(&self) -> &str {
        self.layout.signature()
    }

    fn extension(&self) -> &str {
        self.layout.extension()
    }

    fn round_trips(&self) -> bool {
        self.layout.round_trips()
    }

    fn with_columns(&self, added: &[FieldRef]) -> Result<Arc<dyn Layout>> {
        let layout = self.layout.with_columns(&all_unmarked(added))?;
        Ok(zoned_layout(layout, self.zone))
    }

    fn with_types(&self, widened: &[FieldRef]) -> Result<Arc<dyn Layout>> {
        let layout = self.layout.with_types(&all_unmarked(widened))?;
        Ok(zoned_layout(layout, self.zone))
    }

    fn writer<'a>(&self, sink: &'a mut dyn Sink) -> Result<Box<dyn Writer + 'a>> {
        Ok(Box::new(ZonedWriter {
            writer: self.layout.writer(sink)?,
            stored: self.layout.schema().fields().clone(),
        }))
    }
}

struct ZonedWriter<'a> {
    writer: Box<dyn Writer + 'a>,
    /// The columns without marks.
    stored: Fields,
}

impl ZonedWriter<'_> {
    fn stored_edits(&self, edits: &Edits) -> Edits {
        let mut edits = edits.clone();
        for (values, field) in edits.values.iter_mut().zip(&self.stored) {
            if let Some(values) = values {
                *values = relabelled(values, field.data_type());
            }
        }
        edits
    }
}

impl Writer for ZonedWriter<'_> {
    fn copy(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let edits = self.stored_edits(edits);
        self.writer.copy(stored_block(block), &edits)
    }

    fn fold(&mut self, block: &dyn Block, edits: &Edits) -> Result<()> {
        let edits = self.stored_edits(edits);
        self.writer.fold(stored_block(block), &edits)
    }

    fn append(&mut self, rows: &RecordBatch) -> Result<()> {
        let fields = self.stored.iter().map(AsRef::as_ref);
        self.writer.append(&relabel_rows(rows, fields)?)
    }

    fn interleave(&mut self, sources: &[RowSource], runs: &[RowRun]) -> Result<()> {
        enum Unmarked<'a> {
            Stored(&'a dyn Block, Edits),
            New(RecordBatch),
        }
        let mut unmarked = Vec::new();
        for source in sources {
            unmarked.push(match *source {
                RowSource::Stored(block, edits) => {
                    Unmarked::Stored(stored_block(block), self.stored_edits(edits))
                }
                RowSource::New(rows) => {
                    Unmarked::New(relabel_rows(rows, self.stored.iter().map(AsRef::as_ref))?)
                }
            });
        }
        let sources = unmarked.iter().map(|source| match source {
            Unmarked::Stored(block, edits) => RowSource::Stored(*block, edits),
            Unmarked::New(rows) => RowSource::New(rows),
        });
        self.writer.interleave(&Vec::from_iter(sources), runs)
    }

    fn size(&self) -> u64 {
        self.writer.size()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish()
    }
}

fn stored_block(block: &dyn Block) -> &dyn Block {
    match (block as &dyn Any).downcast_ref::<ZonedBlock>() {
        Some(zoned) => zoned.block.as_ref(),
        None => block,
    }
}

fn all_unmarked(fields: &[FieldRef]) -> Vec<FieldRef> {
    let fields = fields.iter();
    fields.map(|field| Arc::new(unmarked(field))).collect()
}

/// The rows with the marks of these fields. Strings that were read raw stay so.
fn relabel_rows<'a>(
    rows: &RecordBatch,
    like: impl Iterator<Item = &'a Field>,
) -> Result<RecordBatch> {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (values, field) in rows.columns().iter().zip(like) {
        let values = relabelled(values, field.data_type());
        let field = field.clone().with_nullable(true);
        fields.push(field.with_data_type(values.data_type().clone()));
        columns.push(values);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
        .map_err(Error::refused)
}
