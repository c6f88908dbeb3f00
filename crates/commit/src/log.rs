//! The numbered entries, and how far they are published.
//!
//! A commit happens at the moment that its entry appears, in [`Log::append`]. An entry is never
//! changed or deleted, and none follows one that is not yet published.

use std::collections::BTreeMap;
use std::fmt::Display;

use keepone_base::{Error, Result};
use keepone_store::{Kind, Location};

use crate::entry::Entry;
use crate::file_steps::TableFile;
use crate::folders::{names_in, remove_file};
use crate::requests;

/// Begins the name of the empty file that says which commit was published last.
const PUBLISHED: &str = "published-";

/// An entry's name in its workspace, before it is committed.
const DRAFT: &str = "entry.json";

/// How often an entry is sent to a server that fails to take it.
const ATTEMPTS: u32 = 3;

/// The log of one table.
pub struct Log<'a> {
    state_dir: &'a Location,
}

/// How far a log has come. 0 stands for no commit.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub published: u64,
    pub last: u64,
}

impl Position {
    pub fn is_published(self) -> bool {
        self.published == self.last
    }
}

/// How an attempt to commit ended.
#[must_use]
pub enum Appended {
    Yes,
    No(Error),
    /// This entry of another run has the number.
    Taken(Box<Entry>),
    /// Storage failed, and then would not say whether the entry is there, or will be.
    Unknown(Error),
}

impl<'a> Log<'a> {
    pub fn of(state_dir: &'a Location) -> Self {
        Self { state_dir }
    }

    /// **The commit point.** The entry, drafted and synced, takes its number unless another has.
    pub fn append(&self, workspace: &Location, entry: &Entry) -> Appended {
        let mut attempt = 1;
        loop {
            let Err(error) = self.create_if_absent(workspace, entry) else {
                return Appended::Yes;
            };
            // The request may have taken effect and lost its reply. Only the log can tell.
            match self.find(entry.number) {
                Ok(Some(found)) if found.folder == entry.folder => return Appended::Yes,
                Ok(Some(found)) => return Appended::Taken(Box::new(found)),
                Ok(None) if self.is_on_disk() => return Appended::No(error),
                // A request to a server may yet arrive, so only an entry settles it.
                Ok(None) => {}
                Err(error) => tracing::debug!(%error, "cannot tell whether the entry is there"),
            }
            if self.is_on_disk() || attempt == ATTEMPTS {
                return Appended::Unknown(error);
            }
            tracing::debug!(%error, attempt, "sending the entry again");
            attempt += 1;
        }
    }

    /// One atomic step, which fails if the entry's number is taken.
    fn create_if_absent(&self, workspace: &Location, entry: &Entry) -> Result<()> {
        let file = self.file(entry.number);
        match file.store.kind() {
            Kind::Objects(objects) => {
                objects.put_if_absent(&file.path, entry.to_bytes()?.into())?;
                Ok(())
            }
            Kind::Disk | Kind::Hdfs => file.store.rename(&workspace.join(DRAFT).path, &file.path),
        }
    }

    /// Writes the entry where it can be renamed from. An object appears whole, and needs no draft.
    pub fn draft(&self, workspace: &Location, entry: &Entry) -> Result<Location> {
        let draft = workspace.join(DRAFT);
        if !matches!(draft.store.kind(), Kind::Objects(_)) {
            remove_file(&draft)?;
            draft.write(&entry.to_bytes()?)?;
        }
        Ok(draft)
    }

    pub fn folder(&self) -> Location {
        self.state_dir.join("log")
    }

    /// Where entry `number` is, or would be.
    pub fn file(&self, number: u64) -> Location {
        self.beside_entry(number, "json")
    }

    /// The log is never listed, so this costs the same however long it is.
    pub fn position(&self) -> Result<Position> {
        let published = self.published_flags()?.into_iter().max().unwrap_or(0);
        let mut last = published;
        while self.has(last.saturating_add(1))? {
            last += 1;
        }
        Ok(Position { published, last })
    }

    pub fn has(&self, number: u64) -> Result<bool> {
        Ok(self.file(number).file()?.is_some())
    }

    /// Whether all steps of a commit were taken. A later entry proves it too.
    pub fn is_published(&self, number: u64) -> Result<bool> {
        Ok(self.published_flag(number).file()?.is_some() || self.has(number + 1)?)
    }

