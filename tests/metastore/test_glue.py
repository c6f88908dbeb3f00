"""What only Glue does. The tests that every catalog shares run on it too."""

import itertools
import json
import re
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import s3_server
from binary import finished, keepone
from glue_server import ACCOUNT, REGION, answer, error
from glue_warehouse import GlueWarehouse
from server_process import free_port
from warehouse import data_files, put

pytestmark = pytest.mark.warehouses

BATCH = {"id": [1, 3], "note": ["x", "moved"], "more": [1, 3], "day": [1, 3]}
BEFORE = [(1, "a", "1"), (2, "b", "1"), (3, "c", "2")]
AFTER = [(1, "x", 1, "1"), (2, "b", None, "1"), (3, "moved", 3, "3")]
WRITES = ["UpdateTable", "BatchCreatePartition", "BatchDeletePartition", "BatchUpdatePartition"]
ONE_RETRY = "--storage-option=max_retries=1"


@pytest.fixture
def warehouse(glue, tmp_path):
    with GlueWarehouse(glue, tmp_path) as warehouse:
        yield warehouse


@pytest.fixture
def rules(warehouse):
    return warehouse.rules


def take_every_step(orders, *more, code=0):
    return orders.merge("--key", "id", "--add-columns", *more, code=code, **BATCH)


def assert_merged_and_undone(orders):
    assert (orders.rows(), orders.names()) == (AFTER, ["day=1", "day=3"])
    keepone("undo", orders.url)
    assert (orders.rows(), orders.names()) == (BEFORE, ["day=1", "day=2"])


def test_many_partitions_go_in_batches_that_glue_takes(warehouse, rules):
    table, days = warehouse.create("id bigint", "day int"), range(1010)
    rules.page_size = 300
    table.merge("--key", "id", id=days, day=days)
    assert rules.sizes("BatchCreatePartition") == [100] * 10 + [10]
    assert max(rules.sizes("BatchGetPartition")) == 1000

    table.merge("--key", "id", "--add-columns", id=days[:130], more=days[:130], day=days[:130])
    assert rules.sizes("BatchUpdatePartition") == [100, 30]
    keepone("delete", table.url, "--where", "id >= 950")
    assert rules.sizes("BatchDeletePartition") == [25, 25, 10]
    assert set(table.rows()) == {(day, day, str(day)) if day < 130 else (day, str(day)) for day in range(950)}


def test_only_the_needed_partitions_are_fetched(orders, rules):
    orders.merge("--key", "id,day", id=[3], note=["new"], day=[2])
    asked = {key["Values"][0] for _, body in rules.calls for key in body.get("PartitionsToGet", [])}
    assert asked == {"2"}
    assert all(body["ExcludeColumnSchema"] for action, body in rules.calls if action == "GetPartitions")
    # Nothing in the entries changes.
    assert [action for action, _ in rules.calls if action in WRITES] == []


def test_throttling_and_lost_replies_are_waited_out(orders, rules):
    faults = itertools.cycle([error("ThrottlingException"), None, error("InternalServiceException", status=500), None])
    rules.before = lambda action, body: next(faults)
    lost = set()
    rules.loses_reply = lambda action: action not in lost and rules.count(action) == 2 and not lost.add(action)
    take_every_step(orders)
    assert lost >= set(WRITES)
    assert_merged_and_undone(orders)


def test_items_that_fail_alone_are_sent_again(warehouse, rules):
    table, tries = warehouse.create("id bigint", "day int"), Counter()

    def fail_some(action, values):
        tries[action, *values] += 1
        return "InternalServiceException" if tries[action, *values] % 3 and int(values[0]) % 2 else None

    rules.item_error = fail_some
    table.merge("--key", "id", id=range(4), day=range(4))
    assert rules.sizes("BatchCreatePartition") == [4, 2, 2]
    table.merge("--key", "id", "--add-columns", id=range(4), more=range(4), day=[0, 1, 0, 1])
    assert rules.sizes("BatchDeletePartition") == rules.sizes("BatchUpdatePartition") == [2, 1, 1]
    assert (table.names(), table.rows()) == (["day=0", "day=1"], [(id, id, str(id % 2)) for id in range(4)])


