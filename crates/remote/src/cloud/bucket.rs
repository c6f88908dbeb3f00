use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use keepone_base::{Error, Result, Source};
use keepone_store::{Attributes, Entry, Objects, Stat, Upload, UploadOptions};
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{Error as Failure, ObjectMeta, ObjectStoreExt, PutMode};

use super::parts::Parts;
use super::read::Object;
use super::upload;
use super::{Connection, version};

pub struct Requests(pub Arc<Connection>);

impl Objects for Requests {
    fn origin(&self) -> &str {
        &self.0.explainer.origin
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let key = self.0.key(folder)?;
        let listing = self.0.wait(
            "list",
            folder,
            self.0.client.list_with_delimiter(Some(&key)),
        )?;
        let folders: HashSet<&Path> = listing.common_prefixes.iter().collect();
        // Placeholders: the folder's own, whose last slash the client drops, and those named like a folder in it.
        let is_placeholder = |meta: &ObjectMeta| {
            meta.location == key || (meta.size == 0 && folders.contains(&meta.location))
        };
        let files = listing
            .objects
            .iter()
            .filter(|meta| !is_placeholder(meta))
            .map(|meta| (&meta.location, stat(meta), Some(meta.last_modified.into())));
        let entry = |(key, stat, modified): (&Path, Stat, _)| {
            Some(Entry {
                name: key.filename()?.to_owned(),
                stat,
                is_link: false,
                modified,
            })
        };
        Ok(files
            .chain(folders.iter().map(|&key| (key, Stat::FOLDER, None)))
            .filter_map(entry)
            .collect())
    }

    fn has_folder(&self, folder: &str) -> Result<bool> {
        let prefix = format!("{}/", self.0.key(folder)?);
        let mut page_token = None;
        // A page may be empty without being the last.
        loop {
            let options = PaginatedListOptions {
                delimiter: Some("/".into()),
                max_keys: Some(1),
                page_token,
                ..Default::default()
            };
            let page = self.0.wait(
                "list",
                folder,
                self.0.client.list_paginated(Some(&prefix), options),
            )?;
            let found = !page.result.objects.is_empty() || !page.result.common_prefixes.is_empty();
            if found || page.page_token.is_none() {
                return Ok(found);
            }
            page_token = page.page_token;
        }
    }

    fn head(&self, path: &str) -> Result<Option<Stat>> {
        Ok(self.0.look_at(path)?.map(|found| found.stat.clone()))
    }

    fn attributes(&self, path: &str, stat: &Stat) -> Result<Attributes> {
        self.0.attributes(path, stat)
    }

    fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let key = self.0.key(path)?;
        let bytes = self.0.wait_if_present("read", path, async {
            self.0.client.get(&key).await?.bytes().await
        })?;
        Ok(bytes.inspect(|bytes| self.0.meter.bytes_downloaded.add(bytes.len())))
    }

    fn open(&self, path: &str, stat: &Stat) -> Arc<dyn Source> {
        Arc::new(Object {
            connection: self.0.clone(),
            url: self.0.explainer.url(path),
            path: path.to_owned(),
            stat: stat.clone(),
        })
    }

    fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<Stat> {
        let size = bytes.len() as u64;
        self.0.meter.bytes_uploaded.add(bytes.len());
        match self.0.network.wait(self.0.client.put_opts(
            &self.0.key(path)?,
            bytes.into(),
            PutMode::Create.into(),
        )) {
            Ok(put) => Ok(Stat {
                is_folder: false,
                size,
                version: version(put.e_tag.as_deref()),
            }),
            Err(Failure::AlreadyExists { .. } | Failure::Precondition { .. }) => {
                Err(Error::conflict(format_args!(
                    "cannot create {}: it exists",
                    self.0.explainer.url(path)
                )))
            }
            Err(cause) => Err(self.0.explainer.failed("create", path, &cause)),
        }
    }

    fn copy(&self, from: &str, stat: &Stat, to: &str) -> Result<Option<Stat>> {
        self.0.copy(from, stat, to)
    }

    fn require_removable(&self, folder: &str, files: &[(&str, &Stat)]) -> Result<()> {
        self.0.require_removable(folder, files)
    }

    fn require_writable(&self, folder: &str) -> Result<()> {
        self.0.require_writable(folder)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.0.delete(path)
    }

    fn start_upload_with(&self, path: &str, options: &UploadOptions) -> Result<Box<dyn Upload>> {
        Ok(Box::new(Parts::start(self.0.clone(), path, options)?))
    }

    fn complete_upload(&self, path: &str, id: &str, parts: &[String]) -> Result<()> {
        upload::complete(&self.0, path, id, parts)
    }

    fn abort_upload(&self, path: &str, id: &str) -> Result<()> {
        let key = self.0.key(path)?;
        let id = id.to_owned();
        self.0
            .wait_if_present(
                "abort the upload of",
                path,
                self.0.client.abort_multipart(&key, &id),
            )
            .map(drop)
    }
}

pub fn stat(meta: &ObjectMeta) -> Stat {
    Stat {
        is_folder: false,
        size: meta.size,
        version: version(meta.e_tag.as_deref()),
    }
}
