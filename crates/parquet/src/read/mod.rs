//! An opened file, and its row groups as blocks.

mod ahead;
mod batches;
mod bounds;
mod quirks;
mod views;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use keepone_base::{ReadAhead, Result, Source};
use keepone_format::{Batches, Block, BlockSize, Bounds, DataFile, Layout, Quirk, Read};
use keepone_values::Zone;

use crate::Parquet;
use crate::fault::{Outcome, in_file};
use crate::metadata::{Footer, RowGroup};
use crate::pages::Chunk;
use crate::write::ParquetLayout;

pub struct ParquetFile {
    footer: Arc<Footer>,
    schema: SchemaRef,
    blocks: Vec<BlockSize>,
    format: Parquet,
}

impl ParquetFile {
    pub fn open(source: Arc<dyn Source>, format: Parquet) -> Result<Self> {
        let footer = in_file(source.name(), || Footer::read(source.clone()))?;
        let size = |group: &RowGroup| BlockSize {
            rows: group.rows.into(),
            bytes: group.bytes,
        };
        let mut schema = footer.description.schema.arrow.clone();
        if let Some(index) = &footer.range_index {
            let columns = [&schema.fields()[..], &[Arc::new(index.field())]].concat();
            schema = Arc::new(Schema::new(columns));
        }
        Ok(Self {
            schema,
            blocks: footer.row_groups.iter().map(size).collect(),
            footer: Arc::new(footer),
            format,
        })
    }
}

impl DataFile for ParquetFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn schema_in(&self, zone: Zone) -> SchemaRef {
        self.footer.description.with_instants(&self.schema, zone)
    }

    fn time_zone(&self) -> Result<Option<Zone>> {
        Ok(self.footer.description.origin.zone())
    }

    fn blocks(&self) -> &[BlockSize] {
        &self.blocks
    }

    fn bounds(&self, block: usize, column: usize) -> Option<Bounds> {
        bounds::of(&self.footer, block, column)
    }

    fn bounds_are_exact(&self, block: usize, column: usize) -> bool {
        let statistics = bounds::statistics(&self.footer, block, column);
        statistics.is_some_and(|statistics| statistics.exact != Some(false))
    }

    fn null_count(&self, block: usize, column: usize) -> Option<u64> {
        bounds::statistics(&self.footer, block, column)?
            .summary
            .nulls
    }

    fn quirks(&self) -> Vec<Vec<Quirk>> {
        quirks::of(&self.footer)
    }

    fn padded_length(&self, column: usize) -> Option<usize> {
        let name = self.schema.fields().get(column)?.name();
        self.footer.description.declarations.padded_length(name)
    }

    fn block(&self, index: usize) -> Result<Box<dyn Block>> {
        let block = ParquetBlock {
            file: self.footer.clone(),
            source: Arc::new(ReadAhead::new(self.footer.source.clone())),
            index,
        };
        // Some reads only count rows, so the count is checked against a column's.
        if !block.group().chunks.is_empty() {
            in_file(block.name(), || block.chunk(0))?;
        }
        Ok(Box::new(block))
    }

    fn layout(&self) -> Result<Arc<dyn Layout>> {
        Ok(Arc::new(in_file(self.footer.source.name(), || {
            ParquetLayout::like(&self.footer, self.format)
        })?))
    }
}

pub struct ParquetBlock {
    pub file: Arc<Footer>,
    pub source: Arc<ReadAhead>,
    index: usize,
}

impl ParquetBlock {
    pub fn name(&self) -> &str {
        self.file.source.name()
    }

    pub fn group(&self) -> &RowGroup {
        &self.file.row_groups[self.index]
    }

    /// How many of the file's rows come before this block's.
    fn first_row(&self) -> u64 {
        let earlier = &self.file.row_groups[..self.index];
        earlier.iter().map(|group| u64::from(group.rows)).sum()
    }

    pub fn chunk(&self, leaf: usize) -> Outcome<Chunk<'_>> {
        Ok(Chunk::new(&self.file, self.index, leaf)?.read_through(self.source.as_ref()))
    }
}

impl Block for ParquetBlock {
    fn row_count(&self) -> Result<u32> {
        Ok(self.group().rows)
    }

    fn read<'a>(&'a self, read: Read<'a>) -> Result<Batches<'a>> {
        Ok(Box::new(in_file(self.name(), || {
            batches::Reader::new(self, read)
        })?))
    }
}
