//! The order columns of a rule, and which of two rows they prefer.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use keepone_base::{BadValue, Error, Result, shell_word};
use keepone_batch::CHANGE_POSITION;
use keepone_options::{OrderTerm, Rule, TableFormat};
use keepone_runtime::arrow_limit;
use keepone_table::columns::position;
use keepone_table::{ColumnId, Columns, OpenTable};
use keepone_values::instants::is_timestamp;
use keepone_values::{Meaning, Zone, cast_exact, cast_field_in, parse_columns, type_name};

use super::comparable::{Encoded, Encoder};
use super::spec::unpadded;
use super::text_order::TextOrder;

/// The first byte of an encoded value, in Arrow's row format and for text alike.
const NULL: u8 = 0;
const PRESENT: u8 = 1;

/// The order columns. With none, it compares any bytes as bytes.
#[derive(Default)]
pub struct OrderSpec {
    /// Data or partition columns, the deciding one first.
    pub columns: Vec<ColumnId>,
    terms: Vec<Term>,
    /// `--latest-by` or `--earliest-by`, for messages.
    flag: &'static str,
    least_wins: bool,
}

/// How one order column compares.
struct Term {
    name: String,
    /// The column's type, or the one that the rule casts it to.
    data_type: DataType,
    /// The table's, on whose clock a cast reads a time that has no offset.
    zone: Zone,
    is_padded: bool,
    method: Method,
}

enum Method {
    /// Values become bytes of which the greater win.
    Bytes(Encoder),
    /// Text stays text, since two values may turn out to order two ways.
    Text(TextOrder),
}

/// How one row's order values compare with another's. The greater row wins.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub ordering: Ordering,
    /// The lesser row is so only because it has NULL where the other has a value.
    pub is_by_null: bool,
}

/// The order values of some rows: for each row its columns, each but the last behind its length.
pub enum OrderValues {
    /// A single column that is no text needs no copy.
    Plain(Encoded),
    Joined {
        bytes: Vec<u8>,
        starts: Vec<usize>,
    },
}

impl OrderValues {
    pub fn row(&self, row: usize) -> &[u8] {
        match self {
            Self::Plain(encoded) => encoded.row(row),
            Self::Joined { bytes, starts } => &bytes[starts[row]..starts[row + 1]],
        }
    }
}

impl OrderSpec {
    pub fn new(rule: &Rule, table: &OpenTable, columns: &Columns) -> Result<Self> {
        let mut spec = Self {
            flag: rule.order_flag(),
            least_wins: rule.is_earliest(),
            ..Self::default()
        };
        // Until a feed's first merge, no row has a position.
        if rule.feed_kind().is_some() && columns.find(CHANGE_POSITION).is_none() {
            return Ok(spec);
        }
        for text in rule.order_columns() {
            // Spark names a computed column after its SQL, so the name itself comes first.
            let term = match columns.find(text) {
                Some(_) => OrderTerm::column(text),
                None => OrderTerm::parse(text),
            };
            let column = columns.resolve(spec.flag, &term.column)?;
            spec.terms.push(spec.bind(&term, table, columns, column)?);
            spec.columns.push(column);
        }
        Ok(spec)
    }

