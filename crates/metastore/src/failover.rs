//! Calling whichever of a metastore's servers answers. They share one database.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::sync::Mutex;

use keepone_base::{Error, Result, lock};

use crate::connection::{self, Connection, Reply};
use crate::record::{Record, Value};
use crate::settings::Settings;

/// The servers whose last call from this process failed. A run connects several times, and should
/// wait for a dead server only once.
static FAILING: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// A connection to one of the servers. If that fails, the call goes to the next, so every call must
/// be harmless twice.
pub struct Failover {
    settings: Settings,
    /// The one in use is first. It never gets empty.
    servers: VecDeque<String>,
    connection: Option<Connection>,
    /// Calls that set up a connection, which each new one needs too.
    preamble: Vec<(&'static str, Record)>,
}

impl Failover {
    /// Connects at the first call.
    pub fn new(settings: Settings) -> Self {
        let mut servers = settings.servers.clone();
        servers.sort_by_key(|server| lock(&FAILING).contains(server));

        // Like Hive's client, it names its user, so that the server acts with that user's rights.
        let mut preamble = Vec::new();
        let mut names = ["HADOOP_USER_NAME", "USER"].into_iter();
        if settings.kerberos.is_none()
            && let Some(user) = names.find_map(|name| std::env::var(name).ok())
        {
            let user_and_groups = Record::of([user.as_str().into(), Value::texts(&[])]);
            preamble.push(("set_ugi", user_and_groups));
        }
        Self {
            settings,
            servers: servers.into(),
            connection: None,
            preamble,
        }
    }

    pub fn call(&mut self, method: &str, arguments: &Record) -> Result<Reply> {
        let mut earlier = Vec::new();
        loop {
            let error = match self.call_first(method, arguments) {
                Ok(reply) => {
                    lock(&FAILING).remove(&self.servers[0]);
                    return Ok(reply);
                }
                Err(error) => error,
            };
            self.connection = None;
            lock(&FAILING).insert(self.servers[0].clone());
            if self.servers.len() == 1 {
                return Err(with_earlier(error, &earlier));
            }
            tracing::debug!(%error, "trying the metastore's next server");
            self.servers.pop_front();
            earlier.push(error);
        }
    }

    /// Makes a call that succeeded on this connection on each later one too.
    pub fn repeat_on_reconnecting(&mut self, method: &'static str, arguments: Record) {
        self.preamble.retain(|(other, _)| *other != method);
        self.preamble.push((method, arguments));
    }

    /// The error for a call that the server in use turned down.
    pub fn failed(&self, method: &str, cause: impl Display) -> Error {
        connection::failed(&self.servers[0], method, cause)
    }

    fn call_first(&mut self, method: &str, arguments: &Record) -> Result<Reply> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => self.connection.insert(self.open()?),
        };
        connection.call(method, arguments)
    }

    fn open(&self) -> Result<Connection> {
        // No server is at fault for a missing ticket.
        if let Some(kerberos) = &self.settings.kerberos {
            kerberos.identity.require_ticket()?;
        }
        let mut connection = Connection::open(&self.servers[0], &self.settings)?;
        for (method, arguments) in &self.preamble {
            if let Reply::Threw { message, .. } = connection.call(method, arguments)? {
                return Err(self.failed(method, message));
            }
        }
        Ok(connection)
    }
}

/// One message for what went wrong with each server.
fn with_earlier(last: Error, earlier: &[Error]) -> Error {
    let mut messages: Vec<String> = earlier
        .iter()
        .chain([&last])
        .map(Error::to_string)
        .collect();
    messages.dedup();
    if messages.len() == 1 {
        return last;
    }
    Error::new(last.kind(), messages.join("; then ")).caused_by(last)
}
