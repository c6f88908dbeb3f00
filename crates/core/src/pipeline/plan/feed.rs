//! What the reader of a change feed must know of the merge.

use arrow::datatypes::{FieldRef, Schema};
use keepone_batch::{CHANGE_POSITION, FeedOptions, KeyColumn};
use keepone_options::Merge;
use keepone_table::columns::{position, same_name};

use super::expressions::Expressions;

/// `None` without `--feed`. A look at the first row has no `expressions`, and needs no key.
pub fn feed_options(
    merge: &Merge,
    expressions: Option<&Expressions>,
    partition_columns: &[FieldRef],
) -> Option<FeedOptions> {
    let own_columns = [Some(CHANGE_POSITION), merge.rule.end_column()];
    let mut feed = FeedOptions {
        tool: merge.rule.feed_kind()?,
        table: merge.feed_table.clone(),
        key: Vec::new(),
        taken_as_written: merge.ignore_columns.clone(),
        read_by_expressions: Vec::new(),
        own_columns: own_columns
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .collect(),
    };
    if let Some(expressions) = expressions {
        let key = merge.rule.key_columns().unwrap_or_default();
        feed.key = key_columns(key, expressions, partition_columns);
        let derivations = expressions.derive.iter().map(|(_, expression)| expression);
        let derived_from = derivations.flat_map(|expression| expression.columns());
        feed.taken_as_written.extend(derived_from.clone().cloned());
        let predicates = expressions.drop_when.iter().chain(&expressions.delete_when);
        let tested = predicates.flat_map(|predicate| predicate.columns());
        feed.read_by_expressions = derived_from.chain(tested).cloned().collect();
    }
    Some(feed)
}

fn key_columns(
    key: &[String],
    expressions: &Expressions,
    partition_columns: &[FieldRef],
) -> Vec<KeyColumn> {
    let mut partitions = key.to_vec();
    partitions.retain(|name| position(partition_columns, name).is_some());
    let partitions = expressions.key_sources(&partitions);

    let mut columns: Vec<KeyColumn> = Vec::new();
    for name in expressions.key_sources(key) {
        if !columns.iter().any(|column| same_name(&column.name, &name)) {
            columns.push(KeyColumn {
                is_partition: partitions.iter().any(|other| same_name(other, &name)),
                is_derived: expressions.derives(&name),
                name,
            });
        }
    }
    columns
}

/// Whether `--drop-when` can judge a delete, which has only its key.
pub fn drops_by_key(merge: &Merge, expressions: &Expressions) -> bool {
    let key = expressions.key_sources(merge.rule.key_columns().unwrap_or_default());
    let mut read = expressions
        .drop_when
        .iter()
        .flat_map(|predicate| predicate.columns());
    read.all(|name| key.iter().any(|column| same_name(column, name)))
}

/// The columns of a batch, less those of a feed that wait for their first value to get a type.
pub fn without_untyped(merge: &Merge, batch: &Schema) -> Schema {
    let mut fields = batch.fields().to_vec();
    if merge.rule.feed_kind().is_some() {
        fields.retain(|field| !field.data_type().is_null());
    }
    Schema::new(fields)
}
