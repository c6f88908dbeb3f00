//! CSV and TSV, as programs and spreadsheets save them.

mod broken;
mod header;
mod record;

use keepone_base::{Error, Result};
use keepone_values::digits::Digits;
use keepone_values::spelling::{is_null_word, read_number, trim};
use keepone_values::{quoted, same_name};

pub use header::Header;
pub use record::Record;

use self::broken::{End, end_of_misquoted_row};
use self::record::{Cut, Dialect, line_length, whole_records};
use super::builder::RowBuilder;
use super::window::{BOM, Window};
use super::{PART_BYTES, Syntax, Untyped};
use crate::ReadOptions;
use crate::limits::too_many_columns;
use crate::packed::Packed;
use crate::reader::{Doubt, Doubtful, Reader};

pub struct Layout {
    dialect: Dialect,
    /// The header's name for each field. A field without a name must be empty.
    names: Vec<String>,
    /// Whether the names are those of `--batch-columns`.
    names_are_given: bool,
    /// How many fields a row has at least: up to the last that has a name.
    required: usize,
    /// For each column, its field and whether it is a key.
    columns: Vec<(usize, bool)>,
    /// `--batch-null`.
    null_marker: Option<String>,
    keeps_broken_rows: bool,
}

pub fn open(packed: Packed, header: Header, options: &ReadOptions) -> Result<Box<dyn Reader>> {
    let starts = if header.has_rows {
        part_starts(&packed, &header)?
    } else {
        Vec::new()
    };
    let Header { dialect, names, .. } = header;
    let mut columns = Vec::new();
    let mut column_names = Vec::new();
    for (field, name) in names.iter().enumerate() {
        if !name.is_empty() {
            let is_key = options.keys.iter().any(|key| same_name(key, name));
            columns.push((field, is_key));
            column_names.push(name.clone());
        }
    }
    let layout = Layout {
        dialect,
        names,
        names_are_given: !options.columns.is_empty(),
        required: columns.last().map_or(0, |(field, _)| field + 1),
        columns,
        null_marker: options.null_marker.clone(),
        keeps_broken_rows: options.keep_broken_rows,
    };
    let syntax = Syntax::Csv(layout);
    Ok(Untyped::boxed(
        packed,
        syntax,
        column_names,
        starts,
        options,
    ))
}

/// A line break may be inside quotes, so only a pass from the start can tell where rows begin.
fn part_starts(packed: &Packed, header: &Header) -> Result<Vec<u64>> {
    let mut starts = vec![header.body];
    let Some(size) = packed.plain_size().filter(|&size| size > 2 * PART_BYTES) else {
        return Ok(starts);
    };
    let (mut window, mut last) = (Window::open(packed, header.body..size)?, header.body);
    while !window.ended() && last + 2 * PART_BYTES < size {
        window.advance(whole_records(window.rest(), header.dialect));
        if window.offset() >= last + PART_BYTES {
            last = window.offset();
            starts.push(last);
        }
        window.extend()?;
    }
    Ok(starts)
}

impl Layout {
    pub fn delimiter(&self) -> u8 {
        self.dialect.delimiter
    }

    /// Appends the next row that has anything in it, and gives its offset.
    pub fn next_row(
        &self,
        window: &mut Window,
        record: &mut Record,
        row: &mut RowBuilder,
    ) -> Result<Option<u64>> {
        while !(window.ended() && window.rest().is_empty()) {
            let (text, offset) = (window.rest(), window.offset());
            // Files that were joined keep their marks, which would become part of a value.
            let row_start = text.strip_prefix(BOM).unwrap_or(text);
            let breaks = row_start
                .bytes()
                .take_while(|byte| matches!(byte, b'\r' | b'\n'));
            let skipped = text.len() - row_start.len() + breaks.count();
            if skipped > 0 {
                window.advance(skipped);
                continue;
            }
            match record.cut(text, window.ended(), self.dialect) {
                Cut::Partial => window.extend()?,
                Cut::Fault(at, fault) if !self.may_set_aside(&text[at..]) => {
                    return Err(self.malformed(window, at, fault));
                }
                Cut::Fault(at, fault) => {
                    match end_of_misquoted_row(text, at, window.ended(), self.dialect.delimiter) {
                        End::At(length) => {
                            row.append_broken(fault.to_owned());
                            window.advance(length);
                            return Ok(Some(offset));
                        }
                        End::Beyond => window.extend()?,
                        End::Unknown => {
                            let why = "--rejects cannot tell where this row ends";
                            return Err(window.refusal(at, format_args!("{fault}; {why}")));
                        }
                    }
                }
                Cut::TooWide => return Err(window.refusal(0, too_many_columns())),
                Cut::Whole(length)
                    if record.is_blank(text) || self.repeats_header(text, record) =>
                {
                    window.advance(length)
                }
                Cut::Whole(length) => {
                    let is_last = window.ended()
                        && text[length..]
                            .trim_start_matches(|c| self.is_filler(c))
                            .is_empty();
                    match self.check(text, record, is_last) {
                        Ok(()) => self.append(text, record, row),
                        Err(fault) if self.may_set_aside(text) => row.append_broken(fault),
                        Err(fault) => return Err(self.malformed(window, 0, &fault)),
                    }
                    record.follows_number = text.starts_with(|c: char| c.is_ascii_digit());
                    window.advance(length);
                    return Ok(Some(offset));
                }
            }
        }
        Ok(None)
    }

