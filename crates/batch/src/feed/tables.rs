//! Which of the source's tables a feed's records are of.

use keepone_base::Error;
use keepone_values::{quoted, same_name};

use super::scanner::name_of;

/// A table's name, from its database down to the table itself, as far as the feed gives it.
#[derive(Clone, PartialEq)]
pub struct TableName(pub Vec<String>);

impl TableName {
    /// From the parts as a record has them.
    pub fn of_record(parts: [&str; 3]) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        Self(
            parts
                .map(|part| name_of(part).unwrap_or(part.to_owned()))
                .collect(),
        )
    }

    /// Whether `--feed-table` picks it, as `orders`, `public.orders` or `shop.public.orders`.
    pub fn is_picked_by(&self, wanted: Option<&str>) -> bool {
        let is_named =
            |wanted| (0..self.0.len()).any(|from| same_name(&self.0[from..].join("."), wanted));
        wanted.is_none_or(is_named)
    }

    /// The refusal of a batch that has records of both.
    pub fn beside(&self, other: &Self) -> Error {
        Error::refused(format_args!(
            "the feed has changes of several tables, such as {} and {}: pick one with --feed-table",
            quoted(&self.0.join(".")),
            quoted(&other.0.join(".")),
        ))
        .stopping_run()
    }
}

/// Judges the table of one record after another. Most are of the same as the one before.
pub struct TableFilter<'o> {
    wanted: Option<&'o str>,
    last: Option<([String; 3], bool)>,
    /// The one table whose records are taken.
    pub taken: Option<TableName>,
}

impl<'o> TableFilter<'o> {
    pub fn new(wanted: Option<&'o str>, taken: Option<TableName>) -> Self {
        Self {
            wanted,
            last: None,
            taken,
        }
    }

    pub fn takes(&mut self, table: [&str; 3]) -> Result<bool, Error> {
        if let Some((last, is_taken)) = &self.last
            && *last == table
        {
            return Ok(*is_taken);
        }
        let name = TableName::of_record(table);
        if name.0.is_empty() && self.wanted.is_some() {
            let reason =
                "the record names no table, so --feed-table cannot pick it: leave that out";
            return Err(Error::refused(reason).stopping_run());
        }
        let is_taken = name.is_picked_by(self.wanted);
        if is_taken {
            require_one(&mut self.taken, Some(&name))?;
        }
        self.last = Some((table.map(str::to_owned), is_taken));
        Ok(is_taken)
    }
}

/// Notes the first table in `taken`, and refuses any other.
pub fn require_one(taken: &mut Option<TableName>, found: Option<&TableName>) -> Result<(), Error> {
    let Some(found) = found.filter(|found| !found.0.is_empty()) else {
        return Ok(());
    };
    match taken.get_or_insert_with(|| found.clone()) {
        first if first == found => Ok(()),
        first => Err(first.beside(found)),
    }
}
