use keepone_base::Result;
use keepone_batch::{Feed, ReadOptions};

use super::{Changes, assert_refused, changes, options, picking};
use crate::input;

const TABLE: &str = "id int, town string, change_position string";

pub fn by_position() -> ReadOptions {
    ReadOptions {
        positional: ["id", "town", "change_position"].map(String::from).into(),
        expected: vec!["id".to_owned()],
        ..options(Feed::Dms, "id")
    }
}

fn read(files: &[(&str, &str)], options: &ReadOptions) -> Result<Changes> {
    changes(
        &Vec::from_iter(files.iter().map(|(name, text)| input(name, text))),
        options,
        TABLE,
    )
}

#[test]
fn op_and_the_timestamp_are_found_with_and_without_a_header() {
    for text in [
        "1,\"Elm, Port\"\n",
        "I,1,\"Elm, Port\"\n",
        "2026-03-24 11:00:00.000001,1,\"Elm, Port\"\n",
        "id,town\n1,\"Elm, Port\"\n",
        "Op|id|town\nI|1|Elm, Port\n",
    ] {
        assert_eq!(
            read(&[("LOAD00000001.csv", text)], &by_position())
                .expect(text)
                .rows,
            ["Whole 1|Elm, Port"]
        );
    }
    for text in [
        "U,1,Oak\nD,2,NULL\n",
        "U,2026-03-24 11:00:00,1,Oak\r\nD,2026-03-24 11:00:00,2,Fir\r\n",
        "\u{feff}Op;id;town\nU;1;Oak\nD;2;\n",
    ] {
        let found = read(&[("20260324-110000123.csv", text)], &by_position()).expect(text);
        assert_eq!(found.rows, ["Whole 1|Oak", "Delete 2|~"]);
    }
}

#[test]
fn batch_columns_name_the_fields_with_or_without_op() {
    for columns in [&["town", "id"][..], &["Op", "town", "id"]] {
        let named = ReadOptions {
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            ..by_position()
        };
        let files = [
            ("LOAD00000001.csv", "I,1\n"),
            ("20260324-110000123.csv", "U,Oak,1\n"),
        ];
        assert_eq!(
            read(&files, &named).unwrap().rows,
            ["Whole I|1", "Whole Oak|1"]
        );
    }
}

#[test]
fn positions_go_by_loads_then_names_then_rows_whatever_the_folders() {
    let eleven_rows = "U,1,a\n".repeat(11);
    let files = [
        ("shop/orders/LOAD00000009.csv", "1,a\n"),
        ("shop/orders/LOAD0000000A.csv", "1,a\n"),
        ("shop/orders/LOAD00000010.csv", "1,a\n"),
        (
            "shop/orders/31/03/2026/20260331-235959999.csv",
            &eleven_rows,
        ),
        ("shop/orders/01-04-2026/20260401-000000001.csv", "U,1,a\n"),
        ("shop/orders/20260401-000000001-9.csv", "U,1,a\n"),
        ("shop/orders/20260401-000000001-10.csv", "U,1,a\n"),
    ];
    let positions = read(&files, &by_position()).unwrap().positions;
    assert_eq!(positions[0], "0:LOAD00000009 000000000001");
    assert_eq!(
        positions[13],
        "1:00000000000020260331-00000000000235959999 000000000011"
    );
    assert!(positions.is_sorted_by(|a, b| a < b), "{positions:?}");
}

#[test]
fn rows_are_numbered_through_a_file_of_several_parts() {
    let row = format!("U,1,{}\n", "a".repeat(20_000));
    let text = row.repeat(1300) + "X,1,b\nU,1,c\n";
    let lenient = ReadOptions {
        keep_broken_rows: true,
        ..by_position()
    };
    let found = read(&[("1.csv", &text)], &lenient).unwrap();
    assert_eq!(found.rows[1300..], ["line 1301: X,1,b", "Whole 1|c"]);
    assert!(found.positions[1300].ends_with(" 000000001302"));
    assert_refused(
        read(&[("1.csv", &text)], &by_position()),
        &["line 1301", "Op"],
    );
}

#[test]
fn a_broken_first_row_is_set_aside_alone() {
    let lenient = ReadOptions {
        keep_broken_rows: true,
        ..by_position()
    };
    let found = read(&[("1.csv", "U,1\nU,2,Oak\n")], &lenient).unwrap();
    assert_eq!(found.rows, ["line 1: U,1", "Whole 2|Oak"]);
}

#[test]
fn folders_say_which_table_a_file_is_of() {
    let files = [
        ("shop/items/LOAD00000001.csv", "1,2,3,4,5\n"),
        ("shop/orders/LOAD00000001.csv", "1,a\n"),
    ];
    assert_refused(
        read(&files, &by_position()),
        &["shop.items", "--feed-table"],
    );
    assert_eq!(
        read(&files, &picking("shop.orders", by_position()))
            .unwrap()
            .rows,
        ["Whole 1|a"]
    );
}

#[test]
fn a_file_whose_meaning_is_unsure_is_refused() {
    for (name, text, advice) in [
        ("20260324-110000123.csv", "1,Oak\n", "Op"),
        ("20260324-110000123.csv", "id,town\n1,Oak\n", "Op"),
        (
            "20260324-110000123.csv",
            "U,1,Oak,new\n",
            "--batch-columns id,town",
        ),
        ("20260324-110000123.csv", "D,,Oak\n", "primary key"),
        (
            "CDC_TXN-20260324110000.csv",
            "I,orders,shop,1,Oak\n",
            "PreserveTransactions",
        ),
        ("standard input", "I,1,Oak\n", "pipe"),
    ] {
        assert_refused(read(&[(name, text)], &by_position()), &[name, advice]);
    }
}
