"""What the driver holds of the target, to split the rows and to judge the predictions."""

from typing import NamedTuple, Self

import numpy as np

from dfs.counting.sample import Sample
from dfs.counting.target.labels import Labels
from dfs.counting.target.target import Target
from dfs.runtime.graph import Graph, map_chunks


class Truth(NamedTuple):
    """Of one label. Each array has an entry for every row."""

    labels: np.ndarray
    """The class from 0, or -1 for a row that does not count."""
    classes: np.ndarray
    values: np.ndarray | None
    """Of a quantity."""
    weights: np.ndarray | None

    @classmethod
    def of(cls, target: Target, sample: Sample, weights: np.ndarray | None) -> Self:
        graph = Graph()
        labels = np.concatenate(graph.run("labels", target.by_band(graph, sample)))
        values = None
        if target.quantity:
            target.quantity.check_finite(target.name)
            values = np.concatenate(map_chunks(np.asarray, target.quantity.values))
        return cls(labels, target.names, values, weights if sample.weights else None)

    @property
    def answers(self) -> np.ndarray:
        return self.labels if self.values is None else self.values

    def averaged(self, average: str) -> str:
        """What ``"auto"`` means for this label."""
        if average != "auto":
            return average
        return "binary" if self.values is None and len(self.classes) == 2 else "macro"

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        return self.classes[self.labels[rows]] if self.values is None else self.values[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        """With a mean of 1."""
        if self.weights is None:
            return None
        weights = self.weights[rows] / self.weights[rows].max()
        return weights / weights.mean()


def truths_of(labels: Labels) -> list[Truth]:
    """All labels share one copy of the weights."""
    given = next((sample.weights.given for sample in labels.samples if sample.weights), None)
    weights = None if given is None else np.concatenate(map_chunks(np.asarray, given))
    return [Truth.of(target, sample, weights) for target, sample in zip(labels.targets, labels.samples, strict=True)]
