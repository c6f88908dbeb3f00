//! `describe`: what a table is, from its listings, its footers and its log.

use arrow::datatypes::FieldRef;
use keepone_base::Result;
use keepone_commit::Access;
use keepone_options::TableFormat;
use keepone_table::columns::position;
use keepone_table::{Hint, OpenTable, ScanContext};
use keepone_values::field_type_name;

use super::log::describe_commit;
use super::retry;
use crate::pinned::Pinned;
use crate::pipeline::commit::confirm;
use crate::pipeline::index::Index;
use crate::pipeline::plan::{Footers, ListedTable, Operation};
use crate::pipeline::write::small_neighbours;
use crate::report::{ColumnReport, DescribeReport, MixedColumn};
use crate::snapshots;
use crate::table::Table;

impl Table {
    /// Says what the table is. It needs no key, reads no row, and writes nothing.
    pub fn describe(&self) -> Result<DescribeReport> {
        retry::on_existing(self, Access::Read, |runtime, options, opened| {
            // A table may have settings before it has files.
            let table = OpenTable::new(runtime, options, opened, |_, _| Hint::new())?;
            let listed = ListedTable::list(&table, &Operation::Compact)?;
            let work = listed.work();
            let stored = work.stored;
            let footers = Footers::read(stored, &stored.listing.ids())?;
            let examples = stored.listing.table_files(&footers.examples());
            let columns = table.data_columns_for(&examples, &|_| false)?.columns;

            let format = table.file_format()?;
            let footers_count_rows = matches!(format, TableFormat::Parquet | TableFormat::Orc);
            let folders = stored.listing.group_by(|file| &file.folder);
            let pinned = Pinned::of(&table.session)?;
            let bytes = stored.listing.file_sizes().iter().sum();
            let session = &table.session;
            let mut state_bytes = session.state_size()?;
            let mut snapshot_cost = None;
            if let Some(definition) = snapshots::remembered(session)? {
                let cost = snapshots::cost(session, &definition, session.retain_for(), bytes)?;
                // A link to a file of the table takes no room.
                state_bytes = state_bytes.saturating_sub(bytes - cost.copied_bytes);
                snapshot_cost = Some(cost);
                snapshots::warn_if_behind(&table);
            }
            let report = DescribeReport {
                format,
                columns: report_columns(&table, &columns),
                partition_columns: report_columns(&table, stored.columns.partition()),
                bucket_layout: table.description.bucket_layout(),
                mixed_columns: mixed_columns(stored, &footers, &columns)?,
                rows: footers_count_rows
                    .then(|| footers.rows.values().copied().fold(0, u64::saturating_add)),
                files: stored.listing.files.len() as u64,
                small_files: small_neighbours(stored)
                    .iter()
                    .map(|run| run.len() as u64)
                    .sum(),
                partitions: folders.keys().filter(|folder| !folder.is_empty()).count() as u64,
                bytes,
                state_bytes,
                remembered_keys: pinned
                    .remembered
                    .as_ref()
                    .map_or(0, |manifest| manifest.keys.entries()),
                settings: pinned.as_json(),
                index: Index::open(work).map(|index| index.report()),
                last_commit: table.session.last_commit()?.map(describe_commit),
                snapshots: snapshots::places(session)?,
                snapshot_cost,
                warnings: runtime.warnings(),
            };
            confirm(stored)?;
            Ok(report)
        })
    }
}

fn report_columns(table: &OpenTable, columns: &[FieldRef]) -> Vec<ColumnReport> {
    let report = |field: &FieldRef| ColumnReport {
        name: field.name().clone(),
        r#type: match table.description.char_length(field.name()) {
            Some(length) => format!("char({length})"),
            None => field_type_name(field),
        },
    };
    columns.iter().map(report).collect()
}

/// The columns that some files lack, or have in another type than others.
fn mixed_columns(
    stored: ScanContext,
    footers: &Footers,
    columns: &[FieldRef],
) -> Result<Vec<MixedColumn>> {
    let mut schemas = Vec::new();
    for file in footers.examples() {
        schemas.push(stored.open_file(file)?.schema().clone());
    }
    let mut mixed = Vec::new();
    for column in columns {
        let mut found = MixedColumn {
            name: column.name().clone(),
            types: Vec::new(),
            missing_in_some_files: false,
        };
        for schema in &schemas {
            match position(schema.fields(), column.name()) {
                Some(index) => found.types.push(field_type_name(schema.field(index))),
                None => found.missing_in_some_files = true,
            }
        }
        found.types.sort();
        found.types.dedup();
        if found.types.len() > 1 || found.missing_in_some_files {
            mixed.push(found);
        }
    }
    Ok(mixed)
}
