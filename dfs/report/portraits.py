"""A kept feature as a reviewer sees it: its bins, the rows in each, and the target there."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from dfs.counting.histograms.coarse import FEWEST_ROWS
from dfs.errors import printable
from dfs.report.drawing import labels
from dfs.report.findings import Portrait
from dfs.report.page import Bar, Card

_FEWEST_QUOTED = 10


def card_of(portrait: Portrait, measure: str) -> Card:
    rates = portrait.rates
    rows = portrait.histogram.rows
    names = _bin_names(portrait)
    values = rates.by_bin[: len(rows)].copy()
    bins = [place for place in [*range(1, len(rows)), 0] if rows[place]]
    shown: Callable[[float], str] = _number if rates.label is None else _percent
    for place in (place for place in bins if place and rows[place] < FEWEST_ROWS):
        names[place] = "(a few rows)"
        values[place] = np.nan
    lengths = _lengths(values, rates.label is None)
    bars = [
        Bar(names[place], _percent(rows[place] / rows.sum()), shown(values[place]), lengths[place]) for place in bins
    ]
    outcome = f"mean {labels([rates.target])[0]}" if rates.label is None else f"rate of '{labels([rates.label])[0]}'"
    sentences = [portrait.reason, *portrait.particulars]
    # The rate in a handful of rows is no finding.
    solid = [place for place in bins if rows[place] >= _FEWEST_QUOTED and not np.isnan(values[place])]
    if len(solid) > 1:
        least, most = (pick(solid, key=values.__getitem__) for pick in (min, max))
        sentences.append(
            f"the {outcome} runs from {shown(values[least])} ({names[least]}) to {shown(values[most])} "
            f"({names[most]}), against {shown(rates.overall)} overall"
        )
    missing = _percent(portrait.histogram.missing_share)
    return Card(
        title=printable(portrait.name),
        facts=f"{portrait.type or 'empty'} · {missing} missing · {measure} {portrait.relevance:.3g}",
        reason=printable(" ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)),
        flags=printable(portrait.flags),
        outcome=outcome,
        bars=bars,
    )


def _lengths(values: np.ndarray, is_quantity: bool) -> np.ndarray:
    """A rate's bar starts at 0. Heights or years would all look alike, so a mean's starts just below the least."""
    halves = values / 2
    low, high = np.fmin.reduce(halves), np.fmax.reduce(halves)
    start = low - (high - low) / 8 if is_quantity else 0
    return np.nan_to_num((halves - start) / (high - start or 1))


def _bin_names(portrait: Portrait) -> list[str]:
    histogram = portrait.histogram
    shown = {"date": _date, "boolean": lambda value: str(bool(value)).lower()}.get(portrait.type or "", _number)
    if histogram.levels is not None:
        levels = (level if isinstance(level, str) else shown(level) for level in histogram.levels)
        others = "(other levels)" if histogram.levels else "(rare levels)"
        return ["(missing)", *(name or "(empty)" for name in labels(levels)), others]
    assert histogram.ranges is not None
    ends = ((shown(low), shown(high)) for low, high in histogram.ranges.tolist())
    return ["(missing)", *(low if low == high else f"{low} to {high}" for low, high in ends)]


def _number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.4g}"


def _percent(share: float) -> str:
    if np.isnan(share):
        return ""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.1 <= share <= 0.99 else f"{share:.1%}"


def _date(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).date().isoformat()
    except (OverflowError, ValueError, OSError):
        return "far ahead" if seconds > 0 else "long ago"
