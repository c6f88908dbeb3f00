//! What a table's description and listings mean for its snapshots. `crates/snapshots` publishes them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use keepone_base::{Error, ErrorKind, Result};
use keepone_commit::{MIRROR_PROPERTY, Session, TableFile, Transaction};
use keepone_format::Layout;
use keepone_options::SnapshotFormat;
use keepone_snapshots::{Definition, Listing, Snapshots, TableFacts, Thoroughness, shape_note};
use keepone_table::{
    Description, OpenTable, Partitions, ScanContext, TableListing, untyped_as_text,
};

use crate::pinned::Pinned;
use crate::report::SnapshotCost;

/// `None` for a table without snapshots.
pub fn remembered(session: &Session) -> Result<Option<Definition>> {
    Definition::remembered(session.properties())
}

/// How a table of this description is published. Refuses one that cannot be.
pub fn define(
    table: &OpenTable,
    description: &Description,
    formats: &[SnapshotFormat],
    pinned: &Pinned,
) -> Result<Definition> {
    let facts = TableFacts {
        format: table.file_format()?,
        partition_columns: &untyped_as_text(&description.partition_by),
        is_padded: &|column| description.char_length(column).is_some(),
        has_bare_folders: description.has_bare_folders(),
        declared_columns: &description.declared_columns(),
        is_from_catalog: description.is_from_catalog(),
        is_in_utc: description.time_zone().is_utc(),
        pins_retention: pinned.settings.has("retain_for"),
    };
    Definition::new(formats, &facts)
}

/// What a commit must know of a file that is written in this layout. Refuses an unfit one.
pub fn note_for(table: &OpenTable, layout: &dyn Layout) -> Result<Option<String>> {
    let note = |definition| shape_note(&definition, layout);
    remembered(&table.session)?
        .map(note)
        .transpose()
        .map_err(with_way_out)
}

/// Before a run ends, with or without a commit: publishes what other programs have done in the
/// folders that it listed, so that its own commit builds on snapshots that are true.
pub fn catch_up(stored: ScanContext) -> Result<()> {
    let table = stored.table;
    let Some(definition) = remembered(&table.session)? else {
        return Ok(());
    };
    require_values_in_paths(table, stored.partitions, stored.listing)?;
    let folders = stored.listing.folders.iter();
    let listing = Listing {
        files: data_files(stored.listing),
        folders: (!stored.partitions.lists_whole_table())
            .then(|| folders.map(|(folder, _)| folder.as_str()).collect()),
    };
    let site = table.session.mirror_site()?;
    let snapshots = Snapshots::new(&site, &definition, table.options.dry_run);
    let caught_up = snapshots.catch_up(&listing, Thoroughness::Quick, &|| list_all(table));
    caught_up.map(drop).map_err(with_way_out)
}

/// Compares the snapshots with the whole table, and mends them. Says whether they needed it.
pub fn recover(table: &OpenTable) -> Result<bool> {
    let Some(definition) = remembered(&table.session)? else {
        return Ok(false);
    };
    table.runtime.begin("publishing snapshots", 0);
    let files = list_all(table)?;
    let listing = Listing {
        files: files.iter().collect(),
        folders: None,
    };
    let site = table.session.mirror_site()?;
    let snapshots = Snapshots::new(&site, &definition, table.options.dry_run);
    snapshots
        .catch_up(&listing, Thoroughness::Full, &|| Ok(files.clone()))
        .map_err(with_way_out)
}

/// Refuses a transaction that would make the table unfit, and otherwise readies it for publishing.
/// `description` is the one that it will remember.
pub fn admit(
    table: &OpenTable,
    description: &Description,
    transaction: &mut Transaction,
) -> Result<()> {
    let Some(before) = remembered(&table.session)? else {
        return Ok(());
    };
    let pinned = Pinned::of(&table.session)?;
    let after = define(table, description, &before.formats, &pinned)?;
    transaction
        .properties
        .insert(MIRROR_PROPERTY.to_owned(), after.to_property());
    if table.options.dry_run {
        return Ok(());
    }
    let site = table.session.mirror_site()?;
    Snapshots::new(&site, &before, false)
        .admit(transaction, &after)
        .map_err(with_way_out)
}

