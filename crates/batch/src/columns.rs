//! One schema for all the files of a batch, and where each file has each column.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use keepone_base::{Error, Result};
use keepone_values::{Zone, cast_field_in};

use crate::limits::{MAX_COLUMNS, MAX_NAME_BYTES, leaves, too_many_columns};
use crate::reader::{Cells, Observer, Reader};
use crate::typing::{Column, Role};
use crate::{Input, ReadOptions};

/// A JSON file may make this many new values, NULL or not, however small it is.
const FREE_CELLS: u64 = 16_000_000;
/// A value takes ten bytes or more with its key, so beyond this over 99 in 100 are NULL.
const MOST_CELLS_PER_BYTE: u64 = 20;

pub struct File {
    pub name: String,
    pub reader: Box<dyn Reader>,
    /// For each column of the batch.
    pub origins: Vec<Origin>,
    pub lacks: Vec<usize>,
    /// The zone that it names, where that takes the place of the table's.
    pub own_zone: Option<Zone>,
}

#[derive(Clone)]
pub enum Origin {
    Absent,
    Column {
        /// Among all the file's columns.
        own: usize,
        /// Among those that its reader gives.
        read: usize,
    },
    /// An array of one value.
    Folder(ArrayRef),
}

struct Columns<'a> {
    list: Vec<Column>,
    by_name: HashMap<String, usize>,
    /// The table's columns by their names, and by those in lower case.
    known: HashMap<String, &'a Field>,
    /// In lower case.
    keys: HashSet<String>,
    options: &'a ReadOptions,
}

pub fn unite(
    opened: Vec<(&Input, Box<dyn Reader>)>,
    options: &ReadOptions,
    known: &Schema,
) -> Result<(Schema, Vec<Role>, Vec<File>)> {
    let mut columns = Columns::new(known, options);
    for field in options.settled.iter().flat_map(|schema| schema.fields()) {
        columns.index(field.name());
    }
    let mut files = Vec::new();
    for (input, reader) in opened {
        let name = input.source.name().to_owned();
        let origins = columns
            .add_file(input, reader.as_ref())
            .map_err(|error| error.in_file(&name))?;
        let mut own_zone = None;
        if options.instants_lack_zone {
            own_zone = reader.time_zone()?.filter(|zone| !zone.is_utc());
        }
        files.push(File {
            own_zone,
            name,
            reader,
            origins,
            lacks: Vec::new(),
        });
    }
    let mut fields: Vec<Field> = columns
        .list
        .iter()
        .map(|column| column.field(options.zone))
        .collect();
    for (field, column) in fields.iter_mut().zip(&columns.list) {
        let feed = options.feed.as_ref();
        if column.is_untyped() && feed.is_some_and(|feed| feed.leaves_untyped(field.name())) {
            field.set_data_type(DataType::Null);
        }
    }
    let settled = options.settled.iter().flat_map(|schema| schema.fields());
    for (field, settled) in fields.iter_mut().zip(settled) {
        field.clone_from(settled);
    }
    let roles = columns.list.iter().map(Column::role).collect();
    let schema = Schema::new(fields);
    refuse_too_wide(&schema, known, &files)?;
    for file in &mut files {
        file.complete(&schema, options.zone)?;
    }
    Ok((schema, roles, files))
}

impl<'a> Columns<'a> {
    fn new(table: &'a Schema, options: &'a ReadOptions) -> Self {
        let mut known = HashMap::new();
        for field in table.fields().iter().rev() {
            known.insert(field.name().to_lowercase(), field.as_ref());
        }
        for field in table.fields() {
            known.insert(field.name().clone(), field.as_ref());
        }
        Self {
            list: Vec::new(),
            by_name: HashMap::new(),
            known,
            keys: options.keys.iter().map(|key| key.to_lowercase()).collect(),
            options,
        }
    }

