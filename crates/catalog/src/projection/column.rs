//! The values that a projection gives one partition column, and their spelling in a location.

use arrow::datatypes::DataType;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use keepone_base::{Error, Result};

use super::dates::{DateFormat, Dates, Span};
use super::setting;
use crate::folder_name::NULL_VALUE;
use crate::objects::{Column, Definition};
use crate::types;

// How Hive spells a partition's value.
const DATE: &str = "%Y-%m-%d";
const TIMESTAMP: &str = "%Y-%m-%d %H:%M:%S";

pub struct ProjectedColumn {
    pub name: String,
    data_type: DataType,
    values: Values,
}

enum Values {
    Listed(Vec<String>),
    Integers {
        least: i64,
        most: i64,
        step: u32,
        digits: usize,
    },
    Dates(Dates),
    /// Whatever a query asks for.
    Injected,
}

/// One column's parameters.
struct Settings<'a> {
    table: &'a Definition,
    column: &'a str,
}

impl Settings<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        setting(self.table, &format!("projection.{}.{name}", self.column))
    }

    fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| self.unusable(name))
    }

    fn range(&self) -> Result<(&str, &str)> {
        let bounds = self.require("range")?.split_once(',');
        let (first, last) = bounds.ok_or_else(|| self.unusable("range"))?;
        Ok((first.trim(), last.trim()))
    }

    /// A number of 1 or more, which is 1 unless it is given.
    fn count(&self, name: &str) -> Result<u32> {
        let count = self.get(name).unwrap_or("1").trim().parse().ok();
        count
            .filter(|&count| count > 0)
            .ok_or_else(|| self.unusable(name))
    }

    fn unusable(&self, name: &str) -> Error {
        let full_name = format!("projection.{}.{name}", self.column);
        match self.get(name) {
            Some(value) => Error::refused(format_args!(
                "keepone cannot follow the partition projection {full_name}={value:?}"
            )),
            None => Error::refused(format_args!("its partition projection lacks {full_name}")),
        }
    }

    fn listed(&self) -> Result<Values> {
        let list = self.require("values")?;
        if list.contains('/') {
            return Err(self.unusable("values"));
        }
        Ok(Values::Listed(list.split(',').map(str::to_owned).collect()))
    }

    fn integers(&self) -> Result<Values> {
        const MOST_DIGITS: u32 = 255;
        let (least, most) = self.range()?;
        let digits = match self.get("digits") {
            Some("0") => 1,
            _ => self.count("digits")?,
        };
        Ok(Values::Integers {
            least: least.parse().map_err(|_| self.unusable("range"))?,
            most: most.parse().map_err(|_| self.unusable("range"))?,
            step: self.count("interval")?,
            digits: digits.min(MOST_DIGITS) as usize,
        })
    }

    fn dates(&self) -> Result<Values> {
        let format =
            DateFormat::new(self.require("format")?).ok_or_else(|| self.unusable("format"))?;
        let unit = self.get("interval.unit").unwrap_or(format.unit());
        let step = Span::new(self.count("interval")?, unit)
            .ok_or_else(|| self.unusable("interval.unit"))?;
        let dates =
            Dates::new(format, self.range()?, step).ok_or_else(|| self.unusable("range"))?;
        Ok(Values::Dates(dates))
    }
}

impl ProjectedColumn {
    pub fn of(table: &Definition, column: &Column) -> Result<Self> {
        let settings = Settings {
            table,
            column: &column.name,
        };
        let values = match settings.require("type")?.trim().to_lowercase().as_str() {
            "enum" => settings.listed()?,
            "integer" => settings.integers()?,
            "date" => settings.dates()?,
            "injected" => Values::Injected,
            _ => return Err(settings.unusable("type")),
        };
        Ok(Self {
            name: column.name.clone(),
            data_type: types::field(column)?.data_type().clone(),
            values,
        })
    }

    /// What its spellings match. It captures nothing, and has a `/` just where they have one.
    pub fn regex(&self) -> String {
        match &self.values {
            Values::Listed(values) => {
                let choices: Vec<String> =
                    values.iter().map(|value| regex::escape(value)).collect();
                format!("(?:{})", choices.join("|"))
            }
            Values::Integers { digits, .. } => format!("(?:-[0-9]+|[0-9]{{{digits},}})"),
            Values::Dates(dates) => dates.format.regex(),
            Values::Injected => r"[^\x2F]+".to_owned(),
        }
    }

    /// Spellings that between them have each kind of character that any will have.
    pub fn examples(&self) -> Vec<String> {
        match &self.values {
            Values::Listed(values) => values.clone(),
            Values::Dates(dates) => vec![dates.format.spell(dates.start)],
            Values::Integers { .. } | Values::Injected => Vec::new(),
        }
    }

    /// A partition's value as its location spells it. `None` if a query would not get it back from there.
    pub fn spell(&self, value: &str) -> Option<String> {
        // In a column of text, `3` is not `03`.
        let number = value
            .parse::<i64>()
            .ok()
            .filter(|_| self.data_type != DataType::Utf8);
        match &self.values {
            Values::Listed(values) => {
                let is_it = |listed: &&String| {
                    *listed == value || (number.is_some() && listed.parse().ok() == number)
                };
                values.iter().find(is_it).cloned()
            }
            Values::Integers { digits, .. } => {
                let spelled = format!("{:0digits$}", value.parse::<i64>().ok()?);
                (number.is_some() || spelled == value).then_some(spelled)
            }
            Values::Dates(dates) if self.data_type.is_temporal() => {
                let time = parse_time(value)?;
                let spelled = dates.format.spell(time);
                (dates.format.parse(&spelled) == Some(time)).then_some(spelled)
            }
            Values::Dates(dates) => dates.format.parse(value).map(|_| value.to_owned()),
            Values::Injected => {
                (value != NULL_VALUE && !value.contains('/')).then(|| value.to_owned())
            }
        }
    }

    /// The value that a location spells so.
    pub fn value_of(&self, spelled: &str) -> Option<String> {
        match &self.values {
            Values::Dates(dates) if self.data_type.is_temporal() => {
                let pattern = if self.data_type == DataType::Date32 {
                    DATE
                } else {
                    TIMESTAMP
                };
                Some(dates.format.parse(spelled)?.format(pattern).to_string())
            }
            _ if self.data_type.is_integer() => Some(spelled.parse::<i64>().ok()?.to_string()),
            _ => Some(spelled.to_owned()),
        }
    }

    /// Whether a value is in the range, and on one of its steps.
    pub fn contains(&self, value: &str) -> bool {
        let Some(spelled) = self.spell(value) else {
            return false;
        };
        match &self.values {
            Values::Integers {
                least, most, step, ..
            } => spelled.parse::<i64>().is_ok_and(|number| {
                (*least..=*most).contains(&number)
                    && number.abs_diff(*least) % u64::from(*step) == 0
            }),
            Values::Dates(dates) => dates.contains(&spelled),
            Values::Listed(_) | Values::Injected => true,
        }
    }
}

fn parse_time(value: &str) -> Option<NaiveDateTime> {
    let midnight =
        |_| NaiveDate::parse_from_str(value, DATE).map(|date| date.and_time(NaiveTime::MIN));
    NaiveDateTime::parse_from_str(value, TIMESTAMP)
        .or_else(midnight)
        .ok()
}
