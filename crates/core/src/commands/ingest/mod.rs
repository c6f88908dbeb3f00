//! `ingest`: a merge of the files of a folder that the table has not yet taken.

mod screening;
mod watch;

use std::cell::Cell;

use keepone_base::{Error, ErrorKind, Result};
use keepone_commit::{ReadSet, Transaction};
use keepone_options::settings::Settings;
use keepone_options::{Ingest, Merge};
use keepone_runtime::Runtime;
use keepone_table::{Description, Hint, OpenTable, TableOptions};
use serde_json::json;
use tracing::info;

use self::screening::may_be_fault_of_file;
use super::merge::carry_out;
use super::rejecting;
use super::replan::until_columns_agree;
use super::retry::{self, Opened};
use crate::exec::{Executor, Local};
use crate::pinned::Pinned;
use crate::pipeline::load::BatchSize;
use crate::pipeline::plan::landing::{Intake, LandingFolder, Options};
use crate::pipeline::plan::{BatchFiles, MergeRequest};
use crate::pipeline::provenance::Provenance;
use crate::pipeline::stopwatch::Stopwatch;
use crate::report::{IngestReport, MergeReport};
use crate::table::Table;

impl Table {
    /// Merges the files of a folder that this table has not yet taken, in the order of their paths.
    /// The commit itself records them, so that no crash takes a file twice or skips one.
    ///
    /// With [`Ingest::watch`] it goes on until the table's observer cancels it, logs each commit,
    /// and gives the report of the last. [`Table::watch`] hands over all of them.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use keepone_core::{Ingest, Rule, Table};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = |name: &str| folder.path().join(name).display().to_string();
    /// # std::fs::create_dir(path("landing"))?;
    /// std::fs::write(path("landing/1.csv"), "id,status\n1,new\n")?;
    ///
    /// let mut ingest = Ingest::new(Rule::key(["id"]), path("landing"));
    /// ingest.min_age = Some(Duration::ZERO);
    /// let table = Table::at(path("orders"));
    /// assert_eq!(table.ingest(&ingest)?.files_taken, 1);
    /// assert_eq!(table.ingest(&ingest)?.files_taken, 0);
    /// # Ok(())
    /// # }
    /// ```
    pub fn ingest(&self, ingest: &Ingest) -> Result<IngestReport> {
        match ingest.watch {
            Some(_) => self.watch_and_log(ingest),
            None => self.ingest_once(ingest, &Local),
        }
    }

    #[doc(hidden)]
    pub fn ingest_with(&self, ingest: &Ingest, executor: &dyn Executor) -> Result<IngestReport> {
        if ingest.watch.is_some() {
            return Err(Error::refused(
                "--watch does not run on a cluster; call ingest in a loop, or from a scheduler",
            ));
        }
        self.ingest_once(ingest, executor)
    }

    fn ingest_once(&self, ingest: &Ingest, executor: &dyn Executor) -> Result<IngestReport> {
        retry::run(self, |runtime| {
            let folder = LandingFolder::new(runtime, ingest)?;
            retry::writing(runtime, self, executor.stages_batch(), |options, opened| {
                let run = Run {
                    runtime,
                    given: self,
                    merge: ingest.merge.clone(),
                    pinned: Pinned::of(&opened.1)?,
                    executor,
                };
                run.ingest(&folder, options, opened)
            })
        })
    }
}

/// One look at the folder, with the table open.
struct Run<'a> {
    runtime: &'a Runtime,
    given: &'a Table,
    /// As it was given.
    merge: Merge,
    pinned: Pinned,
    executor: &'a dyn Executor,
}

