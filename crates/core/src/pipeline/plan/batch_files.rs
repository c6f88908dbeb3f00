//! From a command's arguments to an opened batch.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use keepone_base::{Error, MemorySource, Result};
use keepone_batch::{Batch, Input, ReadOptions};
use keepone_options::{BatchFormat, BatchSource, Merge, MissingColumns, NullKeys};
use keepone_runtime::Runtime;
use keepone_store::path;
use keepone_table::columns::{position, same_name};
use keepone_table::partition_value::{is_date_in_another_spelling, is_iso_date, spell};
use keepone_table::{Description, Hint, OpenTable};
use keepone_values::Spelling;

use super::batch_paths::{expand, partitions_above, walk};
use super::expressions::Expressions;
use super::feed::feed_options;
use super::staging_table;
use crate::pipeline::plan::landing::{Intake, LandedFile, Receipt};

/// A remote file up to this size is fetched whole, once.
const SMALL_FILE: u64 = 16 << 20;

/// The files of a batch, in the order in which their rows compete.
#[derive(Default)]
pub struct BatchFiles {
    inputs: Vec<Input>,
    /// For each input, the `name=value` folders above the argument that named it.
    folders_above: Vec<Hint>,
    has_arrow_data: bool,
    /// For the files of a landing folder, which the commit is to record.
    pub receipt: Option<Receipt>,
    /// In a task of a cluster, the schema that the driver found for all the batch's files.
    settled: Option<SchemaRef>,
}

/// The first row of a batch, as it is written.
struct FirstRow {
    values: Hint,
    is_csv: bool,
}

impl BatchFiles {
    /// Finds the files of a merge's batches. A pipe is read to its end here, once, and before the
    /// table is locked. A typing error in an expression is refused before that.
    pub fn of_merge(runtime: &Runtime, merge: &Merge) -> Result<Self> {
        Expressions::parse(merge, SystemTime::now())?;
        let sources = merge.batches.iter().map(|batch| batch.rereadable());
        Self::find(runtime, merge, &sources.collect::<Result<Vec<_>>>()?)
    }

    pub fn find(runtime: &Runtime, merge: &Merge, sources: &[BatchSource]) -> Result<Self> {
        if sources.is_empty() {
            return Err(Error::refused(
                "merge needs a batch: a file, a folder, a glob, or - for standard input",
            ));
        }
        let is_other_format = merge
            .batch_format
            .is_some_and(|format| format != BatchFormat::Arrow);
        let mut files = Self::default();
        for source in sources {
            files.has_arrow_data |= matches!(source, BatchSource::Arrow(_));
            match source {
                BatchSource::Named(argument) => files.add_named(runtime, argument)?,
                BatchSource::Arrow(_) if is_other_format => {
                    return Err(Error::refused(
                        "--batch-format describes files: leave it out of a merge of Arrow data",
                    ));
                }
                BatchSource::Piped(bytes) | BatchSource::Arrow(bytes) => {
                    files.add(vec![Input::new(bytes.clone())], &Hint::new());
                }
            }
        }
        files.fetch_small(runtime)?;
        Ok(files)
    }

    /// The new files of a landing folder.
    pub fn of_intake(runtime: &Runtime, intake: &Intake) -> Result<Self> {
        let mut files = Self::unrecorded(&intake.files, &intake.partitions_above);
        files.receipt = Some(intake.receipt());
        files.fetch_small(runtime)?;
        Ok(files)
    }

    /// Some of them, for a look that commits nothing.
    pub fn unrecorded(landed: &[LandedFile], above: &Hint) -> Self {
        let input = |file: &LandedFile| Input {
            folder_values: file.folder_values.clone(),
            ..Input::new(file.open())
        };
        let mut files = Self::default();
        files.add(landed.iter().map(input).collect(), above);
        files
    }

    /// A task's share of them, which it reads in the schema that all of them have together.
    pub fn of_task(
        runtime: &Runtime,
        inputs: Vec<Input>,
        above: &Hint,
        schema: SchemaRef,
    ) -> Result<Self> {
        let mut files = Self {
            settled: Some(schema),
            ..Self::default()
        };
        files.add(inputs, above);
        files.fetch_small(runtime)?;
        Ok(files)
    }

    fn add_named(&mut self, runtime: &Runtime, argument: &str) -> Result<()> {
        if let Some(inputs) = staging_table::inputs(runtime, argument)? {
            self.add(inputs, &Hint::new());
            return Ok(());
        }
        for (location, stat) in expand(runtime, argument)? {
            let folder = if stat.is_folder {
                &location.path
            } else {
                path::parent(&location.path)
            };
            self.add(walk(runtime, &location, &stat)?, &partitions_above(folder));
        }
        Ok(())
    }

