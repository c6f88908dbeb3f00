//! A command on one machine, or on a cluster in this process that repeats tasks and mixes up their messages.

use std::sync::Mutex;

use arrow::array::{RecordBatch, RecordBatchIterator};
use fastrand::Rng;
use keepone_core::cluster::{Cluster, Driver, Frame, Host, Job, Task, write_frame};
use keepone_core::{
    CheckReport, Dedupe, DedupeReport, Delete, DeleteReport, FileReport, Ingest, IngestReport,
    Merge, MergeReport, Result, Rule, Table,
};

use crate::lake::Lake;

pub struct Engine {
    pub table: Table,
    /// The seed of its whims. `None` is one machine.
    pub cluster: Option<u64>,
}

impl Engine {
    /// `rows` are those of the merge's batches.
    pub fn merge(&self, lake: &Lake, merge: &Merge, rows: &[RecordBatch]) -> Result<MergeReport> {
        let Some(seed) = self.cluster else {
            return self.table.merge(merge);
        };
        let parquet_files =
            (seed % 2 == 0).then(|| rows.iter().map(|rows| lake.save(rows, 4)).collect());
        let frame = Frame {
            schema: rows[0].schema(),
            parquet_files,
        };
        let mut merge = merge.clone();
        merge.batches = vec![frame.as_batch()?];
        self.drive(seed, Some(&frame), rows, |driver| {
            self.table.merge_with(&merge, driver)
        })
    }

    pub fn ingest(&self, ingest: &Ingest) -> Result<IngestReport> {
        let Some(seed) = self.cluster else {
            return self.table.ingest(ingest);
        };
        self.drive(seed, None, &[], |driver| {
            self.table.ingest_with(ingest, driver)
        })
    }

    /// `list` is the rows of the delete's list, if it has one.
    pub fn delete(&self, delete: &Delete, list: &[RecordBatch]) -> Result<DeleteReport> {
        let Some(seed) = self.cluster else {
            return self.table.delete(delete);
        };
        let frame = list.first().map(|rows| Frame {
            schema: rows.schema(),
            parquet_files: None,
        });
        let mut delete = delete.clone();
        if let Some(frame) = &frame {
            delete.matching = vec![frame.as_batch()?];
        }
        self.drive(seed, frame.as_ref(), list, |driver| {
            self.table.delete_with(&delete, driver)
        })
    }

    pub fn dedupe(&self, dedupe: &Dedupe) -> Result<DedupeReport> {
        let Some(seed) = self.cluster else {
            return self.table.dedupe(dedupe);
        };
        self.drive(seed, None, &[], |driver| {
            self.table.dedupe_with(dedupe, driver)
        })
    }

    pub fn check(&self, rule: &Rule) -> Result<CheckReport> {
        let Some(seed) = self.cluster else {
            return self.table.check(rule);
        };
        self.drive(seed, None, &[], |driver| {
            self.table.check_with(rule, driver)
        })
    }

    pub fn compact(&self) -> Result<FileReport> {
        let Some(seed) = self.cluster else {
            return self.table.compact();
        };
        self.drive(seed, None, &[], |driver| self.table.compact_with(driver))
    }

    fn drive<T>(
        &self,
        seed: u64,
        frame: Option<&Frame>,
        rows: &[RecordBatch],
        run: impl FnOnce(&Driver) -> T,
    ) -> T {
        let mut random = Rng::with_seed(seed);
        let (slots, task_size) = (
            random.usize(1..4),
            random.choice([None, Some(1500), Some(6000)]).unwrap(),
        );
        let cluster = InProcess {
            host: Host {
                threads: self.table.threads,
                store: self.table.store.clone(),
            },
            frame: rows,
            slots,
            random: Mutex::new(random),
        };
        run(&Driver::new(&cluster, &self.table, frame, task_size))
    }
}

struct InProcess<'a> {
    host: Host,
    frame: &'a [RecordBatch],
    slots: usize,
    random: Mutex<Rng>,
}

impl InProcess<'_> {
    /// The results of one or two attempts.
    fn attempts<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        let count = if self.random.lock().unwrap().u8(..4) == 0 {
            2
        } else {
            1
        };
        (0..count).map(|_| attempt()).collect()
    }

    fn pick(&self, count: usize) -> usize {
        self.random.lock().unwrap().usize(..count)
    }

    fn attempt(
        &self,
        job: &Job,
        stage: usize,
        index: u32,
        messages: &mut [Vec<u8>],
    ) -> Result<Vec<(u32, Vec<u8>)>> {
        let task = Task::new(&job.spec, stage, index, self.host.clone())?;
        self.random.lock().unwrap().shuffle(messages);
        messages
            .iter()
            .try_for_each(|message| task.receive(message.clone()))?;
        task.run()?;
        std::iter::from_fn(|| task.next_message().transpose()).collect()
    }
}

impl Cluster for InProcess<'_> {
    fn slots(&self) -> usize {
        self.slots
    }

    fn run(&self, job: Job) -> Result<Vec<Vec<u8>>> {
        let mut inboxes = job.messages.clone();
        for stage in 0..job.widths.len() {
            let mut next =
                vec![Vec::new(); job.widths.get(stage + 1).map_or(1, |&width| width as usize)];
            for (index, messages) in (0..).zip(&mut inboxes) {
                let attempts = self.attempts(|| self.attempt(&job, stage, index, messages))?;
                // As after an executor is lost, each reader may get its messages from another attempt.
                for (reader, inbox) in (0..).zip(&mut next) {
                    let sent = attempts[self.pick(attempts.len())]
                        .iter()
                        .filter(|(task, _)| *task == reader);
                    inbox.extend(sent.map(|(_, message)| message.clone()));
                }
            }
            inboxes = next;
        }
        Ok(inboxes.concat())
    }

    fn write_frame(&self, spec: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let write = |(partition, rows): (u32, &RecordBatch)| {
            let reader = || RecordBatchIterator::new([Ok(rows.clone())], rows.schema());
            let mut attempts =
                self.attempts(|| write_frame(&spec, partition, reader(), self.host.clone()))?;
            Ok(attempts.swap_remove(self.pick(attempts.len())))
        };
        (0..).zip(self.frame).map(write).collect()
    }
}
