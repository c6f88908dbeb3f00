//! A Kerberos login by SASL (RFC 4752) in Thrift's framing, and the protected stream that follows.

use std::io::{self, Cursor, Read, Write};
use std::net::{IpAddr, ToSocketAddrs};

use keepone_base::{Error, Result, printable};
use keepone_kerberos::{Context, Identity};

use crate::connection::Stream;

// The statuses of a login's messages.
pub const START: u8 = 1;
const GO_ON: u8 = 2;
pub const REFUSALS: [u8; 2] = [3, 4];
const COMPLETE: u8 = 5;

/// The most that the three bytes for it can say.
const LONGEST_MESSAGE: [u8; 3] = [0xFF; 3];

/// SASL's quality of protection. Each is one bit of the server's offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// `auth`: messages go as they are.
    Authentication = 1,
    /// `auth-int`: messages are signed.
    Integrity = 2,
    /// `auth-conf`: messages are encrypted.
    Privacy = 4,
}

impl Protection {
    pub const ALL: [Self; 3] = [Self::Authentication, Self::Integrity, Self::Privacy];

    /// The value of `hadoop.rpc.protection`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let parse = |word: &str| {
            let mut all = Self::ALL.into_iter();
            all.find(|known| known.name().eq_ignore_ascii_case(word.trim()))
                .ok_or_else(|| {
                    Error::refused(format_args!(
                        "hadoop.rpc.protection is {list:?}; write authentication, integrity or privacy"
                    ))
                })
        };
        list.split(',').map(parse).collect()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Authentication => "authentication",
            Self::Integrity => "integrity",
            Self::Privacy => "privacy",
        }
    }

    /// The strongest on offer. It may be stronger than any that is accepted, but not weaker than all.
    fn choose(offer: u8, accepted: &[Self]) -> Result<Self> {
        let offered = Self::ALL
            .into_iter()
            .filter(|level| offer & *level as u8 != 0);
        let Some(strongest) = offered.max() else {
            return Err(Error::storage("it offers no known protection"));
        };
        match accepted.iter().min() {
            Some(least) if strongest < *least => Err(Error::refused(format_args!(
                "it offers only {}, but hadoop.rpc.protection asks for {}",
                strongest.name(),
                least.name()
            ))),
            _ => Ok(strongest),
        }
    }
}

pub struct Kerberos {
    pub identity: Identity,
    /// It may have `_HOST` for the server's name.
    pub server_principal: String,
    pub accepted: Vec<Protection>,
}

impl Kerberos {
    /// Logs in to `host`, which answered from the address `peer`. Each side proves who it is.
    pub fn log_in(&self, mut inner: Box<dyn Stream>, host: &str, peer: IpAddr) -> Result<Sasl> {
        let principal = self.principal_of(host, peer);
        let mut context = self.identity.context_for(&principal)?;
        let mut step = context.step(&[])?;
        send(&mut inner, START, b"GSSAPI")?;
        while !step.is_complete {
            send(&mut inner, GO_ON, &step.token)?;
            step = context.step(&receive(&mut inner, GO_ON)?)?;
        }
        send(&mut inner, GO_ON, &step.token)?;

        let offer = context.unwrap(&receive(&mut inner, GO_ON)?, false)?;
        let offer = offer.first().copied().unwrap_or_default();
        let protection = Protection::choose(offer, &self.accepted)?;
        let mut choice = [protection as u8, 0, 0, 0];
        if protection != Protection::Authentication {
            choice[1..].copy_from_slice(&LONGEST_MESSAGE);
        }
        send(&mut inner, COMPLETE, &context.wrap(&choice, false)?)?;
        receive(&mut inner, COMPLETE)?;

        let name = protection.name();
        tracing::debug!(principal, protection = name, "logged in to the metastore");
        Ok(Sasl {
            inner,
            context,
            protection,
            received: Cursor::default(),
        })
    }

    /// As in Hive, `_HOST` is the server's canonical name, so that an alias or an address will do.
    fn principal_of(&self, host: &str, peer: IpAddr) -> String {
        let Some((service, rest)) = self.server_principal.split_once("/_HOST") else {
            return self.server_principal.clone();
        };
        let leads_back = |name: &String| {
            let mut addresses = (name.as_str(), 0).to_socket_addrs().into_iter().flatten();
            name.parse::<IpAddr>().is_err() && addresses.any(|address| address.ip() == peer)
        };
        let canonical = dns_lookup::lookup_addr(&peer).ok().filter(leads_back);
        let host = canonical.as_deref().unwrap_or(host).trim_end_matches('.');
        format!("{service}/{}{rest}", host.to_lowercase())
    }
}

/// One message of a login.
pub fn message(status: u8, payload: &[u8]) -> Vec<u8> {
    [&[status][..], &frame(payload)].concat()
}

fn send(stream: &mut impl Write, status: u8, payload: &[u8]) -> Result<()> {
    stream
        .write_all(&message(status, payload))
        .map_err(broken_off)?;
    stream.flush().map_err(broken_off)
}

fn receive(stream: &mut impl Read, expected: u8) -> Result<Vec<u8>> {
    let mut status = [0];
    stream.read_exact(&mut status).map_err(broken_off)?;
    if status == [expected] {
        return read_frame(stream).map_err(broken_off);
    }
    if !REFUSALS.contains(&status[0]) {
        return Err(broken_off(io::Error::other("the reply is not SASL's")));
    }
    let reason = read_frame(stream).map_err(broken_off)?;
    Err(Error::storage(format_args!(
        "it turned the Kerberos login down ({}); check hive.metastore.kerberos.principal, and this machine's clock",
        printable(&String::from_utf8_lossy(&reason))
    )))
}

fn broken_off(cause: io::Error) -> Error {
    Error::storage(format_args!(
        "it broke off the Kerberos login ({cause}); check hive.metastore.sasl.enabled and \
         hive.metastore.use.SSL against the server's"
    ))
    .caused_by(cause)
}

fn frame(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}

fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u64::from(u32::from_be_bytes(length));
    // Collected as it arrives: a damaged length must not be allocated.
    let mut payload = Vec::new();
    if stream.take(length).read_to_end(&mut payload)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(payload)
}

/// A stream after the login. Each write is one frame, so it should be one whole call.
pub struct Sasl {
    inner: Box<dyn Stream>,
    context: Context,
    protection: Protection,
    /// The last frame, unwrapped.
    received: Cursor<Vec<u8>>,
}

impl Read for Sasl {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.received.position() == self.received.get_ref().len() as u64 {
            let frame = read_frame(&mut self.inner)?;
            self.received = Cursor::new(match self.protection {
                Protection::Authentication => frame,
                level => self.context.unwrap(&frame, level == Protection::Privacy)?,
            });
        }
        self.received.read(buffer)
    }
}

impl Write for Sasl {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let framed = match self.protection {
            Protection::Authentication => frame(bytes),
            level => frame(&self.context.wrap(bytes, level == Protection::Privacy)?),
        };
        self.inner.write_all(&framed)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
