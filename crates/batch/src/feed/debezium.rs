//! Debezium's records: `{before, after, source, op}`, alone or inside `{schema, payload}`.

use keepone_values::quoted;

use super::KeyColumn;
use super::debezium_schema::row_columns;
use super::encoding::Encoding;
use super::position::{LogPlace, LogPosition};
use super::record::{Action, Fault, Parser, Record, SourceColumns, Value, as_text};
use super::scanner::{Scanned, Scanner, unquoted};

/// What Debezium writes for a large value that an update left alone, by the type of its column.
const PLACEHOLDERS: [&str; 10] = [
    r#""__debezium_unavailable_value""#,
    r#"["__debezium_unavailable_value"]"#,
    // Bytes, in Base64 and in hexadecimal.
    r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
    r#"["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]"#,
    r#""5f5f646562657a69756d5f756e617661696c61626c655f76616c7565""#,
    r#"["5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"]"#,
    // Lists of integers or dates, and of UUIDs.
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
    r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
    // An hstore, as a map and as text.
    r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#,
    r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#,
];

/// The most schemas that a record's start is compared with.
const REMEMBERED_SCHEMAS: usize = 64;

pub struct Debezium {
    columns: SourceColumns,
    /// The latest is last.
    schemas: Vec<Schema>,
    schemas_met: usize,
}

/// A schema makes up most of each record, and is the same in thousands of them.
struct Schema {
    text: String,
    /// What its records start with, where the schema is their first member: `{"schema":{...},`.
    opening: Option<Vec<u8>>,
    group: Group,
}

/// The columns of one schema among all of the parser's. The default is for records without one.
#[derive(Clone, Copy, Default)]
struct Group {
    number: usize,
    first_column: usize,
    columns: usize,
}

/// The members of a record.
#[derive(Default)]
struct Envelope<'a> {
    op: Option<&'a str>,
    before: Vec<Value<'a>>,
    after: Vec<Value<'a>>,
    source: Source<'a>,
    /// The keys that are none of these, and whether one shows that the record is of no row.
    has_other_keys: bool,
    is_notice: bool,
}

/// The JSON of the members of `source`. What it lacks is empty.
#[derive(Default)]
struct Source<'a> {
    connector: &'a str,
    table: [&'a str; 3],
    lsn: &'a str,
    sequence: &'a str,
    file: &'a str,
    pos: &'a str,
    row: &'a str,
}

impl Debezium {
    pub fn new(key: &[KeyColumn]) -> Self {
        Self {
            columns: SourceColumns::new(key),
            schemas: Vec::new(),
            schemas_met: 0,
        }
    }

    /// The schema that a record starts with, if it is one from before, and where that ends.
    fn repeated_schema(&self, bytes: &[u8]) -> Option<(Group, usize)> {
        self.schemas.iter().rev().find_map(|schema| {
            let opening = schema.opening.as_ref()?;
            bytes
                .starts_with(opening)
                .then_some((schema.group, opening.len()))
        })
    }

    fn learn_schema(&mut self, text: &str, opening: Option<&str>) -> Scanned<Group> {
        if let Some(schema) = self.schemas.iter().find(|schema| schema.text == text) {
            return Ok(schema.group);
        }
        let declared = row_columns(text)?;
        self.schemas_met += 1;
        let group = Group {
            number: self.schemas_met,
            first_column: self.columns.all().len(),
            columns: declared.len(),
        };
        for (written_name, column) in declared {
            self.columns.add(&written_name, &group.variant(), column)?;
        }
        if self.schemas.len() == REMEMBERED_SCHEMAS {
            self.schemas.remove(0);
        }
        self.schemas.push(Schema {
            text: text.to_owned(),
            opening: opening.map(Vec::from),
            group,
        });
        Ok(group)
    }

