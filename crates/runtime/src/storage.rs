//! From the text that names a table or a batch to a place in a store.

use std::collections::BTreeMap;
use std::sync::Arc;

use keepone_base::Result;
use keepone_remote::{GlueService, Remotes};
use keepone_store::{Location, Store};
use serde::{Deserialize, Serialize};

/// What a command exchanged with object stores and HDFS, for the table, its state and the batch. All zero on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// HTTP requests, retries included, and operations on HDFS.
    pub requests: u64,
    /// The contents of files that were fetched.
    pub bytes_downloaded: u64,
    /// The contents of files that were sent.
    pub bytes_uploaded: u64,
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.bytes_downloaded += other.bytes_downloaded;
        self.bytes_uploaded += other.bytes_uploaded;
    }
}

/// The stores that one command uses.
#[derive(Clone)]
pub struct Storage {
    remotes: Arc<Remotes>,
    /// A store that a test put in the place of the table's.
    stand_in: Option<Arc<dyn Store>>,
}

/// How a test names a place in its stand-in, which as a disk has no origin of its own.
fn stand_in_origin(store: &dyn Store) -> &str {
    match store.origin() {
        "" => "stand-in:",
        origin => origin,
    }
}

impl Storage {
    pub fn new(options: BTreeMap<String, String>, stand_in: Option<Arc<dyn Store>>) -> Self {
        Self {
            remotes: Arc::new(Remotes::new(options)),
            stand_in,
        }
    }

    /// The place that a path or URL names.
    pub fn locate(&self, text: &str) -> Result<Location> {
        if let Some(store) = &self.stand_in
            && let Some(path) = text.strip_prefix(stand_in_origin(&**store))
        {
            return Ok(Location {
                store: store.clone(),
                path: path.to_owned(),
            });
        }
        match self.remotes.locate(text)? {
            Some(remote) => Ok(remote),
            None => Location::parse(text),
        }
    }

    /// Like [`Storage::locate`], for the table's folder or its state, which a stand-in always holds.
    pub fn locate_table(&self, text: &str) -> Result<Location> {
        match &self.stand_in {
            Some(store) => Ok(Location {
                store: store.clone(),
                path: text.to_owned(),
            }),
            None => self.locate(text),
        }
    }

    /// AWS Glue in this region, or in that of the settings.
    pub fn glue(&self, region: Option<&str>) -> Result<Arc<dyn GlueService>> {
        self.remotes.glue(region)
    }

    /// The storage options, which a metastore's client reads too.
    pub fn options(&self) -> Result<&BTreeMap<String, String>> {
        self.remotes.options()
    }

    /// Whether any place that was located is in an object store or HDFS.
    pub fn is_remote(&self) -> bool {
        self.remotes.are_in_use()
    }

    /// What went to and from remote stores since the command began.
    pub fn traffic(&self) -> Traffic {
        let meter = self.remotes.meter();
        Traffic {
            requests: meter.requests.get(),
            bytes_downloaded: meter.bytes_downloaded.get(),
            bytes_uploaded: meter.bytes_uploaded.get(),
        }
    }
}
