"""Landing folders and rejects on every store."""

import json

from lakes import parquet


def rejects(lake):
    lines = (json.loads(line) for path in lake.paths("rejects/") for line in lake.get(path).splitlines())
    return sorted((line["file"], line["row"], line["raw"]) for line in lines)


def counts(report):
    return [report[name] for name in ("files_taken", "files_waiting", "files_unreadable", "rejected")]


def test_each_finished_file_is_taken_once(lake):
    lake.put("t/a.parquet", parquet(id=[1], v=[0]))
    lake.run("set", "--key", "id", "--rejects", lake.url("rejects"))
    lake.put("in/1.csv", b"id,v\n1,1\n2,n/a\n")
    lake.put("in/deep/2.parquet", parquet(id=[3], v=[3]))
    lake.put("in/3.csv.part", b"id,v\n4,")
    lake.put("in/4.parquet", b"PAR1 cut short")
    ingest = ("ingest", lake.url("in"), "--min-age")
    assert counts(lake.run(*ingest, "1h")) == [0, 3, 0, 0]
    assert counts(lake.run(*ingest, "0s")) == [2, 0, 1, 2]
    assert rejects(lake) == [(lake.url("in/1.csv"), 3, "2,n/a"), (lake.url("in/4.parquet"), None, None)]

    again = lake.run("ingest", lake.url("in//"), "--min-age", "0s")
    assert (counts(again), again["commit"]) == ([0, 0, 1, 0], None)

    # The same size, and in the end the same bytes as at first.
    for value in (2, 1):
        lake.put("in/1.csv", b"id,v\n1,%d\n2,n/a\n" % value)
        assert lake.run(*ingest, "0s")["files_taken"] == 1
        assert lake.rows("id v") == [(1, value), (3, 3)]


def test_racing_runs_take_each_file_once(lake):
    lake.put("t/a.parquet", parquet(id=[0]))
    for number in (1, 2, 3):
        lake.put(f"in/{number}.csv", b"id\n%d\nx\n" % number)
    options = ("--key", "id", "--min-age", "0s", "--rejects", lake.url("rejects"))
    runs = [lake.spawn("ingest", lake.url("in"), *options) for _ in range(3)]
    outputs = [run.communicate(timeout=300) for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], outputs
    assert sorted(json.loads(out)["files_taken"] for out, _ in outputs) == [0, 0, 3]
    assert (lake.rows("id"), len(rejects(lake))) == ([(0,), (1,), (2,), (3,)], 3)


def test_an_object_that_is_replaced_while_it_is_read_waits(s3):
    s3.put("in/1.csv", b"id\n1\n")
    s3.put("in/2.csv", b"id\n2\n")

    def replace_it(request, forward):
        if request.method == "GET" and request.path.endswith("/2.csv"):
            s3.put("in/2.csv", b"id\n22\n")
        return forward(request)

    ingest = ("ingest", s3.url("in"), "--key", "id", "--min-age", "0s")
    with s3.proxied(replace_it):
        assert counts(s3.run(*ingest)) == [1, 1, 0, 0]
    assert counts(s3.run(*ingest)) == [1, 0, 0, 0]
    assert s3.rows("id") == [(1,), (22,)]


def test_nothing_new_costs_no_request_for_each_file(s3):
    ingest = ("ingest", s3.url("in"), "--key", "id", "--min-age", "0s")
    assert "holds nothing" in s3.run(*ingest)["warnings"][0]
    requests = []
    for files in (range(1), range(1, 40)):
        for number in files:
            s3.put(f"in/{number}.csv", b"id\n%d\n" % number)
        s3.run(*ingest)
        requests.append(s3.run(*ingest)["requests"])
    assert requests[1] <= requests[0] + 2
