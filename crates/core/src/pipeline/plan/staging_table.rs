//! A table in a metastore as the batch.

use std::sync::Arc;

use keepone_base::Result;
use keepone_batch::{Declaration, Input};
use keepone_store::Location;

use super::batch_paths::walk;
use keepone_catalog::CatalogTable;
use keepone_runtime::Runtime;
use keepone_table::folder_name::NULL_VALUE;
use keepone_table::{Description, Hint};

/// The files of its registered partitions, in the order of their names. `None` unless `argument` is
/// a `hive://` or `glue://` URL.
pub fn inputs(runtime: &Runtime, argument: &str) -> Result<Option<Vec<Input>>> {
    let Some(table) = CatalogTable::find(&runtime.storage, argument)? else {
        return Ok(None);
    };
    keepone_table::refusals::check_batch_root(&table.root)?;
    let description = Description::of_catalog(&table)?;
    let declaration = Arc::new(Declaration {
        format: description.new_format()?,
        columns: description.schema.clone(),
    });
    let of_partition = |(folder, values): &(Location, Vec<String>)| {
        let names = description
            .partition_by
            .iter()
            .map(|column| column.name().clone());
        let values: Hint = names
            .zip(
                values
                    .iter()
                    .map(|value| (value != NULL_VALUE).then(|| value.clone())),
            )
            .collect();
        let mut found = folder
            .stat()?
            .map_or(Ok(Vec::new()), |stat| walk(runtime, folder, &stat))?;
        found.retain(|input| input.source.size() > 0);
        let declare = |input| Input {
            folder_values: values.clone(),
            declaration: Some(declaration.clone()),
            ..input
        };
        Ok(found.into_iter().map(declare).collect::<Vec<_>>())
    };
    Ok(Some(
        runtime
            .map_waiting(&table.all_partitions()?, of_partition)?
            .concat(),
    ))
}
