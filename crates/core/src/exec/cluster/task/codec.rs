//! From buffers to messages, and back.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::ToByteSlice;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use keepone_base::Result;
use keepone_runtime::rows::bytes_of;
use keepone_runtime::{RecordBuffer, Taken, arrow_limit};
use keepone_table::{BlockId, FileId};
use twox_hash::XxHash3_64;

use super::worker::Worker;
use crate::exec::cluster::message::{Kind, MESSAGE_BYTES, MessageHeader, Stage, garbled};
use crate::pipeline::candidates::{Candidate, Candidates, Side};
use crate::pipeline::keys::mix_scope;
use crate::remembered::NewEntries;

/// The stage that messages are for, and what they hold.
type Address = (Stage, Kind);

/// Messages being filled, one for each task of a stage.
struct Drafts<'a> {
    worker: &'a Worker<'a>,
    address: Address,
    bodies: Vec<Vec<u8>>,
    /// Of all bodies.
    bytes: usize,
}

impl Drafts<'_> {
    fn write(&mut self, task: u32, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if self.bodies.len() <= task as usize {
            self.bodies.resize(task as usize + 1, Vec::new());
        }
        let body = &mut self.bodies[task as usize];
        let length_before = body.len();
        write(body);
        self.bytes += body.len() - length_before;

        if body.len() >= MESSAGE_BYTES {
            self.send(task)?;
        }
        if self.bytes > self.worker.runtime().memory_limit / 16 {
            self.flush()?;
        }
        Ok(())
    }

    fn send(&mut self, task: u32) -> Result<()> {
        let mut body = std::mem::take(&mut self.bodies[task as usize]);
        if body.is_empty() {
            return Ok(());
        }
        self.bytes -= body.len();
        body.shrink_to(body.len() + MessageHeader::BYTES);
        let (stage, kind) = self.address;
        self.worker.shuffle.send(stage, kind, task, body)
    }

    fn flush(&mut self) -> Result<()> {
        (0..self.bodies.len() as u32).try_for_each(|task| self.send(task))
    }
}

fn decode_numbers(bytes: &[u8]) -> Vec<u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|number| u32::from_ne_bytes(*number))
        .collect()
}

pub fn decode_hashes(bytes: &[u8]) -> Vec<u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|hash| u64::from_ne_bytes(*hash))
        .collect()
}

/// Seeded, to be independent of the hash by which groups are looked up.
fn spreading_hash(candidate: &Candidate) -> u64 {
    mix_scope(
        XxHash3_64::oneshot_with_seed(1, candidate.key),
        candidate.partition.scope,
    )
}

