//! `--remember-deletes`, and what a merge says of rows that come late.

use std::thread::sleep;
use std::time::Duration;

use crate::shell::{Shell, advice_after};

const TABLE: &str = "--format text --delimiter , --schema 'id string, at int, note string'";
const RULE: &str = "--key id --latest-by at --delete-when \"op = 'D'\"";

/// A table with the key `other`, and batches that insert, delete and insert again the key `secret`.
fn shell() -> Shell {
    Shell::with(&[
        ("t/0", "other,1,x\n"),
        ("insert.csv", "id,at,note,op\nsecret,1,old,I\n"),
        ("delete.csv", "id,at,note,op\nsecret,2,,D\n"),
        ("tie.csv", "id,at,note,op\nsecret,2,tied,I\n"),
        ("again.csv", "id,at,note,op\nsecret,3,new,I\n"),
    ])
}

fn after_the_delete(period: &str) -> Shell {
    let shell = shell();
    let report = shell.run(&format!(
        "merge t delete.csv {TABLE} {RULE} --remember-deletes {period}"
    ));
    assert_eq!(report["deletes_ignored"], 1);
    assert!(report["commit"].is_u64());
    shell
}

#[test]
fn only_a_strictly_newer_row_brings_a_key_back() {
    let shell = after_the_delete("30d");
    // The table goes on remembering, even for a run that does not say so.
    for late in ["insert", "tie"] {
        let report = shell.run(&format!("merge t {late}.csv {RULE}"));
        assert_eq!([&report["stale"], &report["unchanged"]], [1, 1]);
        assert!(report["commit"].is_null());
    }
    assert!(shell.run(&format!("merge t delete.csv {RULE}"))["commit"].is_null());
    assert_eq!(
        shell.run(&format!("merge t again.csv {RULE}"))["inserted"],
        1
    );
    assert_eq!(shell.lines(), ["other,1,x", "secret,3,new"]);
}

#[test]
fn the_state_never_holds_the_key() {
    let shell = after_the_delete("forever");
    let state = shell.files("_keepone");
    assert!(state.keys().any(|path| path.contains("state-files")));
    assert!(
        state
            .values()
            .all(|bytes| !bytes.windows(6).any(|word| word == b"secret"))
    );
}

#[test]
fn vacuum_drops_only_the_expired() {
    let shell = after_the_delete("forever");
    shell.write("brief.csv", "id,at,note,op\nbrief,2,,D\n");
    shell.run(&format!("merge t brief.csv {RULE} --remember-deletes 50ms"));
    assert_eq!(shell.run("describe t")["remembered_keys"], 2);
    sleep(Duration::from_millis(60));
    shell.run("vacuum t");
    assert_eq!(shell.run("describe t")["remembered_keys"], 1);

    shell.write(
        "late.csv",
        "id,at,note,op\nbrief,1,back,I\nsecret,1,old,I\n",
    );
    shell.run(&format!("merge t late.csv {RULE}"));
    assert_eq!(shell.lines(), ["brief,1,back", "other,1,x"]);
}

#[test]
fn a_delete_is_still_known_once_its_columns_are_wider() {
    let shell = Shell::with(&[
        ("first.csv", "id,at,op\n1,1,I\n2,1,I\n"),
        ("delete.csv", "id,at,op\n2,5,D\n"),
        ("wide.csv", "id,at,op\n2,4,I\n5000000000,5000000000.5,I\n"),
    ]);
    shell.run(&format!("set t {RULE} --remember-deletes 1d --widen"));
    shell.run("merge t first.csv --schema 'id int, at int'");
    shell.run("merge t delete.csv");
    let report = shell.run("merge t wide.csv");
    assert_eq!([&report["stale"], &report["inserted"]], [1, 1]);
}

#[test]
fn another_rule_is_refused_until_the_deletes_are_forgotten() {
    let shell = after_the_delete("30d");
    let other =
        "merge t insert.csv --key id --earliest-by at --ignore-columns op --remember-deletes 30d";
    let advice = advice_after(&shell.refusal(other), "forget them with: keepone");
    shell.run(advice.lines().next().unwrap());
    assert_eq!(shell.run(other)["inserted"], 1);
}

#[test]
fn zero_leaves_them_aside_for_one_run() {
    let shell = after_the_delete("30d");
    shell.run(&format!("merge t insert.csv {RULE} --remember-deletes 0s"));
    assert_eq!(
        shell.run(&format!("merge t insert.csv {RULE}"))["deleted"],
        0
    );
    assert_eq!(shell.lines(), ["other,1,x", "secret,1,old"]);
}

#[test]
fn damage_is_refused_and_forgetting_gets_past_it() {
    let shell = after_the_delete("30d");
    let state = shell.files("_keepone");
    let (path, bytes) = state
        .iter()
        .find(|(path, _)| path.contains("state-files"))
        .unwrap();
    let merge = format!("merge t insert.csv {RULE}");
    for at in [0, bytes.len() - 1] {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        std::fs::write(shell.path("_keepone").join(path), damaged).unwrap();
        shell.refuses(&merge, &["damaged", "--unset remember-deletes"]);
    }
    shell.run("set t --unset remember-deletes");
    assert_eq!(shell.run(&merge)["inserted"], 1);
}

#[test]
fn a_table_that_remembers_is_refused_without_its_state() {
    let shell = after_the_delete("30d");
    std::fs::remove_dir_all(shell.path("_keepone")).unwrap();
    shell.refuses(&format!("merge t insert.csv {TABLE} {RULE}"), &["state"]);
}

