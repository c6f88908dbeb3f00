use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::syntax::{Slot, Syntax};

/// A table format in which commits are published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SnapshotFormat {
    /// Delta Lake, for Parquet tables.
    Delta,
    /// Apache Iceberg, version 2, for Parquet and ORC tables.
    Iceberg,
}

impl SnapshotFormat {
    /// As options and reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Delta => "delta",
            Self::Iceberg => "iceberg",
        }
    }
}

impl Display for SnapshotFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Delta => "Delta",
            Self::Iceberg => "Iceberg",
        })
    }
}

/// Formats between commas, as `delta,iceberg`.
#[derive(Clone, Copy)]
pub struct SnapshotFormatList;

/// The formats that one use of a [`SnapshotFormatList`] option gives.
pub struct SnapshotFormats(Vec<SnapshotFormat>);

impl Syntax for SnapshotFormatList {
    type Value = SnapshotFormats;

    fn parse(self, text: &str) -> Result<SnapshotFormats, String> {
        let format = |word: &str| match word.trim().to_ascii_lowercase().as_str() {
            "delta" => Ok(SnapshotFormat::Delta),
            "iceberg" => Ok(SnapshotFormat::Iceberg),
            _ => Err("expected delta, iceberg or delta,iceberg".to_owned()),
        };
        let formats: Result<_, _> = text.split(',').map(format).collect();
        formats.map(SnapshotFormats)
    }

    fn print(self, SnapshotFormats(formats): &SnapshotFormats) -> String {
        let names: Vec<&str> = formats.iter().map(|format| format.name()).collect();
        names.join(",")
    }

    fn json(self, SnapshotFormats(formats): &SnapshotFormats) -> Value {
        formats.iter().map(|format| format.name()).collect()
    }

    fn python_type(self) -> String {
        "Names".to_owned()
    }
}

impl Slot<SnapshotFormats> for Vec<SnapshotFormat> {
    const REPEATS: bool = true;

    fn put(&mut self, SnapshotFormats(formats): SnapshotFormats) {
        self.extend(formats);
    }

    /// Sorted and without repeats, so that one choice has one spelling.
    fn values(&self) -> Vec<SnapshotFormats> {
        let mut formats = self.clone();
        formats.sort();
        formats.dedup();
        Vec::from_iter((!formats.is_empty()).then_some(SnapshotFormats(formats)))
    }
}
