use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::{ObjectVersion, Result, Source, lock};

/// What one announcement fetches at once. Larger ranges share it, and are fetched a window at a time.
const BUDGET: u64 = 64 << 20;
const SMALLEST_WINDOW: u64 = 256 << 10;

/// Turns many small reads of a remote file into a few concurrent requests, for ranges that were
/// announced. Any other read, and every read of a local file, goes straight through.
pub struct ReadAhead {
    source: Arc<dyn Source>,
    is_remote: bool,
    /// By start. None lies inside another, so they are in the order of their ends too.
    lanes: Mutex<BTreeMap<u64, Arc<Lane>>>,
}

/// An announced range, which is read from front to back.
struct Lane {
    end: u64,
    step: u64,
    /// Where the bytes in hand start, and those bytes.
    window: Mutex<(u64, Bytes)>,
}

impl ReadAhead {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self {
            is_remote: source.is_remote(),
            source,
            lanes: Mutex::default(),
        }
    }

    /// Fetches the start of each range. One outside the file is left for its reader to refuse.
    pub fn expect(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<()> {
        if !self.is_remote {
            return Ok(());
        }
        let is_new = |range: &Range<u64>| {
            !range.is_empty() && range.end <= self.size() && self.lane(range).is_none()
        };
        let ranges: Vec<Range<u64>> = ranges.into_iter().filter(is_new).collect();
        let total = ranges
            .iter()
            .map(|range| range.end - range.start)
            .fold(0, u64::saturating_add);
        let step = |range: &Range<u64>| {
            (range.end - range.start)
                .div_ceil(total.div_ceil(BUDGET))
                .max(SMALLEST_WINDOW)
        };
        let windows: Vec<_> = ranges
            .iter()
            .map(|range| range.start..range.end.min(range.start + step(range)))
            .collect();
        for (range, bytes) in ranges.iter().zip(self.source.read_ranges(&windows)?) {
            let mut lanes = lock(&self.lanes);
            if covering(&lanes, range).is_none() {
                remove_inside(&mut lanes, range);
                let lane = Lane {
                    end: range.end,
                    step: step(range),
                    window: Mutex::new((range.start, bytes)),
                };
                lanes.insert(range.start, Arc::new(lane));
            }
        }
        Ok(())
    }

    /// Frees what was announced inside this range.
    pub fn forget(&self, range: &Range<u64>) {
        remove_inside(&mut lock(&self.lanes), range);
    }

    fn lane(&self, range: &Range<u64>) -> Option<Arc<Lane>> {
        covering(&lock(&self.lanes), range).cloned()
    }
}

impl Source for ReadAhead {
    fn name(&self) -> &str {
        self.source.name()
    }

    fn size(&self) -> u64 {
        self.source.size()
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn object(&self) -> Option<ObjectVersion<'_>> {
        self.source.object()
    }

    /// Unless all were announced, the ranges are passed on together, so that they can share requests.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().all(|range| self.lane(range).is_some()) {
            return ranges
                .iter()
                .map(|range| self.read(range.clone()))
                .collect();
        }
        self.source.read_ranges(ranges)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let lane = if self.is_remote && !range.is_empty() {
            self.lane(&range)
        } else {
            None
        };
        let Some(lane) = lane else {
            return self.source.read(range);
        };
        let mut window = lock(&lane.window);
        let (start, end) = (window.0, window.0 + window.1.len() as u64);
        // The window never goes back: two threads at different places would fetch it again and again.
        if range.start < start {
            drop(window);
            return self.source.read(range);
        }
        if range.end > end {
            let from = end.max(range.start);
            let more = self
                .source
                .read(from..lane.end.min(range.end.max(from + lane.step)))?;
            let kept = &window.1[(range.start.min(end) - start) as usize..];
            *window = (
                range.start,
                if kept.is_empty() {
                    more
                } else {
                    [kept, &more].concat().into()
                },
            );
        }
        Ok(window
            .1
            .slice((range.start - window.0) as usize..(range.end - window.0) as usize))
    }
}

fn covering<'a>(lanes: &'a BTreeMap<u64, Arc<Lane>>, range: &Range<u64>) -> Option<&'a Arc<Lane>> {
    lanes
        .range(..=range.start)
        .next_back()
        .map(|(_, lane)| lane)
        .filter(|lane| range.end <= lane.end)
}

fn remove_inside(lanes: &mut BTreeMap<u64, Arc<Lane>>, range: &Range<u64>) {
    lanes
        .extract_if(range.clone(), |_, lane| lane.end <= range.end)
        .for_each(drop);
}
