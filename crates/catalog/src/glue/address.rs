use std::fmt::{self, Display};

use keepone_base::{Error, Result};

const SCHEME: &str = "glue://";

/// `glue://[REGION/][ACCOUNT/]db.table`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlueAddress {
    /// `None` stands for that of the settings.
    pub region: Option<String>,
    /// The catalog's owner. `None` stands for the caller.
    pub account: Option<String>,
    pub database: String,
    pub table: String,
}

impl GlueAddress {
    /// `None` for text of another scheme, or of none.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let Some((_, rest)) = text
            .split_at_checked(SCHEME.len())
            .filter(|(head, _)| head.eq_ignore_ascii_case(SCHEME))
        else {
            return Ok(None);
        };
        // The text is left out of the message, since it may hold a key.
        let malformed = || {
            Error::refused(
                "a table in Glue is written glue://DATABASE.TABLE, or glue://REGION/ACCOUNT/DATABASE.TABLE",
            )
        };
        let rest = rest.to_lowercase();
        let parts: Vec<&str> = rest.split('/').collect();
        let (region, account, name) = match parts[..] {
            [name] => (None, None, name),
            [account, name] if is_account(account) => (None, Some(account), name),
            [region, name] if is_region(region) => (Some(region), None, name),
            [region, account, name] if is_region(region) && is_account(account) => {
                (Some(region), Some(account), name)
            }
            _ => return Err(malformed()),
        };
        let (database, table) = name.split_once('.').unwrap_or(("default", name));
        if database.is_empty() || table.is_empty() || name.contains('@') {
            return Err(malformed());
        }
        Ok(Some(Self {
            region: region.map(str::to_owned),
            account: account.map(str::to_owned),
            database: database.to_owned(),
            table: table.to_owned(),
        }))
    }
}

pub fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Such as `eu-west-1`. It becomes a part of a host's name, so nothing else may pass.
pub fn is_region(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    text.contains('-')
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.ends_with(|last: char| last.is_ascii_digit())
        && text.bytes().all(is_allowed)
}

impl Display for GlueAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(SCHEME)?;
        for part in self.region.iter().chain(&self.account) {
            write!(formatter, "{part}/")?;
        }
        write!(formatter, "{}.{}", self.database, self.table)
    }
}
