//! The steps that a command takes by itself, each logged with its counts and its time.

use std::collections::HashSet;

use keepone_base::{Error, Result};
use keepone_table::{OpenTable, ScanContext, TableListing};
use serde_json::Value;
use tracing::info;

use super::rejecting;
use crate::exec::{Executor, LoadedBatch};
use crate::pipeline::commit::{self, Record};
use crate::pipeline::index::{Index, IndexProbe, Lookup};
use crate::pipeline::load::BatchSize;
use crate::pipeline::outcome::{Counts, Outcome};
use crate::pipeline::plan::{Footers, ListedTable, MergeRequest, Operation, PlannedMerge, Work};
use crate::pipeline::provenance::Provenance;
use crate::pipeline::scan::ScanTargets;
use crate::pipeline::scan::buckets;
use crate::pipeline::stopwatch::Stopwatch;
use crate::report::{FileReport, MergeReport, RowFates};

/// An index is advised after a scan of this many keys,
const LONG_SCAN: u64 = 100_000;
/// and of this many for each batch row.
const LONG_SCAN_PER_ROW: u64 = 100;

pub fn load<'a>(
    executor: &'a dyn Executor,
    plan: &'a PlannedMerge,
    probe: Option<&IndexProbe>,
) -> Result<(Box<dyn LoadedBatch + 'a>, BatchSize)> {
    let mut watch = Stopwatch::start();
    if let Some(window) = &plan.request.options.window {
        plan.work().stored.partitions.confine_to(window)?;
    }
    rejecting::begin(plan.table, plan.request)?;
    buckets::require_same_hash(plan.work())?;
    let batch = executor.load(plan, probe)?;
    let size = rejecting::count(plan.request, batch.size())?;
    let BatchSize {
        rows,
        dropped,
        rejected,
    } = size;
    info!(rows, dropped, rejected, time = ?watch.lap(), "load");
    plan.request.check_row_count(rows - dropped)?;
    Ok((batch, size))
}

pub fn list(list_files: impl FnOnce() -> Result<TableListing>) -> Result<TableListing> {
    let mut watch = Stopwatch::start();
    let listing = list_files()?;
    info!(folders = listing.folders.len(), files = listing.files.len(), time = ?watch.lap(), "list");
    Ok(listing)
}

/// What a merge will scan.
pub struct Chosen {
    pub targets: ScanTargets,
    /// Of the files to scan, and of enough others to show all the table's columns.
    pub footers: Footers,
    index_used: bool,
}

/// Asks the key index where the batch's keys are. Without its help, every listed file is scanned.
pub fn choose(
    executor: &dyn Executor,
    plan: &PlannedMerge,
    work: Work,
    index: Option<&mut Index>,
    probe: Option<IndexProbe>,
) -> Result<Chosen> {
    let mut watch = Stopwatch::start();
    let lookup = match index.zip(probe) {
        Some((index, probe)) => index.look_up(work.stored, probe)?,
        None => Lookup::NoHelp,
    };
    let index_used = matches!(lookup, Lookup::Found { .. });
    let (mut targets, mut files_to_open) = match lookup {
        Lookup::Found { targets, examples } => (targets, examples),
        Lookup::NoHelp => (ScanTargets::all_files(work.stored.listing), Vec::new()),
    };
    targets
        .files
        .retain(|&file| buckets::is_reached(work, file));
    files_to_open.extend(&targets.files);
    files_to_open.sort_unstable();
    let footers = executor.read_footers(work, &files_to_open)?;
    buckets::check_sample(work.stored, &files_to_open)?;
    // Where columns change, files are listed whose rows play no part.
    let mut reached = HashSet::new();
    for (file, listed) in work.stored.listing.iter() {
        if plan.reaches(listed.partition)? {
            reached.insert(file);
        }
    }
    targets.files.retain(|file| reached.contains(file));
    targets
        .rows
        .retain(|(block, _)| reached.contains(&block.file));

    let files = targets.files.len();
    info!(index_used, files, indexed_blocks = targets.rows.len(), time = ?watch.lap(), "choose");
    Ok(Chosen {
        targets,
        footers,
        index_used,
    })
}

