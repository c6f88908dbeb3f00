"""The metastore's steps are in the log, so an interrupted commit can be finished, and undone."""

import pytest

from binary import keepone
from relay import relay_to

pytestmark = pytest.mark.thrift

BATCH = {"id": [1, 3], "note": ["x", "moved"], "more": [1, 3], "day": [1, 3]}
BEFORE = [(1, "a", "1"), (2, "b", "1"), (3, "c", "2")]
AFTER = [(1, "x", 1, "1"), (2, "b", None, "1"), (3, "moved", 3, "3")]


@pytest.mark.parametrize("moment", ["before_call", "before_reply"])
@pytest.mark.parametrize("method", ["alter_table", "add_partitions_req", "drop_partition", "alter_partitions"])
def test_a_lost_call_is_made_up_for(orders, warehouse, method, moment):
    with relay_to(warehouse.port) as relay:
        setattr(relay, moment, lambda called: called == method)
        url = orders.url_at(relay.port)
        assert "recover" in keepone("merge", url, warehouse.batch(**BATCH), "--key", "id", "--add-columns", code=4)
    assert {row[0] for row in orders.rows()} == {1, 2, 3}

    # The address in the log is dead by now.
    assert keepone("recover", orders.url)["interrupted"]
    assert (orders.rows(), orders.names()) == (AFTER, ["day=1", "day=3"])
    keepone("undo", orders.url)
    assert (orders.rows(), orders.names()) == (BEFORE, ["day=1", "day=2"])


def test_a_command_on_the_folder_finishes_the_steps_too(orders, warehouse):
    with relay_to(warehouse.port) as relay:
        relay.before_call = lambda called: called == "add_partitions_req"
        keepone("merge", orders.url_at(relay.port), warehouse.batch(**BATCH), "--key", "id", "--add-columns", code=4)
        relay.before_call = lambda called: False
        keepone("recover", orders.folder)
        assert orders.rows() == AFTER
        keepone("undo", orders.folder)
    assert orders.rows() == BEFORE


def test_a_partition_registered_during_the_run_is_respected(orders, warehouse):
    def interfere(method):
        if method == "get_partition_names" and "3" not in orders.partitions():
            orders.register({"day": "3"}, warehouse.folder / "theirs", id=[9], note=["theirs"])

    with relay_to(warehouse.port) as relay:
        relay.before_reply = interfere
        batch = warehouse.batch(id=[4], note=["d"], day=[3])
        assert "day=3" in keepone("merge", orders.url_at(relay.port), batch, "--key", "id", code=3)
    assert orders.rows() == [*BEFORE, (9, "theirs", "3")]


def test_undo_leaves_what_other_programs_did_since(orders, warehouse):
    orders.merge("--key", "id", id=[3], note=["moved"], day=[3])
    orders.register({"day": "2"}, warehouse.folder / "theirs", id=[9], note=["theirs"])
    assert "day=2" in orders.refused("undo")


def test_a_step_that_never_succeeds_can_be_given_up(orders, warehouse):
    with relay_to(warehouse.port) as relay:
        relay.before_call = lambda called: called == "add_partitions_req"
        url = orders.url_at(relay.port)
        keepone("merge", url, warehouse.batch(id=[4], note=["d"], day=[4]), "--key", "id", code=4)
        assert "--skip-catalog" in keepone("recover", url, code=4)
        keepone("recover", url, "--skip-catalog")
    assert keepone("check", orders.folder, "--key", "id")["rows"] == 4
    orders.register({"day": "4"})
    assert orders.rows() == [*BEFORE, (4, "d", "4")]
