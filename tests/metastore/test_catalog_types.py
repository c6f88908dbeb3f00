"""A column's type changes in the metastore with the commit that changes it in the files."""

import pyarrow as pa
import pytest

from binary import keepone
from relay import relay_to

BIG = 2**40


def types(table):
    """The second column's type in the table, and then in each partition."""
    return [found.sd.cols[1].type for found in [table.entry(), *table.partitions().values()]]


@pytest.fixture
def stock(warehouse):
    table = warehouse.create("id bigint, qty int", "day int")
    table.register({"day": "1"}, id=[1], qty=pa.array([1], pa.int32()))
    table.register({"day": "2"}, id=[2], qty=pa.array([2], pa.int32()))
    table.register({"day": "3"})
    return table


def test_a_number_widens_everywhere_and_is_undone(stock, warehouse):
    stock.merge("--key", "id,day", "--widen", id=[1], qty=[BIG], day=[1])
    assert types(stock) == ["bigint"] * 4
    assert stock.rows() == [(1, BIG, "1"), (2, 2, "2")]

    keepone("undo", stock.url)
    assert types(stock) == ["bigint" if warehouse.version == 2 else "int"] * 4
    assert stock.rows() == [(1, 1, "1"), (2, 2, "2")]


@pytest.mark.thrift
@pytest.mark.parametrize("method", ["alter_table", "alter_partitions"])
def test_an_interrupted_widening_is_finished(stock, warehouse, method):
    with relay_to(warehouse.port) as relay:
        relay.before_call = lambda called: called == method
        batch = warehouse.batch(id=[1], qty=[BIG], day=[1])
        keepone("merge", stock.url_at(relay.port), batch, "--key", "id,day", "--widen", code=4)
    keepone("recover", stock.url)
    assert types(stock) == ["bigint"] * 4
    assert stock.rows() == [(1, BIG, "1"), (2, 2, "2")]


def test_a_struct_gains_a_field_unless_the_metastore_would_refuse(warehouse):
    old = "struct<code:varchar(3)>"
    table = warehouse.create(f"id bigint, fix {old}", "day int")
    table.register({"day": "1"}, id=[1], fix=[{"code": "a"}])
    batch = warehouse.batch(id=[2], fix=[{"code": "b", "alt": 20}], day=[2])
    arguments = (batch, "--key", "id,day", "--add-columns")
    if warehouse.version == 2:
        assert "disallow.incompatible.col.type.changes" in table.refused("merge", *arguments)
        return

    keepone("merge", table.url, *arguments)
    assert types(table) == ["struct<code:varchar(3),alt:bigint>"] * 3
    keepone("undo", table.url)
    assert types(table) == [old] * 2
