//! What keepone asks of a catalog, be that a Hive Metastore or AWS Glue.

use keepone_base::Result;

use crate::objects::{Partition, Table};

/// Calls about one table. Each is harmless twice. A value may hold a connection, so it is not kept for long.
pub trait Catalog {
    /// As a message calls it, such as `the metastore at host:9083`.
    fn describe(&self) -> String;

    /// `None` if there is no such table.
    fn table(&mut self) -> Result<Option<Table>>;

    /// Stores the table's columns and parameters. It is a conflict if the catalog can tell that
    /// another program has changed the table since it was read.
    fn alter_table(&mut self, table: &Table) -> Result<()>;

    /// Asks that later calls may give a column any type, and says whether they may.
    fn allow_any_type_change(&mut self) -> Result<bool>;

    /// What the catalog has against registering all these partitions, if anything, and the remedy.
    fn objection_to(&mut self, table: &Table, new: &[&[String]]) -> Result<Option<String>>;

    /// All of them, as in `day=2026-01-05/hour=3`.
    fn partition_names(&mut self, table: &Table) -> Result<Vec<String>>;

    /// Those of the named partitions that exist, in any order.
    fn partitions(&mut self, table: &Table, names: &[String]) -> Result<Vec<Partition>>;

    /// The entry for a partition that is stored as the table is. It is not registered yet.
    fn new_partition(&self, table: &Table, values: &[String], location: &str) -> Result<Partition>;

    /// The entry that had this [`Partition::record`].
    fn restore_partition(&self, table: &Table, record: &[u8]) -> Result<Partition>;

    /// Those that exist already stay as they are.
    fn add_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()>;

    /// Stores their columns and parameters.
    fn alter_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()>;

    /// Deletes no file. A partition that is gone already needs nothing.
    fn drop_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()>;

    /// Deletes the columns' statistics of the table and of these partitions, if engines would go on
    /// trusting them.
    fn clear_column_statistics(&mut self, table: &Table, partitions: &[Partition]) -> Result<()>;
}
