//! The records of wal2json's format version 2: `{action, lsn, schema, table, columns, identity}`.

use keepone_values::quoted;

use super::KeyColumn;
use super::position::{LogPlace, LogPosition};
use super::postgres::encoding_of;
use super::record::{Action, Fault, Parser, Record, SourceColumns, Value, as_text};
use super::scanner::{Scanned, Scanner, unquoted};

pub struct Wal2json {
    columns: SourceColumns,
}

impl Wal2json {
    pub fn new(key: &[KeyColumn]) -> Self {
        Self {
            columns: SourceColumns::new(key),
        }
    }

    /// Reads a list of `{name, type, value}`. The type is there unless `include-types` is off.
    fn read_row<'a>(&mut self, scanner: &mut Scanner<'a>) -> Scanned<Vec<Value<'a>>> {
        let mut values = Vec::with_capacity(16);
        let mut likely = 0;
        scanner.list(|scanner| {
            let (mut name, mut type_name, mut text) = (None, "", None);
            scanner.object(|scanner, key| {
                let value = scanner.value()?;
                match key {
                    "name" => name = Some(unquoted(value)),
                    "type" => type_name = unquoted(value),
                    "value" => text = Some(value),
                    _ => {}
                }
                Ok(())
            })?;
            let (Some(name), Some(_)) = (name, text) else {
                return Err("a column of the record lacks its name or its value".to_owned());
            };
            let column = match self.columns.find(likely, name, type_name) {
                Some(column) => column,
                None => self
                    .columns
                    .add(name, type_name, encoding_of(type_name).into())?,
            };
            likely = column + 1;
            values.push(Value { column, text });
            Ok(())
        })?;
        Ok(values)
    }
}

impl Parser for Wal2json {
    fn parse<'a>(&mut self, bytes: &'a [u8]) -> Result<(Option<Record<'a>>, usize), Fault> {
        let mut scanner = Scanner::new(as_text(bytes)?);
        let (mut action, mut lsn) = (None, None);
        let (mut new, mut old) = (Vec::new(), Vec::new());
        let mut table = [""; 3];
        let mut is_version_1 = false;
        let scanned = scanner.object(|scanner, key| {
            is_version_1 |= key == "change";
            match key {
                "action" => action = Some(unquoted(scanner.value()?)),
                "lsn" => lsn = Some(unquoted(scanner.value()?)),
                "schema" => table[1] = unquoted(scanner.value()?),
                "table" => table[2] = unquoted(scanner.value()?),
                "columns" => new = self.read_row(scanner)?,
                "identity" => old = self.read_row(scanner)?,
                _ => scanner.skip()?,
            }
            Ok(())
        });
        // Its records may span lines, so that this is only the start of one.
        if is_version_1 {
            return Err(Fault::Stops(
                "this is wal2json's format version 1, which has no position for each change and \
                 hides a TRUNCATE: give pg_recvlogical -o format-version=2 -o include-lsn=1"
                    .to_owned(),
            ));
        }
        scanned?;
        let action = match action {
            Some("I") => Action::Insert,
            Some("U") => Action::Update,
            Some("D") => Action::Delete,
            Some("T") => Action::Truncate,
            // A transaction's begin and commit, and a message.
            Some("B" | "C" | "M") => return Ok((None, scanner.offset())),
            Some(other) => {
                return Err(
                    format!("action is {}, and not I, U, D, T, B, C or M", quoted(other)).into(),
                );
            }
            None => {
                return Err("the record has no action, so it is none of wal2json's"
                    .to_owned()
                    .into());
            }
        };
        let record = Record {
            action,
            table,
            position: position(action, lsn)?,
            new,
            old,
            old_may_be_invented: false,
            omits_unchanged: true,
        };
        Ok((Some(record), scanner.offset()))
    }

    fn columns(&self) -> &SourceColumns {
        &self.columns
    }
}

fn position(action: Action, lsn: Option<&str>) -> Result<LogPosition, Fault> {
    let place = match lsn {
        _ if action == Action::Truncate => LogPlace::default(),
        Some(lsn) => LogPlace::of_lsn(lsn)
            .ok_or_else(|| format!("lsn is {}, and not a position like 0/15B5FC8", quoted(lsn)))?,
        None => {
            return Err(Fault::Stops(
                "the record has no lsn, so nothing says which change is the latest: \
                 give pg_recvlogical -o include-lsn=1"
                    .to_owned(),
            ));
        }
    };
    Ok(LogPosition {
        place,
        is_snapshot: false,
    })
}
