"""The training rows of a standard model, some of which are spared to tell it how closely to fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dfs.models.model import Prediction

_N_FOLDS = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    """From what a model gives back to a `Prediction`."""

    seen: np.ndarray
    """The classes that the training rows have. It is empty for a quantity."""
    n_classes: int
    centre: float = 0.0
    unit: float = 1.0

    def prediction(self, predicted: np.ndarray) -> Prediction:
        """Of the probabilities of the classes seen, or of a standardised quantity."""
        if not len(self.seen):
            return Prediction.of_values(predicted * self.unit + self.centre)
        probabilities = np.zeros((len(predicted), self.n_classes))
        probabilities[:, self.seen] = predicted
        return Prediction.of(probabilities)


@dataclass(frozen=True, eq=False)
class Rows:
    y: np.ndarray
    """Classes numbered without a gap, or a standardised quantity."""
    weights: np.ndarray
    folds: np.ndarray
    """For each row, the one of a few stratified folds that spares it. The only row of a class is in none."""
    outcome: Outcome

    @classmethod
    def of(cls, answers: np.ndarray, n_classes: int, weights: np.ndarray | None, seed: int) -> Self:
        """`n_classes` is 0 for a quantity."""
        if n_classes:
            seen, y = np.unique(answers, return_inverse=True)
            outcome = Outcome(seen, n_classes)
        else:
            outcome = Outcome(np.empty(0, int), 0, answers.mean(), answers.std() or 1.0)
            y = (answers - outcome.centre) / outcome.unit
        strata = y if n_classes else np.zeros(len(y), int)
        folds = np.argsort(shuffled_within(strata, seed)) % _N_FOLDS
        folds[np.bincount(strata)[strata] == 1] = -1
        return cls(y, np.ones(len(y)) if weights is None else weights, folds, outcome)

    def spared(self, n_rows: int = 1) -> list[np.ndarray]:
        """The masks of as many folds as it takes to spare that many rows, or of all."""
        masks = [self.folds == fold for fold in np.unique(self.folds[self.folds >= 0])]
        return masks[: -(-n_rows * _N_FOLDS // len(self.y))]


def shuffled_within(strata: np.ndarray, seed: int) -> np.ndarray:
    """An order by stratum, and at random within each. Evenly spaced places in it make a stratified sample."""
    return np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
