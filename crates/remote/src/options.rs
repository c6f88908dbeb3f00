//! `--storage-option`. One set serves all of a command's stores, and each takes the names that it knows.

use std::collections::BTreeMap;

use keepone_base::{Error, Result};
use keepone_kerberos::Identity;

pub struct Options(pub BTreeMap<String, String>);

impl Options {
    /// In lower case, so that `AWS_REGION` means what it does in the environment.
    pub fn for_clouds(&self) -> impl Iterator<Item = (String, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.to_ascii_lowercase(), value.as_str()))
    }

    pub fn for_hadoop(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(|(name, _)| is_hadoops(name))
    }

    /// A misspelled name must not leave a client with other credentials or another endpoint than was meant.
    pub fn check_names(&self) -> Result<()> {
        self.0.keys().find(|name| !is_known(name)).map_or(Ok(()), |name| {
            Err(Error::refused(format_args!(
                "no store knows the storage option '{name}'; names look like aws_endpoint, aws_profile, \
                 azure_storage_account_key, google_service_account, or Hadoop's dfs.client.use.datanode.hostname"
            )))
        })
    }
}

fn is_known(name: &str) -> bool {
    // The metastore's client checks its own.
    let is_a_metastores = name.starts_with("hive.") || name.starts_with("metastore.");
    is_hadoops(name) || is_a_clouds(name) || is_a_metastores || Identity::OPTIONS.contains(&name)
}

fn is_hadoops(name: &str) -> bool {
    matches!(name, "fs.defaultFS" | "fs.permissions.umask-mode")
        || ["dfs.", "hadoop.", "ipc."]
            .iter()
            .any(|start| name.starts_with(start))
}

#[cfg(feature = "cloud")]
fn is_a_clouds(name: &str) -> bool {
    crate::cloud::knows_option(&name.to_ascii_lowercase())
}

#[cfg(not(feature = "cloud"))]
fn is_a_clouds(_name: &str) -> bool {
    false
}