    /// A record whose schema, if it has one, is not known by its start.
    fn read_whole<'a>(
        &mut self,
        text: &'a str,
        scanner: &mut Scanner<'a>,
        envelope: &mut Envelope<'a>,
    ) -> Scanned<()> {
        let mut group = Group::default();
        let mut payload = None;
        let mut is_first = true;
        scanner.object(|scanner, key| {
            match key {
                "schema" if scanner.peek() == Some(b'{') => {
                    let schema = scanner.value()?;
                    let mut ahead = scanner.clone();
                    let opens = is_first && ahead.take(b',');
                    group = self.learn_schema(schema, opens.then(|| &text[..ahead.offset()]))?;
                }
                "schema" => scanner.skip()?,
                // Its schema may follow it.
                "payload" => payload = Some(scanner.value()?),
                _ => self.read_member(scanner, key, Group::default(), envelope)?,
            }
            is_first = false;
            Ok(())
        })?;
        match payload {
            Some(payload) => self.read_payload(&mut Scanner::new(payload), group, envelope),
            None => Ok(()),
        }
    }

    fn read_payload<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        group: Group,
        envelope: &mut Envelope<'a>,
    ) -> Scanned<()> {
        if scanner.peek() != Some(b'{') {
            let is_tombstone = scanner.value()? == "null";
            envelope.is_notice |= is_tombstone;
            envelope.has_other_keys |= !is_tombstone;
            return Ok(());
        }
        scanner.object(|scanner, key| self.read_member(scanner, key, group, envelope))
    }

    fn read_member<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        key: &str,
        group: Group,
        envelope: &mut Envelope<'a>,
    ) -> Scanned<()> {
        let is_object = scanner.peek() == Some(b'{');
        match key {
            "before" if is_object => envelope.before = self.read_row(scanner, group)?,
            "after" if is_object => envelope.after = self.read_row(scanner, group)?,
            "source" if is_object => envelope.source = Source::read(scanner)?,
            "op" => envelope.op = Some(unquoted(scanner.value()?)),
            "ts_ms" | "ts_us" | "ts_ns" => scanner.skip()?,
            // Of a transaction's start or end, and of a change of schema.
            "event_count" | "data_collections" | "ddl" | "tableChanges" => {
                envelope.is_notice = true;
                scanner.skip()?;
            }
            _ => {
                let value = scanner.value()?;
                envelope.is_notice |= key == "status" && matches!(value, r#""BEGIN""# | r#""END""#);
                envelope.has_other_keys = true;
            }
        }
        Ok(())
    }

    fn read_row<'a>(&mut self, scanner: &mut Scanner<'a>, group: Group) -> Scanned<Vec<Value<'a>>> {
        let variant = group.variant();
        let mut values = Vec::with_capacity(16);
        let mut likely = group.first_column;
        scanner.object(|scanner, name| {
            let column = match self.columns.find(likely, name, &variant) {
                Some(column) => column,
                None => self
                    .columns
                    .add(name, &variant, Encoding::Undeclared.into())?,
            };
            likely = column + 1;
            values.push(value(column, scanner.value()?));
            Ok(())
        })?;
        Ok(values)
    }

    /// [`Parser::has_only`] for a record without a schema. It stops at the end of the rows.
    fn rows_have_only(&self, text: &str, is_familiar: &dyn Fn(Value) -> bool) -> Scanned<bool> {
        let mut scanner = Scanner::new(text);
        let mut has_only = true;
        scanner.expect(b'{')?;
        for expected in ["before", "after"] {
            if scanner.key()? != expected {
                return Ok(false);
            }
            let mut likely = 0;
            if scanner.peek() == Some(b'{') {
                scanner.object(|scanner, name| {
                    let column = self.columns.find(likely, name, "");
                    let text = scanner.value()?;
                    has_only &= column.is_some_and(|column| is_familiar(value(column, text)));
                    likely = column.map_or(0, |column| column + 1);
                    Ok(())
                })?;
            } else {
                scanner.skip()?;
            }
            scanner.expect(b',')?;
        }
        Ok(has_only)
    }
}

impl Parser for Debezium {
    fn parse<'a>(&mut self, bytes: &'a [u8]) -> Result<(Option<Record<'a>>, usize), Fault> {
        let repeated = self.repeated_schema(bytes);
        let skipped = repeated.map_or(0, |(_, length)| length);
        let text = as_text(&bytes[skipped..])?;
        let mut scanner = Scanner::new(text);
        let mut envelope = Envelope::default();
        match repeated {
            Some((group, _)) => scanner.members(|scanner, key| match key {
                "payload" => self.read_payload(scanner, group, &mut envelope),
                _ => scanner.skip(),
            })?,
            None if scanner.peek() == Some(b'{') => {
                self.read_whole(text, &mut scanner, &mut envelope)?;
            }
            // A tombstone, which follows each delete in a Kafka topic.
            None if text.starts_with("null") => return Ok((None, "null".len())),
            None => return Err(scanner.fault().into()),
        }
        Ok((envelope.into_record()?, skipped + scanner.offset()))
    }

    fn has_only(&self, bytes: &[u8], is_familiar: &dyn Fn(Value) -> bool) -> bool {
        match self.repeated_schema(bytes) {
            Some((group, _)) => {
                let columns = group.first_column..group.first_column + group.columns;
                let mut values = columns.map(|column| Value { column, text: None });
                group.columns > 0 && values.all(is_familiar)
            }
            None => {
                as_text(bytes).and_then(|text| self.rows_have_only(text, is_familiar)) == Ok(true)
            }
        }
    }

    fn columns(&self) -> &SourceColumns {
        &self.columns
    }
}

