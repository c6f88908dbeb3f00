//! Calls to the name node that `hdfs-native` lacks: policies, extended attributes and access checks.
//!
//! The messages are those of Hadoop's `ClientNamenodeProtocol.proto`, less the fields not used here.

use std::sync::Arc;
use std::time::Duration;

use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::{ClientAuth, KerberosCredentials, KerberosServerPrincipal};
use hdfs_native::HdfsError;
use keepone_kerberos::Identity;
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

/// Between rounds of asking each name node. Together they outlast a failover.
const PAUSES_IN_SECONDS: [u64; 6] = [0, 1, 3, 8, 15, 30];

/// What a name node answers when another one must be asked, or it must be asked later.
const NOT_NOW: [&str; 3] = [
    "StandbyException",
    "ObserverRetryOnActiveException",
    "RetriableException",
];

/// The active name node of one file system, connected at its first use.
pub struct NameNode {
    settings: Configuration,
    /// `None` for the environment's ticket or delegation token.
    auth: Option<Arc<ClientAuth>>,
    addresses: Vec<String>,
    /// The name of the name service, if it is one.
    service: Option<String>,
    /// With the index of its address.
    active: Mutex<Option<(usize, Arc<RpcConnection<()>>)>>,
}

impl NameNode {
    /// `authority` is `HOST:PORT`, a name service, or empty for the default file system.
    pub fn new(authority: &str, settings: Configuration, identity: &Identity) -> Self {
        let authority = match (authority, settings.get("fs.defaultFS")) {
            ("", Some(url)) => url
                .trim()
                .trim_start_matches("hdfs://")
                .trim_end_matches('/'),
            _ => authority,
        };
        let nodes = settings.get(&format!("dfs.ha.namenodes.{authority}"));
        let service = nodes.map(|_| authority.to_owned());
        let address_of = |node: &str| {
            let name = format!("dfs.namenode.rpc-address.{authority}.{}", node.trim());
            settings.get(&name).map(|address| address.trim().to_owned())
        };
        let addresses = match nodes {
            Some(nodes) => nodes.split(',').filter_map(address_of).collect(),
            None => vec![authority.to_owned()],
        };
        let credentials = KerberosCredentials {
            principal: identity.principal.clone(),
            keytab: identity.keytab.clone(),
            cache: identity.cache(),
        };
        Self {
            settings,
            auth: identity
                .principal
                .is_some()
                .then(|| ClientAuth::new(credentials)),
            addresses,
            service,
            active: Mutex::default(),
        }
    }

    /// Every call made so is harmless twice.
    pub async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<Reply, HdfsError> {
        let request = request.encode_length_delimited_to_vec();
        let first = self
            .active
            .lock()
            .await
            .as_ref()
            .map_or(0, |(index, _)| *index);
        let mut failure = HadoopError::InvalidArgument("no name node is configured".to_owned());
        for pause in PAUSES_IN_SECONDS {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            for turn in 0..self.addresses.len() {
                let index = (first + turn) % self.addresses.len();
                match self.ask(index, method, &request).await {
                    Err(cause) if is_passing(&cause) => {
                        let address = &self.addresses[index];
                        tracing::debug!(method, address, "a name node cannot serve; trying again");
                        failure = cause;
                    }
                    outcome => return outcome.map_err(as_the_clients),
                }
            }
        }
        Err(as_the_clients(failure))
    }

    async fn ask<Reply: Message + Default>(
        &self,
        index: usize,
        method: &str,
        request: &[u8],
    ) -> Result<Reply, HadoopError> {
        let connection = self.connection(index).await?;
        let reply = connection
            .call(method, request)
            .await
            .map_err(|cause| cause.into_error())?;
        Ok(Reply::decode_length_delimited(reply)?)
    }