/// For a table that has snapshots, and would no longer be fit for them.
fn with_way_out(error: Error) -> Error {
    if error.kind() != ErrorKind::Refused {
        return error;
    }
    error.with_outcome("mend that, or end the snapshots with `keepone set TABLE --unset snapshots`")
}

/// Whether the snapshots, if there are any, show the last commit that this session knows of.
pub fn are_current(session: &Session) -> Result<bool> {
    let site = session.mirror_site()?;
    match Definition::remembered(&site.properties)? {
        Some(definition) => Ok(Snapshots::new(&site, &definition, true)
            .places()?
            .are_current),
        None => Ok(true),
    }
}

/// Warns of snapshots that do not show the last commit, or cannot be looked at.
pub fn warn_if_behind(table: &OpenTable) {
    let fault = match are_current(&table.session) {
        Ok(true) => return,
        Ok(false) => "do not show the last commit".to_owned(),
        Err(error) => format!("could not be checked ({error})"),
    };
    let advice = "run `keepone recover` on the table";
    table
        .runtime
        .warn(format!("the snapshots {fault}; {advice}"));
}

/// Where readers find the snapshots, by the name of their format.
pub fn places(session: &Session) -> Result<BTreeMap<String, String>> {
    let site = session.mirror_site()?;
    let Some(definition) = Definition::remembered(&site.properties)? else {
        return Ok(BTreeMap::new());
    };
    let urls = Snapshots::new(&site, &definition, true).places()?.urls;
    let named = urls
        .into_iter()
        .map(|(format, url)| (format.name().to_owned(), url));
    Ok(named.collect())
}

/// What snapshots take for a table of so many bytes.
pub fn cost(
    session: &Session,
    definition: &Definition,
    retain_for: Duration,
    table_bytes: u64,
) -> Result<SnapshotCost> {
    let copies = !session.mirror_site()?.is_on_disk();
    Ok(SnapshotCost {
        copies,
        copied_bytes: if copies { table_bytes } else { 0 },
        retained_seconds: definition.retention(retain_for).as_secs(),
    })
}

/// Every data file of the table, whatever `--partitions` says.
pub fn list_all(table: &OpenTable) -> Result<Vec<TableFile>> {
    let columns = untyped_as_text(&table.partition_columns);
    let partitions = Partitions::new(table, &columns, Vec::new())?;
    let listing = TableListing::list(table, &partitions, &partitions.folders_of_whole_table()?)?;
    require_values_in_paths(table, &partitions, &listing)?;
    Ok(data_files(&listing).into_iter().cloned().collect())
}

/// All files of the listed folders, also those that a run has no need to read.
fn data_files(listing: &TableListing) -> Vec<&TableFile> {
    let files = listing.folders.iter().flat_map(|(_, files)| files);
    files.filter(|file| file.stat.size > 0).collect()
}

/// Snapshots take a file's partition from its path, but a catalog may put one in any folder.
fn require_values_in_paths(
    table: &OpenTable,
    partitions: &Partitions,
    listing: &TableListing,
) -> Result<()> {
    if table.folders.registry.is_none() {
        return Ok(());
    }
    let files = listing.files.iter();
    let by_folder: HashMap<&str, _> = files
        .map(|file| (&*file.folder, file.partition.id))
        .collect();
    for (folder, partition) in by_folder {
        if folder.starts_with('/')
            || partitions.tree.values_of(folder) != partitions.values(partition)
        {
            return Err(Error::refused(format_args!(
                "the table is not fit for --snapshots: the catalog has put a partition in {}, which \
                 is not the table's folder for its values; move it there",
                table.folders.locate(folder)
            )));
        }
    }
    Ok(())
}
