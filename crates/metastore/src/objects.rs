//! Tables and partitions. The field numbers are those of Hive's `hive_metastore.thrift`.

use std::collections::BTreeMap;

use keepone_base::{Error, Result};
use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol, TType};

use crate::record::{Record, Value};

mod table {
    pub const NAME: i16 = 1;
    pub const DATABASE: i16 = 2;
    pub const STORAGE: i16 = 7;
    pub const PARTITION_COLUMNS: i16 = 8;
    pub const PARAMETERS: i16 = 9;
    pub const KIND: i16 = 12;
    pub const CATALOG: i16 = 17;
}

mod partition {
    pub const VALUES: i16 = 1;
    pub const DATABASE: i16 = 2;
    pub const TABLE: i16 = 3;
    pub const CREATED: i16 = 4;
    pub const ACCESSED: i16 = 5;
    pub const STORAGE: i16 = 6;
    pub const PARAMETERS: i16 = 7;
    pub const CATALOG: i16 = 9;
}

mod storage {
    pub const COLUMNS: i16 = 1;
    pub const LOCATION: i16 = 2;
    pub const INPUT_FORMAT: i16 = 3;
    pub const BUCKETS: i16 = 6;
    pub const SERDE: i16 = 7;
    pub const BUCKET_COLUMNS: i16 = 8;
    pub const SORT_COLUMNS: i16 = 9;
    pub const SKEW_FOLDERS: i16 = 12;
}

mod serde {
    pub const CLASS: i16 = 2;
    pub const PARAMETERS: i16 = 3;
}

mod column {
    pub const NAME: i16 = 1;
    pub const TYPE: i16 = 2;
}

mod order {
    pub const COLUMN: i16 = 1;
    pub const ASCENDING: i16 = 2;
}

pub type Parameters = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// As in `array<varchar(8)>`.
    pub hive_type: String,
}

/// What a table and a partition both have: parameters, and a description of their files.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub(crate) record: Record,
    storage_field: i16,
    parameters_field: i16,
}

impl Definition {
    pub fn parameters(&self) -> Parameters {
        parameters(self.record.get(self.parameters_field))
    }

    pub fn set_parameters(&mut self, parameters: &Parameters) {
        let entries = parameters
            .iter()
            .map(|(name, value)| (name.as_str().into(), value.as_str().into()));
        self.record.set(
            self.parameters_field,
            Value::Map(TType::String, TType::String, entries.collect()),
        );
    }

    /// Not percent-encoded. Empty for a view.
    pub fn location(&self) -> &str {
        self.storage().text(storage::LOCATION)
    }

    pub fn input_format(&self) -> &str {
        self.storage().text(storage::INPUT_FORMAT)
    }

    pub fn serde(&self) -> &str {
        self.storage().record(storage::SERDE).text(serde::CLASS)
    }

    pub fn serde_parameters(&self) -> Parameters {
        parameters(self.storage().record(storage::SERDE).get(serde::PARAMETERS))
    }

    /// `None` without buckets, for which writers store 0 or -1.
    pub fn bucket_count(&self) -> Option<u32> {
        match self.storage().get(storage::BUCKETS) {
            Some(&Value::I32(count @ 1..)) => Some(count.unsigned_abs()),
            _ => None,
        }
    }

    /// `CLUSTERED BY`.
    pub fn bucket_columns(&self) -> Vec<String> {
        let names = self.storage().list(storage::BUCKET_COLUMNS).iter();
        names.filter_map(Value::text).map(str::to_owned).collect()
    }

    /// `SORTED BY`: each column's name, and whether it is descending.
    pub fn sort_columns(&self) -> Vec<(String, bool)> {
        let term = |record: &Record| {
            let is_descending = record.get(order::ASCENDING) == Some(&Value::I32(0));
            (record.text(order::COLUMN).to_owned(), is_descending)
        };
        let terms = self.storage().list(storage::SORT_COLUMNS).iter();
        terms.filter_map(Value::record).map(term).collect()
    }

    /// `SKEWED BY ... STORED AS DIRECTORIES`.
    pub fn has_skew_folders(&self) -> bool {
        self.storage().get(storage::SKEW_FOLDERS) == Some(&Value::Bool(true))
    }

    /// Without the partition columns.
    pub fn columns(&self) -> Vec<Column> {
        columns(self.storage().list(storage::COLUMNS))
    }

