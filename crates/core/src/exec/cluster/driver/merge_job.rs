//! The job that scans, resolves and writes for a merge: which stages it needs, and how wide they are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keepone_base::Result;
use keepone_table::partition_value::Values;
use keepone_table::{Partition, PartitionId, ScopeId};

use super::batch::SurveyedBatch;
use super::jobs::{Driver, Messages, rows_by_scope};
use super::splits::stored_splits;
use crate::exec::cluster::job_spec::{BatchSpec, InsertTarget, JobSpec, Splits};
use crate::exec::cluster::message::{Kind, Stage};
use crate::exec::executor::LoadedBatch;
use crate::pipeline::load::BatchSize;
use crate::pipeline::outcome::Outcome;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::{Footers, MergePlan, Work};
use crate::pipeline::scan::ScanTargets;
use crate::pipeline::write::PartitionEnd;

/// Matching hashes costs two stages and a second scan, which is worth this many times the hashes.
const MATCHING_COST: u64 = 4;
/// With so few tasks, a file from each does not litter a partition.
const FEW_WRITERS: usize = 4;
/// Then this many rows are worth a file.
const FEW_WRITERS_ROWS: u64 = 128 << 10;

pub struct ClusterBatch<'a> {
    pub driver: &'a Driver<'a>,
    pub batch: SurveyedBatch,
}

impl LoadedBatch for ClusterBatch<'_> {
    fn size(&self) -> BatchSize {
        self.batch.size
    }

    fn outline(&self, work: Work) -> Result<Outline> {
        let tasks = self.batch.files.len().max(1) as u32;
        let spec = JobSpec {
            batch: self.batch.spec(),
            ..self.driver.spec(work, vec![(Stage::Outline, tasks)])?
        };
        let mut messages = Messages::default();
        messages.assign(Kind::BatchSplit, &self.batch.files, &[Stage::Outline])?;
        let result = self
            .driver
            .run_job("outlining the batch", &spec, messages)?;
        Outline::join(result.outlines, &work.key.order)
    }

    fn merge(
        self: Box<Self>,
        work: Work,
        targets: &ScanTargets,
        footers: &Footers,
    ) -> Result<Outcome> {
        let job = MergeJob {
            driver: self.driver,
            batch: &self.batch,
            work,
            plan: work.plan.merge().expect("only a merge has a batch"),
            targets,
            footers,
            splits: self.driver.split_files_for_merge(work),
        };
        let spec = job.spec()?;
        let result = self
            .driver
            .run_job("merging", &spec, job.messages(&spec)?)?;

        let mut files_read: BTreeSet<_> = targets.files.iter().copied().collect();
        files_read.extend(targets.rows.iter().map(|(block, _)| block.file));
        self.driver.outcome(work, result, files_read.len())
    }
}

struct MergeJob<'a> {
    driver: &'a Driver<'a>,
    batch: &'a SurveyedBatch,
    work: Work<'a>,
    plan: &'a MergePlan,
    targets: &'a ScanTargets,
    footers: &'a Footers,
    /// Of the stored files.
    splits: Splits,
}

