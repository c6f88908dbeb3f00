//! The passes over a split of the batch that read only some of its columns.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::Schema;
use keepone_base::{Error, Result};
use keepone_batch::Input;
use keepone_options::{BatchSource, Merge};
use keepone_runtime::{RecordBuffer, ThreadBuffer};
use keepone_table::{ColumnId, ScopeId};

use super::worker::Worker;
use crate::exec::cluster::frame::{BatchSplit, FrameFile};
use crate::exec::cluster::message::{Kind, Stage, garbled};
use crate::exec::cluster::rejects::SentRejects;
use crate::exec::cluster::task_result::{BatchSurvey, SurveyedPartition, TaskResult};
use crate::pipeline::candidates::Candidates;
use crate::pipeline::index::IndexProbe;
use crate::pipeline::load::{Chunk, GivenPartition, Loader, Rejects};
use crate::pipeline::plan::{BatchFiles, BatchMapping, MergeRequest};
use crate::pipeline::scan::buckets::buckets_of_keys;

/// A split that names more partitions than this, beyond those that it may create, has keys in their place.
const MOST_STORED_PARTITIONS: usize = 1 << 20;

/// The columns that a pass over the batch needs.
#[derive(Clone, Copy)]
pub enum Needed {
    Partition,
    /// Those, and the key and order columns.
    Competing,
    All,
}

impl Worker<'_> {
    /// Opens a split of the batch. `work` gets the parts that are this task's.
    pub(super) fn with_batch<T>(
        &self,
        split: &BatchSplit,
        needed: Needed,
        work: impl FnOnce(&Loader, &[usize]) -> Result<T>,
    ) -> Result<T> {
        self.with_batch_keeping(None, split, needed, work)
    }

    /// Like [`Self::with_batch`], for the one pass that keeps the rows which are set aside.
    fn with_batch_keeping<T>(
        &self,
        rejects: Option<&Rejects>,
        split: &BatchSplit,
        needed: Needed,
        work: impl FnOnce(&Loader, &[usize]) -> Result<T>,
    ) -> Result<T> {
        let mut mapping = self.map_batch(split)?;
        if let Some(columns) = self.columns_for(needed) {
            mapping.read_only(&columns);
        }
        let edge = |slice: usize| mapping.batch.parts() * slice / split.slices;
        let parts = edge(split.slice)..edge(split.slice + 1);

        let mut loader = Loader::new(self.work, &mapping);
        let batch = &self.spec.batch;
        loader
            .assigner
            .repeat(&batch.partitions, &batch.refused_partitions);
        loader.rejects = rejects;
        // The survey comes before the parts are numbered, and makes no candidates.
        let first_part = self.spec.batch.splits.start(self.shuffle.index);
        loader.part_offset = first_part.saturating_sub(parts.start as u32);
        work(&loader, &parts.collect::<Vec<_>>())
    }

    /// The driver planned from the DataFrame's schema, and the split's files must map alike.
    fn map_batch(&self, split: &BatchSplit) -> Result<BatchMapping> {
        let plan = self
            .work
            .plan
            .merge()
            .ok_or_else(|| garbled("only a merge has a batch"))?;
        let files = self.open_files(split, &plan.options)?;
        let request = MergeRequest::as_of(
            self.work.plan.now,
            plan.options.clone(),
            &files,
            plan.is_delete_list,
        )?;
        BatchMapping::new(
            self.work.stored.table,
            &request,
            &plan.stored_columns.fields,
        )?
        .filter(|mapping| {
            mapping.columns == *self.work.stored.columns && mapping.given() == plan.given
        })
        .ok_or_else(|| Error::refused("the DataFrame's rows do not have the columns of its schema"))
    }

    fn open_files(&self, split: &BatchSplit, options: &Merge) -> Result<BatchFiles> {
        let runtime = self.runtime();
        let files = split.files.iter();
        let Some(landing) = &split.landing else {
            let sources = files.map(|file| file.open(runtime).map(BatchSource::Arrow));
            return BatchFiles::find(runtime, options, &sources.collect::<Result<Vec<_>>>()?);
        };
        let input = |file: &FrameFile| {
            Ok(Input {
                folder_values: file.folder_values.clone(),
                ..Input::new(file.open(runtime)?)
            })
        };
        let schema = Arc::new(Schema::new(landing.schema.fields.clone()));
        BatchFiles::of_task(
            runtime,
            files.map(input).collect::<Result<_>>()?,
            &landing.partitions_above,
            schema,
        )
    }

    /// `None` for all of them.
    fn columns_for(&self, needed: Needed) -> Option<Vec<ColumnId>> {
        // Any column may set a row aside, and every pass must leave out the same rows.
        if self.work.plan.merge()?.options.rejects.is_some() {
            return None;
        }
        let key = self.work.key;
        let mut columns: Vec<ColumnId> = self.work.stored.columns.partition_ids().collect();
        match needed {
            Needed::Partition => {}
            // A replay must know which values a row lacks, and a version's.
            Needed::Competing
                if self.work.plan.keeps_missing_columns() || key.versions.is_some() =>
            {
                return None;
            }
            Needed::Competing => columns.extend(key.columns.iter().chain(&key.order.columns)),
            Needed::All => return None,
        }
        Some(columns)
    }

    /// Reads what competes of this task's split of the batch, if it has one.
    fn each_chunk(&self, each: impl Fn(&Loader, Chunk) -> Result<()> + Sync) -> Result<()> {
        let Some(split) = self.shuffle.take_split(Kind::BatchSplit)? else {
            return Ok(());
        };
        self.with_batch(&split, Needed::Competing, |loader, parts| {
            self.runtime().map(parts, |&part| {
                loader.read(part, |chunk| each(loader, chunk))
            })?;
            Ok(())
        })
    }

    /// Finds the partitions of this task's split, and hashes its keys for the key index.
    pub(super) fn survey_batch(&self) -> Result<TaskResult> {
        let mut result = TaskResult::default();
        let Some(split) = self.shuffle.take_split::<BatchSplit>(Kind::BatchSplit)? else {
            return Ok(result);
        };
        let mut survey = BatchSurvey {
            split: self.shuffle.index,
            differs: !split.has_expected_columns(self.runtime()),
            ..BatchSurvey::default()
        };
        if !survey.differs {
            let probe = self.spec.batch.probe.clone().map(IndexProbe::new);
            let is_bucketed = self.work.stored.table.description.is_bucketed();
            let needed = if probe.is_some() || is_bucketed {
                Needed::Competing
            } else {
                Needed::Partition
            };
            let rejects = Rejects::default();
            self.with_batch_keeping(Some(&rejects), &split, needed, |loader, parts| {
                survey_parts(loader, parts, probe.as_ref(), &mut survey)
            })?;
            survey.rejects = SentRejects::send(self.work.stored.table, &rejects)?;
            survey.key_hashes = probe.and_then(IndexProbe::into_hashes);
        }
        result.surveys.push(survey);
        Ok(result)
    }

    /// Sends the batch's hashes to the tasks that match them, or else straight to those that scan.
    pub(super) fn hash_batch(&self) -> Result<()> {
        let Some(scanners) = &self.spec.batch.scanners else {
            let by_task =
                self.collect_hashes(|scope, hash| Some(self.spec.partitioner.task(scope, hash)))?;
            return self.send_for_matching(Kind::BatchHashes, &by_task);
        };

        let by_scope = self
            .collect_hashes(|scope, _| (!scanners[scope.index()].is_empty()).then_some(scope.0))?;
        let by_task = RecordBuffer::new(self.runtime());
        for scope in by_scope.keys() {
            for hashes in by_scope.take(scope).pieces() {
                let hashes = hashes?;
                for &task in &scanners[scope as usize] {
                    by_task.add(task, &hashes)?;
                }
            }
        }
        for task in by_task.keys() {
            let hashes = by_task.take(task).into_vec::<1>()?.into_flattened();
            self.send_hashes((Stage::Scan, Kind::Hashes), task, &hashes)?;
        }
        Ok(())
    }

    /// The hashes of the batch's keys, each under the number that `group_of` gives it, if any.
    fn collect_hashes(
        &self,
        group_of: impl Fn(ScopeId, u64) -> Option<u32> + Sync,
    ) -> Result<RecordBuffer<'_, u32, u64>> {
        let hashes = RecordBuffer::new(self.runtime());
        self.each_chunk(|loader, chunk| {
            let keys = loader.keys(&chunk)?;
            let mut of_chunk = ThreadBuffer::new(&hashes);
            for (&hash, partition) in keys.hashes.iter().zip(&keys.partitions) {
                if let Some(group) = group_of(partition.scope, hash) {
                    of_chunk.push(group, [hash])?;
                }
            }
            of_chunk.flush()
        })?;
        Ok(hashes)
    }

    pub(super) fn batch_candidates(&self) -> Result<Candidates<'_>> {
        let candidates = Candidates::new(self.runtime());
        self.each_chunk(|loader, chunk| {
            loader.add_candidates(&chunk, &loader.keys(&chunk)?, &candidates)
        })?;
        Ok(candidates)
    }
}

