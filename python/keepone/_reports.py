"""What the commands give back. The names are those of the command line's `--json`."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from inspect import signature
from typing import Any, TypeVar


@dataclass(frozen=True)
class Traffic:
    """What a command exchanged with object stores and HDFS. All zero on disk."""

    requests: int
    bytes_downloaded: int
    bytes_uploaded: int


@dataclass(frozen=True)
class FileReport(Traffic):
    """What a command read and wrote. In a dry run, what it would have written."""

    partitions_read: int
    files_read: int
    files_added: int
    files_removed: int
    bytes_read: int
    bytes_written: int
    commit: int | None
    """None when nothing changed."""
    partitions_added: list[str]
    partitions_emptied: list[str]
    dry_run: bool
    table_created: bool = field(default=False, kw_only=True)
    warnings: list[str] = field(default_factory=list, kw_only=True)
    """What went wrong without making the result wrong, and what looks like a mistake."""


@dataclass(frozen=True)
class MergeReport(FileReport):
    """batch_rows = inserted + updated + deleted + unchanged + superseded + dropped + rejected."""

    batch_rows: int
    inserted: int
    updated: int
    deleted: int
    unchanged: int
    """Won in the batch, but changed nothing."""
    superseded: int
    """Lost to another row of the batch."""
    dropped: int
    duplicates_removed: int
    keys_scanned: int
    index_used: bool
    index_advised: bool
    missing_deleted: int = field(default=0, kw_only=True)
    """Stored rows that `delete_missing` removed."""
    rejected: int = field(default=0, kw_only=True)
    """Rows that went to `rejects`. A file that an ingest cannot read at all counts as one."""
    stale: int = field(default=0, kw_only=True)
    """Those of `unchanged` that lost to a stored row or a remembered delete."""
    deletes_ignored: int = field(default=0, kw_only=True)
    """Those of `unchanged` that are deletes, and removed nothing."""
    rows_awaiting_values: int = field(default=0, kw_only=True)
    """Rows of a feed that were written without a value, since the change that has it has not come."""


@dataclass(frozen=True)
class IngestReport(MergeReport):
    """The merge of a folder's new files."""

    files_taken: int
    files_waiting: int
    """New, but too young or changing."""
    files_unreadable: int
    """Set aside whole, by this run or an earlier one, until they change."""


@dataclass(frozen=True)
class DedupeReport(FileReport):
    """What a dedupe removed from `rows` stored rows."""

    rows: int
    duplicates_removed: int
    dropped: int
    keys_with_differing_copies: int | None
    """Position alone chose among their copies. None with an order column."""


@dataclass(frozen=True)
class PartitionCheck:
    """The duplicates of one partition."""

    partition: str
    rows: int
    surplus_rows: int


@dataclass(frozen=True)
class SampleKey:
    """A key that is stored more than once."""

    key: dict[str, str | None]
    """Each key column's value as text."""
    copies: int


@dataclass(frozen=True)
class CheckReport(Traffic):
    """The duplicates that a table holds."""

    rows: int
    duplicate_keys: int
    surplus_rows: int
    exact_copies: int
    keys_with_differing_copies: int
    rows_without_key: int
    files: int
    small_files: int
    partitions: list[PartitionCheck]
    """Those with surplus rows, worst first."""
    samples: list[SampleKey]
    bytes_read: int


@dataclass(frozen=True)
class IndexReport:
    """The key index as the command left it, or as it was before it was dropped."""

    columns: list[str]
    keys: int
    files: int
    bytes: int
    dry_run: bool


@dataclass(frozen=True)
class Commit:
    """One entry of a table's history."""

    commit: int
    time: datetime
    operation: str
    counts: dict[str, int]
    files_added: int
    files_removed: int
    undoable: bool
    user: str | None = field(default=None, kw_only=True)
    host: str | None = field(default=None, kw_only=True)
    rule: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """The options of the rule that it applied, by name. Expressions are never recorded."""
    batch_files: list[str] = field(default_factory=list, kw_only=True)
    """The first hundred files of its batch."""


@dataclass(frozen=True)
class History:
    commits: list[Commit]


