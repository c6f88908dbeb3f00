use keepone_options::declaration::{Command, Section};
use keepone_options::syntax::{Choice, Slot, TEXT};
use keepone_options::{DERIVATION, Rule, SHAPING, WHICH_ROW_STAYS};

const SCRIPT: Section = Section {
    heading: "The script",
    commands: &[Command::Sql],
    can_be_pinned: false,
};

const DIALECTS: Choice<Dialect> = Choice(&[("hive", Dialect::Hive), ("spark", Dialect::Spark)]);

/// The engine that a script is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// HiveQL.
    Hive,
    /// Spark SQL.
    Spark,
}

impl Slot<Dialect> for Dialect {
    fn put(&mut self, value: Dialect) {
        *self = value;
    }

    fn values(&self) -> Vec<Dialect> {
        vec![*self]
    }
}

keepone_options::options! {
    /// The options of `Table::sql`. Those that `Merge` has too mean the same.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct Sql {
        /// The engine that will run the script.
        pub dialect: Dialect => SCRIPT.flag("ENGINE", DIALECTS).required(),

        /// Which row of a key stays.
        pub rule: Rule,

        /// What the engine calls the table, as `sales.orders`. The default is the last part of its
        /// location.
        pub name: Option<String> => SCRIPT.flag("NAME", TEXT),

        /// The table or view that holds the batch, as a name or a catalog's URL. With none, the
        /// script is a dedupe.
        pub staging: Option<String>,

        /// The staging table's columns, with or without types; needed for `--partial`. The default
        /// is the table's, and those that expressions name.
        pub staging_schema: Option<String> => SCRIPT.flag("COLUMNS", TEXT),

        /// Also resolve stored duplicates whose key is not in the batch, in the partitions that it
        /// reaches.
        pub dedupe: bool => WHICH_ROW_STAYS.switch(),

        /// Add a column before anything else, as `day = cast(ts as date)`; repeatable.
        pub derive: Vec<String> => SHAPING.flag("NAME = SQL", DERIVATION),

        /// Discard the batch rows that match, before they compete; in a dedupe, the stored rows.
        pub drop_when: Option<String> => SHAPING.flag("SQL", TEXT),

        /// A winner that matches this SQL predicate deletes its key.
        pub delete_when: Option<String> => SHAPING.flag("SQL", TEXT),

        /// The batch may lack columns: an update keeps their stored values, an insert gets NULL.
        pub partial: bool => SHAPING.switch(),
    }
}

impl Sql {
    /// A dedupe under this rule, until it is given a staging table.
    pub fn new(dialect: Dialect, rule: Rule) -> Self {
        Self {
            dialect,
            rule,
            name: None,
            staging: None,
            staging_schema: None,
            dedupe: false,
            derive: Vec::new(),
            drop_when: None,
            delete_when: None,
            partial: false,
        }
    }
}