impl Run<'_> {
    fn ingest(
        mut self,
        folder: &LandingFolder,
        options: &TableOptions,
        opened: Opened,
    ) -> Result<IngestReport> {
        let (root, session) = &opened;
        folder.require_apart_from(root, &session.cache())?;
        let mut watch = Stopwatch::start();
        let mut intake = Intake::survey(self.runtime, folder, session, self.spell_options()?)?;
        info!(new = intake.files.len(), waiting = intake.waiting, time = ?watch.lap(), "find new files");

        let merge = if intake.is_empty() {
            // Only a change to the record could make that wrong, whatever partitions others write.
            session.confirm(ReadSet::Folders(&|_| Ok(false)), session.properties())?;
            self.completed(MergeReport::default())
        } else {
            let hint = |known: &Description, column: &str| self.first_row(&intake, known, column);
            let table = OpenTable::new(self.runtime, options, opened, hint)?;
            self.take_what_can_be_taken(&table, &mut intake)?
        };
        Ok(IngestReport {
            files_taken: intake.files.len() as u64,
            files_waiting: intake.waiting,
            files_unreadable: intake.unreadable(),
            merge,
        })
    }

    /// Checks this run's options, even if there is no file to use them on, and gives them as text.
    fn spell_options(&self) -> Result<Options> {
        let no_files = BatchFiles::default();
        let merge = self.request(&no_files)?.options;
        if merge.delete_missing {
            return Err(Error::refused(
                "ingest cannot do --delete-missing, since the files that are new at some moment may be only \
                 a part of an export; give the whole export to `keepone merge`",
            ));
        }
        let mut settings = self.pinned.settings.clone();
        settings.update(Pinned::given_in(&merge));
        settings.update(Settings::given(self.given, &Table::default()));
        Ok(Options {
            of_taken: merge.feed_table.unwrap_or_default(),
            of_unreadable: format!("{} {}", env!("CARGO_PKG_VERSION"), settings.as_flags()),
        })
    }

    fn request<'f>(&self, files: &'f BatchFiles) -> Result<MergeRequest<'f>> {
        MergeRequest::new(self.given, &self.merge, &self.pinned, files)
    }

    fn first_row(&self, intake: &Intake, known: &Description, column: &str) -> Hint {
        let first = BatchFiles::unrecorded(&intake.files[..1], &intake.partitions_above);
        match self.request(&first) {
            Ok(request) => request.first_row(known, column),
            Err(_) => Hint::new(),
        }
    }

    /// Merges the files, and starts over without those that turn out to be changing or unreadable.
    fn take_what_can_be_taken(
        &mut self,
        table: &OpenTable,
        intake: &mut Intake,
    ) -> Result<MergeReport> {
        let has_rejects = self.pinned.filled(&self.merge)?.rejects.is_some();
        let mut is_screened = false;
        while !intake.is_empty() {
            let error = match self.take(table, intake) {
                Ok(report) => return Ok(report),
                Err(error) => error,
            };
            match (error.kind(), intake.blamed(&error)) {
                (ErrorKind::Conflict, Some(file)) => intake.leave_changing(self.runtime, file)?,
                // A batch of several files may blame one for what another brought.
                (ErrorKind::Refused, _) if !is_screened && self.screen(table, intake)? => {
                    is_screened = true
                }
                (ErrorKind::Refused, Some(file)) if has_rejects && may_be_fault_of_file(&error) => {
                    is_screened = true;
                    intake.set_aside(vec![(file, error.clone())]);
                }
                _ => return Err(error),
            }
            info!(%error, files = intake.files.len(), "starting over");
        }
        Ok(self.completed(MergeReport::default()))
    }

    fn take(&self, table: &OpenTable, intake: &Intake) -> Result<MergeReport> {
        let files = BatchFiles::of_intake(self.runtime, intake)?;
        let request = self.request(&files)?;
        let was_planned = Cell::new(false);
        let report = until_columns_agree(table, &request, |plan| {
            was_planned.set(true);
            carry_out(plan, self.executor)
        })?;
        if was_planned.get() {
            return Ok(report);
        }
        self.record_only(table, &request)
    }

    /// For files of which none has columns, so that there was no merge to plan.
    fn record_only(&self, table: &OpenTable, request: &MergeRequest) -> Result<MergeReport> {
        rejecting::begin(table, request)?;
        let size = rejecting::count(request, BatchSize::default())?;
        let mut report = MergeReport {
            batch_rows: size.rows,
            ..MergeReport::default()
        };
        report.rows.rejected = size.rejected;
        let transaction = Transaction {
            operation: "ingest".to_owned(),
            summary: json!(report.rows),
            provenance: Provenance::of_files(request.files.names()).to_log(),
            state_files: rejecting::secure_batch(table, request)?,
            ..Transaction::default()
        };
        if !table.options.dry_run {
            self.runtime.check_cancelled()?;
            report.files.commit = Some(table.session.commit(transaction)?.number);
        }
        Ok(self.completed(report))
    }

    /// The report of a run that wrote no data file.
    fn completed(&self, mut report: MergeReport) -> MergeReport {
        report.files.dry_run = self.given.dry_run;
        report.files.traffic = self.runtime.storage.traffic();
        report.files.warnings = self.runtime.warnings();
        report
    }
}
