"""CSV and its kin."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dfs.data.dataset import Dataset, with_roles
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.reading import Reading
from dfs.data.schema import Schema, check_unique
from dfs.data.storage.files import Files, Path, find_files, partitions
from dfs.errors import InputError, check_choice, check_integer, listing, warn
from dfs.formats.csv.columns import Hints, Typing, Uses
from dfs.formats.csv.dialect import QUOTES
from dfs.formats.csv.forms import Conventions
from dfs.formats.csv.head import Header, read_head
from dfs.formats.csv.source import CsvSource, Tables
from dfs.formats.csv.spelling import MISSING_VALUES
from dfs.formats.options import ColumnOptions, Names, as_names, matching, present, reader
from dfs.formats.text.lines import Span, TextFile, find_spans, text_files
from dfs.formats.text.partitions import with_partitions
from dfs.runtime import plan

_BYTES_OF_A_NUMBER = 8


@reader
def read_csv(
    path: Path | Sequence[Path],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    quote: str | None = '"',
    encoding: str = "utf-8",
    header: bool = True,
    skip_rows: int = 0,
    missing_values: Names = MISSING_VALUES,
    strings: Names = (),
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    _hints: Hints | None = None,
    **options: Any,
) -> Dataset:
    """Open CSV or TSV, compressed or not. The workers scan it once, for its rows, its types and any malformed line.

    Parameters
    ----------
    sep
        The separator. By default, whichever of tab, ``;``, ``|`` and ``,`` fits. A space stands for any run of blanks.
    decimal
        ``"."`` or ``","``. By default the numbers show it; if they could be read both ways, that is an error.
    dayfirst
        Whether 01/02/2024 is in February. By default other dates show it; if none does, that is an error.
    quote
        The character that encloses a cell, or None if none does.
    encoding
        Any that Python knows.
    header
        Whether a line names the columns. If not, they are x0, x1 and so on.
    skip_rows
        Lines to pass over first. Blank lines, and titles of one cell, need not be counted.
    missing_values
        The cells that mean a missing value, beside the empty one.
    strings
        Columns to take as they are spelled, such as codes. Only an empty cell is missing in these.
    path, filters, storage_options, **options
        As in `read_parquet`.
    """
    column_options = ColumnOptions(**options)
    files = find_files(path, storage_options)
    sep = "\t" if sep == r"\t" else sep
    for option, mark in {"sep": sep, "quote": quote or None}.items():
        if mark is not None and not (isinstance(mark, str) and len(mark.encode()) == 1 and mark not in "\r\n"):
            raise InputError(f"{option} must be one ASCII character, not {mark!r}.")
    spelling = TableOptions(
        sep, quote or None, header, skip_rows, Conventions(decimal, dayfirst), missing_values, strings
    )
    return read_table(files, text_files(files, encoding), spelling, _hints or Hints(), filters, column_options)


@dataclass(frozen=True)
class TableOptions:
    sep: str | None
    quote: str | None
    header: bool
    skip_rows: int
    conventions: Conventions
    missing_values: Names
    strings: Names

    def __post_init__(self) -> None:
        check_choice("decimal", self.conventions.decimal, (None, ".", ","))
        check_choice("dayfirst", self.conventions.dayfirst, (None, True, False))
        check_choice("header", self.header, (True, False))
        check_integer("skip_rows", self.skip_rows, 0)


def read_table(
    files: Files,
    texts: list[TextFile],
    options: TableOptions,
    hints: Hints,
    filters: Filters | None,
    column_options: ColumnOptions,
) -> Dataset:
    """There is one of the `texts` for each of the files."""
    strings = as_names(options.strings, "strings")
    named = [*column_options.used_in_fit, *column_options.keep, *column_options.text, *(column_options.columns or ())]
    layout = {name: getattr(options, name) for name in ("sep", "quote", "header", "skip_rows")}
    by_file, headers = find_spans(texts, partial(read_head, **layout, named={*named, *strings}))
    names, unnamed, spans = _unified(by_file, headers)
    row_word = texts[0].row_word
    try:
        column_options.check_names([*names, *partitions(files)])
    except InputError as error:
        where = f"The header is {row_word} {headers[0].line}; for a later one, set skip_rows= (--skip-rows)."
        raise InputError(f"{error} {where}" if options.header else str(error)) from None

    uses = _uses(names, unnamed, column_options, [*strings, *names[: hints.has_row_names]])
    marks = ["", *as_names(options.missing_values, "missing_values")]
    hold = plan.can_hold(_bytes_as_tables(spans, headers[0]))
    typing = Typing(spans, names, headers[0].rows, uses, marks, options.conventions, hints, hold)
    _warn_of_layout(typing.tables, texts, headers)
    for column in (names.index(name) for name in unnamed[1:] if typing.signs[names.index(name)]):
        raise InputError(
            f"Column {column + 1} of {files.paths[0]!r} has values but no name in the header, {row_word} "
            f"{headers[0].line}. Name it; or if that {row_word} is not the header, set skip_rows= (--skip-rows)."
        )
    typing.report()

    source = CsvSource(files, typing.tables, names, typing.converters())
    source.named = options.header
    stored = with_partitions(source, files, by_file)
    data = column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)), unnamed)
    conventions = typing.conventions
    return with_roles(
        data, reading=Reading(decimal=conventions.decimal, dayfirst=conventions.dayfirst, codes=typing.codes)
    )


def _uses(names: list[str], unnamed: list[str], options: ColumnOptions, strings: list[str]) -> Uses:
    schema = Schema.uniform(names, pa.null())
    known = schema.positions
    schema.locate(present(strings, known), "strings")

    def among(listed: Iterable[str]) -> np.ndarray:
        chosen = set(listed)
        return np.array([name in chosen for name in names], bool)

    needed = among(options.used_in_fit)
    kept = among(matching(options.keep, known)) & ~needed
    chosen = ~among(unnamed) if options.columns is None else among(matching(options.columns, known))
    return Uses(
        scored=needed | (chosen & ~kept & ~among(matching(options.exclude, known))),
        kept=kept,
        labels=among(options.target) & (not options.target_bins),
        strings=among(strings),
        documents=among(options.text),
    )


def _bytes_as_tables(spans: list[Span], header: Header) -> float:
    cells = [cell for row in header.rows for cell in row]
    per_cell = sum(map(len, cells)) / max(len(cells), 1) + 1
    return sum(span.stop - span.start for span in spans) * max(1, _BYTES_OF_A_NUMBER / per_cell)


def _warn_of_layout(tables: Tables, texts: list[TextFile], headers: list[Header]) -> None:
    for span, line in [pair for pair in zip(tables.spans, tables.swallowing_lines, strict=True) if pair[1] is not None][
        :1
    ]:
        warn(str(span.error(line or 0, f"a quoted cell runs over lines that look like rows. {QUOTES}")))
    for text, header in [pair for pair in zip(texts, headers, strict=True) if pair[1].has_units][:1]:
        warn(
            str(text.error(header.line + 1, "it has words above the numbers, so it is passed over as a row of units."))
        )


def _unified(by_file: list[list[Span]], headers: list[Header]) -> tuple[list[str], list[str], list[Span]]:
    """The names, those made up for columns that have none, and the spans with their columns in that order."""
    filled = [[name or f"Unnamed: {column}" for column, name in enumerate(header.names)] for header in headers]
    names = filled[0]
    spans = []
    for file_names, header, own_spans in zip(filled, headers, by_file, strict=True):
        path = own_spans[0].file.path
        head = own_spans[0].head
        check_unique(file_names, f"The header of {path!r}, line {header.line},")
        if differing := set(file_names) ^ set(names):
            raise InputError(
                f"{path!r} and {by_file[0][0].file.path!r} have different columns: {listing(sorted(differing))}. "
                "Give every file the same header."
            )
        if file_names != names:
            head = replace(head, order=Schema.uniform(file_names, pa.null()).locate(names, "header"))
        spans += [replace(span, head=head) for span in own_spans]
    # The first column is where pandas and R save an index, without a name.
    index = names[0] if not headers[0].names[0] else ""
    return (
        names,
        [index, *(name for name, given in zip(names[1:], headers[0].names[1:], strict=True) if not given)],
        spans,
    )
