"""The metastore says which partitions there are, and learns of each change."""

import re

import pytest

from binary import keepone
from relay import relay_to
from warehouse import NULL, TEXT, data_files, folder_of, put

ORDERS = [(1, "a", "1"), (2, "b", "1"), (3, "c", "2")]
ACCURATE = {"COLUMN_STATS_ACCURATE": '{"BASIC_STATS":"true"}', "numRows": "1", "rawDataSize": "9"}


def test_a_merge_registers_and_drops_partitions_and_undo_takes_that_back(orders):
    report = orders.merge("--key", "id", id=[3, 4], note=["moved", "new"], day=[3, 1])
    assert (report["partitions_added"], report["partitions_emptied"]) == (["day=3"], ["day=2"])
    assert orders.rows() == [*ORDERS[:2], (3, "moved", "3"), (4, "new", "1")]
    assert orders.names() == ["day=1", "day=3"]
    assert not (orders.folder / "day=2").exists()

    keepone("undo", orders.url)
    assert orders.rows() == ORDERS
    assert orders.names() == ["day=1", "day=2"]
    assert not (orders.folder / "day=3").exists()


def test_a_run_that_passes_over_the_catalog_says_so(orders, tmp_path):
    orders.merge("--key", "id", id=[4], note=["d"], day=[1])
    batch = tmp_path / "new.csv"
    batch.write_text("id,note,day\n5,e,9\n")
    [warning] = keepone("merge", orders.folder, batch, "--key", "id")["warnings"]
    assert orders.url in warning
    assert orders.names() == ["day=1", "day=2"]

    keepone("undo", orders.folder)
    assert keepone("merge", orders.url, batch, "--key", "id")["warnings"] == []
    assert orders.names() == ["day=1", "day=2", "day=9"]


def test_a_dry_run_changes_nothing(orders):
    before = orders.entry(), orders.partitions()
    report = orders.merge("--key", "id", "--dry-run", "--add-columns", id=[3], note=["x"], day=[3], more=[1])
    assert (report["updated"], report["partitions_added"]) == (1, ["day=3"])
    assert (orders.entry(), orders.partitions()) == before
    assert orders.rows() == ORDERS


def test_every_command_takes_the_url(orders):
    put(orders.folder / "day=1" / "000001_0", id=[2], note=["again"])
    put(orders.folder / "day=2" / "000001_0", id=[5], note=["e"])
    assert keepone("check", orders.url, "--key", "id", code=1)["surplus_rows"] == 1
    assert keepone("dedupe", orders.url, "--key", "id")["duplicates_removed"] == 1
    assert keepone("compact", orders.url)["files_removed"] == 4
    keepone("index", orders.url, "--key", "id")
    assert orders.merge("--key", "id", id=[1], note=["z"], day=[1])["index_used"]
    assert [commit["operation"] for commit in keepone("history", orders.url)["commits"]] == [
        "dedupe",
        "compact",
        "merge",
    ]
    assert keepone("vacuum", orders.url)["files_deleted"] > 0
    assert not keepone("recover", orders.url)["interrupted"]
    assert orders.rows() == [(1, "z", "1"), (2, "again", "1"), (3, "c", "2"), (5, "e", "2")]


@pytest.mark.thrift
def test_only_the_needed_partitions_are_fetched(warehouse):
    table = warehouse.create("id bigint, note string", "day int, shop string")
    for day in range(1, 5):
        table.register({"day": str(day), "shop": "a"}, id=[1], note=["old"])
    with relay_to(warehouse.port) as relay:
        batch = warehouse.batch(id=[1], note=["new"], day=[2], shop=["a"])
        assert keepone("merge", table.url_at(relay.port), batch, "--key", "id,day")["updated"] == 1
    assert set(re.findall(rb"day=\d", b"".join(call for _, call in relay.calls))) == {b"day=2"}
    assert {method for method, _ in relay.calls if method.startswith("get_part")} == {
        "get_partition_names",
        "get_partitions_by_names",
    }


def test_awkward_values_reach_the_metastore_whole(warehouse):
    table = warehouse.create("id bigint, note string", "shop string, day date")
    shops = ["a/b", "50%25", "x=y:z", "café au lait", "a+b", None]
    columns = {"id": range(6), "shop": shops, "day": ["2026-01-05"] * 6}
    table.merge("--key", "id,shop,day", note=["new"] * 6, **columns)
    assert table.merge("--key", "id,shop,day", note=["again"] * 6, **columns)["updated"] == 6
    assert table.rows() == [(id, "again", shop or NULL, "2026-01-05") for id, shop in enumerate(shops)]

    table.merge("--key", "id", "--delete-when", "id >= 0", id=range(6))
    assert (table.names(), data_files(table.folder), list(table.folder.glob("shop=*"))) == ([], [], [])


