"""keepone writes some Snappy streams itself, and only for long pages. Each engine's own decoder must read them."""

from decimal import Decimal
from random import Random

import duckdb
import fastparquet
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from binary import keepone
from lake import files

ROWS = 40_000
SCHEMA = pa.schema({"id": pa.int64(), "customer": pa.int64(), "price": pa.decimal128(15, 2), "note": pa.string()})


def sale(key, random):
    customer = random.randrange(2_000_000)
    return key, customer, Decimal(random.randrange(10**7)) / 100, f"an order of customer {customer}"


def write(rows, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(list(zip(*rows, strict=True)), schema=SCHEMA), path, **options)


@pytest.mark.parametrize("changes", [5, 2000])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_every_engine_reads_long_pages_after_few_changes_and_many(spark, table, batch, changes, use_dictionary):
    random = Random(changes)
    rows = [sale(key, random) for key in range(ROWS)]
    write(rows, table / "part-0.parquet", use_dictionary=use_dictionary)
    changed = random.sample(range(ROWS), changes)
    for key in changed:
        rows[key] = sale(key, random)
    write([rows[key] for key in changed], batch)

    keepone("merge", table, batch, "--key", "id")

    [file] = map(str, files(table))
    assert [tuple(row.values()) for row in pq.read_table(file).to_pylist()] == rows
    assert duckdb.read_parquet(file).fetchall() == rows
    assert pl.read_parquet(file).rows() == rows
    assert sorted(map(tuple, spark.read.parquet(file).collect())) == rows
    # It reads decimals as floats, and loses the strings after a full dictionary, whoever wrote them.
    frame = fastparquet.ParquetFile(file).to_pandas(["id", "customer"])
    assert list(frame.itertuples(index=False, name=None)) == [row[:2] for row in rows]
