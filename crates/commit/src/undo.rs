//! Taking a commit back, by a new commit that puts its retired files in again.

use std::collections::BTreeMap;

use chrono::Utc;
use keepone_base::parallel::{self, Threads};
use keepone_base::{Error, Result};
use keepone_store::Location;
use serde::Serialize;
use serde_json::{Value, json};

use crate::commit::{Purpose, Restoration};
use crate::conflicts::ReadSet;
use crate::entry::{Entry, Remembered, Undoing, parse_time};
use crate::file_steps::{FileRecord, TableFile};
use crate::names::successor_name_at;
use crate::open_table::OpenTable;
use crate::outcome::uncommitted;
use crate::staging::Stager;
use crate::transaction::Transaction;
use crate::{requests, state_files};

/// In an object store, a restored file passes through this process's memory, some parts at a time.
const RESTORED_AT_ONCE: usize = 4;

/// What an undo did, or in a dry run would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Undone {
    /// The undo's own commit; `None` in a dry run.
    pub commit: Option<u64>,
    /// The commit that it took back.
    pub undone: u64,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The undone commit had created the table, which is now a folder with no file to read.
    pub table_emptied: bool,
    /// The undone commit had steps for a hook, such as the metastore's, that were not taken back.
    pub skipped_hooks: bool,
}

/// A commit, turned round.
struct Reversal {
    entry: Entry,
    /// Its new files as they are now, by the paths that it gave them. Later undos have renamed some.
    to_remove: BTreeMap<String, TableFile>,
    /// The steps that take back those of its hooks.
    hooks: Vec<(String, Value)>,
    restoration: Restoration,
}

impl OpenTable {
    /// Takes back the last commit that still stands, provided that it is `only`.
    pub fn undo(&mut self, only: Option<u64>, dry_run: bool) -> Result<Undone> {
        let number = self.last_standing(only).map_err(uncommitted)?;
        let reversal = self.reverse(number).map_err(uncommitted)?;
        let restoration = &reversal.restoration;
        let to_remove = reversal.to_remove.values();
        let mut undone = Undone {
            commit: None,
            undone: number,
            added: restoration.undoing.paths.values().cloned().collect(),
            removed: to_remove.map(|file| file.path.clone()).collect(),
            table_emptied: restoration.undoing.empties_table,
            skipped_hooks: !restoration.skipped_hooks.is_empty(),
        };
        if dry_run {
            return Ok(undone);
        }

        tracing::debug!(commit = number, files = undone.added.len(), "undoing");
        let transaction = self.stage_reversal(&reversal).map_err(uncommitted)?;
        let purpose = Purpose::Undo(Box::new(reversal.restoration));
        let committed = self.commit(transaction, purpose, ReadSet::WholeTable)?;
        undone.commit = Some(committed.number);
        Ok(undone)
    }

    /// The number of the commit to undo.
    fn last_standing(&self, only: Option<u64>) -> Result<u64> {
        let table = self.table();
        let Some(head) = &self.head else {
            return Err(Error::refused(format_args!(
                "nothing to undo: {table} has no commit"
            )));
        };
        let Some(last) = self.undoable()?.pop() else {
            return Err(Error::refused(format_args!(
                "nothing to undo in {table}: its commits were undone, vacuumed, or are past the {} \
                 that --retain keeps",
                head.retain
            )));
        };
        if let Some(only) = only
            && only != last
        {
            return Err(Error::refused(format_args!(
                "cannot undo commit {only}: the next commit to undo in {table} is {last}"
            )));
        }
        Ok(last)
    }

    /// Plans the undo of commit `number`. Refuses unless all is as that commit left it.
    fn reverse(&self, number: u64) -> Result<Reversal> {
        let log = self.state_dir.log();
        let entry = log.read(number)?;
        let before = log.read_unless_zero(number - 1)?;

        let mut hooks = Vec::new();
        let mut skipped_hooks = Vec::new();
        for (name, steps) in entry.hook_steps() {
            match self.reverse_hook(number, name, steps)? {
                Some(reversed) => hooks.push((name.to_owned(), reversed)),
                None => skipped_hooks.push(name.to_owned()),
            }
        }
        let to_remove = self.follow_new_files(&entry)?;
        self.require_removable(number, &to_remove)?;
        self.require_restorable(&entry)?;

        // A name is never used twice, so that a reader with an old listing cannot read wrong rows.
        let retired_at = parse_time(&entry.time).unwrap_or_else(Utc::now);
        let mut paths = BTreeMap::new();
        for old in entry.steps.old_files() {
            paths.insert(old.path.clone(), successor_name_at(&old.path, retired_at));
        }
        let restoration = Restoration {
            undoing: Undoing {
                commit: number,
                paths,
                empties_table: entry.creates_table && entry.steps.has_data(),
            },
            remembered: self.remembered_before(&entry, before.as_ref())?,
            last_provenance: before.and_then(|before| before.last_provenance),
            skipped_hooks,
        };
        Ok(Reversal {
            entry,
            to_remove,
            hooks,
            restoration,
        })
    }

    /// The steps that take back one hook's; `None` if they are given up.
    fn reverse_hook(&self, number: u64, name: &str, steps: &Value) -> Result<Option<Value>> {
        if self.hooks.are_skipped {
            return Ok(None);
        }
        let hook = self.hooks.get(name, self.table(), number);
        let error = match hook.and_then(|hook| hook.reverse(steps)) {
            Ok(reversed) => return Ok(Some(reversed)),
            Err(error) => error,
        };
        // Steps that were given up may have been taken in part, so they are reversed where the hook
        // can. Where it cannot, they must not block the way back.
        if self.state_dir.log().were_hooks_skipped(number)? {
            tracing::warn!(%error, hook = name, "undoing the files alone");
            return Ok(None);
        }
        Err(error.with_outcome(
            "nothing was committed: mend the cause and run the command again, or run `keepone \
             undo --skip-catalog` to take back the files alone",
        ))
    }

