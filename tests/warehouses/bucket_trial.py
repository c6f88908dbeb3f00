"""A bucketed table that an engine writes and keepone changes. The engine then says whether it is right.

It does so by writing the expected rows into a twin of the table, which must have each row in the same bucket.
"""

import gzip
import re
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from binary import keepone
from trial import fresh_name

BUCKETS = 5
# Each with its type in Hive's words, and in a batch.
COLUMNS = {
    "id": ("bigint", pa.int64()),
    "flag": ("boolean", pa.bool_()),
    "tiny": ("tinyint", pa.int8()),
    "small": ("smallint", pa.int16()),
    "amount": ("int", pa.int32()),
    "note": ("string", pa.string()),
    "code": ("varchar(8)", pa.string()),
    "born": ("date", pa.date32()),
    "price": ("decimal(9,2)", pa.decimal128(9, 2)),
    "wide": ("decimal(30,2)", pa.decimal128(30, 2)),
    "raw": ("binary", pa.binary()),
    "seen": ("timestamp", pa.string()),
    "part": ("int", pa.int32()),
}
HASHED_BY_HIVE = ["flag", "tiny", "small", "amount", "note", "code", "born"]
HASHED_BY_SPARK = [*HASHED_BY_HIVE, "price", "wide", "raw"]


@dataclass(frozen=True)
class Layout:
    columns: list
    sorted_by: list

    def clause(self):
        order = f"SORTED BY ({', '.join(self.sorted_by)})" if self.sorted_by else ""
        return f"CLUSTERED BY ({', '.join(self.columns)}) {order} INTO {BUCKETS} BUCKETS"

    def options(self, bucketing):
        order = ["--sorted-by", ",".join(self.sorted_by)] if self.sorted_by else []
        return ["--bucket-by", ",".join(self.columns), "--buckets", BUCKETS, "--bucketing", bucketing, *order]


def id_of(number):
    """Negative too, and with both halves of a bigint in use."""
    return (number - 20) * 3_000_000_019


def random_row(random, number, part):
    def text(length):
        return "".join(random.choices("abé€", k=random.randint(1, length)))

    values = {
        "flag": random.random() < 0.5,
        "tiny": random.randint(-128, 127),
        "small": random.randint(-(2**15), 2**15 - 1),
        "amount": random.randint(-(2**31), 2**31 - 1),
        "note": text(3),
        "code": text(8),
        "born": date(1970, 1, 1) + timedelta(random.randint(-9000, 9000)),
        "price": Decimal(random.randint(-99999, 99999)) / 100,
        "wide": Decimal(random.choice([0, 128, -128, -129, 10**25, -(10**25)])) / 100,
        "raw": text(3).encode(),
        "seen": f"20{random.randint(10, 12)}-06-01 10:00:0{random.randint(0, 2)}",
    }
    nulled = {name: None if random.random() < 0.15 else value for name, value in values.items()}
    return nulled | {"id": id_of(number), "part": part}


