//! The bucket layout in a description, which has one property for each option that gives it.

use keepone_base::{Error, Result};
use keepone_options::syntax::column_list;
use keepone_options::{BucketLayout, Bucketing, SortColumn};

use super::Description;
use super::given::Contradiction;
use crate::options::TableOptions;

/// The six digits in the names of Hive's files number no more.
const MOST_BUCKETS: u32 = 1_000_000;

impl Description {
    /// `None` for a table without buckets.
    pub fn bucket_layout(&self) -> Option<BucketLayout> {
        Some(BucketLayout {
            columns: self.bucket_by.clone()?,
            count: self.buckets?,
            bucketing: self.bucketing?,
            sorted_by: self.sorted_by.clone().unwrap_or_default(),
        })
    }

    pub fn is_bucketed(&self) -> bool {
        self.buckets.is_some()
    }

    /// What to do about files that do not fit the layout.
    pub fn advice_on_buckets(&self) -> &'static str {
        if self.is_from_catalog() {
            return "rewrite the partition with INSERT OVERWRITE";
        }
        "check --bucket-by, --buckets, --bucketing and --sorted-by against SHOW CREATE TABLE"
    }

    pub(super) fn set_bucket_layout(&mut self, layout: BucketLayout) {
        self.bucket_by = Some(layout.columns);
        self.buckets = Some(layout.count);
        self.bucketing = Some(layout.bucketing);
        self.sorted_by = Some(layout.sorted_by).filter(|terms| !terms.is_empty());
    }

    /// Takes the options that describe buckets. Gives those that differ from what was known.
    pub(super) fn take_buckets(&mut self, options: &TableOptions) -> Vec<Contradiction> {
        let known = self.spell_buckets();
        if !options.bucket_by.is_empty() {
            self.bucket_by = Some(options.bucket_by.clone());
        }
        self.buckets = options.buckets.or(self.buckets);
        self.bucketing = options.bucketing.or(self.bucketing);
        if !options.sorted_by.is_empty() {
            let terms = options.sorted_by.iter();
            self.sorted_by = Some(terms.map(|term| SortColumn::parse(term)).collect());
        }

        let mut contradictions = Vec::new();
        for ((option, known), (_, now)) in known.into_iter().zip(self.spell_buckets()) {
            if let (Some(known), Some(given)) = (known, now)
                && known.to_lowercase() != given.to_lowercase()
            {
                contradictions.push(Contradiction {
                    option,
                    given,
                    remembered: Some(known),
                });
            }
        }
        contradictions
    }

    /// Each option, with its value as a user would give it.
    fn spell_buckets(&self) -> [(&'static str, Option<String>); 4] {
        let spell_terms = |terms: &Vec<SortColumn>| {
            column_list(&Vec::from_iter(terms.iter().map(SortColumn::to_string)))
        };
        [
            ("--bucket-by", self.bucket_by.as_deref().map(column_list)),
            ("--buckets", self.buckets.map(|count| count.to_string())),
            ("--bucketing", self.bucketing.map(|name| name.to_string())),
            ("--sorted-by", self.sorted_by.as_ref().map(spell_terms)),
        ]
    }

    /// Refuses a layout of which a part is missing, or which no engine has.
    pub(super) fn check_buckets(&self) -> Result<()> {
        if self
            .spell_buckets()
            .iter()
            .all(|(_, value)| value.is_none())
        {
            return Ok(());
        }
        let Some(layout) = self.bucket_layout() else {
            return Err(Error::refused(
                "a bucketed table needs --bucket-by, --buckets and --bucketing together, \
                 as in: --bucket-by id --buckets 32 --bucketing spark",
            ));
        };
        if !(1..=MOST_BUCKETS).contains(&layout.count) {
            return Err(Error::refused(format_args!(
                "--buckets: a table has from 1 to {MOST_BUCKETS} buckets, not {}",
                layout.count
            )));
        }
        let has_descending = layout.sorted_by.iter().any(|term| term.descending);
        if layout.bucketing == Bucketing::Spark && has_descending {
            return Err(Error::refused(
                "--sorted-by: Spark sorts its buckets only in ascending order; leave out desc",
            ));
        }
        Ok(())
    }
}
