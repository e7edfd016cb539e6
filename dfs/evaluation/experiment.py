"""The selectors and the learners with the data encoded for them, and what one split makes of them all."""

import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, clone

from dfs.counting.binning.dataset import BinnedDataset
from dfs.counting.binning.discretizer import discretizer_for
from dfs.counting.codes.features import EncodedFeatures
from dfs.counting.splits import Split
from dfs.counting.target.labels import Labels, labels_of
from dfs.counting.training_set import TrainingSet, encoded_for, training_sets_with
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, as_dataset, roles_of, unbinned
from dfs.data.schema import Scale
from dfs.errors import collecting
from dfs.evaluation.fold import Entrant, Fold, Selecting
from dfs.evaluation.subclasses import TRANSFORMS, RawData, for_columns, one_above_the_other, overrides
from dfs.evaluation.truth import Truth, truths_of
from dfs.learners.base import BaseLearner
from dfs.selectors.base import BaseSelector, required_of, source_for
from dfs.selectors.stored.loaded import Selection

ALL = "all"


class SplitResult(NamedTuple):
    scores: list[dict[str, Any]]
    selections: dict[str, np.ndarray]
    warnings: dict[str, list[str]]
    chance: dict[str, float]


@dataclass(frozen=True, eq=False)
class Experiment:
    selectors: Mapping[str, Entrant]
    learners: Mapping[str, Entrant]
    wholes: list[TrainingSet]
    """For each label, all its rows, as the first learner has them encoded."""
    truths: list[Truth]
    dates: np.ndarray
    """Which features are dates or times."""
    average: str
    raw: RawData | None
    """Only if there is a subclass to give it to."""
    groups: np.ndarray | None = None
    """For selectors that have folds of their own."""
    most_rows: int = sys.maxsize
    """That a standard model can learn from."""

    @classmethod
    def of(
        cls,
        given: Any,
        data: Dataset,
        labels: Labels,
        truths: list[Truth],
        selectors: Mapping[str, BaseEstimator],
        learners: Mapping[str, BaseEstimator],
        average: str,
    ) -> Self:
        """`data` was made from what the user has `given`."""
        entrants = _Entrants(data, labels)
        source = unbinned(data)
        has_subclass = any(map(overrides, [*selectors.values(), *learners.values()]))
        raw = RawData.of(given, source, truths[0]) if has_subclass else None
        selecting = {name: entrants.of(selector) for name, selector in selectors.items()}
        learning = {name: entrants.of(learner) for name, learner in learners.items()}
        wholes = training_sets_with(source, labels, next(iter(learning.values())).encoded)
        return cls(selecting, learning, wholes, truths, _dates(roles_of(source).features), average, raw)

    def run(self, split: Split) -> SplitResult:
        folds = self._folds(split)
        selecting = Selecting(folds, self.groups)
        chance = _mean([fold.metrics(fold.by_chance(), self.average) for fold in folds if fold.test.any()])
        outcome = SplitResult([], {}, {}, chance)
        for name, entrant in {ALL: None, **self.selectors}.items():
            columns = np.arange(len(self.dates))
            seconds = 0.0
            transformed = None
            if entrant:
                with collecting() as said:
                    if overrides(entrant.estimator) and not folds[0].has_one_class:
                        columns, seconds, transformed = self._select_by_subclass(entrant.estimator, folds[0])
                    else:
                        columns, seconds = selecting.select(entrant)
                outcome.warnings.setdefault(name, []).extend(said)
                outcome.selections[name] = columns
            if transformed is None:
                scores = self._scores(folds, columns, outcome.warnings)
            else:
                scores = self._scores_on(transformed, folds[0], columns, outcome.warnings)
            for metric_row in scores:
                costs = {"select_seconds": seconds, "seconds": seconds + metric_row.pop("seconds")}
                outcome.scores.append({"selector": name, **metric_row, **costs})
        return outcome

    def _folds(self, split: Split) -> list[Fold]:
        return [Fold(split, whole, truth, self.dates) for whole, truth in zip(self.wholes, self.truths, strict=True)]

    def _scores(self, folds: list[Fold], columns: np.ndarray, warnings: dict[str, list[str]]) -> list[dict[str, Any]]:
        """Of each learner on some columns. With several labels, it is fitted to each, and a score is their mean."""
        scores = []
        for name, learner in self.learners.items():
            start = time.perf_counter()
            with collecting() as said:
                metrics = _mean([self._metrics(fold, learner, columns) for fold in folds if fold.test.any()])
            warnings.setdefault(name, []).extend(said)
            seconds = time.perf_counter() - start
            scores.append({"learner": name, "n_features": len(columns), **metrics, "seconds": seconds})
        return scores

    def _metrics(self, fold: Fold, learner: Entrant, columns: np.ndarray) -> dict[str, float]:
        if overrides(learner.estimator) and len(columns) and not fold.has_one_class:
            assert self.raw is not None
            prediction, size = self.raw.predict(learner.estimator, fold.train, fold.test, columns)
        else:
            prediction, size = fold.for_learner(learner.estimator, self.most_rows).predict(learner, columns)
        return fold.metrics(prediction, self.average) | {"tree_size": size}

    def _select_by_subclass(self, selector: BaseSelector, fold: Fold) -> tuple[np.ndarray, float, Any]:
        """The columns, the seconds, and if it has a transform of its own, the training rows and then the test rows."""
        assert self.raw is not None
        start = time.perf_counter()
        fresh = clone(selector)
        fresh.task = self._task  # The values of a fold's rows could suggest another.
        transformed = None
        weighting = self.raw.weighting(fold.train)
        if overrides(fresh, TRANSFORMS):
            training = fresh.fit_transform(*self.raw.examples(fold.train), **weighting)
            if training.shape[1]:
                transformed = one_above_the_other(training, fresh.transform(self.raw.features(fold.test)))
        else:
            fresh.fit(*self.raw.examples(fold.train), **weighting)
        return np.flatnonzero(fresh.get_support()), time.perf_counter() - start, transformed

    @property
    def _task(self) -> str:
        return "classification" if self.truths[0].values is None else "regression"

    def _scores_on(
        self, X: Any, fold: Fold, columns: np.ndarray, warnings: dict[str, list[str]]
    ) -> list[dict[str, Any]]:
        """Of each learner on what a subclass's transform gave. Those are new values, so they are encoded afresh."""
        assert self.raw is not None
        rows = np.append(np.flatnonzero(fold.train), np.flatnonzero(fold.test))
        with collecting():  # What there is to say of the labels has been said.
            data = as_dataset(X, fold.truth.as_given(rows), fold.truth.weights_of(rows))
            labels = labels_of(data, self._task)
        names = data.feature_names
        if roles_of(data).features.named:
            new_names = dict(zip(names, names, strict=True))
        else:
            new_names = dict(zip(self.raw.feature_names[columns], names, strict=False))
        learners = {name: for_columns(learner.estimator, new_names) for name, learner in self.learners.items()}
        inner = Experiment.of(X, data, labels, truths_of(labels), {}, learners, fold.truth.averaged(self.average))
        inner = replace(inner, most_rows=self.most_rows)
        train = np.arange(len(rows)) < fold.n_train
        split = Split(np.packbits([train, ~train], axis=1), len(rows))
        return inner._scores(inner._folds(split), np.arange(data.n_features), warnings)


