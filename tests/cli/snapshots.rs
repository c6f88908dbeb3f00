//! `set --snapshots`: what it prints and refuses. `tests/snapshots` has the formats' own readers.

use std::fs;
use std::path::Path;

use crate::shell::{Shell, TEXT, advice_after};

/// A Parquet table `t` of one row, with both kinds of snapshot.
fn published() -> Shell {
    let shell = Shell::with(&[("1.csv", "id,v\n1,old\n"), ("2.csv", "id,v\n1,new\n")]);
    shell.run("merge t 1.csv --key id");
    shell.run("set t --key id --snapshots iceberg,delta");
    shell
}

fn place(shell: &Shell, format: &str) -> String {
    let places = &shell.run("describe t")["snapshots"];
    places[format].as_str().unwrap().to_owned()
}

fn count_in(folder: &str, name: &str) -> usize {
    fs::read_dir(Path::new(folder).join(name)).unwrap().count()
}

#[test]
fn set_and_describe_say_where_they_are_and_what_they_cost() {
    let shell = published();
    let folder = place(&shell, "delta");
    shell.run("merge t 2.csv");
    assert_eq!(place(&shell, "delta"), folder);
    assert_eq!(
        place(&shell, "iceberg"),
        format!("{folder}/metadata/v2.metadata.json")
    );

    let report = shell.run("set t --snapshots delta --snapshots iceberg");
    assert!(report["commit"].is_null());
    assert_eq!(
        report["settings"]["snapshots"],
        serde_json::json!(["delta", "iceberg"])
    );
    assert_eq!(report["snapshot_cost"]["retained_seconds"], 3600);
    for command in ["describe t", "set t --retain-for 2h"] {
        let text = shell.says(0, command);
        for words in [
            "hard links",
            &format!("delta_scan('{folder}')"),
            "pl.scan_iceberg(",
        ] {
            assert!(text.contains(words), "{text}");
        }
    }
    assert!(shell.says(0, "describe t").contains("readable for 2h"));
}

#[test]
fn a_dry_run_publishes_nothing() {
    let shell = published();
    fs::remove_dir_all(place(&shell, "delta")).unwrap();
    let before = shell.files("");
    shell.run("merge t 2.csv --dry-run");
    shell.run("set t --snapshots delta --dry-run");
    assert_eq!(shell.run("recover t --dry-run")["snapshots_updated"], true);
    assert!(shell.remarks("describe t").contains("keepone recover"));
    assert_eq!(shell.files(""), before);

    assert!(
        shell
            .says(0, "recover t")
            .contains("Brought the snapshots up to date")
    );
    assert_eq!(shell.remarks("describe t"), "");
    assert_eq!(shell.run("recover t")["snapshots_updated"], false);
}

#[test]
fn a_format_that_is_left_out_goes_and_undo_brings_it_back() {
    let shell = published();
    let folder = place(&shell, "delta");
    shell.run("set t --snapshots delta");
    assert_eq!(count_in(&folder, "metadata"), 0);
    shell.run("set t --unset snapshots");
    assert!(!Path::new(&folder).exists());
    assert_eq!(shell.run("describe t")["snapshots"], serde_json::json!({}));

    shell.run("undo t");
    assert_eq!(place(&shell, "delta"), folder);
    shell.run("undo t");
    assert!(Path::new(&place(&shell, "iceberg")).exists());
}

#[test]
fn what_cannot_be_published_is_refused() {
    let shell = Shell::with(&[("t/0", "1,a\n")]);
    shell.refuses(
        &format!("set t --snapshots iceberg {TEXT}"),
        &["no text or csv"],
    );
    shell.refuses(
        "set u --snapshots delta --format orc",
        &["--snapshots iceberg"],
    );
    shell.refuses(
        "set u --snapshots hudi",
        &["delta, iceberg or delta,iceberg"],
    );
    shell.refuses(
        "set u --snapshots delta --partition-by 'x double'",
        &["column x", "double"],
    );
    published().refuses("sql t --key id --dialect spark", &["--snapshots"]);
}

#[test]
fn a_file_that_makes_the_table_unfit_stops_commits_until_the_advice_is_taken() {
    let shell = Shell::with(&[
        ("1.csv", "id,v\n1,a\n"),
        ("2.csv", "id,V\n2,b\n"),
        ("3.csv", "id,v\n3,c\n"),
    ]);
    shell.run("set t --key id --snapshots delta");
    shell.run("merge t 1.csv");
    shell.run("merge other 2.csv --key id");
    let files = shell.files("other");
    let (_, bytes) = files
        .iter()
        .find(|(name, _)| name.ends_with(".parquet"))
        .unwrap();
    fs::write(shell.path("t/theirs.parquet"), bytes).unwrap();

    shell.refuses(
        "recover t",
        &["theirs.parquet", "column V is also spelled v"],
    );
    let advice = advice_after(&shell.refusal("merge t 3.csv"), "`keepone ");
    shell.run(&advice.trim_end_matches('`').replace("TABLE", "t"));
    assert_eq!(shell.run("merge t 3.csv")["inserted"], 1);
}

#[test]
fn a_vacuum_leaves_no_file_that_another_program_has_removed() {
    let shell = Shell::with(&[("1.csv", "id,p\n1,a\n2,b\n")]);
    shell.run("merge t 1.csv --key id --partition-by p");
    shell.run("set t --snapshots delta");
    fs::remove_dir_all(shell.path("t/p=a")).unwrap();
    shell.run("vacuum t");
    assert_eq!(count_in(&place(&shell, "delta"), "data"), 1);
}

#[test]
fn a_column_with_the_path_of_a_field_is_refused_for_iceberg() {
    let shell = Shell::with(&[("1.json", r#"{"id": 1, "a.b": 2, "a": {"b": 3}}"#)]);
    shell.run("merge t 1.json --key id");
    shell.refuses("set t --snapshots iceberg", &["a.b", "same path"]);
    shell.run("set t --snapshots delta");
}
