//! What the name and the first line of a file from AWS DMS say: its table, and its columns.

use keepone_base::{Error, Result, shell_word};
use keepone_values::iso::parse_moment;
use keepone_values::same_name;

use super::tables::TableName;

pub const OP: &str = "Op";
/// The name given to the column of `TimestampColumnName` in a file without a header. It is not stored.
pub const UNNAMED_TIMESTAMP: &str = "DMS's timestamp";

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The file's name without its folders and extensions.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let mut stem = name;
    while let Some((start, extension)) = stem.rsplit_once('.')
        && extension.starts_with(|c: char| c.is_ascii_alphabetic())
    {
        stem = start;
    }
    stem
}

/// DMS writes to `schema/table/`, and may put folders for dates below that. People keep a full load
/// and its changes apart in the same way.
pub fn table_of(path: &str) -> TableName {
    const STAGES: [&str; 6] = ["load", "full", "fullload", "initial", "cdc", "changes"];
    let is_below_table = |folder: &&str| {
        let letters = folder.replace(['-', '_'], "").to_lowercase();
        letters.bytes().all(|byte| byte.is_ascii_digit())
            || folder.contains('=')
            || STAGES.contains(&&*letters)
    };
    let folders = path.rsplit(['/', '\\']).skip(1).skip_while(is_below_table);
    let mut names = Vec::from_iter(folders.take(2).map(str::to_owned));
    names.reverse();
    TableName(names)
}

/// The first row of a CSV file.
pub struct FirstRow {
    pub delimiter: u8,
    fields: Vec<String>,
}

impl FirstRow {
    pub fn new(head: &str, delimiter: Option<u8>) -> Self {
        let head = head.trim_start_matches(['\u{feff}', '\r', '\n']);
        // Excel's own first line.
        let head = match head.as_bytes() {
            [
                b's',
                b'e',
                b'p',
                b'=',
                b'\t' | b' '..=b'~',
                b'\r' | b'\n',
                ..,
            ] => head[5..].trim_start(),
            _ => head,
        };
        let delimiters = delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let split = |delimiter| Self {
            delimiter,
            fields: fields(head, char::from(delimiter)),
        };
        let rows = delimiters.into_iter().rev().map(split);
        let widest = rows.max_by_key(|row| {
            (
                row.starts_with_op() || same_name(&row.fields[0], OP),
                row.fields.len(),
            )
        });
        widest.expect("there is a delimiter")
    }

    fn starts_with_op(&self) -> bool {
        matches!(self.fields[0].as_str(), "I" | "U" | "D")
    }

    /// Whether it has `Op` for its first field, or the name of each column of the key.
    pub fn is_header(&self, key: &[&str]) -> bool {
        let has = |name: &&str| self.fields.iter().any(|field| same_name(field, name));
        same_name(&self.fields[0], OP)
            || (!self.starts_with_op() && !key.is_empty() && key.iter().all(has))
    }

    /// The name of each field of a file without a header. `columns` are the source's, and DMS may
    /// put `Op`, its timestamp or both before them.
    pub fn names(
        &self,
        columns: &[String],
        is_load: bool,
        first_may_be_a_time: bool,
    ) -> Result<Vec<String>> {
        let columns = match columns {
            [first, rest @ ..] if same_name(first, OP) => rest,
            all => all,
        };
        let has_op = self.starts_with_op() && (!is_load || self.fields.len() > columns.len());
        if !has_op && !is_load {
            return Err(lacks_op());
        }
        let values = &self.fields[usize::from(has_op)..];
        let is_time = |field: &String| parse_moment(field).is_some_and(|moment| moment.has_time);
        // Behind a first column of times, one field more may as well be a new column at the end.
        let has_timestamp = values.len() == columns.len() + 1
            && is_time(&values[0])
            && (!first_may_be_a_time || values.get(1).is_some_and(is_time));
        if values.len() != columns.len() + usize::from(has_timestamp) {
            let example = match columns {
                [] => "a,b,c".to_owned(),
                _ => shell_word(&columns.join(",")),
            };
            return Err(Error::refused(format_args!(
                "the file has no header, and {} fields of the source where {} columns are known: name the \
                 source's columns in their order, as with --batch-columns {example}, or set AddColumnName in DMS",
                values.len(),
                columns.len()
            )));
        }
        let leading = [(has_op, OP), (has_timestamp, UNNAMED_TIMESTAMP)];
        let leading = leading.into_iter().filter(|(is_there, _)| *is_there);
        Ok(leading
            .map(|(_, name)| name.to_owned())
            .chain(columns.iter().cloned())
            .collect())
    }
}

pub fn lacks_op() -> Error {
    Error::refused(
        "the file does not start with the column Op, which says I, U or D, and only a full load may lack it: \
         its name must then start with LOAD",
    )
}

/// The trimmed fields of the first record, without their quotes.
fn fields(text: &str, delimiter: char) -> Vec<String> {
    let mut in_quotes = false;
    let mut is_outside = move |c: char| {
        in_quotes ^= c == '"';
        !in_quotes
    };
    let mut is_outside_record = is_outside;
    let record = text
        .split(|c| is_outside_record(c) && matches!(c, '\r' | '\n'))
        .next();
    let fields = record
        .unwrap_or_default()
        .split(|c| is_outside(c) && c == delimiter);
    fields
        .map(|field| field.trim().trim_matches('"').to_owned())
        .collect()
}