    /// A column that stays keeps its comment.
    pub fn set_columns(&mut self, columns: &[Column]) {
        let old = self
            .storage()
            .list(storage::COLUMNS)
            .iter()
            .filter_map(Value::record);
        let describe = |column: &Column| {
            let mut record = old
                .clone()
                .find(|old| old.text(column::NAME) == column.name)
                .cloned()
                .unwrap_or_default();
            record.set(column::NAME, column.name.as_str().into());
            record.set(column::TYPE, column.hive_type.as_str().into());
            record
        };
        self.set_in_storage(
            storage::COLUMNS,
            Value::records(columns.iter().map(describe)),
        );
    }

    /// The whole table or partition, in Thrift's binary encoding.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.record
            .write(&mut TBinaryOutputProtocol::new(&mut bytes, true))
            .map_err(Error::storage)?;
        Ok(bytes)
    }

    fn storage(&self) -> &Record {
        self.record.record(self.storage_field)
    }

    fn set_in_storage(&mut self, field: i16, value: Value) {
        let mut storage = self.storage().clone();
        storage.set(field, value);
        self.record.set(self.storage_field, Value::Record(storage));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub definition: Definition,
}

impl Table {
    pub(crate) fn new(record: Record) -> Self {
        Self {
            definition: Definition {
                record,
                storage_field: table::STORAGE,
                parameters_field: table::PARAMETERS,
            },
        }
    }

    /// From [`Definition::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map(Self::new)
    }

    /// Such as `EXTERNAL_TABLE` or `VIRTUAL_VIEW`.
    pub fn kind(&self) -> &str {
        self.definition.record.text(table::KIND)
    }

    pub fn partition_columns(&self) -> Vec<Column> {
        columns(self.definition.record.list(table::PARTITION_COLUMNS))
    }

    /// A partition that is stored as the table is.
    pub fn new_partition(&self, values: &[String], location: &str) -> Partition {
        let mut record = Record::default();
        record.set(partition::VALUES, Value::texts(values));
        record.set(partition::CREATED, Value::I32(0));
        record.set(partition::ACCESSED, Value::I32(0));
        record.set(
            partition::STORAGE,
            Value::Record(self.definition.storage().clone()),
        );
        let mut partition = self.adopt(record);
        partition.definition.set_parameters(&Parameters::new());
        partition
            .definition
            .set_in_storage(storage::LOCATION, location.into());
        partition
    }

    /// A partition of this table, from [`Definition::to_bytes`].
    pub fn restore_partition(&self, bytes: &[u8]) -> Result<Partition> {
        Ok(self.adopt(decode(bytes)?))
    }

    fn adopt(&self, mut record: Record) -> Partition {
        let names = [
            (table::CATALOG, partition::CATALOG),
            (table::DATABASE, partition::DATABASE),
            (table::NAME, partition::TABLE),
        ];
        for (from, to) in names {
            if let Some(name) = self.definition.record.get(from) {
                record.set(to, name.clone());
            }
        }
        Partition::new(record)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub definition: Definition,
}

impl Partition {
    pub(crate) fn new(record: Record) -> Self {
        Self {
            definition: Definition {
                record,
                storage_field: partition::STORAGE,
                parameters_field: partition::PARAMETERS,
            },
        }
    }

    /// Not escaped. NULL is `__HIVE_DEFAULT_PARTITION__`.
    pub fn values(&self) -> Vec<String> {
        self.definition
            .record
            .list(partition::VALUES)
            .iter()
            .filter_map(Value::text)
            .map(str::to_owned)
            .collect()
    }
}

fn decode(bytes: &[u8]) -> Result<Record> {
    Record::read(&mut TBinaryInputProtocol::new(bytes, true), 0).map_err(|cause| {
        Error::refused(format_args!(
            "a saved entry of the metastore's is damaged: {cause}"
        ))
    })
}

fn parameters(map: Option<&Value>) -> Parameters {
    let Some(Value::Map(_, _, entries)) = map else {
        return Parameters::new();
    };
    entries
        .iter()
        .filter_map(|(name, value)| Some((name.text()?.to_owned(), value.text()?.to_owned())))
        .collect()
}

fn columns(list: &[Value]) -> Vec<Column> {
    let describe = |record: &Record| Column {
        name: record.text(column::NAME).to_owned(),
        hive_type: record.text(column::TYPE).to_owned(),
    };
    list.iter()
        .filter_map(Value::record)
        .map(describe)
        .collect()
}
