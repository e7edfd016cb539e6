"""Boosted trees by LightGBM, set so that their answer depends on the data alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from dfs.encoding.floats import FloatBlock, dense
from dfs.stepwise.learner import FoldFit
from dfs.stepwise.table import Table
from dfs.stepwise.trial import Trial, judges_of

MOST_LEAVES = 31
N_ANCHORS = 3
_MOST_ROUNDS = 100
_PATIENCE = 5
_SMALL_MODEL = {"num_iterations": 6, "num_leaves": 12}
REPEATABLE = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
    "feature_pre_filter": False,
    "lambda_l2": 1.0,
}
_QUICK = {
    "learning_rate": 0.25,
    "max_bin": 63,
    "max_delta_step": 4.0,  # Newton's step for a rare class has no bound.
}


def lightgbm() -> ModuleType:
    """It is imported on first use, so that all else works on a system without OpenMP."""
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            f"LightGBM could not be loaded: {error}. It needs OpenMP. Install libgomp1 with apt, libgomp with dnf or "
            "libomp with Homebrew; or use a linear model, as with model='linear' or --learner linear."
        ) from None
    return lightgbm


@dataclass(frozen=True, eq=False)
class Ranks:
    """Values as their ranks in the trial, which no unit changes, and which LightGBM takes for the codes of levels."""

    columns: np.ndarray
    distinct: list[np.ndarray]
    nominal: np.ndarray
    if_missing: np.ndarray

    @classmethod
    def of(cls, table: Table) -> Self:
        known = [values[~np.isnan(values)] for values in dense(table.cells)]
        distinct = list(map(np.unique, known))
        if_missing = np.full(len(known), np.nan)
        for column in np.flatnonzero(table.calls).tolist():
            if len(known[column]):
                if_missing[column] = np.searchsorted(distinct[column], np.median(known[column]))
        return cls(table.columns, distinct, table.nominal, if_missing)

    def only(self, places: np.ndarray) -> "Ranks":
        distinct = [self.distinct[place] for place in places]
        return Ranks(self.columns[places], distinct, self.nominal[places], self.if_missing[places])

    def __call__(self, cells: FloatBlock) -> np.ndarray:
        """(rows, columns). A level that the trial has not seen is missing."""
        ranks = np.empty(cells.shape[::-1])
        for column, values in enumerate(dense(cells)):
            distinct = np.append(self.distinct[column], np.nan)
            places = np.searchsorted(distinct, values)
            is_missing = distinct[places] != values if self.nominal[column] else np.isnan(values)
            ranks[:, column] = np.where(is_missing, self.if_missing[column], places)
        return ranks


@dataclass(frozen=True, eq=False)
class Ranked:
    """The columns of a table as LightGBM gets them."""

    ranks: Ranks
    values: np.ndarray

    @classmethod
    def of(cls, table: Table) -> Self:
        ranks = Ranks.of(table)
        return cls(ranks, ranks(table.cells))

    def without(self, columns: Sequence[int]) -> "Ranked":
        places = np.flatnonzero(~np.isin(self.ranks.columns, columns))
        return replace(self, ranks=self.ranks.only(places), values=self.values[:, places])

    def __sizeof__(self) -> int:
        return self.values.nbytes


@dataclass(frozen=True, eq=False)
class Trees:
    ranks: Ranks
    text: str
    """Each call makes its own booster of it: two threads that predict with one can crash."""
    prior: np.ndarray

    def margins(self, cells: FloatBlock) -> np.ndarray:
        return _margins(lightgbm().Booster(model_str=self.text), self.ranks(cells)) + self.prior

    def leaves(self, cells: FloatBlock) -> np.ndarray:
        """Of trees that lie apart among the early ones, since neighbours split alike and late ones fit noise."""
        values = self.ranks(cells)
        booster = lightgbm().Booster(model_str=self.text)
        n_rounds = booster.current_iteration()
        leaves = []
        for anchor in range(N_ANCHORS):
            first = min(anchor * max(1, n_rounds // (2 * N_ANCHORS)), n_rounds - 1)
            found = booster.predict(values, first, 1, pred_leaf=True, num_threads=1).reshape(len(values), -1)
            leaves.append(found[:, anchor % found.shape[1]])
        return np.array(leaves)


def fit_fold(trial: Trial, ranked: Ranked, fold: int) -> FoldFit:
    booster = _boosted(trial, ranked, fold)
    trees = Trees(ranked.ranks, booster.model_to_string(), trial.prior(fold))
    needed = trial.folds[fold, 1] | (judges_of(trial.folds) == fold)
    margins = np.zeros((len(needed), trial.loss.n_outputs))
    margins[needed] = _margins(booster, ranked.values[needed]) + trees.prior
    return FoldFit(trees, margins, trial.errors(fold, margins))


def gains_in_one_model(trial: Trial, ranked: Ranked, fold: int) -> np.ndarray:
    """Of each column. This sees deep interactions, but not what the picks already say."""
    return _boosted(trial, ranked, fold).feature_importance("gain")


def gains_on_residuals(trial: Trial, ranked: Ranked, fits: list[FoldFit]) -> np.ndarray:
    """Of each column, in a few small trees that are added to the model of the picks."""
    margins = trial.out_of_fold([fit.margins for fit in fits])
    options = _options(trial, len(margins)) | _SMALL_MODEL
    data = _dataset(trial, ranked, slice(None), margins, options)
    return lightgbm().train(options, data).feature_importance("gain")


def _margins(booster: Any, values: np.ndarray) -> np.ndarray:
    """LightGBM leaves out those that it started from."""
    return booster.predict(values, raw_score=True, num_threads=1).reshape(len(values), -1)


def _boosted(trial: Trial, ranked: Ranked, fold: int) -> Any:
    library = lightgbm()
    train, held_out = trial.folds[fold]
    margins = np.broadcast_to(trial.prior(fold), (len(train), trial.loss.n_outputs))
    options = _options(trial, int(train.sum()))
    data = _dataset(trial, ranked, train, margins, options)
    check = _dataset(trial, ranked, held_out, margins, options, data)
    return library.train(
        options, data, _MOST_ROUNDS, [check], callbacks=[library.early_stopping(_PATIENCE, False, False)]
    )


def _dataset(
    trial: Trial,
    ranked: Ranked,
    rows: np.ndarray | slice,
    margins: np.ndarray,
    options: dict[str, Any],
    reference: Any = None,
) -> Any:
    return lightgbm().Dataset(
        ranked.values[rows],
        trial.answers[rows],
        reference,
        trial.weights[rows],
        init_score=margins[rows] if trial.loss.n_outputs > 1 else margins[rows, 0],
        categorical_feature=np.flatnonzero(ranked.ranks.nominal).tolist(),
        params=options,
    )


def _options(trial: Trial, n_rows: int) -> dict[str, Any]:
    return REPEATABLE | _QUICK | objective_options(trial.loss.n_classes) | size_options(n_rows)


def objective_options(n_classes: int) -> dict[str, Any]:
    """A quantity has no classes."""
    if n_classes > 2:
        return {"objective": "multiclass", "num_class": n_classes}
    return {"objective": "binary" if n_classes else "regression"}


def size_options(n_rows: int) -> dict[str, Any]:
    """LightGBM's own least sizes would allow no split at all on small data."""
    smallest_leaf = int(np.clip(n_rows // 50, 2, 20))
    return {
        "num_leaves": MOST_LEAVES,
        "min_data_in_leaf": smallest_leaf,
        "min_data_in_bin": 1 + (smallest_leaf > 5) * 2,
        "min_data_per_group": 5 * smallest_leaf if smallest_leaf > 10 else smallest_leaf,
        "cat_smooth": smallest_leaf / 2,
    }
