"""hive-site.xml, as administrators write it."""

import pytest

from binary import keepone
from hdfs_server import write_settings
from server_process import free_port


@pytest.fixture
def server(hive_2):
    return hive_2


def entry(name, value):
    return f"<property><name>{name}</name><value>{value}</value></property>"


URIS = entry("hive.metastore.uris", "thrift://127.0.0.1:PORT")
INCLUDE = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="{}">{}</xi:include>'
SITES = {
    "the name of Hive 3": entry("metastore.thrift.uris", "thrift://127.0.0.1:PORT"),
    "spaces": entry(" hive.metastore.uris\n", "\n  thrift://127.0.0.1:DEAD/ ,\r\n  thrift://localhost:PORT,\n"),
    "a comment, and a later value": f"{URIS.replace('PORT', 'DEAD')}{URIS}<!-- é {URIS.replace('PORT', 'DEAD')} -->",
    "variables": entry("hive.metastore.uris", "thrift://${host}:${env.METASTORE_PORT}") + entry("host", "127.0.0.1"),
    "includes": INCLUDE.format("more.xml", "") + INCLUDE.format("absent.xml", "<xi:fallback/>"),
    "a principal that is not in use": URIS + entry("hive.metastore.kerberos.principal", "hive/_HOST@EXAMPLE.COM"),
}


@pytest.mark.parametrize("name", SITES)
def test_the_servers_are_found(orders, warehouse, tmp_path, name):
    for file, body in [("hive-site.xml", SITES[name]), ("more.xml", URIS)]:
        body = body.replace(":PORT", f":{warehouse.port}").replace(":DEAD", f":{free_port()}")
        head = '<?xml version="1.0"?>\n<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>\n'
        (tmp_path / file).write_text(f"{head}<configuration>{body}</configuration>", "utf-8-sig")
    env = {"HIVE_CONF_DIR": str(tmp_path), "METASTORE_PORT": str(warehouse.port)}
    assert keepone("check", f"hive:///default.{orders.name}", "--key", "id", env=env)["rows"] == 3


@pytest.mark.parametrize("variable", ["HIVE_HOME", "SPARK_CONF_DIR", "SPARK_HOME", "HADOOP_CONF_DIR"])
def test_the_file_is_found_where_its_programs_keep_it(orders, warehouse, tmp_path, variable):
    (tmp_path / "conf").mkdir()
    write_settings(tmp_path / "conf/hive-site.xml", {"hive.metastore.uris": f"thrift://127.0.0.1:{warehouse.port}"})
    folder = tmp_path if variable.endswith("HOME") else tmp_path / "conf"
    keepone("history", f"hive:///{orders.name}", env={variable: str(folder)})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "has no hive.metastore.uris"),
        ("<property>", "cannot read"),
        (INCLUDE.format("hive-site.xml", ""), "includes itself"),
        (entry("hive.metastore.uris", "${hive.metastore.uris}"), "thrift://HOST:PORT"),
        (entry("hive.metastore.uris", "http://127.0.0.1:PORT"), "thrift://HOST:PORT"),
        (URIS + entry("hive.metastore.sasl.enabled", "yes"), "true or false"),
        (URIS + entry("hive.metastore.client.transport.mode", "http"), "transport.mode=http"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(tmp_path, body, words):
    (tmp_path / "hive-site.xml").write_text(f"<configuration>{body.replace('PORT', str(free_port()))}</configuration>")
    assert words in keepone("history", "hive:///sales.orders", env={"HIVE_CONF_DIR": str(tmp_path)}, code=2)


def test_another_catalog_is_refused_unless_it_is_overridden(orders, tmp_path):
    write_settings(tmp_path / "hive-site.xml", {"metastore.catalog.default": "spark"})
    env = {"HIVE_CONF_DIR": str(tmp_path)}
    advice = keepone("history", orders.url, env=env, code=2).split()[-2:]
    keepone("history", orders.url, *advice, env=env)
