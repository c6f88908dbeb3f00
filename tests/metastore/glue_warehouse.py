"""Tables in Glue, set up and read back by boto3. They look like a metastore's, so the same tests serve."""

import os
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from hive_metastore.ttypes import FieldSchema, Partition, SerDeInfo, StorageDescriptor, Table

from warehouse import Warehouse

# The fields of a storage descriptor that need no conversion, in Hive's words and in Glue's.
STORAGE = {
    "location": "Location",
    "inputFormat": "InputFormat",
    "outputFormat": "OutputFormat",
    "numBuckets": "NumberOfBuckets",
    "bucketCols": "BucketColumns",
    "parameters": "Parameters",
    "storedAsSubDirectories": "StoredAsSubDirectories",
}


def given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def columns_for_glue(columns):
    return [given(Name=column.name, Type=column.type, Comment=column.comment) for column in columns]


def columns_for_hive(columns):
    return [FieldSchema(column["Name"], column["Type"], column.get("Comment")) for column in columns]


def storage_for_glue(storage):
    return given(
        Columns=columns_for_glue(storage.cols),
        SerdeInfo={
            "SerializationLibrary": storage.serdeInfo.serializationLib,
            "Parameters": storage.serdeInfo.parameters,
        },
        **{glue: getattr(storage, hive) for hive, glue in STORAGE.items()},
    )


def storage_for_hive(storage):
    serde = storage["SerdeInfo"]
    return StorageDescriptor(
        cols=columns_for_hive(storage["Columns"]),
        serdeInfo=SerDeInfo(serializationLib=serde["SerializationLibrary"], parameters=serde["Parameters"]),
        **{hive: storage.get(glue) for hive, glue in STORAGE.items()},
    )


def table_for_glue(table):
    return given(
        Name=table.tableName,
        Owner=table.owner,
        Retention=table.retention,
        TableType=table.tableType,
        Parameters=table.parameters,
        PartitionKeys=columns_for_glue(table.partitionKeys),
        StorageDescriptor=storage_for_glue(table.sd),
    )


class AsMetastore:
    """The calls of Hive's client that the tests make."""

    def __init__(self, glue):
        self.glue = glue

    def create_table(self, table):
        self.glue.create_table(DatabaseName=table.dbName, TableInput=table_for_glue(table))
        if table.sd.location and table.sd.location.startswith("file:"):
            Path(table.sd.location.removeprefix("file:")).mkdir(parents=True, exist_ok=True)

    def alter_table(self, database, _name, table):
        self.glue.update_table(DatabaseName=database, TableInput=table_for_glue(table))

    def get_table_req(self, request):
        found = self.glue.get_table(DatabaseName=request.dbName, Name=request.tblName)["Table"]
        table = Table(found["Name"], found["DatabaseName"], found["Owner"], retention=found.get("Retention"))
        table.sd, table.tableType = storage_for_hive(found["StorageDescriptor"]), found["TableType"]
        table.partitionKeys, table.parameters = columns_for_hive(found["PartitionKeys"]), found["Parameters"]
        return SimpleNamespace(table=table)

    def add_partition(self, partition):
        storage = storage_for_glue(partition.sd)
        entry = {"Values": partition.values, "StorageDescriptor": storage, "Parameters": partition.parameters}
        self.glue.create_partition(DatabaseName=partition.dbName, TableName=partition.tableName, PartitionInput=entry)
        Path(partition.sd.location.removeprefix("file:")).mkdir(parents=True, exist_ok=True)

    def entries(self, database, table):
        pages = self.glue.get_paginator("get_partitions").paginate(DatabaseName=database, TableName=table)
        return list(pages.search("Partitions"))

    def by_name(self, database, table):
        keys = [key["Name"] for key in self.glue.get_table(DatabaseName=database, Name=table)["Table"]["PartitionKeys"]]
        return {
            "/".join(f"{key}={value}" for key, value in zip(keys, entry["Values"], strict=True)): entry
            for entry in self.entries(database, table)
        }

    def get_partition_names(self, database, table, _most):
        return list(self.by_name(database, table))

    def get_partitions_by_names(self, database, table, names):
        return [
            Partition(entry["Values"], sd=storage_for_hive(entry["StorageDescriptor"]), parameters=entry["Parameters"])
            for entry in map(self.by_name(database, table).get, names)
        ]


class GlueWarehouse(Warehouse):
    """While it is entered, this process's variables lead keepone to a proxy with these `rules`."""

    def __init__(self, server, folder):
        self.server, self.version, self.folder = server, server.version, folder
        self.glue = server.client()
        self.client = AsMetastore(self.glue)
        self.exits = ExitStack()

    def __enter__(self):
        self.rules, self.env = self.exits.enter_context(self.server.guarded())
        self.exits.enter_context(mock.patch.dict(os.environ, self.env))
        return self

    def __exit__(self, *_):
        self.exits.close()

    def url(self, name):
        return f"glue://{name}"

    def entry(self, table):
        """As Glue has it."""
        return self.glue.get_table(DatabaseName="default", Name=table.name)["Table"]

    def change(self, table, storage=None, **fields):
        """Sets fields in Glue's own words."""
        shape = self.glue.meta.service_model.shape_for("TableInput")
        entry = {name: value for name, value in self.entry(table).items() if name in shape.members} | fields
        entry["StorageDescriptor"] |= storage or {}
        self.glue.update_table(DatabaseName="default", TableInput=entry)
