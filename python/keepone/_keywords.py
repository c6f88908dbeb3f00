"""The commands' keyword arguments.

`cargo test` writes this file from the options that the Rust code declares, and fails if that changed it.
"""

from collections.abc import Mapping
from typing import Literal, TypedDict

from keepone._frames import Data
from keepone._types import Columns, Definitions, Derivations, Location, Names, Size


class MergeOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    dedupe: bool
    delete_missing: bool
    window: str | None
    remember_deletes: str | None
    feed_table: str | None
    derive: Derivations | None
    drop_when: str | None
    delete_when: str | None
    partial: bool
    add_columns: bool
    widen: bool
    ignore_columns: Columns | None
    missing_columns: Literal["refuse", "null", "keep"] | None
    max_new_partitions: int | None
    rejects: Location | None
    max_rejects: int | str | None
    batch_format: Literal["parquet", "orc", "avro", "arrow", "csv", "tsv", "json", "jsonl", "text"] | None
    batch_columns: Columns | None
    batch_delimiter: str | None
    batch_escape: str | None
    batch_null: str | None
    batch_encoding: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal_mark: Literal[".", ","] | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    max_removed: int | str | None
    align: bool
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class IngestOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    min_age: str | None
    pattern: Names | None
    watch: str | None
    dedupe: bool
    delete_missing: bool
    window: str | None
    remember_deletes: str | None
    feed_table: str | None
    derive: Derivations | None
    drop_when: str | None
    delete_when: str | None
    partial: bool
    add_columns: bool
    widen: bool
    ignore_columns: Columns | None
    missing_columns: Literal["refuse", "null", "keep"] | None
    max_new_partitions: int | None
    rejects: Location | None
    max_rejects: int | str | None
    batch_format: Literal["parquet", "orc", "avro", "arrow", "csv", "tsv", "json", "jsonl", "text"] | None
    batch_columns: Columns | None
    batch_delimiter: str | None
    batch_escape: str | None
    batch_null: str | None
    batch_encoding: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal_mark: Literal[".", ","] | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    max_removed: int | str | None
    align: bool
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class SetOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    dedupe: bool
    delete_missing: bool
    window: str | None
    remember_deletes: str | None
    feed_table: str | None
    derive: Derivations | None
    drop_when: str | None
    delete_when: str | None
    partial: bool
    add_columns: bool
    widen: bool
    ignore_columns: Columns | None
    missing_columns: Literal["refuse", "null", "keep"] | None
    max_new_partitions: int | None
    rejects: Location | None
    max_rejects: int | str | None
    batch_format: Literal["parquet", "orc", "avro", "arrow", "csv", "tsv", "json", "jsonl", "text"] | None
    batch_columns: Columns | None
    batch_delimiter: str | None
    batch_escape: str | None
    batch_null: str | None
    batch_encoding: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal_mark: Literal[".", ","] | None
    unset: Names | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    snapshots: Names | None
    max_removed: int | str | None
    align: bool
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class DescribeOptions(TypedDict, total=False):
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    target_file_size: Size | None
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class DeleteOptions(TypedDict, total=False):
    where: str | None
    matching: Data | None
    on: Columns | None
    purge: bool
    batch_format: Literal["parquet", "orc", "avro", "arrow", "csv", "tsv", "json", "jsonl", "text"] | None
    batch_columns: Columns | None
    batch_delimiter: str | None
    batch_escape: str | None
    batch_null: str | None
    batch_encoding: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal_mark: Literal[".", ","] | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    max_removed: int | str | None
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class DedupeOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    drop_when: str | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    max_removed: int | str | None
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class CheckOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    target_file_size: Size | None
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class CompactOptions(TypedDict, total=False):
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    retain: int | None
    retain_for: str | None
    align: bool
    target_file_size: Size | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class IndexOptions(TypedDict, total=False):
    key: Columns | None
    drop: bool
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class HistoryOptions(TypedDict, total=False):
    state: Location | None
    storage_options: Mapping[str, str] | None
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class UndoOptions(TypedDict, total=False):
    commit: int | None
    state: Location | None
    storage_options: Mapping[str, str] | None
    dry_run: bool
    wait: str | None
    skip_catalog: bool
    threads: int | None
    memory_limit: Size | None


class VacuumOptions(TypedDict, total=False):
    state: Location | None
    storage_options: Mapping[str, str] | None
    dry_run: bool
    wait: str | None
    threads: int | None
    memory_limit: Size | None


class RecoverOptions(TypedDict, total=False):
    state: Location | None
    storage_options: Mapping[str, str] | None
    dry_run: bool
    wait: str | None
    skip_catalog: bool
    threads: int | None
    memory_limit: Size | None


class SqlOptions(TypedDict, total=False):
    key: Columns | None
    whole_row: bool
    latest_by: Columns | None
    earliest_by: Columns | None
    keep: Literal["first", "last"] | None
    null_keys: Literal["refuse", "equal", "keep"] | None
    feed: Literal["debezium", "dms", "wal2json"] | None
    scd2: str | None
    name: str | None
    staging_schema: str | None
    dedupe: bool
    derive: Derivations | None
    drop_when: str | None
    delete_when: str | None
    partial: bool
    state: Location | None
    storage_options: Mapping[str, str] | None
    partitions: str | None
    partition_by: Definitions | None
    folders: Literal["hive", "bare"] | None
    format: Literal["parquet", "orc", "text", "csv"] | None
    schema: str | None
    delimiter: str | None
    collection_delimiter: str | None
    map_key_delimiter: str | None
    escape: str | None
    null_marker: str | None
    header_lines: int | None
    time_zone: str | None
    bucket_by: Columns | None
    buckets: int | None
    bucketing: Literal["spark", "hive1", "hive2"] | None
    sorted_by: Columns | None
    wait: str | None
    threads: int | None
    memory_limit: Size | None


COLUMN_LISTS = {
    "batch_columns",
    "bucket_by",
    "earliest_by",
    "ignore_columns",
    "key",
    "latest_by",
    "on",
    "sorted_by",
}
