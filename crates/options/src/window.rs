use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::syntax::Syntax;

/// How far from the batch's partitions a merge looks for its keys. It parses from text such as `day 3d`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// A partition column.
    pub column: String,
    /// In either direction, the ends included.
    pub reach: Reach,
}

/// A distance between two values of a partition column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reach {
    /// Between times. Between dates, it is rounded up to whole days.
    Hours(u32),
    /// Between dates or times.
    Days(u32),
    /// Between whole numbers. Between dates or times, it counts days.
    Number(u64),
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (column, reach) = text.trim().rsplit_once(char::is_whitespace)?;
            let column = column.trim();
            let quoted = column
                .strip_prefix('`')
                .and_then(|rest| rest.strip_suffix('`'));
            let reach = match (reach.strip_suffix('h'), reach.strip_suffix('d')) {
                (Some(hours), _) => Reach::Hours(hours.parse().ok()?),
                (_, Some(days)) => Reach::Days(days.parse().ok()?),
                _ => Reach::Number(reach.parse().ok()?),
            };
            Some(Self {
                column: quoted.map_or(column.to_owned(), |name| name.replace("``", "`")),
                reach,
            })
        };
        parse().ok_or_else(|| {
            "expected a partition column and a distance, such as 'day 3d', 'hour 12h' or 'run 5'".into()
        })
    }
}

impl Display for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.column.contains('`') || self.column.trim() != self.column {
            write!(formatter, "`{}`", self.column.replace('`', "``"))?;
        } else {
            formatter.write_str(&self.column)?;
        }
        match self.reach {
            Reach::Hours(hours) => write!(formatter, " {hours}h"),
            Reach::Days(days) => write!(formatter, " {days}d"),
            Reach::Number(number) => write!(formatter, " {number}"),
        }
    }
}

/// `day 3d`.
#[derive(Clone, Copy)]
pub struct ColumnAndReach;

impl Syntax for ColumnAndReach {
    type Value = Window;

    fn parse(self, text: &str) -> Result<Window, String> {
        text.parse()
    }

    fn print(self, window: &Window) -> String {
        window.to_string()
    }
}
