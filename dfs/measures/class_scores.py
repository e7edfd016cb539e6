"""Count measures of the features against the class."""

from collections.abc import Sequence

import numpy as np

from dfs.counting.binning.binned import BinnedData
from dfs.counting.binning.summary import Summary
from dfs.counting.tables import Tables, as_tables
from dfs.measures.count_measures import ClassTables
from dfs.measures.information import levelled
from dfs.measures.registry import MEASURES
from dfs.measures.significance import missing_p_values
from dfs.runtime.graph import map_chunks

FROM_MISSING = "from_missing"
"""For reasons only: see `missing_p_values`."""
TREND = "trend"
"""For selectors only: the p-values of `Summary.trends`."""
UNREGISTERED = (FROM_MISSING, TREND)


def class_scores(binned: BinnedData, measures: Sequence[str], spread: bool) -> dict[str, np.ndarray]:
    """From the tables that binning left on the workers: nothing is counted again."""
    parts = map_chunks(score_summary, binned.summaries, list(measures), spread)
    scores = {measure: np.concatenate([part[measure] for part in parts]) for measure in measures}
    return {measure: values if measure in UNREGISTERED else levelled(values) for measure, values in scores.items()}


def score_summary(summary: Summary, measures: Sequence[str], spread: bool) -> dict[str, np.ndarray]:
    tables = as_tables(summary.tables)
    in_rows = summary.tables_in_rows or tables
    blind = summary.blind_tables or in_rows
    counts = ClassTables(tables, spread, summary.unit, in_rows, blind, summary.candidates)
    return _score(counts, [name for name in measures if name != TREND]) | (
        {TREND: summary.trends} if TREND in measures else {}
    )


def score_tables(tables: Tables, measures: Sequence[str], spread: bool) -> dict[str, np.ndarray]:
    """Of bins that saw no class, and rows without weights."""
    return _score(ClassTables(tables, spread, 1.0, tables, tables, np.zeros(len(tables.heights))), measures)


def _score(counts: ClassTables, measures: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: _from_missing(counts) if name == FROM_MISSING else MEASURES[name].function(counts) for name in measures
    }


def _from_missing(counts: ClassTables) -> np.ndarray:
    if counts.spread:
        return np.full(len(counts.tables.heights), np.nan)
    return missing_p_values(as_tables(counts.tables_in_rows))
