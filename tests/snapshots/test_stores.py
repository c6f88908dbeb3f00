"""Readers in a loop while keepone commits, and snapshots on servers."""

import getpass
import io
import uuid
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyiceberg.table import StaticTable

import hdfs_server
from binary import keepone
from snapshot_readers import put

COMMITS = 200
IDS = list(range(6))


class Place:
    """Where a table is, and what keepone and each reader need to get there."""

    def __init__(self, table, server=None):
        self.table, self.env, self.delta, self.iceberg = table, {}, None, {}
        if server:
            self.env = server.env
            self.delta = server.env | {"AWS_ALLOW_HTTP": "true"}
            self.iceberg = {
                "s3.endpoint": server.endpoint,
                "s3.access-key-id": self.env["AWS_ACCESS_KEY_ID"],
                "s3.secret-access-key": self.env["AWS_SECRET_ACCESS_KEY"],
                "s3.region": self.env["AWS_REGION"],
            }

    def run(self, verb, *arguments):
        return keepone(verb, self.table, *arguments, env=self.env)

    def readers(self, folder):
        return [
            lambda: DeltaTable(folder, storage_options=self.delta).to_pyarrow_table(),
            lambda: pl.read_delta(folder, storage_options=self.delta).to_arrow(),
            lambda: StaticTable.from_metadata(folder, self.iceberg).scan().to_arrow(),
        ]


@pytest.fixture
def s3(minio, monkeypatch):
    # So that no client looks anywhere else for credentials or a region.
    for name, value in (minio.env | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    return Place(f"s3://{minio.bucket}/{uuid.uuid4().hex}/t", minio)


@pytest.fixture
def disk(table):
    return Place(table)


def move_all_rows(place, batch, n):
    place.run("merge", put(batch, id=IDS, v=[n] * len(IDS), p=[f"p{(n + id) % 4}" for id in IDS]))


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_no_query_fails_or_miscounts_during_commits(store, batch, request):
    place = request.getfixturevalue(store)
    folder = place.run("set", "--key", "id", "--partition-by", "p", "--snapshots", "delta,iceberg")["snapshots"][
        "delta"
    ]
    move_all_rows(place, batch, 0)
    readers = place.readers(folder)
    seen = [[] for _ in readers]

    def read_all():
        for read, values in zip(readers, seen, strict=True):
            rows = read().to_pylist()
            n = rows[0]["v"]
            assert sorted((row["id"], row["v"], row["p"]) for row in rows) == [
                (id, n, f"p{(n + id) % 4}") for id in IDS
            ]
            values.append(n)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(lambda: [move_all_rows(place, batch, n) for n in range(1, COMMITS + 1)])
        while not writer.done():
            read_all()
        writer.result()
    read_all()
    print(f"{sum(map(len, seen))} queries")
    for values in seen:
        assert values == sorted(values)
        assert values[-1] == COMMITS
        assert len(set(values)) > 10


def test_writers_that_race_on_s3_publish_in_the_order_of_the_log(s3, tmp_path):
    report = s3.run("set", "--key", "id,p", "--partition-by", "p", "--snapshots", "delta,iceberg")
    assert report["snapshot_cost"]["copies"]
    s3.run("merge", put(tmp_path / "first.parquet", id=[0], p=["first"]))

    def write(p):
        for id in range(5):
            s3.run("merge", put(tmp_path / f"{p}.parquet", id=[id], p=[p]))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    where = s3.run("describe")["snapshots"]
    snapshots = StaticTable.from_metadata(where["iceberg"], s3.iceberg).snapshots()
    counts = [(int(one.summary["keepone.commit"]), int(one.summary["total-records"])) for one in snapshots]
    assert counts == [(rows + 1, rows) for rows in range(1, 17)]
    assert [read().num_rows for read in s3.readers(where["delta"])] == [16] * 3


def test_on_s3_the_copies_serve_undo_and_go_with_a_vacuum(s3, minio, batch):
    prefix = s3.table.split("/")[3]
    content = io.BytesIO()
    pl.DataFrame({"id": [1], "v": ["old"]}).write_parquet(content)
    minio.client().put_object(Bucket=minio.bucket, Key=f"{prefix}/t/p=a%3Ab/a.parquet", Body=content.getvalue())

    def keys(part):
        listing = minio.client().list_objects_v2(Bucket=minio.bucket, Prefix=prefix)
        return [found["Key"] for found in listing["Contents"] if part in found["Key"]]

    report = s3.run("set", "--key", "id", "--snapshots", "delta,iceberg")
    assert report["snapshot_cost"]["copied_bytes"] == len(content.getvalue())
    s3.run("merge", put(batch, id=[1], v=["new"], p=["a:b"]))
    assert (len(keys("/snapshots/data/")), keys("/old-")) == (2, [])
    s3.run("undo")
    assert s3.run("vacuum")["files_deleted"] == 2
    assert len(keys("/snapshots/data/")) == 1
    for read in s3.readers(report["snapshots"]["delta"]):
        assert pa.table(read()).to_pylist() == [{"id": 1, "v": "old", "p": "a:b"}]


def test_spark_reads_snapshots_on_hdfs(tmp_path, batch, spark):
    with hdfs_server.start(tmp_path / "hdfs") as server:
        place = Place(f"{server.url}/warehouse/t")
        place.env = {"HADOOP_CONF_DIR": str(server.conf_dir), "HADOOP_USER_NAME": getpass.getuser()}
        folder = place.run("set", "--key", "id", "--partition-by", "p", "--snapshots", "delta,iceberg")["snapshots"][
            "delta"
        ]
        for n in range(3):
            move_all_rows(place, batch, n)
        place.run("undo")
        for form, first in {"delta": 0, "iceberg": 1}.items():
            for options, n in [({}, 1), ({"versionAsOf": first}, 0)]:
                rows = spark.read.format(form).options(**options).load(folder).collect()
                assert sorted(map(tuple, rows)) == [(id, n, f"p{(n + id) % 4}") for id in IDS]
