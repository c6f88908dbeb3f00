use std::time::Duration;

use crate::declaration::{Command, Section};
use crate::merge::Merge;
use crate::rule::Rule;
use crate::syntax::{Period, TextAs};

const LANDING: Section = Section {
    heading: "Which files to take",
    commands: &[Command::Ingest],
    can_be_pinned: false,
};

crate::options! {
    /// The options of `Table::ingest`.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct Ingest {
        /// Where the files land: a path or a URL. Folders below it count too.
        pub folder: String,

        /// The rule, and how the files are merged. Its batches do not count.
        pub merge: Merge,

        /// Leave files that were written less than this long ago. The default is 1m, and `0s` takes all.
        pub min_age: Option<Duration> => LANDING.flag("TIME", Period),

        /// Take only files whose name matches, as `'*.json'`, or with a `/` their path in the folder;
        /// repeatable.
        pub pattern: Vec<String> => LANDING.flag("GLOB", TextAs("Names")),

        /// Look again after each pause of this length, as `30s`, until a signal comes.
        pub watch: Option<Duration> => LANDING.flag("TIME", Period).excluding("dry_run"),
    }
}

impl Ingest {
    /// The default of `min_age`.
    pub const MIN_AGE: Duration = Duration::from_secs(60);

    /// Merges the new files of this folder under this rule.
    pub fn new(rule: Rule, folder: impl Into<String>) -> Self {
        let mut merge = Merge::blank();
        merge.rule = rule;
        Self {
            folder: folder.into(),
            merge,
            min_age: None,
            pattern: Vec::new(),
            watch: None,
        }
    }
}
