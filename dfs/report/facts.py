"""How the data was read, as the lines at the head of a report."""

from collections.abc import Mapping
from typing import Any

from dfs.data.reading import Reading

_MOST_ITEMS = 20
_LONGEST = 2000


def reading_facts(reading: Reading) -> dict[str, str]:
    if not reading.paths:
        return {"Source": "a table or a matrix in memory"}
    options = dict(reading.options)
    facts = {"Source": _listed(reading.paths), "Filters": _filters(options.pop("filters", None) or "none")}
    for title, option in (("Excluded", "exclude"), ("Only the columns", "columns")):
        if option in options:
            facts[title] = _listed(options.pop(option))
    return facts | {"Read as": ", ".join(filter(None, [reading.format, options_in_words(options)]))}


def options_in_words(options: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}=({options_in_words(value) if isinstance(value, dict) else _listed(value)})"
        if isinstance(value, dict | list)
        else f"{name}={value}"
        for name, value in options.items()
    )


def _filters(filters: Any) -> str:
    """A list of conditions that must all hold, or a list of such lists, of which one must."""
    if not isinstance(filters, list):
        return _listed(filters)
    if isinstance(filters[0], str):
        return " ".join(map(_listed, filters))
    return (" and " if isinstance(filters[0][0], str) else " or ").join(map(_filters, filters))[:_LONGEST]


def _listed(items: Any) -> str:
    if not isinstance(items, list):
        return str(items)[:_LONGEST]
    more = f" and {len(items) - _MOST_ITEMS:,} more" if len(items) > _MOST_ITEMS else ""
    return ", ".join(map(_listed, items[:_MOST_ITEMS])) + more
