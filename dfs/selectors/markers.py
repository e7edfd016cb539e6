"""Keeping the features that mark each class."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd

from dfs.errors import listing
from dfs.measures.per_class import DIRECTION, per_class_scores
from dfs.measures.registry import MEASURES, strength
from dfs.selectors.problem import Problem
from dfs.selectors.result import Result

_MOST_CLASSES_NAMED = 3


def rank_per_class(problem: Problem, measure: str, k: int | None, threshold: float | None) -> Result:
    """A feature's relevance is its best score among the classes that it is not lower in."""
    is_p_value = MEASURES[measure].lower_is_better
    measures = [measure, "info_gain"] if is_p_value else [measure]  # Many p-values are too small for a float.
    found = per_class_scores(problem.by_label, measures, problem.spread, problem.n_features)
    scores = found.values[measure]
    directions = found.values[DIRECTION]
    strengths = strength(measure, scores)
    is_idle = (directions == 0) & (found.values[measures[-1]] == 0)
    eligible = (directions != -1) & ~is_idle & ~problem.identifiers
    order = np.lexsort((-found.values[measures[-1]], -strengths))

    passes = eligible.copy()
    if threshold is not None:
        passes &= scores <= threshold if is_p_value else scores > threshold
    ranks = np.empty(order.shape, np.int64)
    np.put_along_axis(ranks, order, np.cumsum(np.take_along_axis(eligible, order, 1), axis=1), 1)
    selected = passes & (ranks <= (k or problem.n_features))
    relevance = strength(measure, np.where(eligible, strengths, -1.0 if is_p_value else 0.0).max(axis=0))

    best_first = (order + problem.n_features * np.arange(len(order))[:, None]).reshape(-1)
    table = found.table(problem.training.names)[[measure, DIRECTION]].assign(selected=selected.reshape(-1))
    places = np.where(eligible, ranks, problem.n_features + 1)
    best_places = places.min(axis=0)
    return Result(
        picks=np.flatnonzero(selected.any(axis=0)),
        measure=measure,
        relevance=relevance,
        reasons=partial(_reasons, found.classes, places.argmin(axis=0), best_places, _marks(selected, ranks)),
        why_empty="no score passes the threshold" if eligible.any() else "none is higher in a class",
        ranking=np.lexsort((-strength(measure, relevance), problem.identifiers)),
        markers=(markers := table.iloc[best_first]),
        attributes={"per_class_": markers},
        feature_attributes={"scores_": relevance},
    )


def _marks(selected: np.ndarray, ranks: np.ndarray) -> pd.DataFrame:
    """For each kept column, the first few classes that it was kept for."""
    labels, columns = np.nonzero(selected)
    marks = pd.DataFrame({"column": columns, "rank": ranks[labels, columns], "label": labels})
    return marks.sort_values(["column", "rank", "label"]).groupby("column").head(_MOST_CLASSES_NAMED)


def _reasons(
    classes: np.ndarray, best_labels: np.ndarray, best_ranks: np.ndarray, marks: pd.DataFrame, names: np.ndarray
) -> np.ndarray:
    quoted = [listing([label]) for label in classes]
    reasons = np.array(
        [
            f"at best rank {rank} for {quoted[label]}" if rank <= len(names) else "higher in no class"
            for label, rank in zip(best_labels.tolist(), best_ranks.tolist(), strict=True)
        ],
        object,
    )
    kept_for = defaultdict(list)
    for column, rank, label in marks.itertuples(index=False):
        kept_for[column].append(f"rank {rank} for {quoted[label]}")
    reasons[list(kept_for)] = [", ".join(parts) for parts in kept_for.values()]
    return reasons
