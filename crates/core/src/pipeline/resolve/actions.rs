//! Actions on rows, and the buffers in which they wait for the write step.

use hashbrown::HashMap;
use keepone_base::Result;
use keepone_runtime::{RecordBuffer, Runtime, ThreadBuffer};
use keepone_table::{BlockId, PartitionId, Position};

use super::recipe::{Part, Recipe};
use crate::pipeline::scan::RowDrops;
use crate::remembered::NewEntries;

/// One thing to do to one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// This stored row leaves its file.
    Drop(Position),
    /// This row's values go somewhere. It is a batch row or, with no batch, a stored one.
    Send(Position, Route),
    /// In a merge, this stored row's values are a part of another row.
    Lend(Position, Part),
    /// A row is put together at this anchor.
    Assemble(Position, Box<Recipe>),
}

/// Where a winner's values go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Into the place of a stored row, which they may turn out to equal.
    Replace {
        stored: Position,
        may_be_equal: bool,
    },
    /// Into a new file of a partition.
    Insert { partition: PartitionId },
    /// To where a row is put together from several.
    Assemble(Part),
}

/// A route and its row as a record in a buffer. The first three numbers are the destination: its kind,
/// and its block or partition.
pub type RouteRecord = [u32; 6];

const REPLACE: u32 = 0;
const ASSEMBLE: u32 = 1;
const INSERT: u32 = 2;

/// The rows of one chunk or block that have one destination, each with its route. They ascend,
/// unless they are parts.
#[derive(Default)]
pub struct RoutedRows {
    pub rows: Vec<u32>,
    pub routes: Vec<Route>,
}

impl Route {
    /// `row` is the winner's, in its own chunk or block.
    pub fn to_record(self, row: u32) -> RouteRecord {
        let to_stored = |kind, stored: Position, detail| {
            let [file, block, stored_row] = stored.to_numbers();
            [kind, file, block, row, stored_row, detail]
        };
        match self {
            Self::Replace {
                stored,
                may_be_equal,
            } => to_stored(REPLACE, stored, may_be_equal.into()),
            Self::Assemble(part) => to_stored(ASSEMBLE, part.anchor, part.number),
            Self::Insert { partition } => [INSERT, partition.0, 0, row, 0, 0],
        }
    }

    /// The winner's row, and its route.
    pub fn from_record(&[kind, file, block, row, stored_row, detail]: &RouteRecord) -> (u32, Self) {
        let stored = Position::from_numbers([file, block, stored_row]);
        let route = match kind {
            REPLACE => Self::Replace {
                stored,
                may_be_equal: detail != 0,
            },
            ASSEMBLE => Self::Assemble(Part {
                anchor: stored,
                number: detail,
            }),
            _ => Self::Insert {
                partition: PartitionId(file),
            },
        };
        (row, route)
    }

    /// Takes the routes of one chunk or block out of their buffer, and groups them by destination.
    pub fn take_all(routes: &RecordBuffer<BlockId, u32>, id: BlockId) -> Result<Vec<RoutedRows>> {
        let records: Vec<RouteRecord> = routes.take(id).into_vec()?;
        let row_of = |record: &RouteRecord| record[3] as usize;

        // A row may be a part of several others.
        let is_part = |record: &RouteRecord| record[0] == ASSEMBLE;

        // A table by row sorts them.
        let rows = records.iter().map(row_of).max().map_or(0, |last| last + 1);
        let mut by_row = vec![None; rows];
        for record in records.iter().filter(|record| !is_part(record)) {
            let earlier = by_row[row_of(record)].replace(record);
            assert!(earlier.is_none(), "a row is sent to one place at most");
        }

        let mut by_destination = HashMap::<[u32; 3], RoutedRows>::new();
        let parts = records.iter().filter(|record| is_part(record));
        for record in by_row.into_iter().flatten().chain(parts) {
            let (row, route) = Self::from_record(record);
            let routed = by_destination
                .entry([record[0], record[1], record[2]])
                .or_default();
            routed.rows.push(row);
            routed.routes.push(route);
        }
        Ok(by_destination.into_values().collect())
    }
}

/// The actions of a run, by the block or chunk of the row that each concerns.
pub struct RowActions<'r> {
    pub drops: RowDrops<'r>,
    /// [`RouteRecord`]s.
    pub routes: RecordBuffer<'r, BlockId, u32>,
    /// The [`RouteRecord`]s of stored rows that are parts.
    pub lent: RecordBuffer<'r, BlockId, u32>,
    /// [`Recipe`]s, by the block of their anchor.
    pub recipes: RecordBuffer<'r, BlockId, u32>,
    /// What the table is to remember.
    pub facts: NewEntries<'r>,
    /// Every stored row of a key that has several, where a later step will look at them.
    pub copies: RecordBuffer<'r, BlockId, u32>,
}

impl<'r> RowActions<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        Self {
            drops: RecordBuffer::new(runtime),
            routes: RecordBuffer::new(runtime),
            lent: RecordBuffer::new(runtime),
            recipes: RecordBuffer::new(runtime),
            facts: NewEntries::new(runtime),
            copies: RecordBuffer::new(runtime),
        }
    }
}

/// Puts one thread's actions into their buffers.
pub struct ActionWriter<'a> {
    drops: ThreadBuffer<'a, BlockId, u32>,
    routes: ThreadBuffer<'a, BlockId, u32>,
    lent: ThreadBuffer<'a, BlockId, u32>,
    recipes: ThreadBuffer<'a, BlockId, u32>,
    /// Kept so that a recipe's record needs no allocation.
    record: Vec<u32>,
}

impl<'a> ActionWriter<'a> {
    pub fn new(actions: &'a RowActions<'a>) -> Self {
        Self {
            drops: ThreadBuffer::new(&actions.drops),
            routes: ThreadBuffer::new(&actions.routes),
            lent: ThreadBuffer::new(&actions.lent),
            recipes: ThreadBuffer::new(&actions.recipes),
            record: Vec::new(),
        }
    }

    pub fn write(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Drop(stored) => self.drops.push(stored.block, [stored.row]),
            Action::Send(from, route) => self.routes.push(from.block, route.to_record(from.row)),
            Action::Lend(from, part) => {
                let record = Route::Assemble(part).to_record(from.row);
                self.lent.push(from.block, record)
            }
            Action::Assemble(anchor, recipe) => {
                self.record.clear();
                recipe.write(anchor.row, &mut self.record);
                self.recipes.push(anchor.block, &self.record)
            }
        }
    }

    /// It must be called after the last action.
    pub fn flush(&mut self) -> Result<()> {
        self.drops.flush()?;
        self.routes.flush()?;
        self.lent.flush()?;
        self.recipes.flush()
    }
}
