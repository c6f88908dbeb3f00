"""Each engine's way to read a snapshot, and what their answers have in common."""

import math
import operator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from pyiceberg import expressions
from pyiceberg.table import StaticTable
from pyspark.sql import Row, functions

from binary import keepone

ENGINES = {"delta": ("deltalake", "datafusion", "polars", "spark"), "iceberg": ("pyiceberg", "polars", "spark")}
OPERATORS = {"==": operator.eq, ">=": operator.ge, "<=": operator.le}
ICEBERG_OPERATORS = {
    "==": expressions.EqualTo,
    ">=": expressions.GreaterThanOrEqual,
    "<=": expressions.LessThanOrEqual,
}


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def publish(table, *arguments, formats="delta,iceberg"):
    """Where readers find the snapshots."""
    return keepone("set", table, "--snapshots", formats, *arguments)["snapshots"]


@dataclass(frozen=True)
class Filter:
    """A value of None asks for NULL."""

    column: str
    operator: str = "=="
    value: object = None

    def accepts(self, row):
        cell = row[self.column]
        if self.value is None or cell is None:
            return self.value is None and cell is None
        return OPERATORS[self.operator](cell, self.value)

    def on(self, column, is_null, literal=lambda value: value):
        return is_null(column) if self.value is None else OPERATORS[self.operator](column, literal(self.value))

    def for_iceberg(self):
        if self.value is None:
            return expressions.IsNull(self.column)
        value = self.value.isoformat() if isinstance(self.value, datetime) else self.value
        return ICEBERG_OPERATORS[self.operator](self.column, value)


def plain(value):
    """One spelling for what engines give in several: maps, structs, zones, bytes and NaN."""
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, list) and value and all(type(item) is tuple for item in value):
        value = dict(value)
    if (
        isinstance(value, list)
        and value
        and all(type(item) is dict and set(item) == {"key", "value"} for item in value)
    ):
        value = {item["key"]: item["value"] for item in value}
    match value:
        # Arrow gives an empty map as an empty list.
        case dict() if not value:
            return []
        case dict():
            return {name: plain(part) for name, part in sorted(value.items())}
        case list():
            return [plain(item) for item in value]
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).replace(tzinfo=None)
        case Decimal():
            return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
        case bytearray():
            return bytes(value)
        case float() if math.isnan(value):
            return "NaN"
    return value


def comparable(rows):
    return sorted((plain(row) for row in rows), key=lambda row: (row["id"], repr(row)))


class Readers:
    """`number` is Iceberg's snapshot, and Delta's version plus one. None is the newest."""

    def __init__(self, spark):
        self.spark = spark

    def read(self, form, engine, where, number=None, columns=None, test=None):
        if form == "delta":
            place, number = where["delta"], number and number - 1
        else:
            # Through the version hint, as `describe` advises.
            place = where["iceberg"].rsplit("/metadata/", 1)[0]
        return comparable(getattr(self, f"{form}_{engine}")(place, number, columns, test))

    def assert_all_read(self, where, expected, number=None, columns=None, filters=(), leave_out=()):
        for form in where:
            for engine in ENGINES[form]:
                if engine in leave_out:
                    continue
                for test in [None, *filters]:
                    if test and engine == "datafusion":
                        continue
                    wanted = [row for row in expected if not test or test.accepts(row)]
                    wanted = [{name: row[name] for name in columns or row} for row in wanted]
                    found = self.read(form, engine, where, number, columns, test)
                    assert found == comparable(wanted), f"{form} in {engine}, snapshot {number}, {test}"

    def delta_deltalake(self, place, version, columns, test):
        dataset = DeltaTable(place, version=version).to_pyarrow_dataset()
        condition = test and test.on(pc.field(test.column), pc.Expression.is_null)
        return dataset.to_table(columns=columns, filter=condition).to_pylist()

    def delta_datafusion(self, place, version, columns, _test):
        names = ", ".join(f'"{name}"' for name in columns) if columns else "*"
        query = QueryBuilder().register("t", DeltaTable(place, version=version))
        return pa.table(query.execute(f"select {names} from t").read_all()).to_pylist()

    def delta_polars(self, place, version, columns, test):
        return self.polars(pl.scan_delta(place, version=version), columns, test)

    def iceberg_polars(self, place, number, columns, test):
        return self.polars(pl.scan_iceberg(StaticTable.from_metadata(place), snapshot_id=number), columns, test)

    def polars(self, frame, columns, test):
        if test:
            frame = frame.filter(test.on(pl.col(test.column), pl.Expr.is_null, pl.lit))
        return frame.select(columns or pl.all()).collect().to_arrow().to_pylist()

    def iceberg_pyiceberg(self, place, number, columns, test):
        condition = test.for_iceberg() if test else expressions.AlwaysTrue()
        scan = StaticTable.from_metadata(place).scan(condition, tuple(columns or "*"), snapshot_id=number)
        return scan.to_arrow().to_pylist()

    def delta_spark(self, place, version, columns, test):
        return self.in_spark("delta", place, version, columns, test)

    def iceberg_spark(self, place, number, columns, test):
        return self.in_spark("iceberg", place, number, columns, test)

    def in_spark(self, form, place, version, columns, test):
        options = {} if version is None else {"versionAsOf": version}
        frame = self.spark.read.format(form).options(**options).load(place)
        if test:
            kind = frame.schema[test.column].dataType
            column = functions.col(f"`{test.column}`")
            frame = frame.filter(test.on(column, functions.isnull, lambda value: functions.lit(value).cast(kind)))
        return frame.select(*(f"`{name}`" for name in columns or frame.columns)).collect()
