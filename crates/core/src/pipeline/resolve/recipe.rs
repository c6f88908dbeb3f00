//! How a row is put together from several.
//!
//! The recipe and its parts all travel to one place, the *anchor*. That is the stored row which the
//! new one replaces or takes values from, so that those need not travel.

use keepone_table::{BlockId, ColumnId, PartitionId, Position};

/// Set in the file of an anchor that is no stored row. No table has so many files.
const NOT_STORED: u32 = 1 << 31;

/// The anchor of a row that has no stored one, from the position of its batch row.
pub fn new_anchor(mut batch_row: Position) -> Position {
    batch_row.block.file.0 |= NOT_STORED;
    batch_row
}

/// Whether anchors with this block are stored rows.
pub fn are_stored(anchors: BlockId) -> bool {
    anchors.file.0 & NOT_STORED == 0
}

/// What a row is to the recipe that it is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub anchor: Position,
    /// No other part for this anchor has it.
    pub number: u32,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ingredient {
    Null,
    /// The stored row at the anchor.
    Anchor,
    /// The part with this number. For a column that the batch does not have, the anchor stands in.
    Part(u32),
}

/// Where an assembled row goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Into the place of its anchor.
    InPlace { may_be_equal: bool },
    /// Into a new file.
    Partition(PartitionId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub destination: Destination,
    /// Gives all columns but the `others`.
    pub base: Ingredient,
    pub others: Vec<(ColumnId, Ingredient)>,
    /// Under `--scd2`, when the version starts, as an order value. Empty if `base` says so already.
    pub start: Vec<u8>,
    /// Under `--scd2`, when it ends. Empty if it does not.
    pub end: Vec<u8>,
}

impl Recipe {
    pub fn new(base: Ingredient, destination: Destination) -> Self {
        Self {
            destination,
            base,
            others: Vec::new(),
            start: Vec::new(),
            end: Vec::new(),
        }
    }

    pub fn ingredient_for(&self, column: ColumnId) -> Ingredient {
        let other = self.others.iter().find(|(other, _)| *other == column);
        other.map_or(self.base, |&(_, ingredient)| ingredient)
    }

    /// Appends it as a record for a buffer, with the row of its anchor.
    pub fn write(&self, anchor_row: u32, numbers: &mut Vec<u32>) {
        let destination = match self.destination {
            Destination::InPlace { may_be_equal } => may_be_equal.into(),
            Destination::Partition(partition) => partition.0 + 2,
        };
        let others = self.others.len() as u32;
        numbers.extend([anchor_row, destination, self.base.to_number(), others]);
        for &(column, ingredient) in &self.others {
            numbers.extend([column.0 as u32, ingredient.to_number()]);
        }
        for bytes in [&self.start, &self.end] {
            numbers.push(bytes.len() as u32);
            numbers.extend(bytes.iter().map(|&byte| u32::from(byte)));
        }
    }

    /// Takes a record off the front: the row of an anchor, and its recipe.
    pub fn take(numbers: &mut &[u32]) -> Option<(u32, Self)> {
        let &[anchor_row, destination, base, others] = numbers.split_off(..4)? else {
            return None;
        };
        let (others, _) = numbers.split_off(..2 * others as usize)?.as_chunks();
        let other = |&[column, from]: &[u32; 2]| (ColumnId(column as usize), Ingredient::of(from));
        let mut take_bytes = || {
            let length = *numbers.split_off_first()?;
            let bytes = numbers.split_off(..length as usize)?;
            Some(bytes.iter().map(|&byte| byte as u8).collect())
        };
        let recipe = Self {
            destination: match destination {
                0 | 1 => Destination::InPlace {
                    may_be_equal: destination == 1,
                },
                _ => Destination::Partition(PartitionId(destination - 2)),
            },
            base: Ingredient::of(base),
            others: others.iter().map(other).collect(),
            start: take_bytes()?,
            end: take_bytes()?,
        };
        Some((anchor_row, recipe))
    }
}

impl Ingredient {
    fn to_number(self) -> u32 {
        match self {
            Self::Null => 0,
            Self::Anchor => 1,
            Self::Part(number) => number + 2,
        }
    }

    fn of(number: u32) -> Self {
        match number {
            0 => Self::Null,
            1 => Self::Anchor,
            _ => Self::Part(number - 2),
        }
    }
}
