//! Who keepone logs in as, and what to do when it cannot.

use std::collections::BTreeMap;
use std::fs::File;

use keepone_base::{Error, Result};

use crate::gssapi::{Context, Credentials, Failure};

const PRINCIPAL: &str = "kerberos_principal";
const KEYTAB: &str = "kerberos_keytab";

/// With neither field, it is the user of the ticket cache, as the library finds that.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub principal: Option<String>,
    pub keytab: Option<String>,
}

impl Identity {
    /// The storage options that name one.
    pub const OPTIONS: [&str; 2] = [PRINCIPAL, KEYTAB];

    pub fn from_options(options: &BTreeMap<String, String>) -> Result<Self> {
        let identity = Self {
            principal: options.get(PRINCIPAL).cloned(),
            keytab: options.get(KEYTAB).cloned(),
        };
        let Some(keytab) = &identity.keytab else {
            return Ok(identity);
        };
        if identity.principal.is_none() {
            return Err(Error::refused(format_args!(
                "{KEYTAB} needs the storage option {PRINCIPAL} too; `klist -k` lists a keytab's principals"
            )));
        }
        // The library would report a missing ticket cache instead.
        if let Err(cause) = File::open(keytab) {
            let error = Error::refused(format_args!("cannot read the keytab {keytab}: {cause}"));
            return Err(error.in_file(keytab).caused_by(cause));
        }
        Ok(identity)
    }

    /// Where a keytab's tickets are kept: in this process, so that the user's own cache stays as it is.
    pub fn cache(&self) -> Option<String> {
        let principal = self.principal.as_ref()?;
        let keytab = self.keytab.as_ref()?;
        Some(format!("MEMORY:keepone {principal} {keytab}"))
    }

    /// Fails, and says why, unless there is a valid ticket or a keytab gives one.
    pub fn require_ticket(&self) -> Result<()> {
        self.credentials().map(drop)
    }

    /// Begins a login to the server that has this principal.
    pub fn context_for(&self, server_principal: &str) -> Result<Context> {
        Context::new(self.credentials()?, server_principal)
    }

    fn credentials(&self) -> Result<Credentials> {
        let cache = self.cache();
        let store = cache.as_deref().zip(self.keytab.as_deref());
        Credentials::acquire(self.principal.as_deref(), store)?
            .map_err(|failure| self.without_ticket(&failure))
    }

    fn without_ticket(&self, failure: &Failure) -> Error {
        if let (Some(principal), Some(keytab)) = (&self.principal, &self.keytab) {
            return Error::storage(format_args!(
                "cannot get a Kerberos ticket for {principal} with the keytab {keytab}: {failure}"
            ));
        }
        if failure.is_expiry {
            return expired();
        }
        Error::storage(format_args!(
            "there is no Kerberos ticket: {failure}; run kinit, or give the storage options {KEYTAB} and {PRINCIPAL}"
        ))
    }
}

pub(crate) fn expired() -> Error {
    Error::storage(format_args!(
        "the Kerberos ticket has expired; run kinit, or give the storage options {KEYTAB} and {PRINCIPAL}"
    ))
}
