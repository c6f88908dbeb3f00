"""What goes over the wire to an object store, and what happens when that fails."""

import hashlib
import io
import itertools
import json
import re
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from http_proxy import Reply
from lakes import parquet

ROWS = 20_000
IDS = [hashlib.md5(str(number).encode()).hexdigest() for number in range(ROWS)]
NOTES = [hashlib.sha512(key.encode()).hexdigest() for key in IDS]
SMALL_PAGES = {"use_dictionary": False, "data_page_size": 16 << 10, "write_batch_size": 64, "write_page_index": True}


def reads(proxy):
    """Of the table's files."""
    return [seen for seen in proxy.exchanges if seen.method == "GET" and re.match("/lake/[^/?]+/t/", seen.path)]


def test_only_the_key_column_of_the_batchs_partition_is_read(s3):
    content = parquet(SMALL_PAGES, id=IDS, note=NOTES)
    for day in range(3):
        s3.put(f"t/day={day}/a.parquet", content)
    with s3.proxied() as proxy:
        report = s3.run(
            "merge", s3.batch(id=[IDS[5], "8"], day=["1"] * 2, note=["", ""]), "--key", "id,day", "--keep", "first"
        )
    key_bytes = pq.read_metadata(io.BytesIO(content)).row_group(0).column(0).total_compressed_size
    assert (report["inserted"], report["requests"]) == (1, len(proxy.exchanges))
    assert key_bytes < report["bytes_read"] == sum(seen.bytes_returned for seen in reads(proxy)) < key_bytes * 1.2
    assert len(reads(proxy)) <= 5
    assert not any(f"day={day}" in unquote(seen.path) for seen in proxy.exchanges for day in (0, 2))


def test_comparing_one_row_reads_only_its_pages(s3):
    content = parquet(SMALL_PAGES, id=range(ROWS), note=NOTES)
    s3.put("t/a.parquet", content)
    report = s3.run("merge", s3.batch(id=[9999], note=[NOTES[9999]]), "--key", "id")
    assert report["unchanged"] == 1
    assert report["bytes_read"] < len(content) / 10


@pytest.mark.parametrize(
    "write", [lambda rows, file: pq.write_table(rows, file, **SMALL_PAGES), orc.write_table], ids=["parquet", "orc"]
)
def test_requests_do_not_grow_with_columns_and_pages(s3, write):
    columns, file = {f"c{column}": range(column, ROWS + column) for column in range(40)}, io.BytesIO()
    write(pa.table(columns), file)
    s3.put("t/a", file.getvalue())
    batch = s3.batch(**{name: [0, 9000] for name in columns})
    with s3.proxied() as proxy:
        assert s3.run("merge", batch, "--key", "c0")["updated"] == 2
    assert len(reads(proxy)) < 20
    assert s3.rows("c0 c39") == [(key, key if key in (0, 9000) else key + 39) for key in range(ROWS)]


def test_requests_that_do_not_depend_on_each_other_are_under_way_together(s3):
    for day in "1234":
        s3.put(f"t/day={day}/a.parquet", parquet(id=[1]))
    batch = s3.batch(id=[2] * 4, day=list("1234"))
    # Long enough for all requests of one round to begin before any ends, on a busy machine too.
    with s3.proxied(delay=0.5) as proxy:
        assert s3.run("merge", batch, "--key", "id,day", "--memory-limit", "4GiB")["inserted"] == 4
    assert proxy.round_trips < 25


def test_a_listing_has_several_pages(s3):
    for day in range(5):
        s3.put(f"t/day={day}/a.parquet", parquet(id=[1]))
    for number in range(1001):
        s3.put(f"t/_{number}", b"")
    assert s3.run("check", "--key", "id", code=1)["rows"] == 5


def test_folder_placeholders_are_no_files(s3, azure):
    for path in ("t/", "t/day=1/", "t/day=2/", "t/day=1_$folder$"):
        s3.put(path, b"")
    for path in ("t", "t/day=1"):
        azure.put(path, b"", metadata={"hdi_isfolder": "true"})
    for lake in (s3, azure):
        lake.put("t/day=1/a.parquet", parquet(id=[1, 1]))
        assert lake.run("dedupe", "--key", "id")["duplicates_removed"] == 1
        assert lake.run("check", "--key", "id")["files"] == 1


