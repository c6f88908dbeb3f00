//! The partitions that a run meets, by number, and the `--partitions` predicate over them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use keepone_base::{Error, Result};

use super::columns::{position, same_name};
use super::ids::{Partition, PartitionId, ScopeId};
use super::open::OpenTable;
use super::partition_tree::{Node, PartitionTree};
use super::partition_value::{Values, to_array};
use super::window::PartitionWindow;
use keepone_base::lock;
use keepone_options::expression::{Bound, Expression, parse_option};
use keepone_options::{Rule, Window};
use keepone_runtime::rows::with_schema;

pub struct Partitions<'t> {
    pub tree: PartitionTree<'t>,
    /// The depths of the key's partition columns.
    key_levels: Vec<usize>,
    /// `--partitions`, and the depths of the columns that it names.
    selection: Option<(Bound, Vec<usize>)>,
    /// Conditions of a delete that name only partition columns, each with their depths.
    conditions: Vec<(Bound, Vec<usize>)>,
    numbered: Mutex<Numbered>,
    /// The scopes that a batch has confined the run to.
    reached: OnceLock<HashSet<Values>>,
    /// `--window`.
    window: OnceLock<PartitionWindow>,
    /// Set once the run has listed the partitions outside `--partitions` too.
    lists_unselected: OnceLock<()>,
    /// For each scope, the buckets that the batch has keys in, where a key decides its bucket.
    reached_buckets: Mutex<HashMap<ScopeId, HashSet<u32>>>,
}

#[derive(Default)]
struct Numbered {
    values: Vec<Values>,
    partitions: HashMap<Values, Partition>,
    scopes: HashMap<Values, ScopeId>,
}

/// The table's partition columns where no batch gives a type to the undeclared ones.
pub fn untyped_as_text(columns: &[FieldRef]) -> Vec<FieldRef> {
    let typed = |column: &FieldRef| match column.data_type() {
        DataType::Null | DataType::Binary => {
            Arc::new(Field::new(column.name(), DataType::Utf8, true))
        }
        _ => column.clone(),
    };
    columns.iter().map(typed).collect()
}

/// The depths of the key's partition columns.
pub fn key_levels(rule: &Rule, partition_columns: &[FieldRef]) -> Vec<usize> {
    let in_key = |column: &FieldRef| {
        rule.key_columns()
            .is_none_or(|key| key.iter().any(|name| same_name(name, column.name())))
    };
    (0..partition_columns.len())
        .filter(|&level| in_key(&partition_columns[level]))
        .collect()
}

impl<'t> Partitions<'t> {
    pub fn new(
        table: &'t OpenTable<'t>,
        columns: &[FieldRef],
        key_levels: Vec<usize>,
    ) -> Result<Self> {
        if let Some(nested) = columns.iter().find(|column| column.data_type().is_nested()) {
            return Err(Error::refused(format_args!(
                "column {} is nested, so it cannot name a partition",
                nested.name()
            )));
        }
        let mut selection = None;
        if let Some(expression) = parse_option("--partitions", table.options.partitions.as_ref())? {
            let expression = expression.in_zone(table.time_zone());
            // Against all partition columns first, so that a wrong name is refused with the nearest of them.
            expression.bind_predicate(&Schema::new(columns.to_vec()))?;
            let levels: Vec<usize> = expression
                .columns()
                .iter()
                .filter_map(|name| position(columns, name))
                .collect();
            let named: Vec<FieldRef> = levels.iter().map(|&level| columns[level].clone()).collect();
            selection = Some((expression.bind_predicate(&Schema::new(named))?, levels));
        }
        Ok(Self {
            tree: PartitionTree::new(table, columns.to_vec()),
            key_levels,
            selection,
            conditions: Vec::new(),
            numbered: Mutex::default(),
            reached: OnceLock::new(),
            window: OnceLock::new(),
            lists_unselected: OnceLock::new(),
            reached_buckets: Mutex::default(),
        })
    }

    /// Leaves out the partitions in which no row can match this predicate on any columns.
    pub fn narrow_by(&mut self, predicate: &Expression) -> Result<()> {
        let columns = &self.tree.columns;
        for condition in predicate.conjuncts()? {
            let levels = condition
                .columns()
                .iter()
                .map(|name| position(columns, name));
            let Some(levels) = levels.collect::<Option<Vec<usize>>>() else {
                continue;
            };
            let named: Vec<FieldRef> = levels.iter().map(|&level| columns[level].clone()).collect();
            match condition.bind_predicate(&Schema::new(named)) {
                Ok(bound) => self.conditions.push((bound, levels)),
                Err(error) => tracing::debug!(%error, "a condition rules no partition out"),
            }
        }
        Ok(())
    }

