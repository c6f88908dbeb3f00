//! How a batch's columns, with those derived from them, become the table's.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, FieldRef};
use keepone_base::{BadValue, Error, Place, Result};
use keepone_batch::{Batch, Change, Feed};
use keepone_options::expression::{Bound, Expression};
use keepone_options::{Merge, MissingColumns};
use keepone_runtime::rows::with_schema;
use keepone_table::columns::{list_names, nearest, position};
use keepone_table::{ColumnId, Columns, OpenTable, Position, untyped_as_text};
use keepone_values::instants::is_timestamp;
use keepone_values::{Zone, cast_field_in, widened_field};

use super::derivation::{Derivation, bind_derivations, replace_or_push};
use super::expressions::Expressions;
use super::feed::{drops_by_key, without_untyped};
use super::mapped_rows::MappedRows;
use super::new_columns::ColumnChanges;
use super::request::MergeRequest;
use crate::pipeline::candidates::ChunkId;

/// An opened batch, and where each of the table's columns gets its values.
pub struct BatchMapping {
    pub batch: Batch,
    pub expressions: Expressions,
    /// The table's columns once this batch is in.
    pub columns: Columns,
    /// Those that the batch adds to a table that has columns.
    pub added: Vec<FieldRef>,
    /// Those that it gives a wider type or more fields.
    pub retyped: Vec<FieldRef>,
    /// Batch columns that have no place in the table, and no use.
    extra: Vec<FieldRef>,
    /// For each table column, its index among the batch's columns and the derived ones.
    sources: Vec<Option<usize>>,
    derivations: Vec<Derivation>,
    drop_when: Option<Bound>,
    delete_when: Option<Bound>,
    is_delete_list: bool,
    /// Whether `--drop-when` applies to a feed's deletes.
    drops_deletes: bool,
    missing_columns: Option<MissingColumns>,
    /// Under `--scd2`, the column that keepone fills. No batch row has it, and none lacks it.
    end_column: Option<ColumnId>,
}

/// Rows for which a derived column cannot be computed.
struct HalfGiven {
    rows: BooleanBuffer,
    column: String,
    reason: String,
}

impl BatchMapping {
    /// `stored` are the table's data columns, as far as they are known. A new table has none.
    /// Gives `None` for a batch without columns.
    pub fn new(
        table: &OpenTable,
        request: &MergeRequest,
        stored: &[FieldRef],
    ) -> Result<Option<Self>> {
        let MergeRequest {
            options: merge,
            expressions,
            files,
            ..
        } = request;
        let expressions = &expressions.in_zone(table.time_zone());
        let known = known_columns(table, merge, expressions, stored);
        let fixed = if request.is_delete_list {
            &known
        } else {
            &table.partition_columns
        };
        let batch = files.open(table, merge, expressions, &known, fixed, !stored.is_empty())?;
        if batch.schema().fields().is_empty() {
            return Ok(None);
        }
        let derivations = bind_derivations(expressions, batch.schema())?;
        let schema = derivations
            .last()
            .map_or(batch.schema(), |last| &last.schema)
            .clone();
        let bind = |predicate: &Option<Expression>| match predicate {
            Some(predicate) => predicate.bind_predicate(&schema).map(Some),
            None => Ok(None),
        };
        let drop_when = bind(&expressions.drop_when)?;
        let delete_when = bind(&expressions.delete_when)?;

        let typed = without_untyped(merge, &schema);
        let changes = ColumnChanges::find(table, request, stored, &batch, &typed)?;
        let columns = Columns::new(
            changes.all,
            &partition_types(table, request, schema.fields()),
        );
        let source = |field: &FieldRef| {
            position(schema.fields(), field.name()).filter(|_| !request.ignores(field.name()))
        };
        Ok(Some(Self {
            batch,
            expressions: expressions.clone(),
            sources: columns.fields.iter().map(source).collect(),
            end_column: merge.rule.end_column().and_then(|end| columns.find(end)),
            columns,
            added: changes.added,
            retyped: changes.retyped,
            extra: changes.extra,
            derivations,
            drop_when,
            delete_when,
            is_delete_list: request.is_delete_list,
            drops_deletes: drops_by_key(merge, expressions),
            missing_columns: merge.missing_columns,
        }))
    }

