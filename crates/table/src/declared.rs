//! A table whose columns a metastore declares. Its files may have fewer, or keep dropped ones.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{FieldRef, SchemaRef};
use keepone_base::{BadValue, Error, Result, Source};
use keepone_format::{DataFile, Format, Layout};
use keepone_values::{type_name, wider};

use crate::columns::{nullable, position};
use crate::options::TableOptions;
use crate::unite::{Matters, UnitedColumns};

/// An option that differed from the metastore would write rows that engines misread.
pub fn require_undescribed(options: &TableOptions) -> Result<()> {
    let given = [
        ("--partition-by", options.partition_by.is_some()),
        ("--folders", options.folders.is_some()),
        ("--format", options.format.is_some()),
        ("--schema", options.schema.is_some()),
        ("--delimiter", options.delimiter.is_some()),
        (
            "--collection-delimiter",
            options.collection_delimiter.is_some(),
        ),
        ("--map-key-delimiter", options.map_key_delimiter.is_some()),
        ("--escape", options.escape.is_some()),
        ("--null-marker", options.null_marker.is_some()),
        ("--header-lines", options.header_lines.is_some()),
        ("--bucket-by", !options.bucket_by.is_empty()),
        ("--buckets", options.buckets.is_some()),
        ("--bucketing", options.bucketing.is_some()),
        ("--sorted-by", !options.sorted_by.is_empty()),
    ];
    match given.iter().find(|(_, is_given)| *is_given) {
        Some((option, _)) => Err(Error::refused(format_args!(
            "leave out {option}: the metastore describes {}",
            options.location
        ))),
        None => Ok(()),
    }
}

/// The declared columns, each in a type that also holds what the files were `found` to have.
pub fn conform(
    declared: &[FieldRef],
    found: UnitedColumns,
    matters: Matters,
) -> Result<UnitedColumns> {
    let mut united = UnitedColumns {
        columns: Vec::new(),
        mixed: found.mixed,
    };
    for (index, column) in declared.iter().enumerate() {
        let Some(place) = position(&found.columns, column.name()) else {
            united.columns.push(nullable(column));
            continue;
        };
        let stored = &found.columns[place];
        united.columns.push(stored.clone());

        let stored_type = type_name(stored.data_type());
        let declared_type = type_name(column.data_type());
        if stored_type.eq_ignore_ascii_case(&declared_type) {
            continue;
        }
        match wider(stored.data_type(), column.data_type()) {
            Some(both) => {
                united.columns[index] = Arc::new(stored.as_ref().clone().with_data_type(both));
            }
            None if !matters(column.name()) => united.note_mixed(index),
            None => {
                let error = Error::refused(format_args!(
                    "column {} is {declared_type} in the metastore but {stored_type} in the table's files; make them agree",
                    column.name()
                ));
                return Err(error.in_column(column.name()));
            }
        }
    }
    Ok(united)
}

/// Refuses files in which a column may have been renamed: by name it is NULL, by position it is not.
pub struct RenameGuard {
    pub format: Arc<dyn Format>,
    pub data: Vec<FieldRef>,
    pub partition: Vec<FieldRef>,
}

impl Format for RenameGuard {
    fn open(&self, source: Arc<dyn Source>) -> Result<Arc<dyn DataFile>> {
        let file = self.format.open(source.clone())?;
        let stored = file.schema().fields();
        let is_renamed = |(old, new): &(&FieldRef, &FieldRef)| {
            position(stored, new.name()).is_none() && position(&self.data, old.name()).is_none()
        };
        let data = stored
            .iter()
            .filter(|field| position(&self.partition, field.name()).is_none());
        match data.zip(&self.data).find(is_renamed) {
            None => Ok(file.clone()),
            Some((old, new)) => Err(Error::refused(format_args!(
                "{} has the column {} where the metastore has {}, and engines differ on whether they are one; \
                 rewrite the file with INSERT OVERWRITE",
                source.name(),
                old.name(),
                new.name()
            ))),
        }
    }

    fn new_layout(&self, schema: &SchemaRef) -> Result<Arc<dyn Layout>> {
        self.format.new_layout(schema)
    }

    fn check_values(&self, column: &dyn Array) -> Result<(), BadValue> {
        self.format.check_values(column)
    }
}
