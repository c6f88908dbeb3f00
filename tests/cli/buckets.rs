//! Bucketed tables by their folder: the options, the names of files, and what is refused.

use crate::shell::{Shell, TEXT, advice_after};

const HIVE: &str = "--bucket-by id --buckets 3 --bucketing hive1";

/// Under Hive's first hash, a small number is its own hash.
fn three_buckets() -> Shell {
    Shell::with(&[
        ("t/000000_0", "3,c\n06,  f\n"),
        ("t/000001_0", "1,a\n7,g\n"),
        ("t/000002_0", ""),
        ("new.csv", "id,note\n4,d\n5,e\n"),
    ])
}

/// The name of each file of the table without keepone's tag, and its text.
fn untagged(shell: &Shell) -> Vec<(String, String)> {
    let untag = |name: String| match name.find("-k") {
        Some(tag) => format!("{}{}", &name[..tag], &name[tag + 26..]),
        None => name,
    };
    let files = shell.files("t").into_iter();
    let visible = files.filter(|(name, _)| !name.starts_with('_'));
    let mut files: Vec<_> = visible
        .map(|(name, bytes)| (untag(name), String::from_utf8(bytes).unwrap()))
        .collect();
    files.sort();
    files
}

fn texts(shell: &Shell) -> Vec<String> {
    untagged(shell).into_iter().map(|(_, text)| text).collect()
}

#[test]
fn each_bucket_stays_one_file_and_the_layout_is_remembered() {
    let shell = three_buckets();
    let before = untagged(&shell);
    shell.run(&format!(
        "merge t new.csv --key id {TEXT} {HIVE} --sorted-by id --retain 5"
    ));
    assert_eq!(texts(&shell), ["3,c\n06,  f\n", "1,a\n4,d\n7,g\n", "5,e\n"]);

    shell.write("new.csv", "id,note\n0,z\n");
    shell.run("merge t new.csv --key id");
    shell.run("delete t --where 'id % 3 = 1'");
    assert_eq!(texts(&shell), ["0,z\n3,c\n06,  f\n", "", "5,e\n"]);

    for _ in 0..3 {
        shell.run("undo t");
    }
    assert_eq!(untagged(&shell), before);
}

#[test]
fn a_table_that_loses_all_rows_keeps_its_files() {
    let shell = three_buckets();
    shell.run(&format!("delete t --where 'id > 0' {TEXT} {HIVE}"));
    let names: Vec<String> = untagged(&shell).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["000000_0", "000001_0", "000002_0"]);
    assert_eq!(texts(&shell).concat(), "");
}

/// The expected buckets are those of the hashes that Spark and Hive give: 814637928 and -1562959021.
#[test]
fn a_new_table_has_the_hashes_and_the_names_of_its_engine() {
    for (bucketing, note, name, files) in [
        ("spark", "abcde", "part-00000_00028.c000", 1),
        ("hive2", "abcé", "000027_0", 100),
    ] {
        let shell = Shell::with(&[("new.csv", &format!("id,note\n1,{note}\n"))]);
        let layout = format!("--bucket-by note --buckets 100 --bucketing {bucketing}");
        shell.run(&format!("merge t new.csv --key id {TEXT} {layout}"));
        let mut found = untagged(&shell);
        assert_eq!(found.len(), files);
        found.retain(|(_, text)| !text.is_empty());
        assert_eq!(found, [(name.to_owned(), format!("1,{note}\n"))]);
    }
}

#[test]
fn sparks_bucket_stays_at_the_end_of_a_name() {
    let shell = Shell::with(&[("t/part-00007-ab_00000.c000.csv", "1,a\n1,b\n")]);
    shell.refuses(
        &format!("dedupe t --key id {TEXT}"),
        &["bucketed", "--bucket-by"],
    );
    let dedupe = format!("dedupe t --key id {TEXT} --bucket-by id --buckets 1 --bucketing spark");
    shell.run(&dedupe);
    shell.run("undo t");
    shell.run(&dedupe);
    let names = Vec::from_iter(
        shell
            .files("t")
            .into_keys()
            .filter(|name| name.starts_with("part-")),
    );
    assert!(
        matches!(&names[..], [name] if name.ends_with("_00000.c000.csv")),
        "{names:?}"
    );
    assert_eq!(shell.lines(), ["1,b"]);
}

