//! Multipart uploads, which one process may start and another complete.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use keepone_base::{Error, Result};
use keepone_store::Attributes;
use object_store::multipart::PartId;

use super::custom::Call;
use super::failure::is_missing;
use super::reply::Reply;
use super::{Connection, attributes};
use crate::address::Cloud;

/// Starts the upload of an object with these attributes, and gives its id.
///
/// Azure's uploads have no start and no id, and take their attributes at the end. So there the id
/// is the attributes, and reaches whichever process completes the upload.
pub fn start(
    connection: &Connection,
    path: &str,
    attributes: &Attributes,
    parts_have_sha256: bool,
) -> Result<String> {
    let headers = attributes::for_upload(connection.cloud, attributes);
    if connection.cloud == Cloud::Azure {
        return serde_json::to_string(&headers).map_err(Error::storage);
    }
    let mut call = Call::new(Method::POST)
        .query("uploads")
        .headers(attributes::with_encryption(
            headers,
            connection.encryption.as_ref(),
        ));
    if parts_have_sha256 {
        call = call.header("x-amz-checksum-algorithm", "SHA256");
    }
    let answer = connection.wait(
        "create",
        path,
        connection.send(&connection.key(path)?, call),
    )?;
    let text = String::from_utf8_lossy(&answer.body);
    let garbled = |fault: &str| connection.explainer.garbled("create", path, fault);
    let document = roxmltree::Document::parse(&text)
        .map_err(|cause| garbled("it is not XML").caused_by(cause))?;
    let id = document
        .descendants()
        .find(|node| node.has_tag_name("UploadId"));
    let id = id
        .and_then(|node| node.text())
        .ok_or_else(|| garbled("it names no upload"))?;
    Ok(id.to_owned())
}

/// As [`keepone_store::Objects::complete_upload`].
pub fn complete(connection: &Connection, path: &str, id: &str, parts: &[String]) -> Result<()> {
    let key = connection.key(path)?;
    let outcome = if connection.cloud == Cloud::Azure {
        let call = block_list(id, parts)?;
        connection
            .network
            .wait(connection.send(&key, call))
            .map(drop)
    } else {
        let id = id.to_owned();
        let parts = parts
            .iter()
            .cloned()
            .map(|content_id| PartId { content_id })
            .collect();
        connection
            .network
            .wait(connection.client.complete_multipart(&key, &id, parts))
            .map(drop)
    };
    outcome.map_err(|cause| {
        let lacks_blocks = Reply::of(&cause).is_some_and(|reply| reply.code == "InvalidBlockList");
        if is_missing(&cause) || lacks_blocks {
            let url = connection.explainer.url(path);
            return Error::conflict(format_args!("the upload of {url} is no longer there"))
                .in_file(url);
        }
        connection
            .explainer
            .failed("complete the upload of", path, &cause)
    })
}

/// Azure's request to make a blob of uploaded blocks. It takes only blocks that no blob has yet, so
/// it succeeds once at most.
fn block_list(id: &str, parts: &[String]) -> Result<Call> {
    // Release 0.1.0 left the id empty.
    let mut headers = Attributes::new();
    if !id.is_empty() {
        headers = serde_json::from_str(id).map_err(|cause| {
            Error::storage(format_args!(
                "the log's record of an upload is damaged: {cause}"
            ))
            .caused_by(cause)
        })?;
    }
    let mut list = r#"<?xml version="1.0" encoding="utf-8"?><BlockList>"#.to_owned();
    for part in parts {
        list += &format!(
            "<Uncommitted>{}</Uncommitted>",
            BASE64_STANDARD.encode(part)
        );
    }
    list += "</BlockList>";
    Ok(Call::new(Method::PUT)
        .query("comp=blocklist")
        .headers(headers)
        .body(list))
}
