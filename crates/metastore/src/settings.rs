//! Which servers to call and how, from `hive-site.xml` and the storage options.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use keepone_base::{Error, Result};
use keepone_kerberos::Identity;

use crate::address::parse_server;
use crate::sasl::{Kerberos, Protection};
use crate::site::{Properties, Site, expand};
use crate::tls::Trust;

/// A setting under the name that Hive 3 gave it, and under its older one. Hive takes either.
type Setting = [&'static str; 2];

const URIS: Setting = ["metastore.thrift.uris", "hive.metastore.uris"];
const USES_SASL: Setting = ["metastore.sasl.enabled", "hive.metastore.sasl.enabled"];
const PRINCIPAL: Setting = [
    "metastore.kerberos.principal",
    "hive.metastore.kerberos.principal",
];
const USES_TLS: Setting = ["metastore.use.SSL", "hive.metastore.use.SSL"];
const TRUSTSTORE: Setting = [
    "metastore.truststore.path",
    "hive.metastore.truststore.path",
];
const PROTECTION: Setting = ["hadoop.rpc.protection", "hadoop.rpc.protection"];

/// Settings that keepone cannot follow, each with the values that change nothing.
const UNSUPPORTED: [(Setting, &[&str]); 6] = [
    (
        [
            "metastore.client.transport.mode",
            "hive.metastore.client.transport.mode",
        ],
        &["binary"],
    ),
    (
        [
            "metastore.thrift.framed.transport.enabled",
            "hive.metastore.thrift.framed.transport.enabled",
        ],
        &["false"],
    ),
    (
        [
            "metastore.thrift.compact.protocol.enabled",
            "hive.metastore.thrift.compact.protocol.enabled",
        ],
        &["false"],
    ),
    (
        [
            "metastore.client.auth.mode",
            "hive.metastore.client.auth.mode",
        ],
        &["nosasl", "none", "kerberos"],
    ),
    (
        [
            "metastore.service.discovery.mode",
            "hive.metastore.service.discovery.mode",
        ],
        &[],
    ),
    // A table of the same name in the usual catalog would be another table.
    (
        [
            "metastore.catalog.default",
            "hive.metastore.catalog.default",
        ],
        &["hive"],
    ),
];

const USUAL_PRINCIPAL: &str = "hive/_HOST";

pub struct Settings {
    /// Each as `HOST:PORT`, in the order in which to try them. There is at least one.
    pub servers: Vec<String>,
    pub kerberos: Option<Kerberos>,
    pub tls: Option<Trust>,
    /// What to do about a server that demands a login which these settings lack.
    pub advice: String,
}

impl Settings {
    /// For the server that a URL names, or with `None` for those that the settings list.
    pub fn gather(named: Option<&str>, options: &BTreeMap<String, String>) -> Result<Self> {
        require_known(options)?;
        let mut sources = Sources {
            options,
            site: Site::find()?,
        };
        let mut advice = "set HIVE_CONF_DIR to the folder of its hive-site.xml".to_owned();
        if let Some(path) = &sources.site.path {
            advice = format!("turn that on in {}", path.display());
        }

        // The file's settings are for the metastores that it lists. Another may have none of them.
        if let (Some(named), Some(path)) = (named, &sources.site.path) {
            let listed = sources.in_site(URIS).unwrap_or_default();
            let listed: Vec<String> = uris(&listed).filter_map(|(_, server)| server).collect();
            if !listed.is_empty() && position(&listed, named).is_none() {
                advice = format!("add it to {} in {}", URIS[1], path.display());
                sources.site = Site::default();
            }
        }

        sources.require_supported()?;
        Ok(Self {
            servers: sources.servers(named)?,
            kerberos: sources.kerberos()?,
            tls: sources.tls()?,
            advice,
        })
    }
}

struct Sources<'a> {
    options: &'a Properties,
    site: Site,
}

