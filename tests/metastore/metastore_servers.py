"""Real Hive metastores on loopback, each with a database in memory."""

import os
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyspark

import certificates
import hive_jars
import kerberos_server
import maven
from hdfs_server import JAVA, write_settings
from server_process import free_port, is_listening, running

# The JVM needs it for non-ASCII file names.
ENVIRONMENT = os.environ | {"LC_ALL": "C.UTF-8"}


@dataclass(frozen=True)
class Server:
    version: int
    port: int
    spark_settings: dict = field(default_factory=dict)  # with which Spark's client can talk to it
    # By SASL's protection, or `none`, and `tcp` or `tls`. The plain port serves the same tables.
    secure_ports: dict = field(default_factory=dict)


def configure(folder, more):
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "hive.metastore.warehouse.dir": (folder / "managed").as_uri(),
        "hive.metastore.schema.verification": "false",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.partition.name.whitelist.pattern": "(?s)[^§]*",
    }
    write_settings(folder / "hive-site.xml", settings | more)


@contextmanager
def hive_2(folder):
    """Hive 2.3, from pyspark's jars."""
    configure(folder, {})
    jars, source = Path(pyspark.__file__).with_name("jars") / "*", Path(__file__).with_name("LoopbackMetastore.java")
    server, ready = Server(2, free_port()), folder / "ready"
    command = [*JAVA, "-cp", f"{folder}:{jars}", source, str(server.port), ready]
    with running(command, folder, ready.exists, ENVIRONMENT):
        yield server


@contextmanager
def hive_3(folder, settings=None, java=(), secure_ports=None):
    """Hive 3.1, from Maven. Spark talks to it with its own client, as it does in the field."""
    jars = maven.classpath(
        "hive-3",
        "org.apache.hive:hive-standalone-metastore:3.1.3",
        "org.apache.hadoop:hadoop-client:3.4.1",
        exclude=["jdk.tools:jdk.tools", "org.apache.hadoop:hadoop-hdfs", "org.apache.logging.log4j:*"],
    )
    # The usual ones are classes of Hive's engine.
    standalone = {
        "metastore.expression.proxy": "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
        "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
    }
    configure(folder, standalone | (settings or {}))
    server, ready = Server(3, free_port(), secure_ports=secure_ports or {}), folder / "ready"
    ports = {("none", "tcp"): server.port} | server.secure_ports
    listeners = [f"{port}:{protection}:{transport}" for (protection, transport), port in ports.items()]
    source = Path(__file__).with_name("LoopbackMetastore3.java")
    command = [*JAVA, *java, "-cp", f"{folder}:{jars}", source, ready, *listeners]
    with running(command, folder, ready.exists, ENVIRONMENT):
        yield server


def secure(folder, kdc, keys, hadoop_settings):
    """Gives a server its keytab and its certificate. Returns its own settings."""
    write_settings(folder / "core-site.xml", {"hadoop.security.authentication": "kerberos"} | hadoop_settings)
    return {
        "hive.metastore.sasl.enabled": "true",
        "hive.metastore.kerberos.principal": kerberos_server.HIVE,
        "hive.metastore.kerberos.keytab.file": kdc.keytab(kerberos_server.HIVE),
        "hive.metastore.keystore.path": keys.keystore,
        "hive.metastore.keystore.password": certificates.PASSWORD,
    }


def configure_4(folder, more):
    settings = {
        "metastore.thrift.bind.host": "127.0.0.1",
        "hive.metastore.warehouse.external.dir": (folder / "external").as_uri(),
        # These look after transactions, whose tables are not made on demand.
        "metastore.housekeeping.threads.on": "false",
        "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
    }
    configure(folder, settings | more)


@contextmanager
def hive_4(folder):
    """Hive 4.1, from Maven, by its own launcher."""
    configure_4(folder, {})
    jars, port = hive_jars.classpath(), free_port()
    for_spark = {"spark.sql.hive.metastore.version": "4.1.0", "spark.sql.hive.metastore.jars": jars}
    command = [*JAVA, "-cp", f"{folder}:{jars}", "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(port)]
    with running(command, folder, lambda: is_listening(port), ENVIRONMENT):
        yield Server(4, port, for_spark)


@contextmanager
def secure_hive_4(folder, kdc, keys):
    """Hive 4.1, whose own launcher demands TLS and Kerberos with privacy."""
    tls = {"metastore.use.SSL": "true", "metastore.keystore.type": "pkcs12"}
    configure_4(folder, secure(folder, kdc, keys, {"hadoop.rpc.protection": "privacy"}) | tls)
    port, ready = free_port(), folder / "ready"
    server = Server(4, free_port(), secure_ports={("auth-conf", "tls"): port})
    java = [*JAVA, *kdc.java_options, "-cp", f"{folder}:{hive_jars.classpath()}"]
    command = [*java, Path(__file__).with_name("SecureMetastore4.java"), str(port), str(server.port), ready]
    with running(command, folder, lambda: ready.exists() and is_listening(port), ENVIRONMENT):
        yield server
