//! `set`: pinning options, in a commit that changes no file.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use keepone_base::{Error, Result};
use keepone_catalog::ColumnChanges;
use keepone_commit::{MIRROR_PROPERTY, ReadSet, Transaction};
use keepone_options::settings::Settings;
use keepone_options::{Merge, Set};
use keepone_snapshots::Snapshots;
use keepone_table::{Columns, Description, Hint, OpenTable, PartitionWindow, TableOptions};
use serde_json::{Value, json};

use super::log::unpublished;
use super::retry;
use crate::pinned::{PROPERTY, Pinned};
use crate::pipeline::load::RejectsFolder;
use crate::pipeline::plan::{Expressions, check_options};
use crate::report::{SetReport, SnapshotCost};
use crate::snapshots;
use crate::table::Table;

impl Table {
    /// Pins a rule and other options of a merge, so that later commands need not give them, and
    /// cannot give another rule. The table need not exist yet.
    ///
    /// This table's own options that describe it are pinned too. Settings that `set` does not name
    /// stay as they are.
    ///
    /// ```
    /// use keepone_core::{Merge, Rule, Set, Table};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = |name: &str| folder.path().join(name).display().to_string();
    /// # std::fs::write(path("lines.csv"), "order_id,line\n1,1\n1,2\n")?;
    /// let table = Table::at(path("lines"));
    /// table.set(&Set::new(Rule::key(["order_id", "line"])))?;
    ///
    /// let report = table.merge(&Merge::new(Rule::pinned(), [path("lines.csv")]))?;
    /// assert_eq!(report.rows.inserted, 2);
    /// assert!(table.merge(&Merge::new(Rule::key(["order_id"]), [path("lines.csv")])).is_err());
    /// # Ok(())
    /// # }
    /// ```
    pub fn set(&self, set: &Set) -> Result<SetReport> {
        let mut report = retry::run(self, |runtime| {
            let mut merge = set.merge.clone();
            // Later runs may start in any folder.
            if let Some(rejects) = &mut merge.rejects {
                *rejects = runtime.storage.locate(rejects)?.to_string();
            }
            let mut given = Pinned::given_in(&merge);
            given.update(Settings::given(self, &Table::default()));
            let unset = names_to_unset(set, &given)?;

            retry::writing(runtime, self, false, |options, opened| {
                let options = TableOptions {
                    may_redescribe: true,
                    ..options.clone()
                };
                let table = OpenTable::new(runtime, &options, opened, |_, _| Hint::new())?;

                let mut pinned = Pinned::of(&table.session)?;
                for name in &unset {
                    pinned.settings.remove(name);
                }
                pinned.settings.update(given.clone());
                check_against(&table, &pinned.filled(&Merge::blank())?)?;

                let mut transaction = self.transaction(&table, &pinned.settings, &unset)?;
                if unset.iter().any(|name| name == "remember_deletes")
                    && let Some(remembered) = pinned.remembered.take()
                {
                    remembered.forget().add_to(&mut transaction);
                }
                let snapshot_cost = plan_snapshots(&table, &pinned, &mut transaction)?;
                let mut commit = None;
                if self.dry_run {
                    let description = table.description_after(ColumnChanges::default(), &[]);
                    table
                        .session
                        .confirm(ReadSet::WholeTable, &description.to_properties())?;
                } else {
                    let committed = table
                        .session
                        .commit_if_changed(transaction, ReadSet::WholeTable)?;
                    commit = committed.map(|committed| committed.number);
                }
                Ok(SetReport {
                    settings: pinned.as_json(),
                    commit,
                    snapshots: BTreeMap::new(),
                    snapshot_cost,
                    dry_run: self.dry_run,
                    warnings: runtime.warnings(),
                })
            })
        })?;

        // The first snapshot is made from a listing of the table, which a commit does not have.
        if report.snapshot_cost.is_some() && !self.dry_run {
            let published = self.publish_snapshots_if_behind();
            report.snapshots = published.map_err(|error| unpublished(report.commit, error))?;
        }
        Ok(report)
    }

