//! The URL of a table in a catalog.

use std::fmt::{self, Display};

use keepone_base::Result;
use keepone_runtime::Storage;

use crate::catalog::Catalog;
use crate::glue::{Glue, GlueAddress};
use crate::hive::Hive;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Hive(keepone_metastore::Address),
    Glue(GlueAddress),
}

impl Address {
    /// `None` unless `text` is a `hive://` or `glue://` URL.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if let Some(address) = keepone_metastore::Address::parse(text)? {
            return Ok(Some(Self::Hive(address)));
        }
        Ok(GlueAddress::parse(text)?.map(Self::Glue))
    }

    /// `DATABASE.TABLE`.
    pub fn name(&self) -> String {
        match self {
            Self::Hive(address) => format!("{}.{}", address.database, address.table),
            Self::Glue(address) => format!("{}.{}", address.database, address.table),
        }
    }

    pub(crate) fn connect(&self, storage: &Storage) -> Result<Box<dyn Catalog>> {
        Ok(match self {
            Self::Hive(address) => Box::new(Hive::new(address, storage)?),
            Self::Glue(address) => Box::new(Glue::new(address, storage)?),
        })
    }

    /// Where to take the steps that a log has for this address, in the order to try.
    ///
    /// The command's own address stands in for a server that has moved, or a table that was renamed.
    pub(crate) fn or_given(mut self, given: Option<&Self>) -> Vec<Self> {
        let given = match (&mut self, given) {
            (Self::Hive(logged), Some(Self::Hive(given))) => {
                logged.server = given.server.clone();
                Some(Self::Hive(given.clone()))
            }
            (Self::Glue(_), Some(Self::Glue(_))) => given.cloned(),
            // Another kind of catalog never had the steps.
            _ => None,
        };
        [self].into_iter().chain(given).collect()
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hive(address) => address.fmt(formatter),
            Self::Glue(address) => address.fmt(formatter),
        }
    }
}
