//! Tables and their state, as each release wrote them. Never make an archive again: add one.
//!
//! The archives in `releases/` keep modification times. In that of 0.1.0, each table had these commands:
//!
//!     merge T examples/monday.csv --key id --latest-by updated_at --partition-by day --retain 5 --format FORMAT
//!     index T --key id
//!     merge T examples/tuesday.csv --key id --latest-by updated_at
//!
//! `text` also had `--delimiter` and `--schema`. In `interrupted`, the last was killed while it was publishing.
//!
//! The tables of 0.2.0 have state format 2. Four had a `set` of that rule and of the option that they are
//! named for, and then both merges. `deletes` also merged `changes.jsonl`, and `shop` took `examples/debezium`.

use std::process::Command;

use crate::shell::Shell;

const RULE: &str = "--key id --latest-by updated_at";

fn unpack(release: &str) -> Shell {
    let (shell, root) = (Shell::with_examples(), env!("CARGO_MANIFEST_DIR"));
    let archive = format!("{root}/tests/cli/releases/{release}.tar.gz");
    assert!(
        Command::new("tar")
            .args(["-xzf", &archive])
            .current_dir(shell.path(""))
            .status()
            .unwrap()
            .success()
    );
    shell
}

/// Every value is right if the table has as many rows as one made afresh, and lacks none of them.
fn holds(shell: &Shell, table: &str, batches: &str) {
    let fresh = format!("fresh/{}", batches.len());
    shell.run(&format!(
        "merge {fresh} {batches} {RULE} --partition-by day"
    ));
    let compared = shell.run(&format!("merge {table} {fresh} --whole-row --dry-run"));
    assert_eq!(compared["unchanged"], compared["batch_rows"], "{table}");
    assert_eq!(
        shell.run(&format!("check {table} --key id"))["rows"],
        compared["batch_rows"],
        "{table}"
    );
}

#[test]
fn every_table_of_format_1_opens_takes_a_merge_and_can_be_undone() {
    let shell = unpack("0.1.0");
    assert_eq!(shell.run("recover lake/interrupted")["commit"], 2);
    for table in ["parquet", "orc", "text", "csv", "interrupted"].map(|name| format!("lake/{name}"))
    {
        holds(&shell, &table, "examples/monday.csv examples/tuesday.csv");
        assert_eq!(
            shell.run(&format!("history {table}"))["commits"][1]["counts"]["inserted"],
            2,
            "{table}"
        );

        let merged = shell.run(&format!(
            "merge {table} examples/changes.jsonl {RULE} --delete-when \"op = 'D'\""
        ));
        assert_eq!(
            [&merged["commit"], &merged["updated"], &merged["deleted"]],
            [3, 1, 1],
            "{table}"
        );
        // That release did not note inodes, so the merge reads the files and indexes them anew.
        assert_eq!(merged["index_used"], false, "{table}");
        let again = shell.run(&format!(
            "merge {table} examples/changes.jsonl {RULE} --delete-when \"op = 'D'\""
        ));
        assert_eq!(again["index_used"], true, "{table}");

        assert_eq!(
            [3, 2],
            [(); 2].map(|()| shell.run(&format!("undo {table}"))["undone"]
                .as_u64()
                .unwrap())
        );
        holds(&shell, &table, "examples/monday.csv");
    }
}

#[test]
fn tables_of_format_2_keep_their_rule_and_their_history() {
    let shell = unpack("0.2.0");
    for table in ["lake/snapshots", "lake/buckets"] {
        holds_under_its_rule(&shell, table);
        let merged = shell.run(&format!(
            "merge {table} examples/changes.jsonl --drop-when \"op = 'D'\""
        ));
        assert_eq!(
            [&merged["inserted"], &merged["updated"], &merged["stale"]],
            [1, 1, 1],
            "{table}"
        );
        for commit in [4, 3] {
            assert_eq!(shell.run(&format!("undo {table}"))["undone"], commit);
        }
        assert_eq!(shell.run(&format!("check {table}"))["rows"], 3, "{table}");
    }
    assert_eq!(shell.run("describe lake/buckets")["settings"]["buckets"], 2);
    let newest = &shell.run("describe lake/snapshots")["snapshots"]["iceberg"];
    assert!(shell.path(newest.as_str().unwrap()).is_file(), "{newest}");

    assert_eq!(shell.run("check lake/versions")["rows"], 7);
    assert_eq!(
        shell.run("merge lake/versions examples/tuesday.csv")["unchanged"],
        4
    );
}

/// The rows of both days, in a table that takes no other rule than its own.
fn holds_under_its_rule(shell: &Shell, table: &str) {
    let again = shell.run(&format!(
        "merge {table} examples/monday.csv examples/tuesday.csv"
    ));
    assert_eq!(
        [&again["unchanged"], &again["files_added"]],
        [5, 0],
        "{table}"
    );
    assert!(
        shell
            .refusal(&format!("dedupe {table} --key status"))
            .contains("pinned rule")
    );
}

#[test]
fn a_delete_that_format_2_remembers_still_beats_a_late_row() {
    let shell = unpack("0.2.0");
    let late = "merge lake/deletes examples/tuesday.csv --derive \"op = 'I'\"";
    assert_eq!(shell.run(late)["inserted"], 0);
    assert_eq!(shell.run("check lake/deletes")["rows"], 5);

    // The feed's files have other paths here, so they are taken once more, to no effect.
    let ingest = "ingest lake/shop examples/debezium --min-age 0s";
    let taken = shell.run(ingest);
    assert_eq!([&taken["files_taken"], &taken["files_added"]], [2, 0]);
    assert_eq!(shell.run(ingest)["files_taken"], 0);
}
