"""A Debezium feed into the `store` table, and what remembered deletes cost a small merge."""

import json
import shutil
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from answers import cells_hash, digest_of
from changes import MEMORY_LIMIT, Bench, rows_of
from engines import connect, quoted
from generate import linked_copy
from timing import BenchError, call, timed
from workloads import STORE, data_files

FEED_FILES = 10
SMALL_BATCH = 1_000
TIMED_MERGES = 7

# Each column's type in Kafka Connect, in DuckDB and in Polars.
COLUMNS: dict[str, tuple[str, str, pl.DataType]] = {
    "id": ("string", "VARCHAR", pl.String()),
    "updated_at": ("int64", "BIGINT", pl.Int64()),
    "user_id": ("int64", "BIGINT", pl.Int64()),
    "product_id": ("int32", "INTEGER", pl.Int32()),
    "quantity": ("int32", "INTEGER", pl.Int32()),
    "amount": ("double", "DOUBLE", pl.Float64()),
    "status": ("string", "VARCHAR", pl.String()),
    "country": ("string", "VARCHAR", pl.String()),
    "referrer": ("string", "VARCHAR", pl.String()),
    "note": ("string", "VARCHAR", pl.String()),
}
SOURCE_MEMBERS = {
    "string": ["version", "connector", "name", "snapshot", "db", "sequence", "schema", "table"],
    "int64": ["ts_ms", "ts_us", "ts_ns", "txId", "lsn", "xmin"],
}


@dataclass(frozen=True)
class FeedBench(Bench):
    def check(self, name: str, files: list[Path], expected_sql: str) -> None:
        """Leaves `change_position` out, which the peers need not store."""
        con = connect()
        found = (
            f"SELECT {', '.join(COLUMNS)} FROM read_parquet([{', '.join(map(quoted, files))}], union_by_name = true)"
        )
        relations = [con.sql(sql) for sql in (found, expected_sql)]
        left, right = (digest_of(rows.select(f"{cells_hash(STORE, rows)} AS cells")) for rows in relations)
        if left != right:
            raise BenchError(f"{name} left the wrong rows in {self.table}")


def connect_schema() -> str:
    """What Debezium puts beside each record. With the source's own types named, it makes a line about 4 KB."""

    def column(name: str, kind: str) -> dict[str, object]:
        logical = {"name": "io.debezium.time.MicroTimestamp", "version": 1} if name == "updated_at" else {}
        origin = {"parameters": {"__debezium.source.column.type": COLUMNS[name][1]}}
        return {"type": kind, "optional": name == "referrer", **logical, **origin, "field": name}

    def struct(field: str, name: str, fields: list[dict[str, object]]) -> dict[str, object]:
        return {"type": "struct", "fields": fields, "optional": True, "name": name, "field": field}

    row = [column(name, kind) for name, (kind, _, _) in COLUMNS.items()]
    source: list[dict[str, object]] = [
        {"type": kind, "optional": True, "field": name} for kind, names in SOURCE_MEMBERS.items() for name in names
    ]
    members = [
        struct("before", "shop.public.store.Value", row),
        struct("after", "shop.public.store.Value", row),
        struct("source", "io.debezium.connector.postgresql.Source", source),
        {"type": "string", "optional": False, "field": "op"},
        {"type": "int64", "optional": True, "field": "ts_ms"},
    ]
    envelope = {"type": "struct", "fields": members, "optional": False, "name": "shop.public.store.Envelope"}
    return json.dumps(envelope, separators=(",", ":"))


def changes_sql(stored: str) -> str:
    """As many changes as a tenth of the table has rows: half inserts, and of the rest nine updates to one delete."""
    picked = f"FROM {stored} WHERE hash(id) % 20 = 0"
    newer = "updated_at + INTERVAL 1 HOUR AS updated_at, amount + 1 AS amount, 'again ' || note AS note"
    both = f"""SELECT * REPLACE ({newer}), if(hash(id) % 200 = 0, 'd', 'u') AS op {picked}
               UNION ALL SELECT * REPLACE (md5(id) AS id), 'c' AS op {picked}"""
    return f"SELECT *, 30000000 + 200 * row_number() OVER (ORDER BY hash(id, op)) AS lsn FROM ({both})"


