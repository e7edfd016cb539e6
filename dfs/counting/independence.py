"""Tests of whether the rows of a table are independent of its columns, and which of many such tests to believe."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control

from dfs.counting.tables import Tables
from dfs.kernels.deviance import g_test
from dfs.kernels.exact import fullest_cells
from dfs.kernels.ragged import offsets_of

PLAINLY_SIGNIFICANT = 1e-6
_SHARE_OF_CELLS = 0.2
_SLIGHT = 1e-4
_THIN = 5.0  # A cell is thin if it expects fewer rows than this.


def tested(tables: Tables, known_only: bool) -> np.ndarray:
    """P-values by the G-test and, where a table has thin cells, by an exact test of its fullest one.

    A word that occurs a dozen times, always in the same one of many classes, is lost among G's degrees of freedom. The
    two tests share the error rate.
    """
    overall = _g_tested(tables, known_only)
    by_cell = fullest_cells(tables.cells, tables.offsets, tables.widths, int(known_only), _THIN)
    shared = np.minimum(overall / (1 - _SHARE_OF_CELLS), by_cell / _SHARE_OF_CELLS)
    return np.where(np.isnan(by_cell), overall, np.minimum(shared, 1))


def _g_tested(tables: Tables, known_only: bool) -> np.ndarray:
    """The G-test, with two corrections that keep it valid for rare levels.

    Thin cells push G above its degrees of freedom, so G is scaled down to its exact mean under independence. And a
    table can be no more surprising than its own chance, which a smooth tail leaves out, so that chance is added.
    """
    g, freedom, mean, chance = g_test(tables.cells, tables.offsets, tables.widths, known_only)
    testable = freedom > 0
    freedom = np.maximum(freedom, 1)
    return np.where(testable, np.minimum(chdtrc(freedom, g / np.maximum(mean / freedom, 1)) + chance, 1), 1.0)


def trend_tested(counts: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """P-values of Spearman's correlation, from the (bins, classes) rows of some tables. Bin 0 is left out.

    The G-test spends its power on every way in which ten ordered classes could differ, and most features simply rise or
    fall with them. The statistic is scaled down as a count's would be, by as much as it is a sum of a few lumps.
    """
    starts = offsets_of(heights)[:-1]
    owners = np.repeat(np.arange(len(heights)), heights)
    known = counts.astype(float)
    known[starts] = 0
    of_bins = known.sum(axis=1)
    of_classes = np.add.reduceat(known, starts)
    totals = np.maximum(of_classes.sum(axis=1), 1)
    before = np.cumsum(of_bins) - of_bins
    bin_ranks = (before - before[starts][owners] + of_bins / 2) / totals[owners] - 0.5
    class_ranks = (np.cumsum(of_classes, axis=1) - of_classes / 2) / totals[:, None] - 0.5

    def moments(power: int) -> np.ndarray:
        """Of the product of a bin's rank and a class's, if they were independent."""
        first = np.add.reduceat(of_bins * np.abs(bin_ranks) ** power, starts)
        return first * (of_classes * np.abs(class_ranks) ** power).sum(axis=1) / totals

    sums = np.abs(np.add.reduceat((known * class_ranks[owners]).sum(axis=1) * bin_ranks, starts))
    variances = np.maximum(moments(2), np.finfo(float).tiny ** 0.25)
    return chdtrc(1, sums**2 / variances * deviance_over_chi_squared(sums * moments(3) / variances**2))


def deviance_over_chi_squared(excesses: np.ndarray) -> np.ndarray:
    """For a count that is above what is expected by this share of it. For a tiny excess it would be all rounding."""
    large = np.maximum(excesses, _SLIGHT)
    return np.where(excesses > _SLIGHT, 2 * ((1 + large) * np.log1p(large) - large) / large**2, 1)


def discoveries(p_values: np.ndarray, alpha: float) -> np.ndarray:
    """Benjamini and Hochberg's rule: a mask whose expected share of false picks is at most `alpha`."""
    return false_discovery_control(p_values) <= alpha
