"""The file of results, which a run updates with what it measured and otherwise leaves as it was."""

import json
import os
import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import TypedDict

KEEPONE = "keepone"
GENERAL_PATH = "keepone-general"  # keepone with page patching off
DUCKLAKE = "ducklake"  # no peer, since it leaves no table that plain readers can use
PEER_PACKAGES = {"duckdb", "polars", "deltalake", "deltalite", "fsspeckit", "pyspark", "pyarrow"}


class Timing(TypedDict):
    seconds: float  # the median
    runs: int
    peak_mib: int | None
    table_bytes: int
    started: str  # when the benchmark run that measured this began


class Case(TypedDict):
    workload: str
    scale: float
    memory_limit: str | None
    timings: dict[str, Timing]


class Results(TypedDict):
    machine: str
    cases: list[Case]
    experiments: dict[str, dict[str, float]]  # each a set of labelled figures


def machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    versions = sorted(f"{found.name} {found.version}" for found in distributions() if found.name in PEER_PACKAGES)
    return f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB; {', '.join(versions)}"


def load(path: Path) -> Results:
    return json.loads(path.read_text()) if path.exists() else Results(machine="", cases=[], experiments={})


def save(path: Path, results: Results) -> None:
    results["machine"] = machine()
    path.write_text(json.dumps(results, indent=1) + "\n")


def find(results: Results, workload: str, scale: float, memory_limit: str | None) -> Case | None:
    wanted = (workload, scale, memory_limit)
    return next((c for c in results["cases"] if (c["workload"], c["scale"], c["memory_limit"]) == wanted), None)


def record_case(path: Path, case: Case) -> Case:
    """Returns the case with the earlier timings of contenders that did not run this time."""
    results = load(path)
    if earlier := find(results, case["workload"], case["scale"], case["memory_limit"]):
        earlier["timings"] |= case["timings"]
    else:
        results["cases"].append(case)
    save(path, results)
    return earlier or case


def record_experiment(path: Path, name: str, figures: dict[str, float]) -> None:
    results = load(path)
    results["experiments"][name] = figures
    save(path, results)


def peers_of(case: Case) -> dict[str, Timing]:
    others = (KEEPONE, GENERAL_PATH, DUCKLAKE)
    return {name: timing for name, timing in case["timings"].items() if name not in others}


def lead(case: Case) -> tuple[str, float] | None:
    """The fastest peer, and its time over keepone's."""
    peers = peers_of(case)
    if not peers or KEEPONE not in case["timings"]:
        return None
    fastest = min(peers, key=lambda name: peers[name]["seconds"])
    return fastest, peers[fastest]["seconds"] / case["timings"][KEEPONE]["seconds"]
