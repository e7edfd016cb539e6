"""What a report is made from. These are plain tables, so the report knows nothing of estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dfs.counting.histograms.histogram import Histogram
from dfs.data.reading import Reading
from dfs.measures.rates import Rates


@dataclass(frozen=True, eq=False)
class GenomeScan:
    inflation_factor: float
    n_tested: int
    points: pd.DataFrame
    """The `chromosome`, `position` and `p_value` of some variants, and whether each is `selected`."""
    quantiles: pd.DataFrame
    """Some p-values as they were `observed`, and as they would be `expected` by chance."""


@dataclass(frozen=True, eq=False)
class Portrait:
    """Of one kept feature."""

    name: str
    type: str | None
    relevance: float
    reason: str
    particulars: Sequence[str]
    flags: str
    histogram: Histogram
    rates: Rates


@dataclass(frozen=True, eq=False)
class Findings:
    """Of one selection."""

    method: str
    options: Mapping[str, Any]
    reading: Reading
    why_empty: str
    is_doubtful: bool
    n_leaks: int
    """Among the kept features."""
    alerts: Sequence[str]
    portraits: Sequence[Portrait]
    markers: pd.DataFrame | None
    n_rows: int
    target: str
    """In words."""
    measure: str
    table: pd.DataFrame
    """As `explain` gives it, best first."""
    heat_map: pd.DataFrame
    merit: float | None = None
    path: Sequence[tuple[int, float]] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)
    criteria: np.ndarray | None = None
    skills: np.ndarray | None = None
    genome: GenomeScan | None = None


@dataclass(frozen=True)
class Setting:
    """How an evaluation was made."""

    target: str
    reading: Reading
    n_rows: int
    n_features: int
    splits: str
    averaging: str
    """These two are sentences."""
    doubts: Sequence[str]
    families: Mapping[str, str]
    """The method of each selector. Those of one method may differ in size."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Of one evaluation."""

    setting: Setting
    verdicts: Sequence[str]
    scores: pd.DataFrame
    summaries: Mapping[str, pd.DataFrame]
    frequencies: pd.DataFrame
    stability: pd.Series
