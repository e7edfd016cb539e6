"""Pooling the levels of a nominal column that say nothing about the class.

Information gain rewards a column for having many levels. MDL guards numeric columns against that, and this guards
nominal ones: noise becomes one bin, and a real column keeps its telling levels.
"""

import numpy as np
from scipy.special import rel_entr

from dfs.counting.independence import PLAINLY_SIGNIFICANT, discoveries, tested
from dfs.counting.tables import Tables
from dfs.data.schema import MOST_LEVELS
from dfs.encoding.bins import Bins, CodeCounts, Kind
from dfs.kernels.deviance import g_test
from dfs.kernels.ragged import Ragged, offsets_of

MOST_UNPOOLED = 32
_SHARE_OF_CHANCE = 0.1
_FALSE_DISCOVERY_RATE = 0.05


def pooled(bins: Bins, in_rows: Bins, columns: np.ndarray, most_if_crowded: int | None) -> Bins:
    """With the levels of some `columns` pooled, where chance alone would give a good part of their gain.

    The tests go by the same bins `in_rows`. Of more than `MOST_LEVELS` levels, at most `most_if_crowded` stay apart.
    """
    starts = offsets_of(bins.heights)
    moved = np.zeros(len(bins.counts), bool)
    for column in columns.tolist():
        levels = slice(starts[column] + 1, starts[column + 1])
        counts = in_rows.counts[levels]
        apart = _apart(counts) if counts.any() else np.zeros(len(counts), bool)
        if most_if_crowded is not None and len(counts) > MOST_LEVELS:
            order = np.argsort(-np.where(apart, _deviances(counts), -1), kind="stable")
            apart[order[most_if_crowded:]] = False
        moved[levels] = ~apart
    return bins.merging(moved)


def without_crowded_noise(kinds: np.ndarray, counted: CodeCounts) -> np.ndarray:
    """For a model, which pools nothing: more than `MOST_LEVELS` levels are an identifier unless they plainly tell."""
    kinds = kinds.copy()
    crowded = (kinds == Kind.NOMINAL) & (~counted.codebook.exact | (counted.n_values > MOST_LEVELS))
    if not crowded.any():
        return kinds
    no_cuts = Ragged(np.empty(0), np.zeros(len(kinds) + 1, np.int64))
    levels = counted.in_rows(counted.binned(np.where(crowded, Kind.NOMINAL, Kind.IDENTIFIER).astype(np.int8), no_cuts))
    starts = offsets_of(levels.heights)
    for column in np.flatnonzero(crowded).tolist():
        if not _is_plainly_significant(levels.counts[starts[column] : starts[column + 1]]):
            kinds[column] = Kind.IDENTIFIER
    return kinds


def _apart(counts: np.ndarray) -> np.ndarray:
    """The levels that stay apart. `counts` is (levels, classes)."""
    table = _table(counts)
    g, _, by_chance, _ = g_test(table.cells, table.offsets, table.widths, False)[:, 0]
    if by_chance < _SHARE_OF_CHANCE * g:
        return np.ones(len(counts), bool)
    apart = _telling(counts)
    # Levels of a few rows each can tell a great deal together, though none is significant alone.
    if _is_plainly_significant(counts):
        apart |= _strongest(counts, g - by_chance, at_least_one=not apart.any())
    return apart


def _table(counts: np.ndarray) -> Tables:
    return Tables(counts.reshape(-1), np.array(counts.shape[:1]), np.array(counts.shape[1:]))


def _is_plainly_significant(counts: np.ndarray) -> bool:
    return bool(tested(_table(counts), False)[0] < PLAINLY_SIGNIFICANT)


def _deviances(counts: np.ndarray) -> np.ndarray:
    """Each level's part of G, rounded so that levels which are alike on paper tie."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return (2 * rel_entr(counts, expected).sum(axis=1)).round(9)


def _strongest(counts: np.ndarray, total: float, at_least_one: bool) -> np.ndarray:
    """As many of the most telling levels as have no more than a `total` of G together. Equals go together."""
    deviances = _deviances(counts)
    rising, n_levels = np.unique(deviances, return_counts=True)
    fits = np.cumsum((rising * n_levels)[::-1])[::-1] <= total
    fits[-1] |= at_least_one
    return deviances >= rising[fits].min(initial=np.inf)


def _telling(counts: np.ndarray) -> np.ndarray:
    """Which levels have other shares of the classes than the rest of the column has."""
    seen = counts.any(axis=1)
    # Rare levels have few distinct tables among them.
    distinct, which = np.unique(counts[seen], axis=0, return_inverse=True)
    cells = np.hstack([distinct, counts.sum(axis=0) - distinct]).reshape(-1)
    tables = Tables(cells, np.full(len(distinct), 2), np.full(len(distinct), counts.shape[1]))
    telling = np.zeros(len(counts), bool)
    telling[seen] = discoveries(tested(tables, False)[which.reshape(-1)], _FALSE_DISCOVERY_RATE)
    return telling
