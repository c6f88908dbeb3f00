//! TLS to a metastore, which must show a certificate for its host name from someone who is trusted.

use std::fmt::Display;
use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use keepone_base::{Error, Result, shell_word};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// How a Java keystore begins, in the formats JKS and JCEKS.
const KEYSTORES: [&[u8]; 2] = [b"\xFE\xED\xFE\xED", b"\xCE\xCE\xCE\xCE"];
const PRIVATE_KEY: usize = 1;
const TRUSTED_CERTIFICATE: usize = 2;

/// Whose certificates are accepted.
pub struct Trust(Arc<ClientConfig>);

impl Trust {
    /// Those in a truststore, or else the system's.
    pub fn load(truststore: Option<&Path>) -> Result<Self> {
        let certificates = match truststore {
            Some(path) => read_truststore(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        // The stores' clients use it too, so the binary holds one library of ciphers.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(Error::refused)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self(Arc::new(config)))
    }

    /// Shakes hands. Nothing is sent to a server that fails to prove that it is `host`.
    pub fn secure(
        &self,
        mut socket: TcpStream,
        host: &str,
    ) -> Result<StreamOwned<ClientConnection, TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(Error::refused)?;
        let mut session = ClientConnection::new(self.0.clone(), name).map_err(Error::refused)?;
        while session.is_handshaking() {
            session.complete_io(&mut socket).map_err(explain)?;
        }
        Ok(StreamOwned::new(session, socket))
    }
}

fn explain(cause: io::Error) -> Error {
    let error = match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(fault)) => Error::refused(format_args!(
            "its certificate is not accepted ({fault}); check the host name, and that \
             hive.metastore.truststore.path holds the certificate's issuer"
        )),
        _ => Error::storage(format_args!(
            "TLS failed ({cause}); check hive.metastore.use.SSL against the server's"
        )),
    };
    error.caused_by(cause)
}

/// Certificates in a JKS or PEM file are not encrypted, so no password is needed.
fn read_truststore(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unreadable = |cause: &dyn Display| {
        let name = path.display();
        Error::refused(format_args!("cannot read the truststore {name}: {cause}")).in_file(name)
    };
    let bytes = std::fs::read(path).map_err(|cause| unreadable(&cause))?;
    let certificates = match KEYSTORES
        .iter()
        .find_map(|start| bytes.strip_prefix(*start))
    {
        Some(entries) => in_keystore(entries).ok_or_else(|| unreadable(&"it is damaged"))?,
        None => CertificateDer::pem_slice_iter(&bytes)
            .collect::<Result<_, _>>()
            .map_err(|cause| unreadable(&cause))?,
    };
    if certificates.is_empty() {
        return Err(unreadable(&format_args!(
            "it holds no certificate in the format JKS or PEM; if it is PKCS12, run \
             `keytool -list -rfc -keystore {} > trusted.pem`, and give \
             --storage-option hive.metastore.truststore.path=trusted.pem",
            shell_word(&path.to_string_lossy())
        )));
    }
    Ok(certificates)
}

/// As in Java, the certificate of a private key is trusted too, but not the rest of its chain.
fn in_keystore(mut rest: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let rest = &mut rest;
    let has_type_names = number(rest, 4)? >= 2;
    let mut certificates = Vec::new();
    for _ in 0..number(rest, 4)? {
        let kind = number(rest, 4)?;
        let _alias = counted(rest, 2)?;
        let _time = rest.split_off(..8)?;
        let chain_length = match kind {
            TRUSTED_CERTIFICATE => 1,
            PRIVATE_KEY => counted(rest, 4).and_then(|_key| number(rest, 4))?,
            _ => return None,
        };
        for link in 0..chain_length {
            if has_type_names {
                counted(rest, 2)?;
            }
            let certificate = counted(rest, 4)?;
            if link == 0 {
                certificates.push(certificate.to_vec().into());
            }
        }
    }
    Some(certificates)
}

/// Takes a big-endian number of `width` bytes.
fn number(rest: &mut &[u8], width: usize) -> Option<usize> {
    let bytes = rest.split_off(..width)?.iter();
    Some(bytes.fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Takes bytes that follow their length.
fn counted<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = number(rest, width)?;
    rest.split_off(..length)
}
