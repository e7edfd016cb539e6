"""The svmlight and LIBSVM format: a label, and then ``index:value`` for each cell that is not zero."""

import copy
import io
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from dfs.data.blocks import Sparsity, table_of
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.schema import MOST_COLUMNS, Schema
from dfs.data.storage.files import Path, find_files
from dfs.formats.options import ColumnOptions, reader
from dfs.formats.text.lines import Head, Parsed, Span, TextFile, find_spans, first_failure, scan, text_files

# scikit-learn splits a line at any white space, such as a form feed, and these must find the lines that it finds.
_QID = re.compile(rb"(?m)^[^\S\n]*[^#\s]+[^\S\n]+qid:([^#\s]+)")
_LABEL_AND_QID = re.compile(rb"(?m)^[^\S\n]*[^#\s]+(?:[^\S\n]+qid:[^#\s]+)?")


@reader
def read_svmlight(
    path: Path | Sequence[Path],
    *,
    encoding: str = "utf-8",
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Open svmlight files, compressed or not. The workers scan them once, for their rows and any malformed line.

    A feature is named by its index as written: x1, x2 and so on, from x0 if any file has an index 0. The target is
    ``label``. If every line has a ``qid``, `keep` can name it. The other options are those of `read_parquet`.
    """
    column_options = ColumnOptions(**options)
    files = find_files(path, storage_options)
    column_options.label_by_default("label")
    spans, found = scan(
        [span for file_spans in find_spans(text_files(files, encoding), _no_head)[0] for span in file_spans], _outline
    )
    n_rows = [part.n_rows for part in found]
    base = 0 if any(part.has_zero for part in found) else 1
    indices = range(base, max(part.width for part in found))
    schema = Schema.uniform((f"x{index}" for index in indices), pa.float64())
    features = _Features(files, spans, n_rows, schema, partial(_features, base=base, width=len(indices)))
    features.sparsity = Sparsity(sum(part.n_cells for part in found) / max(1, sum(n_rows)))

    fields = {"label": pa.int64() if all(part.whole for part in found) else pa.float64()}
    fields |= {"qid": pa.int64()} if all(part.queried for part in found) else {}
    labels = Parsed(files, spans, n_rows, Schema.of(fields, list(fields.values())), _labels)
    stored = Columns.beside([Columns.of(features), Columns.of(labels)])
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)), ["label", "qid"])


class _Features(Parsed):
    def covering(self, names: np.ndarray) -> "_Features":
        absent = [name for name in names if name not in self.schema.positions and re.fullmatch(r"x(0|[1-9]\d*)", name)]
        if not absent:
            return self
        wider = copy.copy(self)
        wider.schema = Schema.joined([self.schema, Schema.uniform(absent, pa.float64())])
        wider._parse = partial(self._parse, width=len(wider.schema.names))  # type: ignore[call-arg]
        return wider


class _Outline(NamedTuple):
    n_rows: int
    n_cells: int
    width: int
    has_zero: bool
    whole: bool
    queried: bool


def _no_head(file: TextFile, text: bytes, is_all: bool) -> tuple[Head, None]:
    return Head(), None


def _load(text: bytes) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
    # Its own reading of qids takes time by the square of the rows.
    matrix, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    if matrix.shape[1] > MOST_COLUMNS:
        raise ValueError(f"an index is past the limit of {MOST_COLUMNS:,}")
    return matrix, labels, np.array(_QID.findall(text)).astype(np.int64)


def _outline(span: Span, text: bytes) -> _Outline:
    try:
        matrix, labels, queries = _load(text)
    except (ValueError, OverflowError):
        lines = text.splitlines(keepends=True)
        line = first_failure(lambda n_lines: _load(b"".join(lines[:n_lines])), len(lines))
        raise span.error(
            line,
            f"expected one number as the label, and then index:value with rising indices up to {MOST_COLUMNS:,}, "
            f"but found {lines[line].decode().strip()[:80]!r}.",
        ) from None
    width = matrix.indices.max(initial=-1) + 1
    whole = (labels == np.floor(labels)) & (np.abs(labels) < 2**53)
    return _Outline(len(labels), matrix.nnz, width, 0 in matrix.indices, whole.all(), len(queries) == len(labels))


def _features(span: Span, text: bytes, base: int, width: int) -> sparse.csr_array:
    matrix = _load(text)[0]
    return sparse.csr_array((matrix.data, matrix.indices - base, matrix.indptr), (matrix.shape[0], width))


def _labels(span: Span, text: bytes) -> pa.Table:
    # Only the start of each line, which is far quicker to parse.
    _, labels, queries = _load(b"\n".join(_LABEL_AND_QID.findall(text)))
    return table_of([pa.array(labels), *([pa.array(queries)] if len(queries) == len(labels) else [])])
