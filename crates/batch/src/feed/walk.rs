//! Goes through the records of one part of a file, for each pass that does.

use keepone_base::{Error, Result};

use super::FeedOptions;
use super::debezium::Debezium;
use super::framing::{Frame, RecordFile, trimmed};
use super::position::LogPosition;
use super::record::{Fault, Parser, SourceColumns, as_text};
use super::rows::{Row, rows_of};
use super::tables::{TableFilter, TableName};
use super::wal2json::Wal2json;
use crate::Feed;

/// One row of the batch.
pub enum Entry<'a> {
    Row(Row<'a>, LogPosition),
    /// A record that cannot be read, with the reason.
    Broken(String),
}

pub struct Walker<'f> {
    file: &'f RecordFile,
    pub parser: Box<dyn Parser>,
    pub tables: TableFilter<'f>,
    keeps_broken: bool,
    /// For each column, the last row that had a value for it.
    last_rows: Vec<u64>,
    rows: u64,
}

impl<'f> Walker<'f> {
    /// `table` is the one whose records the batch takes, once that is known.
    pub fn new(
        file: &'f RecordFile,
        options: &'f FeedOptions,
        table: Option<TableName>,
        keeps_broken: bool,
    ) -> Self {
        Self {
            file,
            parser: match options.tool {
                Feed::Wal2json => Box::new(Wal2json::new(&options.key)),
                _ => Box::new(Debezium::new(&options.key)),
            },
            tables: TableFilter::new(options.table.as_deref(), table),
            keeps_broken,
            last_rows: Vec::new(),
            rows: 0,
        }
    }

    pub fn columns(&self) -> &SourceColumns {
        self.parser.columns()
    }

    /// The rows of a frame. A broken one gives nothing else, even if it starts with a whole record.
    pub fn entries<'a>(&mut self, frame: &Frame<'a>) -> Result<Vec<Entry<'a>>> {
        match self.read(trimmed(frame.bytes)) {
            Ok(entries) => Ok(entries),
            Err(error) if self.keeps_broken && !error.stops_run() => {
                Ok(vec![Entry::Broken(error.to_string())])
            }
            Err(error) => Err(self.file.placed(frame.offset, error)),
        }
    }

    fn read<'a>(&mut self, mut bytes: &'a [u8]) -> Result<Vec<Entry<'a>>> {
        // Transcoding marks what it cannot read with the replacement character.
        if self.file.is_transcoded() && as_text(bytes).is_ok_and(|text| text.contains('\u{fffd}')) {
            return Err(Error::refused(
                "the record is not valid in the file's encoding: give --batch-encoding",
            ));
        }
        let mut entries = Vec::new();
        // Files that were joined may have lacked their last line break.
        while !bytes.is_empty() {
            let (record, length) = self.parser.parse(bytes)?;
            bytes = trimmed(&bytes[length..]);
            let Some(record) = record else {
                continue;
            };
            if !self.tables.takes(record.table)? {
                continue;
            }
            let position = record.position;
            for row in rows_of(record, self.parser.columns())?
                .into_iter()
                .flatten()
            {
                self.require_distinct_columns(&row)?;
                entries.push(Entry::Row(row, position));
            }
        }
        Ok(entries)
    }

    fn require_distinct_columns(&mut self, row: &Row) -> Result<(), Fault> {
        let columns = self.parser.columns().all();
        self.last_rows.resize(columns.len(), 0);
        self.rows += 1;
        for value in &row.values {
            let column = &columns[value.column];
            if std::mem::replace(&mut self.last_rows[column.namesake], self.rows) == self.rows {
                return Err(format!("the row has two columns named {}", column.name).into());
            }
        }
        Ok(())
    }
}