    /// For a pass that needs only these table columns, and which rows are dropped or are deletes.
    pub fn read_only(&mut self, columns: &[ColumnId]) {
        let schema = self.batch.schema().clone();
        // It takes all the columns of a delete's list to tell which rows are blank.
        let all = Vec::from_iter(self.columns.ids());
        let columns = if self.is_delete_list { &all } else { columns };
        let sources: Vec<usize> = columns
            .iter()
            .filter_map(|column| self.sources[column.0])
            .collect();
        self.batch.read_only(|source| {
            sources.contains(&source) || self.expressions.any_reads(schema.field(source).name())
        });
    }

    /// A batch row's file and line, for a message.
    pub fn place(&self, position: Position) -> Place {
        let chunk = ChunkId::from(position.block);
        let row = u64::from(chunk.first_row) + u64::from(position.row);
        self.batch.locate(chunk.part as usize, row)
    }

    /// Whether any file of the batch has this column, or `--derive` gives it.
    pub fn has(&self, column: ColumnId) -> bool {
        self.sources[column.0].is_some()
    }

    /// The data columns that a batch row sets. Under `--missing-columns`, that is all of them.
    pub fn given(&self) -> Vec<ColumnId> {
        let is_given = |&column: &ColumnId| {
            self.has(column) || self.missing_columns.is_some() || self.end_column == Some(column)
        };
        self.columns.data_ids().filter(is_given).collect()
    }

    /// Whether the batch adds a column, or gives one another type.
    pub fn changes_columns(&self) -> bool {
        !self.added.is_empty() || !self.retyped.is_empty()
    }

    /// Whether some rows may never be written, so that their values need not fit.
    pub fn discards_values(&self) -> bool {
        let is_unused = |source: usize| !self.sources.contains(&Some(source));
        self.is_delete_list
            || self.expressions.discard_rows()
            || (0..self.batch.schema().fields().len()).any(is_unused)
    }

    /// The table columns that this part has no values for.
    pub fn lacking(&self, part: usize) -> Vec<ColumnId> {
        let is_derived = |source| {
            self.derivations
                .iter()
                .any(|derived| derived.index == source)
        };
        let is_lacking = |column: &ColumnId| match self.sources[column.0] {
            Some(source) => self.batch.lacks(part).contains(&source) && !is_derived(source),
            None => self.end_column != Some(*column),
        };
        self.columns.ids().filter(is_lacking).collect()
    }

    /// What to say of a part that lacks a column which it needs.
    pub fn lack_refusal(&self, part: usize, column: ColumnId, remedy: &str) -> Error {
        let name = self.columns[column].name();
        let file = self.batch.file(part);
        let mut hint = String::new();
        if !self.extra.is_empty() {
            hint = format!(" (of its other columns, {})", nearest(&self.extra, name));
        }
        Error::refused(format_args!(
            "{file} lacks the column {name}{hint}; {remedy}"
        ))
        .in_file(file)
        .in_column(name)
    }

    /// Refuses a batch with columns that would be lost in silence.
    pub fn require_no_extra_columns(&self) -> Result<()> {
        let Some(first) = self.extra.first() else {
            return Ok(());
        };
        let file = (self.batch.parts() > 0).then(|| self.batch.file(0));
        let refusal = Error::refused(format_args!(
            "{} has columns that the table lacks: {}; --add-columns adds them to the table, and --ignore-columns leaves them out",
            file.unwrap_or("the batch"),
            list_names(&self.extra)
        ))
        .in_column(first.name());
        Err(match file {
            Some(file) => refusal.in_file(file),
            None => refusal,
        })
    }

