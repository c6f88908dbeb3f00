mod damage;
mod debezium;
mod debezium_types;
mod dms;
mod wal2json;

use keepone_base::Result;
use keepone_batch::{Batch, Feed, FeedOptions, Input, KeyColumn, ReadOptions};
use keepone_values::{hive_text, type_name};

use crate::{input, table};

/// A key column named `day` is a partition column.
fn options(tool: Feed, key: &str) -> ReadOptions {
    let column = |name: &str| KeyColumn {
        name: name.to_owned(),
        is_partition: name == "day",
        is_derived: false,
    };
    ReadOptions {
        feed: Some(FeedOptions {
            tool,
            table: None,
            key: key.split(',').map(column).collect(),
            taken_as_written: Vec::new(),
            read_by_expressions: Vec::new(),
            own_columns: vec!["change_position".to_owned()],
        }),
        note_absent_keys: true,
        ..ReadOptions::default()
    }
}

fn picking(table: &str, mut options: ReadOptions) -> ReadOptions {
    options.feed.as_mut().unwrap().table = Some(table.to_owned());
    options
}

/// What a batch holds. Rows have their change, then their values, with `~` for NULL and `?` for absent.
#[derive(Debug)]
struct Changes {
    columns: String,
    rows: Vec<String>,
    positions: Vec<String>,
}

fn changes(inputs: &[Input], options: &ReadOptions, ddl: &str) -> Result<Changes> {
    let batch = Batch::open(inputs, options, &table(ddl))?;
    let fields = batch.schema().fields();
    let is_position = |column: &usize| fields[*column].name() == "change_position";
    let (position, others): (Vec<usize>, Vec<usize>) = (0..fields.len()).partition(is_position);
    let describe = |&column: &usize| {
        format!(
            "{} {}",
            fields[column].name(),
            type_name(fields[column].data_type())
        )
    };
    let mut found = Changes {
        columns: Vec::from_iter(others.iter().map(describe)).join(", "),
        rows: Vec::new(),
        positions: Vec::new(),
    };
    for part in 0..batch.parts() {
        let mut originals = batch.originals(part)?;
        let mut rows_before = 0;
        for chunk in batch.read_chunks(part, 3, false)? {
            let chunk = chunk?;
            for row in 0..chunk.rows.num_rows() {
                if chunk.broken_rows.iter().any(|broken| broken.row == row) {
                    let original = originals(rows_before + row as u64)?;
                    found.rows.push(format!(
                        "line {}: {}",
                        original.row,
                        original.raw.trim_end()
                    ));
                    continue;
                }
                let text = |&column: &usize| {
                    let is_absent = chunk.absent[column]
                        .as_ref()
                        .is_some_and(|rows| rows.value(row));
                    let gap = if is_absent || batch.lacks(part).contains(&column) {
                        "?"
                    } else {
                        "~"
                    };
                    hive_text(chunk.rows.column(column), row).unwrap_or(gap.to_owned())
                };
                let values = Vec::from_iter(others.iter().map(text)).join("|");
                found
                    .rows
                    .push(format!("{:?} {values}", chunk.changes[row]));
                found.positions.push(text(&position[0]));
            }
            rows_before += chunk.rows.num_rows() as u64;
        }
    }
    Ok(found)
}

fn of_lines(lines: &[String], options: &ReadOptions, ddl: &str) -> Result<Changes> {
    changes(&[input("feed.json", lines.join("\n"))], options, ddl)
}

#[track_caller]
fn assert_refused(outcome: Result<Changes>, words: &[&str]) {
    crate::assert_refused(outcome.map(|changes| changes.rows), words);
}

/// A refusal that `--rejects` does not get past.
#[track_caller]
fn assert_stops(lines: &[String], options: &ReadOptions, words: &[&str]) {
    let lenient = ReadOptions {
        keep_broken_rows: true,
        ..options.clone()
    };
    assert!(of_lines(lines, &lenient, "").unwrap_err().stops_run());
    assert_refused(of_lines(lines, options, ""), words);
}
