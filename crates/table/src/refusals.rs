//! Tables and batches that are more than their files, told by the names in and around them.

use keepone_base::{Error, Result, shell_word};
use keepone_catalog::folder_name;
use keepone_commit::PUBLISHING_FLAG;
use keepone_runtime::Runtime;
use keepone_store::{Entry, Location, path};

use crate::folders::entries::{MARKERS, foreign, logged_table};

/// Words that would not be read as a column's name at the start of a condition.
const SQL_WORDS: &str = "all and any array case cast current_date current_time current_timestamp \
    current_user exists false from in interval is localtime localtimestamp map not null or prior \
    select session_user some struct true user when";

/// One thing to look for in one folder.
enum Probe<'a> {
    File,
    Marker { name: &'a str, kind: &'a str },
    IcebergMetadata,
}

/// Refuses a file, and a folder that is, or is a part of, a table of another engine.
pub fn check_root(runtime: &Runtime, root: &Location) -> Result<()> {
    let mut upwards = vec![root.path.as_str()];
    upwards.extend(path::ancestors(&root.path));

    let mut probes = vec![(root.path.as_str(), Probe::File)];
    for &folder in &upwards {
        for (name, kind) in MARKERS {
            probes.push((folder, Probe::Marker { name, kind }));
        }
    }
    // An Iceberg table's metadata is beside its folder `data`, which may have partitions in it.
    for &folder in &upwards {
        probes.push((folder, Probe::IcebergMetadata));
        let name = path::name(folder);
        if name != "data" && folder_name::parse(name).is_none() {
            break;
        }
    }

    runtime.map_waiting(&probes, |(folder, probe)| {
        let outcome = match probe {
            Probe::File => check_is_no_file(root),
            Probe::Marker { name, kind } => check_marker(root, folder, name, kind),
            Probe::IcebergMetadata => check_iceberg(root, folder),
        };
        match outcome {
            // Rights in a bucket often end at the table's prefix.
            Err(error) if error.is_denied() && *folder != root.path => {
                tracing::debug!(folder, %error, "cannot look above the table");
                Ok(())
            }
            outcome => outcome,
        }
    })?;
    Ok(())
}

fn check_is_no_file(root: &Location) -> Result<()> {
    if root.stat()?.is_some_and(|stat| !stat.is_folder) {
        return Err(Error::refused(format_args!(
            "{root} is a file, but a table is a folder; the table comes first, then the batch"
        )));
    }
    Ok(())
}

fn check_marker(root: &Location, folder: &str, marker: &str, kind: &str) -> Result<()> {
    match root.store.stat(&path::join(folder, marker))? {
        Some(_) => Err(foreign(root, kind, marker)),
        None => Ok(()),
    }
}

fn check_iceberg(root: &Location, folder: &str) -> Result<()> {
    let metadata = path::join(folder, "metadata");
    let stat = root.store.stat(&metadata)?;
    if !stat.is_some_and(|stat| stat.is_folder) {
        return Ok(());
    }
    for entry in root.store.list(&metadata)?.unwrap_or_default() {
        if entry.name.contains(".metadata.json") {
            let evidence = format!("metadata/{}", entry.name);
            return Err(foreign(root, "an Apache Iceberg table", &evidence));
        }
    }
    Ok(())
}

/// Refuses one partition's folder, with the options that select it in its table.
pub fn require_whole_table(root: &Location) -> Result<()> {
    let mut table = root.clone();
    let mut conditions = Vec::new();
    while let Some((column, value)) = folder_name::parse(path::name(&table.path)) {
        conditions.insert(0, condition(&column, value.as_deref()));
        table = table.parent();
    }
    if conditions.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "{root} is one partition of a table; name the table {} and add --partitions {}",
        shell_word(&table.to_string()),
        shell_word(&conditions.join(" AND "))
    )))
}

fn condition(column: &str, value: Option<&str>) -> String {
    let column = sql_name(column);
    let Some(value) = value else {
        return format!("{column} IS NULL");
    };
    let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
    format!("{column} = '{escaped}'")
}

/// A column's name as a condition or a list of columns must spell it.
pub(crate) fn sql_name(column: &str) -> String {
    let is_word = column.starts_with(|first: char| !first.is_ascii_digit())
        && column
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_');
    let is_reserved = SQL_WORDS
        .split(' ')
        .any(|word| word.eq_ignore_ascii_case(column));
    if is_word && !is_reserved {
        return column.to_owned();
    }
    format!("`{}`", column.replace('`', "``"))
}

/// Refuses a batch's folder if this entry of it shows that its files alone are not its rows.
pub fn check_batch_entry(folder: &Location, entry: &Entry) -> Result<()> {
    if entry.name == PUBLISHING_FLAG {
        return Err(half_published(folder));
    }
    match logged_table(entry) {
        Some(kind) => Err(Error::refused(format_args!(
            "the batch {folder} is {kind}, whose files alone are not its rows; export it first"
        ))),
        None => Ok(()),
    }
}

/// Refuses a batch whose folder is a table, or a partition of one, that a commit is changing.
pub fn check_batch_root(folder: &Location) -> Result<()> {
    let mut table = folder.clone();
    while folder_name::parse(path::name(&table.path)).is_some() {
        table = table.parent();
    }
    match table.join(PUBLISHING_FLAG).stat() {
        Ok(Some(_)) => Err(half_published(&table)),
        Ok(None) => Ok(()),
        // A user may have the right to read the batch and nothing around it.
        Err(error) if error.is_denied() => {
            tracing::debug!(%table, %error, "cannot look around the batch");
            Ok(())
        }
        Err(error) => Err(error),
    }
}

fn half_published(table: &Location) -> Error {
    Error::refused(format_args!(
        "the batch {table} is a table in the middle of a commit, so its files may lack or repeat rows; \
         wait for that run, or if it was stopped, run: keepone recover {}",
        shell_word(&table.to_string())
    ))
}
