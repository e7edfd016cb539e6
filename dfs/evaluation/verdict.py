"""What selection cost or gained, in a sentence."""

import math
from dataclasses import dataclass

from dfs.evaluation.metrics import LOWER_IS_BETTER, METRICS, in_words

_IN_POINTS = {*METRICS, "r2"} - {"information_score", "log_loss", "brier"}


@dataclass(frozen=True)
class Verdict:
    """Of one selector with one learner. The difference is from all features, and its interval is at 95%."""

    selector: str
    learner: str
    metric: str
    n_kept: float
    n_features: int
    difference: float
    low: float
    high: float
    beats_chance: bool
    all_beat_chance: bool

    def __str__(self) -> str:
        start = f"With {self.learner}, {self.selector} ({self.n_kept:,.0f} of {self.n_features:,} features)"
        if math.isnan(self.difference):
            return f"{start} has no {in_words(self.metric)} to compare."
        if self.low == self.high == 0:
            return f"{start} made no difference to {in_words(self.metric)}{self._against_chance}."
        is_gain = (self.difference > 0) != (self.metric in LOWER_IS_BETTER)
        unit = "points of" if self.metric in _IN_POINTS else "in"
        change = f"{'gained' if is_gain else 'cost'} {self._shown(abs(self.difference), '')} {unit}"
        return f"{start} {change} {in_words(self.metric)} against all features{self._doubt}{self._against_chance}."

    @property
    def _doubt(self) -> str:
        if math.isnan(self.low):
            return ", by too few different splits for an interval"
        interval = f" (95% interval of the change {self._shown(self.low, '+')} to {self._shown(self.high, '+')})"
        return interval + (", which may be chance" if self.low <= 0 <= self.high else "")

    @property
    def _against_chance(self) -> str:
        if not self.beats_chance:
            subject = "the model on the selection does no" if self.all_beat_chance else "neither model does"
            return f"; {subject} better than having no features"
        return "" if self.all_beat_chance else "; the model on all features does no better than having none"

    def _shown(self, change: float, sign: str) -> str:
        if self.metric not in _IN_POINTS:
            return f"{change:{sign}.3g}"
        return f"{100 * change:{sign}.{1 if abs(change) >= 0.001 else 2}f}"
