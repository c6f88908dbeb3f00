//! Reading: from a file's tail down to the values of its streams.

mod block;
mod bounds;
mod decoder;
mod input;
mod quirks;
mod runs;
mod scan;
mod show;
mod stripe;
mod tail;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use keepone_base::{Error, ErrorKind, Result, Source};
use keepone_format::{Block, BlockSize, Bounds, DataFile, Layout, Quirk};
use keepone_values::Zone;

pub use self::block::StripePart;
pub use self::decoder::Cursor;
pub use self::stripe::Stripe;
pub use self::tail::StripeSpan;
use self::tail::Tail;
use crate::declared::Declared;
use crate::types::Kind;
use crate::write::OrcLayout;

pub struct OrcFile {
    tail: Arc<Tail>,
    blocks: Vec<BlockSize>,
}

impl OrcFile {
    pub fn open(source: Arc<dyn Source>, declared: &Arc<Declared>) -> Result<Self> {
        let tail =
            Tail::read(source.clone(), declared).map_err(|error| blame(source.as_ref(), error))?;
        let size = |span: &StripeSpan| BlockSize {
            rows: span.rows,
            bytes: span.bytes().end - span.offset,
        };
        Ok(Self {
            blocks: tail.stripes.iter().map(size).collect(),
            tail: Arc::new(tail),
        })
    }

    fn stripe(&self, number: usize) -> Result<Stripe> {
        Stripe::open(&self.tail, number).map_err(|error| blame(self.tail.source.as_ref(), error))
    }
}

impl DataFile for OrcFile {
    fn schema(&self) -> &SchemaRef {
        &self.tail.style.schema
    }

    fn schema_in(&self, zone: Zone) -> SchemaRef {
        self.tail.style.schema_in(zone)
    }

    fn time_zone(&self) -> Result<Option<Zone>> {
        let root = &self.tail.style.root;
        if self.blocks.is_empty() || !root.contains(|kind| kind == Kind::Timestamp) {
            return Ok(None);
        }
        // An unknown name is refused where a timestamp is read.
        Ok(self.stripe(0)?.zone.as_deref().and_then(Zone::parse))
    }

    fn blocks(&self) -> &[BlockSize] {
        &self.blocks
    }

    fn bounds(&self, block: usize, column: usize) -> Option<Bounds> {
        let column = &self.tail.style.root.children[column];
        bounds::bounds(
            &self.tail.style,
            column,
            &self.tail.statistics(block)?[column.id],
        )
    }

    fn bounds_are_exact(&self, _block: usize, column: usize) -> bool {
        // Long strings are cut, and timestamps are rounded.
        let kind = self.tail.style.root.children[column].kind;
        matches!(
            kind,
            Kind::Byte | Kind::Short | Kind::Int | Kind::Long | Kind::Decimal { .. } | Kind::Date
        )
    }

    fn quirks(&self) -> Vec<Vec<Quirk>> {
        quirks::of(&self.tail.style)
    }

    fn padded_length(&self, column: usize) -> Option<usize> {
        self.tail.style.root.children[column].padded_length
    }

    fn block(&self, block: usize) -> Result<Box<dyn Block>> {
        Ok(Box::new(self.stripe(block)?))
    }

    fn layout(&self) -> Result<Arc<dyn Layout>> {
        let first = (!self.blocks.is_empty())
            .then(|| self.stripe(0))
            .transpose()?;
        let layout = OrcLayout::like(&self.tail.style, first.as_ref())
            .map_err(|error| blame(self.tail.source.as_ref(), error))?;
        Ok(Arc::new(layout))
    }
}

/// Names the file in a refusal. Failures of storage name it already.
fn blame(source: &dyn Source, error: Error) -> Error {
    if error.kind() == ErrorKind::Refused {
        error.at(source.name()).in_file(source.name())
    } else {
        error
    }
}
