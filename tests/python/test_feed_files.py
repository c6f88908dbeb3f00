"""Change feeds through the Python functions."""

from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keepone
from stored import rows

EXAMPLE = Path(__file__).parents[2] / "examples" / "debezium"


def test_debezium(table):
    keepone.merge(table, EXAMPLE, key="id", feed="debezium", feed_table="public.orders")
    found = [(row["id"], row["amount"], row["channel"]) for row in rows(table)]
    assert found == [(1, Decimal("19.90"), None), (4, Decimal(80), "web"), (30, Decimal("7.25"), None)]


def test_the_parquet_files_of_dms(table, tmp_path):
    landing = tmp_path / "landing"
    landing.mkdir()
    pq.write_table(pa.table({"id": [1, 2], "town": ["Elm", "Oak"]}), landing / "LOAD00000001.parquet")
    changes = {"Op": ["U", "D", "U", "I"], "id": [1, 2, 1, 3], "town": ["Fir", "", "Box", None]}
    pq.write_table(pa.table(changes), landing / "20260324-110000123.parquet", row_group_size=1)
    keepone.merge(table, landing, key="id", feed="dms")
    assert [(row["id"], row["town"]) for row in rows(table)] == [(1, "Box"), (3, None)]


def test_arrow_data_is_refused(table):
    with pytest.raises(keepone.RefusedError, match="--feed reads the files"):
        keepone.merge(table, pa.table({"Op": ["I"], "id": [1]}), key="id", feed="dms")
