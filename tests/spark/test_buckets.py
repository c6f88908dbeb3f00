"""keepone on Spark changes a table that Spark bucketed, and Spark then joins by its buckets."""

import pytest

import keepone.spark
from loopback_spark import configured

LAYOUT = {"buckets": 4, "bucketing": "spark", "sorted_by": "note"}
BY_BUCKETS = {"spark.sql.autoBroadcastJoinThreshold": "-1", "spark.sql.adaptive.enabled": "false"}


def rows(spark, start, end, version):
    return spark.range(start, end, 1, 2).selectExpr("id", f"id * 7 + {version} AS shop", "concat('n', shop) AS note")


@pytest.mark.parametrize("column", ["id", "shop"])
def test_a_bucketed_join_after_a_merge(spark, tmp_path, column):
    """An update keeps a row's id, and changes its shop."""
    table, twin = f"by_{column}", f"twin_by_{column}"
    expected = rows(spark, 0, 300, 1).union(rows(spark, 300, 500, 2))
    for name, frame in [(table, rows(spark, 0, 400, 1)), (twin, expected)]:
        frame.write.bucketBy(4, column).sortBy("note").saveAsTable(name, path=str(tmp_path / name))

    batch = rows(spark, 300, 500, 2)
    report = keepone.spark.merge(spark, tmp_path / table, batch, key="id", task_size=4000, bucket_by=column, **LAYOUT)
    assert (report.updated, report.inserted) == (100, 100)
    assert keepone.spark.compact(spark, tmp_path / table).files_added == 4

    spark.catalog.refreshTable(table)
    with configured(spark, BY_BUCKETS):
        query = f"SELECT a.* FROM {table} a JOIN {twin} b ON a.{column} = b.{column}"
        assert "Exchange" not in spark.sql(f"EXPLAIN {query}").first()[0]
        assert sorted(spark.sql(query).collect()) == sorted(expected.collect())
    for file in (tmp_path / table).glob("part-*"):
        notes = [row.note for row in spark.read.parquet(str(file)).collect()]
        assert notes == sorted(notes)
