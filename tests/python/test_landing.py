"""Landing folders, rejects and windows."""

import json
import logging

import pyarrow as pa
import pytest

import keepone
from stored import rows


@pytest.fixture
def landing(tmp_path):
    folder = tmp_path / "landing"
    folder.mkdir()
    (folder / "1.csv").write_text("id,note\n1,a\n,b\n")
    return folder


def test_ingest_takes_a_file_once(table, landing, tmp_path):
    (landing / "2.txt").write_text("not a batch\n")
    keepone.set(table, key="id", rejects=tmp_path / "rejects", max_rejects="50%")
    assert keepone.ingest(table, landing).files_waiting == 2
    options = {"min_age": "0s", "pattern": ["*.csv", "*.json"]}
    report = keepone.ingest(table, landing, **options)
    assert (report.files_taken, report.batch_rows, report.rejected) == (1, 2, 1)
    assert keepone.ingest(table, landing, **options).commit is None
    assert rows(table) == [{"id": 1, "note": "a"}]


def test_a_watch_logs_its_commits_until_it_is_interrupted(table, landing, tmp_path, caplog):
    class Interrupt(logging.Handler):
        def emit(self, record):
            if record.getMessage().startswith("ingested commit=1"):
                raise KeyboardInterrupt

    caplog.set_level(logging.INFO, "keepone")
    logger, handler = logging.getLogger("keepone"), Interrupt()
    logger.addHandler(handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            keepone.ingest(table, landing, key="id", min_age="0s", watch="1h", rejects=tmp_path / "rejects")
    finally:
        logger.removeHandler(handler)
    assert rows(table) == [{"id": 1, "note": "a"}]


def test_a_frame_has_rejects_and_a_window(table, tmp_path):
    keepone.merge(table, pa.table({"id": [1, 2], "run": [1, 8]}), key="id", partition_by="run")
    frame = pa.table({"id": [1, None, 2], "run": [9, 9, 9]})
    report = keepone.merge(table, frame, key="id", window="run 1", rejects=tmp_path / "rejects")
    assert (report.inserted, report.updated, report.rejected) == (1, 1, 1)
    (file,) = (tmp_path / "rejects").iterdir()
    line = json.loads(file.read_text())
    assert (line["row"], json.loads(line["raw"])) == (2, {"id": None, "run": "9"})
