//! The commands that work on a table: their help, their arguments, and whose options they take.

use clap::{Arg, ArgAction, ArgMatches};
use keepone_core::{Dedupe, Delete, Dialect, Ingest, Merge, Rule, Set, Sql, Table};
use keepone_options::declaration::{Command, Section};
use keepone_options::syntax::{ColumnList, number};

use super::flags::{self, Described, fill};
use crate::request::{Action, Request};

pub struct TableCommand {
    pub command: Command,
    pub name: &'static str,
    about: &'static str,
    /// Help is wrapped to the terminal, so an example breaks its own lines, short of 80 characters.
    examples: &'static str,
}

pub const ALL: &[TableCommand] = &[
    TableCommand {
        command: Command::Merge,
        name: "merge",
        about: "Put a batch in, leaving one row for each of its keys; creates a missing table",
        examples: r#"Examples:
  keepone merge lake/orders examples/monday.csv --key id \
    --latest-by updated_at --partition-by day
  keepone merge lake/orders examples/changes.jsonl --key id \
    --latest-by updated_at --delete-when "op = 'D'"
  keepone merge s3://lake/orders 's3://feed/orders/*.avro' --key id
  keepone merge hive://metastore:9083/sales.orders hdfs://namenode/new \
    --key id,day --keep first"#,
    },
    TableCommand {
        command: Command::Ingest,
        name: "ingest",
        about: "Merge the files of a folder that the table has not yet taken, each exactly once",
        examples: r"Examples:
  keepone ingest lake/events examples --pattern '*day.csv' --min-age 0s \
    --key id --latest-by updated_at --rejects lake/events-rejects
  keepone ingest s3://lake/orders s3://landing/orders --watch 30s",
    },
    TableCommand {
        command: Command::Set,
        name: "set",
        about: "Pin a table's rule and options, so that later commands need not repeat them",
        examples: r"Examples:
  keepone set lake/sales --key id --latest-by updated_at \
    --partition-by day --max-removed 5%
  keepone set lake/sales --unset max-removed",
    },
    TableCommand {
        command: Command::Describe,
        name: "describe",
        about: "Say what a table is: its columns, size and settings; writes nothing",
        examples: "Example:\n  keepone describe lake/orders",
    },
    TableCommand {
        command: Command::Delete,
        name: "delete",
        about: "Remove the rows that match a predicate or a list, and no others",
        examples: r#"Examples:
  keepone delete lake/orders --where "id = 1001"
  keepone delete lake/orders --matching examples/tuesday.csv --on id --dry-run"#,
    },
    TableCommand {
        command: Command::Dedupe,
        name: "dedupe",
        about: "Remove the duplicates that a table already holds",
        examples: "Example:\n  keepone dedupe lake/orders --key id,day --latest-by updated_at",
    },
    TableCommand {
        command: Command::Check,
        name: "check",
        about: "Count duplicates, and exit with 1 if there are any; writes nothing",
        examples: r#"Example:
  keepone check lake/orders --key id --partitions "day >= '2026-03-01'""#,
    },
    TableCommand {
        command: Command::Compact,
        name: "compact",
        about: "Combine small files into large ones",
        examples: "Example:\n  keepone compact lake/orders --target-file-size 256MiB",
    },
    TableCommand {
        command: Command::Index,
        name: "index",
        about: "Build a key index, so that small merges need not scan the table",
        examples: "Example:\n  keepone index lake/orders --key id",
    },
    TableCommand {
        command: Command::History,
        name: "history",
        about: "List a table's commits",
        examples: "Example:\n  keepone history lake/orders",
    },
    TableCommand {
        command: Command::Undo,
        name: "undo",
        about: "Take back the last commit",
        examples: "Example:\n  keepone undo lake/orders --commit 3",
    },
    TableCommand {
        command: Command::Vacuum,
        name: "vacuum",
        about: "Delete retired files, and with them every removed row; earlier commits can no longer be undone",
        examples: "Example:\n  keepone vacuum lake/orders",
    },
    TableCommand {
        command: Command::Recover,
        name: "recover",
        about: "Finish a commit that was interrupted",
        examples: "Example:\n  keepone recover lake/orders",
    },
    TableCommand {
        command: Command::Sql,
        name: "sql",
        about: "Print the same merge or dedupe as HiveQL or Spark SQL",
        examples: r"Examples:
  keepone sql sales.orders sales.staging --dialect hive --key id,day \
    --schema 'id bigint, note string' --partition-by 'day date'
  keepone sql hive://metastore:9083/sales.orders --dialect spark \
    --key id --latest-by updated_at",
    },
];

const INDEX: Section = Section {
    heading: "Index",
    commands: &[Command::Index],
    can_be_pinned: false,
};

