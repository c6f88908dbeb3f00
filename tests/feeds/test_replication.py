"""A table follows a real PostgreSQL, however its changes are delivered."""

import json
import signal
import subprocess
import time
from itertools import pairwise
from random import Random

import pytest

import manual
import orders
from binary import command, keepone

ROUNDS = 8


def received(shop, folder):
    """The records since the last call."""
    shop.shell(manual.RECEIVE, folder)
    [file] = (folder / "landing" / "orders").iterdir()
    lines = file.read_bytes().splitlines(keepends=True)
    file.unlink()
    return lines


def feed_files(shop, folder, random, reuses_moved_keys):
    """Random traffic with an ALTER halfway, cut into files anywhere, even inside a transaction."""
    traffic = orders.Traffic(random, reuses_moved_keys)
    shop.shell(manual.CREATE_SLOT, folder)
    files = []
    for number in range(ROUNDS):
        altering = [traffic.alter()] if number == ROUNDS // 2 else []
        shop.sql("\n".join(altering + [traffic.transaction() for _ in range(12)]))
        lines = received(shop, folder)
        cuts = [0, *sorted(random.sample(range(1, len(lines)), 2)), len(lines)]
        files += [b"".join(lines[start:end]) for start, end in pairwise(cuts)]
    return files


def deliver(files, folder, random, options):
    """A few files at a time. Each run may be killed, at any point of the time that a whole one takes."""
    table, landing = folder / "lake" / "orders", folder / "delivered"
    landing.mkdir()
    keepone(
        "set", table, "--feed", "wal2json", "--partition-by", "order_date date", "--add-columns", "--widen", *options
    )
    ingest = ["ingest", table, landing, "--min-age", "0s"]
    usual_seconds, kills = None, 0
    for number, content in enumerate(files):
        (landing / f"{number:03}.json").write_bytes(content)
        if random.random() < 0.3:
            continue
        if usual_seconds is None or random.random() < 0.4:
            start = time.monotonic()
            keepone(*ingest)
            usual_seconds = time.monotonic() - start
            continue
        with subprocess.Popen(command(*ingest), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            time.sleep(random.random() * usual_seconds)
            run.kill()
            assert run.wait() in (0, -signal.SIGKILL), run.stderr.read()
            kills += run.returncode != 0
    keepone(*ingest)
    assert keepone(*ingest)["files_taken"] == 0
    assert kills
    return table


def shuffled_and_repeated(files, random):
    files = files + random.sample(files, len(files) // 3)
    return random.sample(files, len(files))


def has_key_change_without_its_large_value(files):
    records = [json.loads(line) for file in files for line in file.splitlines()]
    updates = [record for record in records if record["action"] == "U"]
    moves = [update for update in updates if update["identity"][0] != update["columns"][0]]
    return any("note" not in {column["name"] for column in move["columns"]} for move in moves)


@pytest.mark.parametrize("seed", range(3))
def test_files_shuffled_and_repeated(shop, tmp_path, seed):
    random = Random(seed)
    shop.sql(orders.CREATE)
    files = feed_files(shop, tmp_path, random, reuses_moved_keys=False)
    assert has_key_change_without_its_large_value(files)
    orders.assert_equal(shop, deliver(shuffled_and_repeated(files, random), tmp_path, random, ["--key", "id"]))


def test_keys_used_again_with_files_in_order(shop, tmp_path):
    random = Random(10)
    shop.sql(orders.CREATE)
    files = feed_files(shop, tmp_path, random, reuses_moved_keys=True)
    orders.assert_equal(shop, deliver(files + random.sample(files, 4), tmp_path, random, ["--key", "id"]))


def test_whole_old_rows_allow_any_order_and_a_partition_in_the_key(shop, tmp_path):
    random = Random(20)
    shop.sql(orders.CREATE + "ALTER TABLE orders REPLICA IDENTITY FULL;")
    files = shuffled_and_repeated(feed_files(shop, tmp_path, random, reuses_moved_keys=True), random)
    orders.assert_equal(shop, deliver(files, tmp_path, random, ["--key", "id,order_date"]))
