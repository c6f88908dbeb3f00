//! The few calls that every metastore from 2.3 to 4 has.

use std::collections::BTreeMap;

use keepone_base::{Error, Result};

use crate::connection::Reply;
use crate::failover::Failover;
use crate::record::{Record, Value};
use crate::settings::Settings;
use crate::{Address, Partition, Table};

/// Hive's own batch size, which servers are tuned for.
const PARTITIONS_PER_CALL: usize = 300;

/// The server's setting by which it refuses to change a column to a type that it cannot convert to.
const CHECKS_TYPE_CHANGES: &str = "hive.metastore.disallow.incompatible.col.type.changes";

/// One connection, for calls about one table. Servers drop idle connections, so it is not kept for long.
pub struct Client {
    address: Address,
    connection: Failover,
}

impl Client {
    /// `options` are the command's storage options, which override `hive-site.xml`.
    pub fn new(address: &Address, options: &BTreeMap<String, String>) -> Result<Self> {
        let settings = Settings::gather(address.server.as_deref(), options)?;
        Ok(Self {
            address: address.clone(),
            connection: Failover::new(settings),
        })
    }

    /// `None` if there is no such table.
    pub fn table(&mut self) -> Result<Option<Table>> {
        const METHOD: &str = "get_table_req";
        const NO_SUCH_OBJECT: i16 = 2;
        match self
            .connection
            .call(METHOD, &Record::of([Value::Record(self.about_table([]))]))?
        {
            Reply::Returned(Some(Value::Record(result)))
                if !result.record(1).text(1).is_empty() =>
            {
                Ok(Some(Table::new(result.record(1).clone())))
            }
            Reply::Returned(_) => Err(self.incomplete(METHOD)),
            Reply::Threw {
                exception: NO_SUCH_OBJECT,
                ..
            } => Ok(None),
            // Hive 3 and 4 describe these only to clients that can read them.
            Reply::Threw { message, .. } if message.contains("insert-only tables") => {
                Err(Error::refused(format_args!(
                    "{} is a transactional (insert-only) table, whose files alone are not its rows; use its own engine",
                    self.address
                )))
            }
            Reply::Threw { message, .. } => Err(self.connection.failed(METHOD, message)),
        }
    }

    pub fn alter_table(&mut self, table: &Table) -> Result<()> {
        self.call(
            "alter_table",
            self.about_table([Value::Record(table.definition.record.clone())]),
        )
        .map(drop)
    }

    /// Asks that this connection may give a column any type, and says whether it may.
    ///
    /// From Hive 3 on, a client chooses that for its own connection, as `SET metaconf:` does. An
    /// older server goes by its settings alone.
    pub fn allow_any_type_change(&mut self) -> Result<bool> {
        let setting = Record::of([CHECKS_TYPE_CHANGES.into(), "false".into()]);
        match self.connection.call("setMetaConf", &setting)? {
            Reply::Returned(_) => {
                self.connection
                    .repeat_on_reconnecting("setMetaConf", setting);
                return Ok(true);
            }
            Reply::Threw { message, .. } => {
                tracing::debug!(message, "the metastore keeps its own check of types");
            }
        }
        let name_and_default = Record::of([CHECKS_TYPE_CHANGES.into(), "true".into()]);
        let value = self.call("get_config_value", name_and_default)?;
        let value = value.as_ref().and_then(Value::text);
        Ok(value.is_some_and(|value| value.eq_ignore_ascii_case("false")))
    }

    /// What the server has against a partition with any of these values, if anything.
    pub fn objection_to_partition_values(&mut self, values: &[String]) -> Result<Option<String>> {
        const METHOD: &str = "partition_name_has_valid_characters";
        let gives_reason = Value::Bool(true);
        let arguments = Record::of([Value::texts(values), gives_reason]);
        match self.connection.call(METHOD, &arguments)? {
            Reply::Returned(_) => Ok(None),
            Reply::Threw { message, .. } => Ok(Some(message)),
        }
    }

    /// All of them, as in `day=2026-01-05/hour=3`.
    pub fn partition_names(&mut self) -> Result<Vec<String>> {
        const NO_LIMIT: Value = Value::I16(-1);
        self.list(
            "get_partition_names",
            self.about_table([NO_LIMIT]),
            |name| name.text().map(str::to_owned),
        )
    }

    /// Those of the named partitions that exist, in any order.
    pub fn partitions(&mut self, names: &[String]) -> Result<Vec<Partition>> {
        let mut found = Vec::new();
        for names in names.chunks(PARTITIONS_PER_CALL) {
            let partition = |item| {
                if let Value::Record(record) = item {
                    Some(Partition::new(record))
                } else {
                    None
                }
            };
            found.extend(self.list(
                "get_partitions_by_names",
                self.about_table([Value::texts(names)]),
                partition,
            )?);
        }
        Ok(found)
    }

    /// Those that exist already stay as they are.
    pub fn add_partitions(&mut self, partitions: &[Partition]) -> Result<()> {
        let if_absent = Value::Bool(true);
        let wants_result = Value::Bool(false);
        for partitions in partitions.chunks(PARTITIONS_PER_CALL) {
            let request =
                self.about_table([records(partitions), if_absent.clone(), wants_result.clone()]);
            self.call("add_partitions_req", Record::of([Value::Record(request)]))?;
        }
        Ok(())
    }

    pub fn alter_partitions(&mut self, partitions: &[Partition]) -> Result<()> {
        for partitions in partitions.chunks(PARTITIONS_PER_CALL) {
            self.call("alter_partitions", self.about_table([records(partitions)]))?;
        }
        Ok(())
    }

    /// Deletes no file. A partition that is gone already needs nothing.
    pub fn drop_partition(&mut self, values: &[String]) -> Result<()> {
        const METHOD: &str = "drop_partition";
        const NO_SUCH_OBJECT: i16 = 1;
        let delete_data = Value::Bool(false);
        match self.connection.call(
            METHOD,
            &self.about_table([Value::texts(values), delete_data]),
        )? {
            Reply::Returned(_)
            | Reply::Threw {
                exception: NO_SUCH_OBJECT,
                ..
            } => Ok(()),
            Reply::Threw { message, .. } => Err(self.connection.failed(METHOD, message)),
        }
    }

    fn about_table<const N: usize>(&self, more: [Value; N]) -> Record {
        Record::of(
            [
                self.address.database.as_str().into(),
                self.address.table.as_str().into(),
            ]
            .into_iter()
            .chain(more),
        )
    }

    fn call(&mut self, method: &str, arguments: Record) -> Result<Option<Value>> {
        match self.connection.call(method, &arguments)? {
            Reply::Returned(value) => Ok(value),
            Reply::Threw { message, .. } => Err(self.connection.failed(method, message)),
        }
    }

    fn list<T>(
        &mut self,
        method: &str,
        arguments: Record,
        item: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let items = match self.call(method, arguments)? {
            Some(Value::List(_, items)) => items.into_iter().map(item).collect(),
            _ => None,
        };
        items.ok_or_else(|| self.incomplete(method))
    }

    fn incomplete(&self, method: &str) -> Error {
        self.connection.failed(method, "its reply lacks the result")
    }
}

fn records(partitions: &[Partition]) -> Value {
    Value::records(
        partitions
            .iter()
            .map(|partition| partition.definition.record.clone()),
    )
}
