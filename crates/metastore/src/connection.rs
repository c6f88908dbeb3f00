//! Calls to one server over binary Thrift, and what it means when something else answers.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use keepone_base::{Error, Result};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};

use crate::record::{Record, Value};
use crate::sasl;
use crate::settings::Settings;

/// Also for each step of TLS and of a login.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// As long as Hive's own client waits.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

// How a reply begins.
const THRIFT_MESSAGE: u8 = 0x80;
const TLS_ALERT: u8 = 0x15;

/// A socket, or TLS or SASL over another stream.
pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub struct Connection {
    server: String,
    stream: BufReader<Box<dyn Stream>>,
    calls: i32,
    /// What to do if the server demands a login. `None` once there was one.
    login_advice: Option<String>,
}

pub enum Reply {
    /// `None` from a method that returns nothing.
    Returned(Option<Value>),
    /// `exception` is its number in the method's `throws` list.
    Threw { exception: i16, message: String },
}

impl Connection {
    pub fn open(server: &str, settings: &Settings) -> Result<Self> {
        let unreachable = |cause: io::Error| {
            Error::storage(format_args!(
                "cannot reach the metastore at {server}: {cause}"
            ))
            .caused_by(cause)
        };
        let unusable = |error: Error| error.at(format_args!("the metastore at {server}"));
        let socket = connect(server).map_err(unreachable)?;
        let peer = socket.peer_addr().map_err(unreachable)?.ip();
        let host = server.rsplit_once(':').map_or(server, |(host, _)| host);
        let host = host.trim_matches(['[', ']']);

        let plain = socket.try_clone().map_err(unreachable)?;
        let mut stream: Box<dyn Stream> = match &settings.tls {
            Some(trust) => Box::new(trust.secure(plain, host).map_err(unusable)?),
            None => Box::new(plain),
        };
        if let Some(kerberos) = &settings.kerberos {
            stream = Box::new(kerberos.log_in(stream, host, peer).map_err(unusable)?);
        }
        socket
            .set_read_timeout(Some(REPLY_TIMEOUT))
            .map_err(unreachable)?;
        Ok(Self {
            server: server.to_owned(),
            stream: BufReader::new(stream),
            calls: 0,
            login_advice: settings.kerberos.is_none().then(|| settings.advice.clone()),
        })
    }

    pub fn call(&mut self, method: &str, arguments: &Record) -> Result<Reply> {
        self.calls += 1;
        tracing::debug!(server = self.server, method, "calling the metastore");
        self.send(method, arguments)
            .map_err(|cause| self.failed(method, explain(cause)))?;
        self.require_thrift(method)?;
        let (head, result) = self
            .receive()
            .map_err(|cause| self.failed(method, explain(cause)))?;
        match head.message_type {
            TMessageType::Exception => Err(self.failed(method, result.text(1))),
            TMessageType::Reply if head.name == method && head.sequence_number == self.calls => {
                Ok(match result.into_first() {
                    None => Reply::Returned(None),
                    Some((0, value)) => Reply::Returned(Some(value)),
                    Some((exception, thrown)) => {
                        let message = thrown
                            .record()
                            .map(|thrown| thrown.text(1))
                            .unwrap_or_default();
                        Reply::Threw {
                            exception,
                            message: message.to_owned(),
                        }
                    }
                })
            }
            _ => Err(self.failed(method, "it answered another call")),
        }
    }

    fn failed(&self, method: &str, cause: impl Display) -> Error {
        failed(&self.server, method, cause)
    }

    fn send(&mut self, method: &str, arguments: &Record) -> thrift::Result<()> {
        let mut message = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut message, true);
        output.write_message_begin(&TMessageIdentifier::new(
            method,
            TMessageType::Call,
            self.calls,
        ))?;
        arguments.write(&mut output)?;
        output.write_message_end()?;
        let stream = self.stream.get_mut();
        stream.write_all(&message)?;
        Ok(stream.flush()?)
    }

    fn receive(&mut self) -> thrift::Result<(TMessageIdentifier, Record)> {
        let mut input = TBinaryInputProtocol::new(&mut self.stream, true);
        let reply = (input.read_message_begin()?, Record::read(&mut input, 0)?);
        input.read_message_end().map(|()| reply)
    }

    fn require_thrift(&mut self, method: &str) -> Result<()> {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        let first = match self.stream.fill_buf().map(|bytes| bytes.first().copied()) {
            Err(cause) if matches!(cause.kind(), ConnectionReset | UnexpectedEof) => None,
            outcome => outcome.map_err(|cause| self.failed(method, cause))?,
        };
        if first == Some(THRIFT_MESSAGE) {
            return Ok(());
        }
        let Some(advice) = self.login_advice.as_ref().filter(|_| self.calls == 1) else {
            return Err(self.failed(method, "it sent no reply"));
        };
        let server = &self.server;
        // With newer Thrift, a server that wants SASL hangs up on anything else without a word.
        match first.or_else(|| {
            answer_to_sasl(server)
                .ok()
                .filter(|status| sasl::REFUSALS.contains(status))
        }) {
            None => Err(self.failed(method, "it hung up without a reply")),
            Some(status) if sasl::REFUSALS.contains(&status) => Err(Error::refused(format_args!(
                "the server at {server} demands Kerberos or another SASL login; {advice}, \
                 or give --storage-option hive.metastore.kerberos.principal=hive/_HOST@REALM"
            ))),
            Some(TLS_ALERT) => Err(Error::refused(format_args!(
                "the server at {server} demands TLS; {advice}, \
                 or give --storage-option hive.metastore.use.SSL=true"
            ))),
            Some(_) => Err(Error::refused(format_args!(
                "the server at {server} does not answer as a Hive Metastore does over plain Thrift; \
                 take the host and port from hive.metastore.uris"
            ))),
        }
    }
}

/// The error for a call that a server did not carry out.
pub fn failed(server: &str, method: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    // Some come with a Java stack trace.
    let cause = cause.lines().next().unwrap_or_default();
    Error::storage(format_args!(
        "the metastore at {server} failed in {method}: {cause}"
    ))
}

/// The status with which a server answers a login by a mechanism that none offers.
fn answer_to_sasl(server: &str) -> io::Result<u8> {
    let mut stream = connect(server)?;
    stream.write_all(&sasl::message(sasl::START, b"NONE"))?;
    let mut status = [0];
    stream.read_exact(&mut status).map(|()| status[0])
}

fn connect(server: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for address in server.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    stream.set_write_timeout(Some(REPLY_TIMEOUT))?;
    Ok(stream)
}

/// Thrift's own `Display` gives only the kind.
fn explain(error: thrift::Error) -> String {
    match error {
        thrift::Error::Transport(cause) => cause.message,
        thrift::Error::Protocol(cause) => format!("its reply is damaged: {}", cause.message),
        other => other.to_string(),
    }
}
