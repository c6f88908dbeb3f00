//! Tables and partitions, in no one catalog's terms.
//!
//! Each carries its catalog's own record along. A change is made to that record, so the fields that
//! keepone has never heard of stay as they were.

pub use keepone_metastore::{Column, Parameters};

use crate::address::Address;
use crate::folder_name;

/// What a table and a partition both have: parameters, and a description of their files.
///
/// Only changes to `columns` and `parameters` are stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Without the partition columns.
    pub columns: Vec<Column>,
    pub parameters: Parameters,
    /// Not percent-encoded. Empty for a view.
    pub location: String,
    pub input_format: String,
    pub serde: String,
    pub serde_parameters: Parameters,
    /// `None` without buckets.
    pub bucket_count: Option<u32>,
    /// `CLUSTERED BY`.
    pub bucket_columns: Vec<String>,
    /// `SORTED BY`: each column's name, and whether it is descending.
    pub sort_columns: Vec<(String, bool)>,
    /// `SKEWED BY ... STORED AS DIRECTORIES`.
    pub has_skew_folders: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// With all that another machine's settings might fill in differently, for the log.
    pub full_address: Address,
    /// Such as `EXTERNAL_TABLE` or `VIRTUAL_VIEW`.
    pub kind: String,
    pub partition_columns: Vec<Column>,
    /// Its partitions are not registered, but follow from its parameters.
    pub is_projected: bool,
    pub definition: Definition,
    /// In the catalog's own encoding.
    pub record: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Partition {
    /// Not escaped. NULL is `__HIVE_DEFAULT_PARTITION__`.
    pub values: Vec<String>,
    pub definition: Definition,
    /// In the catalog's own encoding.
    pub record: Vec<u8>,
}

impl Table {
    /// What Hive calls the partition with these values.
    pub fn partition_name(&self, values: &[String]) -> String {
        let level = |(column, value): (&Column, &String)| {
            format!(
                "{}={}",
                folder_name::escape(&column.name.to_lowercase()),
                folder_name::escape(value)
            )
        };
        let levels = self.partition_columns.iter().zip(values).map(level);
        levels.collect::<Vec<_>>().join("/")
    }
}

/// The values that a partition's name spells, or its folder if that is named as Hive does it.
pub fn partition_values(name: &str) -> Vec<String> {
    let levels = name.split('/').filter_map(folder_name::parse);
    levels
        .map(|(_, value)| value.unwrap_or_else(|| folder_name::NULL_VALUE.to_owned()))
        .collect()
}
