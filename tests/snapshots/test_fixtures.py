"""Every table that a real engine wrote is read rightly by every reader, or refused by name."""

import tarfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from binary import keepone
from snapshot_readers import Filter, publish

FIXTURES = Path(__file__).parents[1] / "engines" / "fixtures.tar.gz"

PARTS = ["plain", None, "", "NULL", "a b", "a+b", "a/b", "a=b", "100%", "a%20b", "12:30", "café", "東京"]
PARTS += ["it's #1?", "{x}[y]", "a,b;c&d", "_under", "tab\there"]

TYPES = "day date, ts timestamp_ntz, amount decimal(7,2), flag boolean, month int"
TYPED = [
    (1, date(2024, 1, 5), datetime(2024, 1, 5, 8, 30), Decimal("1.50"), True, 1),
    (2, date(2024, 12, 31), datetime(2024, 12, 31, 1, 2, 3, 450000), Decimal("-20.00"), False, 12),
    (3, None, None, None, None, None),
]

EVENTS = [
    (1, "ash", Decimal("12.50"), datetime(2024, 3, 1, 8), "2024-03-01"),
    (2, "birch", Decimal("0.05"), datetime(2024, 3, 1, 9, 15, 30, 123456), "2024-03-01"),
    (2, 'birch, "later"', Decimal("-7.25"), datetime(2024, 3, 1, 10), "2024-03-01"),
    (3, None, None, None, "2024-03-01"),
    (3, "", Decimal("99999.99"), datetime(2024, 3, 2), "2024-03-02"),
    (4, "érable", Decimal("1.00"), datetime(1969, 12, 31, 23, 59, 58, 500000), "2024-03-02"),
]


def awkward(name):
    # Spark writes an empty string as NULL.
    keeps_empty = not name.startswith("spark")
    return [{"id": id, "part": part if part or keeps_empty else None} for id, part in enumerate(PARTS, 1)]


def typed(_name):
    return [dict(zip(["id", "day", "ts", "amount", "flag", "month"], row, strict=True)) for row in TYPED]


def events(_name):
    return [dict(zip(["id", "name", "price", "seen", "day"], row, strict=True)) for row in EVENTS]


def nested(name):
    return [
        row
        | {
            "price_wide": row["price"],
            "price_huge": row["price"],
            "born": date(1500, 1, 1) if row["id"] == 4 else date(1990, 6, 15),
            "valid_to": datetime(9999, 12, 31, 23, 59, 59) if row["id"] == 4 else row["seen"],
            "tags": None if row["id"] == 3 else [row["name"], None, "x"],
            "attrs": {"n": row["id"], "none": None},
            "home": {"city": row["name"], "since": row["seen"]},
            "items": [{"sku": row["name"], "qty": row["id"]}],
        }
        for row in events(name)
    ]


EMPTY = {"delta": "column part has an empty string"}
ORC = {"delta": "Delta holds only Parquet"}
TEXT = {"delta": "no text or csv", "iceberg": "no text or csv"}

# Each table's rows, and the formats that are refused for it with what the refusal must say.
TABLES = {
    "duckdb_awkward": (awkward, EMPTY),
    "hive_awkward": (awkward, TEXT),
    "polars_awkward": (awkward, EMPTY),
    "pyarrow_awkward": (awkward, EMPTY),
    "spark_awkward": (awkward, {}),
    "duckdb_typed": (typed, {}),
    "polars_typed": (typed, {}),
    "pyarrow_typed": (typed, {}),
    "spark_typed": (typed, {}),
    "hive_parquet": (nested, {"delta": "column tags is a list"}),
    "spark_nested": (nested, {}),
    "spark_nested_legacy": (nested, {"delta": "column tags is a list", "iceberg": "column items is a list"}),
    "hive_orc": (nested, ORC),
    "spark_orc": (nested, ORC),
    "hive_bucketed": (events, ORC),
    "spark_bucketed": (events, {}),
    "hive_opencsv": (events, TEXT),
    "hive_text": (events, TEXT),
    "hive_text_escaped": (events, TEXT),
    "hive_text_gzip": (events, TEXT),
}

BUCKETING = {"hive_bucketed": "hive1", "spark_bucketed": "spark"}

FILTERS = {
    awkward: [Filter("part"), Filter("part", "==", "a%20b"), Filter("part", ">=", "café")],
    typed: [Filter("day"), Filter("ts", "==", TYPED[1][2]), Filter("amount", "<=", Decimal("-20.00"))],
    events: [Filter("name", ">=", "érable"), Filter("price")],
    nested: [Filter("name", ">=", "érable"), Filter("price", "<=", Decimal("-7.25"))],
}


def unpack(name, folder):
    with tarfile.open(FIXTURES) as archive:
        archive.extractall(folder, [entry for entry in archive if entry.name.split("/")[0] == name], filter="data")
    return folder / name


def options(name):
    if name.endswith("typed"):
        return ["--partition-by", TYPES]
    if name.endswith("bucketed"):
        return ["--bucket-by", "id", "--buckets", "2", "--bucketing", BUCKETING[name]]
    if TABLES[name][1] is TEXT:
        delimiter = ["--delimiter", ","] if name in ("hive_opencsv", "hive_text_escaped") else []
        schema = "id string" if name == "hive_awkward" else "id string, name string, price string, seen string"
        return ["--format", "text", "--schema", schema, *delimiter]
    return []


def test_no_fixture_is_left_out():
    with tarfile.open(FIXTURES) as archive:
        assert {name.split("/")[0] for name in archive.getnames()} == set(TABLES)


@pytest.mark.parametrize(("name", "form"), [(name, form) for name, (_, no) in TABLES.items() for form in no])
def test_refused_by_name(name, form, tmp_path):
    table = unpack(name, tmp_path)
    assert TABLES[name][1][form] in keepone("set", table, "--snapshots", form, *options(name), code=2)
    assert not (tmp_path / "_keepone").exists()


@pytest.mark.parametrize("name", [name for name, (_, refused) in TABLES.items() if len(refused) < 2])
def test_the_newest_and_an_older_snapshot(name, tmp_path, readers):
    make_rows, refused = TABLES[name]
    table, rows = unpack(name, tmp_path), make_rows(name)
    formats = ",".join(form for form in ("delta", "iceberg") if form not in refused)
    report = keepone("set", table, "--snapshots", formats, *options(name))
    where = report["snapshots"]

    # Readers disagree on a date of 1500 and a time of 9999, with or without snapshots, and `set` says so.
    warnings = " ".join(report["warnings"])
    disputed = [column for column in ("born", "valid_to") if column in warnings]
    columns = [column for column in rows[0] if column not in disputed]
    keepone("delete", table, "--where", "id = 1")
    readers.assert_all_read(where, rows, number=1, columns=columns)
    readers.assert_all_read(where, [row for row in rows if row["id"] != 1], None, columns, FILTERS[make_rows])

    # Without those two values, every column is read rightly.
    if disputed:
        keepone("delete", table, "--where", "id = 4")
        readers.assert_all_read(where, [row for row in rows if row["id"] not in (1, 4)])


def test_partition_columns_of_no_declared_type_are_strings(tmp_path, readers):
    where = publish(unpack("spark_typed", tmp_path))
    rows = [{"id": 1, "month": "1"}, {"id": 2, "month": "12"}, {"id": 3, "month": None}]
    readers.assert_all_read(where, rows, columns=["id", "month"])
