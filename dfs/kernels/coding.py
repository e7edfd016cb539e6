"""Values to codes: by their places among sorted edges, or for bytes by a table."""

import numpy as np

from dfs.kernels.compile import helper, kernel
from dfs.kernels.machine import TILE, at, equal_bits, lowest_one, turn_tile

_FEW_EDGES = 16
_BUCKETS_PER_EDGE = 4
_BATCH = 1024


@helper
def _count_below(values: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(values)):
        codes[i] = not np.isnan(values[i])
    for edge in edges:
        for i in range(len(values)):
            codes[i] += np.uint16(edge < values[i])


@helper
def _bucket(value: float, low: float, scale: float, last: float) -> np.int32:
    """It never falls as the value rises. NaN is in the first."""
    place = (value - low) * scale + 1
    return np.int32((place if place < last else last) if place > 0 else 0.0)


@kernel
def places(
    values: np.ndarray, offsets: np.ndarray, edges: np.ndarray, firsts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For ragged float64 columns: 0 for NaN, else 1 + how many of the column's edges lie strictly below the value.

    A column's edges are ``edges[firsts[column]:ends[column]]``. Equal buckets over most of their range say where to
    look; a crowded bucket, as an outlier's is, is bisected.
    """
    most = 0
    for column in range(len(firsts)):
        most = max(most, ends[column] - firsts[column])
    codes, buckets, crowded = np.empty(len(values), np.uint16), np.empty(_BATCH, np.int32), np.empty(_BATCH, np.bool_)
    own, before = np.empty(most + 3), np.empty(_BUCKETS_PER_EDGE * most + 4, np.uint16)
    for column in range(len(offsets) - 1):
        first, n_edges, stop = firsts[column], ends[column] - firsts[column], offsets[column + 1]
        if n_edges <= _FEW_EDGES:
            for start in range(offsets[column], stop, _BATCH):
                end = min(start + _BATCH, stop)
                _count_below(values[start:end], edges[first : first + n_edges], codes[start:end])
            continue
        low, high = edges[first + n_edges // 64], edges[first + n_edges - 1 - n_edges // 64]
        n_buckets = min(_BUCKETS_PER_EDGE * n_edges, 2 * (stop - offsets[column]))
        # A range too wide for a float has one bucket.
        scale, last = n_buckets / (high - low) if high - low < np.inf else np.nan, n_buckets + 1.0
        before[: n_buckets + 3], own[n_edges : n_edges + 3], n_before = 0, np.inf, np.uint16(0)
        for edge in range(n_edges):
            own[edge] = edges[first + edge]
            before[np.uint32(_bucket(own[edge], low, scale, last) + 1)] = edge + 1
        for bucket in range(n_buckets + 3):
            before[bucket] = n_before = max(n_before, before[bucket])
        for start in range(offsets[column], stop, _BATCH):
            batch, out = values[start : min(start + _BATCH, stop)], codes[start:]
            for i in range(len(batch)):
                buckets[i] = _bucket(batch[i], low, scale, last)
            for i in range(len(batch)):
                value, below = batch[i], np.int64(at(before, buckets[i]))
                passed = np.int64(at(own, below) < value) + np.int64(at(own, below + 1) < value)
                out[i], crowded[i] = 0 if np.isnan(value) else below + passed + 1, at(own, below + 2) < value
            crowded[len(batch) : len(batch) + 64] = False
            for word in range(0, len(batch), 64):
                marks = equal_bits(crowded, word, 1)
                while marks:
                    i, marks = word + lowest_one(marks), marks & (marks - np.uint64(1))
                    value, below = batch[i], np.int64(at(before, buckets[i])) + 3
                    span = at(before, buckets[i] + 1) - below + 1
                    while span > 1:
                        half = span >> 1
                        below += half * (at(own, below + half - 1) < value)
                        span -= half
                    out[i] = below + 1
    return codes


@kernel
def turned(matrix: np.ndarray) -> np.ndarray:
    """The transpose of a matrix of bytes whose sides are at least `TILE`. The last tiles overlap their neighbours."""
    n_rows, n_columns = matrix.shape
    columns = np.empty((n_columns, n_rows), np.uint8)
    for band in range(0, n_rows, 8 * TILE):  # whole cache lines are written while the rows are still in the cache
        for left in range(0, n_columns, TILE):
            column = min(left, n_columns - TILE)
            for top in range(band, min(band + 8 * TILE, n_rows), TILE):
                row = min(top, n_rows - TILE)
                turn_tile(matrix, row * n_columns + column, n_columns, columns, column * n_rows + row, n_rows)
    return columns


@kernel
def occurring(indices: np.ndarray, n_values: int) -> np.ndarray:
    """For (columns, rows) bytes: a (columns, values) mask of the values that each column has."""
    found = np.zeros((len(indices), n_values), np.bool_)
    for column in range(len(indices)):
        for row in range(indices.shape[1]):
            found[column, indices[column, row]] = True
    return found


@kernel
def looked_up(indices: np.ndarray, tables: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For (columns, rows) bytes: each byte's entry in its column's table. `found` is as `occurring` gives it."""
    codes, last = np.empty(indices.shape, tables.dtype), np.uint8(tables.shape[1] - 1)
    for column in range(len(indices)):
        own, table, out, first = indices[column], tables[column], codes[column], np.argmax(found[column])
        shift, even, at_last = np.int16(table[first]) - np.int16(first), True, table[last]
        for value in range(last):
            even &= not found[column, value] or table[value] == value + shift
        if even:  # as whole numbers without gaps are, and then many rows are done at once
            for row in range(len(own)):
                out[row] = at_last if own[row] == last else np.int16(np.int16(own[row]) + shift)
        else:
            for row in range(len(own)):
                out[row] = at(table, own[row])
    return codes
