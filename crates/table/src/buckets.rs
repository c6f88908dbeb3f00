//! Bucketed tables, in which a hash of some columns decides which of a partition's files has a row.
//!
//! Engines trust that without looking: a row in another file is missed by filters and joins. So only
//! types whose hash is tested against the engines are taken, and the rest is refused.

mod hash;
mod names;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{Error, Result};
use keepone_commit::{TableFile, successor_name};
use keepone_options::{BucketLayout, Bucketing};
use keepone_store::path;
use keepone_values::{Meaning, cast_exact, field_type_name};

use self::hash::{ColumnHash, bucket_numbers};
use crate::columns::{nearest, position, same_name};
use crate::description::Description;
use crate::folders::Folders;
use crate::folders::names::is_bucket_file;
use crate::ids::FileId;
use crate::sample::Hint;
use crate::stored_rows::ScanContext;

/// A table's bucket layout, resolved against its columns.
pub struct Buckets {
    pub layout: BucketLayout,
    /// The columns that are hashed, in order.
    pub columns: Vec<FieldRef>,
    hashes: Vec<ColumnHash>,
}

impl Buckets {
    /// `None` for a table without buckets. Refuses columns that are missing from `data_columns`, or
    /// that cannot be hashed or sorted as engines do.
    pub fn bind(description: &Description, data_columns: &[FieldRef]) -> Result<Option<Self>> {
        let Some(layout) = description.bucket_layout() else {
            return Ok(None);
        };
        for term in &layout.sorted_by {
            let column = find(description, data_columns, "sorted", &term.name)?;
            if column.data_type().is_nested() {
                return Err(unsupported("sorted", column, &field_type_name(column)));
            }
        }
        let mut columns = Vec::new();
        let mut hashes = Vec::new();
        for name in &layout.columns {
            let column = find(description, data_columns, "bucketed", name)?;
            hashes.push(hash_of(description, layout.bucketing, column)?);
            columns.push(column.clone());
        }
        Ok(Some(Self {
            layout,
            columns,
            hashes,
        }))
    }

    /// The bucket of each row, from its values of `columns`. Text may come as bytes.
    pub fn of_rows(&self, values: &[ArrayRef]) -> Result<Vec<u32>> {
        bucket_numbers(&self.layout, &self.hashes, values)
    }
}

fn find<'a>(
    description: &Description,
    data_columns: &'a [FieldRef],
    role: &str,
    name: &str,
) -> Result<&'a FieldRef> {
    let Some(index) = position(data_columns, name) else {
        let error = Error::refused(format_args!(
            "the table is {role} by {name}, which is no column of its files; {}",
            nearest(data_columns, name)
        ));
        return Err(error.in_column(name));
    };
    // Engines differ on whether the padding counts.
    if let Some(length) = description.char_length(name) {
        let type_name = format!("char({length})");
        return Err(unsupported(role, &data_columns[index], &type_name));
    }
    Ok(&data_columns[index])
}

fn hash_of(description: &Description, bucketing: Bucketing, column: &Field) -> Result<ColumnHash> {
    let type_name = field_type_name(column);
    let mut is_varchar = false;
    if let Some(declared) = description.catalog_column(column.name()) {
        let declared = declared.hive_type.to_lowercase().replace(' ', "");
        is_varchar = declared.starts_with("varchar") && type_name == "string";
        if !is_varchar && !has_declared_type(description, column) {
            let error = Error::refused(format_args!(
                "the table is bucketed by {}, which is {declared} in the catalog but {type_name} in its files, \
                 and the two hash differently; rewrite the table with its own engine",
                column.name()
            ));
            return Err(error.in_column(column.name()));
        }
    }
    let is_plain = Meaning::of(column) == Meaning::Plain;
    ColumnHash::of(bucketing, column.data_type(), is_varchar)
        .filter(|_| is_plain)
        .ok_or_else(|| unsupported("bucketed", column, &type_name))
}

fn has_declared_type(description: &Description, column: &Field) -> bool {
    let declared = &description.schema;
    position(declared, column.name())
        .is_some_and(|index| field_type_name(&declared[index]) == field_type_name(column))
}

