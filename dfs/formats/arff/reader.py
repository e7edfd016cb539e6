"""Weka's ARFF, with dense rows, sparse rows or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dfs.data.blocks import Sparsity
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.schema import Scale, Schema
from dfs.data.storage.files import Path, find_files
from dfs.errors import InputError
from dfs.formats.arff.header import Attribute, read_head
from dfs.formats.options import ColumnOptions, matching, reader
from dfs.formats.text.cells import CellSource, Records, TextCells, by_form
from dfs.formats.text.lines import Parsed, Span, find_spans, first_failure, scan, text_files
from dfs.kernels.parsing import UNCLOSED, split_arff
from dfs.kernels.ragged import Ragged


@reader
def read_arff(
    path: Path | Sequence[Path],
    *,
    encoding: str = "utf-8",
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Open ARFF, compressed or not. The workers scan it once, for its rows and any malformed line.

    The target is the last attribute, unless `target` names another. A file with sparse rows stays sparse. The other
    options are those of `read_parquet` and `read_csv`.
    """
    column_options = ColumnOptions(**options)
    files = find_files(path, storage_options)
    by_file, headers = find_spans(text_files(files, encoding), read_head)
    for other_path, header in zip(files.paths, headers, strict=True):
        if list(header.items()) != list(headers[0].items()):
            raise InputError(
                f"{other_path!r} and {files.paths[0]!r} declare different attributes. Give them one header."
            )
    names = list(headers[0])
    numbers = {attribute: n for n, attribute in enumerate(dict.fromkeys(headers[0].values()))}
    column_options.label_by_default(names[-1])
    column_options.check_names(headers[0])
    parser = _Parser(names, np.array([numbers[attribute] for attribute in headers[0].values()]), list(numbers))
    spans, found = scan([span for other_path in by_file for span in other_path], parser.check)
    n_rows, n_cells, any_sparse = map(list, zip(*found, strict=True))

    types = [attribute(pa.array([], pa.large_string())).type for attribute in parser.attributes]
    schema = Schema.of(names, [types[form] for form in parser.forms])
    numeric = np.array([attribute.kind in ("numeric", "nominal") for attribute in parser.attributes])[parser.forms]
    in_matrix = (
        numeric
        & any(any_sparse)
        & ~np.isin(
            schema.names,
            [*column_options.used_in_fit, *matching(column_options.keep, schema.positions), *column_options.text],
        )
    )
    whole = np.flatnonzero(~in_matrix)
    thin = np.flatnonzero(in_matrix)
    arguments = (files, spans, n_rows, schema.take(whole), partial(parser.cells, columns=whole))
    dense = CellSource(*arguments, forms=parser.forms[whole], converters=parser.attributes)
    matrix = Parsed(files, spans, n_rows, schema.take(thin), partial(parser.matrix, columns=thin))
    matrix.sparsity = Sparsity(sum(n_cells) / max(1, sum(n_rows)), None, _worded(matrix.schema, parser, thin))
    stored = Columns.beside([Columns.of(dense), Columns.of(matrix)])[np.argsort(np.append(whole, thin))]
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)))


def _worded(schema: Schema, parser: "_Parser", columns: np.ndarray) -> dict[int, Sequence[str]]:
    """A sparse matrix holds the number of a level. Gives the levels other than 0 and 1, and amends the schema."""
    levels: dict[int, Sequence[str]] = {}
    for form, places in by_form(parser.forms[columns]):
        if (attribute := parser.attributes[form]).kind == "nominal":
            schema.scales[places] = Scale.CATEGORY
            if attribute.levels == ("0", "1"):
                schema.types[places] = pa.int32()
            else:
                levels |= dict.fromkeys(places.tolist(), attribute.levels)
    return levels


class _Entries(NamedTuple):
    """The cells that some lines spell out."""

    text: pa.Array
    rows: np.ndarray
    columns: np.ndarray
    lines: np.ndarray
    """For each row."""
    any_sparse: bool


