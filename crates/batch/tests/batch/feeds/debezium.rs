use keepone_batch::{Feed, ReadOptions};

use super::{assert_refused, assert_stops, changes, of_lines, options, picking};
use crate::input;
use crate::saved::gzip;

pub fn record(op: &str, lsn: u64, before: &str, after: &str) -> String {
    let source = format!(
        r#"{{"connector":"postgresql","db":"shop","schema":"public","table":"orders","lsn":{lsn}}}"#
    );
    format!(r#"{{"before":{before},"after":{after},"source":{source},"op":"{op}","ts_ms":1}}"#)
}

/// `fields` are the row's, as Kafka Connect describes them.
pub fn with_schema(fields: &str, record: &str) -> String {
    let row = |name| {
        format!(r#"{{"type":"struct","fields":[{fields}],"optional":true,"field":"{name}"}}"#)
    };
    format!(
        r#"{{"schema":{{"type":"struct","fields":[{},{}]}},"payload":{record}}}"#,
        row("before"),
        row("after")
    )
}

pub const ID: &str = r#"{"type":"int32","optional":false,"field":"id"}"#;
const UNAVAILABLE: &str = "\"__debezium_unavailable_value\"";

fn by_id() -> ReadOptions {
    options(Feed::Debezium, "id")
}

pub fn story() -> Vec<String> {
    vec![
        record("r", 10, "null", r#"{"id":1,"note":"é \"a\"","n":5}"#),
        record("c", 10, "null", r#"{"id":2,"note":null,"n":6}"#),
        record(
            "u",
            11,
            "null",
            &format!(r#"{{"id":1,"note":{UNAVAILABLE},"n":7}}"#),
        ),
        record("d", 1 << 32, r#"{"id":1,"note":"","n":0}"#, "null"),
        "null".to_owned(),
        record(
            "c",
            1 << 32,
            "null",
            &format!(r#"{{"id":3,"note":{UNAVAILABLE},"n":7}}"#),
        ),
    ]
}

const STORY: [&str; 5] = [
    "Whole 1|é \"a\"|5",
    "Whole 2|~|6",
    "Partial 1|?|7",
    "Delete 1|~|~",
    "KeyChange 3|?|7",
];

#[test]
fn each_record_is_a_row_with_its_change_and_position() {
    let found = of_lines(&story(), &by_id(), "").unwrap();
    assert_eq!(found.columns, "id bigint, note string, n bigint");
    assert_eq!(found.rows, STORY);
    let positions = [
        "0/0000000A:0",
        "0/0000000A:1",
        "0/0000000B:1",
        "1/00000000:1",
        "1/00000000:1",
    ];
    assert_eq!(
        found.positions,
        positions.map(|end| format!("0000000{end}"))
    );
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let lines = story();
    let pretty = |line: &String| {
        serde_json::to_string_pretty(&line.parse::<serde_json::Value>().unwrap()).unwrap()
    };
    let indented = Vec::from_iter(lines.iter().map(pretty));
    let wrapped = Vec::from_iter(
        lines
            .iter()
            .map(|line| format!(r#"{{"payload":{line},"schema":null}}"#)),
    );
    let utf16 = format!("\u{feff}{}", lines.join("\r\n"));
    let files = [
        format!("\u{feff}\r\n{}\r\n\r\n", lines.join("\r\n")).into_bytes(),
        lines.join("\r").into_bytes(),
        lines.concat().into_bytes(),
        format!("[{}]", lines.join(", ")).into_bytes(),
        format!("[\n{}\n]\n", indented.join(",\n")).into_bytes(),
        indented.join("\n").into_bytes(),
        wrapped.join("\n").into_bytes(),
        gzip(lines.join("\n").into_bytes()),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for file in files {
        let shown = String::from_utf8_lossy(&file).into_owned();
        // Indenting sorts the keys, so another file says in which order the columns are.
        let files = [input("0", &lines[0]), input("1", file)];
        let found = changes(&files, &by_id(), "").expect(&shown);
        assert_eq!(found.rows[1..], STORY, "{shown}");
    }
}

#[test]
fn records_of_no_row_are_skipped() {
    let mut lines = [
        r#"{"status":"BEGIN","id":"7:10","event_count":null,"data_collections":null,"ts_ms":1}"#,
        r#"{"schema":{"type":"struct","fields":[{"type":"int64","field":"ts_ms"}]},"payload":{"ts_ms":1}}"#,
        r#"{"source":{"connector":"mysql"},"databaseName":"shop","ddl":"ALTER TABLE t ADD x int","tableChanges":[]}"#,
        r#"{"op":"m","source":{"connector":"postgresql","table":"","lsn":9},"message":{"prefix":"a","content":"YQ=="}}"#,
        r#"{"schema":null,"payload":null}"#,
    ]
    .map(str::to_owned)
    .to_vec();
    assert_eq!(of_lines(&lines, &by_id(), "").unwrap().columns, "");
    lines.extend(story());
    assert_eq!(of_lines(&lines, &by_id(), "").unwrap().rows, STORY);
}

#[test]
fn binlog_positions_ascend() {
    let at = |op, file, pos: u64, row| {
        format!(
            r#"{{"after":{{"id":1}},"source":{{"connector":"mysql","file":"bin.log.{file}","pos":{pos},"row":{row}}},"op":"{op}"}}"#
        )
    };
    let lines = [
        at("r", "000009", 154, 0),
        at("c", "000009", 154, 0),
        at("u", "000009", 154, 9),
        at("u", "000009", 154, 10),
        at("u", "000009", 5_000_000_000, 0),
        at("u", "999999", 4, 0),
        at("u", "1000000", 4, 0),
    ];
    let positions = of_lines(&lines, &by_id(), "").unwrap().positions;
    assert_eq!(positions[2], "0000000009/000000000154/0000000009:1");
    assert!(positions.is_sorted_by(|a, b| a < b), "{positions:?}");
}

#[test]
fn an_incremental_snapshot_has_its_position_in_the_sequence() {
    let line = record("r", 7, "null", r#"{"id":1}"#)
        .replace(r#""lsn":7"#, r#""lsn":null,"sequence":"[\"16\",\"255\"]""#);
    assert_eq!(
        of_lines(&[line], &by_id(), "").unwrap().positions,
        ["00000000/000000FF:0"]
    );
}

#[test]
fn a_whole_old_row_gives_unchanged_values_and_the_old_key() {
    let old = r#"{"id":1,"day":3,"note":"long"}"#;
    let new = |day| format!(r#"{{"id":1,"day":{day},"note":{UNAVAILABLE}}}"#);
    let lines = [
        record("u", 1, old, &new(3)),
        record("u", 2, old, &new(4)),
        record("d", 3, r#"{"id":1,"day":0,"note":"long"}"#, "null"),
        // Here the old row has only the source's key.
        record("u", 4, r#"{"id":1,"day":0,"note":""}"#, &new(4)),
    ];
    let found = of_lines(
        &lines,
        &options(Feed::Debezium, "id,day"),
        "id int, day date",
    )
    .unwrap();
    let rows = [
        "Whole 1|1970-01-04|long",
        "Delete 1|1970-01-04|~",
        "Whole 1|1970-01-05|long",
        "Delete 1|1970-01-01|~",
        "Partial 1|1970-01-05|?",
    ];
    assert_eq!(found.rows, rows);
    assert_eq!(found.positions[1], found.positions[2]);
}

#[test]
fn a_delete_with_a_made_up_key_is_refused() {
    let delete = |before| [record("d", 1, before, "null")];
    let key_only = delete(r#"{"id":7,"day":0,"email":"","line":0,"note":null}"#);
    for key in ["id,day", "email", "id,email", "id,note", "line", "id,other"] {
        let column = key.rsplit(',').next().unwrap();
        assert_stops(
            &key_only,
            &options(Feed::Debezium, key),
            &["line 1", column, "REPLICA IDENTITY FULL"],
        );
    }
    assert_eq!(
        of_lines(&key_only, &options(Feed::Debezium, "id,line"), "")
            .unwrap()
            .rows,
        ["Delete 7|0"]
    );
    assert_eq!(
        of_lines(&delete(r#"{"id":0,"note":""}"#), &by_id(), "")
            .unwrap()
            .rows,
        ["Delete 0"]
    );

    let fields =
        format!(r#"{ID},{{"type":"string","optional":false,"default":"eu","field":"day"}}"#);
    let by_default = with_schema(&fields, &delete(r#"{"id":7,"day":"eu"}"#)[0]);
    assert_stops(
        &[by_default],
        &options(Feed::Debezium, "id,day"),
        &["eu", "day"],
    );
}

#[test]
fn what_cannot_give_a_right_table_stops_the_run() {
    let first = with_schema(ID, &record("c", 1, "null", r#"{"id":1}"#));
    let with = |second: String| [first.clone(), second];
    assert_stops(
        &with(with_schema(ID, &record("t", 2, "null", "null"))),
        &by_id(),
        &["line 2", "orders", "truncated"],
    );
    assert_stops(
        &with(first.replace("orders", "items")),
        &by_id(),
        &["shop.public.items", "--feed-table"],
    );
    assert_stops(
        &with(first.replace("postgresql", "oracle")),
        &by_id(),
        &["oracle", "order"],
    );
    assert_stops(
        &with(record("c", 2, "null", r#"{"id":1,"change_position":1}"#)),
        &by_id(),
        &["change_position"],
    );

    assert_stops(&[record("t", 2, "null", "null")], &by_id(), &["truncated"]);

    let files = [
        input("a.json", &first),
        input("b.json", first.replace("orders", "items")),
    ];
    assert_refused(changes(&files, &by_id(), ""), &["b.json", "--feed-table"]);
}

#[test]
fn feed_table_picks_one_table() {
    let other = |op| record(op, 1, "null", r#"{"sku":"AQpb"}"#).replace("orders", "items");
    let lines = [vec![other("c"), other("t")], story()].concat();
    for name in ["orders", "public.ORDERS", "shop.public.orders"] {
        assert_eq!(
            of_lines(&lines, &picking(name, by_id()), "").unwrap().rows,
            STORY
        );
    }
    let twins = [story()[0].clone(), story()[0].replace("public", "archive")];
    assert_stops(
        &twins,
        &picking("orders", by_id()),
        &["shop.archive.orders"],
    );
}

#[test]
fn a_large_file_is_read_in_parts_that_lose_no_record() {
    // Lines of many lengths, so that parts and reads end anywhere in them.
    let schema = format!(
        r#"{ID},{{"type":"string","doc":"{}","field":"note"}}"#,
        "x".repeat(20_000)
    );
    let line = |id: u64| {
        let row = format!(r#"{{"id":{id},"note":"{}"}}"#, "n".repeat(id as usize % 7));
        with_schema(&schema, &record("c", id, "null", &row))
    };
    let mut lines = Vec::from_iter((0..2600).map(line));
    lines.push(with_schema(
        &format!(r#"{ID},{{"type":"boolean","field":"late"}}"#),
        &record("c", 2600, "null", r#"{"id":2600,"late":true}"#),
    ));
    let file = [input("feed.json", lines.join("\n"))];
    assert_eq!(
        keepone_batch::Batch::open(&file, &by_id(), &crate::table(""))
            .unwrap()
            .parts(),
        3
    );
    let found = changes(&file, &by_id(), "").unwrap();
    assert_eq!(
        found.positions,
        Vec::from_iter((0..=2600).map(|lsn| format!("00000000/{lsn:08X}:1")))
    );
    assert_eq!(found.rows[2600], "Whole 2600|?|true");
}