def test_a_value_finds_its_partition_however_that_is_spelled(warehouse):
    table = warehouse.create("id bigint, note string", "month int")
    table.register({"month": "03"}, id=[1], note=["old"])
    table.merge("--key", "id,month", id=[1, 2], note=["new", "new"], month=[3, 3])
    assert table.rows() == [(1, "new", "03"), (2, "new", "03")]


def test_an_unregistered_folder_is_no_part_of_the_table(orders, warehouse):
    stray = put(orders.folder / "day=9" / "000000_0", id=[1], note=["stray"])
    put(orders.folder / "loose.parquet", other=[1])
    assert keepone("check", orders.url, "--key", "id")["rows"] == 3
    orders.merge("--key", "id", id=[1], note=["new"], day=[1])
    assert stray.exists()

    message = orders.refused("merge", warehouse.batch(id=[7], note=["x"], day=[9]), "--key", "id")
    assert "day=9 is not in the metastore" in message
    assert "ADD PARTITION" in message


def test_a_partition_may_be_anywhere(orders, warehouse):
    outside = orders.register({"day": "5"}, warehouse.folder / "cold" / "a%3Ab c", {"tier": "cold"}, id=[5], note=["e"])
    renamed = orders.register({"day": "6"}, orders.folder / "day=60", id=[6], note=["f"])
    before = orders.rows()

    orders.merge("--key", "id,day", "--retain", "2", id=[5, 6, 7], note=["x", "y", "z"], day=[5, 6, 5])
    assert orders.rows() == [*ORDERS, (5, "x", "5"), (6, "y", "6"), (7, "z", "5")]
    assert (len(data_files(outside)), len(data_files(renamed))) == (2, 1)

    orders.merge("--key", "id", id=[5, 7], note=["x", "z"], day=[1, 1])
    assert "5" not in orders.partitions()
    assert (outside.exists(), outside.parent.exists()) == (False, True)

    keepone("undo", orders.url)
    keepone("undo", orders.url)
    assert orders.rows() == before
    restored = orders.partitions()["5"]
    assert (folder_of(restored), restored.parameters["tier"]) == (outside, "cold")


def test_partitions_that_share_files_are_refused(orders):
    orders.register({"day": "99"}, orders.folder / "day=1")
    assert "share the files" in orders.refused("dedupe", "--key", "id")


def test_a_partition_in_another_format_stops_only_runs_that_need_it(orders):
    def as_text(storage):
        storage.serdeInfo.serializationLib, storage.inputFormat = TEXT

    (orders.register({"day": "7"}, change=as_text) / "000000_0").write_text("1\x01old\n")
    assert "day=7" in orders.refused("dedupe", "--key", "id")
    assert orders.merge("--key", "id,day", id=[8], note=["new"], day=[8])["inserted"] == 1


def test_statistics_go_where_rows_change(warehouse):
    of_spark = {"spark.sql.statistics.numRows": "2"}
    table = warehouse.create("id bigint, note string", "day int", parameters=of_spark | {"team": "sales"})
    for day in "12":
        table.register({"day": day}, parameters=ACCURATE | of_spark | {"source": "crm"}, id=[1], note=["a"])
    before = table.partitions()
    assert before["1"].parameters["numRows"] == "1"

    table.merge("--key", "id,day", id=[2], note=["b"], day=[1])
    after = table.partitions()
    assert after["2"] == before["2"]
    assert not after["1"].parameters.keys() & (ACCURATE | of_spark).keys()
    assert after["1"].parameters["source"] == "crm"
    # A metastore counts the files afresh, and Glue never does.
    assert after["1"].parameters.get("numFiles") == (None if warehouse.version == "glue" else "2")
    assert after["1"].sd == before["1"].sd
    assert table.entry().parameters["team"] == "sales"
    assert not table.entry().parameters.keys() & of_spark.keys()


def test_an_unpartitioned_table_loses_its_statistics_and_nothing_else(warehouse):
    table = warehouse.create("id bigint, note string")
    put(table.folder / "000000_0", id=[1], note=["a"])
    entry = table.entry()
    entry.parameters |= ACCURATE
    entry.retention = 7
    table.alter(entry)
    before = table.entry()
    assert before.parameters["numRows"] == "1"

    table.merge("--key", "id", id=[2], note=["b"])
    after = table.entry()
    assert table.rows() == [(1, "a"), (2, "b")]
    assert not after.parameters.keys() & ACCURATE.keys()
    after.parameters = before.parameters
    assert after == before
