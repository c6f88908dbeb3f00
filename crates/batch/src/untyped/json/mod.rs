//! JSON objects, one for each row: a line each, in an array, or just one after the other.

mod convert;
mod lines;
mod value;

use std::collections::HashMap;

use keepone_base::{Error, Place, Result};
use keepone_values::{quoted, same_name};

pub use convert::convert;
pub use value::{NON_FINITE, Value, check_depth};

use self::lines::{Line, first_line, starts_with_array};
use self::value::{Object, fault};
use super::builder::RowBuilder;
use super::window::{BOM, Window, line_at};
use super::{PART_BYTES, Syntax, Untyped};
use crate::limits::MAX_COLUMNS;
use crate::packed::Packed;
use crate::reader::Reader;
use crate::{Input, ReadOptions};

/// A file with more objects that repeat a key, or are too deep, is refused as a whole.
const MOST_BAD_OBJECTS: usize = 100_000;

/// The keys of all the file's objects. Those that differ only in letter case are one column.
#[derive(Default)]
pub struct Keys {
    names: Vec<String>,
    /// Each spelling that was met, and each name in lower case.
    columns: HashMap<String, usize>,
    /// The file's rows and unpacked bytes.
    size: (u64, u64),
    /// Whether the file is JSON Lines, whose broken lines are set aside.
    has_broken_lines: bool,
    /// By offset, the objects that are valid JSON and are set aside all the same.
    bad_objects: HashMap<u64, String>,
}

pub fn open(packed: Packed, input: &Input, options: &ReadOptions) -> Result<Box<dyn Reader>> {
    let needed = &options.needs_one_of;
    let mut folders = input.folder_values.iter();
    let is_in_folder = folders.any(|(folder, _)| needed.iter().any(|key| same_name(key, folder)));
    open_needing(packed, options, if is_in_folder { &[] } else { needed })
}

/// Any row may bring a new key, so this reads the whole file.
fn open_needing(
    packed: Packed,
    options: &ReadOptions,
    needed: &[String],
) -> Result<Box<dyn Reader>> {
    let mut window = Window::open(&packed, 0..u64::MAX)?;
    let mut keys = Keys::default();
    let mut starts = Vec::new();
    let mut last_rows = Vec::new();
    let mut rows = 0;
    let mut arrays = Arrays::default();
    let by_lines = options.keep_broken_rows && !starts_with_array(&mut window)?;
    let mut first_broken = None;
    while let Some(offset) = next_row(
        &mut window,
        by_lines,
        |c| arrays.pass(c),
        |found, offset| match found {
            Ok(object) if options.keep_broken_rows => {
                keys.learn_or_note(object, offset, &mut last_rows, needed)
            }
            Ok(object) => keys.learn(object, offset, &mut last_rows),
            Err(fault) => {
                first_broken.get_or_insert((offset, fault));
                Ok(())
            }
        },
    )? {
        rows += 1;
        if starts
            .last()
            .is_none_or(|last| offset >= last + PART_BYTES && packed.plain_size().is_some())
        {
            starts.push(offset);
        }
    }
    if arrays.is_open {
        return Err(window.refusal(0, "the file ends before its array does: it is truncated"));
    }
    keys.has_broken_lines = first_broken.is_some();
    // If no object has the key, it may be the key that is wrong.
    if keys.names.is_empty() && !needed.is_empty() {
        return open_needing(packed.clone(), options, &[]);
    }
    if keys.names.is_empty() {
        let bad_objects = std::mem::take(&mut keys.bad_objects);
        // Without one sound row, there are no columns in which to read the others.
        if let Some((offset, fault)) = first_broken.into_iter().chain(bad_objects).min() {
            let place = Place::file(packed.name()).line(line_at(&packed, offset)?);
            return Err(Error::refused(fault).at_place(&place));
        }
    }
    keys.size = (rows, window.offset());
    let names = keys.names.clone();
    Ok(Untyped::boxed(
        packed,
        Syntax::Json(keys),
        names,
        starts,
        options,
    ))
}

/// Follows the brackets around rows.
#[derive(Default)]
struct Arrays {
    is_open: bool,
}

impl Arrays {
    fn pass(&mut self, byte: u8) -> bool {
        let flips = byte == if self.is_open { b']' } else { b'[' };
        self.is_open ^= flips;
        flips
    }
}

/// Passes over spaces, commas, nulls and the brackets that `bracket` allows, gives the next object
/// to `take` with its offset, and returns that. `by_lines`, it may get a broken line's fault instead.
fn next_row(
    window: &mut Window,
    by_lines: bool,
    mut bracket: impl FnMut(u8) -> bool,
    mut take: impl FnMut(Result<Object, String>, u64) -> Result<(), String>,
) -> Result<Option<u64>> {
    loop {
        let between =
            |&byte: &u8| byte.is_ascii_whitespace() || byte == b',' || !by_lines && bracket(byte);
        window.advance(window.rest().bytes().take_while(between).count());
        let (text, offset) = (window.rest(), window.offset());
        // A dump of a Kafka topic has a null after each delete, and joined files keep their marks.
        if let Some(filler) = ["null", BOM]
            .iter()
            .find(|filler| text.starts_with(*filler))
        {
            window.advance(filler.len());
            continue;
        }
        let found = match by_lines.then(|| first_line(text, window.ended())) {
            Some(Line::Row(object, length)) => Some(Ok((Ok(object), length))),
            Some(Line::Broken(length, fault)) => Some(Ok((Err(fault), length))),
            Some(Line::Beyond) => None,
            Some(Line::Unfinished) | None => Object::leading(text)
                .map(|found| found.map(|(object, length)| (Ok(object), length))),
        };
        match found {
            Some(Ok((row, length))) => {
                take(row, offset).map_err(|fault| window.refusal(0, fault))?;
                window.advance(length);
                return Ok(Some(offset));
            }
            None if window.ended() => return Ok(None),
            Some(Err(error)) if window.ended() || !(error.is_eof() || ends_in_number(text)) => {
                let line = text
                    .split_inclusive('\n')
                    .take(error.line().saturating_sub(1))
                    .map(str::len)
                    .sum::<usize>();
                let at = if error.is_eof() {
                    0
                } else {
                    text.floor_char_boundary(line + error.column().saturating_sub(1))
                };
                let near = quoted(text[at..].lines().next().unwrap_or_default());
                return Err(window.refusal(
                    at,
                    format_args!("this is not valid JSON: {}, at {near}", fault(&error)),
                ));
            }
            _ => window.extend()?,
        }
    }
}

