//! How every command without a batch starts: with all selected partitions listed.

use std::time::SystemTime;

use keepone_base::Result;
use keepone_batch::CHANGE_POSITION;
use keepone_table::{Columns, OpenTable, Partitions, TableListing, untyped_as_text};
use keepone_values::same_name;

use super::footers::Footers;
use super::value::{BoundPlan, Operation, Plan, Work};

/// A table's files, and a plan for them.
pub struct ListedTable<'t> {
    table: &'t OpenTable<'t>,
    plan: BoundPlan,
    partitions: Partitions<'t>,
    listing: TableListing,
}

impl<'t> ListedTable<'t> {
    /// Lists the partitions as `operation` groups them. It opens no file, so it knows no data
    /// column yet, and its plan is good only for work on whole files.
    pub fn list(table: &'t OpenTable<'t>, operation: &Operation) -> Result<Self> {
        let columns = Columns::new(Vec::new(), &untyped_as_text(&table.partition_columns));
        let now = SystemTime::now();
        let mut partitions = operation.partitions(table, columns.partition())?;
        if let Operation::Delete(_) = operation
            && let Some(predicate) =
                Plan::new(operation.clone(), &columns, now).stored_row_filter()?
        {
            partitions.narrow_by(&predicate)?;
        }
        let listing = TableListing::list(table, &partitions, &partitions.all_folders()?)?;
        Ok(Self {
            table,
            plan: Plan::new(Operation::Compact, &columns, now).bind(table)?,
            partitions,
            listing,
        })
    }

    /// Plans `operation` on the data columns that these footers show.
    pub fn plan(self, operation: Operation, footers: &Footers) -> Result<Self> {
        let mut plan = Plan::new(operation, &self.plan.columns, self.plan.plan.now);
        let rule = plan.operation.rule();
        let filter = plan.stored_row_filter()?;
        let mut named = rule.named_columns();
        named.extend(rule.feed_kind().map(|_| CHANGE_POSITION.to_owned()));
        named.extend(filter.iter().flat_map(|filter| filter.columns()).cloned());
        let all_matter = match plan.operation {
            Operation::Delete(_) => false,
            _ => rule.is_whole_row(),
        };
        let matters = |name: &str| all_matter || named.iter().any(|named| same_name(named, name));

        let examples = self.listing.table_files(&footers.examples());
        let united = self.table.data_columns_for(&examples, &matters)?;
        let mut columns = Columns::new(united.columns, self.plan.columns.partition());
        columns.mixed = united
            .mixed
            .iter()
            .filter_map(|name| columns.find(name))
            .collect();

        plan = Plan::new(plan.operation, &columns, plan.now);
        Ok(Self {
            plan: plan.bind(self.table)?,
            ..self
        })
    }

    pub fn work(&self) -> Work<'_> {
        self.plan.on(self.table, &self.partitions, &self.listing)
    }
}
