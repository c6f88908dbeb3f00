"""The commands."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from keepone import _native
from keepone._frames import Data, paths_and_frames
from keepone._keywords import (
    CheckOptions,
    CompactOptions,
    DedupeOptions,
    DeleteOptions,
    DescribeOptions,
    HistoryOptions,
    IndexOptions,
    IngestOptions,
    MergeOptions,
    RecoverOptions,
    SetOptions,
    SqlOptions,
    UndoOptions,
    VacuumOptions,
)
from keepone._options import command_line
from keepone._reports import (
    CheckReport,
    Commit,
    DedupeReport,
    DeleteReport,
    DescribeReport,
    FileReport,
    History,
    IndexReport,
    IngestReport,
    MergeReport,
    RecoverReport,
    Script,
    SetReport,
    UndoReport,
    VacuumReport,
    read_report,
)
from keepone._types import Location

if TYPE_CHECKING:
    from typing_extensions import Unpack


def merge(table: Location, data: Data, **options: Unpack[MergeOptions]) -> MergeReport:
    """Put a batch in, leaving one row for each of its keys. Creates a missing table.

        keepone.merge("lake/orders", frame, key="id", latest_by="updated_at", partition_by="day")

    `data` is a file, folder, glob or URL; a pandas, Polars, pyarrow or DuckDB table; or a list of those, in the
    order in which their rows compete. The options are those of `keepone merge --help`, with underscores.
    """
    paths, frames = paths_and_frames(data)
    return read_report(MergeReport, _native.run(command_line("merge", [table, *paths], options), frames))


def ingest(table: Location, folder: Location, **options: Unpack[IngestOptions]) -> IngestReport:
    """Merge the files of a folder that the table has not yet taken, each exactly once.

        keepone.ingest("lake/orders", "landing/orders", key="id", rejects="lake/orders-rejects")

    With `watch="30s"` it goes on until it is interrupted, and logs each commit.
    """
    return read_report(IngestReport, _native.run(command_line("ingest", [table, folder], options), {}))


def set(table: Location, **options: Unpack[SetOptions]) -> SetReport:
    """Pin options, so that later calls need not repeat them: `keepone.set(table, key="id", max_removed="5%")`."""
    return read_report(SetReport, _run("set", table, options))


def describe(table: Location, **options: Unpack[DescribeOptions]) -> DescribeReport:
    """Say what a table is, from its listings and footers. Writes nothing."""
    return read_report(DescribeReport, _run("describe", table, options))


def delete(table: Location, **options: Unpack[DeleteOptions]) -> DeleteReport:
    """Remove the rows that match a predicate or a list, and no others.

        keepone.delete(table, where="country = 'NL'")
        keepone.delete(table, matching=frame, on="email", purge=True)

    `matching` takes whatever a merge takes as its data.
    """
    matching = options.get("matching")
    paths, frames = paths_and_frames([] if matching is None else matching)
    words = command_line("delete", [table], {**options, "matching": paths})
    return read_report(DeleteReport, _native.run(words, frames))


def dedupe(table: Location, **options: Unpack[DedupeOptions]) -> DedupeReport:
    """Remove the duplicates that a table holds: `keepone.dedupe(table, key="id", latest_by="updated_at")`."""
    return read_report(DedupeReport, _run("dedupe", table, options))


def check(table: Location, **options: Unpack[CheckOptions]) -> CheckReport:
    """Count duplicates, and write nothing: `keepone.check(table, key="id").duplicate_keys`."""
    return read_report(CheckReport, _run("check", table, options))


def compact(table: Location, **options: Unpack[CompactOptions]) -> FileReport:
    """Combine small files into large ones: `keepone.compact(table, target_file_size="256MiB")`."""
    return read_report(FileReport, _run("compact", table, options))


def index(table: Location, **options: Unpack[IndexOptions]) -> IndexReport:
    """Build a key index, so that small merges need not scan: `keepone.index(table, key="id")`, or `drop=True`."""
    return read_report(IndexReport, _run("index", table, options))


def history(table: Location, **options: Unpack[HistoryOptions]) -> list[Commit]:
    """List a table's commits, oldest first."""
    return read_report(History, _run("history", table, options)).commits


def undo(table: Location, **options: Unpack[UndoOptions]) -> UndoReport:
    """Take back the last commit; with `commit=12`, only if that is its number."""
    return read_report(UndoReport, _run("undo", table, options))


def vacuum(table: Location, **options: Unpack[VacuumOptions]) -> VacuumReport:
    """Delete retired files, and with them every removed row. Earlier commits can no longer be undone."""
    return read_report(VacuumReport, _run("vacuum", table, options))


def recover(table: Location, **options: Unpack[RecoverOptions]) -> RecoverReport:
    """Finish a commit that was interrupted. Every command that writes starts with this."""
    return read_report(RecoverReport, _run("recover", table, options))


def sql(
    table: Location, staging: str | None = None, *, dialect: Literal["hive", "spark"], **options: Unpack[SqlOptions]
) -> Script:
    """The merge of a staging table, or without one the dedupe, as a script for another engine. Changes nothing."""
    arguments = [table] if staging is None else [table, staging]
    return read_report(Script, _native.run(command_line("sql", arguments, {"dialect": dialect, **options}), {}))


def _run(command: str, table: Location, options: Mapping[str, object]) -> str:
    return _native.run(command_line(command, [table], options), {})
