//! What a commit does in the catalog. The serialised form is a part of the state format.

use base64::prelude::{BASE64_STANDARD, Engine};
use keepone_base::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::Catalog;
use crate::columns::Retyping;
use crate::entry::CatalogTable;
use crate::objects::{Column, Partition};

#[derive(Default, Serialize, Deserialize)]
pub struct CatalogSteps {
    /// The `hive://` or `glue://` URL.
    pub table: String,
    /// The state format that these steps need, unless release 0.1.0 can take them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u64>,
    /// Names and Hive types.
    pub add_columns: Vec<(String, String)>,
    pub remove_columns: Vec<(String, String)>,
    /// Made before the old files go, since a wide type reads narrow files too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub widen_columns: Vec<Retyping>,
    /// Made once the wide files have gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub narrow_columns: Vec<Retyping>,
    /// Each partition whose files change.
    pub partitions: Vec<PartitionStep>,
}

#[derive(Serialize, Deserialize)]
pub struct PartitionStep {
    pub values: Vec<String>,
    pub folder: String,
    pub action: PartitionAction,
    /// What the catalog held for a dropped partition, in base64, for an undo to put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    saved: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartitionAction {
    Register,
    Keep,
    Drop,
}

impl CatalogSteps {
    pub fn parse(logged: &Value) -> Result<Self> {
        Self::deserialize(logged).map_err(|cause| {
            Error::refused(format_args!(
                "the log's steps for the metastore are damaged: {cause}"
            ))
            .caused_by(cause)
        })
    }

    /// The steps that take these back.
    pub fn reversed(mut self) -> Self {
        for step in &mut self.partitions {
            step.action = match step.action {
                PartitionAction::Register => PartitionAction::Drop,
                PartitionAction::Keep => PartitionAction::Keep,
                PartitionAction::Drop => PartitionAction::Register,
            };
        }
        let reverse =
            |changes: Vec<Retyping>| changes.into_iter().map(Retyping::reversed).collect();
        Self {
            add_columns: self.remove_columns,
            remove_columns: self.add_columns,
            widen_columns: reverse(self.narrow_columns),
            narrow_columns: reverse(self.widen_columns),
            ..self
        }
    }

    pub fn added_columns(&self) -> Vec<Column> {
        columns(&self.add_columns)
    }

    pub fn removed_columns(&self) -> Vec<Column> {
        columns(&self.remove_columns)
    }

    pub fn new_partitions(&self) -> impl Iterator<Item = &PartitionStep> {
        let steps = self.partitions.iter();
        steps.filter(|step| step.action == PartitionAction::Register)
    }

    /// A partition that is not registered where these steps expect it, before they are taken.
    pub fn misplaced(
        &self,
        table: &CatalogTable,
        catalog: &mut dyn Catalog,
    ) -> Result<Option<String>> {
        for (step, found) in look_up(table, catalog, &self.partitions)? {
            let is_as_expected = match found {
                Some(partition) => step.is_in_place(table, &partition)?,
                None => step.action == PartitionAction::Register,
            };
            if !is_as_expected {
                return Ok(Some(step.describe(table)));
            }
        }
        Ok(None)
    }
}

/// Each step with what the catalog now holds under its values.
pub fn look_up<'a>(
    table: &CatalogTable,
    catalog: &mut dyn Catalog,
    steps: impl IntoIterator<Item = &'a PartitionStep>,
) -> Result<Vec<(&'a PartitionStep, Option<Partition>)>> {
    let steps = Vec::from_iter(steps);
    let names: Vec<String> = steps
        .iter()
        .map(|step| table.table.partition_name(&step.values))
        .collect();
    let mut found = table.partitions(catalog, &names)?;
    Ok(steps
        .into_iter()
        .zip(names)
        .map(|(step, name)| (step, found.remove(&name)))
        .collect())
}

impl PartitionStep {
    pub fn new(action: PartitionAction, values: Vec<String>, folder: &str) -> Self {
        Self {
            values,
            folder: folder.to_owned(),
            action,
            saved: None,
        }
    }

    /// Drops a partition, and keeps its entry for an undo.
    pub fn dropping(partition: &Partition, folder: &str) -> Self {
        Self {
            saved: Some(BASE64_STANDARD.encode(&partition.record)),
            ..Self::new(PartitionAction::Drop, partition.values.clone(), folder)
        }
    }

    pub fn describe(&self, table: &CatalogTable) -> String {
        format!(
            "the partition {} of {}",
            table.table.partition_name(&self.values),
            table.address
        )
    }

    /// Whether the registered partition is in this step's folder.
    pub fn is_in_place(&self, table: &CatalogTable, partition: &Partition) -> Result<bool> {
        Ok(table.folder_of(partition)?.as_ref() == Some(&self.folder))
    }

    /// The entry that was saved when the partition was dropped, or else a new one.
    pub fn to_register(&self, table: &CatalogTable, catalog: &dyn Catalog) -> Result<Partition> {
        let Some(saved) = &self.saved else {
            return table.new_partition(catalog, &self.values, &self.folder);
        };
        let bytes = BASE64_STANDARD.decode(saved).map_err(Error::refused)?;
        catalog.restore_partition(&table.table, &bytes)
    }
}

fn columns(pairs: &[(String, String)]) -> Vec<Column> {
    pairs
        .iter()
        .cloned()
        .map(|(name, hive_type)| Column { name, hive_type })
        .collect()
}
