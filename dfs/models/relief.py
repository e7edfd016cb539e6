"""Kononenko's ReliefF: a good feature tells a row from its nearest rows of other classes, but not of its own."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from dask.task_spec import Task
from scipy import sparse

from dfs.counting.codes.values import ValueColumns
from dfs.counting.training_set import TrainingSet
from dfs.encoding.bins import CodeCounts
from dfs.encoding.floats import FloatBlock, as_ragged
from dfs.kernels.distances import dense_differences, nearest, sparse_differences
from dfs.kernels.ragged import offsets_of
from dfs.kernels.segments import finite_ranges
from dfs.models.adjustments import Adjustments
from dfs.models.drawing import DrawnRows, stacked
from dfs.models.neighbors import Lanes, Space, ruler_of, total
from dfs.models.profile import Profile
from dfs.runtime.graph import Graph, Node, call, gathered

_NEIGHBORS = 10
_UNIT = 2.0**60  # A score lies between -2 and 2.

Near = tuple[np.ndarray, ...]
"""Distances, rows and lots, as `nearest` gives them."""


def relieff(
    graph: Graph,
    matrix: ValueColumns,
    labels: Sequence[Node | np.ndarray],
    profile: Profile,
    queries: DrawnRows,
    seed: int | None,
    lanes: Lanes,
) -> Task:
    """A task that gives the score of each column of the matrix, which the profile describes.

    Of rows that are as near, the seed draws which count. Without one the earlier do.
    """
    ruler = ruler_of(profile, np.where(profile.spread, profile.unlike, 1 - 1 / np.maximum(profile.n_values, 1)))
    spans = list(matrix.spans())
    asked: list[Node] = [stacked(graph, matrix[span], queries.rows) for span in spans]
    if matrix.n_bands > 1:  # With one band, each task takes them from the block that it has anyway.
        asked = [graph.add("queries", task) for task in asked]  # type: ignore[arg-type]
    positions = np.concatenate([rows + first for rows, first in zip(queries.rows, matrix.row_bounds, strict=False)])
    n_classes = len(queries.class_sizes)
    # If ties went to the earlier row, then in sorted data the neighbours would agree in the columns sorted by.
    keys: np.ndarray = np.empty(0, np.uint64)
    if seed is not None:
        keys = np.random.SeedSequence([seed, 2]).generate_state(len(positions), np.uint64)
    first_ranks = offsets_of(queries.band_sizes).tolist()

    def near(distances: Task, batch: slice, band: int) -> Task:
        firsts = int(matrix.row_bounds[band]), first_ranks[band]
        return call(_nearest, distances, labels[band], n_classes, positions[batch], keys[batch], *firsts)

    space = Space(matrix, labels, ruler, False)
    found = space.search(graph, lanes, asked, len(positions), n_classes * _NEIGHBORS, near, _merge)
    batches = [graph.add("nearest", batch) for batch in found]
    pairs = graph.add("pairs", call(_pairs, gathered(batches), queries.labels, queries.class_sizes))
    sums = []
    for span, span_queries in zip(spans, asked, strict=True):
        parts = [
            call(_differences, span_queries, matrix[span].cells(graph, band), ruler[span], pairs, first_row)
            for band, first_row in enumerate(matrix.row_bounds[:-1].tolist())
        ]
        sums.append(graph.add("weigh", graph.reduce("weigh", total, parts)))
    return call(_scores, gathered(sums))


def noise_scales(training: TrainingSet, profile: Profile) -> np.ndarray:
    """For each column, a factor that gives nominal and numeric columns scores of like size by chance.

    A nominal difference is 0 or 1 and so varies several times as much as a numeric one. Unscaled, the copy of a single
    nominal column would set a threshold that no numeric feature could reach.
    """
    if profile.nominal.all() or not profile.nominal.any():
        return np.ones(len(profile))
    graph = Graph()
    fenced = np.isfinite(profile.adjustments.fences).any()
    tiles = training.fine_tables(graph, profile.columns, training.target.codes, partial(_variances, fenced=fenced))
    as_nominal, as_numeric = np.hstack(graph.run("spread", [task for _, task in tiles]))
    nominal = as_nominal[profile.nominal].max()
    numeric = as_numeric[~profile.nominal].max()
    return np.where(profile.nominal, np.sqrt(numeric / nominal) if 0 < numeric < nominal else 1, 1)


def _variances(counted: CodeCounts, fenced: bool) -> np.ndarray:
    """(2, columns): the variance of the difference between two rows at random, if nominal and if numeric."""
    codebook = counted.codebook
    adjustments = Adjustments.of(counted, np.zeros(len(codebook.tops), bool))
    fences = (adjustments if fenced else adjustments.unfenced()).fences
    counts = counted.totals * ~np.isnan(codebook.tops.values)
    seen = codebook.tops.where(counts > 0)
    counts = counts[counts > 0]
    owners = seen.owners
    totals = seen.sums(counts)
    low, high = np.clip(finite_ranges(seen.values, seen.offsets), *fences.T)[:, owners]
    with np.errstate(invalid="ignore"):
        scaled = np.nan_to_num((np.clip(seen.values, low, high) / 2 - low / 2) / (high / 2 - low / 2))
    shares = counts / totals[owners]
    below = (np.cumsum(counts) - offsets_of(totals)[owners]) / totals[owners]
    alike, mean, square, apart = (
        np.bincount(owners, shares * term, len(seen))
        for term in (shares, scaled, scaled**2, 2 * scaled * (2 * below - shares - 1))
    )
    return np.array([alike * (1 - alike), 2 * (square - mean**2) - apart**2])


def _nearest(
    distances: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    positions: np.ndarray,
    keys: np.ndarray,
    first_row: int,
    first_rank: int,
) -> Near:
    found, rows, lots = nearest(distances, labels, n_classes, _NEIGHBORS, positions - first_row, keys, first_rank)
    return found, rows + first_row, lots


def _merge(parts: list[Near]) -> Near:
    distances, rows, lots = (np.concatenate(field, axis=2) for field in zip(*parts, strict=True))
    best = np.lexsort((lots, distances))[..., :_NEIGHBORS]
    return tuple(np.take_along_axis(field, best, axis=2) for field in (distances, rows, lots))


def _pairs(batches: list[Near], labels: np.ndarray, class_sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, pairs) of a query and a neighbour's row, and the weight of their difference."""
    distances, rows, _ = map(np.concatenate, zip(*batches, strict=True))
    found = np.isfinite(distances)
    own_sizes = class_sizes[labels]
    factors = class_sizes / np.maximum(class_sizes.sum() - own_sizes, 1)[:, None]
    factors[np.arange(len(labels)), labels] = -1
    # A sampled query stands for the rows of its class that were not drawn.
    factors *= (own_sizes / np.bincount(labels)[labels] / class_sizes.sum())[:, None]
    queries, classes, _ = np.nonzero(found)
    return np.array([queries, rows[found]]), (factors / np.maximum(found.sum(axis=2), 1))[queries, classes] * _UNIT


def _differences(
    queries: FloatBlock, cells: FloatBlock, ruler: np.ndarray, weighted: tuple[np.ndarray, np.ndarray], first_row: int
) -> np.ndarray:
    pairs, weights = weighted
    here = (pairs[1] >= first_row) & (pairs[1] < first_row + cells.shape[1])
    pairs = pairs[:, here] - np.array([[0], [first_row]])
    weights = weights[here]
    if not sparse.issparse(queries) and not sparse.issparse(cells):
        return dense_differences(queries, cells, ruler, pairs, weights)
    both = [array for side in (queries, cells) for array in as_ragged(sparse.csr_array(side.T))]
    return sparse_differences(*both, ruler, pairs, weights)  # type: ignore[call-arg]


def _scores(sums: list[np.ndarray]) -> np.ndarray:
    """Rounded, so that hits and misses that cancel give exactly 0."""
    return np.round(np.concatenate(sums) / _UNIT, 12) + 0.0
