//! Reports as people read them.

mod check;
mod describe;
mod ingest;
mod log;
mod words;

use std::ffi::OsString;

use keepone_base::shell_word;
use keepone_core::{
    DedupeReport, DeleteReport, FileReport, IndexReport, Merge, MergeReport, Table, Traffic,
};
use keepone_options::syntax::column_list;

pub use ingest::ingest_line;
use words::{count, dry_run_note, number, size};

use crate::request::{Action, Report, Request};

/// `typed` is the command line, which some advice repeats.
pub fn summary(report: &Report, request: &Request, typed: &[OsString]) -> String {
    match (report, &request.action) {
        (Report::Merge(report), Action::Merge(options)) => merge(report, &request.table, options),
        (Report::Check(report), Action::Check(rule)) => check::check(report, rule, typed),
        (Report::Ingest(report), Action::Ingest(options)) => {
            ingest::ingest(report, &request.table, options)
        }
        (Report::Merge(_) | Report::Ingest(_) | Report::Check(_), _) => {
            unreachable!("a command gives its own report")
        }
        (Report::Set(report), _) => describe::set(report),
        (Report::Describe(report), _) => describe::describe(report),
        (Report::Delete(report), _) => delete(report),
        (Report::Dedupe(report), _) => dedupe(report),
        (Report::Compact(report), _) => compact(report),
        (Report::Index(report), _) => index(report),
        (Report::IndexDropped(report), _) => index_dropped(report),
        (Report::History { commits }, _) => log::history(commits),
        (Report::Undo(report), _) => log::undo(report),
        (Report::Vacuum(report), _) => log::vacuum(report),
        (Report::Recover(report), _) => log::recover(report),
        (Report::Sql(script), _) => script.text.clone(),
    }
}

fn merge(report: &MergeReport, table: &Table, merge: &Merge) -> String {
    let rows = &report.rows;
    let fates = [
        (rows.inserted, "inserted"),
        (rows.updated, "updated"),
        (rows.deleted, "deleted"),
        (
            rows.unchanged - rows.stale,
            "unchanged: stored already, or deleting no row",
        ),
        (
            rows.stale,
            "stale: beaten by a stored row or a remembered delete",
        ),
        (rows.superseded, "superseded by another row of the batch"),
        (rows.dropped, "dropped by --drop-when"),
        (rows.rejected, "set aside by --rejects"),
    ];
    let width = number(report.batch_rows).len();
    let mut lines = vec![format!("{} in the batch", count(report.batch_rows, "row"))];
    lines.extend(
        fates
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, fate)| format!("  {:>width$} {fate}", number(*rows))),
    );
    if rows.duplicates_removed > 0 {
        lines.push(format!(
            "Removed {}.",
            count(rows.duplicates_removed, "stored duplicate")
        ));
    }
    if rows.missing_deleted > 0 {
        lines.push(format!(
            "Deleted {} whose key the batch lacks.",
            count(rows.missing_deleted, "stored row")
        ));
    }
    lines.push(files(&report.files));
    if report.index_advised {
        let state = table
            .state
            .iter()
            .map(|state| format!(" --state {}", shell_word(state)))
            .collect::<String>();
        // Without `--key`, the index is of the pinned key.
        let key = merge
            .rule
            .key_columns()
            .filter(|key| !key.is_empty())
            .map_or(String::new(), |key| {
                format!(" --key {}", shell_word(&column_list(key)))
            });
        lines.push(format!(
            "This merge scanned {} for {}. An index would find them directly:\n  keepone index {}{key}{state}",
            count(report.keys_scanned, "stored key"),
            count(report.batch_rows, "batch row"),
            shell_word(&table.location),
        ));
    }
    lines.join("\n")
}