    /// Derives columns, tests the predicates, and converts to the table's types. `refuse` gets a
    /// value that cannot be taken, with its column unless an expression failed on it.
    pub fn apply(
        &self,
        table: &OpenTable,
        mut rows: RecordBatch,
        mut absent: Vec<Option<BooleanBuffer>>,
        changes: Vec<Change>,
        refuse: impl Fn(Option<&str>, BadValue) -> Error,
    ) -> Result<MappedRows> {
        let count = rows.num_rows();
        let failed = |bad_value| refuse(None, bad_value);
        let mut half_given = Vec::new();
        for derivation in &self.derivations {
            half_given.extend(self.half_given_rows(derivation, &absent));
            let values = derivation.expression.evaluate(&rows).map_err(failed)?;
            if self.missing_columns.is_some() {
                let derived_absent = derivation.absent_rows(&values, &absent);
                replace_or_push(&mut absent, derivation.index, derived_absent);
            }
            let mut arrays = rows.columns().to_vec();
            replace_or_push(&mut arrays, derivation.index, values);
            rows = with_schema(derivation.schema.clone(), arrays, count)?;
        }
        let feed_deletes = (!changes.is_empty())
            .then(|| BooleanBuffer::collect_bool(count, |row| changes[row] == Change::Delete));
        let live: Vec<u32> = match &self.drop_when {
            Some(predicate) => {
                let mut is_dropped = predicate.test(&rows).map_err(failed)?;
                if let Some(deletes) = feed_deletes.as_ref().filter(|_| !self.drops_deletes) {
                    is_dropped = &is_dropped & &!deletes;
                }
                (!&is_dropped).set_indices_u32().collect()
            }
            None => (0..count as u32).collect(),
        };
        let deletes = match &self.delete_when {
            Some(predicate) => Some(predicate.test(&rows).map_err(failed)?),
            None => self.is_delete_list.then(|| BooleanBuffer::new_set(count)),
        };
        let deletes = deletes
            .into_iter()
            .chain(feed_deletes)
            .reduce(|a, b| &a | &b);

        for HalfGiven {
            rows,
            column,
            reason,
        } in half_given
        {
            let is_stored =
                |row: usize| !deletes.as_ref().is_some_and(|deletes| deletes.value(row));
            let mut live = live.iter().map(|&row| row as usize);
            if let Some(row) = live.find(|&row| rows.value(row) && is_stored(row)) {
                return Err(refuse(Some(&column), BadValue { row, reason }));
            }
        }

        let mut arrays = Vec::with_capacity(self.sources.len());
        for (column, source) in self.columns.ids().zip(&self.sources) {
            let field = &self.columns[column];
            let Some(source) = *source else {
                arrays.push(new_null_array(field.data_type(), count));
                continue;
            };
            let own = rows.schema_ref().field(source);
            let can_widen = !self.is_delete_list && self.columns.partition_level(column).is_none();
            let values = convert(
                table.time_zone(),
                rows.column(source),
                own,
                field,
                can_widen,
            )
            .map_err(|bad_value| refuse(Some(field.name()), bad_value))?;
            arrays.push(match self.columns.partition_level(column) {
                Some(_) => values,
                None => table.pad(field.name(), &values),
            });
        }
        Ok(MappedRows {
            arrays,
            live,
            deletes,
            changes,
            absent: self.absent_by_column(&absent, count),
        })
    }

