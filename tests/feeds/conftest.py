from dataclasses import replace

import pytest

pytest.register_assert_rewrite("orders", "postgres_server")

import postgres_server  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    with postgres_server.server() as first_database:
        yield first_database


@pytest.fixture
def shop(cluster):
    """An empty database, of the name that the manual uses."""
    cluster.sql("CREATE DATABASE shop")
    yield replace(cluster, name="shop")
    cluster.sql("DROP DATABASE shop WITH (FORCE)")
