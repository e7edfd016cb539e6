"""Model measures beside a shuffled copy of every feature, which shows how high chance alone can score."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from dask.task_spec import Task
from scipy import sparse

from dfs.counting.binning.binned import BinnedData
from dfs.counting.codes.values import Held, Picked, ValueColumns
from dfs.encoding.floats import FloatBlock, cut_cells, joined
from dfs.kernels.ragged import offsets_of
from dfs.measures.model_measures import GatheredRows
from dfs.measures.model_scores import (
    ALL_QUERIES_UP_TO,
    announced_sample,
    measured_profile,
    rows_for_models,
    sampled_cells,
)
from dfs.measures.registry import MEASURES, Needs
from dfs.models.drawing import DrawnRows, stacked
from dfs.models.neighbors import Lanes
from dfs.models.relief import noise_scales
from dfs.runtime import progress
from dfs.runtime.graph import Graph, Node, call, persist


def shadow_scores(
    binned: BinnedData, measure: str, n_draws: int, seed: int, spread: bool, weka_rules: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Score the features beside a shuffled copy of each. Gives their mean scores, and the best copy's in each draw.

    `weka_rules` is as in `model_scores`.
    """
    training = binned.training
    scores = np.zeros(training.n_features)
    best = np.zeros(n_draws)
    if not len(profile := measured_profile(binned, spread, weka_rules)):
        return scores, best
    progress.begin(f"Measuring {measure}")
    graph = Graph()
    matrix = profile.training_values(training)
    n_columns = len(profile)
    seeds = np.random.SeedSequence(seed).generate_state(n_draws).tolist()
    if MEASURES[measure].needs is Needs.NEIGHBOURS:
        sample = announced_sample(
            training, ALL_QUERIES_UP_TO, seed, f"Beside shuffled copies, {measure} is measured on"
        )
        matrix = _held_sample(matrix, sample)
        both = profile[np.tile(np.arange(n_columns), 2)]
        scales = noise_scales(training, profile)
        queries = replace(sample, rows=[np.arange(len(sample.labels))], band_sizes=np.array([len(sample.labels)]))
        lanes = Lanes()
        tasks = [
            MEASURES[measure].function(
                graph,
                _with_shadows(matrix, draw_seed),
                [sample.labels],
                both,
                queries,
                None if weka_rules else draw_seed,
                lanes,
            )
            for draw_seed in seeds
        ]
    else:
        sample = rows_for_models(training, profile, [measure], seed, copies=2)
        nominal = np.tile(profile.nominal, 2)
        scales = np.ones(n_columns)
        cells = graph.add("gather", sampled_cells(graph, matrix, sample, profile, seed))
        weights = sample.weights(graph, training.sample)
        rows = cells, nominal, sample.labels, None if weights is None else graph.add("gather", weights)
        tasks = [call(_beside_shadows, measure, *rows, draw_seed) for draw_seed in seeds]
    parts = [call(_outcome, task, graph.share("scales", scales)) for task in tasks]
    ((totals, best),) = graph.compute([graph.add("contrast", graph.reduce("contrast", _merge_outcomes, parts))])
    scores[profile.columns] = totals / n_draws
    return scores, best


def _beside_shadows(
    measure: str,
    cells: sparse.csr_array,
    nominal: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    both = joined([cells, _shadows(cells, seed)], 0)
    # A learner may favour the earlier of two columns that serve it alike, which must not always be the real one.
    order = np.random.default_rng(seed).permutation(len(nominal))
    return MEASURES[measure].function(GatheredRows(both[order], nominal[order], labels, seed, weights))[
        np.argsort(order)
    ]


def _shadows(cells: FloatBlock, seed: int) -> FloatBlock:
    """All columns get one shuffle, so the copies are as correlated as the features, which changes what chance gives."""
    rows = np.random.default_rng([seed, 1]).permutation(cells.shape[1])
    return cells.take(rows, axis=1) if isinstance(cells, np.ndarray) else cells[:, rows].sorted_indices()


@dataclass(frozen=True, eq=False)
class _Shadowed:
    """The shuffled copy of a block of columns that has all its rows in one band."""

    matrix: ValueColumns
    seed: int

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task:
        whole: Node = graph.once(self, "shuffle", lambda: call(_shadows, self.matrix.cells(graph, 0), self.seed))
        return call(cut_cells, whole, places, rows)


def _held_sample(matrix: ValueColumns, sample: DrawnRows) -> ValueColumns:
    """One band, still in blocks of columns."""
    graph = Graph()
    spans = list(matrix.spans())
    n_rows = len(sample.labels)
    blocks = persist(
        *(graph.array("sample", [stacked(graph, matrix[span], sample.rows)], [[n_rows]]) for span in spans)
    )
    bounds = np.array([*(span.start for span in spans), len(matrix)])
    return ValueColumns(list(map(Held, blocks)), np.array([0, n_rows]), bounds, np.arange(len(matrix)))


def _with_shadows(matrix: ValueColumns, seed: int) -> ValueColumns:
    bounds = matrix.column_bounds
    copies = [_Shadowed(matrix[start:stop], seed) for start, stop in pairwise(bounds)]
    return ValueColumns(
        [*matrix.sources, *copies],
        matrix.row_bounds,
        offsets_of(np.tile(np.diff(bounds), 2)),
        np.arange(2 * len(matrix)),
    )


def _outcome(scores: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    real, copies = scores.reshape(2, -1) * scales
    return real, copies.max(keepdims=True)


def _merge_outcomes(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    totals, best = zip(*parts, strict=True)
    return np.sum(totals, axis=0), np.concatenate(best)
