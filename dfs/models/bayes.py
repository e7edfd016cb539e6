"""Naive Bayes from the tables of codes against the class, applied block by block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.task_spec import Task
from scipy.special import softmax

from dfs.counting.binning.pooling import without_crowded_noise
from dfs.counting.codes.values import Picked, ValueColumns
from dfs.counting.training_set import TrainingSet
from dfs.encoding.bins import CodeCounts, Identifiers, Kind
from dfs.encoding.floats import FloatBlock, as_ragged
from dfs.kernels.likelihood import DEEPEST, LIMB, class_moments, log_likelihoods
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.models.adjustments import Adjustments
from dfs.models.model import Model, Prediction, Prior
from dfs.models.neighbors import total
from dfs.models.profile import Profile, profile_of
from dfs.runtime.graph import Graph, call


@dataclass(frozen=True, eq=False)
class Bayes(Model):
    levels: Ragged
    terms: np.ndarray
    """Both as `log_likelihoods` takes them."""
    log_priors: np.ndarray

    def _predict(self, graph: Graph, matrix: ValueColumns, rows: Sequence[Picked], sizes: Sequence[int]) -> list[Task]:
        unit = 2.0 ** math.floor(61 - math.log2(DEEPEST * len(matrix)))
        offsets = self.levels.offsets
        bands: list[list[Task]] = [[] for _ in rows]
        for span in matrix.spans():
            in_span = slice(offsets[span.start], offsets[span.stop])
            bounds = offsets[span.start : span.stop + 1]
            part = graph.share(
                (self, span.start), (self.levels.values[in_span], bounds - bounds[0], self.terms[in_span])
            )
            for band, picked in enumerate(rows):
                bands[band].append(call(_sums, matrix[span].cells(graph, band, picked), part, unit))
        return [call(_posterior, graph.reduce("likelihood", total, parts), self.log_priors, unit) for parts in bands]


class _Fitted(NamedTuple):
    """Some columns' share of a `Bayes`."""

    sizes: np.ndarray
    """How many of the levels and terms each column has."""
    levels: np.ndarray
    terms: np.ndarray
    adjustments: Adjustments


def learn_bayes(training: TrainingSet, columns: np.ndarray, alpha: float) -> Model:
    """`alpha` is added to the count of each level in each class, and of each class. Weights count as Kish's rows."""
    encoded = training.encoded
    # With weights, the thousands of values on a column's grid stand in for all of its values.
    by_values = encoded.sampled[columns] & (training.sample.weights is None)
    parts: list[_Fitted] = []
    if len(counted := columns[~by_values]):
        graph = Graph()
        tiles = training.fine_tables(
            graph, counted, training.target.codes, partial(_fit, alpha=alpha, identifiers=training.identifiers)
        )
        parts += graph.run("bayes", [task for _, task in tiles])
    if len(sampled := profile_of(training, columns[by_values])):  # Their codes do not tell their values.
        moments = _moments_of_values(training, sampled)
        curves = _curves(moments, sampled.low, sampled.high, encoded.codes.sizes[sampled.columns])
        parts.append(_Fitted(np.full(len(sampled), 3), np.full(len(curves), np.nan), curves, sampled.adjustments))
    if not any(part.sizes.any() for part in parts):
        return Prior.of(training)
    sizes, levels, terms = (np.concatenate([part[field] for part in parts]) for field in range(3))
    found = np.append(counted, sampled.columns)
    order = np.argsort(found)[sizes[np.argsort(found)] > 0]
    places = Ragged(np.arange(len(levels)), offsets_of(sizes)).take(order)
    counts = training.class_totals() * training.sample.unit
    return Bayes(
        found[order],
        Adjustments.stacked([part.adjustments for part in parts])[order],
        Ragged(levels[places.values], places.offsets),
        terms.take(places.values, 0),
        np.where(counts > 0, np.log(counts + alpha), -np.inf),
    )


