//! The partition of each batch row.

use std::collections::HashSet;
use std::sync::Mutex;

use hashbrown::HashMap;
use keepone_base::{Error, ErrorKind, Result, lock};
use keepone_options::{Merge, MissingColumns};
use keepone_table::columns::list_names;
use keepone_table::partition_value::{Values, spell};
use keepone_table::{BlockId, ColumnId, Partition, PartitionId, Partitions, Position};
use serde::{Deserialize, Serialize};

use super::sift::BadRow;
use crate::pipeline::candidates::ChunkId;
use crate::pipeline::keys::Encoder;
use crate::pipeline::plan::{BatchMapping, MappedRows};

/// What a batch row says of its partition.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GivenPartition {
    values: Values,
    /// A delete creates no partition, and may leave its values out.
    pub is_delete: bool,
}

impl GivenPartition {
    /// For each live row of a chunk, what `meaning` makes of its partition. That is asked once for
    /// rows that say the same, with the position of the first of them.
    pub fn of_each_row<T: Copy>(
        mapping: &BatchMapping,
        chunk: ChunkId,
        rows: &MappedRows,
        mut meaning: impl FnMut(Self, Position) -> Result<T>,
    ) -> Result<Vec<T>> {
        let arrays = rows.arrays(mapping.columns.partition_ids());
        let encoder = Encoder::new(arrays.iter().map(|array| array.data_type()), false)?;
        let encoded = encoder.encode(&arrays)?;

        let mut seen = HashMap::new();
        let mut meanings = Vec::with_capacity(rows.live.len());
        for &row in &rows.live {
            let is_delete = rows.is_delete(row);
            let said = (encoded.row(row as usize), is_delete);
            if let Some(&known) = seen.get(&said) {
                meanings.push(known);
                continue;
            }
            let values = arrays
                .iter()
                .map(|array| spell(array, row as usize))
                .collect();
            let found = meaning(Self { values, is_delete }, BlockId::from(chunk).row(row))?;
            seen.insert(said, found);
            meanings.push(found);
        }
        Ok(meanings)
    }
}

/// Finds the table's partition for what batch rows say, and refuses one that the merge may not write.
pub struct PartitionAssigner<'a> {
    options: &'a Merge,
    mapping: &'a BatchMapping,
    partitions: &'a Partitions<'a>,
    known: Mutex<HashMap<GivenPartition, Partition>>,
    /// Under `--rejects`, those whose rows are set aside, each with the reason.
    refused: Mutex<HashMap<GivenPartition, Error>>,
    /// Whether `known` is complete, so that the table is never looked at.
    knows_all: bool,
    /// Partitions that have no folder yet.
    new: Mutex<HashSet<PartitionId>>,
}

impl<'a> PartitionAssigner<'a> {
    pub fn new(
        options: &'a Merge,
        mapping: &'a BatchMapping,
        partitions: &'a Partitions<'a>,
    ) -> Self {
        Self {
            options,
            mapping,
            partitions,
            known: Mutex::default(),
            refused: Mutex::default(),
            knows_all: false,
            new: Mutex::default(),
        }
    }

    /// From now on, only repeats what another process has found for the same batch.
    pub fn repeat(
        &mut self,
        known: &[(GivenPartition, Partition)],
        refused: &[(GivenPartition, Error)],
    ) {
        self.refused = Mutex::new(refused.iter().cloned().collect());
        self.known = Mutex::new(known.iter().cloned().collect());
        self.knows_all = true;
    }

    /// The partition of each live row. `lacking` are the columns that the chunk's file lacks.
    pub fn assign(
        &self,
        chunk: ChunkId,
        rows: &MappedRows,
        lacking: &[ColumnId],
    ) -> Result<Vec<Partition>> {
        if self.mapping.columns.partition().is_empty() && !rows.live.is_empty() {
            let whole_table = self.partitions.number(&Values::new());
            return Ok(vec![whole_table; rows.live.len()]);
        }
        GivenPartition::of_each_row(self.mapping, chunk, rows, |given, row| {
            self.find(given, lacking)
                .map_err(|error| error.at_place(&self.mapping.place(row)))
        })
    }

