//! `--window`.

use crate::shell::{Shell, TEXT};

/// A table with the key 1 in each of these partitions of `p`.
fn table_of(values: &[&str]) -> Shell {
    let shell = Shell::with(&[]);
    for value in values {
        shell.write(&format!("t/p={value}/0"), "1,old\n");
    }
    shell
}

/// The partitions whose copy of the key a merge into `centre` does not find.
fn out_of_reach(values: &[&str], centre: &str, options: &str) -> Vec<String> {
    let shell = table_of(values);
    shell.write("b.csv", &format!("id,note,p\n1,new,{centre}\n"));
    shell.run(&format!("merge t b.csv {TEXT} --key id {options}"));
    let lines = shell.lines();
    assert_eq!(
        lines.iter().filter(|line| line.ends_with(":1,new")).count(),
        1
    );
    let old = lines
        .iter()
        .filter_map(|line| line.strip_prefix("p=")?.strip_suffix(":1,old"));
    old.map(str::to_owned).collect()
}

#[test]
fn days_are_measured_across_months_in_any_spelling() {
    let days = ["2026-02-26", "2026-02-27", "2026-03-05", "2026-03-06"];
    for options in [
        "--window 'p 3d'",
        "--window 'p 72h'",
        "--window 'p 3' --partition-by 'p date'",
    ] {
        assert_eq!(
            out_of_reach(&days, "2026-03-02", options),
            [days[0], days[3]]
        );
    }
    let days = ["20260226", "20260227", "20260305", "20260306"];
    for options in [
        "--window 'p 3d'",
        "--window 'p 3'",
        "--window 'P 3d' --partition-by 'p int'",
    ] {
        assert_eq!(out_of_reach(&days, "20260302", options), [days[0], days[3]]);
    }
}

#[test]
fn hours_reach_the_next_date_and_are_exact_between_times() {
    let days = ["2026-02-28", "2026-03-01"];
    assert_eq!(
        out_of_reach(&days, "2026-03-02", "--window 'p 1h'"),
        [days[0]]
    );
    for (hours, centre) in [
        (["2026-03-01-22", "2026-03-01-23"], "2026-03-02-01"),
        (["2026030122", "2026030123"], "2026030201"),
        (
            ["2026-03-01 22%3A59%3A00", "2026-03-01 23%3A00%3A00"],
            "2026-03-02 01:00:00",
        ),
    ] {
        assert_eq!(out_of_reach(&hours, centre, "--window 'p 2h'"), [hours[0]]);
    }
}

#[test]
fn a_plain_number_is_a_distance_and_odd_folders_are_far() {
    let runs = [
        "-3",
        "-2",
        "10",
        "11",
        "__HIVE_DEFAULT_PARTITION__",
        "backfill",
    ];
    let mut far = out_of_reach(&runs, "4", "--window 'p 6' --partition-by 'p string'");
    far.sort();
    assert_eq!(far, ["-3", "11", "__HIVE_DEFAULT_PARTITION__", "backfill"]);
}

#[test]
fn old_partitions_are_neither_listed_nor_read() {
    let days: Vec<String> = (1..=28).map(|day| format!("2026-02-{day:02}")).collect();
    let shell = table_of(&Vec::from_iter(days.iter().map(String::as_str)));
    // It would refuse any run that looked into its partition.
    shell.write("t/p=2026-02-01/q=1/0", "1,misplaced\n");
    shell.write("b.csv", "id,note,p\n2,new,2026-02-28\n3,new,2026-02-14\n");
    let report = shell.run(&format!("merge t b.csv {TEXT} --key id --window 'p 1d'"));
    assert_eq!(
        (&report["partitions_read"], &report["keys_scanned"]),
        (&5.into(), &5.into())
    );
}

#[test]
fn an_index_and_a_new_column_do_not_widen_it() {
    let shell = Shell::with(&[
        ("old.csv", "id,note,p\n1,old,2026-01-01\n2,old,2026-03-01\n"),
        ("b.csv", "id,note,p\n1,new,2026-03-02\n2,new,2026-03-02\n"),
        ("c.csv", "id,note,more,p\n1,newer,x,2026-03-03\n"),
    ]);
    shell.run("merge t old.csv --key id --partition-by 'p date'");
    shell.run("index t --key id");
    shell.run("set t --key id --window 'p 3d' --add-columns");
    let report = shell.run("merge t b.csv");
    assert_eq!(
        (&report["index_used"], &report["updated"]),
        (&true.into(), &1.into())
    );
    assert_eq!(shell.run("merge t c.csv")["duplicates_removed"], 0);
    assert_eq!(
        shell.rows(),
        [
            "1,newer,x,2026-03-03",
            "1,old,,2026-01-01",
            "2,new,,2026-03-02"
        ]
    );

    // The index has kept what lies outside.
    shell.run("set t --unset window");
    let report = shell.run("merge t c.csv");
    assert_eq!(
        (&report["index_used"], &report["duplicates_removed"]),
        (&true.into(), &1.into())
    );
}

#[test]
fn a_delete_without_the_column_searches_everywhere() {
    let shell = table_of(&["2020-01-01"]);
    shell.write("t/p=2026-03-01/0", "2,old\n");
    shell.write("b.csv", "id,note,p\n1,gone,\n");
    let merge =
        format!("merge t b.csv {TEXT} --key id --window 'p 3d' --delete-when \"note = 'gone'\"");
    assert!(
        shell
            .remarks(&merge)
            .contains("every partition was searched")
    );
    assert_eq!(shell.lines(), ["p=2026-03-01:2,old"]);
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let shell = table_of(&["2026-03-01"]);
    shell.write("b.csv", "id,note,p\n1,new,2026-03-02\n2,new,soon\n");
    let merge = format!("merge t b.csv {TEXT} --key id");
    shell.refuses(
        &format!("{merge} --window 'p 3d'"),
        &["line 3", "--window", "'soon'"],
    );
    shell.refuses(
        &format!("{merge} --window 'note 3d'"),
        &["no partition column", "p"],
    );
    shell.refuses(
        &format!("set t {TEXT} --window 'note 3d'"),
        &["no partition column"],
    );
    shell.refuses(&format!("{merge} --window 'p 3w'"), &["'day 3d'"]);
    shell.refuses(
        &format!("{merge} --window 'p 3d' --delete-missing"),
        &["not both"],
    );
    assert_eq!(
        shell.run(&format!("{merge} --window 'p 3d' --rejects r"))["rejected"],
        1
    );

    shell.run("set t --key id --window 'p 3d'");
    shell.refuses("sql t staging --dialect hive", &["--window"]);
}
