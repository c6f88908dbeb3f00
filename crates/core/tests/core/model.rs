//! What the commands mean, on a plain list of rows.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use keepone_core::{Keep, NullKeys, RowFates, Rule};

use crate::lake::Row;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Id,
    IdAndPartition,
    WholeRow,
}

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub key: Key,
    /// The direction in which `at` wins.
    pub order: Option<Ordering>,
    pub keep: Keep,
    pub null_keys: NullKeys,
}

#[derive(Clone, Debug)]
pub struct BatchRow {
    pub row: Row,
    pub deletes: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Shaping {
    pub dedupe: bool,
    pub drops: bool,
    pub lacks_note: bool,
    pub lacks_partition: bool,
    pub deletes_missing: bool,
}

pub const DROP_WHEN: &str = "at = 0";

pub fn is_dropped(row: &Row) -> bool {
    row.at == Some(0)
}

/// Whether a row of a delete's list names the stored `row`. One that has no value but its
/// partition's names nothing.
pub fn is_listed(row: &Row, listed: &Row, on: &[&str]) -> bool {
    let value = |row: &Row, column: &str| match column {
        "id" => row.id.map(|id| id.to_string()),
        "at" => row.at.map(|at| at.to_string()),
        "note" => row.note.clone(),
        _ => row.p.clone(),
    };
    on.iter()
        .any(|&column| column != "p" && value(listed, column).is_some())
        && on
            .iter()
            .all(|column| value(row, column) == value(listed, column))
}

impl Model {
    pub fn rule(&self) -> Rule {
        let rule = match self.key {
            Key::Id => Rule::key(["id"]),
            Key::IdAndPartition => Rule::key(["P", "id"]),
            Key::WholeRow => Rule::whole_row(),
        };
        let rule = match self.order {
            Some(Ordering::Greater) => rule.latest_by(["at"]),
            Some(_) => rule.earliest_by(["at"]),
            None => rule,
        };
        rule.keep(self.keep).null_keys(self.null_keys)
    }

    pub fn lacks_key(&self, row: &Row) -> bool {
        self.key != Key::WholeRow && row.id.is_none()
    }

    /// `number` sets apart rows that keep their NULL key.
    fn key_of(&self, row: &Row, number: usize) -> (Row, usize) {
        let key = match self.key {
            Key::Id => Row {
                at: None,
                note: None,
                p: None,
                ..*row
            },
            Key::IdAndPartition => Row {
                at: None,
                note: None,
                ..row.clone()
            },
            Key::WholeRow => row.clone(),
        };
        (
            key,
            if self.lacks_key(row) && self.null_keys == NullKeys::Keep {
                number + 1
            } else {
                0
            },
        )
    }

    fn later_wins(&self, earlier: &Row, later: &Row) -> bool {
        match (self.order, earlier.at, later.at) {
            (Some(direction), Some(old), Some(new)) if old != new => new.cmp(&old) == direction,
            (Some(_), old, new) if old != new => old.is_none(),
            _ => self.keep == Keep::Last,
        }
    }

