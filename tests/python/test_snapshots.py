"""Snapshots from Python. tests/snapshots has all the readers."""

import polars as pl

import keepone


def test_commits_are_published_and_reported(table):
    report = keepone.set(table, key="id", snapshots=["delta", "iceberg"], retain_for="2h")
    assert report.snapshot_cost == keepone.SnapshotCost(copies=False, copied_bytes=0, retained_seconds=7200)
    for note in ("old", "new"):
        keepone.merge(table, pl.DataFrame({"id": [1], "note": [note]}))

    where = keepone.describe(table).snapshots
    assert where["delta"] == report.snapshots["delta"]
    assert pl.read_delta(where["delta"], version=0).rows() == [(1, "old")]
    assert pl.scan_iceberg(where["iceberg"]).collect().rows() == [(1, "new")]
    assert not keepone.recover(table).snapshots_updated
