use std::fmt::{self, Display};

use keepone_base::{Error, Result};

const SCHEME: &str = "hive://";
const USUAL_PORT: u16 = 9083;

/// `hive://HOST:PORT/db.table`, or `hive:///db.table`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// `HOST:PORT`. `None` stands for the servers that `hive-site.xml` lists.
    pub server: Option<String>,
    pub database: String,
    pub table: String,
}

impl Address {
    /// `None` for text of another scheme, or of none.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let Some((_, rest)) = text
            .split_at_checked(SCHEME.len())
            .filter(|(head, _)| head.eq_ignore_ascii_case(SCHEME))
        else {
            return Ok(None);
        };
        // The text is left out of the message, since it may hold a password.
        let malformed =
            || Error::refused("a table in a metastore is written hive://HOST:PORT/DATABASE.TABLE");
        let (authority, name) = rest
            .split_once('/')
            .filter(|_| !rest.contains('@'))
            .ok_or_else(malformed)?;
        let server = match authority {
            "" => None,
            _ => Some(parse_server(authority).ok_or_else(malformed)?),
        };
        let (database, table) = name.split_once('.').unwrap_or(("default", name));
        if [database, table].contains(&"") || table.contains('.') {
            return Err(malformed());
        }
        Ok(Some(Self {
            server,
            database: database.to_lowercase(),
            table: table.to_lowercase(),
        }))
    }
}

/// `HOST:PORT`, from that or from `HOST`.
pub fn parse_server(authority: &str) -> Option<String> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok()?),
        _ => (authority, USUAL_PORT),
    };
    (!host.is_empty()).then(|| format!("{host}:{port}"))
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{SCHEME}{}/{}.{}",
            self.server.as_deref().unwrap_or_default(),
            self.database,
            self.table
        )
    }
}