impl Sources<'_> {
    /// An option overrides the file. An empty value is none.
    fn get(&self, setting: Setting) -> Option<String> {
        let value = self.in_options(setting).or_else(|| self.in_site(setting));
        value.filter(|value| !value.is_empty())
    }

    fn in_options(&self, setting: Setting) -> Option<String> {
        let value = setting.iter().find_map(|name| self.options.get(*name))?;
        Some(value.trim().to_owned())
    }

    fn in_site(&self, setting: Setting) -> Option<String> {
        let properties = &self.site.properties;
        let value = setting.iter().find_map(|name| properties.get(*name))?;
        Some(expand(value, properties))
    }

    /// Whether a switch is on. Giving the option that it goes with turns it on too.
    fn is_on(&self, switch: Setting, implied_by: Setting) -> Result<bool> {
        if self.in_options(switch).is_none() && self.in_options(implied_by).is_some() {
            return Ok(true);
        }
        match self
            .get(switch)
            .map(|value| value.to_lowercase())
            .as_deref()
        {
            Some("true") => Ok(true),
            Some("false") | None => Ok(false),
            Some(other) => Err(Error::refused(format_args!(
                "{} is {other:?}; write true or false",
                switch[1]
            ))),
        }
    }

    fn require_supported(&self) -> Result<()> {
        for (setting, harmless) in UNSUPPORTED {
            if let Some(value) = self.get(setting)
                && !harmless.contains(&value.to_lowercase().as_str())
            {
                return Err(Error::refused(format_args!(
                    "keepone cannot call a metastore as {name}={value} asks; \
                     if the table can be reached without that, give --storage-option {name}=",
                    name = setting[1]
                )));
            }
        }
        Ok(())
    }

    /// The named server comes first. If it is one of those listed, the others stand in for it.
    fn servers(&self, named: Option<&str>) -> Result<Vec<String>> {
        let mut servers = Vec::new();
        for (uri, server) in uris(&self.get(URIS).unwrap_or_default()) {
            servers.push(server.ok_or_else(|| {
                Error::refused(format_args!(
                    "{} holds {uri:?}; write each as thrift://HOST:PORT",
                    URIS[1]
                ))
            })?);
        }
        let Some(named) = named else {
            if servers.is_empty() {
                return Err(self.no_server());
            }
            return Ok(servers);
        };
        match position(&servers, named) {
            Some(index) => servers.rotate_left(index),
            None => servers = vec![named.to_owned()],
        }
        Ok(servers)
    }

    fn no_server(&self) -> Error {
        let lack = match &self.site.path {
            Some(path) => format!("{} has no {}", path.display(), URIS[1]),
            None => "HIVE_CONF_DIR holds no hive-site.xml".to_owned(),
        };
        Error::refused(format_args!(
            "the URL names no metastore, and {lack}; write hive://HOST:PORT/DATABASE.TABLE"
        ))
    }

    fn kerberos(&self) -> Result<Option<Kerberos>> {
        if !self.is_on(USES_SASL, PRINCIPAL)? {
            return Ok(None);
        }
        let accepted = match self.get(PROTECTION) {
            Some(list) => Protection::parse_list(&list)?,
            None => Protection::ALL.to_vec(),
        };
        Ok(Some(Kerberos {
            identity: Identity::from_options(self.options)?,
            server_principal: self
                .get(PRINCIPAL)
                .unwrap_or_else(|| USUAL_PRINCIPAL.to_owned()),
            accepted,
        }))
    }

    fn tls(&self) -> Result<Option<Trust>> {
        if !self.is_on(USES_TLS, TRUSTSTORE)? {
            return Ok(None);
        }
        Trust::load(self.get(TRUSTSTORE).map(PathBuf::from).as_deref()).map(Some)
    }
}

/// A misspelled name must not leave a connection less protected than was meant.
fn require_known(options: &Properties) -> Result<()> {
    let followed = [URIS, USES_SASL, PRINCIPAL, USES_TLS, TRUSTSTORE];
    let known = followed
        .iter()
        .chain(UNSUPPORTED.iter().map(|(setting, _)| setting));
    let known: Vec<&str> = known.flatten().copied().collect();
    for name in options.keys() {
        let is_ours = name.starts_with("hive.") || name.starts_with("metastore.");
        if is_ours && !known.contains(&name.as_str()) {
            return Err(Error::refused(format_args!(
                "keepone does not know the storage option '{name}'; a metastore's are {}",
                followed.map(|[_, older]| older).join(", ")
            )));
        }
    }
    Ok(())
}

/// Each URI of a list, with its server unless it is malformed.
fn uris(list: &str) -> impl Iterator<Item = (&str, Option<String>)> {
    let uris = list.split(',').map(str::trim).filter(|uri| !uri.is_empty());
    uris.map(|uri| {
        let authority = uri.trim_end_matches('/').strip_prefix("thrift://");
        (uri, authority.and_then(parse_server))
    })
}

/// Where the list has this server, under this name or another.
fn position(servers: &[String], wanted: &str) -> Option<usize> {
    let addresses = |server: &str| -> Vec<SocketAddr> {
        server.to_socket_addrs().into_iter().flatten().collect()
    };
    let by_name = servers
        .iter()
        .position(|server| server.eq_ignore_ascii_case(wanted));
    by_name.or_else(|| {
        servers.iter().position(|server| {
            let known = addresses(server);
            addresses(wanted)
                .iter()
                .any(|address| known.contains(address))
        })
    })
}
