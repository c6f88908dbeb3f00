"""A metastore and HDFS that demand Kerberos, with a real KDC."""

import os
import re
import select
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pyarrow.parquet as pq
import pytest

import certificates
import hdfs_server
import kerberos_server
import metastore_servers
from binary import keepone
from hdfs_server import write_settings
from kerberos_server import REALM, USER
from server_process import free_port
from warehouse import Warehouse, data_files, put

pytestmark = pytest.mark.warehouses

LISTENERS = [("auth", "tcp"), ("auth-int", "tcp"), ("auth-conf", "tcp"), ("auth-conf", "tls"), ("none", "tls")]
BEFORE = [(1, "a", "1"), (2, "b", "1"), (3, "c", "2")]
AFTER = [(1, "a", "1"), (2, "b", "1"), (3, "moved", "3")]


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with kerberos_server.start(tmp_path_factory.mktemp("kdc")) as kdc:
        yield kdc


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return certificates.make(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory, kdc):
    with hdfs_server.start(tmp_path_factory.mktemp("hdfs"), kdc=kdc) as server:
        yield server


@pytest.fixture(scope="module")
def secure_hive(tmp_path_factory, kdc, keys):
    folder = tmp_path_factory.mktemp("secure-hive")
    for_hdfs = {"hadoop.rpc.protection": "privacy", "dfs.namenode.kerberos.principal": kerberos_server.HDFS}
    settings = metastore_servers.secure(folder, kdc, keys, for_hdfs)
    ports = {listener: free_port() for listener in LISTENERS}
    with metastore_servers.hive_3(folder, settings, kdc.java_options, ports) as server:
        yield server


@pytest.fixture
def warehouse(secure_hive, tmp_path):
    with Warehouse(secure_hive, tmp_path) as warehouse:
        yield warehouse


@pytest.fixture
def ticket(kdc, tmp_path):
    return kdc.ticket(tmp_path / "tickets")


@pytest.fixture
def port(secure_hive):
    return secure_hive.secure_ports["auth-conf", "tcp"]


def site(folder, *ports, **more):
    """The environment of a machine whose hive-site.xml lists these metastores."""
    settings = {
        "hive.metastore.uris": ",\n  ".join(f"thrift://localhost:{port}" for port in ports),
        "hive.metastore.sasl.enabled": "true",
        "hive.metastore.kerberos.principal": f"hive/_HOST@{REALM}",
    }
    write_settings(folder / "hive-site.xml", settings | more)
    return {"HIVE_CONF_DIR": str(folder)}


def options(**values):
    return [f"--storage-option={name}={value}" for name, value in values.items()]


def with_keytab(kdc):
    return options(kerberos_principal=USER, kerberos_keytab=kdc.keytab(USER))


def move(orders, *more, env, url=None, code=0):
    """Moves id 3 to a new partition, which empties its old one."""
    batch = orders.warehouse.batch(id=[3], note=["moved"], day=[3])
    return keepone("merge", url or f"hive:///default.{orders.name}", batch, "--key", "id", *more, env=env, code=code)


def expired_ticket(kdc, cache, first=None):
    """`first` may use the ticket while it is valid."""
    ticket = kdc.ticket(cache, "10s" if first else "2s")
    if first:
        first(ticket)
    while subprocess.run(["klist", "-s"], env=os.environ | ticket).returncode == 0:
        time.sleep(0.2)
    time.sleep(1)
    return ticket


@contextmanager
def tap(target, change=lambda to_server, chunk: chunk):
    """A port that leads to `target`, and the bytes that passed. If `change` gives None, the connection ends."""
    seen = bytearray()

    def serve(client):
        with client, socket.create_connection(("127.0.0.1", target)) as server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                chunk = source.recv(1 << 20)
                if not chunk or not (chunk := change(source is client, chunk)):
                    return
                seen.extend(chunk)
                (server if source is client else client).sendall(chunk)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], seen
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(("protection", "transport"), LISTENERS)
def test_a_merge_and_its_undo(secure_hive, orders, ticket, keys, tmp_path, protection, transport):
    settings = {
        "hive.metastore.sasl.enabled": protection != "none",
        "hive.metastore.use.SSL": transport == "tls",
        "hive.metastore.truststore.path": keys.truststore("jks"),
    }
    with tap(secure_hive.secure_ports[protection, transport]) as (port, seen):
        env = ticket | site(tmp_path, port, **settings)
        move(orders, env=env)
        assert (orders.rows(), orders.names()) == (AFTER, ["day=1", "day=3"])
        keepone("undo", f"hive:///default.{orders.name}", env=env)
        assert (orders.rows(), orders.names()) == (BEFORE, ["day=1", "day=2"])
    is_encrypted = protection == "auth-conf" or transport == "tls"
    assert (orders.name.encode() in seen) != is_encrypted


