"""Tables whose partitions are not registered, but follow from Athena's partition projection."""

from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest

from binary import keepone
from glue_warehouse import GlueWarehouse
from warehouse import data_files, put

pytestmark = pytest.mark.warehouses

DAYS = {"type": "date", "format": "yyyy/MM/dd", "range": "2026/01/01,NOW"}
HOURS = {"type": "integer", "range": "0,23", "digits": "2"}


@pytest.fixture
def warehouse(glue, tmp_path):
    with GlueWarehouse(glue, tmp_path) as warehouse:
        yield warehouse
    assert [action for action, _ in warehouse.rules.calls if "Partition" in action] == []


def projected(warehouse, partitions, template, **columns):
    """`template` goes below the table's folder."""
    parameters = {"projection.enabled": "TRUE"}
    for column, settings in columns.items():
        parameters |= {f"projection.{column}.{name}": value for name, value in settings.items()}
    table = warehouse.create("id bigint, note string", partitions, parameters=parameters)
    if template:
        warehouse.change(
            table, Parameters=parameters | {"storage.location.template": f"file:{table.folder}/{template}"}
        )
    return table


def ids(folder):
    """By each folder's path."""
    found = {}
    for file in data_files(folder):
        found.setdefault(str(file.parent.relative_to(folder)), set()).update(
            pq.ParquetFile(file).read()["id"].to_pylist()
        )
    return found


@pytest.mark.parametrize(("day_type", "day"), [("date", "2026-01-0{}"), ("string", "2026/01/0{}")])
def test_rows_move_between_the_folders_of_a_template(warehouse, day_type, day):
    table = projected(warehouse, f"day {day_type}, hour int", "${day}/h${hour}/", day=DAYS, hour=HOURS)
    put(table.folder / "2026/01/05/h03/a", id=[1, 2], note=["a", "b"])
    put(table.folder / "2026/01/06/h00/a", id=[3], note=["c"])
    # No query finds these.
    for stray in ["2025/12/31/h03", "2026/01/05/h3", "2026/01/05/h24", "2026/02/30/h01", "2026/01/05"]:
        put(table.folder / stray / "a", id=[1], note=["stray"])
    before = ids(table.folder)
    assert keepone("check", table.url, "--key", "id")["rows"] == 3

    batch = {"id": [1, 3, 4], "note": list("xyz"), "day": [day.format(n) for n in (5, 7, 5)], "hour": [3, 9, 4]}
    report = table.merge("--key", "id", "--add-columns", more=[1, 2, 3], **batch)
    assert (report["updated"], report["partitions_emptied"]) == (2, ["2026/01/06/h00"])
    after = before | {"2026/01/07/h09": {3}, "2026/01/05/h04": {4}}
    del after["2026/01/06/h00"]
    assert ids(table.folder) == after
    assert table.entry().sd.cols[-1].name == "more"

    keepone("merge", warehouse.folder / "copy", table.url, "--key", "id")
    copied = pq.read_table(warehouse.folder / "copy").sort_by("id").to_pylist()
    assert [(str(row["day"]), row["hour"]) for row in copied] == [
        (day.format(n), hour) for n, hour in [(5, 3), (5, 3), (7, 9), (5, 4)]
    ]

    keepone("undo", table.url)
    assert (ids(table.folder), table.entry().sd.cols[-1].name) == (before, "note")
    assert not (table.folder / "2026/01/07").exists()
    assert table.merge("--key", "id,day,hour", **batch)["updated"] == 1


def test_without_a_template_the_folders_are_hives(warehouse):
    shops = {"type": "enum", "values": "north,south east"}
    table = projected(
        warehouse, "shop string, hour int, user string", None, shop=shops, hour=HOURS, user={"type": "injected"}
    )
    columns = {"id": [1], "note": ["a"], "shop": ["south east"], "hour": [7], "user": ["é"]}
    table.merge("--key", "id", **columns)
    assert table.merge("--key", "id,shop,hour,user", **columns | {"note": ["b"]})["updated"] == 1
    assert ids(table.folder) == {"shop=south east/hour=07/user=é": {1}}
    assert "storage.location.template" in table.refused(
        "merge", warehouse.batch(**columns | {"user": ["a:b"]}), "--key", "id"
    )


