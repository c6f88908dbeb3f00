import pytest

pytest.register_assert_rewrite("warehouse")

SLOW = pytest.mark.warehouses
SITE_FOLDERS = ["HIVE_CONF_DIR", "HIVE_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "HADOOP_HOME"]


def pytest_collection_modifyitems(items):
    """Leaves out the runs on Glue of the tests that are marked `thrift`."""

    def is_on_glue(item):
        return hasattr(item, "callspec") and item.callspec.params.get("server") == "glue"

    items[:] = [item for item in items if not (item.get_closest_marker("thrift") and is_on_glue(item))]


@pytest.fixture(autouse=True)
def no_site_of_this_machine(monkeypatch):
    for name in SITE_FOLDERS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def hive_2(tmp_path_factory):
    import metastore_servers

    with metastore_servers.hive_2(tmp_path_factory.mktemp("hive-2")) as server:
        yield server


@pytest.fixture(scope="session")
def hive_3(tmp_path_factory):
    import metastore_servers

    with metastore_servers.hive_3(tmp_path_factory.mktemp("hive-3")) as server:
        yield server


@pytest.fixture(scope="session")
def hive_4(tmp_path_factory):
    import metastore_servers

    with metastore_servers.hive_4(tmp_path_factory.mktemp("hive-4")) as server:
        yield server


@pytest.fixture(scope="session")
def glue(tmp_path_factory):
    import glue_server

    with glue_server.start(tmp_path_factory.mktemp("glue")) as server:
        yield server


@pytest.fixture(
    scope="session", params=["hive_2", pytest.param("hive_3", marks=SLOW), "hive_4", pytest.param("glue", marks=SLOW)]
)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def warehouse(server, tmp_path):
    from glue_warehouse import GlueWarehouse
    from warehouse import Warehouse

    with (GlueWarehouse if server.version == "glue" else Warehouse)(server, tmp_path) as warehouse:
        yield warehouse


@pytest.fixture
def orders(warehouse):
    """Ids 1 and 2 on day 1, and id 3 on day 2."""
    table = warehouse.create("id bigint, note string", "day int")
    table.register({"day": "1"}, id=[1, 2], note=["a", "b"])
    table.register({"day": "2"}, id=[3], note=["c"])
    return table
