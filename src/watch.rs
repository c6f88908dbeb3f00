//! `ingest --watch`: one line, or one JSON object, for each commit.

use std::io::{self, Write};

use keepone_base::printable;
use keepone_core::{Ingest, Result, Table};

use crate::{summary, tell};

/// Runs until a signal comes.
pub fn watch(table: &Table, ingest: &Ingest, json: bool) -> Result<()> {
    let mut last_remarks = Vec::new();
    table.watch(ingest, |outcome| {
        let remarks = match &outcome {
            Ok(report) => report
                .merge
                .files
                .warnings
                .iter()
                .map(|warning| format!("warning: {warning}"))
                .collect(),
            Err(error) => vec![format!("{error}; trying again after the pause")],
        };
        // What lasts is said once.
        for remark in remarks
            .iter()
            .filter(|remark| !last_remarks.contains(*remark))
        {
            tell(remark);
        }
        last_remarks = remarks;

        let Some(report) = outcome
            .ok()
            .filter(|report| report.merge.files.commit.is_some())
        else {
            return;
        };
        let line = if json {
            serde_json::to_string(&report).expect("reports are plain data")
        } else {
            printable(&summary::ingest_line(&report)).into_owned()
        };
        // The commit stands whether or not anybody reads of it.
        if let Err(error) = writeln!(io::stdout(), "{line}") {
            tracing::debug!(%error, "a commit goes unreported");
        }
    })
}
