//! Naming the folder of a new partition, so that readers take it for one more of the same kind.

use arrow::datatypes::DataType;
use keepone_base::{Error, Result};
use keepone_catalog::{Registry, folder_name};
use keepone_store::path;

use super::PartitionTree;
use crate::columns::same_name;
use crate::folders::names::is_number;
use crate::partition_value::{spell_like, to_array};

/// The most bytes that file systems take in one name.
const LONGEST_NAME: usize = 255;

impl PartitionTree<'_> {
    /// The folder for a partition's new rows, and whether the partition exists.
    pub fn folder_of(&self, values: &[Option<String>]) -> Result<(String, bool)> {
        let (name, exists) = self.name_of(values)?;
        if !exists {
            self.require_storable(values)?;
        }
        let folder = match &self.table.folders.registry {
            None => name,
            Some(registry) if exists => registry.folder_of(&name)?,
            Some(registry) => self.folder_to_register(registry, &name)?,
        };
        Ok((folder, exists))
    }

    /// The partition's path, and whether it exists. Levels that exist keep their spelling.
    pub fn name_of(&self, values: &[Option<String>]) -> Result<(String, bool)> {
        let Some((last, above)) = values.split_last() else {
            return Ok((String::new(), true));
        };
        for level in self.levels_below(above)? {
            if let Some(paths) = level.folders.get(last) {
                return Ok((paths[0].clone(), true));
            }
        }
        let depth = above.len();
        let name = self.new_folder_name(depth, last.as_deref())?;
        if name.len() > LONGEST_NAME {
            return Err(Error::refused(format_args!(
                "a value of partition column {} needs a folder name of {} bytes, and the most is {LONGEST_NAME}",
                self.columns[depth].name(),
                name.len()
            )));
        }
        let (parent, _) = self.name_of(above)?;
        Ok((path::join(&parent, &name), false))
    }

    /// Refuses values that do not fit their declared types, or whose folder would hide its rows.
    pub fn require_storable(&self, values: &[Option<String>]) -> Result<()> {
        let description = &self.table.description;
        for (depth, (column, value)) in self.columns.iter().zip(values).enumerate() {
            let refuse = |reason: String| {
                let name = column.name();
                Error::refused(format_args!("partition column {name}: {reason}")).in_column(name)
            };
            if description.is_from_catalog() || self.is_padded(depth) {
                let typed = to_array([value.as_deref()].into_iter(), column, column.data_type())?;
                description
                    .check_values(column.name(), &typed)
                    .map_err(|bad_value| refuse(bad_value.reason))?;
            }
            let Some(value) = value else {
                if self.table.folders.are_bare() {
                    return Err(refuse(
                        "with --folders bare, no folder can stand for NULL or an empty text; \
                         give such rows a value with --derive, or discard them with --drop-when"
                            .to_owned(),
                    ));
                }
                continue;
            };
            let name = self.new_folder_name(depth, Some(value))?;
            if !self.table.folders.would_be_partition(depth, &name) {
                return Err(refuse(format!(
                    "readers would not take a folder named {name} for a partition; \
                     change such values with --derive"
                )));
            }
        }
        Ok(())
    }

    /// A metastore's names have the columns in lower case, but the table's folders may not.
    fn folder_to_register(&self, registry: &Registry, name: &str) -> Result<String> {
        if let Some(folder) = registry.projected_folder(name)? {
            return self.require_still_empty(folder);
        }
        let mut folder = String::new();
        for (depth, level) in name.split('/').enumerate() {
            let value = level.split_once('=').map_or(level, |(_, value)| value);
            folder = path::join(&folder, &format!("{}={value}", self.spell_column(depth)));
        }
        registry.require_room(name, &folder)?;
        match self.table.folders.any_file(&folder)? {
            None => Ok(folder),
            Some(file) => Err(Error::refused(format_args!(
                "the partition {name} is not in the metastore, but its folder holds files such as {}, whose rows would \
                 join the table; register it with ALTER TABLE ... ADD PARTITION if they belong, or else move them away",
                self.table.folders.locate(&file.path)
            ))),
        }
    }

    /// A projected partition exists as soon as its folder does, and this one did not when the run began.
    fn require_still_empty(&self, folder: String) -> Result<String> {
        match self.table.folders.any_file(&folder)? {
            None => Ok(folder),
            Some(file) => Err(Error::conflict(format_args!(
                "another program wrote {} during this run",
                self.table.folders.locate(&file.path)
            ))),
        }
    }

    fn new_folder_name(&self, depth: usize, value: Option<&str>) -> Result<String> {
        let value = match value {
            Some(value) => Some(self.spell_like_neighbours(depth, value)?),
            None => None,
        };
        let value = folder_name::spell_value(value.as_deref());
        if self.table.folders.are_bare() {
            return Ok(value);
        }
        Ok(format!("{}={value}", self.spell_column(depth)))
    }

    fn spell_like_neighbours(&self, depth: usize, value: &str) -> Result<String> {
        let column = &self.columns[depth];
        let neighbour = self.example(depth).map(|(_, value)| value);

        // Hive and Spark pad a `char(n)` in a folder's name, but other writers do not.
        if let Some(length) = self.table.description.char_length(column.name()) {
            let is_short = |text| folder_name::unescape(text).chars().count() < length;
            if neighbour.is_some_and(is_short) {
                return Ok(value.to_owned());
            }
            return Ok(format!("{value:length$}"));
        }
        // Text has one spelling, and a metastore takes a value in its type's own.
        if column.data_type() == &DataType::Utf8 || self.table.folders.registry.is_some() {
            return Ok(value.to_owned());
        }
        let Some(neighbour) = neighbour else {
            return Ok(value.to_owned());
        };
        let value = spell_like(value, neighbour);
        if self.table.folders.are_bare() && is_number(&value) {
            let width = self.zero_filled_width(depth, value.len())?;
            return Ok(format!("{value:0>width$}"));
        }
        Ok(value)
    }

    /// To how many digits the bare folders at `depth` fill a number that has `digits` by itself.
    ///
    /// `03` or `3` settles it, but `11` does not. So this looks at folders from the last one
    /// backwards until one does. Failing that, zeros at another level count: `2026/03/24`.
    fn zero_filled_width(&self, depth: usize, digits: usize) -> Result<usize> {
        let folders = &self.table.folders;
        let mut shortest = None;
        let mut has_zeros_elsewhere = (0..self.columns.len())
            .filter_map(|level| self.example(level))
            .any(|(_, value)| is_zero_filled(value));

        let mut waiting = vec![(String::new(), 0)];
        while let Some((folder, level)) = waiting.pop() {
            for partition in &folders.list(&folder)?.partitions {
                let name = path::name(&partition.path);
                if level < depth {
                    has_zeros_elsewhere |= is_zero_filled(name);
                    waiting.push((partition.path.clone(), level + 1));
                } else if is_zero_filled(name) {
                    return Ok(name.len());
                } else if is_number(name) && shortest.is_none_or(|length| name.len() < length) {
                    shortest = Some(name.len());
                }
            }
            if shortest.is_some_and(|length| length <= digits) {
                return Ok(digits);
            }
        }
        Ok(shortest.filter(|_| has_zeros_elsewhere).unwrap_or(digits))
    }

    /// The column and the value as the sample's folder spells them, if it is named after them.
    fn example(&self, depth: usize) -> Option<(&str, &str)> {
        let sample = self.table.sample.as_ref()?;
        let name = path::parent(&sample.file.path).split('/').nth(depth)?;
        let column = self.columns[depth].name();
        if self.table.folders.are_bare() {
            return Some((column, name));
        }
        let (named, _) = folder_name::parse(name)?;
        name.split_once('=').filter(|_| same_name(&named, column))
    }

    /// The column is spelled as the existing folders have it: readers take two spellings for two columns.
    fn spell_column(&self, depth: usize) -> String {
        match self.example(depth) {
            Some((name, _)) => name.to_owned(),
            None => folder_name::escape(self.columns[depth].name()),
        }
    }
}

fn is_zero_filled(name: &str) -> bool {
    is_number(name) && name.len() > 1 && name.starts_with('0')
}
