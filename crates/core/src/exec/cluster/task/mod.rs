//! One task of one stage, in a process of the cluster.

mod batch;
mod buckets;
mod codec;
mod resolve;
mod scan;
mod worker;
mod write;

use keepone_base::{ErrorKind, Result};
use keepone_commit::Session;
use keepone_runtime::{Resources, Runtime};
use keepone_table::{OpenTable, TableListing};

use super::job::Host;
use super::job_spec::{JobSpec, StoredSplit};
use super::message::{Kind, MessageHeader, Stage, encode_failure, garbled, to_json};
use super::task_result::TaskResult;
use crate::pipeline::outcome::Reads;
use worker::{Shuffle, Worker};

/// It receives all its messages, runs, and then gives its own.
pub struct Task {
    spec: JobSpec,
    resources: Resources,
    stage: Stage,
    /// The stage after it, and that stage's width.
    next: (Stage, u32),
    shuffle: Shuffle,
}

impl Task {
    /// Task `index` of the job's stage number `stage`.
    pub fn new(spec: &[u8], stage: usize, index: u32, host: Host) -> Result<Self> {
        let spec = JobSpec::decode(spec)?;
        let resources = host.resources(&spec.resources);
        let Some(&(own_stage, _)) = spec.stages.get(stage) else {
            return Err(garbled("the job has no such stage"));
        };
        Ok(Self {
            stage: own_stage,
            next: spec
                .stages
                .get(stage + 1)
                .copied()
                .unwrap_or((Stage::Driver, 1)),
            shuffle: Shuffle::new(index, spec.stages.clone(), &resources),
            spec,
            resources,
        })
    }

    /// Messages may come in any order. One for a later stage is passed on.
    pub fn receive(&self, message: Vec<u8>) -> Result<()> {
        let (header, body) = MessageHeader::detach(message)?;
        if header.is_for(self.stage) {
            self.shuffle.received.put(header, body)
        } else {
            self.shuffle.sent.put(header, body)
        }
    }

    /// An error means that another attempt may succeed.
    pub fn run(&self) -> Result<()> {
        let mut earlier_failures = Vec::new();
        for message in self.shuffle.received.take(Kind::Failure) {
            earlier_failures.push(message?.1);
        }
        if let Some(failure) = earlier_failures.into_iter().min() {
            return self.pass_on(&failure);
        }

        let index = self.shuffle.index;
        match Runtime::run(&self.resources, |runtime| Ok(self.work(runtime)))? {
            Ok(result) => {
                self.shuffle
                    .send(Stage::Driver, Kind::TaskResult, index, to_json(&result)?)
            }
            Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Conflict) => {
                self.pass_on(&encode_failure(index, &error)?)
            }
            Err(error) => Err(error),
        }
    }

    /// A message, and the task of the next stage that must receive it.
    pub fn next_message(&self) -> Result<Option<(u32, Vec<u8>)>> {
        let (_, next_width) = self.next;
        let message = self.shuffle.sent.pop()?;
        Ok(message.map(|(header, body)| (header.next_task(next_width), header.attach(body))))
    }

    /// Tells every task of the next stage, since each must know that this one's rows are missing.
    fn pass_on(&self, failure: &[u8]) -> Result<()> {
        let (next_stage, next_width) = self.next;
        self.shuffle.sent.clear();
        for task in 0..next_width {
            self.shuffle
                .send(next_stage, Kind::Failure, task, failure.to_vec())?;
        }
        Ok(())
    }

    /// Opens the table as the driver has it, and does this stage's work on this task's split.
    fn work(&self, runtime: &Runtime) -> Result<TaskResult> {
        let spec = &self.spec;
        let join = |root: &_| Session::join(root, &spec.session, |url| runtime.storage.locate(url));
        let table = OpenTable::reopen(runtime, &spec.options, &spec.table, join)?;
        let plan = spec.plan.clone().bind(&table)?;
        plan.outline.get_or_init(|| spec.outline.clone());
        let partitions = spec
            .plan
            .operation
            .partitions(&table, plan.columns.partition())?;
        for values in &spec.partitions {
            partitions.number(values);
        }
        let split: StoredSplit = self
            .shuffle
            .take_split(Kind::StoredSplit)?
            .unwrap_or_default();
        let listing = TableListing {
            files: split.files,
            folders: Vec::new(),
        };

        let worker = Worker {
            spec,
            shuffle: &self.shuffle,
            work: plan.on(&table, &partitions, &listing),
            targets: split.targets,
        };
        let mut result = match self.stage {
            Stage::Footers => worker.read_footers()?,
            Stage::Survey => worker.survey_batch()?,
            Stage::Outline => worker.outline()?,
            Stage::Hash => worker.hash()?,
            Stage::Match => worker.match_hashes()?,
            Stage::Scan => worker.scan()?,
            Stage::Resolve => worker.resolve()?,
            Stage::Link => worker.resolve_linked()?,
            Stage::Route => worker.route()?,
            Stage::Assemble => worker.assemble()?,
            Stage::Delete => worker.delete()?,
            Stage::Write => worker.write()?,
            Stage::Count => worker.count_copies()?,
            Stage::Compact => worker.compact()?,
            Stage::Driver => return Err(garbled("the driver's stage is no task")),
        };
        result.counts.remote_reads = Reads {
            files: 0,
            bytes: table.files.bytes_read(),
            traffic: runtime.storage.traffic(),
        };
        Ok(result)
    }
}
