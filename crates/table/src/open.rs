//! A table opened for one command: locked, recovered, described, and with one file to learn from.

mod changes;
mod data_columns;
mod padding;
mod partition_columns;
mod time_zone;

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use keepone_base::{Error, Result};
use keepone_catalog::{CatalogTable, Registry};
use keepone_commit::{Session, TableFile};
use keepone_format::{DataFile, Format};
use keepone_options::expression::parse_option;
use keepone_runtime::Runtime;
use keepone_store::Location;

use self::partition_columns::partition_columns;
use self::time_zone::learn_zone;
use crate::declared;
use crate::description::Description;
use crate::file_opener::FileOpener;
use crate::folders::Folders;
use crate::options::TableOptions;
use crate::sample::{Hint, Sample, find_sample, recognise};
use keepone_options::TableFormat;

const DEFAULT_TARGET_FILE_SIZE: u64 = 128 << 20;

pub struct OpenTable<'r> {
    pub runtime: &'r Runtime,
    pub options: &'r TableOptions,
    pub session: Session,
    /// `None` for a table that is named by its folder.
    pub catalog: Option<Arc<CatalogTable>>,
    pub description: Description,
    pub folders: Folders,
    pub format: Arc<dyn Format>,
    /// The type `Null` stands for an undeclared one.
    pub partition_columns: Vec<FieldRef>,
    /// `None` in a table with no data file.
    pub sample: Option<Sample>,
    pub files: FileOpener,
}

impl<'r> OpenTable<'r> {
    /// Learns what the table is, from its description and from one of its files.
    ///
    /// `hint` gets the first partition column, or else bucket column. It names a partition and a
    /// bucket that the command will read anyway, to take that file from.
    pub fn new(
        runtime: &'r Runtime,
        options: &'r TableOptions,
        (root, session): (Location, Session),
        hint: impl FnOnce(&Description, &str) -> Hint,
    ) -> Result<Self> {
        let catalog = catalog_entry(runtime, options, &root)?;
        let (mut description, registry) = match &catalog {
            Some(catalog) => (Description::of_catalog(catalog)?, Registry::of(catalog)?),
            None => (Description::resolve(options, session.properties())?, None),
        };
        if catalog.is_some() {
            description.resolve_zone(options, session.properties())?;
        }

        let files = FileOpener::new(runtime, root.clone());
        let folders = Folders::new(root, description.folder_layout(), registry);
        if catalog.is_none() {
            folders.require_one_table()?;
        }

        let layout = description.bucket_layout();
        let hint = match (folders.branches("")?.partitions.last(), layout) {
            (Some(folder), _) => hint(&description, &folder.column),
            (None, Some(layout)) => hint(&description, &layout.columns[0]),
            (None, None) => Hint::new(),
        };
        let selected = parse_option("--partitions", options.partitions.as_ref())?;
        let sample = match find_sample(&folders, &files, &description, &hint, selected.as_ref())? {
            Some(sample) => Some(learn_zone(&mut description, &files, sample)?),
            None => None,
        };

        let format = match &sample {
            Some(sample) => sample.format.clone(),
            None => description.new_format()?,
        };
        let partition_columns = match catalog {
            Some(_) => description.partition_by.clone(),
            None => partition_columns(options, &description, &folders, sample.as_ref())?,
        };
        Ok(Self {
            runtime,
            options,
            session,
            catalog,
            description,
            folders,
            format,
            partition_columns,
            sample,
            files,
        })
    }

    /// For commands that need the table's columns.
    pub fn existing(
        runtime: &'r Runtime,
        options: &'r TableOptions,
        opened: (Location, Session),
    ) -> Result<Self> {
        let table = Self::new(runtime, options, opened, |_, _| Hint::new())?;
        if table.sample.is_none() && table.description.schema.is_empty() {
            return Err(Error::refused(format_args!(
                "{} holds no data file",
                table.folders.root
            )));
        }
        Ok(table)
    }

    /// What its files are, or will be.
    pub fn file_format(&self) -> Result<TableFormat> {
        match (self.description.format, &self.sample) {
            (Some(format), _) => Ok(format),
            (None, Some(sample)) => recognise(self.files.source(&sample.file).as_ref()),
            (None, None) => Ok(TableFormat::Parquet),
        }
    }

    pub fn target_file_size(&self) -> u64 {
        self.options
            .target_file_size
            .unwrap_or(DEFAULT_TARGET_FILE_SIZE)
            .max(1)
    }

    pub fn is_small(&self, file: &TableFile) -> bool {
        file.stat.size < self.target_file_size() / 2
    }

    pub fn open(&self, file: &TableFile) -> Result<Arc<dyn DataFile>> {
        self.files.open(self.format.as_ref(), file)
    }

    /// A file of the last partition, where columns that other programs added show first.
    pub fn newest_file(&self) -> Result<Option<TableFile>> {
        let hint = Hint::new();
        let newest = find_sample(&self.folders, &self.files, &self.description, &hint, None)?;
        Ok(newest.map(|sample| sample.file))
    }
}

/// The table's entry in its metastore. It is read again now that the session is open, which may
/// have waited for another run, or finished that run's commit.
fn catalog_entry(
    runtime: &Runtime,
    options: &TableOptions,
    root: &Location,
) -> Result<Option<Arc<CatalogTable>>> {
    let Some(entry) = CatalogTable::find_changeable(&runtime.storage, &options.location)? else {
        return Ok(None);
    };
    if !entry.is_at(root) {
        return Err(Error::conflict(format_args!(
            "another program moved {} during this run",
            entry.address
        )));
    }
    declared::require_undescribed(options)?;
    Ok(Some(Arc::new(entry)))
}
