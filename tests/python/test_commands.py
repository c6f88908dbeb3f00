"""The functions, their options, reports and exceptions."""

import dataclasses
import json
import logging
import os
import pickle
import re
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
import pytest

import keepone
from keepone import _keywords, _options
from stored import files, rows

TEXT = {"format": "text", "delimiter": ",", "schema": "id int, note string"}


def test_every_command_in_turn(table):
    for path, lines in {"p=a/0": "1,x\n1,y\n", "p=a/1": "2,x\n", "p=a/2": "3,x\n"}.items():
        (table / path).parent.mkdir(parents=True, exist_ok=True)
        (table / path).write_text(lines)

    found = keepone.check(table, key="id", **TEXT)
    assert found.samples == [keepone.SampleKey({"id": "1"}, 2)]
    assert found.partitions == [keepone.PartitionCheck("p=a", rows=4, surplus_rows=1)]
    assert keepone.dedupe(table, key="id", dry_run=True, **TEXT).commit is None
    assert keepone.dedupe(table, key="id", keep="first", retain=0, **TEXT).duplicates_removed == 1
    assert keepone.compact(table, target_file_size="1MiB", retain=3).files_added == 1
    assert keepone.index(table, key=["id"]).keys == 3
    assert keepone.index(table, drop=True).bytes > 0
    merged = keepone.merge(table, pa.table({"id": [4], "note": ["x"], "p": ["b"]}), key="id", memory_limit=1 << 29)
    assert (merged.commit, merged.partitions_added) == (3, ["p=b"])
    assert keepone.undo(table, commit=3).undone == 3

    commits = keepone.history(table)
    assert [commit.operation for commit in commits] == ["dedupe", "compact", "merge", "undo"]
    assert commits[0].time <= datetime.now(UTC)
    assert keepone.vacuum(table).files_deleted > 0
    assert keepone.recover(table) == keepone.RecoverReport(commit=None, interrupted=False, dry_run=False)
    assert [path.read_text() for path in table.glob("p=*/*")] == ["1,x\n2,x\n3,x\n"]


def test_settings_describe_and_delete(table, tmp_path):
    pinned = keepone.set(table, key=["id"], latest_by="v", max_removed="50%", derive={"day": "cast(v as string)"})
    assert (pinned.commit, pinned.settings["key"], pinned.settings["max_removed"]) == (1, ["id"], "50%")
    keepone.merge(table, pa.table({"id": range(8), "v": [1] * 8}))
    with pytest.raises(keepone.RefusedError, match="keepone set"):
        keepone.dedupe(table, key="v")
    with pytest.raises(keepone.RefusedError, match="--max-removed"):
        keepone.delete(table, where="v = 1")

    (tmp_path / "list.csv").write_text("id\n1\n")
    report = keepone.delete(table, matching=[pa.table({"id": [0]}), tmp_path / "list.csv"], on="id", purge=True)
    assert (report.deleted, report.purged.files_deleted) == (2, 1)
    assert keepone.set(table, unset=["max_removed", "latest-by"]).settings.keys() == {"key", "derive"}
    assert keepone.merge(table, pa.table({"id": [7], "v": [2]}), delete_missing=True).missing_deleted == 5
    assert rows(table) == [{"id": 7, "v": 2, "day": "2"}]

    keepone.index(table)
    described = keepone.describe(table)
    assert (described.rows, described.columns[0], described.index.keys) == (1, keepone.Column("id", "bigint"), 1)
    assert described.last_commit == keepone.history(table)[-1]
    assert described.last_commit.rule == {"key": ["id"]}


def test_importing_everything_leaves_the_built_in_set_alone():
    names = {}
    exec("from keepone import *", names)
    assert "merge" in names
    assert "set" not in names


def test_steps_reach_logging_and_errors_have_their_place(table, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "keepone"):
        keepone.merge(table, pa.table({"id": [1], "n": [1]}), key="id")
    assert {"open", "load", "commit"} <= {record.getMessage().split()[0] for record in caplog.records}

    (tmp_path / "b.csv").write_text("id,n\n2,two\n")
    with pytest.raises(keepone.RefusedError) as raised:
        keepone.merge(table, tmp_path / "b.csv", key="id")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.file, error.row, error.column) == (str(tmp_path / "b.csv"), 2, "n")


def help_of(*command):
    return subprocess.check_output([sys.executable, "-m", "keepone", *command, "--help"], text=True)