impl Chosen {
    /// The report of a merge, but for its files.
    pub fn report(
        &self,
        work: Work,
        size: BatchSize,
        counts: &Counts,
        has_index: bool,
    ) -> MergeReport {
        let rows = RowFates {
            dropped: size.dropped,
            rejected: size.rejected,
            ..counts.final_fates()
        };
        assert_eq!(
            rows.batch_rows(),
            size.rows,
            "each batch row has exactly one fate"
        );

        let keys_scanned = counts.scanned.all_rows();
        let is_long_scan =
            keys_scanned >= LONG_SCAN.max(size.rows.saturating_mul(LONG_SCAN_PER_ROW));
        let index_would_help = !work.plan.needs_all_stored_keys()
            && !work.key.whole_row
            && Index::of_key(work).is_ok();
        MergeReport {
            batch_rows: size.rows,
            rows,
            rows_awaiting_values: counts.resolved.remarks.rows_awaiting_values,
            keys_scanned,
            index_used: self.index_used,
            index_advised: is_long_scan && !has_index && index_would_help,
            files: FileReport::default(),
        }
    }
}

/// For a command without a batch: lists all selected partitions, and plans on the columns that
/// their files have.
pub fn list_and_plan<'t>(
    executor: &dyn Executor,
    table: &'t OpenTable<'t>,
    operation: Operation,
) -> Result<(ListedTable<'t>, Footers)> {
    let mut watch = Stopwatch::start();
    let listed = ListedTable::list(table, &operation)?;
    let files = listed.work().stored.listing.ids();
    info!(files = files.len(), time = ?watch.lap(), "list");

    let footers = executor.read_footers(listed.work(), &files)?;
    let planned = listed.plan(operation, &footers)?;
    buckets::check_sample(planned.work().stored, &files)?;
    info!(columns = planned.work().stored.columns.fields.len(), time = ?watch.lap(), "plan");
    Ok((planned, footers))
}

/// `summary` holds the counts that the history will show, beside the files of a `merge`.
pub fn commit(
    work: Work,
    outcome: Outcome,
    summary: Value,
    merge: Option<&MergeRequest>,
    index: Option<Index>,
) -> Result<FileReport> {
    let mut watch = Stopwatch::start();
    check_removed(work.stored, outcome.counts.removed_rows())?;
    let batch_files = merge.into_iter().flat_map(|merge| merge.files.names());
    let provenance = Provenance::new(work.stored.table, &work.plan.operation, batch_files)?;
    let mut record = Record {
        operation: work.plan.operation.name(),
        summary,
        provenance,
        state_files: Default::default(),
    };
    if let Some(merge) = merge {
        record.state_files = rejecting::secure_batch(work.stored.table, merge)?;
        if merge.files.receipt.is_some() {
            record.operation = "ingest";
        }
    }
    let report = commit::commit(work, outcome, record, index)?;
    let FileReport {
        commit,
        files_added,
        files_removed,
        bytes_written,
        ..
    } = report;
    info!(commit, files_added, files_removed, bytes_written, time = ?watch.lap(), "commit");
    Ok(report)
}

/// `--max-removed`: a wrong key or a cut export shows as far more removed rows than usual.
fn check_removed(stored: ScanContext, removed: u64) -> Result<()> {
    let Some(limit) = stored.table.options.max_removed else {
        return Ok(());
    };
    let mut share = String::new();
    let is_exceeded = limit.is_exceeded(removed, || {
        let blocks = stored.blocks(&stored.listing.ids())?;
        let counts = stored
            .runtime()
            .map(&blocks, |&(id, _)| stored.open_block(id)?.block.row_count())?;
        let rows: u64 = counts.into_iter().map(u64::from).sum();
        share = format!(" (the partitions that it reads have {rows})");
        Ok::<_, Error>(rows)
    })?;
    if !is_exceeded {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "this run would remove {removed} of the stored rows{share}, and --max-removed allows {limit}; \
         if the rule and the batch are right, give --max-removed {removed}"
    )))
}