@dataclass(frozen=True)
class UndoReport:
    """`commit` took back the commit `undone`."""

    undone: int
    commit: int | None
    files_added: int
    files_removed: int
    table_emptied: bool
    dry_run: bool
    warnings: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class VacuumReport:
    """The retired files that were deleted."""

    files_deleted: int
    bytes_freed: int
    dry_run: bool


@dataclass(frozen=True)
class DeleteReport(FileReport):
    """What a delete removed."""

    deleted: int
    purged: VacuumReport | None
    """With `purge`, what the vacuum did."""
    hidden_files: list[str]
    """With `purge`, the hidden files under the table, which were not looked into."""


@dataclass(frozen=True)
class SnapshotCost:
    """What a table's snapshots take. They hold `copies` of its files, or on a disk hard links."""

    copies: bool
    copied_bytes: int
    retained_seconds: int


@dataclass(frozen=True)
class SetReport:
    """All the options that are pinned now."""

    settings: dict[str, Any]
    commit: int | None
    """None when nothing changed."""
    snapshots: dict[str, str]
    snapshot_cost: SnapshotCost | None
    dry_run: bool
    warnings: list[str]


@dataclass(frozen=True)
class Column:
    """A column of a table, with its type in Hive's words."""

    name: str
    type: str


@dataclass(frozen=True)
class MixedColumn:
    """A column that is not the same in all files."""

    name: str
    types: list[str]
    missing_in_some_files: bool


@dataclass(frozen=True)
class DescribeReport:
    """What a table is."""

    format: str
    columns: list[Column]
    partition_columns: list[Column]
    bucket_layout: dict[str, Any] | None
    """Its `columns`, `count`, `bucketing` and `sorted_by`."""
    mixed_columns: list[MixedColumn]
    rows: int | None
    """None for text, which has no footers."""
    files: int
    small_files: int
    partitions: int
    bytes: int
    state_bytes: int
    remembered_keys: int
    settings: dict[str, Any]
    index: IndexReport | None
    last_commit: Commit | None
    snapshots: dict[str, str]
    """Delta's folder and Iceberg's newest metadata file, as `delta` and `iceberg`."""
    snapshot_cost: SnapshotCost | None
    warnings: list[str]


@dataclass(frozen=True)
class RecoverReport:
    """`commit` is the interrupted commit that was finished, if there was one."""

    commit: int | None
    interrupted: bool
    dry_run: bool
    snapshots_updated: bool = False


@dataclass(frozen=True)
class Script:
    """Statements to run in order, in one session, stopping at the first that fails."""

    text: str
    statements: list[str]
    """Without comments or semicolons."""
    prints_statements: bool
    """Whether it may give rows, which are further statements to run."""


Report = TypeVar("Report")


def read_report(kind: type[Report], text: str) -> Report:
    fields = json.loads(text)
    if kind is CheckReport:
        fields["partitions"] = [PartitionCheck(**partition) for partition in fields["partitions"]]
        fields["samples"] = [SampleKey(dict(sample["key"]), sample["copies"]) for sample in fields["samples"]]
    elif kind is DeleteReport:
        fields["purged"] = fields["purged"] and VacuumReport(**fields["purged"])
    elif kind is DescribeReport:
        for name in ("columns", "partition_columns"):
            fields[name] = [Column(**column) for column in fields[name]]
        fields["mixed_columns"] = [MixedColumn(**column) for column in fields["mixed_columns"]]
        fields["index"] = fields["index"] and IndexReport(**fields["index"])
        fields["last_commit"] = fields["last_commit"] and _commit(**fields["last_commit"])
    elif kind is History:
        fields["commits"] = [_commit(**commit) for commit in fields["commits"]]
    if fields.get("snapshot_cost"):
        fields["snapshot_cost"] = SnapshotCost(**fields["snapshot_cost"])
    return kind(**{name: fields[name] for name in signature(kind).parameters})


def _commit(time: str, **fields: Any) -> Commit:
    # Python 3.10 does not read the Z.
    return Commit(time=datetime.fromisoformat(time.replace("Z", "+00:00")), **fields)
