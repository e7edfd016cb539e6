"""Ridge or logistic regression, with the penalty that does best on the spared rows."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dfs.encoding.floats import FloatBlock
from dfs.evaluation.standard.rows import Outcome, Rows
from dfs.kernels.ragged import offsets_of
from dfs.models.design import Design, is_dense
from dfs.models.model import Prediction

_ROWS_TO_JUDGE_BY = 500
_STEP = 5.0
_MOST_STEPS = 8
_LEAST_GAIN = 1e-3
_MOST_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Linear:
    design: Design
    units: np.ndarray
    centres: np.ndarray
    model: Any
    outcome: Outcome

    def predict(self, cells: FloatBlock) -> Prediction:
        n_seen = len(self.outcome.seen)
        if not cells.shape[1]:
            return self.outcome.prediction(np.empty((0, n_seen) if n_seen else 0))
        X = _standardised(self.design(cells), self.units, self.centres)
        return self.outcome.prediction(self.model.predict_proba(X) if n_seen else self.model.predict(X))


def fit_linear(cells: sparse.csr_array, nominal: np.ndarray, rows: Rows) -> Linear:
    design = Design.of(cells, nominal, scaled=True)
    X = design(cells)
    units, centres = _units_and_centres(X)
    X = _standardised(X, units, centres)
    X = X.toarray() if is_dense(X) else X
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The spared rows judge a fit, wherever it has stopped.
        model = _tuned(X, rows).fit(X, rows.y, rows.weights)
    return Linear(design, units, centres, model, rows.outcome)


def _units_and_centres(X: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """A column that is mostly not 0 is standardised. Any other goes by the size of the values that it has.

    Dividing that one by its deviation would spare a rare word or level the penalty that it needs most.
    """
    n_rows, width = X.shape
    n_stored = np.bincount(X.indices, X.data != 0, width)
    is_full = 2 * n_stored > n_rows
    centres = np.where(is_full, X.sum(axis=0) / n_rows, 0)
    squares = X.power(2).sum(axis=0) / np.where(is_full, n_rows, np.maximum(n_stored, 1)) - centres**2
    return np.sqrt(np.where(squares > 0, squares, 1)), centres


def _standardised(X: sparse.csr_array, units: np.ndarray, centres: np.ndarray) -> sparse.csr_array:
    n_rows = X.shape[0]
    full = np.flatnonzero(centres).astype(np.int32)
    shifts = np.tile(centres[full], n_rows), np.tile(full, n_rows), offsets_of(np.full(n_rows, len(full)))
    X = X - sparse.csr_array(shifts, X.shape)
    return sparse.csr_array((X.data / units[X.indices], X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _tuned(X: Any, rows: Rows) -> Any:
    """From a penalty of 1, up or down for as long as that helps. Each fit starts from the one before."""
    from sklearn.linear_model import LogisticRegression, Ridge  # These are slow to import.

    has_classes = bool(len(rows.outcome.seen))
    first = LogisticRegression(max_iter=_MOST_ITERATIONS, warm_start=True) if has_classes else Ridge(solver="lsqr")
    folds = rows.spared(_ROWS_TO_JUDGE_BY)

    def tried(models: list[Any], factor: float) -> tuple[list[Any], float]:
        penalty = {"C": models[0].C / factor} if has_classes else {"alpha": models[0].alpha * factor}
        models = [deepcopy(model).set_params(**penalty) for model in models]
        return models, sum(_error(model, X, rows, spared) for model, spared in zip(models, folds, strict=True))

    if not folds:
        return first
    best, least = tried([first] * len(folds), 1)
    for factor in (_STEP, 1 / _STEP):
        start = best
        for _ in range(_MOST_STEPS):
            models, error = tried(best, factor)
            if error >= least * (1 - _LEAST_GAIN):
                break
            best = models
            least = error
        if best is not start:
            break
    return best[0]


def _error(model: Any, X: Any, rows: Rows, spared: np.ndarray) -> float:
    """The squared error in the spared rows, once it is fitted to the others."""
    model.fit(X[~spared], rows.y[~spared], rows.weights[~spared])
    truth = rows.y[spared]
    if not len(rows.outcome.seen):
        return rows.weights[spared] @ (model.predict(X[spared]) - truth) ** 2
    believed = model.predict_proba(X[spared])
    return rows.weights[spared] @ ((believed**2).sum(axis=1) - 2 * believed[np.arange(len(truth)), truth] + 1)
