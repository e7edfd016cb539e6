"""Recognising a copy in another unit among columns with more values than codes.

Each such column has a grid of its own, so MDL cuts a column and its copy in slightly different places, and their SU
falls short of 1. Quantiles hardly move with the grid.
"""

from functools import cache

import numpy as np

from dfs.counting.binning.binned import BinnedData
from dfs.counting.codes.columns import CodeColumns
from dfs.encoding.bins import Kind
from dfs.measures.correlations import Counter
from dfs.measures.pair_scores import pair_counter

_WORTH_A_LOOK = 0.5
_N_QUANTILES = 64
_FEWEST_QUANTILES = 8
_ALIKE_BUT_FOR_THE_GRID = 0.95  # Copies have about 0.98.


def seeing_copies(counter: Counter, binned: BinnedData, candidates: np.ndarray, spread: bool) -> Counter:
    """The same counter of the SU between `candidates`, except that such copies get 1."""
    sampled = binned.training.encoded.sampled[candidates]
    numeric = binned.kinds[candidates] < Kind.NOMINAL
    if not sampled.any() or binned.binning.method == "width":
        return counter

    @cache
    def in_quantiles() -> CodeColumns:
        return binned.in_quantiles(candidates, _N_QUANTILES)

    def count(anchors: np.ndarray, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        su = counter(anchors, columns, wanted)
        close = wanted & (su >= _WORTH_A_LOOK) & (sampled[anchors, None] | sampled[columns])
        close &= numeric[anchors, None] & numeric[columns]
        if not close.any():
            return su
        features = in_quantiles()
        # Columns that are nearly always 0 would be alike for that alone.
        spread_out = features.n_bins > _FEWEST_QUANTILES
        alike = pair_counter(features, binned.training.sample, "su", spread)(anchors, columns, close)
        return np.where((alike > _ALIKE_BUT_FOR_THE_GRID) & spread_out[anchors, None] & spread_out[columns], 1.0, su)

    return count