def write_feed(changes: Path, folder: Path, has_schema: bool) -> None:
    """Without tombstones, which Polars cannot read."""
    row = ", ".join(f"{name}: {'epoch_us(updated_at)' if name == 'updated_at' else name}" for name in COLUMNS)
    zeros = {name: "''" if kind == "string" else "0" for name, (kind, _, _) in COLUMNS.items()}
    key_only = ", ".join(f"{name}: {value}" for name, value in (zeros | {"id": "id", "referrer": "NULL"}).items())
    payload = f"""to_json({{
        'before': if(op = 'd', to_json({{{key_only}}}), NULL), 'after': if(op = 'd', NULL, to_json({{{row}}})),
        'source': {{version: '3.2.0.Final', connector: 'postgresql', name: 'shop', ts_ms: 1798500838366,
            snapshot: 'false', db: 'shop', sequence: '["' || lsn - 56 || '","' || lsn || '"]',
            ts_us: 1798500838366252, ts_ns: 1798500838366252000, 'schema': 'public', 'table': 'store',
            txId: lsn // 200, lsn: lsn, xmin: NULL}},
        'op': op, ts_ms: 1798500838793}})::VARCHAR"""
    line = f"""'{{"schema":{connect_schema()},"payload":' || {payload} || '}}'""" if has_schema else payload
    folder.mkdir()
    for file in range(FEED_FILES):
        lines = f"""SELECT {line}
                    FROM (SELECT *, ntile({FEED_FILES}) OVER (ORDER BY lsn) AS file FROM {rows_of(changes)})
                    WHERE file = {file + 1}"""
        options = "FORMAT csv, HEADER false, QUOTE '', DELIMITER '\x01'"
        connect().sql(f"COPY ({lines}) TO {quoted(folder / f'{file}.json')} ({options})")


def with_duckdb(bench: Bench, feed: Path, has_schema: bool) -> None:
    """Names the members that it needs, keeps each key's last change, and writes the table afresh."""
    row = f"STRUCT({', '.join(f'{name} {kind}' for name, (_, kind, _) in COLUMNS.items())})"
    members = {"before": "STRUCT(id VARCHAR)", "after": row, "source": "STRUCT(lsn BIGINT)", "op": "VARCHAR"}
    if has_schema:
        members = {"payload": f"STRUCT({', '.join(f'{name} {kind}' for name, kind in members.items())})"}
    records = f"read_json({quoted(feed / '*.json')}, format = 'newline_delimited', columns = {members!r})"
    bench.replace_with_duckdb(f"""
        WITH records AS (SELECT {"payload.*" if has_schema else "*"} FROM {records}),
        latest AS MATERIALIZED (
            SELECT DISTINCT ON (id) coalesce(after.id, before.id) AS id, op, after
            FROM records ORDER BY source.lsn DESC)
        SELECT t.* FROM {rows_of(bench.table)} t ANTI JOIN latest USING (id)
        UNION ALL BY NAME
        SELECT * REPLACE (make_timestamp(updated_at) AS updated_at)
        FROM (SELECT after.* FROM latest WHERE op <> 'd')""")


