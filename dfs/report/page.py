"""Sections of plots and tables as one page. The template escapes all text; only the plots go in as markup."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jinja2
import pandas as pd

from dfs import __version__
from dfs.errors import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dfs.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["printable"] = printable


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
        rows = [[_shown(cell) for cell in row] for row in frame.itertuples(index=False)]
        return cls([printable(str(name)) for name in frame.columns], rows, numeric)


class Bar(NamedTuple):
    label: str
    share: str
    value: str
    length: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Card:
    title: str
    facts: str
    reason: str
    flags: str
    outcome: str
    """What the bars show."""
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Head:
    """All that someone in a hurry reads."""

    title: str
    verdicts: Sequence[str]
    alerts: Sequence[str]
    facts: Mapping[str, str]


@dataclass(frozen=True)
class Section:
    title: str
    caption: str
    plot: str | None = None
    table: Table | None = None
    wide: bool = True
    cards: Sequence[Card] = ()


def page(head: Head, sections: Iterable[Section], whole: bool = True) -> str:
    """Unless `whole`, only the part that a notebook shows."""
    template = _TEMPLATES.get_template("page.html")
    return template.render(head=head, sections=sections, whole=whole, version=__version__)


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return "" if pd.isna(cell) else f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return printable(str(cell))
