"""A PostgreSQL server with wal2json, from Debian's packages, on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from server_process import free_port

# It refuses to run as root. Debian's package makes this user.
OWNER = "postgres" if os.geteuid() == 0 else None


def programs():
    plugins = sorted(Path("/usr/lib/postgresql").glob("*/lib/wal2json.so"))
    if not plugins:
        raise RuntimeError("PostgreSQL with wal2json is not installed; .ci/tools.sh installs it")
    return plugins[-1].parents[1] / "bin"


def known_settings():
    """Older servers refuse a setting that newer ones need."""
    listed = subprocess.check_output([programs() / "postgres", "--describe-config"], text=True)
    return {line.split("\t")[0] for line in listed.splitlines()}


@dataclass(frozen=True)
class Database:
    port: int
    name: str

    @property
    def environment(self):
        connection = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "postgres", "PGDATABASE": self.name}
        path = os.pathsep.join([str(programs()), str(Path(os.environ["KEEPONE"]).parent), os.environ["PATH"]])
        return (
            {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            | connection
            | {"PATH": path}
        )

    def shell(self, script, folder=None, stdin=None):
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=folder, env=self.environment, input=stdin, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def sql(self, statements):
        return self.shell("psql -XqAt -v ON_ERROR_STOP=1", stdin=statements)

    def rows(self, query):
        """Each as a list of values."""
        lines = self.sql(f"SET TimeZone = 'UTC'; SELECT row_to_json(q) FROM ({query}) q;").splitlines()
        return [list(json.loads(line).values()) for line in lines]


@contextmanager
def server():
    """Gives its first database. Its clock is not UTC, so that a forgotten offset shows."""
    # The owner may not be able to enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        if OWNER:
            shutil.chown(folder, OWNER)

        def run(program, *arguments):
            command = [programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, cwd=folder, user=OWNER, check=True, stdout=subprocess.DEVNULL, timeout=120)

        port = free_port()
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "fsync": "off",
            "timezone": "Europe/Berlin",
        }
        if "output_plugin_libraries" in known_settings():
            settings["output_plugin_libraries"] = "wal2json"
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        flags = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", flags)
        try:
            yield Database(port, "postgres")
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