/// A number that the window cuts may look malformed.
fn ends_in_number(text: &str) -> bool {
    let ends_in_part = |word: &&str| (1..word.len()).any(|length| text.ends_with(&word[..length]));
    text.ends_with(['-', '+', '.', 'e', 'E']) || NON_FINITE.iter().any(ends_in_part)
}

impl Keys {
    pub fn size(&self) -> (u64, u64) {
        self.size
    }

    /// Objects mostly have the same keys in the same order.
    fn column(&self, position: usize, key: &str) -> Option<usize> {
        if self.names.get(position).is_some_and(|name| name == key) {
            Some(position)
        } else {
            self.columns.get(key).copied()
        }
    }

    /// Like `learn`, but an object with a fault is noted, and brings no key. It is a fault to have
    /// new keys and none of the `needed` ones.
    fn learn_or_note(
        &mut self,
        object: Object,
        offset: u64,
        last_rows: &mut Vec<Option<u64>>,
        needed: &[String],
    ) -> Result<(), String> {
        let known = self.names.len();
        let fault = match self.learn(object, offset, last_rows) {
            Err(fault) => fault,
            Ok(()) if self.names.len() == known || needed.is_empty() => return Ok(()),
            Ok(()) => {
                let is_needed = |name: &String| needed.iter().any(|key| same_name(key, name));
                let mut columns = self.names.iter().zip(&*last_rows);
                if columns.any(|(name, last)| *last == Some(offset) && is_needed(name)) {
                    return Ok(());
                }
                format!("this object lacks the key, {}", needed.join(", "))
            }
        };
        let is_full = self.columns.len() > 2 * MAX_COLUMNS || self.names.len() == MAX_COLUMNS;
        if is_full || self.bad_objects.len() == MOST_BAD_OBJECTS {
            return Err(fault);
        }
        if self.names.len() > known {
            self.names.truncate(known);
            self.columns.retain(|_, column| *column < known);
        }
        self.bad_objects.insert(offset, fault);
        Ok(())
    }

    /// `last_rows` has, for each column, the last row that gave it a value.
    fn learn(
        &mut self,
        object: Object,
        row: u64,
        last_rows: &mut Vec<Option<u64>>,
    ) -> Result<(), String> {
        for (position, (key, value)) in object.0.iter().enumerate() {
            let column = self
                .column(position, key)
                .map_or_else(|| self.add(key), Ok)?;
            last_rows.resize(self.names.len(), None);
            if last_rows[column].replace(row) == Some(row) {
                return Err(format!(
                    "the object has two keys named {key}: rename or remove one"
                ));
            }
            check_depth(value).map_err(|fault| format!("the value of {key} {fault}"))?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str) -> Result<usize, String> {
        if self.columns.len() > 2 * MAX_COLUMNS || self.names.len() == MAX_COLUMNS {
            return Err(format!(
                "the objects have more than {MAX_COLUMNS} different keys, each of which is a column"
            ));
        }
        let column = *self
            .columns
            .entry(key.trim().to_lowercase())
            .or_insert(self.names.len());
        if column == self.names.len() {
            self.names.push(key.trim().to_owned());
        }
        self.columns.insert(key.to_owned(), column);
        Ok(column)
    }

    /// Appends the next object's values as JSON text, and gives its offset.
    pub fn next_row(&self, window: &mut Window, row: &mut RowBuilder) -> Result<Option<u64>> {
        let is_bracket = |byte| byte == b'[' || byte == b']';
        next_row(
            window,
            self.has_broken_lines,
            is_bracket,
            |found, offset| {
                let found = match self.bad_objects.get(&offset) {
                    Some(fault) => Err(fault.clone()),
                    None => found,
                };
                let object = match found {
                    Ok(object) => object,
                    Err(fault) => {
                        row.append_broken(fault);
                        return Ok(());
                    }
                };
                let mut cells = vec![None; self.names.len()];
                for (position, (key, value)) in object.0.iter().enumerate() {
                    let column = self
                        .column(position, key)
                        .ok_or("the file changed while it was read")?;
                    cells[column] = Some(*value);
                }
                for (absent, cell) in row.absent.iter_mut().zip(&cells) {
                    absent.append(cell.is_none());
                }
                for (column, cell) in row.columns.iter_mut().zip(cells) {
                    column.append_option(cell.filter(|&value| value != "null"));
                }
                Ok(())
            },
        )
    }
}
