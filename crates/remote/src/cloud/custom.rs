//! Requests for which `object_store` has no call: a plain DELETE, tags, an upload with attributes.
//!
//! The client is asked to look at the object, and the transport turns that request into the one
//! wanted, just before it leaves. So the URL, the credentials, the retries and the errors stay the
//! client's, for all three clouds.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::azure::{AzureAuthorizer, AzureCredentialProvider};
use object_store::client::HttpRequest;
use object_store::path::Path;
use object_store::{Error as Failure, GetOptions};

use super::{Cause, Connection};

/// How the headers begin in which the client sends the user's own encryption key (SSE-C).
const CUSTOMER_KEY: &str = "x-amz-server-side-encryption-customer-";

/// A request about one object.
pub struct Call {
    method: Method,
    query: String,
    headers: Vec<(String, String)>,
    body: Bytes,
}

impl Call {
    pub fn new(method: Method) -> Self {
        Self {
            method,
            query: String::new(),
            headers: Vec::new(),
            body: Bytes::new(),
        }
    }

    pub fn query(mut self, query: impl Into<String>) -> Self {
        self.query = query.into();
        self
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.headers([(name.to_owned(), value.to_owned())])
    }

    pub fn headers(mut self, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        self.headers.extend(headers);
        self
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self
    }
}

/// A successful reply.
#[derive(Clone)]
pub struct Answer {
    /// Of the request. It may hold a signature, so it is never shown.
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Connection {
    pub(super) async fn send(&self, key: &Path, call: Call) -> Result<Answer, Failure> {
        let pending = Arc::new(Pending {
            call,
            signer: self.signer.clone(),
            answer: OnceLock::new(),
        });
        let mut options = GetOptions {
            head: true,
            ..GetOptions::default()
        };
        options.extensions.insert(pending.clone());
        let outcome = self.client.get_opts(key, options).await;
        // What the client makes of a successful reply is of no account.
        if let Some(answer) = pending.answer.get() {
            return Ok(answer.clone());
        }
        outcome?;
        Err(Failure::Generic {
            store: "keepone",
            source: "the request was not sent".into(),
        })
    }
}

/// A call on its way through the client to the transport.
pub struct Pending {
    call: Call,
    signer: Signer,
    pub answer: OnceLock<Answer>,
}

impl Pending {
    /// Turns the client's look at the object into the call.
    pub async fn rewrite(&self, request: &mut HttpRequest) -> Result<(), Cause> {
        let call = &self.call;
        *request.method_mut() = call.method.clone();
        if !call.query.is_empty() {
            // A shared access signature is a query too.
            let separator = if request.uri().query().is_some() {
                '&'
            } else {
                '?'
            };
            *request.uri_mut() = format!("{}{separator}{}", request.uri(), call.query).parse()?;
        }
        let headers = request.headers_mut();
        for (name, value) in &call.headers {
            headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        if call.method == Method::PUT || call.method == Method::POST {
            headers.insert(CONTENT_LENGTH, call.body.len().into());
        }
        fit_customer_key(&call.method, headers)?;
        *request.body_mut() = call.body.clone().into();
        self.signer.sign_again(request).await
    }
}

/// A copy needs the user's key for its source too. A call that touches no content must not have it.
fn fit_customer_key(method: &Method, headers: &mut HeaderMap) -> Result<(), Cause> {
    let of_the_key: Vec<(HeaderName, HeaderValue)> = headers
        .iter()
        .filter(|(name, _)| name.as_str().starts_with(CUSTOMER_KEY))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    for (name, value) in of_the_key {
        if method == Method::DELETE || method == Method::GET {
            headers.remove(name);
        } else if headers.contains_key("x-amz-copy-source") {
            let for_source = name.as_str().replacen("x-amz-", "x-amz-copy-source-", 1);
            headers.insert(HeaderName::try_from(for_source)?, value);
        }
    }
    Ok(())
}

/// What it takes to sign a request that was changed.
#[derive(Clone)]
pub enum Signer {
    S3 {
        credentials: AwsCredentialProvider,
        region: String,
    },
    Azure(AzureCredentialProvider),
    /// Its token is good for any request.
    Google,
}

impl Signer {
    async fn sign_again(&self, request: &mut HttpRequest) -> Result<(), Cause> {
        // Anonymous requests, and those with a shared access signature, have none.
        let Some(authorization) = request.headers().get(AUTHORIZATION).cloned() else {
            return Ok(());
        };
        match self {
            Self::S3 {
                credentials,
                region,
            } => {
                let credential = credentials.get_credential().await?;
                request.headers_mut().remove("x-amz-security-token");
                request.headers_mut().remove("x-amz-s3session-token");
                AwsAuthorizer::new(&credential, "s3", region).authorize(request, None);
            }
            Self::Azure(credentials) => {
                // Only an account key signs the request itself, as `SharedKey ACCOUNT:SIGNATURE`.
                let signed = authorization.to_str()?.strip_prefix("SharedKey ");
                if let Some((account, _)) = signed.and_then(|signed| signed.split_once(':')) {
                    let credential = credentials.get_credential().await?;
                    request.headers_mut().remove(AUTHORIZATION);
                    AzureAuthorizer::new(&credential, account).authorize(request);
                }
            }
            Self::Google => {}
        }
        Ok(())
    }
}
