"""Hive on Tez writes bucketed tables, and prunes, samples and joins by their buckets once keepone has changed them."""

import pytest

import metastore_servers
from binary import keepone
from bucket_trial import BUCKETS, HASHED_BY_HIVE, BucketTrial, Layout, definitions
from hive_engine import hive_session

BY_ID = Layout(["id"], ["id"])
SORTING_BY_PARTITION = "hive.optimize.sort.dynamic.partition.threshold"


class HiveWithBuckets:
    file_name = "INPUT__FILE__NAME"
    bucket_in_name = r"(\d+)_\d+.*"

    def __init__(self, hive, version):
        self.hive, self.run, self.version = hive, hive.run, version

    def create(self, name, folder, storage, layout):
        self.run(
            f"CREATE EXTERNAL TABLE {name} ({definitions(without=['part'])}) PARTITIONED BY (part int) "
            f"{layout.clause()} STORED AS {storage} LOCATION '{folder}' "
            f"TBLPROPERTIES ('bucketing_version' = '{self.version}')"
        )

    def declare_source(self, name, folder):
        self.run(f"CREATE EXTERNAL TABLE {name} ({definitions(seen='string')}) STORED AS parquet LOCATION '{folder}'")

    def refresh(self, name):
        self.run(f"MSCK REPAIR TABLE {name}")

    def look_up(self, name, id):
        query = f"SELECT id FROM {name} WHERE id = {id}"
        assert "buckets included: " in "".join(self.run(f"EXPLAIN EXTENDED {query}"))
        return self.run(query)

    def join_by_buckets(self, name, other, layout):
        # A sample reads only the first file of its bucket, and fails where there is none.
        samples = [f"SELECT id FROM {name} TABLESAMPLE (BUCKET {n + 1} OUT OF {BUCKETS})" for n in range(BUCKETS)]
        sampled = [id for query in samples for id in self.run(query)]

        merges = layout == BY_ID
        self.run(f"SET hive.auto.convert.join.noconditionaltask.size={1 if merges else 10**8}")
        query = f"SELECT a.id FROM {name} a JOIN {other} b ON a.id = b.id"
        plan = "\n".join(self.run(f"EXPLAIN {query}"))
        assert ("Merge Join" if merges else "BucketMapJoin:true") in plan, plan
        assert "SIMPLE_EDGE" not in plan, plan
        joined = self.run(query)
        assert sorted(sampled) == sorted(joined)
        return joined


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    with metastore_servers.hive_4(tmp_path_factory.mktemp("metastore")) as server:
        yield server


@pytest.fixture(scope="module")
def hive(metastore, tmp_path_factory):
    settings = {
        "hive.metastore.uris": f"thrift://127.0.0.1:{metastore.port}",
        "hive.tez.bucket.pruning": "true",
        "hive.convert.join.bucket.mapjoin.tez": "true",
        # Otherwise Hive trusts the buckets only of managed tables, and prunes none in a query without a job.
        "hive.disable.unsafe.external.table.operations": "false",
        "hive.fetch.task.conversion": "none",
        "hive.stats.autogather": "false",
        # Or Hive sorts in another order than it was told, as the last test shows.
        SORTING_BY_PARTITION: -1,
    }
    with hive_session(tmp_path_factory.mktemp("hive"), "UTC", settings) as session:
        yield session


@pytest.mark.parametrize(
    ("version", "storage", "layout"),
    [
        pytest.param(2, "orc", BY_ID, id="orc by id"),
        pytest.param(1, "parquet", Layout(["id"], []), id="version 1 parquet by id"),
        pytest.param(2, "textfile", Layout(HASHED_BY_HIVE, ["seen DESC", "note"]), id="text by every type"),
        pytest.param(1, "orc", Layout(HASHED_BY_HIVE, ["wide DESC", "seen"]), id="version 1 orc by every type"),
    ],
)
def test_a_table_in_the_catalog(hive, metastore, tmp_path, version, storage, layout):
    trial = BucketTrial(HiveWithBuckets(hive, version), tmp_path, storage, layout)
    trial.run_all(f"hive://127.0.0.1:{metastore.port}/default.{trial.name}")


def test_a_table_by_its_folder(hive, tmp_path):
    layout = Layout(["note", "id"], ["seen DESC"])
    trial = BucketTrial(HiveWithBuckets(hive, 2), tmp_path, "parquet", layout)
    trial.run_all(tmp_path / trial.name, [*layout.options("hive2"), "--partition-by", "part int"])


def test_a_file_keeps_the_order_in_which_a_dynamic_insert_wrote_it(hive, metastore, tmp_path):
    """There, Hive takes NULL for the greatest value, and sorts all columns in the direction of the first."""
    trial = BucketTrial(HiveWithBuckets(hive, 2), tmp_path, "orc", Layout(["id"], ["seen DESC", "id"]))
    twin = trial.create()
    hive.run(f"SET {SORTING_BY_PARTITION}=1")
    trial.insert(trial.name, trial.new_rows(range(150), [1]))
    batch = trial.save(trial.new_rows(range(100, 200), [1]))
    trial.insert(twin, list(trial.rows.values()))
    hive.run(f"SET {SORTING_BY_PARTITION}=-1")

    keepone("merge", f"hive://127.0.0.1:{metastore.port}/default.{trial.name}", batch, "--key", "id")
    ours, theirs = (sorted((tmp_path / name).glob("part=1/0*")) for name in (trial.name, twin))
    assert len(ours) == BUCKETS
    assert list(map(trial.ids_in, ours)) == list(map(trial.ids_in, theirs))
