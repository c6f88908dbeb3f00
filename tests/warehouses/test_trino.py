"""Trino writes tables by its Hive connector, and reads them once keepone has changed them."""

import pytest

import metastore_servers
import trino_server
from binary import keepone
from bucket_trial import BUCKETS, HASHED_BY_HIVE, BucketTrial, Layout, definitions
from trial import fresh_name


def array(names):
    return f"ARRAY[{', '.join(map(repr, names))}]"


class TrinoWithBuckets:
    """Trino also checks by itself that each row which it reads is in its bucket."""

    file_name = '"$path"'
    bucket_in_name = r"(\d+)_\d+.*"

    def __init__(self, trino, version):
        self.run, self.version = trino.run, version

    def create(self, name, folder, storage, layout):
        folder.mkdir()
        self.run(
            f"CREATE TABLE {name} ({definitions(note='varchar', raw='varbinary')}) WITH (format = '{storage}', "
            f"external_location = 'file:{folder}', partitioned_by = ARRAY['part'], bucket_count = {BUCKETS}, "
            f"bucketed_by = {array(layout.columns)}, sorted_by = {array(layout.sorted_by)}, "
            f"bucketing_version = {self.version})"
        )

    def declare_source(self, name, folder):
        columns = definitions(note="varchar", raw="varbinary", seen="varchar")
        self.run(f"CREATE TABLE {name} ({columns}) WITH (format = 'parquet', external_location = 'file:{folder}')")

    def refresh(self, name):
        """It remembers nothing between queries."""

    def look_up(self, name, id):
        return self.run(f"SELECT id FROM {name} WHERE id = {id}")

    def join_by_buckets(self, name, other, layout):
        query = f"SELECT a.id FROM {name} a JOIN {other} b ON a.id = b.id"
        plan = "\n".join(self.run(f"EXPLAIN {query}"))
        assert "Join" in plan, plan
        assert "RemoteSource" not in plan.split("Join", 1)[1], plan
        return self.run(query)


@pytest.fixture(scope="module")
def metastore(tmp_path_factory):
    with metastore_servers.hive_2(tmp_path_factory.mktemp("metastore")) as server:
        yield server


@pytest.fixture(scope="module")
def trino(metastore, tmp_path_factory):
    with trino_server.start(tmp_path_factory.mktemp("trino"), metastore.port) as server:
        yield server


@pytest.mark.parametrize(
    ("version", "storage", "layout"),
    [
        pytest.param(2, "orc", Layout(["id"], ["seen DESC", "note"]), id="orc by id"),
        pytest.param(1, "parquet", Layout(HASHED_BY_HIVE, ["id"]), id="version 1 parquet by every type"),
        # Trino 434 calls its own text files corrupt where they are bucketed by every type.
        pytest.param(2, "textfile", Layout(["id"], ["note"]), id="text by id"),
        pytest.param(2, "orc", Layout(HASHED_BY_HIVE, []), id="orc by every type"),
    ],
)
def test_a_bucketed_table(trino, metastore, tmp_path, version, storage, layout):
    trial = BucketTrial(TrinoWithBuckets(trino, version), tmp_path, storage, layout)
    trial.run_all(f"hive://127.0.0.1:{metastore.port}/default.{trial.name}")


def row(number, time):
    return (
        f"({number}, 'é {number}', DECIMAL '-12345678901234567890.{number}5', DATE '1960-01-0{number}', "
        f"TIMESTAMP '{time}', ARRAY['a', NULL], MAP(ARRAY['k'], ARRAY[{number}]), CAST(ROW({number}.5E0, 'x') AS "
        "row(ratio double, label varchar)))"
    )


@pytest.mark.parametrize("storage", ["orc", "parquet", "textfile"])
def test_a_plain_table(trino, metastore, tmp_path, storage):
    """Of ids 1 to 3, the batch replaces one, moves one into a new partition, and adds another."""
    columns = (
        "id bigint, note varchar, wide decimal(30,2), born date, seen timestamp, tags array(varchar), "
        "attrs map(varchar, integer), point row(ratio double, label varchar), part varchar"
    )
    table, batch = fresh_name(), fresh_name()
    stored = [(1, "2026-11-01 01:30:00.123", "'a'"), (2, "1969-12-31 10:00:00", "'a'"), (3, "2026-01-01 00:00", "'b'")]
    new = [(2, "9999-12-31 23:59:59", "'a'"), (3, "2001-01-01 00:00:00.5", "'c:d'"), (4, "2002-02-02 02:02", "NULL")]
    for name, rows in [(table, stored), (batch, new)]:
        (tmp_path / name).mkdir()
        place = f"external_location = 'file:{tmp_path / name}', partitioned_by = ARRAY['part']"
        trino.run(f"CREATE TABLE {name} ({columns}) WITH (format = '{storage}', {place})")
        values = ", ".join(f"{row(number, time)[:-1]}, {part})" for number, time, part in rows)
        trino.run(f"INSERT INTO {name} VALUES {values}")
    expected = trino.run(f"SELECT * FROM {table} WHERE id = 1 UNION ALL SELECT * FROM {batch}")

    urls = [f"hive://127.0.0.1:{metastore.port}/default.{name}" for name in (table, batch)]
    report = keepone("merge", *urls, "--key", "id")
    assert (report["updated"], report["inserted"], report["partitions_emptied"]) == (2, 1, ["part=b"])
    assert sorted(trino.run(f"SELECT * FROM {table}")) == sorted(expected)
    assert trino.run(f"SELECT id FROM {table} WHERE note = 'é 4' AND seen > TIMESTAMP '2002-01-01'") == ["4"]