def with_polars(bench: Bench, feed: Path, has_schema: bool) -> None:
    members: dict[str, pl.DataType] = {
        "before": pl.Struct({"id": pl.String}),
        "after": pl.Struct({name: kind for name, (_, _, kind) in COLUMNS.items()}),
        "source": pl.Struct({"lsn": pl.Int64}),
        "op": pl.String(),
    }
    records = pl.scan_ndjson(feed / "*.json", schema={"payload": pl.Struct(members)} if has_schema else members)
    key = pl.coalesce(pl.col("after").struct["id"], pl.col("before").struct["id"])
    latest = (
        (records.unnest("payload") if has_schema else records)
        .select("op", "after", id=key, lsn=pl.col("source").struct["lsn"])
        .sort("lsn")
        .unique("id", keep="last")
        .collect(engine="streaming")
        .lazy()
    )
    rows = latest.filter(pl.col("op") != "d").select("after").unnest("after")
    stored = pl.scan_parquet(data_files(bench.table)).join(latest.select("id"), on="id", how="anti")
    bench.replace_with_polars(pl.concat([stored, rows.cast({"updated_at": pl.Datetime("us")})]))


def debezium(plain: Bench) -> dict[str, float]:
    bench = FeedBench(plain.binary, plain.source, plain.scratch, plain.runs)
    changes = bench.save("changes.parquet", changes_sql(bench.stored))
    expected = f"""FROM {bench.stored} t ANTI JOIN {rows_of(changes)} c USING (id)
                   UNION ALL SELECT * EXCLUDE (op, lsn) FROM {rows_of(changes)} WHERE op <> 'd'"""
    figures: dict[str, float] = {"Records": pl.scan_parquet(changes).select(pl.len()).collect().item()}
    for kind, has_schema in [("With schema", True), ("Without schema", False)]:
        feed = bench.scratch / "feed"
        write_feed(changes, feed, has_schema)
        figures[f"{kind}: feed, MiB"] = sum(file.stat().st_size for file in feed.iterdir()) / 2**20
        figures |= bench.keepone(f"{kind}: keepone", expected, "merge", feed, "--key", "id", "--feed", "debezium")
        figures |= bench.peer(f"{kind}: duckdb", expected, partial(with_duckdb, bench, feed, has_schema))
        figures |= bench.peer(f"{kind}: polars", expected, partial(with_polars, bench, feed, has_schema))
        shutil.rmtree(feed)
    return figures


def remembered_deletes(bench: Bench) -> dict[str, float]:
    """Merges of new keys into two copies of the table. One remembers as many deletes as it has rows."""
    rule = ["--key", "id", "--latest-by", "updated_at", "--delete-when", "op = 'D'", "--remember-deletes", "30d"]
    rule += ["--memory-limit", MEMORY_LIMIT]
    plain, remembering = (bench.scratch / name / "table" for name in ("plain", "remembering"))
    for table in (plain, remembering):
        linked_copy(bench.source / "table", table)
    deletes = bench.save("deletes.parquet", f"SELECT md5(id) AS id, updated_at, 'D' AS op FROM {bench.stored}")
    count = json.loads(call(bench.binary, "merge", remembering, deletes, *rule, "--json"))["batch_rows"]

    turns = []
    for turn in range(TIMED_MERGES):
        # The first row is of a deleted key, and no newer than its delete.
        new_key = f"if(row_number() OVER () = 1, md5(id), '{turn}-' || id)"
        rows = f"SELECT * REPLACE ({new_key} AS id), 'I' AS op FROM (FROM {bench.stored} LIMIT {SMALL_BATCH})"
        batch = bench.save("batch.parquet", rows)
        runs = [timed(bench.binary, "merge", table, batch, *rule, "--json") for table in (plain, remembering)]
        if json.loads(runs[1].output)["inserted"] != SMALL_BATCH - 1:
            raise BenchError(f"keepone left the wrong rows in {remembering}")
        turns.append(runs)
    without, beside = ([run.seconds for run in runs] for runs in zip(*turns, strict=True))
    return {
        f"A merge of {SMALL_BATCH:,} rows, ms": statistics.median(without) * 1000,
        f"The same with {count:,} remembered deletes, ms": statistics.median(beside) * 1000,
        "The same, peak MiB": max(runs[1].peak_mib for runs in turns),
    }


FEEDS = {"debezium": debezium, "remembered-deletes": remembered_deletes}
