"""How a data set was read, as plain values without secrets, for a report and a stored selection."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from dfs.errors import without_secrets


@dataclass(frozen=True)
class Reading:
    """It is empty for a container."""

    paths: list[str] = field(default_factory=list)
    format: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Those that the reader was given, such as its filters."""
    fingerprint: str | None = None
    """Of where its files lie, however their paths were spelled."""
    decimal: str | None = None
    """The decimal mark of a CSV file, if its numbers have one."""
    dayfirst: bool | None = None
    codes: list[str] = field(default_factory=list)
    """Its columns of text in which some cells are numbers."""


def as_plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, str | os.PathLike):
        return without_secrets(str(os.fspath(value)))
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(name): as_plain(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return as_plain(sorted(value, key=str))
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series):
        return [as_plain(item) for item in value]
    text = str(value)
    # The text of a table would show its rows, and that of a function or a generator says nothing.
    return f"a {type(value).__name__}" if hasattr(value, "columns") or " at 0x" in text else text
