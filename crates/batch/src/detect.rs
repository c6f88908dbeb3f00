//! Finds a file's format: from the option, the extension, then the first bytes.

use std::collections::HashSet;

use arrow::datatypes::Schema;
use keepone_base::{Error, Result, shell_word};
use keepone_text::Codec;

use crate::packed::Packed;
use crate::reader::Reader;
use crate::typed::{self, avro::Avro, declared::Declared, ipc::Ipc};
use crate::untyped::csv::{self, Header};
use crate::untyped::json;
use crate::{BatchFormat, Input, ReadOptions};

const HEAD_BYTES: u64 = 4096;

/// `None` for a file with nothing in it.
pub fn open(
    input: &Input,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Option<Box<dyn Reader>>> {
    if let Some(declaration) = &input.declaration {
        return Ok(Some(Box::new(Declared::open(
            input.source.clone(),
            declaration,
            options.zone,
        )?)));
    }
    let packed = Packed::open(input.source.clone())?;
    let head = packed.head(HEAD_BYTES)?;
    if head.is_empty() {
        return Ok(None);
    }
    refuse_foreign(packed.name(), &head)?;
    let format = options
        .format
        .or(by_extension(packed.name()))
        .or(by_magic(&head));
    Ok(Some(match format {
        Some(BatchFormat::Parquet) => typed::parquet(packed.into_source()?, options.zone)?,
        Some(BatchFormat::Orc) => typed::orc(packed.into_source()?, input, options)?,
        Some(BatchFormat::Avro) => Box::new(Avro::open(packed)?),
        Some(BatchFormat::Arrow) => Box::new(Ipc::open(packed.into_source()?)?),
        _ => {
            return open_text(
                packed.decoded(&head, options.encoding.as_deref())?,
                format,
                input,
                options,
                known,
            );
        }
    }))
}

fn open_text(
    packed: Packed,
    format: Option<BatchFormat>,
    input: &Input,
    options: &ReadOptions,
    known: &Schema,
) -> Result<Option<Box<dyn Reader>>> {
    let table = known.fields().iter().map(|field| field.name());
    let names: HashSet<String> = table
        .chain(&options.positional)
        .chain(&options.expected)
        .map(|name| name.to_lowercase())
        .collect();
    let by_position = typed::positional(input, options);
    let header = |usual| Header::find(&packed, options, usual, &names, &by_position);
    let head = packed.head(HEAD_BYTES)?;
    let header = match format {
        Some(BatchFormat::Csv) => header(b',')?,
        Some(BatchFormat::Tsv) => header(b'\t')?,
        Some(BatchFormat::Json) => return json::open(packed, input, options).map(Some),
        Some(_) => return typed::hive_text(packed, input, options, known),
        None if looks_like_json(&head, &names) => {
            return json::open(packed, input, options).map(Some);
        }
        None => {
            let found = if options.columns.is_empty() {
                // Whatever keeps the file from being CSV, reading it as Hive text will report.
                let found = header(b',')
                    .inspect_err(|error| tracing::debug!(%error, "the file is no CSV"))
                    .unwrap_or(None);
                found.filter(|found| found.is_plain(!options.positional.is_empty()))
            } else if head.contains(&1) || options.text.as_ref().is_some_and(|text| !text.quoted) {
                None
            } else {
                header(b',')?
            };
            if found.is_none() {
                refuse_quoted_text(packed.name(), &head, options, &by_position)?;
                return typed::hive_text(packed, input, options, known);
            }
            found
        }
    };
    header
        .map(|header| csv::open(packed, header, options))
        .transpose()
}

/// A file of no known format may be a CSV without a header. As Hive text, its quotes would be stored.
fn refuse_quoted_text(
    name: &str,
    head: &[u8],
    options: &ReadOptions,
    by_position: &[String],
) -> Result<()> {
    let dialect = typed::text_options(options);
    let mut fields = head.split(|&byte| byte == dialect.delimiter || byte == b'\n');
    let has_quotes = fields.any(|field| field.starts_with(b"\""));
    if dialect.quoted || dialect.delimiter == 1 || by_position.is_empty() || !has_quotes {
        return Ok(());
    }
    let columns = if options.columns.is_empty() {
        by_position
    } else {
        &options.columns
    };
    Err(Error::refused(format_args!(
        "cannot tell whether the quotes in {name} belong to its values: if they do not, give \
         --batch-format csv --batch-columns {}; if they do, give text as the format",
        shell_word(&columns.join(","))
    )))
}

fn by_extension(name: &str) -> Option<BatchFormat> {
    let name = if Codec::from_name(name).is_some() {
        name.rsplit_once('.')?.0
    } else {
        name
    };
    Some(match name.rsplit_once('.')?.1.to_lowercase().as_str() {
        "parquet" | "parq" | "pq" => BatchFormat::Parquet,
        "orc" => BatchFormat::Orc,
        "avro" => BatchFormat::Avro,
        "arrow" | "arrows" | "feather" | "ipc" => BatchFormat::Arrow,
        "csv" => BatchFormat::Csv,
        "tsv" | "tab" => BatchFormat::Tsv,
        "json" | "jsonl" | "ndjson" => BatchFormat::Json,
        _ => return None,
    })
}

pub fn by_magic(head: &[u8]) -> Option<BatchFormat> {
    let format = match head {
        [b'P', b'A', b'R', b'1' | b'E', ..] => BatchFormat::Parquet,
        [b'O', b'R', b'C', ..] => BatchFormat::Orc,
        [b'O', b'b', b'j', 1, ..] => BatchFormat::Avro,
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xFF, 0xFF, 0xFF, 0xFF, ..] => {
            BatchFormat::Arrow
        }
        _ => return None,
    };
    // A line of text may start with the same letters, but holds no NUL.
    head.contains(&0).then_some(format)
}

pub fn refuse_foreign(name: &str, head: &[u8]) -> Result<()> {
    let (kind, remedy) = match head {
        [b'P', b'K', 3, 4, ..] => (
            "a zip archive or a workbook",
            "unpack it, or save the sheet as CSV",
        ),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => ("an Excel workbook", "save the sheet as CSV"),
        [0xFD, b'7', b'z', b'X', b'Z', ..] => (
            "compressed with xz",
            "unpack it, or use gzip, bzip2 or zstd",
        ),
        [4, 0x22, 0x4D, 0x18, ..] => (
            "compressed with lz4",
            "unpack it, or use gzip, bzip2 or zstd",
        ),
        _ => return Ok(()),
    };
    Err(Error::refused(format_args!(
        "{name} is {kind}, which keepone does not read: {remedy}"
    )))
}

/// Hive text may hold JSON in its first column, so the keys must also name a column of the table.
fn looks_like_json(head: &[u8], names: &HashSet<String>) -> bool {
    let text = String::from_utf8_lossy(head).to_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim();
    let text = text.trim_start_matches("null\n");
    let first = text.strip_prefix('[').unwrap_or(text).trim_start();
    let has_key = first
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'));
    let named = names.is_empty()
        || names
            .iter()
            .any(|name| text.contains(&format!("\"{name}\"")));
    (has_key && named && !text.contains('\x01')) || text == "[]"
}
