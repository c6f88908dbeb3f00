"""A real Trino on loopback, from conda-forge, with the Hive connector on a metastore."""

import json
import os
import subprocess
import urllib.request
from contextlib import contextmanager

from maven import TOOLS
from server_process import free_port, running

PACKAGE = "trino-server=434"
HOME = TOOLS / "trino"


class TrinoError(Exception):
    pass


class Trino:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def run(self, statement):
        """The statement's rows, each as one line with tabs between its values."""
        headers = {"X-Trino-User": "ada", "X-Trino-Catalog": "hive", "X-Trino-Schema": "default"}
        request, rows = urllib.request.Request(f"{self.url}/v1/statement", statement.encode(), headers), []
        while request:
            with urllib.request.urlopen(request, timeout=180) as reply:
                page = json.load(reply)
            if "error" in page:
                raise TrinoError(f"{page['error']['message']}\nin: {statement}")
            rows += ["\t".join(map(str, row)) for row in page.get("data", [])]
            request = "nextUri" in page and urllib.request.Request(page["nextUri"], headers=headers)
        return rows

    def has_a_worker(self):
        try:
            return self.run("SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'") == ["1"]
        except (OSError, TrinoError):
            return False


def write_properties(path, properties):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))


@contextmanager
def start(folder, metastore_port):
    installed = HOME / "opt" / "trino-server"
    if not installed.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", HOME, "-c", "conda-forge", PACKAGE], check=True)
    # Loading every plugin would take most of the time.
    (folder / "plugin").mkdir(parents=True)
    (folder / "plugin" / "hive").symlink_to(installed / "plugin" / "hive")

    port = free_port()
    trino = Trino(port)
    server = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "discovery.uri": trino.url,
        "web-ui.enabled": "false",
        # Or it would broadcast such small tables, and not join them by their buckets.
        "join-distribution-type": "PARTITIONED",
    }
    connector = {
        "connector.name": "hive",
        "hive.metastore.uri": f"thrift://127.0.0.1:{metastore_port}",
        "hive.metastore-timeout": "2m",
        "hive.non-managed-table-writes-enabled": "true",
        "hive.collect-column-statistics-on-write": "false",
    }
    write_properties(folder / "etc" / "config.properties", server)
    write_properties(folder / "etc" / "catalog" / "hive.properties", connector)
    command = [
        *[HOME / "bin" / "java", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"],
        *["-Duser.timezone=UTC", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"],
        *["-cp", installed / "lib" / "*", "io.trino.server.TrinoServer"],
    ]
    environment = os.environ | {"LC_ALL": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}
    with running(command, folder, trino.has_a_worker, environment):
        yield trino