impl Worker<'_> {
    fn drafts(&self, address: Address) -> Drafts<'_> {
        Drafts {
            worker: self,
            address,
            bodies: Vec::new(),
            bytes: 0,
        }
    }

    pub(super) fn send_hashes(
        &self,
        (stage, kind): Address,
        task: u32,
        hashes: &[u64],
    ) -> Result<()> {
        for body in hashes.to_byte_slice().chunks(MESSAGE_BYTES) {
            self.shuffle.send(stage, kind, task, body.to_vec())?;
        }
        Ok(())
    }

    /// Sends each candidate to the task that has its key.
    pub(super) fn send_candidates(&self, address: Address, candidates: Candidates) -> Result<()> {
        let mut drafts = self.drafts(address);
        let first_file = self.first_file();
        candidates.drain(|mut candidate| {
            if candidate.side == Side::Stored {
                candidate.position.block.file.0 += first_file;
            }
            let task = self
                .spec
                .partitioner
                .task(candidate.partition.scope, spreading_hash(&candidate));
            drafts.write(task, |body| candidate.write(body))
        })?;
        drafts.flush()
    }

    /// Sends them all to one task. They have the driver's positions already.
    pub(super) fn send_linked(&self, linked: Candidates) -> Result<()> {
        let mut drafts = self.drafts((Stage::Link, Kind::Candidates));
        linked.drain(|candidate| drafts.write(0, |body| candidate.write(body)))?;
        drafts.flush()
    }

    pub(super) fn send_facts(&self, facts: NewEntries) -> Result<()> {
        let mut drafts = self.drafts((Stage::Driver, Kind::Facts));
        let task = self.shuffle.index;
        facts.drain(|entries| drafts.write(task, |body| body.extend_from_slice(entries)))?;
        drafts.flush()
    }

    pub(super) fn receive_candidates(&self, kind: Kind, candidates: &Candidates) -> Result<()> {
        for message in self.shuffle.received.take(kind) {
            let (_, records) = message?;
            let received: Vec<Candidate> = Candidate::read_all(&records).collect();
            let hashes: Vec<u64> = received.iter().map(spreading_hash).collect();
            candidates.add(&hashes, |index| received[index])?;
        }
        Ok(())
    }

    /// `receiver_of` gives the task for a block or a chunk, and its id there.
    pub(super) fn send_records(
        &self,
        address: Address,
        buffer: &RecordBuffer<BlockId, u32>,
        receiver_of: impl Fn(BlockId) -> (u32, BlockId),
    ) -> Result<()> {
        let mut drafts = self.drafts(address);
        for id in buffer.keys() {
            let (task, id_there) = receiver_of(id);
            for numbers in buffer.take(id).pieces() {
                let numbers = numbers?;
                let head = [id_there.file.0, id_there.block, numbers.len() as u32];
                drafts.write(task, |body| {
                    body.extend_from_slice(head.to_byte_slice());
                    body.extend_from_slice(numbers.to_byte_slice());
                })?;
            }
        }
        drafts.flush()
    }

    pub(super) fn receive_records(
        &self,
        kind: Kind,
        mut each: impl FnMut(BlockId, &[u32]) -> Result<()>,
    ) -> Result<()> {
        for message in self.shuffle.received.take(kind) {
            let mut rest = &decode_numbers(&message?.1)[..];
            while let Some(&[file, block, count]) = rest.split_off(..3) {
                let numbers = rest
                    .split_off(..count as usize)
                    .ok_or_else(|| garbled("it is cut short"))?;
                each(BlockId::new(FileId(file), block), numbers)?;
            }
        }
        Ok(())
    }

    /// Each piece comes with its task, and its id there. Pieces for one task should follow each other.
    pub(super) fn send_rows(
        &self,
        (stage, kind): Address,
        pieces: impl Iterator<Item = ((u32, BlockId), Result<Taken>)>,
    ) -> Result<()> {
        let mut pieces = pieces.peekable();
        let mut waiting = Vec::new();
        let mut bytes = 0;
        while let Some(((task, id), piece)) = pieces.next() {
            let rows = piece?.rows;
            bytes += bytes_of(&rows);
            waiting.push((id, rows));
            let is_last_for_task = pieces
                .peek()
                .is_none_or(|((next_task, _), _)| *next_task != task);
            if is_last_for_task || bytes >= MESSAGE_BYTES {
                self.shuffle
                    .send(stage, kind, task, encode_rows(&waiting)?)?;
                waiting.clear();
                bytes = 0;
            }
        }
        Ok(())
    }

    /// `each` gets a piece's id, its rank, and its rows. Pieces rank by their sender.
    pub(super) fn receive_rows(
        &self,
        kind: Kind,
        each: impl Fn(BlockId, BlockId, RecordBatch) -> Result<()>,
    ) -> Result<()> {
        for message in self.shuffle.received.take(kind) {
            let (header, body) = message?;
            let rank = BlockId::new(FileId(header.from), 0);
            decode_rows(&body, |id, rows| each(id, rank, rows))?;
        }
        Ok(())
    }
}

/// The number of pieces, then each one's id and length, then all rows as one Arrow stream.
fn encode_rows(pieces: &[(BlockId, RecordBatch)]) -> Result<Vec<u8>> {
    let mut head = vec![pieces.len() as u32];
    for (id, rows) in pieces {
        head.extend([id.file.0, id.block, rows.num_rows() as u32]);
    }
    let schema = pieces[0].1.schema_ref();
    let rows = concat_batches(schema, pieces.iter().map(|(_, rows)| rows)).map_err(arrow_limit)?;

    let mut body = Vec::with_capacity(bytes_of(&rows) + size_of_val(&head[..]));
    body.extend_from_slice(head.to_byte_slice());
    let mut writer = StreamWriter::try_new(body, schema).map_err(arrow_limit)?;
    writer.write(&rows).map_err(arrow_limit)?;
    writer.into_inner().map_err(arrow_limit)
}

/// Gives `each` the pieces, with neighbours of one id joined.
fn decode_rows(body: &[u8], each: impl Fn(BlockId, RecordBatch) -> Result<()>) -> Result<()> {
    let (count, rest) = body
        .split_first_chunk()
        .ok_or_else(|| garbled("it is empty"))?;
    let head_bytes = size_of::<[u32; 3]>() * u32::from_ne_bytes(*count) as usize;
    let (head, stream) = rest
        .split_at_checked(head_bytes)
        .ok_or_else(|| garbled("it is cut short"))?;
    let mut reader = StreamReader::try_new(stream, None).map_err(garbled)?;
    let rows = reader
        .next()
        .ok_or_else(|| garbled("it has no rows"))?
        .map_err(garbled)?;

    let mut start = 0;
    for pieces in decode_numbers(head)
        .as_chunks::<3>()
        .0
        .chunk_by(|a, b| a[..2] == b[..2])
    {
        let [file, block, _] = pieces[0];
        let end = start + pieces.iter().map(|[.., length]| length).sum::<u32>();
        // A copy, so that the message's memory is not held for as long as its last piece waits.
        let piece = take_record_batch(&rows, &UInt32Array::from_iter_values(start..end))
            .map_err(garbled)?;
        each(BlockId::new(FileId(file), block), piece)?;
        start = end;
    }
    Ok(())
}