impl MergeJob<'_> {
    fn spec(&self) -> Result<JobSpec> {
        let stored = self.work.stored;
        let stored_rows = rows_by_scope(stored, self.footers);
        let mut batch_keys = vec![0; stored_rows.len()];
        for (partition, rows) in &self.batch.keys {
            batch_keys[partition.scope.index()] += rows;
        }
        let scanners = self.scanners_to_broadcast_to(&batch_keys, &stored_rows);
        let matches_hashes = scanners.is_none();

        // Each key of the batch is a candidate, and mostly brings a stored one.
        let weight = |(keys, rows): (&u64, &u64)| 2 * keys + if matches_hashes { *rows } else { 0 };
        let weights: Vec<u64> = batch_keys.iter().zip(&stored_rows).map(weight).collect();
        let partitioner = self.driver.partitioner(&weights);

        let row_bytes = self
            .batch
            .bytes
            .div_ceil(self.batch.size.rows.max(1))
            .max(1);
        let mut rows_worth_a_file = stored.table.target_file_size() / 4 / row_bytes;
        if self.batch.files.len() <= FEW_WRITERS {
            rows_worth_a_file = rows_worth_a_file.min(FEW_WRITERS_ROWS);
        }
        // A bucket has one writer.
        if stored.table.description.is_bucketed() {
            rows_worth_a_file = u64::MAX;
        }
        let models = stored.listing.table_files(&self.footers.examples());
        let stages = self.stages(matches_hashes, partitioner.tasks);
        let batch = BatchSpec {
            scanners,
            // This numbers partitions, so it comes before the spec lists them.
            targets: self.insert_targets(self.driver.task_size.div_ceil(row_bytes))?,
            models: models.into_iter().cloned().collect(),
            rows_worth_a_file,
            ..self.batch.spec()
        };
        Ok(JobSpec {
            stored_splits: self.splits.clone(),
            partitioner,
            batch,
            ..self.driver.spec(self.work, stages)?
        })
    }

    fn stages(&self, matches_hashes: bool, resolvers: u32) -> Vec<(Stage, u32)> {
        let batch_readers = self.batch.files.len().max(1) as u32;
        let all_readers = batch_readers.max(self.splits.count());
        // Where the key index covers every file, no hash need go anywhere.
        let scans_files = !self.targets.files.is_empty();
        let is_partitioned = !self.work.stored.columns.partition().is_empty();
        let partial_rows_may_move =
            self.plan.options.partial && is_partitioned && self.splits.count() > 0;

        let mut stages = Vec::new();
        if scans_files && matches_hashes {
            stages.extend([(Stage::Hash, all_readers), (Stage::Match, resolvers)]);
        } else if scans_files {
            stages.push((Stage::Hash, batch_readers));
        }
        stages.extend([(Stage::Scan, all_readers), (Stage::Resolve, resolvers)]);
        // Only one of its tasks has work, but all pass the other stages' messages on.
        if !self.work.outline.key_changes.is_empty() {
            stages.push((Stage::Link, resolvers));
        }
        let routers = if self.lends_rows() {
            all_readers
        } else {
            batch_readers
        };
        stages.push((Stage::Route, routers));
        if partial_rows_may_move || self.work.plan.replays_keys() {
            stages.push((Stage::Assemble, all_readers));
        }
        stages.push((Stage::Write, all_readers));
        stages
    }

    /// Whether a row may take values from a stored row other than the one that it replaces.
    fn lends_rows(&self) -> bool {
        let Work { plan, outline, .. } = self.work;
        plan.keeps_missing_columns() && (plan.merges_versions() || !outline.key_changes.is_empty())
    }

    fn messages(&self, spec: &JobSpec) -> Result<Messages> {
        let in_job = |stages: &[Stage]| -> Vec<Stage> {
            stages
                .iter()
                .copied()
                .filter(|&stage| spec.width(stage).is_some())
                .collect()
        };
        let mut messages = Messages::default();
        let reading_batch = in_job(&[Stage::Hash, Stage::Scan, Stage::Route]);
        messages.assign(Kind::BatchSplit, &self.batch.files, &reading_batch)?;

        let mut reading_table = in_job(&[Stage::Scan, Stage::Assemble, Stage::Write]);
        if spec.width(Stage::Match).is_some() {
            reading_table.push(Stage::Hash);
        }
        if self.lends_rows() {
            reading_table.push(Stage::Route);
        }
        let splits = stored_splits(self.work.stored.listing, &self.splits, self.targets);
        messages.assign(Kind::StoredSplit, &splits, &reading_table)?;
        Ok(messages)
    }

    /// For each scope, the tasks that scan files of it, if each can get all the batch's hashes for
    /// its scopes. Then nothing is shuffled for a stored row, unless it matches.
    fn scanners_to_broadcast_to(
        &self,
        batch_keys: &[u64],
        stored_rows: &[u64],
    ) -> Option<Vec<Vec<u32>>> {
        if self.work.plan.dedupes_stored_rows() {
            return None;
        }
        let listing = self.work.stored.listing;
        let mut scanners = vec![Vec::new(); batch_keys.len()];
        let mut keys_by_task = vec![0u64; self.splits.count() as usize];
        for &file in &self.targets.files {
            let scope = listing.file(file).partition.scope.index();
            let (task, _) = self.splits.find_file(file);
            if scanners[scope].last() != Some(&task) {
                scanners[scope].push(task);
                keys_by_task[task as usize] += batch_keys[scope];
            }
        }

        // The index helps only a batch that is small enough.
        let is_indexed = !self.targets.rows.is_empty();
        let fits = keys_by_task
            .iter()
            .all(|&keys| keys <= self.driver.keys_per_task());
        let all_rows = self.batch.size.rows + stored_rows.iter().sum::<u64>();
        let pays = keys_by_task.iter().sum::<u64>() <= MATCHING_COST * all_rows;
        (is_indexed || fits && pays).then_some(scanners)
    }

    /// Where each partition's new rows go: to the task that has its last file, which can take small
    /// files in, and to as many more as their number needs.
    fn insert_targets(&self, rows_per_writer: u64) -> Result<BTreeMap<PartitionId, InsertTarget>> {
        let stored = self.work.stored;
        let files = stored.listing.group_by(|file| file.partition);
        let mut new_rows = self.batch.new_rows.clone();
        for partition in self.partitions_to_move_to(files.keys()) {
            new_rows.entry(partition).or_default();
        }

        // An update that moves a row within a bucketed partition makes a new row of it.
        if stored.table.description.is_bucketed() {
            for &partition in files.keys() {
                new_rows.entry(partition).or_default();
            }
        }

        let mut targets = BTreeMap::new();
        for (partition, rows) in new_rows {
            let files = files.get(&partition).map_or(&[][..], Vec::as_slice);
            let target = InsertTarget {
                end: PartitionEnd::find(stored, partition.id, files)?,
                first_writer: files
                    .last()
                    .map_or(partition.id.0, |&last| self.splits.find_file(last).0),
                writers: (rows / rows_per_writer + 1) as u32,
                bucket_writers: stored
                    .last_file_of_each_bucket(files)
                    .into_iter()
                    .map(|(bucket, last)| (bucket, self.splits.find_file(last).0))
                    .collect(),
            };
            targets.insert(partition.id, target);
        }
        Ok(targets)
    }

    /// The partitions that a row may move to when the batch gives some partition columns, and its
    /// stored row the others. Tasks cannot number partitions, so the driver does it beforehand.
    fn partitions_to_move_to<'p>(
        &self,
        stored: impl Iterator<Item = &'p Partition>,
    ) -> Vec<Partition> {
        let partitions = self.work.stored.partitions;
        let lacking = &self.plan.lacking_levels;
        // A version may be a copy of a stored one.
        let stored: Vec<Partition> = stored.copied().collect();
        let mut found = Vec::new();
        if self.work.plan.merges_versions() {
            found.clone_from(&stored);
        }
        if lacking.is_empty() {
            return found;
        }
        let mut kept_by_scope = HashMap::<ScopeId, BTreeSet<Values>>::new();
        for partition in stored {
            let values = partitions.values(partition.id);
            let kept = lacking.iter().map(|&level| values[level].clone()).collect();
            kept_by_scope
                .entry(partition.scope)
                .or_default()
                .insert(kept);
        }

        for partition in self.batch.new_rows.keys() {
            let mut values = partitions.values(partition.id);
            for kept in kept_by_scope.get(&partition.scope).into_iter().flatten() {
                for (&level, value) in lacking.iter().zip(kept) {
                    values[level].clone_from(value);
                }
                found.push(partitions.number(&values));
            }
        }
        found
    }
}
