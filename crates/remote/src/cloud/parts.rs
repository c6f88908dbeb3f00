//! Cutting a file into the parts of an upload, which travel while the next are written.
//!
//! Copied parts are as large as written ones, because some servers take only parts of one size.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use keepone_base::{CopyStep, Error, ObjectVersion, Result, Sink, Source};
use keepone_store::{Upload, UploadOptions, changed};
use object_store::Error as Failure;
use tokio::task::JoinHandle;

use super::failure::is_missing;
use super::part_requests::{PartPlace, PartSource};
use super::{Connection, upload};
use crate::address::Cloud;

const FIRST_PART_SIZE: usize = 8 << 20;
/// Parts double in size after so many. The 10,000 that S3 allows then hold more than its largest object.
const PARTS_OF_ONE_SIZE: usize = 1000;
/// With the part that is being filled, this bounds an upload's memory.
const PARTS_IN_FLIGHT: usize = 4;
/// Copied parts take no memory.
const COPIES_IN_FLIGHT: usize = 16;
/// A smaller object seldom has an unchanged range that covers a whole part.
const SMALLEST_TO_COPY_FROM: u64 = 3 * FIRST_PART_SIZE as u64;

pub struct Parts {
    connection: Arc<Connection>,
    path: String,
    id: String,
    copying: Copying,
    filling: Vec<u8>,
    in_flight: VecDeque<InFlight>,
    stored: Vec<String>,
    started: usize,
}

/// Whether the server copies parts into this upload.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Copying {
    /// The upload was not started for that.
    Never,
    Untried,
    Works,
    Refused,
}

struct InFlight {
    /// Gives the part's name.
    request: JoinHandle<Result<String, Failure>>,
    /// The path of the object that it is copied from.
    source: Option<String>,
}

impl Parts {
    pub fn start(connection: Arc<Connection>, path: &str, options: &UploadOptions) -> Result<Self> {
        let may_copy = connection.cloud == Cloud::S3 && options.may_copy >= SMALLEST_TO_COPY_FROM;
        let has_sha256 = connection.sends_checksums && !may_copy;
        Ok(Self {
            id: upload::start(&connection, path, &options.attributes, has_sha256)?,
            connection,
            path: path.to_owned(),
            copying: if may_copy {
                Copying::Untried
            } else {
                Copying::Never
            },
            filling: Vec::new(),
            in_flight: VecDeque::new(),
            stored: Vec::new(),
            started: 0,
        })
    }

    /// Of the part that is being filled.
    fn part_size(&self) -> usize {
        FIRST_PART_SIZE << (self.started / PARTS_OF_ONE_SIZE)
    }

    fn next_place(&self) -> Result<PartPlace> {
        Ok(PartPlace {
            key: self.connection.key(&self.path)?,
            upload: self.id.clone(),
            index: self.started,
        })
    }

    fn send(&mut self) -> Result<()> {
        self.settle(PARTS_IN_FLIGHT - 1)?;
        let (connection, place, copying) =
            (self.connection.clone(), self.next_place()?, self.copying);
        let bytes = std::mem::take(&mut self.filling);
        connection.meter.bytes_uploaded.add(bytes.len());
        self.begin(None, async move {
            if copying != Copying::Never {
                return connection.put_part_with_md5(&place, bytes).await;
            }
            let client = &connection.client;
            let part = client.put_part(&place.key, &place.upload, place.index, bytes.into());
            Ok(part.await?.content_id)
        });
        Ok(())
    }

    /// Has the server copy the next part. False if it will not.
    fn copy_part(&mut self, object: &ObjectVersion, range: Range<u64>) -> Result<bool> {
        let (connection, place) = (self.connection.clone(), self.next_place()?);
        let source = PartSource {
            path: object.path.to_owned(),
            version: object.version.to_owned(),
            range,
        };
        if self.copying == Copying::Works {
            self.settle(COPIES_IN_FLIGHT - 1)?;
            let request = async move { connection.copy_part(&place, &source).await };
            self.begin(Some(object.path.to_owned()), request);
            return Ok(true);
        }

        // The first is awaited, since the server may lack the request, or the user the right.
        // Any other cause of failure will show again when the bytes are read and sent.
        match connection
            .network
            .wait(connection.copy_part(&place, &source))
        {
            Ok(name) => {
                self.copying = Copying::Works;
                self.begin(None, async { Ok(name) });
            }
            Err(cause) => {
                let error = connection.explainer.failed("copy into", &self.path, &cause);
                tracing::debug!(%error, "sending the unchanged parts too");
                self.copying = Copying::Refused;
            }
        }
        Ok(self.copying == Copying::Works)
    }

    fn begin(
        &mut self,
        source: Option<String>,
        request: impl Future<Output = Result<String, Failure>> + Send + 'static,
    ) {
        let request = self.connection.network.handle.spawn(request);
        self.in_flight.push_back(InFlight { request, source });
        self.started += 1;
    }

    /// Waits until at most so many parts are under way.
    fn settle(&mut self, most: usize) -> Result<()> {
        let Connection {
            network, explainer, ..
        } = &*self.connection;
        while self.in_flight.len() > most
            && let Some(InFlight { request, source }) = self.in_flight.pop_front()
        {
            let name = network.wait(async { request.await? });
            self.stored.push(name.map_err(|cause| match source {
                Some(source) if is_gone(&cause) => changed(&explainer.url(&source)),
                _ => explainer.failed("write", &self.path, &cause),
            })?);
        }
        Ok(())
    }
}

/// Whether a copy failed because that version of its source is no longer there.
fn is_gone(cause: &Failure) -> bool {
    is_missing(cause) || matches!(cause, Failure::Precondition { .. })
}

impl Sink for Parts {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let room = self.part_size() - self.filling.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.filling.reserve_exact(room);
            self.filling.extend_from_slice(now);
            if now.len() == room {
                self.send()?;
            }
            bytes = later;
        }
        Ok(())
    }

    fn copy_on_server(&mut self, source: &dyn Source, range: Range<u64>) -> Result<CopyStep> {
        let (size, part_size) = (range.end - range.start, self.part_size() as u64);
        let to_fill = (part_size - self.filling.len() as u64) % part_size;
        let may_copy = matches!(self.copying, Copying::Untried | Copying::Works)
            && size >= to_fill + part_size;
        let object = source.object().filter(|object| {
            object.origin == self.connection.explainer.origin && !object.version.is_empty()
        });
        Ok(match object.filter(|_| may_copy) {
            Some(_) if to_fill > 0 => CopyStep::WriteFirst(to_fill),
            Some(object) if self.copy_part(&object, range.start..range.start + part_size)? => {
                CopyStep::Copied(part_size)
            }
            _ => CopyStep::WriteFirst(size),
        })
    }
}

impl Upload for Parts {
    fn id(&self) -> &str {
        &self.id
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<String>> {
        if !self.filling.is_empty() || self.started == 0 {
            self.send()?;
        }
        self.settle(0)?;
        // Completing the upload without a part that failed would leave a hole in the file.
        if self.stored.len() != self.started {
            let url = self.connection.explainer.url(&self.path);
            return Err(Error::storage(format_args!("a part of {url} was lost")).in_file(url));
        }
        Ok(std::mem::take(&mut self.stored))
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        for part in &self.in_flight {
            part.request.abort();
        }
    }
}
