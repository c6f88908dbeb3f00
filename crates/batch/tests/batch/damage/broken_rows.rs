//! Rows that cannot be cut into values, where they are kept apart and do not refuse their file.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Field, Schema};
use fastrand::Rng;
use keepone_base::{MemorySource, Result};
use keepone_batch::{Batch, Input, ReadOptions};

/// A row's first line, its text, and its `id` unless it is broken.
type Seen = (u64, String, Option<String>);

fn open(name: &str, text: &str) -> Result<Batch> {
    let options = ReadOptions {
        keep_broken_rows: true,
        ..ReadOptions::default()
    };
    let column = |name| Arc::new(Field::new(name, DataType::Utf8, true));
    let input = Input::new(MemorySource::shared(name, text.to_owned()));
    Batch::open(
        &[input],
        &options,
        &Schema::new([column("id"), column("note")]),
    )
}

fn rows_of(batch: &Batch) -> Result<Vec<Seen>> {
    let mut seen = Vec::new();
    for part in 0..batch.parts() {
        let (mut originals, mut number) = (batch.originals(part)?, 0);
        for chunk in batch.read_chunks(part, 7, false)? {
            let chunk = chunk?;
            let ids = chunk.rows.column_by_name("id").unwrap().as_string::<i32>();
            for row in 0..ids.len() {
                let is_broken = chunk.broken_rows.iter().any(|broken| broken.row == row);
                let original = originals(number)?;
                seen.push((
                    original.row,
                    original.raw,
                    (!is_broken).then(|| ids.value(row).to_owned()),
                ));
                number += 1;
            }
        }
    }
    Ok(seen)
}

/// A file of sound and broken rows, some with a note of `note_bytes`, and what must be seen of it.
fn file(random: &mut Rng, is_json: bool, rows: usize, note_bytes: usize) -> (String, Vec<Seen>) {
    let end = random.choice(["\n", "\r\n"]).unwrap();
    let mut text = if is_json {
        String::new()
    } else {
        format!("id,note{end}")
    };
    let mut line = 1 + u64::from(!is_json);
    let mut expected = Vec::new();
    for id in 0..rows {
        let note = "n".repeat(random.usize(..=note_bytes));
        let (raw, is_sound) = match (is_json, if id == 0 { 0 } else { random.u8(..6) }) {
            (false, 0..2) => (format!("{id},{note}"), true),
            (false, 2) => (format!("{id},\"{note}{end}9,\"\"inside\"\"\""), true),
            (false, 3) => (format!("{id}"), false),
            (false, 4) => (format!("{id},\"{note}{end}9,inside\",more"), false),
            (false, _) => (format!("{id},\"{note}\" and \"more\""), false),
            (true, 0..2) => (format!(r#"{{"id":{id},"note":"{note}"}}"#), true),
            (true, 2) => (format!(r#"{{"id":{id},{end}  "note":"{note}"}}"#), true),
            (true, 3) => (format!(r#"{{"id":{id},"note":"{note}"#), false),
            (true, 4) => (format!(r#"{{"id":{id},"note":"#), false),
            (true, _) => (format!(r#"{{"id":{id}}} and {note}."#), false),
        };
        let with_ends = raw.clone() + &end.repeat(random.usize(1..3));
        expected.push((line, raw, is_sound.then(|| id.to_string())));
        line += with_ends.matches('\n').count() as u64;
        text += &with_ends;
    }
    (text, expected)
}

#[test]
fn every_row_keeps_its_line_and_its_text() {
    for seed in 0..60 {
        let (name, is_json) = [("b.csv", false), ("b.jsonl", true)][seed as usize % 2];
        let (text, expected) = file(&mut Rng::with_seed(seed), is_json, 30, 3);
        assert_eq!(
            rows_of(&open(name, &text).unwrap()).unwrap(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn so_it_does_in_a_file_of_several_parts() {
    for (name, is_json) in [("b.csv", false), ("b.jsonl", true)] {
        let (text, expected) = file(&mut Rng::with_seed(1), is_json, 500, 100_000);
        let batch = open(name, &text).unwrap();
        assert!(batch.parts() > 1);
        assert!(rows_of(&batch).unwrap() == expected, "{name}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_invents_no_row() {
    for (name, is_json) in [("b.csv", false), ("b.jsonl", true)] {
        let (text, expected) = file(&mut Rng::with_seed(2), is_json, 20, 3);
        let mut read = 0;
        for cut in "id,note\r\n".len()..text.len() {
            let Ok(mut seen) = open(name, &text[..cut]).and_then(|batch| rows_of(&batch)) else {
                continue;
            };
            read += 1;
            let last = seen.pop();
            assert_eq!(seen, expected[..seen.len()], "{}", &text[..cut]);
            assert!(
                last.is_none_or(|(line, ..)| line == expected[seen.len()].0),
                "{}",
                &text[..cut]
            );
        }
        assert!(read * 2 > text.len());
    }
}
