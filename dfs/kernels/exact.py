"""Exact tests of the single cells of contingency tables, which come end to end as the counting kernels make them."""

import math

import numpy as np

from dfs.kernels.compile import helper, kernel
from dfs.kernels.terms import empty_memo, log_factorial


@helper
def _log_tail(count: float, row: float, column: float, total: float, memo: np.ndarray) -> float:
    """The logarithm of the hypergeometric chance of this count or more, which must be above its mean.

    The terms of the tail fall ever faster, so a geometric series bounds them. Far out, the bound is all but exact.
    """
    rest = total - row - column + count
    of_margins = log_factorial(row, memo) + log_factorial(total - row, memo)
    of_margins += log_factorial(column, memo) + log_factorial(total - column, memo) - log_factorial(total, memo)
    of_cells = log_factorial(count, memo) + log_factorial(rest, memo)
    of_cells += log_factorial(row - count, memo) + log_factorial(column - count, memo)
    ratio = (row - count) * (column - count) / ((count + 1) * (rest + 1))
    return of_margins - of_cells - math.log1p(-ratio)


@kernel
def fullest_cells(cells: np.ndarray, offsets: np.ndarray, widths: np.ndarray, first: int, thin: float) -> np.ndarray:
    """For each table, Fisher's one-sided p-value of its most surprising cell, times the number of cells.

    Where one row has most of the counts, as a word's absence has, the other rows together make further cells.
    Rows and columns before `first` are left out. A table whose cells all expect `thin` rows or more gets NaN.
    """
    longest = 0
    for i in range(len(widths)):
        longest = max(longest, widths[i], (offsets[i + 1] - offsets[i]) // widths[i])
    rows = np.empty(longest)
    columns = np.empty(longest)
    memo = empty_memo()
    found = np.full(len(widths), np.nan)
    for i, width in enumerate(widths):
        height = (offsets[i + 1] - offsets[i]) // width
        rows[:height] = 0.0
        columns[:width] = 0.0
        for a in range(first, height):
            for b in range(first, width):
                rows[a] += cells[offsets[i] + a * width + b]
                columns[b] += cells[offsets[i] + a * width + b]
        n_rows, least_row, total = _outline(rows[:height])
        n_columns, least_column, _ = _outline(columns[:width])
        if min(n_rows, n_columns) < 2 or least_row * least_column >= thin * total:
            continue
        lowest = 0.0
        # In a table of two by two, the cells of a diagonal are one test.
        n_tests = 2 if n_rows * n_columns == 4 else n_rows * n_columns
        for a in range(first, height):
            stands_out = n_rows > 2 and 2 * rows[a] > total
            n_tests += n_columns * stands_out
            for b in range(first, width):
                count = float(cells[offsets[i] + a * width + b])
                if count * total > rows[a] * columns[b]:
                    lowest = min(lowest, _log_tail(count, rows[a], columns[b], total, memo))
                elif stands_out and count * total < rows[a] * columns[b]:
                    lowest = min(lowest, _log_tail(columns[b] - count, total - rows[a], columns[b], total, memo))
        found[i] = min(n_tests * math.exp(lowest), 1.0)
    return found


@helper
def _outline(margin: np.ndarray) -> tuple[int, float, float]:
    """How many levels have rows, the fewest rows that one of those has, and all rows."""
    n_levels = 0
    least = np.inf
    total = 0.0
    for count in margin:
        if count > 0:
            n_levels += 1
            least = min(least, count)
            total += count
    return n_levels, least, total
