"""Contingency tables to measures of association. They come end to end, as the counting kernels make them."""

import math

import numpy as np

from dfs.kernels.compile import helper, kernel
from dfs.kernels.machine import at
from dfs.kernels.terms import (
    NEAREST_TO_ONE,
    UNIT,
    Table,
    empty_memo,
    fixed,
    log_term,
    memo_slot,
    mutual_information,
    n_occupied,
    room_for,
    with_margins,
)

_FEWEST_CELLS_RECALLED = 32


@helper
def _treated(cells: np.ndarray, width: int, spread: bool, room: np.ndarray) -> Table:
    """The table with missing as a value of its own, or spread over the other values in proportion to their counts."""
    table, rows, columns, total = with_margins(cells, width, 0, room)
    neither = table[0, 0]
    n_row_known = total - rows[0]
    n_column_known = total - columns[0]
    if not spread or n_row_known == 0 or n_column_known == 0 or rows[0] + columns[0] == 0:
        return table, rows, columns, total

    only_row_missing = rows[0] - neither
    only_column_missing = columns[0] - neither
    n_both_known = n_row_known - only_column_missing
    # With no row that has both values, those that have neither stay where they are.
    share, left = (neither / n_both_known, 0.0) if n_both_known else (0.0, neither)
    for a in range(1, len(rows)):
        for b in range(1, width):
            inflow = rows[a] / n_row_known * table[0, b] + columns[b] / n_column_known * table[a, 0]
            table[a, b] += inflow + table[a, b] * share
    # The margins come from whole counts, because a sum of the fractional cells would depend on their order.
    for a in range(1, len(rows)):
        rows[a] += rows[a] / n_row_known * only_row_missing + (rows[a] - table[a, 0]) * share
        table[a, 0] = 0.0
    for b in range(1, width):
        columns[b] += columns[b] / n_column_known * only_column_missing + (columns[b] - table[0, b]) * share
        table[0, b] = 0.0
    table[0, 0] = rows[0] = columns[0] = left
    return table, rows, columns, total


@helper
def _entropy(margin: np.ndarray, total: float) -> float:
    bits = n_levels = 0
    for level in range(len(margin)):
        bits += log_term(margin[level], total, margin[level], total)
        n_levels += margin[level] > 0
    return bits / UNIT if n_levels > 1 else 0.0


@helper
def _recalled(count: int, total: int, memo: np.ndarray) -> int:
    """A margin's term of its entropy."""
    slot = memo_slot(count)
    if memo[slot, 0] != count or memo[slot, 2] != total:
        memo[slot, 0] = count
        memo[slot, 2] = total
        memo[slot, 3] = log_term(float(count), float(total), float(count), float(total))
    return int(memo[slot, 3])


@helper
def _log_terms(counts: np.ndarray, bottoms: np.ndarray, n_cells: np.uint64, total: int, memo: np.ndarray) -> int:
    """The sum of the `log_term` of some cells that are not zero, in steps that each run at full speed.

    It writes over the arrays. Large tables that follow each other share many logarithms, and small ones few.
    """
    for k in range(n_cells):
        ratio = counts[k] * total / bottoms[k]
        bottoms[k] = ratio if abs(ratio - 1.0) > NEAREST_TO_ONE else 1.0
        counts[k] /= total
    bits = 0
    for k in range(n_cells):
        ratio = at(bottoms, np.int64(k))
        if n_cells < _FEWEST_CELLS_RECALLED:
            logarithm = math.log2(ratio)
        else:
            slot = memo_slot(int(ratio * 2.0**32))
            if memo[slot, 2] != ratio:
                memo[slot, 2] = ratio
                memo[slot, 3] = math.log2(ratio)
            logarithm = memo[slot, 3]
        bits += fixed(counts[k] * logarithm)
    return bits