def test_a_template_may_lead_out_of_the_tables_folder_and_reorder_the_columns(warehouse):
    table = projected(warehouse, "a int, b int", "../far/b=${b}/a=${a}", a=HOURS, b=HOURS)
    table.merge("--key", "id", id=[1], note=["a"], a=[1], b=[2])
    assert table.merge("--key", "id,a,b", id=[1, 1], note=["b", "c"], a=[1, 2], b=[2, 1])["updated"] == 1
    assert ids(warehouse.folder / "far") == {"b=02/a=01": {1}, "b=01/a=02": {1}}


TODAY = datetime.now(UTC).date()
RECENT = {"type": "date", "format": "yyyy-MM-dd", "range": "NOW - 2 WEEKS,NOW"}
MONTHS = {"type": "date", "format": "yyyy'm'M", "range": "2025m1,2026m12", "interval": "3"}
SHIFTS = {
    "type": "date",
    "format": "yyyyMMdd-HH",
    "range": "20260101-06,NOW",
    "interval": "8",
    "interval.unit": "hours",
}


@pytest.mark.parametrize(
    ("column_type", "settings", "inside", "folder", "outside"),
    [
        ("string", {"type": "enum", "values": "a, b"}, " b", " b", ["b", None]),
        ("int", {"type": "enum", "values": "01,02"}, 2, "02", [3]),
        ("int", {"type": "integer", "range": "-4,8", "interval": "3"}, -1, "-1", [0, -7, 11]),
        ("string", HOURS, "03", "03", ["3", "24", "x"]),
        ("date", RECENT, TODAY + timedelta(2), str(TODAY + timedelta(2)), [TODAY - timedelta(16)]),
        ("string", MONTHS, "2026m4", "2026m4", ["2026m04", "2026m5", "2027m1"]),
        ("timestamp", SHIFTS, "2026-01-02 22:00:00", "20260102-22", ["2026-01-02 21:00:00", "2026-01-02 22:30:00"]),
        ("string", {"type": "injected"}, "a:b%20", "a:b%20", ["a/b", None, "_hidden", ".."]),
    ],
)
def test_a_row_that_no_query_would_find_is_refused(warehouse, column_type, settings, inside, folder, outside):
    table = projected(warehouse, f"p {column_type}", "${p}", p=settings)
    for value in outside:
        assert "--derive" in table.refused("merge", warehouse.batch(id=[1], note=["a"], p=[value]), "--key", "id")
    table.merge("--key", "id", id=[1], note=["a"], p=[inside])
    assert table.merge("--key", "id,p", id=[1], note=["b"], p=[inside])["updated"] == 1
    assert ids(table.folder) == {folder: {1}}


def test_values_that_would_share_a_folder_are_refused(warehouse):
    table = projected(warehouse, "a string, b string", "${a}-${b}", a={"type": "injected"}, b={"type": "injected"})
    table.merge("--key", "id", id=[1], note=["a"], a=["x-y"], b=["z"])
    assert "other values" in table.refused(
        "merge", warehouse.batch(id=[2], note=["a"], a=["x"], b=["y-z"]), "--key", "id"
    )


@pytest.mark.parametrize(
    ("template", "settings", "words"),
    [
        ("${p}", {}, "lacks projection.p.type"),
        ("${p}", DAYS | {"format": "yyyy-MMM"}, "projection.p.format"),
        ("${p}", DAYS | {"range": "2026-01-01,NOW"}, "projection.p.range"),
        ("${p}", HOURS | {"interval": "0"}, "projection.p.interval"),
        ("${q}", HOURS, "storage.location.template"),
        ("all", HOURS, "storage.location.template"),
        (None, DAYS, "set storage.location.template"),
    ],
)
def test_a_projection_that_keepone_cannot_follow_is_refused(warehouse, template, settings, words):
    assert words in projected(warehouse, "p string", template, p=settings).refused("dedupe", "--key", "id")
