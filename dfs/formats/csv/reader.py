"""CSV and its kin."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import table_of
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of, with_roles
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.reading import Reading
from dfs.data.schema import Schema, check_unique
from dfs.data.source import Pieces
from dfs.data.storage.files import Path, find_files, partitions
from dfs.errors import InputError, check_choice, check_integer, listing, warn
from dfs.formats.csv.dialect import QUOTES, read_cells, read_head
from dfs.formats.csv.spelling import MISSING_VALUES, TYPES, Converter, Form, Sign, decimal_of, forms_of, signs_of
from dfs.formats.options import ColumnOptions, Names, as_names, matching, present, reader
from dfs.formats.text.cells import CellSource, TextCells
from dfs.formats.text.lines import Span, find_spans, scan
from dfs.runtime.graph import Graph, call

_MOST_EXAMPLES = 5


@reader
def read_csv(
    path: Path | Sequence[Path],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    quote: str | None = '"',
    encoding: str = "utf-8",
    header: bool = True,
    skip_rows: int = 0,
    missing_values: Names = MISSING_VALUES,
    strings: Names = (),
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Open CSV or TSV, compressed or not. The workers scan it once, for its rows, its types and any malformed line.

    Parameters
    ----------
    sep
        The separator. By default, whichever of tab, ``;``, ``|`` and ``,`` fits. A space stands for any run of blanks.
    decimal
        ``"."`` or ``","``. By default the numbers show it; if they could be read both ways, that is an error.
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
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("header", header, (True, False))
    check_integer("skip_rows", skip_rows, 0)
    marks = ["", *as_names(missing_values, "missing_values")]

    heads = partial(read_head, sep=sep, quote=quote or None, header=header, skip_rows=skip_rows)
    by_file, headers = find_spans(files, encoding, heads)
    names, unnamed, spans = _unified(by_file, headers)
    keys = {key: values for key, values in partitions(files).items() if key not in names}
    try:
        column_options.check_names([*names, *keys])
    except InputError as error:
        where = f"The header is line {spans[0].head.n_lines}; for a later one, set skip_rows= (--skip-rows)."
        raise InputError(f"{error} {where}" if header else str(error)) from None
    schema = Schema.uniform(names, pa.null())
    verbatim = schema.locate(present(as_names(strings, "strings"), schema.positions), "strings")

    spans, found = scan(spans, partial(_scan, missing_values=marks))
    n_rows, by_span, prose, swallowed = map(list, zip(*found, strict=True))
    for span, line in [(span, line) for span, lines in zip(spans, swallowed, strict=True) for line in lines][:1]:
        warn(str(span.error(line, f"a quoted cell runs over lines that look like rows. {QUOTES}")))
    signs = _Signs(spans, by_span, marks)
    keep, exclude = (matching(listed, schema.positions) for listed in (column_options.keep, column_options.exclude))
    only_kept = [name for name in keep if name not in column_options.used_in_fit]
    kept = np.isin(schema.names, only_kept)
    label = np.isin(schema.names, column_options.target) & (not column_options.target_bins)
    voters = ~np.isin(schema.names, [*only_kept, *exclude, *column_options.text, *schema.names[verbatim]])
    forms = forms_of(signs.overall, voters, decimal, all(span.head.separator == ";" for span in spans))
    carried = kept | label
    rounded = (signs.overall & Sign.LONG > 0) & (forms != Form.INTEGER)
    respelled = (carried & (rounded | (signs.overall & Sign.CODE > 0))) | (kept & (signs.overall & Sign.LABEL > 0))
    forms[(forms <= Form.COMMA) & respelled] = Form.TEXT
    forms[verbatim] = np.where(carried[verbatim], Form.VERBATIM, Form.LEVELS)
    forms[np.isin(schema.names, column_options.text)] = Form.VERBATIM
    ambiguous = forms == Form.AMBIGUOUS
    forms[ambiguous] = Form.TEXT

    converters = [Converter(form, marks) for form in list(Form)[: len(TYPES)]]
    schema = Schema.of(names, [TYPES[form] for form in forms])
    source = CellSource(files, spans, n_rows, schema, _cells, forms=forms, converters=converters)
    source.named = header
    stored = Columns.of(source)
    if keys:
        homes = [files.paths.index(span.file.path) for span in spans]
        stored = Columns.beside([stored, Columns.of(_Partitions(pa.table(keys).take(homes), source.bounds))])
    data = column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)), unnamed)

    scored = np.isin(schema.names, [*roles_of(data).features.names, *column_options.used_in_fit])
    for column in np.flatnonzero(scored & ambiguous)[:1]:
        where, cell = signs.example(column, Sign.POINT | Sign.COMMA)
        raise InputError(
            f"{where}: {cell!r} in column {names[column]!r} may have a decimal mark or a mark for thousands. "
            "Say which with decimal='.' or decimal=',' (--decimal)."
        )
    for column in (schema.positions[name] for name in unnamed[1:] if signs.overall[schema.positions[name]]):
        raise InputError(
            f"Column {column + 1} of {files.paths[0]!r} has values but no name in the header, line "
            f"{spans[0].head.n_lines}. Name it; or if that line is not the header, set skip_rows= (--skip-rows)."
        )
    meant = np.isin(schema.names, column_options.target) & (signs.overall & Sign.NOT_INTEGER == 0)
    documents = sum(prose) > 0  # Among documents, a bare number is no sign of a spoilt column.
    spoilt = scored & ~meant & ~documents & (forms == Form.TEXT)
    _warn_of_numbers_as_text(np.flatnonzero(spoilt), names, signs, decimal)
    return with_roles(data, reading=Reading(decimal=decimal or decimal_of(forms[scored], signs.overall[scored])))


def _unified(by_file: list[list[Span]], headers: list[list[str]]) -> tuple[list[str], list[str], list[Span]]:
    """The names, those made up for columns that have none, and the spans with their columns in that order."""
    filled = [[name or f"Unnamed: {column}" for column, name in enumerate(header)] for header in headers]
    names = filled[0]
    spans = []
    for file_names, own_spans in zip(filled, by_file, strict=True):
        path = own_spans[0].file.path
        head = own_spans[0].head
        check_unique(file_names, f"The header of {path!r}, line {head.n_lines},")
        if differing := set(file_names) ^ set(names):
            raise InputError(
                f"{path!r} and {by_file[0][0].file.path!r} have different columns: {listing(sorted(differing))}. "
                "Give every file the same header."
            )
        if file_names != names:
            head = replace(head, order=Schema.uniform(file_names, pa.null()).locate(names, "header"))
        spans += [replace(span, head=head) for span in own_spans]
    # The first column is where pandas and R save an index, without a name.
    index = names[0] if not headers[0][0] else ""
    return names, [index, *(name for name, given in zip(names[1:], headers[0][1:], strict=True) if not given)], spans


def _cells(span: Span, text: bytes) -> TextCells:
    return read_cells(span, text)[0]


def _scan(span: Span, text: bytes, missing_values: list[str]) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The rows; each column's signs, and how many more phrases it has than numbers; a line with a stray quote."""
    cells, lines = read_cells(span, text)
    signs = signs_of(cells.text, missing_values).reshape(-1, cells.width)
    n_phrases = (signs & int(Sign.PHRASE) > 0).sum(axis=0, dtype=np.int32)
    n_numbers = (signs & int(Sign.NUMERIC) > 0).sum(axis=0, dtype=np.int32)
    swallowed = lines[span.head.swallowed(cells)[:1]]
    return cells.height, np.bitwise_or.reduce(signs, axis=0), n_phrases - n_numbers, swallowed


