//! `--rejects` and `--max-rejects`.

use std::fs;

use serde_json::Value;

use crate::shell::{Shell, advice_after};

const TABLE: &str =
    "--format text --delimiter '|' --schema 'id int, qty int, note string' --key id";

/// All lines in the folder `r`, by file and row.
pub fn rejects(shell: &Shell) -> Vec<Value> {
    if !shell.path("r").exists() {
        return Vec::new();
    }
    let mut lines: Vec<Value> = Vec::new();
    for (name, bytes) in shell.files("r") {
        assert!(name.ends_with(".jsonl"), "{name}");
        let text = String::from_utf8(bytes).unwrap();
        lines.extend(text.lines().map(|line| serde_json::from_str(line).unwrap()));
    }
    lines.sort_by_key(|line| (line["file"].to_string(), line["row"].as_u64()));
    lines
}

fn rows_and_text(shell: &Shell) -> Vec<(u64, String)> {
    let brief = |line: &Value| {
        (
            line["row"].as_u64().unwrap(),
            line["raw"].as_str().unwrap().to_owned(),
        )
    };
    rejects(shell).iter().map(brief).collect()
}

/// Merges a file, and checks which lines are set aside and which keys are stored.
fn sifts(
    name: &str,
    content: &str,
    options: &str,
    set_aside: &[(u64, &str)],
    ids: &[&str],
) -> Shell {
    let shell = Shell::with(&[(name, content)]);
    let report = shell.run(&format!("merge t {name} {TABLE} --rejects r {options}"));
    let expected = Vec::from_iter(set_aside.iter().map(|&(row, raw)| (row, raw.to_owned())));
    assert_eq!(rows_and_text(&shell), expected);
    assert_eq!(report["rejected"], set_aside.len());
    let fates = [
        "inserted",
        "updated",
        "deleted",
        "unchanged",
        "superseded",
        "dropped",
        "rejected",
    ];
    let sum: u64 = fates
        .iter()
        .map(|fate| report[fate].as_u64().unwrap())
        .sum();
    assert_eq!(report["batch_rows"], sum);
    let lines = shell.lines();
    let stored = lines.iter().map(|line| line.split('|').next().unwrap());
    assert_eq!(stored.collect::<Vec<_>>(), ids);
    shell
}

#[test]
fn each_kind_of_bad_csv_row_is_one_line() {
    let csv = "\u{feff}id,qty,note\r\n1,1,a\r\n\r\n2,n/a,\"two\r\nlines\"\r\n3,1\r\n4,1,a,b\r\n,1,a\r\n\
               5,1,\"5\" disk\"\r\n6,1,a\r\n7,1,\"cut of";
    let set_aside = [
        (4, "2,n/a,\"two\r\nlines\""),
        (6, "3,1"),
        (7, "4,1,a,b"),
        (8, ",1,a"),
        (9, "5,1,\"5\" disk\""),
        (11, "7,1,\"cut of"),
    ];
    let shell = sifts("b.csv", csv, "", &set_aside, &["1", "6"]);
    let first = &rejects(&shell)[0];
    assert_eq!(first["column"], "qty");
    assert!(first["file"].as_str().unwrap().ends_with("/b.csv"));
    assert!(
        first["reason"].as_str().unwrap().starts_with("'n/a'"),
        "{first}"
    );
}

