//! What a candidate carries, besides its key and order values, where keys are replayed.

use keepone_batch::Change;

use super::column_set::ColumnSet;
use crate::packing::{put_bytes, take_bytes};
use crate::remembered::Digest;

const CHANGES: [Change; 4] = [
    Change::Whole,
    Change::Partial,
    Change::KeyChange,
    Change::Delete,
];

#[derive(Clone, Copy)]
pub struct Details<'a> {
    pub change: Change,
    /// Under which its key's facts are remembered. A stored row may leave that to the batch's rows.
    pub key: Option<Digest>,
    /// The columns that a batch row lacks.
    pub absent: ColumnSet<'a>,
    /// Under `--scd2`, where a stored version ends, as an order value. Empty if it does not.
    pub end: &'a [u8],
    /// Under `--scd2`, digests of the row's other values.
    pub content: &'a [u8],
}

impl<'a> Details<'a> {
    /// Of a row about which there is nothing to say.
    pub const NONE: Self = Self {
        change: Change::Whole,
        key: None,
        absent: ColumnSet(&[]),
        end: &[],
        content: &[],
    };

    pub fn write(&self, out: &mut Vec<u8>) {
        let change = CHANGES.iter().position(|change| *change == self.change);
        out.push(change.expect("every change is listed") as u8);
        put_bytes(out, self.key.as_ref().map_or(&[], |key| key));
        put_bytes(out, self.absent.0);
        put_bytes(out, self.end);
        out.extend_from_slice(self.content);
    }

    /// From what [`Self::write`] gave, or from no bytes.
    pub fn read(mut bytes: &'a [u8]) -> Self {
        let Some(&change) = bytes.split_off_first() else {
            return Self::NONE;
        };
        let mut next = || take_bytes(&mut bytes).expect("this run wrote them");
        Self {
            change: CHANGES[usize::from(change)],
            key: next().try_into().ok(),
            absent: ColumnSet(next()),
            end: next(),
            content: bytes,
        }
    }
}
