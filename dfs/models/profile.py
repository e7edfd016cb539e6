"""What a model needs to know about each column in the rows that it learns from."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dfs.counting.binning.binned import warn_of_kinds
from dfs.counting.binning.pooling import without_crowded_noise
from dfs.counting.codes.values import ValueColumns
from dfs.counting.training_set import TrainingSet
from dfs.data.columns import Columns
from dfs.data.schema import Scale
from dfs.encoding.bins import CodeCounts, Identifiers, Kind
from dfs.kernels.segments import finite_ranges
from dfs.models.adjustments import Adjustments, occurring
from dfs.runtime.graph import Graph


@dataclass(frozen=True)
class Profile:
    columns: np.ndarray
    nominal: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The range of the finite values that are not wild."""
    n_values: np.ndarray
    n_stored: np.ndarray
    """How many of its cells are not 0, whether or not the data is sparse."""
    unlike: np.ndarray
    """The chance that two of its known values differ."""
    spread: np.ndarray
    """Whether a missing value is to say nothing, as it does when it is spread."""
    adjustments: Adjustments

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, which: np.ndarray | slice) -> "Profile":
        return Profile(*(part[which] for part in vars(self).values()))

    def training_values(self, training: TrainingSet) -> ValueColumns:
        """Of its columns, in the examples that it describes."""
        return self.adjustments.for_training().applied(training.encoded.values[self.columns])


def profile_of(
    training: TrainingSet,
    columns: np.ndarray,
    identifiers: Identifiers | None = None,
    *,
    keep_empty: bool = False,
    keep_wild: bool = False,
    nominal_by_type: bool = False,
    by_thresholds: bool = False,
) -> Profile:
    """Of those `columns` that are no identifiers, and have a value. `identifiers` are by default those of a learner.

    With `keep_wild`, no value counts as wild. With `nominal_by_type`, numbers are numeric however few they are.
    `by_thresholds` is as in `Adjustments`.
    """
    if not len(columns):
        low, high, n_values, n_stored, unlike = np.empty((5, 0))
        nominal, spread = np.empty((2, 0), bool)
        return Profile(columns, nominal, low, high, n_values, n_stored, unlike, spread, Adjustments.none(0))
    graph = Graph()
    identifiers = training.identifiers if identifiers is None else identifiers
    finish = partial(
        _facts,
        identifiers=identifiers,
        keep_wild=keep_wild,
        nominal_by_type=nominal_by_type,
        by_thresholds=by_thresholds,
    )
    parts = graph.run(
        "profile", [task for _, task in training.unweighted.fine_tables(graph, columns, training.target.codes, finish)]
    )
    *facts, adjustments = zip(*parts, strict=True)
    kinds, nominal, low, high, n_values, n_stored, unlike = map(np.concatenate, facts)
    spread = np.zeros(len(columns), bool)
    profile = Profile(columns, nominal, low, high, n_values, n_stored, unlike, spread, Adjustments.stacked(adjustments))
    return profile[(kinds != Kind.IDENTIFIER) & (keep_empty | (profile.n_values > 0))]


def warn_of_columns(features: Columns, training: TrainingSet) -> None:
    """What a selector's fit would say about the kinds of column."""
    kinds = np.full(len(features), Kind.NOMINAL)
    by_type = training.encoded.scales >= Scale.CATEGORY
    doubtful = np.flatnonzero(by_type | training.rising)
    kinds[np.setdiff1d(doubtful, profile_of(training, doubtful, keep_empty=True).columns)] = Kind.IDENTIFIER
    warn_of_kinds(features, training.encoded, kinds)


def _facts(
    counted: CodeCounts,
    identifiers: Identifiers,
    keep_wild: bool,
    nominal_by_type: bool,
    by_thresholds: bool,
) -> tuple[Any, ...]:
    codebook = counted.codebook
    tops = codebook.tops
    kinds = without_crowded_noise(counted.kinds(identifiers), counted)
    nominal = codebook.scales >= Scale.CATEGORY if nominal_by_type else kinds == Kind.NOMINAL
    adjustments = Adjustments.of(counted, nominal, by_thresholds)
    if keep_wild:
        adjustments = adjustments.unfenced()
    ends = np.where(codebook.exact, [counted.low, counted.high], [codebook.low, codebook.high])
    low, high = _tame(ends, adjustments.fences, counted) if np.isfinite(adjustments.fences).any() else ends
    # A sampled grid may lack 0. The code that takes it stands in, so that a sparse column of weights counts as sparse.
    above = tops.values >= 0
    is_zero = np.where(np.repeat(codebook.exact, tops.sizes), tops.values == 0, above & ~np.roll(above, 1))
    is_zero &= np.repeat(codebook.low <= 0, tops.sizes)
    counts = counted.totals
    n_stored = tops.sums(counts * ~is_zero)
    known = counts * ~np.isnan(tops.values)
    shares = known / np.repeat(np.maximum(tops.sums(known), 1), tops.sizes)
    unlike = 1 - np.bincount(tops.owners, shares**2)
    return kinds, nominal, low, high, counted.n_values, n_stored, unlike, adjustments


def _tame(ends: np.ndarray, fences: np.ndarray, counted: CodeCounts) -> np.ndarray:
    """(2, columns): the ends of each range, or on a side that has wild values, the last value before them."""
    tops = counted.codebook.tops
    lower, upper = fences[tops.owners].T
    tame = tops.where(occurring(counted) & (lower < tops.values) & (tops.values < upper))
    return np.where(np.isfinite(fences.T), finite_ranges(tame.values, tame.offsets), ends)