class BucketTrial:
    """`engine` has `run`, and says how to declare a table, how to find a row's file, and how to join by buckets."""

    def __init__(self, engine, folder, storage, layout):
        self.engine, self.folder, self.storage, self.layout = engine, folder, storage, layout
        self.random, self.rows = Random(1), {}
        self.name = self.create()

    def create(self):
        name = fresh_name()
        self.engine.create(name, self.folder / name, self.storage, self.layout)
        return name

    def save(self, rows, names=COLUMNS):
        folder = self.folder / fresh_name()
        folder.mkdir()
        schema = pa.schema({name: COLUMNS[name][1] for name in names})
        pq.write_table(pa.Table.from_pylist(rows, schema), folder / "rows.parquet")
        return folder

    def insert(self, table, rows):
        source = self.save(rows)
        self.engine.declare_source(source.name, source)
        values = ", ".join("CAST(seen AS timestamp)" if name == "seen" else name for name in COLUMNS)
        self.engine.run(f"INSERT INTO {table} SELECT {values} FROM {source.name}")

    def new_rows(self, numbers, parts):
        rows = [random_row(self.random, number, self.random.choice(parts)) for number in numbers]
        self.rows |= {row["id"]: row for row in rows}
        return rows

    def run_all(self, table, options=()):
        """`table` is how keepone names it. Only the first command is given `options`."""
        self.insert(self.name, self.new_rows(range(80), [1, 2]))

        batch = self.new_rows(range(50, 130), [1, 1, 2, 2, 2]) + self.new_rows([130, 7], [3])
        report = keepone("merge", table, self.save(batch), "--key", "id", *options)
        assert (report["updated"], report["inserted"]) == (31, 51)

        partial = [{"id": id_of(number), "note": f"n{number}"} for number in range(0, 130, 3)]
        for change in partial:
            self.rows[change["id"]] = self.rows[change["id"]] | change
        keepone("merge", table, self.save(partial, ["id", "note"]), "--key", "id", "--partial")

        keepone("delete", table, "--where", f"id = {id_of(7)} OR id < {id_of(5)}")
        self.rows = {id: row for id, row in self.rows.items() if id != id_of(7) and id >= id_of(5)}
        self.check()

        # The engine adds files of its own beside keepone's, with copies of some rows.
        copies = [self.rows[id_of(number)] for number in range(10, 40)]
        self.engine.refresh(self.name)
        self.insert(self.name, copies + self.new_rows(range(140, 180), [1, 2]))
        assert keepone("dedupe", table, "--key", "id")["duplicates_removed"] == 30
        assert keepone("compact", table)["files_removed"] > 0
        self.check()

    def check(self):
        engine, twin = self.engine, self.create()
        self.insert(twin, list(self.rows.values()))
        engine.refresh(self.name)
        assert self.placed_rows(twin) == self.placed_rows(self.name)
        self.check_files()
        if self.layout.columns != ["id"]:
            return

        wanted = [id_of(number) for number in (7, 20, 60, 130)]
        for id in wanted:
            assert list(engine.look_up(self.name, id)) == [str(id)] * (id in self.rows)
        pairs = engine.join_by_buckets(self.name, twin, self.layout)
        assert sorted(map(int, pairs)) == sorted(self.rows)

    def placed_rows(self, table):
        found = self.engine.run(f"SELECT {self.engine.file_name}, {', '.join(COLUMNS)} FROM {table}")
        rows = sorted((self.bucket_in(path), values) for path, values in (line.split("\t", 1) for line in found))
        assert len(rows) == len(self.rows)
        return rows

    def bucket_in(self, path):
        return int(re.fullmatch(self.engine.bucket_in_name, path.rpartition("/")[2])[1])

    def check_files(self):
        """Each bucket is one file, in order."""
        for partition in (self.folder / self.name).glob("part=*"):
            files = list(partition.glob("[!._]*"))
            buckets = [self.bucket_in(path.name) for path in files]
            assert len(set(buckets)) == len(buckets), files
            for path in files:
                rows = [self.rows[id] for id in self.ids_in(path)]
                assert rows == self.in_order(rows), path

    def ids_in(self, path):
        if self.storage == "textfile":
            text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            return [int(line.split(b"\x01")[0]) for line in text.splitlines()]
        return (orc.read_table(path) if self.storage == "orc" else pq.ParquetFile(path).read())[0].to_pylist()

    def in_order(self, rows):
        for term in reversed(self.layout.sorted_by):
            name = term.split()[0]
            rows = sorted(rows, key=lambda row: (row[name] is not None, row[name]), reverse=term.endswith("DESC"))
        return rows


def definitions(without=(), **other_types):
    types = {name: hive_type for name, (hive_type, _) in COLUMNS.items() if name not in without} | other_types
    return ", ".join(f"{name} {hive_type}" for name, hive_type in types.items())
