"""JSON Lines: an object on each line, read by Arrow."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.schema import Schema, check_unique
from dfs.data.storage.files import Path, find_files
from dfs.errors import InputError
from dfs.formats.options import ColumnOptions, reader
from dfs.formats.text.lines import Head, Parsed, Span, TextFile, find_spans, first_failure, scan, text_files
from dfs.formats.text.partitions import with_partitions

_STRING_OR_NAN = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|NaN')
_LONG_INTEGER = pa.decimal128(38)


@reader
def read_jsonl(
    path: Path | Sequence[Path],
    *,
    encoding: str = "utf-8",
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Each key is a column, whose type is that of all its values. The keys of an inner object are ``outer.inner``."""
    column_options = ColumnOptions(**options)
    files = find_files(path, storage_options)
    by_file, _ = find_spans(text_files(files, encoding), _head)
    spans, found = scan([span for own_spans in by_file for span in own_spans], _outline)
    schema = pa.schema([])
    for span, (_, of_span) in zip(spans, found, strict=True):
        schema = _unified(schema, of_span, span)
    flat = _flattened(schema.empty_table()).schema
    if not flat.names:
        raise InputError(f'{files.paths[0]!r} has no keys. Each line must be an object, such as {{"label": 1}}.')
    check_unique(flat.names, repr(files.paths[0]))
    n_rows = [n_rows for n_rows, _ in found]
    source = Parsed(files, spans, n_rows, Schema.of(flat.names, flat.types), partial(_table, schema=schema))
    stored = with_partitions(source, files, by_file)
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)))


def _head(file: TextFile, text: bytes, is_all: bool) -> tuple[Head, None]:
    if text.lstrip().startswith(b"["):
        raise InputError(
            f"{file.path!r} is one JSON array, which cannot be read in blocks. Write an object on each line, as "
            "pandas does with orient='records', lines=True."
        )
    return Head(), None


def _parsed(text: bytes, schema: pa.Schema | None = None) -> pa.Table:
    if not text.strip():
        return (schema or pa.schema([])).empty_table()
    if b"NaN" in text:  # Python's json writes it.
        text = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", text)
    options = json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    return json.read_json(pa.BufferReader(text), options, json.ParseOptions(explicit_schema=schema))


def _outline(span: Span, text: bytes) -> tuple[int, pa.Schema]:
    try:
        table = _parsed(text)
    except pa.ArrowInvalid as error:
        lines = io.BytesIO(text).readlines()
        line = first_failure(lambda n_lines: _parsed(b"".join(lines[:n_lines])), len(lines))
        reason = re.sub(r"^JSON parse error: | in row \d+", "", str(error)).rstrip(".")
        raise span.error(line, f"{reason}. Each line must be a whole object, and a key must keep its type.") from None
    return len(table), pa.schema({name: _as_written(table[name].combine_chunks()) for name in table.column_names})


def _as_written(values: pa.Array) -> pa.DataType:
    """Arrow would make timestamps of text that looks like dates, and floats of integers past 63 bits."""
    data_type = values.type
    if pa.types.is_struct(data_type):
        return pa.struct({field.name: _as_written(values.field(field.name)) for field in data_type})
    if pa.types.is_list(data_type):
        return pa.list_(_as_written(values.values))
    if pa.types.is_floating(data_type) and 2.0**63 <= (pc.max(pc.abs(values)).as_py() or 0) < 1e38:
        return _LONG_INTEGER if pc.all(pc.equal(pc.floor(values), values)).as_py() else data_type
    return pa.string() if pa.types.is_timestamp(data_type) else data_type


def _unified(before: pa.Schema, of_span: pa.Schema, span: Span) -> pa.Schema:
    try:
        return pa.unify_schemas([before, of_span], promote_options="permissive")
    except pa.ArrowException as error:
        raise span.error(0, f"from here on, a key has another type than before. {error}. Give it one.") from None


def _table(span: Span, text: bytes, schema: pa.Schema) -> pa.Table:
    return _flattened(_parsed(text, schema))


def _flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