def test_failed_requests_and_lost_replies_are_tried_again(bucket):
    bucket.put("t/day=1/a.parquet", parquet(id=[1, 2], v=[0, 0]))
    tried, turns = set(), itertools.count()

    def answer(request, forward):
        """Spoils the first try of each request."""
        if (request.method, request.path) in tried:
            return forward(request)
        tried.add((request.method, request.path))
        if next(turns) % 3 == 0:
            return Reply(503)
        reply = forward(request)
        return replace(reply, body=reply.body[:1]) if reply.status == 206 else None

    with bucket.proxied(answer):
        report = bucket.run("merge", bucket.batch(id=[2, 3], day=["1", "2"], v=[1, 1]), "--key", "id")
    assert (report["updated"], report["inserted"]) == (1, 1)
    assert bucket.rows("id day v") == [(1, "1", 0), (2, "1", 1), (3, "2", 1)]
    assert len(bucket.run("history")["commits"]) == 1


def test_a_file_that_is_replaced_between_two_reads_is_not_mixed(bucket):
    bucket.put("t/a.parquet", parquet(id=range(ROWS)))
    count = itertools.count()

    def answer(request, forward):
        if request.method == "GET" and request.path.endswith("/a.parquet") and next(count) == 2:
            bucket.put("t/a.parquet", parquet(id=[3, 4, 5]))
        return forward(request)

    with bucket.proxied(answer):
        process = bucket.spawn("check", "--key", "id")
        out, errors = process.communicate(timeout=300)
    assert "changed or removed" in out + errors if process.returncode == 3 else json.loads(out)["rows"] == 3


def test_a_store_that_ignores_create_if_absent_is_refused(s3):
    s3.put("t/a.parquet", parquet(id=[1, 1]))

    def answer(request, forward):
        reply = forward(request)
        return Reply(200, {"etag": '"1"'}) if request.method == "PUT" and reply.status == 412 else reply

    with s3.proxied(answer):
        assert "If-None-Match" in s3.fails(2, "dedupe", "--key", "id")
    assert s3.rows("id") == [(1,), (1,)]


def test_nothing_is_deleted_before_azure_has_finished_its_copy(azure):
    azure.put("t/a.parquet", parquet(id=[1, 1]))
    states = {}

    def answer(request, forward):
        reply = forward(request)
        if "x-ms-copy-source" in request.headers:
            states[request.path] = iter(["pending", "failed"])
        elif request.path in states:
            reply.headers["x-ms-copy-status"] = next(states[request.path], "failed")
        return reply

    with azure.proxied(answer):
        assert "gave up the copy" in azure.fails(4, "dedupe", "--key", "id")
    assert azure.rows("id") == [(1,), (1,)]


def test_attributes_and_checks_cost_two_looks_for_a_file_and_one_request_for_a_folder(s3):
    s3.put("t/a.parquet", parquet(id=[1, 2], v=[0, 0]))
    with s3.proxied() as proxy:
        s3.run("merge", s3.batch(id=[1], v=[1]), "--key", "id")

    def methods(name):
        return sorted(seen.method for seen in proxy.exchanges if name in seen.path and seen.method != "GET")

    # For its attributes, before it is copied, and before it is deleted.
    assert methods("/t/a.parquet") == ["DELETE", "HEAD", "HEAD", "HEAD"]
    assert methods("/old-") == ["HEAD", "PUT"]
    assert methods("/t/.keepone-probe") == ["DELETE"]
    assert not any("tagging" in seen.path or seen.path.endswith("?delete") for seen in proxy.exchanges)


def test_each_object_and_part_has_a_checksum_unless_that_is_turned_off(s3):
    checksums = []

    def answer(request, forward):
        if request.method == "PUT" and "x-amz-copy-source" not in request.headers:
            checksums.append("x-amz-checksum-sha256" in request.headers)
        return forward(request)

    with s3.proxied(answer):
        s3.run("merge", s3.batch(id=[1]), "--key", "id")
        assert set(checksums) == {True}
        checksums.clear()
        s3.run("merge", s3.batch(id=[2]), "--key", "id", "--storage-option", "aws_checksum_algorithm=none")
        assert set(checksums) == {False}
    assert s3.rows("id") == [(1,), (2,)]
