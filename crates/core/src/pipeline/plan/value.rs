//! A plan as a value, which the tasks of a cluster receive just as the local steps do.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use arrow::datatypes::FieldRef;
use keepone_base::Result;
use keepone_options::expression::{Expression, parse_option};
use keepone_options::{Dedupe, Merge, MissingColumns, Rule};
use keepone_table::{
    ColumnId, Columns, OpenTable, Partitions, ScanContext, TableListing, as_arrow_schema,
    key_levels,
};
use serde::{Deserialize, Serialize};

use crate::pipeline::keys::KeySpec;
use crate::pipeline::outline::Outline;

/// What to do, to which columns, as of when.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub operation: Operation,
    /// `current_timestamp`, which must be the same for every row.
    pub now: SystemTime,
    /// The table's columns once the command is done.
    data_columns: Fields,
    partition_columns: Fields,
    mixed_columns: Vec<ColumnId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Operation {
    Merge(Box<MergePlan>),
    Dedupe(Dedupe),
    Check(Rule),
    /// Of the rows that match this predicate.
    Delete(String),
    Compact,
    /// A compaction that also gives every file all the table's columns.
    Align,
}

/// A merge's options, and how its batch meets the table's columns.
#[derive(Clone, Serialize, Deserialize)]
pub struct MergePlan {
    pub options: Merge,
    /// The table's data columns as far as its files have shown them, before the batch adds any.
    pub stored_columns: Fields,
    /// The columns that the batch adds to a table that has columns.
    pub added_columns: Fields,
    /// The columns that it widens, or gives more fields, in their new types.
    pub retyped_columns: Fields,
    /// Whether the batch is the list of a `delete`, whose every row deletes its key.
    pub is_delete_list: bool,
    pub alignment: Alignment,
    /// The data columns that the batch has, ascending.
    pub given: Vec<ColumnId>,
    /// The depths of the partition columns that the batch lacks.
    pub lacking_levels: Vec<usize>,
}

/// Which files get all the table's columns, in its types, even if none of their rows changes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Alignment {
    None,
    /// Those whose keys the merge reads anyway.
    ScannedFiles,
    /// All that are listed.
    AllFiles,
}

impl MergePlan {
    /// Whether it may change files that no key of the batch is in.
    pub fn reaches_all_files(&self) -> bool {
        self.alignment == Alignment::AllFiles || !self.retyped_columns.fields.is_empty()
    }
}

/// Columns that can be serialised.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fields {
    #[serde(
        default,
        with = "as_arrow_schema",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub fields: Vec<FieldRef>,
}

impl From<&[FieldRef]> for Fields {
    fn from(fields: &[FieldRef]) -> Self {
        Self {
            fields: fields.to_vec(),
        }
    }
}

impl Operation {
    /// The command's name, as the history shows it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Merge(merge) if merge.is_delete_list => "delete",
            Self::Merge(_) => "merge",
            Self::Delete(_) => "delete",
            Self::Dedupe(_) => "dedupe",
            Self::Check(_) => "check",
            Self::Compact | Self::Align => "compact",
        }
    }

    /// Under an operation that compares no rows, each partition is a scope of its own.
    pub fn rule(&self) -> Rule {
        match self {
            Self::Merge(merge) => merge.options.rule.clone(),
            Self::Dedupe(dedupe) => dedupe.rule.clone(),
            Self::Check(rule) => rule.clone(),
            Self::Delete(_) | Self::Compact | Self::Align => Rule::whole_row(),
        }
    }

    /// The rule by which its rows are grouped. Only a merge puts a key's versions together.
    fn grouping_rule(&self) -> Rule {
        match self {
            Self::Merge(merge) => merge.options.rule.clone(),
            _ => self.rule().among_stored_rows(),
        }
    }

    /// Whether its rule is the user's, which says what a row of the table is.
    pub fn applies_rule(&self) -> bool {
        match self {
            Self::Merge(merge) => !merge.is_delete_list,
            Self::Dedupe(_) | Self::Check(_) => true,
            Self::Delete(_) | Self::Compact | Self::Align => false,
        }
    }

    /// A new numbering of the partitions that this operation meets.
    pub fn partitions<'t>(
        &self,
        table: &'t OpenTable<'t>,
        partition_columns: &[FieldRef],
    ) -> Result<Partitions<'t>> {
        let key_levels = key_levels(&self.grouping_rule(), partition_columns);
        Partitions::new(table, partition_columns, key_levels)
    }
}

impl Plan {
    pub fn new(operation: Operation, columns: &Columns, now: SystemTime) -> Self {
        Self {
            operation,
            now,
            data_columns: columns.data().into(),
            partition_columns: columns.partition().into(),
            mixed_columns: columns.mixed.clone(),
        }
    }

    /// Resolves the names in the plan's rule, and refuses one that the table lacks.
    pub fn bind(self, table: &OpenTable) -> Result<BoundPlan> {
        let data = self.data_columns.fields.clone();
        let mut columns = Columns::new(data, &self.partition_columns.fields);
        columns.mixed.clone_from(&self.mixed_columns);
        let key = if self.operation.applies_rule() || self.merge().is_some() {
            KeySpec::new(&self.operation.grouping_rule(), table, &columns)?
        } else {
            KeySpec::none()
        };
        Ok(BoundPlan {
            plan: self,
            columns,
            key,
            outline: OnceLock::new(),
        })
    }

    /// `None` unless the operation is a merge.
    pub fn merge(&self) -> Option<&MergePlan> {
        match &self.operation {
            Operation::Merge(merge) => Some(merge),
            _ => None,
        }
    }

