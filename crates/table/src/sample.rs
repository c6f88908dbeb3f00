//! Finding one readable file, which tells a table's format, columns and partition columns.

mod selection;

use std::iter::once;
use std::sync::Arc;

use keepone_base::parallel::both;
use keepone_base::{Error, ErrorKind, ReadAhead, Result, Source};
use keepone_catalog::Registry;
use keepone_commit::TableFile;
use keepone_format::{DataFile, Format, LIKELY_FOOTER};
use keepone_options::TableFormat;
use keepone_options::expression::Expression;

use self::selection::Selection;
use crate::buckets::likely_bucket;
use crate::columns::same_name;
use crate::description::Description;
use crate::file_opener::FileOpener;
use crate::folders::{FolderListing, Folders, Levels, PartitionFolder};

/// So many of a file's first bytes tell its format.
const MAGIC_BYTES: u64 = 4;

/// Columns, and values of them whose folders should be tried first.
pub type Hint = Levels;

pub struct Sample {
    pub file: TableFile,
    /// The format as the description names it, or as the file's first bytes do.
    pub table_format: TableFormat,
    pub format: Arc<dyn Format>,
    pub data: Arc<dyn DataFile>,
}

/// Tries the hinted partition, then the last ones, and those that `partitions` selects before all
/// others: their types are the ones that the run must go by.
///
/// A damaged file in a partition that the command may never read does not stop it, but a table
/// with no readable file is refused.
pub fn find_sample(
    folders: &Folders,
    files: &FileOpener,
    description: &Description,
    hint: &Hint,
    partitions: Option<&Expression>,
) -> Result<Option<Sample>> {
    let search = |selection| Search {
        folders,
        files,
        description,
        hint,
        hinted_bucket: likely_bucket(description, hint),
        selection,
        first_refusal: None,
    };
    if let Some(predicate) = partitions {
        let selection = Selection {
            predicate,
            description,
        };
        if let Some(sample) = search(Some(selection)).in_table()? {
            return Ok(Some(sample));
        }
    }
    let mut everywhere = search(None);
    let sample = everywhere.in_table()?;
    match everywhere.first_refusal {
        Some(refusal) if sample.is_none() => Err(refusal),
        _ => Ok(sample),
    }
}

struct Search<'a> {
    folders: &'a Folders,
    files: &'a FileOpener,
    description: &'a Description,
    hint: &'a Hint,
    hinted_bucket: Option<u32>,
    selection: Option<Selection<'a>>,
    /// Why the first folder that was passed over could not give the sample.
    first_refusal: Option<Error>,
}

