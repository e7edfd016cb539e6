"""What the kernels that take contingency tables share: a table's margins, and its terms in fixed point.

Row 0 and column 0 of a table count missing values. Terms are summed in fixed point, so no result depends on the order
of the levels or on which variable is on the rows. Counts are multiplied only as floats, so none overflows.
"""

import math

import numpy as np

from dfs.kernels.compile import helper
from dfs.kernels.machine import at

UNIT = 2.0**56  # This leaves room for sums up to 128.
NEAREST_TO_ONE = 2.0**-50  # A ratio any nearer is the rounding of spread cells.
_MEMO_BITS = 11

Table = tuple[np.ndarray, np.ndarray, np.ndarray, float]
"""Cells, row sums, column sums and the total."""


@helper
def fixed(term: float) -> int:
    return int(np.rint(term * UNIT))


@helper
def room_for(offsets: np.ndarray) -> np.ndarray:
    """Enough for any one of the tables and its margins."""
    largest = 0
    for i in range(len(offsets) - 1):
        largest = max(largest, offsets[i + 1] - offsets[i])
    return np.empty(3 * largest)


@helper
def with_margins(cells: np.ndarray, width: int, first: int, room: np.ndarray) -> Table:
    """The table as it stands, with the rows and columns before `first` left empty."""
    size = len(cells)
    height = len(cells) // width
    total = 0.0
    room[0 if first else size : size + height + width] = 0.0
    table = room[:size].reshape(height, width)
    rows = room[size : size + height]
    columns = room[size + height : size + height + width]
    for a in range(first, height):
        row = 0
        for b in range(first, width):
            table[np.uint64(a), np.uint64(b)] = count = at(cells, a * width + b)
            columns[np.uint64(b)] += count
            row += count
        rows[a] = row
        total += row
    return table, rows, columns, total


@helper
def n_occupied(margin: np.ndarray) -> int:
    n_levels = 0
    for count in margin:
        n_levels += count > 0
    return n_levels


@helper
def log_term(count: float, top: float, bottom: float, total: float) -> int:
    """count / total * log2(top / bottom)."""
    ratio = top / bottom if count > 0 else 1.0
    return fixed(count / total * math.log2(ratio)) if abs(ratio - 1.0) > NEAREST_TO_ONE else 0


@helper
def mutual_information(
    table: np.ndarray, rows: np.ndarray, columns: np.ndarray, given: np.ndarray, total: float
) -> float:
    """Mutual information, cell by cell and not as a difference of entropies, so that independence gives exactly 0.

    The columns come in groups whose totals are `given`, and within each the rows have margins of their own.
    """
    bits = 0
    n_groups = len(given)
    size = len(columns) // len(given)
    cell = 0
    for a in range(len(table)):
        for group in range(n_groups):
            row = at(rows, a * n_groups + group)
            within = at(given, group)
            for b in range(size if row else 0):
                count = at(table, cell + b)
                bits += log_term(count, count * within, row * at(columns, group * size + b), total)
            cell += size
    return max(bits, 0) / UNIT


@helper
def empty_memo() -> np.ndarray:
    """Recent terms, each after up to three numbers that it depends on. Tables that follow each other share many."""
    memo = np.empty((1 << _MEMO_BITS, 4))
    for slot in range(len(memo)):
        memo[slot, 2] = -1.0
    return memo


@helper
def memo_slot(key: int) -> np.uint64:
    return np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _MEMO_BITS)


@helper
def log_factorial(count: float, memo: np.ndarray) -> float:
    slot = memo_slot(int(count))
    if memo[slot, 2] != count:
        memo[slot, 2] = count
        memo[slot, 3] = math.lgamma(count + 1)
    return memo[slot, 3]
