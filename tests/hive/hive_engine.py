"""Hive on Tez in local mode, with its metastore in the same process. It opens no port."""

import json
import os
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

from hdfs_server import write_settings
from hive_jars import classpath

OPENED = "io lang lang.reflect net nio time util util.concurrent util.concurrent.atomic util.regex"
JAVA_OPTIONS = [
    *["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
    *[f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED.split()],
]
PATIENCE_SECONDS = 180


class HiveError(Exception):
    pass


def settings(scratch):
    return {
        "fs.defaultFS": "file:///",
        "hadoop.tmp.dir": scratch / "tmp",
        "hive.exec.scratchdir": scratch / "exec",
        "hive.exec.local.scratchdir": scratch / "local",
        "hive.user.install.directory": scratch / "user",
        "hive.metastore.warehouse.dir": scratch / "managed",
        "hive.metastore.warehouse.external.dir": scratch / "external",
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.execution.engine": "tez",
        "tez.local.mode": "true",
        "tez.local.mode.without.network": "true",
        "tez.runtime.optimize.local.fetch": "true",
        "tez.ignore.lib.uris": "true",
        "tez.am.tez-ui.webservice.enable": "false",
        "tez.staging-dir": scratch / "tez",
        "tez.counters.max": "2000",
        "mapreduce.job.counters.max": "2000",
        # Or MSCK refuses the folders whose names Hive itself escapes.
        "hive.msck.path.validation": "ignore",
        # The tables are tiny.
        "tez.runtime.io.sort.mb": "8",
        "tez.runtime.unordered.output.buffer.size-mb": "8",
        "hive.tez.container.size": "512",
        "hive.tez.exec.inplace.progress": "false",
        "hive.stats.column.autogather": "false",
    }


class Hive:
    dialect = "hive"
    error = HiveError
    keeps_map_order = True

    def __init__(self, process):
        self.process = process
        self.counters = {}  # of the last statement's Tez jobs

    def run(self, statement):
        """The statement's rows, each as one line with tabs between its values."""
        print(json.dumps(statement), file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
            self.process.kill()
            raise TimeoutError(statement)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise HiveError(f"{answer['error']}\nin: {statement}")
        self.counters = answer["counters"]
        return answer["rows"]

    def close(self):
        """Ends the session in good order. On YARN, its containers would otherwise outlive it."""
        self.process.stdin.close()
        self.process.wait(PATIENCE_SECONDS)


@contextmanager
def hive_session(scratch, zone="America/Los_Angeles", more_settings=None):
    for site in ["hive-site.xml", "tez-site.xml"]:
        write_settings(scratch / site, settings(scratch) | (more_settings or {}))
    command = [
        *["java", *JAVA_OPTIONS, "-Xmx3g", f"-Duser.timezone={zone}"],
        *["-cp", f"{scratch}:{classpath()}", Path(__file__).with_name("HiveSession.java")],
    ]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        open(scratch / "hive.log", "w") as log,
        subprocess.Popen(command, cwd=scratch, env=environment, stderr=log, **pipes) as process,
    ):
        try:
            yield Hive(process)
        finally:
            process.kill()