def _fit(counted: CodeCounts, alpha: float, identifiers: Identifiers) -> _Fitted:
    """A column with fewer than two values, or an identifier, gets no terms."""
    tops = counted.codebook.tops
    kinds = without_crowded_noise(counted.kinds(identifiers), counted)
    counts = counted.counts[:, 1:] * counted.unit
    adjustments = Adjustments.of(counted.unweighted, kinds == Kind.NOMINAL)
    values = tops.values
    owners = tops.owners
    seen = (counted.totals > counted.counts[:, 0]) & np.where(
        (kinds == Kind.NOMINAL)[owners], ~np.isnan(values), np.isfinite(values)
    )
    n_values = tops.sums(seen)
    nominal = (kinds == Kind.NOMINAL) & (n_values > 1)
    numeric = (kinds < Kind.NOMINAL) & (n_values > 1)
    sizes = n_values * nominal + 3 * numeric
    levels = np.full(sizes.sum(), np.nan)
    terms = np.empty((sizes.sum(), counts.shape[1]))
    is_level = np.repeat(nominal, sizes)
    if nominal.any():
        picked = np.flatnonzero(seen & nominal[owners])
        smoothed = counts[picked] + alpha
        starts = offsets_of(n_values[nominal])[:-1]
        levels[is_level] = values[picked]
        terms[is_level] = np.log(smoothed / np.repeat(np.add.reduceat(smoothed, starts), n_values[nominal], axis=0))
    if numeric.any():
        picked = np.flatnonzero(seen & numeric[owners])
        low, high = np.clip([counted.low, counted.high], *adjustments.fences.T)
        scaled = Ragged(
            _scaled(values[picked], low[owners[picked]], high[owners[picked]]), offsets_of(n_values[numeric])
        )
        moments = _moments_of_counts(scaled, counts.take(picked, axis=0))
        terms[~is_level] = _curves(moments, low[numeric], high[numeric], n_values[numeric])
    return _Fitted(sizes, levels, terms, adjustments)


def _scaled(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (np.clip(values, low, high) / 2 - low / 2) / np.maximum(high / 2 - low / 2, np.finfo(float).tiny)


def _moments_of_counts(scaled: Ragged, counts: np.ndarray) -> list[np.ndarray]:
    """(columns, classes) sums of 1, of the values scaled to their range, and of their squares."""
    return [np.add.reduceat(counts * scaled.values[:, None] ** power, scaled.offsets[:-1]) for power in range(3)]


def _moments_of_values(training: TrainingSet, profile: Profile) -> list[np.ndarray]:
    """The same, from the rows."""
    graph = Graph()
    matrix = profile.training_values(training)
    ranges = np.column_stack([profile.low, profile.high])
    tasks = []
    for span in matrix.spans(joining=False):
        parts = [
            call(_moments, matrix[span].cells(graph, band), labels, training.n_classes, ranges[span])
            for band, labels in enumerate(training.labels(graph))
        ]
        tasks.append(graph.reduce("moments", total, parts))
    n_known, *limbs = np.concatenate(graph.run("moments", tasks)).transpose(2, 0, 1)
    return [n_known, *((limbs[high] + limbs[high + 1] / LIMB) / LIMB for high in (0, 2))]


def _moments(cells: FloatBlock, labels: np.ndarray, n_classes: int, ranges: np.ndarray) -> np.ndarray:
    by_class = np.argsort(labels, kind="stable")
    class_starts = np.searchsorted(labels[by_class], np.arange(n_classes + 1, dtype=labels.dtype))
    return class_moments(*as_ragged(cells), labels, by_class, class_starts, ranges)


def _curves(moments: list[np.ndarray], low: np.ndarray, high: np.ndarray, n_values: np.ndarray) -> np.ndarray:
    """For each column in turn: the mean of each class, its deviation, and the logarithm of that."""
    # A class without values is like all classes.
    n, sums, squares = (np.where(moments[0] > 0, moment, moment.sum(axis=1, keepdims=True)) for moment in moments)
    n = np.where(n > 0, n, 1)
    means = sums / n
    half_range = (high / 2 - low / 2)[:, None]
    # Values are known only to within their spacing, so a class whose values are all alike is not infinitely narrow.
    deviations = np.sqrt(np.maximum(squares / n - means**2, (6 * (n_values[:, None] - 1.0)) ** -2))
    curves = 2 * (low[:, None] / 2 + means * half_range), deviations * 2 * half_range
    return np.stack([*curves, np.log(deviations)], axis=1).reshape(-1, means.shape[1])


def _sums(cells: FloatBlock, part: tuple[np.ndarray, np.ndarray, np.ndarray], unit: float) -> np.ndarray:
    return log_likelihoods(*as_ragged(cells), cells.shape[1], *part, unit).T


def _posterior(sums: np.ndarray, log_priors: np.ndarray, unit: float) -> Prediction:
    return Prediction.of(softmax((sums - sums.max(axis=1, keepdims=True)) / unit + log_priors, axis=1))
