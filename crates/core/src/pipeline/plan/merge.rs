//! Planning a merge: from its options and the first look at its batch to a [`Plan`].

use std::sync::OnceLock;

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_options::MissingColumns;
use keepone_table::{FileId, OpenTable, Partition, Partitions, TableListing};
use serde_json::{Value, json};

use super::batch_files::BatchFiles;
use super::mapping::BatchMapping;
use super::request::MergeRequest;
use super::value::{Alignment, BoundPlan, MergePlan, Operation, Plan, Work};
use crate::pipeline::outline::Outline;
use crate::report::RowFates;

/// A merge's plan, with the opened batch that it was made from.
pub struct PlannedMerge<'t> {
    pub table: &'t OpenTable<'t>,
    pub request: &'t MergeRequest<'t>,
    pub files: &'t BatchFiles,
    pub mapping: BatchMapping,
    bound: BoundPlan,
    partitions: Partitions<'t>,
    nothing_listed: TableListing,
    /// How many scopes the batch has. Any that a listing brings later have higher ids.
    batch_scopes: OnceLock<usize>,
}

impl<'t> PlannedMerge<'t> {
    /// Plans the merge for a table whose files have `stored_columns`. `None` for an empty batch.
    pub fn new(
        table: &'t OpenTable<'t>,
        request: &'t MergeRequest<'t>,
        stored_columns: &[FieldRef],
    ) -> Result<Option<Self>> {
        let Some(mapping) = BatchMapping::new(table, request, stored_columns)? else {
            return Ok(None);
        };
        let columns = &mapping.columns;
        if columns.data().is_empty() {
            return Err(Error::refused(
                "every column is a partition column, which leaves nothing for the table's files",
            ));
        }
        let is_null = request.options.missing_columns == Some(MissingColumns::Null);
        let lacking = columns
            .partition_ids()
            .filter(|&column| !mapping.has(column) && !is_null);
        let operation = Operation::Merge(Box::new(MergePlan {
            options: request.options.clone(),
            stored_columns: stored_columns.into(),
            added_columns: mapping.added[..].into(),
            retyped_columns: mapping.retyped[..].into(),
            is_delete_list: request.is_delete_list,
            alignment: alignment(table, request, &mapping),
            given: mapping.given(),
            lacking_levels: lacking
                .filter_map(|column| columns.partition_level(column))
                .collect(),
        }));
        let bound = Plan::new(operation, columns, request.now).bind(table)?;
        Ok(Some(Self {
            table,
            partitions: bound
                .plan
                .operation
                .partitions(table, columns.partition())?,
            bound,
            mapping,
            request,
            files: request.files,
            nothing_listed: TableListing::default(),
            batch_scopes: OnceLock::new(),
        }))
    }

    /// The plan before any file is listed, which is all that loading the batch needs.
    pub fn work(&self) -> Work<'_> {
        self.work_on(&self.nothing_listed)
    }

    pub fn work_on<'a>(&'a self, listing: &'a TableListing) -> Work<'a> {
        self.bound.on(self.table, &self.partitions, listing)
    }

    /// From now on, [`Work`] has it.
    pub fn set_outline(&self, outline: Outline) {
        self.bound.outline.get_or_init(|| outline);
    }

    /// Whether a key in any partition may matter, and not only one in the batch's.
    fn reaches_all_keys(&self) -> bool {
        self.plan().options.delete_missing || self.work().looks_beyond_batch()
    }

    fn plan(&self) -> &MergePlan {
        self.bound.plan.merge().expect("this is a merge's plan")
    }

    /// Lists the partitions in which the batch's keys may be, which loading it has shown. A merge
    /// that deletes missing keys or changes columns lists all.
    pub fn list(&self) -> Result<TableListing> {
        self.batch_scopes.get_or_init(|| self.partitions.scopes());
        let aligns_by_itself = self.request.implies_alignment && self.mapping.changes_columns();
        let folders = if aligns_by_itself || !self.mapping.retyped.is_empty() {
            self.partitions.folders_of_whole_table()?
        } else if self.reaches_all_keys() || self.plan().reaches_all_files() {
            self.partitions.all_folders()?
        } else {
            self.partitions.reachable_folders()?
        };
        TableListing::list(self.table, &self.partitions, &folders)
    }

    /// Whether the keys of a listed partition matter.
    pub fn reaches(&self, partition: Partition) -> Result<bool> {
        let batch_scopes = self.batch_scopes.get().expect("the table was listed");
        let is_in_scope = self.reaches_all_keys() || partition.scope.index() < *batch_scopes;
        Ok(is_in_scope && self.partitions.is_selected(partition.id)?)
    }

    /// The counts that the history shows.
    pub fn summary(&self, fates: RowFates) -> Value {
        if self.plan().is_delete_list {
            json!({ "deleted": fates.removed_rows() })
        } else {
            json!(fates)
        }
    }

    /// The table's data columns, if these files have more of them or wider ones than the plan
    /// assumed. Otherwise the batch's columns are now known to have a place, or are refused.
    pub fn check_columns(
        &self,
        listing: &TableListing,
        examples: &[FileId],
    ) -> Result<Option<Vec<FieldRef>>> {
        let assumed = &self.plan().stored_columns.fields;
        let found =
            self.request
                .columns_with(self.table, assumed, &listing.table_files(examples))?;
        if found != *assumed {
            return Ok(Some(found));
        }
        self.mapping.require_no_extra_columns()?;
        Ok(None)
    }
}

fn alignment(table: &OpenTable, request: &MergeRequest, mapping: &BatchMapping) -> Alignment {
    if request.is_delete_list {
        Alignment::None
    } else if table.options.align || request.implies_alignment && mapping.changes_columns() {
        Alignment::AllFiles
    } else if request.implies_alignment {
        // No column changes, so this merge has no reason to list more than its batch reaches.
        Alignment::ScannedFiles
    } else {
        Alignment::None
    }
}
