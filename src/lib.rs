//! The `keepone` command: flags in, a summary and an exit code out.
//!
//! This library is shared by the binary and the Python package, and is internal to them. Programs use
//! [`keepone_core`].

mod allocator;
mod cli;
mod logging;
mod manual;
mod progress;
mod request;
mod summary;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

use keepone_base::printable;
use keepone_core::{Error, ErrorKind, Result};

pub use cli::python_keywords;
use cli::{Invocation, Wanted};
#[doc(hidden)]
pub use logging::is_ours;
use progress::Progress;
#[doc(hidden)]
pub use request::{Action, Report, Request};

const DONE: u8 = 0;
const DUPLICATES_FOUND: u8 = 1;

/// What a command that succeeded prints, and how it exits.
struct Answer {
    text: String,
    exit_code: u8,
    /// The text only reports on a change, which stands whether or not anybody reads of it.
    is_receipt: bool,
}

/// Runs a command line, which starts with the program's name, and gives its exit code.
#[doc(hidden)]
pub fn main(arguments: &[OsString]) -> u8 {
    let invocation = Invocation::new(&cli::definition().get_matches_from(arguments));
    let json = invocation.json;
    hide_contained_panics();
    if invocation.verbose {
        logging::to_standard_error();
    }
    match run(invocation, arguments).and_then(|answer| answer.map_or(Ok(DONE), print)) {
        Ok(exit_code) => exit_code,
        Err(error) => fail(&error, json),
    }
}

/// A decoder's panic on a damaged file is reported as an error, so it need not be printed too.
#[doc(hidden)]
pub fn hide_contained_panics() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !keepone_core::panic_is_contained() {
            print_panic(panic);
        }
    }));
}

/// `None` for a command that has said all as it went.
fn run(invocation: Invocation, arguments: &[OsString]) -> Result<Option<Answer>> {
    let mut request = match invocation.task {
        Wanted::Table(request) => request,
        Wanted::Completions(shell) => {
            return Ok(Some(Answer {
                text: manual::completions(shell),
                exit_code: DONE,
                is_receipt: false,
            }));
        }
        Wanted::ManualPages(folder) => {
            manual::write_pages(&folder)?;
            return Ok(Some(Answer {
                text: format!("Wrote the manual pages to {}.", folder.display()),
                exit_code: DONE,
                is_receipt: true,
            }));
        }
    };

    allocator::suit(request.table.memory_limit);

    // Lines of a log, or of a watch, would tear a progress bar apart.
    let watched = match &request.action {
        Action::Ingest(ingest) if ingest.watch.is_some() => Some(ingest),
        _ => None,
    };
    let progress = Arc::new(Progress::new(!invocation.verbose && watched.is_none()));
    request.table.observer = Some(progress.clone());
    if let Some(ingest) = watched {
        watch::watch(&request.table, ingest, invocation.json)?;
        return Ok(None);
    }
    let outcome = request.action.run(&request.table);
    progress.clear();
    let report = outcome?;
    for warning in report.warnings() {
        tell(&format!("warning: {warning}"));
    }

    let text = match &report {
        _ if invocation.json => report.json(),
        // A script is for an engine, and must reach it as it is.
        Report::Sql(script) => script.text.clone(),
        _ => printable(&summary::summary(&report, &request, arguments)).into_owned(),
    };
    let exit_code = match &report {
        Report::Check(check) if check.duplicate_keys > 0 => DUPLICATES_FOUND,
        _ => DONE,
    };
    Ok(Some(Answer {
        text,
        exit_code,
        is_receipt: request.action.writes() && !request.table.dry_run,
    }))
}

/// Gives the exit code. A script or a report that was cut short must not pass for a whole one, but a
/// lost receipt must not hide, behind another exit code, what happened to the table.
fn print(answer: Answer) -> Result<u8> {
    let mut output = io::stdout().lock();
    let written = writeln!(output, "{}", answer.text.trim_end()).and_then(|()| output.flush());
    match written {
        Ok(()) => Ok(answer.exit_code),
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(answer.exit_code),
        Err(error) if answer.is_receipt => {
            tell(&format!(
                "the command finished, but its summary cannot be written: {error}"
            ));
            Ok(answer.exit_code)
        }
        Err(error) => {
            let message = format!("cannot write to standard output: {error}; nothing changed");
            Err(Error::storage(message).caused_by(error))
        }
    }
}

fn fail(error: &Error, json: bool) -> u8 {
    let (kind, exit_code) = match error.kind() {
        ErrorKind::Refused => ("refused", 2),
        ErrorKind::Conflict => ("conflict", 3),
        ErrorKind::Cancelled => ("cancelled", 130),
        _ => ("storage", 4),
    };
    tell(&error.to_string());
    if json {
        let object = serde_json::json!({
            "error": kind,
            "message": error.to_string(),
            "file": error.file(),
            "row": error.row(),
            "column": error.column(),
        });
        // Standard error has the message, and the exit code says that the command failed.
        let _ = writeln!(io::stdout(), "{object}");
    }
    exit_code
}

/// Writes one message to standard error. If that fails, there is nowhere left to say so.
fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "keepone: {}", printable(message));
}
