//! What the driver tells every task of a job. It grows with partitions and tasks, but not with files or rows.

use std::collections::BTreeMap;

use keepone_base::{Error, Result};
use keepone_commit::{SessionHandle, TableFile};
use keepone_runtime::Resources;
use keepone_table::partition_value::Values;
use keepone_table::{BlockId, FileId, Opened, Partition, PartitionId, StoredFile, TableOptions};
use serde::{Deserialize, Serialize};

use super::message::{Stage, from_json, to_json};
use super::partitioner::HashPartitioner;
use crate::pipeline::index::ProbeSpec;
use crate::pipeline::load::GivenPartition;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::{Plan, Work};
use crate::pipeline::scan::ScanTargets;
use crate::pipeline::write::PartitionEnd;

const HEADING: &str = concat!("keepone ", env!("CARGO_PKG_VERSION"), "\n");

#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    pub plan: Plan,
    pub outline: Outline,
    /// Each with its number of tasks.
    pub stages: Vec<(Stage, u32)>,

    // What a task needs to open the table as the driver has it.
    pub resources: Resources,
    pub options: TableOptions,
    pub table: Opened,
    pub session: SessionHandle,
    /// In the order of their ids.
    pub partitions: Vec<Values>,

    // How the work is divided.
    pub stored_splits: Splits,
    pub partitioner: HashPartitioner,
    pub batch: BatchSpec,
}

/// What the tasks of a merge know of its batch.
#[derive(Default, Serialize, Deserialize)]
pub struct BatchSpec {
    /// How to hash the batch's keys for the key index, if there is one.
    pub probe: Option<ProbeSpec>,
    /// The partition that the driver has found for each that the batch names.
    pub partitions: Vec<(GivenPartition, Partition)>,
    /// Those that it names and whose rows are set aside, each with the reason.
    pub refused_partitions: Vec<(GivenPartition, Error)>,
    /// Of the batch's parts.
    pub splits: Splits,
    /// For each scope, the tasks that scan files of it, where the batch's hashes go straight to them.
    pub scanners: Option<Vec<Vec<u32>>>,
    /// The partitions that may get new rows.
    pub targets: BTreeMap<PartitionId, InsertTarget>,
    /// One file for each set of columns.
    pub models: Vec<TableFile>,
    /// A task with this many new rows for one partition writes them itself.
    pub rows_worth_a_file: u64,
}

/// Where a partition's new rows are written.
#[derive(Serialize, Deserialize)]
pub struct InsertTarget {
    pub end: PartitionEnd,
    /// Its new rows go to `writers` tasks from this one on.
    pub first_writer: u32,
    pub writers: u32,
    /// In a bucketed table, the task that has each bucket's last file, and so gets its new rows.
    pub bucket_writers: BTreeMap<u32, u32>,
}

/// Runs of consecutive stored files, or of parts of the batch, one for each task.
///
/// A task numbers those of its split from 0.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Splits {
    /// The driver's number for the first of each split, ascending.
    pub starts: Vec<u32>,
}

impl Splits {
    pub fn count(&self) -> u32 {
        self.starts.len() as u32
    }

    /// What a task adds to its own numbers to get the driver's.
    pub fn start(&self, task: u32) -> u32 {
        self.starts.get(task as usize).copied().unwrap_or_default()
    }

    /// The task that has this file, and the file's id there.
    pub fn find_file(&self, file: FileId) -> (u32, FileId) {
        let task = self.starts.partition_point(|&start| start <= file.0) - 1;
        (task as u32, FileId(file.0 - self.starts[task]))
    }

    /// The task that has this block or chunk, and its id there.
    pub fn find_block(&self, block: BlockId) -> (u32, BlockId) {
        let (task, file) = self.find_file(block.file);
        (task, BlockId { file, ..block })
    }
}

impl JobSpec {
    /// A job whose work is not yet divided.
    pub fn new(work: Work, resources: &Resources, stages: Vec<(Stage, u32)>) -> Result<Self> {
        let table = work.stored.table;
        Ok(Self {
            plan: work.plan.clone(),
            outline: work.outline.clone(),
            stages,
            resources: resources.clone(),
            options: table.options.clone(),
            table: table.opened(),
            session: table.session.share(table.options.retain)?,
            partitions: work.stored.partitions.all_values(),
            stored_splits: Splits::default(),
            partitioner: HashPartitioner::default(),
            batch: BatchSpec::default(),
        })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok([HEADING.as_bytes(), &to_json(self)?].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Some(json) = bytes.strip_prefix(HEADING.as_bytes()) else {
            return Err(Error::refused(format_args!(
                "an executor has {}, and the driver another version; ship one package to both",
                HEADING.trim_end()
            )));
        };
        from_json(json)
    }

    /// The number of tasks in a stage. `None` if the job has no such stage.
    pub fn width(&self, stage: Stage) -> Option<u32> {
        let (_, width) = self.stages.iter().find(|(other, _)| *other == stage)?;
        Some(*width)
    }
}

/// What one task is told of the stored files. It numbers them from 0.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredSplit {
    pub files: Vec<StoredFile>,
    /// What of them it is to read.
    pub targets: ScanTargets,
}
