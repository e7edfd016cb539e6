"""Comparing new data with what a stored selection says of its features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfs.counting.histograms.histogram import Histogram
from dfs.counting.histograms.refill import ONE_BIN, refilled
from dfs.data.columns import Columns
from dfs.data.schema import Scale, type_in_words
from dfs.errors import InputError, listing, warn
from dfs.measures.stability import Shifts
from dfs.runtime import progress
from dfs.selectors.stored.record import histogram_of

_BEYOND_CHANCE = 0.001
_MOST_NAMED = 10


def check_features(features: Columns, names: np.ndarray, stored: Sequence[Mapping[str, Any]]) -> None:
    """Refuse a changed type, and warn of what has shifted or is all missing. It reads these columns once."""
    if not len(features):
        return
    progress.begin("Checking")
    retyped = _check_types(features, names, stored)
    watched = [column for column, entry in enumerate(stored) if "bins" in entry and column not in retyped]
    before = [histogram_of(stored[column]["bins"]) for column in watched]
    after = refilled(features[np.array(watched, int)], before)
    if not features.n_rows:
        return

    is_empty = np.array([not rows[1:].any() for rows in after], bool)
    # A row or two may all lack a value that was often missing.
    is_lost = is_empty & np.array([old.missing_share**features.n_rows < _BEYOND_CHANCE for old in before], bool)
    if lost := sorted({*retyped, *np.compress(is_lost, watched).tolist()}):
        warn(
            f"Every value of {listing(names[lost], _MOST_NAMED)} is missing, unlike in the data that the "
            "selection was made on. Check the step that makes this data."
        )
    if watched:
        _warn_of_shifts(names[watched], before, after, ~is_empty)


def _check_types(features: Columns, names: np.ndarray, stored: Sequence[Mapping[str, Any]]) -> list[int]:
    """It gives the columns that have another type only because they have no value."""
    found = [type_in_words(data_type) for data_type in features.schema.types]
    changed = np.array([entry.get("type") not in (None, now) for entry, now in zip(stored, found, strict=True)])
    changed &= [entry.get("bins", {}).get("missing") != 1 for entry in stored]
    countable = np.flatnonzero(changed & (features.scales != Scale.OTHER))
    counted = refilled(features[countable], [ONE_BIN] * len(countable))
    empty = [column for column, rows in zip(countable.tolist(), counted, strict=True) if not rows[1]]
    changed[empty] = False
    if not changed.any():
        return empty
    first, *others = np.flatnonzero(changed).tolist()
    more = f" The type of {listing(names[others])} has changed too." if others else ""
    in_csv = " In a CSV file, name it in strings= (--strings)." if stored[first]["type"] == "text" else ""
    raise InputError(
        f"Feature {names[first]!r} had the type {stored[first]['type']} when the selection was made, and has "
        f"the type {found[first]} here.{more} Give it its earlier type, or select again.{in_csv}"
    )


def _warn_of_shifts(names: np.ndarray, before: list[Histogram], after: list[np.ndarray], among: np.ndarray) -> None:
    heights = np.array([len(rows) for rows in after])
    shifts = Shifts.of(np.concatenate([old.rows for old in before]), np.concatenate(after), heights)
    shifted = np.flatnonzero(shifts.are_notable & among)
    if len(shifted):
        shifted = shifted[np.argsort(-shifts.psi[shifted], kind="stable")]
        named = ", ".join(f"{names[column]!r} (PSI {shifts.psi[column]:.2f})" for column in shifted[:_MOST_NAMED])
        more = f" and {len(shifted) - _MOST_NAMED:,} more" if len(shifted) > _MOST_NAMED else ""
        warn(
            f"The values of {named}{more} have drifted since the selection was made. "
            "Check their units and levels, or select again."
        )
