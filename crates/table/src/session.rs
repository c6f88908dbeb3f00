//! From a table's name to its folder, and a session on its log.

use std::sync::Arc;

use keepone_base::{Error, Result};
use keepone_catalog::{Address, CatalogHook, CatalogTable};
use keepone_commit::{Access, CATALOG_HOOK, OpenOptions, Session};
use keepone_runtime::Runtime;
use keepone_snapshots::SnapshotMirror;
use keepone_store::Location;

use crate::options::TableOptions;
use crate::refusals;

/// Finds the table's folder, takes its lock and reads its log.
pub fn open_session(
    runtime: &Runtime,
    options: &TableOptions,
    access: Access,
) -> Result<(Location, Session)> {
    runtime.begin("opening the table", 0);
    let storage = &runtime.storage;
    let (root, address) = match CatalogTable::find_changeable(storage, &options.location)? {
        Some(found) => (found.root, Some(found.address)),
        None => (storage.locate_table(&options.location)?, None),
    };
    let state = match &options.state {
        Some(folder) => Some(storage.locate_table(folder)?),
        None => None,
    };

    let is_named_by_folder = address.is_none();
    let admit = || {
        refusals::check_root(runtime, &root)?;
        if is_named_by_folder {
            refusals::require_whole_table(&root)?;
        }
        Ok(())
    };

    let access = match access {
        Access::Write if options.dry_run => Access::DryRun,
        access => access,
    };
    // Also for a plain folder, whose last commit may have steps in a metastore.
    let catalog_hook = CatalogHook {
        storage: storage.clone(),
        root: root.clone(),
        address,
        warn: Box::new(runtime.warner()),
    };
    let on_wait = || {
        tracing::info!(table = %root, "waiting for another run");
        runtime.begin("waiting for another run", 0);
    };
    let open_options = OpenOptions {
        state: state.as_ref(),
        hooks: vec![(CATALOG_HOOK, Arc::new(catalog_hook))],
        mirror: Some(Arc::new(SnapshotMirror)),
        skip_hooks: options.skip_catalog,
        longest_wait: options.wait,
        cancelled: Some(&|| runtime.cancelled()),
        admit: Some(&admit),
        on_wait: Some(&on_wait),
    };
    let session = Session::open(&root, access, &open_options)?;
    Ok((root.clone(), session))
}

/// For commands that cannot create a table. One that a metastore declares needs no folder yet.
pub fn open_existing_session(
    runtime: &Runtime,
    options: &TableOptions,
    access: Access,
) -> Result<(Location, Session)> {
    let (root, session) = open_session(runtime, options, access)?;
    if root.stat()?.is_none() && Address::parse(&options.location)?.is_none() {
        return Err(Error::refused(format_args!("there is no table at {root}")));
    }
    Ok((root, session))
}