impl Group {
    fn variant(self) -> String {
        match self.number {
            0 => String::new(),
            number => number.to_string(),
        }
    }
}

fn value(column: usize, text: &str) -> Value<'_> {
    Value {
        column,
        text: Some(text).filter(|text| !is_placeholder(text)),
    }
}

fn is_placeholder(value: &str) -> bool {
    if value.len() < PLACEHOLDERS[0].len() {
        return false;
    }
    if value.starts_with('"') {
        return PLACEHOLDERS.contains(&value);
    }
    let compact = || value.bytes().filter(|byte| !byte.is_ascii_whitespace());
    PLACEHOLDERS.iter().any(|form| compact().eq(form.bytes()))
}

impl<'a> Envelope<'a> {
    fn into_record(self) -> Result<Option<Record<'a>>, Fault> {
        let has_rows = !self.before.is_empty() || !self.after.is_empty();
        let action = match self.op {
            Some("r" | "c") => Action::Insert,
            Some("u") => Action::Update,
            Some("d") => Action::Delete,
            Some("t") => Action::Truncate,
            Some("m") => return Ok(None),
            Some(op) => return Err(format!("op is {}, and not r, c, u, d or t", quoted(op)).into()),
            // A heartbeat has nothing but its time.
            None if !has_rows && (self.is_notice || !self.has_other_keys) => return Ok(None),
            None => {
                let reason = "the record has no op: --feed debezium reads whole change events, \
                              so take any ExtractNewRecordState transform out of the connector";
                return Err(reason.to_owned().into());
            }
        };
        let is_snapshot = self.op == Some("r");
        let position = match action {
            Action::Truncate => LogPosition::default(),
            _ => LogPosition {
                place: self.source.place(is_snapshot)?,
                is_snapshot,
            },
        };
        Ok(Some(Record {
            action,
            table: self.source.table,
            position,
            new: self.after,
            old: self.before,
            old_may_be_invented: matches!(position.place, LogPlace::Lsn(_)),
            omits_unchanged: false,
        }))
    }
}

impl<'a> Source<'a> {
    fn read(scanner: &mut Scanner<'a>) -> Scanned<Self> {
        let mut source = Self::default();
        scanner.object(|scanner, key| {
            let value = scanner.value()?;
            let member = match key {
                "connector" => &mut source.connector,
                "db" => &mut source.table[0],
                "schema" => &mut source.table[1],
                "table" => &mut source.table[2],
                "lsn" => &mut source.lsn,
                "sequence" => &mut source.sequence,
                "file" => &mut source.file,
                "pos" => &mut source.pos,
                "row" => &mut source.row,
                _ => return Ok(()),
            };
            if value != "null" {
                *member = unquoted(value);
            }
            Ok(())
        })?;
        Ok(source)
    }

    fn place(&self, is_snapshot: bool) -> Result<LogPlace, Fault> {
        let (place, members) = match self.connector {
            "postgresql" => (self.lsn(is_snapshot), "source.lsn"),
            "mysql" | "mariadb" => (self.in_binlog(), "source.file and source.pos"),
            "" => (
                self.lsn(is_snapshot).or_else(|| self.in_binlog()),
                "source.lsn, or source.file and source.pos",
            ),
            other => {
                return Err(Fault::Stops(format!(
                    "the record is from Debezium's connector {}, whose order keepone does not know: \
                     --feed debezium reads postgresql, mysql and mariadb",
                    quoted(other)
                )));
            }
        };
        let reason =
            || format!("the record does not say where it is in the log: it needs {members}");
        place.ok_or_else(|| reason().into())
    }

    /// The rows of an incremental snapshot have theirs only at the end of `sequence`.
    fn lsn(&self, is_snapshot: bool) -> Option<LogPlace> {
        let mut numbers = self.sequence.rsplit(|c: char| !c.is_ascii_digit());
        let digits = match self.lsn {
            "" if is_snapshot => numbers.find(|digits| !digits.is_empty())?,
            lsn => lsn,
        };
        digits.parse().ok().map(LogPlace::Lsn)
    }

    fn in_binlog(&self) -> Option<LogPlace> {
        let row = match self.row {
            "" => 0,
            row => row.parse().ok()?,
        };
        LogPlace::in_binlog(self.file, self.pos.parse().ok()?, row)
    }
}
