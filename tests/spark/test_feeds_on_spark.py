"""A change feed gives the same table on Spark as on one machine."""

import json
import shutil
from pathlib import Path

import pytest

import keepone
import keepone.spark
from twins import rows_in, run_binary

EXAMPLE = Path(__file__).parents[2] / "examples" / "debezium"


def debezium(landing):
    """The snapshot keeps its schema, which the tasks that read the other files never see."""
    shutil.copy(EXAMPLE / "0.json", landing)
    for number, line in enumerate((EXAMPLE / "1.json").read_text().splitlines()):
        record = json.loads(line)
        (landing / f"1-{number}.json").write_text(json.dumps(record and record["payload"]))
    return {"partition_by": "order_date date"}


def wal2json(landing):
    def record(action, lsn, row, old=None):
        def listed(values):
            return [{"name": name, "value": value} for name, value in values.items()]

        return json.dumps({"action": action, "lsn": f"0/{lsn}", "columns": listed(row), "identity": listed(old or {})})

    (landing / "0.json").write_text(record("U", 4, {"id": 9}, {"id": 1}))
    (landing / "1.json").write_text("\n".join(record("I", n, {"id": n, "note": f"long {n}"}) for n in (1, 2, 3)))
    (landing / "2.json").write_text(record("D", 5, {}, {"id": 2}) + "\n" + record("I", 6, {"id": 4, "note": None}))
    return {}


def dms(landing):
    (landing / "LOAD00000001.csv").write_text("1,Elm\n2,Oak\n3,Ash\n")
    (landing / "20260324-110000123.csv").write_text("U,1,Fir\nD,2,\nI,4,Yew\nU,1,Box\n")
    return {"schema": "id int, town string"}


@pytest.mark.parametrize("write", [debezium, wal2json, dms])
def test_ingest(spark, twins, tmp_path, write):
    landing = tmp_path / "landing"
    landing.mkdir()
    options = write(landing) | {"key": "id", "feed": write.__name__, "min_age": "0s"}
    run_binary("ingest", twins.alone, landing, **options)
    keepone.spark.ingest(spark, twins.shared, landing, task_size=64_000, **options)
    assert len(rows_in(twins.alone)) == 3
    assert rows_in(twins.shared) == rows_in(twins.alone)


@pytest.mark.parametrize("feed", ["debezium", "wal2json", "dms"])
def test_a_dataframe_is_refused(spark, tmp_path, feed):
    with pytest.raises(keepone.RefusedError, match=r"--feed reads the files.*ingest"):
        keepone.spark.merge(spark, tmp_path / "t", spark.range(1), key="id", feed=feed)
