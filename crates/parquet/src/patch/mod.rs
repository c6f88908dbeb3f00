//! Edits a column chunk page by page, for columns that are not repeated.
//!
//! Every page keeps its rows and its encoding, and a page in which nothing changes is copied.

mod dictionary;
mod splice;
mod statistics;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use self::splice::{Edit, Splices, reuse};
use self::statistics::Findings;
use crate::cells::Cells;
use crate::extent::Extent;
use crate::fault::Outcome;
use crate::metadata::ids::column;
use crate::metadata::{Statistics, Summary, page_index};
use crate::pages::{Chunk, Page, PageFormat, Reuse, StoredPage, is_dictionary_encoding};
use crate::schema::Leaf;
use crate::write::{Bloom, LeafEdits, NewChunk, ReadyChunk};

/// A stored data page, and the edits that fall in it.
struct Target<'a> {
    page: StoredPage,
    first_row: u32,
    edits: &'a [Edit],
    /// What the column index says of it, if anything.
    indexed: Summary,
}

/// What became of a page that is not copied.
struct Patched {
    /// `None` if it lost all its rows.
    page: Option<Page>,
    splices: Splices,
    findings: Findings,
}

struct Patcher<'a> {
    chunk: &'a Chunk<'a>,
    new: &'a Cells,
    /// The chunk's, before the edits.
    statistics: Option<Statistics>,
    /// Whether some page is known to change.
    differs: AtomicBool,
}

/// The chunk with its edits, for a file with this leaf. At least one row stays.
pub fn patch(chunk: &Chunk, leaf: &Leaf, edits: &LeafEdits) -> Outcome<ReadyChunk> {
    let (patcher, list) = (
        Patcher {
            chunk,
            new: &edits.new,
            statistics: chunk.statistics(),
            differs: edits.drops_rows().into(),
        },
        Edit::list(edits),
    );
    let targets = targets(chunk, &list)?;
    let (indexed, direct): (Vec<&Target>, Vec<_>) =
        targets.iter().partition(|target| target.is_indexed());
    let (indexed, direct) = rayon::join(
        || patcher.indexed_pages(&indexed),
        || patcher.each(&direct, |target| patcher.direct_page(target)),
    );
    let (dictionary, indexed) = indexed?;
    let (mut indexed, mut direct) = (indexed.into_iter(), direct?.into_iter());
    let next = |target: &Target| {
        if target.is_indexed() {
            indexed.next()
        } else {
            direct.next()
        }
        .flatten()
    };
    let patched: Vec<_> = targets.iter().map(next).collect();
    if patched.iter().all(Option::is_none) {
        return ReadyChunk::copied(chunk, leaf);
    }
    let changed_values = patched
        .iter()
        .flatten()
        .any(|page| page.splices.replaces_rows());
    let new = NewChunk {
        codec: chunk.codec()?,
        dictionary,
        statistics: patcher.new_statistics(&targets, &patched)?,
        pages: pages(&targets, patched),
        offset_index: chunk.has_offset_index(),
        column_index: chunk.has_column_index(),
        bloom_filter: patcher.bloom_filter()?.map(Bloom::finish).transpose()?,
    };
    let mut ready = new.ready(leaf, changed_values);
    ready.meta = ready.meta.with_option(
        column::KEY_VALUES,
        chunk.meta.get(column::KEY_VALUES).cloned(),
    );
    Ok(ready)
}

fn targets<'a>(chunk: &Chunk, mut edits: &'a [Edit]) -> Outcome<Vec<Target<'a>>> {
    let (mut walk, mut targets, mut first_row) = (chunk.walk(), Vec::new(), 0);
    while let Some(page) = walk.next(chunk)? {
        let end = first_row + page.levels as u32;
        let inside;
        (inside, edits) = edits.split_at(edits.partition_point(|edit| edit.row < end));
        targets.push(Target {
            page,
            first_row,
            edits: inside,
            indexed: Summary {
                nulls: None,
                extent: Extent::Unknown,
            },
        });
        first_row = end;
    }
    if let Some(index) = chunk.column_index()? {
        let levels = Vec::from_iter(targets.iter().map(|target| target.page.levels as u64));
        let summaries = page_index::summaries(&index, chunk.leaf, &levels).unwrap_or_default();
        for (target, summary) in targets.iter_mut().zip(summaries) {
            target.indexed = summary;
        }
    }
    Ok(targets)
}

fn pages(targets: &[Target], patched: Vec<Option<Patched>>) -> Vec<Page> {
    let page = |(target, patched): (&Target, Option<Patched>)| match patched {
        Some(patched) => patched.page,
        None => Some(Page::copied(&target.page, target.indexed.clone())),
    };
    targets.iter().zip(patched).filter_map(page).collect()
}

impl Target<'_> {
    fn is_indexed(&self) -> bool {
        is_dictionary_encoding(self.page.encoding)
    }
}

impl Patcher<'_> {
    fn each<I, T>(&self, items: I, work: impl Fn(I::Item) -> Outcome<T> + Sync) -> Outcome<Vec<T>>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
    {
        let outcomes: Vec<_> = items.into_par_iter().map(&work).collect();
        outcomes.into_iter().collect()
    }

    fn direct_page(&self, target: &Target) -> Outcome<Option<Patched>> {
        let Some(last) = target.edits.last() else {
            return Ok(None);
        };
        // New values often equal the stored ones, and the page's end is not needed to see that.
        let rows = if self.differs.load(Relaxed) {
            target.page.levels
        } else {
            (last.row - target.first_row) as usize + 1
        };
        let (mut old, mut stream) = self.chunk.open_first(&target.page, rows)?;
        let splices = Splices::find(&old, target, self.new);
        if splices.is_empty() {
            return Ok(None);
        }
        self.differs.store(true, Relaxed);
        if old.levels.len < target.page.levels {
            (old, stream) = self.chunk.open_with_stream(&target.page)?;
        }
        let cells = Cells::plain(
            splices.levels(&old.levels),
            splices.values(&old.values, &self.new.values)?,
        );
        let steps = splices.steps(old.values.len());
        let reuse = stream.map(|stream| reuse(stream, &old.values, &cells.values, steps));
        self.encode(target, &old, splices, &cells, reuse).map(Some)
    }

    /// `cells` are `old` with the splices.
    fn encode(
        &self,
        target: &Target,
        old: &Cells,
        splices: Splices,
        cells: &Cells,
        reuse: Option<Reuse>,
    ) -> Outcome<Patched> {
        let (summary, findings) = self.summarise(target, old, &splices, cells);
        let format = PageFormat::of(&target.page, self.chunk.codec()?);
        let page = (cells.levels.len > 0).then(|| {
            format.data_page(self.chunk.leaf, cells, target.page.encoding, summary, reuse)
        });
        Ok(Patched {
            page: page.transpose()?,
            splices,
            findings,
        })
    }

    fn bloom_filter(&self) -> Outcome<Option<Bloom>> {
        let Some(mut bloom) = Bloom::of(self.chunk)? else {
            return Ok(None);
        };
        bloom.insert(&self.new.values);
        Ok(Some(bloom))
    }
}
