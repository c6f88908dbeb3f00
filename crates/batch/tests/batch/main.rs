mod advice;
mod csv;
mod damage;
mod feeds;
mod files;
mod growth;
mod inference;
mod json;
mod keys;
mod limits;
mod properties;
mod saved;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use keepone_base::{ErrorKind, MemorySource, Result};
use keepone_batch::{Batch, Input, ReadOptions};
use keepone_values::{hive_text, parse_columns, type_name};

fn input(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::new(MemorySource::shared(name, bytes.as_ref().to_vec()))
}

/// A name without a type is a partition column. With no text at all, there is no table yet.
fn table(ddl: &str) -> Schema {
    let columns = if ddl.is_empty() {
        Vec::new()
    } else {
        parse_columns(ddl).unwrap()
    };
    Schema::new(
        columns
            .into_iter()
            .map(|(name, t)| Field::new(name, t.unwrap_or(DataType::Null), true))
            .collect::<Vec<_>>(),
    )
}

fn batches(batch: &Batch, batch_rows: usize) -> Result<Vec<RecordBatch>> {
    let parts =
        (0..batch.parts()).map(|part| batch.read(part, batch_rows)?.collect::<Result<Vec<_>>>());
    Ok(parts.collect::<Result<Vec<_>>>()?.concat())
}

/// The columns, then each row with `|` between its values and `~` for NULL. Reading two rows at a
/// time shows what depends on where batches end.
fn load(inputs: &[Input], options: &ReadOptions, ddl: &str) -> Result<Vec<String>> {
    let batch = Batch::open(inputs, options, &table(ddl))?;
    let columns = batch
        .schema()
        .fields()
        .iter()
        .map(|f| format!("{} {}", f.name(), type_name(f.data_type())));
    let mut lines = vec![columns.collect::<Vec<_>>().join(", ")];
    for rows in batches(&batch, 2)? {
        assert!(rows.schema() == *batch.schema() && rows.num_rows() <= 2);
        let values = |row| {
            rows.columns()
                .iter()
                .map(|c| hive_text(c, row).unwrap_or("~".into()))
                .collect::<Vec<_>>()
        };
        lines.extend((0..rows.num_rows()).map(|row| values(row).join("|")));
    }
    Ok(lines)
}

fn read(name: &str, bytes: impl AsRef<[u8]>, ddl: &str) -> Result<Vec<String>> {
    load(&[input(name, bytes)], &ReadOptions::default(), ddl)
}

#[track_caller]
fn assert_refused(outcome: Result<Vec<String>>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{error} lacks one of {words:?}"
    );
}
