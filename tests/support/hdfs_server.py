"""A real HDFS on loopback, from Hadoop's minicluster."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import kerberos_server
import maven
from server_process import running

HADOOP = "3.5.0"
NAME_SERVICE = "lake"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g"]


@dataclass(frozen=True)
class Hdfs:
    url: str  # hdfs://127.0.0.1:PORT, or with several name nodes hdfs://lake
    web: str  # the active name node's WebHDFS, to which a path is appended
    conf_dir: Path  # for HADOOP_CONF_DIR
    port: int  # the active name node's


def classpath():
    """It has MiniYARNCluster too."""
    return maven.classpath(
        "minicluster",
        f"org.apache.hadoop:hadoop-client-minicluster:{HADOOP}",
        "org.junit.jupiter:junit-jupiter-api:5.13.4",
        "org.mockito:mockito-core:4.11.0",
    )


def write_settings(path, settings):
    entries = (f"<property><name>{name}</name><value>{value}</value></property>\n" for name, value in settings.items())
    path.write_text(f"<configuration>\n{''.join(entries)}</configuration>\n")


def secure(folder, kdc):
    """Has the servers in `folder` demand Kerberos and encrypt all traffic. Returns the settings for clients."""
    for_clients = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.rpc.protection": "privacy",
        "dfs.data.transfer.protection": "privacy",
        "dfs.namenode.kerberos.principal": f"hdfs/_HOST@{kerberos_server.REALM}",
    }
    for_servers = {
        "dfs.block.access.token.enable": "true",
        # Else a data node wants HTTPS, or a port below 1024.
        "ignore.secure.ports.for.testing": "true",
        "hadoop.proxyuser.hive.hosts": "*",
        "hadoop.proxyuser.hive.users": "*",
    }
    for node in ("namenode", "datanode"):
        for_servers[f"dfs.{node}.kerberos.principal"] = kerberos_server.HDFS
        for_servers[f"dfs.{node}.keytab.file"] = kdc.keytab(kerberos_server.HDFS)
    for name in ("core-site.xml", "hdfs-site.xml"):
        write_settings(folder / name, for_clients | for_servers)
    return for_clients


@contextmanager
def start(folder, name_nodes=1, data_nodes=1, kdc=None):
    """With several name nodes, all but the last stand by. With a KDC, it demands Kerberos."""
    ready, source = folder / "ready", Path(__file__).with_name("LoopbackHdfs.java")
    java, security = [*JAVA, "-cp", classpath()], {}
    if kdc:
        java, security = [*JAVA, *kdc.java_options, "-cp", f"{folder}:{classpath()}"], secure(folder, kdc)
    command = [*java, source, folder, str(name_nodes), str(data_nodes)]
    with running(command, folder, ready.exists):
        ports = [line.split() for line in ready.read_text().splitlines()]
        nodes = {f"nn{index}": f"127.0.0.1:{rpc}" for index, (rpc, _) in enumerate(ports)}
        url, settings = f"hdfs://{nodes['nn0']}", {"dfs.replication": 1}
        if name_nodes > 1:
            url = f"hdfs://{NAME_SERVICE}"
            settings |= {
                "dfs.nameservices": NAME_SERVICE,
                f"dfs.ha.namenodes.{NAME_SERVICE}": ",".join(nodes),
                f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": (
                    "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
                ),
                **{f"dfs.namenode.rpc-address.{NAME_SERVICE}.{node}": address for node, address in nodes.items()},
            }
        conf_dir = folder / "conf"
        conf_dir.mkdir()
        write_settings(conf_dir / "core-site.xml", {"fs.defaultFS": url} | security)
        write_settings(conf_dir / "hdfs-site.xml", settings | security)
        yield Hdfs(url, f"http://127.0.0.1:{ports[-1][1]}/webhdfs/v1", conf_dir, int(ports[-1][0]))
