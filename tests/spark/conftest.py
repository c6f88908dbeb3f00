"""These tests run against the installed package, and compare it with the binary that KEEPONE names."""

import os
import sys

import pyspark
import pytest

from loopback_spark import spark_session

pytest.register_assert_rewrite("twins")

from twins import Twins  # noqa: E402

SCALA = "2.12" if pyspark.__version__.startswith("3.") else "2.13"
os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": SCALA}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executor processes of one core each."""
    scratch = tmp_path_factory.mktemp("spark")
    os.environ["SPARK_LOCAL_DIRS"] = str(scratch)
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.default.parallelism": "2",
        "spark.locality.wait": "0",
        "spark.shuffle.io.maxRetries": "0",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.shuffle.partitions": "2",
    }
    with spark_session(scratch, settings) as session:
        yield session


@pytest.fixture
def twins(tmp_path):
    return Twins(tmp_path)
