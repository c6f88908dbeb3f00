mod broken_rows;

use keepone_base::{ErrorKind, fuzz};
use keepone_batch::ReadOptions;

use crate::saved::{COLUMNS, SHOWN, by_position, gzip, in_every_format};
use crate::{input, load};

#[test]
fn a_truncated_file_is_refused() {
    for (name, bytes) in in_every_format() {
        // Lines of text cannot show that more were to follow, but their compression can.
        let bytes = if matches!(name, "b.CSV" | "b.txt") {
            gzip(bytes)
        } else {
            bytes
        };
        let accepted = (2..bytes.len()).filter_map(|length| {
            load(&[input(name, &bytes[..length])], &by_position(), COLUMNS).ok()
        });
        let rows: Vec<_> = accepted.map(|lines| lines.len() - 1).collect();
        // Nor does Avro mark its last block.
        assert_eq!(
            rows,
            if name == "b.avro" {
                &[0, 1, 2][..]
            } else {
                &[]
            },
            "{name}"
        );
    }
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(5);
    for (name, bytes) in in_every_format() {
        let mut refused = 0;
        for round in 0..400 {
            let mut damaged = bytes.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..bytes.len())] =
                    [0, 0x7F, 0xFF, random.u8(..)][random.usize(..4)];
            }
            if let Err(error) = load(
                &[input(name, damaged)],
                &by_position(),
                [COLUMNS, ""][round % 2],
            ) {
                assert!(
                    error.kind() == ErrorKind::Refused && error.to_string().contains(name),
                    "{name}: {error}"
                );
                refused += 1;
            }
        }
        assert!(refused > 40, "{name}: {refused}");
    }
}

#[test]
fn an_avro_block_with_a_wrong_count_is_refused() {
    let (name, bytes) = in_every_format()
        .into_iter()
        .find(|(name, _)| name.ends_with("avro"))
        .unwrap();
    let marker = &bytes[bytes.len() - 16..];
    let count = bytes
        .windows(16)
        .position(|window| window == marker)
        .unwrap()
        + 16;
    let with_count = |zigzag: u8| {
        load(
            &[input(
                name,
                [&bytes[..count], &[zigzag], &bytes[count + 1..]].concat(),
            )],
            &by_position(),
            COLUMNS,
        )
    };
    assert_eq!(with_count(2).unwrap(), SHOWN);
    assert!(
        [0, 1, 4]
            .into_iter()
            .all(|zigzag| with_count(zigzag).is_err())
    );
}

/// Reads the bytes into a new table and an old one, with and without the options that change how.
fn read_in_every_way(name: &str, bytes: &[u8]) {
    const TABLE: &str = "id int, name binary, price float, tags array<int>, at timestamp, \
                         o struct<a:int,m:map<string,decimal(4,1)>>";
    let plain = ReadOptions {
        keys: vec!["id".into(), "name".into(), "price".into()],
        ..ReadOptions::default()
    };
    let optioned = ReadOptions {
        escape: Some(b'\\'),
        null_marker: Some("\\N".into()),
        widen: true,
        note_absent_keys: true,
        ..plain.clone()
    };
    let headerless = ReadOptions {
        columns: ["id", "name", "price", "tags"].map(String::from).into(),
        ..plain.clone()
    };
    for options in [plain, optioned, headerless] {
        for ddl in [TABLE, ""] {
            if let Err(error) = load(&[input(name, bytes)], &options, ddl) {
                assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
            }
        }
    }
}

#[test]
fn fuzz_csv() {
    let seeds = [
        "id,name,price,tags\n1,é,1.5,\"[1, 2]\"\n2,\\x16ab,NULL,\n4.8E+16,\"a \\\" b\",\\N,[]\n",
        "\u{feff}sep=;\r\nOrders;;\r\n\r\nid; price; at\r\n1; 1.234,5; 24.03.2026 1:05 PM\r\nTotal; 2;\r\n",
        "id\tat\to\n5000000000\t2026-03-24T10:00:00.000000001+01:00\t{\"a\": 1.5, \"m\": {\"k\": NaN}, \"z\": [1]}\n",
        "1,\"Port \"\"Elm\"\"\",(1'234.50),[3]\n\u{feff}2, x ,1e39,\n",
    ];
    let seeds = seeds.map(|text| text.as_bytes().to_vec());
    fuzz::run("csv", &seeds, 300, |bytes| {
        read_in_every_way("b.csv", bytes)
    });
}

#[test]
fn fuzz_json() {
    let seeds = [
        r#"[{"id": 1, "name": "\\x16ab", "price": NaN, "tags": [1, null]}, null, {"ID": 2.0e1}]"#,
        "{\"id\": 5000000000, \"at\": \"2026-03-24 10:00:00.000000001\"}\nnull\n{\"price\": -Infinity}\n",
        r#"{"o": {"a": 1.5, "m": {"k": 12345.67, "\u00e9": null}, "z": [{"y": Infinity}, {}]}, "é": "\""}"#,
    ];
    let seeds = seeds.map(|text| text.as_bytes().to_vec());
    fuzz::run("json", &seeds, 300, |bytes| {
        read_in_every_way("b.json", bytes)
    });
}
