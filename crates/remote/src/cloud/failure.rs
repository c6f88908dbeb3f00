//! A client's errors in the user's terms.
//!
//! Its own text is never passed on whole: a URL may carry a signature, and S3 answers a bad
//! signature with the request that it saw, session token and all.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;

use http::StatusCode;
use keepone_base::Error;
use object_store::client::{HttpError, HttpErrorKind};

use super::reply::{Reply, chain};
use crate::address::Cloud;

type Cause<'a> = &'a (dyn StdError + 'static);

/// Shorter values are not secrets, and blanking them would garble a message.
const SHORTEST_SECRET: usize = 6;

/// Whether the object or the upload is not there, in a bucket that may be.
pub fn is_missing(error: &object_store::Error) -> bool {
    match Reply::of(error) {
        Some(reply) => {
            reply.status == StatusCode::NOT_FOUND && !reply.lacks_bucket() && !is_signing_in(error)
        }
        None => matches!(error, object_store::Error::NotFound { .. }),
    }
}

/// A token service's 404 says nothing of the object that the token was for.
fn is_signing_in(error: Cause) -> bool {
    chain(error).any(|cause| cause.is::<NoCredentials>())
        || error.to_string().contains("token request")
}

#[derive(Debug)]
pub struct NoCredentials(String);

impl NoCredentials {
    pub fn because(cause: Cause) -> Self {
        // Below this depth come raw replies, and the output of a credential process.
        let reasons = chain(cause).take(3).map(|cause| {
            cause
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned()
        });
        Self(Vec::from_iter(reasons).join(": "))
    }
}

impl Display for NoCredentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl StdError for NoCredentials {}

pub struct Explainer {
    cloud: Cloud,
    pub origin: String,
    server: String,
    secrets: Vec<String>,
}

impl Explainer {
    pub fn new(cloud: Cloud, origin: String, mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Self {
            cloud,
            origin,
            server: "the server".to_owned(),
            secrets,
        }
    }

    pub fn set_endpoint(&mut self, endpoint: Option<&str>) {
        if let Some(authority) =
            endpoint.and_then(|endpoint| endpoint.parse::<http::Uri>().ok()?.into_parts().authority)
        {
            self.server = authority
                .as_str()
                .rsplit('@')
                .next()
                .unwrap_or_default()
                .to_owned();
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// For settings from which no client can be built.
    pub fn unusable(&self, cause: Cause) -> Error {
        let text = cause.to_string();
        let reason = text
            .strip_prefix("Generic ")
            .and_then(|text| text.split_once(" error: "))
            .map_or(&*text, |(_, reason)| reason);
        Error::refused(format_args!(
            "cannot use {}: {}",
            self.origin,
            self.blanked(reason.to_owned())
        ))
    }

    /// The error for a request that failed. Its source is the cause, less anything secret.
    pub fn failed(&self, action: &str, path: &str, cause: Cause) -> Error {
        let url = self.url(path);
        let error = match Reply::of(cause) {
            Some(mut reply) => {
                reply.message = self.blanked(reply.message);
                self.refusal(action, path, &reply, is_signing_in(cause))
                    .caused_by(reply)
            }
            None => {
                let text = self.blanked(innermost(cause));
                let reason = self.reason_without_reply(cause, &text);
                let system = chain(cause).find_map(|cause| cause.downcast_ref::<io::Error>());
                let kind = system.map_or(io::ErrorKind::Other, io::Error::kind);
                Error::storage(format_args!("cannot {action} {url}: {reason}"))
                    .caused_by(io::Error::new(kind, text))
            }
        };
        error.in_file(url)
    }

    fn reason_without_reply(&self, cause: Cause, text: &str) -> String {
        let is_unreachable = chain(cause)
            .filter_map(|cause| cause.downcast_ref::<HttpError>())
            .any(|error| {
                matches!(
                    error.kind(),
                    HttpErrorKind::Connect | HttpErrorKind::Timeout
                )
            });
        if is_signing_in(cause) {
            format!(
                "found no usable credentials ({text}); {}",
                self.credentials()
            )
        } else if is_unreachable {
            format!(
                "cannot reach {} ({text}); check the endpoint and the network",
                self.server
            )
        } else if text.contains("redirect without LOCATION") {
            "the bucket is in another region; set AWS_REGION to that".to_owned()
        } else {
            text.to_owned()
        }
    }

    fn refusal(&self, action: &str, path: &str, reply: &Reply, was_signing_in: bool) -> Error {
        let server = &self.server;
        if reply.lacks_bucket() {
            return Error::refused(format_args!(
                "{} does not exist on {server}; check its name, or create it first",
                self.origin
            ));
        }
        if matches!(reply.code.as_str(), "InvalidObjectState" | "BlobArchived") {
            return self.archived(path);
        }
        let start = format!("cannot {action} {}", self.url(path));
        if needs_customer_key(reply) {
            return Error::refused(format_args!(
                "{start}: it is encrypted with a key that the server does not keep; on S3, give that \
                 key in AWS_SSE_CUSTOMER_KEY_BASE64, with AWS_SERVER_SIDE_ENCRYPTION=sse-c"
            ));
        }
        let mut answer = reply.to_string();
        if !reply.message.is_empty() {
            answer = format!("{answer}, {}", reply.message);
        }
        let credentials = self.credentials();
        if was_signing_in {
            return Error::storage(format_args!(
                "{start}: found no usable credentials ({answer}); {credentials}"
            ));
        }
        match reply.status {
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => Error::denied(format_args!(
                "{start}: access is denied ({answer}); {credentials}, and what they may do"
            )),
            _ => Error::storage(format_args!("{start}: {server} answered {answer}")),
        }
    }

    /// For a successful reply that makes no sense.
    pub fn garbled(&self, action: &str, path: &str, fault: impl Display) -> Error {
        let url = self.url(path);
        Error::storage(format_args!(
            "cannot {action} {url}: the reply of {} is not as it should be: {fault}",
            self.server
        ))
        .in_file(url)
    }

    pub fn archived(&self, path: &str) -> Error {
        let url = self.url(path);
        Error::refused(format_args!(
            "{url} is in an archive storage class, where neither it nor a file written in its \
             place can be read; move it to a class that is read at once"
        ))
        .in_file(url)
    }

    fn credentials(&self) -> &'static str {
        match self.cloud {
            Cloud::S3 => {
                "check the credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or a role)"
            }
            Cloud::Google => "check the credentials (GOOGLE_APPLICATION_CREDENTIALS, or gcloud's)",
            Cloud::Azure => {
                "check the credentials (AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN, or an identity)"
            }
        }
    }

    pub fn blanked(&self, text: String) -> String {
        self.secrets
            .iter()
            .fold(text, |text, secret| text.replace(secret, "***"))
    }
}

/// S3 has no code of its own for that.
fn needs_customer_key(reply: &Reply) -> bool {
    reply
        .message
        .contains("stored using a form of Server Side Encryption")
        || reply.code == "BlobUsesCustomerSpecifiedEncryption"
        || reply.code == "ResourceIsEncryptedWithCustomerEncryptionKey"
}

fn innermost(error: Cause) -> String {
    chain(error).last().unwrap_or(error).to_string()
}
