//! The edits that make a difference to one page, and the page's parts with them.

use std::ops::Range;

use super::Target;
use crate::cells::{Cells, Levels, Position};
use crate::fault::Outcome;
use crate::pages::{Reuse, Stream};
use crate::snappy::Run;
use crate::values::{Values, ValuesBuilder};
use crate::write::{Change, LeafEdits};

#[derive(Clone, Copy)]
pub struct Edit {
    pub row: u32,
    /// The new definition level. `None` drops the row.
    def: Option<u8>,
    /// Which of the new values the row gets, unless it becomes NULL.
    value: Option<u32>,
}

impl Edit {
    pub fn list(edits: &LeafEdits) -> Vec<Self> {
        let (levels, mut level, mut values) = (&edits.new.levels, 0.., 0..);
        let edit = |change: &Change| {
            let def = if change.dropped {
                None
            } else {
                level.next().map(|level| levels.def(level))
            };
            Self {
                row: change.row,
                def,
                value: if def == Some(levels.max_def) {
                    values.next()
                } else {
                    None
                },
            }
        };
        edits.changes.iter().map(edit).collect()
    }
}

struct Splice {
    /// Its row counts from the page's first.
    edit: Edit,
    /// How many of the page's values come before the row.
    at: u32,
    /// The index of the value that it had, in the page or its dictionary.
    had: Option<u32>,
}

#[derive(Default)]
pub struct Splices(Vec<Splice>);

/// A run of a page's values that stays, and the new value, if any, that comes after it.
pub type Step = (Range<usize>, Option<u32>);

impl Splices {
    pub fn find(old: &Cells, target: &Target, new: &Cells) -> Self {
        let (mut splices, mut at) = (Vec::with_capacity(target.edits.len()), Position::default());
        for edit in target.edits {
            let row = edit.row - target.first_row;
            at = old.levels.advance(at, row as usize - at.row);
            let def = old.levels.def(at.level);
            let same = edit.def == Some(def)
                && edit
                    .value
                    .is_none_or(|value| new.value(value as usize) == old.value(at.value));
            if !same {
                let had = (def == old.levels.max_def).then(|| old.index(at.value) as u32);
                splices.push(Splice {
                    edit: Edit { row, ..*edit },
                    at: at.value as u32,
                    had,
                });
            }
        }
        Self(splices)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replaces_rows(&self) -> bool {
        self.0.iter().any(|splice| splice.edit.def.is_some())
    }

    /// The indices of the values that go.
    pub fn removed(&self) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(|splice| splice.had)
    }

    /// Which of the new values come.
    pub fn added(&self) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(|splice| splice.edit.value)
    }

    /// For a page of so many values.
    pub fn steps(&self, values: usize) -> impl Iterator<Item = Step> {
        let cuts = self
            .0
            .iter()
            .map(|splice| (splice.at as usize, splice.had.is_some(), splice.edit.value));
        cuts.chain([(values, false, None)])
            .scan(0, |start, (at, had_value, value)| {
                Some((
                    std::mem::replace(start, at + usize::from(had_value))..at,
                    value,
                ))
            })
    }

    pub fn levels(&self, old: &Levels) -> Levels {
        let len = old.len
            - self
                .0
                .iter()
                .filter(|splice| splice.edit.def.is_none())
                .count();
        let mut levels = Levels::present(len, old.max_def);
        if old.def.is_empty()
            && self
                .0
                .iter()
                .all(|splice| splice.edit.def.is_none_or(|def| def == old.max_def))
        {
            return levels;
        }
        let mut def = old.def.clone();
        def.resize(old.len, old.max_def);
        let mut start = 0;
        for splice in &self.0 {
            levels
                .def
                .extend_from_slice(&def[start..splice.edit.row as usize]);
            levels.def.extend(splice.edit.def);
            start = splice.edit.row as usize + 1;
        }
        levels.def.extend_from_slice(&def[start..]);
        levels
    }

    pub fn values(&self, old: &Values, new: &Values) -> Outcome<Values> {
        spliced(old, new, self.steps(old.len()))
    }
}

pub fn spliced(old: &Values, new: &Values, steps: impl Iterator<Item = Step>) -> Outcome<Values> {
    let mut values =
        ValuesBuilder::with_capacity(old.width, old.len(), old.data.len() + old.data.len() / 16);
    for (kept, added) in steps {
        values.extend(old, kept);
        if let Some(added) = added {
            values.push(new.get(added as usize));
        }
    }
    values.finish()
}

/// Where the values that `steps` keep lie in their old stream, and in `new`, which [`spliced`] made.
pub fn reuse(
    stream: Stream,
    old: &Values,
    new: &Values,
    steps: impl Iterator<Item = Step>,
) -> Reuse {
    let (mut runs, mut count) = (Vec::new(), 0);
    for (kept, added) in steps {
        let bytes = old.offset(kept.start)..old.offset(kept.end);
        if !bytes.is_empty() {
            runs.push(Run {
                old: stream.start + bytes.start,
                new: new.offset(count),
                len: bytes.len(),
            });
        }
        count += kept.len() + usize::from(added.is_some());
    }
    assert_eq!(count, new.len(), "the steps are those that made the values");
    Reuse {
        old: stream.decoded,
        runs,
        number: stream.number,
    }
}
