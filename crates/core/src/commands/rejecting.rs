//! The limits on rejects, and what must hold of a batch just before its commit.

use std::collections::{BTreeMap, HashMap};

use keepone_base::{Error, Result};
use keepone_table::OpenTable;

use crate::pipeline::load::BatchSize;
use crate::pipeline::load::RejectsFolder;
use crate::pipeline::plan::MergeRequest;

/// Forgets what an earlier reading of the batch has set aside, and checks the folder before any work.
pub fn begin(table: &OpenTable, request: &MergeRequest) -> Result<()> {
    request.rejects.clear();
    folder(table, request).map(drop)
}

fn folder(table: &OpenTable, request: &MergeRequest) -> Result<Option<RejectsFolder>> {
    let given = request.options.rejects.as_ref();
    given
        .map(|given| RejectsFolder::new(table.runtime, given, &table.folders.root))
        .transpose()
}

/// Tells the rejects from the dropped rows of a `loaded` batch, and refuses too many. A file that
/// cannot be read at all counts as one row.
pub fn count(request: &MergeRequest, loaded: BatchSize) -> Result<BatchSize> {
    let MergeRequest {
        rejects, options, ..
    } = request;
    let rows = rejects.count();
    let receipt = request.files.receipt.as_ref();
    for (file, error) in receipt.iter().flat_map(|receipt| &receipt.unreadable) {
        rejects.add_file(file.open().name(), error)?;
    }
    let rejected = rejects.count();
    let size = BatchSize {
        rows: loaded.rows + rejected - rows,
        dropped: loaded.dropped - rows,
        rejected,
    };
    if rejected == 0 {
        return Ok(size);
    }

    let (all, first) = (size.rows, rejects.first()?);
    if options.delete_missing {
        return Err(Error::refused(format_args!(
            "--rejects would set aside {rejected} of the batch's {all} rows, and --delete-missing would then \
             delete their keys; mend the export, starting with {first}"
        )));
    }
    if let Some(limit) = options.max_rejects
        && limit.is_exceeded(rejected, || Ok::<_, Error>(all))?
    {
        return Err(Error::refused(format_args!(
            "--rejects would set aside {rejected} of the batch's {all} rows, and --max-rejects allows {limit}; \
             the first is {first}; to go on without them, give --max-rejects {rejected}"
        )));
    }
    Ok(size)
}

/// Makes the rejects durable, once landed files are known to be as they were read. Gives the state
/// files that record those.
pub fn secure_batch(
    table: &OpenTable,
    request: &MergeRequest,
) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
    let runtime = table.runtime;
    let receipt = request.files.receipt.as_ref();
    if let Some(receipt) = receipt {
        receipt.require_unchanged(runtime)?;
    }

    let rejects = &request.rejects;
    if let Some(folder) = folder(table, request)?.filter(|_| rejects.count() > 0) {
        let mut what = "would go";
        if !table.options.dry_run {
            let landed = receipt.iter().flat_map(|receipt| receipt.all_files());
            let versions: HashMap<_, _> = landed
                .map(|file| (file.open().name().to_owned(), &file.stat.version[..]))
                .collect();
            runtime.check_cancelled()?;
            folder.save(runtime, rejects, |file| {
                versions.get(file).copied().unwrap_or_default().to_owned()
            })?;
            what = "went";
        }
        runtime.warn(format!(
            "{} of the batch's rows {what} to {}; the first is {}",
            rejects.count(),
            folder.0,
            rejects.first()?
        ));
    }
    Ok(receipt
        .map(|receipt| receipt.state_files.clone())
        .unwrap_or_default())
}
