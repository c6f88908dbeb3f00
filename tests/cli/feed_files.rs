//! Change feeds through the command. Their records are tested in `crates/batch`.

use crate::shell::{Shell, advice_after};

const TABLE: &str = "--format text --delimiter , --schema 'id int, note string'";

fn debezium(op: &str, lsn: u32, row: &str) -> String {
    let image = if op == "d" { "before" } else { "after" };
    format!(r#"{{"{image}":{row},"source":{{"table":"orders","lsn":{lsn}}},"op":"{op}"}}"#) + "\n"
}

/// The lines of the text table `t`, less their last field, which is the position.
fn rows(shell: &Shell) -> Vec<String> {
    let lines = shell.lines().into_iter();
    lines
        .map(|line| line.rsplit_once(',').unwrap().0.to_owned())
        .collect()
}

#[test]
fn the_example_feed_gives_its_source_table() {
    let shell = Shell::with_examples();
    shell.run("set t --key id --feed debezium --format csv --add-columns");
    shell.run("merge t examples/debezium/1.json examples/debezium/0.json --ignore-columns order_date,channel");
    let mut lines = rows(&shell);
    lines.retain(|line| !line.starts_with("id"));
    assert_eq!(lines, ["1,paid,19.90", "30,paid,7.25", "4,sent,80.00"]);
}

#[test]
fn a_delete_is_judged_by_drop_when_only_where_its_key_can_tell() {
    let inserts =
        debezium("c", 1, r#"{"id":1,"note":"a"}"#) + &debezium("c", 2, r#"{"id":2,"note":"b"}"#);
    let deletes =
        debezium("d", 3, r#"{"id":1,"note":""}"#) + &debezium("d", 4, r#"{"id":2,"note":""}"#);
    let shell = Shell::with(&[("0.json", &inserts), ("1.json", &deletes)]);
    shell.run(&format!("set t --key id --feed debezium {TABLE}"));
    shell.run("merge t 0.json");
    shell.run("merge t 1.json --drop-when 'id = 1'");
    assert_eq!(rows(&shell), ["1,a"]);
    shell.run("merge t 1.json --drop-when 'note is null'");
    assert!(rows(&shell).is_empty());
}

#[test]
fn delete_when_applies_on_top_and_a_derived_key_keeps_its_source() {
    let feed = [
        debezium("c", 1, r#"{"id":1,"note":"a"}"#),
        debezium("c", 2, r#"{"id":2,"note":"b"}"#),
        debezium("c", 3, r#"{"id":3,"note":"c"}"#),
        debezium("u", 4, r#"{"id":1,"note":"gone"}"#),
        debezium("d", 5, r#"{"id":2,"note":""}"#),
    ];
    let shell = Shell::with(&[("0.json", &feed.concat())]);
    shell.run(
        "merge t 0.json --feed debezium --format text --delimiter , --schema 'id int, note string, k int' \
         --key k --derive 'k = id * 10' --delete-when \"note = 'gone'\"",
    );
    assert_eq!(rows(&shell), ["3,c,30"]);
}

#[test]
fn the_advice_on_a_timestamp_of_unknown_unit_works() {
    let shell = Shell::with(&[(
        "0.json",
        &debezium("c", 1, r#"{"id":1,"at":1772445600123}"#),
    )]);
    let merge = "merge t 0.json --key id --feed debezium --format text --delimiter , --schema 'id int, at timestamp'";
    let advice = advice_after(&shell.refusal(&format!("{merge} --rejects r")), "as with ");
    shell.run(&format!("{merge} {advice}"));
    assert_eq!(rows(&shell), ["1,2026-03-02 10:00:00.123"]);
}

#[test]
fn a_change_of_key_is_set_aside_whole() {
    let row = |id: &str| format!(r#"[{{"name":"id","value":{id}}}]"#);
    let insert = r#"{"action":"I","lsn":"0/1","columns":[{"name":"id","value":1},{"name":"note","value":"a"}]}"#;
    let update = format!(
        r#"{{"action":"U","lsn":"0/2","columns":{},"identity":{}}}"#,
        row("1.5"),
        row("1")
    );
    let shell = Shell::with(&[("0.json", &format!("{insert}\n{update}\n"))]);
    let report = shell.run(&format!(
        "merge t 0.json --key id --feed wal2json {TABLE} --rejects r"
    ));
    assert_eq!(report["rejected"], 2);
    assert_eq!(rows(&shell), ["1,a"]);
}

#[test]
fn ingest_sets_a_stray_file_aside_but_never_a_truncate() {
    let update = r#"{"action":"U","lsn":"0/2","columns":[{"name":"id","value":1}]}"#;
    let insert = r#"{"action":"I","lsn":"0/1","columns":[{"name":"id","value":1},{"name":"note","value":"a"}]}"#;
    let shell = Shell::with(&[
        ("in/0.json", update),
        ("in/1.json", insert),
        ("in/notes.zip", "PK\x03\x04"),
    ]);
    shell.run("set t --key id --feed wal2json --format text --delimiter , --schema 'id int' --add-columns --rejects r");
    assert_eq!(shell.run("ingest t in --min-age 0s")["rejected"], 1);
    assert_eq!(shell.lines(), ["1,00000000/00000002:1,a"]);

    shell.write("in/2.json", r#"{"action":"T","table":"orders"}"#);
    assert!(
        shell
            .refusal("ingest t in --min-age 0s")
            .contains("truncated")
    );
}

#[test]
fn dms_files_without_a_header_have_the_tables_columns_every_time() {
    let shell = Shell::with(&[
        ("in/LOAD00000001.csv", "1,Elm,7\n2,Oak,7\n"),
        ("in/25/03/2026/20260325-110000123.csv", "U,1,Fir,8\nD,2,,\n"),
        (
            "late/20260324-110000123.csv",
            "U,1,Ash,9\nU,2,Ash,9\nI,3,Yew,9\n",
        ),
    ]);
    shell.run(&format!(
        "set t --key id --feed dms {TABLE} --partition-by 'day int'"
    ));
    shell.run("merge t in");
    shell.run("merge t late");
    assert_eq!(rows(&shell), ["day=8:1,Fir", "day=9:3,Yew"]);
}

#[test]
fn a_feed_table_that_picks_nothing_is_remarked_on() {
    let shell = Shell::with(&[("0.json", &debezium("c", 1, r#"{"id":1,"note":"a"}"#))]);
    let merge = format!("merge t 0.json --key id --feed debezium {TABLE} --feed-table");
    assert!(
        shell
            .remarks(&format!("{merge} order"))
            .contains("no change of --feed-table order;")
    );
    assert!(
        !shell
            .remarks(&format!("{merge} orders"))
            .contains("no change")
    );
}

#[test]
fn expressions_may_read_columns_that_a_file_of_deletes_lacks() {
    let insert = |id| {
        debezium(
            "c",
            id,
            &format!(r#"{{"id":{id},"ms":1772445600123,"gone":null}}"#),
        )
    };
    let delete = debezium("d", 9, r#"{"id":1,"ms":0,"gone":null}"#);
    let shell = Shell::with(&[("in/0.json", &(insert(1) + &insert(2)))]);
    shell.run(
        "set t --key id --feed debezium --format text --delimiter , --schema 'id int' --partition-by 'day date' \
         --derive 'day = to_date(timestamp_millis(ms))' --ignore-columns ms --delete-when 'gone > 0' \
         --add-columns --rejects r",
    );
    shell.run("ingest t in --min-age 0s");
    shell.write("in/1.json", &delete);
    assert_eq!(shell.run("ingest t in --min-age 0s")["rejected"], 0);
    assert_eq!(rows(&shell), ["day=2026-03-02:2"]);
    shell.refuses(
        "merge t in/0.json --drop-when 'typo is null'",
        &["no column typo"],
    );
}

#[test]
fn a_file_of_one_cut_record_is_set_aside() {
    let insert = debezium("c", 1, r#"{"id":1,"note":"a"}"#);
    let shell = Shell::with(&[("0.json", &insert), ("1.json", &insert[..20])]);
    shell.run(&format!(
        "set t --key id --feed debezium {TABLE} --rejects r"
    ));
    assert_eq!(shell.run("merge t 0.json 1.json")["rejected"], 1);
    assert_eq!(shell.run("merge t 1.json")["rejected"], 1);
    assert_eq!(rows(&shell), ["1,a"]);
}
