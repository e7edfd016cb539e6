"""All-relevant selection by contrast variables."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dfs.counting.binning.binned import BinnedData
from dfs.counting.binning.discretizer import Discretizer
from dfs.data.dataset import ColumnRoles
from dfs.errors import InputError, check_number, warn
from dfs.measures.chance import best_by_chance
from dfs.measures.class_scores import class_scores
from dfs.measures.registry import MEASURES, Needs, needing, strength
from dfs.measures.relevance import check_weights
from dfs.measures.scoring import listed_measures, seed_of
from dfs.measures.shadows import shadow_scores
from dfs.selectors.base import BaseSelector
from dfs.selectors.options import Check, one_of, or_none, seed, whole_number
from dfs.selectors.problem import Problem
from dfs.selectors.result import Result

_MOST_DRAWS = 100_000
_ROUNDING = 1e-9
_ADJUSTED = "glm_p_value"


def _listed(measures: str | Sequence[str], has_covariates: bool = False) -> list[str]:
    if isinstance(measures, str) and measures == "auto":
        return [_ADJUSTED if has_covariates else "info_gain"]
    return listed_measures(measures, [name for name, measure in MEASURES.items() if measure.beats_chance])


def _check_alpha(option: str, alpha: Any) -> None:
    check_number(option, alpha, 0, 1)
    if not 1 / _MOST_DRAWS <= alpha < 1:
        raise InputError(f"alpha must be at least {1 / _MOST_DRAWS} and below 1, not {alpha!r}.")


class Contrast(BaseSelector):
    """Keep every feature that scores better than chance does. With a count measure, that includes all copies.

    Each draw scores a shuffled copy of every feature, and notes the best of them. A feature is kept if at most a share
    `alpha` of the draws do as well, so on data without any signal the chance of keeping anything is at most
    `alpha`.

    Parameters
    ----------
    measure
        Any measure of `score` but ``entropy`` and ``glm_effect``, or a list of them, each of which has a threshold and
        a vote. ``"auto"`` is ``info_gain``. With covariates it is ``glm_p_value``, which a feature must then pass in
        any case.
    alpha
        For each measure, the chance of any false pick.
    n_permutations
        The draws. By default ``5 / alpha`` for a count measure, and for a costlier one the fewest that `alpha` needs.
    min_votes
        How many measures must keep a feature. By default, more than half.
    weka_rules
        For the costlier measures, no value counts as wild, and ReliefF's ties go to the earlier row.
    random_state, discretizer, missing, task
        As in `score`.

    Attributes
    ----------
    scores_, p_values_ : ndarray of shape (n_features,), or (n_features, n_measures) for a list
        The p-values allow for the number of features.
    threshold_ : float, or ndarray of shape (n_measures,) for a list
        The score to beat.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> noise = np.random.default_rng(0).normal(size=(150, 100))
    >>> Contrast().fit(np.hstack([X, noise]), y).get_support(indices=True)
    array([0, 1, 2, 3])
    """

    @property
    def _option_checks(self) -> Sequence[tuple[str, Check]]:  # type: ignore[override]
        n_measures = len(_listed(self.measure))
        return (
            ("alpha", _check_alpha),
            ("n_permutations", or_none(whole_number(1, 10 * _MOST_DRAWS))),
            ("min_votes", or_none(whole_number(1, n_measures))),
            ("weka_rules", one_of(False, True)),
            ("random_state", seed),
        )

    def __init__(
        self,
        *,
        measure: str | Sequence[str] = "auto",
        alpha: float = 0.05,
        n_permutations: int | None = None,
        min_votes: int | None = None,
        weka_rules: bool = False,
        random_state: int = 0,
        discretizer: Discretizer | None = None,
        missing: str = "auto",
        task: str = "auto",
    ) -> None:
        self.measure = measure
        self.alpha = alpha
        self.n_permutations = n_permutations
        self.min_votes = min_votes
        self.weka_rules = weka_rules
        self.random_state = random_state
        self.discretizer = discretizer
        self.missing = missing
        self.task = task

    @classmethod
    def paja2015(cls, **overrides: Any) -> Self:
        """The options of Paja and Pancerz's paper: one draw, and what five of seven measures keep."""
        measures = ("relieff", "info_gain", "gain_ratio", "gini", "svm", "forest", "rule_quality")
        votes = None if "measure" in overrides else 5
        discretizer = Discretizer(identifiers="nominal", pool_levels=False, quantile_fallback=False)
        preset = cls(
            measure=measures,
            alpha=0.5,
            n_permutations=1,
            min_votes=votes,
            discretizer=discretizer,
            missing="spread",
            weka_rules=True,
        )
        return preset.set_params(**overrides)

    def _check_roles(self, roles: ColumnRoles) -> None:
        names = _listed(self.measure, bool(roles.covariates))
        check_weights(names, roles)
        if names == [_ADJUSTED] and self.n_permutations is not None:
            raise InputError(f"{_ADJUSTED} needs no draws, so n_permutations does not apply. Leave it out.")

    def _select(self, problem: Problem) -> Result:
        tests = self._tests(problem)
        names = list(tests)
        first = tests[names[0]]
        votes = np.column_stack([test.passes & ~problem.identifiers for test in tests.values()])
        n_votes = votes.sum(axis=1)
        n_needed = self.min_votes or len(names) // 2 + 1
        confounded = (n_votes >= n_needed) & problem.adjusted
        if confounded.any():
            confounded &= ~_Test.of_p_values(problem.p_values, problem.testable, self.alpha).passes

        details: dict[str, np.ndarray | float] = {"votes": n_votes}
        for place, (name, test) in enumerate(tests.items()):
            details |= {name: test.scores, f"{name}_threshold": test.threshold, f"{name}_vote": votes[:, place]}
        thresholds = {name: test.threshold for name, test in tests.items()}
        # With a list of measures, each fitted attribute has a last axis for them.
        stacked = _Test._make(np.array(part).T for part in zip(*tests.values(), strict=True))
        shown = first if isinstance(self.measure, str) else stacked
        return Result(
            picks=np.flatnonzero((n_votes >= n_needed) & ~confounded),
            measure=names[0],
            relevance=first.scores,
            reasons=partial(_reasons, thresholds, votes, n_needed, np.flatnonzero(confounded)),
            why_empty="none scores better than shuffled copies do",
            ranking=np.lexsort((-strength(names[0], first.scores), -n_votes, confounded)),
            thresholds=thresholds,
            details=details,
            attributes={"threshold_": shown.threshold},
            feature_attributes={"scores_": shown.scores, "p_values_": shown.p_values},
        )

    def _tests(self, problem: Problem) -> dict[str, "_Test"]:
        names = _listed(self.measure, bool(problem.training.covariates))
        draw_seed = seed_of(self.random_state)
        fewest = math.ceil(1 / self.alpha - _ROUNDING) - 1
        if self.n_permutations is not None and self.n_permutations < fewest:
            warn(
                f"With n_permutations={self.n_permutations}, the chance of a false pick is "
                f"{1 / (self.n_permutations + 1):.2g}, not alpha={self.alpha}. That needs at least {fewest:,}."
            )
        shuffled = [name for name in names if name != _ADJUSTED]
        # A feature may matter to any one label, so the best label counts, in the data and in each draw.
        drawn = [
            self._drawn(binned, shuffled, problem.spread, fewest, (draw_seed + number) % 2**32)
            for number, binned in enumerate(problem.by_label)
        ]
        tests = {}
        for name in names:
            if name == _ADJUSTED:
                tests[name] = _Test.of_p_values(problem.scores(name)[name], problem.testable, self.alpha)
            else:
                scores, by_chance = zip(*(of_label[name] for of_label in drawn), strict=True)
                tests[name] = _Test.of(name, _best(name, scores), _best(name, by_chance), self.alpha)
        return tests

    def _drawn(
        self, binned: BinnedData, names: list[str], spread: bool, fewest: int, seed: int
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each measure, the scores of the features and the best of each draw."""
        found = {}
        if counted := needing(Needs.COUNTS, names):
            scores = class_scores(binned, counted, spread)
            by_chance = best_by_chance(binned, counted, spread, self.n_permutations or 5 * (fewest + 1), seed)
            found = {name: (scores[name], by_chance[name]) for name in counted}
        for name in (name for name in names if name not in counted):
            found[name] = shadow_scores(binned, name, self.n_permutations or fewest, seed, spread, self.weka_rules)
        return found


def _best(measure: str, by_label: Sequence[np.ndarray]) -> np.ndarray:
    return np.min(by_label, axis=0) if MEASURES[measure].lower_is_better else np.max(by_label, axis=0)


class _Test(NamedTuple):
    """The features against the best of each draw, by one measure."""

    scores: np.ndarray
    threshold: float
    p_values: np.ndarray
    passes: np.ndarray

    @classmethod
    def of(cls, measure: str, scores: np.ndarray, by_chance: np.ndarray, alpha: float) -> Self:
        """The real data counts as one more draw."""
        real = strength(measure, scores)
        draws = np.sort(strength(measure, by_chance))
        bar = draws[-max(1, int(alpha * (len(draws) + 1) + _ROUNDING))]
        p_values = (1 + len(draws) - np.searchsorted(draws, real)) / (len(draws) + 1)
        return cls(scores, float(strength(measure, bar)), p_values, real > bar)

    @classmethod
    def of_p_values(cls, p_values: np.ndarray, testable: np.ndarray, alpha: float) -> Self:
        """A shuffle would part the target from its covariates, so Bonferroni's rule stands in for the draws."""
        n_tests = max(1, int(testable.sum()))
        return cls(p_values, alpha / n_tests, np.minimum(p_values * n_tests, 1), p_values < alpha / n_tests)


def _reasons(
    thresholds: dict[str, float], votes: np.ndarray, n_needed: int, confounded: np.ndarray, names: np.ndarray
) -> np.ndarray:
    reasons = _votes_in_words(thresholds, votes, n_needed)
    reasons[confounded] += ", but is not significant once it is adjusted"
    return reasons


def _votes_in_words(thresholds: dict[str, float], votes: np.ndarray, n_needed: int) -> np.ndarray:
    if len(thresholds) == 1:
        ((measure, threshold),) = thresholds.items()
        against = f"the contrast threshold, {measure} {threshold:.3g}"
        return np.array([f"does not beat {against}", f"beats {against}"], object)[votes[:, 0].astype(int)]
    patterns, which = np.unique(votes, axis=0, return_inverse=True)
    sentences = []
    for pattern in patterns:
        voters = ", ".join(np.array(list(thresholds))[pattern])
        sentences.append(f"{pattern.sum()} of {len(pattern)} votes, {n_needed} needed{': ' if voters else ''}{voters}")
    return np.array(sentences, object)[which.ravel()]
