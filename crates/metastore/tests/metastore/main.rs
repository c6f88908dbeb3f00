//! The client against a server that replays bytes. `tests/metastore` has the real servers.

mod wire;

use keepone_base::ErrorKind;
use keepone_metastore::{Address, Client, Column, Parameters};

use wire::{Server, field, list, record, reply, text};

/// A field of every kind, under numbers that no metastore has used yet.
fn novelties() -> Vec<u8> {
    let numbers = [
        field(2, 90, [1]),
        field(3, 91, [7]),
        field(6, 92, [0, 7]),
        field(10, 93, 7i64.to_be_bytes()),
    ];
    let set = field(14, 96, list(8, &[7i32.to_be_bytes().to_vec()]));
    let map = field(
        13,
        97,
        [
            &[11, 15, 0, 0, 0, 1][..],
            &text("key"),
            &list(12, &[record(&[])]),
        ]
        .concat(),
    );
    [
        numbers.concat(),
        field(4, 94, 0.5f64.to_be_bytes()),
        field(11, 95, [0, 0, 0, 1, 0xFF]),
        set,
        map,
    ]
    .concat()
}

fn table(columns: &[&str], parameters: &[u8]) -> Vec<u8> {
    let column = |name: &&str| {
        let more = if *name == "id" {
            novelties()
        } else {
            Vec::new()
        };
        record(&[field(11, 1, text(name)), field(11, 2, text("int")), more])
    };
    let columns = field(15, 1, list(12, &Vec::from_iter(columns.iter().map(column))));
    let storage = record(&[columns, field(11, 2, text("file:/t")), novelties()]);
    record(&[
        field(11, 1, text("t")),
        field(12, 7, storage),
        field(13, 9, parameters),
        novelties(),
    ])
}

fn table_reply() -> Vec<u8> {
    field(
        12,
        0,
        record(&[field(12, 1, table(&["id"], &[11, 11, 0, 0, 0, 0]))]),
    )
}

#[test]
fn an_altered_table_keeps_unknown_fields() {
    let server = Server::start(|method, number| match method {
        "get_table_req" => reply(method, number, &table_reply()),
        _ => reply(method, number, &[]),
    });
    let mut client = Client::new(&server.address, &Parameters::new()).unwrap();
    let mut found = client.table().unwrap().unwrap();
    let added = Column {
        name: "more".into(),
        hive_type: "int".into(),
    };
    found
        .definition
        .set_columns(&[found.definition.columns(), vec![added]].concat());
    found
        .definition
        .set_parameters(&Parameters::from([("a".into(), "b".into())]));
    client.alter_table(&found).unwrap();

    let expected = table(
        &["id", "more"],
        &[&[11, 11, 0, 0, 0, 1][..], &text("a"), &text("b")].concat(),
    );
    assert_eq!(
        server.last_call(),
        record(&[
            field(11, 1, text("db")),
            field(11, 2, text("t")),
            field(12, 3, expected)
        ])
    );
}

#[test]
fn a_saved_partition_keeps_unknown_fields() {
    let partition = record(&[
        field(15, 1, list(11, &[text("1")])),
        field(11, 3, text("t")),
        novelties(),
    ]);
    let partitions = field(15, 0, list(12, std::slice::from_ref(&partition)));
    let server = Server::start(move |method, number| match method {
        "get_table_req" => reply(method, number, &table_reply()),
        _ => reply(method, number, &partitions),
    });
    let mut client = Client::new(&server.address, &Parameters::new()).unwrap();
    let saved = client.partitions(&["day=1".into()]).unwrap()[0]
        .definition
        .to_bytes()
        .unwrap();
    let restored = client
        .table()
        .unwrap()
        .unwrap()
        .restore_partition(&saved)
        .unwrap();
    assert_eq!(
        (restored.values(), restored.definition.to_bytes().unwrap()),
        (vec!["1".into()], partition)
    );
}

