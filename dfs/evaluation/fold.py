"""One split: select on its training rows, learn from them, and predict its test rows."""

import time
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from dfs.counting.binning.binned import BinnedData, bin_training_set
from dfs.counting.binning.discretizer import identifiers_for
from dfs.counting.codes.features import EncodedFeatures
from dfs.counting.splits import Split
from dfs.counting.training_set import TrainingSet
from dfs.data.variants import evenly_spaced
from dfs.encoding.bins import BinningOptions
from dfs.errors import InputError
from dfs.evaluation.metrics import errors_of, metrics_of
from dfs.evaluation.standard.learner import StandardLearner
from dfs.evaluation.standard.rows import shuffled_within
from dfs.evaluation.truth import Truth
from dfs.learners.base import BaseLearner
from dfs.models.foreign import learn_foreign
from dfs.models.model import Model, Prediction, Prior, SingleTaskModel
from dfs.models.tree import Tree
from dfs.runtime.graph import Graph, call
from dfs.selectors.base import solve
from dfs.selectors.problem import Problem
from dfs.selectors.stored.loaded import Selection


class Entrant(NamedTuple):
    estimator: BaseEstimator
    encoded: EncodedFeatures
    """All labelled rows, encoded as this estimator wants them. Those that want the same share one."""
    binning: BinningOptions | None = None
    required: tuple[int, ...] = ()


class Fold:
    """A split as one label has it."""

    def __init__(self, split: Split, whole: TrainingSet, truth: Truth, dates: np.ndarray) -> None:
        self.truth = truth
        self._whole = whole
        self._dates = dates
        self.train, self.test = split.masks & (truth.labels >= 0)
        self.n_train = int(np.count_nonzero(self.train))
        if not self.n_train:
            raise InputError(
                f"A split has no row with a label in {whole.target.name!r} to train on. Leave that label out."
            )
        inner = whole.target.codes.row_bounds[1:-1]
        self._tested = [np.flatnonzero(mask) for mask in np.split(self.test, inner)]
        masks = [call(_unpacked, np.packbits(mask), len(mask)) for mask in np.split(self.train, inner)]
        rows = Graph().array("fold", masks, whole.target.codes.blocks.chunks[:1], bool)
        sample = whole.sample.narrowed(rows, self.n_train)
        self._training = replace(whole, target=whole.target.fitted_to(sample), sample=sample)
        self.has_one_class = np.ptp(truth.answers[self.train]) == 0

    def training(self, entrant: Entrant) -> TrainingSet:
        return replace(self._training, encoded=entrant.encoded)

    def for_learner(self, learner: BaseEstimator, most_rows: int) -> "Fold":
        """Itself, or for a standard model that cannot take them all, with a stratified sample of its training rows."""
        if not isinstance(learner, StandardLearner) or self.n_train <= most_rows:
            return self
        rows = np.flatnonzero(self.train)
        strata = self.truth.labels[rows] * (self.truth.values is None)
        train = np.zeros(len(self.train), bool)
        train[rows[shuffled_within(strata, learner.seed)[evenly_spaced(len(rows), most_rows)]]] = True
        return Fold(Split(np.packbits([train, self.test], axis=1), len(train)), self._whole, self.truth, self._dates)

    def by_chance(self) -> Prediction:
        """What can be said of the test rows without features."""
        n_test = int(self.test.sum())
        if self.truth.values is None:
            return Prediction.of(np.tile(self.priors, (n_test, 1)))
        return Prediction.of_values(np.full(n_test, self.mean))

    def metrics(self, prediction: Prediction, average: str) -> dict[str, float]:
        truth = self.truth
        weights = truth.weights_of(self.test)
        if truth.values is not None:
            return errors_of(truth.values[self.test], prediction.labels, self.mean, weights)
        return metrics_of(truth.labels[self.test], prediction, self.priors, truth.averaged(average), weights)

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.truth.answers[self.train], weights=self.truth.weights_of(self.train)))

    @cached_property
    def priors(self) -> np.ndarray:
        truth = self.truth
        return np.bincount(truth.labels[self.train], truth.weights_of(self.train), len(truth.classes)) / self.n_train

    def select_by_scikit_learn(self, entrant: Entrant) -> np.ndarray:
        graph, model = self._learn(entrant, np.arange(len(self._dates)))
        if not isinstance(model, SingleTaskModel):
            return model.columns[:0]
        (kept,) = graph.compute([call(methodcaller("support"), model.fitted)])
        return model.columns[kept]

    def predict(self, entrant: Entrant, columns: np.ndarray) -> tuple[Prediction, float]:
        """And the size of the tree, if the model is one."""
        graph, model = self._learn(entrant, columns)
        matrix = entrant.encoded.values[model.columns]
        sizes = [len(rows) for rows in self._tested]
        rows = [graph.share((self, band), band_rows) for band, band_rows in enumerate(self._tested)]
        size = call(_tree_size, model.fitted if isinstance(model, SingleTaskModel) else None)
        *parts, nodes = graph.run("predict", [*model.predict(graph, matrix, rows, sizes), size])
        return Prediction.joined(parts), nodes

    def _learn(self, entrant: Entrant, columns: np.ndarray) -> tuple[Graph, Model]:
        graph = Graph()
        estimator = entrant.estimator
        training = self.training(entrant)
        if self.has_one_class:
            return graph, Prior.of(training)
        if isinstance(estimator, StandardLearner):
            return graph, estimator.learn(graph, training, columns)
        if isinstance(estimator, BaseLearner):
            return graph, estimator._learn(
                graph, replace(training, identifiers=identifiers_for(estimator.identifiers)), columns
            )
        return graph, learn_foreign(graph, estimator, training, columns, self._dates)


class Selecting:
    """The selections of one split, each for all labels together."""

    def __init__(self, folds: list[Fold], groups: np.ndarray | None) -> None:
        self._groups = groups
        self._folds = [fold for fold in folds if not fold.has_one_class]
        self._binned: dict[tuple[EncodedFeatures, BinningOptions], tuple[list[BinnedData], float]] = {}

    def select(self, entrant: Entrant) -> tuple[np.ndarray, float]:
        """The columns, and the seconds. Selectors that share their bins are each charged for them."""
        selector, encoded, binning, required = entrant
        start = time.perf_counter()
        if not self._folds or isinstance(selector, Selection):
            return np.sort(np.array(required, int)), 0.0
        if binning is None:
            kept = [fold.select_by_scikit_learn(entrant) for fold in self._folds]
            return np.unique(np.concatenate(kept)), time.perf_counter() - start
        if (encoded, binning) not in self._binned:
            by_label = [bin_training_set(fold.training(entrant), binning) for fold in self._folds]
            self._binned[encoded, binning] = by_label, time.perf_counter() - start
        by_label, binning_seconds = self._binned[encoded, binning]
        start = time.perf_counter()
        problem = Problem(by_label, selector.missing, needs_reasons=False, required=required, groups=self._groups)
        # A copy, so that a generator in `random_state` starts afresh in each fold.
        result = solve(clone(selector), problem)
        return np.sort(result.picks), binning_seconds + time.perf_counter() - start


def _unpacked(bits: np.ndarray, n_rows: int) -> np.ndarray:
    return np.unpackbits(bits, count=n_rows).view(bool)


def _tree_size(fitted: Any) -> float:
    if isinstance(fitted, Tree):
        return len(fitted.nodes)
    return getattr(getattr(getattr(fitted, "estimator", None), "tree_", None), "node_count", np.nan)
