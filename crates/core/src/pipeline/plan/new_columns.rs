//! The columns that a batch adds to a table, and those that it widens.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use keepone_base::{Error, Place, Result, shell_word};
use keepone_batch::{Batch, CHANGE_POSITION};
use keepone_options::OrderTerm;
use keepone_table::OpenTable;
use keepone_table::columns::{nullable, position, same_name};
use keepone_values::widened_field;

use super::request::MergeRequest;

/// How a batch changes the table's data columns.
pub struct ColumnChanges {
    /// All of them afterwards.
    pub all: Vec<FieldRef>,
    /// Those that are new to a table that has columns.
    pub added: Vec<FieldRef>,
    /// Those that get a wider type or more fields, in that type.
    pub retyped: Vec<FieldRef>,
    /// Batch columns that have no place in the table, and no use.
    pub extra: Vec<FieldRef>,
}

impl ColumnChanges {
    /// `stored` are the table's data columns, and `schema` has the batch's and the derived ones.
    pub fn find(
        table: &OpenTable,
        request: &MergeRequest,
        stored: &[FieldRef],
        batch: &Batch,
        schema: &Schema,
    ) -> Result<Self> {
        let (mut new, extra) = sort_unknown_columns(table, request, stored, schema);
        let order_columns = request.options.rule.order_columns();
        for field in &new {
            if order_columns
                .iter()
                .any(|name| same_name(name, field.name()))
            {
                require_orderable(batch, field)?;
            }
        }
        let mut retyped = retyped_columns(table, request, stored, schema)?;
        if let Some(end) = end_column(table, request, schema, [&retyped, stored, &new])? {
            match position(stored, end.name()) {
                None => new.push(end),
                Some(at) if !retyped.is_empty() && is_wider(&end, &stored[at]) => {
                    retyped.extend(
                        table.declarable_retyped(Vec::from_iter(widened_end(&stored[at], &end)))?,
                    );
                }
                Some(_) => {}
            }
        }
        let new = as_stored(table, stored, new)?;

        let retype = |field: &FieldRef| {
            position(&retyped, field.name())
                .map_or(field, |at| &retyped[at])
                .clone()
        };
        Ok(Self {
            all: stored
                .iter()
                .map(retype)
                .chain(new.iter().cloned())
                .collect(),
            added: if stored.is_empty() { Vec::new() } else { new },
            retyped,
            extra,
        })
    }
}

/// Under `--scd2`, the column in which versions end, in the type of the one at which they start.
/// That is the first of its name in `data_columns`, or a partition column.
fn end_column(
    table: &OpenTable,
    request: &MergeRequest,
    batch: &Schema,
    data_columns: [&[FieldRef]; 3],
) -> Result<Option<FieldRef>> {
    let rule = &request.options.rule;
    let Some(end) = rule.end_column() else {
        return Ok(None);
    };
    let is_in_rule = rule.named_columns().iter().any(|name| same_name(name, end));
    let is_data = position(&table.partition_columns, end).is_none() && !is_in_rule;
    if is_data && position(batch.fields(), end).is_some() && !request.ignores(end) {
        return Err(Error::refused(format_args!(
            "the batch has the column {end}, which --scd2 fills; --ignore-columns {} leaves the batch's out",
            shell_word(end)
        ))
        .in_column(end));
    }
    // A rule that names a wrong column is refused when it is bound.
    let start = OrderTerm::parse(&rule.order_columns()[0]).column;
    let declared = table
        .partition_columns
        .iter()
        .filter(|field| !field.data_type().is_null());
    let mut all = data_columns
        .into_iter()
        .flatten()
        .chain(declared)
        .chain(batch.fields());
    let start = all
        .find(|field| same_name(field.name(), &start))
        .filter(|_| is_data);
    Ok(start.map(|start| Arc::new(start.as_ref().clone().with_name(end).with_nullable(true))))
}

/// The stored end column, widened along with the start, if that gives it the `wanted` type.
fn widened_end(stored: &Field, wanted: &Field) -> Option<FieldRef> {
    let wider = widened_field(stored, wanted)?;
    (!is_wider(&wider, wanted)).then(|| Arc::new(wider))
}

/// The stored columns that the batch needs wider. Under `--widen` and `--add-columns`, the reader has
/// given its own columns the types that they need, and only derived ones are left to look at.
fn retyped_columns(
    table: &OpenTable,
    request: &MergeRequest,
    stored: &[FieldRef],
    batch: &Schema,
) -> Result<Vec<FieldRef>> {
    let options = &request.options;
    let mut retyped = Vec::new();
    for field in stored.iter().filter(|field| !request.ignores(field.name())) {
        let Some(incoming) = position(batch.fields(), field.name()).map(|at| batch.field(at))
        else {
            continue;
        };
        let is_derived = request.expressions.derives(field.name());
        let may_widen = options.widen || options.add_columns && !is_derived;
        if may_widen
            && let Some(wider) = widened_field(field, incoming)
            && is_wider(&wider, field)
        {
            require_same_comparisons(request, field, &wider)?;
            retyped.push(Arc::new(wider.with_nullable(field.is_nullable())));
        }
    }
    table.declarable_retyped(retyped)
}

