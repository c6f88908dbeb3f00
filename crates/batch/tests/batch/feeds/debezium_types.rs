use keepone_base::Result;
use keepone_batch::{Feed, ReadOptions};

use super::debezium::{ID, record, with_schema};
use super::{Changes, assert_refused, changes, of_lines, options};
use crate::input;

/// `described` is the inside of the field's schema. With none, the record has no schema.
pub fn line(described: &str, value: &str) -> String {
    let record = record("c", 1, "null", &format!(r#"{{"id":1,"v":{value}}}"#));
    match described {
        "" => record,
        _ => with_schema(&format!(r#"{ID},{{{described},"field":"v"}}"#), &record),
    }
}

fn read(described: &str, value: &str, stored_type: &str) -> Result<Changes> {
    let ddl = if stored_type.is_empty() {
        String::new()
    } else {
        format!("id int, v {stored_type}")
    };
    of_lines(
        &[line(described, value)],
        &options(Feed::Debezium, "id"),
        &ddl,
    )
}

fn shown(changes: &Changes) -> &str {
    changes.rows[0].split_once('|').unwrap().1
}

fn named(name: &str) -> String {
    format!(r#""type":"int64","name":"io.debezium.{name}""#)
}

fn decimal(precision: u32, scale: i32) -> String {
    let parameters = format!(r#"{{"scale":"{scale}","connect.decimal.precision":"{precision}"}}"#);
    format!(
        r#""type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{parameters}"#
    )
}

/// A field's schema, a value, the type of a new column, and what it holds.
pub fn declared() -> Vec<(String, &'static str, &'static str, &'static str)> {
    let plain = |name: &str| format!(r#""type":"{name}""#);
    let connect =
        |name: &str| format!(r#""type":"int64","name":"org.apache.kafka.connect.data.{name}""#);
    let list = |item: &str| format!(r#""type":"array","items":{{{item}}}"#);
    let point = r#""type":"struct","fields":[{"type":"double","field":"x"},{"type":"bytes","field":"wkb"}]"#;
    let map = r#""type":"map","keys":{"type":"string"},"values":{"type":"string"}"#;
    vec![
        (plain("boolean"), "true", "boolean", "true"),
        (plain("int16"), "-7", "smallint", "-7"),
        (
            plain("int64"),
            "9007199254740993",
            "bigint",
            "9007199254740993",
        ),
        (plain("float"), "0.1", "float", "0.1"),
        (plain("double"), "\"NaN\"", "double", "NaN"),
        (
            plain("string"),
            r#""2026-03-24 \u00e9\n""#,
            "string",
            "2026-03-24 é\n",
        ),
        (plain("bytes"), "\"aGk=\"", "binary", "hi"),
        (decimal(12, 2), "\"gw==\"", "decimal(12,2)", "-1.25"),
        (decimal(12, 2), "-1.25", "decimal(12,2)", "-1.25"),
        (decimal(3, -2), "\"DA==\"", "decimal(5,0)", "1200"),
        (
            decimal(50, 1),
            "\"/wAAAAAAAAAAAAAAAAAAAAA=\"",
            "string",
            "-34028236692093846346337460743176821145.6",
        ),
        (
            named("data.VariableScaleDecimal"),
            r#"{"scale":3,"value":"BQ=="}"#,
            "decimal(38,18)",
            "0.005000000000000000",
        ),
        (named("time.Date"), "20514", "date", "2026-03-02"),
        (connect("Date"), "-1", "date", "1969-12-31"),
        (
            named("time.Timestamp"),
            "1772445600123",
            "timestamp",
            "2026-03-02 10:00:00.123",
        ),
        (
            connect("Timestamp"),
            "-1",
            "timestamp",
            "1969-12-31 23:59:59.999",
        ),
        (
            named("time.MicroTimestamp"),
            "1772445600123456",
            "timestamp",
            "2026-03-02 10:00:00.123456",
        ),
        (
            named("time.NanoTimestamp"),
            "1772445600123456000",
            "timestamp",
            "2026-03-02 10:00:00.123456",
        ),
        (
            named("time.ZonedTimestamp"),
            "\"2026-03-02T11:00:00.5+01:00\"",
            "timestamp",
            "2026-03-02 10:00:00.5",
        ),
        (
            named("time.IsoTimestamp"),
            "\"2026-03-02T10:00:00Z\"",
            "timestamp",
            "2026-03-02 10:00:00",
        ),
        (
            named("time.IsoDate"),
            "\"2026-03-02Z\"",
            "date",
            "2026-03-02",
        ),
        (
            named("time.IsoTime"),
            "\"10:00:00.25Z\"",
            "time",
            "10:00:00.25",
        ),
        (named("time.Time"), "36000250", "time", "10:00:00.25"),
        (
            named("time.MicroTime"),
            "36000000001",
            "time",
            "10:00:00.000001",
        ),
        (
            named("time.MicroDuration"),
            "86400000000",
            "bigint",
            "86400000000",
        ),
        (
            list(&named("time.Date")),
            "[1,null]",
            "array<date>",
            "[1970-01-02, NULL]",
        ),
        (
            list(&decimal(4, 2)),
            "[\"gw==\"]",
            "array<decimal(4,2)>",
            "[-1.25]",
        ),
        (
            map.to_owned(),
            r#"{"a":"b"}"#,
            "map<string,string>",
            "{a: b}",
        ),
        (
            point.to_owned(),
            r#"{"x":1.5,"wkb":"aGk="}"#,
            "struct<x:double,wkb:binary>",
            "{x: 1.5, wkb: hi}",
        ),
    ]
}

#[test]
fn a_schema_gives_each_value_its_type() {
    for (described, value, data_type, expected) in declared() {
        let found = read(&described, value, "").expect(&described);
        assert!(
            found.columns.starts_with(&format!("id int, v {data_type}")),
            "{described}: {found:?}"
        );
        assert_eq!(shown(&found), expected, "{described}");
        assert_eq!(shown(&read(&described, "null", "").unwrap()), "~");
    }
}

#[test]
fn only_text_holds_an_infinity_or_a_long_time() {
    for (name, value, expected) in [
        ("time.Date", "-2147472692", "infinity"),
        ("time.Date", "-2147472691", "-infinity"),
        ("time.MicroTimestamp", "9223372036825200000", "infinity"),
        ("time.Timestamp", "-9223372036832400000", "-infinity"),
        ("time.Date", "-622191234", "infinity"),
        ("time.Date", "-625821272", "-infinity"),
        ("time.Timestamp", "9223372036825200", "infinity"),
        ("time.NanoTimestamp", "22375808000", "-infinity"),
        (
            "time.IsoTimestamp",
            "\"+294247-01-10T04:00:25.2Z\"",
            "infinity",
        ),
        ("time.IsoDate", "\"-5877611-06-22Z\"", "-infinity"),
        ("time.ZonedTimestamp", "\"infinity\"", "infinity"),
        ("time.MicroTime", "-3020399500000", "-838:59:59.5"),
        ("time.MicroTime", "86400000000", "24:00:00"),
    ] {
        assert_refused(
            read(&named(name), value, ""),
            &["line 1, column v", expected, "string"],
        );
        assert_eq!(
            shown(&read(&named(name), value, "string").unwrap()),
            expected
        );
    }
}

#[test]
fn no_form_of_the_placeholder_is_a_value() {
    let text = "__debezium_unavailable_value";
    let bytes = "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\"";
    let hstore = format!(r#"{{"{text}":"{text}"}}"#);
    for (value, stored_type) in [
        (bytes.to_owned(), "binary"),
        (format!("[{bytes}]"), "array<binary>"),
        (format!("[ \"{text}\" ]"), "array<string>"),
        (format!("{:?}", text.as_bytes()), "array<date>"),
        (
            "[\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\"]".to_owned(),
            "array<string>",
        ),
        (format!("{hstore:?}"), "string"),
        (hstore, "map<string,string>"),
    ] {
        assert_eq!(
            read("", &value, stored_type).unwrap().rows,
            ["KeyChange 1|?"],
            "{value}"
        );
    }
    assert_eq!(
        shown(&read("", &format!("\"{text}!\""), "string").unwrap()),
        format!("{text}!")
    );
}

#[test]
fn a_schema_may_change_within_a_file() {
    let lines = [
        line(&decimal(4, 1), "\"DA==\""),
        line(&decimal(6, 3), "\"DA==\""),
        line(&decimal(4, 1), "\"gw==\""),
    ];
    let found = of_lines(&lines, &options(Feed::Debezium, "id"), "").unwrap();
    assert_eq!(found.columns, "id int, v decimal(6,3)");
    assert_eq!(
        found.rows,
        ["Whole 1|1.200", "Whole 1|0.012", "Whole 1|-12.500"]
    );
    assert_refused(
        of_lines(
            &lines,
            &options(Feed::Debezium, "id"),
            "id int, v decimal(4,1)",
        ),
        &["line 2", "--widen"],
    );
}

#[test]
fn without_a_schema_the_table_says_what_a_value_means() {
    for (value, stored_type, expected) in [
        ("\"gw==\"", "decimal(12,2)", "-1.25"),
        ("\"gw==\"", "string", "gw=="),
        ("\"-1.25\"", "decimal(12,2)", "-1.25"),
        ("-1.25", "decimal(12,2)", "-1.25"),
        (r#"{"scale":1,"value":"gw=="}"#, "decimal(12,2)", "-12.50"),
        ("\"aGk=\"", "binary", "hi"),
        ("20514", "date", "2026-03-02"),
        ("\"2026-03-02Z\"", "date", "2026-03-02"),
        ("20514", "int", "20514"),
        (
            "1772445600123456",
            "timestamp",
            "2026-03-02 10:00:00.123456",
        ),
        (
            "\"2026-03-02T10:00:00Z\"",
            "timestamp",
            "2026-03-02 10:00:00",
        ),
        ("[20514]", "array<date>", "[2026-03-02]"),
        (r#"{"d":1}"#, "struct<d:date>", "{d: 1970-01-02}"),
    ] {
        assert_eq!(
            shown(&read("", value, stored_type).expect(value)),
            expected,
            "{value} as {stored_type}"
        );
    }
}

#[test]
fn without_a_schema_a_value_of_two_meanings_is_refused() {
    for (value, stored_type, advice) in [
        ("\"gw==\"", "", "--schema"),
        ("20514", "", "--schema"),
        ("\"none\"", "bigint", "not a value of type bigint"),
        ("1772445600123456", "", "--schema"),
        ("1772445600123", "timestamp", "timestamp_millis"),
        ("1772445600123456000", "timestamp", "--derive"),
        ("\"1234\"", "decimal(12,2)", "schemas.enable"),
        ("\"16abf0aa\"", "binary", "schemas.enable"),
    ] {
        assert_refused(read("", value, stored_type), &[advice]);
    }
}

#[test]
fn a_decimal_of_two_readings_takes_after_its_neighbours() {
    for (neighbour, expected) in [("\"gw==\"", "-26588.24"), ("\"1.5\"", "1234.00")] {
        let lines = [line("", "\"1234\""), line("", neighbour)];
        let found = of_lines(
            &lines,
            &options(Feed::Debezium, "id"),
            "id int, v decimal(12,2)",
        );
        assert_eq!(shown(&found.unwrap()), expected);
    }
}

#[test]
fn a_file_with_a_schema_says_what_the_values_of_another_mean() {
    let files = [
        input("a.json", line("", "\"DA==\"")),
        input("b.json", line(&decimal(4, 2), "\"gw==\"")),
    ];
    let by_id = options(Feed::Debezium, "id");
    assert_eq!(
        changes(&files, &by_id, "").unwrap().rows,
        ["Whole 1|0.12", "Whole 1|-1.25"]
    );
    assert_refused(
        changes(&files, &by_id, "id int, v decimal(9,4)"),
        &["another scale"],
    );
}

#[test]
fn without_a_schema_a_new_column_waits_for_a_value_and_an_integer_widens() {
    assert_eq!(read("", "null", "").unwrap().columns, "id bigint");
    let widening = ReadOptions {
        widen: true,
        ..options(Feed::Debezium, "id")
    };
    let lines = [line("", "1"), line("", "2"), line("", "3000000000")];
    assert_eq!(
        of_lines(&lines, &widening, "id int, v int")
            .unwrap()
            .columns,
        "id int, v bigint"
    );
}
