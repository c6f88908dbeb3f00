//! The DataFrame as files, divided among tasks, and the partitions that its rows belong to.

use std::collections::{BTreeMap, HashMap, HashSet};

use keepone_base::{Error, Result, lock};
use keepone_table::{ColumnId, OpenTable, Partition};

use super::jobs::{Driver, Messages};
use crate::exec::cluster::frame::{BatchSplit, Frame, FrameFile, FrameSpec, Landing};
use crate::exec::cluster::job_spec::{BatchSpec, Splits};
use crate::exec::cluster::message::{Kind, Stage, from_json, to_json};
use crate::exec::cluster::task_result::BatchSurvey;
use crate::pipeline::index::IndexProbe;
use crate::pipeline::load::{BatchSize, GivenPartition, Loader};
use crate::pipeline::plan::{Fields, PlannedMerge, Work};

/// A task holds its split of the batch decoded, so that is smaller than a split of the table.
const SPLITS_PER_TASK_SIZE: u64 = 8;
/// The DataFrame is written in files of a part of a split, so that splits come out even.
const FILES_PER_SPLIT: u64 = 4;

/// What the driver knows of a batch. Its rows stay with the tasks.
#[derive(Default)]
pub struct SurveyedBatch {
    pub files: Vec<BatchSplit>,
    pub bytes: u64,
    pub size: BatchSize,
    /// Of the batch's parts.
    pub splits: Splits,
    pub partitions: Vec<(GivenPartition, Partition)>,
    /// Those whose rows are set aside, each with the reason.
    pub refused_partitions: Vec<(GivenPartition, Error)>,
    /// The live rows of each partition, deletes too.
    pub keys: BTreeMap<Partition, u64>,
    /// Those that may be written.
    pub new_rows: BTreeMap<Partition, u64>,
}

impl Driver<'_> {
    /// Has tasks look through the batch, then numbers its partitions as a local load would.
    pub(super) fn survey_batch(
        &self,
        merge: &PlannedMerge,
        probe: Option<&IndexProbe>,
    ) -> Result<SurveyedBatch> {
        let work = merge.work();
        let changed = || Error::storage("the DataFrame's files changed");
        let (mut batch, mut surveys) = self.first_survey(merge, probe)?.ok_or_else(changed)?;

        // Only the driver can judge a partition, and only the tasks can set its rows aside.
        let loader = Loader::new(work, &merge.mapping);
        batch.refused_partitions = refused_partitions(&loader, &surveys)?;
        if !batch.refused_partitions.is_empty() {
            surveys = self.survey_job(work, &batch, probe)?.ok_or_else(changed)?;
        }
        for survey in &surveys {
            if let Some(sent) = &survey.rejects {
                sent.receive(merge.table.runtime, survey.split, &merge.request.rejects)?;
            }
        }
        batch.take_in(&loader, surveys, probe)?;
        Ok(batch)
    }

    /// Of a landing folder's files, or else the DataFrame's own, or else those that it is written to.
    fn first_survey(
        &self,
        merge: &PlannedMerge,
        probe: Option<&IndexProbe>,
    ) -> Result<Option<(SurveyedBatch, Vec<BatchSurvey>)>> {
        let survey = |batch: SurveyedBatch| -> Result<_> {
            let surveys = self.survey_job(merge.work(), &batch, probe)?;
            Ok(surveys.map(|surveys| (batch, surveys)))
        };
        if let Some(receipt) = &merge.files.receipt {
            let files = receipt.files.iter().map(FrameFile::landed).collect();
            let landing = Landing {
                schema: merge.mapping.batch.schema().fields()[..].into(),
                partitions_above: receipt.partitions_above.clone(),
            };
            return survey(self.divide(files, None, Some(landing)));
        }

        let frame = self
            .frame
            .ok_or_else(|| Error::refused("merge needs a DataFrame"))?;
        if let Some(files) = own_files(merge.table, frame)? {
            let expected = frame.schema.fields()[..].into();
            if let Some(surveyed) = survey(self.divide(files, Some(expected), None))? {
                return Ok(Some(surveyed));
            }
        }
        survey(self.divide(self.write_frame(merge.table)?, None, None))
    }

    /// Computes the DataFrame into the staging folder, once for each such folder.
    fn write_frame(&self, table: &OpenTable) -> Result<Vec<FrameFile>> {
        let stem = table.session.stager()?.scratch("batch");
        let folder = stem.parent().to_string();
        let mut written = lock(&self.written_frame);
        if let Some((_, files)) = written.as_ref().filter(|(earlier, _)| *earlier == folder) {
            return Ok(files.clone());
        }

        // So that the commit looks for files that other processes left.
        table.session.share(table.options.retain)?;
        let spec = FrameSpec {
            resources: self.resources.clone(),
            stem: stem.to_string(),
            file_size: self.task_size / SPLITS_PER_TASK_SIZE / FILES_PER_SPLIT,
        };
        let mut files = Vec::new();
        for of_partition in self.cluster.write_frame(to_json(&spec)?)? {
            files.extend(from_json::<Vec<FrameFile>>(&of_partition)?);
        }
        *written = Some((folder, files.clone()));
        Ok(files)
    }

    /// Splits of about equal size. Files that keepone wrote are small, and only others are sliced.
    fn divide(
        &self,
        files: Vec<FrameFile>,
        expected: Option<Fields>,
        landing: Option<Landing>,
    ) -> SurveyedBatch {
        let bytes: u64 = files.iter().map(|file| file.stat.size).sum();
        let largest_split = self.task_size.div_ceil(SPLITS_PER_TASK_SIZE);
        let count = bytes
            .div_ceil(largest_split)
            .max(1)
            .next_multiple_of(self.slots());
        let split_size = bytes.div_ceil(count).max(1);

        let mut splits: Vec<BatchSplit> = Vec::new();
        let mut bytes_before = 0;
        // The ideal number of the last split, while it may take more files.
        let mut open = None;
        for file in files {
            let size = file.stat.size;
            let slices = if expected.is_some() || landing.is_some() {
                ((size + split_size / 2) / split_size).max(1) as usize
            } else {
                1
            };
            let ideal = (slices == 1).then_some((bytes_before + size / 2) / split_size);
            match splits.last_mut() {
                Some(last) if ideal.is_some() && ideal == open => last.files.push(file),
                _ => splits.extend((0..slices).map(|slice| BatchSplit {
                    files: vec![file.clone()],
                    slice,
                    slices,
                    expected: expected.clone(),
                    landing: landing.clone(),
                })),
            }
            bytes_before += size;
            open = ideal;
        }
        SurveyedBatch {
            files: splits,
            bytes,
            ..SurveyedBatch::default()
        }
    }

    /// `None` if the files turn out not to be what the DataFrame shows.
    fn survey_job(
        &self,
        work: Work,
        batch: &SurveyedBatch,
        probe: Option<&IndexProbe>,
    ) -> Result<Option<Vec<BatchSurvey>>> {
        let tasks = batch.files.len().max(1);
        let mut spec = self.spec(work, vec![(Stage::Survey, tasks as u32)])?;
        spec.batch.probe = probe.map(|probe| probe.spec.for_one_of(tasks));
        spec.batch
            .refused_partitions
            .clone_from(&batch.refused_partitions);
        let mut messages = Messages::default();
        messages.assign(Kind::BatchSplit, &batch.files, &[Stage::Survey])?;

        let mut surveys = self
            .run_job("finding the batch's partitions", &spec, messages)?
            .surveys;
        if surveys.iter().any(|survey| survey.differs) {
            return Ok(None);
        }
        surveys.sort_by_key(|survey| survey.split);
        Ok(Some(surveys))
    }
}

