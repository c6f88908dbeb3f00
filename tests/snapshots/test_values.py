"""Types, statistics and changing columns, through every reader."""

import math
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow import orc
from pyiceberg.table import StaticTable

from binary import keepone
from snapshot_readers import Filter, publish, put

LONG = "x" * 40
MOMENT = datetime(2026, 3, 29, 1, 59, 59, 999_001)
HUGE = Decimal("1234567890123456789012345678.0123456789")

# Three values of each, in order. Each is in a file of its own, so that a wrong bound hides it.
ORDERED = {
    "tiny": pa.array([-128, 0, 127], pa.int8()),
    "big": pa.array([-(2**63) + 1, 2**53 + 1, 2**63 - 2]),
    "text": pa.array(["", LONG + "a", LONG + "b"]),
    "wide": pa.array(['"\\\n', "\uffff" * 40, "\U0010ffff" * 40]),
    "money": pa.array([Decimal("-1.28"), Decimal("0.07"), Decimal("1.28")], pa.decimal128(9, 2)),
    "huge": pa.array([HUGE.copy_negate(), Decimal("0.0000000001"), HUGE], pa.decimal128(38, 10)),
    "day": pa.array([date(1600, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]),
    "clock": pa.array(
        [datetime(1969, 12, 31, 23, 59, 59, 999_999), MOMENT, datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    ),
    "instant": pa.array([(MOMENT + timedelta(microseconds=n)).replace(tzinfo=UTC) for n in range(3)]),
}


def rows_of(**columns):
    return pa.table(columns).to_pylist()


@pytest.mark.parametrize("column", ORDERED)
def test_no_bound_hides_a_row(column, table, readers):
    values = ORDERED[column]
    ids = [1, 2, 3, 4, 5]
    whole = pa.concat_arrays([values, pa.nulls(2, values.type)])
    for name, picked in {"a": [0], "b": [1, 3], "c": [2], "d": [4]}.items():
        put(table / f"{name}.parquet", id=[ids[row] for row in picked], v=whole.take(picked))
    least, middle, greatest = values.to_pylist()
    filters = [Filter("v"), Filter("v", "<=", least), Filter("v", "==", middle), Filter("v", ">=", greatest)]
    readers.assert_all_read(publish(table), rows_of(id=ids, v=whole), filters=filters)


def test_a_footers_bounds_that_leave_out_nan_are_not_passed_on(table, readers):
    put(table / "a.parquet", id=[1, 2], v=[1.0, math.nan])
    where = publish(table)
    readers.assert_all_read(where, rows_of(id=[1, 2], v=[1.0, math.nan]))
    [file] = pa.table(DeltaTable(where["delta"]).get_add_actions(flatten=True)).to_pylist()
    assert (file["max.id"], file.get("max.v")) == (2, None)
    assert len(list(StaticTable.from_metadata(where["iceberg"]).scan("v > 5").plan_files())) == 1


def test_readers_skip_files_by_their_statistics(table):
    for n in range(4):
        put(table / f"p={n % 2}" / f"{n}.parquet", id=[n * 10, n * 10 + 9], v=[f"{n}{LONG}"] * 2)
    where = publish(table, "--partition-by", "p int")
    iceberg = StaticTable.from_metadata(where["iceberg"])
    conditions = {"id = 25": 1, "v >= '3'": 1, "p = 1": 2, "id is null": 0}
    assert {sql: len(list(iceberg.scan(sql).plan_files())) for sql in conditions} == conditions
    files = pa.table(DeltaTable(where["delta"]).get_add_actions(flatten=True)).to_pylist()
    assert sorted((file["min.id"], file["max.id"]) for file in files) == [(n, n + 9) for n in (0, 10, 20, 30)]


def test_aggregates_that_spark_answers_from_statistics_follow_a_rewrite(table, batch, spark):
    put(table / "a.parquet", id=[1, 2, 3], v=[10, 20, 30])
    where = publish(table, "--key", "id")
    keepone("merge", table, put(batch, id=[1, 3], v=[15, 25]))
    for form, place in keepone("describe", table)["snapshots"].items():
        assert tuple(spark.read.format(form).load(place).selectExpr("min(v)", "max(v)", "count(*)").first()) == (
            15,
            25,
            3,
        )
    assert set(where) == {"delta", "iceberg"}


def test_all_plain_types_and_odd_names(table, readers):
    columns = {
        "id": [1, 2],
        "flag": [True, None],
        "small": pa.array([1, None], pa.int16()),
        "single": pa.array([1.5, None], pa.float32()),
        "bytes": [b"\x00\xff", None],
        "coded": pa.array(["a", None]).dictionary_encode(),
        "matrix": [[[1, None], []], None],
        "pairs": pa.array([[("a", {"x": 1})], []], pa.map_(pa.string(), pa.struct([("x", pa.int64())]))),
        "counts": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int64())),
        "Mixed Case, é": ["a", None],
    }
    put(table / "1 odd-name=x" / "a.parquet", **columns)
    rows = [row | {"1 odd-name": "x"} for row in rows_of(**columns)]
    readers.assert_all_read(publish(table), rows, filters=[Filter("Mixed Case, é", "==", "a")])


