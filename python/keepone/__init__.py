"""Keeps one row per key in a plain Hive-partitioned table, in place.

Each function is a command of the `keepone` program, and takes its flags as keyword arguments:

    report = keepone.merge("lake/orders", frame, key="id", latest_by="updated_at", partition_by="day")
    print(report.inserted, report.updated)
"""

from keepone._commands import (
    check,
    compact,
    dedupe,
    delete,
    describe,
    history,
    index,
    ingest,
    merge,
    recover,
    sql,
    undo,
    vacuum,
)
from keepone._commands import set as set
from keepone._errors import ConflictError, Error, RefusedError, StorageError
from keepone._native import __version__
from keepone._reports import (
    CheckReport,
    Column,
    Commit,
    DedupeReport,
    DeleteReport,
    DescribeReport,
    FileReport,
    IndexReport,
    IngestReport,
    MergeReport,
    MixedColumn,
    PartitionCheck,
    RecoverReport,
    SampleKey,
    Script,
    SetReport,
    SnapshotCost,
    UndoReport,
    VacuumReport,
)

# `set` is left out, so that `from keepone import *` does not hide the built-in.
__all__ = [
    "CheckReport",
    "Column",
    "Commit",
    "ConflictError",
    "DedupeReport",
    "DeleteReport",
    "DescribeReport",
    "Error",
    "FileReport",
    "IndexReport",
    "IngestReport",
    "MergeReport",
    "MixedColumn",
    "PartitionCheck",
    "RecoverReport",
    "RefusedError",
    "SampleKey",
    "Script",
    "SetReport",
    "SnapshotCost",
    "StorageError",
    "UndoReport",
    "VacuumReport",
    "__version__",
    "check",
    "compact",
    "dedupe",
    "delete",
    "describe",
    "history",
    "index",
    "ingest",
    "merge",
    "recover",
    "sql",
    "undo",
    "vacuum",
]
