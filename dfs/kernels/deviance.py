"""The G-test of contingency tables, which come end to end as the counting kernels make them."""

import math

import numpy as np

from dfs.kernels.compile import helper, kernel
from dfs.kernels.terms import (
    UNIT,
    empty_memo,
    fixed,
    log_factorial,
    memo_slot,
    mutual_information,
    n_occupied,
    room_for,
    with_margins,
)

_SMALL_EXPECTATION = 10.0


@helper
def _null_deviance(row: float, column: float, total: float) -> float:
    """The mean of 2 o ln(o / e) for a cell whose count o is hypergeometric with mean e."""
    expected = row * column / total
    if expected >= _SMALL_EXPECTATION:  # Taylor's series about e, to the fourth moment
        relative_variance = (1 - row / total) * (1 - column / total) * total / (total - 1)
        skew = (1 - 2 * row / total) * (1 - 2 * column / total)
        return relative_variance * (1 + (relative_variance / 2 - skew / 3) / expected)
    count = max(0.0, row + column - total)
    weight = 1.0
    weights = 0.0
    deviance = 0.0
    while weight > 1e-12 * weights:
        weights += weight
        if count > 0:
            deviance += weight * 2 * count * math.log(count / expected)
        weight *= (row - count) * (column - count) / ((count + 1) * (total - row - column + count + 1))
        count += 1
    return deviance / weights


@helper
def _recalled_deviance(row: float, column: float, total: float, memo: np.ndarray) -> int:
    """As a share of the total, in fixed point."""
    slot = memo_slot(int(row) + 1021 * int(column))
    if memo[slot, 0] != row or memo[slot, 1] != column or memo[slot, 2] != total:
        memo[slot, 0] = row
        memo[slot, 1] = column
        memo[slot, 2] = total
        memo[slot, 3] = fixed(_null_deviance(row, column, total) / total)
    return int(memo[slot, 3])


@kernel
def g_test(cells: np.ndarray, offsets: np.ndarray, widths: np.ndarray, known_only: bool) -> np.ndarray:
    """(4, tables): G, its degrees of freedom, and under independence its mean and the chance of this very table."""
    result = np.zeros((4, len(widths)))
    room = room_for(offsets)
    given = np.empty(1)
    memo = empty_memo()
    factorials = empty_memo()
    for i in range(len(widths)):
        table, rows, columns, total = with_margins(cells[offsets[i] : offsets[i + 1]], widths[i], int(known_only), room)
        if min(n_occupied(rows), n_occupied(columns)) < 2:
            continue
        given[0] = total
        mean = 0
        log_chance = -fixed(log_factorial(total, factorials) / total)
        result[0, i] = 2 * math.log(2.0) * total * mutual_information(table, rows, columns, given, total)
        for a in range(len(rows)):
            log_chance += fixed(log_factorial(rows[a], factorials) / total)
            for b in range(len(columns) if rows[a] else 0):
                log_chance -= fixed(log_factorial(table[a, b], factorials) / total) if table[a, b] > 1 else 0
                mean += _recalled_deviance(rows[a], columns[b], total, memo) if columns[b] else 0
        for b in range(len(columns)):
            log_chance += fixed(log_factorial(columns[b], factorials) / total)
        result[1, i] = (n_occupied(rows) - 1) * (n_occupied(columns) - 1)
        result[2, i] = mean / UNIT * total
        result[3, i] = math.exp(log_chance / UNIT * total)
    return result
