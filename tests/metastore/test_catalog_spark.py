"""Spark declares tables in the metastore, and queries them through it once keepone has changed them."""

import uuid

import pytest

from binary import keepone
from loopback_spark import spark_session

pytestmark = pytest.mark.thrift

STORAGE = {
    "parquet": "USING parquet PARTITIONED BY (shop string)",
    "orc": "PARTITIONED BY (shop string) STORED AS orc",
    "text": "PARTITIONED BY (shop string) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS textfile",
}


@pytest.fixture(scope="session")
def spark(server, tmp_path_factory):
    settings = {
        "spark.hadoop.hive.metastore.uris": f"thrift://127.0.0.1:{server.port}",
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.sql.hive.metastore.version": "2.3.10",
        "spark.sql.hive.metastore.jars": "builtin",
    }
    with spark_session(tmp_path_factory.mktemp("spark"), settings | server.spark_settings) as session:
        yield session


def declare(spark, folder, definition):
    name = f"t{uuid.uuid4().hex[:12]}"
    spark.sql(f"CREATE TABLE {name} {definition} LOCATION '{folder / name}'")
    return name


def rows(spark, name):
    spark.catalog.refreshTable(name)
    return sorted(tuple(row) for row in spark.table(name).collect())


@pytest.mark.parametrize("storage", STORAGE)
def test_spark_sees_a_merge_and_its_undo(spark, warehouse, storage):
    name = declare(spark, warehouse.folder, f"(Id bigint, Note varchar(5)) {STORAGE[storage]}")
    url = f"hive://127.0.0.1:{warehouse.port}/default.{name}"
    spark.sql(f"ALTER TABLE {name} ADD PARTITION (shop='far') LOCATION '{warehouse.folder}/far'")
    spark.sql(f"INSERT INTO {name} VALUES (1, 'a', 'x:y'), (2, 'b', 'gone'), (3, 'c', 'far')")
    before = rows(spark, name)

    long = warehouse.batch(id=[1], note=["too long"], shop=["far"])
    assert "5 characters" in keepone("merge", url, long, "--key", "id", code=2)
    batch = warehouse.batch(id=[2, 3, 4], note=["B", "C", "D"], Tags=[[2], [3], None], shop=["n/a", "far", "x:y"])
    keepone("merge", url, batch, "--key", "id", "--add-columns")
    assert rows(spark, name) == [
        (1, "a", None, "x:y"),
        (2, "B", [2], "n/a"),
        (3, "C", [3], "far"),
        (4, "D", None, "x:y"),
    ]
    assert spark.table(name).columns == ["Id", "Note", "Tags", "shop"]
    assert spark.sql(f"SHOW PARTITIONS {name}").count() == 3

    keepone("undo", url)
    assert rows(spark, name) == before


def test_a_table_whose_schema_only_spark_can_hold(spark, warehouse):
    wide = ", ".join(f"column_{index} int" for index in range(80))
    name = declare(spark, warehouse.folder, f"(id bigint, at timestamp_ntz, {wide}) USING parquet")
    batch = warehouse.batch(id=[1], at=["2026-01-05 08:30:00"], more=["new"])
    keepone("merge", f"hive://127.0.0.1:{warehouse.port}/{name}", batch, "--key", "id", "--partial", "--add-columns")
    found = spark.sql(f"SELECT id, string(at), column_79, more FROM {name}").collect()
    assert [tuple(row) for row in found] == [(1, "2026-01-05 08:30:00", None, "new")]


@pytest.mark.parametrize("storage", STORAGE)
def test_a_char_partition_is_found_and_made_as_spark_pads_it(spark, warehouse, storage):
    definition = STORAGE[storage].replace("shop string", "shop char(3)")
    name = declare(spark, warehouse.folder, f"(id bigint, note string) {definition}")
    spark.sql(f"INSERT INTO {name} VALUES (1, 'old', 'us')")
    batch = warehouse.batch(id=[1, 2], note=["new", "new"], shop=["us", "de"])
    keepone("merge", f"hive://127.0.0.1:{warehouse.port}/{name}", batch, "--key", "id,shop")
    assert rows(spark, name) == [(1, "new", "us "), (2, "new", "de ")]
    assert spark.sql(f"SELECT id FROM {name} WHERE shop = 'de'").first().id == 2
    assert spark.sql(f"SHOW PARTITIONS {name}").count() == 2


def test_a_timestamp_without_a_zone_in_an_empty_orc_table(spark, warehouse):
    name = declare(spark, warehouse.folder, "(id bigint, local timestamp_ntz, instant timestamp) USING orc")
    at = ["2026-01-05 08:30:00"]
    batch = warehouse.batch(id=[1], local=at, instant=at)
    keepone("merge", f"hive://127.0.0.1:{warehouse.port}/{name}", batch, "--key", "id")
    assert list(spark.sql(f"SELECT string(local), string(instant) FROM {name}").first()) == at * 2


@pytest.mark.parametrize("storage", STORAGE)
def test_a_char_key_matches_and_is_stored_as_spark_pads_it(spark, warehouse, storage):
    name = declare(spark, warehouse.folder, f"(code char(5), note string) {STORAGE[storage]}")
    spark.sql(f"INSERT INTO {name} VALUES ('ab', 'old', 'x')")
    batch = warehouse.batch(code=["ab", "cd"], note=["new", "new"], shop=["x", "x"])
    keepone("merge", f"hive://127.0.0.1:{warehouse.port}/{name}", batch, "--key", "code")
    assert rows(spark, name) == [("ab   ", "new", "x"), ("cd   ", "new", "x")]
    assert spark.sql(f"SELECT * FROM {name} WHERE code = 'cd'").count() == 1


@pytest.mark.parametrize("storage", STORAGE)
def test_spark_sees_a_widened_column_and_its_undo(spark, warehouse, storage):
    name = declare(spark, warehouse.folder, f"(id bigint, Qty int) {STORAGE[storage]}")
    url = f"hive://127.0.0.1:{warehouse.port}/{name}"
    spark.sql(f"INSERT INTO {name} VALUES (1, 1, 'x'), (2, 2, 'y')")
    keepone("merge", url, warehouse.batch(id=[1], qty=[2**40], shop=["x"]), "--key", "id,shop", "--widen")
    assert rows(spark, name) == [(1, 2**40, "x"), (2, 2, "y")]
    assert spark.table(name).dtypes[1] == ("Qty", "bigint")
    keepone("undo", url)
    assert rows(spark, name) == [(1, 1, "x"), (2, 2, "y")]