    /// Whether stored rows compete with each other for a key that no batch has.
    pub fn dedupes_stored_rows(&self) -> bool {
        self.merge()
            .is_none_or(|merge| merge.options.dedupe && !merge.options.delete_missing)
    }

    /// Whether stored keys that the batch lacks are deleted.
    pub fn deletes_missing(&self) -> bool {
        self.merge()
            .is_some_and(|merge| merge.options.delete_missing)
    }

    /// Whether stored keys matter even if the batch lacks them, so that no index or statistic helps.
    pub fn needs_all_stored_keys(&self) -> bool {
        self.dedupes_stored_rows() || self.deletes_missing()
    }

    /// Whether each batch row may lack other columns, for which its key keeps the values that it had.
    pub fn keeps_missing_columns(&self) -> bool {
        self.merge()
            .is_some_and(|merge| merge.options.missing_columns == Some(MissingColumns::Keep))
    }

    /// How long its deletes are remembered. `None` if they are not, and no earlier ones count.
    pub fn remembers_for(&self) -> Option<Duration> {
        let period = self.merge()?.options.remember_deletes?;
        Some(period).filter(|period| !period.is_zero())
    }

    pub fn merges_feed(&self) -> bool {
        self.merge()
            .is_some_and(|merge| merge.options.rule.feed_kind().is_some())
    }

    /// Whether it merges under `--scd2`.
    pub fn merges_versions(&self) -> bool {
        self.merge()
            .is_some_and(|merge| merge.options.rule.end_column().is_some())
    }

    /// Whether it takes more than the best row of each side to resolve a key.
    pub fn replays_keys(&self) -> bool {
        self.keeps_missing_columns() || self.merges_versions() || self.needs_key_digests()
    }

    /// Facts are filed under them, and key changes name keys by them.
    pub fn needs_key_digests(&self) -> bool {
        self.remembers_for().is_some() || self.merges_feed()
    }

    /// Whether its keys cannot be resolved without the batch's [`Outline`].
    pub fn needs_outline(&self) -> bool {
        self.needs_key_digests() && self.keeps_missing_columns()
            || self.merges_versions() && self.deletes_missing()
    }

    /// Whether files that are written get all the table's columns, in its types.
    pub fn aligns(&self) -> bool {
        match &self.operation {
            Operation::Merge(merge) => merge.alignment != Alignment::None,
            other => matches!(other, Operation::Align),
        }
    }

    /// The columns whose type changes in all files.
    pub fn retyped_columns(&self) -> &[FieldRef] {
        self.merge()
            .map_or(&[], |merge| &merge.retyped_columns.fields)
    }

    /// The predicate by which stored rows are removed before any compete.
    pub fn stored_row_filter(&self) -> Result<Option<Expression>> {
        let predicate = match &self.operation {
            Operation::Dedupe(dedupe) => parse_option("--drop-when", dedupe.drop_when.as_ref())?,
            Operation::Delete(predicate) => parse_option("--where", Some(predicate))?,
            _ => None,
        };
        Ok(predicate.map(|predicate| predicate.at(self.now)))
    }
}

/// A plan, with what each process works out from it for itself.
pub struct BoundPlan {
    pub plan: Plan,
    pub columns: Columns,
    pub key: KeySpec,
    /// Set once the batch is loaded, if the plan needs one.
    pub outline: OnceLock<Outline>,
}

impl BoundPlan {
    /// This plan, applied to these files.
    pub fn on<'a>(
        &'a self,
        table: &'a OpenTable<'a>,
        partitions: &'a Partitions<'a>,
        listing: &'a TableListing,
    ) -> Work<'a> {
        Work {
            plan: &self.plan,
            key: &self.key,
            outline: self.outline.get().unwrap_or(Outline::NONE),
            stored: ScanContext {
                table,
                columns: &self.columns,
                partitions,
                listing,
            },
        }
    }
}

/// What every step is given: a plan, and the files that it applies to. In a task, those are its split.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub plan: &'a Plan,
    pub key: &'a KeySpec,
    pub outline: &'a Outline,
    pub stored: ScanContext<'a>,
}

impl Work<'_> {
    /// Whether some stored rows take part in a merge although the batch lacks their key: the
    /// versions that an export ends, or the rows that a late change has values for.
    pub fn looks_beyond_batch(&self) -> bool {
        self.plan.merges_versions() && self.plan.deletes_missing()
            || !self.outline.sought.is_empty()
    }

    /// Whether the report says how alike the copies of a key are. A dedupe says so where position
    /// alone chooses among rows that may differ.
    pub fn reports_likeness(&self) -> bool {
        match self.plan.operation {
            Operation::Check(_) => true,
            Operation::Dedupe(_) => self.key.order.is_empty() && !self.key.whole_row,
            _ => false,
        }
    }

    /// The data columns that a replacement sets, ascending. Its key is the stored row's already.
    pub fn replaced_columns(&self) -> Vec<ColumnId> {
        let columns = self.stored.columns;
        let is_in_key = |column: &ColumnId| self.key.columns.contains(column);
        if !self.plan.operation.applies_rule() {
            return Vec::new();
        }
        if let Some(merge) = self.plan.merge() {
            return merge
                .given
                .iter()
                .copied()
                .filter(|column| !is_in_key(column))
                .collect();
        }
        // A stored winner that moves must keep its very values, and equal keys may differ in the
        // sign of a zero, in a NaN's bits, or in padding.
        let may_differ = |column: ColumnId| {
            let field = &columns[column];
            field.data_type().is_floating()
                || field.data_type().is_nested()
                || self.stored.table.is_padded(field.name())
        };
        let is_replaced = |column: &ColumnId| !is_in_key(column) || may_differ(*column);
        columns.data_ids().filter(is_replaced).collect()
    }
}
