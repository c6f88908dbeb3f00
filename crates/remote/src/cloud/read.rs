use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use keepone_base::{Error, ObjectVersion, Result, Source};
use keepone_store::{Stat, changed};
use object_store::GetOptions;

use super::Connection;
use super::bucket::stat;
use super::failure::is_missing;
use super::reply::Reply;
use crate::ranges;

/// One version of an object.
pub struct Object {
    pub connection: Arc<Connection>,
    pub url: String,
    pub path: String,
    pub stat: Stat,
}

impl Object {
    async fn request(&self, range: Range<u64>) -> Result<Bytes> {
        let key = self.connection.key(&self.path)?;
        let length = range.end - range.start;
        let if_match =
            (!self.stat.version.is_empty()).then(|| format!("\"{}\"", self.stat.version));
        let options = GetOptions {
            range: Some(range.into()),
            if_match,
            ..GetOptions::default()
        };
        let reply = self
            .connection
            .client
            .get_opts(&key, options)
            .await
            .map_err(|cause| self.failed(&cause))?;
        // A server may ignore the condition.
        if stat(&reply.meta) != self.stat {
            return Err(changed(&self.url));
        }
        let bytes = reply.bytes().await.map_err(|cause| self.failed(&cause))?;
        self.connection.meter.bytes_downloaded.add(bytes.len());
        ranges::require_length(&self.url, bytes, length)
    }

    fn failed(&self, cause: &object_store::Error) -> Error {
        let of_another_version = [
            StatusCode::PRECONDITION_FAILED,
            StatusCode::RANGE_NOT_SATISFIABLE,
        ];
        let reply = Reply::of(cause);
        if is_missing(cause)
            || reply.is_some_and(|reply| of_another_version.contains(&reply.status))
        {
            return changed(&self.url);
        }
        self.connection.explainer.failed("read", &self.path, cause)
    }
}

impl Source for Object {
    fn name(&self) -> &str {
        &self.url
    }

    fn size(&self) -> u64 {
        self.stat.size
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn object(&self) -> Option<ObjectVersion<'_>> {
        Some(ObjectVersion {
            origin: &self.connection.explainer.origin,
            path: &self.path,
            version: &self.stat.version,
        })
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range])?.remove(0))
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        ranges
            .iter()
            .try_for_each(|range| self.check_range(range))?;
        self.connection
            .network
            .wait(ranges::fetch(ranges, |range| self.request(range)))
    }
}
