"""Tables set up and read back without keepone: by Hive's generated client, and pyarrow."""

import re
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from hive_metastore import ThriftHiveMetastore
from hive_metastore.ttypes import (
    CreateTableRequest,
    FieldSchema,
    GetTableRequest,
    Partition,
    SerDeInfo,
    StorageDescriptor,
    Table,
)
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

from binary import keepone

IO = "org.apache.hadoop.hive.ql.io"
PARQUET = (f"{IO}.parquet.serde.ParquetHiveSerDe", f"{IO}.parquet.MapredParquetInputFormat")
TEXT = ("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", "org.apache.hadoop.mapred.TextInputFormat")
NULL = "__HIVE_DEFAULT_PARTITION__"


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def data_files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name[0] not in "._")


def folder_of(definition):
    return Path(definition.sd.location.removeprefix("file:"))


def fields(definitions):
    return [FieldSchema(*definition.split(" ", 1)) for definition in re.split(", ", definitions) if definition]


class Warehouse:
    def __init__(self, server, folder):
        self.port, self.version, self.folder = server.port, server.version, folder
        self.transport = TBufferedTransport(TSocket("127.0.0.1", self.port))
        self.client = ThriftHiveMetastore.Client(TBinaryProtocol(self.transport))

    def __enter__(self):
        self.transport.open()
        return self

    def __exit__(self, *_):
        self.transport.close()

    def create(self, columns, partitions="", stored=PARQUET, serde=None, parameters=None, kind="EXTERNAL_TABLE", **sd):
        name = f"t{uuid.uuid4().hex[:12]}"
        location = f"file:{self.folder / name}" if kind == "EXTERNAL_TABLE" else None
        storage = StorageDescriptor(
            cols=fields(columns),
            inputFormat=stored[1],
            serdeInfo=SerDeInfo(serializationLib=stored[0], parameters=serde or {}),
            **{"location": location, "numBuckets": -1, "parameters": {}} | sd,
        )
        parameters = ({"EXTERNAL": "TRUE"} if kind == "EXTERNAL_TABLE" else {}) | (parameters or {})
        table = Table(name, "default", "ada", sd=storage, partitionKeys=fields(partitions), tableType=kind)
        table.parameters = parameters
        if table.parameters.get("transactional") and self.version == 4:
            self.client.create_table_req(CreateTableRequest(table, processorCapabilities=["HIVEFULLACIDWRITE"]))
        else:
            self.client.create_table(table)
        return HiveTable(self, name)

    def url(self, name):
        return f"hive://127.0.0.1:{self.port}/{name}"

    def batch(self, **columns):
        return put(self.folder / f"batch-{uuid.uuid4().hex[:8]}.parquet", **columns)


class HiveTable:
    def __init__(self, warehouse, name):
        self.warehouse, self.client, self.name = warehouse, warehouse.client, name
        self.url, self.folder = warehouse.url(f"default.{name}"), warehouse.folder / name

    def url_at(self, port):
        return f"hive://127.0.0.1:{port}/default.{self.name}"

    def entry(self):
        return self.client.get_table_req(GetTableRequest("default", self.name)).table

    def alter(self, entry):
        self.client.alter_table("default", self.name, entry)

    def partitions(self):
        """By their values, joined with /."""
        found = self.client.get_partitions_by_names("default", self.name, self.names()) if self.names() else []
        return {"/".join(partition.values): partition for partition in found}

    def names(self):
        return sorted(self.client.get_partition_names("default", self.name, -1))

    def register(self, values, folder=None, parameters=None, change=lambda storage: None, **columns):
        """Adds a partition, with a Parquet file if there are `columns`, and gives its folder."""
        folder = folder or self.folder.joinpath(*(f"{name}={value}" for name, value in values.items()))
        if columns:
            put(folder / "000000_0", **columns)
        storage = self.entry().sd
        storage.location = f"file:{folder}"
        change(storage)
        partition = Partition(list(values.values()), "default", self.name, sd=storage, parameters=parameters or {})
        self.client.add_partition(partition)
        return folder

    def rows(self):
        """What an engine sees of a Parquet table: data columns, then partition values as text."""
        entry, rows = self.entry(), []
        places = [(p, p.values) for p in self.partitions().values()] if entry.partitionKeys else [(entry, [])]
        for place, values in places:
            for file in data_files(folder_of(place)):
                for row in pq.ParquetFile(file).read().to_pylist():
                    row = {name.lower(): value for name, value in row.items()}
                    rows.append((*(row.get(column.name) for column in place.sd.cols), *values))
        return sorted(rows, key=repr)

    def merge(self, *options, code=0, **columns):
        return keepone("merge", self.url, self.warehouse.batch(**columns), *options, code=code)

    def refused(self, verb, *arguments):
        """The message of a command that must be refused, and leave every file as it was."""
        before = {path: path.read_bytes() for path in data_files(self.warehouse.folder)}
        message = keepone(verb, self.url, *arguments, code=2)
        assert {path: path.read_bytes() for path in data_files(self.warehouse.folder)} == before
        return message
