//! Object stores and HDFS, behind the blocking interface of `keepone-store`.
//!
//! Internal to keepone. Programs use `keepone-core`.
// A build that lacks a store still parses its URLs, to say which feature they need.
#![cfg_attr(not(all(feature = "cloud", feature = "hdfs")), allow(dead_code))]

mod address;
#[cfg(feature = "cloud")]
mod cloud;
mod glue;
#[cfg(feature = "hdfs")]
mod hdfs;
mod meter;
#[cfg(feature = "network")]
mod network;
mod options;
#[cfg(feature = "network")]
mod ranges;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use keepone_base::{Result, lock};
use keepone_store::{Location, Store};

use address::{Address, Service};
pub use glue::{GlueFault, GlueService};
pub use meter::Meter;
use options::Options;

/// The remote stores of one command, each connected at its first use.
pub struct Remotes {
    options: Options,
    meter: Arc<Meter>,
    by_origin: Mutex<HashMap<String, Arc<dyn Store>>>,
    /// By the region that a URL names.
    glue: Mutex<HashMap<Option<String>, Arc<dyn GlueService>>>,
}

impl Remotes {
    pub fn new(options: BTreeMap<String, String>) -> Self {
        Self {
            options: Options(options),
            meter: Arc::default(),
            by_origin: Mutex::default(),
            glue: Mutex::default(),
        }
    }

    /// `None` if the text is not the URL of a remote store.
    pub fn locate(&self, text: &str) -> Result<Option<Location>> {
        let Some(address) = Address::parse(text)? else {
            return Ok(None);
        };
        let origin = address.origin();
        let mut stores = lock(&self.by_origin);
        if !stores.contains_key(&origin) {
            stores.insert(origin.clone(), self.connect(&address)?);
        }
        Ok(Some(Location {
            store: stores[&origin].clone(),
            path: address.path,
        }))
    }

    /// Glue in this region, or in that of the settings.
    pub fn glue(&self, region: Option<&str>) -> Result<Arc<dyn GlueService>> {
        let mut known = lock(&self.glue);
        let key = region.map(str::to_owned);
        if !known.contains_key(&key) {
            known.insert(key.clone(), self.connect_to_glue(region)?);
        }
        Ok(known[&key].clone())
    }

    /// The storage options, once it is sure that each name is known.
    pub fn options(&self) -> Result<&BTreeMap<String, String>> {
        self.options.check_names()?;
        Ok(&self.options.0)
    }

    pub fn are_in_use(&self) -> bool {
        !lock(&self.by_origin).is_empty()
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    #[cfg(feature = "cloud")]
    fn connect_to_glue(&self, region: Option<&str>) -> Result<Arc<dyn GlueService>> {
        cloud::glue::connect(region, &self.options)
    }

    #[cfg(not(feature = "cloud"))]
    fn connect_to_glue(&self, _region: Option<&str>) -> Result<Arc<dyn GlueService>> {
        Err(keepone_base::Error::refused(
            "this build of keepone cannot reach Glue; build it with the feature 'cloud'",
        ))
    }

    fn connect(&self, address: &Address) -> Result<Arc<dyn Store>> {
        match address.service {
            #[cfg(feature = "hdfs")]
            Service::Hdfs => hdfs::connect(address, &self.options, self.meter.clone()),
            #[cfg(feature = "cloud")]
            Service::Cloud(cloud) => {
                cloud::connect(cloud, address, &self.options, self.meter.clone())
            }
            #[cfg(not(all(feature = "cloud", feature = "hdfs")))]
            _ => Err(keepone_base::Error::refused(format_args!(
                "this build of keepone cannot reach {}; build it with the feature '{}'",
                address.origin(),
                if address.service == Service::Hdfs {
                    "hdfs"
                } else {
                    "cloud"
                }
            ))),
        }
    }
}
