//! Decides for each chunk of an edited block whether to copy it, patch it or encode it afresh.

use std::ops::Range;
use std::sync::Arc;

use keepone_base::{Result, Source};
use rayon::prelude::*;

use super::edits::BlockEdits;
use super::encoder::Encoder;
use super::output::Output;
use super::sources::LeafSource;
use super::style::Style;
use super::{LeafEdits, ParquetLayout, ReadyChunk};
use crate::extent::Order;
use crate::fault::{Outcome, in_file};
use crate::metadata::ids::{file, page_type, sorting_column};
use crate::pages::Chunk;
use crate::patch;
use crate::read::ParquetBlock;
use crate::schema::Leaf;
use crate::values::Values;

/// The columns of a block are rewritten in rounds of about this size, one round being written
/// while the next is made.
const ROUND_BYTES: u64 = 16 << 20;

/// A block on its way to a row group of its own.
pub struct Rewrite<'a> {
    pub layout: &'a ParquetLayout,
    pub block: &'a ParquetBlock,
    /// One for each of the layout's leaves.
    pub sources: Vec<LeafSource>,
    pub edits: BlockEdits<'a>,
}

impl Rewrite<'_> {
    pub fn write(&self, rows: u64, output: &mut Output) -> Outcome<()> {
        let source: Arc<dyn Source> = self.block.source.clone();
        self.block.expect_indexes()?;
        let changed = match self.untouched_chunks()? {
            Some(chunks) => {
                // Straight from the file, so that the copy goes on into the next untouched block.
                for chunk in chunks {
                    output.add_chunk(chunk, Some(&self.block.file.source))?;
                }
                vec![false; self.sources.len()]
            }
            None => self.write_in_rounds(&source, output)?,
        };
        // Rows that are sorted by some columns are sorted by the first few of them.
        let sorting = &self.block.group().sorting_columns;
        let leaves = sorting
            .iter()
            .map(|column| column.count(sorting_column::COLUMN).ok());
        let is_untouched = |leaf: usize| {
            changed.get(leaf) == Some(&false) && self.sources[leaf].stored_leaf() == Some(leaf)
        };
        let still_sorted =
            leaves.take_while(|leaf| leaf.is_some_and(|leaf| is_untouched(leaf as usize)));
        output.end_row_group(rows, &sorting[..still_sorted.count()], Some(&source))
    }

    /// The block's chunks, if all of them stay as they are. Their pages need not be fetched then.
    fn untouched_chunks(&self) -> Outcome<Option<Vec<ReadyChunk>>> {
        let schema = &self.layout.description.schema;
        if (0..schema.columns.len()).any(|column| self.edits.touches(column)) {
            return Ok(None);
        }
        let mut chunks = Vec::new();
        for (index, leaf) in schema.leaves.iter().enumerate() {
            let LeafSource::Same(stored) = self.sources[index] else {
                return Ok(None);
            };
            let chunk = self.block.chunk(stored)?;
            if !self.is_copyable(&chunk, index)? {
                return Ok(None);
            }
            chunks.push(ReadyChunk::copied(&chunk, leaf)?);
        }
        Ok(Some(chunks))
    }

    /// Gives for each leaf whether any of its values changed.
    fn write_in_rounds(&self, source: &Arc<dyn Source>, output: &mut Output) -> Outcome<Vec<bool>> {
        let (mut ready, mut ready_columns, mut changed) = (Vec::new(), 0..0, Vec::new());
        for round in self.rounds()?.into_iter().chain(std::iter::once(0..0)) {
            self.block.expect_columns(round.clone())?;
            let write_ready = || {
                for chunk in ready {
                    output.add_chunk(chunk, Some(source))?;
                }
                output.finish_copy()
            };
            let make_round = || {
                let columns = round.clone().into_par_iter().with_max_len(1);
                columns
                    .map(|column| self.column(column))
                    .collect::<Vec<_>>()
            };
            let (written, made) = rayon::join(write_ready, make_round);
            written?;
            self.block
                .forget_columns(std::mem::replace(&mut ready_columns, round))?;
            let made = made.into_iter().collect::<Result<Vec<_>>>()?;
            ready = made.into_iter().flatten().collect();
            changed.extend(ready.iter().map(|chunk| chunk.changed_values));
        }
        Ok(changed)
    }

    fn rounds(&self) -> Outcome<Vec<Range<usize>>> {
        let columns = &self.block.file.description.schema.columns;
        let (mut rounds, mut start, mut bytes) = (Vec::new(), 0, 0);
        for (column, node) in columns
            .iter()
            .enumerate()
            .filter(|&(column, _)| self.is_encoded(column))
        {
            let size: u64 = node
                .leaves
                .clone()
                .map(|leaf| Ok(self.block.chunk(leaf)?.size()))
                .sum::<Outcome<_>>()?;
            if bytes > 0 && bytes + size > ROUND_BYTES {
                rounds.push(start..column);
                (start, bytes) = (column, 0);
            }
            bytes += size;
        }
        rounds.push(start..self.layout.description.schema.columns.len());
        Ok(rounds)
    }

    fn column(&self, column: usize) -> Result<Vec<ReadyChunk>> {
        let (schema, name) = (&self.layout.description.schema, self.block.name());
        let edits = in_file(name, || self.edits.of_column(schema, column))?;
        let leaves = schema.columns[column]
            .leaves
            .clone()
            .into_par_iter()
            .zip(edits);
        leaves
            .map(|(leaf, edits)| in_file(name, || self.chunk(leaf, &edits)))
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }

    fn chunk(&self, index: usize, edits: &LeafEdits) -> Outcome<ReadyChunk> {
        let leaf = &self.layout.description.schema.leaves[index];
        let style = self.layout.styles[index];
        let LeafSource::Same(stored) = self.sources[index] else {
            return self.encode(index, edits, style, true);
        };
        let chunk = self.block.chunk(stored)?;
        let categories = self.layout.categories(index);
        let copyable = self.is_copyable(&chunk, index)?;
        // Patching takes unused entries out of a dictionary.
        let patchable =
            leaf.max_rep == 0 && categories.is_none() && !self.layout.format.general_only;
        if copyable && patchable && !edits.changes.is_empty() {
            return patch::patch(&chunk, leaf, edits);
        }
        let changed_values = edits.changes_values(self.block.chunk(stored)?)?;
        if copyable && !changed_values && !edits.drops_rows() {
            return ReadyChunk::copied(&chunk, leaf);
        }
        self.encode(
            index,
            edits,
            Style::of(&chunk, style.format)?,
            changed_values,
        )
    }

    /// Whether a stored chunk's pages may become those of the new file's leaf number `index`.
    fn is_copyable(&self, chunk: &Chunk, index: usize) -> Outcome<bool> {
        let leaf = &self.layout.description.schema.leaves[index];
        Ok(self.is_read_alike(chunk, leaf)?
            && has_dictionary(chunk, self.layout.categories(index))?)
    }

    /// Copied bytes come with their sizes and statistics, which readers judge by the footer around
    /// them. So a flaw that they allow for under one writer's name must not move under another.
    fn is_read_alike(&self, chunk: &Chunk, leaf: &Leaf) -> Outcome<bool> {
        let theirs = &chunk.file.description;
        let writer = &theirs.origin;
        if leaf.declared_order != chunk.leaf.declared_order
            || writer.understates_chunks()
            || !writer.has_true_statistics()
        {
            return Ok(false);
        }
        if writer.is_parquet_mr() {
            let ours = &self.layout.description;
            let keeps_name =
                theirs.record.get(file::CREATED_BY) == ours.record.get(file::CREATED_BY);
            return Ok(keeps_name || chunk.leaf.bounds_are_ordered);
        }
        if chunk.leaf.order == Order::Decimal && writer.misorders_decimals() {
            return Ok(false);
        }
        if writer.mismarks_v2_pages() {
            let first_page = chunk.walk().next(chunk)?;
            return Ok(first_page.is_none_or(|page| page.kind != page_type::V2));
        }
        Ok(true)
    }

    fn encode(
        &self,
        index: usize,
        edits: &LeafEdits,
        style: Style,
        changed_values: bool,
    ) -> Outcome<ReadyChunk> {
        let leaf = &self.layout.description.schema.leaves[index];
        let source = &self.sources[index];
        let stored_values = match source.stored_leaf() {
            Some(stored) => self.block.chunk(stored)?.levels,
            None => 0,
        };
        let most_values = stored_values + edits.new.levels.len as u64;
        let mut encoder = Encoder::new(leaf, style, 1, most_values)
            .with_categories(self.layout.categories(index));
        edits.apply(leaf, source, self.block, &mut encoder)?;
        encoder.finish(changed_values)
    }

    /// Whether a column's new chunks are made in memory, rather than copied from file to file.
    fn is_encoded(&self, column: usize) -> bool {
        let leaves = self.layout.description.schema.columns[column]
            .leaves
            .clone();
        let is_converted = |source| matches!(source, &LeafSource::Converted(_));
        self.edits.touches(column)
            || self.sources[leaves].iter().any(is_converted)
            || !self.block.file.description.origin.has_true_statistics()
    }
}

/// Whether a chunk's dictionary is exactly these categories, if there are any.
fn has_dictionary(chunk: &Chunk, categories: Option<&Arc<Values>>) -> Outcome<bool> {
    let Some(categories) = categories else {
        return Ok(true);
    };
    Ok(chunk.dictionary_page()?.is_some() && chunk.dictionary()?.data == categories.data)
}