    fn append(&self, text: &str, record: &Record, row: &mut RowBuilder) {
        for (column, &(field, is_key)) in self.columns.iter().enumerate() {
            let field = &record.fields[field];
            let value = field.value(text, self.dialect);
            if !field.is_quoted() {
                if self.is_null(&value) {
                    row.columns[column].append_null();
                    continue;
                }
                if let Some(about) = self.doubt(&value, is_key) {
                    row.doubts[column].push(Doubt {
                        row: row.rows,
                        about,
                    });
                }
            }
            row.columns[column].append_value(value);
        }
    }

    /// For a field without quotes.
    fn is_null(&self, value: &str) -> bool {
        match &self.null_marker {
            Some(marker) => value == marker,
            // Only Hive splits at 0x01, and it has its own NULL.
            None => value.is_empty() || (self.dialect.delimiter == 1 && value == "\\N"),
        }
    }

    /// For a field without quotes.
    fn doubt(&self, value: &str, is_key: bool) -> Option<Doubtful> {
        if is_null_word(value) && self.null_marker.is_none() && self.dialect.delimiter != 1 {
            return Some(Doubtful::NullWord);
        }
        (is_key && trim(value).len() < value.len()).then_some(Doubtful::Spaces)
    }

    /// For a row with a fault at the start of `text`.
    fn may_set_aside(&self, text: &str) -> bool {
        self.keeps_broken_rows && !self.seems_escaped(text)
    }

    /// A `\"` in the line of a fault is its likely cause, and the file then sound.
    fn seems_escaped(&self, text: &str) -> bool {
        self.dialect.escape.is_none() && text[..line_length(text)].contains("\\\"")
    }

    /// For a fault so many bytes into the window's row.
    fn malformed(&self, window: &Window, at: usize, fault: &str) -> Error {
        if self.seems_escaped(&window.rest()[at..]) {
            let advice = r#"if \" stands for a quote, as Spark writes it, give --batch-escape '\'"#;
            return window.refusal(at, format_args!("{fault}; {advice}"));
        }
        window.refusal(at, fault)
    }

    fn is_filler(&self, c: char) -> bool {
        c.is_whitespace() || c == char::from(self.dialect.delimiter)
    }

    /// As where files were joined with `cat`. In a file of one column, the word may be a value.
    fn repeats_header(&self, text: &str, record: &Record) -> bool {
        let cells = record.fields.iter().map(|field| field.raw(text).trim());
        self.required > 1
            && record.fields.len() >= self.required
            && cells.zip(&self.names).all(|(cell, name)| cell == name)
    }

    fn check(&self, text: &str, record: &Record, is_last: bool) -> Result<(), String> {
        let (found, expected) = (record.fields.len(), self.names.len());
        if !(self.required..=expected).contains(&found) {
            let delimiter = quoted(&char::from(self.dialect.delimiter).to_string());
            let names = if self.names_are_given {
                "--batch-columns"
            } else {
                "the header"
            };
            return Err(format!(
                "{names} has {expected} fields and this row {found}, split at {delimiter}: \
                 put values that hold it in quotes, or give --batch-delimiter"
            ));
        }
        let stray = |&index: &usize| {
            self.names[index].is_empty() && !record.fields[index].raw(text).trim().is_empty()
        };
        if let Some(index) = (0..found).find(stray) {
            let value = quoted(record.fields[index].raw(text));
            return Err(format!(
                "{value} is in column {}, which has no name: name it in the header, or remove it",
                index + 1
            ));
        }
        if is_last && is_totals(text, record) {
            return Err("the last row looks like a spreadsheet's totals: remove it, or put its first value in quotes"
                .to_owned());
        }
        Ok(())
    }
}

/// `Total`, then only sums and gaps, where a row of data would have no gap or start with a number.
fn is_totals(text: &str, record: &Record) -> bool {
    let Some((first, rest)) = record.fields.split_first() else {
        return false;
    };
    let labels = [
        "Total",
        "Totals",
        "TOTAL",
        "Grand Total",
        "Grand total",
        "Sum",
    ];
    let labelled =
        !first.is_quoted() && labels.contains(&first.raw(text).trim().trim_end_matches(':'));
    let is_number = |text| {
        ['.', ',']
            .iter()
            .filter_map(|&mark| read_number(text, Some(mark)))
            .any(|n| Digits::parse(&n).is_some())
    };
    let (gaps, sums): (Vec<_>, Vec<_>) = rest.iter().partition(|field| field.is_blank(text));
    labelled
        && !sums.is_empty()
        && sums.iter().all(|sum| is_number(sum.raw(text)))
        && (record.follows_number || !gaps.is_empty())
}
