"""What a reviewer should look at, in words."""

import re
from collections.abc import Iterable

import numpy as np

from dfs.counting.histograms.histogram import Histogram
from dfs.counting.target.target import Target
from dfs.data.schema import Schema
from dfs.errors import listing
from dfs.measures.leaks import WHOLE_TARGET, Leak

LEAK = "possible leak"
RAW_DATE = "raw date: later rows will lie beyond all that a model has seen"
FROM_MISSING_VALUES = "missing values: its relevance comes mostly from which values are missing"

_DATE_AS_TEXT = re.compile(r"\d{4}-\d\d(-\d\d\b.*)?|\d\d?([/.-])\d\d?\2\d{4}\b.*")
_DATES_AS_NUMBERS = (1900_01_01, 2100_12_31)


def of_leak(leak: Leak, target: Target) -> str:
    name = listing([target.name])
    if leak.label == WHOLE_TARGET:
        return f"{LEAK}: it alone explains {leak.share:.0%} of {name}"
    value = "in one range" if target.quantity else listing([target.names[leak.label]])
    if leak.only_marks:
        return f"{LEAK}: it is all but constant, except in {leak.share:.0%} of the rows whose {name} is {value}"
    return f"{LEAK}: it alone explains {leak.share:.0%} of whether {name} is {value}"


def of_drift(psi: float) -> str:
    return f"drift: the last period differs from the earlier ones, PSI {psi:.2f}"


def raw_dates(schema: Schema, ranges: np.ndarray, histograms: Iterable[tuple[int, Histogram]]) -> list[int]:
    """The columns of dates, also where these are stored as 20240131, or as text that has a histogram."""
    are_dates = schema.are_dates
    low, high = ranges.T
    spelled = np.flatnonzero((_DATES_AS_NUMBERS[0] <= low) & (low < high) & (high <= _DATES_AS_NUMBERS[1]))
    months, days = np.divmod(ranges[spelled] % 10_000, 100)
    are_dates[spelled] |= (np.isin(months, range(1, 13)) & np.isin(days, range(1, 32))).all(axis=1)
    for column, histogram in histograms:
        if histogram.levels and all(_DATE_AS_TEXT.fullmatch(str(level)) for level in histogram.levels):
            are_dates[column] = True
    return np.flatnonzero(are_dates).tolist()