class _Signs:
    """The signs of each column, and the way back to a cell that gave one."""

    def __init__(self, spans: list[Span], by_span: list[np.ndarray], missing_values: list[str]) -> None:
        self._spans = spans
        self._by_span = by_span
        self._missing_values = missing_values
        self.overall = np.bitwise_or.reduce(by_span).astype(np.int64)

    def example(self, column: int, sign: Sign) -> tuple[str, str]:
        """The file and line of the first such cell, and the cell."""
        span = next(span for span, signs in zip(self._spans, self._by_span, strict=True) if int(signs[column]) & sign)
        find = partial(_first_cell, column=column, sign=sign, missing_values=self._missing_values)
        _, ((line, cell),) = scan([span], find)
        return f"{span.file.path!r}, line {span.first_line + line}", cell


def _first_cell(span: Span, text: bytes, column: int, sign: Sign, missing_values: list[str]) -> tuple[int, str]:
    cells, lines = read_cells(span, text)
    cell_text = cells.cut(slice(None), np.array([column])).text
    row = int(np.argmax(signs_of(cell_text, missing_values) & int(sign) > 0))
    return int(lines[row]), cell_text[row].as_py()[:80]


def _warn_of_numbers_as_text(columns: np.ndarray, names: list[str], signs: _Signs, decimal: str | None) -> None:
    columns = columns[signs.overall[columns] & Sign.NUMERIC > 0]
    for column in columns[:_MOST_EXAMPLES].tolist():
        unread = Sign.NOT_COMMA if decimal == "," else Sign.NOT_POINT
        where, cell = signs.example(column, Sign.WORD if signs.overall[column] & Sign.WORD else unread)
        warn(
            f"Column {names[column]!r} has numbers but is read as nominal, because of {cell!r} in {where}. Correct the "
            "cell, or add it to missing_values= (--missing-value). If the column is nominal, name it in strings= "
            "(--strings)."
        )
    if len(columns) > _MOST_EXAMPLES:
        warn(f"For the same reason, {listing(names[column] for column in columns[_MOST_EXAMPLES:])} are nominal too.")


class _Partitions(Pieces):
    """The values of ``key=value`` folders. `values` has a row for each piece."""

    def __init__(self, values: pa.Table, bounds: np.ndarray) -> None:
        self.schema = Schema.of(values.column_names, values.schema.types)
        self._values = values
        self._bounds = bounds

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds

    def piece(self, graph: Graph, number: int) -> Task:
        n_rows = int(self._bounds[number + 1] - self._bounds[number])
        return call(_repeated, [column[number] for column in self._values.columns], n_rows)


def _repeated(values: list[pa.Scalar], n_rows: int) -> pa.Table:
    return table_of([pa.repeat(value, n_rows) for value in values])
