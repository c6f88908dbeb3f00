"""A merge submitted to a real YARN as the manual says, on a table in a real HDFS."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pyspark

import hdfs_server
import keepone
import yarn_server
from loopback_spark import ADDRESSES, QUICK_JVM

JOB = """
import sys
from pyspark.sql import SparkSession
import keepone.spark

table = sys.argv[1]
spark = SparkSession.builder.getOrCreate()
origins = spark.sparkContext.parallelize(range(2), 2).map(lambda _: keepone.__file__).collect()
assert all("deps/keepone/" in origin for origin in [keepone.__file__, *origins]), origins

def rows(start, end, version):
    return spark.range(start, end, 1, 2).selectExpr("id", f"{version} AS version", f"(id + {version}) % 3 AS day")

rows(0, 1000, 1).write.partitionBy("day").parquet(table)
report = keepone.spark.merge(spark, table, rows(900, 1100, 2), key="id", latest_by="version")
assert (report.updated, report.inserted) == (100, 100), report
found, expected = spark.read.parquet(table).collect(), rows(0, 900, 1).union(rows(900, 1100, 2)).collect()
assert sorted(map(tuple, found)) == sorted(map(tuple, expected))
"""


def package(archive):
    folder = Path(keepone.__file__).parent
    with zipfile.ZipFile(archive, "w") as files:
        for path in folder.rglob("*"):
            files.write(path, path.relative_to(folder.parent))
    return archive


def test_a_merge_on_yarn_and_hdfs(tmp_path):
    home, job = Path(pyspark.__file__).parent, tmp_path / "job.py"
    job.write_text(JOB)
    variables = {"PYTHONPATH": "deps", "PYSPARK_PYTHON": sys.executable, "JAVA_HOME": yarn_server.JAVA_HOME} | ADDRESSES
    settings = {
        **{f"spark.yarn.appMasterEnv.{name}": value for name, value in variables.items()},
        **{f"spark.executorEnv.{name}": value for name, value in variables.items()},
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.executor.instances": 2,
        "spark.ui.enabled": "false",
        "spark.yarn.jars": f"local:{home}/jars/*",
        "spark.yarn.maxAppAttempts": 1,
    }
    with hdfs_server.start(tmp_path / "hdfs") as hdfs, yarn_server.start(tmp_path / "yarn", hdfs.conf_dir):
        table = f"{hdfs.url}/lake/orders"
        command = [home / "bin" / "spark-submit", "--master", "yarn", "--deploy-mode", "cluster"]
        command += ["--archives", f"{package(tmp_path / 'deps.zip')}#deps"]
        command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
        environment = os.environ | {"HADOOP_CONF_DIR": str(hdfs.conf_dir), "SPARK_HOME": str(home)}
        done = subprocess.run([*command, job, table], env=environment, capture_output=True, text=True, timeout=900)
        logs = yarn_server.find(tmp_path / "yarn", "container_*_000001/std*")
        printed = "".join(log.read_text()[-3000:] for log in logs)
        assert done.returncode == 0, done.stderr[-3000:] + printed

        assert [commit.counts["updated"] for commit in keepone.history(table)] == [100]
        assert keepone.undo(table).undone == 1
        assert keepone.check(table, key="id").rows == 1000