fn delete(report: &DeleteReport) -> String {
    let mut lines = vec![
        format!("Deleted {}.", count(report.deleted, "row")),
        files(&report.files),
    ];
    match &report.purged {
        Some(purged) if !purged.dry_run => lines.push(format!(
            "Purged {}, {}.",
            count(purged.files_deleted, "retired file"),
            size(purged.bytes_freed)
        )),
        None if report.files.commit.is_some() => lines.push(
            "Retired files still hold these rows, for undo; `keepone vacuum` deletes them."
                .to_owned(),
        ),
        _ => {}
    }
    if !report.hidden_files.is_empty() {
        lines.push("These hidden files were not looked into, and may hold the rows:".to_owned());
        lines.extend(report.hidden_files.iter().map(|file| format!("  {file}")));
    }
    lines.join("\n")
}

fn dedupe(report: &DedupeReport) -> String {
    let mut lines = vec![format!(
        "Removed {} from {}.",
        count(report.duplicates_removed, "duplicate"),
        count(report.rows, "row")
    )];
    if report.dropped > 0 {
        lines.push(format!(
            "Dropped {} that --drop-when matched.",
            count(report.dropped, "row")
        ));
    }
    if let Some(keys @ 1..) = report.keys_with_differing_copies {
        lines.push(format!(
            "{} had copies that differed; position chose among them. --latest-by chooses by a column.",
            count(keys, "key")
        ));
    }
    lines.push(files(&report.files));
    lines.join("\n")
}

fn compact(report: &FileReport) -> String {
    format!(
        "Rewrote {} as {}.\n{}",
        count(report.files_removed, "file"),
        number(report.files_added),
        files(report)
    )
}

fn index(report: &IndexReport) -> String {
    format!(
        "Indexed ({}) of {} in {}: {}.\n{}",
        report.columns.join(", "),
        count(report.keys, "row"),
        count(report.files, "file"),
        size(report.bytes),
        dry_run_note(report.dry_run)
    )
}

fn index_dropped(report: &IndexReport) -> String {
    match report.bytes {
        0 => "The table has no index.".to_owned(),
        bytes => format!(
            "Dropped the index, {}.\n{}",
            size(bytes),
            dry_run_note(report.dry_run)
        ),
    }
}

fn traffic(traffic: &Traffic) -> Option<String> {
    let (down, up) = (size(traffic.bytes_downloaded), size(traffic.bytes_uploaded));
    (traffic.requests > 0).then(|| {
        format!(
            "Store: {}, {down} downloaded, {up} uploaded.",
            count(traffic.requests, "request")
        )
    })
}

fn files(report: &FileReport) -> String {
    let mut lines = Vec::new();
    if report.table_created {
        lines.push("Created the table.".to_owned());
    }
    if report.files_read > 0 {
        let (files, partitions) = (
            count(report.files_read, "file"),
            count(report.partitions_read, "partition"),
        );
        lines.push(format!(
            "Read {} from {files} in {partitions}.",
            size(report.bytes_read)
        ));
    }
    let written = format!(
        "Wrote {} to {}",
        size(report.bytes_written),
        count(report.files_added, "file")
    );
    match (report.files_added, report.files_removed) {
        (0, 0) => {}
        (_, 0) => lines.push(format!("{written}.")),
        (0, retired) => lines.push(format!("Retired {}.", count(retired, "file"))),
        (_, retired) => lines.push(format!("{written}, and retired {}.", number(retired))),
    }
    lines.extend(traffic(&report.traffic));
    for (what, partitions) in [
        ("New", &report.partitions_added),
        ("Emptied", &report.partitions_emptied),
    ] {
        match partitions.len() {
            0 => {}
            1..=6 => lines.push(format!("{what} partitions: {}", partitions.join(", "))),
            all => lines.push(format!(
                "{what} partitions: {} and {} more; --json lists all",
                partitions[..3].join(", "),
                all - 3
            )),
        }
    }
    lines.push(match report.commit {
        Some(commit) => format!("Commit {commit}."),
        None if report.dry_run => dry_run_note(true).to_owned(),
        None => "Nothing changed.".to_owned(),
    });
    lines.join("\n")
}
