//! A classic checkpoint: a whole version as one Parquet file, with one action in each row.
//!
//! It has no tombstones. They serve only Delta's own vacuum, which must never run here.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Int32Array, Int64Array, ListBuilder, MapBuilder, MapFieldNames,
    RecordBatch, StringArray, StringBuilder, StructArray, new_null_array,
};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;

use super::{Add, Protocol, partition_names, schema_string};
use crate::version::Version;

/// Few enough that their statistics fit one array.
const FILES_PER_BATCH: usize = 4096;

pub(super) fn write(version: &Version, files: &[Add]) -> Result<Vec<u8>> {
    let protocol = protocol(version);
    let metadata = metadata(version);
    let tombstone = vec![
        Field::new("path", DataType::Utf8, true),
        Field::new("deletionTimestamp", DataType::Int64, true),
        Field::new("dataChange", DataType::Boolean, true),
    ];
    let schema = Arc::new(Schema::new(vec![
        Field::new("protocol", protocol.data_type().clone(), true),
        Field::new("metaData", metadata.data_type().clone(), true),
        Field::new("add", adds(&[])?.data_type().clone(), true),
        Field::new_struct("remove", tombstone, true),
    ]));

    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))?;
    let mut write = |name: &str, actions: ArrayRef| {
        let column = |field: &Arc<Field>| {
            if field.name() == name {
                return actions.clone();
            }
            new_null_array(field.data_type(), actions.len())
        };
        let columns = schema.fields().iter().map(column).collect();
        writer.write(&RecordBatch::try_new(schema.clone(), columns)?)
    };
    write("protocol", protocol)?;
    write("metaData", metadata)?;
    for files in files.chunks(FILES_PER_BATCH) {
        write("add", adds(files)?)?;
    }
    writer.into_inner()
}

fn protocol(version: &Version) -> ArrayRef {
    let protocol = Protocol::of(version);
    let number = |number: i32| Arc::new(Int32Array::from(vec![number])) as ArrayRef;
    record(vec![
        ("minReaderVersion", number(protocol.min_reader_version)),
        ("minWriterVersion", number(protocol.min_writer_version)),
        ("readerFeatures", list(protocol.reader_features)),
        ("writerFeatures", list(Some(protocol.writer_features))),
    ])
}

fn metadata(version: &Version) -> ArrayRef {
    let text = |text: &str| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let no_options = || {
        let mut map = map_builder();
        map.append(true).expect("it has as many keys as values");
        Arc::new(map.finish()) as ArrayRef
    };
    let format = record(vec![
        ("provider", text("parquet")),
        ("options", no_options()),
    ]);
    record(vec![
        ("id", text(&version.table_id)),
        ("name", new_null_array(&DataType::Utf8, 1)),
        ("description", new_null_array(&DataType::Utf8, 1)),
        ("format", format),
        ("schemaString", text(&schema_string(version))),
        ("partitionColumns", list(Some(partition_names(version)))),
        ("configuration", no_options()),
        ("createdTime", new_null_array(&DataType::Int64, 1)),
    ])
}

fn adds(files: &[Add]) -> Result<ArrayRef> {
    let mut partitions = map_builder();
    for file in files {
        for (name, value) in &file.partition_values {
            partitions.keys().append_value(name);
            partitions.values().append_option(value.as_deref());
        }
        partitions.append(true)?;
    }
    let texts = |text: fn(&Add) -> &str| StringArray::from_iter_values(files.iter().map(text));
    let numbers = |number: fn(&Add) -> i64| Int64Array::from_iter_values(files.iter().map(number));
    Ok(record(vec![
        ("path", Arc::new(texts(|file| &file.path))),
        ("partitionValues", Arc::new(partitions.finish())),
        ("size", Arc::new(numbers(|file| file.size))),
        (
            "modificationTime",
            Arc::new(numbers(|file| file.modification_time)),
        ),
        (
            "dataChange",
            Arc::new(BooleanArray::from(vec![false; files.len()])),
        ),
        ("stats", Arc::new(texts(|file| &file.stats))),
    ]))
}

fn record(fields: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let field = |(name, values): (&str, ArrayRef)| {
        let field = Field::new(name, values.data_type().clone(), true);
        (Arc::new(field), values)
    };
    Arc::new(StructArray::from(Vec::from_iter(
        fields.into_iter().map(field),
    )))
}

/// One row with these texts.
fn list(texts: Option<Vec<&str>>) -> ArrayRef {
    let element = Field::new("element", DataType::Utf8, true);
    let mut list = ListBuilder::new(StringBuilder::new()).with_field(element);
    list.append_option(texts.map(|texts| texts.into_iter().map(Some)));
    Arc::new(list.finish())
}

fn map_builder() -> MapBuilder<StringBuilder, StringBuilder> {
    let names = MapFieldNames {
        entry: "key_value".to_owned(),
        key: "key".to_owned(),
        value: "value".to_owned(),
    };
    MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new())
}
