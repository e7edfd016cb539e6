"""What a fit finds out for a reviewer, and for checking new data later. It takes one round trip."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from dfs.counting.binning.binned import BinnedData
from dfs.counting.histograms.coarse import coarse_bins
from dfs.counting.histograms.histogram import Histogram, Histograms
from dfs.data.schema import Schema
from dfs.kernels.ragged import offsets_of
from dfs.measures.leaks import leaks_in
from dfs.measures.rates import Rates, rates_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, Node, call, gathered
from dfs.selectors import flags
from dfs.selectors.problem import Problem
from dfs.selectors.result import Result

_MOST_HISTOGRAMS = 10_000
_MOST_RATES = 100
_MOST_LABELS_RATED = 20
_ALPHA = 0.05
_PLAIN_SKILL = 0.1


@dataclass(frozen=True, eq=False)
class Review:
    watched: np.ndarray
    """The best of the kept columns, rising."""
    histograms: Histograms | None
    """Of those."""
    rates: dict[int, Rates]
    """Of the very best, best first."""
    flags: dict[int, list[str]]
    is_doubtful: bool
    """Whether chance could have made all the picks."""

    @classmethod
    def of(cls, result: Result, problem: Problem, schema: Schema, from_missing: np.ndarray) -> Self:
        progress.begin("Reviewing")
        best = result.best_first[result.support[result.best_first]]
        watched = np.sort(best[:_MOST_HISTOGRAMS])
        rated = np.sort(best[:_MOST_RATES])
        most_gain = problem.scores("info_gain")["info_gain"] * len(problem.by_label)
        graph = Graph()
        tasks = [gathered(_leak_tasks(graph, binned, most_gain) for binned in problem.by_label)]
        if len(best):
            bins = coarse_bins(graph, problem.training.encoded, watched, problem.training.sample)
            features = bins.features[np.searchsorted(watched, rated)]
            labels = problem.by_label[:_MOST_LABELS_RATED]
            tasks.append(call(Histograms.stacked, gathered(bins.histograms)))
            tasks.append(gathered(rates_of(graph, features, binned.training) for binned in labels))
        leaks, *of_the_kept = graph.compute(tasks)
        histograms, by_label = of_the_kept or (None, [])

        clearest = (min(each, key=lambda rates: rates.p_value) for each in zip(*by_label, strict=True))
        by_column = dict(zip(rated.tolist(), clearest, strict=True))
        rates = {column: by_column[column] for column in best[:_MOST_RATES].tolist()}

        found = defaultdict(list)
        for binned, parts in zip(problem.by_label, leaks, strict=True):
            for leak in (leak for part in parts for leak in part):
                found[leak.column].append(flags.of_leak(leak, binned.training.target))
        for column in np.flatnonzero(schema.are_dates | problem.training.encoded.dates).tolist():
            found[column].append(flags.RAW_DATE)
        for column in from_missing.tolist():
            found[column].append(flags.FROM_MISSING_VALUES)
        return cls(watched, histograms, rates, dict(found), _is_doubtful(result, problem, rates))

    def histogram(self, column: int) -> Histogram | None:
        place = int(np.searchsorted(self.watched, column))
        return self.histograms[place] if self.histograms and column in self.watched[place : place + 1] else None


def _leak_tasks(graph: Graph, binned: BinnedData, most_gain: np.ndarray) -> Node:
    is_quantity = bool(binned.training.target.quantity)
    spans = pairwise(offsets_of(binned.summaries.chunks[0]).tolist())
    return gathered(
        graph.add(
            "leaks", call(leaks_in, graph.chunk(binned.summaries, tile), start, most_gain[start:stop], is_quantity)
        )
        for tile, (start, stop) in enumerate(spans)
    )


def _is_doubtful(result: Result, problem: Problem, rates: dict[int, Rates]) -> bool:
    if not len(result.picks):
        return False
    # Features may matter only together.
    if result.skills is not None and result.skills[len(result.picks) - 1] >= _PLAIN_SKILL:
        return False
    # Most selections pass this, and are spared the p-values of all features.
    n_tests = problem.n_features * len(problem.by_label)
    if not problem.adjusted.any() and any(each.p_value * n_tests <= _ALPHA for each in rates.values()):
        return False
    return not problem.significant(_ALPHA)[result.picks].any()