@pytest.mark.parametrize("code", ["InternalServiceException", "ResourceNumberLimitExceededException"])
@pytest.mark.parametrize("action", WRITES[1:])
def test_an_item_that_keeps_failing_is_made_up_for(orders, rules, action, code):
    rules.item_error = lambda called, values: code if called == action else None
    message = take_every_step(orders, ONE_RETRY, code=4)
    assert all(word in message for word in [action, code, "the partition [", "recover"])
    assert {row[0] for row in orders.rows()} == {1, 2, 3} or action == "BatchCreatePartition"

    rules.item_error = lambda called, values: None
    assert keepone("recover", orders.url)["interrupted"]
    assert_merged_and_undone(orders)


def test_a_partition_that_glue_will_not_describe_is_not_taken_for_absent(orders, rules):
    rules.item_error = lambda action, values: "unprocessed" if values == ["1"] else None
    assert "unprocessed" in take_every_step(orders, ONE_RETRY, code=4)
    rules.item_error = lambda action, values: None
    rules.before = lambda action, body: answer({}) if action == "GetPartitions" else None
    assert "lacks the partitions" in take_every_step(orders, code=4)
    assert orders.rows() == BEFORE


@pytest.mark.parametrize("action", WRITES)
def test_a_missing_permission_is_named_and_made_up_for(orders, rules, action):
    rules.before = lambda called, body: error("AccessDeniedException") if called == action else None
    assert f"allow glue:{action}" in take_every_step(orders, code=4)
    assert rules.count(action) == 1

    # The log has the region and the account, so a command on the folder needs neither.
    rules.before = lambda called, body: None
    keepone("recover", orders.folder, env={"AWS_REGION": "us-west-2"})
    assert rules.calls[-1][1]["CatalogId"] == ACCOUNT
    assert_merged_and_undone(orders)


def test_release_0_1_0_is_kept_from_passing_over_the_steps(orders):
    take_every_step(orders)
    [entry] = (orders.folder.parent / "_keepone").rglob("log/*.json")
    assert json.loads(entry.read_text())["version"] == 2


def test_another_programs_change_to_the_table_survives(orders, warehouse, rules):
    def interfere(action, body):
        if action == "UpdateTable" and rules.count(action) <= 2:
            warehouse.change(orders, Description=f"change {rules.count(action)}")

    rules.before = interfere
    take_every_step(orders)
    assert (rules.count("UpdateTable"), warehouse.entry(orders)["Description"]) == (3, "change 2")
    assert_merged_and_undone(orders)


def test_a_partition_registered_elsewhere_at_the_last_moment_is_reported(orders, warehouse, rules):
    def interfere(action, body):
        if action == "BatchCreatePartition":
            orders.register({"day": "3"}, warehouse.folder / "theirs")

    rules.before = interfere
    assert "another program registered the partition day=3" in take_every_step(orders, code=4)


def test_fields_that_keepone_does_not_know_survive(warehouse):
    table, when = warehouse.create("id bigint, note string", "day int"), datetime(2026, 1, 5, tzinfo=UTC)
    counted = {"recordCount": "1", "sizeKey": "9", "objectCount": "1", "averageRecordSize": "9"}
    own = {"classification": "parquet", "UPDATED_BY_CRAWLER": "nightly"}
    storage = warehouse.entry(table)["StorageDescriptor"] | {
        "Columns": [{"Name": "id", "Type": "bigint", "Comment": "key", "Parameters": {"pii": "no"}}],
        "Compressed": True,
        "Parameters": own | counted,
        "SkewedInfo": {"SkewedColumnNames": ["id"], "SkewedColumnValues": ["1"]},
    }
    storage["SerdeInfo"]["Name"] = "serde"
    shared = {"LastAccessTime": when, "LastAnalyzedTime": when, "Parameters": own | counted}
    warehouse.change(table, storage, Description="Orders", Retention=7, **shared)
    for day in "12":
        folder = put(table.folder / f"day={day}" / "000000_0", id=[int(day)]).parent
        entry = {"Values": [day], "StorageDescriptor": storage | {"Location": f"file:{folder}/"}} | shared
        warehouse.glue.create_partition(DatabaseName="default", TableName=table.name, PartitionInput=entry)

    def entries():
        partitions = sorted(warehouse.client.entries("default", table.name), key=lambda entry: entry["Values"])
        set_by_glue = {"VersionId", "UpdateTime", "CreationTime"}
        return [
            {name: entry[name] for name in entry.keys() - set_by_glue}
            for entry in [warehouse.entry(table), *partitions]
        ]

    expected = entries()
    for entry in expected:
        entry["Parameters"] = entry["StorageDescriptor"]["Parameters"] = own
    table.merge("--key", "id", "--add-columns", id=[1, 2], more=[1, 2], day=[1, 3])
    assert entries()[2]["StorageDescriptor"]["Parameters"] == own
    keepone("undo", table.url)
    # The dropped partition comes back as it was, statistics aside.
    assert entries() == expected