    fn winner<'a, T>(&self, rows: &'a [T], row: fn(&T) -> &Row) -> Option<&'a T> {
        rows.iter().reduce(|best, next| {
            if self.later_wins(row(best), row(next)) {
                next
            } else {
                best
            }
        })
    }

    /// Whether a delete among one key's rows loses only because it has no order value.
    fn delete_loses_by_null(&self, entries: &[BatchRow], old: Option<&Row>) -> bool {
        let loses = |entry: &BatchRow, rival: &Row| {
            self.order.is_some() && entry.deletes && entry.row.at.is_none() && rival.at.is_some()
        };
        let mut best = &entries[0];
        for next in &entries[1..] {
            if loses(best, &next.row) || loses(next, &best.row) {
                return true;
            }
            if self.later_wins(&best.row, &next.row) {
                best = next;
            }
        }
        old.is_some_and(|old| loses(best, old))
    }

    /// Each key's rows, in their order.
    pub fn groups(&self, rows: &[Row]) -> BTreeMap<(Row, usize), Vec<Row>> {
        let mut groups = BTreeMap::<_, Vec<Row>>::new();
        rows.iter().enumerate().for_each(|(number, row)| {
            groups
                .entry(self.key_of(row, number))
                .or_default()
                .push(row.clone())
        });
        groups
    }

    /// `None` is a refusal.
    pub fn dedupe(&self, stored: &[Row], drops: bool) -> Option<Vec<Row>> {
        let live: Vec<Row> = stored
            .iter()
            .filter(|row| !(drops && is_dropped(row)))
            .cloned()
            .collect();
        let winners = self
            .groups(&live)
            .values()
            .map(|rows| self.winner(rows, |row| row).unwrap().clone())
            .collect();
        (self.null_keys != NullKeys::Refuse || !live.iter().any(|row| self.lacks_key(row)))
            .then_some(winners)
    }

    /// `None` is a refusal.
    pub fn merge(
        &self,
        stored: &[Row],
        batch: &[BatchRow],
        shaping: Shaping,
    ) -> Option<(Vec<Row>, RowFates)> {
        let (mut fates, mut result, mut contests) = (
            RowFates::default(),
            Vec::new(),
            BTreeMap::<_, Vec<BatchRow>>::new(),
        );
        for (number, entry) in batch.iter().enumerate() {
            match shaping.drops && is_dropped(&entry.row) {
                true => fates.dropped += 1,
                false => contests
                    .entry(self.key_of(&entry.row, stored.len() + number))
                    .or_default()
                    .push(entry.clone()),
            }
        }
        let live: Vec<Row> = contests
            .values()
            .flatten()
            .map(|entry| entry.row.clone())
            .collect();
        if shaping.deletes_missing && live.is_empty() {
            return None;
        }
        let cleaned = |row: &Row| {
            shaping.dedupe
                && !shaping.deletes_missing
                && live
                    .iter()
                    .any(|other| self.key == Key::Id || other.p == row.p)
        };
        if self.null_keys == NullKeys::Refuse
            && live
                .iter()
                .chain(stored.iter().filter(|row| cleaned(row)))
                .any(|row| self.lacks_key(row))
        {
            return None;
        }
        let mut groups = self.groups(stored);
        for (key, entries) in &contests {
            let copies = groups.remove(key).unwrap_or_default();
            let (old, new) = (
                self.winner(&copies, |row| row),
                self.winner(entries, |entry| &entry.row).unwrap(),
            );
            fates.superseded += entries.len() as u64 - 1;
            fates.duplicates_removed += copies.len().saturating_sub(1) as u64;
            let (fate, row) = match old {
                Some(old) if !self.later_wins(old, &new.row) => {
                    fates.stale += 1;
                    fates.deletes_ignored += u64::from(new.deletes);
                    (&mut fates.unchanged, Some(old.clone()))
                }
                Some(_) if new.deletes => (&mut fates.deleted, None),
                None if entries.iter().all(|entry| entry.deletes)
                    && self.key != Key::Id
                    && new.row.p.is_none() =>
                {
                    return None;
                }
                None if new.deletes => {
                    fates.deletes_ignored += 1;
                    (&mut fates.unchanged, None)
                }
                None => (&mut fates.inserted, Some(new.row.clone())),
                Some(old) => {
                    let note = if shaping.lacks_note { old } else { &new.row }.note.clone();
                    let row = Row {
                        note,
                        p: if shaping.lacks_partition {
                            old
                        } else {
                            &new.row
                        }
                        .p
                        .clone(),
                        ..new.row
                    };
                    (
                        if row == *old {
                            &mut fates.unchanged
                        } else {
                            &mut fates.updated
                        },
                        Some(row),
                    )
                }
            };
            *fate += 1;
            if row.is_some() && self.delete_loses_by_null(entries, old) {
                return None;
            }
            result.extend(row);
        }
        for mut copies in groups.into_values() {
            if shaping.deletes_missing {
                fates.missing_deleted += copies.len() as u64;
                continue;
            }
            if cleaned(&copies[0]) {
                fates.duplicates_removed += copies.len() as u64 - 1;
                copies = Vec::from_iter(self.winner(&copies, |row| row).cloned());
            }
            result.extend(copies);
        }
        let deletes_all = shaping.deletes_missing && result.is_empty() && !stored.is_empty();
        (!deletes_all).then_some((result, fates))
    }
}