/// The files that the DataFrame reads, unless it does more, or they are out of keepone's reach.
fn own_files(table: &OpenTable, frame: &Frame) -> Result<Option<Vec<FrameFile>>> {
    let Some(urls) = &frame.parquet_files else {
        return Ok(None);
    };
    let found = table
        .runtime
        .map_waiting(urls, |url| Ok(FrameFile::find(table.runtime, url)))?;
    Ok(found.into_iter().collect())
}

/// The table's columns that no file of the batch has.
fn lacking_columns(loader: &Loader) -> Vec<ColumnId> {
    let mapping = loader.mapping;
    mapping
        .columns
        .ids()
        .filter(|&column| !mapping.has(column))
        .collect()
}

/// Under `--rejects`, the partitions that the tasks found and that the merge may not write.
fn refused_partitions(
    loader: &Loader,
    surveys: &[BatchSurvey],
) -> Result<Vec<(GivenPartition, Error)>> {
    let mut refused = HashMap::new();
    if loader.options.rejects.is_some() {
        let lacking = lacking_columns(loader);
        for found in surveys.iter().flat_map(|survey| &survey.partitions) {
            if let Some(fault) = loader.assigner.fault_of(&found.given, &lacking)? {
                refused.insert(found.given.clone(), fault);
            }
        }
    }
    Ok(refused.into_iter().collect())
}

impl SurveyedBatch {
    /// What a task must know to read its split again.
    pub fn spec(&self) -> BatchSpec {
        BatchSpec {
            partitions: self.partitions.clone(),
            refused_partitions: self.refused_partitions.clone(),
            splits: self.splits.clone(),
            ..BatchSpec::default()
        }
    }

    /// Numbers the partitions that the tasks found, and refuses those that a local merge would.
    fn take_in(
        &mut self,
        loader: &Loader,
        surveys: Vec<BatchSurvey>,
        probe: Option<&IndexProbe>,
    ) -> Result<()> {
        let lacking = lacking_columns(loader);
        let mut seen = HashSet::new();
        let mut parts = 0;
        for survey in surveys {
            self.splits.starts.push(parts);
            parts += survey.parts;
            self.size.rows += survey.rows;
            if let Some(probe) = probe {
                probe.add_hashes(survey.key_hashes);
            }
            for found in survey.partitions {
                let partition = loader
                    .assigner
                    .find(found.given.clone(), &lacking)
                    .map_err(|error| error.at_place(&found.example))?;
                let buckets = found
                    .buckets
                    .iter()
                    .map(|&bucket| (partition.scope, bucket));
                loader.work.stored.partitions.reach_buckets(buckets);
                *self.keys.entry(partition).or_default() += found.live_rows;
                if !found.given.is_delete {
                    *self.new_rows.entry(partition).or_default() += found.live_rows;
                }
                if seen.insert(found.given.clone()) {
                    self.partitions.push((found.given, partition));
                }
            }
        }
        self.size.dropped = self.size.rows - self.keys.values().sum::<u64>();
        Ok(())
    }
}