    /// An entry that must be there.
    pub fn read(&self, number: u64) -> Result<Entry> {
        self.find(number)?
            .ok_or_else(|| self.damaged(number, "it is missing"))
    }

    /// Entry `number`; `None` for 0, which stands for the time before the first.
    pub fn read_unless_zero(&self, number: u64) -> Result<Option<Entry>> {
        if number == 0 {
            return Ok(None);
        }
        self.read(number).map(Some)
    }

    /// An entry that may not have been made yet.
    pub fn find(&self, number: u64) -> Result<Option<Entry>> {
        let file = self.file(number);
        let Some(bytes) = file.read()? else {
            return Ok(None);
        };
        match Entry::parse(&bytes, number, &file)? {
            Ok(entry) => Ok(Some(entry)),
            Err(cause) => Err(self.damaged(number, cause)),
        }
    }

    /// Needs no sync: if the flag is lost, the next run finds every step already done.
    pub fn flag_published(&self, number: u64) -> Result<()> {
        let flag = self.published_flag(number);
        if self.is_on_disk()
            && let Some(&earlier) = self.published_flags()?.first()
        {
            let earlier = self.published_flag(earlier);
            return flag.store.rename(&earlier.path, &flag.path);
        }
        // The greatest flag counts, so one that a stalled run writes late does no harm.
        let raise = || flag.write_once(&[]);
        let (others, ()) = requests::both(&*flag.store, || self.published_flags(), raise)?;
        for other in others {
            if other < number {
                remove_file(&self.published_flag(other))?;
            }
        }
        Ok(())
    }

    /// Records, durably, that the user has given up the steps of a commit's hooks.
    pub fn flag_hooks_skipped(&self, number: u64) -> Result<()> {
        let flag = self.beside_entry(number, "skipped");
        flag.write_once(&[])?;
        flag.store.sync(&self.folder().path)
    }

    pub fn were_hooks_skipped(&self, number: u64) -> Result<bool> {
        Ok(self.beside_entry(number, "skipped").file()?.is_some())
    }

    /// Stores the versions of a commit's uploads, by path. An upload has none until it is completed,
    /// which is after its entry was written.
    pub fn keep_versions(&self, number: u64, versions: &BTreeMap<String, String>) -> Result<()> {
        if versions.is_empty() {
            return Ok(());
        }
        let bytes = serde_json::to_vec(versions).map_err(Error::storage)?;
        self.versions_file(number).write_once(&bytes)
    }

    /// The new files of a published entry, as they then were in the table.
    pub fn new_files(&self, entry: &Entry) -> Result<Vec<TableFile>> {
        Ok(entry.steps.new_files_in(&self.upload_versions(entry)?))
    }

    /// Without them the files match nothing in the table, so an undo refuses: that is safe.
    fn upload_versions(&self, entry: &Entry) -> Result<BTreeMap<String, String>> {
        if entry.steps.new_files().all(|new| new.upload.is_none()) {
            return Ok(BTreeMap::new());
        }
        let file = self.versions_file(entry.number);
        let Some(bytes) = file.read()? else {
            return Ok(BTreeMap::new());
        };
        Ok(serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tracing::warn!(%error, %file, "ignoring a damaged list of versions");
            BTreeMap::new()
        }))
    }

    fn is_on_disk(&self) -> bool {
        matches!(self.state_dir.store.kind(), Kind::Disk)
    }

    fn damaged(&self, number: u64, cause: impl Display) -> Error {
        let file = self.file(number);
        let message = format!(
            "the log entry {file} is damaged: {cause}; restore it from a backup, or move {} away \
             to start afresh, without history, undo or remembered options",
            self.state_dir
        );
        Error::refused(message).in_file(file)
    }

    fn beside_entry(&self, number: u64, extension: &str) -> Location {
        self.folder().join(&format!("{number:020}.{extension}"))
    }

    fn versions_file(&self, number: u64) -> Location {
        self.beside_entry(number, "versions.json")
    }

    fn published_flag(&self, number: u64) -> Location {
        self.state_dir.join(&format!("{PUBLISHED}{number}"))
    }

    fn published_flags(&self) -> Result<Vec<u64>> {
        let names = names_in(self.state_dir)?;
        let number_of = |name: &String| name.strip_prefix(PUBLISHED)?.parse().ok();
        Ok(names.iter().filter_map(number_of).collect())
    }
}
