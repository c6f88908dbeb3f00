"""A table in Glue, from Spark and from plain Python."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glue_server
import keepone
import keepone.spark
from s3_server import KEY_ID, SECRET

PARQUET = "org.apache.hadoop.hive.ql.io.parquet"
PROJECTION = {"projection.enabled": "true", "projection.day.type": "integer", "projection.day.range": "1,31"}


@pytest.fixture(scope="module")
def glue(tmp_path_factory):
    with glue_server.start(tmp_path_factory.mktemp("glue")) as server:
        yield server


@pytest.mark.parametrize("kind", ["registered", "projected"])
def test_a_merge_and_its_undo(spark, glue, tmp_path, kind):
    folder = tmp_path / "orders"
    storage = {
        "Columns": [{"Name": "id", "Type": "bigint"}, {"Name": "note", "Type": "string"}],
        "Location": f"file:{folder}",
        "InputFormat": f"{PARQUET}.MapredParquetInputFormat",
        "SerdeInfo": {"SerializationLibrary": f"{PARQUET}.serde.ParquetHiveSerDe"},
    }
    entry = {"Name": kind, "StorageDescriptor": storage, "PartitionKeys": [{"Name": "day", "Type": "int"}]}
    prefix = "day="
    if kind == "projected":
        prefix = "d"
        entry["Parameters"] = PROJECTION | {"storage.location.template": f"file:{folder}/d${{day}}"}
    glue.client().create_table(DatabaseName="default", TableInput=entry)

    def assert_holds(rows):
        files = folder.glob("*/[!._]*")
        stored = [
            (row["id"], row["note"], file.parent.name) for file in files for row in pq.read_table(file).to_pylist()
        ]
        assert sorted(stored) == [(id, note, f"{prefix}{day}") for id, note, day in rows]
        partitions = glue.client().get_partitions(DatabaseName="default", TableName=kind)["Partitions"]
        days = {day for _, _, day in rows} if kind == "registered" else set()
        assert {int(partition["Values"][0]) for partition in partitions} == days

    with glue.guarded() as (_, env):
        options = {
            "aws_access_key_id": KEY_ID,
            "aws_secret_access_key": SECRET,
            "aws_endpoint_url_glue": env["AWS_ENDPOINT_URL_GLUE"],
        }
        url = f"glue://{glue_server.REGION}/default.{kind}"
        keepone.merge(
            url, pa.table({"id": [1, 2], "note": ["a", "b"], "day": [1, 2]}), key="id", storage_options=options
        )
        frame = spark.createDataFrame([(2, "moved", 3), (3, "new", 1)], "id long, note string, day int")
        assert keepone.spark.merge(spark, url, frame, key="id", storage_options=options).updated == 1
        assert_holds([(1, "a", 1), (2, "moved", 3), (3, "new", 1)])
        keepone.undo(url, storage_options=options)
        assert_holds([(1, "a", 1), (2, "b", 2)])
