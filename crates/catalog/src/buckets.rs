//! The buckets that a table's entry declares.

use std::fmt::Display;

use keepone_base::{Error, Result};
use keepone_options::{BucketLayout, Bucketing, SortColumn};

use crate::objects::{Definition, Parameters};
use crate::spark_schema;

const SPARK_SCHEMA: &str = "spark.sql.sources.schema";

/// `None` for a table without buckets.
///
/// Spark keeps the buckets of its own kind of table in parameters. It also writes those for a table
/// with a Hive serde, but then hashes as Hive does.
pub fn layout(table: &Definition) -> Result<Option<BucketLayout>> {
    let parameters = &table.parameters;
    if spark_schema::provider(parameters).is_some() {
        return of_spark(parameters);
    }
    let Some(count) = table.bucket_count else {
        return Ok(None);
    };
    let bucketing = match parameters.get("bucketing_version").map(String::as_str) {
        None | Some("1") => Bucketing::Hive1,
        Some("2") => Bucketing::Hive2,
        Some(other) => {
            return Err(Error::refused(format_args!(
                "it is bucketed with bucketing_version {other}, but keepone knows only 1 and 2; use its own engine"
            )));
        }
    };
    let columns = table.bucket_columns.clone();
    if columns.is_empty() {
        return Err(incomplete());
    }
    let sorted_by = table
        .sort_columns
        .iter()
        .cloned()
        .map(|(name, descending)| SortColumn { name, descending });
    Ok(Some(BucketLayout {
        columns,
        count,
        bucketing,
        sorted_by: sorted_by.collect(),
    }))
}

/// Refuses a partition that was written before its table's buckets were declared or changed.
pub fn require_like_table(
    name: impl Display,
    table: &Definition,
    partition: &Definition,
) -> Result<()> {
    let buckets_of = |definition: &Definition| {
        let count = definition.bucket_count?;
        Some((
            count,
            definition.bucket_columns.clone(),
            definition.sort_columns.clone(),
        ))
    };
    if buckets_of(partition) == buckets_of(table) {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "{name} is bucketed differently from its table; \
         rewrite it with INSERT OVERWRITE, or leave it out with --partitions"
    )))
}

fn of_spark(parameters: &Parameters) -> Result<Option<BucketLayout>> {
    let get = |name: &str| parameters.get(&format!("{SPARK_SCHEMA}.{name}"));
    let Some(count) = get("numBuckets") else {
        return Ok(None);
    };
    let list = |name: &str| -> Vec<String> {
        (0..)
            .map_while(|index| get(&format!("{name}.{index}")).cloned())
            .collect()
    };
    let count = count.parse().unwrap_or(0);
    let columns = list("bucketCol");
    if count == 0 || columns.is_empty() {
        return Err(incomplete());
    }
    let sorted_by = list("sortCol").into_iter().map(|name| SortColumn {
        name,
        descending: false,
    });
    Ok(Some(BucketLayout {
        columns,
        count,
        bucketing: Bucketing::Spark,
        sorted_by: sorted_by.collect(),
    }))
}

fn incomplete() -> Error {
    Error::refused(
        "it is bucketed, but its entry lacks the columns or the count of its buckets; declare it again",
    )
}
