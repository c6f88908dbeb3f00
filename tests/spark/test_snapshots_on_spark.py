"""A commit of Spark's tasks is published like any other."""

import polars as pl

import keepone
import keepone.spark


def test_merge(spark, tmp_path):
    table = tmp_path / "t"
    folder = keepone.set(table, key="id", partition_by="p", snapshots="delta,iceberg").snapshots["delta"]
    for rows in ([(1, "old", "a"), (2, "old", "a")], [(1, "new", "b")]):
        keepone.spark.merge(spark, table, spark.createDataFrame(rows, "id long, note string, p string"))

    assert pl.read_delta(folder, version=0).sort("id").rows() == [(1, "old", "a"), (2, "old", "a")]
    newest = pl.scan_iceberg(keepone.describe(table).snapshots["iceberg"]).collect()
    assert newest.sort("id").rows() == [(1, "new", "b"), (2, "old", "a")]
