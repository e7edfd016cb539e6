"""The fast correlation-based filter."""

import numpy as np

from dfs import progress
from dfs.counting.binned import Binned
from dfs.discretizer import Discretizer
from dfs.errors import check_number
from dfs.information.correlations import batch_for
from dfs.information.pair_scores import pair_counter
from dfs.search.predominant import predominant
from dfs.selectors.base import BaseSelector


class FCBF(BaseSelector):
    """Yu and Liu's filter. It drops each feature that is as close to a more relevant, kept one as to the class.

    Parameters
    ----------
    threshold
        Only features whose symmetrical uncertainty with the class is above this take part.
    discretizer, missing
        As in `score`.

    Attributes
    ----------
    order_ : ndarray
        The kept columns, by falling relevance.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> FCBF().fit(*load_iris(return_X_y=True)).order_
    array([3, 2])
    """

    def __init__(
        self, *, threshold: float = 0.0, discretizer: Discretizer | None = None, missing: str = "separate"
    ) -> None:
        self.threshold = threshold
        self.discretizer = discretizer
        self.missing = missing

    def _check_options(self) -> None:
        check_number("threshold", self.threshold, 0, 1)

    def _measures(self) -> list[str]:
        return ["su", "entropy"]

    def _select(self, binned: Binned, scores: dict[str, np.ndarray], spread: bool) -> tuple[np.ndarray, np.ndarray]:
        progress.begin("Searching")
        relevance, candidates = scores["su"], np.flatnonzero(scores["su"] > self.threshold)
        counter = pair_counter(binned.for_search(candidates), binned.examples.rows, "su", spread)
        batch = batch_for(binned.examples.n_rows)
        # Spreading shifts a feature's entropy from table to table, so then it bounds nothing.
        entropy = np.ones(len(candidates)) if spread else scores["entropy"][candidates]
        found = predominant(relevance[candidates], entropy, counter, batch)
        removed = found.partners >= 0
        self.order_ = candidates[found.order]
        self._removals = candidates[removed], candidates[found.partners[removed]], found.closeness[removed]
        support = np.zeros(len(relevance), bool)
        support[self.order_] = True
        return support, relevance

    def _reasons(self, names: np.ndarray) -> np.ndarray:
        reasons = np.where(self._relevance > 0, "short of the threshold", "no measurable relevance").astype(object)
        reasons[self._support] = "closer to the class than to any more relevant kept feature"
        for column, partner, su in zip(*self._removals, strict=True):
            reasons[column] = f"redundant with {names[partner]}, SU {su:.2g}"
        return reasons

    def _why_empty(self) -> str:
        return f"none has a relevance above {self.threshold}"