class _Entrants:
    """It makes the label-free codes of the data once for each way of encoding that is asked for."""

    def __init__(self, data: Dataset, labels: Labels) -> None:
        self._data = data
        self._labels = labels
        self._made: dict[tuple[bytes, int | None], EncodedFeatures] = {}

    def of(self, estimator: BaseEstimator) -> Entrant:
        data = self._data
        source = unbinned(data)
        if overrides(estimator):
            if isinstance(data, BinnedDataset) and "discretizer" in estimator.get_params():
                # The rows that it gets will not say how the data was encoded.
                estimator = clone(estimator).set_params(discretizer=discretizer_for(data, estimator.discretizer))
        elif isinstance(estimator, BaseSelector):
            discretizer = discretizer_for(source_for(estimator, data), estimator.discretizer)
            binning = discretizer._binning()
            encoded = self._encoded(discretizer._scales(source), binning.n_widths)
            return Entrant(estimator, encoded, binning, tuple(required_of(estimator, source)))
        elif isinstance(estimator, BaseLearner):
            return Entrant(estimator, self._encoded(estimator._scales(source), None))
        features = roles_of(source).features
        fixed = features.schema.locate(estimator.record.selected, "") if isinstance(estimator, Selection) else ()
        return Entrant(estimator, self._encoded(features.scales, None), required=tuple(fixed))

    def _encoded(self, scales: np.ndarray, n_widths: int | None) -> EncodedFeatures:
        key = (scales.tobytes(), n_widths)
        if key not in self._made:
            encoded = self._held(key) or encoded_for(unbinned(self._data), self._labels, scales, n_widths)
            self._made[key] = replace(encoded, values=encoded.values.held())
        return self._made[key]

    def _held(self, recipe: tuple[bytes, int | None]) -> EncodedFeatures | None:
        """The codes that the data holds already, if they were made in this way and in the bands of the folds."""
        binned = self._data.held_bins() if isinstance(self._data, BinnedDataset) else None
        if binned is None or binned.training.encoded.recipe != recipe:
            return None
        return binned.training.encoded if np.array_equal(binned.features.row_bounds, self._labels.row_bounds) else None


def _mean(by_label: list[dict[str, float]]) -> dict[str, float]:
    return pd.DataFrame(by_label).mean().to_dict() if len(by_label) > 1 else by_label[0]


def _dates(features: Columns) -> np.ndarray:
    dates = features.scales == Scale.QUANTITY
    dates[dates] = [pa.types.is_temporal(data_type) for data_type in features.schema.types[dates]]
    return dates
