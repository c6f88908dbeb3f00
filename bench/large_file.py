#!/usr/bin/env python3
"""Update one row in a 1 GiB file of eight row groups on an S3 server, and count the bytes that travel.

The server is on loopback, and a proxy in front of it counts.
"""

import argparse
import io
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from timing import call

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import http_proxy
import s3_server

ROW_GROUPS, VALUE_COLUMNS, GROUP_ROWS = 8, 15, 1 << 20
CHANGED_GROUP = 3


def row_group(number: int, rows: int) -> pa.Table:
    """Ascending keys, and values that do not compress."""
    random = np.random.default_rng(number)
    values = {f"v{column}": random.random(rows) for column in range(VALUE_COLUMNS)}
    return pa.table({"id": np.arange(number * rows, (number + 1) * rows)} | values)


def write_file(file: Path, rows: int) -> None:
    with pq.ParquetWriter(file, row_group(0, 1).schema) as writer:
        for number in range(ROW_GROUPS):
            writer.write_table(row_group(number, rows))


def is_right(content: bytes, rows: int, new_row: pa.Table) -> bool:
    found = pq.ParquetFile(io.BytesIO(content))
    for number in range(ROW_GROUPS):
        expected = row_group(number, rows)
        if number == CHANGED_GROUP:
            expected = pa.concat_tables([new_row, expected.slice(1)])
        if not found.read_row_group(number).equals(expected):
            return False
    return bool(found.num_row_groups == ROW_GROUPS)


def merge(binary: str, server: Any, batch: Path) -> tuple[int, int]:
    """The bytes that came from the server, and those that went to it."""
    sent: list[int] = []

    def count(request: Any, forward: Any) -> Any:
        sent.append(len(request.body))
        return forward(request)

    with http_proxy.start(server.port, count) as proxy:
        settings = [f"{name}={value}" for name, value in replace(server, port=proxy.server_port).env.items()]
        call("env", "-i", *settings, binary, "merge", f"s3://{server.bucket}/lake/table", batch, "--key", "id")
    return sum(seen.bytes_returned for seen in proxy.exchanges), sum(sent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder for scratch files")
    parser.add_argument("--keepone", required=True, help="the binary")
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    rows = round(GROUP_ROWS * options.scale)
    # Every column but the key changes.
    new_row = row_group(ROW_GROUPS, 1).set_column(0, "id", pa.array([CHANGED_GROUP * rows]))

    with tempfile.TemporaryDirectory(dir=options.data) as scratch, s3_server.start(Path(scratch, "s3")) as server:
        file, batch, client = Path(scratch, "file"), Path(scratch, "batch.parquet"), server.client()
        write_file(file, rows)
        pq.write_table(new_row, batch)
        size = file.stat().st_size
        client.upload_file(file, server.bucket, "lake/table/part-0.parquet")
        down, up = merge(options.keepone, server, batch)
        [found] = client.list_objects_v2(Bucket=server.bucket, Prefix="lake/table/part-")["Contents"]
        if not is_right(client.get_object(Bucket=server.bucket, Key=found["Key"])["Body"].read(), rows, new_row):
            sys.exit("keepone left the wrong rows")
    print(f"the file: {size / 2**20:.0f} MiB")
    print(f"downloaded: {down / 2**20:.0f} MiB, {down / size:.1%} of it")
    print(f"uploaded: {up / 2**20:.0f} MiB, {up / size:.1%} of it")


if __name__ == "__main__":
    main()