def test_column_statistics_go_where_rows_change(orders, rules):
    owners = [(orders.name,), (orders.name, "1"), (orders.name, "2")]
    rules.statistics = {owner: {"id", "note"} for owner in owners}
    orders.merge("--key", "id,day", id=[9], note=["new"], day=[1])
    assert [rules.statistics[owner] for owner in owners] == [set(), set(), {"id", "note"}]

    rules.before = lambda action, body: error("AccessDeniedException") if "Statistics" in action else None
    [warning] = orders.merge("--key", "id,day", id=[3], note=["new"], day=[2])["warnings"]
    assert "statistics may be out of date" in warning


ENTRIES = {
    "governed": {"TableType": "GOVERNED"},
    "is a view": {"TableType": "VIRTUAL_VIEW", "ViewOriginalText": "/* Presto View */"},
    "Iceberg": {"Parameters": {"table_type": "ICEBERG"}},
    "Delta": {"Parameters": {"classification": "delta"}},
    "Hudi": {"storage": {"InputFormat": "org.apache.hudi.hadoop.HoodieParquetInputFormat"}},
    "SymlinkTextInputFormat": {"storage": {"InputFormat": "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat"}},
    "federated": {"FederatedTable": {"Identifier": "other"}},
    "schema registry": {"storage": {"SchemaReference": {"SchemaVersionNumber": 1}}},
    "additional locations": {"storage": {"AdditionalLocations": ["file:/elsewhere"]}},
}


@pytest.mark.parametrize("name", ENTRIES)
def test_an_entry_is_refused_as_table_and_as_batch(orders, warehouse, name):
    warehouse.change(orders, **ENTRIES[name])
    assert name in orders.refused("dedupe", "--key", "id")
    assert name in keepone("merge", warehouse.folder / "plain", orders.url, "--key", "id", code=2)


def test_a_resource_link_names_its_target(orders, warehouse):
    target = {"CatalogId": ACCOUNT, "DatabaseName": "default", "Name": orders.name, "Region": REGION}
    warehouse.glue.create_table(DatabaseName="default", TableInput={"Name": "link", "TargetTable": target})
    url = re.search(r"name its target, (\S+)", keepone("history", "glue://default.link", code=2))[1]
    assert keepone("check", url, "--key", "id", env={"AWS_REGION": "us-west-2"})["rows"] == 3


def test_a_partition_without_a_location_is_refused(orders, warehouse):
    storage = warehouse.entry(orders)["StorageDescriptor"] | {"Location": ""}
    entry = {"Values": ["7"], "StorageDescriptor": storage}
    warehouse.glue.create_partition(DatabaseName="default", TableName=orders.name, PartitionInput=entry)
    assert "day=7" in orders.refused("dedupe", "--key", "id")


def test_a_value_that_glue_cannot_hold_is_refused_before_the_commit(warehouse):
    table = warehouse.create("id bigint", "shop string")
    assert "would not register" in table.refused("merge", warehouse.batch(id=[1], shop=["a\x01"]), "--key", "id")


