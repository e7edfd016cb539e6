"""The spans of CSV files as tables. They are parsed once, and held on the workers, if there is room for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import table_of
from dfs.data.schema import Schema
from dfs.data.source import Pieces
from dfs.data.storage.files import Files
from dfs.formats.csv.dialect import CELLS, lines_of_rows, read_cells
from dfs.formats.csv.forms import Converter, Form
from dfs.formats.csv.spelling import Sign, signs_of
from dfs.formats.text.cells import by_form
from dfs.formats.text.lines import Span
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, call, is_at_hand, is_on_cluster, persist


@dataclass(frozen=True)
class Parser:
    """Columns whose first rows are plainly numbers are left to Arrow. Where that fails, they are `CELLS` after all."""

    missing_values: Sequence[str]
    numbers: Mapping[int, pa.DataType]

    def __call__(self, span: Span, text: bytes) -> pa.Table:
        floats = {column: data_type for column, data_type in self.numbers.items() if data_type == pa.float64()}
        has_integers = len(floats) < len(self.numbers) and not _has_codes(text)
        attempts = [self.numbers] * has_integers + [floats] * bool(floats)
        return read_cells(span, text, attempts, self.missing_values)


def plain_numbers(first_signs: np.ndarray, among: np.ndarray, decimal: str | None) -> dict[int, pa.DataType]:
    """The columns of which further plain numbers could tell nothing new."""
    integers = (first_signs > 0) & (first_signs & int(Sign.NOT_INTEGER | Sign.CODE) == 0)
    floats = (first_signs & int(Sign.NOT_PLAIN | Sign.NOT_COMMA) == int(Sign.NOT_COMMA)) & (decimal != ",")
    return {
        column: pa.int64() if integers[column] else pa.float64()
        for column in np.flatnonzero(among & (integers | floats)).tolist()
    }


def _has_codes(text: bytes) -> bool:
    """Whether a cell may be 007 or 0x7, which Arrow takes for 7."""
    data = np.frombuffer(text, np.uint8)
    is_digit = data - np.uint8(ord("0")) < 10
    starts = (data[:-1] == ord("0")) & (is_digit[1:] | (data[1:] | 32 == ord("x")))
    starts[1:] &= ~is_digit[:-2]
    return not np.isin(data[np.flatnonzero(starts) - 1], list(b".:-/+")).all()


class _Findings(NamedTuple):
    checksum: int
    n_rows: int
    signs: np.ndarray
    """Of each column that was left as `CELLS`."""
    swallowing_line: int | None


class Tables:
    """One pass over the text, which finds any malformed line. After it, a span whose bytes change is refused."""

    def __init__(self, spans: list[Span], parser: Parser, hold: bool) -> None:
        self.parser = parser
        self._held: da.Array | None = None
        self._is_on_cluster = is_on_cluster()
        graph = Graph()
        tasks: list[Any] = [call(_scanned, span, graph.share(self, parser)) for span in spans]
        if hold:
            (self._held,) = persist(graph.array("scan", tasks, [[1] * len(tasks)]))
            graph = Graph()
            tasks = [graph.chunk(self._held, number) for number in range(len(spans))]
        found: list[_Findings] = graph.run("scan", (call(itemgetter(1), task) for task in tasks))
        self.spans = [replace(span, checksum=each.checksum) for span, each in zip(spans, found, strict=True)]
        self.n_rows = [each.n_rows for each in found]
        self.signs = np.bitwise_or.reduce([each.signs for each in found])
        self.swallowing_lines = [each.swallowing_line for each in found]

    def table(self, graph: Graph, number: int) -> Task:
        span = self.spans[number]
        if self._held is not None and self._is_on_cluster == is_on_cluster() and is_at_hand(self._held):
            return call(_unchanged, graph.chunk(self._held, number), span)
        return call(itemgetter(1), call(Span.parsed, span, graph.share(self, self.parser)))

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        graph = Graph()
        return graph.run("inspect", (call(function, self.table(graph, n), *arguments) for n in range(len(self.spans))))

    def where(self, row: int) -> str:
        """The file and the line."""
        bounds = offsets_of(self.n_rows)
        number = int(np.searchsorted(bounds, row, "right")) - 1
        span = self.spans[number]
        ((_, lines),) = Graph().run("scan", [call(Span.parsed, span, lines_of_rows)])
        return f"{span.file.path!r}, {span.file.row_word} {span.first_line + lines[row - bounds[number]]}"


def _scanned(span: Span, parser: Parser) -> tuple[pa.Table, _Findings]:
    def parse(span: Span, text: bytes) -> tuple[pa.Table, int | None]:
        table = parser(span, text)
        rows = span.head.swallowed(table) if span.head.quote and span.head.quote.encode() in text else []
        return table, int(lines_of_rows(span, text)[rows[0]]) if rows else None

    checksum, (table, line) = span.parsed(parse)
    signs = np.zeros(table.num_columns, np.int32)
    spelled = {column: cells.chunk(0).dictionary for column, cells in enumerate(table.columns) if cells.type == CELLS}
    if spelled and len(table):
        starts = offsets_of(list(map(len, spelled.values())))[:-1]
        of_cells = signs_of(pa.concat_arrays(list(spelled.values())), parser.missing_values)
        signs[list(spelled)] = np.bitwise_or.reduceat(of_cells, starts)
    return table, _Findings(checksum, len(table), signs, line)


def _unchanged(scanned: tuple[pa.Table, _Findings], span: Span) -> pa.Table:
    span.file.check()
    table, findings = scanned
    if findings.checksum != span.checksum:  # A lost worker's share was parsed again.
        raise span.file.changed()
    return table


class CsvSource(Pieces):
    def __init__(self, files: Files, tables: Tables, names: list[str], converters: Sequence[Converter]) -> None:
        numbers: dict[Converter, int] = {}
        self._numbers = np.array([numbers.setdefault(converter, len(numbers)) for converter in converters])
        self._converters = list(numbers)
        self.schema = Schema.of(names, [converter.type for converter in converters])
        self.origins = (files,)
        self._tables = tables

    @property
    def bounds(self) -> np.ndarray:
        return offsets_of(self._tables.n_rows)

    def piece(self, graph: Graph, number: int) -> Task:
        return self._tables.table(graph, number)

    def join(self, parts: Task, columns: np.ndarray) -> Task:
        used, numbers = np.unique(self._numbers[columns], return_inverse=True)
        return call(_joined, parts, numbers, [self._converters[number] for number in used])


def _joined(parts: list[pa.Table], numbers: np.ndarray, converters: list[Converter]) -> pa.Table:
    return pa.concat_tables([_converted(part, numbers, converters) for part in parts])


def _converted(table: pa.Table, numbers: np.ndarray, converters: list[Converter]) -> pa.Table:
    """Columns that are spelled alike are converted together, so width costs little."""
    arrays = [column.chunk(0) for column in table.columns]
    for number, columns in by_form(numbers):
        converter = converters[number]
        spelled = [column for column in columns.tolist() if arrays[column].type == CELLS]
        for column in set(columns.tolist()).difference(spelled):
            if arrays[column].type != converter.type:
                arrays[column] = arrays[column].cast(converter.type, safe=False)
        if not spelled:
            continue
        distinct = [arrays[column].dictionary for column in spelled]
        values = converter(pa.concat_arrays(distinct))
        for column, cells, start in zip(spelled, distinct, offsets_of(list(map(len, distinct))), strict=False):
            known, indices = values.slice(start, len(cells)), arrays[column].indices
            arrays[column] = _levels(known, indices) if converter.form >= Form.TEXT else known.take(indices)
    return table_of(arrays)


def _levels(distinct: pa.Array, indices: pa.Array) -> pa.DictionaryArray:
    if distinct.null_count:
        return distinct.dictionary_encode().take(indices)
    return pa.DictionaryArray.from_arrays(indices, distinct, safe=False)
