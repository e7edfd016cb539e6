"""Splits by time: train on the earlier rows, and test on the next period."""

from numbers import Integral
from typing import Any

import numpy as np

from dfs.counting.splits import check_grouped
from dfs.counting.times import even_periods
from dfs.errors import InputError, check_integer, warn


def forward_splits(
    cv: Any, times: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, by_class: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The labelled rows in `cv` + 1 periods of about equal size. Rows of one time are in one period."""
    if not isinstance(cv, Integral):
        raise InputError("With time, cv is the number of periods to test on. Give a number, or leave out time.")
    check_integer("cv, the number of periods to test on,", cv, 1)
    rows = np.flatnonzero(labels >= 0)
    if n_missing := np.count_nonzero(np.isnan(times[rows])):
        raise InputError(f"{n_missing:,} labelled rows have no time. Give each its time, or filter them out.")
    _, which, sizes = np.unique(times[rows], return_inverse=True, return_counts=True)
    periods = even_periods(sizes, int(cv) + 1)[which]
    if groups is not None:
        check_grouped(groups[rows])

    splits = []
    for period in range(1, periods.max() + 1):
        train = rows[periods < period]
        test = rows[periods == period]
        if groups is not None:
            test = test[~np.isin(groups[test], groups[train])]
        if len(test) and not (by_class and np.ptp(labels[train]) == 0):
            splits.append((train, test))
    needs = "a time of its own, two classes before it" + (", and a new group" if groups is not None else "")
    if not splits:
        raise InputError(f"No period can be tested on. Each needs {needs}. Leave out time or groups.")
    if len(splits) < int(cv):
        warn(f"Only {len(splits)} of {cv} periods are tested on. Each needs {needs}.")
    return splits