    fn transaction(
        &self,
        table: &OpenTable,
        settings: &Settings,
        unset: &[String],
    ) -> Result<Transaction> {
        let description = table.description_after(ColumnChanges::default(), &[]);
        let mut properties: BTreeMap<String, Value> = description.to_properties();
        // What describes the table is remembered under the option's name.
        for name in unset {
            if let Some(remembered) = properties.get_mut(name) {
                *remembered = Value::Null;
            }
        }
        let mut remaining = properties.clone();
        remaining.retain(|_, value| !value.is_null());
        let needs_description = Description::remembered(&remaining)?.is_indispensable();
        let stored = if settings.is_empty() {
            Value::Null
        } else {
            json!(settings)
        };
        properties.insert(PROPERTY.to_owned(), stored);

        let is_unset = |name: &str| unset.iter().any(|unset| unset == name);
        Ok(Transaction {
            operation: "set".to_owned(),
            summary: json!({}),
            properties,
            depends_on_state: Some(!settings.is_empty() || needs_description),
            retain: self.retain.or(is_unset("retain").then_some(1)),
            retain_for: self
                .retain_for
                .or(is_unset("retain_for").then_some(Duration::ZERO)),
            ..Transaction::default()
        })
    }
}

/// Has the transaction remember how the table is published, if it is, and gives the cost of that.
/// Where that changes, it reads every footer, and refuses a table that a reader would misread.
fn plan_snapshots(
    table: &OpenTable,
    pinned: &Pinned,
    transaction: &mut Transaction,
) -> Result<Option<SnapshotCost>> {
    let formats = pinned
        .settings
        .fill(Table::default(), &Table::default())?
        .snapshots;
    let properties = &mut transaction.properties;
    if formats.is_empty() {
        properties.insert(MIRROR_PROPERTY.to_owned(), Value::Null);
        return Ok(None);
    }
    let mut description = table.description_after(ColumnChanges::default(), &[]);
    if !description.is_from_catalog() {
        // Without what `--unset` removes.
        let mut remaining = properties.clone();
        remaining.retain(|_, value| !value.is_null());
        description.schema = Description::remembered(&remaining)?.schema;
    }
    let definition = snapshots::define(table, &description, &formats, pinned)?;
    properties.insert(MIRROR_PROPERTY.to_owned(), definition.to_property());

    let session = &table.session;
    let files = snapshots::list_all(table)?;
    if snapshots::remembered(session)?.as_ref() != Some(&definition) {
        table.runtime.begin("reading footers", 0);
        let site = session.mirror_site()?;
        let snapshots = Snapshots::new(&site, &definition, true);
        for warning in snapshots.survey(&Vec::from_iter(&files))? {
            table.runtime.warn(warning);
        }
    }
    let retain_for = transaction.retain_for.unwrap_or(session.retain_for());
    let bytes = files.iter().map(|file| file.stat.size).sum();
    snapshots::cost(session, &definition, retain_for, bytes).map(Some)
}

/// The names as settings have them. They may be given as flags are.
fn names_to_unset(set: &Set, given: &Settings) -> Result<Vec<String>> {
    let known = Pinned::names();
    let mut names = Vec::new();
    for typed in set.unset.iter().flat_map(|names| names.split(',')) {
        let name = typed.trim().trim_start_matches('-').replace('-', "_");
        if !known.contains(name.as_str()) {
            let known: Vec<String> = known.iter().map(|name| name.replace('_', "-")).collect();
            let known = known.join(", ");
            return Err(Error::refused(format_args!(
                "--unset: there is no setting {typed}; there are {known}"
            )));
        }
        if given.has(&name) {
            return Err(Error::refused(format_args!(
                "--unset: {typed} is also given a value"
            )));
        }
        names.push(name);
    }
    Ok(names)
}

/// Refuses settings under which every later merge would be refused, as far as the table shows that.
fn check_against(table: &OpenTable, merge: &Merge) -> Result<()> {
    check_options(merge)?;
    if let Some(rejects) = &merge.rejects {
        RejectsFolder::new(table.runtime, rejects, &table.folders.root)?;
    }
    if let Some(window) = merge.window.as_ref().filter(|_| table.sample.is_some()) {
        PartitionWindow::new(window, &table.partition_columns)?;
    }
    let expressions = Expressions::parse(merge, SystemTime::now())?;
    if table.sample.is_none() || merge.add_columns {
        return Ok(());
    }
    let newest = table.newest_file()?;
    let data = table
        .data_columns_for(&Vec::from_iter(&newest), &|_| false)?
        .columns;
    let columns = Columns::new(data, &table.partition_columns);
    for name in merge.rule.named_columns() {
        if !expressions.derives(&name) {
            columns.resolve("the rule", &name)?;
        }
    }
    Ok(())
}
