"""Spark takes and sets aside what the binary does."""

import json
from random import Random

import pytest

import keepone
import keepone.spark
from twins import random_rows, rows_in, run_binary

FATES = ("files_taken", "files_unreadable", "batch_rows", "inserted", "updated", "superseded", "rejected")


def lines_in(folder):
    return sorted(line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines())


def test_ingest(spark, twins, tmp_path):
    twins.fill(Random(30))
    twins.stage(random_rows(Random(31), 100))
    landing = tmp_path / "landing"
    (landing / "p=a").mkdir(parents=True)
    twins.batch.rename(landing / "1.parquet")
    (landing / "p=a" / "2.csv").write_text("id,version,note\n1,20000,late\n2,n/a,bad\n3\n")
    (landing / "3.jsonl").write_text('{"id":4,"version":20000,"p":"new"}\n{"id":5,\n')
    (landing / "README").write_text("Orders land here.\n")
    options = {"key": "id", "latest_by": "version", "missing_columns": "keep", "min_age": "0s"}

    expected = run_binary("ingest", twins.alone, landing, rejects=tmp_path / "alone-rejects", **options)
    options["rejects"] = tmp_path / "shared-rejects"
    report = keepone.spark.ingest(spark, twins.shared, landing, task_size=8_000, **options)
    assert {name: getattr(report, name) for name in FATES} == {name: expected[name] for name in FATES}
    assert (report.files_taken, report.rejected) == (3, 4)
    assert rows_in(twins.shared) == rows_in(twins.alone)
    assert lines_in(tmp_path / "shared-rejects") == lines_in(tmp_path / "alone-rejects")

    assert keepone.ingest(twins.shared, landing, **options).commit is None
    with pytest.raises(keepone.RefusedError, match="--watch"):
        keepone.spark.ingest(spark, twins.shared, landing, watch="1s", **options)


def test_a_dataframe_has_rejects_and_a_window(spark, tmp_path):
    table, columns = tmp_path / "t", "id bigint, run int"
    keepone.spark.merge(spark, table, spark.createDataFrame([(1, 1), (2, 8)], columns), key="id", partition_by="run")
    frame = spark.createDataFrame([(1, 9), (None, 9), (2, 9)], columns)
    report = keepone.spark.merge(spark, table, frame, key="id", window="run 1", rejects=tmp_path / "rejects")
    assert (report.inserted, report.updated, report.rejected) == (1, 1, 1)
    (line,) = lines_in(tmp_path / "rejects")
    assert json.loads(json.loads(line)["raw"]) == {"id": None, "run": "9"}
