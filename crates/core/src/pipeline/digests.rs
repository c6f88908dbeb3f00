//! Digests of keys, under which facts are remembered, and of the values of versions.

use arrow::array::{Array, ArrayRef};
use hashbrown::HashMap;
use keepone_base::Result;
use keepone_table::Partition;

use super::keys::{Encoder, portable};
use super::plan::Work;
use crate::remembered::{Digest, digest};

/// The digest of each of `rows` keys. `keys` has the comparable values of the key's data columns,
/// and the row's partition has the others. It is a part of the state format.
pub fn key_digests(
    work: Work,
    keys: &[ArrayRef],
    rows: usize,
    partition_of: impl Fn(usize) -> Partition,
) -> Result<Vec<Digest>> {
    let partitions = work.stored.partitions;
    let encode_scope = |partition: Partition| {
        let mut bytes = Vec::new();
        for (level, value) in partitions.values(partition.id).iter().enumerate() {
            if partitions.is_key_level(level) {
                portable::put_value(&mut bytes, value.as_deref().map(str::as_bytes));
            }
        }
        bytes
    };
    let encoded = portable::encode(keys, rows)?;
    let mut scopes = HashMap::new();
    let of_row = |row: usize| {
        let partition = partition_of(row);
        let scope = scopes
            .entry(partition.scope)
            .or_insert_with(|| encode_scope(partition));
        digest(&[encoded.value(row), scope])
    };
    Ok((0..rows).map(of_row).collect())
}

/// Under `--scd2`, what tells whether two versions have the same values.
///
/// A row has one digest of all its values. Where rows may lack values, and a version is put together
/// from several, it has one for each value instead.
#[derive(Default)]
pub struct Contents {
    digests: Vec<Digest>,
    per_row: usize,
}

impl Contents {
    /// The digest of a single value that is NULL.
    pub const NULL: Digest = [0; 16];

    /// Appends rows. `values` are their [`content`](super::keys::VersionSpec::content) columns.
    pub fn add(&mut self, work: Work, values: &[ArrayRef], rows: usize) -> Result<()> {
        let encode = |columns: &[ArrayRef]| {
            Encoder::new(columns.iter().map(|column| column.data_type()), false)?.encode(columns)
        };
        if !work.plan.keeps_missing_columns() {
            self.per_row = 1;
            let encoded = encode(values)?;
            let of_row = |row| digest(&[encoded.row(row)]);
            self.digests.extend((0..rows).map(of_row));
            return Ok(());
        }

        self.per_row = values.len();
        let first = self.digests.len();
        self.digests.resize(first + rows * values.len(), Self::NULL);
        for (slot, column) in values.iter().enumerate() {
            let encoded = encode(std::slice::from_ref(column))?;
            for row in (0..rows).filter(|&row| column.is_valid(row)) {
                self.digests[first + row * values.len() + slot] = digest(&[encoded.row(row)]);
            }
        }
        Ok(())
    }

    /// Empty if no rows were added.
    pub fn row(&self, row: usize) -> &[u8] {
        self.digests[row * self.per_row..][..self.per_row].as_flattened()
    }
}
