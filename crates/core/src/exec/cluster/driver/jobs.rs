//! Running a job, and the sizes by which jobs are divided.

use std::sync::Mutex;

use keepone_base::{Result, lock};
use keepone_runtime::Resources;
use keepone_table::ScanContext;
use serde::Serialize;

use crate::exec::cluster::frame::{Frame, FrameFile};
use crate::exec::cluster::job::{Cluster, Job};
use crate::exec::cluster::job_spec::JobSpec;
use crate::exec::cluster::message::{
    Kind, MessageHeader, Stage, decode_failure, from_json, to_json,
};
use crate::exec::cluster::partitioner::HashPartitioner;
use crate::exec::cluster::task_result::TaskResult;
use crate::pipeline::outcome::{Outcome, Reads};
use crate::pipeline::plan::{Footers, Work};
use crate::pipeline::resolve::Memory;
use crate::pipeline::stopwatch::Stopwatch;
use crate::remembered::NewEntries;
use crate::table::Table;

const DEFAULT_TASK_SIZE: u64 = 2 << 30;
const MOST_TASKS: u64 = 1 << 24;

/// Runs the steps of one command on a cluster.
pub struct Driver<'a> {
    pub(super) cluster: &'a dyn Cluster,
    /// The batch of a merge.
    pub(super) frame: Option<&'a Frame>,
    /// About how many bytes of stored files one task works on.
    pub(super) task_size: u64,
    pub(super) resources: Resources,
    /// The DataFrame as it was written into this folder, so that a second plan need not compute it again.
    pub(super) written_frame: Mutex<Option<(String, Vec<FrameFile>)>>,
    /// Of all tasks so far.
    reads: Mutex<Reads>,
}

/// The messages with which a job starts.
#[derive(Default)]
pub struct Messages(Vec<(MessageHeader, Vec<u8>)>);

impl Messages {
    /// Tells task number `i` of each of `stages` that `splits[i]` is its own.
    pub fn assign<T: Serialize>(
        &mut self,
        kind: Kind,
        splits: &[T],
        stages: &[Stage],
    ) -> Result<()> {
        for (task, split) in (0..).zip(splits) {
            let body = to_json(split)?;
            for &stage in stages {
                self.0
                    .push((MessageHeader::new(stage, kind, task, 0), body.clone()));
            }
        }
        Ok(())
    }
}

impl<'a> Driver<'a> {
    /// For a command on `table`. `task_size` is about how many bytes of it one task works on.
    pub fn new(
        cluster: &'a dyn Cluster,
        table: &Table,
        frame: Option<&'a Frame>,
        task_size: Option<u64>,
    ) -> Self {
        Self {
            cluster,
            frame,
            task_size: task_size.unwrap_or(DEFAULT_TASK_SIZE).max(1),
            resources: table.resources(),
            written_frame: Mutex::default(),
            reads: Mutex::default(),
        }
    }

    pub(super) fn slots(&self) -> u64 {
        self.cluster.slots().max(1) as u64
    }

    /// So many hashes take an eighth of a task's size.
    pub(super) fn keys_per_task(&self) -> u64 {
        self.task_size.div_ceil(64)
    }

    pub(super) fn partitioner(&self, rows_by_scope: &[u64]) -> HashPartitioner {
        let rows: u64 = rows_by_scope.iter().sum();
        let tasks = rows.div_ceil(self.keys_per_task()).max(self.slots());
        HashPartitioner::new(tasks.min(MOST_TASKS) as u32, rows_by_scope)
    }

    pub(super) fn spec(&self, work: Work, stages: Vec<(Stage, u32)>) -> Result<JobSpec> {
        JobSpec::new(work, &self.resources, stages)
    }

    /// Gives the sum of the tasks' results, or the refusal that the earliest of them met.
    pub(super) fn run_job(
        &self,
        name: &'static str,
        spec: &JobSpec,
        messages: Messages,
    ) -> Result<TaskResult> {
        let mut watch = Stopwatch::start();
        let widths: Vec<u32> = spec.stages.iter().map(|(_, width)| *width).collect();
        let mut by_task = vec![Vec::new(); widths[0] as usize];
        for (header, body) in messages.0 {
            by_task[header.next_task(widths[0]) as usize].push(header.attach(body));
        }
        let received = self.cluster.run(Job {
            name,
            spec: spec.encode()?,
            widths,
            messages: by_task,
        })?;

        let mut sum = TaskResult::default();
        let mut failures = Vec::new();
        for message in received {
            let (header, body) = MessageHeader::detach(message)?;
            if header.is(Kind::Failure) {
                failures.push(body);
            } else if header.is(Kind::Facts) {
                sum.facts.push(body);
            } else {
                sum.add(from_json(&body)?);
            }
        }
        if let Some(earliest) = failures.iter().min() {
            return Err(decode_failure(earliest)?);
        }
        lock(&self.reads).add(sum.counts.remote_reads);
        tracing::info!(stages = ?spec.stages, time = ?watch.lap(), "{name}");
        Ok(sum)
    }

    /// What the last job of a command has staged and counted, with what all its jobs have read.
    pub(super) fn outcome(
        &self,
        work: Work,
        result: TaskResult,
        files_read: usize,
    ) -> Result<Outcome> {
        let mut outcome = Outcome {
            changes: Vec::new(),
            counts: result.counts,
            remembered: None,
        };
        if let Some(memory) = Memory::open(work)? {
            let entries = NewEntries::new(work.stored.runtime());
            for facts in result.facts {
                entries.add(&facts)?;
            }
            outcome.remembered = Some(memory.update(entries)?);
        }
        for written in result.written {
            outcome.changes.push(written.adopt(work.stored.table)?);
        }
        outcome.counts.remote_reads = Reads {
            files: files_read as u64,
            ..*lock(&self.reads)
        };
        Ok(outcome)
    }
}

/// How many rows of each scope these footers count. It only weighs tasks.
pub fn rows_by_scope(stored: ScanContext, footers: &Footers) -> Vec<u64> {
    let mut by_scope = vec![0; stored.partitions.scopes()];
    for (&file, &rows) in &footers.rows {
        // A damaged footer may claim anything.
        by_scope[stored.listing.file(file).partition.scope.index()] += rows.min(u32::MAX.into());
    }
    by_scope
}