    fn bind(
        &self,
        term: &OrderTerm,
        table: &OpenTable,
        columns: &Columns,
        column: ColumnId,
    ) -> Result<Term> {
        let field = &columns[column];
        let data_type = match &term.cast {
            Some(name) => parse_type(name).map_err(|error| error.at(self.flag))?,
            None => field.data_type().clone(),
        };
        let method = if data_type != DataType::Utf8 || term.cast.is_some() {
            Method::Bytes(Encoder::new([&data_type], self.least_wins)?)
        } else if is_undeclared(table, columns, column) {
            Method::Text(TextOrder::Undeclared)
        } else {
            Method::Text(TextOrder::Declared)
        };
        Ok(Term {
            name: field.name().clone(),
            data_type,
            zone: table.time_zone(),
            is_padded: table.is_padded(field.name()),
            method,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Encodes the values of `columns`. `refuse` names a value that the rule's cast cannot take.
    pub fn encode(
        &self,
        arrays: &[ArrayRef],
        refuse: impl Fn(&str, BadValue) -> Error,
    ) -> Result<OrderValues> {
        let mut columns = Vec::with_capacity(arrays.len());
        for (term, values) in self.terms.iter().zip(arrays) {
            columns.push(term.encode(values, &refuse)?);
        }
        let rows = arrays.first().map_or(0, |values| values.len());
        Ok(match columns.pop() {
            None => OrderValues::Plain(Encoded::NO_COLUMNS),
            Some(TermValues::Bytes(only)) if columns.is_empty() => OrderValues::Plain(only),
            Some(last) => join(&columns, &last, rows),
        })
    }

    /// The types in which the columns compare.
    pub fn types(&self) -> impl Iterator<Item = &DataType> {
        self.terms.iter().map(|term| &term.data_type)
    }

    /// Undoes [`Self::encode`], but for the rule's casts. Text comes as bytes.
    pub fn decode(&self, rows: &[&[u8]]) -> Result<Vec<ArrayRef>> {
        let mut rests = rows.to_vec();
        let mut columns = Vec::new();
        for (index, term) in self.terms.iter().enumerate() {
            let is_last = index + 1 == self.terms.len();
            let values = rests.iter_mut().map(|rest| next_value(rest, is_last));
            match &term.method {
                Method::Bytes(encoder) => columns.extend(encoder.decode(values)?),
                Method::Text(_) => {
                    let texts = values.map(|value| value.strip_prefix(&[PRESENT]));
                    columns.push(Arc::new(texts.collect::<BinaryArray>()));
                }
            }
        }
        Ok(columns)
    }

    /// Whether a row's encoded values start with NULL.
    pub fn starts_with_null(&self, mut row: &[u8]) -> bool {
        next_value(&mut row, self.terms.len() <= 1).first() == Some(&NULL)
    }

    /// Compares two rows' encoded values. Refuses text that orders differently from what it spells.
    #[inline]
    pub fn compare(&self, mut a: &[u8], mut b: &[u8]) -> Result<Comparison> {
        let mut comparison = Comparison {
            ordering: Ordering::Equal,
            is_by_null: false,
        };
        if self.terms.is_empty() {
            comparison.ordering = a.cmp(b);
        }
        for (index, term) in self.terms.iter().enumerate() {
            let is_last = index + 1 == self.terms.len();
            let ours = next_value(&mut a, is_last);
            let theirs = next_value(&mut b, is_last);
            let has_null = ours[0] == NULL || theirs[0] == NULL;
            comparison.ordering = match &term.method {
                Method::Text(order) if !has_null => {
                    self.compare_text(term, *order, &ours[1..], &theirs[1..])?
                }
                _ => ours.cmp(theirs),
            };
            if comparison.ordering.is_ne() {
                comparison.is_by_null = has_null;
                break;
            }
        }
        Ok(comparison)
    }

    fn compare_text(&self, term: &Term, order: TextOrder, a: &[u8], b: &[u8]) -> Result<Ordering> {
        let ascending = order
            .compare(a, b)
            .map_err(|doubt| doubt.refusal(self.flag, &term.name))?;
        Ok(if self.least_wins {
            ascending.reverse()
        } else {
            ascending
        })
    }

    /// `--derive` options that give a delete, where it has NULL, an order value that always wins.
    pub fn derivations_for_deletes(&self, delete_when: &str) -> String {
        let derivation = |term: &Term| {
            let name = format!("`{}`", term.name.replace('`', "``"));
            let name = if term
                .name
                .chars()
                .all(|c| c.is_ascii_alphabetic() || c == '_')
            {
                &term.name
            } else {
                &name
            };
            let value = term.unbeatable_value(self.least_wins);
            let sql = format!("{name} = if({name} is null and ({delete_when}), {value}, {name})");
            format!("--derive {}", shell_word(&sql))
        };
        self.terms
            .iter()
            .map(derivation)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// One order column of some rows.
enum TermValues {
    Bytes(Encoded),
    /// As `Binary`.
    Text(ArrayRef),
}

impl TermValues {
    fn write(&self, row: usize, bytes: &mut Vec<u8>) {
        match self {
            Self::Bytes(encoded) => bytes.extend_from_slice(encoded.row(row)),
            Self::Text(texts) if texts.is_null(row) => bytes.push(NULL),
            Self::Text(texts) => {
                bytes.push(PRESENT);
                bytes.extend_from_slice(texts.as_binary::<i32>().value(row));
            }
        }
    }
}

impl Term {
    fn encode(
        &self,
        values: &ArrayRef,
        refuse: impl Fn(&str, BadValue) -> Error,
    ) -> Result<TermValues> {
        let values = if self.is_padded {
            &unpadded(values)?
        } else {
            values
        };
        let Method::Bytes(encoder) = &self.method else {
            let texts = cast(values, &DataType::Binary).map_err(arrow_limit)?;
            return Ok(TermValues::Text(texts));
        };
        let typed = match (values.data_type(), &self.data_type) {
            // Stored text comes as bytes, which the encoder takes as they are.
            (DataType::BinaryView, DataType::Utf8 | DataType::Binary) => Ok(values.clone()),
            (DataType::BinaryView, _) => {
                cast_exact(values, &DataType::Utf8).and_then(|texts| self.cast(&texts))
            }
            _ => self.cast(values),
        };
        let typed = typed.map_err(|bad_value| refuse(&self.name, bad_value))?;
        Ok(TermValues::Bytes(encoder.encode(&[typed])?))
    }

    fn cast(&self, values: &ArrayRef) -> Result<ArrayRef, BadValue> {
        if *values.data_type() != DataType::Utf8
            || !is_timestamp(&self.data_type)
            || self.zone.is_utc()
        {
            return cast_exact(values, &self.data_type);
        }
        // As instants, times with and without an offset order rightly among each other.
        let texts = Field::new(&self.name, DataType::Utf8, true);
        let instants = Meaning::Instants(self.zone)
            .given_to(texts.clone().with_data_type(self.data_type.clone()));
        cast_field_in(self.zone, values, &texts, &instants)
    }

    /// SQL for a value that beats any that people really have.
    fn unbeatable_value(&self, least_wins: bool) -> String {
        let (least, greatest) = match &self.data_type {
            DataType::Utf8 if matches!(self.method, Method::Text(TextOrder::Undeclared)) => {
                ("0".to_owned(), "9".repeat(30))
            }
            DataType::Utf8 | DataType::Binary => (" ".to_owned(), "~".to_owned()),
            DataType::Boolean => ("false".to_owned(), "true".to_owned()),
            &DataType::Decimal128(precision, scale) => {
                let nines = "9".repeat(usize::from(precision) - scale as usize);
                (format!("-0{nines}"), format!("0{nines}"))
            }
            number if number.is_numeric() => {
                let bits = 8 * number.primitive_width().unwrap_or(8).min(8) as u32;
                let greatest = i64::MAX >> (64 - bits);
                (format!("-{greatest}"), greatest.to_string())
            }
            // Within what a timestamp in nanoseconds holds.
            _ => ("1700-01-01".to_owned(), "2200-01-01".to_owned()),
        };
        let value = if least_wins { least } else { greatest };
        format!("cast('{value}' as {})", type_name(&self.data_type))
    }
}

fn join(leading: &[TermValues], last: &TermValues, rows: usize) -> OrderValues {
    let mut bytes = Vec::new();
    let mut starts = Vec::with_capacity(rows + 1);
    for row in 0..rows {
        starts.push(bytes.len());
        for column in leading {
            let length_at = bytes.len();
            bytes.extend_from_slice(&[0; 4]);
            column.write(row, &mut bytes);
            let length = (bytes.len() - length_at - 4) as u32;
            bytes[length_at..][..4].copy_from_slice(&length.to_ne_bytes());
        }
        last.write(row, &mut bytes);
    }
    starts.push(bytes.len());
    OrderValues::Joined { bytes, starts }
}

/// Takes one column off the front of a row's encoded values.
#[inline]
fn next_value<'a>(bytes: &mut &'a [u8], is_last: bool) -> &'a [u8] {
    if is_last {
        return bytes;
    }
    let (length, rest) = bytes.split_first_chunk().expect("`join` wrote a length");
    let (value, rest) = rest.split_at(u32::from_ne_bytes(*length) as usize);
    *bytes = rest;
    value
}

fn parse_type(name: &str) -> Result<DataType> {
    match parse_columns(&format!("c {name}"))?.pop() {
        Some((_, Some(data_type))) if !data_type.is_nested() => Ok(data_type),
        _ => Err(Error::refused(format_args!(
            "cannot order by the type {name}"
        ))),
    }
}

/// Whether a column is text only because nothing gives its type: a folder's name, or a CSV's field.
fn is_undeclared(table: &OpenTable, columns: &Columns, column: ColumnId) -> bool {
    match columns.partition_level(column) {
        Some(level) => table.partition_columns[level].data_type().is_null(),
        None => {
            table.description.format == Some(TableFormat::Csv)
                && position(&table.description.schema, columns[column].name()).is_none()
        }
    }
}