def test_hive_4_as_its_own_launcher_secures_it(kdc, keys, ticket, tmp_path):
    (tmp_path / "server").mkdir()
    with metastore_servers.secure_hive_4(tmp_path / "server", kdc, keys) as hive, Warehouse(hive, tmp_path) as house:
        table = house.create("id bigint, note string", "day int")
        table.register({"day": "2"}, id=[3], note=["c"])
        tls = {"hive.metastore.use.SSL": "true", "hive.metastore.truststore.path": keys.truststore("jks")}
        env = ticket | site(tmp_path, *hive.secure_ports.values(), **tls)
        move(table, env=env)
        assert table.rows() == AFTER[2:]
        keepone("undo", f"hive:///{table.name}", env=env)
        assert table.rows() == BEFORE[2:]


def test_calls_larger_than_the_servers_buffer(warehouse, ticket, port, tmp_path):
    table = warehouse.create("id bigint", "day int", parameters={f"note{index}": "x" * 3000 for index in range(50)})
    batch = warehouse.batch(id=[1], more=[2], day=[1])
    keepone("merge", f"hive:///{table.name}", batch, "--key", "id", "--add-columns", env=ticket | site(tmp_path, port))
    assert table.rows() == [(1, 2, "1")]
    assert table.entry().parameters["note49"] == "x" * 3000


def test_a_changed_reply_is_noticed(secure_hive, orders, ticket, tmp_path):
    def rename(to_server, chunk):
        return chunk if to_server else chunk.replace(b"day=2", b"day=7")

    with tap(secure_hive.secure_ports["auth-int", "tcp"], rename) as (port, _):
        assert "Kerberos rejects a message" in move(orders, env=ticket | site(tmp_path, port), code=4)
    assert orders.rows() == BEFORE


def test_less_protection_than_is_configured_is_refused(secure_hive, orders, ticket, tmp_path):
    write_settings(tmp_path / "core-site.xml", {"hadoop.rpc.protection": "privacy"})
    env = ticket | site(tmp_path, secure_hive.secure_ports["auth-int", "tcp"]) | {"HADOOP_CONF_DIR": str(tmp_path)}
    assert "offers only integrity" in move(orders, env=env, code=2)


def test_a_keytab_needs_no_ticket_and_leaves_none(orders, kdc, port, tmp_path):
    cache = tmp_path / "tickets"
    env = kdc.env | site(tmp_path, port) | {"KRB5CCNAME": f"FILE:{cache}"}
    assert "there is no Kerberos ticket" in move(orders, env=env, code=4)
    move(orders, *with_keytab(kdc), env=env)
    assert (orders.rows(), cache.exists()) == (AFTER, False)

    by_variables = {"KRB5_CLIENT_KTNAME": str(kdc.keytab(USER)), "KRB5CCNAME": "MEMORY:keepone"}
    keepone("undo", f"hive:///{orders.name}", env=env | by_variables)
    assert orders.rows() == BEFORE


def test_a_wrong_keytab_or_principal_is_named(orders, kdc, ticket, port, tmp_path):
    env = ticket | site(tmp_path, port)
    others = options(kerberos_principal=USER, kerberos_keytab=kdc.keytab(kerberos_server.HDFS))
    assert f"cannot get a Kerberos ticket for {USER}" in move(orders, *others, env=env, code=4)
    absent = options(kerberos_principal=USER, kerberos_keytab=tmp_path / "absent")
    assert "cannot read the keytab" in move(orders, *absent, env=env, code=2)
    assert "kerberos_principal too" in move(orders, *options(kerberos_keytab=kdc.keytab(USER)), env=env, code=2)
    for service, words in [("impala", "not found in Kerberos database"), ("hdfs", "turned the Kerberos login down")]:
        principal = options(**{"hive.metastore.kerberos.principal": f"{service}/_HOST"})
        assert words in move(orders, *principal, env=env, code=4)
    assert "does not know" in move(orders, *options(**{"hive.metastore.use.ssl": "true"}), env=env, code=2)
    assert orders.rows() == BEFORE


@pytest.mark.parametrize("was_used", [False, True])
def test_an_expired_ticket_is_named_and_changes_nothing(orders, kdc, port, tmp_path, was_used):
    env = site(tmp_path, port, port)

    def use(ticket):
        keepone("history", f"hive:///{orders.name}", env=ticket | env)

    env |= expired_ticket(kdc, tmp_path / "tickets", use if was_used else None)
    before = orders.entry(), orders.partitions(), sorted(orders.folder.rglob("*"))
    assert move(orders, env=env, code=4).count("the Kerberos ticket has expired; run kinit") == 1
    assert (orders.entry(), orders.partitions(), sorted(orders.folder.rglob("*"))) == before

    keepone("check", f"hive:///{orders.name}", "--key", "id", *with_keytab(kdc), env=env)
    kdc.ticket(tmp_path / "tickets")
    move(orders, env=env)
    assert orders.rows() == AFTER


