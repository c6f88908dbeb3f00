//! Candidates: the rows that may share a key with another row, reduced to what decides among them.

use keepone_base::Result;
use keepone_runtime::{RecordBuffer, Records, Runtime};
use keepone_table::{BlockId, FileId, Partition, PartitionId, Position, ScopeId};

/// Candidates are split by their key's hash, so that each bucket can be resolved alone.
pub const BUCKETS: usize = 256;

/// Some consecutive rows of the batch, which are read together.
///
/// A batch row has a [`Position`] as a stored row has, so that rows of either side sort and travel
/// alike. In it, the batch's part stands for the file, and the chunk's first row for the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChunkId {
    pub part: u32,
    pub first_row: u32,
}

impl From<ChunkId> for BlockId {
    fn from(chunk: ChunkId) -> Self {
        Self::new(FileId(chunk.part), chunk.first_row)
    }
}

impl From<BlockId> for ChunkId {
    fn from(block: BlockId) -> Self {
        Self {
            part: block.file.0,
            first_row: block.block,
        }
    }
}

/// Where a row comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Stored,
    Batch,
    /// A batch row that deletes its key if it wins.
    Delete,
}

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub side: Side,
    pub position: Position,
    pub partition: Partition,
    /// Equal exactly when the keys are, within one scope.
    pub key: &'a [u8],
    /// Its order values, which an [`OrderSpec`](super::keys::OrderSpec) compares.
    pub order: &'a [u8],
    /// Where keys are replayed, its [`Details`](super::details::Details).
    pub details: &'a [u8],
}

/// The file, block, partition and scope of a row. A record leaves them out if the one before has the same.
type Origin = [u32; 4];

impl<'a> Candidate<'a> {
    /// Appends it as a record that may follow any other.
    pub fn write(&self, records: &mut Vec<u8>) {
        self.write_after(&mut None, records);
    }

    /// A record is the row, two lengths with flags in their low bits, perhaps the origin, the key,
    /// the order values, and perhaps the details behind their length.
    fn write_after(&self, last_origin: &mut Option<Origin>, records: &mut Vec<u8>) {
        let [file, block, row] = self.position.to_numbers();
        let origin = [file, block, self.partition.id.0, self.partition.scope.0];
        let has_origin = last_origin.replace(origin) != Some(origin);
        let has_details = !self.details.is_empty();
        let key_and_flags =
            (self.key.len() as u32) << 2 | u32::from(has_details) << 1 | u32::from(has_origin);
        let order_and_side = (self.order.len() as u32) << 2 | self.side as u32;

        let head = [row, key_and_flags, order_and_side];
        records.extend_from_slice(head.map(u32::to_ne_bytes).as_flattened());
        if has_origin {
            records.extend_from_slice(origin.map(u32::to_ne_bytes).as_flattened());
        }
        records.extend_from_slice(self.key);
        records.extend_from_slice(self.order);
        if has_details {
            records.extend_from_slice(&(self.details.len() as u32).to_ne_bytes());
            records.extend_from_slice(self.details);
        }
    }

    /// The candidates in records that this process, or a task of the same job, wrote.
    pub fn read_all(mut records: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut origin = Origin::default();
        std::iter::from_fn(move || {
            let [row, key_and_flags, order_and_side] = take_numbers(&mut records)?;
            if key_and_flags & 1 == 1 {
                origin = take_numbers(&mut records)?;
            }
            let [file, block, partition, scope] = origin;
            let key = records.split_off(..key_and_flags as usize >> 2)?;
            let order = records.split_off(..order_and_side as usize >> 2)?;
            let mut details = &[][..];
            if key_and_flags & 2 == 2 {
                let [length] = take_numbers(&mut records)?;
                details = records.split_off(..length as usize)?;
            }
            Some(Self {
                side: [Side::Stored, Side::Batch, Side::Delete][order_and_side as usize & 3],
                position: Position::from_numbers([file, block, row]),
                partition: Partition {
                    id: PartitionId(partition),
                    scope: ScopeId(scope),
                },
                key,
                order,
                details,
            })
        })
    }
}

