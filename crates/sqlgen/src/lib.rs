//! A merge or a dedupe as SQL for another engine.
//!
//! The script checks what `merge` would refuse, puts the batch into a work table, finds the partitions that
//! change, writes their new rows into a second work table, and only then overwrites them. Work tables take their
//! types from the table itself, so that no stored value is ever cast.
//!
//! From the top down: `steps` lists the statements, which `recipes`, `stored` and `emptied` write for a `job`.
//! A job is a `target` table, its `key` and a `batch`. `text` joins pieces of SQL.

mod batch;
mod comparison;
mod described;
mod emptied;
mod fitting;
mod job;
mod key;
mod names;
mod options;
mod recipes;
mod script;
mod steps;
mod stored;
mod target;
mod text;

use keepone_base::Result;

pub use described::Described;
use job::Job;
pub use names::TableName;
pub use options::{Dialect, Sql};
pub use script::Script;

/// Prints the merge of `staging` into `table`, or with no staging table a dedupe. `partitions` is `--partitions`.
pub fn print(
    sql: &Sql,
    partitions: Option<&String>,
    table: Described,
    staging: Option<Described>,
) -> Result<Script> {
    table.require_buckets_of(sql.dialect)?;
    Ok(steps::script(&Job::new(partitions, sql, table, staging)?))
}
