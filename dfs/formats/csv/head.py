"""What the first lines of a CSV file show: its separator, its header, and what stands between that and the data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from dfs.errors import InputError
from dfs.formats.csv.dialect import QUOTES, Dialect
from dfs.formats.csv.spelling import MARK, MISSING_VALUES
from dfs.formats.text.lines import TextFile
from dfs.kernels.parsing import UNCLOSED

# Of two that fit a file equally well, the comma is likelier to be part of its text.
_SEPARATORS = "\t;|,"
_RECORDS_JUDGED = 20
_FEWEST_BELOW_UNITS = 3
_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,']*([eE][+-]?\d+)?\W{0,2}")
_ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
_ORANGE_ROLES = {"", "c", "class", "m", "meta", "i", "ignore", "w", "weight"}


class Header(NamedTuple):
    names: list[str]
    line: int
    """Counted from 1."""
    rows: list[list[str]]
    """The first few."""
    has_units: bool = False
    """Whether a row of them, below the names, is passed over."""


class _Row(NamedTuple):
    cells: list[str]
    extent: int
    end: int
    """The line after it."""

    @property
    def numbers(self) -> list[bool]:
        return [bool(_NUMBER.fullmatch(cell)) for cell in self.cells]


def read_head(
    file: TextFile,
    text: bytes,
    is_all: bool,
    *,
    sep: str | None,
    quote: str | None,
    header: bool,
    skip_rows: int,
    named: Collection[str] = (),
) -> tuple[Dialect, Header] | None:
    """`named` are columns that the user has spoken of, which settle a doubt about the header."""
    if b"\0" in text[:1024] or text.startswith(b"PAR1"):
        raise InputError(
            f"{file.path!r} is not CSV in that encoding. If it is UTF-16, give its encoding= (--encoding)."
        )
    text = b"".join(text.split(b"\n", skip_rows)[skip_rows:])
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;\t]*\n', text):  # Excel reads such a first line as naming the separator.
        sep = sep or hint[1].decode()
        text = text[hint.end() :]
        skip_rows = skip_rows + 1
    separator = sep or _separator(text, quote, named if header else None)
    rows = _first_rows(text, separator, quote)
    if len(rows) < _RECORDS_JUDGED and not is_all:
        return None
    if not rows:
        is_unclosed = Dialect(0, separator, quote).records(text).faults[UNCLOSED] >= 0
        raise InputError(
            f"{file.path!r} " + (f"starts with a quote that is never closed. {QUOTES}" if is_unclosed else "is empty.")
        )

    n_cells = _usual([len(row.cells) for row in rows])[0]
    if not header:
        names = [f"x{column}" for column in range(n_cells)]
        return Dialect(skip_rows, separator, quote, n_cells, n_cells), Header(names, 0, [row.cells for row in rows])
    first, *below = rows[_n_titles(rows, n_cells, named) :]
    names = [name.strip() for name in first.cells[: max(row.extent for row in (first, *below))]]
    if _has_row_names(first, below, is_quoted=bool(quote) and text.lstrip().startswith(str(quote).encode())):
        names = ["", *names]
    if _is_orange(below):
        raise InputError(
            f"{file.path!r} is a .tab file of Orange, with a line of types and a line of roles below its header. "
            "Delete those two lines, and name the target with target= (--target)."
        )
    last = below.pop(0) if _is_units(below) else first
    n_cells = max(len(names), _usual([len(row.cells) for row in below or [first]])[0])
    dialect = Dialect(skip_rows + last.end, separator, quote, len(names), n_cells)
    return dialect, Header(names, skip_rows + first.end, [row.cells for row in below], last is not first)


def _first_rows(text: bytes, separator: str, quote: str | None) -> list[_Row]:
    """Those that are not blank."""
    records = Dialect(0, separator, quote).records(text)
    filled = np.flatnonzero(records.extents > 0)[:_RECORDS_JUDGED].tolist()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.TextIOWrapper(io.BytesIO(records.text.tobytes()), "utf-8", newline="\n")
    cells = csv.reader(
        lines, delimiter=separator, quotechar=quote, quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    )
    return [
        _Row(row, int(records.extents[record]), int(records.lines[record + 1]))
        for record, row in zip(filled, cells, strict=False)
    ]


def _usual(counts: list[int]) -> tuple[int, float]:
    """The commonest, or of those the highest, and its share."""
    times, count = max((times, count) for count, times in Counter(counts or [0]).items())
    return count, times / max(1, len(counts))


def _separator(text: bytes, quote: str | None, named: Collection[str] | None) -> str:
    """The one that gives most of the first lines the same number of cells. Without a header, nothing is `named`."""

    def fit(separator: str) -> float:
        records = Dialect(0, separator, quote).records(text)
        counts = records.counts[records.extents > 0][:_RECORDS_JUDGED].tolist()
        n_cells, share = _usual(counts)
        if len(counts) > 1 and counts[0] == n_cells - 1 > 0 and set(counts[1:]) == {n_cells} and named is not None:
            return 1 - 1e-9  # R gives its row names no heading.
        return share if n_cells > 1 else 0

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best] < 0.99 and fit(" ") > 0.99 and _are_columns(_first_rows(text, " ", quote), named or ()):
        return " "
    return best if fits[best] else ","


def _are_columns(rows: list[_Row], named: Collection[str]) -> bool:
    """Whether what spaces part is a table, and not one column of full names."""
    header = rows[0].cells
    if " ".join(header) in named:
        return False
    return len(rows[-1].cells) > 2 or any(name in named for name in header) or any(any(row.numbers) for row in rows)


def _n_titles(rows: list[_Row], n_cells: int, named: Collection[str]) -> int:
    """A title fills one cell. So does the header of one column beside an index, but that cell is its second of two."""
    if max(row.extent for row in rows) < 2:
        return 0
    is_title = [sum(map(bool, row.cells)) == 1 and n_cells > row.extent for row in rows]
    n_titles = int(np.argmin(is_title))
    header, *below = rows[n_titles:]
    if n_titles and len(rows[n_titles - 1].cells) == n_cells and below and not set(header.cells) & set(named):
        # If what follows is like the data, the last title was a header with a single name.
        return n_titles - (any(header.numbers) and header.numbers == below[0].numbers)
    return n_titles


def _has_row_names(header: _Row, below: list[_Row], is_quoted: bool) -> bool:
    """As R writes them, with no heading. A header that only lacks its last name must not pass for that."""
    n_names = len(header.cells)
    if {len(row.cells) for row in below} != {n_names + 1} or max(row.extent for row in below) <= n_names:
        return False
    firsts = [row.cells[0] for row in below]
    counts_rows = firsts == [str(number + 1) for number in range(len(firsts))]
    return len(set(firsts)) == len(firsts) and (is_quoted or counts_rows or not any(row.numbers[0] for row in below))


def _is_orange(below: list[_Row]) -> bool:
    if len(below) < 2:
        return False
    types, roles = (set(row.cells) for row in below[:2])
    is_typed = all(kind in _ORANGE_TYPES or " " in kind for kind in types) and bool(types & _ORANGE_TYPES)
    has_roles = roles <= _ORANGE_ROLES and bool(roles & {"", "class", "meta"})
    return is_typed and (bool(types & {"continuous", "discrete"}) or (has_roles and bool(roles - {"", "c"})))


def _is_units(below: list[_Row]) -> bool:
    """Whether the first row has words above the columns of numbers, and no number at all."""
    if len(below) <= _FEWEST_BELOW_UNITS or len({len(row.cells) for row in below}) > 1 or any(below[0].numbers):
        return False
    cells = np.array([row.cells for row in below], object)
    is_missing = np.isin(cells, MISSING_VALUES)
    is_number = np.array([row.numbers for row in below[1:]])
    of_numbers = is_number.any(axis=0) & (is_number | is_missing[1:]).all(axis=0)
    words = {cell for cell in cells[0, of_numbers & ~is_missing[0]] if not re.fullmatch(MARK, cell)}
    # One word among ordinary cells is likelier to stand for a missing value.
    is_ordinary = (cells[1:] == cells[0])[:, ~of_numbers & ~is_missing[0]].any()
    return not is_ordinary and len(words) > (not is_missing[0, ~of_numbers].all())