fn take_numbers<const N: usize>(bytes: &mut &[u8]) -> Option<[u32; N]> {
    let (numbers, _) = bytes.split_off(..4 * N)?.as_chunks();
    Some(std::array::from_fn(|index| {
        u32::from_ne_bytes(numbers[index])
    }))
}

/// The candidates of a run, by bucket.
///
/// All of a batch's rows must be added before any stored row: a stored row is ignored if no batch
/// row with its key came before.
pub struct Candidates<'r> {
    pub runtime: &'r Runtime,
    buckets: RecordBuffer<'r, u8, u8>,
}

impl<'r> Candidates<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        Self {
            runtime,
            buckets: RecordBuffer::new(runtime),
        }
    }

    /// Adds `candidate(i)` for each index `i` of `hashes`. Equal keys must have equal hashes.
    pub fn add<'a>(
        &self,
        hashes: &[u64],
        candidate: impl Fn(usize) -> Candidate<'a>,
    ) -> Result<()> {
        let bucket = |index: &u32| bucket_of(hashes[*index as usize]);
        let mut records = Vec::new();
        for indices in sort_by_bucket(hashes).chunk_by(|a, b| bucket(a) == bucket(b)) {
            records.clear();
            let mut last_origin = None;
            for &index in indices {
                candidate(index as usize).write_after(&mut last_origin, &mut records);
            }
            self.buckets.add(bucket(&indices[0]), &records)?;
        }
        Ok(())
    }

    /// The buckets that hold any.
    pub fn buckets(&self) -> Vec<u8> {
        self.buckets.keys()
    }

    /// Removes a bucket. [`Candidate::read_all`] reads each of its pieces.
    pub fn take(&self, bucket: u8) -> Records<u8> {
        self.buckets.take(bucket)
    }

    /// About how much memory they would all take.
    pub fn bytes(&self) -> usize {
        let size = |bucket| self.buckets.inspect(bucket, Records::bytes);
        self.buckets().into_iter().map(size).sum()
    }

    /// Shows `each` the candidates of a bucket, and keeps them. No other thread may use that bucket meanwhile.
    pub fn inspect(&self, bucket: u8, mut each: impl FnMut(Candidate) -> Result<()>) -> Result<()> {
        self.buckets.inspect(bucket, |records| {
            for piece in records.pieces() {
                Candidate::read_all(&piece?).try_for_each(&mut each)?;
            }
            Ok(())
        })
    }

    /// Gives up every candidate, to be resolved in another process.
    pub fn drain(self, mut each: impl FnMut(Candidate) -> Result<()>) -> Result<()> {
        for bucket in self.buckets() {
            for piece in self.take(bucket).pieces() {
                for candidate in Candidate::read_all(&piece?) {
                    each(candidate)?;
                }
            }
        }
        Ok(())
    }
}

/// From the middle of the hash, since the key filter uses its two ends.
fn bucket_of(hash: u64) -> u8 {
    (hash >> 30) as u8
}

/// The indices of `hashes` in the order of their buckets, by a counting sort.
fn sort_by_bucket(hashes: &[u64]) -> Vec<u32> {
    let mut counts = [0; BUCKETS];
    for &hash in hashes {
        counts[usize::from(bucket_of(hash))] += 1;
    }
    let mut next_place = [0; BUCKETS];
    for bucket in 1..BUCKETS {
        next_place[bucket] = next_place[bucket - 1] + counts[bucket - 1];
    }
    let mut sorted = vec![0; hashes.len()];
    for (index, &hash) in (0..).zip(hashes) {
        let place = &mut next_place[usize::from(bucket_of(hash))];
        sorted[*place] = index;
        *place += 1;
    }
    sorted
}
