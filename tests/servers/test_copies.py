"""On S3, the server copies the parts of a large file that a run does not change."""

import hashlib
import io
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from http_proxy import Reply
from lakes import decode

BLOCKS, BLOCK_ROWS, VALUE_BYTES = 16, 1000, 4000
ROWS = BLOCKS * BLOCK_ROWS
CHANGED = 5 * BLOCK_ROWS + 7
DENIED = Reply(403, body=b"<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>")


def noise(seed):
    """64 MB that do not compress."""
    content = np.random.default_rng(seed).bytes(ROWS * VALUE_BYTES)
    values = [content[start : start + VALUE_BYTES] for start in range(0, len(content), VALUE_BYTES)]
    return pa.table({"id": range(ROWS), "v": [0] * ROWS, "noise": values})


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(rows, file, row_group_size=BLOCK_ROWS, use_dictionary=False)
    return file.getvalue()


def as_orc(rows):
    file = io.BytesIO()
    orc.write_table(rows, file, stripe_size=BLOCK_ROWS * VALUE_BYTES, batch_size=BLOCK_ROWS)
    return file.getvalue()


def update(s3):
    return "merge", s3.batch(id=[CHANGED], v=[1], noise=[b"new"]), "--key", "id"


def assert_updated(s3, before):
    [path] = s3.data_files()
    expected = before.to_pylist()
    expected[CHANGED] |= {"v": 1, "noise": b"new"}
    assert decode(s3.get(path)).equals(pa.Table.from_pylist(expected, before.schema))


def is_part_copy(request):
    return "x-amz-copy-source-range" in request.headers


@contextmanager
def parts(s3, spoil=lambda request, copies: None):
    """The requests for sent parts, and for copied ones. `spoil` may answer a copy in the server's place."""
    sent, copied = [], []

    def answer(request, forward):
        if is_part_copy(request):
            copied.append(request)
            return spoil(request, len(copied)) or forward(request)
        if "partNumber=" in request.path:
            sent.append(request)
        return forward(request)

    with s3.proxied(answer):
        yield sent, copied


@pytest.mark.parametrize("write", [as_parquet, as_orc], ids=["parquet", "orc"])
def test_most_of_a_file_never_leaves_the_server_and_undo_gives_back_its_bytes(s3, write):
    rows = noise(1)
    content = write(rows)
    s3.put("t/a", content, Tagging="team=sales")
    with parts(s3) as (sent, copied):
        report = s3.run(*update(s3))
    assert_updated(s3, rows)
    assert copied
    assert all("content-md5" in request.headers for request in sent)
    assert max(report["bytes_downloaded"], report["bytes_uploaded"]) < len(content) / 2

    s3.run("undo")
    [path] = s3.data_files()
    assert hashlib.sha256(s3.get(path)).digest() == hashlib.sha256(content).digest()
    assert s3.client.get_object_tagging(**s3.key(path))["TagSet"] == [{"Key": "team", "Value": "sales"}]


def test_a_server_that_copies_no_parts_is_sent_them(s3):
    rows = noise(1)
    s3.put("t/a", as_parquet(rows))
    with parts(s3, lambda request, copies: DENIED) as (_, copied):
        s3.run(*update(s3))
    assert len(copied) == 1
    assert_updated(s3, rows)


def test_a_copy_that_fails_later_changes_nothing(s3):
    content = as_parquet(noise(1))
    s3.put("t/a", content)
    with parts(s3, lambda request, copies: DENIED if copies == 2 else None):
        s3.fails(4, *update(s3))
    assert [s3.get(path) == content for path in s3.data_files()] == [True]


def test_an_error_in_a_reply_of_200_is_not_taken_for_a_part(s3):
    rows = noise(1)
    s3.put("t/a", as_parquet(rows))
    failed = Reply(200, body=b"<Error><Code>InternalError</Code><Message>Try again.</Message></Error>")
    with parts(s3, lambda request, copies: failed if copies == 2 else None):
        s3.run(*update(s3))
    assert_updated(s3, rows)


@pytest.mark.parametrize("before_copy", [1, 2])
def test_no_part_is_copied_from_a_file_that_was_replaced_meanwhile(s3, before_copy):
    s3.put("t/a", as_parquet(noise(1)))
    theirs = as_parquet(noise(2))

    def replace_it(request, copies):
        if copies == before_copy:
            s3.put("t/a", theirs)

    with parts(s3, replace_it):
        assert "changed or removed" in s3.fails(3, *update(s3))
    assert [s3.get(path) == theirs for path in s3.data_files()] == [True]


def test_parts_are_copied_in_a_bucket_with_a_default_retention(s3):
    s3.use_new_bucket(ObjectLockEnabledForBucket=True)
    settings = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}}
    s3.client.put_object_lock_configuration(Bucket=s3.server.bucket, ObjectLockConfiguration=settings)
    rows = noise(1)
    s3.put("t/a", as_parquet(rows))
    with parts(s3) as (_, copied):
        s3.run(*update(s3))
    assert copied
    assert_updated(s3, rows)
