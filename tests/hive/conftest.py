import pytest

pytest.register_assert_rewrite("tez_pruning", "trial")


@pytest.fixture(scope="session")
def hive(tmp_path_factory):
    from hive_engine import hive_session

    with hive_session(tmp_path_factory.mktemp("hive")) as session:
        yield session


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from loopback_spark import spark_session
    from spark_engine import Spark

    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield Spark(session)


@pytest.fixture
def spark_with_serdes(spark):
    """Reads and writes Parquet through Hive's code, as it always does text."""
    from loopback_spark import configured
    from spark_engine import Spark

    with configured(spark.session, {"spark.sql.hive.convertMetastoreParquet": "false"}):
        yield Spark(spark.session, keeps_map_order=False)


@pytest.fixture(params=["hive", "spark", "spark_with_serdes"])
def engine(request):
    return request.getfixturevalue(request.param)
