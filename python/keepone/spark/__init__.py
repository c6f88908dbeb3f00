"""The commands on a Spark cluster. Executors read, decide and write, and the driver makes one commit.

Each takes the options of the function of the same name in `keepone`. `memory_limit` bounds the driver and each task;
a task's default is 1 GiB. `task_size` is about how many bytes of the table one task works on, by default 2 GiB.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame, SparkSession

from keepone import _native
from keepone._errors import RefusedError
from keepone._keywords import CheckOptions, CompactOptions, DedupeOptions, DeleteOptions, IngestOptions, MergeOptions
from keepone._options import command_line
from keepone._reports import CheckReport, DedupeReport, DeleteReport, FileReport, IngestReport, MergeReport, read_report
from keepone._types import Location
from keepone.spark._frames import empty_stream, parquet_files
from keepone.spark._jobs import Jobs

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["check", "compact", "dedupe", "delete", "ingest", "merge"]


def merge(
    spark: SparkSession,
    table: Location,
    dataframe: DataFrame,
    *,
    task_size: int | None = None,
    **options: Unpack[MergeOptions],
) -> MergeReport:
    """Put a DataFrame's rows in, leaving one row for each of their keys. Creates a missing table.

    A DataFrame has no sure order, so give `latest_by` or `earliest_by` where it may hold a key twice.
    """
    if not isinstance(dataframe, DataFrame):
        raise TypeError(f"the batch must be a Spark DataFrame, not {type(dataframe).__name__}")
    return read_report(MergeReport, _run(spark, "merge", table, dataframe, task_size, options, ["-"]))


def ingest(
    spark: SparkSession,
    table: Location,
    folder: Location,
    *,
    task_size: int | None = None,
    **options: Unpack[IngestOptions],
) -> IngestReport:
    """Merge the files of a folder that the table has not yet taken. Every executor must be able to read it."""
    return read_report(IngestReport, _run(spark, "ingest", table, None, task_size, options, [folder]))


def delete(
    spark: SparkSession,
    table: Location,
    dataframe: DataFrame | None = None,
    *,
    task_size: int | None = None,
    **options: Unpack[DeleteOptions],
) -> DeleteReport:
    """Remove the rows that match `where`, or that equal a row of the DataFrame in the columns `on`."""
    matching: object = options.pop("matching", None)
    if dataframe is not None and matching is not None:
        raise TypeError("give the list once: as the third argument, or as matching")
    listed = matching if dataframe is None else dataframe
    if listed is not None and not isinstance(listed, DataFrame):
        raise TypeError(f"the list must be a Spark DataFrame, not {type(listed).__name__}")
    flags = {**options, "matching": None if listed is None else "-"}
    return read_report(DeleteReport, _run(spark, "delete", table, listed, task_size, flags))


def dedupe(
    spark: SparkSession, table: Location, *, task_size: int | None = None, **options: Unpack[DedupeOptions]
) -> DedupeReport:
    """Remove the duplicates that a table holds."""
    return read_report(DedupeReport, _run(spark, "dedupe", table, None, task_size, options))


def check(
    spark: SparkSession, table: Location, *, task_size: int | None = None, **options: Unpack[CheckOptions]
) -> CheckReport:
    """Count duplicates, and write nothing."""
    return read_report(CheckReport, _run(spark, "check", table, None, task_size, options))


def compact(
    spark: SparkSession, table: Location, *, task_size: int | None = None, **options: Unpack[CompactOptions]
) -> FileReport:
    """Combine small files into large ones."""
    return read_report(FileReport, _run(spark, "compact", table, None, task_size, options))


def _run(
    spark: SparkSession,
    command: str,
    table: Location,
    dataframe: DataFrame | None,
    task_size: int | None,
    options: Mapping[str, object],
    arguments: Sequence[Location] = (),
) -> str:
    if not hasattr(spark, "sparkContext"):
        raise RefusedError("keepone.spark needs RDDs, which Spark Connect lacks; start the program with spark-submit")
    if task_size is not None and task_size < 1:
        raise RefusedError("task_size is a number of bytes, and must be positive")
    jobs = Jobs(spark.sparkContext, command, dataframe)
    frame = None if dataframe is None else (empty_stream(dataframe), parquet_files(dataframe))
    return _native.drive(command_line(command, [table, *arguments], options), task_size, frame, jobs)