def test_files_that_differ_in_ways_that_readers_bridge(table, readers):
    narrow = {
        "n": pa.array([1], pa.int16()),
        "f": pa.array([0.5], pa.float32()),
        "d": pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
        "s": pa.array([{"a": 1}], pa.struct([("a", pa.int32())])),
    }
    wide = {
        "n": [2**40],
        "f": [0.1],
        "d": pa.array([Decimal("12345678901234567890.50")], pa.decimal128(30, 2)),
        "s": [{"a": 2**40, "b": "new"}],
        "extra": ["x"],
    }
    put(table / "a.parquet", id=[1], **narrow)
    put(table / "b.parquet", **wide, id=[2])
    rows = [rows_of(id=[1], **narrow)[0] | {"s": {"a": 1, "b": None}, "extra": None}, *rows_of(id=[2], **wide)]
    readers.assert_all_read(publish(table), rows, filters=[Filter("n", "<=", 1), Filter("extra")])


def test_partitions_of_instants_and_bare_folders(table, readers):
    moment = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    put(table / "2026-01-02 03%3A04%3A05" / "07" / "a.parquet", id=[1], at=[moment])
    where = publish(table, "--folders", "bare", "--partition-by", "at, hour tinyint")
    readers.assert_all_read(where, [{"id": 1, "at": moment, "hour": 7}], filters=[Filter("at", "==", moment)])


def test_milliseconds_in_delta(table, readers):
    moments = pa.array([datetime(2026, 1, 2, 3, 4, 5, 6000, tzinfo=UTC)], pa.timestamp("ms", "UTC"))
    put(table / "a.parquet", id=[1], v=moments)
    filters = [Filter("v", "==", moments[0].as_py())]
    readers.assert_all_read(publish(table, formats="delta"), rows_of(id=[1], v=moments), filters=filters)


def test_orc_in_iceberg(table, batch, readers):
    table.mkdir(parents=True)
    columns = {"id": [1, 2], "v": [LONG, None], "day": [date(2026, 1, 1), None]}
    orc.write_table(pa.table(columns), table / "a.orc")
    where = publish(table, "--key", "id", formats="iceberg")
    keepone("merge", table, put(batch, id=[3], v=["new"], day=[date(2027, 1, 1)]))
    rows = [*rows_of(**columns), {"id": 3, "v": "new", "day": date(2027, 1, 1)}]
    readers.assert_all_read(where, rows, filters=[Filter("v"), Filter("v", "==", LONG), Filter("id", ">=", 3)])


def with_id(number):
    return pa.schema([("id", pa.int64()), pa.field("v", pa.int64(), metadata={"PARQUET:field_id": str(number)})])


