"""Scoring by the costlier measures, which need the values of rows and not only counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from dask.task_spec import Task
from scipy import sparse

from dfs.counting.binning.binned import BinnedData
from dfs.counting.codes.values import ValueColumns
from dfs.counting.training_set import TrainingSet
from dfs.errors import InputError, warn
from dfs.kernels.ragged import Ragged
from dfs.measures.model_measures import GatheredRows
from dfs.measures.registry import MEASURES, Needs, needing
from dfs.models.drawing import DrawnRows, draw, in_one_place
from dfs.models.neighbors import Lanes
from dfs.models.profile import Profile, profile_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, call

ALL_QUERIES_UP_TO = 10_000
_SAMPLED_QUERIES = 2_000
_MOST_ROWS = 20_000
_MOST_CELLS = 10_000_000
_FEWEST_ROWS = 100


def model_scores(
    binned: BinnedData, measures: Sequence[str], seed: int, spread: bool, weka_rules: bool = False
) -> dict[str, np.ndarray]:
    """An identifier scores 0. By `weka_rules` no value is wild, and ReliefF's ties go to the earlier row."""
    training = binned.training
    scores = {measure: np.zeros(training.n_features) for measure in measures}
    if not measures or not len(profile := measured_profile(binned, spread, weka_rules)):
        return scores
    progress.begin(f"Measuring {', '.join(measures)}")
    graph = Graph()
    matrix = profile.training_values(training)
    tasks = {}
    for name in needing(Needs.NEIGHBOURS, measures):
        size = training.n_rows if training.n_rows <= ALL_QUERIES_UP_TO else _SAMPLED_QUERIES
        queries = announced_sample(training, size, seed, f"The queries of {name} are")
        tie_seed = None if weka_rules else seed
        tasks[name] = MEASURES[name].function(
            graph, matrix, training.labels(graph), profile, queries, tie_seed, Lanes()
        )
    if fitted := needing(Needs.ROWS, measures):
        sample = rows_for_models(training, profile, fitted, seed)
        cells = graph.add("gather", sampled_cells(graph, matrix, sample, profile, seed))
        rows = call(GatheredRows, cells, profile.nominal, sample.labels, seed, sample.weights(graph, training.sample))
        tasks |= {name: call(MEASURES[name].function, rows) for name in fitted}
    for measure, values in zip(tasks, graph.run("importance", tasks.values()), strict=True):
        scores[measure][profile.columns] = values
    return scores


def measured_profile(binned: BinnedData, spread: bool, weka_rules: bool) -> Profile:
    """Of all features. Weka's rules have their own way with missing values."""
    training = binned.training
    profile = profile_of(training, np.arange(training.n_features), binned.binning.identifiers, keep_wild=weka_rules)
    return replace(profile, spread=binned.can_spread[profile.columns] & spread & (not weka_rules))


def sampled_cells(graph: Graph, matrix: ValueColumns, sample: DrawnRows, profile: Profile, seed: int) -> Task:
    cells = in_one_place(graph, matrix, sample.rows)
    return call(_with_gaps_drawn, cells, profile.spread, seed) if profile.spread.any() else cells


def _with_gaps_drawn(cells: sparse.csr_array, spread: np.ndarray, seed: int) -> sparse.csr_array:
    """In the columns of a mask, each missing value is drawn from the known ones, so no model can tell where it was."""
    cells = cells.copy()
    stored = Ragged(cells.data, cells.indptr.astype(np.int64))
    rng = np.random.default_rng([seed, 3])
    for column in np.flatnonzero(spread & (stored.sums(np.isnan(stored.values)) > 0)).tolist():
        values = stored[column]
        missing = np.isnan(values)
        known = np.append(values[~missing], np.zeros(cells.shape[1] - len(values)))
        if len(known):
            values[missing] = rng.choice(known, np.count_nonzero(missing))
    cells.eliminate_zeros()
    return cells


def announced_sample(training: TrainingSet, size: int, seed: int, subject: str) -> DrawnRows:
    sample = draw(training, size, seed)
    if len(sample.labels) < training.n_rows:
        warn(
            f"{subject} a stratified sample of {len(sample.labels):,} of the {training.n_rows:,} rows, "
            "which follows random_state."
        )
    return sample


def rows_for_models(
    training: TrainingSet, profile: Profile, measures: Sequence[str], seed: int, copies: int = 1
) -> DrawnRows:
    per_row = max(copies * profile.n_stored.sum() / training.n_rows, 1)
    size = min(_MOST_ROWS, int(_MOST_CELLS / per_row))
    names = " and ".join(measures)
    if size < min(_FEWEST_ROWS, training.n_rows):
        raise InputError(
            f"With {per_row:,.0f} non-zero cells a row, the {_MOST_CELLS:,} that {names} may gather are only {size} "
            "rows. Reduce the features first, with Ranker(k=10_000) for example."
        )
    return announced_sample(training, size, seed, f"The scores of {names} come from")
