"""What a rewrite would corrupt, or keepone would misread, is refused by name."""

import pytest

from binary import keepone
from server_process import free_port
from warehouse import IO, PARQUET, TEXT

ORC = (f"{IO}.orc.OrcSerde", f"{IO}.orc.OrcInputFormat")
BUCKETS = {"numBuckets": 4, "bucketCols": ["id"]}
ACID = BUCKETS | {"outputFormat": f"{IO}.orc.OrcOutputFormat"}
SPARK = "spark.sql.sources"
TABLES = {
    "transactional": {"stored": ORC, "kind": "MANAGED_TABLE", "parameters": {"transactional": "true"}, **ACID},
    "lacks the columns": {"parameters": {f"{SPARK}.provider": "parquet", f"{SPARK}.schema.numBuckets": "4"}},
    "stored as directories": {"storedAsSubDirectories": True},
    "Iceberg": {"parameters": {"table_type": "iceberg"}},
    "Delta": {"parameters": {f"{SPARK}.provider": "delta"}},
    "Hudi": {"stored": (PARQUET[0], "org.apache.hudi.hadoop.HoodieParquetInputFormat")},
    "HBaseStorageHandler": {"parameters": {"storage_handler": "org.apache.hadoop.hive.hbase.HBaseStorageHandler"}},
    "is a view": {"kind": "VIRTUAL_VIEW"},
    "RegexSerDe": {"stored": ("org.apache.hadoop.hive.serde2.RegexSerDe", TEXT[1])},
    "SequenceFileInputFormat": {"stored": (TEXT[0], "org.apache.hadoop.mapred.SequenceFileInputFormat")},
    "data source json": {"parameters": {f"{SPARK}.provider": "json"}},
    "skip.footer.line.count": {"stored": TEXT, "parameters": {"skip.footer.line.count": "1"}},
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_refused(warehouse, name):
    entry = TABLES[name]
    if (name, warehouse.version) == ("transactional", 3):
        # Without the classes of Hive's engine, it can declare no other kind.
        entry = entry | {"parameters": {"transactional": "true", "transactional_properties": "insert_only"}}
    table = warehouse.create("id bigint, note string", **entry)
    assert name in table.refused("merge", warehouse.batch(id=[1], note=["a"]), "--key", "id")


def test_a_missing_table_is_not_created(warehouse):
    url = warehouse.url("nowhere.orders")
    assert "has no table nowhere.orders" in keepone("merge", url, warehouse.batch(id=[1]), "--key", "id", code=2)


def test_options_cannot_contradict_the_metastore(orders):
    assert "leave out --format" in orders.refused("dedupe", "--key", "id", "--format", "orc")


def test_a_metastore_that_is_down_is_a_storage_failure():
    assert "cannot reach the metastore" in keepone("history", f"hive://127.0.0.1:{free_port()}/default.t", code=4)


def test_opencsv_is_not_passed_off_as_plain_csv(warehouse):
    table = warehouse.create("id string", stored=("org.apache.hadoop.hive.serde2.OpenCSVSerde", TEXT[1]))
    message = table.refused("dedupe", "--key", "id")
    assert "STORED AS PARQUET" in message
    assert "format csv" not in message


@pytest.mark.thrift
def test_a_partition_value_that_the_metastore_forbids_is_refused_before_the_commit(warehouse):
    table = warehouse.create("id bigint", "law string")
    assert "would not register" in table.refused("merge", warehouse.batch(id=[1], law=["§1"]), "--key", "id")
    table.merge("--key", "id", "--derive", "law = replace(law, '§', 'no. ')", id=[1], law=["§1"])
    assert table.rows() == [(1, "no. 1")]


@pytest.mark.thrift
@pytest.mark.parametrize("values", [["us"], ["de", "de "]], ids=["stored", "both new"])
def test_partitions_that_the_metastore_cannot_tell_apart_are_refused_before_the_commit(warehouse, values):
    table = warehouse.create("id bigint", "cc string")
    table.register({"cc": "us "}, id=[9])
    batch = warehouse.batch(id=range(len(values)), cc=values)
    assert "spaces at the end" in table.refused("merge", batch, "--key", "id")
    keepone("merge", table.url, batch, "--key", "id", "--derive", "cc = rpad(cc, 3, ' ')")
    assert len(table.rows()) == 1 + len(values)
