#!/usr/bin/env python3
"""Time keepone beside its peers on the same tables, and check every contender's result.

Peers are timed after their imports, keepone as a whole process. Contenders take turns,
each on a fresh hard-linked copy of the table, and each time ends with a sync.
report.py prints the results as tables and draws their chart.
"""

import argparse
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import tpch
from changes import CHANGES, Bench
from contest import Contest, Setup
from feeds import FEEDS
from floors import floors
from generate import prepare
from invented import WorkloadContest
from landing import nothing_new
from results import DUCKLAKE, GENERAL_PATH, KEEPONE, Case, lead, record_case, record_experiment
from timing import BenchError
from tpch import TPCH, FeedContest
from upkeep import long_history, small_merges
from workloads import MAIN, VARIANTS, WORKLOADS

EXPERIMENTS = ["floors", "small-merges", "history", "landing", *CHANGES, *FEEDS]
GROUPS = {
    "main": [w.name for w in MAIN],
    "tpch": list(TPCH),
    "variants": [w.name for w in VARIANTS],
    "experiments": EXPERIMENTS,
}
STARTED = datetime.now(UTC).isoformat(timespec="seconds")


def contenders(table_format: str, options: argparse.Namespace) -> dict[str, int]:
    """How often each one runs."""
    usual = "spark" if table_format == "orc" else "duckdb,polars,delta-rs"
    peers = (usual if options.peers is None else options.peers).replace(",", " ").split()
    runs = dict.fromkeys([*peers, DUCKLAKE] if options.ducklake else peers, options.peer_runs or options.runs)
    if options.keepone:
        runs[KEEPONE] = options.runs
        if options.general_path and table_format == "parquet":
            runs[GENERAL_PATH] = 1
    return runs


def prepare_contest(name: str, options: argparse.Namespace) -> Contest:
    setup = Setup(options.keepone, options.memory_limit, options.ducklake, STARTED)
    if feed := TPCH.get(name):
        source, digest = tpch.prepare(feed, options.data, options.scale, options.seed)
        return FeedContest(setup, source, feed, digest, feed.batches - 1)
    source, answer = prepare(WORKLOADS[name], options.data, options.scale, options.seed)
    return WorkloadContest(setup, source, WORKLOADS[name], answer)


def run_workload(workload: str, options: argparse.Namespace) -> None:
    contest = prepare_contest(workload, options)
    if options.prepare:
        return print(f"{workload:14} is ready in {contest.source}", flush=True)
    table_format = WORKLOADS[workload].table.format if workload in WORKLOADS else "parquet"
    timings = contest.measure(contenders(table_format, options))
    for name, timing in timings.items():
        size, peak = timing["table_bytes"] / 2**20, f"{timing['peak_mib']:6} MiB peak" if timing["peak_mib"] else ""
        print(f"{workload:14} {name:15} {timing['seconds']:8.3f} s {size:6.0f} MiB table {peak}", flush=True)
    case = Case(workload=workload, scale=options.scale, memory_limit=options.memory_limit, timings=timings)
    if ahead := lead(record_case(options.results, case)):
        print(f"{workload:14} {ahead[0]} / keepone = {ahead[1]:.2f}", flush=True)


def run_experiment(name: str, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        scratch = Path(folder)
        if name == "floors":
            source, _ = prepare(WORKLOADS["store"], options.data, options.scale, options.seed)
            figures = floors(source / "table", scratch, options.runs)
        elif name in CHANGES | FEEDS:
            source, _ = prepare(WORKLOADS["store"], options.data, options.scale, options.seed)
            figures = (CHANGES | FEEDS)[name](Bench(options.keepone, source, scratch, options.runs))
        elif name == "landing":
            figures = nothing_new(options.keepone, scratch, max(2, round(100_000 * options.scale)), options.runs)
        elif name == "history":
            figures = long_history(options.keepone, scratch, round(5_000 * options.scale))
        else:
            figures = small_merges(options.keepone, scratch, max(2, round(200 * options.scale)), options.seed)
    record_experiment(options.results, name, {label: round(value, 2) for label, value in figures.items()})
    for label, value in figures.items():
        print(f"{name:14} {label}: {value:.4g}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    known = "; ".join(f"{group}: {', '.join(names)}" for group, names in GROUPS.items())
    names_help = f"groups or their members ({known})".replace("%", "%%")  # argparse formats it
    parser.add_argument("names", nargs="*", default=["main"], help=names_help)
    parser.add_argument("--data", type=Path, required=True, help="folder for generated tables, kept between runs")
    parser.add_argument("--results", type=Path, help="the JSON file to update (default: results.json in --data)")
    parser.add_argument("--keepone", help="the binary; without it only the peers run")
    parser.add_argument("--memory-limit", help="for keepone, as 512MiB")
    parser.add_argument("--general-path", action="store_true", help="also run keepone once without page patching")
    parser.add_argument(
        "--peers",
        help="any of duckdb, polars, delta-rs, spark, deltalite and fsspeckit, or '' for none "
        "(default: spark for ORC, else the first three)",
    )
    parser.add_argument("--ducklake", metavar="PYTHON", help="also run DuckLake, with a Python whose DuckDB has it")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer-runs", type=int, help="default: --runs")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prepare", action="store_true", help="generate the workloads' data and time nothing")
    options = parser.parse_args()
    options.names = [name for word in options.names for name in GROUPS.get(word, [word])]
    options.results = options.results or options.data / "results.json"
    if unknown := set(options.names) - {*WORKLOADS, *TPCH, *EXPERIMENTS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {known}")
    if not options.keepone and (set(EXPERIMENTS) - {"floors"}) & set(options.names):
        parser.error("every experiment but floors needs --keepone")
    return options


def main() -> None:
    options = parse_options()
    options.data.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in options.names:
        try:
            if name not in EXPERIMENTS:
                run_workload(name, options)
            elif not options.prepare:
                run_experiment(name, options)
        except BenchError as error:
            print(f"{name}: {error}", file=sys.stderr, flush=True)
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
