"""How the lines of a CSV file are laid out, and what makes one well formed. Arrow splits them into cells."""

import codecs
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dfs.formats.text.lines import Head, Span
from dfs.kernels.parsing import STRAY, UNCLOSED, tidy_csv

QUOTES = 'If quotes are plain text in this file, pass quote=None (--quote "").'
CELLS = pa.dictionary(pa.int32(), pa.string())
"""Cells as they are spelled. Whatever is done to them is done once for each distinct one."""


class Records(NamedTuple):
    """Each array but the last has an entry for every record, blank or not."""

    text: np.ndarray
    """As strict CSV, without the blank records."""
    lines: np.ndarray
    """And the line after the last."""
    counts: np.ndarray
    """Of cells."""
    extents: np.ndarray
    """The cells up to the last that is filled."""
    faults: np.ndarray


@dataclass(frozen=True)
class Dialect(Head):
    separator: str = ","
    quote: str | None = None
    n_named: int = 0
    n_cells: int = 0
    """More than `n_named` if the lines end in separators."""
    order: np.ndarray | None = None
    """Where the data set's columns are in this file, if it has them in another order."""

    def records(self, text: bytes) -> Records:
        quote = ord(self.quote) if self.quote else -1
        return Records(*tidy_csv(np.frombuffer(text, np.uint8), ord(self.separator), quote, self.n_named))

    def with_line_feeds(self, text: bytes) -> bytes:
        """A line end within quotes stays as it is written."""
        return text if self._has_quotes(text) else super().with_line_feeds(text)

    def quoting(self, text: bytes, starts_inside: bool) -> tuple[int | None, bool]:
        if not self.quote or not self._has_quotes(text):
            return None if starts_inside else 0, starts_inside
        records = self.records(self.quote.encode() * starts_inside + text)
        first_end = int(records.lines[1]) if len(records.lines) > 1 else None
        return (first_end if starts_inside else 0), bool(records.faults[UNCLOSED] >= 0)

    def is_strict(self, text: bytes) -> bool:
        """Whether it has nothing that Arrow would take without a word, and we would not: quotes, blanks, blank rows."""
        separator = self.separator.encode()
        blank_row = separator * (self.n_cells - 1) + b"\n"
        return not (
            self.separator == " "
            or self.n_cells != self.n_named
            or self._has_quotes(text)
            or any(blank in text for blank in (b" ", b"\t") if blank != separator)
            or (self.n_cells > 1 and (text.startswith(blank_row) or b"\n" + blank_row in text))
        )

    def miscount(self, n_cells: int) -> str:
        expected = self.n_named if n_cells == self.n_cells else self.n_cells
        header = f"line {self.n_lines} is not the header" if self.n_lines else "the first line is not data"
        index = (
            " If the first column has row names, give it a name too." if n_cells == self.n_cells == expected + 1 else ""
        )
        return (
            f"there are {n_cells:,} cells between {self.separator!r}, where {expected:,} are expected. "
            f"Quote any cell that holds the separator. If {header}, or that is not the separator, set skip_rows= "
            f"(--skip-rows) or sep= (--sep).{index}"
        )

    def swallowed(self, table: pa.Table) -> list[int]:
        """Rows with a cell that holds whole lines, separators and all, as two stray quotes would make it."""
        rows = []
        for cells in (column.chunk(0) for column in table.columns if column.type == CELLS and self.n_cells > 1):
            n_lines = np.asarray(pc.count_substring(cells.dictionary, "\n"))
            if not n_lines.any():
                continue
            spare = np.asarray(pc.count_substring(cells.dictionary, self.separator)) - n_lines * (self.n_cells - 1)
            # The other separators are common in text, so there every cell of several lines must fit exactly.
            if self.separator in "\t|" or not spare[n_lines > 0].any():
                rows += np.flatnonzero(((n_lines > 0) & (spare >= 0))[np.asarray(cells.indices)])[:1].tolist()
        return sorted(rows)

    def _has_quotes(self, text: bytes) -> bool:
        return self.quote is not None and self.quote.encode() in text


def read_cells(
    span: Span, text: bytes, attempts: Sequence[Mapping[int, pa.DataType]] = (), missing_values: Sequence[str] = ()
) -> pa.Table:
    """The rows that are not blank. The first attempt that works gives some columns a type, and the rest are `CELLS`."""
    dialect: Dialect = span.head
    is_strict = dialect.is_strict(text)
    tidy = text if is_strict else _checked(span, text).text
    for types in attempts:
        with suppress(pa.ArrowInvalid):
            return _parsed(dialect, tidy, types, missing_values)
    try:
        return _parsed(dialect, tidy, {}, ())
    except pa.ArrowInvalid:
        return _parsed(dialect, _checked(span, text).text, {}, ())


def lines_of_rows(span: Span, text: bytes) -> np.ndarray:
    records = span.head.records(text)
    return records.lines[:-1][records.extents > 0]


def _checked(span: Span, text: bytes) -> Records:
    dialect: Dialect = span.head
    records = dialect.records(text)
    extents = records.extents
    wrong = np.flatnonzero((extents > 0) & ((records.counts != dialect.n_cells) | (extents > dialect.n_named)))
    faults = [
        (records.faults[STRAY], f"there is text after a closing quote. {QUOTES}"),
        (records.faults[UNCLOSED], f"a quote is opened and never closed. {QUOTES}"),
        *((records.lines[record], dialect.miscount(records.counts[record])) for record in wrong[:1]),
    ]
    if found := [fault for fault in faults if fault[0] >= 0]:
        raise span.error(*min(found, key=lambda fault: fault[0]))
    return records


def _parsed(
    dialect: Dialect, text: bytes | np.ndarray, types: Mapping[int, pa.DataType], missing_values: Sequence[str]
) -> pa.Table:
    places = list(map(str, range(dialect.n_named)))
    names = places if dialect.order is None else [places[place] for place in dialect.order]
    if not len(text) or bytes(text[:3]) == codecs.BOM_UTF8:  # Arrow would refuse the one, and drop the other.
        text = b"\n" + bytes(text)
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=places),
        csv.ParseOptions(delimiter=dialect.separator, quote_char=dialect.quote or False, newlines_in_values=True),
        csv.ConvertOptions(
            check_utf8=False,
            column_types={name: types.get(column, CELLS) for column, name in enumerate(names)},
            null_values=missing_values,
            include_columns=[] if dialect.order is None else names,
        ),
    )
    return table if len(table) else pa.table([pa.array([], CELLS)] * len(names), names=names)
