"""A standard model as a learner of an evaluation, and how many rows it can take."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from dfs.counting.training_set import TrainingSet
from dfs.data.columns import Columns
from dfs.errors import InputError
from dfs.evaluation.standard.boosting import fit_boosting
from dfs.evaluation.standard.linear import fit_linear
from dfs.evaluation.standard.rows import Rows
from dfs.models.model import BYTES_PER_CELL, Model, Prior, SingleTaskModel
from dfs.models.profile import profile_of
from dfs.runtime.graph import Graph, worker_memories

STANDARD_LEARNERS = {"boosting": fit_boosting, "linear": fit_linear}

_MOST_CELLS = 2**25  # With more, one fit would take many minutes.
_ROWS_WORTH_THE_WAIT = 2000
_FEWEST_ROWS = 100
_SHARE_OF_MEMORY = 0.9  # A sample may have more cells than its share.


class StandardLearner(BaseEstimator):
    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.seed = seed

    def learn(self, graph: Graph, training: TrainingSet, columns: np.ndarray) -> Model:
        profile = profile_of(training, columns, keep_wild=self.name == "boosting", nominal_by_type=True)
        if not len(profile):
            return Prior.of(training)
        learner = partial(_fit, self.name, self.seed, bool(training.target.quantity))
        return SingleTaskModel.learn(graph, learner, self.name, training, profile)


def default_learner(features: Columns) -> str:
    """As `Stepwise` chooses its model."""
    return "linear" if features.is_mostly_sparse or any(run.source.holds_calls for run in features.runs) else "boosting"


def most_rows(whole: TrainingSet) -> int:
    """It goes by all features, so that a selection is judged on the same rows as they are."""
    n_features = whole.n_features
    fitting = _SHARE_OF_MEMORY * min(worker_memories()) / BYTES_PER_CELL
    if whole.n_rows * n_features <= min(_MOST_CELLS, fitting):
        return whole.n_rows
    per_row = max(profile_of(whole, np.arange(n_features)).n_stored.sum() / whole.n_rows, 1)
    n_rows = int(min(max(_MOST_CELLS / per_row, _ROWS_WORTH_THE_WAIT), fitting / per_row))
    if n_rows < min(_FEWEST_ROWS, whole.n_rows):
        raise InputError(
            f"A worker has room for only {n_rows} rows of all {n_features:,} features, which is too few for boosting "
            "or linear. Use NaiveBayes (--learner bayes), which works by blocks, or larger workers."
        )
    return n_rows


def _fit(
    name: str,
    seed: int,
    is_quantity: bool,
    cells: sparse.csr_array,
    nominal: np.ndarray,
    answers: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None = None,
) -> Any:
    return STANDARD_LEARNERS[name](cells, nominal, Rows.of(answers, 0 if is_quantity else n_classes, weights, seed))
