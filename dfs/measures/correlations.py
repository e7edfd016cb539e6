"""The driver's cache of the correlations between features. It holds a bounded number of pairs."""

from collections.abc import Callable

import numpy as np

from dfs.data.blocks import compact
from dfs.runtime import progress

Counter = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Given rising anchors, rising columns and an (anchors, columns) mask, a matrix with the SU of each wanted pair."""

WEKA_ZERO = 1e-6
MOST_PAIRS_AT_ONCE = 2**20
"""The largest rectangle to ask for, unless a single row of it is larger."""
_MOST_HELD = 2**25  # This is 256 MB.


class Correlations:
    """Relevance to the class for every feature, and SU between features on demand, a `batch` at a time."""

    def __init__(self, relevance: np.ndarray, counter: Counter, batch: int, weka_rules: bool = False) -> None:
        self.batch = batch
        self.n_pairs = 0
        self._counter = counter
        self._weka_rules = weka_rules
        self.relevance = _as_weka(relevance, 0.0) if weka_rules else relevance
        self._held = _Held(len(relevance))

    def __len__(self) -> int:
        return len(self.relevance)

    def between(
        self,
        anchors: np.ndarray,
        columns: np.ndarray,
        *,
        wanted: np.ndarray | None = None,
        ahead: np.ndarray | None = None,
    ) -> np.ndarray:
        """An (anchors, columns) matrix of SU as it was measured, with 0 for a feature against itself.

        Outside the mask `wanted` it may have NaN. If it takes a round trip, the anchors in `ahead` are counted too.
        """
        values = self.at_hand(anchors, columns)
        lacking = np.isnan(values) if wanted is None else wanted & np.isnan(values)
        if not lacking.any():
            return values
        ahead = anchors[:0] if ahead is None else np.setdiff1d(ahead, anchors)
        more = self.at_hand(ahead, columns)
        lacking = np.vstack([lacking, np.isnan(more)])
        return self._completed(np.append(anchors, ahead), columns, np.vstack([values, more]), lacking)[: len(anchors)]

    def in_passing(self, anchors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The same for rising features that have none in common, and whose pairs are not worth holding."""
        values = self.at_hand(anchors, columns)
        self._count(anchors, columns, np.isnan(values), values)
        return values

    def at_hand(self, anchors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The same without counting, and so with NaN for each pair that is not held."""
        values = self._held.look_up(anchors, columns)
        values[anchors[:, None] == columns] = 0.0
        return values

    def ruled(self, su: np.ndarray) -> np.ndarray:
        """What the search takes the SU of two different features to be."""
        return _as_weka(su, 1.0) if self._weka_rules else su

    def _completed(
        self, anchors: np.ndarray, columns: np.ndarray, values: np.ndarray, lacking: np.ndarray
    ) -> np.ndarray:
        """The `values` of a rectangle, with the pairs that are `lacking` counted in one round trip, and held."""
        # Features on both sides give each pair twice.
        square = np.ix_(*np.intersect1d(anchors, columns, assume_unique=True, return_indices=True)[1:])
        lacking[square] = np.triu(lacking[square] | lacking[square].T)
        self._count(anchors, columns, lacking, values)
        values[square] = np.fmax(values[square], values[square].T)
        busy = lacking.any(axis=1)
        if self._held.size_with(anchors[busy], columns) > _MOST_HELD:
            self._held = _Held(len(self))
        self._held.store(anchors[busy], columns, values[busy])
        return values

    def _count(self, anchors: np.ndarray, columns: np.ndarray, wanted: np.ndarray, values: np.ndarray) -> None:
        """Write the `wanted` pairs into `values`."""
        rows = np.flatnonzero(wanted.any(axis=1))
        if not len(rows):
            return
        rows = rows[np.argsort(anchors[rows])]
        rising = np.argsort(columns)
        asked = wanted[rows]
        counted = self._counter(anchors[rows], columns[rising], asked[:, compact(rising)])
        values[rows] = np.where(asked, counted[:, compact(np.argsort(rising))], values[rows])
        self.n_pairs += int(np.count_nonzero(asked))
        progress.note(f"{self.n_pairs:,} pairs counted")


class _Held:
    """A matrix with a row for each feature that has been an anchor, and a column for each counted against one.

    A search comes back to the same few features, so it is well filled. All others share row 0 and column 0, of NaN.
    """

    def __init__(self, n_features: int) -> None:
        self._anchors = _Places(n_features)
        self._others = _Places(n_features)
        self.values = np.full((1, 1), np.nan)

    def look_up(self, anchors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(anchors, columns). A pair may have been counted either way round."""
        values = self.values.take(self._cells(anchors, columns))
        turned = np.flatnonzero(self._anchors.of[columns])
        values[:, turned] = np.fmax(values[:, turned], self.values.take(self._cells(columns[turned], anchors)).T)
        return values

    def size_with(self, anchors: np.ndarray, columns: np.ndarray) -> int:
        """How many cells it would have in use, to take these."""
        return self._anchors.count_with(anchors) * self._width_with(columns)

    def store(self, anchors: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        used = self.values[: self._anchors.count]
        height = self._anchors.count_with(anchors)
        width = self._width_with(columns)
        if height > len(self.values) or width > used.shape[1]:
            # Spare rows take no memory until they are written to.
            self.values = np.empty((max(height, min(4 * height, _MOST_HELD // width)), width))
            self.values[: len(used), : used.shape[1]] = used
            self.values[: len(used), used.shape[1] :] = np.nan
        self.values[len(used) : height] = np.nan
        self._anchors.add(anchors)
        self._others.add(columns)
        self.values.reshape(-1)[self._cells(anchors, columns)] = values

    def _cells(self, anchors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._anchors.of[anchors, None] * self.values.shape[1] + self._others.of[columns]

    def _width_with(self, columns: np.ndarray) -> int:
        """It grows by at least a half, so that the matrix is seldom copied."""
        width = self.values.shape[1]
        needed = self._others.count_with(columns)
        return width if needed <= width else min(max(needed, width * 3 // 2), len(self._others.of) + 1)


class _Places:
    """The place of each feature along one side of that matrix."""

    def __init__(self, n_features: int) -> None:
        self.of = np.zeros(n_features, np.int64)
        self.count = 1

    def count_with(self, features: np.ndarray) -> int:
        return self.count + int(np.count_nonzero(self.of[features] == 0))

    def add(self, features: np.ndarray) -> None:
        new = features[self.of[features] == 0]
        self.of[new] = self.count + np.arange(len(new))
        self.count += len(new)


def _as_weka(values: np.ndarray, for_zero: float) -> np.ndarray:
    return np.where(values < WEKA_ZERO, for_zero, values).astype(np.float32).astype(np.float64)
