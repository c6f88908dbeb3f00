//! One command as data, and what it gives back.

use keepone_core::{
    Batch, CheckReport, Commit, Dedupe, DedupeReport, Delete, DeleteReport, DescribeReport,
    FileReport, IndexReport, Ingest, IngestReport, Merge, MergeReport, RecoverReport, Result, Rule,
    Script, Set, SetReport, Sql, Table, UndoReport, VacuumReport,
};
use serde::Serialize;

pub struct Request {
    pub table: Table,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Merge(Merge),
    Ingest(Ingest),
    Set(Set),
    Describe,
    Delete(Delete),
    Dedupe(Dedupe),
    Check(Rule),
    Compact,
    Index(Vec<String>),
    DropIndex,
    History,
    Undo(Option<u64>),
    Vacuum,
    Recover,
    Sql(Sql),
}

/// Serialised, this is `--json`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Report {
    Merge(MergeReport),
    Ingest(IngestReport),
    Set(SetReport),
    Describe(Box<DescribeReport>),
    Delete(DeleteReport),
    Dedupe(DedupeReport),
    Check(CheckReport),
    Compact(FileReport),
    Index(IndexReport),
    IndexDropped(IndexReport),
    History { commits: Vec<Commit> },
    Undo(UndoReport),
    Vacuum(VacuumReport),
    Recover(RecoverReport),
    Sql(Script),
}

impl Action {
    /// Whether it may change the table or its state.
    pub fn writes(&self) -> bool {
        !matches!(
            self,
            Self::Check(_) | Self::Describe | Self::History | Self::Sql(_)
        )
    }

    /// The batches that it reads, which a program may replace with rows that it holds in memory.
    pub fn batches_mut(&mut self) -> &mut [Batch] {
        match self {
            Self::Merge(merge) => &mut merge.batches,
            Self::Delete(delete) => &mut delete.matching,
            _ => &mut [],
        }
    }

    pub fn run(&self, table: &Table) -> Result<Report> {
        Ok(match self {
            Self::Merge(merge) => Report::Merge(table.merge(merge)?),
            Self::Ingest(ingest) => Report::Ingest(table.ingest(ingest)?),
            Self::Set(set) => Report::Set(table.set(set)?),
            Self::Describe => Report::Describe(Box::new(table.describe()?)),
            Self::Delete(delete) => Report::Delete(table.delete(delete)?),
            Self::Dedupe(dedupe) => Report::Dedupe(table.dedupe(dedupe)?),
            Self::Check(rule) => Report::Check(table.check(rule)?),
            Self::Compact => Report::Compact(table.compact()?),
            Self::Index(key) => Report::Index(table.index(key)?),
            Self::DropIndex => Report::IndexDropped(table.drop_index()?),
            Self::History => Report::History {
                commits: table.history()?,
            },
            Self::Undo(only) => Report::Undo(table.undo(*only)?),
            Self::Vacuum => Report::Vacuum(table.vacuum()?),
            Self::Recover => Report::Recover(table.recover()?),
            Self::Sql(sql) => Report::Sql(table.sql(sql)?),
        })
    }
}

impl Report {
    /// What the user should know, though the command succeeded.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Merge(MergeReport { files, .. })
            | Self::Delete(DeleteReport { files, .. })
            | Self::Dedupe(DedupeReport { files, .. })
            | Self::Compact(files) => &files.warnings,
            Self::Ingest(ingest) => &ingest.merge.files.warnings,
            Self::Set(set) => &set.warnings,
            Self::Describe(describe) => &describe.warnings,
            Self::Undo(undo) => &undo.warnings,
            _ => &[],
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("reports are plain data")
    }
}
