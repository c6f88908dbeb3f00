//! A patched chunk's statistics. Engines answer `min`, `max` and `count` from them, so they stay as
//! exact as they were, and a bound does not outlive its value.
//!
//! The values that stay are looked at only where one that went may have been a bound.

use super::splice::Splices;
use super::{Patched, Patcher, Target};
use crate::cells::Cells;
use crate::extent::{Extent, Order};
use crate::fault::Outcome;
use crate::metadata::{Statistics, Summary};

/// What patching a page has shown of its values.
pub struct Findings {
    /// The extent of the values that went, and all the NULLs of the old page.
    removed: Summary,
    /// The extent of the values that came, and all the NULLs of the new page.
    written: Summary,
    /// Whether that is the extent of all the new page's values.
    is_whole: bool,
}

impl Patcher<'_> {
    /// The new page's entry in the column index, where the chunk has one, and the findings.
    pub(super) fn summarise(
        &self,
        target: &Target,
        old: &Cells,
        splices: &Splices,
        new: &Cells,
    ) -> (Summary, Findings) {
        let order = self.chunk.leaf.order;
        let removed = Extent::among(order, &old.values, Some(&Vec::from_iter(splices.removed())));
        let added = self.added_extent(splices);
        let stands = |bounds: &Extent, exact| {
            let is_known = *bounds != Extent::Unknown || order == Order::Undefined;
            is_known && bounds_stand(order, bounds, exact, &removed, &added)
        };
        let for_page = !self.chunk.has_column_index() || stands(&target.indexed.extent, None);
        let for_chunk = self
            .statistics
            .as_ref()
            .is_none_or(|old| stands(&old.summary.extent, old.exact));

        let is_whole = !for_page || !for_chunk || new.value_count() == 0;
        let nulls = Some(new.null_count());
        let (written, extent) = if is_whole {
            let extent = Extent::among(order, &new.values, new.indices.as_deref());
            (extent.clone(), extent)
        } else {
            (added.clone(), added.union(&target.indexed.extent, order))
        };
        let findings = Findings {
            removed: Summary {
                nulls: Some(old.null_count()),
                extent: removed,
            },
            written: Summary {
                nulls,
                extent: written,
            },
            is_whole,
        };
        (Summary { nulls, extent }, findings)
    }

    fn added_extent(&self, splices: &Splices) -> Extent {
        let added = Vec::from_iter(splices.added());
        Extent::among(self.chunk.leaf.order, &self.new.values, Some(&added))
    }

    pub(super) fn new_statistics(
        &self,
        targets: &[Target],
        patched: &[Option<Patched>],
    ) -> Outcome<Option<Statistics>> {
        let (leaf, Some(old)) = (self.chunk.leaf, &self.statistics) else {
            return Ok(None);
        };
        let (mut written, mut removed) = (Summary::EMPTY, Summary::EMPTY);
        for Patched { findings, .. } in patched.iter().flatten() {
            written = written.union(&findings.written, leaf);
            removed = removed.union(&findings.removed, leaf);
        }
        let is_whole =
            |page: &Option<Patched>| page.as_ref().is_some_and(|page| page.findings.is_whole);
        let Summary { nulls, extent } = old.summary.clone();
        if !patched.iter().all(is_whole)
            && bounds_stand(
                leaf.order,
                &extent,
                old.exact,
                &removed.extent,
                &written.extent,
            )
        {
            let nulls = nulls
                .zip(removed.nulls)
                .and_then(|(old, removed)| old.checked_sub(removed));
            // Pages that were all decoded tell the count that the old statistics may lack.
            let nulls = if patched.iter().all(Option::is_some) {
                Some(0)
            } else {
                nulls
            };
            return Ok(Some(Statistics {
                summary: Summary { nulls, extent }.union(&written, leaf),
                exact: old.exact,
            }));
        }
        let pages = Vec::from_iter(targets.iter().zip(patched));
        let pages = self.each(pages, |(target, patched)| {
            self.whole_summary(target, patched.as_ref())
        })?;
        let summary = pages
            .iter()
            .fold(Summary::EMPTY, |all, page| all.union(page, leaf));
        Ok(Some(Statistics {
            summary,
            exact: Some(true),
        }))
    }

    /// Of all the values that a page has after its edits.
    fn whole_summary(&self, target: &Target, patched: Option<&Patched>) -> Outcome<Summary> {
        let leaf = self.chunk.leaf;
        let Some(Patched {
            splices, findings, ..
        }) = patched
        else {
            return Ok(Summary::of(leaf, &self.chunk.open(&target.page)?));
        };
        let mut summary = findings.written.clone();
        if !findings.is_whole {
            let old = self.chunk.open(&target.page)?;
            let kept = splices.steps(old.value_count()).flat_map(|(kept, _)| kept);
            let kept = Vec::from_iter(kept.map(|value| old.index(value) as u32));
            let kept = Extent::among(leaf.order, &old.values, Some(&kept));
            summary.extent = summary.extent.union(&kept, leaf.order);
        }
        Ok(summary)
    }
}

/// Whether each old bound either was no removed value, or is reached by the written ones.
/// `exact` says whether the old bounds are values, where that is known.
fn bounds_stand(
    order: Order,
    old: &Extent,
    exact: Option<bool>,
    removed: &Extent,
    written: &Extent,
) -> bool {
    let (
        Extent::Known { min, max },
        Extent::Known {
            min: removed_min,
            max: removed_max,
        },
    ) = (old, removed)
    else {
        return order == Order::Undefined || *removed != Extent::Unknown;
    };
    // The bounds of strings may be values cut short, the upper one with its last character raised.
    let may_be_cut = order == Order::Bytes && exact != Some(true);
    let is_continuation = |byte: &u8| byte & 0xc0 == 0x80;
    let last_character = max.iter().rposition(|byte| !is_continuation(byte));
    let stem = &max[..last_character.unwrap_or(0)];
    let lost_min =
        order.compare(removed_min, min).is_le() || (may_be_cut && removed_min.starts_with(min));
    let lost_max =
        order.compare(removed_max, max).is_ge() || (may_be_cut && removed_max.starts_with(stem));
    let (has_min, has_max) = match written {
        Extent::Known {
            min: low,
            max: high,
        } => (
            order.compare(low, min).is_le(),
            order.compare(high, max).is_ge(),
        ),
        _ => (false, false),
    };
    (has_min || !lost_min) && (has_max || !lost_max)
}
