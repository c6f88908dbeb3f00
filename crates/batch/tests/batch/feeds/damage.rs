use keepone_base::{ErrorKind, fuzz};
use keepone_batch::{Feed, ReadOptions};

use super::{assert_refused, changes, debezium, debezium_types, dms, of_lines, options, wal2json};
use crate::input;

fn lenient(options: ReadOptions) -> ReadOptions {
    ReadOptions {
        keep_broken_rows: true,
        ..options
    }
}

#[test]
fn a_record_cut_anywhere_is_refused_or_set_aside_alone() {
    let with_schema = debezium_types::line(r#""type":"string""#, "\"a\"");
    for (tool, whole) in [
        (Feed::Debezium, debezium::story()[0].clone()),
        (Feed::Debezium, with_schema),
        (Feed::Wal2json, wal2json::story()[1].clone()),
    ] {
        let options = options(tool, "id");
        let row = of_lines(std::slice::from_ref(&whole), &options, "")
            .unwrap()
            .rows
            .remove(0);
        for length in (1..whole.len()).filter(|&length| whole.is_char_boundary(length)) {
            // A writer that starts again goes on in the same line, or in the next.
            for broken in [
                whole[..length].to_owned(),
                whole[..length].to_owned() + &whole,
            ] {
                let lines = [whole.clone(), broken.clone(), whole.clone()];
                assert_refused(of_lines(&lines, &options, ""), &["feed.json, line 2"]);
                let found = of_lines(&lines, &lenient(options.clone()), "").unwrap();
                assert_eq!(
                    found.rows,
                    [
                        row.clone(),
                        format!("line 2: {}", broken.trim_end()),
                        row.clone()
                    ]
                );
            }
        }
    }
}

#[test]
fn a_broken_record_adds_no_column() {
    let mut lines = debezium::story();
    lines.insert(
        0,
        debezium::record("x", 1, "null", r#"{"id":1,"stray":true}"#),
    );
    lines.push(r#"{"id":1,"flattened":true}"#.to_owned());
    let found = of_lines(&lines, &lenient(options(Feed::Debezium, "id")), "").unwrap();
    assert_eq!(found.columns, "id bigint, note string, n bigint");
    assert!(found.rows[0].starts_with("line 1: ") && found.rows[6].starts_with("line 8: "));
}

/// Into a new table, and into ones whose column `v` is of each kind of type.
fn read_in_every_way(name: &str, bytes: &[u8], plain: &ReadOptions) {
    let widening = ReadOptions {
        widen: true,
        ..lenient(plain.clone())
    };
    let types = [
        "string",
        "binary",
        "date",
        "timestamp",
        "decimal(9,2)",
        "array<int>",
        "map<string,date>",
        "struct<x:float>",
    ];
    let tables = types.map(|data_type| format!("id int, v {data_type}"));
    for options in [plain, &widening] {
        for ddl in tables.iter().map(String::as_str).chain([""]) {
            if let Err(error) = changes(&[input(name, bytes)], options, ddl) {
                assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
            }
        }
    }
}

#[test]
fn fuzz_debezium() {
    let mut seeds = vec![
        debezium::story().join("\n"),
        format!("[{}]", debezium::story().join(",")),
    ];
    for (described, value, ..) in debezium_types::declared() {
        seeds.extend([&described, ""].map(|described| debezium_types::line(described, value)));
    }
    let seeds = Vec::from_iter(seeds.into_iter().map(String::into_bytes));
    fuzz::run("debezium", &seeds, 300, |bytes| {
        read_in_every_way("feed.json", bytes, &options(Feed::Debezium, "id"));
    });
}

#[test]
fn fuzz_wal2json() {
    let seeds = wal2json::of_each_type()
        .into_iter()
        .chain([wal2json::story().join("\n")]);
    fuzz::run(
        "wal2json",
        &Vec::from_iter(seeds.map(String::into_bytes)),
        300,
        |bytes| {
            read_in_every_way("feed.json", bytes, &options(Feed::Wal2json, "id"));
        },
    );
}

#[test]
fn fuzz_dms() {
    let seeds = [
        "U,1,\"Elm, Port\"\nD,2,\n",
        "I;2026-03-24 11:00:00;1;é\r\n",
        "sep=|\nOp|id|v\nU|1|NULL\nD|2|\n",
    ];
    fuzz::run("dms", &seeds.map(Vec::from), 300, |bytes| {
        read_in_every_way("LOAD1.csv", bytes, &dms::by_position());
        read_in_every_way("1.csv", bytes, &dms::by_position());
    });
}
