"""The printed HiveQL on Tez as clusters run it: in containers of YARN, apart from Hive and from each other."""

import pytest

import hive_jars
import yarn_server
from hive_engine import JAVA_OPTIONS, hive_session
from tez_pruning import RECIPES, check_that_only_the_days_of_the_batch_are_read


@pytest.fixture(scope="module")
def hive(tmp_path_factory):
    scratch, yarn = tmp_path_factory.mktemp("hive"), tmp_path_factory.mktemp("yarn")
    on_yarn = {
        "tez.local.mode": "false",
        "tez.local.mode.without.network": "false",
        "tez.cluster.additional.classpath.prefix": hive_jars.classpath(),
        "tez.am.launch.env": f"JAVA_HOME={yarn_server.JAVA_HOME}",
        "tez.task.launch.env": f"JAVA_HOME={yarn_server.JAVA_HOME}",
        "tez.am.launch.cmd-opts": " ".join(JAVA_OPTIONS),
        "hive.tez.java.opts": " ".join(JAVA_OPTIONS),
        # Starting a container takes longer than any task here.
        "tez.am.container.idle.release-timeout-min.millis": -1,
    }
    with (
        yarn_server.start(yarn, scratch),
        hive_session(scratch, more_settings=on_yarn) as session,
    ):
        yield session
        session.close()
        yarn_server.wait_until_idle(yarn)


@pytest.mark.parametrize("recipe", RECIPES)
def test_only_the_days_of_the_batch_are_read(hive, tmp_path, recipe):
    check_that_only_the_days_of_the_batch_are_read(hive, tmp_path, recipe)
