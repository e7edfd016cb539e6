"""Tables as CSV in which users' text stays text when a spreadsheet opens it."""

from collections.abc import Iterable, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dfs.data.columns import Columns
from dfs.data.schema import Scale, plain, scale_of
from dfs.errors import InputError, listing

_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([=+\-@]+|[+-][\d\s.,]*([eE][+-]?\d+)?%?)\s*$"


def check_cells(parts: Sequence[Columns]) -> None:
    for columns in parts:
        for name in columns.names[columns.scales == Scale.OTHER][:1]:
            raise InputError(
                f"Column {name!r} has more than one value in a cell, which CSV cannot hold. Write Parquet."
            )


def as_inert(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """With a ' before whatever a spreadsheet would run, quoted or not. A number, or signs alone, can run nothing."""
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def write_csv(stream: IO[bytes], tables: Iterable[pa.Table], separator: str) -> list[str]:
    """It gives the warnings."""
    changed: dict[str, None] = {}
    for number, table in enumerate(tables):
        names = table.column_names
        header = as_inert(pa.array(names, pa.string())).to_pylist()
        columns = [_as_cells(column, name) for column, name in zip(table.columns, names, strict=True)]
        safe = [as_inert(column) if column.type == pa.large_string() else column for column in columns]
        for name, shown, column, written in zip(names, header, columns, safe, strict=True):
            if shown != name or (written is not column and not written.equals(column)):
                changed[name] = None
        if len(safe) == 1:  # A missing value would make a blank line, which readers skip.
            safe = [safe[0].cast(pa.large_string()).fill_null("")]
        csv.write_csv(
            pa.table(safe, names=header), stream, csv.WriteOptions(include_header=not number, delimiter=separator)
        )
    if not changed:
        return []
    return [
        f"In {listing(changed)}, text that a spreadsheet would run as a formula got a ' in front. "
        "To keep it unchanged, write Parquet."
    ]


def _as_cells(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if scale_of(column.type) != Scale.TEXT:
        return column.cast(plain(column.type))
    try:
        return column.cast(plain(column.type)).cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(
            f"Column {name!r} holds bytes that are no text, which CSV cannot hold. Write Parquet."
        ) from None
