"""What a selector gives back. It holds only plain values, so that a fitted selector needs no cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Reasons = Callable[[np.ndarray], np.ndarray]
"""From the names of the features to a sentence for each, as an array of objects. It must be possible to pickle.

It is a function, because the sentences of a million features take far more room than the numbers behind them.
"""


class HeatMap(NamedTuple):
    columns: np.ndarray
    su: np.ndarray
    """Between each two of the columns."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Columns are numbered as in the `Problem`, and an array has an entry for each unless it says otherwise."""

    picks: np.ndarray
    """The columns that are kept."""
    measure: str
    relevance: np.ndarray
    """By that measure."""
    why_empty: str
    """It ends the warning "No feature was selected: ..."."""
    reasons: Reasons | None = None
    """They may be left out only if the problem needs none."""

    picked_in_turn: bool = False
    """Whether the order of the picks means something. If so, it becomes `order_`."""
    criteria: np.ndarray | None = None
    """For each pick in turn, the value of the criterion that it won by."""
    skills: np.ndarray | None = None
    """The held-out skill after each step. The picks are the first of the steps."""
    ranking: np.ndarray | None = None
    """The best columns, in order. Any others follow by falling relevance."""
    n_pairs: int = 0
    merit: float | None = None
    path: Sequence[tuple[int, float]] = ()
    """The size and the merit of each subset that was the best so far."""
    heat_map: HeatMap | None = None
    """For the report, if the selector has counted those pairs anyway."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """For each measure that votes, the score to beat."""
    markers: pd.DataFrame | None = None
    """By class and feature, best first within a class: the score, the direction, and whether it is `selected`."""
    particulars: Mapping[int, str] = field(default_factory=dict)
    """For the report, more about some kept columns than their reasons say."""
    details: Mapping[str, np.ndarray | float] = field(default_factory=dict)
    """Further columns of `explain`."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """What the fitted selector shows of the whole, such as `merit_`."""
    feature_attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What it shows of each feature, such as `scores_`."""

    @property
    def support(self) -> np.ndarray:
        mask = np.zeros(len(self.relevance), bool)
        mask[self.picks] = True
        return mask

    @property
    def best_first(self) -> np.ndarray:
        if self.ranking is not None and len(self.ranking) == len(self.relevance):
            return self.ranking
        by_relevance = np.argsort(-self.relevance, kind="stable")
        if self.ranking is None:
            return by_relevance
        return np.append(self.ranking, by_relevance[~np.isin(by_relevance, self.ranking)])
