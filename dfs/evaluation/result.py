"""What an evaluation gives."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from dfs.data.output.replacing import write_text
from dfs.errors import check_choice, printable
from dfs.evaluation.experiment import ALL
from dfs.evaluation.metrics import LOWER_IS_BETTER
from dfs.evaluation.statistics import corrected_interval, corrected_t_test, stability_index
from dfs.evaluation.verdict import Verdict
from dfs.report.findings import Comparison, Setting


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    scores: pd.DataFrame
    """A row for each selector, learner and split."""
    frequencies: pd.DataFrame
    """For each feature that was ever picked, the share of the splits in which each selector picked it."""
    _chance: pd.DataFrame
    """A row for each split, with the metrics of having no features."""
    _test_to_train: float
    _setting: Setting

    @property
    def stability(self) -> pd.Series:
        """Nogueira's index for each selector: 1 if it always picks the same features, and about 0 if at random."""
        indices = {
            name: stability_index(shares.to_numpy(), len(self._chance), self._setting.n_features)
            for name, shares in self.frequencies.items()
        }
        return pd.Series(indices, dtype=float, name="stability").rename_axis("selector")

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """For each selector and learner: the `mean` and `std` of a column of `scores`, and the mean `n_features`.

        The `metric` is by default the accuracy, or for a quantity R². `difference` is from the same learner on all
        features, and `p_value` is that of the corrected resampled t-test. `chance` is the metric with no features.
        """
        if metric is None:
            metric = "r2" if "r2" in self.scores else "accuracy"
        check_choice("metric", metric, self.scores.columns[3:].tolist())
        chance = self._chance[metric].mean() if metric in self._chance else np.nan
        rows = {}
        for (selector, learner), group in self.scores.groupby(["selector", "learner"], sort=False):
            differences = self._differences(selector, learner, metric)
            test = pd.Series(differences).mean(), corrected_t_test(differences, self._test_to_train)
            against_all = (np.nan, np.nan) if selector == ALL else test
            sizes = group["n_features"]
            rows[selector, learner] = (group[metric].mean(), group[metric].std(), *against_all, sizes.mean(), chance)
        index = pd.MultiIndex.from_tuples(list(rows), names=["selector", "learner"])
        columns = ["mean", "std", "difference", "p_value", "n_features", "chance"]
        return pd.DataFrame(list(rows.values()), index, columns)

    def verdict(self, metric: str = "skill") -> str:
        """A line for each selector and learner: what selection cost or gained, with an interval."""
        return "\n".join(printable(str(verdict)) for verdict in verdicts_of(self, metric))

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one page that works offline."""
        from dfs.report.evaluation import evaluation_page  # Plotting is slow to import.

        write_text(path, evaluation_page(self._comparison()))

    def __repr__(self) -> str:
        return f"Skill over {len(self._chance)} splits\n{self.summary('skill').round(4)}\n{self.verdict()}".rstrip()

    def _repr_html_(self) -> str:
        from dfs.report.evaluation import evaluation_page

        return evaluation_page(self._comparison(), whole=False)

    def _differences(self, selector: str, learner: str, metric: str) -> np.ndarray:
        scores = self.scores[self.scores["learner"] == learner]
        selected, every = (scores[metric][scores["selector"] == name].to_numpy(float) for name in (selector, ALL))
        return selected - every

    def _comparison(self) -> Comparison:
        return Comparison(
            setting=self._setting,
            verdicts=[str(verdict) for verdict in verdicts_of(self)],
            scores=self.scores,
            summaries={metric: self.summary(metric) for metric in self.scores.columns[3:]},
            frequencies=self.frequencies,
            stability=self.stability,
        )


def setting_of(evaluation: Evaluation) -> Setting:
    return evaluation._setting


def verdicts_of(evaluation: Evaluation, metric: str = "skill") -> list[Verdict]:
    check_choice("metric", metric, evaluation._chance.columns.tolist())
    summary = evaluation.summary(metric)
    lead = (summary["mean"] - summary["chance"]) * (-1 if metric in LOWER_IS_BETTER else 1)
    beats_chance = ~(lead <= 1e-9 * summary["chance"].abs())
    return [
        Verdict(
            selector,
            learner,
            metric,
            row["n_features"],
            evaluation._setting.n_features,
            row["difference"],
            *corrected_interval(evaluation._differences(selector, learner, metric), evaluation._test_to_train),
            beats_chance=bool(beats_chance[selector, learner]),
            all_beat_chance=bool(beats_chance[ALL, learner]),
        )
        for (selector, learner), row in summary.iterrows()
        if selector != ALL
    ]