#[test]
fn a_layout_that_the_files_do_not_have_is_refused() {
    let shell = three_buckets();
    for (layout, words) in [
        (
            "--bucket-by id --buckets 3 --bucketing hive2",
            "belongs in bucket",
        ),
        (
            "--bucket-by id --buckets 6 --bucketing hive1",
            "belongs in bucket 3",
        ),
        (
            "--bucket-by note --buckets 3 --bucketing hive1",
            "belongs in bucket",
        ),
        (
            "--bucket-by id --buckets 1 --bucketing hive1",
            "only 1 buckets",
        ),
        (
            "--bucket-by id --buckets 3 --bucketing spark",
            "is not named as",
        ),
        (
            "--bucket-by di --buckets 3 --bucketing hive1",
            "bucketed by di",
        ),
        ("--bucket-by id --buckets 0 --bucketing hive1", "from 1 to"),
        ("--bucket-by id --buckets 3", "--bucketing"),
        ("--sorted-by id", "--bucket-by"),
    ] {
        for command in ["merge t new.csv --key id", "dedupe t --key id", "compact t"] {
            shell.refuses(&format!("{command} {TEXT} {layout}"), &[words]);
        }
    }
    shell.write("t/000001_0", "1,a\n7,g\n4,d\n");
    shell.write("new.csv", "id,note\n10,j\n");
    let sorted = format!("merge t new.csv --key id {TEXT} {HIVE} --sorted-by id");
    let before = untagged(&shell);
    assert!(shell.refusal(&sorted).contains("not in the order"));
    assert_eq!(untagged(&shell), before);
}

#[test]
fn a_forgotten_sort_order_is_warned_of_and_can_be_mended() {
    let shell = three_buckets();
    let sorted: String = (1..30).map(|row| format!("{},a\n", 3 * row)).collect();
    shell.write("t/000000_0", &sorted);
    shell.write("new.csv", "id,note\n0,z\n");
    let merge = format!("merge t new.csv --key id {TEXT} {HIVE}");
    assert!(shell.remarks(&merge).contains("without --sorted-by"));
    assert!(
        shell
            .says(0, "describe t")
            .contains("3 buckets by the hive1 hash of id, not sorted")
    );

    shell.run("undo t");
    assert_eq!(shell.remarks(&format!("{merge} --sorted-by id")), "");
    assert_eq!(texts(&shell)[0], format!("0,z\n{sorted}"));
    assert_eq!(
        shell.run("describe t")["bucket_layout"]["sorted_by"][0]["name"],
        "id"
    );
}

#[test]
fn only_set_changes_a_remembered_layout() {
    let shell = three_buckets();
    shell.run(&format!(
        "set t {TEXT} --bucket-by id --buckets 4 --bucketing hive1"
    ));
    let message = shell.refusal(&format!("merge t new.csv --key id {HIVE}"));
    shell.run(&advice_after(&message, "run: keepone "));
    shell.run("merge t new.csv --key id");
    assert_eq!(texts(&shell)[2], "5,e\n");

    shell.refuses("set t --unset buckets", &["together"]);
    shell.run("set t --unset bucket-by,buckets,bucketing");
    shell.write("new.csv", "id,note\n9,i\n");
    shell.run("merge t new.csv --key id");
    assert_eq!(texts(&shell).len(), 4);
}

#[test]
fn a_bucket_column_keeps_its_type() {
    let shell = three_buckets();
    shell.write("wide.csv", "id,note\n5000000000,x\n");
    let merge = format!("merge t wide.csv --key id --widen {TEXT} {HIVE}");
    shell.refuses(&merge, &["bucketed by id", "cannot be widened"]);

    for type_name in [
        "double",
        "timestamp",
        "decimal(9,2)",
        "char(3)",
        "array<int>",
    ] {
        let schema = format!("--format text --schema 'id int, note {type_name}'");
        let layout = "--bucket-by note --buckets 2 --bucketing hive2";
        let message = shell.refusal(&format!("merge new new.csv --key id {schema} {layout}"));
        assert!(
            message.contains(&format!("its type {type_name}")),
            "{message}"
        );
    }
}

