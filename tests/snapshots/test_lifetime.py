"""Snapshots from a table's first commit to its vacuum, and other writers at them."""

import shutil

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError
from pyiceberg.table import StaticTable

from binary import finished, keepone
from snapshot_readers import Filter, publish, put


def row(id, v, p="a"):
    return {"id": id, "v": v, "p": p}


def merge(table, batch, *rows):
    return keepone("merge", table, put(batch, **{name: [row[name] for row in rows] for name in rows[0]}))


def test_from_no_table_through_checkpoints_to_a_vacuum(table, batch, readers):
    assert list(publish(table, "--key", "id", "--partition-by", "p", "--target-file-size", "1")) == ["delta"]
    rows = [row(n, f"v{n}", f"p{n % 3}") for n in range(12)]
    for one in rows:
        merge(table, batch, one)
    where = keepone("describe", table)["snapshots"]
    readers.assert_all_read(where, rows, filters=[Filter("id", ">=", 10), Filter("p", "==", "p1")])
    readers.assert_all_read(where, rows[:3], number=3)

    keepone("compact", table, "--target-file-size", "1MiB")
    keepone("vacuum", table)
    readers.assert_all_read(where, rows, filters=[Filter("id", ">=", 10)])
    assert len(StaticTable.from_metadata(keepone("describe", table)["snapshots"]["iceberg"]).snapshots()) == 1
    with pytest.raises(DeltaError):
        DeltaTable(where["delta"], version=3)

    keepone("delete", table, "--where", "id >= 0")
    readers.assert_all_read(where, [])


def test_readers_that_stay_open_follow_a_rebuild(table, batch, readers):
    put(table / "p=a" / "a.parquet", id=[1], v=["old"])
    where = publish(table, "--key", "id")
    readers.assert_all_read(where, [row(1, "old")])
    held = DeltaTable(where["delta"])
    shutil.rmtree(where["delta"])
    merge(table, batch, row(1, "new"))
    readers.assert_all_read(where, [row(1, "new")])
    held.update_incremental()
    assert held.to_pyarrow_table().to_pylist() == [row(1, "new")]


def test_a_moved_table_is_published_in_its_new_place(table, tmp_path, readers):
    put(table / "p=a" / "a.parquet", id=[1], v=["old"])
    publish(table)
    moved = table.parent.rename(tmp_path / "new place é") / "t"
    assert "keepone recover" in keepone("describe", moved)["warnings"][0]
    assert keepone("recover", moved)["snapshots_updated"]
    where = keepone("describe", moved)["snapshots"]
    readers.assert_all_read(where, [row(1, "old")])


def test_a_file_that_is_overwritten_in_place_leaves_its_old_snapshots(table, readers):
    put(table / "p=a" / "a.parquet", id=[1], v=["old"])
    where = publish(table)
    put(table / "p=a" / "a.parquet", id=[1], v=["new"])
    keepone("recover", table)
    readers.assert_all_read(where, [row(1, "new")])
    with pytest.raises(FileNotFoundError):
        DeltaTable(where["delta"], version=0).to_pyarrow_table()


def test_other_writers_are_refused_or_overruled(table, batch, spark, readers):
    put(table / "p=a" / "a.parquet", id=[1], v=["old"])
    where = publish(table, "--key", "id")
    delta = DeltaTable(where["delta"])
    with pytest.raises(DeltaError):
        write_deltalake(where["delta"], delta.to_pyarrow_table(), mode="append")
    with pytest.raises(DeltaError):
        delta.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    for statement in ("VACUUM delta.`{}`", "DELETE FROM delta.`{}`"):
        with pytest.raises(Exception, match="keeponeReadOnly"):
            spark.sql(statement.format(where["delta"])).collect()

    # Nothing keeps a writer out of an Iceberg table.
    spark.sql("SELECT 9L AS id, 'theirs' AS v, 'a' AS p").write.format("iceberg").mode("append").save(where["delta"])
    merge(table, batch, row(2, "new"))
    readers.assert_all_read(where, [row(1, "old"), row(2, "new")])


def test_the_calls_that_describe_prints_work(tmp_path, spark):
    table = tmp_path / 'it\'s "here"' / "t"
    put(table / "a.parquet", id=[1, 2])
    publish(table)
    lines = [line.split(maxsplit=1) for line in finished("describe", table).stdout.splitlines() if line[:2] == "  "]
    count = {
        "Polars": lambda frame: frame.collect().height,
        "deltalake": lambda delta: delta.to_pyarrow_table().num_rows,
        "pyiceberg": lambda iceberg: iceberg.scan().to_arrow().num_rows,
        "Spark": lambda frame: frame.count(),
    }
    names = {"pl": pl, "DeltaTable": DeltaTable, "StaticTable": StaticTable, "spark": spark}
    assert [count[engine](eval(call, names)) for engine, call in lines if engine in count] == [2] * 6