    /// Under `--missing-columns keep`, the rows that give a stored derivation some of its inputs, and
    /// lack a stored column that it reads too. It would see NULL there, and not the value that is kept.
    fn half_given_rows(
        &self,
        derivation: &Derivation,
        absent: &[Option<BooleanBuffer>],
    ) -> Option<HalfGiven> {
        let is_stored = |source: usize| self.sources.contains(&Some(source));
        if self.missing_columns != Some(MissingColumns::Keep) || !is_stored(derivation.index) {
            return None;
        }
        let inputs = || derivation.inputs.iter().copied();
        let kept = inputs().filter(|&input| input != derivation.index && is_stored(input));
        let mut rows = kept
            .filter_map(|input| absent[input].clone())
            .reduce(|a, b| &a | &b)?;
        let each_absent: Option<Vec<BooleanBuffer>> =
            inputs().map(|input| absent[input].clone()).collect();
        if let Some(lacks_all) = each_absent.into_iter().flatten().reduce(|a, b| &a & &b) {
            rows = &rows & &!&lacks_all;
        }
        Some(HalfGiven {
            rows,
            column: derivation.schema.field(derivation.index).name().clone(),
            reason: "this row gives only some of the columns that --derive computes it from, and cannot use \
                     the stored values of the others; give all of them, or none"
                .to_owned(),
        })
    }

    /// `by_source` has the rows that lack each of the batch's columns and the derived ones.
    fn absent_by_column(
        &self,
        by_source: &[Option<BooleanBuffer>],
        rows: usize,
    ) -> Vec<Option<BooleanBuffer>> {
        if self.missing_columns.is_none() {
            return Vec::new();
        }
        let of_column = |column: ColumnId| match self.sources[column.0] {
            Some(source) => by_source[source].clone(),
            None if self.end_column == Some(column) => None,
            None => Some(BooleanBuffer::new_set(rows)),
        };
        self.columns.ids().map(of_column).collect()
    }
}

/// The table's columns in which the batch is to be read. One that `--derive` gives keeps the batch's
/// own type, except in Hive text, where a column that an expression reads must keep its place.
fn known_columns(
    table: &OpenTable,
    merge: &Merge,
    expressions: &Expressions,
    stored: &[FieldRef],
) -> Vec<FieldRef> {
    let may_be_text = matches!(merge.rule.feed_kind(), None | Some(Feed::Dms));
    let is_text_table =
        may_be_text && !stored.is_empty() && table.description.text_options().is_some();
    let is_read = |field: &&FieldRef| {
        !expressions.derives(field.name())
            || is_text_table && expressions.shaping_reads(field.name())
    };
    // Outside UTC, it is for the expression to put instants on the table's clock.
    let as_read = |field: &FieldRef| {
        let is_zoned = is_timestamp(field.data_type()) && !table.time_zone().is_utc();
        if is_zoned && expressions.derives(field.name()) {
            return Arc::new(Field::new(field.name(), DataType::Null, true));
        }
        field.clone()
    };
    let all = stored.iter().chain(&table.partition_columns);
    all.filter(is_read).map(as_read).collect()
}

/// Values in the type of the table's column. A refusal names `--widen` where that would get past it.
fn convert(
    zone: Zone,
    values: &ArrayRef,
    from: &Field,
    to: &Field,
    can_widen: bool,
) -> Result<ArrayRef, BadValue> {
    cast_field_in(zone, values, from, to).map_err(|mut bad_value| {
        if can_widen
            && widened_field(to, from)
                .is_some_and(|wider| cast_field_in(zone, values, from, &wider).is_ok())
        {
            bad_value.reason += "; --widen makes room for it";
        }
        bad_value
    })
}

/// The partition columns. One of no declared type compares in the batch's type, or else as text.
fn partition_types(table: &OpenTable, request: &MergeRequest, batch: &[FieldRef]) -> Vec<FieldRef> {
    let typed = |column: &FieldRef| match position(batch, column.name()) {
        Some(source) if column.data_type().is_null() && !request.ignores(column.name()) => {
            Arc::new(Field::new(
                column.name(),
                batch[source].data_type().clone(),
                true,
            ))
        }
        _ => column.clone(),
    };
    let columns: Vec<FieldRef> = table.partition_columns.iter().map(typed).collect();
    untyped_as_text(&columns)
}