/// As a double, the float 0.1 is 0.10000000149, which the batch's 0.1 would no longer equal.
fn require_same_comparisons(request: &MergeRequest, stored: &Field, wider: &Field) -> Result<()> {
    let rule = &request.options.rule;
    let named = rule.named_columns();
    let is_compared =
        rule.is_whole_row() || named.iter().any(|name| same_name(name, stored.name()));
    if is_compared && widens_a_float(stored.data_type(), wider.data_type()) {
        return Err(Error::refused(format_args!(
            "column {0} is in the key or the order, and as doubles its stored floats would differ from the batch's; \
             --derive {1} rounds the batch's values in the same way",
            stored.name(),
            shell_word(&format!("`{0}` = cast(`{0}` as float)", stored.name().replace('`', "``"))),
        ))
        .in_column(stored.name()));
    }
    Ok(())
}

fn widens_a_float(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::List(from), DataType::List(to))
        | (DataType::Map(from, _), DataType::Map(to, _)) => {
            widens_a_float(from.data_type(), to.data_type())
        }
        (DataType::Struct(from), DataType::Struct(to)) => from
            .iter()
            .zip(to)
            .any(|(from, to)| widens_a_float(from.data_type(), to.data_type())),
        _ => from.is_floating() && from != to,
    }
}

/// Whether it holds other values than `stored`. A batch's fields may all be NULL, which is no reason to widen.
fn is_wider(field: &Field, stored: &Field) -> bool {
    field.metadata() != stored.metadata()
        || !is_same_but_for_nulls(field.data_type(), stored.data_type())
}

fn is_same_but_for_nulls(a: &DataType, b: &DataType) -> bool {
    match (a, b) {
        (DataType::List(a), DataType::List(b)) | (DataType::Map(a, _), DataType::Map(b, _)) => {
            !is_wider(a, b)
        }
        (DataType::Struct(a), DataType::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| !is_wider(a, b))
        }
        _ => a == b,
    }
}

/// Sorts the batch columns that the table lacks into those to store, and those to refuse. The rest
/// serve an expression, and are not stored.
fn sort_unknown_columns(
    table: &OpenTable,
    request: &MergeRequest,
    stored: &[FieldRef],
    batch: &Schema,
) -> (Vec<FieldRef>, Vec<FieldRef>) {
    let MergeRequest {
        options: merge,
        expressions,
        ..
    } = request;
    let may_add = stored.is_empty() || merge.add_columns;
    let rule_columns = merge.rule.named_columns();
    let mut new = Vec::new();
    let mut extra = Vec::new();
    for field in batch.fields() {
        let name = field.name();
        let is_known = position(stored, name)
            .or(position(&table.partition_columns, name))
            .is_some();
        if is_known || request.ignores(name) {
            continue;
        }
        let is_in_rule = rule_columns.iter().any(|named| same_name(named, name));
        let only_marks_deletes =
            expressions.delete_reads(name) && !expressions.shaping_reads(name) && !is_in_rule;
        let is_position = merge.rule.feed_kind().is_some() && name == CHANGE_POSITION;
        if may_add && !only_marks_deletes || is_position {
            new.push(nullable(field));
        } else if !may_add && (is_in_rule || !expressions.any_reads(name)) {
            extra.push(field.clone());
        }
    }
    (new, extra)
}

/// One odd cell makes a CSV's new column text, in which 9 would beat 10 for good.
fn require_orderable(batch: &Batch, order: &FieldRef) -> Result<()> {
    const ROWS_SEEN: usize = 10_000;
    let Some(column) = position(batch.schema().fields(), order.name()) else {
        return Ok(());
    };
    let is_text = batch.schema().field(column).data_type() == &DataType::Utf8;
    if !is_text || batch.parts() == 0 || !batch.spelled_by_people(0) {
        return Ok(());
    }
    // Loading judges the bad values of other columns.
    let Some(chunk) = batch.read_chunks(0, ROWS_SEEN, true)?.next().transpose()? else {
        return Ok(());
    };
    let texts = chunk
        .rows
        .column(column)
        .as_string::<i32>()
        .iter()
        .flatten();
    let mut numbers = texts.filter(|text| text.trim().parse::<f64>().is_ok());
    let first_width = numbers.next().map(str::len);
    if numbers.all(|number| Some(number.len()) == first_width) {
        return Ok(());
    }
    Err(Error::refused(format_args!(
        "the order column {} mixes numbers with other text, and as text 9 would beat 10; \
         mend its values, or give its type with --schema",
        order.name()
    ))
    .at_place(&Place::file(batch.file(0)))
    .in_column(order.name()))
}

/// New columns with the types that the table's format will store them as.
fn as_stored(table: &OpenTable, stored: &[FieldRef], new: Vec<FieldRef>) -> Result<Vec<FieldRef>> {
    if new.is_empty() {
        return Ok(new);
    }
    let typed = |field: FieldRef| match field.data_type() {
        DataType::Null => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
        _ => field,
    };
    let new = table.declarable(new.into_iter().map(typed).collect())?;
    let layout = match &table.sample {
        Some(sample) => {
            // The sample may be an old file, and some formats take columns only in the table's order.
            let layout = sample.data.layout()?;
            let lacks =
                |field: &&FieldRef| position(layout.schema().fields(), field.name()).is_none();
            let lacking: Vec<FieldRef> = stored.iter().filter(lacks).map(nullable).collect();
            layout.with_columns(&[&lacking[..], &new].concat())?
        }
        None => table
            .format
            .new_layout(&Arc::new(Schema::new([stored, &new].concat())))?,
    };
    let all = layout.schema().fields();
    Ok(all[all.len() - new.len()..].to_vec())
}
