"""A real KDC on loopback, from Debian's krb5-kdc. It has its own settings, and looks nothing up in DNS."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from server_process import free_port, is_listening, running

REALM = "KEEPONE.TEST"
USER, HIVE, HDFS = f"ada@{REALM}", f"hive/localhost@{REALM}", f"hdfs/localhost@{REALM}"

CLIENT_SETTINGS = """[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
{realm} = {{
  kdc = 127.0.0.1:{port}
}}
"""
SERVER_SETTINGS = """[realms]
{realm} = {{
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
[logging]
kdc = STDERR
"""


@dataclass(frozen=True)
class Kdc:
    folder: Path

    @property
    def env(self):
        """With these set, a client has no ticket and no keytab, and knows only this realm."""
        return {
            "KRB5_CONFIG": str(self.folder / "krb5.conf"),
            "KRB5CCNAME": f"FILE:{self.folder}/no-tickets",
            "KRB5_CLIENT_KTNAME": f"FILE:{self.folder}/no-keytab",
        }

    @property
    def java_options(self):
        return [f"-Djava.security.krb5.conf={self.folder / 'krb5.conf'}"]

    @property
    def admin_env(self):
        more = {"KRB5_KDC_PROFILE": str(self.folder / "kdc.conf"), "PATH": f"{os.environ['PATH']}:/usr/sbin"}
        return os.environ | self.env | more

    def run(self, *command):
        subprocess.run(command, env=self.admin_env, check=True, stdout=subprocess.DEVNULL)

    def keytab(self, principal):
        return self.folder / f"{principal.split('@')[0].split('/')[0]}.keytab"

    def add(self, principal):
        self.run("kadmin.local", "-r", REALM, "addprinc", "-randkey", principal)
        self.run("kadmin.local", "-r", REALM, "ktadd", "-k", self.keytab(principal), principal)

    def ticket(self, cache, lifetime="2h"):
        """The environment of a user who has run kinit."""
        self.run("kinit", "-k", "-t", self.keytab(USER), "-l", lifetime, "-c", f"FILE:{cache}", USER)
        return self.env | {"KRB5CCNAME": f"FILE:{cache}"}


@contextmanager
def start(folder):
    kdc, port = Kdc(folder), free_port()
    (folder / "krb5.conf").write_text(CLIENT_SETTINGS.format(realm=REALM, port=port))
    (folder / "kdc.conf").write_text(SERVER_SETTINGS.format(realm=REALM, port=port, folder=folder))
    kdc.run("kdb5_util", "-r", REALM, "-P", "dummy-master-key", "create", "-s")
    for principal in (USER, HIVE, HDFS):
        kdc.add(principal)
    with running(["krb5kdc", "-n", "-r", REALM], folder, lambda: is_listening(port), kdc.admin_env):
        yield kdc
