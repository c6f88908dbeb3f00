use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The result of anything that keepone does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options, the batch or the table are at fault. Nothing changed; mend the cause.
    Refused,
    /// Another writer got in the way. Nothing changed; run again.
    Conflict,
    /// Storage failed. The message says whether the commit happened, and what to run.
    Storage,
    /// The caller cancelled the run. Nothing changed.
    Cancelled,
}

/// A failure, with a message that names its cause and, where there is one, the remedy.
///
/// The message is complete by itself. [`file`](Self::file), [`row`](Self::row) and
/// [`column`](Self::column) repeat its place for programs, and
/// [`source`](std::error::Error::source) gives the failure of the system or library behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<Details>);

/// Boxed, because nearly every function returns a `Result`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    row: Option<u64>,
    column: Option<String>,
    tells_outcome: bool,
    is_denied: bool,
    stops_run: bool,
    #[serde(skip)]
    source: Option<Source>,
}

/// A source is only ever read, so it need not keep an `Error` from being unwind safe.
#[derive(Clone, Debug)]
struct Source(Arc<dyn std::error::Error + Send + Sync>);

impl std::panic::UnwindSafe for Source {}
impl std::panic::RefUnwindSafe for Source {}

impl Error {
    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path or URL of the file at fault, if one is.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The row at fault, counted from 1 in its file. In a CSV or JSON batch, it is the line.
    pub fn row(&self) -> Option<u64> {
        self.0.row
    }

    /// The name of the column at fault, if one is.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            file: None,
            row: None,
            column: None,
            tells_outcome: false,
            is_denied: false,
            stops_run: false,
            source: None,
        }))
    }

    #[doc(hidden)]
    pub fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    #[doc(hidden)]
    pub fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    #[doc(hidden)]
    pub fn storage(message: impl Display) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    /// A failure of storage that no retry mends: this user may not do it.
    #[doc(hidden)]
    pub fn denied(message: impl Display) -> Self {
        let mut error = Self::storage(message);
        error.0.is_denied = true;
        error
    }

    #[doc(hidden)]
    pub fn is_denied(&self) -> bool {
        self.0.is_denied
    }

    /// Marks a refusal that `--rejects` must not get past: without its row or file, the table would be wrong.
    #[doc(hidden)]
    pub fn stopping_run(mut self) -> Self {
        self.0.stops_run = true;
        self
    }

    #[doc(hidden)]
    pub fn stops_run(&self) -> bool {
        self.0.stops_run
    }

    /// Keeps the failure behind this one. The message should already say what it said.
    #[doc(hidden)]
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Source(Arc::new(source)));
        self
    }

    /// Notes the file that the message names. The first call wins, as it is nearest to the fault.
    #[doc(hidden)]
    pub fn in_file(mut self, file: impl Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// Notes the row or line, from 1, that the message names.
    #[doc(hidden)]
    pub fn in_row(mut self, row: u64) -> Self {
        self.0.row.get_or_insert(row);
        self
    }

    /// Notes the column that the message names.
    #[doc(hidden)]
    pub fn in_column(mut self, column: impl Display) -> Self {
        self.0.column.get_or_insert_with(|| column.to_string());
        self
    }

    /// Puts words before the message that say where it arose, such as an option's name.
    #[doc(hidden)]
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Puts a place in a file before the message, and notes it for programs too.
    #[doc(hidden)]
    pub fn at_place(self, place: &Place) -> Self {
        let mut error = self.at(place).in_file(&place.file);
        if let Some(row) = place.row {
            error = error.in_row(row);
        }
        if let Some(column) = &place.column {
            error = error.in_column(column);
        }
        error
    }

    /// Adds what became of the commit and what to run, unless the message says so already.
    #[doc(hidden)]
    pub fn with_outcome(mut self, outcome: impl Display) -> Self {
        if !self.0.tells_outcome {
            self.0.message = format!("{}; {outcome}", self.0.message);
            self.0.tells_outcome = true;
        }
        self
    }

    /// Sorts a decoder's failure. One of our own errors that came up through the decoder keeps its
    /// kind; anything else means that the bytes of `file` are bad.
    #[doc(hidden)]
    pub fn unreadable(file: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        let mut next = Some(cause);
        while let Some(error) = next {
            if let Some(ours) = error.downcast_ref::<Self>() {
                return ours.clone();
            }
            // An `io::Error` gives as its source not the error that it wraps, but that one's source.
            let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
            next = match wrapped {
                Some(inner) => Some(inner),
                None => error.source(),
            };
        }
        Self::refused(format_args!("{file} is damaged or truncated: {cause}")).in_file(file)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let Source(source) = self.0.source.as_ref()?;
        Some(source.as_ref())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

/// Where in a file a fault is. It prints as `orders.csv, line 7, column amount`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    file: String,
    /// Counted from 1.
    row: Option<u64>,
    /// Whether `row` counts lines of text, which is what an editor shows.
    counts_lines: bool,
    column: Option<String>,
}

impl Place {
    /// A file as a whole.
    pub fn file(file: impl Display) -> Self {
        Self {
            file: file.to_string(),
            row: None,
            counts_lines: false,
            column: None,
        }
    }

    /// One row of this file, counted from 1.
    pub fn row(mut self, row: u64) -> Self {
        self.row = Some(row);
        self
    }

    /// One line of this file, counted from 1.
    pub fn line(mut self, line: u64) -> Self {
        self.counts_lines = true;
        self.row(line)
    }

    /// The row or line, if it has one.
    pub fn row_number(&self) -> Option<u64> {
        self.row
    }

    /// One column of this file or row.
    pub fn column(mut self, column: impl Display) -> Self {
        self.column = Some(column.to_string());
        self
    }
}

impl Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.file)?;
        if let Some(row) = self.row {
            let unit = if self.counts_lines { "line" } else { "row" };
            write!(formatter, ", {unit} {row}")?;
        }
        if let Some(column) = &self.column {
            write!(formatter, ", column {column}")?;
        }
        Ok(())
    }
}

/// A value that cannot be taken exactly. The caller knows the file and the column, and adds them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadValue {
    /// The index in the array that was given.
    pub row: usize,
    /// The value, what is wrong with it, and the option that would help.
    pub reason: String,
}