@dataclass(frozen=True, eq=False)
class _Parser:
    names: list[str]
    forms: np.ndarray
    """For each column, its place in `attributes`."""
    attributes: list[Attribute]

    def check(self, span: Span, text: bytes) -> tuple[int, int, bool]:
        entries = self._entries(span, text)
        faults = []
        for form, places in by_form(self.forms[entries.columns]):
            if (fault := _first_fault(self.attributes[form], entries.text.take(places))) is not None:
                faults.append(places[fault])
        if faults:
            cell = entries.text[min(faults)].as_py()
            column = entries.columns[min(faults)]
            kind = self.attributes[self.forms[column]].kind
            raise span.error(
                entries.lines[entries.rows[min(faults)]],
                f"{cell[:80]!r} is not a value of the {kind} attribute {self.names[column]!r}. Correct it, or write ?.",
            )
        return len(entries.lines), len(entries.text), entries.any_sparse

    def cells(self, span: Span, text: bytes, columns: np.ndarray) -> TextCells:
        entries = self._entries(span, text)
        omitted = pa.array([attribute.omitted for attribute in self.attributes], pa.large_string())
        places = np.tile(len(entries.text) + self.forms[columns], (len(entries.lines), 1))
        wanted, wanted_columns = self._among(entries, columns)
        places[entries.rows[wanted], wanted_columns] = wanted
        return TextCells(pa.concat_arrays([entries.text, omitted]).take(places.reshape(-1)), len(columns))

    def matrix(self, span: Span, text: bytes, columns: np.ndarray) -> sparse.csr_array:
        entries = self._entries(span, text)
        wanted, wanted_columns = self._among(entries, columns)
        numbers = np.empty(len(wanted))
        for form, places in by_form(self.forms[entries.columns[wanted]]):
            values = self.attributes[form](entries.text.take(wanted[places]))
            numbers[places] = getattr(values, "indices", values).to_numpy(zero_copy_only=False)
        return sparse.csr_array((numbers, (entries.rows[wanted], wanted_columns)), (len(entries.lines), len(columns)))

    def _among(self, entries: _Entries, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The entries of some columns, and for each the place of its column among those."""
        places = np.full(len(self.names), -1)
        places[columns] = np.arange(len(columns))
        wanted = np.flatnonzero(places[entries.columns] >= 0)
        return wanted, places[entries.columns[wanted]]

    def _entries(self, span: Span, text: bytes) -> _Entries:
        split, bare = split_arff(np.frombuffer(text, np.uint8))
        records = Records.of(split)
        width = len(self.names)
        if records.faults[UNCLOSED] >= 0:
            raise span.error(records.faults[UNCLOSED], "a quote is opened and never closed.")

        def refuse(rows: np.ndarray, message: str) -> None:
            if len(rows):
                raise span.error(records.lines[rows.min()], message)

        opens, closes, missing = (bare & np.asarray(pc.equal(records.cells, mark)) for mark in "{}?")
        cells = Ragged(np.arange(len(bare)), records.offsets)
        rows = cells.owners
        counts = cells.sizes
        is_sparse = opens[records.offsets[:-1]]
        places = cells.values - records.offsets[rows]
        refuse(
            rows[opens & (places > 0)],
            "a weight for a row, or a brace in a value that is not quoted, is not supported.",
        )
        well_closed = (cells.sums(closes) == is_sparse) & (closes[records.offsets[1:] - 1] == is_sparse)
        refuse(np.flatnonzero(~well_closed | (is_sparse & (counts % 2 > 0))), "a sparse row is '{index value, ...}'.")
        for row in np.flatnonzero(~is_sparse & (counts != width))[:1]:
            refuse(
                np.array([row]),
                f"there are {counts[row]:,} values, but {width:,} attributes. Write ? for a missing one.",
            )

        values = np.flatnonzero(~is_sparse[rows] | ((places % 2 == 0) & ~opens))
        rows = rows[values]
        columns = places[values]
        indexed = is_sparse[rows]
        indices = records.cells.take(values[indexed] - 1)
        is_index = np.asarray(pc.match_substring_regex(indices, r"^\d{1,15}$"))
        columns[indexed] = pc.if_else(is_index, indices, str(width)).cast(pa.int64()).to_numpy()
        refuse(rows[columns >= width], f"an index is not a whole number from 0 to {width - 1}.")
        keys = np.sort(rows[indexed] * width + columns[indexed], kind="stable")
        refuse(keys[1:][np.diff(keys) == 0] // width, "an index is given twice.")
        known = records.cells.take(pa.array(values, mask=missing[values]))
        return _Entries(known, rows, columns, records.lines[:-1], bool(is_sparse.any()))


def _first_fault(attribute: Attribute, cells: pa.Array) -> int | None:
    try:
        attribute(cells)
    except ValueError:
        return first_failure(lambda n_cells: attribute(cells[:n_cells]), len(cells))
    return None
