//! What a table is, and what is pinned on it.

use std::collections::BTreeMap;

use keepone_core::{ColumnReport, DescribeReport, MixedColumn, SetReport};
use serde_json::Value;

mod snapshots;

use self::snapshots::snapshots;
use super::words::{count, dry_run_note, number, setting, size, table};

pub fn set(report: &SetReport) -> String {
    let outcome = match report.commit {
        Some(commit) => format!("Commit {commit}."),
        None if report.dry_run => dry_run_note(true).to_owned(),
        None => "Nothing changed.".to_owned(),
    };
    let mut text = format!("{}\n{outcome}", settings(&report.settings));
    if let Some(cost) = &report.snapshot_cost {
        text += &format!("\n\n{}", snapshots(&report.snapshots, cost));
    }
    text
}

pub fn describe(report: &DescribeReport) -> String {
    let mut parts = vec![extent(report)];
    if !report.columns.is_empty() || !report.partition_columns.is_empty() {
        parts.push(columns(report));
    }
    if let Some(layout) = &report.bucket_layout {
        let terms = Vec::from_iter(layout.sorted_by.iter().map(ToString::to_string));
        parts.push(match &terms[..] {
            [] => format!("It has {layout}, not sorted."),
            terms => format!("It has {layout}, sorted by {}.", terms.join(", ")),
        });
    }
    if !report.mixed_columns.is_empty() {
        parts.push(
            "Some columns differ between files; `keepone compact --align` makes them alike."
                .to_owned(),
        );
    }
    parts.push(settings(&report.settings));
    parts.push(state(report));
    if let Some(cost) = &report.snapshot_cost {
        parts.push(snapshots(&report.snapshots, cost));
    }
    parts.join("\n\n")
}

fn extent(report: &DescribeReport) -> String {
    let rows = report
        .rows
        .map_or(String::new(), |rows| format!("{} in ", count(rows, "row")));
    let mut text = format!(
        "Format {}: {rows}{}, {}",
        setting(&serde_json::json!(report.format)),
        count(report.files, "file"),
        size(report.bytes)
    );
    if report.partitions > 0 {
        text += &format!(", in {}", count(report.partitions, "partition"));
    }
    text += ".";
    if report.small_files > 0 {
        text += &format!(
            "\n{} of the files are small; `keepone compact` combines them.",
            number(report.small_files)
        );
    }
    text
}

fn columns(report: &DescribeReport) -> String {
    let row =
        |column: &ColumnReport, note: String| [column.name.clone(), column.r#type.clone(), note];
    let mixed: BTreeMap<&str, &MixedColumn> = report
        .mixed_columns
        .iter()
        .map(|mixed| (mixed.name.as_str(), mixed))
        .collect();
    let data = report.columns.iter().map(|column| {
        row(
            column,
            mixed
                .get(column.name.as_str())
                .copied()
                .map(difference)
                .unwrap_or_default(),
        )
    });
    let levels = report
        .partition_columns
        .iter()
        .map(|column| row(column, "partition column".to_owned()));
    table(["column", "type", ""], &[], data.chain(levels))
}

fn difference(column: &MixedColumn) -> String {
    let mut notes = Vec::new();
    if column.types.len() > 1 {
        notes.push(format!("files have {}", column.types.join(" or ")));
    }
    if column.missing_in_some_files {
        notes.push("some files lack it".to_owned());
    }
    notes.join("; ")
}

fn settings(settings: &BTreeMap<String, Value>) -> String {
    if settings.is_empty() {
        return "No settings are pinned.".to_owned();
    }
    let rows = settings
        .iter()
        .map(|(name, value)| [name.replace('_', "-"), setting(value)]);
    table(["setting", "value"], &[], rows)
}

fn state(report: &DescribeReport) -> String {
    let mut lines = vec![match &report.last_commit {
        Some(last) => format!(
            "Last commit: {} ({}), at {}.",
            last.commit, last.operation, last.time
        ),
        None => "keepone has made no commit to this table.".to_owned(),
    }];
    if let Some(index) = &report.index {
        lines.push(format!(
            "Index of ({}): {}, {}.",
            index.columns.join(", "),
            count(index.keys, "row"),
            size(index.bytes)
        ));
    }
    if report.remembered_keys > 0 {
        let keys = count(report.remembered_keys, "key");
        lines.push(format!(
            "Deletes or kept values are remembered for about {keys}."
        ));
    }
    if report.state_bytes > 0 {
        lines.push(format!("The state takes {}.", size(report.state_bytes)));
    }
    lines.join("\n")
}
