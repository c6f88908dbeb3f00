"""The types of keyword arguments that take more than plain text."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

Location: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = str | Sequence[str]
"""Names between commas, or a list of exact names."""
Definitions: TypeAlias = str | Sequence[str]
"""Names with or without types, as "day date, hour int" or a list of such."""
Derivations: TypeAlias = str | Sequence[str] | Mapping[str, str]
"""One "name = SQL", a list of them, or the SQL by name."""
Names: TypeAlias = str | Sequence[str]
"""The name of an option or a format, or a list of them."""
Size: TypeAlias = int | str
"""Bytes, or text such as "512MiB"."""
