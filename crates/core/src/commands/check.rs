//! `check`: a dedupe that counts what it would remove, and writes nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keepone_base::Result;
use keepone_commit::Access;
use keepone_options::Rule;
use keepone_table::{ColumnId, FileId, OpenTable, Position, ReadFor, ScanContext};
use keepone_values::hive_text;

use super::{retry, steps};
use crate::exec::{Executor, Local};
use crate::pinned::Pinned;
use crate::pipeline::commit::confirm;
use crate::pipeline::outcome::Counts;
use crate::pipeline::plan::Operation;
use crate::pipeline::write::small_neighbours;
use crate::report::{CheckReport, PartitionCheck, SampleKey};
use crate::table::Table;

impl Table {
    /// Counts duplicates. Writes nothing.
    pub fn check(&self, rule: &Rule) -> Result<CheckReport> {
        self.check_with(rule, &Local)
    }

    #[doc(hidden)]
    pub fn check_with(&self, rule: &Rule, executor: &dyn Executor) -> Result<CheckReport> {
        retry::on_existing(self, Access::Read, |runtime, options, opened| {
            let table = OpenTable::existing(runtime, options, opened)?;
            let rule = &Pinned::of(&table.session)?.rule_to_try(rule)?;
            let operation = Operation::Check(rule.clone());
            let (planned, footers) = steps::list_and_plan(executor, &table, operation)?;
            let work = planned.work();

            let outcome = executor.run(work, &footers)?;

            let report = report(work.stored, &rule.among_stored_rows(), &outcome.counts)?;
            confirm(work.stored)?;
            Ok(report)
        })
    }
}

fn report(stored: ScanContext, rule: &Rule, counts: &Counts) -> Result<CheckReport> {
    let duplicates = &counts.resolved.duplicates;
    let mut samples = Vec::new();
    for &(Reverse(copies), position) in &duplicates.samples {
        let key = read_key(stored, rule, position)?;
        samples.push(SampleKey { key, copies });
    }
    let mut traffic = stored.runtime().storage.traffic();
    traffic += counts.remote_reads.traffic;
    Ok(CheckReport {
        rows: counts.scanned.all_rows(),
        duplicate_keys: duplicates.keys,
        surplus_rows: duplicates.surplus.values().sum(),
        exact_copies: counts.likeness.exact_copies,
        keys_with_differing_copies: counts.likeness.keys_that_differ,
        rows_without_key: counts.scanned.keyless,
        files: stored.listing.files.len() as u64,
        small_files: small_neighbours(stored)
            .iter()
            .map(|run| run.len() as u64)
            .sum(),
        partitions: partitions_with_duplicates(stored, counts),
        samples,
        bytes_read: stored.table.files.bytes_read() + counts.remote_reads.bytes,
        traffic,
    })
}

/// The worst first.
fn partitions_with_duplicates(stored: ScanContext, counts: &Counts) -> Vec<PartitionCheck> {
    let mut partitions = Vec::new();
    for (folder, files) in stored.listing.group_by(|file| &file.folder) {
        let sum = |by_file: &BTreeMap<FileId, u64>| {
            files.iter().filter_map(|file| by_file.get(file)).sum()
        };
        partitions.push(PartitionCheck {
            partition: folder.clone(),
            rows: sum(&counts.scanned.rows),
            surplus_rows: sum(&counts.resolved.duplicates.surplus),
        });
    }
    partitions.retain(|partition| partition.surplus_rows > 0);
    partitions.sort_by_key(|partition| Reverse(partition.surplus_rows));
    partitions
}

/// Each key column of one row, with its value as text.
fn read_key(
    stored: ScanContext,
    rule: &Rule,
    at: Position,
) -> Result<Vec<(String, Option<String>)>> {
    let columns: Vec<ColumnId> = match rule.key_columns() {
        Some(names) => stored.columns.resolve_all("--key", names)?,
        None => stored.columns.ids().collect(),
    };
    let mut key = Vec::new();
    stored.open_block(at.block)?.read_picked(
        &columns,
        &[at.row],
        ReadFor::Comparing,
        |row, _| {
            for (&column, values) in columns.iter().zip(row.columns()) {
                key.push((stored.columns[column].name().clone(), hive_text(values, 0)));
            }
            Ok(())
        },
    )?;
    Ok(key)
}
