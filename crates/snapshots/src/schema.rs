//! The table's columns over time, with the ids by which Iceberg knows them.

use serde::{Deserialize, Serialize};

use crate::types::{Column, Type};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub id: u32,
    /// The data columns, then the partition columns.
    pub columns: Vec<Column>,
}

/// Every column that the table has had. A name keeps its id, since files have only names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KnownColumns {
    pub columns: Vec<Column>,
    pub last_id: i32,
}

/// The most that has happened to any column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retyping {
    None,
    /// As Iceberg allows, so that earlier snapshots can be read beside later ones.
    Promoted,
    Replaced,
}

impl KnownColumns {
    /// Gives these columns their ids, and learns of those that are new or of another type.
    pub fn identify(&mut self, columns: &mut [Column]) -> Retyping {
        identify(&mut self.columns, columns, &mut self.last_id)
    }
}

fn identify(known: &mut Vec<Column>, columns: &mut [Column], last_id: &mut i32) -> Retyping {
    let mut retyping = Retyping::None;
    for column in columns {
        let Some(before) = known.iter_mut().find(|known| known.name == column.name) else {
            number_afresh(column, last_id);
            known.push(column.clone());
            continue;
        };
        column.id = before.id;
        if let Some((known_parts, parts)) = before.kind.parts_of_both(&mut column.kind) {
            retyping = retyping.max(identify(known_parts, parts, last_id));
        } else if before.kind.is_read_as(&column.kind) {
            if before.kind != column.kind {
                retyping = retyping.max(Retyping::Promoted);
            }
            before.clone_from(column);
        } else {
            retyping = Retyping::Replaced;
            number_afresh(column, last_id);
            before.clone_from(column);
        }
    }
    retyping
}

fn number_afresh(column: &mut Column, last_id: &mut i32) {
    *last_id += 1;
    column.id = *last_id;
    if let Type::Struct(parts) | Type::List(parts) | Type::Map(parts) = &mut column.kind {
        for part in parts {
            number_afresh(part, last_id);
        }
    }
}