fn survey_parts(
    loader: &Loader,
    parts: &[usize],
    probe: Option<&IndexProbe>,
    survey: &mut BatchSurvey,
) -> Result<()> {
    let most = loader
        .options
        .max_new_partitions
        .saturating_add(MOST_STORED_PARTITIONS);
    let found = &mut survey.partitions;
    let mut index_of = HashMap::new();
    let mut survey_chunk = |chunk: Chunk| {
        if let Some(probe) = probe {
            probe.add(&loader.key_values(&chunk)?)?;
        }
        let indices = GivenPartition::of_each_row(
            loader.mapping,
            chunk.id,
            &chunk.mapped,
            |given, row| {
                if found.len() > most {
                    return Err(Error::refused(format_args!(
                        "the batch names more than {most} partitions, which usually means a wrong --partition-by; \
                     if it is right, raise --max-new-partitions"
                    )));
                }
                Ok(*index_of.entry(given).or_insert_with_key(|given| {
                    found.push(SurveyedPartition {
                        given: given.clone(),
                        live_rows: 0,
                        buckets: BTreeSet::new(),
                        example: loader.mapping.place(row),
                    });
                    found.len() - 1
                }))
            },
        )?;
        if loader.work.stored.table.description.is_bucketed() {
            let buckets = buckets_of_keys(loader.work, &loader.key_values(&chunk)?)?;
            for (&index, bucket) in indices.iter().zip(buckets.into_iter().flatten()) {
                found[index].buckets.insert(bucket);
            }
        }
        for index in indices {
            found[index].live_rows += 1;
        }
        Ok(())
    };
    for &part in parts {
        survey.rows += loader.read(part, &mut survey_chunk)?;
    }
    survey.parts = parts.len() as u32;
    Ok(())
}
