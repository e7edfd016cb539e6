"""Naive Bayes's sums, in fixed point, so that blocks add up the same in any order.

Values are ragged by column. A column that is not full has `rows`, and zeros in the others.
"""

from typing import Any

import numpy as np

from dfs.kernels.compile import helper, inlined, kernel
from dfs.kernels.machine import at

DEEPEST = 2.0**20
"""No one value makes a class less likely by more than this many nats."""
LIMB = 2.0**30

_FEW_LEVELS = 4


@inlined
def _limbs(value: float, low: float, scale: float) -> tuple[Any, ...]:
    known = abs(value) < np.inf
    scaled = (value / 2 - low / 2) * scale if known else 0.0
    first = scaled * LIMB
    second = scaled * scaled * LIMB
    a = np.floor(first)
    c = np.floor(second)
    # Most processors turn several floats at once only into 32 bits, which the lower limbs always fit.
    b = np.int32((first - a) * LIMB)
    d = np.int32((second - c) * LIMB)
    return np.int64(known), np.int64(a), np.int64(b), np.int64(c), np.int64(d)


@kernel
def class_moments(
    values: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    by_class: np.ndarray,
    class_starts: np.ndarray,
    ranges: np.ndarray,
) -> np.ndarray:
    """(columns, classes, 5): the finite values, and in two limbs each the sums of them and of their squares.

    Values are scaled to their column's range. `by_class` has the rows in the order of their labels, of which -1 is
    left out.
    """
    n_classes = len(class_starts) - 1
    sums = np.zeros((len(ranges), n_classes, 5), np.int64)
    class_values = np.empty(len(labels))
    for column in range(len(ranges)):
        start = offsets[column]
        stop = offsets[column + 1]
        low = ranges[column, 0]
        scale = 1 / (ranges[column, 1] / 2 - low / 2)
        zero = _limbs(0.0, low, scale)
        for label in range(n_classes):
            # With the class's values together, its sums take many of them at once.
            first = class_starts[label]
            size = class_starts[label + 1] - class_starts[label]
            n_own = size if stop - start == len(labels) else 0
            for i in range(n_own):
                class_values[i] = at(values, start + at(by_class, first + i))
            for cell in range(start, stop if stop - start < len(labels) else start):
                class_values[n_own] = values[cell]
                n_own += labels[rows[cell]] == label
            n_omitted = size - n_own
            n = a = b = c = d = 0
            for i in range(n_own):
                limbs = _limbs(class_values[i], low, scale)
                n = n + limbs[0]
                a = a + limbs[1]
                b = b + limbs[2]
                c = c + limbs[3]
                d = d + limbs[4]
            for limb, total in enumerate((n, a, b, c, d)):
                sums[column, label, limb] = total + n_omitted * zero[limb]
    return sums


@helper
def _add_terms(values: np.ndarray, levels: np.ndarray, terms: np.ndarray, unit: float, sums: np.ndarray) -> None:
    """Add one column's term for each value to (classes, values) sums."""
    for label in range(len(sums)):
        out = sums[label]
        if np.isnan(levels[0]):
            half_mean = terms[0, label] / 2
            steepness = 1 / terms[1, label]
            log_width = terms[2, label]
            for i in range(len(values)):
                z = (values[i] / 2 - half_mean) * steepness
                term = -2 * z * z - log_width
                out[i] += int((term if term > -DEEPEST else -DEEPEST) * unit) if np.isfinite(values[i]) else 0
        elif len(levels) <= _FEW_LEVELS:
            for level in range(len(levels)):
                value = levels[level]
                whole = int(terms[level, label] * unit)
                for i in range(len(values)):
                    out[i] += whole if values[i] == value else 0
        else:
            for i in range(len(values)):
                level = 0
                span = len(levels)
                while span > 1:
                    half = span >> 1
                    level += half * (at(levels, level + half) <= values[i])
                    span -= half
                out[i] += int(at(terms, level * len(sums) + label) * unit) if at(levels, level) == values[i] else 0


@kernel
def log_likelihoods(
    values: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    n_rows: int,
    levels: np.ndarray,
    level_offsets: np.ndarray,
    terms: np.ndarray,
    unit: float,
) -> np.ndarray:
    """(classes, rows). An unknown value adds nothing.

    `terms` has a row for each of `levels`. A nominal column has its rising levels there, with their log-probabilities.
    A numeric one has three NaNs, with the means, the deviations and their logarithms.
    """
    n_classes = terms.shape[1]
    sums = np.zeros((n_classes, n_rows), np.int64)
    shared = np.zeros((n_classes, 1), np.int64)
    stored = np.empty((n_classes, n_rows + 1), np.int64)
    own_values = np.zeros(n_rows + 1)
    for column in range(len(offsets) - 1):
        start = offsets[column]
        size = offsets[column + 1] - offsets[column]
        first = level_offsets[column]
        end = level_offsets[column + 1]
        if size == n_rows:
            _add_terms(values[start : start + size], levels[first:end], terms[first:end], unit, sums)
            continue
        # The zero that is not stored comes first. It counts for every row, and each stored cell takes it back.
        for i in range(size):
            own_values[i + 1] = values[start + i]
        stored[:, : size + 1] = 0
        _add_terms(own_values[: size + 1], levels[first:end], terms[first:end], unit, stored)
        for label in range(n_classes):
            shared[label, 0] += stored[label, 0]
            for i in range(size):
                sums[label, np.uint64(rows[start + i])] += stored[label, i + 1] - stored[label, 0]
    return sums + shared
