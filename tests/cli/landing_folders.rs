//! `ingest`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::rejects::rejects;
use crate::shell::{Shell, TEXT};

/// Runs an ingest into `t` that waits for no file, and gives the numbers of files taken, waiting and unreadable.
fn ingest(shell: &Shell, arguments: &str) -> [u64; 3] {
    files(&shell.run(&format!("ingest t {arguments} --min-age 0s")))
}

fn files(report: &Value) -> [u64; 3] {
    ["files_taken", "files_waiting", "files_unreadable"].map(|name| report[name].as_u64().unwrap())
}

fn pinned(files: &[(&str, &str)], options: &str) -> Shell {
    let shell = Shell::with(files);
    shell.run(&format!("set t {TEXT} --key id {options}"));
    shell
}

fn written_at(shell: &Shell, path: &str, time: SystemTime) {
    File::open(shell.path(path))
        .unwrap()
        .set_modified(time)
        .unwrap();
}

#[test]
fn files_are_taken_once_in_path_order_and_again_when_they_change() {
    let shell = pinned(
        &[
            ("in/b/1.csv", "id,note\n1,second\n"),
            ("in/a.jsonl", r#"{"id":1,"note":"first"}"#),
        ],
        "",
    );
    assert_eq!(ingest(&shell, "in"), [2, 0, 0]);
    assert_eq!(shell.lines(), ["1,second"]);

    let state = shell.files("");
    let absolute = shell.path("in").display().to_string();
    std::os::unix::fs::symlink("in", shell.path(".link")).unwrap();
    for spelling in [
        "in/",
        "./in/../in",
        &absolute,
        &format!("file://{absolute}"),
        "in/b",
        ".link",
    ] {
        assert_eq!(ingest(&shell, spelling), [0, 0, 0], "{spelling}");
    }
    fs::remove_file(shell.path(".link")).unwrap();
    assert_eq!(shell.files(""), state);

    shell.write("in/a.jsonl", r#"{"id":1,"note":"mended"}"#);
    assert_eq!(ingest(&shell, "in"), [1, 0, 0]);
    assert_eq!(shell.lines(), ["1,mended"]);
    let commit = &shell.run("history t")["commits"][2];
    assert_eq!(commit["operation"], "ingest");
    assert_eq!(commit["batch_files"].as_array().unwrap().len(), 1);
}

#[test]
fn unfinished_young_and_other_files_are_left() {
    let row = "id,note\n1,a\n";
    let names = [
        "1.csv",
        "2.csv",
        "3.csv",
        "deep/4.csv",
        "5.txt",
        ".6.csv",
        "_7/8.csv",
        "9.csv.PART",
        "x.tmp/1.csv",
    ];
    let shell = pinned(&[], "");
    for name in names {
        shell.write(&format!("in/{name}"), row);
        written_at(
            &shell,
            &format!("in/{name}"),
            SystemTime::now() - Duration::from_secs(90),
        );
    }
    written_at(&shell, "in/2.csv", SystemTime::now());
    written_at(
        &shell,
        "in/3.csv",
        SystemTime::now() + Duration::from_secs(9000),
    );

    assert_eq!(files(&shell.run("ingest t in --min-age 1h")), [0, 5, 0]);
    assert_eq!(
        files(&shell.run("ingest t in --pattern 'deep/*' --dry-run")),
        [1, 0, 0]
    );
    assert_eq!(
        files(&shell.run("ingest t in --pattern '*.csv'")),
        [2, 2, 0]
    );
    assert_eq!(
        ingest(&shell, "in --pattern 2.csv --pattern '*.txt'"),
        [2, 0, 0]
    );
    assert_eq!(ingest(&shell, "in"), [1, 0, 0]);
}

#[test]
fn a_file_without_rows_is_recorded_too() {
    let shell = Shell::with(&[("in/empty.csv", "")]);
    assert_eq!(ingest(&shell, "in --key id"), [1, 0, 0]);
    shell.write("in/header.csv", "id,note\n");
    assert_eq!(ingest(&shell, "in --key id"), [1, 0, 0]);
    shell.write("in/rows.csv", "id,note\n1,a\n");
    assert_eq!(ingest(&shell, "in --key id"), [1, 0, 0]);
    assert_eq!(ingest(&shell, "in --key id"), [0, 0, 0]);
    assert_eq!(shell.rows(), ["1,a"]);
}

#[test]
fn undo_forgets_and_vacuum_does_not() {
    let shell = pinned(&[("in/1.csv", "id,note\n1,a\n")], "");
    ingest(&shell, "in");
    shell.write("in/2.csv", "id,note\n2,b\n");
    ingest(&shell, "in");
    shell.run("undo t");
    assert_eq!(shell.lines(), ["1,a"]);
    assert_eq!(ingest(&shell, "in"), [1, 0, 0]);
    shell.run("vacuum t");
    assert_eq!(ingest(&shell, "in"), [0, 0, 0]);
}

#[test]
fn folders_keep_their_own_records_and_a_file_may_be_away() {
    let shell = pinned(
        &[("a/1.csv", "id,note\n1,a\n"), ("b/1.csv", "id,note\n2,b\n")],
        "",
    );
    for folder in ["a", "b"] {
        written_at(&shell, &format!("{folder}/1.csv"), SystemTime::UNIX_EPOCH);
        assert_eq!(ingest(&shell, folder), [1, 0, 0]);
    }
    fs::rename(shell.path("a/1.csv"), shell.path("away")).unwrap();
    shell.write("a/2.csv", "id,note\n1,newer\n");
    assert_eq!(ingest(&shell, "a"), [1, 0, 0]);
    fs::rename(shell.path("away"), shell.path("a/1.csv")).unwrap();
    assert_eq!([ingest(&shell, "a"), ingest(&shell, "b")], [[0, 0, 0]; 2]);
}

#[test]
fn a_table_without_its_record_is_refused() {
    let shell = Shell::with(&[("in/1.csv", "id,note\n1,a\n")]);
    ingest(&shell, "in --key id");
    fs::remove_dir_all(shell.path("_keepone")).unwrap();
    shell.refuses("ingest t in --key id --min-age 0s", &["state"]);
}

#[test]
fn what_cannot_be_read_is_one_reject_and_waits_until_it_changes() {
    let shell = pinned(
        &[
            ("in/0-other.csv", "town,people\nAsh,5\n"),
            ("in/1.csv", "id,note,op\n1,a,I\n"),
            ("in/2.parquet", "PAR1 and then the line went dead"),
            ("in/3.csv", "id,note,op\n3,\"open,I\n4,b,I\n"),
            ("in/4.csv", "id,note,op,more\n5,a,I,x\n"),
            (
                "in/README.md",
                "# Orders\n\nDrop files here, please.\nThanks\n",
            ),
        ],
        "--rejects r --delete-when \"op = 'D'\"",
    );
    fs::write(shell.path("in/5.csv"), [0x89, b'P', 0, 0, 0, 7, 0xFF]).unwrap();
    let report = shell.run("ingest t in --min-age 0s");
    assert_eq!(
        (files(&report), &report["rejected"]),
        ([1, 0, 6], &6.into())
    );
    assert_eq!(shell.lines(), ["1,a"]);

    let again = shell.run("ingest t in --min-age 0s");
    assert_eq!((files(&again), &again["commit"]), ([0, 0, 6], &Value::Null));
    assert_eq!(rejects(&shell).len(), 6);

    // Alone among the new files, too.
    shell.write("in/NOTES", "See the README, first.\n");
    shell.write("in/6.csv", "town,people\nOak,1\n");
    assert_eq!(ingest(&shell, "in"), [0, 0, 8]);
    shell.write("in/3.csv", "id,note,op\n3,\"open\",I\n4,b,I\n");
    assert_eq!(ingest(&shell, "in"), [1, 0, 7]);

    // The option that a reject names gives its file another try.
    let lines = rejects(&shell);
    assert!(lines.iter().any(|line| {
        line["reason"]
            .as_str()
            .unwrap()
            .contains("--ignore-columns")
    }));
    shell.run("set t --ignore-columns more");
    assert_eq!(ingest(&shell, "in"), [1, 0, 6]);
    assert_eq!(shell.lines(), ["1,a", "3,open", "4,b", "5,a"]);
    assert_eq!(rejects(&shell).len(), lines.len());
}

#[test]
fn a_stray_file_does_not_decide_a_new_tables_columns() {
    let shell = Shell::with(&[
        ("in/0.csv", "town\nAsh\n"),
        ("in/1.csv", "id,note\n1,a\n"),
        ("in/2.jsonl", r#"{"id":1,"note":"a"}"#),
        ("in/README", "Hello\n"),
    ]);
    shell.refuses("ingest t in --min-age 0s --key id", &["README"]);
    shell.refuses("ingest t in --min-age 0s --key idd --rejects r", &["idd"]);
    assert_eq!(ingest(&shell, "in --key id --rejects r"), [2, 0, 2]);
    assert_eq!(shell.rows(), ["1,a"]);
}

#[test]
fn files_that_land_together_give_what_they_would_one_by_one() {
    for (option, contents) in [
        (
            "--add-columns --align",
            ["id,a\n1,x\n2,x\n", "id,a,b\n2,y,5\n", "id,a,b,c\n3,z,6,7\n"],
        ),
        (
            "--partial",
            ["id,a,b\n1,x,x\n2,x,x\n", "id,a\n1,y\n", "id,b\n1,z\n3,z\n"],
        ),
    ] {
        let (together, one_by_one) = (Shell::with(&[]), Shell::with(&[]));
        for (number, content) in contents.iter().enumerate() {
            together.write(&format!("in/{number}.csv"), content);
            one_by_one.write(&format!("in/{number}.csv"), content);
            ingest(&one_by_one, &format!("in --key id {option}"));
        }
        assert_eq!(
            ingest(&together, &format!("in --key id {option}")),
            [3, 0, 0]
        );
        assert_eq!(together.rows(), one_by_one.rows());
    }
}

#[test]
fn folders_name_partitions() {
    let shell = pinned(
        &[("in/day=1/a.csv", "id,note\n1,a\n")],
        "--partition-by day",
    );
    // A limit on the run is no fault of a row or a file.
    shell.refuses(
        "ingest t in --min-age 0s --rejects r --max-new-partitions 0",
        &["--max-new-partitions"],
    );
    ingest(&shell, "in");
    assert_eq!(shell.lines(), ["day=1:1,a"]);
}

#[test]
fn mistakes_are_refused_and_an_empty_folder_is_none() {
    let shell = Shell::with(&[("in/1.csv", "id,note\n1,a\n")]);
    for (arguments, words) in [
        ("t nowhere --key id", "does not exist"),
        ("t in/1.csv --key id", "is a file"),
        ("t in", "--key"),
        ("t in --key id --delete-missing", "--delete-missing"),
        ("t in --key id --pattern '['", "no glob"),
        ("in/t in --key id", "holds the table"),
        ("in in --key id", "lies in the table"),
        ("t in --key id --state in/state", "state"),
        ("t in --key id --watch 0s", "--watch"),
        ("t in --key id --watch 1s --dry-run", "--dry-run"),
    ] {
        shell.refuses(&format!("ingest {arguments}"), &[words]);
    }
    fs::create_dir(shell.path("empty")).unwrap();
    assert!(
        shell
            .says(0, "ingest t empty --key id")
            .starts_with("No new file")
    );
    assert!(!shell.path("t").exists());
}

#[test]
fn a_watch_reports_each_commit_outlasts_a_lock_and_ends_on_a_signal() {
    let shell = pinned(&[], "");
    let mut command = shell.command("ingest t in --min-age 0s --watch 20ms --wait 10ms --json");
    let mut watch = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut commits = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut remarks = BufReader::new(watch.stderr.take().unwrap()).lines();
    let land = |number: u32| {
        shell.write("in/next.tmp", &format!("id,note\n{number},a\n"));
        fs::rename(
            shell.path("in/next.tmp"),
            shell.path(&format!("in/{number}.csv")),
        )
        .unwrap();
    };
    let mut next_commit = || {
        serde_json::from_str::<Value>(&commits.next().unwrap().unwrap()).unwrap()["commit"].clone()
    };

    assert!(remarks.next().unwrap().unwrap().contains("does not exist"));
    land(1);
    assert_eq!(next_commit(), 2);

    let lock = File::open(shell.path("t")).unwrap();
    lock.lock().unwrap();
    land(2);
    assert!(remarks.next().unwrap().unwrap().contains("trying again"));
    drop(lock);
    assert_eq!(next_commit(), 3);

    let kill = Command::new("sh")
        .args(["-c", &format!("kill -TERM {}", watch.id())])
        .status();
    assert!(kill.unwrap().success());
    assert_eq!(watch.wait().unwrap().code(), Some(0));
    assert!(commits.next().is_none());
    assert_eq!(shell.lines(), ["1,a", "2,a"]);
}