def test_the_functions_and_their_typed_options_are_the_commands_and_their_flags():
    commands = re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE)
    functions = {name for name in keepone.__all__ if name.isalpha() and name.islower()} | {"set"}
    assert functions == set(commands) - {"completions", "man", "help"}
    for command in functions:
        flags = set(re.findall(r"^ {6}--([a-z0-9-]+)", help_of(command), re.MULTILINE)) - {"json"}
        annotations = dict(getattr(keepone, command).__annotations__)
        options = getattr(_keywords, annotations.pop("options").removeprefix("Unpack[").removesuffix("]"))
        typed = {*typing.get_type_hints(options), *annotations} - {"table", "data", "folder", "staging", "return"}
        assert {name.replace("_", "-").replace("options", "option") for name in typed} == flags, command


def test_reports_have_every_field_of_the_command_s_json(table, tmp_path):
    (tmp_path / "b.csv").write_text("id\n1\n")
    keepone.merge(table, pa.table({"id": [2]}), key="id")
    key, dry, script = {"key": "id"}, {"dry_run": True}, {"key": "id", "dialect": "hive"}
    calls = {"merge": key | dry, "dedupe": key, "check": key, "index": {"drop": True}, "undo": dry}
    calls |= {"set": key | dry, "delete": {"where": "id = 2", "purge": True} | dry}
    for command, options in (calls | {"compact": {}, "vacuum": dry, "recover": {}, "sql": script}).items():
        arguments = [table, tmp_path / "b.csv"] if command == "merge" else [table]
        words = _options.command_line(command, arguments, options | {"json": True})
        printed = json.loads(subprocess.check_output([sys.executable, "-m", "keepone", *words]))
        assert dataclasses.asdict(getattr(keepone, command)(*arguments, **options)) == printed, command


def test_values_are_never_taken_for_flags_or_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pa.table({"id": [1, 1], " a,`b` ": [1, 2], "--keep": [1, 1]})
    report = keepone.merge("--dry-run", frame, key=[" a,`b` ", "--keep"], derive={"next id": "id + 1"})
    assert report.inserted == 2
    assert rows(tmp_path / "--dry-run")[0]["next id"] == 2


def test_a_change_feed(table):
    keepone.merge(table, pa.table({"id": [1, 2], "n": [1, 1], "m": [1, 1]}), key="id")
    feed = pa.table({"id": [1, 2, 3], "n": [2, None, 9], "op": ["U", "D", "X"]})
    report = keepone.merge(table, feed, key="id", partial=True, delete_when="op = 'D'", drop_when="op = 'X'")
    assert (report.updated, report.deleted, report.dropped) == (1, 1, 1)
    assert rows(table) == [{"id": 1, "n": 2, "m": 1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--key"),
        ({"key": []}, "--key"),
        ({"key": "idd"}, "nearest is id"),
        ({"key": "id", "whole_row": True}, "cannot be used with"),
        ({"key": "id", "lates_by": "id"}, "similar argument exists: '--latest-by'"),
        ({"key": "id", "keep": "both"}, "first, last"),
        ({"key": "id", "batch_format": "csv"}, "describes files"),
    ],
)
def test_bad_options_are_refused(table, options, message):
    keepone.merge(table, pa.table({"id": [1]}), key="id")
    before = files(table.parent)
    with pytest.raises(keepone.RefusedError, match=message) as raised:
        keepone.merge(table, pa.table({"id": [2]}), **options)
    assert files(table.parent) == before
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.exit_code) == (keepone.RefusedError, str(raised.value), 2)


def test_another_program_at_work_is_a_conflict(table):
    table.mkdir(parents=True)
    lines = "".join(f"{n // 2},x\n" for n in range(100_000))
    (table / "0").write_text(lines)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(keepone.dedupe, table, key="id", **TEXT)
        while not running.done():
            os.utime(table / "0")
    with pytest.raises(keepone.ConflictError):
        running.result()
    assert (table / "0").read_text() == lines


def test_no_room_for_the_data_is_a_storage_error(table, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(table / "missing"))
    with pytest.raises(keepone.StorageError, match="TMPDIR"):
        keepone.merge(table, pa.table({"id": [1]}), key="id")


def test_threads_merge_into_one_table(table):
    def merge(n):
        return keepone.merge(table, pa.table({"id": [0, n], "n": [n, n]}), key="id", latest_by="n").inserted

    merge(1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(merge, range(2, 8))) == [1] * 6
    assert [row["n"] for row in rows(table)] == [7, 1, 2, 3, 4, 5, 6, 7]


def test_a_type_checker_sees_options_and_reports(tmp_path):
    (tmp_path / "job.py").write_text(
        "import keepone\n"
        "count: int = keepone.merge('t', ['a.csv'], key=['id'], keep='first').inserted\n"
        "keepone.merge('t', 'a.csv', kye='id')\n"
        "keepone.check('t', key='id').inserted\n"
    )
    checked = subprocess.run([sys.executable, "-m", "mypy", "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"job.py:(\d+): error", checked.stdout) == ["3", "4"], checked.stdout