#[test]
fn a_compaction_merges_the_sorted_files_of_each_bucket_as_they_are_stored() {
    let shell = three_buckets();
    shell.write("t/000000_0_copy_1", "0,z\n+3,no end");
    shell.write("t/000001_0_copy_1", "4,d,hidden\n");
    shell.run(&format!("compact t {TEXT} {HIVE} --sorted-by id"));
    let expected = [
        "0,z\n3,c\n+3,no end\n06,  f\n",
        "1,a\n4,d,hidden\n7,g\n",
        "",
    ];
    assert_eq!(texts(&shell), expected);
}

/// Rows of every kind of column, of which each value follows from the id and the `version`.
fn json_lines(ids: impl Iterator<Item = u32>, version: u32) -> String {
    let line = |id: u32| {
        let tags = vec![version; id as usize % 3];
        let point = match id % 4 {
            0 => "null".to_owned(),
            _ => format!(r#"{{"x": {id}, "names": ["v{version}"]}}"#),
        };
        let seen = format!("2026-07-01 10:{:02}:00", id % 60);
        format!(r#"{{"id": {id}, "tags": {tags:?}, "point": {point}, "seen": "{seen}"}}"#) + "\n"
    };
    ids.map(line).collect()
}

#[test]
fn nested_values_and_times_stay_with_their_rows_in_a_sorted_file() {
    let schema = "--schema 'id int, tags array<int>, point struct<x:int,names:array<string>>, seen timestamp' \
                  --time-zone Europe/Paris";
    for (format, memory) in [("parquet", "1GiB"), ("orc", "1GiB"), ("orc", "2KiB")] {
        let shell = Shell::with(&[
            ("first.jsonl", &json_lines((0..300).step_by(2), 1)),
            ("second.jsonl", &json_lines((0..400).step_by(3).rev(), 2)),
        ]);
        let layout = "--bucket-by id --buckets 1 --bucketing spark --sorted-by 'seen, id'";
        for (table, layout) in [("plain", ""), ("t", layout)] {
            shell.run(&format!(
                "merge {table} first.jsonl --key id --format {format} {schema} {layout}"
            ));
            shell.run(&format!("merge {table} second.jsonl --key id --delete-when 'id % 5 = 0' --memory-limit {memory}"));
            shell.run(&format!(
                "merge {table}_as_text {table} --key id --format text {schema}"
            ));
        }

        let lines = |table: &str| -> Vec<String> {
            let files = shell
                .files(table)
                .into_iter()
                .filter(|(name, _)| !name.starts_with('_'));
            let text = String::from_utf8(files.flat_map(|(_, bytes)| bytes).collect()).unwrap();
            text.lines().map(str::to_owned).collect()
        };
        let mut expected = lines("plain_as_text");
        expected.sort_by_key(|line| {
            let id: u32 = line.split('\x01').next().unwrap().parse().unwrap();
            (id % 60, id)
        });
        assert!(expected.len() > 150);
        assert_eq!(lines("t_as_text"), expected, "{format} in {memory}");
    }
}

#[test]
fn a_file_keeps_the_order_that_a_dynamic_insert_of_hive_gave_it() {
    let shell = Shell::with(&[
        ("t/000000_0", "3,\\N\n6,b\n"),
        ("t/000000_0_copy_1", "9,a\n15,c\n12,\\N\n"),
        ("new.csv", "id,note\n0,\n18,z\n"),
    ]);
    shell.run(&format!(
        "merge t new.csv --key id {TEXT} {HIVE} --sorted-by note"
    ));
    let expected = ["3,\\N\n6,b\n", "9,a\n15,c\n18,z\n12,\\N\n0,\\N\n"];
    assert_eq!(texts(&shell), expected);
    assert!(shell.remarks("compact t").contains("not all sorted alike"));
    assert_eq!(texts(&shell), expected);
}

#[test]
fn a_script_is_printed_only_for_the_engine_whose_hash_the_table_has() {
    let shell = three_buckets();
    let sql = format!("sql t staging --key id {TEXT} {HIVE} --dialect");
    shell.refuses(&format!("{sql} spark"), &["3 buckets", "--dialect hive"]);
    assert!(
        shell
            .says(0, &format!("{sql} hive"))
            .contains("INSERT OVERWRITE TABLE `t`")
    );
}
