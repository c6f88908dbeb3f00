//! The requests of an S3 upload in which the server copies some parts from another object.
//!
//! Some servers copy no part into an upload that announces SHA-256 checksums. So such an upload
//! announces none, and each part that is sent has an MD5 checksum instead.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use md5::{Digest, Md5};
use object_store::Error as Failure;
use object_store::path::Path;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Connection;
use super::custom::Call;

/// One part of one upload.
pub struct PartPlace {
    pub key: Path,
    pub upload: String,
    /// From 0.
    pub index: usize,
}

/// A range of one version of an object in the same bucket.
pub struct PartSource {
    pub path: String,
    pub version: String,
    pub range: Range<u64>,
}

impl Connection {
    /// Gives the part's ETag.
    pub(super) async fn put_part_with_md5(
        &self,
        place: &PartPlace,
        bytes: Vec<u8>,
    ) -> Result<String, Failure> {
        let mut call = place.call();
        if self.sends_checksums {
            call = call.header("content-md5", &BASE64_STANDARD.encode(Md5::digest(&bytes)));
        }
        let answer = self.send(&place.key, call.body(bytes)).await?;
        require_e_tag(answer.header("etag"))
    }

    /// UploadPartCopy. Gives the part's ETag, and fails if the source has another version by now.
    pub(super) async fn copy_part(
        &self,
        place: &PartPlace,
        source: &PartSource,
    ) -> Result<String, Failure> {
        let Range { start, end } = source.range;
        let call = place
            .call()
            .header("x-amz-copy-source", &self.copy_source(&source.path))
            .header(
                "x-amz-copy-source-if-match",
                &format!("\"{}\"", source.version),
            )
            .header(
                "x-amz-copy-source-range",
                &format!("bytes={start}-{}", end - 1),
            );
        let answer = self.send(&place.key, call).await?;
        let text = String::from_utf8_lossy(&answer.body);
        // S3 keeps the connection open with spaces while it copies.
        let document = roxmltree::Document::parse(text.trim_start()).map_err(garbled)?;
        let e_tag = document
            .descendants()
            .find(|node| node.has_tag_name("ETag"));
        require_e_tag(e_tag.and_then(|node| node.text()))
    }
}

impl PartPlace {
    fn call(&self) -> Call {
        let upload = utf8_percent_encode(&self.upload, NON_ALPHANUMERIC);
        Call::new(Method::PUT).query(format!("partNumber={}&uploadId={upload}", self.index + 1))
    }
}

fn require_e_tag(e_tag: Option<&str>) -> Result<String, Failure> {
    e_tag
        .map(str::to_owned)
        .ok_or_else(|| garbled("the reply names no part"))
}

fn garbled(cause: impl Into<super::Cause>) -> Failure {
    Failure::Generic {
        store: "keepone",
        source: cause.into(),
    }
}
