//! Listing a landing folder, and telling which of its files are meant and are finished.

use std::time::{Duration, SystemTime};

use glob::{MatchOptions, Pattern};
use keepone_base::{Error, Result};
use keepone_options::Ingest;
use keepone_runtime::Runtime;
use keepone_store::{Kind, Location, path};
use keepone_table::{Hint, refusals};

use crate::pipeline::plan::batch_paths::{Found, find_files, is_seen_from, partitions_above};

/// What programs call a file that they have not finished.
const UNFINISHED: [&str; 4] = [".part", ".tmp", ".filepart", ".crdownload"];

pub struct LandingFolder {
    pub location: Location,
    patterns: Vec<Pattern>,
    min_age: Duration,
    /// Whether it may not have been made yet, which is otherwise a likely typing error.
    may_be_missing: bool,
}

impl LandingFolder {
    pub fn new(runtime: &Runtime, ingest: &Ingest) -> Result<Self> {
        let pattern = |text: &String| {
            Pattern::new(text).map_err(|cause| {
                Error::refused(format_args!("--pattern {text} is no glob: {}", cause.msg))
            })
        };
        let location = runtime.storage.locate(&ingest.folder)?;
        Ok(Self {
            patterns: ingest.pattern.iter().map(pattern).collect::<Result<_>>()?,
            min_age: ingest.min_age.unwrap_or(Ingest::MIN_AGE),
            // In an object store, that is what an empty folder looks like.
            may_be_missing: ingest.watch.is_some()
                || matches!(location.store.kind(), Kind::Objects(_)),
            location,
        })
    }

    /// Refuses a folder in which keepone would find the files that it writes itself.
    pub fn require_apart_from(&self, table: &Location, state: &Location) -> Result<()> {
        let folder = &self.location;
        let fault = if is_seen_from(table, folder) {
            format!("lies in the table {table}, whose readers would take its files for rows")
        } else if is_seen_from(folder, table) {
            format!("holds the table {table}, whose own files would be taken")
        } else if is_seen_from(folder, state) {
            "holds the table's state, whose files would be taken".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::refused(format_args!(
            "the landing folder {folder} {fault}; keep the two apart"
        )))
    }

    /// Its visible files, in no order.
    pub fn list(&self, runtime: &Runtime) -> Result<Vec<Found>> {
        runtime.begin("listing the folder", 0);
        let folder = &self.location;
        match folder.stat()? {
            Some(stat) if stat.is_folder => {
                refusals::check_batch_root(folder)?;
                find_files(runtime, folder, &stat)
            }
            Some(_) => Err(Error::refused(format_args!(
                "{folder} is a file, but ingest takes a folder; `keepone merge` takes a file"
            ))),
            None if self.may_be_missing => {
                runtime.warn(format!(
                    "the landing folder {folder} holds nothing, or does not exist"
                ));
                Ok(Vec::new())
            }
            None => Err(Error::refused(format_args!(
                "the landing folder {folder} does not exist; create it, and give any glob as --pattern"
            ))),
        }
    }

    /// The `name=value` folders that lead to it.
    pub fn partitions_above(&self) -> Hint {
        partitions_above(&self.location.path)
    }

    /// Whether a file is one to take, now or later.
    pub fn is_meant(&self, file: &Found) -> bool {
        let inside = file.location.path[self.location.path.len()..].trim_start_matches('/');
        let is_unfinished = |name: &str| {
            let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
            UNFINISHED
                .iter()
                .any(|end| end.eq_ignore_ascii_case(extension))
        };
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let matches = |pattern: &Pattern| {
            let is_of_path = pattern.as_str().contains('/');
            pattern.matches_with(
                if is_of_path {
                    inside
                } else {
                    path::name(inside)
                },
                options,
            )
        };
        !inside
            .split('/')
            .any(|name| !name.contains('=') && is_unfinished(name))
            && !is_unfinished(path::name(inside))
            && (self.patterns.is_empty() || self.patterns.iter().any(matches))
    }

    /// Whether a file has been left alone for `--min-age`. One from the future is as young as can be.
    pub fn is_old_enough(&self, file: &Found, now: SystemTime) -> bool {
        file.modified
            .is_none_or(|modified| now.duration_since(modified).unwrap_or_default() >= self.min_age)
    }
}