    async fn connection(&self, index: usize) -> Result<Arc<RpcConnection<()>>, HadoopError> {
        let mut active = self.active.lock().await;
        if let Some((current, connection)) = &*active
            && *current == index
            && connection.is_alive()
        {
            return Ok(connection.clone());
        }
        let address = &self.addresses[index];
        let token_service = match &self.service {
            Some(service) => format!("ha-hdfs:{service}"),
            None => self.settings.token_service(address),
        };
        let principal = match self.settings.get("dfs.namenode.kerberos.principal") {
            Some(name) => KerberosServerPrincipal::Configured(name.trim().to_owned()),
            None => KerberosServerPrincipal::Pattern("*".to_owned()),
        };
        let options = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &token_service,
            token_service_aliases: std::slice::from_ref(address),
            server_principal: Some(principal),
            effective_user: None,
            auth: self.auth.clone(),
            token: None,
        };
        let runtime = Handle::current();
        let connection =
            RpcConnection::connect(address, options, None, &self.settings, &runtime).await?;
        Ok(active.insert((index, Arc::new(connection))).1.clone())
    }
}

fn is_passing(error: &HadoopError) -> bool {
    match error {
        HadoopError::IOError(_) => true,
        HadoopError::RPCError(class, _) | HadoopError::FatalRPCError(class, _) => {
            NOT_NOW.iter().any(|name| class.ends_with(name))
        }
        _ => false,
    }
}

/// So that one piece of code explains the errors of both.
fn as_the_clients(error: HadoopError) -> HdfsError {
    match error {
        HadoopError::IOError(cause) => HdfsError::IOError(cause),
        HadoopError::RPCError(class, message) => HdfsError::RPCError(class, message),
        HadoopError::FatalRPCError(class, message) => HdfsError::FatalRPCError(class, message),
        HadoopError::SASLError(message) => HdfsError::SASLError(message),
        HadoopError::GSSAPIError(_, _, message) => HdfsError::SASLError(message),
        HadoopError::NoSASLMechanism => HdfsError::NoSASLMechanism,
        other => HdfsError::OperationFailed(other.to_string()),
    }
}

/// The request of `getErasureCodingPolicy`, `getStoragePolicy`, `unsetStoragePolicy` and `getXAttrs`.
#[derive(Message)]
pub struct OfPath {
    #[prost(string, required, tag = "1")]
    pub path: String,
}

/// The reply to `getErasureCodingPolicy`.
#[derive(Message)]
pub struct ErasureCodingReply {
    #[prost(message, optional, tag = "1")]
    pub policy: Option<ErasureCodingPolicy>,
}

#[derive(Message)]
pub struct ErasureCodingPolicy {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(uint32, required, tag = "4")]
    pub id: u32,
}

/// The reply to `getStoragePolicy`.
#[derive(Message)]
pub struct StoragePolicyReply {
    #[prost(message, optional, tag = "1")]
    pub policy: Option<StoragePolicy>,
}

#[derive(Message)]
pub struct StoragePolicy {
    #[prost(string, required, tag = "2")]
    pub name: String,
}

/// The request of `setErasureCodingPolicy` and `setStoragePolicy`.
#[derive(Message)]
pub struct SetPolicy {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(string, required, tag = "2")]
    pub name: String,
}

/// The reply to `getXAttrs`. Each is an `XAttrProto`, which is only passed on.
#[derive(Message)]
pub struct ExtendedAttributes {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub encoded: Vec<Vec<u8>>,
}

/// The request of `setXAttr`.
#[derive(Message)]
pub struct SetExtendedAttribute {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(bytes = "vec", required, tag = "2")]
    pub encoded: Vec<u8>,
    #[prost(uint32, required, tag = "3")]
    pub flags: u32,
}

/// The request of `checkAccess`.
#[derive(Message)]
pub struct CheckAccess {
    #[prost(string, required, tag = "1")]
    pub path: String,
    /// As one digit of a mode.
    #[prost(uint32, required, tag = "2")]
    pub rights: u32,
}
