"""The target in each bin of a feature: the rate of one class, or the mean of a quantity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from dfs.counting.codes.columns import CodeColumns
from dfs.counting.count import count, sum_by_code
from dfs.counting.independence import tested
from dfs.counting.tables import Tables
from dfs.counting.training_set import TrainingSet
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, Node, call, gathered


@dataclass(frozen=True, eq=False)
class Rates:
    target: str
    label: str | None
    """The class whose rate it is. None for the mean of a quantity."""
    by_bin: np.ndarray
    """NaN in an empty bin."""
    overall: float
    p_value: float
    """That the classes are alike in all bins."""


def rates_of(graph: Graph, features: CodeColumns, training: TrainingSet) -> Node:
    """A task that gives the `Rates` of each feature."""
    target = training.target
    sample = training.sample
    finish = partial(_of_classes, target=str(target.name), names=target.names, unit=sample.unit)
    parts = [graph.add("rates", call(finish, tile.tables)) for tile in count(graph, features, target.codes, sample)]
    rates = call(_joined, gathered(parts))
    if not target.quantity:
        return rates
    low, high = np.nan_to_num(target.quantity.encoded.ranges[0], posinf=0, neginf=0)
    scale = 2.0 ** (61 - training.n_rows.bit_length())
    numbers = []
    for band, labels in enumerate(training.labels(graph)):
        weights = graph.chunk(sample.weights.amounts, band) if sample.weights else None
        of_weight = scale / (sample.weights.largest if sample.weights else 1)
        values = graph.chunk(target.quantity.values, band)
        numbers.append(call(_in_fixed_point, values, labels, weights, of_weight, low, high))
    sums = gathered(graph.add("rates", tile.tables) for tile in sum_by_code(graph, features, numbers, 2))
    return call(_with_means, rates, sums, low, high)


def _joined(parts: Sequence[list[Rates]]) -> list[Rates]:
    return [rates for part in parts for rates in part]


def _of_classes(tables: Tables, target: str, names: np.ndarray, unit: float) -> list[Rates]:
    """Of two classes the rarer, and of more the one that the feature says most about."""
    p_values = tested(Tables(np.rint(tables.cells * unit).astype(np.int64), tables.heights, tables.widths), False)
    starts = offsets_of(tables.heights)
    counts = tables.cells.reshape(-1, len(names) + 1)[:, 1:].astype(float)
    of_bins = counts.sum(axis=1, keepdims=True)
    of_classes = counts[: tables.heights[0]].sum(axis=0)
    overall = of_classes / of_classes.sum()
    rates = counts / np.where(of_bins > 0, of_bins, np.nan)
    if len(names) == 2:
        labels = np.full(len(p_values), int(overall[1] <= overall[0]))
    else:
        explained = np.add.reduceat(np.nan_to_num(of_bins * (rates - overall) ** 2), starts[:-1])
        labels = (explained / np.maximum(overall * (1 - overall), 1e-300)).argmax(axis=1)
    return [
        Rates(target, str(names[label]), rates[start:stop, label].copy(), overall[label], p_value)
        for (start, stop), label, p_value in zip(pairwise(starts), labels, p_values, strict=True)
    ]


def _in_fixed_point(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, of_weight: float, low: float, high: float
) -> np.ndarray:
    """(rows, 2): each row's weight, and that times its place in the range."""
    weights = (labels >= 0) * of_weight * (1 if weights is None else weights)
    places = np.nan_to_num(np.clip((values / 2 - low / 2) / (high / 2 - low / 2 or 1), 0, 1))
    return np.rint(np.column_stack([weights, weights * places])).astype(np.int64)


def _with_means(of_classes: list[Rates], parts: list[Tables], low: float, high: float) -> list[Rates]:
    def mean(weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        places = sums / np.where(weights > 0, weights, np.nan)
        return low * (1 - places) + high * places

    tables = (table for part in parts for table in part.matrices())
    return [
        Rates(rates.target, None, mean(*table.T), float(mean(*table.sum(axis=0))), rates.p_value)
        for rates, table in zip(of_classes, tables, strict=True)
    ]
