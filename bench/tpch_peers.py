"""What a practised user of each peer would write to merge a batch of changes into `lineitem`.

As a program, `tpch_peers.py PEER TABLE BATCH` runs one and prints its seconds, or null for a peer that has no job here.
"""

import os
import sys
import time
from pathlib import Path

import deltalake
import polars as pl
import pyarrow.parquet as pq
from deltalake.schema import PrimitiveType

from engines import connect, quoted
from peers import swap
from workloads import data_files

KEY = ("l_orderkey", "l_linenumber", "month")


def rows_in(files: list[Path]) -> str:
    return f"read_parquet([{', '.join(map(quoted, files))}], hive_partitioning=true, hive_types_autocast=false)"


def with_duckdb(table: Path, batch: Path) -> None:
    """Every month has changes, so the whole table is written again."""
    files, staged = data_files(table), table.with_name("staged")
    con = connect(preserve_insertion_order="false")
    con.read_parquet(str(batch)).to_view("changes")
    con.sql(f"""
        COPY (SELECT stored.* FROM {rows_in(files)} stored ANTI JOIN changes USING ({", ".join(KEY)})
              UNION ALL BY NAME SELECT * EXCLUDE (op) FROM changes WHERE op <> 'D')
        TO {quoted(staged)} (FORMAT parquet, COMPRESSION snappy, PARTITION_BY (month))""")
    swap(table, staged, files)


def with_polars(table: Path, batch: Path) -> None:
    """An anti join on the streaming engine, one partition at a time."""
    staged, retired = table.with_name("staged"), []
    for (month,), changes in pl.read_parquet(batch).partition_by("month", as_dict=True, include_key=False).items():
        files = data_files(table / f"month={month}")
        stored = pl.scan_parquet(files, hive_partitioning=False)
        untouched = stored.join(changes.lazy(), on=KEY[:-1], how="anti")
        written = changes.lazy().filter(pl.col("op") != "D").drop("op")
        pl.concat([untouched, written]).sink_parquet(
            staged / f"month={month}" / "0.parquet", compression="snappy", maintain_order=False, mkdir=True
        )
        retired += files
    swap(table, staged, retired)


def with_delta(table: Path, batch: Path) -> None:
    same_key = " AND ".join(f"stored.{column} = change.{column}" for column in KEY)
    (
        deltalake.DeltaTable(table)
        .merge(pq.read_table(batch), same_key, source_alias="change", target_alias="stored")
        .when_matched_delete("change.op = 'D'")
        .when_matched_update_all(except_cols=["op"])
        .when_not_matched_insert_all("change.op <> 'D'", except_cols=["op"])
        .execute()
    )


JOBS = {"duckdb": with_duckdb, "polars": with_polars, "delta-rs": with_delta}


def main() -> None:
    name, table, batch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if name not in JOBS:
        return print("null")
    if name == "delta-rs":
        months = deltalake.Schema([deltalake.Field("month", PrimitiveType("string"))])
        deltalake.convert_to_deltalake(table, mode="ignore", partition_by=months, partition_strategy="hive")
    start = time.perf_counter()
    JOBS[name](table, batch)
    os.sync()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
