"""A certificate authority, and a server's certificate from it, in the files that Java and Hive use."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

PASSWORD = "dummy-password"
NEW_KEY = "-newkey rsa:2048 -nodes -days 30"


@dataclass(frozen=True)
class Certificates:
    folder: Path

    @property
    def keystore(self):
        """The server's key, for the name localhost alone."""
        return self.folder / "server.p12"

    def truststore(self, kind):
        """The authority's certificate, as `pem`, `jks` or `pkcs12`."""
        return self.folder / f"authority.{kind}"


def make(folder):
    commands = [
        f"openssl req -x509 {NEW_KEY} -subj /CN=authority -keyout authority.key -out authority.pem",
        f"openssl req -x509 {NEW_KEY} -subj /CN=localhost -keyout server.key -out server.pem"
        " -CA authority.pem -CAkey authority.key"
        " -addext basicConstraints=CA:false -addext subjectAltName=DNS:localhost",
        f"openssl pkcs12 -export -inkey server.key -in server.pem -out server.p12 -passout pass:{PASSWORD}",
        *(
            f"keytool -importcert -noprompt -file authority.pem -keystore authority.{kind} -storetype {kind}"
            f" -storepass {PASSWORD}"
            for kind in ("jks", "pkcs12")
        ),
    ]
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return Certificates(folder)
