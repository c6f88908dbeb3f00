//! S3, Google Cloud Storage and Azure Storage, through `object_store`.

mod attributes;
mod aws;
mod bucket;
mod clients;
mod copy;
mod custom;
mod describe;
mod failure;
pub mod glue;
mod part_requests;
mod parts;
mod read;
mod reply;
mod rights;
mod settings;
mod transport;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use http::Method;
use keepone_base::{Error, Result};
use keepone_store::{Attributes, Bucket, Store};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{Error as Failure, ObjectStore};

pub use settings::knows_option;

use crate::Meter;
use crate::address::{Address, Cloud};
use crate::network::Network;
use crate::options::Options;
use custom::{Answer, Call, Signer};
use describe::Description;
use failure::{Explainer, is_missing};
use settings::Settings;

type Cause = Box<dyn std::error::Error + Send + Sync>;

trait Client: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Client for T {}

/// What the calls, readers and uploads of one bucket share.
struct Connection {
    cloud: Cloud,
    bucket: String,
    client: Arc<dyn Client>,
    signer: Signer,
    /// The headers of the encryption that the user's settings ask for, if they ask for any.
    encryption: Option<Attributes>,
    /// Whether each object, and each part of an upload, is sent with a checksum.
    sends_checksums: bool,
    explainer: Explainer,
    meter: Arc<Meter>,
    network: Network,
    /// The last look at each object, by its path.
    described: Mutex<HashMap<String, Arc<Description>>>,
    /// The bucket's default mode of Object Lock, once it was asked for.
    retention: OnceLock<Option<String>>,
}

impl Connection {
    /// `Path::from` would percent-encode the key.
    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(path).map_err(|cause| {
            let url = self.explainer.url(path);
            Error::refused(format_args!("cannot use the name {url:?}: {cause}")).caused_by(cause)
        })
    }

    /// Waits for a request. `action` and `path` word its failure.
    fn wait<T>(
        &self,
        action: &str,
        path: &str,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T> {
        let outcome = self.network.wait(request);
        outcome.map_err(|cause| self.explainer.failed(action, path, &cause))
    }

    /// `None` if the object or the upload is not there.
    fn wait_if_present<T>(
        &self,
        action: &str,
        path: &str,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<Option<T>> {
        self.wait(action, path, async {
            match request.await {
                Err(cause) if is_missing(&cause) => Ok(None),
                outcome => outcome.map(Some),
            }
        })
    }

    fn call_if_present(&self, action: &str, path: &str, call: Call) -> Result<Option<Answer>> {
        self.wait_if_present(action, path, self.send(&self.key(path)?, call))
    }

    /// The client's own call is the one for many objects, which some stores lack, and which reports
    /// failures inside a successful reply.
    fn delete(&self, path: &str) -> Result<()> {
        self.call_if_present("delete", path, Call::new(Method::DELETE))?;
        Ok(())
    }
}

pub fn connect(
    cloud: Cloud,
    address: &Address,
    options: &Options,
    meter: Arc<Meter>,
) -> Result<Arc<dyn Store>> {
    options.check_names()?;
    let settings = Settings::gather(cloud, options);
    let network = Network::start()?;
    let mut explainer = Explainer::new(cloud, address.origin(), settings.secrets());
    let built = network.wait(clients::build(cloud, address, &settings, meter.clone()));
    let built = built.map_err(|cause| explainer.unusable(cause.as_ref()))?;
    explainer.set_endpoint(built.endpoint.as_deref());
    let connection = Arc::new(Connection {
        cloud,
        bucket: address.authority.clone(),
        client: built.client,
        signer: built.signer,
        encryption: built.encryption,
        sends_checksums: built.sends_checksums,
        explainer,
        meter,
        network,
        described: Mutex::default(),
        retention: OnceLock::new(),
    });
    Ok(Arc::new(Bucket(Arc::new(bucket::Requests(connection)))))
}

/// An ETag is quoted in some replies and bare in others.
fn version(e_tag: Option<&str>) -> String {
    e_tag.unwrap_or_default().trim_matches('"').to_owned()
}
