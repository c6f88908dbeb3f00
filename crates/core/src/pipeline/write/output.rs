//! Staging a file: writing it where no reader looks, for the commit to move into the table.

use std::ops::Range;

use keepone_base::{CopyStep, Result, Sink, Source};
use keepone_commit::{Staged, Staging, TableFile, extension_of, successor_name};
use keepone_format::{Layout, Writer};
use keepone_runtime::Runtime;
use keepone_store::path;
use keepone_table::{FileId, OpenTable, ScanContext, StoredFile};

use super::names::{holds_new_rows, new_rows_path};
use crate::snapshots;

pub struct NewFile {
    /// Where it will be in the table.
    pub path: String,
    /// Its partition's folder.
    pub folder: String,
    pub size: u64,
    /// `None` in a dry run. Dropped without a commit, the file is deleted.
    pub staged: Option<Staged>,
}

/// What a command does to one file.
pub enum FileChange {
    Added(NewFile),
    Replaced {
        old: FileId,
        new: NewFile,
        /// No row was dropped, so the key index still holds for the new file.
        rows_kept_their_places: bool,
    },
    Removed(FileId),
}

impl FileChange {
    pub fn new_file(&self) -> Option<&NewFile> {
        match self {
            Self::Added(new) | Self::Replaced { new, .. } => Some(new),
            Self::Removed(_) => None,
        }
    }

    pub fn old_file(&self) -> Option<FileId> {
        match self {
            Self::Replaced { old, .. } | Self::Removed(old) => Some(*old),
            Self::Added(_) => None,
        }
    }
}

/// Where a new file will be, and what it resembles.
pub struct Destination<'a> {
    /// Its partition's folder.
    pub folder: &'a str,
    /// Its path is this with a tag that no file has had, so that no reader takes it for another.
    pub path: &'a str,
    /// The file whose permissions and attributes it gets.
    pub like: Option<&'a TableFile>,
}

impl<'a> Destination<'a> {
    /// For a file that takes the place of this one, also in the order of rows.
    pub fn in_place_of(old: &'a StoredFile) -> Self {
        Self {
            folder: &old.folder,
            path: &old.file.path,
            like: Some(&old.file),
        }
    }
}

/// Stages the file that `write` fills. A dry run writes it too, but only counts its bytes.
pub fn stage(
    table: &OpenTable,
    destination: Destination,
    layout: &dyn Layout,
    write: impl FnOnce(&mut dyn Writer) -> Result<()>,
) -> Result<NewFile> {
    let path = successor_name(destination.path);
    let note = snapshots::note_for(table, layout)?;
    let mut output = Output {
        runtime: table.runtime,
        staging: None,
        size: 0,
    };
    if !table.options.dry_run {
        let stager = table.session.stager()?;
        output.staging = Some(match destination.like {
            Some(old) if old.path == destination.path => stager.stage_successor(&path, old)?,
            like => stager.stage(&path, like)?,
        });
    }

    let mut writer = layout.writer(&mut output)?;
    write(writer.as_mut())?;
    writer.finish()?;

    let staged = output.staging.map(Staging::finish).transpose()?;
    Ok(NewFile {
        path,
        folder: destination.folder.to_owned(),
        size: output.size,
        staged: staged.map(|staged| staged.with_note(note)),
    })
}

struct Output<'a> {
    runtime: &'a Runtime,
    staging: Option<Staging>,
    size: u64,
}

impl Sink for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.runtime.check_cancelled()?;
        self.size += bytes.len() as u64;
        match &mut self.staging {
            Some(staging) => staging.write(bytes),
            None => Ok(()),
        }
    }

    fn copy_on_server(&mut self, source: &dyn Source, range: Range<u64>) -> Result<CopyStep> {
        self.runtime.check_cancelled()?;
        let step = match &mut self.staging {
            Some(staging) => staging.copy_on_server(source, range)?,
            None => CopyStep::WriteFirst(range.end - range.start),
        };
        self.size += step.copied();
        Ok(step)
    }
}

/// Readers fail on a table with no file, so its last file leaves one of no rows behind.
pub fn empty_file_like(table: &OpenTable, last: &StoredFile) -> Result<NewFile> {
    let layout = table.open(&last.file)?.layout()?;
    if table.description.is_bucketed() {
        let destination = Destination::in_place_of(last);
        return stage(table, destination, layout.as_ref(), |_| Ok(()));
    }
    let extension = extension_of(path::name(&last.file.path));
    let path = new_rows_path(
        &last.folder,
        None,
        table.session.next_commit(),
        0,
        extension,
    );
    let destination = Destination {
        path: &path,
        ..Destination::in_place_of(last)
    };
    stage(table, destination, layout.as_ref(), |_| Ok(()))
}

/// Whether these, all the files of a partition, are just such a file.
pub fn is_left_empty(stored: ScanContext, files: &[FileId]) -> Result<bool> {
    let [only] = files else { return Ok(false) };
    if !holds_new_rows(&stored.listing.file(*only).file) {
        return Ok(false);
    }
    Ok(stored.blocks(files)?.iter().all(|(_, rows)| *rows == 0))
}
