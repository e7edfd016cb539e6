"""Counting new data into the bins of earlier histograms.

It goes by raw values. The grid of new codes would not share the cuts, and could move a common value across one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from dfs.counting.histograms.histogram import Histogram, as_text
from dfs.data.blocks import Block
from dfs.data.columns import Columns
from dfs.encoding.values import dictionaries, stored_values, strips
from dfs.runtime.graph import Graph, call

ONE_BIN = Histogram(np.zeros(2), levels=[])
"""It tells only what is missing, in a column of any type."""


def refilled(features: Columns, histograms: Sequence[Histogram]) -> list[np.ndarray]:
    """The rows of each feature in each bin of its histogram, in one pass."""
    if not len(features) or not features.n_rows:
        return [np.zeros(len(histogram.rows), np.int64) for histogram in histograms]
    graph = Graph()
    row_bounds, column_bounds = features.layout()
    totals = []
    for start, stop in pairwise(column_bounds.tolist()):
        run = features[start:stop]
        shared = graph.share(run, _in_stored_numbers(run, histograms[start:stop]))
        fills = run.sparsity.fills if run.sparsity else None
        bands = pairwise(row_bounds.tolist())
        tasks = [call(_count, run.read(graph, *band), run.scales, fills, shared) for band in bands]
        totals.append(graph.reduce("refill", _added, tasks))
    return [rows for part in graph.run("refill", totals) for rows in part]


def _in_stored_numbers(run: Columns, histograms: Sequence[Histogram]) -> list[Histogram]:
    """A sparse column holds the numbers of its levels."""
    found = list(histograms)
    for column, levels in run.sparsity.levels.items() if run.sparsity else ():
        numbers = {level: float(number) for number, level in enumerate(levels)}
        listed = [numbers.get(str(level), np.nan) for level in found[column].levels or ()]
        found[column] = replace(found[column], levels=listed)
    return found


def _count(block: Block, scales: np.ndarray, fills: np.ndarray | None, histograms: list[Histogram]) -> list[np.ndarray]:
    if sparse.issparse(block):
        stored, _ = stored_values(block)
        fills = np.zeros(len(scales)) if fills is None else fills
        return [
            _of_numbers(stored[column], histogram) + n_filled * _of_numbers(fills[column : column + 1], histogram)
            for column, (histogram, n_filled) in enumerate(zip(histograms, block.shape[0] - stored.sizes, strict=True))
        ]
    return [
        _of_text(values.texts[column], histogram)
        if column in values.texts
        else _of_numbers(values.numbers[column], histogram)
        for strip, values in strips(block, scales)
        for column, histogram in enumerate(histograms[strip])
    ]


def _of_numbers(values: np.ndarray, histogram: Histogram) -> np.ndarray:
    if histogram.levels is None:
        assert histogram.cuts is not None
        bins = np.searchsorted(histogram.cuts, values) + 1
    else:
        bins = np.full(len(values), len(histogram.levels) + 1)
        for place, level in enumerate(histogram.levels, 1):
            bins[values == level] = place
    return np.bincount(np.where(np.isnan(values), 0, bins), minlength=len(histogram.rows))


def _of_text(text: pa.ChunkedArray, histogram: Histogram) -> np.ndarray:
    places = {level: place for place, level in enumerate(histogram.levels or (), 1)}
    rows = np.zeros(len(histogram.rows), np.int64)
    for levels, indices in dictionaries(text):
        bins = [0 if level is None else places.get(as_text(level), len(rows) - 1) for level in levels.to_pylist()]
        rows += np.bincount(np.array(bins)[indices], minlength=len(rows))
    return rows


def _added(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.sum(rows, axis=0) for rows in zip(*parts, strict=True)]
