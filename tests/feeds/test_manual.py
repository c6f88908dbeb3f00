"""The manual's way from a database to a table, and the advice of refusals."""

import datetime
import json
import os
from decimal import Decimal

import duckdb

import manual
import orders
from binary import keepone

ORDERS = """
    CREATE TABLE orders (id bigint PRIMARY KEY, status text, amount numeric(12, 2), note text, order_date date);
    ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
    CREATE TABLE others (id int PRIMARY KEY);
    INSERT INTO orders SELECT n, 'new', n / 4.0, repeat(md5(n::text), 200), date '2026-03-01' + n % 2
        FROM generate_series(1, 9) n;
"""


def receive(shop, folder):
    shop.shell(manual.RECEIVE, folder)
    # As if a minute had passed, which is how long `ingest` lets a file rest.
    for file in (folder / "landing" / "orders").iterdir():
        os.utime(file, (0, 0))


def start(shop, folder):
    shop.sql(ORDERS)
    shop.shell(manual.CREATE_SLOT + manual.COPY_TABLE + manual.PIN_SETTINGS, folder)
    return folder / "lake" / "orders"


def test_from_a_database_that_is_in_use_to_a_table(shop, tmp_path):
    shop.sql(ORDERS)
    shop.shell(manual.CREATE_SLOT, tmp_path)
    shop.sql("UPDATE orders SET status = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2;")
    shop.sql("INSERT INTO others VALUES (1);")
    shop.shell(manual.COPY_TABLE + manual.PIN_SETTINGS, tmp_path)
    for statements in [
        "UPDATE orders SET id = 40, order_date = '2026-04-01' WHERE id = 4; DELETE FROM orders WHERE id = 5;",
        "ALTER TABLE orders ADD channel text; UPDATE orders SET channel = 'web' WHERE id > 7;",
        "SELECT 1;",
    ]:
        shop.sql(statements)
        receive(shop, tmp_path)
        shop.shell(manual.INGEST, tmp_path)
        orders.assert_equal(shop, tmp_path / "lake" / "orders")


def test_a_key_that_changes_between_the_slot_and_the_copy_keeps_its_large_value(shop, tmp_path):
    shop.sql(ORDERS)
    shop.shell(manual.CREATE_SLOT, tmp_path)
    shop.sql("UPDATE orders SET id = 30 WHERE id = 3;")
    shop.shell(manual.COPY_TABLE + manual.PIN_SETTINGS, tmp_path)
    receive(shop, tmp_path)
    shop.shell(manual.INGEST, tmp_path)
    orders.assert_equal(shop, tmp_path / "lake" / "orders")


def test_a_receiver_that_died_in_a_record_loses_nothing(shop, tmp_path):
    table = start(shop, tmp_path)
    shop.sql("DELETE FROM orders WHERE id = 1;")
    (tmp_path / "landing" / "orders").mkdir(parents=True)
    (tmp_path / "landing" / "orders" / "next.part").write_text('{"action":"B"}\n{"action":"D","lsn":"0/1')
    receive(shop, tmp_path)
    shop.shell(manual.INGEST, tmp_path)
    orders.assert_equal(shop, table)
    [reject] = [json.loads(path.read_text()) for path in (tmp_path / "lake" / "orders-rejects").rglob("*.jsonl")]
    assert reject["row"] == 2
    assert reject["raw"].startswith('{"action":"D","lsn":"0/1{"action":"B"')


def test_a_truncate_stops_the_feed_until_its_advice_is_followed(shop, tmp_path):
    table, landing = start(shop, tmp_path), tmp_path / "landing" / "orders"
    shop.sql("UPDATE orders SET status = 'paid'; TRUNCATE orders; INSERT INTO orders (id) VALUES (7);")
    shop.sql("UPDATE orders SET order_date = '2026-05-01';")
    receive(shop, tmp_path)
    assert "keepone delete --where '`id` is not null'" in keepone("ingest", table, landing, code=2)
    keepone("delete", table, "--where", "`id` is not null")
    [file] = landing.iterdir()
    file.write_text(file.read_text().partition('"action":"T"')[2].partition("\n")[2])
    keepone("ingest", table, landing, "--min-age", "0s")
    orders.assert_equal(shop, table)


def test_each_type_keeps_its_value(shop, tmp_path):
    utc = datetime.UTC
    kinds = [
        ("boolean", "true", True),
        ("smallint", "-32768", -32768),
        ("bigint", "9223372036854775807", 2**63 - 1),
        ("real", "0.5", 0.5),
        ("double precision", "1.7976931348623157e308", 1.7976931348623157e308),
        (
            "numeric(38, 10)",
            "-1234567890123456789012345678.0123456789",
            Decimal("-1234567890123456789012345678.0123456789"),
        ),
        ("numeric", "0.000000000000000001", Decimal("1e-18")),
        ("numeric(50, 0)", "9" * 50, "9" * 50),
        ("char(3)", "a", "a  "),
        ("bytea", "\\x5c7800", b"\\x\0"),
        ("date", "0001-01-01", datetime.date.min),
        ("time", "23:59:59.999999", datetime.time.max),
        ("timestamp", "9999-12-31 23:59:59.999999", datetime.datetime.max),
        ("timestamptz", "2026-10-25 00:30:00Z", datetime.datetime(2026, 10, 25, 0, 30, tzinfo=utc)),
        ("timestamptz", "1880-01-01 00:00:00Z", datetime.datetime(1880, 1, 1, tzinfo=utc)),
        ("interval", "1 year 2 days", "1 year 2 days"),
        ("uuid", "b68a35a7-0000-35b3-af2a-ae46edb4545a", "b68a35a7-0000-35b3-af2a-ae46edb4545a"),
        ("jsonb", '{"a": [1.10, "😀"]}', '{"a": [1.10, "😀"]}'),
        ("integer[]", "{1,NULL}", [1, None]),
        ("numeric(4, 2)[]", "{-1.25}", [Decimal("-1.25")]),
        ("bytea[]", '{"\\\\x00ff"}', [b"\0\xff"]),
        ("timestamptz[]", '{"2026-03-01 00:00Z"}', [datetime.datetime(2026, 3, 1, tzinfo=utc)]),
    ]
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _, _) in enumerate(kinds))
    shop.sql(f"CREATE TABLE orders (id int PRIMARY KEY, {columns});")
    shop.shell(manual.CREATE_SLOT, tmp_path)
    values = ", ".join(f"'{text}'" for _, text, _ in kinds)
    shop.sql(f"INSERT INTO orders VALUES (1, {values}); INSERT INTO orders (id) VALUES (2);")
    receive(shop, tmp_path)
    keepone("merge", tmp_path / "t", tmp_path / "landing" / "orders", "--key", "id", "--feed", "wal2json")
    stored = duckdb.read_parquet(f"{tmp_path}/t/*.parquet").order("id").select("* EXCLUDE (id, change_position)")
    full, empty = (list(row.values()) for row in stored.to_arrow_table().to_pylist())
    assert full == [value for _, _, value in kinds]
    assert empty == [None] * len(kinds)
