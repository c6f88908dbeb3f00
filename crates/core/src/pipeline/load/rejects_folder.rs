//! The folder of `--rejects`, in any store.
//!
//! The rejects of each batch file get a file that is named after what it holds. So a run that is
//! repeated after a crash, or that races another, adds no line twice.

use keepone_base::{Error, ErrorKind, Result};
use keepone_runtime::Runtime;
use keepone_store::{Kind, Location, nearest_folder, path};
use twox_hash::XxHash3_128;

use super::rejects::{Piece, Rejects};
use crate::pipeline::plan::{REJECTS_EXTENSION as EXTENSION, REJECTS_PREFIX as PREFIX};

/// So much of the batch file's name is repeated, for people.
const NAME_CHARACTERS: usize = 64;

pub struct RejectsFolder(pub Location);

impl RejectsFolder {
    /// Refuses a folder in the table, whose readers would take rejects for rows.
    pub fn new(runtime: &Runtime, given: &str, table: &Location) -> Result<Self> {
        let folder = runtime
            .storage
            .locate(given)
            .map_err(|error| error.at("--rejects"))?;
        let is_inside = folder.path == table.path
            || path::ancestors(&folder.path).any(|above| above == table.path);
        if is_inside && folder.store.origin() == table.store.origin() {
            return Err(Error::refused(format_args!(
                "--rejects {folder} lies in the table, whose readers would take its files for rows; \
                 give a folder beside it, such as {table}-rejects"
            )));
        }
        Ok(Self(folder))
    }

    /// Makes the rejects durable. `version_of` tells apart two files that have had one name.
    pub fn save(
        &self,
        runtime: &Runtime,
        rejects: &Rejects,
        version_of: impl Fn(&str) -> String + Sync,
    ) -> Result<()> {
        let folder = &self.0;
        self.make().map_err(|error| error.at("--rejects"))?;
        let files = Vec::from_iter(rejects.by_file());
        runtime.map_waiting(&files, |(file, pieces)| {
            let mut digest = XxHash3_128::new();
            digest.write(version_of(file).as_bytes());
            for piece in pieces {
                digest.write(&rejects.text_of(piece)?);
            }
            let name = format!(
                "{PREFIX}{}-{:032x}{EXTENSION}",
                label(file),
                digest.finish_128()
            );
            self.write_once(&folder.join(&name), rejects, pieces)
        })?;
        folder.store.sync(&folder.path)
    }

    fn make(&self) -> Result<()> {
        let Location { store, path } = &self.0;
        if matches!(store.kind(), Kind::Objects(_)) {
            return Ok(());
        }
        let nearest = nearest_folder(&**store, path)?;
        let upwards = std::iter::once(&**path).chain(path::ancestors(path));
        let missing = Vec::from_iter(upwards.take_while(|&folder| folder != nearest));
        for folder in missing.into_iter().rev() {
            store.create_folder(folder, None)?;
        }
        // A run that crashed may have made any of them, and not have got this far.
        for above in path::ancestors(path) {
            match store.sync(above) {
                Err(error) if error.is_denied() => break,
                synced => synced?,
            }
        }
        Ok(())
    }

    /// The file appears whole or not at all.
    fn write_once(&self, file: &Location, rejects: &Rejects, pieces: &[Piece]) -> Result<()> {
        let store = &file.store;
        if file.file()?.is_some() {
            return Ok(());
        }
        let write = |path: &str| {
            let mut new = store.create(path, None)?;
            for piece in pieces {
                new.write(&rejects.text_of(piece)?)?;
            }
            new.finish()?;
            store.sync(path)
        };
        let written = if matches!(store.kind(), Kind::Objects(_)) {
            write(&file.path)
        } else {
            let draft = self
                .0
                .join(&format!(".{PREFIX}{:032x}", store.unique()))
                .path;
            let written = write(&draft).and_then(|()| store.rename(&draft, &file.path));
            if written.is_err()
                && let Err(error) = store.remove(&draft)
            {
                tracing::debug!(%error, "a hidden draft stays among the rejects");
            }
            written
        };
        match written {
            // Another run has written the same.
            Err(error) if error.kind() == ErrorKind::Conflict && file.file()?.is_some() => Ok(()),
            written => written,
        }
    }
}

fn label(file: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    path::name(file)
        .chars()
        .take(NAME_CHARACTERS)
        .map(plain)
        .collect()
}
