"""What an ingest costs when its folder holds many files that were taken long ago."""

import json
import statistics
from pathlib import Path

import pyarrow.parquet as pq

from timing import BenchError, call, timed


def land(folder: Path, number: int) -> None:
    (folder / f"{number:08}.csv").write_text(f"id,value\n{number},{number}\n")


def nothing_new(binary: str, scratch: Path, files: int, runs: int) -> dict[str, float]:
    """The listing is that of `find`, with the size and the time that tell a changed file."""
    table, folder = scratch / "table", scratch / "landing"
    folder.mkdir()
    for number in range(files):
        land(folder, number)
    ingest = (binary, "ingest", table, folder, "--key", "id", "--min-age", "0s", "--json")
    listing = ("find", folder, "-type", "f", "-fprintf", "/dev/null", r"%p %s %T@\n")

    def seconds_to_take(expected: int) -> float:
        run = timed(*ingest)
        if (taken := json.loads(run.output)["files_taken"]) != expected:
            raise BenchError(f"keepone took {taken} files, not {expected}")
        return run.seconds

    first = timed(*ingest)
    call("sync")
    turns = [(timed(*listing).seconds, seconds_to_take(0)) for _ in range(runs)]
    listed, idle = (statistics.median(seconds) for seconds in zip(*turns, strict=True))
    one_new = []
    for number in range(files, files + runs):
        land(folder, number)
        one_new.append(seconds_to_take(1))
    if sorted(pq.read_table(table)["value"].to_pylist()) != list(range(files + runs)):
        raise BenchError(f"keepone left the wrong rows in {table}")
    return {
        f"Taking {files:,} files of one row, s": first.seconds,
        "Its peak memory, MiB": first.peak_mib,
        "Listing them, ms": listed * 1000,
        "An ingest with nothing new, ms": idle * 1000,
        "That over the listing": idle / listed,
        "An ingest of one more file, ms": statistics.median(one_new) * 1000,
    }
