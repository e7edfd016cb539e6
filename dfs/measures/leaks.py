"""Features that predict so well on their own that they may have been recorded after the outcome."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from dfs.counting.binning.summary import Summary
from dfs.counting.tables import as_tables
from dfs.kernels.ragged import offsets_of
from dfs.measures.information import ratio

WHOLE_TARGET = -1

_OF_CLASSES = 0.9
_OF_A_QUANTITY = 0.95
_LARGE_SHARE = 0.05
_FEWEST_OF_A_CLASS = 10
_PURITY = 0.99
_COVERAGE = 0.5
_FEWEST_PURE_ROWS = 50


class Leak(NamedTuple):
    column: int
    label: int
    """The class that it gives away, or `WHOLE_TARGET`."""
    share: float
    """Of the variance that it explains; or if it `only_marks`, of the class's rows that it marks."""
    only_marks: bool = False
    """Whether it has one value everywhere, but in rows of that class."""


def leaks_in(summary: Summary, first_column: int, most_gain: np.ndarray, is_quantity: bool) -> list[Leak]:
    """`most_gain` bounds each column's information gain, which spares most of them a closer look."""
    tables = as_tables(summary.tables_in_rows or summary.tables)
    counts = tables.cells.reshape(-1, tables.widths[0])[:, 1:]
    sizes = counts[: tables.heights[0]].sum(axis=0)
    n_rows = max(sizes.sum(), 1)
    if n_rows - sizes.max() < _FEWEST_OF_A_CLASS:
        return []
    is_large = (sizes >= _FEWEST_OF_A_CLASS) & ((sizes >= _LARGE_SHARE * n_rows) | (len(sizes) == 2))
    # Marking half of a class gains at least half of this.
    wanted = most_gain >= entr(sizes[is_large] / n_rows).min(initial=entr(0.5)) / np.log(2) / 3
    if not wanted.any():
        return []
    columns = first_column + np.flatnonzero(wanted)
    return _leaks(columns, counts[np.repeat(wanted, tables.heights)], tables.heights[wanted], is_large, is_quantity)


def _leaks(
    columns: np.ndarray, counts: np.ndarray, heights: np.ndarray, is_large: np.ndarray, is_quantity: bool
) -> list[Leak]:
    """`counts` is (bins, classes), column after column."""
    starts = offsets_of(heights)[:-1]
    counts = counts.astype(float)
    of_bins = counts.sum(axis=1)
    sizes = np.add.reduceat(counts, starts)
    n_rows = sizes.sum(axis=1)
    # As in an adjusted R², each bin costs a degree of freedom. Otherwise many levels would explain anything.
    dearness = (n_rows - 1) / np.maximum(n_rows - np.add.reduceat(of_bins > 0, starts, dtype=int), 1e-9)

    def explained(sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the (bins, variables) sums of some variables, their squared errors by bin and without bins."""
        totals, total_squares = np.add.reduceat(sums, starts), np.add.reduceat(squares, starts)
        within = total_squares - np.add.reduceat(sums**2 / np.maximum(of_bins, 1)[:, None], starts)
        return np.maximum(within, 1e-9) * dearness[:, None], total_squares - totals**2 / n_rows[:, None]

    within, overall = explained(counts, counts)
    by_class = ratio(overall - within, overall) * is_large
    if is_quantity:
        ranks = np.arange(counts.shape[1], dtype=float)[:, None]
        within, overall = explained(counts @ ranks, counts @ ranks**2)
    whole = ratio(overall.sum(axis=1) - within.sum(axis=1), overall.sum(axis=1))

    is_commonest = of_bins == np.repeat(np.maximum.reduceat(of_bins, starts), heights)
    unusual = np.add.reduceat(counts * ~is_commonest[:, None], starts)
    is_pure = (unusual >= _PURITY * unusual.sum(axis=1, keepdims=True)) & (unusual >= _FEWEST_PURE_ROWS)
    marked = ratio(unusual, sizes) * is_pure * is_large * (2 * sizes <= n_rows[:, None])

    decides = whole >= (_OF_A_QUANTITY if is_quantity else _OF_CLASSES)
    found = []
    for place in np.flatnonzero(decides | (by_class.max(axis=1) >= _OF_CLASSES) | (marked.max(axis=1) >= _COVERAGE)):
        column = int(columns[place])
        if decides[place]:
            found.append(Leak(column, WHOLE_TARGET, whole[place]))
        elif by_class[place].max() >= _OF_CLASSES:
            found.append(Leak(column, int(by_class[place].argmax()), by_class[place].max()))
        else:
            found.append(Leak(column, int(marked[place].argmax()), marked[place].max(), only_marks=True))
    return found
