"""A merge in DuckLake, which notes deleted rows beside the files and leaves it to each query to drop them.

`ducklake.py TABLE BATCH KEY RULE` prints the merge's seconds, or null for a job that is no merge of Parquet.
Registering the table's files is not timed, nor is the export that puts the result in their place to be checked.
It needs only DuckDB and its `ducklake` extension, so another Python may run it.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import duckdb

from workloads import data_files


def statements(rule: str, same_key: str) -> list[str]:
    if rule == "feed":
        # DuckLake takes only one of UPDATE and DELETE in a MERGE.
        return [
            f"DELETE FROM lake.t USING batch WHERE {same_key}",
            "INSERT INTO lake.t BY NAME SELECT * EXCLUDE (op) FROM batch WHERE op <> 'D'",
        ]
    update = "WHEN MATCHED AND batch.updated_at >= t.updated_at THEN UPDATE BY NAME" if rule == "latest" else ""
    return [f"MERGE INTO lake.t USING batch ON {same_key} {update} WHEN NOT MATCHED THEN INSERT BY NAME"]


def merge(table: Path, batch: str, key: list[str], rule: str) -> float:
    lake, files = table.with_name("ducklake"), [str(file) for file in data_files(table)]
    lake.mkdir()
    os.chdir(lake)
    partitioned_by = [folder.split("=")[0] for folder in Path(files[0]).parent.relative_to(table).parts]
    con = duckdb.connect()
    con.sql("SET enable_progress_bar = false; ATTACH 'ducklake:catalog.ducklake' AS lake (DATA_PATH 'data')")
    con.execute("CREATE TABLE lake.t AS FROM read_parquet(?, hive_types_autocast=false) LIMIT 0", [files])
    for column in partitioned_by:
        con.sql(f"ALTER TABLE lake.t SET PARTITIONED BY ({column})")
    con.execute("CALL ducklake_add_data_files('lake', 't', ?)", [files])
    con.read_parquet(batch).to_view("batch")
    os.sync()

    start = time.perf_counter()
    con.begin()
    for statement in statements(rule, " AND ".join(f"t.{column} = batch.{column}" for column in key)):
        con.sql(statement)
    con.commit()
    os.sync()
    seconds = time.perf_counter() - start

    layout = f"PARTITION_BY ({', '.join(partitioned_by)})" if partitioned_by else "PER_THREAD_OUTPUT"
    con.sql(f"SET preserve_insertion_order = false; COPY lake.t TO 'export' (FORMAT parquet, {layout})")
    shutil.rmtree(table)
    Path("export").rename(table)
    return seconds


def main() -> None:
    table, batch, key, rule = sys.argv[1:]
    print("null" if rule == "none" else merge(Path(table).resolve(), os.path.abspath(batch), key.split(","), rule))


if __name__ == "__main__":
    main()