#[test]
fn what_cannot_be_remembered_is_refused() {
    let shell = shell();
    shell.write("unordered.csv", "id,at,note,op\nsecret,,,D\n");
    let merge = |rest: &str| format!("merge t {rest} {TABLE} --remember-deletes 30d");
    shell.refuses(&merge("insert.csv --key id"), &["--latest-by"]);
    shell.refuses(
        &merge(&format!("unordered.csv {RULE}")),
        &["unordered.csv", "NULL", "--derive"],
    );
    shell.run(&merge(&format!("delete.csv {RULE}")));
    shell.refuses(
        &format!("sql ./t staging --dialect spark {RULE}"),
        &["--remember-deletes"],
    );
}

#[test]
fn deletes_that_all_lose_are_pointed_out() {
    let shell = shell();
    shell.run(&format!("merge t again.csv {TABLE} {RULE}"));
    let remarks = shell.remarks(&format!("merge t delete.csv {RULE}"));
    assert!(remarks.contains("no delete removed a row"), "{remarks}");
}

#[test]
fn many_commits_leave_few_files_and_forget_nothing() {
    let shell = shell();
    shell.run(&format!(
        "set t {TABLE} {RULE} --remember-deletes 1d --retain 0"
    ));
    let batch = |keys: std::ops::Range<u32>, op: &str| {
        let lines: String = keys.map(|key| format!("k{key},1,,{op}\n")).collect();
        shell.write("batch.csv", &format!("id,at,note,op\n{lines}"));
        shell.run("merge t batch.csv")
    };
    for commit in 0..20 {
        batch(commit * 300..(commit + 1) * 300, "D");
    }
    let state = shell.files("_keepone");
    assert!(
        state
            .keys()
            .filter(|path| path.contains("state-files"))
            .count()
            <= 4
    );
    let report = batch(0..6001, "I");
    assert_eq!([&report["stale"], &report["inserted"]], [6000, 1]);
}

#[test]
fn a_key_change_that_comes_too_late_is_mended_by_merging_everything_again() {
    let record = |op: &str, lsn: u32, row: &str| {
        let side = if op == "d" { "before" } else { "after" };
        let source = format!(r#"{{"connector": "postgresql", "table": "t", "lsn": {lsn}}}"#);
        format!(r#"{{"op": "{op}", "{side}": {row}, "source": {source}}}"#) + "\n"
    };
    let first = record("c", 1, r#"{"id": 1, "note": "large"}"#) + &record("d", 2, r#"{"id": 1}"#);
    let second = record(
        "c",
        2,
        r#"{"id": 2, "note": "__debezium_unavailable_value"}"#,
    );
    let shell = Shell::with(&[("feed/1.json", &first), ("feed/2.json", &second)]);
    shell.run("set t --key id --feed debezium --format csv --schema 'id int, note string'");
    shell.run("merge t feed/1.json");

    let report = shell.run("merge t feed/2.json");
    assert_eq!(report["rows_awaiting_values"], 1);
    assert!(
        report["warnings"]
            .to_string()
            .contains("earlier files again")
    );

    assert_eq!(shell.run("merge t feed")["warnings"], serde_json::json!([]));
    assert!(
        shell.lines()[0].starts_with("2,large,"),
        "{:?}",
        shell.lines()
    );
}

/// wal2json's record of an update of the table `t` that gives a row another key.
fn key_change(lsn: u32, old: u32, new: u32) -> String {
    let id = |id| format!(r#"[{{"name": "id", "type": "integer", "value": {id}}}]"#);
    let (old, new) = (id(old), id(new));
    let table = r#""schema": "public", "table": "t""#;
    format!(r#"{{"action": "U", "lsn": "0/{lsn}", {table}, "columns": {new}, "identity": {old}}}"#)
        + "\n"
}

fn with_copied_rows(rows: &str, feed: &str) -> Shell {
    let shell = Shell::with(&[("copy.csv", rows), ("feed/1.json", feed)]);
    shell.run("merge t copy.csv --key id --format csv --schema 'id int, note string'");
    shell.run("set t --key id --feed wal2json --rejects rejects");
    shell
}

#[test]
fn a_row_that_was_copied_after_its_key_change_keeps_its_values() {
    let shell = with_copied_rows(
        "id,note\n3,large\n",
        &(key_change(1, 1, 2) + &key_change(2, 2, 3)),
    );
    for _ in 0..2 {
        assert_eq!(shell.run("merge t feed")["rows_awaiting_values"], 0);
        assert_eq!(shell.rows(), ["3,large,00000000/00000002:1"]);
    }
}

#[test]
fn two_rows_that_share_a_key_for_a_moment_are_refused() {
    let shell = with_copied_rows(
        "id,note\n1,a\n2,b\n",
        &(key_change(1, 1, 2) + &key_change(2, 2, 3)),
    );
    shell.refuses("ingest t feed --min-age 0s", &["1.json", "deferrable"]);
}

#[test]
fn files_that_were_taken_for_a_mistyped_table_are_taken_again() {
    let shell = with_copied_rows("id,note\n1,a\n", &key_change(1, 1, 2));
    for (name, taken, inserted) in [("typo", 1, 0), ("t", 1, 1), ("t", 0, 0)] {
        let report = shell.run(&format!("ingest t feed --min-age 0s --feed-table {name}"));
        assert_eq!(
            [&report["files_taken"], &report["inserted"]],
            [taken, inserted]
        );
    }
}
