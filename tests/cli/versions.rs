//! `--scd2`.

use crate::shell::Shell;

const RULE: &str = "--key id --latest-by at --scd2 until";

fn merge(shell: &Shell, rows: &str, options: &str) -> serde_json::Value {
    shell.write(
        "batch.csv",
        &format!("id,at,v\n{rows}\n").replace(' ', "\n"),
    );
    shell.run(&format!("merge t batch.csv {options}"))
}

/// A table whose key 1 is `a` from 10 and `b` from 30, and whose key 2 is `x` from 10.
fn with_history(format: &str) -> Shell {
    let shell = Shell::with(&[]);
    let schema = "id int, at int, v string";
    shell.run(&format!("set t {RULE} --delete-when \"v = 'gone'\" --ignore-columns op --format {format} --schema '{schema}'"));
    merge(&shell, "1,10,a 1,30,b 2,10,x", "");
    shell
}

#[test]
fn late_rows_corrections_and_deletes_find_their_place_in_every_format() {
    for format in ["parquet", "orc", "csv", "text"] {
        let shell = with_history(format);
        let rows = "1,20,late 1,30,mended 1,40,mended 2,25,gone 2,50,back 3,5,gone";
        let report = merge(&shell, rows, "");
        let fates = ["inserted", "updated", "deleted", "unchanged"].map(|fate| &report[fate]);
        assert_eq!(fates, [2, 1, 1, 2], "{format}");
        assert!(merge(&shell, rows, "")["commit"].is_null(), "{format}");

        let expected = [
            "1,10,a,20",
            "1,20,late,30",
            "1,30,mended,",
            "2,10,x,25",
            "2,50,back,",
        ];
        match format {
            "text" => assert_eq!(
                shell.lines(),
                expected
                    .map(|row| row.replace(',', "\x01")
                        + if row.ends_with(',') { "\\N" } else { "" })
            ),
            _ => assert_eq!(shell.rows(), expected, "{format}"),
        }
    }
}

#[test]
fn an_export_ends_the_keys_that_it_lacks() {
    let shell = with_history("parquet");
    let report = merge(&shell, "1,40,b 3,45,new", "--delete-missing");
    assert_eq!(report["missing_deleted"], 1);
    assert_eq!(
        shell.rows(),
        ["1,10,a,30", "1,30,b,", "2,10,x,45", "3,45,new,"]
    );

    // Key 2 is back, with the row that it had.
    merge(&shell, "1,40,b 2,10,x 3,45,new", "--delete-missing");
    assert!(shell.rows().contains(&"2,10,x,".to_owned()));
    merge(&shell, "1,40,b 3,45,new", "--delete-missing");

    // An export from before a version says nothing of it.
    let report = merge(&shell, "1,41,b", "--delete-missing");
    assert!(report["commit"].is_null());
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("stay current")
    );
}

#[test]
fn versions_are_no_duplicates_unless_they_start_together() {
    let shell = Shell::with(&[("t/0.csv", "id,at,v,until\n1,10,a,30\n1,30,b,\n1,30,c,\n")]);
    shell.run(&format!("set t {RULE} --format csv"));
    shell.run("index t");
    assert_eq!(shell.exits(1, "check t").status.code(), Some(1));
    assert_eq!(shell.run("dedupe t")["duplicates_removed"], 1);
    assert_eq!(shell.run("check t")["duplicate_keys"], 0);

    assert_eq!(merge(&shell, "1,100,d", "")["index_used"], true);
    assert_eq!(shell.rows(), ["1,10,a,30", "1,100,d,", "1,30,c,100"]);
}

#[test]
fn a_table_without_history_gets_the_column() {
    let shell = Shell::with(&[]);
    merge(&shell, "1,10,a 2,10,x", "--key id");
    merge(&shell, "1,20,b", RULE);
    assert_eq!(shell.rows(), ["1,10,a,20", "1,20,b,", "2,10,x,"]);
}

#[test]
fn the_end_is_widened_with_the_start() {
    let shell = with_history("parquet");
    merge(&shell, "2,5000000000,y", "--widen");
    assert!(shell.rows().contains(&"2,10,x,5000000000".to_owned()));
}

#[test]
fn versions_may_start_at_their_partition() {
    let shell = Shell::with(&[]);
    let options = format!("{RULE} --partition-by 'at date' --format csv");
    merge(&shell, "1,2026-01-01,a 1,2026-01-02,a", &options);
    merge(&shell, "1,2026-01-03,b", &options);
    let mut lines = shell.lines();
    lines.retain(|line| !line.ends_with("until"));
    assert_eq!(
        lines,
        ["at=2026-01-01:1,a,2026-01-03", "at=2026-01-03:1,b,"]
    );
}

#[test]
fn what_would_spoil_the_history_is_refused() {
    let shell = with_history("parquet");
    shell.write("no-start.csv", "id,at,v\n1,,c\n");
    shell.write("own-end.csv", "id,at,v,until\n1,50,c,60\n");
    shell.refuses(
        "merge t no-start.csv",
        &["no-start.csv", "line 2", "starts"],
    );
    shell.refuses("merge t own-end.csv", &["--ignore-columns until"]);
    shell.refuses(
        "merge t own-end.csv --scd2 other",
        &["pinned rule", "keepone set"],
    );
    shell.refuses("sql ./t --dialect hive", &["--scd2"]);
    shell.refuses("merge u own-end.csv --key id --scd2 e", &["--latest-by"]);
    shell.refuses(
        "merge u own-end.csv --key id,at --latest-by at --scd2 e",
        &["leave it out of --key"],
    );
    shell.refuses(
        "merge u own-end.csv --key id --latest-by at --scd2 id",
        &["name a column"],
    );

    shell.run("merge t own-end.csv --ignore-columns until");
    assert!(shell.rows().contains(&"1,50,c,".to_owned()));
}
