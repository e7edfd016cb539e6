"""How high a count measure gets by chance: the best score of any feature against shuffles of the class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from dask.task_spec import Task

from dfs.counting.binning.binned import BinnedData
from dfs.counting.binning.summary import Summary, summariser
from dfs.counting.codes.blocks import ByteBlock
from dfs.counting.codes.columns import CodeColumns
from dfs.counting.count import Tile, count
from dfs.counting.sample import weighted
from dfs.counting.tables import as_tables
from dfs.counting.training_set import TrainingSet
from dfs.encoding.bins import CodeCounts, Kind, WeightedCounts
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.kernels.shuffling import shuffled
from dfs.measures.class_scores import score_summary, score_tables
from dfs.measures.registry import strength
from dfs.runtime import plan, progress
from dfs.runtime.graph import Graph, call, map_chunks

_ABOVE_CHANCE = 3
_ROUNDING = 1e-9


def best_by_chance(
    binned: BinnedData, measures: Sequence[str], spread: bool, n_draws: int, seed: int
) -> dict[str, np.ndarray]:
    """For each shuffle of the class, the best score of any feature. Each feature is counted at most once."""
    progress.begin(f"Counting against {n_draws:,} shuffles")
    training = binned.training
    shuffles = _shuffled_classes(training, n_draws, seed)
    # Bins that have seen the real class would do worse on a shuffle than noise does on the real one.
    refitted = (binned.kinds < Kind.NOMINAL) & (binned.binning.method == "mdl")
    refitted |= binned.has_many_levels & binned.binning.pool_levels
    restore = None
    if training.sample.weights:  # Only the tables of codes say what the bins are worth in rows.
        refitted = binned.kinds != Kind.IDENTIFIER
        training, restore = _without_class_weights(training)
    fixed = ~refitted & (binned.kinds != Kind.IDENTIFIER)

    def best_of(refitted: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """(measures, draws), as strengths."""
        graph = Graph()
        tasks: list[tuple[Tile, Task]] = []
        if refitted.any():
            finish = partial(_score_refitted, restore, summariser(binned.training, binned.binning), measures, spread)
            tasks += training.fine_tables(graph, refitted, shuffles, finish)
        if fixed.any():
            tiles = count(graph, binned.features[fixed], shuffles, training.sample)
            tasks += [(tile, call(score_tables, tile.tables, measures, spread)) for tile in tiles]
        best = np.full((len(measures), n_draws), -np.inf if tasks else 0.0)
        bests = (call(_best, task, tile.anchors.stop - tile.anchors.start) for tile, task in tasks)
        for (tile, _), part in zip(tasks, graph.run("contrast", bests), strict=True):
            best[:, tile.anchors] = np.maximum(best[:, tile.anchors], part)
        return best

    # Most words of a corpus are too rare to be the best in any draw. They wait until the others have set a bar.
    most_gains = np.full(len(fixed), np.inf)
    if list(measures) == ["info_gain"] and fixed.any():
        most_gains = np.concatenate(map_chunks(_most_gains, binned.summaries))
    waiting = fixed & (most_gains < _ABOVE_CHANCE * _likely_best_gain(training))
    best = best_of(refitted, fixed & ~waiting)
    if (contenders := waiting & (most_gains * (1 + _ROUNDING) > best.min())).any():
        best = np.maximum(best, best_of(np.zeros_like(refitted), contenders))
    return {measure: strength(measure, best_scores) for measure, best_scores in zip(measures, best, strict=True)}


def _most_gains(summary: Summary) -> np.ndarray:
    """For any shuffle. A row tells no more than the surprise of its bin, nor than that of the rarest class."""
    tables = as_tables(summary.tables)
    counts = tables.cells.reshape(-1, tables.widths[0])
    of_bins = counts.sum(axis=1)
    of_classes = counts[: tables.heights[0]].sum(axis=0)
    n_rows = of_classes.sum()
    bits = of_bins / n_rows * np.log2(n_rows / np.maximum(of_bins, of_classes[of_classes > 0].min()))
    firsts = offsets_of(tables.heights)[:-1]
    return np.where(of_bins[firsts] > 0, np.inf, np.add.reduceat(bits, firsts))  # Spreading would change the bins.


def _likely_best_gain(training: TrainingSet) -> float:
    """Roughly, of features with two bins. It only decides which features are counted first."""
    return (training.n_classes - 1 + 2 * np.log(training.n_features)) / (2 * np.log(2) * training.n_rows)


def _without_class_weights(training: TrainingSet) -> tuple[TrainingSet, Callable[[CodeCounts], CodeCounts]]:
    """The mean weight of a class must follow it in a shuffle. So it is taken out, and put back into the tables."""
    assert training.sample.weights
    means = training.class_totals() / np.maximum(training.class_sizes().sum(axis=0), 1)
    graph = Graph()
    amounts = training.sample.weights.amounts
    tasks = [
        call(_divided, graph.chunk(amounts, band), labels, means) for band, labels in enumerate(training.labels(graph))
    ]
    sample = weighted(training.sample.unweighted, graph.array("weights", tasks, amounts.chunks, np.float64))
    factors = means * (training.n_rows / sample.total)  # The tables then add up to about what the real ones do.
    restore = partial(_with_class_weights, factors=np.append(0, factors), unit=training.sample.unit)
    return replace(training, sample=sample), restore


def _divided(amounts: np.ndarray, labels: np.ndarray, means: np.ndarray) -> np.ndarray:
    return amounts / np.maximum(means[labels], 1)


def _with_class_weights(counted: CodeCounts, factors: np.ndarray, unit: float) -> WeightedCounts:
    rows = counted.unweighted.totals
    squares = (counted.squares if isinstance(counted, WeightedCounts) else counted.counts) * factors**2
    counts = np.ceil(counted.counts * factors).astype(np.int64)
    return WeightedCounts(counted.codebook, counts, rows, squares, unit)


def _shuffled_classes(training: TrainingSet, n_draws: int, seed: int) -> CodeColumns:
    """A row takes the class of the row that a permutation pairs it with in the data sorted by class."""
    graph = Graph()
    sizes = training.class_sizes()
    keys = np.random.SeedSequence(seed).generate_state(n_draws, np.uint64)
    firsts = offsets_of(sizes.sum(axis=1))
    bounds = training.target.codes.row_bounds
    groups = plan.even_bounds(n_draws, plan.items_per_task(int(np.diff(bounds).max())))
    tasks = [
        call(_shuffle, labels, int(bounds[band]), firsts[band], offsets_of(sizes.sum(axis=0)), keys[start:stop])
        for band, labels in enumerate(training.labels(graph))
        for start, stop in pairwise(groups)
    ]
    blocks = graph.array("shuffle", tasks, [np.diff(bounds).tolist(), np.diff(groups).tolist()])
    return CodeColumns(blocks, np.full(n_draws, training.n_classes + 1), np.arange(n_draws))


def _shuffle(labels: np.ndarray, first_row: int, first: int, class_starts: np.ndarray, keys: np.ndarray) -> ByteBlock:
    rows = np.flatnonzero(labels >= 0)
    codes = np.zeros((len(keys), len(labels)), np.uint16)
    positions = first + np.arange(len(rows))
    for draw_codes, key in zip(codes, keys, strict=True):
        partners = shuffled(positions, key, int(class_starts[-1]))
        draw_codes[rows] = np.searchsorted(class_starts, partners, "right")
    return ByteBlock(first_row, codes)


def _score_refitted(
    restore: Callable[[CodeCounts], CodeCounts] | None,
    summarise: Callable[[CodeCounts], tuple[Ragged, Summary]],
    measures: Sequence[str],
    spread: bool,
    counted: CodeCounts,
) -> dict[str, np.ndarray]:
    return score_summary(summarise(restore(counted) if restore else counted)[1], measures, spread)


def _best(scores: dict[str, np.ndarray], n_draws: int) -> np.ndarray:
    return np.array([strength(measure, values).reshape(-1, n_draws).max(axis=0) for measure, values in scores.items()])
