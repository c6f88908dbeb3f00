//! `index`: building and dropping the key index.

use keepone_base::Result;
use keepone_commit::Access;
use keepone_options::Rule;
use keepone_table::OpenTable;

use super::{retry, steps};
use crate::exec::Local;
use crate::pinned::Pinned;
use crate::pipeline::index::Index;
use crate::pipeline::plan::Operation;
use crate::report::IndexReport;
use crate::table::Table;

impl Table {
    /// Builds an index of this key, in place of any that the table has. Later commands use it and keep it current.
    /// With no column, it is of the pinned key.
    pub fn index(&self, key: impl IntoIterator<Item = impl Into<String>>) -> Result<IndexReport> {
        let key: Vec<String> = key.into_iter().map(Into::into).collect();
        let given = if key.is_empty() {
            Rule::pinned()
        } else {
            Rule::key(key)
        };
        retry::on_existing(self, Access::Write, |runtime, options, opened| {
            let table = OpenTable::existing(runtime, options, opened)?;
            let rule = Pinned::of(&table.session)?.rule(self, &given)?;
            // A merge looks up all versions of a key, whatever their start.
            let rule = match rule.key_columns() {
                Some(key) if rule.end_column().is_some() => Rule::key(key),
                _ => rule,
            };
            // Like a check, it reads the keys of all files and changes none.
            let (planned, _) = steps::list_and_plan(&Local, &table, Operation::Check(rule))?;
            let work = planned.work();

            let mut index = Index::of_key(work)?;
            index.refresh(work.stored, |_| true, &[])?;
            Ok(IndexReport {
                dry_run: self.dry_run,
                ..index.report()
            })
        })
    }

    /// Removes the key index, if there is one.
    pub fn drop_index(&self) -> Result<IndexReport> {
        retry::on_existing(self, Access::Write, |_, _, (_, session)| {
            Ok(IndexReport {
                bytes: Index::remove(&session.cache(), self.dry_run)?,
                dry_run: self.dry_run,
                ..IndexReport::default()
            })
        })
    }
}
