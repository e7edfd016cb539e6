"""Information in tables of few rows, as sums of n log n that are looked up.

The logarithms are in fixed point, and each is the sum of its prime factors'. So what cancels on paper cancels exactly:
independence gives 0, and tables of equal information tie.
"""

import math

import numpy as np

from dfs.kernels.compile import helper, inlined, kernel
from dfs.kernels.machine import at

_FEW, _UNIT = 1024, 2.0**49  # so that n log n fits


def _n_log_n() -> np.ndarray:
    logs = [0, 0]
    for n in range(2, _FEW):
        factor = next((factor for factor in range(2, math.isqrt(n) + 1) if n % factor == 0), 0)
        logs.append(logs[factor] + logs[n // factor] if factor else round(math.log2(n) * _UNIT))
    return np.arange(_FEW) * logs


_N_LOG_N = _n_log_n()


@inlined
def _of_cells(counts: np.ndarray, start: int, stop: int, width: int, size: int, columns: np.ndarray) -> tuple[int, int]:
    """The sums over a table's cells, and over its rows within each group of columns. It adds to `columns`."""
    of_cells = of_rows = 0
    while start < stop:  # not ranges, for which preparing vectors takes longer than these few turns
        column = 0
        while column < width:
            in_row, end = 0, column + size
            while column < end:
                count = at(counts, start + column)
                columns[np.uint64(column)] += count
                of_cells, in_row, column = of_cells + at(_N_LOG_N, count), in_row + count, column + 1
            of_rows += at(_N_LOG_N, in_row)
        start += width
    return of_cells, of_rows


@helper
def _of_entries(
    counts: np.ndarray, places: np.ndarray, divisor: int, width: int, size: int, columns: np.ndarray
) -> tuple[int, int]:
    """The same from counts that are divided first, and that may be only the cells at some rising places."""
    of_cells = of_rows = in_row = last_row = 0
    for k in range(len(counts)):
        count, place = counts[k] // divisor, places[k] if len(places) else k
        if place // size != last_row:
            of_rows, in_row, last_row = of_rows + _N_LOG_N[in_row], 0, place // size
        columns[place % width] += count
        of_cells, in_row = of_cells + _N_LOG_N[count], in_row + count
    return of_cells, of_rows + _N_LOG_N[in_row]


@inlined
def _of_margin(columns: np.ndarray, width: int, size: int) -> tuple[int, int]:
    """The sums over the columns and over their groups. It leaves them at zero."""
    of_columns = of_groups = column = 0
    while column < width:
        in_group, end = 0, column + size
        while column < end:
            count, columns[np.uint64(column)] = at(columns, column), 0
            of_columns, in_group, column = of_columns + at(_N_LOG_N, count), in_group + count, column + 1
        of_groups += at(_N_LOG_N, in_group)
    return of_columns, of_groups


@helper
def _common_divisor(counts: np.ndarray) -> int:
    divisor = 0
    for count in counts:
        rest = count
        while rest:
            divisor, rest = rest, divisor % rest
        if divisor == 1:
            break
    return divisor


@kernel
def looked_up_information(
    counts: np.ndarray, starts: np.ndarray, places: np.ndarray, widths: np.ndarray, n_classes: int
) -> np.ndarray:
    """What `measuring.information` gives, or NaN for a table of more rows, where this would lose a small gain."""
    result, widest = np.full((3, len(widths)), np.nan), 0
    for width in widths:
        widest = max(widest, width)
    columns = np.zeros(widest, np.int64)
    for i, width in enumerate(widths):
        start, stop, size, total = starts[i], starts[i + 1], n_classes or width, 0
        for entry in range(np.uint64(start), np.uint64(stop)):
            total += counts[entry]
        divisor = 1 if total < _FEW else _common_divisor(counts[start:stop])  # a multiple of a table has the same bits
        if total >= _FEW * divisor:
            continue
        if len(places) or divisor > 1:
            of_cells, of_rows = _of_entries(counts[start:stop], places[start:stop], divisor, width, size, columns)
        else:
            of_cells, of_rows = _of_cells(counts, start, stop, width, size, columns)
        of_columns, of_groups = _of_margin(columns, width, size)
        sums = of_groups - of_rows, of_groups - of_columns, (of_groups - of_columns) - (of_rows - of_cells)
        for k in range(3):
            result[k, i] = max(sums[k], 0) // max(total // divisor, 1) / _UNIT
    return result
