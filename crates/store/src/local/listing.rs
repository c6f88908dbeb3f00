use std::fmt::Display;
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;

use keepone_base::{Error, Result};

use super::{failed, if_present};
use crate::{Entry, Stat, path};

pub fn list(folder: &str) -> Result<Option<Vec<Entry>>> {
    let Some(found) = if_present(fs::read_dir(folder)).map_err(failed("list", folder))? else {
        return Ok(None);
    };
    let mut entries = Vec::new();
    for item in found {
        entries.extend(entry(folder, &item.map_err(failed("list", folder))?)?);
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(Some(entries))
}

pub fn names(folder: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in if_present(fs::read_dir(folder))
        .map_err(failed("list", folder))?
        .into_iter()
        .flatten()
    {
        names.extend(
            item.map_err(failed("list", folder))?
                .file_name()
                .into_string(),
        );
    }
    names.sort_unstable();
    Ok(names)
}

/// `None` for a pipe, a socket or a device.
pub fn describe(metadata: &Metadata) -> Option<Stat> {
    if metadata.is_dir() {
        return Some(Stat::FOLDER);
    }
    let nanoseconds =
        i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
    metadata.is_file().then(|| Stat {
        is_folder: false,
        size: metadata.len(),
        version: nanoseconds.to_string(),
    })
}

pub fn not_a_file(path: impl Display) -> Error {
    Error::refused(format_args!(
        "{path} is neither an ordinary file nor a folder"
    ))
}

fn entry(folder: &str, item: &DirEntry) -> Result<Option<Entry>> {
    let Some(metadata) = if_present(item.metadata()).map_err(failed("list", folder))? else {
        return Ok(None);
    };
    match usable(item, metadata) {
        Err(error) if path::is_hidden(&item.file_name().to_string_lossy()) => {
            tracing::debug!(%error, "a hidden entry is left out of a listing");
            Ok(None)
        }
        entry => entry.map(Some),
    }
}

fn usable(item: &DirEntry, mut metadata: Metadata) -> Result<Entry> {
    let refuse =
        |reason: &dyn Display| Error::refused(format_args!("{} {reason}", item.path().display()));
    let name = item
        .file_name()
        .into_string()
        .map_err(|_| refuse(&"has a name that is not UTF-8; rename it"))?;
    let is_link = metadata.is_symlink();
    if is_link {
        metadata = fs::metadata(item.path()).map_err(|cause| {
            refuse(&format_args!(
                "is a broken symbolic link ({cause}); mend or remove it"
            ))
        })?;
    }
    Ok(Entry {
        name,
        is_link,
        modified: metadata.modified().ok(),
        stat: describe(&metadata).ok_or_else(|| not_a_file(item.path().display()))?,
    })
}
