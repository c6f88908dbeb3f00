//! Grouping candidates by key, and finding the best stored row and the best batch row of each.
//!
//! This is a hash aggregation. Memory grows with keys and never with copies, since a row that is
//! known to lose is passed on at once. The outcome does not depend on the order in which stored rows,
//! or batch rows, arrive.

use std::cmp::Ordering;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use keepone_base::Result;
use keepone_options::Keep;
use keepone_runtime::Runtime;
use keepone_table::{PartitionId, Position, ScopeId};
use twox_hash::XxHash3_64;

use crate::pipeline::candidates::{BUCKETS, Candidate, Candidates, Side};
use crate::pipeline::keys::{Comparison, OrderSpec};

/// A bucket's groups take about this many times the bytes of its candidates.
const GROUP_OVERHEAD: usize = 4;

/// About the size of a candidate, to guess the number of keys from bytes.
const CANDIDATE_BYTES: usize = 48;

/// How rows of one key compete.
#[derive(Clone, Copy)]
pub struct GroupOptions<'a> {
    pub keep: Keep,
    pub order: &'a OrderSpec,
    /// Whether a key that the batch lacks gets a group too.
    pub groups_stored_keys: bool,
    /// The size of each stored file, to choose [`KeyGroup::spare`]. It may be empty.
    pub file_sizes: &'a [u64],
}

/// A row, without its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowRef {
    pub side: Side,
    pub position: Position,
    pub partition: PartitionId,
}

impl RowRef {
    pub fn of(candidate: &Candidate) -> Self {
        Self {
            side: candidate.side,
            position: candidate.position,
            partition: candidate.partition.id,
        }
    }
}

/// All that is left to know of a key's rows.
#[derive(Clone, Copy, Default)]
pub struct KeyGroup {
    /// The best stored row.
    pub stored: Option<RowRef>,
    /// The stored loser in the largest file. It is the one loser that is not passed on at once,
    /// since the winner may take its place.
    pub spare: Option<RowRef>,
    /// The best batch row.
    pub batch: Option<RowRef>,
    pub stored_rows: u64,
    pub batch_rows: u64,
    /// Whether the batch has nothing but deletes for this key.
    pub only_deletes: bool,
    /// How the best batch row's order values compare with the best stored row's.
    pub batch_order: Option<Ordering>,
    /// Whether any two stored rows differ in their order values.
    pub stored_orders_differ: bool,
    /// A delete that lost to another row only because it has NULL in an order column.
    pub delete_without_order: Option<Position>,
}

/// Hears the outcome for the keys of one bucket.
pub trait GroupVisitor {
    type Output: Send;

    /// A stored row that has lost to another stored row, unless it is its group's spare.
    fn stored_row_lost(&mut self, loser: &RowRef) -> Result<()>;

    /// A key, once all its rows are in.
    fn group(&mut self, group: &KeyGroup) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

/// Groups all candidates, the buckets in parallel, each with a visitor of its own.
pub fn visit_groups<V: GroupVisitor>(
    candidates: Candidates,
    options: GroupOptions,
    new_visitor: impl Fn() -> V + Sync,
) -> Result<Vec<V::Output>> {
    let runtime = candidates.runtime;
    runtime.map_with_progress("deciding", &candidates.buckets(), |&bucket| {
        let records = candidates.take(bucket);
        let mut visitor = new_visitor();
        for pass in Pass::over(runtime, records.bytes()) {
            let mut groups = Groups::new(options, pass);
            for piece in records.pieces() {
                for candidate in Candidate::read_all(&piece?) {
                    if let Some(loser) = groups.add(&candidate)? {
                        visitor.stored_row_lost(&loser)?;
                    }
                }
            }
            groups.finish(&mut visitor)?;
        }
        visitor.finish()
    })
}

/// A bucket that is too large for memory is read several times, for some of its keys each time.
#[derive(Clone, Copy)]
pub struct Pass {
    number: u32,
    passes: u32,
    /// About how many bytes of candidates it takes.
    pub bytes: usize,
}

impl Pass {
    pub fn over(runtime: &Runtime, bucket_bytes: usize) -> impl Iterator<Item = Self> + use<> {
        let room = (runtime.memory_limit / 4 / runtime.threads / GROUP_OVERHEAD).max(1);
        let passes = bucket_bytes.div_ceil(room).min(BUCKETS) as u32;
        (0..passes).map(move |number| Self {
            number,
            passes,
            bytes: bucket_bytes.min(room),
        })
    }

    /// Whether it is the one for the key with this [`group_hash`].
    pub fn takes(self, hash: u64) -> bool {
        self.passes == 1 || (hash >> 24) as u32 % self.passes == self.number
    }
}

/// Equal for the candidates of one key.
pub fn group_hash(candidate: &Candidate) -> u64 {
    let scope_hash = u64::from(candidate.partition.scope.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    XxHash3_64::oneshot(candidate.key) ^ scope_hash
}

/// A range of [`Groups::bytes`].
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    length: u32,
}

impl Span {
    fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..][..self.length as usize]
    }

    /// Makes it hold `value`, in its old place if that is large enough.
    fn set(&mut self, bytes: &mut Vec<u8>, value: &[u8]) {
        if value.len() <= self.length as usize {
            bytes[self.start..][..value.len()].copy_from_slice(value);
        } else {
            self.start = bytes.len();
            bytes.extend_from_slice(value);
        }
        self.length = value.len() as u32;
    }
}

