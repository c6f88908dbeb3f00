//! HDFS, through its own protocol: no JVM and no Hadoop libraries.

mod failure;
mod name_node;
mod permissions;
mod policies;
mod read;
mod store;
mod umask;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hadoop_native::config::Configuration;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use keepone_base::{Error, Result};
use keepone_kerberos::Identity;
use keepone_store::{Stat, Store};

use crate::Meter;
use crate::address::Address;
use crate::network::Network;
use crate::options::Options;
use name_node::NameNode;
use policies::Policies;

const USUAL_PORT: u16 = 8020;
/// Hadoop's 15 tries outlast a failover. With one name node there is none to wait for.
const TRIES_OF_ONE_NODE: (&str, &str) = ("dfs.client.failover.max.attempts", "3");

/// What the calls, readers and writers of one file system share.
struct Connection {
    origin: String,
    client: Client,
    name_node: NameNode,
    /// Who logs in, where the cluster's settings ask for Kerberos.
    kerberos: Option<Identity>,
    umask: u32,
    /// By the folder's path.
    folder_policies: Mutex<HashMap<String, Policies>>,
    meter: Arc<Meter>,
    network: Network,
}

impl Connection {
    fn call<T>(&self, request: impl Future<Output = T>) -> T {
        self.meter.requests.add(1);
        self.network.wait(request)
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        failure::if_present(self.call(self.client.get_file_info(path)))
            .map_err(self.failed("look at", path))
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>> {
        Ok(self.status(path)?.as_ref().map(describe))
    }
}

pub fn connect(address: &Address, options: &Options, meter: Arc<Meter>) -> Result<Arc<dyn Store>> {
    options.check_names()?;
    let origin = address.origin();
    let network = Network::start()?;
    let identity = Identity::from_options(&options.0)?;
    let build = |url: &str, is_one_node: bool| {
        let mut settings =
            HashMap::<&str, &str>::from_iter(is_one_node.then_some(TRIES_OF_ONE_NODE));
        settings.extend(
            options
                .for_hadoop()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        );
        builder_for(&identity)
            .with_url(url)
            .with_config(settings)
            .with_io_runtime(network.handle.clone())
            .build()
    };
    let mut authority = address.authority.clone();
    let client = match build(&origin, authority.contains(':')) {
        // As in Hadoop, a name that is no name service is a host.
        Err(HdfsError::InvalidArgument(_)) if !authority.is_empty() => {
            authority = format!("{authority}:{USUAL_PORT}");
            build(&format!("hdfs://{authority}"), true)
        }
        built => built,
    };
    let client = client.map_err(|cause| unusable(&origin, cause))?;

    let overrides = options
        .for_hadoop()
        .map(|(name, value)| (name.clone(), value.clone()));
    let settings = Configuration::new(None, Some(overrides.collect()))
        .map_err(|cause| unusable(&origin, cause))?;
    let umask = settings.get(umask::SETTING).unwrap_or(umask::USUAL);
    let umask = umask::parse(umask).ok_or_else(|| {
        Error::refused(format_args!(
            "cannot use {origin}: {} is '{umask}'; write it like 027 or u=rwx,g=rx,o=",
            umask::SETTING
        ))
    })?;
    Ok(Arc::new(store::Hdfs(Arc::new(Connection {
        origin,
        client,
        kerberos: settings.security_enabled().then(|| identity.clone()),
        name_node: NameNode::new(&authority, settings, &identity),
        umask,
        folder_policies: Mutex::default(),
        meter,
        network,
    }))))
}

fn builder_for(identity: &Identity) -> ClientBuilder {
    let mut builder = ClientBuilder::new();
    if let Some(principal) = &identity.principal {
        builder = builder.with_kerberos_principal(principal);
    }
    if let (Some(keytab), Some(cache)) = (&identity.keytab, identity.cache()) {
        builder = builder
            .with_kerberos_keytab(keytab)
            .with_kerberos_cache(cache);
    }
    builder
}

fn unusable(origin: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::refused(format_args!(
        "cannot use {origin}: {cause}; check HADOOP_CONF_DIR, or write hdfs://HOST:PORT/PATH"
    ))
    .caused_by(cause)
}

fn describe(status: &FileStatus) -> Stat {
    if status.isdir {
        return Stat::FOLDER;
    }
    Stat {
        is_folder: false,
        size: status.length as u64,
        version: status.modification_time.to_string(),
    }
}