    fn add(&mut self, inputs: Vec<Input>, above: &Hint) {
        self.folders_above
            .extend(inputs.iter().map(|_| above.clone()));
        self.inputs.extend(inputs);
    }

    /// A file is read several times: for its format, its columns and then its rows. So small remote
    /// files are kept in memory, as far as a sixteenth of it goes.
    fn fetch_small(&mut self, runtime: &Runtime) -> Result<()> {
        let mut room = runtime.memory_limit as u64 / 16;
        let mut small: Vec<&mut Input> = Vec::new();
        for input in &mut self.inputs {
            let size = input.source.size();
            if input.source.is_remote() && size <= SMALL_FILE.min(room) {
                room -= size;
                small.push(input);
            }
        }
        let contents =
            runtime.map_waiting(&small, |input| input.source.read(0..input.source.size()))?;
        for (input, bytes) in small.into_iter().zip(contents) {
            input.source = MemorySource::shared(input.source.name(), bytes);
        }
        Ok(())
    }

    /// Whether any of them holds rows that a program gave.
    pub fn has_arrow_data(&self) -> bool {
        self.has_arrow_data
    }

    /// The paths or URLs of the files.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(|input| input.source.name())
    }

    /// `known` are the table's columns that the batch may have, in the order of a Hive text batch.
    /// `has_columns` says whether they include data columns, which a new table lacks.
    pub fn open(
        &self,
        table: &OpenTable,
        merge: &Merge,
        expressions: &Expressions,
        known: &[FieldRef],
        fixed: &[FieldRef],
        has_columns: bool,
    ) -> Result<Batch> {
        let mut options = read_options(merge, &table.description, known, has_columns);
        options.fixed_types = fixed.iter().map(|field| field.name().clone()).collect();
        options.settled.clone_from(&self.settled);
        options.feed = feed_options(merge, Some(expressions), &table.partition_columns);
        options.instants_lack_zone = table.instants_lack_zone();
        options.keys = expressions.key_sources(merge.rule.key_columns().unwrap_or_default());
        // The reader refuses keys that nearly match. These two kinds do not compete as they are read.
        options.keys.retain(|name| {
            let is_recomputed = expressions.derives(name) && position(known, name).is_some();
            !is_recomputed && !table.is_padded(name)
        });
        options.needs_one_of = columns_that_every_row_needs(table, merge, expressions);
        let known = self.with_dates_recognised(table, known, &options);
        let inputs = self.inputs_for(&known, self.inputs.len());
        let batch = Batch::open(&inputs, &options, &Schema::new(known))?;
        if let Some(name) = &merge.feed_table
            && batch.parts() == 0
            && !inputs.is_empty()
        {
            table.runtime.warn(format!(
                "the batch has no change of --feed-table {name}; if it should, check that name"
            ));
        }
        Ok(batch)
    }

    /// A spreadsheet's 24.03.2026 is the partition 2026-03-24, unless the folders are spelled so too.
    /// Gives `known`, with each such undeclared partition column as a date.
    fn with_dates_recognised(
        &self,
        table: &OpenTable,
        known: &[FieldRef],
        options: &ReadOptions,
    ) -> Vec<FieldRef> {
        let mut known = known.to_vec();
        let is_undeclared = |field: &FieldRef| field.data_type().is_null();
        if !known.iter().any(is_undeclared) || self.starts_with_parquet() {
            return known;
        }
        let Some(row) = self.peek(&known, options).filter(|row| row.is_csv) else {
            return known;
        };
        let folders = match &table.sample {
            Some(sample) => table.folders.levels(path::parent(&sample.file.path)),
            None => Hint::new(),
        };
        for field in known.iter_mut().filter(|field| is_undeclared(field)) {
            let is_odd_date = value_of(&row.values, field).is_some_and(is_date_in_another_spelling);
            if is_odd_date && value_of(&folders, field).is_none_or(is_iso_date) {
                *field = Arc::new(Field::new(field.name(), DataType::Date32, true));
            }
        }
        known
    }

    fn starts_with_parquet(&self) -> bool {
        let magic = self
            .inputs
            .first()
            .and_then(|input| input.source.read(0..4).ok());
        magic.is_some_and(|magic| magic == "PAR1")
    }

    /// The first row, to tell which partition the merge will read anyway.
    pub fn first_row(
        &self,
        merge: &Merge,
        description: &Description,
        first_partition_column: &str,
    ) -> Hint {
        let mut known = description.declared_columns();
        known.extend(description.partition_by.iter().cloned());
        if position(&known, first_partition_column).is_none() {
            known.push(Arc::new(Field::new(
                first_partition_column,
                DataType::Null,
                true,
            )));
        }
        let options = read_options(merge, description, &known, !description.schema.is_empty());
        self.peek(&known, &options)
            .map(|row| row.values)
            .unwrap_or_default()
    }

    /// `None` for a batch that has no row, or that cannot be read yet. Loading it will say why.
    fn peek(&self, known: &[FieldRef], options: &ReadOptions) -> Option<FirstRow> {
        self.try_peek(known, options).unwrap_or_else(|error| {
            tracing::debug!(%error, "going on without a look at the batch's first row");
            None
        })
    }

    fn try_peek(&self, known: &[FieldRef], options: &ReadOptions) -> Result<Option<FirstRow>> {
        let options = ReadOptions {
            skip_inference: true,
            ..options.clone()
        };
        let batch = Batch::open(
            &self.inputs_for(known, 1),
            &options,
            &Schema::new(known.to_vec()),
        )?;
        if batch.parts() == 0 {
            return Ok(None);
        }
        let rows = batch.read(0, 1)?.next().transpose()?;
        let Some(rows) = rows.filter(|rows| rows.num_rows() > 0) else {
            return Ok(None);
        };
        let columns = rows.schema_ref().fields().iter().zip(rows.columns());
        Ok(Some(FirstRow {
            values: columns
                .map(|(field, values)| (field.name().clone(), spell(values, 0)))
                .collect(),
            is_csv: batch.spelled_by_people(0),
        }))
    }

    /// The first `count` inputs. `staging/day=1/a.parquet` belongs to day 1, but a folder above it
    /// that names no `known` column means nothing.
    fn inputs_for(&self, known: &[FieldRef], count: usize) -> Vec<Input> {
        let complete = |(input, above): (&Input, &Hint)| {
            let above = above
                .iter()
                .filter(|(name, _)| position(known, name).is_some());
            Input {
                folder_values: above.chain(&input.folder_values).cloned().collect(),
                ..input.clone()
            }
        };
        self.inputs
            .iter()
            .zip(&self.folders_above)
            .take(count)
            .map(complete)
            .collect()
    }
}

