"""Whether two samples of a feature differ by enough to matter, and by more than chance."""

from typing import NamedTuple, Self

import numpy as np

from dfs.counting.independence import tested
from dfs.counting.tables import Tables
from dfs.kernels.ragged import offsets_of

_NOTABLE_PSI = 0.1
_CHANCE_OF_ANY_ALARM = 0.001
_NEARLY_ALL = 0.9
_IN_AN_EMPTY_BIN = 0.5


class Shifts(NamedTuple):
    psi: np.ndarray
    p_values: np.ndarray
    vanished: np.ndarray
    """The share of the earlier bins that are now empty."""

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray, heights: np.ndarray) -> Self:
        """From the rows of both samples in each bin, feature after feature."""
        starts = offsets_of(heights)[:-1]
        counts = np.column_stack([before, after]).astype(np.int64)
        totals = np.repeat(np.add.reduceat(counts, starts), heights, axis=0)
        shares = np.maximum(counts, _IN_AN_EMPTY_BIN) / np.maximum(totals, 1)
        # An empty bin must not seem to hold more than the other sample has there.
        old, new = np.where(counts > 0, shares, shares.min(axis=1, keepdims=True)).T
        psi = np.add.reduceat((new - old) * np.log(new / old), starts)
        p_values = tested(Tables(counts.reshape(-1), heights, np.full(len(heights), 2)), False)
        n_earlier, n_gone = (
            np.add.reduceat(mask, starts, dtype=int) for mask in (before > 0, (before > 0) & (after == 0))
        )
        return cls(psi, p_values, n_gone / np.maximum(n_earlier, 1))

    @property
    def are_notable(self) -> np.ndarray:
        """Small samples have a high index by chance. Thousands of levels have a low one though all have changed."""
        is_large = (self.psi >= _NOTABLE_PSI) | (self.vanished >= _NEARLY_ALL)
        return is_large & (self.p_values * len(self.psi) <= _CHANCE_OF_ANY_ALARM)
