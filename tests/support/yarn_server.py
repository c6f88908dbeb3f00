"""A real YARN with one node on loopback, from Hadoop's minicluster."""

import glob
import os
import subprocess
import time
from pathlib import Path

import hdfs_server
import maven
from server_process import START_SECONDS, running

JAVA_HOME = Path(os.environ.get("JAVA_HOME") or Path("/usr/bin/java").resolve().parents[1])


def start(folder, conf_dir):
    """Leaves a yarn-site.xml for clients in `conf_dir`."""
    site, source = conf_dir / "yarn-site.xml", Path(__file__).with_name("LoopbackYarn.java")
    more = maven.classpath("yarn", "org.bouncycastle:bcpkix-jdk18on:1.82", "ch.qos.reload4j:reload4j:1.2.25")
    java = [*hdfs_server.JAVA, "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    classes = folder / "classes"
    classpath = f"{conf_dir}:{classes}:{hdfs_server.classpath()}:{more}"
    # YARN loads a class of that file by its name, so it must be on the class path.
    subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", classes, source], check=True)
    command = [*java, "-cp", classpath, "LoopbackYarn", site]
    return running(command, folder, site.exists)


def find(folder, pattern):
    """At any depth. Unlike `Path.glob`, it passes over the folders that YARN removes meanwhile."""
    return [folder / path for path in glob.glob(f"**/{pattern}", root_dir=folder, recursive=True)]


def wait_until_idle(folder):
    """Containers are processes of their own, which would outlive a server that is stopped before them."""
    deadline = time.monotonic() + START_SECONDS
    while find(folder, "appcache/application_*"):
        assert time.monotonic() < deadline, "an application is still running"
        time.sleep(0.5)
