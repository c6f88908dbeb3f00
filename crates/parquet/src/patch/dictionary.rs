//! Patches the pages that share a dictionary.
//!
//! New values go to the dictionary's end. An entry whose last use is gone leaves it, so that a
//! deleted value is not still in the file. The others keep their order, which is that of an ordered
//! categorical's categories, and none is ever there twice, which Arrow's readers rely on.

use std::borrow::Cow;
use std::sync::Arc;

use super::splice::{Splices, Step, reuse, spliced};
use super::{Patched, Patcher, Target};
use crate::cells::Cells;
use crate::fault::Outcome;
use crate::interner::Interner;
use crate::metadata::Summary;
use crate::pages::{Page, PageFormat, StoredPage, Stream};
use crate::values::Values;

/// The indices of a chunk with more rows than this are decoded again rather than kept.
const KEPT_ROWS: u32 = 2 << 20;

struct IndexedPage<'a> {
    target: &'a Target<'a>,
    splices: Splices,
    cells: Option<Cells>,
}

/// The dictionary after the edits.
struct Revision {
    entries: Arc<Values>,
    /// What makes it of the stored one. Empty if it is the same.
    steps: Vec<Step>,
    /// Each old entry's new index. Empty where none moves.
    moved: Vec<u32>,
    /// Each new value's index, for the values that these pages get.
    indices: Vec<u32>,
}

