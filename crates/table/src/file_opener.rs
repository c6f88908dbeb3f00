//! Opening the table's files.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use keepone_base::{ObjectVersion, Result, Source, lock};
use keepone_commit::TableFile;
use keepone_format::{DataFile, Format};
use keepone_runtime::{Budget, Reservation, Runtime};
use keepone_store::Location;

/// About what a parsed footer takes for each column of each block.
const FOOTER_BYTES_PER_CHUNK: usize = 600;

/// Opens the table's files, counts what is read from them, and keeps as many footers as fit.
pub struct FileOpener {
    root: Location,
    bytes_read: Arc<AtomicU64>,
    budget: Budget,
    opened: Mutex<HashMap<String, Option<KeptFile>>>,
}

type KeptFile = (Arc<dyn DataFile>, Reservation);

impl FileOpener {
    pub fn new(runtime: &Runtime, root: Location) -> Self {
        Self {
            root,
            bytes_read: Arc::default(),
            budget: Budget::new(runtime.memory_limit / 16),
            opened: Mutex::default(),
        }
    }

    pub fn source(&self, file: &TableFile) -> Arc<dyn Source> {
        let inner = self
            .root
            .store
            .open(&self.root.join(&file.path).path, &file.stat);
        Arc::new(CountedSource {
            inner,
            bytes_read: self.bytes_read.clone(),
        })
    }

    pub fn open(&self, format: &dyn Format, file: &TableFile) -> Result<Arc<dyn DataFile>> {
        self.open_from(self.source(file), format, file)
    }

    /// As [`Self::open`], through a source that may have some of the file's bytes at hand.
    pub(crate) fn open_from(
        &self,
        source: Arc<dyn Source>,
        format: &dyn Format,
        file: &TableFile,
    ) -> Result<Arc<dyn DataFile>> {
        if let Some(Some((data, _))) = lock(&self.opened).get(&file.path) {
            return Ok(data.clone());
        }
        let data = format.open(source)?;
        let footer =
            (data.blocks().len() + 1) * data.schema().fields().len() * FOOTER_BYTES_PER_CHUNK;
        let kept = self
            .budget
            .reserve(footer)
            .map(|reservation| (data.clone(), reservation));
        lock(&self.opened).insert(file.path.clone(), kept);
        Ok(data)
    }

    /// For a file that is about to be opened in another way.
    pub(crate) fn forget(&self, file: &TableFile) {
        lock(&self.opened).remove(&file.path);
    }

    pub fn was_opened(&self, file: &TableFile) -> bool {
        lock(&self.opened).contains_key(&file.path)
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }
}

struct CountedSource {
    inner: Arc<dyn Source>,
    bytes_read: Arc<AtomicU64>,
}

impl Source for CountedSource {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn size(&self) -> u64 {
        self.inner.size()
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn object(&self) -> Option<ObjectVersion<'_>> {
        self.inner.object()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = self.inner.read(range)?;
        self.bytes_read.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let pieces = self.inner.read_ranges(ranges)?;
        self.bytes_read
            .fetch_add(pieces.iter().map(|bytes| bytes.len() as u64).sum(), Relaxed);
        Ok(pieces)
    }
}