const UNDO: Section = Section {
    heading: "Running",
    commands: &[Command::Undo],
    can_be_pinned: false,
};

keepone_options::options! {
    /// The options that the library takes as plain arguments.
    #[derive(Default)]
    struct Arguments {
        /// The key that merges use.
        key: Vec<String> => INDEX.flag("COLUMNS", ColumnList),

        /// Remove the index.
        drop: bool => INDEX.switch(),

        /// Only if the commit to take back is this one.
        commit: Option<u64> => UNDO.flag("N", number::<u64>()),
    }
}

pub fn named(name: &str) -> &'static TableCommand {
    let found = ALL.iter().find(|command| command.name == name);
    found.expect("clap admits only these commands")
}

impl TableCommand {
    /// The command as clap parses and explains it.
    pub fn definition(&self) -> clap::Command {
        let flags = self.options().into_iter().map(|option| option.flag);
        clap::Command::new(self.name)
            .about(self.about)
            .after_help(self.examples)
            .args(self.arguments())
            .args(flags.filter(|flag| !flag.is_global_set()))
    }

    /// All its options, in the order of the help.
    pub fn options(&self) -> Vec<Described> {
        let command = self.command;
        let mut options = flags::of::<Rule>(command);
        options.extend(flags::of::<Ingest>(command));
        options.extend(flags::of::<Delete>(command));
        options.extend(match command {
            Command::Dedupe => flags::of::<Dedupe>(command),
            Command::Sql => flags::of::<Sql>(command),
            _ => flags::of::<Merge>(command),
        });
        options.extend(flags::of::<Set>(command));
        options.extend(flags::of::<Arguments>(command));
        options.extend(flags::of::<Table>(command));
        options
    }

    fn arguments(&self) -> Vec<Arg> {
        let table = Arg::new("TABLE")
            .help(
                "A folder, an s3://, gs://, abfss:// or hdfs:// URL, hive://HOST:PORT/db.table or glue://db.table",
            )
            .required(true);
        match self.command {
            Command::Merge => vec![
                table,
                Arg::new("BATCH")
                    .help("Files, folders or globs, on disk or as URLs, or - for standard input")
                    .action(ArgAction::Append)
                    .num_args(1..)
                    .required(true),
            ],
            Command::Ingest => vec![
                table,
                Arg::new("FOLDER").help("Where the files land, on disk or as a URL").required(true),
            ],
            Command::Sql => vec![
                table.help("A name such as sales.orders, with --schema; or a folder or URL to take the columns from"),
                Arg::new("STAGING").help(
                    "The table or view that holds the batch, as a name, or a hive:// or glue:// URL. With none, the script is a dedupe",
                ),
            ],
            _ => vec![table],
        }
    }

    /// What the command was asked to do.
    pub fn request(&self, given: &ArgMatches) -> Request {
        let command = self.command;
        let location: String = flags::required(given, "TABLE");
        let table = fill(Table::at(location), command, given);
        let rule = fill(Rule::default(), command, given);
        let arguments = fill(Arguments::default(), command, given);
        let action = match command {
            Command::Merge => {
                let batches = given.get_many::<String>("BATCH").into_iter().flatten();
                Action::Merge(fill(Merge::new(rule, batches), command, given))
            }
            Command::Ingest => {
                let folder: String = flags::required(given, "FOLDER");
                let mut ingest = fill(Ingest::new(rule, folder), command, given);
                ingest.merge = fill(ingest.merge, command, given);
                Action::Ingest(ingest)
            }
            Command::Set => {
                let mut set = fill(Set::new(rule), command, given);
                set.merge = fill(set.merge, command, given);
                Action::Set(set)
            }
            Command::Describe => Action::Describe,
            Command::Delete => {
                let mut delete = fill(Delete::blank(), command, given);
                delete.reading = fill(delete.reading, command, given);
                Action::Delete(delete)
            }
            Command::Dedupe => Action::Dedupe(fill(Dedupe::new(rule), command, given)),
            Command::Check => Action::Check(rule),
            Command::Compact => Action::Compact,
            Command::Index if arguments.drop => Action::DropIndex,
            Command::Index => Action::Index(arguments.key),
            Command::History => Action::History,
            Command::Undo => Action::Undo(arguments.commit),
            Command::Vacuum => Action::Vacuum,
            Command::Recover => Action::Recover,
            Command::Sql => {
                // The flag is required, so this dialect is always replaced.
                let mut sql = fill(Sql::new(Dialect::Hive, rule), command, given);
                sql.staging = given.get_one("STAGING").cloned();
                Action::Sql(sql)
            }
        };
        Request { table, action }
    }
}
