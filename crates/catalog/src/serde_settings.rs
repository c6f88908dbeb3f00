//! From a serde and its parameters to how the files are read.

use keepone_base::{Error, Result};
use keepone_text::TextOptions;

use super::spark_schema;
use crate::objects::{Definition, Parameters, Table};

/// Parameters that change what a file means, each with the values that keepone reads as Hive does.
const OTHER_READINGS: [(&str, &[&str]); 10] = [
    ("hive.lazysimple.extended_boolean_literal", &["false"]),
    ("hive.serialization.decode.binary.as.base64", &["true"]),
    ("line.delim", &["\n", "10"]),
    ("orc.force.positional.evolution", &["false"]),
    ("parquet.column.index.access", &["false"]),
    ("serialization.encoding", &["utf-8", "utf8"]),
    ("serialization.last.column.takes.rest", &["false"]),
    ("skip.footer.line.count", &["0"]),
    ("textinputformat.record.delimiter", &["\n"]),
    ("timestamp.formats", &[""]),
];

#[derive(PartialEq)]
pub enum FileSettings {
    Parquet,
    Orc,
    Text(TextOptions),
}

impl FileSettings {
    /// `stored` is the table's own definition, or that of one of its partitions.
    pub(super) fn of(table: &Table, stored: &Definition) -> Result<Self> {
        // As in Hive, the table's parameters win over the serde's.
        let mut parameters = stored.serde_parameters.clone();
        parameters.extend(table.definition.parameters.clone());
        for (name, understood) in OTHER_READINGS {
            if let Some(value) = parameters
                .get(name)
                .filter(|value| !understood.contains(&&*value.to_lowercase()))
            {
                return Err(Error::refused(format_args!(
                    "keepone cannot read files as {name}={value:?} asks; use the table's own engine"
                )));
            }
        }
        if let Some(provider) = spark_schema::provider(&parameters) {
            return match &*provider {
                "parquet" => Ok(Self::Parquet),
                "orc" => Ok(Self::Orc),
                _ => Err(unknown(&format!("Spark's data source {provider}"))),
            };
        }
        let class = |name: &'_ str| name.rsplit('.').next().unwrap_or_default().to_owned();
        let serde = &stored.serde;
        let input = &stored.input_format;
        match (&*class(serde), &*class(input)) {
            ("ParquetHiveSerDe", "MapredParquetInputFormat") => Ok(Self::Parquet),
            ("OrcSerde", "OrcInputFormat") => Ok(Self::Orc),
            ("LazySimpleSerDe", "TextInputFormat") => text_options(&parameters).map(Self::Text),
            _ => Err(unknown(&format!("the serde {serde} over {input}"))),
        }
    }
}

/// Also for CSV: OpenCSVSerde and Spark read quotes, backslashes and line breaks in their own ways,
/// so rows that were read or written as plain CSV would change.
fn unknown(what: &str) -> Error {
    Error::refused(format_args!(
        "keepone knows Parquet, ORC and Hive's text, but not {what}; \
         copy the table with CREATE TABLE ... STORED AS PARQUET AS SELECT, and name the copy"
    ))
}

fn text_options(parameters: &Parameters) -> Result<TextOptions> {
    let usual = TextOptions::hive();
    let get = |names: &[&str]| names.iter().find_map(|&name| parameters.get(name));
    let byte =
        |names: &[&str], usual: u8| get(names).and_then(|text| as_byte(text)).unwrap_or(usual);
    let header_lines = get(&["skip.header.line.count"]).map_or(Ok(0), |count| {
        count.parse().map_err(|_| {
            Error::refused(format_args!(
                "skip.header.line.count is {count:?}, not a count"
            ))
        })
    })?;
    Ok(TextOptions {
        delimiter: byte(&["field.delim", "serialization.format"], usual.delimiter),
        // The second is Hive 2's spelling.
        collection_delimiter: byte(
            &["collection.delim", "colelction.delim"],
            usual.collection_delimiter,
        ),
        map_key_delimiter: byte(&["mapkey.delim"], usual.map_key_delimiter),
        escape: get(&["escape.delim"]).map(|text| as_byte(text).unwrap_or(b'\\')),
        null_marker: get(&["serialization.null.format"])
            .unwrap_or(&usual.null_marker)
            .clone(),
        header_lines,
        ..usual
    })
}

/// To Hive a number is a signed byte's code, and other text gives the low byte of its first character.
fn as_byte(text: &str) -> Option<u8> {
    text.parse()
        .map(i8::cast_unsigned)
        .ok()
        .or(text.encode_utf16().next().map(|unit| unit as u8))
}