    /// False only if a condition of [`Self::narrow_by`] whose deepest column is at `depth` rules the
    /// partition out. One that fails may be guarded by another, so the rows decide.
    fn may_match(&self, values: &Values, depth: usize) -> bool {
        let mut due = self
            .conditions
            .iter()
            .filter(|(_, levels)| levels.iter().max() == Some(&depth));
        due.all(|(condition, levels)| {
            self.test(condition, levels, &[values])
                .map_or(true, |holds| holds[0])
        })
    }

    /// Notes buckets that the batch has keys in.
    pub fn reach_buckets(&self, buckets: impl IntoIterator<Item = (ScopeId, u32)>) {
        let mut reached = lock(&self.reached_buckets);
        for (scope, bucket) in buckets {
            reached.entry(scope).or_default().insert(bucket);
        }
    }

    /// Whether a key of the batch may be in this bucket. Where none was noted, it may be in any.
    pub fn reaches_bucket(&self, scope: ScopeId, bucket: u32) -> bool {
        let reached = lock(&self.reached_buckets);
        reached
            .get(&scope)
            .is_none_or(|buckets| buckets.contains(&bucket))
    }

    /// From now on, only partitions near those given to [`Self::centre_window`] are searched for keys.
    pub fn confine_to(&self, window: &Window) -> Result<()> {
        let window = PartitionWindow::new(window, &self.tree.columns)?;
        self.window.get_or_init(|| window);
        Ok(())
    }

    /// Takes in a partition of the batch, whose row may have left some levels open.
    pub fn centre_window(
        &self,
        values: &Values,
        is_left_open: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let Some(window) = self.window.get() else {
            return Ok(());
        };
        if !is_left_open(window.level) {
            return window.centre_on(values[window.level].as_deref());
        }
        window.open_fully();
        self.tree.table.runtime.warn(format!(
            "a row of the batch has no {}, so every partition was searched despite --window",
            self.tree.columns[window.level].name()
        ));
        Ok(())
    }

    /// `values` may stop above the window's level.
    fn is_in_window(&self, values: &Values) -> bool {
        let holds =
            |window: &PartitionWindow| Some(window.holds(values.get(window.level)?.as_deref()));
        self.window.get().and_then(holds).unwrap_or(true)
    }

    /// The partition with these values, which gets the next id if it is new to the run.
    pub fn number(&self, values: &Values) -> Partition {
        let numbered = &mut *lock(&self.numbered);
        if let Some(partition) = numbered.partitions.get(values) {
            return *partition;
        }
        let next_scope = ScopeId(numbered.scopes.len() as u32);
        let scope = *numbered
            .scopes
            .entry(self.key_values(values))
            .or_insert(next_scope);
        let partition = Partition {
            id: PartitionId(numbered.values.len() as u32),
            scope,
        };
        numbered.values.push(values.clone());
        numbered.partitions.insert(values.clone(), partition);
        partition
    }

    pub fn values(&self, partition: PartitionId) -> Values {
        lock(&self.numbered).values[partition.0 as usize].clone()
    }

    /// Numbered in this order, they get the same numbers again.
    pub fn all_values(&self) -> Vec<Values> {
        lock(&self.numbered).values.clone()
    }

    /// How many have been numbered.
    pub fn scopes(&self) -> usize {
        lock(&self.numbered).scopes.len()
    }

    pub fn is_key_level(&self, level: usize) -> bool {
        self.key_levels.contains(&level)
    }

    /// The values of the key's partition columns, as far down as `values` goes.
    fn key_values(&self, values: &Values) -> Values {
        self.key_levels
            .iter()
            .filter_map(|&level| values.get(level).cloned())
            .collect()
    }

    /// A partition column of the key that is NULL in this partition.
    pub fn null_key_column(&self, partition: PartitionId) -> Option<&str> {
        let values = self.values(partition);
        self.key_levels
            .iter()
            .find(|&&level| values[level].is_none())
            .map(|&level| self.tree.columns[level].name().as_str())
    }

    /// Whether `--partitions` names a column at a depth for which `unknown` holds.
    pub fn selection_needs(&self, unknown: impl Fn(usize) -> bool) -> bool {
        self.selection
            .as_ref()
            .is_some_and(|(_, levels)| levels.iter().any(|&level| unknown(level)))
    }

    fn selected(&self, partitions: &[&Values]) -> Result<Vec<bool>> {
        let Some((predicate, levels)) = &self.selection else {
            return Ok(vec![true; partitions.len()]);
        };
        self.test(predicate, levels, partitions)
    }

