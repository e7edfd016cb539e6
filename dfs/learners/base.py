"""What all learners share: the frame of a fit, and predicting band by band."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Self

import dask
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dfs import progress
from dfs.cluster import leaving_nothing
from dfs.counting.examples import Examples, examples_of, labels_of
from dfs.counting.labels import class_names
from dfs.counting.matrix import Matrix
from dfs.dataset import Dataset, as_dataset
from dfs.discretizer import Discretizer
from dfs.errors import InputError
from dfs.fitted import check_columns, find_columns, remember_columns
from dfs.graph import Graph, call
from dfs.io.source import block_cells, even_bounds
from dfs.learners.known import Known
from dfs.models.model import Model, Prediction
from dfs.models.profile import warn_of_columns
from dfs.scoring import labelled


class BaseLearner(ClassifierMixin, BaseEstimator):
    nominal: str | bool | Sequence[str]

    @abstractmethod
    def _check_options(self) -> None: ...

    @abstractmethod
    def _learn(self, graph: Graph, examples: Examples, columns: np.ndarray) -> Model:
        """From some columns. The model may be a task in the graph."""

    @leaving_nothing()
    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a `Dataset` with a target, or any container with the labels in `y`."""
        self._check_options()
        data, graph = labelled(X, y), Graph()
        assert data._target is not None
        labels = labels_of(data)
        examples = examples_of(data, labels, self._roles(data), None)
        warn_of_columns(data._features, examples)
        progress.begin("Learning")
        model = self._learn(graph, examples, np.arange(data.n_features))
        self._known = Known.of(data._features, examples.coded, model.columns)
        self._model = self._settled(graph, model, data)
        self.classes_ = class_names(data._target, labels, data._target_bins)
        if self.classes_.dtype == object and isinstance(y, np.ndarray | list) and np.asarray(y).dtype.kind == "U":
            self.classes_ = self.classes_.astype(str)
        remember_columns(self, data, model.columns)
        return self

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row: an array, or for a `Dataset` or a Dask container a lazy Dask array."""
        check_is_fitted(self)
        return self._predicted(X, partial(_named, self.classes_), self.classes_[:0])

    def predict_proba(self, X: Any) -> Any:
        """(rows, classes), in the order of `classes_`. It is lazy where `predict` is."""
        check_is_fitted(self)
        return self._predicted(X, attrgetter("probabilities"), np.empty((0, len(self.classes_))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled rows that it gets right. A `Dataset` may bring its own labels."""
        data = labelled(X, y)
        if data._target_bins:
            raise InputError(
                "The classes of target_bins depend on the data, so they cannot be scored. Use dfs.evaluate."
            )
        truth = Dataset(data._features[:0], data._stored, data._target).to_pandas().iloc[:, 0]
        known, predicted = truth.notna().to_numpy(), np.asarray(self.predict(X))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(np.array(truth[known].tolist()), predicted[known].tolist(), sample_weight=weights))

    def _roles(self, data: Dataset) -> np.ndarray:
        return Discretizer(nominal=self.nominal)._roles(data)

    def _settled(self, graph: Graph, model: Model, data: Dataset) -> Model:
        """The model in a form that needs nothing on the workers."""
        return model.settled(graph)

    def _predicted(self, X: Any, finish: Callable[[Prediction], np.ndarray], meta: np.ndarray) -> Any:
        data, columns = as_dataset(X), self._model.columns
        if isinstance(X, Dataset) or self._vocabularies:
            features = find_columns(self, data, columns)
        else:
            check_columns(self, data._features.names if data._features.named else None, data.n_features)
            features = data._features[columns]
        if not data.n_rows:
            return meta
        nothing = Matrix([], even_bounds(data.n_rows, block_cells()), np.zeros(1, int), columns)
        graph, matrix = Graph(), self._known.matrix(features) if len(columns) else nothing
        sizes = np.diff(matrix.row_bounds).tolist()
        tasks = [call(finish, task) for task in self._model.predict(graph, matrix, [None] * len(sizes), sizes)]
        if isinstance(X, Dataset) or dask.is_dask_collection(X):
            return graph.array("predict", tasks, [sizes, *([size] for size in meta.shape[1:])], meta)
        return np.concatenate(graph.run("predict", tasks))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _named(classes: np.ndarray, prediction: Prediction) -> np.ndarray:
    return classes[prediction.labels]