impl Patcher<'_> {
    /// The dictionary page, and what became of each target.
    pub(super) fn indexed_pages(
        &self,
        targets: &[&Target],
    ) -> Outcome<(Option<Page>, Vec<Option<Patched>>)> {
        let Some(stored) = self.chunk.dictionary_page()? else {
            // Only pages of NULLs can do without one, and they may as well be plain.
            return Ok((None, self.each(targets, |target| self.direct_page(target))?));
        };
        let copied = Page::copied(&stored, Summary::EMPTY);
        let mut stream = None;
        if targets.iter().any(|target| !target.edits.is_empty()) {
            stream = self.chunk.load_dictionary()?;
        }
        let pages = self.each(targets, |target| self.find_splices(target))?;
        if pages.iter().all(|page| page.splices.is_empty()) {
            return Ok((Some(copied), targets.iter().map(|_| None).collect()));
        }
        let revision = self.revise(&pages)?;
        let (dictionary, patched) = rayon::join(
            || match &revision.steps[..] {
                [] => Ok(copied),
                _ => self.dictionary_page(&stored, stream, &revision),
            },
            || self.each(pages, |page| self.indexed_page(page, &revision)),
        );
        Ok((Some(dictionary?), patched?))
    }

    fn dictionary_page(
        &self,
        stored: &StoredPage,
        stream: Option<Stream>,
        revision: &Revision,
    ) -> Outcome<Page> {
        let (old, steps) = (self.chunk.dictionary()?, revision.steps.iter().cloned());
        PageFormat::of(stored, self.chunk.codec()?).dictionary_page(
            self.chunk.leaf,
            &revision.entries,
            stored.encoding,
            stream.map(|stream| reuse(stream, &old, &revision.entries, steps)),
        )
    }

    fn find_splices<'a>(&self, target: &'a Target) -> Outcome<IndexedPage<'a>> {
        let mut page = IndexedPage {
            target,
            splices: Splices::default(),
            cells: None,
        };
        if !target.edits.is_empty() {
            let cells = self.chunk.open(&target.page)?;
            page.splices = Splices::find(&cells, target, self.new);
            page.cells = (self.chunk.rows <= KEPT_ROWS).then_some(cells);
        }
        Ok(page)
    }

    fn cells<'a>(&self, page: &'a IndexedPage) -> Outcome<Cow<'a, Cells>> {
        Ok(match &page.cells {
            Some(cells) => Cow::Borrowed(cells),
            None => Cow::Owned(self.chunk.open(&page.target.page)?),
        })
    }

    fn revise(&self, pages: &[IndexedPage]) -> Outcome<Revision> {
        let old = self.chunk.dictionary()?;
        let (mut indices, added) = self.look_up(&old, pages);
        let reused = pages
            .iter()
            .flat_map(|page| page.splices.added())
            .map(|value| indices[value as usize]);
        let orphans = self.orphans(old.len(), reused, pages)?;
        if orphans.is_empty() && added.is_empty() {
            return Ok(Revision {
                entries: old,
                steps: Vec::new(),
                moved: Vec::new(),
                indices,
            });
        }
        let ends = orphans
            .iter()
            .map(|&orphan| orphan as usize)
            .chain([old.len()]);
        let kept: Vec<Step> = ends
            .scan(0, |start, end| {
                Some((std::mem::replace(start, end + 1)..end, None))
            })
            .collect();
        let mut moved = Vec::new();
        if !orphans.is_empty() {
            moved = vec![0; old.len() + added.len()];
            let survivors = kept
                .iter()
                .flat_map(|step| step.0.clone())
                .chain(old.len()..moved.len());
            survivors.zip(0..).for_each(|(from, to)| moved[from] = to);
            indices
                .iter_mut()
                .for_each(|index| *index = moved[*index as usize]);
        }
        let mut steps = kept;
        steps.extend(added.into_iter().map(|value| (0..0, Some(value))));
        Ok(Revision {
            entries: Arc::new(spliced(&old, &self.new.values, steps.iter().cloned())?),
            steps,
            moved,
            indices,
        })
    }

    /// Each new value's index in the old dictionary with the missing values behind it, and those values.
    fn look_up(&self, dictionary: &Values, pages: &[IndexedPage]) -> (Vec<u32>, Vec<u32>) {
        let wanted = || pages.iter().flat_map(|page| page.splices.added());
        let (mut distinct, mut numbers) = (Interner::new(dictionary.width), Vec::new());
        distinct.reserve(wanted().count().max(1024).min(dictionary.len()));
        distinct.intern(
            &self.new.values,
            wanted().map(|value| value as usize),
            &mut numbers,
        );
        let (mut found, mut missing) = (vec![None; distinct.values.len()], Vec::new());
        if !found.is_empty() {
            distinct.find(dictionary, |index, number| {
                found[number as usize] = Some(index as u32)
            });
        }
        let mut indices = vec![0; self.new.values.len()];
        for (value, number) in wanted().zip(numbers) {
            indices[value as usize] = *found[number as usize].get_or_insert_with(|| {
                missing.push(value);
                (dictionary.len() + missing.len() - 1) as u32
            });
        }
        (indices, missing)
    }

    /// The entries that lose their last use, ascending.
    fn orphans(
        &self,
        entries: usize,
        reused: impl Iterator<Item = u32>,
        pages: &[IndexedPage],
    ) -> Outcome<Vec<u32>> {
        let (mut suspect, mut suspects) = (vec![false; entries], Vec::new());
        for index in pages.iter().flat_map(|page| page.splices.removed()) {
            if !std::mem::replace(&mut suspect[index as usize], true) {
                suspects.push(index);
            }
        }
        reused
            .filter(|&index| (index as usize) < entries)
            .for_each(|index| suspect[index as usize] = false);
        for page in pages {
            suspects.retain(|&index| suspect[index as usize]);
            if suspects.is_empty() {
                break;
            }
            let cells = self.cells(page)?;
            let indices = cells.indices.as_deref().unwrap_or_default();
            for (kept, _) in page.splices.steps(indices.len()) {
                indices[kept]
                    .iter()
                    .for_each(|&index| suspect[index as usize] = false);
            }
        }
        suspects.retain(|&index| suspect[index as usize]);
        suspects.sort_unstable();
        Ok(suspects)
    }

    fn indexed_page(&self, page: IndexedPage, revision: &Revision) -> Outcome<Option<Patched>> {
        if page.splices.is_empty() && revision.moved.is_empty() {
            return Ok(None);
        }
        let old = match page.cells {
            Some(cells) => cells,
            None => self.chunk.open(&page.target.page)?,
        };
        let old_indices = old.indices.as_deref().unwrap_or_default();
        let mut indices = Vec::with_capacity(old.levels.len);
        for (kept, added) in page.splices.steps(old_indices.len()) {
            match &revision.moved[..] {
                [] => indices.extend_from_slice(&old_indices[kept]),
                moved => {
                    indices.extend(old_indices[kept].iter().map(|&index| moved[index as usize]))
                }
            }
            indices.extend(added.map(|value| revision.indices[value as usize]));
        }
        if page.splices.is_empty() && indices == old_indices {
            return Ok(None);
        }
        let levels = page.splices.levels(&old.levels);
        let cells = Cells {
            levels,
            values: revision.entries.clone(),
            indices: Some(indices),
        };
        self.encode(page.target, &old, page.splices, &cells, None)
            .map(Some)
    }
}
