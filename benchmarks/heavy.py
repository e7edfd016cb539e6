"""The jobs that count the same data many times over, each beside one that counts it once."""

from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

import dfs

from costs import traffic
from tables import Settings, figure, section
from timing import seconds_of
from workloads import WORKLOADS, linkage, text

N_ROUNDS = 3
N_LIGHT_RUNS = 3


def many_counts(settings: Settings) -> str:
    X, y, _ = linkage(2 * settings.scale)
    cfs = dfs.CFS(alpha=None, locally_predictive=False)
    rows = [
        _beside("A large subset on `linkage(2)`", "a ranking", partial(cfs.fit, X, y), partial(dfs.Ranker().fit, X, y))
    ]

    X, topics, _ = text(settings.scale)
    y = (25 * topics + np.random.default_rng(1).integers(0, 25, len(topics))).astype(str)
    contrast, ranking = (partial(selector.fit, X, y) for selector in (dfs.Contrast(), dfs.Ranker()))
    rows.append(_beside("`Contrast()` on `text` with 100 classes", "a ranking", contrast, ranking))

    for name in ("tall", "genotype", "text"):
        X, y, _ = WORKLOADS[name](settings.scale)
        folds = partial(dfs.evaluate, X, y=y, selectors={"cfs": dfs.CFS()}, learners={"bayes": dfs.NaiveBayes()})
        rows.append(_beside(f"Ten folds on `{name}`", "one fit", folds, partial(dfs.CFS().fit, X, y)))
    caption = (
        "On threads, from memory. The large subset is that of `CFS(alpha=None, locally_predictive=False)`. The folds "
        "are of\n`CFS()` with naive Bayes, which is also scored on all features."
    )
    header = ["Job", "Seconds", "Round trips", "Against", "Seconds", "Ratio"]
    return section("Counting many times", caption, header, rows)


def _beside(job: str, other: str, heavy: Callable[[], object], light: Callable[[], object]) -> list[object]:
    light()
    with traffic() as counts:
        heavy()
    # In turns, so that a slow minute of the machine falls on both alike.
    rounds = [(seconds_of(heavy), median(seconds_of(light) for _ in range(N_LIGHT_RUNS))) for _ in range(N_ROUNDS)]
    ours, theirs = np.median(rounds, axis=0)
    return [job, figure(ours), counts.round_trips, other, figure(theirs), figure(ours / theirs)]
