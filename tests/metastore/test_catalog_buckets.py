"""The bucket layout comes from the catalog. `tests/warehouses` has the engines that write and read such tables."""

import pyarrow.parquet as pq

from warehouse import data_files

BY_ID = {"numBuckets": 2, "bucketCols": ["id"]}


def ids_by_bucket(folder):
    return {int(file.name[:6]): pq.ParquetFile(file).read()["id"].to_pylist() for file in data_files(folder)}


def test_rows_go_into_their_buckets_and_a_new_partition_has_the_layout(warehouse):
    """Without a bucketing_version, a small number is its own hash."""
    table = warehouse.create("id bigint", "day int", **BY_ID)
    first_day = table.register({"day": "1"}, id=[0, 2])
    table.merge("--key", "id", id=[1, 4, 7], day=[1, 1, 2])
    assert ids_by_bucket(first_day) == {0: [0, 2, 4], 1: [1]}
    assert ids_by_bucket(table.folder / "day=2") == {0: [], 1: [7]}
    added = table.partitions()["2"].sd
    assert (added.numBuckets, added.bucketCols) == (2, ["id"])
    assert "leave out --buckets" in table.refused("dedupe", "--key", "id", "--buckets", 2)


def test_rows_that_no_writer_put_into_their_buckets_are_refused(warehouse):
    table = warehouse.create("id bigint", "day int", **BY_ID)
    table.register({"day": "1"}, id=[0, 1])
    assert "belongs in bucket 1" in table.refused("merge", warehouse.batch(id=[1], day=[1]), "--key", "id")


def test_a_partition_with_other_buckets_is_refused_until_it_is_left_out(warehouse):
    table = warehouse.create("id bigint", "day int", **BY_ID)
    table.register({"day": "1"}, id=[0, 4], change=lambda storage: setattr(storage, "numBuckets", 4))
    table.register({"day": "2"}, id=[2, 2])
    assert "bucketed differently" in table.refused("dedupe", "--key", "id")
    table.merge("--key", "id", "--partitions", "day = 2", id=[2], day=[2])
    assert table.rows() == [(0, "1"), (2, "2"), (4, "1")]
