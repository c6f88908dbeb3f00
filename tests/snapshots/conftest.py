import os
import sys

import pytest

import s3_server
from loopback_spark import spark_session
from maven import classpath

pytest.register_assert_rewrite("snapshot_readers")

from snapshot_readers import Readers  # noqa: E402

JARS = ("io.delta:delta-spark_4.1_2.13:4.4.1", "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0")
EXTENSIONS = (
    "io.delta.sql.DeltaSparkSessionExtension",
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "warehouse" / "t"


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch.parquet"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("spark")
    jars = classpath("table-formats", *JARS).split(":")
    settings = {
        # Spark has its own release of all the others.
        "spark.driver.extraClassPath": ":".join(jar for jar in jars if "/io/" in jar or "/iceberg/" in jar),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.extensions": ",".join(EXTENSIONS),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # Iceberg reads paths through a catalog of this name, which would otherwise look for a metastore.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": str(scratch / "iceberg"),
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    os.environ["PYSPARK_PYTHON"] = sys.executable
    with spark_session(scratch, settings, java="-Duser.timezone=UTC") as session:
        yield session


@pytest.fixture(scope="session")
def readers(spark):
    return Readers(spark)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with s3_server.start(tmp_path_factory.mktemp("minio")) as server:
        yield server
