//! Fixed-width records that wait between two steps, in memory or in temporary files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Mutex;

use arrow::datatypes::{ArrowNativeType, ToByteSlice};
use hashbrown::HashMap;
use keepone_base::{Result, lock};

use crate::memory::Reservation;
use crate::runtime::Runtime;
use crate::spill::{Spill, Spilled};

/// A key's newest records are sealed into a piece at this size.
const PIECE_BYTES: usize = 32 << 10;

/// A [`ThreadBuffer`] passes its records on when it has this many.
const THREAD_RECORDS: usize = 1 << 16;

/// Records of plain numbers, gathered by key from many threads, and spilled past the memory budget.
///
/// They come back in the order of the calls. What one call adds stays in one piece, so no record is
/// ever split.
pub struct RecordBuffer<'r, K, T> {
    runtime: &'r Runtime,
    spill: Spill,
    state: Mutex<State<K, T>>,
}

struct State<K, T> {
    by_key: BTreeMap<K, Records<T>>,
    /// The size of all tails, which the budget does not count.
    tail_bytes: usize,
}

/// What was gathered under one key. It can be read more than once.
#[derive(Default)]
pub struct Records<T> {
    pieces: Vec<Piece<T>>,
    /// The newest records, too few for a piece yet.
    tail: Vec<T>,
}

enum Piece<T> {
    Held {
        numbers: Vec<T>,
        _reservation: Reservation,
    },
    Spilled(Spilled),
}

impl<'r, K: Ord + Copy, T: ArrowNativeType> RecordBuffer<'r, K, T> {
    pub fn new(runtime: &'r Runtime) -> Self {
        let state = State {
            by_key: BTreeMap::new(),
            tail_bytes: 0,
        };
        Self {
            runtime,
            spill: Spill::default(),
            state: Mutex::new(state),
        }
    }

    /// Appends whole records, given as their numbers one after the other.
    pub fn add(&self, key: K, numbers: &[T]) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let state = &mut *lock(&self.state);
        let records = state.by_key.entry(key).or_default();
        records.tail.extend_from_slice(numbers);
        state.tail_bytes += size_of_val(numbers);

        if size_of_val(&records.tail[..]) >= PIECE_BYTES {
            state.tail_bytes -= self.seal_tail(records)?;
        } else if state.tail_bytes > self.runtime.memory_limit / 32 {
            // So many keys have short tails that these add up.
            for records in state.by_key.values_mut() {
                state.tail_bytes -= self.seal_tail(records)?;
            }
        }
        Ok(())
    }

    /// Turns the tail into a piece, which the budget counts or a file holds. Gives its size.
    fn seal_tail(&self, records: &mut Records<T>) -> Result<usize> {
        let tail = std::mem::take(&mut records.tail);
        let bytes = size_of_val(&tail[..]);
        if bytes == 0 {
            return Ok(0);
        }
        let piece = match self.runtime.budget.reserve(bytes) {
            // The copy has no spare capacity.
            Some(reservation) => Piece::Held {
                numbers: tail.to_vec(),
                _reservation: reservation,
            },
            None => Piece::Spilled(self.spill.put(tail.to_byte_slice())?),
        };
        records.pieces.push(piece);
        Ok(bytes)
    }

    /// Whether any record waits under this key.
    pub fn has(&self, key: K) -> bool {
        lock(&self.state).by_key.contains_key(&key)
    }

    /// The keys that have records, ascending.
    pub fn keys(&self) -> Vec<K> {
        lock(&self.state).by_key.keys().copied().collect()
    }

    /// Shows `visit` a key's records, and keeps them. No other thread may use that key meanwhile.
    pub fn inspect<R>(&self, key: K, visit: impl FnOnce(&Records<T>) -> R) -> R {
        // Out of the map, so that other keys need not wait for the reading.
        let records = self.take(key);
        let result = visit(&records);
        if records.bytes() > 0 {
            let state = &mut *lock(&self.state);
            state.tail_bytes += size_of_val(&records.tail[..]);
            state.by_key.insert(key, records);
        }
        result
    }

    /// Removes a key's records from the buffer, and gives them.
    pub fn take(&self, key: K) -> Records<T> {
        let state = &mut *lock(&self.state);
        let records = state.by_key.remove(&key).unwrap_or_default();
        state.tail_bytes -= size_of_val(&records.tail[..]);
        records
    }
}

impl<T: ArrowNativeType> Records<T> {
    /// Their size, in memory and in files together.
    pub fn bytes(&self) -> usize {
        let size = |piece: &Piece<T>| match piece {
            Piece::Held { numbers, .. } => size_of_val(&numbers[..]),
            Piece::Spilled(spilled) => spilled.size(),
        };
        self.pieces.iter().map(size).sum::<usize>() + size_of_val(&self.tail[..])
    }

    /// The records a piece at a time, so that only one spilled piece is in memory at once.
    pub fn pieces(&self) -> impl Iterator<Item = Result<Cow<'_, [T]>>> {
        let sealed = self.pieces.iter().map(|piece| match piece {
            Piece::Held { numbers, .. } => Ok(Cow::Borrowed(&numbers[..])),
            Piece::Spilled(spilled) => {
                Ok(Cow::Owned(spilled.read_aligned()?.typed_data().to_vec()))
            }
        });
        sealed.chain([Ok(Cow::Borrowed(&self.tail[..]))])
    }

    /// All of them at once, as records of `N` numbers.
    pub fn into_vec<const N: usize>(self) -> Result<Vec<[T; N]>> {
        let mut records = Vec::with_capacity(self.bytes() / size_of::<[T; N]>());
        for piece in self.pieces() {
            let piece = piece?;
            let (whole, rest) = piece.as_chunks();
            assert!(rest.is_empty(), "a piece holds whole records");
            records.extend_from_slice(whole);
        }
        Ok(records)
    }

    /// Like [`Records::into_vec`], ascending.
    pub fn sorted<const N: usize>(self) -> Result<Vec<[T; N]>>
    where
        T: Ord,
    {
        let mut records = self.into_vec()?;
        records.sort_unstable();
        Ok(records)
    }
}

/// Collects one thread's records for a [`RecordBuffer`], so that the buffer's lock is rarely taken.
pub struct ThreadBuffer<'b, K, T> {
    shared: &'b RecordBuffer<'b, K, T>,
    waiting: HashMap<K, Vec<T>>,
    records: usize,
}

impl<'b, K: Ord + Copy + Hash, T: ArrowNativeType> ThreadBuffer<'b, K, T> {
    pub fn new(shared: &'b RecordBuffer<'b, K, T>) -> Self {
        Self {
            shared,
            waiting: HashMap::new(),
            records: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, key: K, record: impl AsRef<[T]>) -> Result<()> {
        let waiting = self.waiting.entry(key).or_default();
        waiting.extend_from_slice(record.as_ref());
        self.records += 1;
        if self.records.is_multiple_of(THREAD_RECORDS) {
            self.flush()?;
        }
        Ok(())
    }

    /// Passes the waiting records on. It must be called after the last one.
    pub fn flush(&mut self) -> Result<()> {
        for (key, numbers) in self.waiting.drain() {
            self.shared.add(key, &numbers)?;
        }
        Ok(())
    }
}
