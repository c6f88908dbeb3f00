//! Copying an object on the server.
//!
//! `object_store`'s own call would lose the encryption and the storage class, and on Google it
//! refuses to overwrite.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use keepone_base::{Error, Result};
use keepone_store::{Stat, changed};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::custom::Call;
use super::describe::Description;
use super::{Connection, attributes};
use crate::address::Cloud;

/// What is escaped in the name of a copy's source.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Between two looks at a blob that Azure is still copying.
const PAUSE: Duration = Duration::from_millis(500);

impl Connection {
    /// As [`keepone_store::Objects::copy`].
    pub(super) fn copy(&self, from: &str, stat: &Stat, to: &str) -> Result<Option<Stat>> {
        let restated = attributes::for_copy(&self.attributes(from, stat)?);
        let name = self.copy_source(from);
        let (header, source) = match self.cloud {
            Cloud::S3 => ("x-amz-copy-source", name),
            Cloud::Google => ("x-goog-copy-source", name),
            Cloud::Azure => ("x-ms-copy-source", self.describe(from, stat)?.url.clone()),
        };
        let call =
            Call::new(Method::PUT)
                .header(header, &source)
                .headers(attributes::with_encryption(
                    restated,
                    self.encryption.as_ref(),
                ));
        let action = format!("copy {} to", self.explainer.url(from));
        if self.call_if_present(&action, to, call)?.is_none() {
            return Err(changed(&self.explainer.url(from)));
        }
        let copy = self.await_copy(&action, to)?;
        Ok(copy.map(|copy| copy.stat.clone()))
    }

    /// How S3 and Google want the source of a copy named.
    pub(super) fn copy_source(&self, path: &str) -> String {
        format!("{}{}", self.bucket, utf8_percent_encode(path, ESCAPED))
    }

    /// Azure answers before it has copied, and shows the full size meanwhile.
    fn await_copy(&self, action: &str, path: &str) -> Result<Option<Arc<Description>>> {
        loop {
            let copy = self.look_at(path)?;
            match copy.as_ref().and_then(|copy| copy.copy_status.as_deref()) {
                None | Some("success") => return Ok(copy),
                Some("pending") => std::thread::sleep(PAUSE),
                Some(_) => {
                    let url = self.explainer.url(path);
                    let message =
                        format_args!("cannot {action} {url}: the server gave up the copy");
                    return Err(Error::storage(message).in_file(&url));
                }
            }
        }
    }
}