#[test]
fn each_kind_of_bad_json_line_is_one_line() {
    let good = |id| format!(r#"{{"id":{id},"qty":1,"note":"a"}}"#);
    let bad = [
        r#"[1, 2]"#,
        r#"{"id":2,"qty":"#,
        r#"{"id":3,"qty":1,"note":"cut"#,
        r#"{"id":4,"qty":1,"note":"a"},"more":1}"#,
        r#"{"id":5,"other":1,"id":6}"#,
        r#"{"id":7,"qty":[1],"note":"a"}"#,
        r#"{"qty":1,"note":"a"}"#,
        "WARN retrying",
        r#"{"error":"timeout"}"#,
    ];
    let lines = bad
        .iter()
        .zip(10..)
        .map(|(bad, id)| format!("{bad}\n{}\n", good(id)));
    let set_aside = Vec::from_iter((1..).step_by(2).zip(bad));
    let ids = ["10", "11", "12", "13", "14", "15", "16", "17", "18"];
    sifts("b.jsonl", &lines.collect::<String>(), "", &set_aside, &ids);
}

#[test]
fn json_of_any_layout_is_read_whole() {
    for json in [
        "{\n  \"id\": 1,\n  \"qty\": 1,\n  \"note\": \"a\"\n}\n{\"id\": 2,\n\"qty\": 1, \"note\": \"a\"}\n",
        r#"{"id":1,"qty":1,"note":"a"}{"id":2,"qty":1,"note":"a"}"#,
        "[\n{\"id\":1,\"qty\":1,\"note\":\"a\"},\n{\"id\":2,\"qty\":1,\"note\":\"a\"}\n]",
        "{\"id\":1,\"qty\":1,\"note\":\"a\"} \r\nnull\r\n\r\n{\"id\":2,\"qty\":1,\"note\":\"a\"},\r\n\r\n",
    ] {
        sifts("b.json", json, "", &[], &["1", "2"]);
    }
}

#[test]
fn a_bad_line_of_hive_text_is_one_line() {
    let text = "1|1|a\n\n2|x|a\r\n3|1\n4|1|a\n";
    sifts(
        "000000_0",
        text,
        "",
        &[(3, "2|x|a"), (4, "3|1")],
        &["1", "4"],
    );
}

#[test]
fn expressions_partitions_and_the_tables_format_set_rows_aside_too() {
    let csv = "id,qty,note,p\n1,1,a,x\n2,2147483647,a,x\n3,1,a,y\n4,1,a|b,x\n5,n/a,skip,x\n";
    let options = "--partition-by p --partitions \"p = 'x'\" --derive 'qty = cast(qty + 1 as int)' \
                   --drop-when \"note = 'skip'\"";
    let set_aside = [
        (3, "2,2147483647,a,x"),
        (4, "3,1,a,y"),
        (5, "4,1,a|b,x"),
        (6, "5,n/a,skip,x"),
    ];
    sifts("b.csv", csv, options, &set_aside, &["p=x:1"]);
}

#[test]
fn a_row_of_a_typed_file_shows_its_values() {
    let shell = Shell::with(&[("b.csv", "id,qty,note\n1,1,a\n2,5000000000,b\n")]);
    shell.run("merge typed b.csv --key id");
    shell.run(&format!("merge t typed {TABLE} --rejects r"));
    let raw = r#"{"id":"2","qty":"5000000000","note":"b"}"#;
    assert_eq!(rows_and_text(&shell), [(2, raw.to_owned())]);
}

#[test]
fn many_bad_rows_keep_their_lines() {
    let row = |id: u64| match id % 3 {
        0 => format!("{id},1,a"),
        1 => format!("{id},x,a"),
        _ => format!("{id},1"),
    };
    let rows: Vec<String> = (0..34_000)
        .map(|id| if id % 1000 < 30 { row(id) } else { row(id * 3) })
        .collect();
    let shell = Shell::with(&[("b.csv", &format!("id,qty,note\n{}\n", rows.join("\n")))]);
    shell.run(&format!(
        "merge t b.csv {TABLE} --rejects r --memory-limit 1MiB"
    ));
    let bad = (2..).zip(rows).filter(|(_, row)| !row.ends_with(",1,a"));
    assert_eq!(rows_and_text(&shell), bad.collect::<Vec<_>>());
}

#[test]
fn a_row_whose_end_is_in_doubt_refuses_its_file() {
    for (name, content, words) in [
        (
            "b.csv",
            "id,qty,note\n1,1,\"open\n2,1,a\n3,1,a\n",
            "cannot tell where this row ends",
        ),
        (
            "b.csv",
            "id,qty,note\n1,1,\"open\n2,1,\"a\"\n3,1,a\n",
            "cannot tell where this row ends",
        ),
        (
            "b.csv",
            "id,qty,note\n1,\"1\"x,\"open\n2,1,a\nend\"\n",
            "cannot tell where this row ends",
        ),
        (
            "b.json",
            "[{\"id\":1,\"qty\":1,\"note\":\"a\"},\n{\"id\":2,",
            "not valid JSON",
        ),
        (
            "b.json",
            "{\"id\":1}\n{\n  \"id\": oops,\n  \"note\": [\n{\"id\":3}\n]}",
            "not valid JSON",
        ),
        (
            "b.json",
            "var order = {\n\"lines\": [\n{\"id\":1}\n]}",
            "not valid JSON",
        ),
        ("b.json", "{\"id\":1},\n{\"id\":2}\n]}\n", "not valid JSON"),
    ] {
        let shell = Shell::with(&[(name, content)]);
        shell.refuses(
            &format!("merge t {name} {TABLE} --rejects r"),
            &["line", words],
        );
    }
}

#[test]
fn a_question_about_the_spelling_is_asked_and_not_set_aside() {
    let table =
        "--format csv --schema 'id int, day date, price double, note string' --key id --rejects r";
    for (rows, option, value) in [
        ("1;03/04/2026;1;a", "--date-order", "dmy"),
        (
            "1;13/04/2026;1;a\n2;04/13/2026;1;a\n3;03/04/2026;1;a",
            "--date-order",
            "mdy",
        ),
        ("1;2026-03-04;1.234;a", "--decimal-mark", ","),
        ("1;2026-03-04;1;NULL", "--batch-null", "NULL"),
        (r#"1;2026-03-04;1;"a \"b\"""#, "--batch-escape", r"'\'"),
    ] {
        let shell = Shell::with(&[("in/b.csv", &format!("id;day;price;note\n{rows}\n"))]);
        for command in ["merge t in", "ingest t in --min-age 0s"] {
            shell.refuses(&format!("{command} {table}"), &[option]);
        }
        assert_ne!(
            shell.run(&format!("merge t in {table} {option} {value}"))["inserted"],
            0
        );
    }

    let shell = Shell::with(&[("in/b.csv", "")]);
    fs::write(shell.path("in/b.csv"), b"id;day;price;note\n1;;1;caf\xe9\n").unwrap();
    shell.refuses(
        &format!("ingest t in --min-age 0s {table}"),
        &["--batch-encoding"],
    );
}

#[test]
fn nothing_is_written_unless_the_run_commits() {
    let shell = Shell::with(&[
        ("t/0", "8|1|a\n9|1|a\n"),
        ("b.csv", "id,qty,note\n1,x,a\n2,1,a\n8,1,gone\n4,1,a\n"),
    ]);
    let merge = format!("merge t b.csv {TABLE} --rejects r");
    assert_eq!(shell.run(&format!("{merge} --dry-run"))["rejected"], 1);
    shell.refuses(
        &format!("{merge} --max-rejects 24%"),
        &["--max-rejects allows 24%", "row 2"],
    );
    shell.refuses(
        &format!("{merge} --delete-missing"),
        &["--delete-missing", "row 2"],
    );
    shell.refuses(
        &format!("{merge} --delete-when \"note = 'gone'\" --max-removed 0"),
        &["--max-removed"],
    );
    assert!(!shell.path("r").exists());

    let advice = advice_after(
        &shell.refusal(&format!("{merge} --max-rejects 0")),
        "without them, give",
    );
    assert!(
        shell
            .remarks(&format!("{merge} {advice}"))
            .contains("1 of the batch's rows went to")
    );
    // The same rejects again are no more lines.
    shell.run(&format!("{merge} --max-rejects 25%"));
    assert_eq!(rejects(&shell).len(), 1);
}

#[test]
fn the_folder_is_outside_the_table_and_is_never_a_batch() {
    let shell = Shell::with(&[("in/b.csv", "id,qty,note\n1,x,a\n2,1,a\n")]);
    shell.refuses(
        &format!("merge t in {TABLE} --rejects t/rejects"),
        &["lies in the table"],
    );
    shell.refuses(
        &format!("set t {TABLE} --rejects t"),
        &["lies in the table"],
    );
    shell.refuses(
        &format!("merge t in {TABLE} --rejects in/b.csv"),
        &["--rejects", "is a file"],
    );
    shell.refuses(
        &format!("merge t in {TABLE} --max-rejects 1"),
        &["needs --rejects"],
    );

    shell.run(&format!("merge t in {TABLE} --rejects in/rejects"));
    assert_eq!(
        shell.run(&format!("merge t in {TABLE} --rejects in/rejects"))["batch_rows"],
        2
    );
}

#[test]
fn a_pinned_folder_is_the_same_from_anywhere() {
    let shell = Shell::with(&[("in/b.csv", "id,qty,note\n1,x,a\n2,1,a\n")]);
    shell.run(&format!("set t {TABLE} --rejects r"));
    let merged = shell
        .command("merge ../t b.csv")
        .current_dir(shell.path("in"))
        .output();
    assert!(merged.unwrap().status.success());
    assert_eq!(rejects(&shell).len(), 1);
    shell.refuses("sql t staging --dialect hive", &["--rejects"]);
}
