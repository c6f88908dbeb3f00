//! A block's edits, as each leaf sees them.

use std::ops::Range;

use keepone_base::{Error, Result};
use keepone_format::Edits;

use super::encoder::Encoder;
use super::sources::LeafSource;
use crate::cells::{Cells, Position};
use crate::convert::shred;
use crate::fault::Outcome;
use crate::pages::{Chunk, Cursor};
use crate::read::ParquetBlock;
use crate::schema::{Leaf, Node, Schema};

/// NULLs for an added column are made so many at a time.
const NULL_ROWS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Change {
    pub row: u32,
    /// Replaced otherwise, by the next new row.
    pub dropped: bool,
}

pub struct BlockEdits<'a> {
    edits: &'a Edits,
    all: Vec<Change>,
    drops: Vec<Change>,
}

pub struct LeafEdits<'a> {
    /// By row.
    pub changes: &'a [Change],
    /// One row for each replaced row.
    pub new: Cells,
}

impl<'a> BlockEdits<'a> {
    pub fn new(edits: &'a Edits, rows: u32, schema: &Schema) -> Result<Self> {
        let drops: Vec<_> = edits
            .dropped
            .iter()
            .map(|&row| Change { row, dropped: true })
            .collect();
        let mut all: Vec<_> = edits
            .replaced
            .iter()
            .map(|&row| Change {
                row,
                dropped: false,
            })
            .collect();
        all.extend(&drops);
        all.sort_by_key(|change| change.row);
        let sound = edits.dropped.is_sorted()
            && edits.replaced.is_sorted()
            && all.is_sorted_by(|change, next| change.row < next.row)
            && all.last().is_none_or(|last| last.row < rows)
            && [0, schema.columns.len()].contains(&edits.values.len())
            && edits
                .values
                .iter()
                .flatten()
                .all(|values| values.len() == edits.replaced.len());
        if sound {
            Ok(Self { edits, all, drops })
        } else {
            Err(Error::refused("the edits do not fit their row group"))
        }
    }

    pub fn touches(&self, column: usize) -> bool {
        !self.drops.is_empty() || self.edits.column(column).is_some()
    }

    /// One entry for each of the column's leaves.
    pub fn of_column(&self, schema: &Schema, column: usize) -> Outcome<Vec<LeafEdits<'_>>> {
        let node: &Node = &schema.columns[column];
        let Some(values) = self.edits.column(column) else {
            let only_drops = |leaf| {
                Ok(LeafEdits {
                    changes: &self.drops,
                    new: Cells::nulls(leaf, 0)?,
                })
            };
            return schema.leaves[node.leaves.clone()]
                .iter()
                .map(only_drops)
                .collect();
        };
        Ok(shred(schema, node, values)?
            .into_iter()
            .map(|new| LeafEdits {
                changes: &self.all,
                new,
            })
            .collect())
    }
}

impl LeafEdits<'_> {
    pub fn drops_rows(&self) -> bool {
        self.changes.iter().any(|change| change.dropped)
    }

    /// Whether some new value differs from the one that it replaces.
    pub fn changes_values(&self, chunk: Chunk) -> Outcome<bool> {
        let (mut cursor, mut at, mut differs) = (Cursor::new(chunk)?, Position::default(), false);
        for row in self
            .changes
            .iter()
            .filter(|change| !change.dropped)
            .map(|change| change.row as usize)
        {
            let new = at..self.new.levels.advance(at, 1);
            cursor.visit(row..row + 1, |cells, span| {
                differs = !cells.same(span, &self.new, &new);
                Ok(())
            })?;
            if differs {
                break;
            }
            at = new.end;
        }
        Ok(differs)
    }

    /// Gives the edited rows of a block to an encoder.
    pub fn apply(
        &self,
        leaf: &Leaf,
        source: &LeafSource,
        block: &ParquetBlock,
        encoder: &mut Encoder,
    ) -> Outcome<()> {
        EditedLeaf::new(self, leaf, source, block)?.feed(0..block.group().rows, encoder)
    }
}

/// One leaf of a block, as it is after the edits.
pub struct EditedLeaf<'a> {
    leaf: &'a Leaf,
    source: &'a LeafSource,
    /// `None` for a leaf that the block lacks.
    cursor: Option<Cursor<'a>>,
    /// Those that have not been passed yet.
    changes: &'a [Change],
    new: &'a Cells,
    next_new: Position,
}

impl<'a> EditedLeaf<'a> {
    pub fn new(
        edits: &'a LeafEdits,
        leaf: &'a Leaf,
        source: &'a LeafSource,
        block: &'a ParquetBlock,
    ) -> Outcome<Self> {
        let cursor = match source.stored_leaf() {
            Some(stored) => Some(Cursor::new(block.chunk(stored)?)?),
            None => None,
        };
        Ok(Self {
            leaf,
            source,
            cursor,
            changes: edits.changes,
            new: &edits.new,
            next_new: Position::default(),
        })
    }

    /// Gives the encoder what becomes of these rows, which lie after any that it was given before.
    pub fn feed(&mut self, rows: Range<u32>, encoder: &mut Encoder) -> Outcome<()> {
        let mut next_row = rows.start;
        while let [change, later @ ..] = self.changes
            && change.row < rows.end
        {
            self.changes = later;
            let new = self.next_new;
            if !change.dropped {
                self.next_new = self.new.levels.advance(new, 1);
            }
            if change.row < rows.start {
                continue;
            }
            self.keep(next_row..change.row, encoder)?;
            encoder.push(self.new, &(new..self.next_new))?;
            next_row = change.row + 1;
        }
        self.keep(next_row..rows.end, encoder)
    }

    fn keep(&mut self, rows: Range<u32>, encoder: &mut Encoder) -> Outcome<()> {
        let rows = rows.start as usize..rows.end as usize;
        match (&mut self.cursor, self.source) {
            (Some(cursor), LeafSource::Converted(conversion)) => {
                cursor.visit(rows, |cells, span| {
                    let converted = conversion.apply(self.leaf, cells, span)?;
                    encoder.push(&converted, &converted.whole())
                })
            }
            (Some(cursor), _) => cursor.visit(rows, |cells, span| encoder.push(cells, span)),
            (None, _) => push_nulls(self.leaf, rows.len(), encoder),
        }
    }
}

fn push_nulls(leaf: &Leaf, rows: usize, encoder: &mut Encoder) -> Outcome<()> {
    (0..rows).step_by(NULL_ROWS).try_for_each(|done| {
        let nulls = Cells::nulls(leaf, NULL_ROWS.min(rows - done))?;
        encoder.push(&nulls, &nulls.whole())
    })
}