/// A group that may get more rows.
#[derive(Default)]
struct OpenGroup {
    group: KeyGroup,
    scope: ScopeId,
    key: Span,
    /// The order values of the best stored row, and of the best batch row.
    stored_order: Span,
    batch_order: Span,
}

/// The groups of one pass over one bucket.
struct Groups<'a> {
    options: GroupOptions<'a>,
    pass: Pass,
    /// A key's hash, and an index into `open`.
    by_key: HashTable<(u64, usize)>,
    open: Vec<OpenGroup>,
    /// All keys and order values, so that a group needs no allocation of its own.
    bytes: Vec<u8>,
}

/// What came of a row's meeting with the best so far of its side.
struct Duel {
    loser: RowRef,
    comparison: Comparison,
}

impl<'a> Groups<'a> {
    fn new(options: GroupOptions<'a>, pass: Pass) -> Self {
        let keys = pass.bytes / CANDIDATE_BYTES;
        Self {
            options,
            pass,
            by_key: HashTable::with_capacity(keys),
            open: Vec::with_capacity(keys),
            bytes: Vec::with_capacity(pass.bytes),
        }
    }

    /// Adds a row to its group. Gives back a stored row that is now known to lose.
    fn add(&mut self, candidate: &Candidate) -> Result<Option<RowRef>> {
        let Some(index) = self.find(candidate) else {
            return Ok(None);
        };
        let duel = self.challenge_best(index, candidate)?;
        let group = &mut self.open[index].group;

        if candidate.side != Side::Stored {
            group.batch_rows += 1;
            group.only_deletes =
                candidate.side == Side::Delete && (group.only_deletes || duel.is_none());
            if let Some(Duel { loser, comparison }) = duel
                && loser.side == Side::Delete
                && comparison.is_by_null
            {
                group.delete_without_order = Some(loser.position);
            }
            return Ok(None);
        }

        group.stored_rows += 1;
        let Some(Duel { loser, comparison }) = duel else {
            return Ok(None);
        };
        group.stored_orders_differ |= comparison.ordering.is_ne();
        let weight = |row: &RowRef| {
            let file_size = self.options.file_sizes.get(row.position.block.file.index());
            (file_size, row.position)
        };
        Ok(match &group.spare {
            Some(spare) if weight(&loser) < weight(spare) => Some(loser),
            _ => group.spare.replace(loser),
        })
    }

    /// Makes the candidate the best of its side if it beats that. `None` if it is the first.
    fn challenge_best(&mut self, index: usize, candidate: &Candidate) -> Result<Option<Duel>> {
        let open = &mut self.open[index];
        let (best, best_order) = match candidate.side {
            Side::Stored => (&mut open.group.stored, &mut open.stored_order),
            Side::Batch | Side::Delete => (&mut open.group.batch, &mut open.batch_order),
        };
        let row = RowRef::of(candidate);
        let Some(best) = best else {
            *best = Some(row);
            best_order.set(&mut self.bytes, candidate.order);
            return Ok(None);
        };

        let comparison = self
            .options
            .order
            .compare(candidate.order, best_order.of(&self.bytes))?;
        let wins_tie = if self.options.keep == Keep::First {
            row.position < best.position
        } else {
            row.position > best.position
        };
        let wins = comparison.ordering.is_gt() || comparison.ordering.is_eq() && wins_tie;
        let mut loser = row;
        if wins {
            best_order.set(&mut self.bytes, candidate.order);
            loser = std::mem::replace(best, row);
        }
        Ok(Some(Duel { loser, comparison }))
    }

    /// The index of the candidate's group. `None` if another pass has its key, or no group is wanted.
    fn find(&mut self, candidate: &Candidate) -> Option<usize> {
        let scope = candidate.partition.scope;
        let hash = group_hash(candidate);
        if !self.pass.takes(hash) {
            return None;
        }
        // This is where two rows are found to have one key: by their bytes, never by a hash alone.
        let is_same_key = |&(other_hash, index): &(u64, usize)| {
            other_hash == hash
                && self.open[index].scope == scope
                && self.open[index].key.of(&self.bytes) == candidate.key
        };
        let vacancy = match self.by_key.entry(hash, is_same_key, |&(hash, _)| hash) {
            Entry::Occupied(entry) => return Some(entry.get().1),
            Entry::Vacant(vacancy) => vacancy,
        };
        // Batch rows all came first, so this stored row passed a filter by chance.
        if candidate.side == Side::Stored && !self.options.groups_stored_keys {
            return None;
        }

        let index = self.open.len();
        let mut open = OpenGroup {
            scope,
            ..OpenGroup::default()
        };
        open.key.set(&mut self.bytes, candidate.key);
        self.open.push(open);
        vacancy.insert((hash, index));
        Some(index)
    }

    /// Compares each key's best batch row with its best stored row, and hands the groups on.
    fn finish(self, visitor: &mut impl GroupVisitor) -> Result<()> {
        for open in &self.open {
            let mut group = open.group;
            if let (Some(batch), Some(_)) = (group.batch, group.stored) {
                let batch_order = open.batch_order.of(&self.bytes);
                let stored_order = open.stored_order.of(&self.bytes);
                let comparison = self.options.order.compare(batch_order, stored_order)?;
                group.batch_order = Some(comparison.ordering);
                if batch.side == Side::Delete
                    && comparison.ordering.is_lt()
                    && comparison.is_by_null
                {
                    group.delete_without_order = Some(batch.position);
                }
            }
            visitor.group(&group)?;
        }
        Ok(())
    }
}