@pytest.mark.parametrize(
    ("values", "formats", "cause"),
    [
        (pa.array([1], pa.timestamp("ns")), "delta iceberg", "timestamp in nanoseconds"),
        (pa.array([1], pa.timestamp("ms")), "iceberg", "timestamp in milliseconds"),
        (pa.array([[1]], pa.list_(pa.uint32())), "delta iceberg", "v.element has the type unsigned int"),
        (pa.array([time(1)]), "delta iceberg", "type time"),
        (pa.array([timedelta(1)]), "delta iceberg", "duration"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), "delta iceberg", "uuid"),
        (pa.array([None]), "delta iceberg", "void"),
        (pa.array([1], pa.timestamp("us", "Asia/Tokyo")), "iceberg", "zone other than UTC"),
        (pa.array([[1]], pa.list_(pa.int32(), 1)), "delta iceberg", "fixed length"),
        (pa.array([0], pa.date64()), "delta iceberg", "date64"),
        (pa.array([{"a": 1, "A": 2}]), "delta iceberg", "v.A is there twice"),
    ],
)
def test_unfit_types_are_refused_at_once_and_later(values, formats, cause, tmp_path, batch):
    for form in formats.split():
        unfit, fit = tmp_path / f"unfit-{form}", tmp_path / f"fit-{form}"
        put(unfit / "a.parquet", id=[1], v=values)
        assert cause in keepone("set", unfit, "--snapshots", form, code=2)

        put(fit / "a.parquet", id=[1])
        publish(fit, "--key", "id", formats=form)
        put(fit / "b.parquet", id=[2], v=values)
        for command in (["merge", fit, put(batch, id=[3]), "--partial"], ["recover", fit]):
            assert "column v" in keepone(*command, code=2)
        assert len(keepone("history", fit)["commits"]) == 1


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"V": [1]}, "column V is also spelled v"),
        ({"v": [1.5]}, "column v is double here but bigint"),
        ({"v": [1], "p": ["b"]}, "column p holds another value than its folder"),
    ],
)
def test_files_that_readers_would_not_take_for_one_table(other, cause, table):
    put(table / "p=a" / "a.parquet", id=[1], v=[1])
    put(table / "p=a" / "b.parquet", id=[2], **other)
    assert cause in keepone("set", table, "--snapshots", "delta", code=2)


def test_field_ids_are_refused_for_iceberg_alone(table, readers):
    table.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1], "v": [2]}, with_id(1)), table / "a.parquet")
    assert "column v has a field id" in keepone("set", table, "--snapshots", "iceberg", code=2)
    readers.assert_all_read(publish(table, formats="delta"), [{"id": 1, "v": 2}])


def test_a_batch_that_would_make_the_table_unfit_is_refused(table, batch):
    put(table / "a.parquet", id=[1])
    publish(table, "--key", "id", "--add-columns")
    for dry_run in ([], ["--dry-run"]):
        message = keepone("merge", table, put(batch, id=[1], v=[time(1)]), *dry_run, code=2)
        assert "column v has the type time" in message
    assert [path.name for path in table.glob("*.parquet")] == ["a.parquet"]


def test_added_and_widened_columns_and_their_undo(table, batch, readers):
    put(table / "p=a" / "a.parquet", id=[1], n=pa.array([1], pa.int32()))
    put(table / "p=b" / "a.parquet", id=[2], n=pa.array([2], pa.int32()))
    where = publish(table, "--key", "id", "--add-columns", "--widen", "--partial", "--retain", "5")
    first = [{"id": 1, "n": 1, "p": "a"}, {"id": 2, "n": 2, "p": "b"}]
    filters = [Filter("n", ">=", 2)]

    keepone("merge", table, put(batch, id=[1], at=[MOMENT]))
    added = [first[0] | {"at": MOMENT}, first[1] | {"at": None}]
    readers.assert_all_read(where, added, filters=[Filter("at")])

    keepone("merge", table, put(batch, id=[1], n=[2**40]))
    promoted = [added[0] | {"n": 2**40}, added[1]]
    readers.assert_all_read(where, promoted, filters=filters)
    readers.assert_all_read(where, first, number=1, filters=filters)

    keepone("undo", table)
    readers.assert_all_read(where, added, filters=filters)
    keepone("undo", table)
    readers.assert_all_read(where, first, filters=filters)

    # Iceberg cannot list a snapshot of integers beside one of doubles, so the older has its own file.
    before = keepone("describe", table)["snapshots"]["iceberg"]
    keepone("merge", table, put(batch, id=[1], n=[2.5]))
    readers.assert_all_read(where, [first[0] | {"n": 2.5}, first[1]], filters=[Filter("n", ">=", 2.25)])
    assert sorted(StaticTable.from_metadata(before).scan().to_arrow()["n"].to_pylist()) == [1, 2]
