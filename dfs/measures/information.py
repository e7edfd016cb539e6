"""Entropy and mutual information from contingency tables, in whichever form they were counted."""

from typing import NamedTuple

import numpy as np

from dfs.counting.tables import SparseTables, Tables, as_tables
from dfs.kernels.few_rows import FEW_ROWS, looked_up_gain
from dfs.kernels.measuring import dense_information, information, spread_conditional, spread_information

_ROUNDING = 2.0**-40
_CELLS_PER_ENTRY = 12  # Past this, sorting sparse tables is quicker than spelling them out.


class Information(NamedTuple):
    """In bits, with an entry for each table."""

    row_entropy: np.ndarray
    column_entropy: np.ndarray
    info_gain: np.ndarray

    @property
    def su(self) -> np.ndarray:
        return ratio(2 * self.info_gain, self.row_entropy + self.column_entropy)

    @property
    def joint_entropy(self) -> np.ndarray:
        return self.row_entropy + self.column_entropy - self.info_gain


def information_of(counted: Tables | SparseTables, spread: bool) -> Information:
    """`spread` shares missing values out among the others, where otherwise they are a value of their own."""
    return Information(*_information(counted, 0, spread))


def measure_one(counted: Tables | SparseTables, measure: str, spread: bool) -> np.ndarray:
    """The member of `Information` that is named."""
    return getattr(information_of(counted, spread), measure)


def search_gain(counted: Tables | SparseTables, n_classes: int, total: int, spread: bool) -> np.ndarray:
    """Information gain, for a search that allows for rounding. With `n_classes`, that on the class given the anchor.

    `total` is what the cells of each table add up to, which with weights is far more than the rows.
    """
    if total < FEW_ROWS and not spread:
        return looked_up_gain(*_entries(_quickest(counted)), counted.widths, n_classes)
    return _information(counted, n_classes, spread)[-1]


def _information(counted: Tables | SparseTables, n_classes: int, spread: bool) -> np.ndarray:
    counted = _quickest(counted)
    if isinstance(counted, Tables) and not n_classes and not spread:
        return dense_information(counted.cells, counted.heights, counted.widths)
    counts, starts, places = _entries(counted)
    widths = counted.widths
    if not spread:
        return information(counts, starts, places, widths, n_classes)
    if isinstance(counted, SparseTables):
        rows, columns = np.divmod(places, np.repeat(widths, np.diff(starts)))
        # Without missing values nothing spreads, so the tables can stay sparse.
        if rows.all() and (columns >= max(n_classes, 1)).all():
            return information(counts, starts, places, widths, n_classes)
        return np.hstack([_information(table, n_classes, spread) for table in counted.one_by_one()])
    if n_classes:
        return spread_conditional(counts, starts, widths, n_classes)[None]
    return spread_information(counts, starts, widths)


def _quickest(counted: Tables | SparseTables) -> Tables | SparseTables:
    """The form to measure: sparse tables with their entries summed, if that pays."""
    if isinstance(counted, SparseTables) and counted.heights @ counted.widths > _CELLS_PER_ENTRY * len(counted.places):
        return counted.summed()
    return as_tables(counted)


def _entries(counted: Tables | SparseTables) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As the kernels take them: counts, where each table's start, and for sparse tables their places."""
    offsets = counted.offsets
    if isinstance(counted, Tables):
        return counted.cells, offsets, np.empty(0, np.int64)
    starts = np.searchsorted(counted.places, offsets)
    return counted.counts, starts, counted.places - np.repeat(offsets[:-1], np.diff(starts))


def levelled(scores: np.ndarray) -> np.ndarray:
    """Different tables can have equal scores that are rounded differently. These all get the lowest, and so tie."""
    rising = np.unique(scores)
    follows = np.diff(rising, prepend=-np.inf) <= _ROUNDING * rising
    if not follows.any():
        return scores
    return np.maximum.accumulate(np.where(follows, -np.inf, rising))[np.searchsorted(rising, scores)]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Of floats, with 0/0 as 0."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
