//! The rows that a record stands for: one, or two where it changes the key.

use keepone_base::shell_word;
use keepone_values::quoted;

use super::record::{Action, Fault, Record, SourceColumn, SourceColumns, Value};
use super::scanner::unquoted;
use crate::Change;

/// What Debezium puts in place of an old value of a NOT NULL column that PostgreSQL did not log.
const ZEROS: [&str; 12] = [
    "0",
    "0.0",
    "false",
    "[]",
    "{}",
    r#""AA==""#,
    r#""{}""#,
    r#"{"scale":0,"value":"AA=="}"#,
    r#""00:00:00Z""#,
    r#""1970-01-01Z""#,
    r#""1970-01-01T00:00:00Z""#,
    r#""1970-01-01T00:00:00.000000Z""#,
];

const FULL_IDENTITY: &str = "make --key the source's primary key, or have the source log whole \
    rows with ALTER TABLE ... REPLICA IDENTITY FULL";

/// The values of a row that a record has. The others are absent, or in a delete NULL.
pub struct Row<'a> {
    pub change: Change,
    pub values: Vec<Value<'a>>,
}

/// In the order in which they apply.
pub fn rows_of<'a>(
    record: Record<'a>,
    columns: &SourceColumns,
) -> Result<[Option<Row<'a>>; 2], Fault> {
    let old = OldRow {
        values: &record.old,
        columns,
        may_be_invented: record.old_may_be_invented,
    };
    let mut new = record.new;
    match record.action {
        Action::Truncate => return Err(truncate(record.table, columns)),
        Action::Delete if old.values.is_empty() => {
            let reason = "the delete does not say which row it removes: give the source's table a \
                          primary key, or REPLICA IDENTITY FULL";
            return Err(reason.to_owned().into());
        }
        Action::Delete => return Ok([Some(old.deleted()?), None]),
        _ if new.is_empty() => return Err("the record lacks its new row".to_owned().into()),
        Action::Insert | Action::Update => {}
    }

    let is_update = record.action == Action::Update;
    if is_update && record.omits_unchanged && !old.values.is_empty() {
        old.require_key("update")?;
        old.add_omitted(&mut new);
    }
    for value in new.iter_mut().filter(|value| value.text.is_none()) {
        value.text = old.real_text_of(*value);
    }
    let may_lack =
        (is_update && record.omits_unchanged) || new.iter().any(|value| value.text.is_none());
    let left_key = if is_update {
        old.key_left_by(&new)
    } else {
        None
    };
    let change = match may_lack {
        false => Change::Whole,
        // Debezium has split the change itself, and no other insert has a placeholder.
        true if left_key.is_some() || !is_update => Change::KeyChange,
        true => Change::Partial,
    };
    Ok([
        left_key,
        Some(Row {
            change,
            values: new,
        }),
    ])
}

fn truncate(table: [&str; 3], columns: &SourceColumns) -> Fault {
    let key = columns.key().first().map_or("id", |key| &key.name);
    let every_row = format!("`{}` is not null", key.replace('`', "``"));
    Fault::Stops(format!(
        "the source's table {} was truncated, which does not say what rows it had: empty this table with \
         keepone delete --where {}, then take this record and all before it out of the feed",
        quoted(table[2]),
        shell_word(&every_row)
    ))
}

/// What a record has of the row before its change.
struct OldRow<'r, 'a> {
    values: &'r [Value<'a>],
    columns: &'r SourceColumns,
    may_be_invented: bool,
}