impl Search<'_> {
    fn in_table(&mut self) -> Result<Option<Sample>> {
        match &self.folders.registry {
            Some(registry) => self.in_registered_partitions(registry),
            None => self.below(""),
        }
    }

    fn in_registered_partitions(&mut self, registry: &Registry) -> Result<Option<Sample>> {
        let mut names: Vec<&str> = registry.names.iter().map(String::as_str).collect();
        if let Some(selection) = &self.selection {
            selection.narrow(&mut names, |name| self.folders.levels(name));
        }
        names.sort_by_cached_key(|name| {
            let levels = self.folders.levels(name);
            let preferences = levels
                .iter()
                .map(|(column, value)| preference(self.hint, column, value));
            preferences.collect::<Vec<_>>()
        });
        names.reverse();

        for (tried, name) in names.iter().enumerate() {
            // Partitions are often registered long before they get files, so each call fetches twice as many.
            if tried.is_power_of_two() {
                registry.fetch(names.iter().copied().skip(tried).take(tried))?;
            }
            let found = registry
                .folder_of(name)
                .and_then(|folder| self.below(&folder));
            if let Some(Some(sample)) = self.pass_over_refusal(found)? {
                return Ok(Some(sample));
            }
        }
        Ok(None)
    }

    /// Searches depth first, so that it lists only one folder of each level if all goes well.
    fn below(&mut self, folder: &str) -> Result<Option<Sample>> {
        let mut waiting = vec![folder.to_owned()];
        while let Some(folder) = waiting.pop() {
            let listing = self.folders.list(&folder)?;
            if listing.partitions.is_empty() {
                let subfolders = self.folders.subfolders(&listing);
                let Some(subfolders) = self.pass_over_refusal(subfolders)? else {
                    continue;
                };
                waiting.extend(subfolders);
            }
            waiting.extend(self.partitions_to_try(&listing));

            for file in listing.data_files() {
                self.description.require_fitting_name(self.folders, file)?;
            }
            // The last file, of the hinted bucket if that has one.
            let is_hinted =
                |file: &&TableFile| self.description.bucket_of(&file.path) == self.hinted_bucket;
            let Some(file) = listing.data_files().max_by_key(is_hinted) else {
                continue;
            };
            for partition in &listing.partitions {
                if self.folders.any_file(&partition.path)?.is_some() {
                    return Err(self.folders.misplaced(file));
                }
            }
            let opened = open(self.files, self.description, file);
            if let Some(sample) = self.pass_over_refusal(opened)? {
                return Ok(Some(sample));
            }
        }
        Ok(None)
    }

    /// The best comes last.
    fn partitions_to_try(&self, listing: &FolderListing) -> Vec<String> {
        let mut partitions: Vec<&PartitionFolder> = listing.partitions.iter().collect();
        if let Some(selection) = &self.selection
            && !partitions.is_empty()
        {
            selection.narrow(&mut partitions, |folder| self.folders.levels(&folder.path));
        }
        partitions.sort_by_key(|folder| preference(self.hint, &folder.column, &folder.value));
        let paths = partitions.into_iter().map(|folder| folder.path.clone());
        paths.collect()
    }

    /// `None` for a refusal, which is kept in case no other folder does better.
    fn pass_over_refusal<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::Refused => {
                tracing::debug!(%error, "looking elsewhere for a sample file");
                self.first_refusal.get_or_insert(error);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// The greatest is tried first.
fn preference(hint: &Hint, column: &str, value: &Option<String>) -> (bool, bool) {
    let is_hinted = hint
        .iter()
        .any(|(name, hinted)| same_name(name, column) && unpadded(hinted) == unpadded(value));
    (is_hinted, value.is_some())
}

fn unpadded(value: &Option<String>) -> Option<&str> {
    Some(value.as_deref()?.trim_start_matches('0').trim_end())
}

/// Opens a file in the described format, or else in the one that its first bytes show.
pub fn open(files: &FileOpener, description: &Description, file: &TableFile) -> Result<Sample> {
    let source = Arc::new(ReadAhead::new(files.source(file)));
    let table_format = match description.format {
        Some(format) => format,
        None => {
            let size = source.size();
            // Whichever format it is will ask for these bytes.
            let fetch_footer = || source.expect(once(size.saturating_sub(LIKELY_FOOTER)..size));
            both(
                source.is_remote(),
                || recognise(source.as_ref()),
                fetch_footer,
            )?
            .0
        }
    };
    let format = description.file_format(table_format)?;
    Ok(Sample {
        file: file.clone(),
        table_format,
        data: files.open_from(source, format.as_ref(), file)?,
        format,
    })
}

pub fn recognise(source: &dyn Source) -> Result<TableFormat> {
    let advice = match &source.read(0..source.size().min(MAGIC_BYTES))?[..] {
        b"PAR1" | b"PARE" => return Ok(TableFormat::Parquet),
        [b'O', b'R', b'C', ..] => return Ok(TableFormat::Orc),
        // Read as text, JSON would get lines in another format between its own.
        [b'{', b'"', ..] => "it looks like JSON, which keepone reads only as a batch",
        _ => {
            "if it is not damaged, describe the table with --format text and --schema, or with --format csv \
             if it has a header; neither suits a table of Hive's OpenCSVSerde"
        }
    };
    let file = source.name();
    let error = Error::refused(format_args!("{file} is neither Parquet nor ORC; {advice}"));
    Err(error.in_file(file))
}