fn unsupported(role: &str, column: &Field, type_name: &str) -> Error {
    let name = column.name();
    let error = Error::refused(format_args!(
        "the table is {role} by {name}, and keepone cannot place values of its type {type_name} \
         as engines do; use the table's own engine"
    ));
    error.in_column(name)
}

/// The bucket that a batch's first row is likely to be in. It only chooses which file shows the
/// table's columns, so the type of a column that nobody has declared is guessed.
pub(crate) fn likely_bucket(description: &Description, first_row: &Hint) -> Option<u32> {
    let layout = description.bucket_layout()?;
    let declared = description.declared_columns();
    let mut hashes = Vec::new();
    let mut values = Vec::new();
    for name in &layout.columns {
        let (_, text) = first_row.iter().find(|(other, _)| same_name(other, name))?;
        let text = text.as_deref()?;
        let column = match position(&declared, name) {
            Some(index) => Field::clone(&declared[index]),
            None if text.parse::<i64>().is_ok() => Field::new(name, DataType::Int64, true),
            None => Field::new(name, DataType::Utf8, true),
        };
        let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
        values.push(cast_exact(&text, column.data_type()).ok()?);
        hashes.push(hash_of(description, layout.bucketing, &column).ok()?);
    }
    bucket_numbers(&layout, &hashes, &values).ok()?.pop()
}

impl Description {
    /// The bucket that a file's name gives. `None` in a table without buckets.
    pub fn bucket_of(&self, path: &str) -> Option<u32> {
        names::bucket_in(self.bucketing?, path::name(path))
    }

    /// A name for the first file of a bucket.
    pub fn bucket_file_name(&self, bucket: u32, extension: &str) -> String {
        let bucketing = self.bucketing.expect("only a bucketed table has buckets");
        names::name_of(bucketing, bucket, extension)
    }

    /// Refuses a file whose name, or whose successor's, gives no bucket of this table. In a table
    /// that is not known to have buckets, refuses one whose name proves that it has.
    pub fn require_fitting_name(&self, folders: &Folders, file: &TableFile) -> Result<()> {
        let Some(count) = self.buckets else {
            return self.require_no_bucket_name(folders, path::name(&file.path));
        };
        let bucket = self.bucket_of(&file.path);
        let fault = match bucket {
            Some(bucket) if bucket >= count => {
                format!("is named as bucket {bucket}, but the table has only {count} buckets")
            }
            Some(_) if self.bucket_of(&successor_name(&file.path)) == bucket => return Ok(()),
            _ => format!(
                "is not named as the bucket files of this table are, such as {}",
                self.bucket_file_name(0, "")
            ),
        };
        let file = folders.locate(&file.path);
        let advice = self.advice_on_buckets();
        Err(Error::refused(format_args!("{file} {fault}; {advice}")).in_file(file))
    }

    fn require_no_bucket_name(&self, folders: &Folders, name: &str) -> Result<()> {
        if !is_bucket_file(name) {
            return Ok(());
        }
        let advice = if self.is_from_catalog() {
            "this entry of the catalog declares no buckets, so name the one that does"
        } else {
            "name it in its catalog, or give --bucket-by, --buckets and --bucketing, and --sorted-by if it is sorted"
        };
        Err(Error::refused(format_args!(
            "{} is a bucketed table (it has {name}), and queries would miss a row in the wrong file; {advice}",
            folders.root
        )))
    }
}

impl ScanContext<'_> {
    /// `None` for a table without buckets.
    pub fn buckets(&self) -> Result<Option<Buckets>> {
        Buckets::bind(&self.table.description, self.columns.data())
    }

    /// `None` in a table without buckets.
    pub fn bucket_of(&self, file: FileId) -> Option<u32> {
        let description = &self.table.description;
        description.bucket_of(&self.listing.file(file).file.path)
    }

    /// `files` are those of one partition, in order.
    pub fn last_file_of_each_bucket(&self, files: &[FileId]) -> BTreeMap<u32, FileId> {
        let mut last_files = BTreeMap::new();
        for &file in files {
            last_files.extend(self.bucket_of(file).map(|bucket| (bucket, file)));
        }
        last_files
    }
}
