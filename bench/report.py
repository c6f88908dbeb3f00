#!/usr/bin/env python3
"""Print the results of run.py as Markdown tables, and draw their chart."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import tpch
from chart import draw
from results import DUCKLAKE, GENERAL_PATH, KEEPONE, Case, Results, find, lead, load, peers_of
from workloads import MAIN, VARIANTS, WORKLOADS

Row = dict[str, str]
HEADINGS = {
    "floors": "Plain rewrites of the `store` table",
    "small-merges": "Many small merges",
    "history": "A long history",
    "landing": "A landing folder of many taken files",
    "columns": "Columns that change",
    "delete-listed": "Deleting 5,000 listed values",
    "delete-missing": "Matching a full export",
    "debezium": "A Debezium feed",
    "remembered-deletes": "Remembered deletes",
}
APART = "†"
CHARTED = [*(w.name for w in MAIN), *tpch.TPCH]


def section(heading: str, rows: list[Row]) -> str:
    if not rows:
        return ""
    columns = list(rows[0])
    lines = [columns, ["---"] + ["---:"] * (len(columns) - 1), *([row[name] for name in columns] for row in rows)]
    return f"## {heading}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def seconds(case: Case, name: str) -> str:
    return f"{case['timings'][name]['seconds']:.3g}" if name in case["timings"] else ""


def labels(case: Case) -> Row:
    name = case["workload"]
    rows = tpch.ROWS if name in tpch.TPCH else WORKLOADS[name].table.rows
    return {"Workload": f"`{name}`", "Million rows": f"{rows * case['scale'] / 1e6:g}"}


def lead_cell(case: Case) -> str:
    if not (ahead := lead(case)):
        return ""
    peer, ratio = ahead
    together = case["timings"][peer]["started"] == case["timings"][KEEPONE]["started"]
    return f"**{ratio:.1f}**{'' if together else APART}"


def time_rows(cases: list[Case]) -> Iterator[Row]:
    peers = dict.fromkeys(name for case in cases for name in peers_of(case))
    for case in cases:
        times = {name: seconds(case, name) for name in (KEEPONE, *peers)}
        yield labels(case) | times | {"Fastest peer / keepone": lead_cell(case)}


def peak_rows(cases: list[Case]) -> Iterator[Row]:
    peers = dict.fromkeys(name for case in cases for name, timing in peers_of(case).items() if timing["peak_mib"])
    for case in cases:
        peaks = {name: str(timing["peak_mib"]) for name, timing in case["timings"].items()}
        yield labels(case) | {name: peaks.get(name, "") for name in (KEEPONE, *peers)}


def ducklake_rows(cases: list[Case]) -> Iterator[Row]:
    for case in (case for case in cases if DUCKLAKE in case["timings"]):
        yield labels(case) | {name: seconds(case, name) for name in (KEEPONE, DUCKLAKE)}


def size_rows(cases: list[Case]) -> Iterator[Row]:
    for case in (case for case in cases if GENERAL_PATH in case["timings"]):
        patched, general = (case["timings"][name]["table_bytes"] for name in (KEEPONE, GENERAL_PATH))
        yield labels(case) | {
            "Patched, s": seconds(case, KEEPONE),
            "Re-encoded, s": seconds(case, GENERAL_PATH),
            "Patched, MiB": f"{patched / 2**20:.0f}",
            "Re-encoded, MiB": f"{general / 2**20:.0f}",
            "Size": f"{patched / general - 1:+.1%}",
        }


def scale_rows(results: Results, scale: float) -> Iterator[Row]:
    """Each larger or limited run beside the same workload at `scale`, under the same limit where that was run."""
    for case in results["cases"]:
        name, limit, ours = case["workload"], case["memory_limit"], case["timings"].get(KEEPONE)
        if ours and (case["scale"] > scale or (case["scale"] == scale and limit)):
            small = find(results, name, scale, limit) or find(results, name, scale, None)
            base = small["timings"].get(KEEPONE) if small else None
            yield labels(case) | {
                "`--memory-limit`": limit or "none",
                "Seconds": seconds(case, KEEPONE),
                "Peak, MiB": str(ours["peak_mib"]),
                f"Time over scale {scale:g}": f"{ours['seconds'] / base['seconds']:.1f}" if base else "",
            }


def markdown(results: Results, cases: list[Case], scale: float) -> str:
    text = f"{results['machine']}.\n\n" + section("Seconds", list(time_rows(cases)))
    if APART in text:
        text += f"{APART} The peer was timed in another run of the benchmark.\n\n"
    text += section("Peak memory, MiB", list(peak_rows(cases)))
    text += section("Beside merge-on-read, seconds", list(ducklake_rows(cases)))
    text += section("Page patching beside a plain re-encode", list(size_rows(cases)))
    text += section("Larger tables, limited memory", list(scale_rows(results, scale)))
    for name, figures in results["experiments"].items():
        text += section(HEADINGS[name], [{"Figure": label, "Value": f"{value:g}"} for label, value in figures.items()])
    return text.rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file that run.py updates")
    parser.add_argument("--chart", type=Path, help="where to write the SVG")
    parser.add_argument("--scale", type=float, default=1.0, help="the scale of the main tables and the chart")
    options = parser.parse_args()
    results = load(options.results)
    names = [*CHARTED, *(w.name for w in VARIANTS)]
    cases = [case for name in names if (case := find(results, name, options.scale, None))]
    if not cases:
        parser.error(f"{options.results} has no results at scale {options.scale:g}")
    print(markdown(results, cases, options.scale))
    if options.chart:
        options.chart.write_text(draw([case for case in cases if case["workload"] in CHARTED]))


if __name__ == "__main__":
    main()