#[test]
fn a_damaged_reply_never_panics_and_a_cut_one_is_an_error() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut is_cut = false;
    let server = Server::start(move |method, number| {
        let mut bytes = reply(method, number, &table_reply());
        if method == "get_table_req" {
            is_cut = !is_cut;
            for _ in 0..random.usize(1..4) {
                let place = random.usize(..bytes.len());
                let byte = [random.u8(..), random.u8(..17), 0x7F, 0xFF][random.usize(..4)];
                if is_cut {
                    bytes.truncate(place.max(1))
                } else {
                    bytes[place] = byte
                }
            }
        }
        bytes
    })
    .hanging_up_after("get_table_req");
    let mut failures = 0;
    for _ in 0..500 {
        assert!(
            Client::new(&server.address, &Parameters::new())
                .unwrap()
                .table()
                .is_err()
        );
        match Client::new(&server.address, &Parameters::new())
            .unwrap()
            .table()
        {
            Ok(found) => found
                .into_iter()
                .for_each(|mut table| table.definition.set_columns(&table.definition.columns())),
            Err(_) => failures += 1,
        }
    }
    assert!(failures > 100);
}

#[test]
fn endless_nesting_is_an_error() {
    let lists = field(15, 0, [15, 0, 0, 0, 1].repeat(10_000));
    let server = Server::start(move |method, number| {
        reply(
            method,
            number,
            if method == "set_ugi" { &[] } else { &lists },
        )
    });
    let error = Client::new(&server.address, &Parameters::new())
        .unwrap()
        .partition_names()
        .unwrap_err();
    assert!(error.to_string().contains("too deep"), "{error}");
}

#[test]
fn other_servers_are_told_apart() {
    let sasl = [&[4][..], &text("Invalid status -128")].concat();
    for (answer, kind, words) in [
        (sasl, ErrorKind::Refused, "Kerberos"),
        (
            b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(),
            ErrorKind::Refused,
            "hive.metastore.uris",
        ),
        (Vec::new(), ErrorKind::Storage, "hung up"),
        (
            reply("OpenSession", 1, &[]),
            ErrorKind::Storage,
            "another call",
        ),
    ] {
        let server = Server::start(move |_, _| answer.clone()).hanging_up_after("");
        let error = Client::new(&server.address, &Parameters::new())
            .and_then(|mut client| client.table())
            .unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(words),
            "{error}"
        );
    }
}

#[test]
fn an_insert_only_table_is_refused_by_name() {
    let thrown = field(
        12,
        1,
        record(&[field(
            11,
            1,
            text("Your client does not appear to support insert-only tables"),
        )]),
    );
    let server = Server::start(move |method, number| {
        reply(
            method,
            number,
            if method == "set_ugi" { &[] } else { &thrown },
        )
    });
    let error = Client::new(&server.address, &Parameters::new())
        .unwrap()
        .table()
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Refused && error.to_string().contains("transactional"),
        "{error}"
    );
}

#[test]
fn addresses_have_one_spelling() {
    let spell =
        |text| Address::parse(text).map(|address| address.map(|address| address.to_string()));
    assert_eq!(
        spell("HIVE://Host/Orders").unwrap().unwrap(),
        "hive://Host:9083/default.orders"
    );
    assert_eq!(
        spell("hive://[::1]/a.b").unwrap().unwrap(),
        "hive://[::1]:9083/a.b"
    );
    assert_eq!(spell("hive:///A.b").unwrap().unwrap(), "hive:///a.b");
    assert_eq!(spell("hive/é").unwrap(), None);
    for text in [
        "hive://host",
        "hive://:9083/a.b",
        "hive://h:x/a.b",
        "hive://h/a.b.c",
        "hive://h/a.",
        "hive://u:secret@h/t",
    ] {
        assert!(!spell(text).unwrap_err().to_string().contains("secret"));
    }
}
