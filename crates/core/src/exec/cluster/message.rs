//! Messages between tasks: a body, and then a header.

use std::sync::Mutex;

use keepone_base::{Error, Result, lock};
use keepone_runtime::{Budget, Reservation, Spill, Spilled};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Large enough that a message's own cost does not show, small enough that a shuffle can buffer many.
pub const MESSAGE_BYTES: usize = 4 << 20;

/// What the tasks between two shuffles do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Finds the columns and the number of rows of stored files.
    Footers,
    /// Finds the partitions of the batch.
    Survey,
    /// Finds what holds for the batch as a whole.
    Outline,
    /// Hashes keys.
    Hash,
    /// Finds the hashes that several rows have.
    Match,
    /// Makes candidates of the batch's rows, and of the stored rows whose hash was matched.
    Scan,
    /// Turns each key's candidates into actions.
    Resolve,
    /// Does so for the keys that key changes link.
    Link,
    /// Reads the batch's winners, and sends them to where they are written.
    Route,
    /// Puts rows together from their parts.
    Assemble,
    /// Stages files.
    Write,
    /// Counts the copies that differ.
    Count,
    /// Finds the rows that a predicate matches, and stages files without them.
    Delete,
    /// Combines small files.
    Compact,
    /// After every job's last stage.
    Driver,
}

/// What a message's body holds.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A refusal or a conflict, which would only recur if the task failed and ran again.
    Failure,
    TaskResult,
    BatchSplit,
    StoredSplit,
    BatchHashes,
    Hashes,
    BatchCandidates,
    Candidates,
    Routes,
    Drops,
    Copies,
    Replacements,
    Inserts,
    Lent,
    Parts,
    Recipes,
    Facts,
    DigestsByKey,
    DigestsByContent,
}

/// It stands behind the body, so that adding and removing it copies nothing.
#[derive(Clone, Copy)]
pub struct MessageHeader {
    stage: u32,
    kind: u32,
    /// The receiver's place in its stage.
    pub to: u32,
    /// The sender's place in its own stage.
    pub from: u32,
}

impl MessageHeader {
    pub const BYTES: usize = 16;

    pub fn new(stage: Stage, kind: Kind, to: u32, from: u32) -> Self {
        Self {
            stage: stage as u32,
            kind: kind as u32,
            to,
            from,
        }
    }

    pub fn is_for(self, stage: Stage) -> bool {
        self.stage == stage as u32
    }

    pub fn is(self, kind: Kind) -> bool {
        self.kind == kind as u32
    }

    /// The task that gets the message, or passes it on to a later stage, in a stage of this width.
    pub fn next_task(self, width: u32) -> u32 {
        self.to % width
    }

    pub fn attach(self, mut body: Vec<u8>) -> Vec<u8> {
        let numbers = [self.stage, self.kind, self.to, self.from];
        body.extend(numbers.map(u32::to_le_bytes).as_flattened());
        body
    }

    pub fn detach(mut message: Vec<u8>) -> Result<(Self, Vec<u8>)> {
        let Some(header) = message.last_chunk::<{ Self::BYTES }>() else {
            return Err(garbled("it has no header"));
        };
        let (numbers, _) = header.as_chunks();
        let [stage, kind, to, from] =
            std::array::from_fn(|index| u32::from_le_bytes(numbers[index]));
        message.truncate(message.len() - Self::BYTES);
        Ok((
            Self {
                stage,
                kind,
                to,
                from,
            },
            message,
        ))
    }
}

pub fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::storage(format_args!("a message between tasks is damaged: {cause}"))
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| garbled(&error).caused_by(error))
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| garbled(&error).caused_by(error))
}

/// The body of a [`Kind::Failure`]. Of several, the least is the one that the earliest task met.
pub fn encode_failure(task: u32, error: &Error) -> Result<Vec<u8>> {
    Ok([&task.to_be_bytes()[..], &to_json(error)?].concat())
}

pub fn decode_failure(body: &[u8]) -> Result<Error> {
    from_json(body.get(size_of::<u32>()..).unwrap_or_default())
}

/// Messages that wait, spilled past a budget.
pub struct MessageBuffer {
    budget: Budget,
    spill: Spill,
    messages: Mutex<Vec<(MessageHeader, Body)>>,
}

enum Body {
    Held {
        bytes: Vec<u8>,
        _reservation: Reservation,
    },
    Spilled(Spilled),
}

impl MessageBuffer {
    pub fn new(bytes: usize) -> Self {
        Self {
            budget: Budget::new(bytes),
            spill: Spill::default(),
            messages: Mutex::default(),
        }
    }

    pub fn put(&self, header: MessageHeader, bytes: Vec<u8>) -> Result<()> {
        let body = match self.budget.reserve(bytes.capacity()) {
            Some(reservation) => Body::Held {
                bytes,
                _reservation: reservation,
            },
            None => Body::Spilled(self.spill.put(&bytes)?),
        };
        lock(&self.messages).push((header, body));
        Ok(())
    }

    /// The size of all bodies of this kind.
    pub fn bytes(&self, kind: Kind) -> usize {
        let size = |(_, body): &(MessageHeader, Body)| match body {
            Body::Held { bytes, .. } => bytes.len(),
            Body::Spilled(spilled) => spilled.size(),
        };
        let messages = lock(&self.messages);
        messages
            .iter()
            .filter(|(header, _)| header.is(kind))
            .map(size)
            .sum()
    }

    /// Removes the messages of this kind, and gives them one at a time.
    pub fn take(
        &self,
        kind: Kind,
    ) -> impl Iterator<Item = Result<(MessageHeader, Vec<u8>)>> + use<> {
        let taken: Vec<_> = lock(&self.messages)
            .extract_if(.., |(header, _)| header.is(kind))
            .collect();
        taken.into_iter().map(load)
    }

    pub fn pop(&self) -> Result<Option<(MessageHeader, Vec<u8>)>> {
        let last = lock(&self.messages).pop();
        last.map(load).transpose()
    }

    pub fn clear(&self) {
        lock(&self.messages).clear();
    }
}

fn load((header, body): (MessageHeader, Body)) -> Result<(MessageHeader, Vec<u8>)> {
    match body {
        Body::Held { bytes, .. } => Ok((header, bytes)),
        Body::Spilled(spilled) => Ok((header, spilled.read()?)),
    }
}
