"""From keyword arguments to the flags of the same names, which is how they reach the native module."""

import os
from collections.abc import Iterator, Mapping, Sequence

from keepone._keywords import COLUMN_LISTS
from keepone._types import Location


def command_line(command: str, arguments: Sequence[Location], options: Mapping[str, object]) -> list[str]:
    """With `=` and `--`, no value is ever taken for a flag."""
    flags = [flag for name, value in options.items() for flag in _flags(name, value)]
    return [command, *flags, "--", *map(os.fsdecode, arguments)]


def _flags(name: str, value: object) -> Iterator[str]:
    flag = "--storage-option" if name == "storage_options" else "--" + name.replace("_", "-")
    if value is True:
        yield flag
    elif value is not None and value is not False:
        yield from (f"{flag}={text}" for text in _values(name, value))


def _values(name: str, value: object) -> list[str]:
    match name, value:
        case "storage_options", Mapping() as settings:
            return [f"{key}={setting}" for key, setting in settings.items()]
        case "derive", Mapping() as columns:
            return [f"{_quoted(column)} = {sql}" for column, sql in columns.items()]
        case "derive" | "matching" | "pattern" | "snapshots" | "unset", [*texts]:
            return [_text(name, text) for text in texts]
        case _, [*names] if name in COLUMN_LISTS:
            return [_quoted(_text(name, column)) for column in names]
        case "partition_by", [*definitions]:
            return [", ".join(_text(name, definition) for definition in definitions)] if definitions else []
        case _:
            return [_text(name, value)]


def _text(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "__index__"):
        return str(int(value))
    raise TypeError(f"{name} cannot be given as {type(value).__name__}")


def _quoted(column: str) -> str:
    return "`" + column.replace("`", "``") + "`"
