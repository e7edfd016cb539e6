"""LightGBM with its usual settings, stopped early."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dfs.encoding.floats import FloatBlock, compressed
from dfs.evaluation.standard.rows import Outcome, Rows
from dfs.models.design import is_dense
from dfs.models.model import Prediction
from dfs.stepwise.boosting import REPEATABLE, lightgbm, objective_options, size_options

_MOST_ROUNDS = 300
_PATIENCE = 15


@dataclass(frozen=True, eq=False)
class Boosted:
    levels: dict[int, np.ndarray]
    text: str
    """Each call makes its own booster of it: two threads that predict with one can crash."""
    outcome: Outcome

    def predict(self, cells: FloatBlock) -> Prediction:
        n_seen = len(self.outcome.seen)
        if not cells.shape[1]:
            return self.outcome.prediction(np.empty((0, n_seen) if n_seen else 0))
        predicted = lightgbm().Booster(model_str=self.text).predict(_matrix(cells, self.levels), num_threads=1)
        return self.outcome.prediction(np.column_stack([1 - predicted, predicted]) if n_seen == 2 else predicted)


def fit_boosting(cells: sparse.csr_array, nominal: np.ndarray, rows: Rows) -> Boosted:
    levels = {column: np.unique(_stored(cells, column)) for column in np.flatnonzero(nominal).tolist()}
    X = _matrix(cells, levels)
    options = REPEATABLE | objective_options(len(rows.outcome.seen)) | size_options(len(rows.y))
    library = lightgbm()

    def dataset(mask: np.ndarray, reference: Any = None) -> Any:
        parts = X[mask], rows.y[mask], reference, rows.weights[mask]
        return library.Dataset(*parts, categorical_feature=list(levels), params=options)

    spared = rows.spared()
    train = dataset(~spared[0] if spared else np.ones(len(rows.y), bool))
    checks = [dataset(mask, train) for mask in spared]
    callbacks = [library.early_stopping(_PATIENCE, verbose=False) for _ in checks]
    booster = library.train(options, train, _MOST_ROUNDS, checks, callbacks=callbacks)
    return Boosted(levels, booster.model_to_string(), rows.outcome)


def _stored(cells: sparse.csr_array, column: int) -> np.ndarray:
    return cells.data[cells.indptr[column] : cells.indptr[column + 1]]


def _matrix(cells: FloatBlock, levels: dict[int, np.ndarray]) -> np.ndarray | sparse.csr_matrix:
    """(rows, columns). LightGBM wants levels as small whole numbers. One that it has not seen is missing."""
    cells = compressed(cells).copy()
    for column, known in levels.items():
        values = _stored(cells, column)
        places = np.searchsorted(known, values)
        values[:] = np.where(np.append(known, np.nan)[places] == values, places + 1, np.nan)
    return cells.T.toarray() if is_dense(cells) else sparse.csr_matrix(cells.T)
