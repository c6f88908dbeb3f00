//! A DataFrame as files. Computed twice it may give other rows, so it is computed once, into the staging folder.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::{FieldRef, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use keepone_base::{Error, Result, Source};
use keepone_format::Format;
use keepone_options::Batch;
use keepone_store::{Location, Stat};
use keepone_table::Hint;
use keepone_values::canonical;
use serde::{Deserialize, Serialize};

use super::job::Host;
use super::message::{from_json, to_json};
use crate::pipeline::plan::Fields;
use crate::pipeline::plan::landing::LandedFile;
use keepone_runtime::{Resources, Runtime, Storage};

/// What the driver knows of a DataFrame.
pub struct Frame {
    /// Its columns.
    pub schema: SchemaRef,
    /// Where it does nothing but read Parquet files, those. Tasks then read them too, which is much faster.
    pub parquet_files: Option<Vec<String>>,
}

impl Frame {
    /// Its columns without its rows, which is the batch that the merge is planned from.
    pub fn as_batch(&self) -> Result<Batch> {
        Batch::from_arrow(RecordBatchIterator::new([], self.schema.clone()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FrameFile {
    url: String,
    /// For messages.
    name: String,
    pub stat: Stat,
    /// Of a file in a landing folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folder_values: Hint,
}

/// Some consecutive files, or one of several equal slices of a file.
#[derive(Serialize, Deserialize)]
pub struct BatchSplit {
    pub files: Vec<FrameFile>,
    pub slice: usize,
    pub slices: usize,
    /// What the files must have, unless keepone wrote them.
    pub expected: Option<Fields>,
    pub landing: Option<Landing>,
}

/// How tasks read the files of a landing folder, which take a DataFrame's place.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landing {
    /// Of all the files together.
    pub schema: Fields,
    pub partitions_above: Hint,
}

impl BatchSplit {
    /// Whether its files show to keepone what they show to the engine.
    pub fn has_expected_columns(&self, runtime: &Runtime) -> bool {
        let Some(expected) = &self.expected else {
            return true;
        };
        self.files
            .iter()
            .all(|file| file.has_exactly(runtime, &expected.fields))
    }
}

impl FrameFile {
    pub fn find(runtime: &Runtime, url: &str) -> Option<Self> {
        let stat = runtime.storage.locate(url).ok()?.stat().ok()??;
        Some(Self {
            url: url.to_owned(),
            name: url.to_owned(),
            stat,
            folder_values: Hint::new(),
        })
    }

    pub fn landed(file: &LandedFile) -> Self {
        Self {
            url: file.location.to_string(),
            name: file.open().name().to_owned(),
            stat: file.stat.clone(),
            folder_values: file.folder_values.clone(),
        }
    }

    pub fn open(&self, runtime: &Runtime) -> Result<Arc<dyn Source>> {
        let location = runtime.storage.locate(&self.url)?;
        Ok(Arc::new(Renamed {
            name: self.name.clone(),
            source: location.store.open(&location.path, &self.stat),
        }))
    }

    /// Whether it is Parquet with just these columns, so that an engine shows its values as they are.
    fn has_exactly(&self, runtime: &Runtime, columns: &[FieldRef]) -> bool {
        let Ok(file) = self
            .open(runtime)
            .and_then(|source| keepone_parquet::Parquet::default().open(source))
        else {
            return false;
        };
        let same = |(own, shown): (&FieldRef, &FieldRef)| {
            own.name() == shown.name()
                && own.metadata().is_empty()
                && Some(own.data_type()) == canonical(shown.data_type()).as_ref()
        };
        file.schema().fields().len() == columns.len()
            && file.schema().fields().iter().zip(columns).all(same)
    }
}

struct Renamed {
    name: String,
    source: Arc<dyn Source>,
}

impl Source for Renamed {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.source.size()
    }

    fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.source.read(range)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.source.read_ranges(ranges)
    }
}

#[derive(Serialize, Deserialize)]
pub struct FrameSpec {
    pub resources: Resources,
    /// The start of each file's URL.
    pub stem: String,
    pub file_size: u64,
}

/// Writes one attempt at one partition of a DataFrame, under names of its own, and says what they are.
pub fn write_frame(
    spec: &[u8],
    partition: u32,
    rows: impl RecordBatchReader,
    host: Host,
) -> Result<Vec<u8>> {
    let spec: FrameSpec = from_json(spec)?;
    let storage = Storage::new(spec.resources.storage_options, host.store);
    let schema = rows.schema();
    let mut rows = rows.peekable();
    let mut files = Vec::new();
    while rows.peek().is_some() {
        let url = format!("{}-{}", spec.stem, uuid::Uuid::new_v4().simple());
        let piece = if files.is_empty() {
            String::new()
        } else {
            format!(", piece {}", files.len() + 1)
        };
        let stat = write_file(&storage.locate(&url)?, &schema, &mut rows, spec.file_size)?;
        files.push(FrameFile {
            url,
            name: format!("partition {partition} of the DataFrame{piece}"),
            stat,
            folder_values: Hint::new(),
        });
    }
    to_json(&files)
}

fn write_file(
    location: &Location,
    schema: &SchemaRef,
    rows: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    most_bytes: u64,
) -> Result<Stat> {
    let failed =
        |error: ArrowError| Error::storage(format_args!("cannot read the DataFrame: {error}"));
    let (mut file, mut size) = (location.store.create(&location.path, None)?, 0);
    let mut encoder = StreamWriter::try_new(Vec::new(), schema).map_err(failed)?;
    for rows in rows {
        encoder.write(&rows.map_err(failed)?).map_err(failed)?;
        file.write(encoder.get_ref())?;
        size += encoder.get_mut().drain(..).len() as u64;
        if size >= most_bytes {
            break;
        }
    }
    file.write(&encoder.into_inner().map_err(failed)?)?;
    file.finish()
}