    fn known(&self, name: &str) -> Option<&'a Field> {
        let exact = self.known.get(name);
        exact
            .or_else(|| self.known.get(&name.to_lowercase()))
            .copied()
    }

    /// Takes in a file's columns and their types, and tells where it has each of those met so far.
    fn add_file(&mut self, input: &Input, reader: &dyn Reader) -> Result<Vec<Origin>> {
        let file = input.source.name();
        let origins = self.place(input, reader)?;
        // The keys of the rows are known already, and looking into so many columns would take long.
        self.refuse_sparse(file, reader, &origins)?;
        self.learn(file, reader, &origins)?;
        self.refuse_sparse(file, reader, &origins)?;
        Ok(origins)
    }

    fn place(&mut self, input: &Input, reader: &dyn Reader) -> Result<Vec<Origin>> {
        let file = input.source.name();
        let mut origins = Vec::new();
        let mut set = |index: usize, origin| {
            origins.resize(origins.len().max(index + 1), Origin::Absent);
            std::mem::replace(&mut origins[index], origin)
        };
        for (own, field) in reader.columns().iter().enumerate() {
            let name = field.name();
            if name.is_empty() {
                return Err(Error::refused(format_args!(
                    "{file}: column {} has no name",
                    own + 1
                )));
            }
            if name.len() > MAX_NAME_BYTES {
                return Err(Error::refused(format_args!(
                    "{file}: the name of column {} is longer than {MAX_NAME_BYTES} bytes",
                    own + 1
                )));
            }
            if self.is_row_label(name) {
                continue;
            }
            let earlier = set(self.index(name), Origin::Column { own, read: own });
            if let Origin::Column { .. } = earlier {
                let message = format!("{file} has two columns named {name}: rename or remove one");
                return Err(Error::refused(message).in_column(name));
            }
            if self.list.len() > MAX_COLUMNS.max(self.known.len()) {
                return Err(Error::refused(too_many_columns()).at(file));
            }
        }
        for (name, value) in &input.folder_values {
            let value = value
                .as_deref()
                .filter(|value| !value.is_empty() || self.holds_text(name));
            set(
                self.index(name),
                Origin::Folder(Arc::new(StringArray::from(vec![value]))),
            );
        }
        Ok(origins)
    }

    /// pandas saves the row numbers of a filtered frame under such a name. They are no data, unless
    /// the table or the rule says so.
    fn is_row_label(&self, name: &str) -> bool {
        let level = name
            .strip_prefix("__index_level_")
            .and_then(|rest| rest.strip_suffix("__"));
        level.is_some_and(|level| level.parse::<u8>().is_ok())
            && self.known(name).is_none()
            && !self.keys.contains(name)
            && !self.options.expected.iter().any(|named| named == name)
    }

    fn holds_text(&self, name: &str) -> bool {
        let known = self.known(name).map(Field::data_type);
        matches!(known, Some(DataType::Utf8 | DataType::Null))
    }

    fn index(&mut self, name: &str) -> usize {
        let known = self.known(name);
        // A table may have names that differ only in letter case, and then so may its batches.
        let key = known.map_or_else(|| name.to_lowercase(), |field| field.name().clone());
        *self.by_name.entry(key).or_insert_with(|| {
            let name = known.map_or(name, |field| field.name());
            // The folders of an undeclared partition column decide how its values are spelled.
            let is_undeclared = known.is_some_and(|field| field.data_type().is_null());
            let is_key = self.keys.contains(&name.to_lowercase()) && !is_undeclared;
            let column = Column::new(name, known, is_key, self.options.allowed_growth());
            self.list.push(column);
            self.list.len() - 1
        })
    }

    /// Takes in the types, or else the values, of the columns whose type is open.
    fn learn(&mut self, file: &str, reader: &dyn Reader, origins: &[Origin]) -> Result<()> {
        let mut observers: Vec<Option<&mut dyn Observer>> =
            reader.columns().iter().map(|_| None).collect();
        for (column, origin) in self.list.iter_mut().zip(origins) {
            match *origin {
                Origin::Column { own, .. } if reader.cells() == Cells::Typed => {
                    column.declare(file, &reader.columns()[own], self.options.zone)?;
                }
                Origin::Column { own, .. } => observers[own] = column.observer(),
                Origin::Folder(ref value) => {
                    if let Some(shape) = column.shape() {
                        shape.see_folder(value);
                    }
                }
                Origin::Absent => {}
            }
        }
        if !self.options.skip_inference && self.options.settled.is_none() {
            reader.observe(&mut observers)?;
        }
        Ok(())
    }

    /// Objects whose keys are data, such as ids, would make a column of NULLs out of each key.
    fn refuse_sparse(&mut self, file: &str, reader: &dyn Reader, origins: &[Origin]) -> Result<()> {
        let Some((rows, bytes)) = reader.json_size() else {
            return Ok(());
        };
        let mut cells = 0_u64;
        for (column, origin) in self.list.iter_mut().zip(origins) {
            if let (Some(shape), Origin::Column { .. }) = (column.shape(), origin) {
                cells = cells.saturating_add(shape.take_cells(rows));
            }
        }
        if cells <= FREE_CELLS.max(bytes.saturating_mul(MOST_CELLS_PER_BYTE)) {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "{file}: its objects use keys as data, and each key would be a column that is nearly \
             all NULL: put them in one column, and make that a map or a string with --schema"
        )))
    }
}

fn refuse_too_wide(schema: &Schema, known: &Schema, files: &[File]) -> Result<()> {
    let count = |schema: &Schema| -> usize {
        let fields = schema.fields().iter();
        fields.map(|field| leaves(field.data_type())).sum()
    };
    match files.last() {
        Some(file) if count(schema) > MAX_COLUMNS.max(count(known)) => {
            let error = Error::refused(too_many_columns());
            Err(error.at(&file.name).in_file(&file.name))
        }
        _ => Ok(()),
    }
}

impl File {
    /// Fills in the columns that later files brought, and gives folder values their types.
    fn complete(&mut self, schema: &Schema, zone: Zone) -> Result<()> {
        let text = Field::new("folder", DataType::Utf8, true);
        self.origins.resize(schema.fields().len(), Origin::Absent);
        for (index, (origin, field)) in self.origins.iter_mut().zip(schema.fields()).enumerate() {
            match origin {
                Origin::Absent => self.lacks.push(index),
                Origin::Column { .. } => {}
                Origin::Folder(value) => {
                    *value = cast_field_in(zone, value, &text, field).map_err(|bad_value| {
                        Error::refused(bad_value.reason)
                            .at(format_args!("{}, folder {}=", self.name, field.name()))
                            .in_file(&self.name)
                            .in_column(field.name())
                    })?;
                }
            }
        }
        Ok(())
    }

    /// From now on, the batch's columns that are not `wanted` may be absent.
    pub fn read_only(&mut self, wanted: impl Fn(usize) -> bool) {
        let mut kept = Vec::new();
        for (column, origin) in self.origins.iter().enumerate() {
            if let Origin::Column { own, .. } = origin
                && wanted(column)
            {
                kept.push(*own);
            }
        }
        kept.sort_unstable();
        if !self.reader.read_only(&kept) {
            return;
        }
        for origin in &mut self.origins {
            if let Origin::Column { own, .. } = *origin {
                *origin = match kept.binary_search(&own) {
                    Ok(read) => Origin::Column { own, read },
                    Err(_) => Origin::Absent,
                };
            }
        }
    }
}
