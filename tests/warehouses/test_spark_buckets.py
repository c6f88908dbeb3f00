"""Spark writes bucketed tables, and prunes and joins by their buckets once keepone has changed them."""

import pytest

import metastore_servers
from bucket_trial import BUCKETS, HASHED_BY_HIVE, HASHED_BY_SPARK, BucketTrial, Layout, definitions
from loopback_spark import spark_session
from spark_engine import Spark

BY_ID = Layout(["id"], ["id"])


class SparkWithBuckets(Spark):
    file_name = "input_file_name()"
    bucket_in_name = r".*_(\d+)(?:\..*)?"

    def create(self, name, folder, storage, layout):
        clauses = f"USING {storage} PARTITIONED BY (part) {layout.clause()}"
        self.run(f"CREATE TABLE {name} ({definitions()}) {clauses} LOCATION '{folder}'")

    def declare_source(self, name, folder):
        self.session.read.parquet(str(folder)).createTempView(name)

    def refresh(self, name):
        """Without it, Spark forgets the buckets of a table with a serde that it has read."""
        self.run(f"MSCK REPAIR TABLE {name}")
        self.run(f"REFRESH TABLE {name}")

    def look_up(self, name, id):
        query = f"SELECT id FROM {name} WHERE id = {id}"
        assert f"SelectedBucketsCount: 1 out of {BUCKETS}" in "".join(self.run(f"EXPLAIN {query}"))
        return self.run(query)

    def join_by_buckets(self, name, other, layout):
        """Within one partition, Spark takes even the order of the files on trust."""
        found = []
        for part in [1, 2, 3]:
            query = f"SELECT a.id FROM {name} a JOIN {other} b ON a.id = b.id WHERE a.part = {part} AND b.part = {part}"
            plan = "".join(self.run(f"EXPLAIN {query}"))
            assert "SortMergeJoin" in plan, plan
            assert "Exchange" not in plan, plan
            assert ("Sort [" in plan) == (layout != BY_ID), plan
            found += self.run(query)
        return found


class SparkWithHiveBuckets(SparkWithBuckets):
    """Spark writes these by Hive's first hash, and reads them as if they had no buckets."""

    bucket_in_name = r"(\d+)_\d+.*"

    def create(self, name, folder, storage, layout):
        clauses = f"PARTITIONED BY (part int) {layout.clause()} STORED AS {storage}"
        self.run(f"CREATE TABLE {name} ({definitions(without=['part'])}) {clauses} LOCATION '{folder}'")


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    with metastore_servers.hive_2(tmp_path_factory.mktemp("metastore")) as server:
        yield server


@pytest.fixture(scope="module")
def session(metastore, tmp_path_factory):
    settings = {
        "spark.hadoop.hive.metastore.uris": f"thrift://127.0.0.1:{metastore.port}",
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.legacy.bucketedTableScan.outputOrdering": "true",
        "spark.sql.sources.bucketing.autoBucketedScan.enabled": "false",
    }
    with spark_session(tmp_path_factory.mktemp("spark"), settings, java="-Duser.timezone=UTC") as session:
        yield session


@pytest.mark.parametrize(
    ("storage", "layout"),
    [
        pytest.param("parquet", BY_ID, id="parquet by id"),
        pytest.param("orc", Layout(["id"], ["seen", "note"]), id="orc sorted by others"),
        pytest.param("parquet", Layout(HASHED_BY_SPARK, []), id="parquet by every type"),
    ],
)
def test_a_table_in_the_catalog(session, metastore, tmp_path, storage, layout):
    trial = BucketTrial(SparkWithBuckets(session), tmp_path, storage, layout)
    trial.run_all(f"hive://127.0.0.1:{metastore.port}/default.{trial.name}")


def test_a_table_by_its_folder(session, tmp_path):
    layout = Layout(["id"], ["price", "seen"])
    trial = BucketTrial(SparkWithBuckets(session), tmp_path, "parquet", layout)
    trial.run_all(tmp_path / trial.name, [*layout.options("spark"), "--partition-by", "part int"])


def test_a_table_with_a_serde_has_the_hash_of_hive(session, metastore, tmp_path):
    # Spark hashes a varchar as a string, and Hive does not.
    layout = Layout([name for name in HASHED_BY_HIVE if name != "code"], ["note"])
    trial = BucketTrial(SparkWithHiveBuckets(session), tmp_path, "parquet", layout)
    trial.run_all(f"hive://127.0.0.1:{metastore.port}/default.{trial.name}")