@pytest.mark.parametrize(("method", "is_committed"), [("get_partition_names", False), ("partition_name_has", True)])
def test_a_ticket_that_expires_during_a_run(secure_hive, orders, kdc, ticket, tmp_path, method, is_committed):
    expired_ticket(kdc, tmp_path / "old-tickets")

    def expire(to_server, chunk):
        if method.encode() in chunk:
            shutil.copy(tmp_path / "old-tickets", tmp_path / "tickets")
        return chunk

    with tap(secure_hive.secure_ports["auth", "tcp"], expire) as (port, _):
        message = move(orders, env=ticket | site(tmp_path, port), code=4)
    assert ("ticket has expired" in message, "recover" in message, orders.rows()) == (True, is_committed, BEFORE)

    env = kdc.ticket(tmp_path / "tickets") | site(tmp_path, secure_hive.secure_ports["auth", "tcp"])
    assert keepone("recover", f"hive:///{orders.name}", env=env)["interrupted"] == is_committed
    assert orders.rows() == (AFTER if is_committed else BEFORE)


def test_a_server_that_demands_kerberos_is_named_with_what_to_give(orders, ticket, port):
    message = move(orders, env=ticket, url=orders.url_at(port), code=2)
    assert "demands Kerberos" in message
    option = re.search(r"--storage-option (\S+)", message)[1].replace("REALM", REALM)
    move(orders, "--storage-option", option, env=ticket, url=orders.url_at(port))
    assert orders.rows() == AFTER


def test_a_site_is_only_for_the_servers_that_it_lists(orders, kdc, port, tmp_path):
    move(orders, env=kdc.env | site(tmp_path, port), url=orders.url)
    assert orders.rows() == AFTER


@pytest.mark.parametrize("is_named", [False, True])
def test_a_dead_server_is_passed_over(orders, ticket, port, tmp_path, is_named):
    dead = free_port()
    move(orders, env=ticket | site(tmp_path, dead, port), url=orders.url_at(dead) if is_named else None)
    assert orders.rows() == AFTER


@pytest.mark.parametrize("method", ["get_table_req", "add_partitions_req", "drop_partition"])
@pytest.mark.parametrize("loses_call", [False, True], ids=["reply", "call"])
def test_a_server_that_dies_in_a_call_is_replaced(secure_hive, orders, ticket, port, tmp_path, method, loses_call):
    lost = []

    def lose(to_server, chunk):
        if to_server == loses_call and method.encode() in chunk:
            return lost.append(chunk)
        return chunk

    with tap(secure_hive.secure_ports["auth", "tcp"], lose) as (failing, _):
        move(orders, env=ticket | site(tmp_path, failing, port))
    assert (len(lost), orders.rows(), orders.names()) == (1, AFTER, ["day=1", "day=3"])


def test_all_dead_servers_are_named(ticket, tmp_path):
    ports = free_port(), free_port()
    message = keepone("history", "hive:///sales.orders", env=ticket | site(tmp_path, *ports), code=4)
    assert all(f"cannot reach the metastore at localhost:{port}" in message for port in ports)


def test_a_certificate_must_be_trusted_and_for_the_host(secure_hive, orders, keys, tmp_path):
    port = secure_hive.secure_ports["none", "tls"]
    url = f"hive://localhost:{port}/{orders.name}"

    def trusting(path):
        return options(**{"hive.metastore.truststore.path": path})

    assert "hive.metastore.use.SSL=true" in keepone("history", url, code=2)
    with_tls = options(**{"hive.metastore.use.SSL": "true"})
    assert "certificate is not accepted" in keepone("history", url, *with_tls, code=2)
    keepone("history", url, *with_tls, env={"SSL_CERT_FILE": str(keys.truststore("pem"))})
    by_address = keepone("history", orders.url_at(port), *trusting(keys.truststore("pem")), code=2)
    assert "not valid for name" in by_address

    advice = re.search("`(.*)`", keepone("history", url, *trusting(keys.truststore("pkcs12")), code=2))[1]
    subprocess.run(advice, shell=True, cwd=tmp_path, check=True, input=f"{certificates.PASSWORD}\n".encode())
    move(orders, *trusting(tmp_path / "trusted.pem"), env={}, url=url)
    assert orders.rows() == AFTER

    (tmp_path / "cut.jks").write_bytes(keys.truststore("jks").read_bytes()[:200])
    assert "it is damaged" in keepone("history", url, *trusting(tmp_path / "cut.jks"), code=2)


