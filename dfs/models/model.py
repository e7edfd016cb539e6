"""A fitted model as the workers use it, and the way to fit one whose learner needs its rows in one place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.utils import format_bytes
from scipy import sparse

from dfs.counting.codes.values import Picked, ValueColumns
from dfs.counting.training_set import TrainingSet
from dfs.encoding.floats import FloatBlock, compressed, joined
from dfs.errors import InputError
from dfs.models.adjustments import Adjustments
from dfs.models.drawing import in_one_place
from dfs.models.profile import Profile
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered, worker_memories

BYTES_PER_CELL = 120  # This covers a cell's value, row, bin and column, and the copies that sorting them makes.


class Prediction(NamedTuple):
    labels: np.ndarray
    """The class of each row, or for a quantity its value, beside which the other two have no columns."""
    probabilities: np.ndarray
    """(rows, classes)."""
    rankings: np.ndarray
    """The same, or for a model without probabilities of its own, whatever orders the rows."""

    @classmethod
    def of(cls, probabilities: np.ndarray) -> Self:
        return cls(probabilities.argmax(axis=1), probabilities, probabilities)

    @classmethod
    def of_values(cls, values: np.ndarray) -> Self:
        return cls(values, *np.empty((2, len(values), 0)))

    @classmethod
    def joined(cls, parts: Sequence["Prediction"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Model(ABC):
    columns: np.ndarray
    """Those that it uses, rising."""
    adjustments: Adjustments

    def predict(self, graph: Graph, matrix: ValueColumns, rows: Sequence[Picked], sizes: Sequence[int]) -> list[Task]:
        """For each band of a matrix of its columns, the `Prediction` for some `rows`, of which there are `sizes`."""
        return self._predict(graph, self.adjustments.applied(matrix), rows, sizes)

    @abstractmethod
    def _predict(self, graph: Graph, matrix: ValueColumns, rows: Sequence[Picked], sizes: Sequence[int]) -> list[Task]:
        """The same, from adjusted values."""

    def settled(self, graph: Graph) -> "Model":
        """The same, apart from the graph that it was learnt in."""
        return self


@dataclass(frozen=True, eq=False)
class Prior(Model):
    """What can be said without features: the shares of the classes, or the mean of a quantity."""

    shares: np.ndarray
    mean: float | None = None

    @classmethod
    def of(cls, training: TrainingSet) -> Self:
        shares = training.class_totals() / training.sample.total
        mean = None
        if training.target.quantity:
            graph = Graph()
            answers = call(np.concatenate, gathered(training.target.answers(graph, training.sample)))
            weights = training.sample.all_weights(graph) if training.sample.weights else None
            (mean,) = graph.compute([call(np.average, answers, None, weights)])
        return cls(np.empty(0, int), Adjustments.none(0), shares, mean)

    def _predict(self, graph: Graph, matrix: ValueColumns, rows: Sequence[Picked], sizes: Sequence[int]) -> list[Task]:
        if self.mean is not None:
            return [call(Prediction.of_values, call(np.full, size, self.mean)) for size in sizes]
        return [call(Prediction.of, call(np.tile, self.shares, (size, 1))) for size in sizes]


@dataclass(frozen=True, eq=False)
class SingleTaskModel(Model):
    """Fitted by one task, and applied to each band."""

    fitted: Any
    """It has `probabilities(cells)`, or else `predict(cells)`."""
    per_row: float
    """The cells of a row that are not 0."""

    @classmethod
    def learn(
        cls, graph: Graph, learner: Callable[..., Any], name: str, training: TrainingSet, profile: Profile
    ) -> Self:
        """`learner` takes the cells, which columns are nominal, the answers, the number of classes and any weights."""
        needed = int(profile.n_stored.sum()) * BYTES_PER_CELL
        room = min(worker_memories())
        if needed > room:
            raise InputError(
                f"{name} needs its data in one place: about {format_bytes(needed)} for {training.n_rows:,} rows of "
                f"{len(profile):,} features, and a worker has {format_bytes(room)}. Use NaiveBayes or "
                "NearestNeighbors, which work by blocks; or fewer rows or features; or larger workers."
            )
        labels = training.labels(graph)
        matrix = profile.training_values(training)
        rows = [call(_included, band_labels) for band_labels in labels]
        cells = in_one_place(graph, matrix, rows) if len(matrix) else sparse.csr_array((0, training.n_rows))
        answers = call(np.concatenate, gathered(training.target.answers(graph, training.sample)))
        weights = [training.sample.all_weights(graph)] if training.sample.weights else []
        task = call(learner, cells, profile.nominal, answers, training.n_classes, *weights)
        per_row = profile.n_stored.sum() / training.n_rows
        return cls(profile.columns, profile.adjustments, graph.add("learn", task), per_row)

    def _predict(self, graph: Graph, matrix: ValueColumns, rows: Sequence[Picked], sizes: Sequence[int]) -> list[Task]:
        fitted = self.fitted if isinstance(self.fitted, TaskRef) else graph.share(self, self.fitted)

        def predicted(band: int, some: Picked, size: int) -> Task:
            # Parts from many blocks are compressed before they meet, since that is what bounds their size.
            parts = [call(compressed, matrix[span].cells(graph, band, some)) for span in matrix.spans()]
            picked = gathered(graph.add("pick", part) for part in parts) if len(parts) > 1 else gathered(parts)
            return call(_predict, fitted, call(joined, picked, 0) if parts else np.empty((0, size)))

        return in_slices(graph, predicted, rows, sizes, self.per_row)

    def settled(self, graph: Graph) -> Model:
        return replace(self, fitted=graph.compute([self.fitted])[0])


def in_slices(
    graph: Graph,
    predicted: Callable[[int, Picked, int], Task],
    rows: Sequence[Picked],
    sizes: Sequence[int],
    per_row: float,
) -> list[Task]:
    """For each band, the `Prediction` of a model that needs whole rows, a block's worth of them at a time."""
    bands = []
    for band, (band_rows, size) in enumerate(zip(rows, sizes, strict=True)):
        bounds = plan.even_bounds(size, plan.items_per_task(per_row)).tolist()
        slices = [
            (band_rows if len(bounds) == 2 else call(_some, band_rows, *ends), ends[1] - ends[0])
            for ends in pairwise(bounds)
        ]
        bands.append(call(Prediction.joined, gathered(graph.add("predict", predicted(band, *some)) for some in slices)))
    return bands


def _some(rows: np.ndarray | None, start: int, stop: int) -> np.ndarray:
    return np.arange(start, stop) if rows is None else rows[start:stop]


def _included(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(labels >= 0)


def _predict(fitted: Any, cells: FloatBlock) -> Prediction:
    return Prediction.of(fitted.probabilities(cells)) if hasattr(fitted, "probabilities") else fitted.predict(cells)