@pytest.mark.parametrize("url", ["glue://", "glue://a.", "glue://host.example/a.b", "glue://key:secret@a.b"])
def test_a_malformed_url_is_refused_unsent(rules, url):
    message = keepone("history", url, code=2)
    assert ("is written glue://" in message, "secret" in message, rules.calls) == (True, False, [])


def test_the_region_the_endpoint_and_the_keys_come_from_options_or_a_profile(orders, warehouse, tmp_path):
    env, check = warehouse.env, ["check", orders.url, "--key", "id"]
    assert "Glue in us-west-2 has no table" in keepone(*check, env={"AWS_REGION": "us-west-2"}, code=2)
    dead = {name: f"http://127.0.0.1:{free_port()}" for name in ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_GLUE"]}
    assert "cannot reach 127.0.0.1" in keepone(*check, ONE_RETRY, env=dead, code=4)
    keepone(*check, f"--storage-option=aws_endpoint_url_glue={env['AWS_ENDPOINT_URL']}", env=dead)

    wrong = {"AWS_SECRET_ACCESS_KEY": "wrong-secret", "AWS_SESSION_TOKEN": "dummy-session-token"}
    done = finished(*check, "--verbose", env=wrong)
    assert (done.returncode, "check the credentials" in done.stderr) == (4, True)
    assert not any(secret in done.stdout + done.stderr for secret in wrong.values())

    keys = f"aws_access_key_id = {s3_server.KEY_ID}\naws_secret_access_key = {s3_server.SECRET}"
    (tmp_path / "config").write_text(f"[profile etl]\nregion = {REGION}\n{keys}\n")
    by_profile = wrong | {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_REGION": ""}
    assert keepone(*check, "--storage-option=aws_profile=etl", env=by_profile)["rows"] == 3


def test_a_script_is_printed_from_the_entries(orders, warehouse):
    staging = warehouse.create("id bigint, note string, day int")
    done = finished("sql", f"glue://{REGION}/default.{orders.name}", staging.url, "--key", "id", "--dialect=spark")
    assert done.returncode == 0, done.stderr
    assert all(re.search(rf"default`?\.`?{table.name}", done.stdout) for table in [orders, staging])


def test_buckets_are_read_from_the_entry_and_given_to_new_partitions(warehouse):
    table = warehouse.create("id int", "day int", numBuckets=2, bucketCols=["id"])
    warehouse.change(table, {"SortColumns": [{"Column": "id", "SortOrder": 0}]})
    table.merge("--key", "id", id=pa.array([1, 2, 3, 4], pa.int32()), day=[1] * 4)
    # Version 1 of Hive's hash leaves an int as it is.
    assert [pq.ParquetFile(file).read()["id"].to_pylist() for file in data_files(table.folder)] == [[4, 2], [3, 1]]
    [partition] = warehouse.client.entries("default", table.name)
    assert (
        partition["StorageDescriptor"] | {"Location": f"file:{table.folder}"}
        == warehouse.entry(table)["StorageDescriptor"]
    )


def test_a_table_on_s3(warehouse, tmp_path):
    with s3_server.start(tmp_path / "minio") as s3:
        table = warehouse.create("id bigint, note string", "day int", location="s3://lake/orders/")
        env = {"AWS_ENDPOINT_URL": s3.endpoint}

        def stored():
            rows = []
            for day, partition in table.partitions().items():
                prefix = partition.sd.location.removeprefix("s3://lake/") + "/"
                for found in s3.client().list_objects_v2(Bucket="lake", Prefix=prefix)["Contents"]:
                    content = s3.client().get_object(Bucket="lake", Key=found["Key"])["Body"].read()
                    rows += [(*row.values(), day) for row in pq.read_table(pa.BufferReader(content)).to_pylist()]
            return sorted(rows)

        keepone(
            "merge", table.url, warehouse.batch(id=[1, 2, 3], note=list("abc"), day=[1, 1, 2]), "--key", "id", env=env
        )
        keepone("merge", table.url, warehouse.batch(id=[3], note=["moved"], day=[3]), "--key", "id", env=env)
        assert stored() == [*BEFORE[:2], (3, "moved", "3")]
        keepone("undo", table.url, env=env)
        assert stored() == BEFORE
