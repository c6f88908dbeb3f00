//! Compresses edited bytes with the elements that the old ones had, which spares the search for matches.
//!
//! An element stays valid if it lies in a run of bytes that were kept, and repeats bytes of such a
//! run. If that is an earlier run, only its distance changes. All other bytes become literals.

use std::ops::Range;

use super::compress::put_elements;
use super::decompress::{Decoded, Stretch};
use super::element::{Element, MAX_DISTANCE, MAX_MATCH, MIN_MATCH, Tag, put_literal, put_match};
use crate::thrift::{get_varint, put_varint};

/// Between closer edits, so many matches must be rewritten that finding them afresh is as quick.
const SHORTEST_AVERAGE_RUN: usize = 16 << 10;
/// More new bytes in one place than this are compressed.
const LONGEST_LITERAL: usize = 256;
/// Each reuse compresses a little worse. Whenever the ratio passes a power of this, the page is
/// compressed afresh, so it never gets worse than that by more.
const RATIO_STEP: f64 = 1.03;

/// Bytes that the old stream and the new one both have.
#[derive(Clone, Copy)]
pub struct Run {
    /// Where they start in all that the old stream decompresses to.
    pub old: usize,
    /// Where they start in the new bytes.
    pub new: usize,
    pub len: usize,
}

impl Run {
    fn old_end(&self) -> usize {
        self.old + self.len
    }

    /// Where an old byte of the run is now.
    fn moved(&self, old: usize) -> usize {
        old - self.old + self.new
    }
}

/// One stream of `head` and `new`, unless compressing afresh is better.
///
/// `runs` ascend on both sides, and their bytes are equal on both.
pub fn recompress(old: &Decoded, head: &[u8], new: &[u8], runs: &[Run]) -> Option<Vec<u8>> {
    if runs.is_empty() || new.len() / runs.len() < SHORTEST_AVERAGE_RUN {
        return None;
    }
    let out = reuse(old, head, new, runs)?;
    let step = |ratio: f64| ratio.log(RATIO_STEP).floor();
    let new_ratio = out.len() as f64 / (head.len() + new.len()) as f64;
    (step(new_ratio) <= step(old.ratio())).then_some(out)
}

pub(super) fn reuse(old: &Decoded, head: &[u8], new: &[u8], runs: &[Run]) -> Option<Vec<u8>> {
    let (stretches, old) = (&old.stretches[..], &old.packed[..]);
    let mut out = Vec::with_capacity(old.len() + old.len() / 16 + 64);
    put_varint((head.len() + new.len()) as u64, &mut out);
    put_elements(head, &mut out).ok()?;
    let mut rewriter = Rewriter {
        old,
        stretches,
        read: get_varint(old)?.1,
        at: 0,
        new,
        written: 0,
        out,
    };
    for last in 0..runs.len() {
        rewriter.put_run(&runs[..=last])?;
    }
    rewriter.put_new_bytes(new.len())?;
    Some(rewriter.out)
}

struct Rewriter<'a> {
    old: &'a [u8],
    /// Those of the old stream, but for some that have been passed.
    stretches: &'a [Stretch],
    /// Where the next element is in the old stream.
    read: usize,
    /// Where its bytes start among the old ones.
    at: usize,
    new: &'a [u8],
    /// How many of the new bytes `out` stands for.
    written: usize,
    out: Vec<u8>,
}

impl Rewriter<'_> {
    /// Passes the old elements that end in the last of `runs`, and looks at one that goes beyond it.
    fn put_run(&mut self, runs: &[Run]) -> Option<()> {
        let run = runs.last()?;
        while self.at < run.old_end() {
            if self.at >= run.old {
                self.copy_intact_elements(run)?;
                if self.at == run.old_end() {
                    break;
                }
            }
            let element = Element::parse(self.old.get(self.read..)?)?;
            let end = self.at + element.len;
            let in_run = self.at.max(run.old)..end.min(run.old_end());
            if let Some(distance) = element.distance
                && in_run.len() >= MIN_MATCH
            {
                self.move_match(in_run, distance, runs)?;
            }
            if end > run.old_end() {
                break;
            }
            (self.read, self.at) = (self.read + element.size, end);
        }
        Some(())
    }

    /// Copies the next elements as they are, for as long as all that they touch lies in the run.
    fn copy_intact_elements(&mut self, run: &Run) -> Option<()> {
        let (read, at) = self.end_of_intact_elements(run);
        if at > self.at {
            self.put_new_bytes(run.moved(self.at))?;
            self.out.extend_from_slice(self.old.get(self.read..read)?);
            (self.read, self.at, self.written) = (read, at, run.moved(at));
        }
        Some(())
    }

    /// Where those elements end, in the old stream and among its bytes. Most stretches are passed whole.
    fn end_of_intact_elements(&mut self, run: &Run) -> (usize, usize) {
        let (mut read, mut at) = (self.read, self.at);
        while let [stretch, later @ ..] = self.stretches {
            if read < stretch.read {
                let is_intact = stretch.first_source >= run.old && stretch.written <= run.old_end();
                (read, at) = if is_intact {
                    (stretch.read, stretch.written)
                } else {
                    pass_intact_elements(&self.old[..stretch.read], read, at, run)
                };
            }
            if read < stretch.read {
                break;
            }
            self.stretches = later;
        }
        (read, at)
    }

    /// Writes a match for these old bytes of the last run, if the bytes that they repeat were kept too.
    fn move_match(&mut self, bytes: Range<usize>, distance: usize, runs: &[Run]) -> Option<()> {
        let source = bytes.start.checked_sub(distance)?;
        // Most matches are near.
        let Some(from) = runs.iter().rfind(|run| run.old <= source) else {
            return Some(());
        };
        if source + bytes.len() > from.old_end() {
            return Some(());
        }
        let start = runs.last()?.moved(bytes.start);
        let distance = start - from.moved(source);
        if distance <= MAX_DISTANCE {
            self.put_new_bytes(start)?;
            put_match(bytes.len(), distance, &mut self.out);
            self.written += bytes.len();
        }
        Some(())
    }

    /// Writes the bytes before `end` that no old element stands for.
    fn put_new_bytes(&mut self, end: usize) -> Option<()> {
        let bytes = &self.new[self.written..end];
        self.written = end;
        match bytes.len() {
            0 => {}
            1..=LONGEST_LITERAL => put_literal(bytes, &mut self.out),
            _ => put_elements(bytes, &mut self.out).ok()?,
        }
        Some(())
    }
}

/// From the element at `read`, which starts at `at` in the run, to the first that does not end in
/// the run or repeats bytes from before it, or to the end of `old`.
fn pass_intact_elements(old: &[u8], mut read: usize, mut at: usize, run: &Run) -> (usize, usize) {
    let end = run.old_end();
    loop {
        // Usual elements, without a branch on their kind.
        while at + MAX_MATCH <= end
            && let Some(&[first, second, third]) = old.get(read..read + 3)
        {
            let tag = Tag::of(first);
            if tag.len as usize > MAX_MATCH || tag.distance([second, third]) > at - run.old {
                break;
            }
            read += usize::from(Tag::size_of(first));
            at += tag.len as usize;
        }
        match old.get(read..).and_then(Element::parse) {
            Some(next) if at + next.len <= end && next.distance.unwrap_or(0) <= at - run.old => {
                (read, at) = (read + next.size, at + next.len);
            }
            _ => return (read, at),
        }
    }
}
