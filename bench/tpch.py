"""Change feeds into TPC-H's `lineitem`, a table that nobody shaped for keepone.

The table has a partition for each month of shipping, as pyarrow writes it by default. Of a batch's rows,
six in ten update three columns, three are new, and one is a delete.
"""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from answers import Digest, digest_of
from contest import Contest
from engines import connect, quoted
from generate import DIGESTS, linked_copy
from results import DUCKLAKE
from timing import call, warm
from tpch_peers import KEY, rows_in

HERE = Path(__file__).parent
SCALE_FACTOR, ROWS = 2, 12_000_000


@dataclass(frozen=True)
class Feed:
    name: str
    share: float  # of the table's rows, in each batch
    batches: int = 1  # only the last is timed, on the table as the contender itself has left it


TPCH = {
    feed.name: feed for feed in (Feed("tpch-3%", 0.03), Feed("tpch-0.1%", 0.001), Feed("tpch-tenth", 0.001, batches=10))
}


def batch_file(folder: Path, number: int) -> Path:
    return folder / f"batch.{number}.parquet"


def digest(rows: duckdb.DuckDBPyRelation) -> Digest:
    return digest_of(rows.select(f"hash(hash({', '.join(sorted(rows.columns))})) AS cells"))


def generate(feed: Feed, folder: Path, scale: float, seed: int) -> Digest:
    """Writes the table and the batches, and gives the digest of the table after them all."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    call(generator, "parquet", "-s", SCALE_FACTOR * scale, "--tables", "lineitem", "-o", folder)
    lineitem, con = folder / "lineitem.parquet", connect()
    # A row's lot is a number, whose whole part is its batch and whose fraction is its change.
    con.sql(f"""
        CREATE TABLE drawn AS
        SELECT * EXCLUDE (lot), floor(lot) AS batch,
               CASE WHEN lot >= {feed.batches} THEN '' WHEN lot % 1 < 0.6 THEN 'U' WHEN lot % 1 < 0.9 THEN 'I' ELSE 'D'
               END AS op
        FROM (SELECT *, strftime(l_shipdate, '%Y-%m') AS month,
                     hash(l_orderkey, l_linenumber, {seed}) / 2 ** 64 / {feed.share} AS lot
              FROM {quoted(lineitem)})""")
    lineitem.unlink()
    con.sql("""
        CREATE VIEW changed AS
        SELECT * REPLACE (if(op = 'U', 'X', l_returnflag) AS l_returnflag,
                          if(op = 'U', l_receiptdate + 3, l_receiptdate) AS l_receiptdate,
                          if(op = 'U', 'returned: ' || l_comment, l_comment) AS l_comment)
        FROM drawn""")

    for (month,) in con.sql("SELECT DISTINCT month FROM drawn").fetchall():
        stored = con.sql(f"SELECT * EXCLUDE (month, batch, op) FROM drawn WHERE month = '{month}' AND op <> 'I'")
        file = folder / "table" / f"month={month}" / "part-0.parquet"
        file.parent.mkdir(parents=True)
        pq.write_table(stored.order("l_orderkey, l_linenumber").to_arrow_table(), file)
    for number in range(feed.batches):
        rows = con.sql(f"SELECT * EXCLUDE (batch) FROM changed WHERE batch = {number}")
        rows.write_parquet(str(batch_file(folder, number)))
    return digest(con.sql("SELECT * EXCLUDE (batch, op) FROM changed WHERE op <> 'D'"))


def prepare(feed: Feed, data: Path, scale: float, seed: int) -> tuple[Path, Digest]:
    """A folder with `table` and the batches beside it, and what the table must hold afterwards."""
    folder = data / f"{feed.name.replace('%', '')}-{scale:g}-{seed}"
    if not (folder / DIGESTS).exists():
        shutil.rmtree(folder, ignore_errors=True)
        answer = generate(feed, folder, scale, seed)
        (folder / DIGESTS).write_text(json.dumps(answer))
    # What contenders made of the earlier batches is of their versions then.
    shutil.rmtree(folder / "aged", ignore_errors=True)
    return folder, json.loads((folder / DIGESTS).read_text())


@dataclass(frozen=True)
class FeedContest(Contest):
    feed: Feed
    answer: Digest
    batch: int  # the number of the one to merge

    def reset(self, name: str) -> None:
        """The table gets the earlier batches from the contender, once."""
        aged = self.source / "aged" / name
        if not aged.exists():
            super().reset(name)
            for earlier in range(self.batch):
                FeedContest(self.setup, self.source, self.feed, self.answer, earlier).run_once(name)
            aged.mkdir(parents=True)
            self.table.rename(aged / "table")
        shutil.rmtree(self.table.parent, ignore_errors=True)
        linked_copy(aged / "table", self.table)
        warm(aged)

    def keepone_arguments(self) -> list[object]:
        batch = batch_file(self.source, self.batch)
        return ["merge", self.table, batch, "--key", ",".join(KEY), "--delete-when", "op = 'D'"]

    def peer_command(self, name: str) -> list[object]:
        batch = batch_file(self.source, self.batch)
        if name == DUCKLAKE:
            rule = "feed" if self.feed.batches == 1 else "none"
            return [self.setup.ducklake_python, HERE / "ducklake.py", self.table, batch, ",".join(KEY), rule]
        return [sys.executable, HERE / "tpch_peers.py", name, self.table, batch]

    def is_right(self, files: list[Path]) -> bool:
        return digest(connect().sql(f"FROM {rows_in(files)}")) == self.answer
