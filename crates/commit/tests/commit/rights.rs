//! What a store will not do is found out before the commit point.

use std::sync::Arc;

use bytes::Bytes;
use keepone_base::ErrorKind::Storage;
use keepone_base::{Error, Result, Source};
use keepone_commit::Access;
use keepone_store::testing::{MemoryStore, Server};
use keepone_store::{Bucket, Entry, Kind, Location, Objects, Stat, Upload, UploadOptions};

use crate::support::Edit::{Add, Replace};
use crate::support::*;

const FILES: &[(&str, &str)] = &[("p=1/a", "a")];

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    NoDeletingIn(&'static str),
    ReadOnly,
    /// It reports no failure, and copies nothing.
    LosesCopies,
}

/// A bucket in memory with one flaw.
struct Flawed {
    sound: Location,
    flaw: Flaw,
}

fn sound(store: &MemoryStore) -> Location {
    store.served(Server::Bucket("lake"), None).with_path(TABLE)
}

fn flawed(store: &MemoryStore, flaw: Flaw) -> Location {
    let sound = sound(store);
    Location {
        store: Arc::new(Bucket(Arc::new(Flawed { sound, flaw }))),
        path: TABLE.to_owned(),
    }
}

impl Flawed {
    fn objects(&self) -> &dyn Objects {
        let Kind::Objects(objects) = self.sound.store.kind() else {
            unreachable!("it is a bucket")
        };
        objects
    }
}

impl Objects for Flawed {
    fn require_removable(&self, folder: &str, _files: &[(&str, &Stat)]) -> Result<()> {
        match self.flaw {
            Flaw::NoDeletingIn(closed) if folder.ends_with(closed) => Err(Error::denied("denied")),
            _ => Ok(()),
        }
    }

    fn require_writable(&self, _folder: &str) -> Result<()> {
        if self.flaw == Flaw::ReadOnly {
            return Err(Error::denied("denied"));
        }
        Ok(())
    }

    fn copy(&self, from: &str, stat: &Stat, to: &str) -> Result<Option<Stat>> {
        if self.flaw == Flaw::LosesCopies {
            return Ok(None);
        }
        self.objects().copy(from, stat, to)
    }

    fn origin(&self) -> &str {
        self.objects().origin()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.objects().list(folder)
    }

    fn has_folder(&self, folder: &str) -> Result<bool> {
        self.objects().has_folder(folder)
    }

    fn head(&self, path: &str) -> Result<Option<Stat>> {
        self.objects().head(path)
    }

    fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.objects().get(path)
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        self.objects().open(path, stat)
    }

    fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<Stat> {
        self.objects().put_if_absent(path, bytes)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.objects().delete(path)
    }

    fn start_upload_with(&self, path: &str, options: &UploadOptions) -> Result<Box<dyn Upload>> {
        self.objects().start_upload_with(path, options)
    }

    fn complete_upload(&self, path: &str, id: &str, parts: &[String]) -> Result<()> {
        self.objects().complete_upload(path, id, parts)
    }

    fn abort_upload(&self, path: &str, id: &str) -> Result<()> {
        self.objects().abort_upload(path, id)
    }
}

#[test]
fn without_the_right_to_delete_nothing_is_committed_or_undone() {
    // A partition, the table, and its folder in the state.
    for folder in ["/p=1", TABLE, "-0000000000000001"] {
        let store = table_of(FILES).0;
        let table = sound(&store);
        let restricted = flawed(&store, Flaw::NoDeletingIn(folder));
        let edits = [Replace("a", "b"), Add("p=2/c", "c")];
        fails(edit(&restricted, &edits), Storage, "nothing was committed");
        assert_eq!(texts(&table), ["a"]);

        assert_eq!(edit(&table, &edits).unwrap(), 1);
        let undone = writer(&restricted).undo(None, false);
        fails(undone, Storage, "nothing was committed");
        assert_eq!(texts(&table), ["b", "c"]);
        assert_eq!(reader(&table).next_commit(), 2);
    }
}

#[test]
fn a_retired_copy_that_is_not_there_stops_the_commit() {
    let store = table_of(FILES).0;
    let table = flawed(&store, Flaw::LosesCopies);
    let outcome = edit(&table, &[Replace("a", "b")]);
    fails(outcome, Storage, "nothing was committed");
    assert_eq!(texts(&table), ["a"]);
    assert!(store.pending_uploads().is_empty());
}

#[test]
fn a_dry_run_fails_where_the_state_cannot_be_written() {
    let store = table_of(FILES).0;
    open(&sound(&store), Access::DryRun).unwrap();
    let table = flawed(&store, Flaw::ReadOnly);
    open(&table, Access::Read).unwrap();
    fails(open(&table, Access::DryRun), Storage, "--state can move");
}