    /// What the table remembers once `entry` is undone. `before` is the entry before it.
    fn remembered_before(&self, entry: &Entry, before: Option<&Entry>) -> Result<Remembered> {
        let now = self.remembered();
        let mut restored = Remembered::after(before);
        // Given with a change of rows, these two are not part of what is taken back.
        if entry.steps.has_data() {
            restored.retain = now.retain;
            restored.retain_for = now.retain_for;
        }
        // A state file that comes back must still be whole.
        for (name, file) in &restored.state_files {
            if now.state_files.get(name) != Some(file) {
                state_files::verify(&self.state_dir, file)?;
            }
        }
        Ok(restored)
    }

    /// Every commit after this one has been undone, and each undo renamed the files that it restored.
    fn follow_new_files(&self, entry: &Entry) -> Result<BTreeMap<String, TableFile>> {
        let mut files = self.new_files_by_path(entry)?;
        for number in entry.number + 1..=self.head_number() {
            let later = self.state_dir.log().read(number)?;
            let Some(undoing) = &later.undoes else {
                continue;
            };
            let restored = self.new_files_by_path(&later)?;
            for file in files.values_mut() {
                if let Some(fresh_path) = undoing.paths.get(&file.path)
                    && let Some(renamed) = restored.get(fresh_path)
                {
                    file.clone_from(renamed);
                }
            }
        }
        Ok(files)
    }

    fn new_files_by_path(&self, entry: &Entry) -> Result<BTreeMap<String, TableFile>> {
        let files = self.state_dir.log().new_files(entry)?.into_iter();
        Ok(files.map(|file| (file.path.clone(), file)).collect())
    }

    /// Removing a file that another program has changed would lose its work.
    fn require_removable(&self, number: u64, files: &BTreeMap<String, TableFile>) -> Result<()> {
        let table = self.table();
        requests::each(&*table.store, &Vec::from_iter(files.values()), |file| {
            let location = table.join(&file.path);
            if location.file()?.as_ref() == Some(&file.stat) {
                return Ok(());
            }
            let reason = "was changed or removed by another program since";
            Err(cannot_undo(number, &location, reason))
        })
    }

    /// Each retired file must be whole, and nothing may have taken its place.
    fn require_restorable(&self, entry: &Entry) -> Result<()> {
        let table = self.table();
        let has_links = self.has_lock();
        let old_files = Vec::from_iter(entry.steps.old_files());
        requests::each(&*table.store, &old_files, |old| {
            let retired = self.retired_file(entry, old)?;
            let found = retired.file()?;
            // A link has the original's version, and a copy has one of its own.
            let is_whole = if has_links {
                old.is(found.as_ref())
            } else {
                found.is_some_and(|stat| stat.size == old.size)
            };
            if !is_whole {
                let reason = format!("(once {}) was changed or removed", old.path);
                return Err(cannot_undo(entry.number, &retired, &reason));
            }
            let original = table.join(&old.path);
            if original.file()?.is_some() {
                let reason = "was written again by another program since";
                return Err(cannot_undo(entry.number, &original, reason));
            }
            Ok(())
        })
    }

    /// Where the bytes of a file that `entry` took out of the table are kept.
    fn retired_file(&self, entry: &Entry, old: &FileRecord) -> Result<Location> {
        let held = self.state_dir.folder_of(entry).join(&old.held_as);
        match &old.mirrored_as {
            Some(copy) if held.file()?.is_none() => Ok(self.state_dir.folder.join(copy)),
            _ => Ok(held),
        }
    }

    /// Stages the retired files under their fresh names.
    fn stage_reversal(&mut self, reversal: &Reversal) -> Result<Transaction> {
        let stager = Stager::new(self.workspace()?);
        let folder = self.state_dir.folder_of(&reversal.entry);
        let threads = Threads::Waiting(folder.store.requests_at_once().min(RESTORED_AT_ONCE));
        let restore = |old: &FileRecord| {
            let path = reversal.restoration.undoing.paths[&old.path].clone();
            let staged = stager.restage(&self.retired_file(&reversal.entry, old)?, &path)?;
            Ok((path, staged))
        };
        let as_it_is_now = |new: &FileRecord| reversal.to_remove[&new.path].clone();

        // Adding and removing change places, so rows still arrive before they leave.
        let steps = &reversal.entry.steps;
        let added = parallel::map(threads, &steps.remove, restore)?;
        let replaced = parallel::map(threads, &steps.replace, |step| {
            let (path, staged) = restore(&step.old)?;
            Ok((as_it_is_now(&step.new), path, staged))
        })?;
        Ok(Transaction {
            operation: "undo".to_owned(),
            summary: json!({ "undone": reversal.entry.number }),
            added,
            replaced,
            removed: steps.add.iter().map(as_it_is_now).collect(),
            hooks: reversal.hooks.clone(),
            ..Transaction::default()
        })
    }
}

fn cannot_undo(number: u64, file: &Location, reason: &str) -> Error {
    Error::refused(format_args!("cannot undo commit {number}: {file} {reason}")).in_file(file)
}
