use keepone_batch::{Feed, ReadOptions};

use super::{assert_refused, assert_stops, of_lines, options, picking};

/// `columns` and `identity` are made of [`column`]s.
fn record(action: &str, lsn: &str, columns: &[String], identity: &[String]) -> String {
    let (columns, identity) = (columns.join(","), identity.join(","));
    format!(
        r#"{{"action":"{action}","lsn":"{lsn}","schema":"public","table":"orders","columns":[{columns}],"identity":[{identity}]}}"#
    )
}

fn column(name: &str, type_name: &str, value: &str) -> String {
    format!(r#"{{"name":"{name}","type":"{type_name}","value":{value}}}"#)
}

fn id(value: u32) -> String {
    column("id", "integer", &value.to_string())
}

fn note(text: &str) -> String {
    column("note", "text", &format!("{text:?}"))
}

fn by_id() -> ReadOptions {
    options(Feed::Wal2json, "id")
}

pub fn story() -> Vec<String> {
    vec![
        r#"{"action":"B","lsn":"0/20","nextlsn":"0/30"}"#.to_owned(),
        record("I", "0/A", &[id(1), note("long")], &[]),
        record("U", "0/B", &[id(1)], &[id(1)]),
        record("U", "0/10", &[id(2)], &[id(1)]),
        record("U", "0/11", &[id(3)], &[id(2), note("long")]),
        record("D", "A/0", &[], &[id(3), note("long")]),
        r#"{"action":"M","transactional":false,"prefix":"a","content":"b"}"#.to_owned(),
        r#"{"action":"C","lsn":"0/20"}"#.to_owned(),
    ]
}

#[test]
fn a_change_of_key_is_two_rows_with_one_position() {
    let found = of_lines(&story(), &by_id(), "").unwrap();
    assert_eq!(found.columns, "id int, note string");
    let rows = [
        "Whole 1|long",
        "Partial 1|?",
        "Delete 1|~",
        "KeyChange 2|?",
        "Delete 2|~",
        "KeyChange 3|long",
        "Delete 3|~",
    ];
    assert_eq!(found.rows, rows);
    assert_eq!(found.positions[2..4], ["00000000/00000010:1"; 2]);
    assert_eq!(found.positions[6], "0000000A/00000000:1");
}

/// A type's name, a value, the type of a new column, and what it holds.
const TYPES: [(&str, &str, &str, &str); 18] = [
    ("boolean", "true", "boolean", "true"),
    ("bigint", "9007199254740993", "bigint", "9007199254740993"),
    ("real", "0.1", "float", "0.1"),
    ("double precision", "\"-Infinity\"", "double", "-Infinity"),
    (
        "numeric(30,2)",
        "1234567890123456789012345678.91",
        "decimal(30,2)",
        "1234567890123456789012345678.91",
    ),
    ("numeric", "0.5", "decimal(38,18)", "0.500000000000000000"),
    ("numeric(60,1)", "1.5", "string", "1.5"),
    ("character varying(9)", "\"007\"", "string", "007"),
    ("bytea", "\"6869\"", "binary", "hi"),
    ("date", "\"0044-03-15 BC\"", "date", "-0043-03-15"),
    (
        "time(3) without time zone",
        "\"10:00:00.25\"",
        "time",
        "10:00:00.25",
    ),
    (
        "timestamp(3) with time zone",
        "\"2026-03-02 15:30:00+05:30\"",
        "timestamp",
        "2026-03-02 10:00:00",
    ),
    (
        "timestamp with time zone",
        "\"1880-01-01 00:53:28+00:53:28\"",
        "timestamp",
        "1880-01-01 00:00:00",
    ),
    ("interval", "\"1 day\"", "string", "1 day"),
    (
        "text[]",
        r#""{a,NULL,\"NULL\",\"b,\\\"c\\\\\",\"\"}""#,
        "array<string>",
        r#"[a, NULL, NULL, b,"c\, ]"#,
    ),
    ("boolean[]", "\"{t,f}\"", "array<boolean>", "[true, false]"),
    ("bytea[]", r#""{\"\\\\x6869\"}""#, "array<binary>", "[hi]"),
    ("numeric(4,1)[]", "\"{}\"", "array<decimal(4,1)>", "[]"),
];

pub fn of_each_type() -> Vec<String> {
    let line = |(name, value, ..): (&str, &str, _, _)| {
        record("I", "0/1", &[id(1), column("v", name, value)], &[])
    };
    TYPES.map(line).to_vec()
}

#[test]
fn values_are_read_as_postgresql_prints_them() {
    for (line, (name, _, data_type, expected)) in of_each_type().into_iter().zip(TYPES) {
        let found = of_lines(std::slice::from_ref(&line), &by_id(), "").expect(name);
        assert!(
            found.columns.starts_with(&format!("id int, v {data_type}")),
            "{name}: {found:?}"
        );
        assert_eq!(found.rows, [format!("Whole 1|{expected}")]);
        if data_type != "time" {
            let untyped = line.replace(&format!(r#""type":"{name}","#), "");
            let by_table =
                of_lines(&[untyped], &by_id(), &format!("id int, v {data_type}")).expect(name);
            assert_eq!(by_table.rows, found.rows);
        }
    }
}

#[test]
fn only_text_holds_an_infinity_or_a_matrix() {
    for (name, value) in [
        ("date", "infinity"),
        ("integer[]", "{{1,2},{3,4}}"),
        ("integer[]", "[0:0]={1}"),
    ] {
        let lines = [record(
            "I",
            "0/1",
            &[id(1), column("v", name, &format!("{value:?}"))],
            &[],
        )];
        assert_refused(
            of_lines(&lines, &by_id(), ""),
            &["line 1, column v", "string"],
        );
        assert_eq!(
            of_lines(&lines, &by_id(), "id int, v string").unwrap().rows,
            [format!("Whole 1|{value}")]
        );
    }
}

#[test]
fn what_cannot_give_a_right_table_stops_the_run() {
    let insert = story()[1].clone();
    let truncate = r#"{"action":"T","schema":"public","table":"orders"}"#.to_owned();
    assert_stops(
        &[insert.replace(r#""lsn":"0/A","#, "")],
        &by_id(),
        &["include-lsn"],
    );
    assert_stops(
        &[r#"{"xid":1,"change":["#.to_owned()],
        &by_id(),
        &["format-version=2"],
    );
    assert_stops(
        &[insert.clone(), truncate.clone()],
        &by_id(),
        &["line 2", "truncated"],
    );
    assert_stops(
        &story()[..3],
        &options(Feed::Wal2json, "id,day"),
        &["line 3", "day", "REPLICA IDENTITY FULL"],
    );

    let two_tables = [insert, truncate.replace("orders", "items")];
    assert_stops(&two_tables, &by_id(), &["public.items", "--feed-table"]);
    assert_eq!(
        of_lines(&two_tables, &picking("public.orders", by_id()), "")
            .unwrap()
            .rows,
        ["Whole 1|long"]
    );
}
