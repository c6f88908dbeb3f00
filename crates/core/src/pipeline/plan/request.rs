//! What a merge is asked to do, before the table's columns are known.

use std::time::SystemTime;

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_commit::TableFile;
use keepone_options::{Merge, MissingColumns};
use keepone_table::{Description, Hint, OpenTable};
use keepone_values::same_name;

use super::batch_files::BatchFiles;
use super::expressions::Expressions;
use crate::pinned::Pinned;
use crate::pipeline::load::Rejects;
use crate::report::MergeReport;
use crate::table::Table;

/// A merge's options with the pinned ones filled in, its expressions parsed and its files found.
pub struct MergeRequest<'a> {
    pub options: Merge,
    pub now: SystemTime,
    pub expressions: Expressions,
    pub files: &'a BatchFiles,
    /// Whether every batch row deletes its key, and its other columns do not count.
    pub is_delete_list: bool,
    /// Whether `--add-columns` is pinned, so that files are kept alike without `--align`.
    pub implies_alignment: bool,
    /// What the last reading of the batch has set aside.
    pub rejects: Rejects,
}

impl<'a> MergeRequest<'a> {
    pub fn new(
        table: &Table,
        given: &Merge,
        pinned: &Pinned,
        files: &'a BatchFiles,
    ) -> Result<Self> {
        let mut options = pinned.merge(table, given)?.with_implied();
        // A pinned format is about files, and a program's rows are none.
        if files.has_arrow_data() {
            options.batch_format = given.batch_format;
        }
        Ok(Self {
            implies_alignment: pinned.settings.has("add_columns"),
            ..Self::as_of(SystemTime::now(), options, files, false)?
        })
    }

    /// For the list of a `delete`. It is no batch of the table's feed, so no setting applies.
    pub fn of_delete_list(options: Merge, files: &'a BatchFiles) -> Result<Self> {
        Self::as_of(SystemTime::now(), options, files, true)
    }

    /// For options that are settled already, as those of a plan are.
    pub fn as_of(
        now: SystemTime,
        options: Merge,
        files: &'a BatchFiles,
        is_delete_list: bool,
    ) -> Result<Self> {
        check_options(&options)?;
        if options.max_rejects.is_some() && options.rejects.is_none() {
            return Err(Error::refused(
                "--max-rejects needs --rejects, with a folder for the rows that are set aside",
            ));
        }
        Ok(Self {
            expressions: Expressions::parse(&options, now)?,
            options,
            now,
            files,
            is_delete_list,
            implies_alignment: false,
            rejects: Rejects::default(),
        })
    }

    /// The batch's first row, to tell which partition the merge will read anyway.
    pub fn first_row(&self, description: &Description, first_partition_column: &str) -> Hint {
        self.files
            .first_row(&self.options, description, first_partition_column)
    }

    /// Whether a batch column of this name is read and never stored.
    pub fn ignores(&self, column: &str) -> bool {
        if self.is_delete_list {
            return !self.is_in_key(column);
        }
        self.options
            .ignore_columns
            .iter()
            .any(|name| same_name(name, column))
    }

    fn is_in_key(&self, column: &str) -> bool {
        let key = self.options.rule.key_columns().unwrap_or_default();
        key.iter().any(|name| same_name(name, column))
    }

    /// Data columns that hold the values of the `known` ones and of these files. A delete reads only
    /// its key, so the other columns may differ between files.
    pub fn columns_with(
        &self,
        table: &OpenTable,
        known: &[FieldRef],
        files: &[&TableFile],
    ) -> Result<Vec<FieldRef>> {
        let matters = |column: &str| !self.is_delete_list || self.is_in_key(column);
        Ok(table.widen_for(known, files, &matters)?.columns)
    }

    /// Refuses an export without rows, which would delete all.
    pub fn check_row_count(&self, live_rows: u64) -> Result<()> {
        if self.options.delete_missing && live_rows == 0 {
            return Err(Error::refused(
                "the batch has no rows, so --delete-missing would delete every stored one; \
                 if the export is not broken, use `keepone delete`",
            ));
        }
        Ok(())
    }

    /// Refuses an export whose rows are all deletes, which is as good as none.
    pub fn check_rows_left(&self, report: &MergeReport) -> Result<()> {
        let removed = report.rows.removed_rows();
        let leaves_none = removed == report.keys_scanned && report.rows.inserted == 0;
        if self.options.delete_missing && removed > 0 && leaves_none {
            return Err(Error::refused(
                "the batch has nothing but deletes, so --delete-missing would delete every stored row; \
                 if that is meant, use `keepone delete`",
            ));
        }
        Ok(())
    }
}

/// Refuses options that contradict each other.
pub fn check_options(merge: &Merge) -> Result<()> {
    merge.rule.require_consistent()?;
    if merge.feed_table.is_some() && merge.rule.feed_kind().is_none() {
        return Err(Error::refused("--feed-table needs --feed"));
    }
    if merge.remember_deletes.is_some() && merge.rule.order_columns().is_empty() {
        return Err(Error::refused(
            "--remember-deletes needs --latest-by or --earliest-by, to tell a late row from a new one",
        ));
    }
    if merge.rule.feed_kind().is_some() && merge.delete_missing {
        return Err(Error::refused(
            "a feed is no full export, so --delete-missing would delete every key that did not change; leave it out",
        ));
    }
    if merge.window.is_some() && merge.delete_missing {
        return Err(Error::refused(
            "give --window or --delete-missing, not both; --partitions confines an export to a part of the table",
        ));
    }
    if merge.window.is_some() && merge.rule.end_column().is_some() {
        return Err(Error::refused(
            "--scd2 needs all versions of a key, wherever they are; leave --window out",
        ));
    }
    if merge.partial && merge.missing_columns.is_some() {
        return Err(Error::refused(
            "give --partial or --missing-columns, not both",
        ));
    }
    let keeps_values = merge.partial || merge.missing_columns == Some(MissingColumns::Keep);
    if keeps_values && merge.rule.is_whole_row() {
        let option = if merge.partial {
            "--partial"
        } else {
            "--missing-columns keep"
        };
        return Err(Error::refused(format_args!(
            "{option} needs --key: with --whole-row, every column is a part of the key"
        )));
    }
    Ok(())
}
