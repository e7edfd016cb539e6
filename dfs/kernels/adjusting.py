"""Finding wild values, and putting the values of ragged columns in the terms that a model has learnt."""

import numpy as np

from dfs.kernels.compile import helper, kernel

_WILD_GAP = 5.0
"""How many times as wide as the other values' range the gap before a wild value is."""
_ONE_IN = 10
"""At most one in this many rows, and of the distinct values, is wild on each side."""
_MARGIN = 0.25
"""How far beyond the others a wild value is put, as a share of their range. It stays apart, since it may be telling."""


@helper
def _inner_end(counts: np.ndarray) -> int:
    """The place of the first value that cannot be wild, as it has too many rows or too many values before it."""
    most_rows = counts.sum() // _ONE_IN
    most_values = max(1, len(counts) // _ONE_IN)
    place = 0
    n_rows = counts[0]
    while place < most_values and n_rows <= most_rows:
        place += 1
        n_rows += counts[place]
    return place


@helper
def _last_tame(halves: np.ndarray, inner: int, opposite: float) -> int:
    """Going outwards from `inner` to the first value, the place of the last one before a wild gap."""
    for place in range(inner, 0, -1):
        span = abs(halves[place] - opposite)
        if span > 0 and abs(halves[place - 1] - halves[place]) > _WILD_GAP * span:
            return place
    return 0


@kernel
def wild_fences(values: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(columns, 2): where the wild values of each side are put, or -inf and inf if there are none.

    Each column has its distinct finite values, rising, and `counts` has the rows of each.
    """
    fences = np.empty((len(offsets) - 1, 2))
    for column in range(len(fences)):
        fences[column, 0] = -np.inf
        fences[column, 1] = np.inf
        start = offsets[column]
        stop = offsets[column + 1]
        if stop - start < 3:
            continue
        rising = values[start:stop] / 2  # No difference of halves overflows.
        falling = rising[::-1]
        inner_low = _inner_end(counts[start:stop])
        inner_high = _inner_end(counts[start:stop][::-1])
        low = _last_tame(rising, inner_low, falling[inner_high])
        high = _last_tame(falling, inner_high, rising[low])
        low = _last_tame(rising, inner_low, falling[high])  # Both gaps are judged against all the tame values.
        margin = _MARGIN * (falling[high] - rising[low])
        if low:
            fences[column, 0] = 2 * max(rising[low] - margin, rising[0])
        if high:
            fences[column, 1] = 2 * min(falling[high] + margin, falling[0])
    return fences


@helper
def _nearest_levels(values: np.ndarray, levels: np.ndarray, found: np.ndarray) -> None:
    """Of two that are as near, the lower. A level at a time, so that many values are done at once."""
    for i in range(len(values)):
        found[i] = values[i] if np.isnan(values[i]) else levels[0]
    for above in range(1, len(levels)):
        level = levels[above]
        middle = levels[above - 1] / 2 + level / 2
        for i in range(len(values)):
            found[i] = level if values[i] > middle else found[i]


@kernel
def adjusted(
    values: np.ndarray,
    offsets: np.ndarray,
    fences: np.ndarray,
    levels: np.ndarray,
    level_offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    """The values as `Adjustments` describes them."""
    for column in range(len(fences)):
        known_levels = levels[level_offsets[column] : level_offsets[column + 1]]
        start = offsets[column]
        stop = offsets[column + 1]
        if len(known_levels) and known_levels[-1] != np.inf:
            _nearest_levels(values[start:stop], known_levels, out[start:stop])
            continue
        for i in range(start, stop):
            value = values[i]
            if np.isnan(value):
                out[i] = value
            elif len(known_levels):
                out[i] = value if known_levels[np.searchsorted(known_levels, value)] == value else np.inf
            else:
                out[i] = min(max(value, fences[column, 0]), fences[column, 1]) if np.isfinite(value) else value