impl<'a> OldRow<'_, 'a> {
    fn column(&self, value: &Value) -> &SourceColumn {
        &self.columns.all()[value.column]
    }

    fn is_key(&self, value: &Value) -> bool {
        self.column(value).key.is_some()
    }

    fn namesake_of(&self, other: Value) -> Option<&Value<'a>> {
        let namesake = self.column(&other).namesake;
        self.values
            .iter()
            .find(|value| self.column(value).namesake == namesake)
    }

    /// Whether the value is one that Debezium may have made up: NULL, a zero, or the column's default.
    fn is_blank(&self, value: &Value) -> bool {
        let Some(text) = value.text else {
            return true;
        };
        let is_default = self.column(value).declared.default.as_deref() == Some(text);
        let is_zero = ZEROS.contains(&text) || is_decimal_zero(unquoted(text));
        self.may_be_invented && (text == "null" || text == r#""""# || is_zero || is_default)
    }

    /// Whether the source logged the whole row, and not only its key. No key has an optional column,
    /// and few have most of a table's.
    fn is_whole(&self) -> bool {
        let others = || self.values.iter().filter(|value| !self.is_key(value));
        let real = || others().filter(|value| !self.is_blank(value));
        !self.may_be_invented
            || real().any(|value| self.column(value).declared.is_optional)
            || real().count() * 2 > others().count()
    }

    /// A large value that an update left alone is never blank.
    fn real_text_of(&self, new: Value) -> Option<&'a str> {
        let old = self.namesake_of(new).filter(|old| !self.is_blank(old))?;
        old.text.filter(|&text| text != "null")
    }

    fn add_omitted(&self, new: &mut Vec<Value<'a>>) {
        let mut rest = 0;
        for old in self.values {
            // Both rows have their columns in the table's order.
            let namesake = self.column(old).namesake;
            let is_it = |value: &Value| self.column(value).namesake == namesake;
            match new[rest..].iter().position(is_it) {
                Some(at) => rest += at + 1,
                None if new.iter().any(is_it) => {}
                None => new.push(*old),
            }
        }
    }

    fn require_key(&self, change: &str) -> Result<(), Fault> {
        for (index, key) in self.columns.key().iter().enumerate() {
            let is_it =
                |value: &Value| self.column(value).key == Some(index) && value.text.is_some();
            if !key.is_derived && !self.values.iter().any(is_it) {
                return Err(Fault::Stops(format!(
                    "the {change} lacks the old value of {}, which --key needs: {FULL_IDENTITY}",
                    key.name
                )));
            }
        }
        Ok(())
    }

    fn deleted(&self) -> Result<Row<'a>, Fault> {
        self.require_key("delete")?;
        let key = Vec::from_iter(
            self.values
                .iter()
                .copied()
                .filter(|value| self.is_key(value)),
        );
        if let Some(value) = key.iter().find(|value| self.is_invented(value)) {
            return Err(Fault::Stops(format!(
                "the delete has {} for {}, which --key needs, but Debezium makes such a value up for \
                 a column outside the source's key: {FULL_IDENTITY}",
                quoted(value.text.map_or("", unquoted)),
                self.column(value).name
            )));
        }
        Ok(Row {
            change: Change::Delete,
            values: key,
        })
    }

    /// For a column of the key. A real key may have a 0, so that alone proves nothing.
    fn is_invented(&self, value: &Value) -> bool {
        if !self.is_blank(value) || self.is_whole() {
            return false;
        }
        let column = self.column(value);
        let is_partition = column
            .key
            .is_some_and(|key| self.columns.key()[key].is_partition);
        let text = value.text.unwrap_or_default();
        let is_unlikely_key = column.declared.is_optional
            || column.declared.encoding.is_temporal()
            || matches!(text, "null" | r#""""#)
            || text.starts_with("\"1970-01-01");
        let mut real = self.values.iter().filter(|value| !self.is_blank(value));
        let source_has_other_key = real.any(|value| !self.is_key(value));
        is_partition || is_unlikely_key || source_has_other_key
    }

    /// The delete of the old key, if an update gives the row another.
    fn key_left_by(&self, new: &[Value<'a>]) -> Option<Row<'a>> {
        let old_of = |value: &Value<'a>| {
            let old = self.namesake_of(*value).filter(|old| old.text.is_some());
            *old.filter(|old| !self.is_invented(old)).unwrap_or(value)
        };
        let new_key = || new.iter().filter(|value| self.is_key(value));
        let differs = |value: &Value<'a>| old_of(value).text != value.text;
        new_key().any(differs).then(|| Row {
            change: Change::Delete,
            values: new_key().map(old_of).collect(),
        })
    }
}

/// As `decimal.handling.mode=string` writes it.
fn is_decimal_zero(text: &str) -> bool {
    text.starts_with('0') && text.bytes().all(|byte| byte == b'0' || byte == b'.')
}
