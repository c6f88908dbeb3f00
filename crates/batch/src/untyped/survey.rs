//! Settles a column's date order and decimal mark from the file itself: by the first value of the
//! column that has one reading, else by the other columns. It reads only when a value calls for it,
//! and only as far as it must, and the answer never depends on which rows asked.

use std::sync::Mutex;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::DataType;
use keepone_base::{BadValue, Result, lock};
use keepone_values::digits::Digits;
use keepone_values::spelling::{
    Clue, ambiguous_number, mark_clue, order_clue, read_moment, read_number,
};
use keepone_values::{DateOrder, Spelling};

use super::Untyped;

pub struct Survey {
    given: Spelling,
    orders: Question<DateOrder>,
    marks: Question<char>,
}

/// One thing to find out about each column.
struct Question<T> {
    clue: fn(&str) -> Clue<T>,
    /// Whether a value that gives no clue is still of the kind: a date, or a number.
    is_of_kind: fn(&str) -> bool,
    findings: Mutex<Findings<T>>,
}

struct Findings<T> {
    first: Vec<Option<T>>,
    /// The columns that hold other text too, and so say nothing about their neighbours.
    mixed: Vec<bool>,
    /// Whether the whole file was read.
    complete: bool,
}

enum Answer<T> {
    /// No value of the rows in hand depends on it.
    Needless,
    Own(T),
    Neighbours(T),
    Unknown,
}

impl Survey {
    pub fn new(given: Spelling, columns: usize) -> Self {
        let is_number = |text: &str| {
            read_number(text, None).is_some_and(|number| Digits::parse(&number).is_some())
        };
        Self {
            given,
            orders: Question::new(
                |text| order_clue(unquoted(text)),
                |text| read_moment(unquoted(text), None).is_some(),
                columns,
            ),
            marks: Question::new(mark_clue, is_number, columns),
        }
    }

    pub fn given(&self) -> Spelling {
        self.given
    }

    pub fn date_order(
        &self,
        file: &Untyped,
        column: usize,
        cells: &StringArray,
    ) -> Result<Option<DateOrder>> {
        if self.given.date_order.is_some() {
            return Ok(self.given.date_order);
        }
        Ok(match self.orders.answer(file, column, cells)? {
            Answer::Own(order) | Answer::Neighbours(order) => Some(order),
            Answer::Needless | Answer::Unknown => None,
        })
    }

    /// With nothing to go by, `1.234` is what programs mean by it. But semicolons and decimal commas
    /// come from the countries where it is a thousand and more, and there it is a bad value.
    pub fn decimal_mark(
        &self,
        file: &Untyped,
        column: usize,
        cells: &StringArray,
    ) -> Result<Result<Option<char>, BadValue>> {
        if self.given.decimal_mark.is_some() {
            return Ok(Ok(self.given.decimal_mark));
        }
        Ok(
            match (self.marks.answer(file, column, cells)?, file.delimiter()) {
                (Answer::Unknown, Some(b';')) | (Answer::Neighbours(','), Some(b',')) => {
                    let row = cells.iter().position(|text| {
                        text.is_some_and(|text| mark_clue(text) == Clue::Ambiguous)
                    });
                    row.map_or(Ok(None), |row| {
                        Err(BadValue {
                            row,
                            reason: ambiguous_number(cells.value(row)),
                        })
                    })
                }
                (Answer::Own(mark) | Answer::Neighbours(mark), _) => Ok(Some(mark)),
                (Answer::Needless | Answer::Unknown, _) => Ok(None),
            },
        )
    }

    /// A question to add to the refusal of a value that is sound in another spelling than the one
    /// `found`. The value that settled that may be the bad one, and others would then be misread.
    pub fn doubt(
        &self,
        file: &Untyped,
        text: &str,
        to: &DataType,
        found: &Spelling,
    ) -> &'static str {
        if to.is_temporal()
            && self.given.date_order.is_none()
            && let Some(order) = order_clue(unquoted(text)).settled()
            && found.date_order.is_some_and(|found| found != order)
            && read_moment(unquoted(text), Some(order)).is_some()
            && read_moment(unquoted(text), found.date_order).is_none()
        {
            return "; say which dates are right with --date-order";
        }
        // Between commas, a decimal comma is the odd one out.
        let is_usual = found.decimal_mark == Some('.') && file.delimiter() == Some(b',');
        if to.is_numeric()
            && self.given.decimal_mark.is_none()
            && !is_usual
            && let Some(mark) = mark_clue(text).settled()
            && found.decimal_mark.is_some_and(|found| found != mark)
        {
            return "; say which numbers are right with --decimal-mark";
        }
        ""
    }

    /// The spelling under which to judge what these cells hold.
    pub fn for_inference(
        &self,
        file: &Untyped,
        column: usize,
        cells: &StringArray,
    ) -> Result<Spelling> {
        let mark = match file.delimiter() {
            None => None,
            // Between commas, `"1,10"` may as well be a list of two numbers.
            Some(delimiter) => match self.decimal_mark(file, column, cells)? {
                Ok(Some(',')) if delimiter == b',' => self.given.decimal_mark.or(Some('.')),
                mark => mark.unwrap_or(None),
            },
        };
        Ok(Spelling {
            date_order: self.date_order(file, column, cells)?,
            decimal_mark: mark,
        })
    }
}

/// A date in JSON is a string.
fn unquoted(text: &str) -> &str {
    text.trim_matches('"')
}

impl<T: Copy + PartialEq> Question<T> {
    fn new(clue: fn(&str) -> Clue<T>, is_of_kind: fn(&str) -> bool, columns: usize) -> Self {
        let findings = Findings {
            first: vec![None; columns],
            mixed: vec![false; columns],
            complete: false,
        };
        Self {
            clue,
            is_of_kind,
            findings: Mutex::new(findings),
        }
    }

    fn answer(&self, file: &Untyped, column: usize, cells: &StringArray) -> Result<Answer<T>> {
        if cells
            .iter()
            .flatten()
            .all(|text| (self.clue)(text) == Clue::Nothing)
        {
            return Ok(Answer::Needless);
        }
        let mut findings = lock(&self.findings);
        if findings.first[column].is_none() && !findings.complete {
            self.search(file, column, &mut findings)?;
        }
        let Findings { first, mixed, .. } = &*findings;
        let mut neighbours = first
            .iter()
            .zip(mixed)
            .filter_map(|(first, mixed)| first.filter(|_| !mixed));
        Ok(match (first[column], neighbours.next()) {
            (Some(own), _) => Answer::Own(own),
            (None, Some(theirs)) if neighbours.all(|other| other == theirs) => {
                Answer::Neighbours(theirs)
            }
            _ => Answer::Unknown,
        })
    }

    /// Reads from the start until this column is settled, and notes what it sees of the others.
    fn search(&self, file: &Untyped, wanted: usize, findings: &mut Findings<T>) -> Result<()> {
        for batch in file.scan()? {
            for (column, cells) in batch?.columns().iter().enumerate() {
                let mut texts = cells
                    .as_string::<i32>()
                    .iter()
                    .flatten()
                    .filter(|text| !text.trim().is_empty() && !file.stands_for_null(text));
                let (first, mixed) = (&mut findings.first[column], &mut findings.mixed[column]);
                while let Some(text) = texts.next().filter(|_| !*mixed || first.is_none()) {
                    let clue = (self.clue)(text);
                    *mixed |= clue == Clue::Nothing && !(self.is_of_kind)(text);
                    *first = first.or(clue.settled());
                }
            }
            if findings.first[wanted].is_some() {
                return Ok(());
            }
        }
        findings.complete = true;
        Ok(())
    }
}