@kernel
def dense_information(cells: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """(3, tables): the entropy of the rows, that of the columns, and their mutual information, in bits."""
    longest = largest = 0
    for i in range(len(widths)):
        longest = max(longest, heights[i], widths[i])
        largest = max(largest, heights[i] * widths[i])
    result = np.empty((3, len(widths)))
    margins = np.empty((3, longest), np.int64)  # The last holds the columns of the table before.
    counts = np.empty(largest + 1)
    bottoms = np.empty(largest + 1)
    of_cells = empty_memo()
    of_margins = empty_memo()
    first = of_columns = 0
    for i in range(len(widths)):
        height = np.uint64(heights[i])
        width = np.uint64(widths[i])
        total = 0
        for b in range(width):
            margins[1, b] = 0
        for a in range(height):
            in_row = 0
            for b in range(width):
                count = at(cells, first + np.int64(a * width + b))
                margins[1, b] += count
                in_row = in_row + count
            margins[0, a] = in_row
            total = total + in_row
        of_rows = 0
        n_filled = np.uint64(0)
        for a in range(height):
            row = margins[0, a]
            of_rows += _recalled(row, total, of_margins)
            for b in range(width if row else np.uint64(0)):
                counts[n_filled] = count = at(cells, first + np.int64(a * width + b))
                bottoms[n_filled] = float(row) * margins[1, b]
                n_filled += np.uint64(count != 0)
        bits = _log_terms(counts, bottoms, n_filled, total, of_cells)
        n_changed = np.int64(i == 0 or widths[i] != widths[i - 1])
        for b in range(width):
            n_changed += margins[1, b] != margins[2, b]
            margins[2, b] = margins[1, b]
        if n_changed:
            of_columns = 0
            for b in range(width):
                of_columns += _recalled(margins[1, b], total, of_margins)
        result[0, i] = of_rows / UNIT
        result[1, i] = of_columns / UNIT
        result[2, i] = max(min(bits, of_rows, of_columns), 0) / UNIT
        first += heights[i] * widths[i]
    return result


@kernel
def information(
    counts: np.ndarray, starts: np.ndarray, places: np.ndarray, widths: np.ndarray, n_classes: int
) -> np.ndarray:
    """The same for tables that may be sparse, or have a third variable.

    `counts` is ragged by table: all its cells, or if there are `places`, those at these rising places within it. With
    `n_classes`, the columns are each class within each value of W, and it gives only I(X; C | W), as the last.
    It visits just the cells that are not zero.
    """
    longest = widest = 0
    for i, width in enumerate(widths):
        longest = max(longest, starts[i + 1] - starts[i])
        widest = max(widest, width)
    result = np.zeros((3, len(widths)))
    filled = np.empty((longest + 1, 4), np.uint32)
    rows = np.empty(longest + 1, np.int64)
    columns = np.zeros(widest, np.int64)
    groups = np.zeros(widest, np.int64)
    for i, width in enumerate(widths):
        first = starts[i]
        size = np.uint32(n_classes or width)
        n_filled = np.uint64(0)
        for entry in range(starts[i + 1] - first):
            filled[n_filled, 0] = entry
            n_filled += np.uint64(at(counts, first + entry) != 0)
        # A row is that of one group, and only those in use are numbered.
        last_row = np.int64(-1)
        n_rows = 0
        in_row = 0
        total = 0
        per_size = 1 / size
        per_width = 1 / width
        n_groups = width // size
        for k in range(n_filled):
            count = at(counts, first + filled[k, 0])
            cell = np.uint32(at(places, first + filled[k, 0]) if len(places) else filled[k, 0])
            # Several times as quick as dividing, and the half keeps it exact.
            row = np.int64((cell + 0.5) * per_size)
            level = np.int64((cell + 0.5) * per_width)
            column = np.uint32(cell - level * width)
            n_rows = n_rows + (row != last_row)
            in_row = in_row * (row == last_row) + count
            last_row = row
            filled[k, 1] = n_rows
            filled[k, 2] = column
            filled[k, 3] = row - level * n_groups
            rows[np.uint64(n_rows)] = in_row
            columns[column] += count
            groups[filled[k, 3]] += count
            total += count
        bits = of_rows = of_columns = 0
        for k in range(n_filled):
            count = at(counts, first + filled[k, 0])
            both = float(rows[filled[k, 1]]) * columns[filled[k, 2]]
            bits += log_term(float(count), float(count) * groups[filled[k, 3]], both, float(total))
        if not n_classes:
            for a in range(1, n_rows + 1):
                of_rows += log_term(float(at(rows, a)), float(total), float(at(rows, a)), float(total))
            for b in range(width):
                of_columns += log_term(float(at(columns, b)), float(total), float(at(columns, b)), float(total))
            bits = min(bits, of_rows, of_columns)
        result[0, i] = of_rows / UNIT
        result[1, i] = of_columns / UNIT
        result[2, i] = max(bits, 0) / UNIT
        for b in range(width):
            columns[b] = groups[b] = 0
    return result


@kernel
def spread_information(cells: np.ndarray, offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The same without `n_classes`, and with missing values spread."""
    result = np.empty((3, len(widths)))
    room = room_for(offsets)
    given = np.empty(1)
    for i in range(len(widths)):
        table, rows, columns, total = _treated(cells[offsets[i] : offsets[i + 1]], widths[i], True, room)
        given[0] = total
        result[0, i] = _entropy(rows, total)
        result[1, i] = _entropy(columns, total)
        result[2, i] = min(mutual_information(table, rows, columns, given, total), result[0, i], result[1, i])
    return result


@kernel
def association(cells: np.ndarray, offsets: np.ndarray, widths: np.ndarray, spread: bool) -> np.ndarray:
    """(2, tables): Pearson's chi-squared, and the drop in the Gini impurity of the columns given the rows."""
    result = np.zeros((2, len(widths)))
    room = room_for(offsets)
    for i in range(len(widths)):
        table, rows, columns, total = _treated(cells[offsets[i] : offsets[i + 1]], widths[i], spread, room)
        most = min(n_occupied(rows), n_occupied(columns)) - 1  # This is the limit of chi-squared per row.
        if most < 1:
            continue
        scale = 64.0 / most
        chi2 = gini = 0
        for a in range(len(rows)):
            for b in range(len(columns)):
                if rows[a] > 0 and columns[b] > 0:
                    expected = rows[a] * columns[b] / total
                    square = (table[a, b] - expected) ** 2 / total
                    chi2 += fixed(scale * square / expected)
                    gini += fixed(square / rows[a])
        result[0, i] = chi2 / UNIT / scale * total
        result[1, i] = gini / UNIT
    return result


@helper
def _spread_along(array: np.ndarray, counts: np.ndarray) -> None:
    """Move what an (outer, levels, inner) array has at level 0 to the other levels, in proportion to their counts."""
    n_known = counts[1:].sum()
    for i in range(len(array) if n_known else 0):
        for j in range(array.shape[2]):
            for level in range(1, len(counts)):
                array[i, level, j] += counts[level] / n_known * array[i, 0, j]
            array[i, 0, j] = 0.0


@kernel
def spread_conditional(cells: np.ndarray, offsets: np.ndarray, widths: np.ndarray, n_classes: int) -> np.ndarray:
    """I(X; C | W) as `information` gives it, but with missing values spread."""
    result = np.empty(len(widths))
    room = room_for(offsets)
    more = room_for(offsets)
    for i in range(len(widths)):
        table, xs, wc, total = with_margins(cells[offsets[i] : offsets[i + 1]], widths[i], 0, room)
        height = len(xs)
        n_given = widths[i] // n_classes
        ws = more[:n_given]
        xw = more[n_given : n_given + height * n_given]
        for pair in range(len(xw)):
            both = 0.0
            for c in range(n_classes):
                both += at(table, pair * n_classes + c)
            xw[pair] = both
        for w in range(n_given):
            both = 0.0
            for c in range(n_classes):
                both += at(wc, w * n_classes + c)
            ws[w] = both
        # Each margin is spread from its whole counts: a sum of fractions would depend on their order.
        _spread_along(table.reshape(1, height, -1), xs)
        _spread_along(xw.reshape(1, height, -1), xs)
        _spread_along(table.reshape(height, n_given, -1), ws)
        _spread_along(xw.reshape(height, n_given, 1), ws)
        _spread_along(wc.reshape(1, n_given, -1), ws)
        _spread_along(ws.reshape(1, n_given, 1), ws.copy())
        result[i] = mutual_information(table, xw, wc, ws, total)
    return result
