//! `ingest --watch`: looking at a landing folder again and again.

use std::thread;
use std::time::{Duration, Instant};

use keepone_base::{Error, ErrorKind, Result};
use keepone_options::Ingest;

use crate::exec::Local;
use crate::report::IngestReport;
use crate::table::Table;

/// How often a pause looks whether it is cancelled.
const NAP: Duration = Duration::from_millis(25);

impl Table {
    /// Ingests again and again, with a pause of [`Ingest::watch`] after each round, until the table's
    /// observer cancels it. `each` gets every round's report, or a failure that the next round may not meet.
    ///
    /// A refusal ends it, and so does a failure of storage in the first round, or for want of rights.
    pub fn watch(&self, ingest: &Ingest, mut each: impl FnMut(Result<IngestReport>)) -> Result<()> {
        let Some(pause) = ingest.watch.filter(|pause| !pause.is_zero()) else {
            return Err(Error::refused(
                "--watch needs a pause that is longer than nothing, as 30s",
            ));
        };
        if self.dry_run {
            return Err(Error::refused("give --watch or --dry-run, not both"));
        }
        let mut has_worked = false;
        loop {
            let outcome = self.ingest_once(ingest, &Local);
            match &outcome {
                Ok(_) => has_worked = true,
                Err(error) => match error.kind() {
                    ErrorKind::Cancelled => return Ok(()),
                    ErrorKind::Conflict => {}
                    ErrorKind::Storage if has_worked && !error.is_denied() => {}
                    _ => return outcome.map(drop),
                },
            }
            each(outcome);
            if self.is_cancelled_within(pause) {
                return Ok(());
            }
        }
    }

    /// Gives the report of the last commit.
    pub(super) fn watch_and_log(&self, ingest: &Ingest) -> Result<IngestReport> {
        let mut last = IngestReport::default();
        self.watch(ingest, |outcome| match outcome {
            Ok(report) if report.merge.files.commit.is_some() => {
                let merge = &report.merge;
                tracing::info!(commit = merge.files.commit, files = report.files_taken, rows = ?merge.rows, "ingested");
                for warning in &merge.files.warnings {
                    tracing::warn!("{warning}");
                }
                last = report;
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "trying again after the pause"),
        })?;
        Ok(last)
    }

    fn is_cancelled_within(&self, pause: Duration) -> bool {
        let start = Instant::now();
        while !self
            .observer
            .as_ref()
            .is_some_and(|observer| observer.cancelled())
        {
            let left = pause.saturating_sub(start.elapsed());
            if left.is_zero() {
                return false;
            }
            thread::sleep(left.min(NAP));
        }
        true
    }
}