/// The key columns of which a row needs one, if lacking all is sure to be its fault.
fn columns_that_every_row_needs(
    table: &OpenTable,
    merge: &Merge,
    expressions: &Expressions,
) -> Vec<String> {
    let mut key = merge.rule.key_columns().unwrap_or_default().to_vec();
    key.retain(|name| position(&table.partition_columns, name).is_none());
    let may_do_without = merge.rule.null_key_policy() != NullKeys::Refuse
        || expressions.drop_when.is_some()
        || key.iter().any(|name| expressions.derives(name));
    if may_do_without { Vec::new() } else { key }
}

fn value_of<'a>(values: &'a Hint, column: &Field) -> Option<&'a str> {
    let (_, value) = values
        .iter()
        .find(|(name, _)| same_name(name, column.name()))?;
    value.as_deref()
}

fn read_options(
    merge: &Merge,
    description: &Description,
    known: &[FieldRef],
    has_columns: bool,
) -> ReadOptions {
    let mut positional = Vec::new();
    if has_columns {
        positional.extend(known.iter().map(|field| field.name().clone()));
    }
    ReadOptions {
        format: merge.batch_format,
        columns: merge.batch_columns.clone(),
        delimiter: merge.batch_delimiter,
        escape: merge.batch_escape,
        null_marker: merge.batch_null.clone(),
        encoding: merge.batch_encoding.clone(),
        spelling: Spelling {
            date_order: merge.date_order,
            decimal_mark: merge.decimal_mark,
        },
        zone: description.time_zone(),
        text: description.text_options(),
        expected: merge.rule.named_columns(),
        positional,
        widen: merge.widen,
        add_columns: merge.add_columns,
        feed: feed_options(merge, None, &[]),
        keep_broken_rows: merge.rejects.is_some(),
        refuse_absent_keys: merge.partial,
        note_absent_keys: matches!(
            merge.missing_columns,
            Some(MissingColumns::Keep | MissingColumns::Refuse)
        ),
        ..ReadOptions::default()
    }
}