    /// Under `--rejects`, raises the first live row whose partition may not be written.
    pub fn check(&self, chunk: ChunkId, rows: &MappedRows, lacking: &[ColumnId]) -> Result<()> {
        if self.mapping.columns.partition().is_empty() {
            return Ok(());
        }
        GivenPartition::of_each_row(self.mapping, chunk, rows, |given, position| {
            let Some(fault) = self.fault_of(&given, lacking)? else {
                return Ok(());
            };
            let bad = BadRow {
                row: position.row as usize,
                column: fault.column().map(str::to_owned),
                reason: fault.to_string(),
            };
            Err(bad.raise())
        })?;
        Ok(())
    }

    /// Why rows with these values must be set aside, if so. The error is one of the table or the run.
    pub fn fault_of(&self, given: &GivenPartition, lacking: &[ColumnId]) -> Result<Option<Error>> {
        if let Some(fault) = lock(&self.refused).get(given) {
            return Ok(Some(fault.clone()));
        }
        if self.knows_all || lock(&self.known).contains_key(given) {
            return Ok(None);
        }
        match self.admit(given, lacking) {
            Ok((values, is_new)) => self.number(given.clone(), &values, is_new).map(|_| None),
            // A fault of the table names the file that is out of place.
            Err(fault) if fault.kind() == ErrorKind::Refused && fault.file().is_none() => {
                lock(&self.refused).insert(given.clone(), fault.clone());
                Ok(Some(fault))
            }
            Err(error) => Err(error),
        }
    }

    /// The partition that these values mean.
    pub fn find(&self, given: GivenPartition, lacking: &[ColumnId]) -> Result<Partition> {
        if let Some(&partition) = lock(&self.known).get(&given) {
            return Ok(partition);
        }
        if self.knows_all {
            return Err(Error::refused(
                "this row's partition differs from one reading of the batch to the next",
            ));
        }
        let (values, is_new) = self.admit(&given, lacking)?;
        self.number(given, &values, is_new)
    }

    /// The values that are meant, and whether the merge would create their partition.
    fn admit(&self, given: &GivenPartition, lacking: &[ColumnId]) -> Result<(Values, bool)> {
        let tree = &self.partitions.tree;
        let values = tree.interpret(given.values.clone())?;

        // A row that leaves a level open belongs wherever its key is stored, so `--partitions`
        // cannot judge it yet.
        let is_left_open = |level: usize| {
            lacking.contains(&self.mapping.columns.at_level(level))
                || given.is_delete && values[level].is_none()
        };
        if !self.partitions.selection_needs(is_left_open) {
            self.partitions.require_selected(&values)?;
        }

        let is_new = !given.is_delete && !tree.name_of(&values)?.1;
        // Otherwise writing finds this out, for the rows that win.
        if is_new && self.options.rejects.is_some() && !(0..values.len()).any(is_left_open) {
            tree.require_storable(&values)?;
        }
        // A JSON object that lacks the column reads as NULL there.
        let keeps_values = self.options.missing_columns == Some(MissingColumns::Keep);
        let may_be_anywhere =
            |level: usize| is_left_open(level) || keeps_values && values[level].is_none();
        self.partitions.centre_window(&values, may_be_anywhere)?;
        Ok((values, is_new))
    }

    fn number(&self, given: GivenPartition, values: &Values, is_new: bool) -> Result<Partition> {
        let partition = self.partitions.number(values);
        if is_new {
            self.count_new(partition.id)?;
        }
        lock(&self.known).insert(given, partition);
        Ok(partition)
    }

    fn count_new(&self, partition: PartitionId) -> Result<()> {
        let mut new = lock(&self.new);
        new.insert(partition);
        if new.len() <= self.options.max_new_partitions {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "the batch would create more than {} partitions, which usually means a wrong --partition-by ({}); \
             if it is right, raise --max-new-partitions",
            self.options.max_new_partitions,
            list_names(self.mapping.columns.partition())
        )))
    }
}
