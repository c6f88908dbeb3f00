#!/usr/bin/env python3
"""What publishing Delta and Iceberg snapshots adds to a merge on a disk.

Each merge runs in turn on a table without snapshots and on one with both. The rows are checked, and so are
the files that the newest Delta snapshot names.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from answers import is_right
from generate import linked_copy, prepare
from timing import BenchError, call, timed, warm
from workloads import WORKLOADS, batch_path, data_files

CDC = WORKLOADS["cdc"]
FILES, COMMITS, ROWS_PER_FILE = 10_000, 2_000, 10
TIMED_MERGES = 15
MOST_FOR_CDC, MOST_FOR_ONE_ROW = 1.1, 2

# Both tables of a pair have settings, so that they differ in nothing else.
SETTINGS = {"plain": [], "published": ["--snapshots", "delta,iceberg"]}


def check_snapshot(table: Path) -> None:
    [log] = table.parent.glob(f"_keepone/{table.name}/*/snapshots/_delta_log")
    named = sorted(Path(uri).stat().st_ino for uri in DeltaTable(log.parent).file_uris())
    if named != sorted(file.stat().st_ino for file in data_files(table)):
        raise BenchError(f"the newest snapshot of {table} has other files than the table")


def cdc(options: argparse.Namespace) -> list[float]:
    """The median seconds without snapshots and with them."""
    source, answer = prepare(CDC, options.data, options.scale, options.seed)
    seconds: dict[str, list[float]] = {name: [] for name in SETTINGS}
    for run in range(options.runs):
        for name, settings in SETTINGS.items():
            with tempfile.TemporaryDirectory(dir=options.data) as scratch:
                table = Path(scratch) / "table"
                linked_copy(source / "table", table)
                call(options.keepone, "set", table, "--key", ",".join(CDC.key), "--latest-by", "updated_at", *settings)
                warm(source)
                seconds[name].append(timed(options.keepone, "merge", table, batch_path(CDC, source)).seconds)
                if run == 0 and not is_right(CDC.table, data_files(table), answer):
                    raise BenchError(f"keepone left the wrong rows in {table}")
                if settings:
                    check_snapshot(table)
    return [statistics.median(runs) for runs in seconds.values()]


class ManyFiles:
    """A table of one small file a partition. The key has the partition column, so a merge reads one file."""

    def __init__(self, binary: str, table: Path, files: int, settings: list[str]) -> None:
        self.table, self.batch = table, table.with_suffix(".parquet")
        self.command = (binary, "merge", table, self.batch)
        self.values = [0] * files
        self.commits = 0
        rows = pa.table({"id": range(ROWS_PER_FILE), "value": [0] * ROWS_PER_FILE})
        for partition in range(files):
            (table / f"p={partition}").mkdir(parents=True)
            pq.write_table(rows, table / f"p={partition}" / "0.parquet")
        call(binary, "set", table, "--key", "id,p", "--partition-by", "p int", *settings)

    def next_merge(self) -> tuple[object, ...]:
        self.commits += 1
        partition = self.commits * 7919 % len(self.values)
        self.values[partition] = self.commits
        pq.write_table(pa.table({"id": [0], "value": [self.commits], "p": [partition]}), self.batch)
        return self.command

    def check(self) -> None:
        rows = pq.read_table(self.table, filters=[("id", "=", 0)]).to_pylist()
        if sorted((row["p"], row["value"]) for row in rows) != list(enumerate(self.values)):
            raise BenchError(f"keepone left the wrong rows in {self.table}")


def one_row(binary: str, scratch: Path, files: int, commits: int) -> list[float]:
    """The median seconds without snapshots and with them."""
    tables = [ManyFiles(binary, scratch / name, files, settings) for name, settings in SETTINGS.items()]
    for _ in range(commits):
        for table in tables:
            call(*table.next_merge())
    os.sync()
    turns = [[timed(*table.next_merge()).seconds for table in tables] for _ in range(TIMED_MERGES)]
    for table in tables:
        table.check()
    check_snapshot(scratch / "published")
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def show(what: str, plain: float, published: float, most: float) -> None:
    print(f"{what}: {plain * 1000:.1f} ms, and {published * 1000:.1f} ms with snapshots")
    print(f"  {published / plain:.2f} times as long (target: at most {most})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=lambda text: Path(text).resolve(),
        required=True,
        help="folder for generated tables, as for run.py",
    )
    parser.add_argument("--keepone", required=True, help="the binary")
    parser.add_argument("--runs", type=int, default=5, help="of cdc")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)

    plain, published = cdc(options)
    show("cdc", plain, published, MOST_FOR_CDC)

    files, commits = (max(2, round(count * options.scale)) for count in (FILES, COMMITS))
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        plain, published = one_row(options.keepone, Path(scratch), files, commits)
    show(f"one row into {files:,} files after {commits:,} commits", plain, published, MOST_FOR_ONE_ROW)


if __name__ == "__main__":
    main()
