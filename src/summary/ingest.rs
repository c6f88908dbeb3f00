//! What an ingest took and left.

use keepone_core::{Ingest, IngestReport, Table};

use super::words::{count, number};

pub fn ingest(report: &IngestReport, table: &Table, ingest: &Ingest) -> String {
    let mut lines = vec![match report.files_taken {
        0 => "No new file to take.".to_owned(),
        files => format!("Took {}.", count(files, "file")),
    }];
    if report.files_waiting > 0 {
        lines.push(format!(
            "Left {} for later: younger than --min-age, or changing.",
            count(report.files_waiting, "file")
        ));
    }
    if report.files_unreadable > 0 {
        lines.push(format!(
            "Left {} that cannot be read, until mended; the rejects say why.",
            count(report.files_unreadable, "file")
        ));
    }
    lines.push(match report.merge.batch_rows {
        0 => super::files(&report.merge.files),
        _ => super::merge(&report.merge, table, &ingest.merge),
    });
    lines.join("\n")
}

/// A commit of `--watch`.
pub fn ingest_line(report: &IngestReport) -> String {
    let rows = &report.merge.rows;
    let fates = [
        (rows.inserted, "inserted"),
        (rows.updated, "updated"),
        (rows.deleted, "deleted"),
        (rows.unchanged, "unchanged"),
        (rows.superseded, "superseded"),
        (rows.dropped, "dropped"),
        (rows.rejected, "rejected"),
    ];
    let mut counts = vec![
        count(report.files_taken, "file"),
        count(report.merge.batch_rows, "row"),
    ];
    let met = fates.iter().filter(|(rows, _)| *rows > 0);
    counts.extend(met.map(|(rows, fate)| format!("{} {fate}", number(*rows))));
    let commit = report.merge.files.commit.unwrap_or_default();
    format!("Commit {commit}: {}.", counts.join(", "))
}
