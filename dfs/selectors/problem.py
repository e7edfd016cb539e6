"""What a selector is given. It is the same in `fit`, in a fold of `evaluate` and in the commands."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy.stats import entropy

from dfs.counting.binning.binned import BinnedData
from dfs.counting.training_set import TrainingSet
from dfs.encoding.bins import Kind
from dfs.measures.class_scores import FROM_MISSING, TREND
from dfs.measures.copies import seeing_copies
from dfs.measures.correlations import Counter
from dfs.measures.information import ratio
from dfs.measures.label_pairs import likeness_counter
from dfs.measures.pair_scores import can_be_given, gains_given, pair_counter
from dfs.measures.partial_pairs import beyond_covariates
from dfs.measures.regression import Inflation, regressed, sex_linked
from dfs.measures.relevance import ADJUSTED_GAIN, highest_inflation, over_labels, scores_of
from dfs.measures.scoring import treat_missing
from dfs.measures.significance import significant
from dfs.models.regression.association import Wanted
from dfs.runtime import plan


class Problem:
    """A training set in bins, which a selector asks for the numbers that it needs. They are over all its labels."""

    def __init__(
        self,
        by_label: list[BinnedData],
        missing: str,
        needs_reasons: bool,
        required: Sequence[int] = (),
        groups: np.ndarray | None = None,
    ) -> None:
        self.by_label, self.spread = treat_missing(by_label, missing)
        self.needs_reasons = needs_reasons
        """False in a fold, where a selector may skip any counting that serves only its reasons."""
        self.required = np.array(required, np.int64)
        """The columns that must be kept, in the user's order."""
        self.groups = groups
        """For each row of the data, a number. Rows that share one belong in the same fold."""
        self._scores: dict[str, np.ndarray] = {}

    @property
    def training(self) -> TrainingSet:
        """That of the first label. Its features and covariates are those of all."""
        return self.by_label[0].training

    @property
    def n_features(self) -> int:
        return self.training.n_features

    @property
    def n_rows(self) -> int:
        return max(binned.training.n_rows for binned in self.by_label)

    def are(self, kind: Kind) -> np.ndarray:
        return np.any([binned.kinds == kind for binned in self.by_label], axis=0)

    @cached_property
    def identifiers(self) -> np.ndarray:
        """A mask of the columns that no selector may pick, unless they are required."""
        return self.are(Kind.IDENTIFIER)

    @cached_property
    def testable(self) -> np.ndarray:
        return np.any([binned.testable for binned in self.by_label], axis=0) & ~self.identifiers

    @property
    def batch(self) -> int:
        """How many pairs are worth asking for in one round trip."""
        return plan.pairs_per_round_trip(self.n_rows)

    def use_bins(self, rebinned: Callable[[BinnedData], BinnedData]) -> None:
        """Go on with other bins of the same training set."""
        self.by_label = [rebinned(binned) for binned in self.by_label]
        self._scores.clear()

    def scores(self, *measures: str, seed: int = 0) -> dict[str, np.ndarray]:
        """Of every feature against the target. Count measures that are asked for together take one round trip."""
        # The reasons will need this one, and here it costs no round trip of its own.
        wanted = [*measures, FROM_MISSING] if self.needs_reasons else measures
        if lacking := [measure for measure in dict.fromkeys(wanted) if measure not in self._scores]:
            self._scores |= scores_of(self.by_label, lacking, self.spread, seed)
        return {measure: self._scores[measure] for measure in measures}

    def relevance(self, measure: str, is_tested: bool = True) -> np.ndarray:
        """``"su"`` or ``"gain_ratio"``. With covariates, its information gain is what the regression finds beyond them.

        Counts would overrate a feature that goes with a covariate, and miss one that a strong covariate drowns out.
        """
        tests = ["p_value", TREND] if is_tested and not self.adjusted.all() else []  # Here they cost no round trip.
        scores = self.scores(measure, "entropy", "info_gain", *tests)
        if not self.training.covariates:
            return scores[measure]
        self.scores("glm_p_value")
        entropies = scores["entropy"]
        if measure == "su":
            of_target = np.mean([entropy(binned.training.class_totals(), base=2) for binned in self.by_label])
            entropies = (entropies + of_target) / 2
        return np.minimum(ratio(self._scores[ADJUSTED_GAIN], entropies), 1)

    @cached_property
    def adjusted(self) -> np.ndarray:
        """A mask of the features that counts cannot test: all if there are covariates, else those that go with sex."""
        return sex_linked(self.training) | bool(self.training.covariates)

    @cached_property
    def p_values(self) -> np.ndarray:
        """Those that `alpha` goes by."""
        if self.adjusted.all():
            return self.scores("glm_p_value")["glm_p_value"]
        overall, of_trend = self.scores("p_value", TREND).values()
        # For a quantity, the two tests share the error rate.
        counted = np.where(np.isnan(of_trend), overall, np.minimum(2 * np.fmin(overall, of_trend), 1))
        if not self.adjusted.any():
            return counted
        wanted = Wanted(p_values=True, effects=False)
        fitted = [regressed(binned, self.spread, wanted, self.adjusted).p_values for binned in self.by_label]
        return np.where(self.adjusted, over_labels("glm_p_value", fitted), counted)

    def tie_breaks(self) -> np.ndarray:
        """Among features that all score 0, lower is better. Only a quantity's trend can still tell them apart."""
        if not any(binned.training.target.quantity for binned in self.by_label):
            return np.ones(self.n_features)
        return np.nan_to_num(self.scores(TREND)[TREND], nan=1)

    def significant(self, alpha: float) -> np.ndarray:
        """A mask of the features whose relevance is significant at this false discovery rate."""
        return significant(self.p_values, self.testable, alpha)

    @cached_property
    def inflation(self) -> Inflation | None:
        return highest_inflation(self.by_label)

    def su_counter(self, candidates: np.ndarray, *, sees_copies: bool = False, is_brief: bool = False) -> Counter:
        """It counts the symmetrical uncertainty between candidates, which it numbers from 0, beyond any covariates.

        One that `sees_copies` gives 1 for a copy in another unit. One that `is_brief` will count each only a few times.
        """
        make = partial(_su_counter, candidates, self.spread, sees_copies, is_brief)
        return likeness_counter(self.by_label, candidates, make, is_ratio=True)

    def can_be_given(self, columns: np.ndarray) -> np.ndarray:
        return np.all([can_be_given(binned, columns) for binned in self.by_label], axis=0)

    def gains_given(self, columns: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """The information gain of each of some rising columns, given the partner beside it."""
        return over_labels("info_gain", [gains_given(each, columns, partners, self.spread) for each in self.by_label])


def _su_counter(candidates: np.ndarray, spread: bool, sees_copies: bool, is_brief: bool, binned: BinnedData) -> Counter:
    features = binned.features[candidates] if is_brief else binned.for_search(candidates)
    counter = pair_counter(features, binned.training.sample, "su", spread)
    counter = seeing_copies(counter, binned, candidates, spread) if sees_copies else counter
    return beyond_covariates(counter, binned, candidates) if binned.training.covariates else counter