def test_only_kerberos_needs_the_library(orders, ticket, port, tmp_path):
    # The loader finds this one first, and stops there.
    (tmp_path / "libgssapi_krb5.so.2").touch()
    without = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert "install libgssapi-krb5-2" in move(orders, env=ticket | site(tmp_path, port) | without, code=2)
    move(orders, env=without, url=orders.url)
    assert orders.rows() == AFTER


class Lake:
    """HDFS through Hadoop's own client, as the user."""

    def __init__(self, hdfs, kdc, ticket, folder):
        self.env = {"HADOOP_CONF_DIR": str(hdfs.conf_dir)}
        self.url, self.folder, self.ticket = f"{hdfs.url}/{folder.name}", folder, ticket
        self.java = [*hdfs_server.JAVA, *kdc.java_options, "-cp", f"{hdfs.conf_dir}:{hdfs_server.classpath()}"]

    def shell(self, *arguments, program="fs.FsShell"):
        command = [*self.java, f"org.apache.hadoop.{program}", *map(str, arguments)]
        return subprocess.run(command, env=os.environ | self.ticket, check=True, stdout=subprocess.PIPE).stdout.decode()

    def rows(self):
        copy = self.folder / f"copy-{len(list(self.folder.iterdir()))}"
        self.shell("-get", f"{self.url}/orders", copy)
        return sorted(
            (*row.values(), file.parent.name.removeprefix("day="))
            for file in data_files(copy)
            for row in pq.ParquetFile(file).read().to_pylist()
        )


@pytest.fixture
def lake(hdfs, kdc, ticket, tmp_path):
    """It holds the folder `orders`."""
    put(tmp_path / "seed/orders/day=1/000000_0", id=[1, 2], note=["a", "b"])
    put(tmp_path / "seed/orders/day=2/000000_0", id=[3], note=["c"])
    lake = Lake(hdfs, kdc, ticket, tmp_path)
    lake.shell("-put", tmp_path / "seed", lake.url)
    return lake


def test_hdfs_with_each_state_of_a_ticket(lake, kdc, ticket, tmp_path):
    batch = put(tmp_path / "batch.parquet", id=[3], note=["moved"], day=[3])
    merge = ["merge", f"{lake.url}/orders", batch, "--key", "id"]
    expired = lake.env | expired_ticket(kdc, tmp_path / "old-tickets")
    assert "the Kerberos ticket has expired" in keepone(*merge, env=expired, code=4)
    assert "the Kerberos ticket has expired" in keepone(*merge, *options(kerberos_principal=USER), env=expired, code=4)
    assert "there is no Kerberos ticket" in keepone(*merge, env=lake.env | kdc.env, code=4)
    assert "HADOOP_CONF_DIR" in keepone(*merge, env=ticket, code=4)
    assert "_keepone" not in lake.shell("-ls", lake.url)

    keepone(*merge, env=lake.env | ticket)
    assert lake.rows() == AFTER
    assert set(re.findall(r" (\w+) +supergroup", lake.shell("-ls", "-R", lake.url))) == {"ada"}
    keepone("undo", f"{lake.url}/orders", *with_keytab(kdc), env=expired)
    assert lake.rows() == BEFORE


def test_hdfs_with_a_delegation_token_as_in_a_container_of_yarn(lake, kdc, tmp_path):
    lake.shell(f"file:{tmp_path}/token", program="hdfs.tools.DelegationTokenFetcher")
    env = lake.env | kdc.env | {"HADOOP_TOKEN_FILE_LOCATION": str(tmp_path / "token")}
    batch = put(tmp_path / "batch.parquet", id=[3], note=["moved"], day=[3])
    keepone("merge", f"{lake.url}/orders", batch, "--key", "id", env=env)
    assert lake.rows() == AFTER


def test_a_table_of_the_metastore_on_hdfs(lake, warehouse, kdc, port, tmp_path):
    # The test's own client reaches the metastore without Kerberos, so that acts as itself there.
    lake.shell("-chmod", "-R", "777", lake.url)
    table = warehouse.create("id bigint, note string", "day int", location=f"{lake.url}/orders")
    for day in "12":
        table.register({"day": day}, change=lambda sd, day=day: setattr(sd, "location", f"{lake.url}/orders/day={day}"))

    env = lake.env | kdc.env | site(tmp_path, port)
    move(table, *with_keytab(kdc), env=env)
    assert (lake.rows(), table.names()) == (AFTER, ["day=1", "day=3"])
    assert table.partitions()["3"].sd.location.endswith(f"/{tmp_path.name}/orders/day=3")

    keepone("undo", f"hive:///{table.name}", *with_keytab(kdc), env=env)
    assert (lake.rows(), table.names()) == (BEFORE, ["day=1", "day=2"])
