"""A result as a fitted selector tells it: for all features, by name, with what is said alike of every method."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dfs.counting.occupied import Occupied
from dfs.data.schema import Schema, type_in_words
from dfs.errors import listing
from dfs.measures.class_scores import FROM_MISSING
from dfs.report.findings import Findings, GenomeScan, Portrait
from dfs.selectors.flags import LEAK, of_drift
from dfs.selectors.genome import genome_scan
from dfs.selectors.origin import Origin
from dfs.selectors.problem import Problem
from dfs.selectors.result import HeatMap, Result
from dfs.selectors.review import Review

_ALPHA = 0.05
_FLAG_ALPHA = 0.001
_MOST_ALERTS = 12
_NOTABLE_SU = 0.05
_DOUBT = "No kept feature is significant on its own, so the selection may be noise."
_MOST_IN_HEAT_MAP = 15  # These pairs are counted for the report alone.


@dataclass(frozen=True, eq=False)
class Explanation:
    result: Result
    occupied: Occupied
    """The columns that were worked on. The result is about these, and what users see is about all features."""
    n_rows: int
    identifiers: np.ndarray
    from_missing: np.ndarray
    """The columns whose relevance comes mostly from which of their values are missing."""
    heat_map: HeatMap
    target: str
    """How it was taken, in words."""
    genome: GenomeScan | None
    origin: Origin
    types: np.ndarray
    """Of the kept columns, in their order."""
    review: Review

    @classmethod
    def of(cls, result: Result, problem: Problem, occupied: Occupied, origin: Origin, schema: Schema) -> Self:
        p_values = problem.scores(FROM_MISSING)[FROM_MISSING]
        # Among many features of noise, some owe the little relevance they have to their missing values by chance.
        is_significant = p_values < _ALPHA / problem.n_features
        return cls(
            result=result,
            occupied=occupied,
            n_rows=problem.n_rows,
            identifiers=np.setdiff1d(np.flatnonzero(problem.identifiers), problem.required),
            from_missing=np.flatnonzero((result.support | is_significant) & ~np.isnan(p_values)),
            heat_map=result.heat_map or _heat_map(result, problem),
            target=_target_in_words(problem),
            genome=genome_scan(problem, result),
            origin=origin,
            types=schema.types[result.support],
            review=Review.of(result, problem, schema, np.flatnonzero(p_values < _FLAG_ALPHA / problem.n_features)),
        )

    def with_drift(self, drift: pd.DataFrame) -> Self:
        """With the flags of what `drift` gives for the same features."""
        worked_on = drift.iloc[self.occupied.places(np.arange(len(self.result.relevance)))]
        flags = dict(self.review.flags)
        for column in np.flatnonzero(worked_on["drifted"]).tolist():
            flags[column] = [*flags.get(column, ()), of_drift(worked_on["psi"].iloc[column])]
        return replace(self, review=replace(self.review, flags=flags))

    def table(self, names: np.ndarray) -> pd.DataFrame:
        """A row for each feature, in column order."""
        result = self.result
        assert result.reasons is not None
        reasons = result.reasons(names[self.occupied.places(np.arange(len(result.relevance)))])
        reasons[self.from_missing] += "; its relevance comes mostly from which values are missing"
        reasons[self.identifiers] = "set aside as an identifier"
        reasons = self.occupied.widened(reasons)
        if self.occupied.columns is not None:
            reasons[self.occupied.left_out] = "empty: every value is 0"
        table = self.without_reasons(names)
        table.insert(2, "reason", reasons)
        return table

    def without_reasons(self, names: np.ndarray) -> pd.DataFrame:
        """The rest of that table, which is far quicker to make."""
        result = self.result
        columns: dict[str, Any] = {"selected": result.support, "relevance": result.relevance}
        columns["flags"] = np.full(len(result.relevance), "", object)
        columns["flags"][list(self.review.flags)] = ["; ".join(flags) for flags in self.review.flags.values()]
        columns |= result.details
        for name, values in columns.items():
            if isinstance(values, np.ndarray):
                columns[name] = self.occupied.widened(values)
        table = pd.DataFrame(columns, index=pd.Index(names, name="feature"))
        if self.genome:
            table.attrs["inflation_factor"] = self.genome.inflation_factor
        return table

    def ranked(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same table, best first."""
        return table.iloc[self.occupied.in_order(self.result.best_first)]

    def alerts(self, ranked: pd.DataFrame) -> list[str]:
        """What to read before the picks: any doubt of them all, and then the flags, kept features and leaks first."""
        flagged = ranked[ranked["flags"] != ""]
        flagged = flagged.iloc[np.lexsort((~flagged["flags"].str.startswith(LEAK), ~flagged["selected"]))]
        alerts = [_DOUBT] if self.review.is_doubtful else []
        for name, selected, flags in flagged[["selected", "flags"]][:_MOST_ALERTS].itertuples():
            alerts.append(f"{name} ({'kept' if selected else 'dropped'}): {flags}.")
        if len(flagged) > _MOST_ALERTS:
            alerts.append(f"{len(flagged) - _MOST_ALERTS:,} more features have flags, which explain() lists.")
        return alerts

    def findings(self, table: pd.DataFrame) -> Findings:
        ranked = self.ranked(table)
        kept_flags = ranked["flags"][ranked["selected"]]
        shown = table.index[self.occupied.places(self.heat_map.columns)]
        return Findings(
            method=self.origin.method,
            options=self.origin.options,
            reading=self.origin.reading,
            why_empty=self.result.why_empty,
            is_doubtful=self.review.is_doubtful,
            n_leaks=int(kept_flags.str.startswith(LEAK).sum()),
            alerts=self.alerts(ranked),
            portraits=[self._portrait(column, table) for column in self.review.rates],
            markers=self.result.markers,
            n_rows=self.n_rows,
            target=self.target,
            measure=self.result.measure,
            table=ranked,
            heat_map=pd.DataFrame(self.heat_map.su, shown, shown),
            merit=self.result.merit,
            path=self.result.path,
            thresholds=self.result.thresholds,
            criteria=self.result.criteria,
            skills=self.result.skills,
            genome=self.genome,
        )

    def _portrait(self, column: int, table: pd.DataFrame) -> Portrait:
        def row(column: int) -> pd.Series:
            return table.iloc[self.occupied.places(np.array([column]))[0]]

        particulars = [self.result.particulars[column]] if column in self.result.particulars else []
        columns, su = self.heat_map
        if column in columns and len(columns) == len(self.result.picks) > 1:
            to_others = np.where(columns == column, -1, su[columns == column][0])
            closest = row(columns[to_others.argmax()]).name
            if to_others.max() >= _NOTABLE_SU:
                particulars.append(f"of the kept features it is closest to {closest}, SU {to_others.max():.2f}")
        histogram = self.review.histogram(column)
        assert histogram is not None
        return Portrait(
            name=str(row(column).name),
            type=type_in_words(self.types[np.count_nonzero(self.result.picks < column)]),
            relevance=row(column)["relevance"],
            reason=row(column)["reason"],
            particulars=particulars,
            flags=row(column)["flags"],
            histogram=histogram,
            rates=self.review.rates[column],
        )


def _target_in_words(problem: Problem) -> str:
    training = problem.training
    target = training.target
    if len(problem.by_label) > 1:
        words = (
            f"{len(problem.by_label):,} labels, {listing((each.training.target.name for each in problem.by_label), 3)}"
        )
    else:
        words = f"the quantity {str(target.name)!r}" if target.quantity else repr(str(target.name))
    words += f", adjusted for {listing(training.covariates.names, 3)}" if training.covariates else ""
    return words + (
        f", with weights worth {training.sample.effective_size:,.0f} rows" if training.sample.weights else ""
    )


def _heat_map(result: Result, problem: Problem) -> HeatMap:
    """Of the best of the kept features."""
    shown = result.picks
    if len(shown) > _MOST_IN_HEAT_MAP:
        order = result.best_first
        shown = order[result.support[order]][:_MOST_IN_HEAT_MAP]
    shown = np.sort(shown)
    if len(shown) < 2:
        return HeatMap(shown, np.zeros((len(shown), len(shown))))
    places = np.arange(len(shown))
    upper = problem.su_counter(shown, is_brief=True)(places, places, places[:, None] < places)
    return HeatMap(shown, upper + upper.T)