    /// `predicate` is bound to the partition columns at `levels`.
    fn test(
        &self,
        predicate: &Bound,
        levels: &[usize],
        partitions: &[&Values],
    ) -> Result<Vec<bool>> {
        let columns: Vec<FieldRef> = levels
            .iter()
            .map(|&level| self.tree.columns[level].clone())
            .collect();
        let array = |(&level, column): (&usize, &FieldRef)| {
            to_array(
                partitions.iter().map(|values| values[level].as_deref()),
                column,
                column.data_type(),
            )
        };
        let arrays = levels
            .iter()
            .zip(&columns)
            .map(array)
            .collect::<Result<_>>()?;
        let rows = with_schema(Arc::new(Schema::new(columns)), arrays, partitions.len())?;
        Ok(predicate
            .test(&rows)
            .map_err(|bad_value| Error::refused(bad_value.reason))?
            .iter()
            .collect())
    }

    pub fn require_selected(&self, values: &Values) -> Result<()> {
        if self.selected(&[values])?[0] {
            return Ok(());
        }
        let folder = self.tree.name_of(values)?.0;
        Err(Error::refused(format_args!(
            "the partition {folder} is outside --partitions; widen that, or use --drop-when"
        )))
    }

    /// The folders of every selected partition.
    pub fn all_folders(&self) -> Result<Vec<Node>> {
        self.walk(|_, _| {})
    }

    /// The folders of every partition, selected or not, for a change to the columns of all files.
    pub fn folders_of_whole_table(&self) -> Result<Vec<Node>> {
        self.lists_unselected.get_or_init(|| ());
        self.tree
            .place(self.tree.walk(self.tree.columns.len(), |_, _| Ok(()))?)
    }

    /// Whether the run has listed every partition, so that one which it did not find is gone.
    pub fn lists_whole_table(&self) -> bool {
        let reaches_all =
            |scopes: &HashSet<Values>| self.key_levels.is_empty() && !scopes.is_empty();
        let is_narrowed =
            self.selection.is_some() || !self.conditions.is_empty() || self.window.get().is_some();
        self.lists_unselected.get().is_some()
            || !is_narrowed && self.reached.get().is_none_or(reaches_all)
    }

    /// Whether a listed partition is within `--partitions` and `--window`.
    pub fn is_selected(&self, partition: PartitionId) -> Result<bool> {
        if !self.is_in_window(&self.values(partition)) {
            return Ok(false);
        }
        if self.lists_unselected.get().is_none() {
            return Ok(true);
        }
        Ok(self.selected(&[&self.values(partition)])?[0])
    }

    /// The folders of the selected partitions that share a scope with one that is already numbered.
    pub fn reachable_folders(&self) -> Result<Vec<Node>> {
        let scopes = self
            .reached
            .get_or_init(|| lock(&self.numbered).scopes.keys().cloned().collect());
        let prefixes: HashSet<&[Option<String>]> = scopes
            .iter()
            .flat_map(|scope| (0..=scope.len()).map(|length| &scope[..length]))
            .collect();
        if prefixes.is_empty() {
            return Ok(Vec::new());
        }
        self.walk(|nodes, _| {
            nodes.retain(|(_, values)| {
                prefixes.contains(&self.key_values(values)[..]) && self.is_in_window(values)
            })
        })
    }

    /// Whether this run would have read a file that another run has put in `folder`. In doubt, it would.
    pub fn admits(&self, folder: &str) -> Result<bool> {
        let values = self.tree.values_of(folder);
        // A registered partition's folder need not be named after it.
        let is_ours = self
            .tree
            .table
            .folders
            .registry
            .as_ref()
            .is_some_and(|registry| registry.has_handed_out(folder));
        let lists_all = self.lists_unselected.get().is_some();
        if is_ours || lists_all || values.len() < self.tree.columns.len() {
            return Ok(true);
        }
        let is_reached = self.reached.get().is_none_or(|scopes| {
            scopes.contains(&self.key_values(&values)) && self.is_in_window(&values)
        });
        Ok(is_reached && self.selected(&[&values])?[0])
    }

    fn walk(&self, prune: impl Fn(&mut Vec<Node>, usize)) -> Result<Vec<Node>> {
        let deepest_named = self
            .selection
            .as_ref()
            .and_then(|(_, levels)| levels.iter().max().copied());
        let named = self.tree.walk(self.tree.columns.len(), |nodes, depth| {
            prune(nodes, depth);
            nodes.retain(|(_, values)| self.may_match(values, depth));
            if deepest_named == Some(depth) {
                let mut selected = self
                    .selected(&nodes.iter().map(|(_, values)| values).collect::<Vec<_>>())?
                    .into_iter();
                nodes.retain(|_| selected.next() == Some(true));
            }
            Ok(())
        })?;
        self.tree.place(named)
    }
}
